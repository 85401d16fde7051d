"""What only tracks can tell, as plain rows: all that the tables of a study need of them."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import polars as pl

from tmaflow.flights.features import with_holes
from tmaflow.flights.level_flight import level_stretches
from tmaflow.flights.movements import Movements
from tmaflow.flights.screen import Cause
from tmaflow.flows.results import Flows, Placed
from tmaflow.measures.flights import find_events, measure_flights
from tmaflow.measures.runway_capacity import runway_users, with_spacing
from tmaflow.reports import from_epoch
from tmaflow.support.progress import step
from tmaflow.tracks import Tracks
from tmaflow.units import FT

_OTHERS = "flight_id", "movement", "runway", "runway_time", "start", "end", "typecode"


class Rows(NamedTuple):
    """The facts of any stretch of time. Every table has `flight_id`.

    Attributes:
        flights: Each usable movement, with its `flow` and `family` and what its track shows.
        others: Each other flight: it may have used a runway, and it shows the recording running.
        events: Each hold, and each approach without a landing.
        levels: Each level stretch of `flights`.
    """

    flights: pl.DataFrame
    others: pl.DataFrame
    events: pl.DataFrame
    levels: pl.DataFrame

    @classmethod
    def joined(cls, stretches: Iterable[Self]) -> Self:
        """Return the rows of several stretches, one after another."""
        kinds = zip(*stretches, strict=True)
        return cls(*(pl.concat(tables, how="diagonal_relaxed") for tables in kinds))

    def only(self, flight_ids: pl.Series) -> Self:
        """Return the rows of these flights, such as those of a period."""
        chosen = pl.col("flight_id").is_in(flight_ids.implode())
        return type(self)(*(table.filter(chosen) for table in self))


def measure_tracks(
    movements: Movements, listed: pl.DataFrame, flows: Flows | Placed, earlier: Rows | None = None
) -> Rows:
    """Measure movements whose table has a `flow` and a `family`, null for outliers.

    `listed` has every flight of the same stretch of time, as in `Flights.table`. The first on each
    runway is spaced behind the last of those that are `earlier`.
    """
    step("Measuring flights")
    real = pl.col("cause").ne_missing(Cause.TEST_TARGET)
    others = listed.filter(pl.col("status").is_not_null(), real).select(_OTHERS)
    events = find_events(movements)
    flights = _without_unseen(measure_flights(movements, events, flows), movements.tracks)
    users = runway_users(flights, others)
    if earlier:
        before = runway_users(earlier.flights, earlier.others).join(users, "flight_id", "anti")
        users = pl.concat([users, before])
    flights = with_spacing(flights, users, movements)
    return Rows(flights, others, events.drop("flight"), _level_segments(movements))


def _without_unseen(flights: pl.DataFrame, tracks: Tracks) -> pl.DataFrame:
    """Empty the totals that a hole hides. A hold that was seen is still a hold."""
    whole = pl.lit(pl.Series(~with_holes(tracks)))
    return flights.with_columns(
        pl.when(whole).then(pl.col("distance_nm", "hold_s")),
        pl.when(whole | (pl.col("holds") > 0)).then("holds"),
    )


def _level_segments(movements: Movements) -> pl.DataFrame:
    found = level_stretches(movements.tracks, movements.arriving, movements.airport.elevation_m)
    # Whole seconds, rounded so that a flight's still add up to its total.
    so_far_s = pl.col("duration_s").cum_sum().round()
    return found.select(
        movements.table["flight_id"].gather(found["track"]),
        start=from_epoch(pl.col("start_s").round(1)),
        duration_s=(so_far_s - so_far_s.shift(fill_value=0)).over("track"),
        altitude_ft=pl.col("altitude_m") / FT,
        x_m="x_m",
        y_m="y_m",
    )
