"""Operating modes: the airport's runway configurations, and when each was in use."""

from dataclasses import dataclass
from datetime import timedelta
from itertools import combinations, product

import numpy as np
import polars as pl

from tmaflow.flights.movements import Movements, at_runway
from tmaflow.flows.paths import NO_RUNWAY, directions_of
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.compass import angle_between
from tmaflow.support.kernels import kernel

NOT_RECORDED = timedelta(hours=12)  # a longer silence is a hole in the data, not a quiet night

# Any configuration lets the odd flight use another runway, as a heavy one takes the longest. With
# this chance, a second direction becomes part of the configuration at a fifth of the traffic.
_EXCEPTION = 0.03
_CHANGE_COST = 8.0  # in log likelihood: five flights in a row the other way are a change and back
_PARALLEL_DEG = 5.0  # half the step from one runway number to the next
_OPPOSITE_DEG = 135.0  # no two arrivals, or two departures, are sent at each other
_MOST_DIRECTIONS, _MOST_AT_ONCE = 8, 3  # for each movement


@dataclass(frozen=True, repr=False)
class Modes:
    """An airport's runway configurations. docs/methods/flows.md defines each column."""

    of_flight: pl.Series  # each movement's configuration
    configurations: pl.DataFrame
    periods: pl.DataFrame
    flows: pl.DataFrame

    def __repr__(self) -> str:
        return f"<Configurations: {self.commonest() or 'none known'}>"

    def commonest(self) -> str:
        """Return the three configurations most in use, with their shares of the time, in words."""
        first = self.configurations.select("configuration", "time_share").head(3)
        return "; ".join(f"{name} {share:.0%}" for name, share in first.rows())

    def tables(self) -> dict[str, pl.DataFrame]:
        """Return the tables by the stems of their files."""
        return {
            "modes": self.configurations,
            "mode_periods": self.periods,
            "mode_flows": self.flows,
        }


def find_modes(movements: Movements) -> Modes:
    """Return the configurations of `movements`, whose table has `flow` and `family`."""
    directions, courses = directions_of(movements).tolist(), movements.courses_deg
    joined = _parallels_joined({name: courses[name] for name in {*directions} & {*courses}})
    flights = movements.table.select(
        "movement",
        "family",
        "flow",
        time=at_runway(movements.table),
        direction=pl.Series(directions, dtype=pl.String).replace(joined),
        landing=movements.arriving,
    )
    flights = flights.with_row_index("row").sort("time", maintain_order=True)
    flights = _with_periods(flights, {both: courses[one] for one, both in joined.items()})
    periods = _periods(flights)
    named = flights.join(periods.select("period", "configuration"), "period").sort("row")
    periods = periods.drop_nulls("configuration")
    configurations = _configurations(periods)
    return Modes(
        named["configuration"],
        configurations,
        periods.select("configuration", "start", "end", "arrivals", "departures"),
        _flows_by_mode(named, configurations),
    )


def _parallels_joined(courses: dict[str, float]) -> dict[str, str]:
    """Return one name for parallel runways that are numbered apart, such as `26+27`."""
    return {
        name: "+".join(sorted(n for n in courses if angle_between(courses[n], own) < _PARALLEL_DEG))
        for name, own in courses.items()
    }


def _with_periods(flights: pl.DataFrame, courses: dict[str, float]) -> pl.DataFrame:
    """Add each flight's `period`, its `stretch` of the recording, and if its runway is `in_use`."""
    keys = flights.select("landing", "direction")
    used = keys.filter(pl.col("direction") != NO_RUNWAY).group_by(pl.all()).len()
    used = used.sort("len", "landing", "direction", descending=True).drop("len")
    key = keys.join(used.with_row_index(), keys.columns, "left", maintain_order="left")["index"]
    candidates = _candidates(used.rows(), courses)

    landing = used["landing"].to_numpy()
    sharing = candidates.astype(float) @ (landing[:, None] == landing)
    chance = np.where(candidates, (1 - _EXCEPTION) / np.maximum(sharing, 1), _EXCEPTION)
    costs = np.vstack([-np.log(chance).T, np.zeros(len(candidates))])  # the last: no runway
    column = key.fill_null(len(used)).to_numpy().astype(np.int64)
    time_s = flights["time"].dt.epoch("ms").to_numpy() / 1000
    hole = np.diff(time_s, prepend=time_s[:1]) > NOT_RECORDED.total_seconds()
    state = _cheapest_states(np.ascontiguousarray(costs), column, hole)
    return flights.with_columns(
        period=np.cumsum(hole | (np.diff(state, prepend=-1) != 0)),
        stretch=np.cumsum(hole),
        in_use=np.pad(candidates, ((0, 0), (0, 1)))[state, column],
    )


