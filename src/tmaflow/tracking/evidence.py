"""Which airfield and runway a track comes from or goes to, weighed from the stretch at its end.

Each point of a stretch is set against three accounts of it: it is on a runway's extended centre
line; it is on some other way to or from a field; or it is passing. A score is the log of the odds
against passing. No account is ruled out by one point.
"""

import math
from typing import Any

import numpy as np

from tmaflow.support.arrays import Floats, Records
from tmaflow.support.kernels import inner
from tmaflow.tracking.surroundings import NOT_FILED

# A stretch is up to this many points, this far apart, from a track's end inwards. It is long
# enough to reach from the end of a roll to where the aircraft flew.
STRETCH_POINTS, STRETCH_STEP_M, STRETCH_M = 11, 450.0, 4500.0
FEWEST_POINTS = 3  # however far apart the reports are
SX, SY, SZ, TIME = range(4)

GLIDE_GRADIENT, AIMING_POINT_M = 0.0524, 300.0  # 3°, and 50 ft over the threshold
# How far pressure altitude may be from height: on any day, and once the day's pressure is read.
ANY_DAY_M, PRESSURE_READ_M = 200.0, 40.0
SLOPING = 0.015  # a flatter gradient is level flight
HIGHEST_END_M = 1500.0  # coverage that ends above this cannot tell one airport from the next

# How much of a runway's name is sure.
UNNAMED, DIRECTION, LETTER = range(3)
VERDICT = np.dtype(
    [
        ("field", "i8"),  # -1 for none
        ("runway", "i8"),  # the likeliest of that field, or -1
        ("named", "i8"),
        ("lead", "f8"),  # of that field's score over the next account's
    ]
)
# What else is known: where it stood on the ground, or NaN; its flight plan; the pressure and the
# doubt about that; and the noise of the source's positions.
CLUES = np.dtype(
    [
        ("filed", "i8"),
        *((name, "f8") for name in ("ground_x", "ground_y", "pressure_m", "doubt_m", "noise_m")),
    ]
)

# The weight of a point, beside the next one nearer the end. Departures soon leave the line.
_FADE, _TAKE_OFF_FADE = 0.8, 0.35
# A departure first seen above this may have turned, and lie on another runway's line by chance.
TURNED_M, _CHANCE_LEAD = 300.0, 2.0  # the further lead that it needs, for each such height
_TURNED_AWAY = 1.9  # such heights, from which a straight track no longer tells its runway
_NO_RUNWAY: Any = np.int64(-1)  # for a plain constant, Numba would compile a function again
_FURTHEST_M = 35_000.0
# Passing traffic is spread over this width and height, on any course.
_PASSING = 60_000.0 * 2500.0 * 2 * math.pi
_STRAY = 0.02  # the odds left to an account by a point that belies it
# On a centre line: a chart's error and a pilot's, and how both grow with distance.
_CHART_M, _FINAL_SPREAD, _CLIMB_OUT_SPREAD, _GLIDE_SPREAD = 30.0, 0.015, 0.03, 0.012
_FINAL_RAD, _CLIMB_OUT_RAD, _TURN_RAD_PER_M = 0.045, 0.1, 4e-5
# Some finals run beside the line: from a biased radar, or to a strip that is newer than the chart.
_OFFSET_SHARE, _OFFSET_M = 0.04, 800.0
_SMOOTH_M = 5.0  # positions are rounded to about this
# Above this height, an aircraft on the line of a parallel this near may be using the other.
_SIDESTEP_HEIGHT_M, _SIDESTEP_M = 250.0, 300.0
_ROLL_M, _OVERRUN_M = 600.0, 300.0  # the shortest take-off, and a chart's error in length
# The flattest and steepest that aircraft come down and go up, measured from the field.
_DESCENT, _CLIMB = (0.02, 0.08), (0.03, 0.25)
_KEPT_UP = 0.16  # the steepest climb that lasts
_CIRCUIT_HEIGHT_M, _CIRCUIT_WIDTH_M, _DETOUR_RAD = 150.0, 1500.0, 0.8
# Log odds: of a track that slopes towards the field, is level, or slopes away from it,
_TOWARDS, _LEVEL, _AWAY = 1.1, -1.2, -4.0
# of a small field, and of one too short for the aircraft's speed,
_MINOR, _TOO_SHORT, _JET_MS, _JET_RUNWAY_M = -2.0, -4.0, 65.0, 1300.0
# of standing on the field before or after, and of its being in the flight plan or not.
_STOOD_THERE, _APRON_M, _FILED, _NOT_AS_FILED = 8.0, 2000.0, 3.0, -2.0
# The leads that settle a field, a runway's direction, and without noise, its letter.
_FIELD_LEAD, _DIRECTION_LEAD, _LETTER_LEAD = 2.0, 1.3, 0.9


