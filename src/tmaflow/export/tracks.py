"""Tracks as Parquet files of reports."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from tmaflow.analysis import Analysis
from tmaflow.export.record import OTHER_TRACKS, TRACKS
from tmaflow.flights.tracks import VX, VY, VZ, Tracks, X, Y, Z
from tmaflow.reports import from_epoch
from tmaflow.support.arrays import Floats
from tmaflow.support.kernels import in_threads
from tmaflow.support.writing import spilled, write_table
from tmaflow.units import FT, FT_PER_MIN, KT

_FLIGHTS_AT_ONCE, _FLIGHTS_A_THREAD = 4000, 500
_LABELS = (
    *("flight_id", "icao24", "callsign", "typecode", "origin", "destination"),
    *("movement", "runway", "family", "flow"),
)


def write_tracks(study: Analysis, folder: Path) -> None:
    """Write the tracks of the usable movements, and apart from them those of all other flights."""
    for name, (flight_ids, tracks) in zip((TRACKS, OTHER_TRACKS), study.traffic, strict=True):
        labels = flight_ids.to_frame().join(
            study.flights.select(_LABELS), "flight_id", "left", maintain_order="left"
        )
        labels = labels.with_columns(simulated=True) if study.simulated else labels
        # Another flight's track keeps its step across the edge, or a pass there would be lost.
        within_m = study.settings.radius_m if name == TRACKS else np.inf
        with spilled(_pieces(study, tracks, labels, within_m), folder / name) as reports:
            write_table(reports, folder / name)


def _pieces(
    study: Analysis, tracks: Tracks, labels: pl.DataFrame, within_m: float
) -> Iterator[pl.DataFrame]:
    def some(first: int, start: int, stop: int) -> pl.DataFrame:
        offsets = tracks.offsets[first + start : first + stop + 1]
        rows = slice(offsets[0], offsets[-1])
        owner = np.repeat(np.arange(first + start, first + stop), np.diff(offsets))
        state = tracks.state[rows]
        reports = _as_reports(study, tracks.time_s[rows], state).hstack(labels[owner])
        inside = state[:, X] ** 2 + state[:, Y] ** 2 <= within_m**2
        return reports if inside.all() else reports.filter(inside)

    for first in range(0, max(len(labels), 1), _FLIGHTS_AT_ONCE):
        count = min(_FLIGHTS_AT_ONCE, len(labels) - first)
        yield pl.concat(in_threads(partial(some, first), count, _FLIGHTS_A_THREAD))


def _as_reports(study: Analysis, time_s: Floats, state: Floats) -> pl.DataFrame:
    x, y, z, east, north, up = (state[:, axis].astype(float) for axis in (X, Y, Z, VX, VY, VZ))
    latitude, longitude = study.airport.to_degrees(x, y)
    course = np.degrees(np.arctan2(east, north)) + study.airport.convergence_deg(longitude)
    # Where the input has no altitudes, the level that stood in for them is not a result.
    flat = 0 if study.has_altitudes else np.nan
    numbers = {
        "timestamp": time_s,
        "latitude": latitude.round(6),
        "longitude": longitude.round(6),
        "altitude": (z / FT).round() + flat,
        "groundspeed": (np.hypot(east, north) / KT).round(1),
        "track": course.round(1) % 360,
        "vertical_rate": (up / FT_PER_MIN).round() + flat,
    }
    return pl.DataFrame(numbers, nan_to_null=True).with_columns(from_epoch(pl.col("timestamp")))
