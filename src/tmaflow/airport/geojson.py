"""Shapes in an airport's plane as GeoJSON, by RFC 7946."""

import json
from collections.abc import Iterator
from itertools import accumulate
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.affinity import translate
from shapely.errors import ShapelyError

from tmaflow.airport import Airport
from tmaflow.errors import InputError
from tmaflow.support.arrays import Floats

Json = dict[str, Any]
_Described = tuple[Json, shapely.Geometry]

_MOST_MB = 64  # a country's boundaries in full detail; a file is read whole
_MOST_POSITIONS, _MOST_FEATURES = 2_000_000, 100_000
_MOST_CROSSINGS = 1000  # an outline drawn by hand crosses itself, but not as a scribble does
_EDGES_AT_ONCE = 32
# An edge is straight in degrees, and so curved in the plane: by a metre or two over this length.
_EDGE_DEG, _EDGE_M = 0.05, 5000.0
_TURNS = (-360, 0, 360)
_NAME_KEYS = ("name", "title", "label", "ident", "id")
_MALFORMED = (
    *(ValueError, TypeError, LookupError, AttributeError),
    *(OverflowError, RecursionError, ShapelyError),
)


class Feature(NamedTuple):
    """A user's point, line or area in the airport's plane, in metres."""

    name: str | None
    shape: shapely.Geometry


def read(source: str | PathLike[str] | Json, airport: Airport) -> list[Feature]:
    """Return the features of a GeoJSON file or dictionary, `source`, around an `airport`."""
    found = read_described(source, airport, _EDGE_DEG)
    return [Feature(_name(known), shape) for known, shape in found]


def _name(known: Json) -> str | None:
    name = next((str(known[key]) for key in _NAME_KEYS if known.get(key) not in (None, "")), "")
    return name.encode(errors="replace").decode() or None  # JSON can spell half a letter


def read_described(
    source: str | PathLike[str] | Json, airport: Airport, edge_deg: float = 360
) -> list[_Described]:
    """Return each feature's properties, under names in lower case, and its shape in the plane.

    Points are added along any edge that is longer than `edge_deg`.
    """
    label = "The GeoJSON" if isinstance(source, dict) else str(source)
    try:
        found = _features(source if isinstance(source, dict) else _document(Path(source)), label)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{label} cannot be read: {error.strerror}.") from None
    except _MALFORMED as e:
        cause = f"it lacks {e}" if isinstance(e, KeyError) else str(e).strip()
        raise InputError(
            f"{label} is not valid GeoJSON ({cause}). Export it again as GeoJSON."
        ) from None
    if not found:
        raise InputError(f"{label} has no point, line or area.")
    known, shapes = zip(*found, strict=True)
    if not (np.abs(shapely.get_coordinates(shapes)) <= (360, 90)).all():
        raise InputError(
            f"{label} has positions that are not degrees of longitude and then latitude. "
            "Export it in WGS 84 (EPSG:4326)."
        )
    edged = shapely.segmentize(_sound(np.array(shapes), airport, label), edge_deg)
    in_plane = shapely.transform(edged, lambda x, y: airport.to_plane(y, x), interleaved=False)
    return list(zip(known, _mended(in_plane), strict=True))