def _candidates(used: list[tuple[bool, str]], courses: dict[str, float]) -> Bools:
    """Return a row for each possible configuration: which of the `used` directions it has."""

    def opposite(a: int, b: int) -> bool:
        first, second = (courses.get(used[k][1], np.nan) for k in (a, b))
        return bool(angle_between(first, second) > _OPPOSITE_DEG)

    def sets(landing: bool) -> list[tuple[int, ...]]:
        own = [k for k, (kind, _) in enumerate(used) if kind == landing][:_MOST_DIRECTIONS]
        every = (some for size in range(_MOST_AT_ONCE) for some in combinations(own, size + 1))
        return [s for s in every if not any(opposite(*two) for two in combinations(s, 2))] or [()]

    pairs = product(sets(True), sets(False))
    return np.array([[k in a + d for k in range(len(used))] for a, d in pairs], bool)


@kernel
def _cheapest_states(costs: Floats, column: Ints, hole: Bools) -> Ints:
    """Viterbi's search. Every change costs alike, so a state need only remember when it began."""
    count = len(column)
    total, since = np.zeros(costs.shape[1]), np.zeros(costs.shape[1], np.int64)
    best, began = np.zeros(count, np.int64), np.zeros(count, np.int64)
    least = 0.0
    for i in range(count):
        after_change, least = least + (0.0 if hole[i] else _CHANGE_COST), np.inf
        for state in range(len(total)):
            if after_change <= total[state] + 1e-9:  # as late as the flights allow
                total[state], since[state] = after_change, i
            total[state] += costs[column[i], state]
            if total[state] < least:
                least, best[i], began[i] = total[state], state, since[state]
    i = count - 1
    while i >= 0:
        for earlier in range(began[i], i):
            best[earlier] = best[i]
        i = began[i] - 1
    return best


def _periods(flights: pl.DataFrame) -> pl.DataFrame:
    """A period lasts from its first flight to the first of the next, or to a hole in the data."""
    landing = pl.col("landing")

    def runways(movement: pl.Expr) -> pl.Expr:
        seen = pl.col("direction").filter(pl.col("in_use") & movement)
        return seen.unique().sort().str.join("+").replace("", None)

    parts = pl.format("ARR {}", "arrival_runway"), pl.format("DEP {}", "departure_runway")
    return (
        flights.group_by("stretch", "period", maintain_order=True)
        .agg(
            start=pl.col("time").min(),
            end=pl.col("time").max(),
            arrival_runway=runways(landing),
            departure_runway=runways(~landing),
            arrivals=landing.sum(),
            departures=(~landing).sum(),
        )
        .with_columns(
            end=pl.coalesce(pl.col("start").shift(-1).over("stretch"), "end"),
            configuration=pl.concat_str(parts, separator=" / ", ignore_nulls=True).replace(
                "", None
            ),
        )
    )


def _configurations(periods: pl.DataFrame) -> pl.DataFrame:
    hours = pl.col("hours")
    return (
        periods.group_by("configuration", "arrival_runway", "departure_runway")
        .agg(
            pl.col("arrivals", "departures").sum(),
            hours=(pl.col("end") - pl.col("start")).sum().dt.total_seconds() / 3600,
            periods=pl.len(),
        )
        .sort("hours", "configuration", descending=[True, False])
        .select(
            *("configuration", "arrival_runway", "departure_runway"),
            hours.round(2),
            (hours / hours.sum()).fill_nan(1 / pl.len()).round(6).alias("time_share"),
            *("arrivals", "departures", "periods"),
        )
    )


def _flows_by_mode(flights: pl.DataFrame, configurations: pl.DataFrame) -> pl.DataFrame:
    count = pl.col("flights")
    return (
        flights.group_by("configuration", "movement", "family", "flow")
        .len("flights")
        .with_columns(share=(count / count.sum().over("configuration", "movement")).round(6))
        .join(configurations.select("configuration").with_row_index(), "configuration")
        .sort("index", "movement", -count.cast(int), "flow", nulls_last=True)
        .drop("index")
    )
