"""The points of the last hours' traffic, which carry today's wind and vectoring.

They lie in one ring, and those of one cell of place and course are chained, newest first.
"""

import math

import numpy as np

from tmaflow.intent.states import (
    HAS_ALTITUDE,
    HORIZONS,
    HORIZONS_S,
    METRES_PER_MS,
    STATE,
    Situation,
)
from tmaflow.support.arrays import Bools, Floats, Ints, Records, record, with_room
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracks import VX, VY, X, Y, Z

FROM_RECENT = 16
SEARCHED_POINTS = 60_000  # hours of the busiest airport; the ring beyond is safe to overwrite

_CELL_M, _CELLS, _COURSES = 8000.0, 64, 6
_CHAINS, _CHAIN_LENGTH = 8, 12  # the nearest two cells in each of x, y and course
# Nearer than 2 km, and newer than two minutes, is no better.
_NEAR_M, _NEW_S = 2000.0, 120.0
_NEVER = np.iinfo(np.int64).max

# Points are numbered from the start of the stream, and -1 is none.
_POINT = record(
    time_s=float,
    flight=int,
    same_cell=int,  # the point before
    same_flight=int,
    shown_by=(int, HORIZONS),  # the point with which each future became known
    state=("f4", STATE),
    ahead=("f4", (HORIZONS, 3)),
)
BATCH = 1 << 15  # the most reports that are added at once


class RecentTraffic:
    """Holds the latest points, of which those up to `max_age_s` old are analogues."""

    def __init__(self, max_age_s: float) -> None:
        # One batch may be added while the last is searched.
        self.points = np.zeros(1 << (SEARCHED_POINTS + 2 * BATCH).bit_length(), _POINT)
        self._cells = np.full((_CELLS, _CELLS, _COURSES), -1, np.int64)
        self._latest = np.zeros(0, np.int64)  # by slot
        self._max_age_s, self._count = float(max_age_s), 0

    def add(self, slot: Ints, now: Situation, kept: Bools) -> Situation:
        """Add the `kept` reports of a batch. Return its situation with `chains` and `points`."""
        self._latest = with_room(self._latest, slot)
        chains = np.empty((len(slot), _CHAINS), np.int64)
        now = now._replace(chains=chains, points=self._count + kept.cumsum() - kept)
        _add(self.points, self._cells, self._latest, slot, now, kept)
        self._count += int(kept.sum())
        return now

    def search(self, now: Situation) -> Ints:
        """Return the rows of the best points of other aircraft, near and new; -1 if too few."""
        found = np.full((len(now.time_s), FROM_RECENT), -1, np.int64)
        _search(self.points, now, self._max_age_s, found)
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
                point.ahead[h, Z] *= point.state[HAS_ALTITUDE]
                point.shown_by[h] = number
        earlier = point.same_flight


@kernel
def _add(
    points: Records, cells: Ints, latest: Ints, slot: Ints, now: Situation, kept: Bools
) -> None:
    time_s, flight, _, states, _, chains, number = now
    for i in range(len(slot)):
        state = states[i]
        course = float(math.atan2(state[VX], state[VY]))
        for k in range(_CHAINS):
            chains[i, k] = cells[_cell(state, course, k % 2 - 0.5, k // 2 % 2 - 0.5, k // 4 - 0.5)]
        if not kept[i]:
            continue
        cell, last = _cell(state, course, 0.0, 0.0, 0.0), latest[slot[i]]
        goes_on = points[last % len(points)].flight == flight[i]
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
def _search(points: Records, now: Situation, max_age_s: float, found: Ints) -> None:
    time_s, flight, _, states, _, chains, before = now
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
                if number < oldest or age_s > max_age_s:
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
