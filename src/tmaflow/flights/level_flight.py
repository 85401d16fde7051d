"""Level flight in climb and descent, by EUROCONTROL's method for vertical flight efficiency."""

import math

import numpy as np
import polars as pl

from tmaflow.flights.points import PROFILE_M
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracking.gate import HOLE_S
from tmaflow.tracks import Tracks, X, Y, Z
from tmaflow.units import FT, FT_PER_MIN, NM

# The method's own figures.
LEVEL_MS, _LEVEL_SPAN_S = 300 * FT_PER_MIN, 20.0
_DESCENT_FLOOR_M, _CLIMB_FLOOR_M = 1800 * FT, 3000 * FT  # above the airport
_LOW_DESCENT_M, _LOW_CLIMB_M = 7500 * FT, 10_500 * FT
_CRUISE_SHARE, _CRUISE_S = 0.9, 300.0  # a longer stretch, this near the top, is the cruise

_ROUNDING_M = 1 * FT  # so that exactly 100 ft in 20 s is level, whatever the rounding
_AT_TOP_M = 50 * FT  # the same flight level: a blip of 25 ft in the cruise is not its end
# A track shows the top if it comes within a minute's flight of 200 NM, or if it goes over the top
# and this far down the other side, as a short flight does.
_TOP_SEEN_RANGE_M, _OVER_THE_TOP_M = PROFILE_M - 10 * NM, 3000 * FT
_UNSEEN_OVER_FLOOR_M = 1000 * FT  # a minute of approach; a track that ends higher hides too much


def level_flight(
    tracks: Tracks, outwards: Tracks, landing: Bools, elevation_m: float, pressure_m: Floats
) -> dict[str, Floats]:
    """Return each flight's level time: inside the radius, from the top, and in its low part.

    Each is NaN where a hole hides some of that part, and the last two also where its way
    `outwards` does not show all of it.
    """
    floor_m = _floor_m(landing, elevation_m)
    # A flight level is a pressure altitude, and the tracks' altitudes have been corrected.
    low_m = np.where(landing, _LOW_DESCENT_M, _LOW_CLIMB_M) - (pressure_m / FT).round() * FT
    from_top_s, low_s = _level_to_top_s(*outwards, floor_m, low_m).T
    inside_s = _level_inside(*tracks, floor_m)[1]
    return {"level_s": inside_s, "level_from_top_s": from_top_s, "level_low_s": low_s}


def level_stretches(tracks: Tracks, landing: Bools, elevation_m: float) -> pl.DataFrame:
    """Return the stretches that make up the level time inside the radius.

    Each has its `track`, `start_s` and `duration_s`, and `x_m`, `y_m` and `altitude_m` half way.
    """
    level, level_s = _level_inside(*tracks, _floor_m(landing, elevation_m))
    first, last = np.flatnonzero(np.diff(level, prepend=False)).reshape(-1, 2).T
    track, (_, time_s, state) = tracks.offsets.searchsorted(first, "right") - 1, tracks
    duration_s = time_s[last] - time_s[first]
    # On a clock that runs only in level flight, all the middles are found at once.
    steps = np.flatnonzero(level)
    step_s = time_s[steps + 1] - time_s[steps]
    clock_s, middle_s = step_s.cumsum(), duration_s.cumsum() - duration_s / 2
    k = clock_s.searchsorted(middle_s)
    before, after = state[steps[k], : Z + 1], state[steps[k] + 1, : Z + 1]
    x_m, y_m, z_m = (after - ((clock_s[k] - middle_s) / step_s[k])[:, None] * (after - before)).T
    when = {"track": track, "start_s": time_s[first], "duration_s": duration_s}
    stretches = pl.DataFrame(when | {"x_m": x_m, "y_m": y_m, "altitude_m": z_m})
    return stretches.filter(~np.isnan(level_s[track]))


def _floor_m(landing: Bools, elevation_m: float) -> Floats:
    return elevation_m + np.where(landing, _DESCENT_FLOOR_M, _CLIMB_FLOOR_M)


