"""What a stretch at a runway shows: when the aircraft used it, and the day's pressure."""

import math

import numpy as np

from tmaflow.support.arrays import Floats, Records
from tmaflow.support.kernels import inner
from tmaflow.tracking.odds import GLIDE_GRADIENT, along_and_aside, glide_height_m
from tmaflow.tracking.stretches import SX, SY, SZ, TIME

ROLL_HEIGHT_M = 15.0  # pressure altitude wanders by this much during a roll

_APPROACH_MS = 72.0  # to which a faster aircraft will have slowed by the threshold
_SLOWING_M = 12_000.0
_SLOWEST_MS, _SLOWEST_CLIMB_MS = 20.0, 3.0
_ON_GLIDE_PATH_M = 13_000.0  # further out, many are still level below it
_MOST_PRESSURE_M = 600.0  # 70 hPa


@inner
def _speed(stretch: Floats, k: int) -> float:
    a, b = stretch[k], stretch[k + 1]
    return max(math.hypot(a[SX] - b[SX], a[SY] - b[SY]) / abs(a[TIME] - b[TIME]), _SLOWEST_MS)


@inner
def time_to_go_s(distance_m: float, speed: float) -> float:
    """Return how long an aircraft on final takes to the threshold."""
    slowing = min(max(distance_m, 0.0) / _SLOWING_M, 1.0) * max(speed - _APPROACH_MS, 0.0)
    return distance_m / (speed - slowing / 2)


@inner
def _threshold_time_s(runway: Records, stretch: Floats) -> float:
    """Return when a landing crossed the threshold, from its last point before that."""
    k = 0
    while k < len(stretch) - 2 and along_and_aside(runway, stretch[k, SX], stretch[k, SY])[0] > 0:
        k += 1
    along_m = along_and_aside(runway, stretch[k, SX], stretch[k, SY])[0]
    time_s = stretch[k, TIME] + time_to_go_s(-along_m, _speed(stretch, k))
    return float(min(time_s, stretch[k - 1, TIME]) if k else time_s)


@inner
def landing_time_s(field: Records, runways: Records, verdict: Records, stretch: Floats) -> float:
    """Return when a landing crossed its threshold, or on an unknown runway, reached the field."""
    if verdict.named:
        return _threshold_time_s(runways[verdict.runway], stretch)
    range_m = math.hypot(stretch[0, SX] - field.x, stretch[0, SY] - field.y)
    return float(stretch[0, TIME] + time_to_go_s(range_m - field.radius_m, _speed(stretch, 0)))


@inner
def lift_off_time_s(stretch: Floats, ground_m: float) -> float:
    """Return when a departure left the ground, by carrying its first climb back."""
    if (
        abs(stretch[1, SZ] - stretch[0, SZ]) < ROLL_HEIGHT_M / 2
    ):  # the roll shows the ground's level
        ground_m = stretch[0, SZ]
    k = 0
    while k < len(stretch) - 2 and stretch[k, SZ] < ground_m + ROLL_HEIGHT_M:
        k += 1
    climb_ms = (stretch[k + 1, SZ] - stretch[k, SZ]) / (stretch[k + 1, TIME] - stretch[k, TIME])
    since_s = (stretch[k, SZ] - ground_m) / max(climb_ms, _SLOWEST_CLIMB_MS)
    time_s = stretch[k, TIME] - (since_s if since_s > 0 else 0.0)
    return float(max(time_s, stretch[k - 1, TIME]) if k else time_s)


@inner
def median(values: Floats) -> float:
    """Return the median of a few values, or NaN of none. Numba's own takes seconds to compile."""
    for value in values:
        below = same = 0
        for other in values:
            below, same = below + (other < value), same + (other == value)
        if below <= len(values) // 2 < below + same:
            return float(value)
    return np.nan


@inner
def read_pressure_m(runway: Records, stretch: Floats, landing: bool) -> float:
    """Return how far altitudes lie above true ones, on the glide path or the roll; or NaN."""
    readings, count = np.empty(len(stretch)), 0
    for k in range(len(stretch) - 1):
        along_m = along_and_aside(runway, stretch[k, SX], stretch[k, SY])[0]
        reading_m = stretch[k, SZ] - runway.elevation_m
        rise_m = stretch[k + 1, SZ] - stretch[k, SZ]
        if landing:
            step_m = along_m - along_and_aside(runway, stretch[k + 1, SX], stretch[k + 1, SY])[0]
            gliding = abs(rise_m - GLIDE_GRADIENT * step_m) < ROLL_HEIGHT_M + step_m / 100
            usable = along_m > 0 or (along_m > -_ON_GLIDE_PATH_M and gliding)
            reading_m -= glide_height_m(along_m)
        else:
            usable = along_m < runway.length_m and abs(rise_m) < ROLL_HEIGHT_M
        if usable and abs(reading_m) < _MOST_PRESSURE_M:
            readings[count], count = reading_m, count + 1
    return median(readings[:count])
