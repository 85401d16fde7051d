"""What the day's pressure adds to altitudes, read from glide paths and take-off rolls."""

import numpy as np

from tmaflow.runways.likelihood import (
    CALIBRATED_SIGMA_M,
    GLIDE_GRADIENT,
    UNCALIBRATED_SIGMA_M,
    along_and_aside,
    glide_height_m,
)
from tmaflow.runways.segments import SEGMENT_M, SLOPING, slope
from tmaflow.runways.times import ROLL_HEIGHT_M
from tmaflow.support.arrays import Floats, Records
from tmaflow.support.kernels import inner
from tmaflow.tracks import X, Y, Z

READINGS = 9  # the nearest in time, of which the median is the estimate
_READING_LASTS_S, _SAME_WEATHER_S = 3 * 3600.0, 18 * 3600.0
_ON_GLIDE_PATH_M = 13_000.0  # further out, many are still level below it
_LEAST_M, _MOST_M = -400.0, 600.0  # 1,060 and 940 hPa
# A glide path may be as steep as 7.5°. One within this of 3° is taken for that.
_STEEPEST, _SAME_GRADIENT = 0.13, 0.012
# No aircraft is under its runway, but one that reads high may only be flying over it. So an
# estimate above this needs so many readings, and half of all, that agree.
_UNDOUBTED_M, _FEWEST_AGREEING = 100.0, 3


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
def _glide_gradient(runway: Records, segment: Floats) -> float:
    """Return the gradient of a final that is steep to the threshold, or else the usual one."""
    gradients, count, nearest_m = np.empty(len(segment)), 0, np.inf
    for k in range(len(segment) - 1):
        along_m = along_and_aside(runway, segment[k, X], segment[k, Y])[0]
        step_m = along_m - along_and_aside(runway, segment[k + 1, X], segment[k + 1, Y])[0]
        if along_m < 0 < step_m and not np.isnan(segment[k + 1, Z] - segment[k, Z]):
            gradients[count] = (segment[k + 1, Z] - segment[k, Z]) / step_m
            count, nearest_m = count + 1, min(nearest_m, -along_m)
    gradient = _median(gradients[:count])
    steep = GLIDE_GRADIENT + _SAME_GRADIENT < gradient < _STEEPEST and nearest_m < SEGMENT_M / 2
    return gradient if steep else GLIDE_GRADIENT


@inner
def read_pressure_m(runway: Records, segment: Floats, landing: bool) -> float:
    """Return how far altitudes lie above true ones, on the roll or the glide path; or NaN.

    The lower of the two counts: a roll may show the last altitude of the air, and finals are
    more often high than low.
    """
    if not slope(segment) > SLOPING / 2:  # it neither comes down to a runway nor climbs away
        return np.nan
    readings, gradient = np.empty((2, len(segment))), _glide_gradient(runway, segment)
    rolls, glides, lowest_m = 0, 0, np.inf
    for z_m in segment[:, Z]:
        lowest_m = z_m if z_m < lowest_m else lowest_m
    for k in range(len(segment) - 1):
        along_m = along_and_aside(runway, segment[k, X], segment[k, Y])[0]
        height_m, rise_m = segment[k, Z] - runway.elevation_m, segment[k + 1, Z] - segment[k, Z]
        if landing and along_m <= 0:
            step_m = along_m - along_and_aside(runway, segment[k + 1, X], segment[k + 1, Y])[0]
            gliding = abs(rise_m - gradient * step_m) < ROLL_HEIGHT_M + step_m / 100
            # An inferred threshold was itself placed by the altitudes.
            if gliding and along_m > -_ON_GLIDE_PATH_M and not runway.inferred:
                readings[0, glides] = height_m - glide_height_m(0.0) + gradient * along_m
                glides += 1
        elif along_m < runway.length_m and abs(rise_m) < ROLL_HEIGHT_M:
            readings[1, rolls] = height_m
            rolls += segment[k, Z] < lowest_m + 2 * ROLL_HEIGHT_M
    if rolls and gradient != GLIDE_GRADIENT:  # a measured one is carried far, and errs
        glides = 0
    reading_m = np.fmin(_median(readings[0, :glides]), _median(readings[1, :rolls]))
    return float(reading_m) if _LEAST_M < reading_m < _MOST_M else np.nan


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
    median_m, agreeing = _median(read_m[first:stop]), 0
    for k in range(first, stop):
        agreeing += abs(read_m[k] - median_m) < CALIBRATED_SIGMA_M
    agreed = agreeing >= max(_FEWEST_AGREEING, (stop - first) / 2)
    believed = nearest_s < _SAME_WEATHER_S and (agreed or median_m < _UNDOUBTED_M)
    prior.pressure_m = median_m if believed else 0.0
    calibrated = agreed and nearest_s < _READING_LASTS_S
    prior.pressure_sigma_m = CALIBRATED_SIGMA_M if calibrated else UNCALIBRATED_SIGMA_M
