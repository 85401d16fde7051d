"""The one place where units are guessed, by holding a table's columns against its positions.

Speeds, tracks and vertical rates can be derived, so they never stop a run: one that fits another
unit is read in that, and one that fits none is set aside. Altitudes cannot, so strong evidence
against their unit refuses the table, and weak evidence does nothing.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.sources.options import UNITS, ReadOptions
from tmaflow.sources.tables.steps import ENOUGH, Steps, error_deg, median
from tmaflow.support.arrays import Floats
from tmaflow.units import FT, FT_PER_MIN, KT

DERIVABLE = ("groundspeed", "track", "vertical_rate")

_WORST_TRACK_DEG = 45  # wind and magnetic variation together stay well below
_SOUND_SPEEDS = (0.7, 1.4)  # times that of the positions: an airspeed passes
_SOUND_RATES = (0.4, 2.0)  # trackers smooth rates, and the nearest wrong unit is 3.3 times off
_SPEED_FIT, _RATE_FIT = 0.04, 0.25  # how nearly another unit must fit

_HIGHEST_FT = 70_000
_HIGHEST_M = 14_000  # airliners stay below, so a table in metres holds no greater number
_HIGHEST_LEVEL = 600
_TRANSPONDER_FT = 25  # the step in which altitudes are sent
_CRUISE_KT, _LOWEST_CRUISE_FT = 400, 12_500  # even with a jet stream behind
_APPROACH_KT = (115, 190)  # faster than light aircraft land, and slow enough to be on final
_SEVERAL = 3  # aircraft: one alone may do anything
_LEVEL_SLOPE = 0.005
# Glide paths run from 2.5° to 6.7°, and jets climb at 5 to 25%. A wrong unit is 3.3 times off.
_DESCENTS, _CLIMBS = (0.026, 0.13), (0.045, 0.28)
_WORDS = {"m": "metres", "fl": "flight levels or hundreds of feet", "ft": "feet"}


Found = dict[str, str | None]  # the columns not as taken: their unit, or None to set them aside
_STEEP_PER_MIN = 0.02  # of the altitude: a climb that shows above the noise, in any unit
_ON_STEPS, _ODD_STEPS = 0.9, 0.2  # of the altitudes: those on a step, and those on an odd one
_HIGHEST_CRUISE_FT = 56_000  # no business jet cruises higher
# Only crop sprayers stay below 150 ft, at up to 100 kt, and only helicopters below 600.
_SPRAYING_FT, _SPRAYING_KT, _HELICOPTER_KT = 150, 100, 180


class Heights(NamedTuple):
    """What was `found`, and whether the table bears out the unit of its altitudes."""

    found: Found
    altitude_proved: bool


def motion_units(steps: Steps, taken: Mapping[str, str], stated: Collection[str]) -> Found:
    """Judge the speeds and tracks of flying `steps`, read as `taken`, some of them as `stated`."""
    found: Found = {}
    if (error := error_deg(steps.track, steps.course_deg)) > _WORST_TRACK_DEG:
        fits = error_deg(np.degrees(steps.track), steps.course_deg) < error / 4
        found["track"] = "rad" if fits and "track" not in stated else None
    ratio = median(steps.groundspeed / steps.speed_kt)
    unit = _fitting_unit("groundspeed", taken, stated, ratio, _SPEED_FIT)
    if unit or _outside(ratio, _SOUND_SPEEDS):
        found["groundspeed"] = unit
    return found


def height_units(
    steps: Steps,
    altitudes: pl.Series,
    taken: Mapping[str, str],
    stated: Collection[str],
    options: ReadOptions,
) -> Heights:
    """Judge all `altitudes`, and the vertical rates of flying `steps`, as `motion_units` does."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = steps.vertical_rate / steps.climb_ft_min
    # Steep by the table's own measure, whatever its unit; 0 often stands for an unknown rate.
    steep = np.abs(steps.climb_ft_min) > _STEEP_PER_MIN * np.abs(steps.altitude)
    ratio = median(ratios[steep & (steps.vertical_rate != 0)])
    _check_not_too_high(steps, taken["altitude"], stated, "altitude" in options.units)

    found: Found = {}
    proved = "altitude" in stated or _SOUND_RATES[0] < ratio < _SOUND_RATES[1]
    if not proved:
        levels = altitudes.drop_nulls().unique().to_numpy()
        metric = _in_steps(levels, _TRANSPONDER_FT * FT, within=0.07)  # as rounded to the metre
        # Among several files, one too short to show its unit would be read unlike the others.
        if metric and options.files == 1:
            found["altitude"], ratio = "m", ratio * FT
        elif metric:
            raise _doubt("m", "ft", "they come in steps of 25 ft put into metres")
        elif not (proved := _are_feet(steps, levels)):
            _check_not_too_low(steps, ratio, taken["groundspeed"])
    if _outside(ratio, _SOUND_RATES):
        found["vertical_rate"] = _fitting_unit("vertical_rate", taken, stated, ratio, _RATE_FIT)
    return Heights(found, proved)


def _outside(ratio: float, sound: tuple[float, float]) -> bool:
    return ratio < sound[0] or ratio > sound[1]  # and NaN is not


