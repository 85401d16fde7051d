"""The points of the last hours' traffic, which carry today's wind and vectoring.

They lie in one ring, and those of one cell of place and course are chained, newest first.
"""

import math

import numpy as np

from tmaflow.intent.states import HORIZONS, HORIZONS_S, LEVELLED, METRES_PER_MS, STATE, Situation
from tmaflow.support.arrays import Bools, Floats, Ints, Records
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracking.tracks import VX, VY, X, Y, Z

FROM_RECENT = 16
SEARCHED_POINTS = 60_000  # hours of the busiest airport; the ring beyond is safe to overwrite

_RECENT_S = 3 * 3600.0
_CELL_M, _CELLS, _COURSES = 8000.0, 64, 6
_CHAINS, _CHAIN_LENGTH = 8, 12  # the nearest two cells in each of x, y and course
# Nearer than 2 km, and newer than two minutes, is no better.
_NEAR_M, _NEW_S = 2000.0, 120.0
_NEVER = np.iinfo(np.int64).max

# Points are numbered from the start of the stream, and -1 is none.
_POINT = np.dtype(
    [
        ("time_s", "f8"),
        ("flight", "i8"),
        ("same_cell", "i8"),  # the point before
        ("same_flight", "i8"),
        ("shown_by", "i8", HORIZONS),  # the point with which each future became known
        ("state", "f4", STATE),
        ("ahead", "f4", (HORIZONS, 3)),
    ],
    align=True,
)


class RecentTraffic:
    """Holds the latest points.

    Args:
        at_once: The most points that will be added before the first of them is searched from.
    """

    def __init__(self, at_once: int) -> None:
        self.points = np.zeros(1 << (SEARCHED_POINTS + at_once).bit_length(), _POINT)
        self._cells = np.full((_CELLS, _CELLS, _COURSES), -1, np.int64)
        self._latest = np.zeros(0, np.int64)  # by slot
        self._count = 0

    def add(
        self, slot: Ints, flight: Ints, time_s: Floats, states: Floats, kept: Bools
    ) -> tuple[Ints, Ints]:
        """Add the `kept` reports, and return the `chains` and `points` of each one's situation."""
        if (more := int(slot.max(initial=0)) + 1 - len(self._latest)) > 0:
            self._latest = np.append(self._latest, np.full(more, -1))
        chains = np.empty((len(slot), _CHAINS), np.int64)
        before = self._count + kept.cumsum() - kept
        held = self.points, self._cells, self._latest
        _add(*held, slot, flight, time_s, states, kept, before, chains)
        self._count += int(kept.sum())
        return chains, before

    def search(self, now: Situation) -> Ints:
        """Return the rows of the best points of other aircraft, near and new; -1 if too few."""
        found = np.full((len(now.time_s), FROM_RECENT), -1, np.int64)
        _search(self.points, now.time_s, now.flight, now.states, now.chains, now.points, found)
        return found


@inner
def _cell(state: Floats, course: float, x: float, y: float, turn: float) -> tuple[int, int, int]:
    """Return the cell of a state that is shifted by these parts of a cell."""
    return (
        math.floor(state[X] / _CELL_M + x) % _CELLS,
        math.floor(state[Y] / _CELL_M + y) % _CELLS,
        math.floor(course / (2 * np.pi) * _COURSES + turn) % _COURSES,
    )


@inner
def _show_futures(points: Records, number: int) -> None:
    """Give earlier points of a flight the futures that lie between its last two points."""
    new = points[number % len(points)]
    earlier = new.same_flight
    last = points[earlier % len(points)]
    while earlier >= max(number - SEARCHED_POINTS, 0):
        point = points[earlier % len(points)]
        if point.shown_by[HORIZONS - 1] != _NEVER:
            break
        for h in range(HORIZONS):
            over_s = new.time_s - point.time_s - HORIZONS_S[h]
            if over_s >= 0 and point.shown_by[h] == _NEVER:
                share = over_s / (new.time_s - last.time_s)
                for k in range(3):
                    there = new.state[k] + share * (last.state[k] - new.state[k])
                    point.ahead[h, k] = there - point.state[k]
                point.ahead[h, Z] *= point.state[LEVELLED]
                point.shown_by[h] = number
        earlier = point.same_flight


@kernel
def _add(
    points: Records,
    cells: Ints,
    latest: Ints,
    slot: Ints,
    flight: Ints,
    time_s: Floats,
    states: Floats,
    kept: Bools,
    number: Ints,
    chains: Ints,
) -> None:
    for i in range(len(slot)):
        state = states[i]
        course = float(math.atan2(state[VX], state[VY]))
        for k in range(_CHAINS):
            chains[i, k] = cells[_cell(state, course, k % 2 - 0.5, k // 2 % 2 - 0.5, k // 4 - 0.5)]
        if not kept[i]:
            continue
        cell, last = _cell(state, course, 0.0, 0.0, 0.0), latest[slot[i]]
        goes_on = last >= 0 and points[last % len(points)].flight == flight[i]
        point = points[number[i] % len(points)]
        point.time_s, point.flight = time_s[i], flight[i]
        point.same_cell, point.same_flight = cells[cell], last if goes_on else -1
        for k in range(STATE):
            point.state[k] = state[k]
        for h in range(HORIZONS):
            point.shown_by[h] = _NEVER
        cells[cell] = latest[slot[i]] = number[i]
        _show_futures(points, number[i])


@kernel
def _search(
    points: Records,
    time_s: Floats,
    flight: Ints,
    states: Floats,
    chains: Ints,
    before: Ints,
    found: Ints,
) -> None:
    worst, mask = FROM_RECENT - 1, len(points) - 1
    costs = np.empty(FROM_RECENT)
    for i in range(len(states)):
        filled, oldest = 0, max(before[i] - SEARCHED_POINTS, 0)
        for chain in range(_CHAINS):
            number = chains[i, chain]
            for _ in range(_CHAIN_LENGTH):
                row = number & mask
                point = points[row]
                age_s = abs(time_s[i] - point.time_s)
                if number < oldest or age_s > _RECENT_S:
                    break
                number = point.same_cell
                if point.shown_by[0] >= before[i] or point.flight == flight[i]:
                    continue
                square = _NEAR_M**2
                for k in range(VY + 1):
                    scale = METRES_PER_MS if k >= VX else 1.0
                    square += (scale * (point.state[k] - states[i, k])) ** 2
                cost = square * square * (age_s + _NEW_S)
                if filled > worst and cost >= costs[worst]:
                    continue
                k = min(filled, worst)
                filled += 1
                while k > 0 and costs[k - 1] > cost:
                    found[i, k], costs[k] = found[i, k - 1], costs[k - 1]
                    k -= 1
                found[i, k], costs[k] = row, cost
