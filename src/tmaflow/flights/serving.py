"""Which airport a flight came from or went to, judged from where its track ends."""

from functools import cache

import numpy as np

from tmaflow.airport import Airport, known_airports, known_positions, on_sphere
from tmaflow.flights.tracks import VX, VY, VZ, X, Y, Z
from tmaflow.support.arrays import Bools, Floats, Ints

GLIDE_GRADIENT, CLIMB_GRADIENT = 0.052, 0.09
PRESSURE_DOUBT_M = 250.0  # pressure altitude against height, for 30 hPa either way

_HIGHEST_END_M = 1500.0  # coverage that ends above this cannot tell one airport from the next
_AIRFIELD_M = 5500.0  # the furthest runway end from a large airport's reference point
_SAME_AIRPORT_M = 1500.0
_SEARCHED_M = 150_000.0


@cache
def airports_around(airport: Airport) -> tuple[Airport, ...]:
    """Return this airport, and then those near it."""
    here = on_sphere(np.array(airport.latitude), np.array(airport.longitude))
    distances = np.linalg.norm(known_positions() - here, axis=1)
    near = np.flatnonzero((distances < _SEARCHED_M) & (distances > _SAME_AIRPORT_M))
    known = known_airports()
    return (airport, *(known[i] for i in near if known[i].code != airport.code))


def airports_served(ends: Floats, on_ground: Bools, landing: bool, airport: Airport) -> Ints:
    """Return, for each track's end, its index in `airports_around`, or -1 for none.

    A track that ends in the air is carried on down its glide path, or back down its climb. The
    airport nearest to where that meets the ground takes it.
    """
    fields = airports_around(airport)
    latitude, longitude, elevation = np.array(
        [(a.latitude, a.longitude, a.elevation_m) for a in fields]
    ).T
    x, y = airport.to_plane(latitude, longitude)
    height = np.nan_to_num(ends[:, Z, None] - elevation)
    gradient, onward = (GLIDE_GRADIENT, 1) if landing else (CLIMB_GRADIENT, -1)
    aloft = ~on_ground[:, None]
    soonest = aloft * np.maximum(height - PRESSURE_DOUBT_M, 0) / gradient * 0.6
    latest = np.maximum(height + PRESSURE_DOUBT_M / 2, 0) / gradient * 1.2
    latest = np.where(aloft, latest, np.minimum(latest, _AIRFIELD_M))  # a minute before taxiing

    course = np.arctan2(ends[:, VX, None], ends[:, VY, None])
    east, north = x - ends[:, X, None], y - ends[:, Y, None]
    ahead = onward * (east * np.sin(course) + north * np.cos(course))
    aside = east * np.cos(course) - north * np.sin(course)
    miss = np.hypot(ahead - np.clip(ahead, soonest, latest), aside)

    towards_ground = onward * ends[:, VZ, None] < -1.0
    low = (height < 2 * PRESSURE_DOUBT_M) | (towards_ground & (height < _HIGHEST_END_M))
    plausible = (low | ~aloft) & (miss < _AIRFIELD_M + 0.3 * soonest)
    # A strip or heliport lies under many an approach, and takes only what clearly ends there.
    minor = np.array([not a.iata and a is not airport for a in fields])
    miss = np.where(minor, 2 * miss + 1000 + 2 * soonest, miss)
    miss = np.where(plausible, miss, np.inf)
    return np.where(plausible.any(axis=1), miss.argmin(axis=1), -1)
