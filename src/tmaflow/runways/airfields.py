"""The airfields that an airport's traffic could be using, and their runways, as arrays."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import (
    Airport,
    airports_by_code,
    distances_to_known_m,
    known_airports,
)
from tmaflow.airport.runways import Runway, charted_ends, ends_in_plane, placed
from tmaflow.support.arrays import Records, record

# What a flight plan says, if not the number of a field.
NOT_FILED, FILED_ELSEWHERE = -1, -2

FIELD = record(
    **dict.fromkeys(("x", "y", "elevation_m", "radius_m", "longest_m"), float),
    first_runway=int,
    stop_runway=int,
    minor=bool,
    unused=float,  # from 0 for the busiest field of a recording, to 1
)
# `x` and `y` are the threshold, and `east` and `north` a metre along the runway.
RUNWAY = record(
    **dict.fromkeys(("x", "y", "east", "north", "elevation_m", "length_m", "displaced_m"), float),
    direction=int,  # the same for parallel runways
    inferred=bool,
)

_BEYOND_RADIUS_M = 60_000.0  # a neighbour's approach can begin this far inside the circle's margin
_SAME_AIRPORT_M = 1500.0
_SAME_FIELD_M = 3000.0  # within which a runway is a field's, if their codes do not tell
_AIRLINE_RUNWAY_M = 1500.0
# What is assumed of a field with no charted runway.
_MAJOR_RUNWAY_M, _MINOR_RUNWAY_M = 3000.0, 800.0


class Airfields(NamedTuple):
    """Field 0 is the airport studied, and its runways come first, in their own order."""

    airports: tuple[Airport, ...]
    fields: Records
    runways: Records
    numbers: dict[str, int]  # of the fields, by ICAO code

    def filed(self, code: str | None) -> int:
        """Return the field with this ICAO or IATA code, FILED_ELSEWHERE or NOT_FILED."""
        if (airport := airports_by_code().get(code or "")) is None:
            return NOT_FILED
        return self.numbers.get(airport.code, FILED_ELSEWHERE)


def runways_of(airport: Airport, ends: pl.DataFrame | None = None) -> tuple[Runway, ...]:
    """Return an airport's runways, from a table of runway ends or else the built-in one."""
    return _runways_at(
        airport, airport, _around(airport, charted_ends() if ends is None else ends, 0)
    )


def _around(airport: Airport, ends: pl.DataFrame, reach_m: float) -> pl.DataFrame:
    """Return the runway ends near by, with the `x` and `y` of their middles."""
    north_deg = (reach_m + _BEYOND_RADIUS_M) / 100_000
    ends = ends.filter((pl.col("latitude") - airport.latitude).abs() < north_deg)
    near, far = ends_in_plane(ends, airport)
    x, y = (near + far) / 2
    return ends.with_columns(x=x, y=y).filter(np.hypot(x, y) < reach_m + _BEYOND_RADIUS_M)


def _runways_at(field: Airport, airport: Airport, ends: pl.DataFrame) -> tuple[Runway, ...]:
    x, y = airport.to_plane(np.array(field.latitude), np.array(field.longitude))
    apart_m = np.hypot(ends["x"].to_numpy() - x, ends["y"].to_numpy() - y)
    codes, known = ends["airport"].to_list(), airports_by_code()
    belongs = [
        apart
        < (3 * _SAME_FIELD_M if code in (field.code, None) else _SAME_FIELD_M * (code not in known))
        for code, apart in zip(codes, apart_m.tolist(), strict=True)
    ]
    return placed(ends.filter(belongs), airport, field.elevation_m) if any(belongs) else ()


@lru_cache(maxsize=4)
def _neighbours(airport: Airport, radius_m: float) -> dict[Airport, tuple[Runway, ...]]:
    distances = distances_to_known_m(airport.latitude, airport.longitude)
    near = np.flatnonzero((distances < radius_m + _BEYOND_RADIUS_M) & (distances > _SAME_AIRPORT_M))
    known, ends = known_airports(), _around(airport, charted_ends(), radius_m)
    others = (known[k] for k in near if known[k].code != airport.code)
    return {other: _runways_at(other, airport, ends) for other in others}


@lru_cache(maxsize=4)  # so none may change what it returns
def airfields_around(
    airport: Airport, radius_m: float, its_runways: tuple[Runway, ...]
) -> Airfields:
    """Return an airport with these runways, and its neighbours with their charted ones."""
    everyone = {airport: its_runways} | _neighbours(airport, radius_m)
    fields, runways = [], list[tuple[float, ...]]()
    for field, its in everyone.items():
        first, directions = len(runways), [runway.direction for runway in its]
        for r in its:
            along = (r.far_x_m - r.x_m) / r.length_m, (r.far_y_m - r.y_m) / r.length_m
            sizes = r.elevation_m, r.length_m, r.displaced_m
            runways.append(
                (r.x_m, r.y_m, *along, *sizes, directions.index(r.direction), r.inferred)
            )
        major = field is airport or bool(field.iata)
        if its:
            corners = np.array([(r.x_m, r.y_m, r.far_x_m, r.far_y_m) for r in its]).reshape(-1, 2)
            middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
            extent_m = np.hypot(*(corners - middle).T).max()
            longest_m = max(r.length_m for r in its)
        else:
            middle = np.array(airport.to_plane(np.array(field.latitude), np.array(field.longitude)))
            longest_m = _MAJOR_RUNWAY_M if major else _MINOR_RUNWAY_M
            extent_m = longest_m / 2
        minor = field is not airport and not (major and longest_m >= _AIRLINE_RUNWAY_M)
        elevation_m = np.nan_to_num(field.elevation_m)
        fields.append((*middle, elevation_m, extent_m, longest_m, first, len(runways), minor, 0))
    numbers = {field.code: k for k, field in enumerate(everyone)}
    return Airfields(tuple(everyone), np.array(fields, FIELD), np.array(runways, RUNWAY), numbers)
