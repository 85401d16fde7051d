"""The data of a report's figures. Its size is bounded, whatever the number of flights."""

import base64
import gzip
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import shapely

from tmaflow.flights.tracks import Z
from tmaflow.support.sampling import evenly
from tmaflow.units import FT, KT, NM
from tmaflow.views import geometry
from tmaflow.views.colours import Look
from tmaflow.views.diagnostics import diagnostics, labels
from tmaflow.views.geometry import Json, in_nm

if TYPE_CHECKING:
    from tmaflow.analysis import Analysis

MOST_TRACKS = 4000
MOST_OUTLIERS = 500
MOST_EVENTS = 100
MOST_SEARCHED = 150_000
_TRACK_POINTS = 120
_USERS = 5
_FLIGHT_COLUMNS = (
    *("flight_id", "callsign", "typecode", "origin", "destination", "movement", "runway"),
    *("status", "reason", "nearest_flow", "duration_s", "distance_nm", "additional_s", "level_s"),
    *("hold_s", "go_arounds"),
)


def figures(study: "Analysis", looks: dict[str, Look]) -> Json:
    """Return everything that the report's scripts draw."""
    table = study.movements.table.select("flight_id").with_row_index("row")
    unusual, sample = _unusual(study), evenly(len(table), MOST_TRACKS)
    listed = pl.concat(own.select("flight_id") for own in unusual.values()).join(table, "flight_id")
    # The sample comes first, and the maps draw only it, or outliers would be overdrawn.
    carried = np.append(sample, np.setdiff1d(listed["row"], sample)).astype(np.int64)
    track = table[carried].select("flight_id").with_row_index("track")
    flights = study.flights.select(*_FLIGHT_COLUMNS, pl.col("start").dt.epoch("s"))
    flights = flights.join(track, "flight_id", "left", maintain_order="left")
    return {
        "simulated": study.simulated,
        "hasAltitudes": not np.isnan(study.movements.reported.state[:, Z]).all(),
        "chart": {
            "radius": study.settings.radius_m / NM,
            "runways": geometry.runway_ends(study.movements.runways),
            "waypoints": geometry.waypoints(study.chart.waypoints),
        },
        "flows": _flows(study, looks),
        "tracks": geometry.packed(study.movements.tracks.take(carried), _TRACK_POINTS),
        "sample": labels(study, sample),
        "unusual": {
            kind: own.join(flights, "flight_id", maintain_order="left").to_dicts()
            for kind, own in unusual.items()
        },
        "flights": _compressed(flights.tail(MOST_SEARCHED)),
        "use": _use(study),
        "routes": geometry.route_lines(study.model.tree.routes),
        **diagnostics(study, sample),
    }


def _unusual(study: "Analysis") -> dict[str, pl.DataFrame]:
    """Return the ids of the flights that are shown one by one, in their order."""
    flights = study.measures.flights
    outliers = study.measures.outliers.head(0 if study.verdict else MOST_OUTLIERS)
    held = flights.filter(pl.col("holds") > 0).sort("hold_s", descending=True, maintain_order=True)
    return {
        "outliers": outliers.select("flight_id", "rank"),
        "holds": held.head(MOST_EVENTS).select("flight_id"),
        "go_arounds": flights.filter(pl.col("go_arounds") > 0)
        .head(MOST_EVENTS)
        .select("flight_id"),
    }


def _flows(study: "Analysis", looks: dict[str, Look]) -> list[Json]:
    shapes, measures = study.flows.shapes, study.measures
    rows = {row["flow"]: row for row in measures.flows.to_dicts()}
    users = measures.users.group_by("flow", "attribute", maintain_order=True).head(_USERS)
    return [
        {
            **rows[name],
            **looks[name]._asdict(),
            "line": in_nm(shapes.centres[k]),
            "corridor": [
                in_nm(shapely.get_coordinates(ring))
                for ring in shapely.get_rings(shapely.get_parts(shapes.corridor(k)))
            ],
            "altitudes": (shapes.altitudes_m[k] / FT).round().astype(int).T.tolist(),
            "speeds": (shapes.speeds_ms[k] / KT).round().astype(int).T.tolist(),
            "widths": measures.corridors.filter(flow=name).drop("flow").rows(),
            "users": users.filter(flow=name).drop("flow").to_dicts(),
        }
        for k, name in enumerate(study.flows.names)
    ]


def _compressed(flights: pl.DataFrame) -> str:
    """Return a table as JSON columns, which the page unpacks only when someone searches."""
    columns = flights.select(pl.all().implode()).write_ndjson().encode()
    return base64.b64encode(gzip.compress(columns, compresslevel=4, mtime=0)).decode()


def _use(study: "Analysis") -> Json:
    def rows(table: pl.DataFrame, name: str) -> list[Json]:
        counts = table.group_by("movement", name=name).agg(pl.col("flights").sort_by("start"))
        return counts.sort("movement", "name", nulls_last=True).to_dicts()

    measures = study.measures
    return {
        "period": measures.period,
        "starts": measures.configurations["start"].dt.epoch("s").to_list(),
        "configurations": measures.configurations["configuration"].to_list(),
        "runways": rows(measures.runway_use, "runway"),
        "flows": rows(measures.flow_use, "flow"),
    }
