"""What every map of an airport shows under the traffic, and what a page must know of the place."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl
import shapely

from tmaflow.airport import Airport
from tmaflow.airport.basemap import CREDIT, basemap
from tmaflow.airport.geojson import Feature, Json
from tmaflow.airport.local_time import offset_changes, time_zone
from tmaflow.airport.runways import Runway
from tmaflow.runways.airfields import airfields_around
from tmaflow.sources.airlines import ICAO_OF_IATA
from tmaflow.units import NM
from tmaflow.views.geometry import in_nm, outlines

_REACH = 2.5  # radii: a map on a wide screen shows this far to each side
_FINEST_M = 10.0  # of the user's shapes: under a pixel at the greatest zoom


def backdrop(
    airport: Airport,
    radius_m: float,
    runways: Sequence[Runway],
    waypoints: pl.DataFrame | None = None,
    own_map: Sequence[Feature] = (),
    served: Collection[str] = (),
) -> Json:
    """Return the chart of a page's `PlanView`, with the user's `waypoints` and `own_map`.

    It marks the neighbouring airports that airlines can use, and any whose code is `served`.
    """
    reach_m = _REACH * radius_m
    ground, frame = basemap(airport, reach_m), shapely.box(-reach_m, -reach_m, reach_m, reach_m)
    water, rivers = outlines(ground.water)["rings"], outlines(ground.rivers)["lines"]
    towns = zip(_named_points(ground.towns), ground.towns["alone_m"], strict=True)
    near = ((name, (shape & frame).simplify(_FINEST_M)) for name, shape in own_map)
    return {
        "radius": radius_m / NM,
        "timeZone": time_zone(airport),
        "offsets": offset_changes(time_zone(airport)),
        "designators": ICAO_OF_IATA,
        "runways": [_runway(runway) for runway in runways],
        "neighbours": _neighbours(airport, radius_m, runways, served),
        "waypoints": [] if waypoints is None else _named_points(waypoints),
        "water": water,
        "rivers": rivers,
        "towns": [town | {"alone": round(alone_m / NM, 1)} for town, alone_m in towns],
        "own": [named_shape(name, shape) for name, shape in near if not shape.is_empty],
        "credit": CREDIT if water or rivers or len(ground.towns) else "",
    }


def load_ground(airport: Airport, radius_m: float) -> None:
    """Look up what `backdrop` will need of the place. It is remembered."""
    basemap(airport, _REACH * radius_m)
    offset_changes(time_zone(airport))


def named_shape(name: str | None, shape: shapely.Geometry) -> Json:
    """Return a user's `shape` as a map draws it, with a place for its `name`."""
    at = in_nm(shapely.get_coordinates(shape.point_on_surface())[0])
    return {"name": name, "at": at, **outlines(shape)}


def _neighbours(
    airport: Airport, radius_m: float, runways: Sequence[Runway], served: Collection[str]
) -> list[Json]:
    around = airfields_around(airport, radius_m, tuple(runways))
    fields = around.fields
    major = ~fields["minor"] & (fields["stop_runway"] > fields["first_runway"])
    marked = major & (np.hypot(fields["x"], fields["y"]) < radius_m)
    return [
        {"code": each.iata or each.code, "name": each.name, "at": in_nm((field["x"], field["y"]))}
        for each, field, is_marked in zip(around.airports, fields, marked, strict=True)
        if each != airport and (is_marked or each.code in served)
    ]


def _runway(runway: Runway) -> Json:
    ends = (runway.x_m, runway.y_m), (runway.far_x_m, runway.far_y_m)
    return {"name": runway.name, "line": in_nm(ends), "inferred": runway.inferred}


def _named_points(table: pl.DataFrame) -> list[Json]:
    places = in_nm(table.select("x_m", "y_m").to_numpy())
    return [{"name": name, "at": at} for name, at in zip(table["name"], places, strict=True)]
