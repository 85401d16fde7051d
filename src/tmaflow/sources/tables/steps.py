"""What a table's positions show of its aircraft's motion, beside what its other columns say."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.reports import IDENTITIES, MEASURED
from tmaflow.support.arrays import Floats
from tmaflow.support.compass import signed_deg
from tmaflow.tracks import first_of_each_step
from tmaflow.units import KT, NM

CHECKED_ROWS = 200_000  # at the start of a table
ENOUGH = 10  # steps, for a median to mean something

_SAMPLE_ROWS = 20_000
_STEP_S, _LONGEST_STEP_S = 20, 150  # long enough to drown noise, short enough to be nearly straight
_FLYING_KT = 60


class Steps(NamedTuple):
    """Pairs of reports of one aircraft."""

    speed_kt: Floats
    course_deg: Floats
    swapped_speed_kt: Floats  # if latitude and longitude were exchanged
    swapped_course_deg: Floats
    climb_ft_min: Floats
    altitude: Floats
    groundspeed: Floats
    track: Floats
    vertical_rate: Floats
    aircraft: Floats

    def flying(self) -> "Steps":
        """Return the steps that are too fast for taxiing."""
        return Steps(*(column[self.speed_kt > _FLYING_KT] for column in self))


def sample_steps(reports: pl.DataFrame) -> Steps:
    """Return the steps of some of the aircraft in `reports`."""
    names = [name for name in (*IDENTITIES, "tracker") if name in reports and reports[name].count()]
    if not names:
        return Steps(*np.empty((len(Steps._fields), 0)))
    who = reports.select(names).hash_rows().to_numpy()
    # Whole aircraft are sampled, wherever their rows are.
    share = _SAMPLE_ROWS / len(who)
    last = np.quantile(who[::16], share, method="higher") if share < 1 else who.max()
    rows = np.flatnonzero(who <= last)
    rows = rows[~np.isnan(reports["latitude"].to_numpy()[rows])]
    time_s = reports["timestamp"].to_physical().to_numpy()[rows] / 1e9
    order = np.lexsort((time_s, who[rows]))
    rows, time_s = rows[order], time_s[order]
    first = first_of_each_step(time_s, _STEP_S)
    rows, time_s = rows[first], time_s[first]
    elapsed_s = np.diff(time_s)
    pairs = np.flatnonzero(
        (np.diff(who[rows]) == 0) & (elapsed_s > _STEP_S / 2) & (elapsed_s < _LONGEST_STEP_S)
    )
    values = reports.select(MEASURED)[rows].to_numpy().T
    before, after, elapsed_s = values[:, pairs], values[:, pairs + 1], elapsed_s[pairs]
    north, east, rise = after[0] - before[0], signed_deg(after[1] - before[1]), after[2] - before[2]
    latitude, longitude, altitude, speed, _, climb = (before + after) / 2
    metres, course_deg = way(north, east, latitude)
    swapped_metres, swapped_course_deg = way(east, north, longitude)
    return Steps(
        speed_kt=metres / elapsed_s / KT,
        course_deg=course_deg,
        swapped_speed_kt=swapped_metres / elapsed_s / KT,
        swapped_course_deg=swapped_course_deg,
        climb_ft_min=rise / elapsed_s * 60,
        altitude=altitude,
        groundspeed=np.where(speed > 0, speed, np.nan),  # 0 often stands for an unknown speed
        track=before[4] + signed_deg(after[4] - before[4]) / 2,
        vertical_rate=climb,
        aircraft=who[rows[pairs]].astype(float),
    )


def way(north_deg: Floats, east_deg: Floats, latitude: Floats) -> tuple[Floats, Floats]:
    """Return the metres and the course of short moves `north_deg` and `east_deg` at `latitude`."""
    across = east_deg * np.cos(np.radians(latitude))
    return np.hypot(north_deg, across) * 60 * NM, np.degrees(np.arctan2(across, north_deg))


def median(values: Floats) -> float:
    """Return that of the finite `values`, or NaN, which fails every comparison, if they are few."""
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) >= ENOUGH else np.nan


def error_deg(track: Floats, course: Floats) -> float:
    """Return the typical angle between each `track` and its `course`."""
    return median(np.abs(signed_deg(track - course)))
