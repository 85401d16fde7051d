"""The runways in use, by a hidden Markov model whose states are the possible configurations.

A configuration lasts until a change, and each movement is evidence of it. `RunwaysInUse` filters
a stream as it comes. `configurations_in_hindsight` is Viterbi's search over a whole study.
"""

from collections import deque
from datetime import timedelta
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway, painted_number
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.compass import SECTORS, angle_between, sector, sector_spread
from tmaflow.support.kernels import kernel

NOT_RECORDED = timedelta(hours=12)  # a longer silence is a hole in the data, not a quiet night

# Any configuration lets the odd flight use another runway, as a heavy one takes the longest. With
# this chance, a second direction becomes part of the configuration at a fifth of the traffic.
_EXCEPTION = 0.03
_CHANGE_COST = 8.0  # in log likelihood: five flights in a row the other way are a change and back
_NEGLIGIBLE_COST = 1e-6
_PARALLEL_DEG = 5.0  # half the step from one runway number to the next
_OPPOSITE_DEG = 135.0  # no two arrivals, or two departures, are sent at each other
_MOST_DIRECTIONS, _MOST_AT_ONCE = 8, 3  # for each movement


_REMEMBERED = 100  # movements, which are filtered again when a new direction comes into use
_SAME_COURSE_DEG = 25.0  # where no runway is known, and a direction is only a track's course
# Narrow enough to tell Zurich's 14 from its 16, which are 18° apart.
SAME_RUNWAY = sector_spread(7.0)


class InUse(NamedTuple):
    """What is believed of one movement's runways, as of its latest."""

    name: str | None = None  # the directions, such as `08+09`
    direction: str | None = None  # the one of those that was used last
    by_sector: Floats = np.zeros(SECTORS, np.float32)  # how likely each course is, at most 1


class RunwayChange(NamedTuple):
    """`before` is None for the first runway seen, and after a hole in the recording."""

    time_s: float
    movement: str
    before: str | None
    after: str


class RunwaysInUse:
    """Follows the landings, or else the take-offs, of an airport with these `runways`."""

    def __init__(self, movement: str, airport: Airport, runways: tuple[Runway, ...]) -> None:
        self.movement, self._airport, self._runways = movement, airport, runways
        self.now, self._time_s = InUse(), -np.inf  # and when the latest movement was
        self.changes: deque[RunwayChange] = deque(maxlen=_REMEMBERED)
        self._courses: dict[str, float] = {}
        self._settled = False
        self._seen: deque[str] = deque(maxlen=_REMEMBERED)

    def follow(
        self, time_s: Floats, rows: Ints, runways: Ints, courses_deg: Floats
    ) -> tuple[list[InUse], Ints]:
        """Return the beliefs, the first of them blank, and which holds at each report's `time_s`.

        The reports of these `rows` each show a use of one of `runways`, or -1, on a course.
        """
        beliefs, latest = [InUse(), self.now], [(1, self._time_s)]
        uses = time_s[rows].tolist(), runways.tolist(), courses_deg.tolist()
        for used_s, runway, course_deg in zip(*uses, strict=True):
            if runway >= 0 or not self._runways:
                self._update(used_s, *self._direction(runway, course_deg))
            if self.now is not beliefs[-1]:
                beliefs.append(self.now)
            latest.append((len(beliefs) - 1, self._time_s))
        belief, since_s = np.repeat(latest, np.diff([0, *rows, len(time_s)]), axis=0).T
        return beliefs, belief.astype(int) * (time_s - since_s <= NOT_RECORDED.total_seconds())

    def _direction(self, runway: int, course_deg: float) -> tuple[str, float]:
        if runway >= 0:
            return self._runways[runway].direction, self._runways[runway].course_deg
        for name, known_deg in self._courses.items():
            if angle_between(known_deg, course_deg) < _SAME_COURSE_DEG:
                return name, known_deg
        return painted_number(self._airport, course_deg), course_deg

    def _update(self, time_s: float, direction: str, course_deg: float) -> None:
        if abs(time_s - self._time_s) > NOT_RECORDED.total_seconds():
            self.now, self._courses = InUse(), {}
            self._seen.clear()
        self._seen.append(direction)
        self._time_s, unfiltered = time_s, [direction]
        if direction not in self._courses:
            self._courses[direction], unfiltered = course_deg, list(self._seen)
            self._start_afresh()
        elif self._settled and direction == self._seen[-2]:
            return
        column, before = np.array([self._column[name] for name in unfiltered]), self._total.copy()
        state = _forward(self._costs, column, np.zeros(len(column), bool), self._total)[0][-1]
        self._total -= self._total[state]
        # Soon, one more movement in the same direction tells nothing new.
        self._settled = abs(self._total - before).max() < _NEGLIGIBLE_COST
        odds = np.exp(-self._total).astype(np.float32)
        by_sector = (odds[:, None] * self._by_sector).sum(axis=0)
        used = [name for name, k in self._column.items() if self._states[state, k]]
        name = "+".join(sorted(used))
        # To see a parallel of the runway in use for the first time is no change.
        earlier = {self._column[each] for each in (self.now.name or "").split("+") if each}
        if earlier != {self._column[each] for each in used}:
            self.changes.append(RunwayChange(time_s, self.movement, self.now.name, name))
        last = next((each for each in reversed(self._seen) if each in used), used[0])
        self.now = InUse(name, last, by_sector / by_sector.max())

    def _start_afresh(self) -> None:
        joined = _parallels_joined(self._courses)
        courses = {both: self._courses[one] for one, both in joined.items()}
        self._column = {one: list(courses).index(both) for one, both in joined.items()}
        self._states, self._costs = _model([(True, name) for name in courses], courses)
        shares = self._states / self._states.sum(axis=1, keepdims=True, dtype=np.float32)
        spreads = SAME_RUNWAY[sector(np.array([*courses.values()]))]
        self._by_sector = (shares[:, :, None] * spreads).sum(axis=1)
        self._total = np.zeros(len(self._states))


