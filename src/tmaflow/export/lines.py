"""Flows and routes for other programs: as GeoJSON, as KML with heights, and as a table."""

from pathlib import Path

import numpy as np
import polars as pl

from tmaflow.airport import geojson
from tmaflow.analysis import Analysis
from tmaflow.export import kml
from tmaflow.support.geometry import along_m
from tmaflow.tracks import Y
from tmaflow.units import FT, KT, NM

_FLOW_FACTS = "flow", "family", "movement", "runway", "flights", "share"


def write_lines(study: Analysis, folder: Path) -> None:
    """Write flows.geojson, routes.geojson, flows.kml and routes.kml."""
    marks = {"simulated": study.simulated}
    place = "Simulated" if study.simulated else study.airport.code
    for name, (features, lines) in {"flows": _flows(study), "routes": _routes(study)}.items():
        marked = [geojson.feature(f["geometry"], f["properties"] | marks) for f in features]
        geojson.write(marked, folder / f"{name}.geojson")
        path = folder / f"{name}.kml"
        kml.write(f"{place} {name}", lines, study.airport, study.has_altitudes, path)


def _flows(study: Analysis) -> tuple[list[geojson.Json], list[kml.Line]]:
    rows = {row["flow"]: row for row in study.measures.flows.select(_FLOW_FACTS).to_dicts()}
    shapes, features, lines = study.flows.shapes, [], []
    for k, name in enumerate(study.flows.names):
        facts = rows[name]
        centre = geojson.line(study.airport, shapes.centres[k])
        corridor = geojson.geometry(study.airport, shapes.corridor(k))
        features.append(geojson.feature(centre, facts | {"kind": "centre_line"}))
        features.append(geojson.feature(corridor, facts | {"kind": "corridor"}))
        lines.append(kml.Line(name, facts["movement"], facts["family"], shapes.centres[k], facts))
    return features, lines


def _routes(study: Analysis) -> tuple[list[geojson.Json], list[kml.Line]]:
    routes, lines = study.model.tree.routes, []
    features = routes.features(study.airport)
    for k, facts in enumerate(feature["properties"] for feature in features):
        name, movement = facts["name"], facts["movement"]
        lines.append(kml.Line(name, movement, f"{movement.capitalize()}s", routes.line(k), facts))
    return features, lines


def profiles(study: Analysis) -> pl.DataFrame:
    """Return each flow's centre line in flying order, with its altitudes and speeds."""
    shapes = study.flows.shapes
    flown_m = along_m(shapes.centres)
    latitude, longitude = study.airport.to_degrees(*shapes.centres.reshape(-1, 3).T[: Y + 1])
    columns = {
        "flow": pl.Series(np.repeat(study.flows.names, flown_m.shape[1]).tolist(), dtype=pl.String),
        "along_nm": (flown_m / NM).ravel().round(2),
        "latitude": latitude.round(6),
        "longitude": longitude.round(6),
    }
    for k, level in enumerate(("p10", "median", "p90")):
        columns[f"altitude_ft_{level}"] = (shapes.altitudes_m[:, :, k] / FT).ravel().round()
        columns[f"speed_kt_{level}"] = (shapes.speeds_ms[:, :, k] / KT).ravel().round()
    families = study.measures.flows.select("flow", "family")
    return pl.DataFrame(columns).join(families, "flow", "left", maintain_order="left")
