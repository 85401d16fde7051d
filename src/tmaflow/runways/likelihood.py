"""The odds of one point of a segment, against its being of traffic that only passes."""

import math

from tmaflow.runways.segments import STEEPEST
from tmaflow.support.arrays import Floats, Records, record
from tmaflow.support.kernels import inner
from tmaflow.tracks import X, Y, Z

GLIDE_GRADIENT, AIMING_POINT_M = 0.0524, 300.0  # 3°, and 50 ft over the threshold
# How far pressure altitude may be from height: on any day, and once the day's pressure is read.
UNCALIBRATED_SIGMA_M, CALIBRATED_SIGMA_M = 200.0, 40.0
TURNED_M = 300.0  # a departure above this may have turned

# What is known beside the segment.
PRIOR = record(
    filed=int,  # the field in its flight plan
    ground_x=float,  # where it stood before or after, or NaN
    ground_y=float,
    pressure_m=float,  # what the day's pressure adds to altitudes
    pressure_sigma_m=float,
    noise_m=float,  # of the source's positions
    descended=bool,  # whether its leg is far higher elsewhere, which only hindsight knows
)

# Passing traffic is spread over this width and height, on any course.
_PASSING = 60_000.0 * 2500.0 * 2 * math.pi
_PEAK = 0.38  # of the density below, for a spread of 1

# On a centre line: a chart's error and a pilot's, and how they grow with distance.
CENTRE_LINE_SIGMA_M, FINAL_SPREAD, _CLIMB_OUT_SPREAD, _GLIDE_SPREAD = 30.0, 0.015, 0.03, 0.012
# How far the course strays, and how much more of a turn each metre between two points can hide.
_FINAL_RAD, _CLIMB_OUT_RAD, _TURN_RAD_PER_M = 0.045, 0.1, 4e-5
# Some finals run beside the line: from a biased radar, or to a strip that is newer than the chart.
_OFFSET_SHARE, _OFFSET_M = 0.04, 800.0
_ROLL_M, _OVERRUN_M = 600.0, 300.0  # the shortest take-off, and a chart's error in length

# The flattest and steepest that aircraft come down and go up, measured from the field.
DESCENT, _CLIMB = (0.02, 0.08), (0.03, STEEPEST)
_KEPT_UP = 0.16  # the steepest climb that lasts
# A circuit's height and distance from the field, and how far from straight a way to it leads.
_CIRCUIT_HEIGHT_M, _CIRCUIT_WIDTH_M, _DETOUR_RAD = 150.0, 1500.0, 0.8


@inner
def _student_t(miss: float, spread: float) -> float:
    """Student's t with 5 degrees of freedom, whose tails leave room for a false report."""
    return _PEAK / spread / (1 + (miss / spread) ** 2 / 5) ** 3


@inner
def _in_band(height_m: float, low_m: float, high_m: float, pressure_sigma_m: float) -> float:
    if math.isnan(height_m):  # no altitudes: about as likely as at any height of a circuit
        return 1 / (4 * UNCALIBRATED_SIGMA_M + 4 * high_m)
    outside_m = max(low_m - height_m, height_m - high_m, 0.0)
    return _student_t(outside_m, pressure_sigma_m) / (
        1 + _PEAK * (high_m - low_m) / pressure_sigma_m
    )


@inner
def along_and_aside(runway: Records, x: float, y: float) -> tuple[float, float]:
    """Return the distance past the threshold, and to the right of the centre line."""
    dx, dy = x - runway.x, y - runway.y
    return dx * runway.east + dy * runway.north, dx * runway.north - dy * runway.east


@inner
def glide_height_m(along_m: float) -> float:
    return GLIDE_GRADIENT * max(AIMING_POINT_M - along_m, 0.0)


@inner
def odds_on_centre_line(
    runway: Records, segment: Floats, k: int, landing: bool, prior: Records
) -> float:
    """Return the odds of a point, if it is on this runway's extended centre line."""
    along, aside = along_and_aside(runway, segment[k, X], segment[k, Y])
    inner_along, inner_aside = along_and_aside(runway, segment[k + 1, X], segment[k + 1, Y])
    forward = along - inner_along if landing else inner_along - along
    height_m = segment[k, Z] - prior.pressure_m - runway.elevation_m
    # A departure that could have turned by now is on the line only if it keeps to it like a final.
    loose = not landing and not height_m > TURNED_M
    if landing:
        beyond_m, within = max(-along, 0.0), along < runway.length_m + _OVERRUN_M
        spread_m, glide_m = FINAL_SPREAD * beyond_m, glide_height_m(along)
        height = _in_band(
            height_m, glide_m, glide_m, prior.pressure_sigma_m + _GLIDE_SPREAD * beyond_m
        )
    else:
        rolled_m = along + runway.displaced_m
        beyond_m, within = max(along - runway.length_m, 0.0), rolled_m > -_OVERRUN_M
        spread_m = (_CLIMB_OUT_SPREAD if loose else FINAL_SPREAD) * beyond_m
        top_m = (_CLIMB[1] if loose else _KEPT_UP) * max(rolled_m - _ROLL_M, 0.0)
        height = _in_band(height_m, _CLIMB[0] * beyond_m, top_m, prior.pressure_sigma_m)
    if not within or forward <= 0:
        return 0.0
    swerve = (
        (_CLIMB_OUT_RAD if loose else _FINAL_RAD)
        + 2 * prior.noise_m / forward
        + _TURN_RAD_PER_M * forward
    )
    course = _student_t(math.atan2(inner_aside - aside, forward), swerve)
    place = _student_t(aside, CENTRE_LINE_SIGMA_M + prior.noise_m + spread_m)
    place += landing * _OFFSET_SHARE * _student_t(aside, _OFFSET_M)
    return float(_PASSING * height * course * place)


@inner
def odds_on_any_path(
    field: Records, segment: Floats, k: int, landing: bool, prior: Records
) -> float:
    """Return the odds of a point, if it is on some way to or from this field."""
    dx, dy = segment[k, X] - field.x, segment[k, Y] - field.y
    ox, oy = segment[k + 1, X] - segment[k, X], segment[k + 1, Y] - segment[k, Y]
    range_m = math.sqrt(dx * dx + dy * dy)
    near, far = max(range_m - field.radius_m, 0.0), range_m + field.radius_m
    flattest, steepest = DESCENT if landing else _CLIMB
    height_m = segment[k, Z] - prior.pressure_m - field.elevation_m
    height = _in_band(
        height_m, flattest * near, steepest * far + _CIRCUIT_HEIGHT_M, prior.pressure_sigma_m
    )
    # In the circuit any course will do. Further out, it leads to the field or away.
    circling = _CIRCUIT_WIDTH_M / (_CIRCUIT_WIDTH_M + near)
    outward = _student_t(math.atan2(dx * oy - dy * ox, dx * ox + dy * oy), _DETOUR_RAD)
    course = circling / (2 * math.pi) + (1 - circling) * outward
    return float(_PASSING * height * course / (2 * math.pi * far))
