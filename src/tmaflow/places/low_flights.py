"""How many flights a day pass low over each square of the map."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.kernels import kernel
from tmaflow.tracks import Tracks, X, Y, Z
from tmaflow.units import FT

CEILING_FT = 7000  # above the airport; under it, airspace policy puts noise before fuel

# A flight is heard as overhead across about this width. A wide study takes larger squares.
_CELL_M, _MOST_CELLS_ACROSS = 500.0, 400
_LOOKS_IN_A_CELL = 4  # along a step, so that only a corner of a square can be missed


class LowFlights(NamedTuple):
    """`per_day[row, column]` runs from the south-west, and has the airport at its middle."""

    cell_m: float
    per_day: Floats
    days: float
    ceiling_ft: int = CEILING_FT


def count_low_flights(
    traffic: Iterable[Tracks], elevation_m: float, radius_m: float, days: float
) -> LowFlights:
    """Count each flight once in each square that it crosses under the ceiling."""
    cell_m = max(_CELL_M, 2 * radius_m / _MOST_CELLS_ACROSS)
    across = 2 * math.ceil(radius_m / cell_m)
    counts = np.zeros((across, across), np.int64)
    for offsets, _, state in traffic:
        latest = np.full(counts.shape, -1)
        _count(offsets, state, elevation_m + CEILING_FT * FT, radius_m, cell_m, counts, latest)
    return LowFlights(cell_m, (counts / days).astype(np.float32), days)


@kernel
def _count(
    offsets: Ints,
    state: Floats,
    ceiling_m: float,
    radius_m: float,
    cell_m: float,
    counts: Ints,
    latest: Ints,
) -> None:
    middle = len(counts) // 2
    for flight in range(len(offsets) - 1):
        for i in range(offsets[flight], offsets[flight + 1] - 1):
            if not (state[i, Z] < ceiling_m or state[i + 1, Z] < ceiling_m):
                continue
            dx, dy = state[i + 1, X] - state[i, X], state[i + 1, Y] - state[i, Y]
            looks = 1 + int(_LOOKS_IN_A_CELL * math.sqrt(dx * dx + dy * dy) / cell_m)
            for look in range(looks):
                share = (look + 0.5) / looks
                x, y = state[i, X] + share * dx, state[i, Y] + share * dy
                low = state[i, Z] + share * (state[i + 1, Z] - state[i, Z]) < ceiling_m
                if low and x * x + y * y < radius_m**2:
                    row, column = int(y / cell_m + middle), int(x / cell_m + middle)
                    if latest[row, column] != flight:
                        latest[row, column] = flight
                        counts[row, column] += 1
