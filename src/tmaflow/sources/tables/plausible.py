"""Catching a wrong unit or swapped coordinates, by holding a table against its own positions."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.sources.options import UNITS
from tmaflow.sources.tables.columns import IDENTITIES
from tmaflow.support.arrays import Floats
from tmaflow.units import FT, KT, NM

_ROWS, _SAMPLE_ROWS = 200_000, 20_000
_STEP_S, _LONGEST_STEP_S = 20, 150  # long enough to drown noise, short enough to be nearly straight
_ENOUGH = 10  # steps, for a median to mean something
_FLYING_KT, _FASTEST_KT = 60, 1500
_HIGHEST_FT = 70_000
_HIGHEST_M = 14_000  # airliners stay below, so a table in metres holds no greater number
SWAP_BACK = "Give --column latitude=NAME --column longitude=NAME the other way round."


class _Steps(NamedTuple):
    """Pairs of reports of one aircraft: what their positions show, and what they say."""

    speed_kt: Floats
    course_deg: Floats
    swapped_course_deg: Floats  # if latitude and longitude were exchanged
    climb_ft_min: Floats
    altitude: Floats
    groundspeed: Floats
    track: Floats
    vertical_rate: Floats
    aircraft: Floats


def check_plausible(reports: pl.DataFrame, units: Mapping[str, str], stated: set[str]) -> bool:
    """Refuse reports that cannot be of aircraft if read in `units`, of which some are `stated`.

    Return whether the table itself bears out the unit of its altitudes.
    """
    steps = _steps(reports.head(_ROWS))
    if len(steps.speed_kt) < _ENOUGH:
        return False
    if (typical_kt := np.median(steps.speed_kt)) > _FASTEST_KT:
        raise InputError(
            f"its positions jump about at {typical_kt:,.0f} kt, so it mixes aircraft or its times "
            "are wrong. Name the right columns with --column flight_id=NAME or timestamp=NAME."
        )
    extent = reports.select(pl.col("latitude", "longitude").abs().max()).row(0)
    if (
        max(extent) <= np.pi
        and 0 < steps.speed_kt.max() < _FASTEST_KT * np.pi / 180
        and np.nansum(steps.altitude)
    ):
        raise InputError(
            "its aircraft hardly move, so its positions are in radians and not in degrees. "
            "Save them in decimal degrees."
        )
    flying = _Steps(*(column[steps.speed_kt > _FLYING_KT] for column in steps))
    _check_track(flying)
    _check_speed(flying, units["groundspeed"])
    return _check_heights(flying, reports["altitude"].head(_ROWS), units, stated)


def _steps(reports: pl.DataFrame) -> _Steps:
    names = [name for name in (*IDENTITIES, "tracker") if name in reports and reports[name].count()]
    if not names:
        return _Steps(*np.empty((len(_Steps._fields), 0)))
    who = reports.select(names).hash_rows().to_numpy()
    # Whole aircraft are sampled, wherever their rows are.
    share = _SAMPLE_ROWS / len(who)
    last = np.quantile(who[::16], share, method="higher") if share < 1 else who.max()
    rows = np.flatnonzero(who <= last)
    rows = rows[~np.isnan(reports["latitude"].to_numpy()[rows])]
    time_s = reports["timestamp"].to_physical().to_numpy()[rows] / 1e9
    order = np.lexsort((time_s, who[rows]))
    rows, time_s = rows[order], time_s[order]
    first = np.diff(time_s // _STEP_S, prepend=-1) != 0
    rows, time_s = rows[first], time_s[first]
    elapsed_s = np.diff(time_s)
    pairs = np.flatnonzero(
        (np.diff(who[rows]) == 0) & (elapsed_s > _STEP_S / 2) & (elapsed_s < _LONGEST_STEP_S)
    )
    measures = ("latitude", "longitude", "altitude", "groundspeed", "track", "vertical_rate")
    values = reports.select(measures)[rows].to_numpy().T
    before, after, elapsed_s = values[:, pairs], values[:, pairs + 1], elapsed_s[pairs]
    north, east, rise = after[0] - before[0], _turn(after[1] - before[1]), after[2] - before[2]
    latitude, longitude, altitude, speed, _, climb = (before + after) / 2
    across = east * np.cos(np.radians(latitude))
    return _Steps(
        speed_kt=np.hypot(north, across) * 60 * NM / elapsed_s / KT,
        course_deg=np.degrees(np.arctan2(across, north)),
        swapped_course_deg=np.degrees(np.arctan2(north * np.cos(np.radians(longitude)), east)),
        climb_ft_min=rise / elapsed_s * 60,
        altitude=altitude,
        groundspeed=speed,
        track=before[4] + _turn(after[4] - before[4]) / 2,
        vertical_rate=climb,
        aircraft=who[rows[pairs]].astype(float),
    )


def _turn(degrees: Floats) -> Floats:
    return (degrees + 180) % 360 - 180


def _median(values: Floats) -> float:
    """Return NaN, which passes every test here, if too few values are known."""
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) >= _ENOUGH else np.nan


def _check_track(steps: _Steps) -> None:
    def error_deg(track: Floats, course: Floats) -> float:
        return _median(np.abs(_turn(track - course)))

    error = error_deg(steps.track, steps.course_deg)
    if error > 10 and error_deg(steps.track, steps.swapped_course_deg) < error / 4:
        raise InputError(f"its tracks show that latitude and longitude are swapped. {SWAP_BACK}")
    if error > 10 and error_deg(np.degrees(steps.track), steps.course_deg) < error / 4:
        raise InputError("its tracks are in radians. Give --unit track=rad.")
    if error > 45:  # wind and magnetic variation together stay well below
        raise InputError(
            f"its tracks are typically {error:.0f}° from the way its positions move. Name a column "
            "of degrees from north with --column track=NAME, or leave it out with --column track=."
        )


def _fitting_unit(quantity: str, taken: str, ratio: float, within: float) -> str | None:
    """Return another unit that would bring values, now `ratio` times too great, into line."""
    factors = UNITS[quantity]
    fits = (u for u in factors if abs(ratio * factors[u] / factors[taken] - 1) < within)
    return next((unit for unit in fits if unit != taken), None)


def _check_speed(steps: _Steps, taken: str) -> None:
    ratio = _median(np.where(steps.groundspeed > 0, steps.groundspeed, np.nan) / steps.speed_kt)
    if not abs(ratio - 1) > 0.1:
        return
    found = f"read as {taken}, its speeds are {ratio:.2f} times what its positions show"
    if unit := _fitting_unit("groundspeed", taken, ratio, 0.04):
        raise InputError(f"{found}, so they are in {unit}. Give --unit groundspeed={unit}.")
    if not 0.7 < ratio < 1.4:
        raise InputError(
            f"{found}. Give their unit with --unit groundspeed=UNIT, or leave them out with "
            "--column groundspeed=. Or else latitude and longitude are swapped."
        )


def _check_heights(
    steps: _Steps, altitudes: pl.Series, units: Mapping[str, str], stated: set[str]
) -> bool:
    if (typical_ft := _median(steps.altitude)) > _HIGHEST_FT or (
        "altitude" in stated and _median(steps.altitude[steps.speed_kt > 400]) > 0.8 * _HIGHEST_FT
    ):
        raise InputError(
            f"read as {units['altitude']}, its aircraft typically fly at {typical_ft:,.0f} ft, "
            "some higher than any can. Give the right unit with --unit altitude=UNIT."
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = steps.vertical_rate / steps.climb_ft_min
    # Steep by the table's own measure, whatever its unit; 0 often stands for an unknown rate.
    changing = (steps.vertical_rate != 0) & (
        np.abs(steps.climb_ft_min) > 0.02 * np.abs(steps.altitude)
    )
    ratio = _median(ratios[changing])
    if 0.4 < ratio < 2:  # trackers smooth rates, and the nearest wrong unit is 3.3 times off
        return True
    if "altitude" not in stated and (unit := _likelier_altitude_unit(steps, altitudes)):
        raise InputError(
            f"its altitudes look like {'metres' if unit == 'm' else 'flight levels'}, not feet. "
            f"Say which with --unit altitude={unit} or --unit altitude=ft."
        )
    if np.isnan(ratio):
        return int((steps.altitude > _HIGHEST_M).sum()) >= _ENOUGH
    remedy = "Give --unit altitude=UNIT and --unit vertical_rate=UNIT"
    if unit := _fitting_unit("altitude", units["altitude"], 1 / ratio, 0.2):
        remedy = f"If the altitudes are in {unit}, give --unit altitude={unit}"
    elif unit := _fitting_unit("vertical_rate", units["vertical_rate"], ratio, 0.2):
        remedy = f"If the rates are in {unit}, give --unit vertical_rate={unit}"
        if unit == "ft/s":  # metres and m/s are in the same proportion, and far commoner
            remedy = "If the table is metric, give --unit altitude=m --unit vertical_rate=m/s"
    raise InputError(
        f"read as {units['vertical_rate']} and {units['altitude']}, its vertical rates are "
        f"{ratio:.3g} times what its altitudes show. {remedy}, or else leave the rates out with "
        "--column vertical_rate=."
    )


def _likelier_altitude_unit(steps: _Steps, altitudes: pl.Series) -> str | None:
    """Return a unit other than feet if the altitudes are too low for the way the aircraft fly."""
    known = steps.altitude[np.isfinite(steps.altitude)]
    if len(known) < _ENOUGH or not 0 < (highest := np.quantile(known, 0.99)) < _HIGHEST_M:
        return None
    if highest < 500:
        return "fl" if _median(steps.speed_kt[steps.altitude > 0]) > 180 else None
    # Transponders count in steps of 25 ft, which leaves its mark on altitudes put into metres.
    levels = altitudes.drop_nulls().unique().to_numpy() / (25 * FT)
    stepped = len(levels) >= 20 and np.mean(np.abs(levels - levels.round()) < 0.07) > 0.9
    # Airliners do not fly at 350 kt near the ground, and they climb and descend at 3°, which is 5%.
    # One aircraft alone may do anything.
    slopes = np.abs(steps.climb_ft_min) * FT / 60 / (steps.speed_kt * KT)
    fast, sloping = steps.speed_kt > 350, (slopes > 0.005) & (steps.speed_kt > 130)
    several_fast, several_sloping = (len(set(steps.aircraft[s])) >= 3 for s in (fast, sloping))
    too_fast = several_fast and _median(steps.altitude[fast]) < 10_000
    too_flat = (
        several_sloping
        and sloping.sum() > 5 * _ENOUGH
        and np.quantile(slopes[sloping], 0.75) < 0.028
    )
    return "m" if stepped or too_fast or too_flat else None