def _sound(shapes: NDArray[Any], airport: Airport, label: str) -> NDArray[Any]:
    """Return valid `shapes`, still in degrees, that can be put on the airport's plane."""
    west, _, east, _ = shapely.bounds(shapes).T
    # Not all writers cut a shape at the antimeridian, as they should.
    uncut = (west > -180) & (west < -150) & (east > 150) & (east < 180)
    shapes[uncut] = shapely.transform(shapes[uncut], lambda x, y: (x % 360, y), interleaved=False)
    if shapely.length(shapes).sum() > _MOST_POSITIONS * _EDGE_DEG:
        raise _too_much(label, f"{_MOST_POSITIONS * _EDGE_DEG:,.0f}° of lines and outlines")
    if any(count > _MOST_CROSSINGS for count in accumulate(_self_crossings(shapes))):
        raise InputError(
            f"{label} has outlines that cross themselves over {_MOST_CROSSINGS:,} times, so "
            "they enclose no clear area. Put their corners in order."
        )
    shapes = _mended(shapes)
    # An area that holds the far side of the Earth would be inside out in the plane.
    near_side = shapely.Point(airport.longitude, airport.latitude).buffer(90, cap_style="square")
    for k in np.flatnonzero((shapely.area(shapes) > 0) & (east - west > 180) & ~uncut):
        shapes[k] = shapely.union_all([translate(shapes[k], turn) & near_side for turn in _TURNS])
    return shapes


def _mended(shapes: NDArray[Any]) -> NDArray[Any]:
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure")
    return shapes


def _self_crossings(shapes: NDArray[Any]) -> Iterator[float]:
    """Yield how often outlines cross themselves, a few edges at a time, as the sum may be vast."""
    for shape in shapes[~shapely.is_valid(shapes)]:
        rings = shapely.get_rings(shapely.get_parts(shapely.get_parts(shape)))
        corners, ring = shapely.get_coordinates(rings, return_index=True)
        edges = shapely.linestrings(np.stack([corners[:-1], corners[1:]], 1)[np.diff(ring) == 0])
        tree = shapely.STRtree(edges)
        for start in range(0, len(edges), _EDGES_AT_ONCE):
            yield tree.query(edges[start : start + _EDGES_AT_ONCE], "crosses").shape[1] / 2


def _too_much(label: object, limit: str) -> InputError:
    return InputError(f"{label} is over the limit of {limit}. Cut it down to the airport's area.")


def _document(path: Path) -> Any:
    if path.stat().st_size > _MOST_MB << 20:
        raise _too_much(path, f"{_MOST_MB} MB")
    text = path.read_bytes()
    if text.count(b"[") + text.count(b"{") > _MOST_POSITIONS:
        raise _too_much(path, f"{_MOST_POSITIONS:,} positions")
    return json.loads(text)


def _features(document: Json, label: str) -> list[_Described]:
    """Return what a collection, a feature or a bare geometry holds, still in degrees."""
    if document["type"] == "FeatureCollection":
        if len(document["features"]) > _MOST_FEATURES:
            raise _too_much(label, f"{_MOST_FEATURES:,} features")
        return [found for each in document["features"] for found in _features(each, label)]
    outline = document["geometry"] if document["type"] == "Feature" else document
    if outline is None:
        return []
    if outline["type"] == "MultiPoint" and len(outline["coordinates"]) > _MOST_FEATURES:
        raise _too_much(label, f"{_MOST_FEATURES:,} points")
    if (shape := shapely.geometry.shape(outline)).is_empty:
        return []
    known = {key.lower(): value for key, value in (document.get("properties") or {}).items()}
    return [(known, shape)]


def line(airport: Airport, xy_m: Floats) -> Json:
    """Return the geometry of a line through these points."""
    return geometry(airport, shapely.LineString(xy_m[:, :2]))


def geometry(airport: Airport, shape: shapely.Geometry) -> Json:
    """Return a line or an area in degrees, cut at the antimeridian, outer rings anticlockwise."""

    def in_degrees(xy_m: Floats) -> Floats:
        latitude, longitude = airport.to_degrees(xy_m[:, 0], xy_m[:, 1])
        unbroken = airport.longitude + airport.east_deg(longitude)
        return np.column_stack([unbroken, latitude])

    shape = shapely.transform(shapely.segmentize(shape, _EDGE_M), in_degrees)
    west, _, east, _ = shape.bounds
    if west < -180 or east > 180:
        sides = [translate(shape, turn) & shapely.box(-180, -90, 180, 90) for turn in _TURNS]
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
