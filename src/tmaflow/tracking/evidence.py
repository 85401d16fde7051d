"""Which airfield and runway a track comes from or goes to, weighed from the stretch at its end.

Each point of a stretch is set against three accounts of it: it is on a runway's extended centre
line; it is on some other way to or from a field; or it is passing. A score is the log of the odds
against passing. No account is ruled out by one point.
"""

import math

import numpy as np

from tmaflow.support.arrays import Floats, Records
from tmaflow.support.kernels import inner
from tmaflow.tracking.odds import (
    CHART_M,
    DESCENT,
    FINAL_SPREAD,
    PRESSURE_READ_M,
    TURNED_M,
    along_and_aside,
    any_way,
    on_line,
)
from tmaflow.tracking.stretches import SLOPING, STRETCH_M, SX, SY, SZ, TIME, gradient
from tmaflow.tracking.surroundings import NOT_FILED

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

# Coverage that ends higher or further than this cannot tell one airport from the next.
HIGHEST_END_M, _FURTHEST_M = 1500.0, 35_000.0
# The weight of a point, beside the next one nearer the end. Departures soon leave the line.
_FADE, _TAKE_OFF_FADE = 0.8, 0.35
_STRAY = 0.02  # the odds left to an account by a point that belies it

# Log odds of a track that slopes towards the field, is level, or slopes away from it.
_TOWARDS, _LEVEL, _AWAY = 1.1, -1.2, -4.0
# Of a small field, and of one too short for an aircraft as fast as a jet.
_MINOR, _TOO_SHORT, _JET_MS, _JET_RUNWAY_M = -2.0, -4.0, 65.0, 1300.0
# Of standing on the field before or after, and of its being in the flight plan or not.
_STOOD_THERE, _APRON_M, _FILED, _NOT_AS_FILED = 8.0, 2000.0, 3.0, -2.0

# The leads that settle a field, a runway's direction, and without noise, its letter.
_FIELD_LEAD, _DIRECTION_LEAD, _LETTER_LEAD = 2.0, 1.3, 0.9
# A departure that has turned may lie on another runway's line by chance. It needs a further lead
# for each TURNED_M of its first height, and from about 2,000 ft no lead is enough.
_CHANCE_LEAD, _TURNED_AWAY = 2.0, 1.9
# Above this height, an aircraft on the line of a parallel this near may be using the other.
_SIDESTEP_HEIGHT_M, _SIDESTEP_M = 250.0, 300.0
# No stretch scores more than this, so a field with poor enough odds need not be weighed.
_BEST_FIT, _LEAD_THAT_COUNTS = 14.0, 2.0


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
def _mean_log(odds: Floats, fade: float) -> float:
    total, weights, weight = 0.0, 0.0, 1.0
    for k in range(len(odds)):
        total, weights, weight = total + weight * math.log(odds[k]), weights + weight, weight * fade
    return total / weights


@inner
def _worth_weighing(runway: Records, stretch: Floats, landing: bool) -> bool:
    """Is a stretch near enough to a runway's line, and does it lead that way?"""
    along, aside = along_and_aside(runway, stretch[0, SX], stretch[0, SY])
    way, inmost = 1 if landing else -1, len(stretch) - 1
    first = way * (along - along_and_aside(runway, stretch[1, SX], stretch[1, SY])[0])
    whole = way * (along - along_and_aside(runway, stretch[inmost, SX], stretch[inmost, SY])[0])
    return bool(abs(aside) < _APRON_M + abs(along) / 4 and max(first, whole) > 0)


@inner
def _keeps_to(
    field: Records, runways: Records, number: int, stretch: Floats, pressure_m: float
) -> bool:
    """Does a track touch this centre line, with no sidestep seen or left unseen?"""
    lowest_m = np.fmin(stretch[0, SZ], stretch[1, SZ])  # the very last is often false
    for other in range(field.first_runway, field.stop_runway):
        if other != number and runways[other].direction == runways[number].direction:
            along, aside = along_and_aside(runways[other], stretch[0, SX], stretch[0, SY])
            on_it = abs(aside) < 2 * CHART_M and 0 < along < runways[other].length_m
            high = lowest_m - pressure_m - runways[other].elevation_m > _SIDESTEP_HEIGHT_M
            if on_it or (abs(aside) < _SIDESTEP_M and high):
                return False
    touches = 0
    for k in range(len(stretch)):
        along, aside = along_and_aside(runways[number], stretch[k, SX], stretch[k, SY])
        if abs(aside) < 4 * CHART_M + FINAL_SPREAD * abs(along):
            touches += 2 if abs(along) < STRETCH_M else 1  # far out, it may only be crossing
    return touches >= 2


@inner
def _weigh_runways(
    field: Records, runways: Records, stretch: Floats, landing: bool, clues: Records
) -> tuple[float, int, int]:
    """Return a field's score, its likeliest runway, and how much of that one's name is sure."""
    chance = 0.0 if landing else _turn_heights(field, stretch, clues)
    fade = _FADE if landing or chance > 0 else _TAKE_OFF_FADE
    any_runway, this_runway = np.empty(len(stretch) - 1), np.empty(len(stretch) - 1)
    for k in range(len(any_runway)):
        any_runway[k] = _STRAY + any_way(field, stretch, k, landing, clues)
    best = other_way = _mean_log(any_runway, fade)
    likeliest, parallel = -1, -np.inf
    for number in range(field.first_runway, field.stop_runway):
        if not _worth_weighing(runways[number], stretch, landing):
            continue
        for k in range(len(any_runway)):
            this_runway[k] = any_runway[k] + on_line(runways[number], stretch, k, landing, clues)
        score = _mean_log(this_runway, fade)
        same_way = likeliest >= 0 and runways[likeliest].direction == runways[number].direction
        loser = min(score, best)
        if same_way:
            parallel = max(parallel, loser)
        else:
            other_way = max(other_way, loser)
        if score > best:
            best, likeliest = score, number
    named = UNNAMED
    if best - other_way >= _DIRECTION_LEAD + _CHANCE_LEAD * chance and chance < _TURNED_AWAY:
        sure = best - parallel >= _LETTER_LEAD + clues.noise_m / (2 * CHART_M) and _keeps_to(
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
        reach_m = 2 * field.radius_m + (height_m + 3 * clues.doubt_m) / DESCENT[0]
        within = not (range_squared > reach_m**2 or height_m > HIGHEST_END_M)  # or not known
        within &= range_squared < _FURTHEST_M**2
        if not (within or _stood_at(field, clues)):
            continue
        prior = _prior(field, number, stretch, landing, clues)
        if prior + _BEST_FIT < best - _LEAD_THAT_COUNTS:
            continue
        score, runway, named = math.log(_STRAY), -1, UNNAMED
        if within:
            score, runway, named = _weigh_runways(field, runways, stretch, landing, clues)
        score += prior
        second = max(second, min(score, best))
        if score > best:
            best, out.field, out.runway, out.named = score, number, runway, named
    out.lead = best - second
