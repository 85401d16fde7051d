"""Tracks as Parquet files of reports."""

import math
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport.graticule import to_degrees
from tmaflow.analysis import Analysis
from tmaflow.export.record import check_fact, part_names
from tmaflow.export.saved_tracks import SavedPart
from tmaflow.recording.parts import PartTracks
from tmaflow.reports import MEASURED, from_epoch
from tmaflow.support.arrays import Bools, Floats
from tmaflow.support.tables import write_table
from tmaflow.support.writing import is_same_file
from tmaflow.tracks import Tracks, X, Y
from tmaflow.units import FT, FT_PER_MIN, KT

_REPORTS_AT_ONCE = 100_000
_LABELS = (
    *("flight_id", "icao24", "callsign", "typecode", "origin", "destination"),
    *("movement", "runway", "family", "flow"),
)


class WrittenPart(NamedTuple):
    """As in `SavedPart`, with `files` by name. The digest of one that is new is not known yet."""

    files: dict[str, str | None]
    labels: int
    outside: pl.DataFrame


def write_tracks(study: Analysis, drafts: Path, folder: Path) -> dict[int, WrittenPart]:
    """Write the tracks of the usable movements, and apart from them those of all other flights.

    A part that is in the `folder` already, as it should be, is left there.
    """
    recording, written = study.recording, {}
    labels = _labels(study, recording.table["flight_id"]).with_columns(recording.table["part"])
    by_part = labels.partition_by("part", as_dict=True, include_key=False)
    for number, names in part_names(list(recording.parts)).items():
        part, part_labels = recording.parts[number], by_part[number,]
        mark, files = int(part_labels.hash_rows().sum()), dict[str, str | None].fromkeys(names)
        if not isinstance(part, SavedPart):
            outside = _write_new(
                study, part.read(part_labels["flight_id"]), [drafts / n for n in names]
            )
            written[number] = WrittenPart(files, mark, outside)
            continue
        for name, (source, digest) in zip(names, part.files.items(), strict=True):
            if mark == part.labels and is_same_file(source, folder / name) and source.exists():
                files[name] = digest
            else:
                check_fact(source, digest)
                write_table(_relabelled(source, part_labels), drafts / name)
        written[number] = WrittenPart(
            files, mark, part.outside.join(part_labels, "flight_id", "semi")
        )
    return written


def _labels(study: Analysis, flight_ids: pl.Series) -> pl.DataFrame:
    """Return the `_LABELS` of these flights. Unlike `study.flights`, they wait for no measure."""
    flows = study.findings.rows.flights.select("flight_id", "family", "flow")
    labels = flight_ids.to_frame().lazy()
    for facts in study.recording.table, flows:
        labels = labels.join(facts.lazy(), "flight_id", "left", maintain_order="left")
    return labels.select(_LABELS).collect()


def _write_new(study: Analysis, part: PartTracks, paths: list[Path]) -> pl.DataFrame:
    """Return what is left out: the reports of movements that left the circle and came back."""
    (flight_ids, tracks), radius_m = part.usable, study.settings.radius_m
    write_table(as_reports(study, flight_ids, tracks, radius_m), paths[0])
    # These keep their step across the edge, or a pass there would be lost.
    write_table(as_reports(study, *part.others), paths[1])
    outside = as_reports(study, flight_ids, tracks.only(~_within(tracks.state, radius_m)))
    return outside.select("flight_id", "timestamp", *MEASURED).collect()


def _relabelled(path: Path, labels: pl.DataFrame) -> pl.LazyFrame:
    reports = pl.scan_parquet(path, glob=False)
    joined = reports.drop(_LABELS[1:]).join(labels.lazy(), "flight_id", maintain_order="left")
    return joined.select(reports.collect_schema().names())


def as_reports(
    study: Analysis, flight_ids: pl.Series, tracks: Tracks, within_m: float = math.inf
) -> pl.LazyFrame:
    """Return the points of tracks within a range, as reports that are made a batch at a time."""
    labels = _labels(study, flight_ids)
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
