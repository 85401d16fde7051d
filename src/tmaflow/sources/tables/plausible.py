"""Refusing a table whose times, positions and identities cannot be those of aircraft."""

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.reports import IDENTITIES
from tmaflow.sources.days import MINUTE_NS
from tmaflow.sources.tables.columns import listed
from tmaflow.sources.tables.steps import ENOUGH, Steps, error_deg, median, way
from tmaflow.support.arrays import Floats
from tmaflow.support.compass import signed_deg
from tmaflow.units import KT

SWAP_BACK = "Give --column latitude=NAME --column longitude=NAME the other way round."

_FASTEST_KT = 1500
_POSITION_ERROR_M, _TIME_ERROR_S = 2000, 2  # of poor multilateration
_PAUSE_S, _PAUSE_STEPS = 120, 5  # a silence longer than both may be between two flights
_MOSTLY = 0.6
_SPIKES_SHARE = 0.2  # of steps: the noisiest real flights jump less often
_STRAY_ROWS, _STRAY_SHARE = 3, 0.02
_BETTER = 4  # times: how much better swapped coordinates must fit before they are blamed
_NOTICEABLE_DEG, _NOTICEABLE_SHARE = 10, 0.05


def check_one_aircraft(reports: pl.DataFrame, others: list[pl.Series]) -> None:
    """Refuse `reports` that have no identity, if they are of several aircraft.

    `others` holds the same rows' columns that were not recognised. One that changes only where the
    track breaks is likely to be the identity.
    """
    rows = reports["timestamp"].arg_sort()
    rows = rows.filter(reports["latitude"].is_not_null()[rows])
    if len(rows) < 2:
        return
    latitude, longitude = reports.select("latitude", "longitude")[rows].to_numpy().T
    metres, _ = way(np.diff(latitude), signed_deg(np.diff(longitude)), latitude[1:])
    elapsed_s = np.diff(reports["timestamp"].to_physical()[rows].to_numpy()) / 1e9
    slack_s = 60 if _whole_minutes(reports) else _TIME_ERROR_S
    jumps = metres > _POSITION_ERROR_M + _FASTEST_KT * KT * (elapsed_s + slack_s)
    breaks = jumps | (elapsed_s > max(_PAUSE_S, _PAUSE_STEPS * float(np.median(elapsed_s))))

    def explains(column: pl.Series) -> bool:
        changes = column.ne_missing(column.shift()).to_numpy()[1:]
        few = 1 < column.drop_nulls().n_unique() <= len(column) / 3
        return few and breaks[changes].mean() > _MOSTLY

    columns = (column[rows] for column in others if not column.dtype.is_nested())
    likely = sorted(filter(explains, columns), key=pl.Series.n_unique)
    if not likely and jumps.sum() <= max(_STRAY_ROWS, _SPIKES_SHARE * len(jumps)):
        return
    remedy = "Add one"
    if likely:
        remedy = f"Is it {' or '.join(repr(column.name) for column in likely[:2])}? Name it"
    elif others:
        remedy = f"Name it, among {listed([column.name for column in others])},"
    raise InputError(
        f"it holds several aircraft, and no known column tells flights apart. {remedy} with "
        "--column flight_id=NAME, or icao24=NAME for addresses, or callsign=NAME."
        + " If it is one flight, give --column flight_id= with no name."
        * bool(likely)
    )


def _whole_minutes(reports: pl.DataFrame) -> bool:
    return not (reports["timestamp"].to_physical().to_numpy() % MINUTE_NS).any()


def check_seconds(reports: pl.DataFrame) -> None:
    """Refuse `reports` timed to the minute, if aircraft are in several places in one minute."""
    if not _whole_minutes(reports):
        return
    placed, when = reports.drop_nulls("latitude"), [*IDENTITIES, "timestamp"]
    crowded = placed.n_unique([*when, "latitude", "longitude"]) - placed.n_unique(when)
    if crowded > max(_STRAY_ROWS, _STRAY_SHARE * len(placed)):
        raise InputError(
            "its times have no seconds, so aircraft are in several places at once. A spreadsheet "
            "drops seconds when it saves: give the original file, or format the times as "
            "yyyy-mm-dd hh:mm:ss before saving."
        )


def check_positions(steps: Steps, extent_deg: float) -> None:
    """Refuse `steps` that no aircraft flies. No coordinate is further from 0 than `extent_deg`."""
    if len(steps.speed_kt) < ENOUGH:
        return
    if (typical_kt := np.median(steps.speed_kt)) > _FASTEST_KT:
        raise InputError(
            f"its positions jump about at {typical_kt:,.0f} kt, so it mixes aircraft or its times "
            "are wrong. Name the right columns with --column flight_id=NAME or timestamp=NAME."
        )
    if (
        extent_deg <= np.pi
        and 0 < steps.speed_kt.max() < _FASTEST_KT * np.pi / 180
        and np.nansum(steps.altitude)
    ):
        raise InputError(
            "its aircraft hardly move, so its positions are in radians and not in degrees. "
            "Save them in decimal degrees."
        )
    if witness := _shows_swapping(steps.flying()):
        raise InputError(f"its {witness} show that latitude and longitude are swapped. {SWAP_BACK}")


def _shows_swapping(steps: Steps) -> str | None:
    if not np.isnan(error := error_deg(steps.track, steps.course_deg)):
        swapped = error_deg(steps.track, steps.swapped_course_deg)
        return "tracks" if error > max(_NOTICEABLE_DEG, _BETTER * swapped) else None

    def scatter(speed_kt: Floats) -> float:  # which a wrong unit leaves as it is
        ratios = speed_kt / steps.groundspeed
        return median(np.abs(ratios / median(ratios) - 1))

    least = max(_NOTICEABLE_SHARE, _BETTER * scatter(steps.swapped_speed_kt))
    return "speeds" if scatter(steps.speed_kt) > least else None
