"""A user's places: points, lines and areas in the airport's plane."""

import re
from collections import Counter
from os import PathLike
from typing import Literal, NamedTuple

import numpy as np
import shapely

from tmaflow.airport import Airport, geojson
from tmaflow.errors import InputError
from tmaflow.support.progress import tell
from tmaflow.units import NM, check_on_earth, parse_distance

Kind = Literal["point", "line", "area"]
Position = str | tuple[float, float]
Source = str | PathLike[str] | geojson.Json

_KINDS: tuple[Kind, ...] = "point", "line", "area"  # by their number of dimensions
_MOST_PLACES = 2000  # inside the radius: each has a row in the report and on the console
_NAMED = 3  # places in one message


class Place(NamedTuple):
    """`shape` is in metres. A flight passes a point if it comes within `within_m` of it."""

    name: str
    kind: Kind
    shape: shapely.Geometry
    within_m: float

    @property
    def bounds_m(self) -> tuple[float, float, float, float]:
        """Return the west, south, east and north of where a flight can pass it."""
        west, south, east, north = self.shape.bounds
        return (
            west - self.within_m,
            south - self.within_m,
            east + self.within_m,
            north + self.within_m,
        )


def find_places(
    near: Position | None, source: Source | None, within: str, airport: Airport, radius_m: float
) -> tuple[Place, ...]:
    """Return the one place `near`, or those of a GeoJSON `source`, that lie inside the radius."""
    if (near is None) == (source is None):
        raise InputError("Give one place with --near LAT,LON, or a GeoJSON file with --places.")
    if (within_m := parse_distance(within)) == 0:
        raise InputError("No flight passes within no distance. Give a --within such as 2km.")
    features = geojson.read(source, airport) if source is not None else [_point(near, airport)]
    places, repeats = dict[str, Place](), Counter[str]()
    for number, (name, shape) in enumerate(features, 1):
        for part in _parts(shape):
            kind = _KINDS[shapely.get_dimensions(part)]
            first = label = name or f"{kind} {number}"
            while label in places:
                repeats[first] += 1
                label = f"{first} ({repeats[first] + 1})"
            places[label] = Place(label, kind, part, within_m if kind == "point" else 0.0)
    return _inside(list(places.values()), airport, radius_m)


def _point(near: Position | None, airport: Airport) -> geojson.Feature:
    try:
        numbers = re.split(r"\s*,\s*", near) if isinstance(near, str) else near
        latitude, longitude = map(float, numbers or ())
    except (ValueError, TypeError):
        raise InputError(
            f"{near!r} is not a position. Give LAT,LON in degrees, such as 48.97,2.40."
        ) from None
    check_on_earth(latitude, longitude)
    x_m, y_m = airport.to_plane(np.array(latitude), np.array(longitude))
    return geojson.Feature(f"{latitude},{longitude}", shapely.Point(x_m, y_m))


def _parts(shape: shapely.Geometry) -> list[shapely.Geometry]:
    """Take apart what is several places. An area or a line in several pieces is still one."""
    if shape.geom_type not in ("MultiPoint", "GeometryCollection"):
        return [] if shape.is_empty else [shape]
    return [part for each in shapely.get_parts(shape) for part in _parts(each)]


def _inside(places: list[Place], airport: Airport, radius_m: float) -> tuple[Place, ...]:
    study = f"the study, which reaches {radius_m / NM:.3g} NM from {airport.code}"
    away_m = shapely.distance([place.shape for place in places], shapely.Point(0, 0))
    inside = [place for place, m in zip(places, away_m, strict=True) if m <= radius_m]
    if not inside:
        nearest = int(np.nan_to_num(away_m, nan=np.inf).argmin())
        raise InputError(
            f"{places[nearest].name} is {away_m[nearest] / NM:,.0f} NM out, outside {study}. Check "
            "that latitude and longitude are not swapped, or mine again with a larger --radius."
        )
    if len(inside) > _MOST_PLACES:
        raise InputError(
            f"There are {len(inside):,} places in {study}, and the limit is {_MOST_PLACES:,}. "
            "Ask about fewer at a time, or draw an area around them."
        )
    if outside := [place for place, m in zip(places, away_m, strict=True) if not m <= radius_m]:
        tell(f"Left out, as outside {study}: {_listed(outside)}.")
    if cut := [place for place in inside if _reach_m(place) > radius_m]:
        tell(f"Passes are counted only inside {study}, and this goes beyond it: {_listed(cut)}.")
    return tuple(inside)


def _reach_m(place: Place) -> float:
    return float(np.hypot(*shapely.get_coordinates(place.shape).T).max() + place.within_m)


def _listed(places: list[Place]) -> str:
    more = f" and {len(places) - _NAMED:,} more" if len(places) > _NAMED else ""
    return ", ".join(place.name for place in places[:_NAMED]) + more
