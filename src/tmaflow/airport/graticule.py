"""Degrees for millions of positions. The projection's own inverse takes five times as long."""

from functools import lru_cache

import numpy as np

from tmaflow.airport import Airport
from tmaflow.support.arrays import Floats
from tmaflow.support.kernels import kernel

_CELLS = 256  # a side. Over 80 NM, interpolation then errs by about a centimetre


def to_degrees(airport: Airport, reach_m: float, x_m: Floats, y_m: Floats) -> tuple[Floats, Floats]:
    """Return latitude and longitude, to six decimals, of places within `reach_m` of an airport."""
    column, row = ((np.asarray(m, float) / reach_m + 1) * (_CELLS / 2) for m in (x_m, y_m))
    latitude, east = _bilinear(_graticule(airport, reach_m), column, row)
    longitude = airport.longitude + east
    return latitude.round(6), (longitude - 360 * np.rint(longitude / 360)).round(6)


@lru_cache(maxsize=4)
def _graticule(airport: Airport, reach_m: float) -> Floats:
    """Return the latitude, and the longitude east of the airport, at the nodes of a grid."""
    axis_m = np.linspace(-reach_m, reach_m, _CELLS + 1)
    latitude, longitude = airport.to_degrees(*np.meshgrid(axis_m, axis_m))
    return np.stack([latitude, airport.east_deg(longitude)], axis=-1)


@kernel
def _bilinear(grid: Floats, column: Floats, row: Floats) -> Floats:
    values = np.empty((2, len(row)))
    for n in range(len(row)):
        i = min(int(row[n]), _CELLS - 1) if row[n] > 0 else 0
        j = min(int(column[n]), _CELLS - 1) if column[n] > 0 else 0
        for k in range(2):
            south = grid[i, j, k] + (column[n] - j) * (grid[i, j + 1, k] - grid[i, j, k])
            north = grid[i + 1, j, k] + (column[n] - j) * (
                grid[i + 1, j + 1, k] - grid[i + 1, j, k]
            )
            values[k, n] = south + (row[n] - i) * (north - south)
    return values
