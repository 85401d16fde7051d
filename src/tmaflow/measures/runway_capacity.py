"""How closely flights follow each other on a runway, and how many it takes in an hour."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tmaflow.airport.runways import Runway
from tmaflow.flights.movements import FlightEvent, Movements, at_runway
from tmaflow.measures.places import FEWEST_FLIGHTS
from tmaflow.measures.recording import hour_start
from tmaflow.measures.spread import spread
from tmaflow.reports import to_epoch
from tmaflow.runways.in_use import NOT_RECORDED
from tmaflow.sources.aircraft_types import with_aircraft_class
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.kernels import kernel
from tmaflow.tracking.gate import HOLE_S
from tmaflow.tracks import X, Y
from tmaflow.units import NM

_PEAK_QUANTILE = 0.95  # of the hours in use: a busy hour, and not the one freak
_APPROACHES = {
    "touch_and_goes": FlightEvent.TOUCH_AND_GO.value,
    "low_approaches": FlightEvent.LOW_APPROACH.value,
}


def runway_users(flights: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """Return `flights`, and then the `others` that used a runway: a poor track took its turn."""
    kept = "flight_id", "movement", "runway", "runway_time", "start", "end", "wake"
    rejected = others.filter(pl.col("movement") != "other").drop_nulls(["runway", "runway_time"])
    return pl.concat([flights.select(kept), with_aircraft_class(rejected).select(kept)])


def with_spacing(flights: pl.DataFrame, users: pl.DataFrame, movements: Movements) -> pl.DataFrame:
    """Add how far each flight was behind the last of its movement on its runway.

    `flights` is row for row with `movements`, and `users` begins with them. A flight whose runway
    is known only by its direction is paired with none: the other may have been on the parallel.
    """
    ends = {end.name: (end.x_m, end.y_m) for end in movements.runways}
    time_s = to_epoch(pl.col("runway_time"))
    timed = pl.col("runway").is_in(list(ends)) & time_s.is_not_null()

    def of_leader(value: pl.Expr) -> pl.Expr:
        return value.shift().over("runway", "movement", timed, order_by="runway_time")

    spacing_s = time_s - of_leader(time_s)
    paired = timed & (spacing_s < NOT_RECORDED.total_seconds())
    behind = users.select(
        spacing_s=pl.when(paired).then(spacing_s),
        leader_wake=pl.when(paired).then(of_leader(pl.col("wake"))),
    )
    flights = flights.hstack(behind.head(len(flights)))
    leader_s = pl.when(pl.col("movement") == "arrival").then(time_s - pl.col("spacing_s"))
    places = _places_at(*movements.tracks, flights.select(leader_s).to_series().to_numpy())
    for name, threshold in ends.items():
        places[flights["runway"].eq_missing(name).to_numpy()] -= threshold
    return flights.with_columns(pl.Series("spacing_nm", np.hypot(*places.T) / NM, nan_to_null=True))


@kernel
def _places_at(offsets: Ints, time_s: Floats, state: Floats, at_s: Floats) -> Floats:
    """Return where each flight was at its time, or NaN if it was not tracked then."""
    places = np.empty((len(at_s), Y + 1))
    for flight in range(len(at_s)):
        places[flight, X] = places[flight, Y] = np.nan
        for i in range(offsets[flight], offsets[flight + 1] - 1):
            if time_s[i] <= at_s[flight] < time_s[i + 1] <= time_s[i] + HOLE_S:
                share = (at_s[flight] - time_s[i]) / (time_s[i + 1] - time_s[i])
                for axis in range(Y + 1):
                    step = state[i + 1, axis] - state[i, axis]
                    places[flight, axis] = state[i, axis] + share * step
    return places


def spacing_by_wake(flights: pl.DataFrame) -> pl.DataFrame:
    """Return the spread of spacing on each runway, for each common pair of wake categories."""
    keys = ["movement", "runway", "leader_wake", "follower_wake"]
    return (
        flights.rename({"wake": "follower_wake"})
        .select(*keys, "spacing_s", "spacing_nm")
        .drop_nulls("spacing_s")
        .group_by(keys)
        .agg(pl.len().alias("pairs"), *spread("spacing_s", "spacing_nm"))
        .filter(pl.col("pairs") >= FEWEST_FLIGHTS)
        .sort(keys, nulls_last=True)
    )


def throughput(
    users: pl.DataFrame, events: pl.DataFrame, runways: Sequence[Runway], zone: str
) -> pl.DataFrame:
    """Return movements an hour, over the hours in use: of the airport, and of each runway.

    Approaches without a landing, among the `events`, are counted beside them.
    """
    names = [end.name for end in runways]

    def with_airport(table: pl.DataFrame) -> pl.DataFrame:
        airport = table.with_columns(runway=pl.lit(None, pl.String))
        return pl.concat([airport, table.filter(pl.col("runway").is_in(names))])

    def peak(count: pl.Expr) -> pl.Expr:
        return count.filter(count > 0).quantile(_PEAK_QUANTILE, "linear")

    flights = users.select("runway", "movement", hour=hour_start(pl.lit(at_runway(users)), zone))
    count, arrivals = pl.col("len"), pl.col("arrivals")
    moved = (
        with_airport(flights)
        .group_by("runway", "hour")
        .agg(pl.len(), arrivals=(pl.col("movement") == "arrival").sum())
        .group_by("runway")
        .agg(
            arrivals.sum(),
            departures=(count - arrivals).sum(),
            hours=pl.len(),
            mean_per_hour=count.mean(),
            most_per_hour=count.max(),
            peak_arrivals_per_hour=peak(arrivals),
            peak_departures_per_hour=peak(count - arrivals),
        )
    )
    event = pl.col("event")
    approaches = events.filter(event.is_in(list(_APPROACHES.values()))).select("runway", event)
    counts = {name: (event == kind).sum() for name, kind in _APPROACHES.items()}
    approached = with_airport(approaches).group_by("runway").agg(**counts)
    table = moved.join(approached, "runway", "full", nulls_equal=True, coalesce=True)
    counted = pl.col("arrivals", "departures", "hours", *_APPROACHES)
    return table.with_columns(counted.fill_null(0)).sort("runway")