@inner
def _density(miss: float, spread: float) -> float:
    """Student's t with 5 degrees of freedom, whose tails leave room for a false report."""
    return 0.38 / spread / (1 + (miss / spread) ** 2 / 5) ** 3


@inner
def _in_band(height_m: float, low_m: float, high_m: float, doubt_m: float) -> float:
    if math.isnan(height_m):  # no altitudes: about as likely as at any height of a circuit
        return 1 / (4 * ANY_DAY_M + 4 * high_m)
    outside_m = max(low_m - height_m, height_m - high_m, 0.0)
    return _density(outside_m, doubt_m) / (1 + 0.38 * (high_m - low_m) / doubt_m)


@inner
def along_and_aside(runway: Records, x: float, y: float) -> tuple[float, float]:
    """Return the distance past the threshold, and to the right of the centre line."""
    dx, dy = x - runway.x, y - runway.y
    return dx * runway.east + dy * runway.north, dx * runway.north - dy * runway.east


@inner
def glide_height_m(along_m: float) -> float:
    return GLIDE_GRADIENT * max(AIMING_POINT_M - along_m, 0.0)


@inner
def bounded(points: Floats) -> Floats:
    """Return as many of these points as make a stretch."""
    length_m, count = 0.0, min(len(points), 1)
    while count < len(points) and (length_m < STRETCH_M or count < FEWEST_POINTS):
        a, b = points[count - 1], points[count]
        length_m, count = (
            length_m + math.sqrt((a[SX] - b[SX]) ** 2 + (a[SY] - b[SY]) ** 2),
            count + 1,
        )
    return points[:count]


@inner
def gradient(stretch: Floats) -> float:
    """Return how a stretch rises from its end inwards, or NaN. No one step decides it."""
    rise_m = length_m = 0.0
    for k in range(len(stretch) - 1):
        a, b = stretch[k], stretch[k + 1]
        if not math.isnan(b[SZ] - a[SZ]):
            step_m = math.sqrt((a[SX] - b[SX]) ** 2 + (a[SY] - b[SY]) ** 2)
            rise_m += min(max(b[SZ] - a[SZ], -_CLIMB[1] * step_m), _CLIMB[1] * step_m)
            length_m += step_m
    return rise_m / length_m


@inner
def noise_m(stretch: Floats) -> float:
    """Return how far points stray sideways, from how their bends differ: a steady turn is none."""
    total, count, before = 0.0, 0, np.nan
    for k in range(1, len(stretch) - 1):
        dx, dy = stretch[k + 1, SX] - stretch[k - 1, SX], stretch[k + 1, SY] - stretch[k - 1, SY]
        ex, ey = stretch[k, SX] - stretch[k - 1, SX], stretch[k, SY] - stretch[k - 1, SY]
        length = math.sqrt(dx * dx + dy * dy)
        bend = (ex * dy - ey * dx) / (length + 1) if length < 4 * STRETCH_STEP_M else np.nan
        if not math.isnan(bend - before):
            total, count = total + 1 / (abs(bend - before) + _SMOOTH_M), count + 1
        before = bend
    # A harmonic mean heeds the quiet points, so that rolling into a turn is not taken for noise.
    return count / total - _SMOOTH_M if count else np.nan