def _fitting_unit(
    quantity: str, taken: Mapping[str, str], stated: Collection[str], ratio: float, within: float
) -> str | None:
    """Return another unit that would bring values, now `ratio` times too great, into line."""
    factors, unit = UNITS[quantity], taken[quantity]
    fits = (u for u in factors if abs(ratio * factors[u] / factors[unit] - 1) < within)
    return None if quantity in stated else next((other for other in fits if other != unit), None)


def _in_steps(levels: Floats, step: float, within: float) -> bool:
    off = np.abs(levels / step - (levels / step).round())
    many = len(np.unique((levels / step).round())) >= 2 * ENOUGH
    return many and bool(np.mean(off < within) > _ON_STEPS)


def _are_feet(steps: Steps, levels: Floats) -> bool:
    # Metres may be rounded to 50 or 100, but nobody rounds them to 25.
    stepped = _in_steps(levels, _TRANSPONDER_FT, 0.01) and np.mean(levels % 50 != 0) > _ODD_STEPS
    high = steps.altitude > _HIGHEST_M
    return bool(stepped or (high.sum() >= ENOUGH and high.mean() > 0.01))


def _doubt(likely: str, taken: str, why: str) -> InputError:
    return InputError(
        f"its altitudes look like {_WORDS[likely]}, not {_WORDS[taken]}: {why}. "
        f"Say which with --unit altitude={likely} or --unit altitude={taken}."
    )


def _check_not_too_high(steps: Steps, taken: str, stated: Collection[str], by_user: bool) -> None:
    cruise_ft = median(steps.altitude[steps.speed_kt > _CRUISE_KT]) if "altitude" in stated else 0
    if (typical_ft := median(steps.altitude)) > _HIGHEST_FT or cruise_ft > _HIGHEST_CRUISE_FT:
        raise InputError(
            f"read as {taken}, its aircraft typically fly at {typical_ft:,.0f} ft, "
            "some higher than any can. Give the right unit with --unit altitude=UNIT."
        )
    if taken == "m" and not by_user:
        slope, (_, steepest) = _usual_slope(steps, 0.25)
        if slope > steepest:
            raise _doubt("ft", "m", f"as metres, its aircraft climb or descend at {slope:.0%}")


def _check_not_too_low(steps: Steps, rate_ratio: float, speed_unit: str) -> None:
    """Refuse altitudes that, as feet, are too low for the way the aircraft fly."""
    known = steps.altitude[np.isfinite(steps.altitude)]
    if len(known) < ENOUGH or not (highest := np.quantile(known, 0.99)) > 0:
        return
    if highest < _HIGHEST_LEVEL and np.nanquantile(np.abs(_slopes(steps)), 0.9) < 2 * _LEVEL_SLOPE:
        speed_kt = median(steps.speed_kt[steps.altitude > 0])
        if speed_kt > (_SPRAYING_KT if highest < _SPRAYING_FT else _HELICOPTER_KT):
            raise _doubt("fl", "ft", f"its aircraft fly at {speed_kt:.0f} kt below {highest:.0f}")
        return
    # Metres with m/s are in the proportion of feet with ft/s, and far commoner.
    if any(abs(rate_ratio / metric - 1) < _RATE_FIT for metric in (1 / FT, 1 / 60)):
        raise _doubt("m", "ft", "its vertical rates fit metres")
    fast = steps.speed_kt > _CRUISE_KT
    if (
        len(set(steps.aircraft[fast])) >= _SEVERAL
        and median(steps.altitude[fast]) < _LOWEST_CRUISE_FT
    ):
        raise _doubt("m", "ft", f"as feet, its aircraft pass {_CRUISE_KT} kt low down")
    slope, (flattest, _) = _usual_slope(steps, 0.75)
    if slope < flattest:
        raise _doubt("m", "ft", f"as feet, its aircraft climb or descend at only {slope:.1%}")
    if speed_unit == "km/h":
        raise _doubt("m", "ft", "its speeds are in km/h")


def _slopes(steps: Steps) -> Floats:
    return np.asarray(steps.climb_ft_min * FT_PER_MIN / (steps.speed_kt * KT))


def _usual_slope(steps: Steps, benefit: float) -> tuple[float, tuple[float, float]]:
    """Return the slope of airliners near a runway, or NaN if too few show one; and its sound range.

    Descents come first, as the better witnesses. Of theirs, the quantile `benefit` is taken, since
    not every aircraft is seen on its glide path.
    """
    slopes = _slopes(steps)
    slow, near_runway = (steps.speed_kt < limit for limit in _APPROACH_KT)
    for sign, sound, quantile in ((-1, _DESCENTS, benefit), (1, _CLIMBS, 0.5)):
        sloping = near_runway & (sign * slopes > _LEVEL_SLOPE)
        if slow[sloping].sum() > sloping.sum() / 2:
            break  # light aircraft fly any slope they like
        sloping &= ~slow
        who, counts = np.unique(steps.aircraft[sloping], return_counts=True)
        if len(who := who[counts >= 2]) >= _SEVERAL:
            each = [np.quantile(sign * slopes[sloping & (steps.aircraft == w)], 0.75) for w in who]
            return float(np.quantile(each, quantile)), sound
    return np.nan, _DESCENTS
