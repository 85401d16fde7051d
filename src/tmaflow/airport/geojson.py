"""Shapes in an airport's plane as GeoJSON, by RFC 7946."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.affinity import translate

from tmaflow.airport import Airport
from tmaflow.support.arrays import Floats

Json = dict[str, Any]


def line(airport: Airport, xy_m: Floats) -> Json:
    """Return the geometry of a line through these points."""
    return geometry(airport, shapely.LineString(xy_m[:, :2]))


def geometry(airport: Airport, shape: shapely.Geometry) -> Json:
    """Return a line or an area in degrees, cut at the antimeridian, outer rings anticlockwise."""

    def in_degrees(xy_m: Floats) -> Floats:
        latitude, longitude = airport.to_degrees(xy_m[:, 0], xy_m[:, 1])
        unbroken = airport.longitude + (longitude - airport.longitude + 180) % 360 - 180
        return np.column_stack([unbroken, latitude])

    shape = shapely.transform(shape, in_degrees)
    west, _, east, _ = shape.bounds
    if west < -180 or east > 180:
        sides = [
            translate(shape, turn) & shapely.box(-180, -90, 180, 90) for turn in (-360, 0, 360)
        ]
        parts = shapely.get_parts(sides)
        parts = parts[shapely.get_dimensions(parts) == shapely.get_dimensions(shape)]
        parts = parts[~shapely.is_empty(parts)]
        shape = shapely.multipolygons(parts) if shape.area else shapely.multilinestrings(parts)
    shape = shapely.transform(shapely.orient_polygons(shape), lambda degrees: degrees.round(6))
    return dict(shapely.geometry.mapping(shape))


def feature(geometry: Json, properties: Json) -> Json:
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def write(features: list[Json], path: Path) -> None:
    """Write a feature collection."""
    collection = {"type": "FeatureCollection", "features": features}
    path.write_text(json.dumps(collection, allow_nan=False, default=str), encoding="utf-8")
