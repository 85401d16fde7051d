"""The dips of repaired legs, which may be go-arounds, low approaches or touch-and-goes."""

import math

import numpy as np

from tmaflow.support.arrays import Floats, Ints, Records
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracking.dips import DIP, DIP_M, dip_ended, reset_dip
from tmaflow.tracking.legs import SHORTEST_FLIGHT_M
from tmaflow.tracks import Tracks, X, Y, Z

_STEEPEST_DESCENT_MS = 13.0  # 2,500 ft/min. A dip that is entered faster is a false altitude
_SHORTEST_S = 20.0  # that an aircraft stays in a dip, and then out of it. A spike is briefer


def find_dips(tracks: Tracks) -> Ints:
    """Return, for each dip, its leg, its lowest row, and the top of the climb after it."""
    return _dips(*tracks, np.zeros(1, DIP))


@kernel
def _dips(offsets: Ints, time_s: Floats, state: Floats, detectors: Records) -> Ints:
    found, count, dip = np.empty((len(time_s), 3), np.int64), 0, detectors[0]
    for leg in range(len(offsets) - 1):
        first, stop = offsets[leg], offsets[leg + 1]
        reset_dip(dip, np.nan, time_s[first])
        for i in range(first, stop):
            if math.isnan(state[i, Z]):
                continue
            lowest_s, low = dip_ended(dip, float(state[i, Z]), time_s[i]), i
            while low > first and time_s[low] > lowest_s:
                low -= 1
            if first < low < i:
                top = _top(time_s[first:stop], state[first:stop], low - first)
                found[count, 0], found[count, 1], found[count, 2] = leg, low, first + top
                count += top > 0
    return found[:count].copy()


@inner
def _top(time_s: Floats, state: Floats, low: int) -> int:
    """Return where the climb out of a leg's dip ends, or 0 if no aircraft flew that dip."""
    rim_m, entered, risen, last = state[low, Z] + DIP_M, low, low, len(time_s) - 1
    while entered > 0 and not state[entered, Z] > rim_m:
        entered -= 1
    while risen < last and not state[risen, Z] > rim_m:
        risen += 1
    top = sunk = risen
    while top < last and state[top + 1, Z] >= state[top, Z]:
        top += 1
    while sunk < last and not state[sunk, Z] < rim_m - DIP_M / 2:
        sunk += 1
    onward_m = 0.0
    for i in range(low, last):
        onward_m += math.hypot(state[i + 1, X] - state[i, X], state[i + 1, Y] - state[i, Y])
    most_m = DIP_M / 2 + _STEEPEST_DESCENT_MS * (time_s[low] - time_s[low - 1])
    sudden = state[low - 1, Z] - state[low, Z] >= most_m
    brief = min(time_s[risen] - time_s[entered], time_s[sunk] - time_s[risen]) < _SHORTEST_S
    return 0 if sudden or brief or onward_m <= SHORTEST_FLIGHT_M else top
