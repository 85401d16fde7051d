"""When an aircraft crossed its threshold, or lifted off."""

import math

from tmaflow.runways.likelihood import along_and_aside
from tmaflow.runways.segments import TIME
from tmaflow.support.arrays import Floats, Records
from tmaflow.support.kernels import inner
from tmaflow.tracks import X, Y, Z

ROLL_HEIGHT_M = 15.0  # pressure altitude wanders by this much during a roll

_APPROACH_MS = 72.0  # to which a faster aircraft will have slowed by the threshold
_SLOWING_M = 12_000.0
_SLOWEST_MS, _SLOWEST_CLIMB_MS = 20.0, 3.0


@inner
def _speed(segment: Floats, k: int) -> float:
    a, b = segment[k], segment[k + 1]
    return max(math.hypot(a[X] - b[X], a[Y] - b[Y]) / abs(a[TIME] - b[TIME]), _SLOWEST_MS)


@inner
def time_to_go_s(distance_m: float, speed: float) -> float:
    """Return how long an aircraft on final takes to the threshold."""
    slowing = min(max(distance_m, 0.0) / _SLOWING_M, 1.0) * max(speed - _APPROACH_MS, 0.0)
    return distance_m / (speed - slowing / 2)


@inner
def _threshold_time_s(runway: Records, segment: Floats) -> float:
    """Return when a landing crossed the threshold, from its last point before that."""
    k = 0
    while k < len(segment) - 2 and along_and_aside(runway, segment[k, X], segment[k, Y])[0] > 0:
        k += 1
    along_m = along_and_aside(runway, segment[k, X], segment[k, Y])[0]
    time_s = segment[k, TIME] + time_to_go_s(-along_m, _speed(segment, k))
    return float(min(time_s, segment[k - 1, TIME]) if k else time_s)


@inner
def landing_time_s(field: Records, runways: Records, assignment: Records, segment: Floats) -> float:
    """Return when a landing crossed its threshold, or on an unknown runway, reached the field."""
    if assignment.certainty:
        return _threshold_time_s(runways[assignment.runway], segment)
    range_m = math.hypot(segment[0, X] - field.x, segment[0, Y] - field.y)
    return float(segment[0, TIME] + time_to_go_s(range_m - field.radius_m, _speed(segment, 0)))


@inner
def lift_off_time_s(segment: Floats, ground_m: float) -> float:
    """Return when a departure left the ground, by carrying its first climb back."""
    if abs(segment[1, Z] - segment[0, Z]) < ROLL_HEIGHT_M / 2:
        ground_m = segment[0, Z]  # the roll shows the ground's level
    k = 0
    while k < len(segment) - 2 and not segment[k, Z] >= ground_m + ROLL_HEIGHT_M:
        k += 1
    if math.isnan(segment[k, Z]):
        return float(segment[0, TIME])
    climb_ms = (segment[k + 1, Z] - segment[k, Z]) / (segment[k + 1, TIME] - segment[k, TIME])
    since_s = (segment[k, Z] - ground_m) / max(climb_ms, _SLOWEST_CLIMB_MS)
    time_s = segment[k, TIME] - (since_s if since_s > 0 else 0.0)
    rolled = k - 1 if k and not math.isnan(segment[k - 1, Z]) else 0  # with no altitude, it may fly
    return float(max(time_s, segment[rolled, TIME]) if k else time_s)
