"""What the day's pressure adds to altitudes, read from glide paths and take-off rolls."""

import numpy as np

from tmaflow.runways.likelihood import (
    CALIBRATED_SIGMA_M,
    GLIDE_GRADIENT,
    UNCALIBRATED_SIGMA_M,
    along_and_aside,
    glide_height_m,
)
from tmaflow.runways.times import ROLL_HEIGHT_M
from tmaflow.support.arrays import Floats, Records
from tmaflow.support.kernels import inner
from tmaflow.tracks import X, Y, Z

READINGS = 9  # the nearest in time, of which the median is the estimate
_READING_LASTS_S, _SAME_WEATHER_S = 3 * 3600.0, 18 * 3600.0
_ON_GLIDE_PATH_M = 13_000.0  # further out, many are still level below it
_MOST_PRESSURE_M = 600.0  # 70 hPa


@inner
def _median(values: Floats) -> float:
    """Return the median of a few values, or NaN of none. Numba's own takes seconds to compile."""
    for value in values:
        below = same = 0
        for other in values:
            below, same = below + (other < value), same + (other == value)
        if below <= len(values) // 2 < below + same:
            return float(value)
    return np.nan


@inner
def read_pressure_m(runway: Records, segment: Floats, landing: bool) -> float:
    """Return how far altitudes lie above true ones, on the glide path or the roll; or NaN."""
    readings, count = np.empty(len(segment)), 0
    for k in range(len(segment) - 1):
        along_m = along_and_aside(runway, segment[k, X], segment[k, Y])[0]
        reading_m = segment[k, Z] - runway.elevation_m
        rise_m = segment[k + 1, Z] - segment[k, Z]
        if landing:
            step_m = along_m - along_and_aside(runway, segment[k + 1, X], segment[k + 1, Y])[0]
            gliding = abs(rise_m - GLIDE_GRADIENT * step_m) < ROLL_HEIGHT_M + step_m / 100
            usable = along_m > 0 or (along_m > -_ON_GLIDE_PATH_M and gliding)
            reading_m -= glide_height_m(along_m)
        else:
            usable = along_m < runway.length_m and abs(rise_m) < ROLL_HEIGHT_M
        if usable and abs(reading_m) < _MOST_PRESSURE_M:
            readings[count], count = reading_m, count + 1
    return _median(readings[:count])


@inner
def estimate_pressure(read_s: Floats, read_m: Floats, time_s: float, prior: Records) -> None:
    """Write into a `PRIOR` the estimate at a time, given readings in time order.

    The tracker has only those of the past, and hindsight those on both sides.
    """
    after, stop = 0, len(read_s)
    while after < stop:  # bisection, since Numba's own is slow to compile
        middle = (after + stop) // 2
        after, stop = (middle + 1, stop) if read_s[middle] < time_s else (after, middle)
    first = max(min(after - READINGS // 2, len(read_s) - READINGS), 0)
    stop, nearest_s = min(first + READINGS, len(read_s)), np.inf
    for k in range(first, stop):
        nearest_s = min(nearest_s, abs(read_s[k] - time_s))
    while first < stop and time_s - read_s[first] > nearest_s + _READING_LASTS_S:
        first += 1
    while first < stop and read_s[stop - 1] - time_s > nearest_s + _READING_LASTS_S:
        stop -= 1
    calibrated = nearest_s < _READING_LASTS_S and stop - first > 2
    prior.pressure_m = _median(read_m[first:stop]) if nearest_s < _SAME_WEATHER_S else 0.0
    prior.pressure_sigma_m = CALIBRATED_SIGMA_M if calibrated else UNCALIBRATED_SIGMA_M
