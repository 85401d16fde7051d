"""Bearings, and their names."""

import math

_POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split()  # noqa: SIM905


def bearing_deg(east: float, north: float) -> float:
    """Return the bearing, from 0 to 360, of a place so far `east` and `north`."""
    return math.degrees(math.atan2(east, north)) % 360


def compass_point(bearing: float, points: int = 8) -> str:
    """Return the nearest of 8 or 16 `points` to a `bearing` in degrees."""
    return _POINTS[round(bearing / 360 * points) % points * (16 // points)]