@inner
def _on_line(runway: Records, stretch: Floats, k: int, landing: bool, clues: Records) -> float:
    """Return the odds of a point, if it is on this runway's extended centre line."""
    along, aside = along_and_aside(runway, stretch[k, SX], stretch[k, SY])
    inner_along, inner_aside = along_and_aside(runway, stretch[k + 1, SX], stretch[k + 1, SY])
    forward = along - inner_along if landing else inner_along - along
    height_m = stretch[k, SZ] - clues.pressure_m - runway.elevation_m
    # A departure that could have turned by now is on the line only if it keeps to it like a final.
    loose = not landing and not height_m > TURNED_M
    if landing:
        beyond_m, within = max(-along, 0.0), along < runway.length_m + _OVERRUN_M
        spread_m, glide_m = _FINAL_SPREAD * beyond_m, glide_height_m(along)
        height = _in_band(height_m, glide_m, glide_m, clues.doubt_m + _GLIDE_SPREAD * beyond_m)
    else:
        rolled_m = along + runway.displaced_m
        beyond_m, within = max(along - runway.length_m, 0.0), rolled_m > -_OVERRUN_M
        spread_m = (_CLIMB_OUT_SPREAD if loose else _FINAL_SPREAD) * beyond_m
        top_m = (_CLIMB[1] if loose else _KEPT_UP) * max(rolled_m - _ROLL_M, 0.0)
        height = _in_band(height_m, _CLIMB[0] * beyond_m, top_m, clues.doubt_m)
    if not within or forward <= 0:
        return 0.0
    # The longer the step to the next point, the more of a turn it can hide.
    swerve = (
        (_CLIMB_OUT_RAD if loose else _FINAL_RAD)
        + 2 * clues.noise_m / forward
        + _TURN_RAD_PER_M * forward
    )
    course = _density(math.atan2(inner_aside - aside, forward), swerve)
    place = _density(aside, _CHART_M + clues.noise_m + spread_m)
    place += landing * _OFFSET_SHARE * _density(aside, _OFFSET_M)
    return float(_PASSING * height * course * place)


@inner
def _any_way(field: Records, stretch: Floats, k: int, landing: bool, clues: Records) -> float:
    """Return the odds of a point, if it is on some way to or from this field."""
    dx, dy = stretch[k, SX] - field.x, stretch[k, SY] - field.y
    ox, oy = stretch[k + 1, SX] - stretch[k, SX], stretch[k + 1, SY] - stretch[k, SY]
    range_m = math.sqrt(dx * dx + dy * dy)
    near, far = max(range_m - field.radius_m, 0.0), range_m + field.radius_m
    flattest, steepest = _DESCENT if landing else _CLIMB
    height_m = stretch[k, SZ] - clues.pressure_m - field.elevation_m
    height = _in_band(height_m, flattest * near, steepest * far + _CIRCUIT_HEIGHT_M, clues.doubt_m)
    # In the circuit any course will do. Further out, it leads to the field or away.
    circling = _CIRCUIT_WIDTH_M / (_CIRCUIT_WIDTH_M + near)
    outward = _density(math.atan2(dx * oy - dy * ox, dx * ox + dy * oy), _DETOUR_RAD)
    course = circling / (2 * math.pi) + (1 - circling) * outward
    return float(_PASSING * height * course / (2 * math.pi * far))


@inner
def _stood_at(field: Records, clues: Records) -> bool:
    squared = (clues.ground_x - field.x) ** 2 + (clues.ground_y - field.y) ** 2
    return bool(squared < (field.radius_m + _APRON_M) ** 2)


@inner
def _prior(field: Records, number: int, stretch: Floats, landing: bool, clues: Records) -> float:
    """Return the log odds of a field from all but the place of each point."""
    end, inmost, ground_m = stretch[0], stretch[-1], field.elevation_m + clues.pressure_m
    chord_m, rise = math.hypot(inmost[SX] - end[SX], inmost[SY] - end[SY]), gradient(stretch)
    odds = _AWAY if rise < -SLOPING else _LEVEL if rise <= SLOPING else 0.0
    if rise > SLOPING:
        odds, height_m = _TOWARDS, stretch[1, SZ] - ground_m
        if height_m < HIGHEST_END_M:  # the lower it is, the less can it be passing
            odds += math.log(HIGHEST_END_M / max(height_m, PRESSURE_READ_M)) / 2
    elif landing and abs(end[SZ] - ground_m) < PRESSURE_READ_M:
        on_field = math.hypot(end[SX] - field.x, end[SY] - field.y) < field.radius_m
        odds = _STOOD_THERE / 2 if on_field else odds  # it is down, however it came
    odds += _MINOR * field.minor
    if chord_m > _JET_MS * abs(inmost[TIME] - end[TIME]) and field.longest_m < _JET_RUNWAY_M:
        odds += _TOO_SHORT * (number > 0)
    odds += _STOOD_THERE * _stood_at(field, clues)
    if clues.filed != NOT_FILED:
        odds += _FILED if clues.filed == number else _NOT_AS_FILED
    return float(odds)


@inner
def _turn_heights(field: Records, stretch: Floats, clues: Records) -> float:
    """Return a departure's first height in units of `TURNED_M`, or 0 if it is under one."""
    heights = (stretch[0, SZ] - clues.pressure_m - field.elevation_m) / TURNED_M
    return float(heights) if heights > 1 else 0.0


