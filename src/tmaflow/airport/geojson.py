"""Shapes in an airport's plane as GeoJSON, by RFC 7946."""

import json
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely.affinity import translate
from shapely.errors import ShapelyError

from tmaflow.airport import Airport
from tmaflow.errors import InputError
from tmaflow.support.arrays import Floats

Json = dict[str, Any]

_MOST_MB = 64  # a country's boundaries in full detail; a file is read whole
_NAME_KEYS = ("name", "title", "label", "ident", "id")


class Feature(NamedTuple):
    """A user's point, line or area in the airport's plane, in metres."""

    name: str | None
    shape: shapely.Geometry


def read(source: str | PathLike[str] | Json, airport: Airport) -> list[Feature]:
    """Return the features of a GeoJSON file or dictionary, `source`, around an `airport`."""
    label = "The GeoJSON" if isinstance(source, dict) else str(source)
    try:
        found = _features(source if isinstance(source, dict) else _document(Path(source)))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{label} cannot be read: {error.strerror}.") from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, ShapelyError) as e:
        cause = f"it lacks {e}" if isinstance(e, KeyError) else str(e).strip()
        raise InputError(
            f"{label} is not valid GeoJSON ({cause}). Export it again as GeoJSON."
        ) from None
    if not found:
        raise InputError(f"{label} has no point, line or area.")
    if not (np.abs(shapely.get_coordinates([shape for _, shape in found])) <= (360, 90)).all():
        raise InputError(
            f"{label} has positions that are not degrees of longitude and then latitude. "
            "Export it in WGS 84 (EPSG:4326)."
        )

    def in_plane(degrees: Floats) -> Floats:
        return np.column_stack(airport.to_plane(degrees[:, 1], degrees[:, 0]))

    # An outline drawn by hand often crosses itself.
    return [Feature(n, shapely.make_valid(shapely.transform(s, in_plane))) for n, s in found]


def _document(path: Path) -> Any:
    if path.stat().st_size > _MOST_MB << 20:
        raise InputError(f"{path} is over {_MOST_MB} MB. Cut it down to the airport's area.")
    return json.loads(path.read_bytes())


def _features(document: Json) -> list[Feature]:
    """Return what a collection, a feature or a bare geometry holds, still in degrees."""
    if document["type"] == "FeatureCollection":
        return [found for each in document["features"] for found in _features(each)]
    outline = document["geometry"] if document["type"] == "Feature" else document
    if outline is None or (shape := shapely.geometry.shape(outline)).is_empty:
        return []
    known = {key.lower(): value for key, value in (document.get("properties") or {}).items()}
    names = (str(known[key]) for key in _NAME_KEYS if known.get(key) not in (None, ""))
    return [Feature(next(names, None), shape)]


def line(airport: Airport, xy_m: Floats) -> Json:
    """Return the geometry of a line through these points."""
    return geometry(airport, shapely.LineString(xy_m[:, :2]))


def geometry(airport: Airport, shape: shapely.Geometry) -> Json:
    """Return a line or an area in degrees, cut at the antimeridian, outer rings anticlockwise."""

    def in_degrees(xy_m: Floats) -> Floats:
        latitude, longitude = airport.to_degrees(xy_m[:, 0], xy_m[:, 1])
        unbroken = airport.longitude + airport.east_deg(longitude)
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
