"""Bearings, and their names."""

import math

import numpy as np

from tmaflow.support.arrays import Floats, Ints

SECTORS = 72  # in which beliefs about a direction are held
_POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split()  # noqa: SIM905


def bearing_deg(east: float, north: float) -> float:
    """Return the bearing, from 0 to 360, of a place so far `east` and `north`."""
    return math.degrees(math.atan2(east, north)) % 360


def bearings_deg(east: Floats, north: Floats) -> Floats:
    """Return `bearing_deg` of many places, `east` and `north`."""
    return np.asarray(np.degrees(np.arctan2(east, north, dtype=float)) % 360)


def signed_deg(degrees: Floats) -> Floats:
    """Return angles in `degrees` as the shorter way round, from -180 to 180."""
    return np.asarray(degrees - 360 * np.floor(degrees / 360 + 0.5))  # `%` takes ten times as long


def angle_between(a_deg: Floats | float, b_deg: Floats | float, period: float = 360) -> Floats:
    """Return the smaller angle between two courses, or with a period of 180, two axes."""
    return np.asarray(np.abs((a_deg - b_deg + period / 2) % period - period / 2))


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


def sector(direction_deg: Floats) -> Ints:
    """Return the sector of the compass in which each direction lies."""
    return np.asarray(np.rint(direction_deg * SECTORS / 360).astype(np.int64) % SECTORS)


def sector_spread(width_deg: float) -> Floats:
    """Return how much a direction in one sector says of each other: 1 for its own, heavy-tailed."""
    apart = np.arange(SECTORS)[:, None] - np.arange(SECTORS)
    angle_deg = signed_deg(apart * 360 / SECTORS)
    return np.asarray((1 + (angle_deg / width_deg) ** 2 / 3) ** -2, np.float32)


def mean_direction(weights: Floats) -> Floats:
    """Return east and north of the mean of unit vectors, given a row of weights by sector."""
    angle = np.arange(SECTORS) * 2 * np.pi / SECTORS
    # Not a matrix product, whose last digit depends on how many rows are asked at once.
    sums = [(weights * part.astype(np.float32)).sum(-1) for part in (np.sin(angle), np.cos(angle))]
    return np.asarray(np.stack(sums, axis=-1) / (weights.sum(-1, keepdims=True) + 1e-9))