@inner
def _score(
    field: Records, runways: Records, runway: int, stretch: Floats, landing: bool, clues: Records
) -> float:
    """Return the mean log odds of a stretch for one runway, or with -1 for none in particular."""
    total, weights, weight = 0.0, 0.0, 1.0
    fade = _FADE if landing or _turn_heights(field, stretch, clues) > 0 else _TAKE_OFF_FADE
    for k in range(len(stretch) - 1):
        odds = _STRAY + _any_way(field, stretch, k, landing, clues)
        if runway >= 0:
            odds += _on_line(runways[runway], stretch, k, landing, clues)
        total, weights, weight = total + weight * math.log(odds), weights + weight, weight * fade
    return total / weights


@inner
def _keeps_to(
    field: Records, runways: Records, number: int, stretch: Floats, pressure_m: float
) -> bool:
    """Does a track touch this centre line, with no sidestep seen or left unseen?"""
    lowest_m = np.fmin(stretch[0, SZ], stretch[1, SZ])  # the very last is often false
    for other in range(field.first_runway, field.stop_runway):
        if other != number and runways[other].direction == runways[number].direction:
            along, aside = along_and_aside(runways[other], stretch[0, SX], stretch[0, SY])
            on_it = abs(aside) < 2 * _CHART_M and 0 < along < runways[other].length_m
            high = lowest_m - pressure_m - runways[other].elevation_m > _SIDESTEP_HEIGHT_M
            if on_it or (abs(aside) < _SIDESTEP_M and high):
                return False
    touches = 0
    for k in range(len(stretch)):
        along, aside = along_and_aside(runways[number], stretch[k, SX], stretch[k, SY])
        if abs(aside) < 4 * _CHART_M + _FINAL_SPREAD * abs(along):
            touches += 2 if abs(along) < STRETCH_M else 1  # far out, it may only be crossing
    return touches >= 2


@inner
def _weigh_runways(
    field: Records, runways: Records, stretch: Floats, landing: bool, clues: Records
) -> tuple[float, int, int]:
    """Return a field's score, its likeliest runway, and how much of that one's name is sure."""
    best = other_way = _score(field, runways, _NO_RUNWAY, stretch, landing, clues)
    likeliest, parallel = -1, -np.inf
    for number in range(field.first_runway, field.stop_runway):
        along, aside = along_and_aside(runways[number], stretch[0, SX], stretch[0, SY])
        if abs(aside) > _APRON_M + abs(along) / 4:  # too far off to be worth weighing
            continue
        score = _score(field, runways, number, stretch, landing, clues)
        same_way = likeliest >= 0 and runways[likeliest].direction == runways[number].direction
        loser = min(score, best)
        if same_way:
            parallel = max(parallel, loser)
        else:
            other_way = max(other_way, loser)
        if score > best:
            best, likeliest = score, number
    named, chance = UNNAMED, 0.0 if landing else _turn_heights(field, stretch, clues)
    if best - other_way >= _DIRECTION_LEAD + _CHANCE_LEAD * chance and chance < _TURNED_AWAY:
        sure = best - parallel >= _LETTER_LEAD + clues.noise_m / (2 * _CHART_M) and _keeps_to(
            field, runways, likeliest, stretch, clues.pressure_m
        )
        named = LETTER if sure else DIRECTION
    return best, likeliest, named


@inner
def weigh(
    fields: Records, runways: Records, stretch: Floats, landing: bool, clues: Records, out: Records
) -> None:
    """Write the `VERDICT` on a stretch that ends in a landing, or else begins with a take-off."""
    out.field, out.runway, out.named, out.lead = -1, -1, UNNAMED, 0.0
    best, second = _FIELD_LEAD, -np.inf
    for number in range(len(fields) * (len(stretch) > 1)):
        field = fields[number]
        range_squared = (stretch[0, SX] - field.x) ** 2 + (stretch[0, SY] - field.y) ** 2
        height_m = stretch[0, SZ] - clues.pressure_m - field.elevation_m
        reach_m = 2 * field.radius_m + (height_m + 3 * clues.doubt_m) / _DESCENT[0]
        within = not (range_squared > reach_m**2 or height_m > HIGHEST_END_M)  # or not known
        within &= range_squared < _FURTHEST_M**2
        if not (within or _stood_at(field, clues)):
            continue
        score, runway, named = math.log(_STRAY), -1, UNNAMED
        if within:
            score, runway, named = _weigh_runways(field, runways, stretch, landing, clues)
        score += _prior(field, number, stretch, landing, clues)
        second = max(second, min(score, best))
        if score > best:
            best, out.field, out.runway, out.named = score, number, runway, named
    out.lead = best - second
