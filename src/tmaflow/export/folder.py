"""A study as the files of an output folder. docs/outputs.md describes them."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from tmaflow.airport import geojson
from tmaflow.analysis import Analysis
from tmaflow.errors import InputError
from tmaflow.flights.tracks import VX, VY, VZ, Movements, X, Y, Z
from tmaflow.reports import from_epoch
from tmaflow.support.arrays import Ints
from tmaflow.support.kernels import in_threads
from tmaflow.support.progress import step
from tmaflow.support.writing import holds_result, replacing_files, spilled, write_table
from tmaflow.units import FT, FT_PER_MIN, KT, NM

_FLIGHTS_AT_ONCE, _FLIGHTS_A_THREAD = 4000, 500
_COMPARISON, _TRACKS = "comparison.csv", "tracks.parquet"
_TRACK_LABELS = ("flight_id", "icao24", "callsign", "typecode", "origin", "destination", "flow")


def save(study: Analysis, folder: Path) -> None:
    """Write everything beside the folder's files, and then put it in their place."""
    from tmaflow.views import report_page

    tables = {"flights": study.flights, "flows": study.measures.flows, **study.measures.tables()}
    routes = study.model.tree.routes
    tables["routes"] = routes.table().with_columns(
        pl.col(pl.List).list.eval(pl.element().cast(pl.String)).list.join(" ")
    )
    tables |= {"profiles": _profiles(study), "decision": _decision(study)}
    with replacing_files(folder) as draft:
        step("Writing tables")
        for name, table in tables.items():
            write_table(table, draft / f"{name}.csv")
        if study.comparison is not None:
            write_table(study.comparison, draft / _COMPARISON)
        with spilled(_tracks(study.movements, study.simulated), draft / _TRACKS) as tracks:
            write_table(tracks, draft / _TRACKS)
        marks = {"simulated": study.simulated}
        for name, features in (
            ("flows", _flow_features(study)),
            ("routes", routes.features(study.airport)),
        ):
            marked = [geojson.feature(f["geometry"], f["properties"] | marks) for f in features]
            geojson.write(marked, draft / f"{name}.geojson")
        summary = json.dumps(
            study.summary, indent=2, allow_nan=False, default=lambda t: t.isoformat()
        )
        (draft / "summary.json").write_text(summary + "\n", encoding="utf-8")
        study.model.save(draft / "model")
        study.flows.book.save(draft / "model")
        step("Drawing the report")
        (draft / "report.html").write_text(report_page(study), encoding="utf-8")
        earlier = holds_result(folder)
        taken = sorted(f.name for f in draft.iterdir() if (folder / f.name).is_file())
        if taken and not earlier:
            raise InputError(
                f"{folder / taken[0]} is not from an earlier result, and would be lost. "
                "Move it, or choose another folder with -o."
            )
    if earlier and study.comparison is None:  # it would no longer be true
        (folder / _COMPARISON).unlink(missing_ok=True)


def _tracks(movements: Movements, simulated: bool) -> Iterator[pl.DataFrame]:
    """Yield the repaired tracks inside the radius as reports, a batch at a time."""
    for start in range(0, max(len(movements), 1), _FLIGHTS_AT_ONCE):
        flights = np.arange(start, min(start + _FLIGHTS_AT_ONCE, len(movements)))
        work = partial(_as_reports, movements, flights)
        reports = pl.concat(in_threads(work, len(flights), _FLIGHTS_A_THREAD))
        yield reports.with_columns(simulated=True) if simulated else reports


def _as_reports(movements: Movements, flights: Ints, start: int, stop: int) -> pl.DataFrame:
    movements = movements.take(flights[start:stop])
    state = movements.tracks.state.astype(float)
    latitude, longitude = movements.airport.to_degrees(state[:, X], state[:, Y])
    course = np.degrees(np.arctan2(state[:, VX], state[:, VY]))
    owner = np.repeat(np.arange(len(movements)), movements.tracks.lengths)
    # Where the input has no altitudes, the level that stood in for them is not a result.
    flat = np.nan if np.isnan(movements.reported.state[:, Z]).all() else 0
    numbers = {
        "timestamp": movements.tracks.time_s,
        "latitude": latitude.round(6),
        "longitude": longitude.round(6),
        "altitude": (state[:, Z] / FT).round() + flat,
        "groundspeed": (np.hypot(state[:, VX], state[:, VY]) / KT).round(1),
        "track": (course + movements.airport.convergence_deg(longitude)).round(1) % 360,
        "vertical_rate": (state[:, VZ] / FT_PER_MIN).round() + flat,
    }
    reports = pl.DataFrame(numbers, nan_to_null=True).with_columns(from_epoch(pl.col("timestamp")))
    reports = reports.hstack(movements.table.select(_TRACK_LABELS)[owner])
    return reports.filter(np.hypot(state[:, X], state[:, Y]) <= movements.radius_m)


def _flow_features(study: Analysis) -> list[geojson.Json]:
    facts = study.measures.flows.select("flow", "movement", "runway", "flights", "share")
    rows = {row["flow"]: row for row in facts.iter_rows(named=True)}
    shapes, features = study.flows.shapes, []
    for k, name in enumerate(study.flows.names):
        centre = geojson.line(study.airport, shapes.centres[k])
        corridor = geojson.geometry(study.airport, shapes.corridor(k))
        features.append(geojson.feature(centre, rows[name] | {"kind": "centre_line"}))
        features.append(geojson.feature(corridor, rows[name] | {"kind": "corridor"}))
    return features


def _profiles(study: Analysis) -> pl.DataFrame:
    """Return each flow's centre line in flying order, with its altitudes and speeds."""
    shapes = study.flows.shapes
    steps = np.linalg.norm(np.diff(shapes.centres[:, :, : Y + 1], axis=1), axis=2)
    along_m = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0)))
    latitude, longitude = study.airport.to_degrees(*shapes.centres.reshape(-1, 3).T[: Y + 1])
    columns = {
        "flow": pl.Series(np.repeat(study.flows.names, along_m.shape[1]).tolist(), dtype=pl.String),
        "along_nm": (along_m / NM).ravel().round(2),
        "latitude": latitude.round(6),
        "longitude": longitude.round(6),
    }
    for k, level in enumerate(("p10", "median", "p90")):
        columns[f"altitude_ft_{level}"] = (shapes.altitudes_m[:, :, k] / FT).ravel().round()
        columns[f"speed_kt_{level}"] = (shapes.speeds_ms[:, :, k] / KT).ravel().round()
    return pl.DataFrame(columns)


def _decision(study: Analysis) -> pl.DataFrame:
    graph = study.flows.decision
    flights = study.movements.table.select("flight_id", "flow")[graph["flight"]]
    return flights.hstack(graph.drop("flight").with_columns(pl.col(pl.Float64).round(5)))
