"""Tracks as Parquet files of reports."""

import math
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from tmaflow.airport.graticule import to_degrees
from tmaflow.analysis import Analysis
from tmaflow.export.record import OTHER_TRACKS, TRACKS
from tmaflow.reports import MEASURED, from_epoch
from tmaflow.support.arrays import Bools, Floats
from tmaflow.support.writing import write_table
from tmaflow.tracks import Tracks, X, Y
from tmaflow.units import FT, FT_PER_MIN, KT

_REPORTS_AT_ONCE = 100_000
_LABELS = (
    *("flight_id", "icao24", "callsign", "typecode", "origin", "destination"),
    *("movement", "runway", "family", "flow"),
)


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
    return reports.select("flight_id", "timestamp", *MEASURED, before=rows - np.arange(len(rows)))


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
    # Where the input has no altitudes, the level that stood in for them is not a result.
    flat = 0.0 if study.has_altitudes else np.nan

    def batch(start: int, stop: int) -> pl.DataFrame:
        state = tracks.state[start:stop]
        x, y, z, east, north, climb = state.T.astype(float)
        latitude, longitude = to_degrees(study.airport, reach_m, x, y)
        columns = {
            "timestamp": tracks.time_s[start:stop],
            "latitude": latitude,
            "longitude": longitude,
            "altitude": (z / FT).round() + flat,
            "groundspeed": (np.sqrt(east**2 + north**2) / KT).round(1),
            "track": study.airport.to_track_deg(longitude, east, north).round(1) % 360,
            "vertical_rate": (climb / FT_PER_MIN).round() + flat,
        }
        reports = pl.DataFrame(columns, nan_to_null=True)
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
