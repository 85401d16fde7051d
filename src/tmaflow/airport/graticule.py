"""Degrees for millions of positions. The projection's own inverse takes five times as long."""

from functools import lru_cache

import numpy as np

from tmaflow.airport import Airport
from tmaflow.support.arrays import Floats

_NODES = 128
_BEYOND_M = 80_000.0  # the radius: as far as anything flies in three minutes


@lru_cache(maxsize=4)
def _graticule(airport: Airport, reach_m: float) -> Floats:
    """Return the latitude, and the longitude east of the airport, at the nodes of a grid."""
    axis = np.linspace(-reach_m, reach_m, _NODES)
    latitude, longitude = airport.to_degrees(np.repeat(axis, _NODES), np.tile(axis, _NODES))
    return np.array([latitude, airport.east_deg(longitude)])


def to_degrees(
    airport: Airport, radius_m: float, x_m: Floats, y_m: Floats
) -> tuple[Floats, Floats]:
    """Return latitude and longitude, to about a metre, of places in or near an airport's area."""
    reach_m = radius_m + _BEYOND_M
    across, up = ((value + reach_m) * ((_NODES - 1) / (2 * reach_m)) for value in (x_m, y_m))
    i, j = (np.nan_to_num(value).clip(0, _NODES - 2).astype(np.int64) for value in (across, up))
    across, up, node = across - i, up - j, i * _NODES + j

    def between(values: Floats) -> Floats:
        a, b, c, d = (values.take(node + corner) for corner in (0, 1, _NODES, _NODES + 1))
        left, right = a + up * (b - a), c + up * (d - c)
        return np.asarray(left + across * (right - left))

    latitude, east = map(between, _graticule(airport, reach_m))
    longitude = airport.longitude + east
    return latitude.round(6), (longitude - 360 * np.rint(longitude / 360)).round(6)
