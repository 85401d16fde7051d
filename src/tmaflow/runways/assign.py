"""Which airfield and runway a track comes from or goes to, weighed from the segment at its end.

Each point of a segment is set against three hypotheses: it is on a runway's extended centre
line; it is on some other way to or from a field; or it is passing. A score is the log of the odds
against passing. No hypothesis is ruled out by one point.
"""

import math
from enum import IntEnum

import numpy as np

from tmaflow.runways.airfields import NOT_FILED
from tmaflow.runways.likelihood import (
    CALIBRATED_SIGMA_M,
    CENTRE_LINE_SIGMA_M,
    DESCENT,
    FINAL_SPREAD,
    PRIOR,
    TURNED_M,
    along_and_aside,
    odds_on_any_path,
    odds_on_centre_line,
)
from tmaflow.runways.segments import SEGMENT_M, SEGMENT_POINTS, SLOPING, TIME, slope
from tmaflow.support.arrays import Floats, Records, record
from tmaflow.support.kernels import inner
from tmaflow.tracks import X, Y, Z


class Certainty(IntEnum):
    """How much of a runway's name is sure."""

    NONE = 0
    DIRECTION = 1
    LETTER = 2


# `field` is -1 for none. `runway` is the likeliest of that field, or -1. `lead` is that of
# the field's score over the next hypothesis.
ASSIGNMENT = record(field=int, runway=int, certainty=int, lead=float)


class Low(IntEnum):
    """Where a leg may be at a runway."""

    START = 0
    END = 1
    DIP = 2


LOW_POINT = record(
    kind=int,
    leg=int,
    segment=(float, (SEGMENT_POINTS, 4)),
    points=int,  # of the segment
    top_s=float,  # when the climb after a dip ended
    rolling=bool,  # whether a dip was as low at the report before
    ground_s=float,  # when it stood before or after, or NaN
    prior=PRIOR,
    assignment=ASSIGNMENT,
    runway_time_s=float,  # NaN but at this airport
)

# Coverage that ends higher or further than this cannot tell one airport from the next.
HIGHEST_END_M, _FURTHEST_M = 1500.0, 35_000.0
# The weight of a point, beside the next one nearer the end. Departures soon leave the line.
_FADE, _TAKE_OFF_FADE = 0.8, 0.35
_OUTLIER_ODDS = 0.02  # the odds left to a hypothesis by a point that belies it

# Log odds of a track that slopes towards the field, is level, or slopes away from it.
_TOWARDS, _LEVEL, _AWAY = 1.1, -1.2, -4.0
# Of a small field, and of one too short for an aircraft as fast as a jet.
_MINOR, _TOO_SHORT, _JET_MS, _JET_RUNWAY_M = -2.0, -4.0, 65.0, 1300.0
# Of standing on the field before or after, and of its being in the flight plan or not.
_STOOD_THERE, _APRON_M, _FILED, _NOT_AS_FILED = 8.0, 2000.0, 3.0, -2.0
# Of a track that has come far down, and so does not pass; and of a field that the traffic shuns.
_DESCENDED, _UNUSED = 7.0, -3.0

# The leads that settle a field, a runway's direction, and without noise, its letter.
_FIELD_LEAD, _DIRECTION_LEAD, _LETTER_LEAD = 2.0, 1.3, 0.9
# A departure that has turned may lie on another runway's line by chance. It needs a further lead
# for each TURNED_M of its first height, and from about 2,000 ft no lead is enough.
_CHANCE_LEAD, _TURNED_AWAY = 2.0, 1.9
# Above this height, an aircraft on the line of a parallel this near may be using the other.
_SIDESTEP_HEIGHT_M, _SIDESTEP_M = 250.0, 300.0
# No segment scores more than this, so a field with poor enough odds need not be weighed.
_BEST_FIT = 14.0


@inner
def _stood_at(field: Records, prior: Records) -> bool:
    squared = (prior.ground_x - field.x) ** 2 + (prior.ground_y - field.y) ** 2
    return bool(squared < (field.radius_m + _APRON_M) ** 2)


@inner
def _field_log_odds(
    field: Records, number: int, segment: Floats, landing: bool, prior: Records
) -> float:
    """Return the log odds of a field from all but the place of each point."""
    end, last, ground_m = segment[0], segment[-1], field.elevation_m + prior.pressure_m
    chord_m, rise = math.hypot(last[X] - end[X], last[Y] - end[Y]), slope(segment)
    odds = _AWAY if rise < -SLOPING else _LEVEL if rise <= SLOPING else 0.0
    if rise > SLOPING:
        odds, height_m = _TOWARDS, segment[1, Z] - ground_m
        if height_m < HIGHEST_END_M:  # the lower it is, the less can it be passing
            odds += math.log(HIGHEST_END_M / max(height_m, CALIBRATED_SIGMA_M)) / 2
    elif landing and abs(end[Z] - ground_m) < CALIBRATED_SIGMA_M:
        on_field = math.hypot(end[X] - field.x, end[Y] - field.y) < field.radius_m
        odds = _STOOD_THERE / 2 if on_field else odds  # it is down, however it came
    odds += _MINOR * field.minor + prior.descended * (_DESCENDED + _UNUSED * field.unused)
    if chord_m > _JET_MS * abs(last[TIME] - end[TIME]) and field.longest_m < _JET_RUNWAY_M:
        odds += _TOO_SHORT * (number > 0)
    odds += _STOOD_THERE * _stood_at(field, prior)
    if prior.filed != NOT_FILED:
        odds += _FILED if prior.filed == number else _NOT_AS_FILED
    return float(odds)


