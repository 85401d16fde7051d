"""Where and when arrivals enter the circle of 40 NM, and the sectors that their streams make."""

import math

import numpy as np
import polars as pl

from tmaflow.flights.movements import Movements
from tmaflow.measures.whole_flights import for_whole_flights
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.compass import angle_between
from tmaflow.support.kernels import kernel
from tmaflow.tracking.tracks import X, Y
from tmaflow.units import NM

SECTORS = pl.Schema({"entry_sector": pl.String(), "from_deg": pl.Int64(), "to_deg": pl.Int64()})

_CIRCLE_M = 40 * NM - 10  # a track cut at that radius ends just inside it, and has still entered
_BLUR_DEG = 4.0  # 3 NM along the circle: routes closer than that are one stream
_SHALLOWEST_DIP = 0.5  # two streams have less than this share of the thinner one between them
_MARGIN_DEG = 10  # a sector reaches this far beyond its flights, and not round to a new stream


def find_entries(movements: Movements) -> pl.DataFrame:
    """Return `entry_s` and `entry_deg` of each arrival's first entry; null if it was not seen."""
    arriving = movements.arriving
    found = for_whole_flights(lambda flights, rows: _entries(*flights, arriving[rows]), movements)
    return pl.DataFrame({"entry_s": found[:, 0], "entry_deg": found[:, 1]}, nan_to_null=True)


@kernel
def _entries(offsets: Ints, time_s: Floats, state: Floats, arriving: Bools) -> Floats:
    found = np.empty((len(arriving), 2))
    for flight in range(len(arriving)):
        found[flight, 0] = found[flight, 1] = np.nan
        for i in range(offsets[flight], offsets[flight + 1] - 1 if arriving[flight] else 0):
            x, y = float(state[i, X]), float(state[i, Y])
            dx, dy = state[i + 1, X] - x, state[i + 1, Y] - y
            room = _CIRCLE_M**2 - x * x - y * y
            if room > 0 and (x + dx) ** 2 + (y + dy) ** 2 >= _CIRCLE_M**2:
                length, along = dx * dx + dy * dy, x * dx + y * dy
                share = (math.sqrt(along * along + length * room) - along) / length
                found[flight, 0] = -(time_s[i] + share * (time_s[i + 1] - time_s[i]))
                found[flight, 1] = math.degrees(math.atan2(x + share * dx, y + share * dy)) % 360
    return found


def find_sectors(bearings_deg: Floats) -> pl.DataFrame:
    """Return a sector for each stream, clockwise from `from_deg` up to `to_deg`."""
    counts = np.bincount(bearings_deg.astype(int) % 360, minlength=360)
    apart_deg = angle_between(np.arange(360.0)[:, None], np.arange(360.0))
    density = np.exp(-((apart_deg / _BLUR_DEG) ** 2) / 2) @ counts
    dips = np.flatnonzero((density <= np.roll(density, 1)) & (density < np.roll(density, -1)))
    while len(dips) > 1:
        peaks = np.maximum.reduceat(np.roll(density, -dips[0]), dips - dips[0])
        depths = density[dips] / np.minimum(peaks, np.roll(peaks, 1))
        if depths.max() < _SHALLOWEST_DIP:
            break
        dips = np.delete(dips, depths.argmax())
    sectors = []
    for start, stop in zip(dips, np.append(dips[1:], dips[:1] + 360), strict=True):
        used = start + np.flatnonzero(counts[np.arange(start, stop) % 360])
        if len(used):
            first = max(start, used[0] - _MARGIN_DEG) % 360
            last = min(stop, used[-1] + 1 + _MARGIN_DEG) % 360
            sectors.append((f"{first:03d} to {last:03d}", int(first), int(last)))
    return pl.DataFrame(sectors, SECTORS, orient="row").sort("from_deg")


def sector_of(bearing_deg: pl.Expr, sectors: pl.DataFrame) -> pl.Expr:
    """Return the name of the sector that holds each bearing, or null."""
    names = {
        (first + k) % 360: name
        for name, first, last in sectors.iter_rows()
        for k in range((last - first) % 360 or 360)
    }
    degree = bearing_deg.floor().cast(pl.Int64) % 360
    return degree.replace_strict(names, default=None, return_dtype=pl.String)