def configurations_in_hindsight(flights: pl.DataFrame, courses: dict[str, float]) -> pl.DataFrame:
    """Take flights in order of `time`, with whether each is `landing`, and its `direction` or null.

    Add each one's `period`, its `stretch` of the recording, and whether its runway is `in_use`.
    """
    joined = _parallels_joined({n: courses[n] for n in {*flights["direction"]} & {*courses}})
    flights = flights.with_columns(pl.col("direction").replace(joined))
    keys = flights.select("landing", "direction")
    used = keys.drop_nulls().group_by(pl.all()).len()
    used = used.sort("len", "landing", "direction", descending=True).drop("len")
    key = keys.join(used.with_row_index(), keys.columns, "left", maintain_order="left")["index"]
    column = key.fill_null(len(used)).to_numpy().astype(np.int64)
    states, costs = _model(used.rows(), {both: courses[one] for one, both in joined.items()})
    time_s = flights["time"].dt.epoch("ms").to_numpy() / 1000
    hole = np.diff(time_s, prepend=time_s[:1]) > NOT_RECORDED.total_seconds()
    state = viterbi(costs, column, hole)
    return flights.with_columns(
        period=np.cumsum(hole | (np.diff(state, prepend=-1) != 0)),
        stretch=np.cumsum(hole),
        in_use=np.pad(states, ((0, 0), (0, 1)))[state, column],
    )


def _parallels_joined(courses: dict[str, float]) -> dict[str, str]:
    """Return one name for parallel runways that are numbered apart, such as `26+27`."""
    return {
        name: "+".join(
            sorted(n for n in courses if angle_between(courses[n], course) < _PARALLEL_DEG)
        )
        for name, course in courses.items()
    }


def _model(used: list[tuple[bool, str]], courses: dict[str, float]) -> tuple[Bools, Floats]:
    """Return which of the `used` directions each state has, and each one's cost in each state.

    A cost is minus the log of a likelihood. The last row is for a flight with no runway.
    """

    def opposite(a: int, b: int) -> bool:
        first, second = (courses.get(used[k][1], np.nan) for k in (a, b))
        return bool(angle_between(first, second) > _OPPOSITE_DEG)

    def sets(landing: bool) -> list[tuple[int, ...]]:
        directions = [k for k, (kind, _) in enumerate(used) if kind == landing][:_MOST_DIRECTIONS]
        every = (
            some for size in range(_MOST_AT_ONCE) for some in combinations(directions, size + 1)
        )
        return [s for s in every if not any(opposite(*two) for two in combinations(s, 2))] or [()]

    pairs = product(sets(True), sets(False))
    states = np.array([[k in a + d for k in range(len(used))] for a, d in pairs], bool)
    landing = np.array([kind for kind, _ in used], bool)
    sharing = states.astype(float) @ (landing[:, None] == landing)
    chance = np.where(states, (1 - _EXCEPTION) / np.maximum(sharing, 1), _EXCEPTION)
    return states, np.ascontiguousarray(np.vstack([-np.log(chance).T, np.zeros(len(states))]))


def viterbi(costs: Floats, column: Ints, hole: Bools) -> Ints:
    """Return the likeliest state at each flight, given its row of `costs`. At a `hole` in the
    recording, a change costs nothing."""
    state, began = _forward(costs, column, hole, np.zeros(costs.shape[1]))
    last = len(state) - 1
    while last >= 0:
        state[began[last] : last], last = state[last], began[last] - 1
    return state


@kernel
def _forward(costs: Floats, column: Ints, hole: Bools, total: Floats) -> tuple[Ints, Ints]:
    """Update the `total` cost of each state. Return the best at each flight, and when it began:
    every change costs alike, so that is all that a path need remember."""
    since, least = np.zeros(len(total), np.int64), np.inf
    best, began = np.zeros(len(column), np.int64), np.zeros(len(column), np.int64)
    for cost in total:
        least = min(least, cost)
    for i in range(len(column)):
        after_change, least = least + (0.0 if hole[i] else _CHANGE_COST), np.inf
        for state in range(len(total)):
            if after_change <= total[state] + 1e-9:  # as late as the flights allow
                total[state], since[state] = after_change, i
            total[state] += costs[column[i], state]
            if total[state] < least:
                least, best[i], began[i] = total[state], state, since[state]
    return best, began