@inner
def _mark_level(time_s: Floats, state: Floats, first: int, stop: int, level: Bools) -> None:
    """Set `level[i]` if the step from row i lies mostly in a span of 20 s that is level.

    The flattest span of a sliding 20 s begins or ends at a report, so only those are tried.
    """
    for i in range(first, stop):
        level[i] = False
    for way in range(-1, 2, 2):
        begin, beyond = (first, stop) if way > 0 else (stop - 1, first - 1)
        end, until_s = begin, -math.inf
        for i in range(begin, beyond - way, way):
            now_s, next_s = way * time_s[i], way * time_s[i + way]
            while end != beyond and way * time_s[end] - now_s < _LEVEL_SPAN_S:
                end += way
            if end != beyond and abs(time_s[end] - time_s[end - way]) <= HOLE_S:
                over_s = way * time_s[end] - now_s - _LEVEL_SPAN_S
                rate = (state[end, Z] - state[end - way, Z]) / abs(time_s[end] - time_s[end - way])
                change_m = state[end, Z] - over_s * rate - state[i, Z]
                if abs(change_m) <= LEVEL_MS * _LEVEL_SPAN_S + _ROUNDING_M:
                    # Between sparse reports, the whole step has the rate of its first 20 s.
                    until_s = max(now_s + _LEVEL_SPAN_S, next_s)
            if (now_s + next_s) / 2 < until_s and next_s - now_s <= HOLE_S:
                level[min(i, i + way)] = True


@inner
def _time_between(
    time_s: Floats, state: Floats, first: int, last: int, floor_m: float, ceiling_m: float
) -> float:
    """Return the time of the steps from `first` to `last` that are between two altitudes."""
    total_s = 0.0
    for i in range(first, last):
        if floor_m < (state[i, Z] + state[i + 1, Z]) / 2 <= ceiling_m:
            total_s += time_s[i + 1] - time_s[i]
    return total_s


@inner
def _hidden(
    time_s: Floats, state: Floats, first: int, last: int, floor_m: float, ceiling_m: float
) -> bool:
    """Return whether a hole from `first` to `last` hides any flight between two altitudes."""
    for i in range(first, last):
        lower_m, higher_m = min(state[i, Z], state[i + 1, Z]), max(state[i, Z], state[i + 1, Z])
        if time_s[i + 1] - time_s[i] > HOLE_S and higher_m > floor_m and lower_m <= ceiling_m:
            return True
    return False


@kernel
def _level_inside(
    offsets: Ints, time_s: Floats, state: Floats, floor_m: Floats
) -> tuple[Bools, Floats]:
    """Return which steps are level and over the floor, and their time in each flight."""
    level, level_s = np.empty(len(time_s), np.bool_), np.empty(len(floor_m))
    for flight in range(len(floor_m)):
        first, last, floor = offsets[flight], offsets[flight + 1] - 1, floor_m[flight]
        level_s[flight] = np.nan if _hidden(time_s, state, first, last, floor, np.inf) else 0.0
        _mark_level(time_s, state, first, last + 1, level)
        for i in range(first, last):
            step_s = _time_between(time_s, state, i, i + 1, floor, np.inf) if level[i] else 0.0
            level[i], level_s[flight] = step_s > 0, level_s[flight] + step_s
    return level, level_s


@kernel
def _level_to_top_s(
    offsets: Ints, time_s: Floats, state: Floats, floor_m: Floats, low_m: Floats
) -> Floats:
    level, found = np.empty(len(time_s), np.bool_), np.empty((len(floor_m), 2))
    for flight in range(len(floor_m)):
        first, last, floor = offsets[flight], offsets[flight + 1] - 1, floor_m[flight]
        top_m, top = -math.inf, first
        for i in range(first, last + 1):
            if state[i, Z] > top_m:
                top_m = state[i, Z]
        while top < last and not state[top, Z] >= top_m - _AT_TOP_M - _ROUNDING_M:
            top += 1
        far_m = math.hypot(state[last, X], state[last, Y])
        top_seen = far_m >= _TOP_SEEN_RANGE_M or state[last, Z] < top_m - _OVER_THE_TOP_M
        floor_seen = state[first, Z] < floor + _UNSEEN_OVER_FLOOR_M and top_m > floor

        _mark_level(time_s, state, first, top + 1, level)
        whole_s, low_s, start = 0.0, 0.0, first
        for i in range(first, top + 1):
            if level[i]:
                continue
            high = top_seen and (state[start, Z] + state[i, Z]) / 2 > _CRUISE_SHARE * top_m
            if high and time_s[i] - time_s[start] > _CRUISE_S:
                top = start  # the cruise: whatever lies beyond it is no part of the descent
                break
            whole_s += _time_between(time_s, state, start, i, floor, np.inf)
            low_s += _time_between(time_s, state, start, i, floor, low_m[flight])
            start = i + 1
        # At an airport as high as Bogotá's, the low part is under the floor.
        low_seen = floor < low_m[flight] and (top_seen or top_m > low_m[flight])
        low_seen = low_seen and not _hidden(time_s, state, first, top, floor, low_m[flight])
        top_seen = top_seen and not _hidden(time_s, state, first, top, floor, np.inf)
        found[flight, 0] = whole_s if floor_seen and top_seen else np.nan
        found[flight, 1] = low_s if floor_seen and low_seen else np.nan
    return found
