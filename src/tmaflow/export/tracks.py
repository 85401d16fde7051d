"""Tracks as Parquet files of reports."""

import math
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from tmaflow.analysis import Analysis
from tmaflow.export.record import OTHER_TRACKS, TRACKS
from tmaflow.reports import from_epoch
from tmaflow.support.arrays import Bools, Floats
from tmaflow.support.kernels import kernel
from tmaflow.support.writing import write_table
from tmaflow.tracking.tracks import VX, VY, VZ, Tracks, X, Y, Z
from tmaflow.units import FT, FT_PER_MIN, KT

_REPORTS_AT_ONCE = 100_000
_NUMBERS = "latitude", "longitude", "altitude", "groundspeed", "track", "vertical_rate"
_LABELS = (
    *("flight_id", "icao24", "callsign", "typecode", "origin", "destination"),
    *("movement", "runway", "family", "flow"),
)
# Degrees are interpolated on a grid, as projecting each report took longer than writing it.
# At 40 NM that errs by about a centimetre, and the file keeps a tenth of a metre.
_GRID_CELLS = 256


def write_tracks(study: Analysis, folder: Path) -> None:
    """Write the tracks of the usable movements, and apart from them those of all other flights."""
    usable, others = study.traffic
    write_table(as_reports(study, *usable, study.settings.radius_m), folder / TRACKS)
    # These keep their step across the edge, or a pass there would be lost.
    write_table(as_reports(study, *others), folder / OTHER_TRACKS)


def excursions(study: Analysis) -> pl.DataFrame:
    """Return what tracks.parquet leaves out: the reports of flights that left the circle and came
    back. Each goes `before` that row of the file."""
    flight_ids, tracks = study.traffic[0]
    rows = np.flatnonzero(~_within(tracks.state, study.settings.radius_m))
    outside = Tracks(rows.searchsorted(tracks.offsets), tracks.time_s[rows], tracks.state[rows])
    reports = as_reports(study, flight_ids, outside).collect()
    return reports.select("flight_id", "timestamp", *_NUMBERS, before=rows - np.arange(len(rows)))


def as_reports(
    study: Analysis, flight_ids: pl.Series, tracks: Tracks, within_m: float = math.inf
) -> pl.LazyFrame:
    """Return the points of tracks within a range, as reports that are made a batch at a time."""
    labels = flight_ids.to_frame().join(
        study.flights.select(_LABELS), "flight_id", "left", maintain_order="left"
    )
    labels = labels.with_columns(simulated=True) if study.simulated else labels
    places = tracks.state[:, : Y + 1]
    reach_m = 1.0 + float(max(places.max(initial=0), -places.min(initial=0)))
    grid = _grid(study, reach_m)
    # Where the input has no altitudes, the level that stood in for them is not a result.
    flat = 0.0 if study.has_altitudes else np.nan

    def batch(start: int, stop: int) -> pl.DataFrame:
        state = tracks.state[start:stop]
        numbers = dict(zip(_NUMBERS, _numbers(state, grid, reach_m, flat), strict=True))
        reports = pl.DataFrame(
            {"timestamp": tracks.time_s[start:stop], **numbers}, nan_to_null=True
        )
        lengths = np.diff(tracks.offsets.clip(start, stop))
        owner = np.repeat(np.arange(len(labels), dtype=np.uint32), lengths)
        reports = reports.with_columns(from_epoch(pl.col("timestamp"))).hstack(labels[owner])
        inside = _within(state, within_m)
        return reports if inside.all() else reports.filter(inside)

    count, schema = len(tracks.time_s), batch(0, 0).schema
    bounds = pairwise([*range(0, max(count, 1), _REPORTS_AT_ONCE), count])
    batches = (pl.defer(partial(batch, *rows), schema=schema) for rows in bounds)
    return pl.concat(batches, parallel=False)


def _within(state: Floats, range_m: float) -> Bools:
    return np.asarray(state[:, X] ** 2 + state[:, Y] ** 2 <= range_m**2)


def _grid(study: Analysis, reach_m: float) -> Floats:
    """Return the latitude, longitude and convergence at each corner of a square of cells."""
    airport, along_m = study.airport, np.linspace(-reach_m, reach_m, _GRID_CELLS + 1)
    latitude, longitude = airport.to_degrees(*np.meshgrid(along_m, along_m))
    unbroken = airport.longitude + airport.east_deg(longitude)
    return np.stack([latitude, unbroken, airport.convergence_deg(longitude)], axis=-1)


@kernel
def _numbers(state: Floats, grid: Floats, reach_m: float, flat: float) -> Floats:
    numbers, here = np.empty((len(_NUMBERS), len(state))), np.empty(3)
    cell_m = 2 * reach_m / _GRID_CELLS
    for i in range(len(state)):
        x, y = (state[i, X] + reach_m) / cell_m, (state[i, Y] + reach_m) / cell_m
        column, row = min(max(int(x), 0), _GRID_CELLS - 1), min(max(int(y), 0), _GRID_CELLS - 1)
        x, y = x - column, y - row
        for k in range(len(here)):
            south = (1 - x) * grid[row, column, k] + x * grid[row, column + 1, k]
            north = (1 - x) * grid[row + 1, column, k] + x * grid[row + 1, column + 1, k]
            here[k] = (1 - y) * south + y * north
        east_ms, north_ms = np.float64(state[i, VX]), np.float64(state[i, VY])
        course_deg = math.degrees(math.atan2(east_ms, north_ms)) + here[2]
        numbers[0, i] = np.rint(here[0] * 1e6) / 1e6
        numbers[1, i] = np.rint((here[1] - 360 * np.rint(here[1] / 360)) * 1e6) / 1e6
        numbers[2, i] = np.rint(state[i, Z] / FT) + flat
        numbers[3, i] = np.rint(math.sqrt(east_ms**2 + north_ms**2) / KT * 10) / 10
        numbers[4, i] = np.rint(course_deg * 10) % 3600 / 10
        numbers[5, i] = np.rint(state[i, VZ] / FT_PER_MIN) + flat
    return numbers
