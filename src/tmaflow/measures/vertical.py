"""What altitude tells: go-arounds."""

import math

import numpy as np

from tmaflow.flights.tracks import VX, VY, Movements, Tracks, X, Y, Z
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.kernels import inner, kernel
from tmaflow.units import FT, FT_PER_MIN, NM

_FINAL_RANGE_M = 10 * NM
_FINAL_HEIGHT_M = 2500 * FT
_OVER_AIRPORT_M = 2.5 * NM
_TOWARDS = math.cos(math.radians(30))
_RISE_M = 400 * FT  # more than a change of altimeter setting or a sloppy level-off
_STEEPEST_DESCENT_MS = 2500 * FT_PER_MIN
_COMING_ROUND_S = 120.0


def find_go_arounds(tracks: Tracks, elevation_m: float) -> Ints:
    """Return a row for each go-around: its flight, its lowest row, and the top of its climb."""
    return _go_arounds(*tracks, float(elevation_m + _FINAL_HEIGHT_M))


def went_around(movements: Movements) -> Ints:
    """Return the flights that went around, as rows of `movements`."""
    return find_go_arounds(movements.tracks, movements.airport.elevation_m)[:, 0]


@inner
def _on_approach(state: Floats, i: int) -> bool:
    """Is the aircraft over the airport, or near it and heading for it?"""
    x, y, vx, vy = state[i, X], state[i, Y], state[i, VX], state[i, VY]
    range_m = math.sqrt(x * x + y * y)
    towards = -(x * vx + y * vy) > _TOWARDS * range_m * math.sqrt(vx * vx + vy * vy)
    return bool(range_m < _OVER_AIRPORT_M or (range_m < _FINAL_RANGE_M and towards))


@inner
def _comes_round(time_s: Floats, state: Floats, low: int, stop: int) -> bool:
    """Does it later fly the other way? After a false altitude, it lands straight ahead."""
    for i in range(low, stop):
        if state[i, VX] * state[low, VX] + state[i, VY] * state[low, VY] < 0:
            return bool(time_s[stop - 1] - time_s[low] >= _COMING_ROUND_S)
    return False


@kernel
def _go_arounds(offsets: Ints, time_s: Floats, state: Floats, ceiling_m: float) -> Ints:
    events, found = np.empty((len(time_s), 3), np.int64), 0
    for flight in range(len(offsets) - 1):
        stop = offsets[flight + 1]
        high = low = offsets[flight]  # the last summit, and the lowest point since
        for i in range(offsets[flight] + 1, stop - 1):
            if min(state[i, Z], state[i + 1, Z]) > state[low, Z] + _RISE_M:
                descended = state[high, Z] > state[low, Z] + _RISE_M and (
                    state[low - 1, Z] - state[low, Z]
                    < _RISE_M / 2 + _STEEPEST_DESCENT_MS * (time_s[low] - time_s[low - 1])
                )
                if (descended and state[low, Z] < ceiling_m) and (
                    _on_approach(state, low) and _comes_round(time_s, state, low, stop)
                ):
                    top = i
                    while top + 1 < stop and state[top + 1, Z] > state[top, Z]:
                        top += 1
                    events[found, 0], events[found, 1], events[found, 2] = flight, low, top
                    found += 1
                high = low = i
            elif state[i, Z] > state[high, Z] and state[high, Z] - state[low, Z] < _RISE_M:
                high = low = i
            elif state[i, Z] < state[low, Z]:
                low = i
    return events[:found]
