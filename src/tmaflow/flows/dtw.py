"""Dynamic time warping, vectorised across pairs: one track against many laid side by side."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from tmaflow.compiled import Floats, Ints, fused_kernel, in_threads
from tmaflow.errors import InputError

LANES = 64
_FAR = np.float32(1e30)  # not infinity, which fast arithmetic may not meet


def dtw_matrix(tracks: ArrayLike, band: int | None = None) -> Floats:
    """Return the DTW distance, the root of the summed squared costs, between all tracks.

    `tracks` is (n, points, features). With `band`, matched points are at most that far apart in
    order. The arithmetic is float32, good to about six digits.
    """
    series = _prepared(tracks)
    count, warp = len(series), _warper(series, band)
    out = np.zeros((count, count), np.float32)

    def work(start: int, stop: int) -> None:
        for block in range(start, stop):  # the longest blocks first, so that threads end together
            last = count - block * LANES
            columns = np.arange(max(last - LANES, 0), last)
            found = warp(series[:last], series, columns[None])
            out[:last, columns[0] : last] = found
            out[columns[0] : last, :last] = found.T

    in_threads(work, -(-count // LANES), 1)
    return out


def dtw_to(tracks: Floats, others: Floats, candidates: Ints, band: int | None = None) -> Floats:
    """Return the distance from each track to those of `others` in its row of `candidates`."""
    series, pool = (np.ascontiguousarray(t, np.float32) for t in (tracks, others))
    out, warp = np.empty(candidates.shape, np.float32), _warper(series, band)

    def work(start: int, stop: int) -> None:
        for low in range(0, candidates.shape[1], LANES):
            columns = np.ascontiguousarray(candidates[start:stop, low : low + LANES], np.int64)
            out[start:stop, low : low + LANES] = warp(series[start:stop], pool, columns)

    in_threads(work, len(series), 256)
    return out


def _prepared(tracks: ArrayLike) -> Floats:
    series = np.asarray(tracks, float)
    if series.ndim == 2:
        series = series[:, :, None]
    if series.ndim != 3 or 0 in series.shape[1:] or not np.isfinite(series).all():
        raise InputError("DTW needs finite numbers shaped (tracks, points, features).")
    # Distances ignore a common offset, and float32 should not spend its digits on one.
    middle = series.mean(axis=(0, 1)) if len(series) else 0
    return np.ascontiguousarray(series - middle, np.float32)


def _warper(series: Floats, band: int | None) -> Callable[[Floats, Floats, Ints], Floats]:
    """Return a function that warps each track against its row of columns, or all against one."""
    _, points, depth = series.shape
    if band is not None and band < 0:
        raise InputError("A DTW band cannot be negative.")
    rows = next(r for r in (4, 5, 3, 2, 1) if points % r == 0) if band is None else 1
    warp = _warp_kernel(depth, rows)
    return lambda tracks, pool, columns: warp(
        tracks, pool, columns, points if band is None else band
    )


@cache
def _warp_kernel(depth: int, rows: int) -> Callable[[Floats, Floats, Ints, int], Floats]:
    """Compile for one number of features, and of table rows filled in each sweep.

    With both constant the two inner loops unroll, the loop over lanes becomes vector
    instructions, and a cell's neighbours are mostly still in registers.
    """

    @fused_kernel
    def warp(tracks: Floats, pool: Floats, columns: Ints, band: int) -> Floats:
        points, used = tracks.shape[1], columns.shape[1]
        out = np.empty((len(tracks), used), np.float32)
        lanes = np.zeros(points * depth * LANES, np.float32)
        above = np.empty(points * LANES, np.float32)  # the last row filled
        left = np.empty((rows + 1) * LANES, np.float32)  # the last column, from the row above
        for t in range(len(tracks)):
            if t < len(columns):
                for lane in range(used):
                    other = pool[columns[t, lane]].ravel()
                    for k in range(points * depth):
                        lanes[k * LANES + lane] = other[k]
            for cell in range(len(above)):
                above[cell] = _FAR
            for i in range(0, points, rows):
                low, high = max(i - band, 0), min(i + rows + band, points)
                own = tracks[t, i : i + rows].ravel()
                for cell in range(len(left)):
                    left[cell] = _FAR
                for lane in range(LANES):
                    left[lane] = 0 if i == 0 else above[(low - 1) * LANES + lane] if low else _FAR
                for j in range(low, high):
                    at, column = np.uint64(j * LANES), np.uint64(j * depth * LANES)
                    for lane in range(np.uint64(LANES)):
                        corner, total = left[lane], above[at + lane]
                        left[lane] = total
                        for r in range(rows):
                            beside = left[np.uint64((r + 1) * LANES) + lane]
                            cost = np.float32(0)
                            for f in range(depth):
                                gap = (
                                    own[r * depth + f] - lanes[column + np.uint64(f * LANES) + lane]
                                )
                                cost += gap * gap
                            total = cost + min(min(corner, beside), total)
                            left[np.uint64((r + 1) * LANES) + lane], corner = total, beside
                        above[at + lane] = total
            for lane in range(used):
                out[t, lane] = np.sqrt(above[(points - 1) * LANES + lane])
        return out

    return warp
