"""What only tracks can tell, as plain rows: all that the tables of a study need of them."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import polars as pl

from tmaflow.flights.movements import Movements
from tmaflow.flights.screen import Cause
from tmaflow.flows.results import Flows
from tmaflow.measures.flights import find_events, measure_flights
from tmaflow.measures.runway_capacity import runway_users, with_spacing
from tmaflow.support.progress import step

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
    movements: Movements, listed: pl.DataFrame, flows: Flows, earlier: Rows | None = None
) -> Rows:
    """Measure movements whose table has a `flow` and a `family`, null for outliers.

    `listed` has every flight of the same stretch of time, as in `Flights.table`. The first on each
    runway is spaced behind the last of those that are `earlier`.
    """
    step("Measuring flights")
    real = pl.col("cause").ne_missing(Cause.TEST_TARGET)
    others = listed.filter(pl.col("status").is_not_null(), real).select(_OTHERS)
    events = find_events(movements)
    flights = measure_flights(movements, events, flows)
    users = runway_users(flights, others)
    if earlier:
        before = runway_users(earlier.flights, earlier.others).join(users, "flight_id", "anti")
        users = pl.concat([users, before])
    levels = events.clear().drop("flight", "event", "end", "runway")
    return Rows(with_spacing(flights, users, movements), others, events.drop("flight"), levels)
