"""An airport, and the flat plane around it in which everything is measured."""

import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import airportsdata
import numpy as np
import pyproj

from tmaflow.errors import InputError
from tmaflow.support.arrays import Floats
from tmaflow.support.compass import signed_deg
from tmaflow.units import FT, KT, check_on_earth

# Places and elevations from the table of runways, where `airportsdata` disagrees with it.
CORRECTIONS = Path(__file__).with_name("corrections.json")
EARTH_RADIUS_M = 6_371_000.0
_WGS84, _POLE = pyproj.Geod(ellps="WGS84"), 1 - 1e-15
_SAME_AIRPORT_M = 4000.0  # a position on a large airfield is within this of its reference point


@dataclass(frozen=True)
class Airport:
    """The origin of a plane in metres, x to the east and y to the north."""

    code: str
    name: str
    latitude: float
    longitude: float
    elevation_m: float
    iata: str = ""

    def to_plane(self, latitude: Floats, longitude: Floats) -> tuple[Floats, Floats]:
        """Return x and y, as `_projection` would in twice the time."""
        latitude, longitude = np.asarray(latitude, float), np.asarray(longitude, float)
        latitude = np.where(abs(latitude) <= 90, latitude, np.nan)
        sine = np.sin(np.radians(self.latitude)).clip(-_POLE, _POLE)
        # Gauss's conformal sphere, and then the stereographic projection of that.
        power = np.sqrt(1 + _WGS84.es * (1 - sine**2) ** 2 / (1 - _WGS84.es))
        radius_m, up = _WGS84.b / (1 - _WGS84.es * sine**2), sine / power
        north = _isometric(np.sin(np.radians(latitude)).clip(-_POLE, _POLE)) - _isometric(sine)
        north, east = power * north + np.arctanh(up), power * np.radians(self.east_deg(longitude))
        rise, toward, level = np.sinh(north), np.cos(east), np.sqrt(1 - up**2)
        scale_m = 2 * radius_m / (np.sqrt(1 + rise**2) + up * rise + level * toward)
        return np.asarray(scale_m * np.sin(east)), np.asarray(
            scale_m * (level * rise - up * toward)
        )

    def to_degrees(self, x_m: Floats, y_m: Floats) -> tuple[Floats, Floats]:
        """Return latitude and longitude."""
        longitude, latitude = _projection(self.latitude, self.longitude)(x_m, y_m, inverse=True)
        return np.asarray(latitude), np.asarray(longitude)

    def east_deg(self, longitude: Floats) -> Floats:
        """Return how far east of the airport each `longitude` is, across the antimeridian too."""
        return signed_deg(longitude - self.longitude)

    def convergence_deg(self, longitude: Floats) -> Floats:
        """Return what to add to a course in the plane to make it true."""
        return self.east_deg(longitude) * float(np.sin(np.radians(self.latitude)))

    def to_track_deg(self, longitude: Floats, east: Floats, north: Floats) -> Floats:
        """Return the true track of a motion `east` and `north` in the plane, at a `longitude`."""
        return (np.degrees(np.arctan2(east, north)) + self.convergence_deg(longitude)) % 360

    def to_velocity(
        self, longitude: Floats, groundspeed_kt: Floats, track_deg: Floats
    ) -> tuple[Floats, Floats]:
        """Return a reported speed and true track as m/s along x and y."""
        course = np.radians(track_deg - self.convergence_deg(longitude))
        return groundspeed_kt * KT * np.sin(course), groundspeed_kt * KT * np.cos(course)


def _isometric(sine: Floats) -> Floats:
    """Return the isometric latitude, given the sine of the geodetic one."""
    eccentricity = np.sqrt(_WGS84.es)
    return np.asarray(np.arctanh(sine) - eccentricity * np.arctanh(eccentricity * sine))


@cache
def _projection(latitude: float, longitude: float) -> pyproj.Proj:
    # Keeps angles, errs by 1 in 10,000 in scale at 120 km, and is far cheaper than a geodesic.
    return pyproj.Proj(proj="sterea", lat_0=latitude, lon_0=longitude, ellps="WGS84")


@cache
def _database() -> tuple[tuple[Airport, ...], tuple[str, ...]]:
    corrections = json.loads(CORRECTIONS.read_bytes())
    listed = [a | corrections[c] if c in corrections else a for c, a in airportsdata.load().items()]
    airports = tuple(
        Airport(a["icao"], a["name"], a["lat"], a["lon"], a["elevation"] * FT, a["iata"])
        for a in listed
    )
    return airports, tuple(a["tz"] for a in listed)


def known_airports() -> tuple[Airport, ...]:
    """Return every airport of the offline database."""
    return _database()[0]


def known_zones() -> tuple[str, ...]:
    """Return the time zone of each of `known_airports`."""
    return _database()[1]


@cache
def airports_by_code() -> dict[str, Airport]:
    """Return the airports under both their ICAO and IATA codes."""
    airports = known_airports()
    return {a.iata: a for a in airports if a.iata} | {a.code: a for a in airports}


def on_sphere(latitude: Floats, longitude: Floats) -> Floats:
    """Return points in space, in metres, whose distances are those on the ground nearby."""
    north, east = np.radians(latitude), np.radians(longitude)
    axes = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return np.asarray(EARTH_RADIUS_M * np.stack(axes, axis=-1))


@cache
def known_positions() -> Floats:
    """Return `known_airports` on the sphere."""
    return on_sphere(*np.array([(a.latitude, a.longitude) for a in known_airports()]).T)


def distances_to_known_m(latitude: float, longitude: float) -> Floats:
    """Return how far each of `known_airports` is from a `latitude` and `longitude`."""
    here = on_sphere(np.array(latitude), np.array(longitude))
    return np.asarray(np.linalg.norm(known_positions() - here, axis=1))


def find_airport(text: str) -> Airport:
    """Return the airport with this ICAO or IATA code, or the one at `LAT,LON`."""
    number = r"\s*([-+]?\d+(?:\.\d*)?)\s*"
    if position := re.fullmatch(f"{number},{number}", text):
        return _airport_at(float(position[1]), float(position[2]))
    if airport := airports_by_code().get(text.strip().upper()):
        return airport
    raise InputError(
        f"No airport has the code {text!r}. Give an ICAO code (LSZH), an IATA code (ZRH) "
        "or a position in degrees (47.458,8.548)."
    )


def _airport_at(latitude: float, longitude: float) -> Airport:
    check_on_earth(latitude, longitude)
    distances = distances_to_known_m(latitude, longitude)
    nearest = known_airports()[int(distances.argmin())]
    if distances.min() < _SAME_AIRPORT_M:
        return Airport(
            nearest.code, nearest.name, latitude, longitude, nearest.elevation_m, nearest.iata
        )
    # The elevation is unknown here; it is taken from the lowest traffic once that is read.
    label = f"{latitude:g},{longitude:g}"
    return Airport(label, label, latitude, longitude, float("nan"))
