"""The sectors in which streams of arrivals enter the circle of 40 NM."""

import numpy as np
import polars as pl

from tmaflow.support.arrays import Floats
from tmaflow.support.compass import angle_between

SECTORS = pl.Schema({"entry_sector": pl.String(), "from_deg": pl.Int64(), "to_deg": pl.Int64()})

_BLUR_DEG = 4.0  # 3 NM along the circle: routes closer than that are one stream
_SHALLOWEST_DIP = 0.5  # two streams have less than this share of the thinner one between them
_MARGIN_DEG = 10  # a sector reaches this far beyond its flights, and not round to a new stream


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
