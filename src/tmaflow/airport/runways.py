"""Runways, and the built-in table of their painted names.

The table holds facts from OurAirports (public domain) as of October 2022. It is made by
scripts/runway_table.py.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.support.arrays import Floats
from tmaflow.support.compass import bearing_deg

TABLE = Path(__file__).with_name("runways.parquet")

AIRFIELD_M = 6000.0  # the furthest that a runway end lies from a large airport's reference point
_MAGNETIC_EPOCH = 2025.0  # fixed, so that names do not change with the day of the run


@dataclass(frozen=True)
class Runway:
    """One direction of a strip, in metres in the plane of the airport being studied.

    Attributes:
        name: As painted, such as `01R`.
        x_m, y_m: The landing threshold.
        far_x_m, far_y_m: The other end of the strip.
        elevation_m: Of the threshold.
        displaced_m: The pavement before the threshold, on which a take-off may begin.
        inferred: Found from tracks, since no chart has it. Its name may not be the painted one.
    """

    name: str
    x_m: float
    y_m: float
    far_x_m: float
    far_y_m: float
    elevation_m: float
    displaced_m: float = 0.0
    inferred: bool = False

    @property
    def direction(self) -> str:
        """The name that parallel runways share: `28` for 28L and 28R."""
        return self.name.rstrip("LCR") or self.name

    @property
    def course_deg(self) -> float:
        return bearing_deg(self.far_x_m - self.x_m, self.far_y_m - self.y_m)

    @property
    def length_m(self) -> float:
        """From the threshold to the far end."""
        return math.hypot(self.far_x_m - self.x_m, self.far_y_m - self.y_m)

    def right_m(self, x_m: float, y_m: float) -> float:
        """Return how far a place lies to the right of the extended centre line."""
        course = np.radians(self.course_deg)
        return float((x_m - self.x_m) * np.cos(course) - (y_m - self.y_m) * np.sin(course))


def courses_of(runways: Iterable[Runway]) -> dict[str, float]:
    """Return the course of each direction among these `runways`, in degrees."""
    return {end.direction: end.course_deg for end in runways}


def painted_number(airport: Airport, course_deg: float) -> str:
    """Return the likely number of a runway that no chart has: its magnetic course, in tens."""
    from pygeomag import GeoMag

    model = GeoMag(coefficients_file="wmm/WMM_2025.COF")
    declination_deg = model.calculate(airport.latitude, airport.longitude, 0, _MAGNETIC_EPOCH).d
    return f"{(round((course_deg - declination_deg) / 10) - 1) % 36 + 1:02d}"


@cache
def charted_ends() -> pl.DataFrame:
    """Return the built-in table, in the columns of `sources.landmarks.read_runways`."""
    return pl.read_parquet(TABLE)


def ends_in_plane(ends: pl.DataFrame, airport: Airport) -> tuple[Floats, Floats]:
    """Return x and y, around an `airport`, of each of the runway `ends` and of its far end."""
    degrees = ends.select("latitude", "longitude", "far_latitude", "far_longitude").to_numpy().T
    near, far = (np.array(airport.to_plane(*pair)) for pair in np.split(degrees.astype(float), 2))
    return near, far


def placed(ends: pl.DataFrame, airport: Airport, elevation_m: float) -> tuple[Runway, ...]:
    """Return runway ends in an airport's plane. Those of unknown elevation get `elevation_m`."""
    ends = ends.sort("name", "latitude")
    near, far = ends_in_plane(ends, airport)
    length_m = np.hypot(*(far - near))
    displaced_m = ends["displaced_m"].fill_null(0).to_numpy().clip(0, length_m / 2)
    near += (far - near) * displaced_m / np.maximum(length_m, 1)
    columns = np.vstack([near, far, ends["elevation_m"].fill_null(elevation_m), displaced_m])
    return tuple(
        Runway(name, *values)
        for name, values, long in zip(ends["name"], columns.T.tolist(), length_m > 1, strict=True)
        if long
    )