@inner
def _turn_heights(field: Records, segment: Floats, prior: Records) -> float:
    """Return a departure's first height in units of `TURNED_M`, or 0 if it is under one."""
    heights = (segment[0, Z] - prior.pressure_m - field.elevation_m) / TURNED_M
    return float(heights) if heights > 1 else 0.0


@inner
def _mean_log(odds: Floats, fade: float) -> float:
    total, weights, weight = 0.0, 0.0, 1.0
    for k in range(len(odds)):
        total, weights, weight = total + weight * math.log(odds[k]), weights + weight, weight * fade
    return total / weights


@inner
def leads_along(runway: Records, segment: Floats, landing: bool) -> bool:
    """Is a segment near enough to a runway's line, and does it lead that way?"""
    along, aside = along_and_aside(runway, segment[0, X], segment[0, Y])
    way, last = 1 if landing else -1, len(segment) - 1
    first = way * (along - along_and_aside(runway, segment[1, X], segment[1, Y])[0])
    whole = way * (along - along_and_aside(runway, segment[last, X], segment[last, Y])[0])
    return bool(abs(aside) < _APRON_M + abs(along) / 4 and max(first, whole) > 0)


@inner
def _keeps_to_centre_line(
    field: Records, runways: Records, number: int, segment: Floats, pressure_m: float
) -> bool:
    """Does a track touch this centre line, with no sidestep seen or left unseen?"""
    lowest_m = np.fmin(segment[0, Z], segment[1, Z])  # the very last is often false
    for other in range(field.first_runway, field.stop_runway):
        if other != number and runways[other].direction == runways[number].direction:
            along, aside = along_and_aside(runways[other], segment[0, X], segment[0, Y])
            on_it = abs(aside) < 2 * CENTRE_LINE_SIGMA_M and 0 < along < runways[other].length_m
            high = lowest_m - pressure_m - runways[other].elevation_m > _SIDESTEP_HEIGHT_M
            if on_it or (abs(aside) < _SIDESTEP_M and high):
                return False
    touches = 0
    for k in range(len(segment)):
        along, aside = along_and_aside(runways[number], segment[k, X], segment[k, Y])
        if abs(aside) < 4 * CENTRE_LINE_SIGMA_M + FINAL_SPREAD * abs(along):
            touches += 2 if abs(along) < SEGMENT_M else 1  # far out, it may only be crossing
    return touches >= 2


@inner
def _score_runways(
    field: Records, runways: Records, segment: Floats, landing: bool, prior: Records
) -> tuple[float, int, Certainty]:
    """Return a field's score, its likeliest runway, and how much of that one's name is sure."""
    chance = 0.0 if landing else _turn_heights(field, segment, prior)
    fade = _FADE if landing or chance > 0 else _TAKE_OFF_FADE
    any_runway, this_runway = np.empty(len(segment) - 1), np.empty(len(segment) - 1)
    for k in range(len(any_runway)):
        any_runway[k] = _OUTLIER_ODDS + odds_on_any_path(field, segment, k, landing, prior)
    best = other_way = _mean_log(any_runway, fade)
    likeliest, parallel = -1, -np.inf
    for number in range(field.first_runway, field.stop_runway):
        if not leads_along(runways[number], segment, landing):
            continue
        for k in range(len(any_runway)):
            this_runway[k] = any_runway[k] + odds_on_centre_line(
                runways[number], segment, k, landing, prior
            )
        score = _mean_log(this_runway, fade)
        same_way = likeliest >= 0 and runways[likeliest].direction == runways[number].direction
        loser = min(score, best)
        if same_way:
            parallel = max(parallel, loser)
        else:
            other_way = max(other_way, loser)
        if score > best:
            best, likeliest = score, number
    certainty = Certainty.NONE
    if best - other_way >= _DIRECTION_LEAD + _CHANCE_LEAD * chance and chance < _TURNED_AWAY:
        sure = best - parallel >= _LETTER_LEAD + prior.noise_m / (
            2 * CENTRE_LINE_SIGMA_M
        ) and _keeps_to_centre_line(field, runways, likeliest, segment, prior.pressure_m)
        certainty = Certainty.LETTER if sure else Certainty.DIRECTION
    return best, likeliest, certainty


@inner
def assign_runway(
    fields: Records, runways: Records, segment: Floats, landing: bool, prior: Records, out: Records
) -> None:
    """Write the `ASSIGNMENT` of a segment that ends in a landing, or begins with a take-off."""
    out.field, out.runway, out.certainty = -1, -1, Certainty.NONE
    best, second = _FIELD_LEAD, -np.inf
    for number in range(len(fields) * (len(segment) > 1)):
        field = fields[number]
        range_squared = (segment[0, X] - field.x) ** 2 + (segment[0, Y] - field.y) ** 2
        height_m = segment[0, Z] - prior.pressure_m - field.elevation_m
        reach_m = 2 * field.radius_m + (height_m + 3 * prior.pressure_sigma_m) / DESCENT[0]
        within = not (range_squared > reach_m**2 or height_m > HIGHEST_END_M)  # or not known
        within &= range_squared < _FURTHEST_M**2
        if not (within or _stood_at(field, prior)):
            continue
        log_odds = _field_log_odds(field, number, segment, landing, prior)
        if log_odds + _BEST_FIT < best - _FIELD_LEAD:
            continue
        score, runway, certainty = math.log(_OUTLIER_ODDS), -1, Certainty.NONE
        if within:
            score, runway, certainty = _score_runways(field, runways, segment, landing, prior)
        score += log_odds
        second = max(second, min(score, best))
        if score > best:
            best, out.field, out.runway, out.certainty = score, number, runway, certainty
    out.lead = best - second
