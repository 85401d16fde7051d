"""Sessions to legs: the stretches in which an aircraft was flying."""

from typing import NamedTuple

import numpy as np

from tmaflow.flights.identity import GAP_S
from tmaflow.flights.tracks import Tracks, X, Y, Z
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.kernels import inner, kernel

_TAXI_SPEED_MS = 18.0  # 35 kt
_SPEED_SPAN_S = 8.0
_SHORTEST_LEG_M = 3000.0  # more than a vehicle's dash along a runway covers at that speed
_CLEARLY_ALOFT_M = 600.0


class Legs(NamedTuple):
    """Rows `starts` to `stops` of a session, and whether it was seen on the ground at each end."""

    session: Ints
    starts: Ints
    stops: Ints
    from_ground: Bools
    to_ground: Bools


def find_legs(sessions: Tracks, placed: Bools, elevation_m: float) -> Legs:
    """Split sessions at long silences and wherever the aircraft slowed to a taxi.

    Only positions are trusted: on the ground, reported speeds and altitudes are often stale.
    """
    found = _legs(*sessions, placed, elevation_m + _CLEARLY_ALOFT_M)
    session, starts, stops, from_ground, to_ground = np.ascontiguousarray(found.T)
    return Legs(session, starts, stops, from_ground > 0, to_ground > 0)


@inner
def _apart_m(state: Floats, a: int, b: int) -> float:
    return float(np.sqrt((state[b, X] - state[a, X]) ** 2 + (state[b, Y] - state[a, Y]) ** 2))


@inner
def _mark_slow(time_s: Floats, state: Floats, rows: Ints, slow: Bools, aloft_m: float) -> None:
    """A point is slow if the aircraft hardly moved just before it or just after it."""
    count = len(rows)
    for k in range(count):
        slow[k] = False
        for direction in range(-1, 2, 2):
            j, span_s = k, 0.0
            while 0 <= j + direction < count and span_s < _SPEED_SPAN_S:
                j += direction
                span_s = abs(time_s[rows[j]] - time_s[rows[k]])
            if _SPEED_SPAN_S <= span_s <= GAP_S:
                # Across a gap, a holding aircraft can come back to where it was.
                circling = span_s > 10 * _SPEED_SPAN_S and state[rows[k], Z] > aloft_m
                if _apart_m(state, rows[j], rows[k]) < _TAXI_SPEED_MS * span_s and not circling:
                    slow[k] = True
    run = 0
    for k in range(count):  # one or two slow points in mid-track are a spike that fell behind
        if not slow[k] and 0 < run < min(k, 3):
            slow[k - 1] = slow[k - run] = False
        run = run + 1 if slow[k] else 0


@kernel
def _legs(offsets: Ints, time_s: Floats, state: Floats, placed: Bools, aloft_m: float) -> Ints:
    rows, slow = np.empty(len(time_s), np.int64), np.empty(len(time_s), np.bool_)
    legs, found = np.empty((len(time_s) // 2, 5), np.int64), 0
    for session in range(len(offsets) - 1):
        count = 0
        for i in range(offsets[session], offsets[session + 1]):
            if placed[i]:
                rows[count] = i
                count += 1
        _mark_slow(time_s, state, rows[:count], slow, aloft_m)
        first, extent_m = 0, 0.0
        for k in range(count):
            if slow[k]:
                first = k + 1
                continue
            extent_m = max(extent_m, _apart_m(state, rows[first], rows[k]))
            goes_on = k + 1 < count and time_s[rows[k + 1]] - time_s[rows[k]] <= GAP_S
            if goes_on and not slow[k + 1]:
                continue
            if extent_m >= _SHORTEST_LEG_M:
                legs[found, 0], legs[found, 1], legs[found, 2] = session, rows[first], rows[k] + 1
                was_slow = first > 0 and slow[first - 1]
                legs[found, 3] = was_slow and time_s[rows[first]] - time_s[rows[first - 1]] <= GAP_S
                legs[found, 4] = goes_on
                found += 1
            first, extent_m = k + 1, 0.0
    return legs[:found]
