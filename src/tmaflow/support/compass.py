"""Bearings, and their names."""

import math

import numpy as np

from tmaflow.support.arrays import Floats

_POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split()  # noqa: SIM905


def bearing_deg(east: float, north: float) -> float:
    """Return the bearing, from 0 to 360, of a place so far `east` and `north`."""
    return math.degrees(math.atan2(east, north)) % 360


def compass_point(bearing: float, points: int = 8) -> str:
    """Return the nearest of 8 or 16 `points` to a `bearing` in degrees."""
    return _POINTS[round(bearing / 360 * points) % points * (16 // points)]


def span_deg(bearings: Floats) -> tuple[float, float]:
    """Return the ends, clockwise, of the narrowest arc that holds all `bearings`."""
    ordered = np.sort(bearings)
    last = int(np.diff(ordered, append=ordered[0] + 360).argmax())
    return float(ordered[(last + 1) % len(ordered)]), float(ordered[last])


def compass_span(ends: tuple[float, float], points: int = 8) -> str:
    """Name the arc between two `ends` by 8 or 16 `points`: `N-NE`, or `NE` if both are that."""
    return "-".join(dict.fromkeys(compass_point(end, points) for end in ends))
