"""Dynamic time warping, vectorised across pairs: one track against many laid side by side."""

from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import ArrayLike

from tmaflow.errors import InputError
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.kernels import DEBUGGING, inner, kernel
from tmaflow.support.threads import in_batches

LANES = 64  # a good number of candidates for each track: whole sweeps, with none wasted
_WIDTH = 16  # lanes in a sweep: two AVX2 registers, and tracks that fit the first-level cache
_ROUNDING = 1.001  # a margin, so that no distance is given up on for its last digit

Warp = Callable[[Floats, Floats, Ints], Floats]


def dtw_matrix(tracks: ArrayLike, band: int | None = None) -> Floats:
    """Return the DTW distance between all tracks: the root of the summed squared costs.

    Args:
        tracks: An array of (tracks, points, features).
        band: How many places apart two matched points may be. Any number if left out.

    Returns:
        A square matrix in float32, good to about six digits.

    >>> early, late, higher = [0, 1, 1, 1], [0, 0, 0, 1], [0, 1, 1, 3]
    >>> dtw_matrix([early, late, higher])[0].round().tolist()
    [0.0, 0.0, 2.0]
    """
    series = prepared(tracks)
    out = np.zeros((len(series), len(series)), np.float32)

    def keep(first: int, found: Floats) -> None:
        out[: len(found), first : len(found)] = found
        out[first : len(found), : len(found)] = found.T

    each_pair(series, warper(series, band), keep)
    return out


def each_pair(series: Floats, warp: Warp, keep: Callable[[int, Floats], None]) -> None:
    """Call `keep(first, found)`, in threads, for each block of a matrix's upper triangle.

    `found` holds the columns from `first`, and the rows from the top down to the diagonal.
    """

    def work(start: int, stop: int) -> None:
        for block in range(start, stop):  # the longest blocks first, so that threads end together
            last = len(series) - block * _WIDTH
            first = max(last - _WIDTH, 0)
            keep(first, warp(series[:last], series, np.arange(first, last)[None]))

    in_batches(work, -(-len(series) // _WIDTH), 1)


def dtw_to(tracks: Floats, others: Floats, candidates: Ints, band: int | None = None) -> Floats:
    """Return the distance from each track to those of `others` in its row of `candidates`."""
    series, pool = (np.ascontiguousarray(t, np.float32) for t in (tracks, others))
    out, warp = np.empty(candidates.shape, np.float32), warper(series, band)

    def work(start: int, stop: int) -> None:
        columns = np.ascontiguousarray(candidates[start:stop], np.int64)
        out[start:stop] = warp(series[start:stop], pool, columns)

    in_batches(work, len(series))
    return out


def prepared(tracks: ArrayLike) -> Floats:
    """Return `tracks` as a `warper` takes them."""
    series = np.asarray(tracks, float)
    if series.ndim == 2:
        series = series[:, :, None]
    if series.ndim != 3 or 0 in series.shape[1:] or not np.isfinite(series).all():
        raise InputError("DTW needs finite numbers shaped (tracks, points, features).")
    # Distances ignore a common offset, and float32 should not spend its digits on one.
    middle = series.mean(axis=(0, 1)) if len(series) else 0
    return np.ascontiguousarray(series - middle, np.float32)


def warper(series: Floats, band: int | None = None, within: float = np.inf) -> Warp:
    """Return a function that warps each track against its row of columns, or all against one.

    A distance beyond `within` is given up on, and comes as infinity. The rest are not affected.
    """
    _, points, depth = series.shape
    if band is not None and band < 0:
        raise InputError("A DTW band cannot be negative.")
    rows = next(r for r in (4, 5, 3, 2, 1) if points % r == 0) if band is None else 1
    warp, width = _warp_kernel(depth, rows), points if band is None else band
    return lambda tracks, pool, columns: warp(tracks, pool, columns, width, float(within))


@inner
def _any_within(totals: Floats, row: int, limit: float) -> bool:
    found = False
    for lane in range(_WIDTH):
        found |= totals[row, lane] <= limit
    return found


@cache
def _warp_kernel(depth: int, rows: int) -> Callable[[Floats, Floats, Ints, int, float], Floats]:
    """Compile for one number of features, and of table rows filled in each sweep."""

    def warp(tracks: Floats, pool: Floats, columns: Ints, band: int, within: float) -> Floats:
        points, used = tracks.shape[1], columns.shape[1]
        out = np.empty((len(tracks), used), np.float32)
        others = np.zeros((points * depth, _WIDTH), np.float32)
        above = np.empty((points + 1, _WIDTH), np.float32)  # the last row filled, from column -1
        limit: Any = np.float32((within * _ROUNDING) ** 2)
        for first in range(0, used, _WIDTH):
            lanes = min(_WIDTH, used - first)
            for t in range(len(tracks)):
                for lane in range(lanes if t < len(columns) else 0):
                    other = pool[columns[t, first + lane]].ravel()
                    for k in range(points * depth):
                        others[k, lane] = other[k]
                for j in range(points + 1):
                    for lane in range(_WIDTH):
                        above[j, lane] = np.inf if j else 0
                # Totals only grow, so only the columns from `low` to `live` can lead anywhere.
                low, live = 0, 0 if limit < np.inf else points
                for i in range(0, points, rows):
                    low, high = max(i - band, low), min(i + rows + band, points)
                    end = _sweep(tracks[t, i:], others, above, low, live, high, limit, depth, rows)
                    for lane in range(_WIDTH):
                        above[0, lane] = np.inf
                    if limit < np.inf:
                        live = end
                        while live > low and not _any_within(above, live, limit):
                            live -= 1
                        if live == low:
                            break
                        while not _any_within(above, low + 1, limit):
                            low += 1
                for lane in range(lanes):
                    distance = np.sqrt(above[points, lane])
                    out[t, first + lane] = distance if distance <= within else np.inf
        return out

    # Numba links cached code by name: variants that different runs compiled must not share one.
    warp.__qualname__ += f"_{depth}_{rows}"
    return kernel(warp)


def _typed_sweep(
    _: Any,
    track: Any,
    others: Any,
    above: Any,
    low: Any,
    live: Any,
    high: Any,
    limit: Any,
    depth: Any,
    rows: Any,
) -> Any:
    """Fill `rows` rows of `_WIDTH` tables, from column `low` to `high`, and leave the last above.

    From column `live` on, stop after the first whose cells are all over `limit`. Return the end.

    This is written in LLVM's vectors, which suit any processor, because Numba's own loops would
    store every cell. Here a cell's neighbours stay in registers.
    """
    floats, ints = (ir.VectorType(kind, _WIDTH) for kind in (ir.FloatType(), ir.IntType(32)))
    features, count = depth.literal_value, rows.literal_value

    def generate(context: Any, code: Any, signature: Any, given: Any) -> Any:
        low, live, high, limit = given[3:7]
        track, others, above = (
            context.make_array(kind)(context, code, array).data
            for kind, array in zip(signature.args[:3], given, strict=False)
        )

        def vector(array: Any, row: Any, step: int = 1, offset: int = 0) -> Any:
            at = code.add(code.mul(row, row.type(step)), row.type(offset))
            return code.gep(code.bitcast(array, floats.as_pointer()), [at])

        def in_all_lanes(value: Any) -> Any:
            one = code.insert_element(floats(None), value, ints.element(0))
            return code.shuffle_vector(one, one, ints(None))

        def least(a: Any, b: Any) -> Any:
            # Totals are never negative, so they order as integers, which more units can compare.
            a, b = code.bitcast(a, ints), code.bitcast(b, ints)
            return code.bitcast(code.select(code.icmp_signed("<", a, b), a, b), floats)

        def fused(a: Any, b: Any) -> Any:
            return code.fadd(a, b, flags=["contract"])

        opening = [code.load(vector(above, low), align=4), *[floats([np.inf] * _WIDTH)] * count]
        left = [cgutils.alloca_once_value(code, cell) for cell in opening]  # from the row above
        end = cgutils.alloca_once_value(code, high)
        with cgutils.for_range(code, high, start=low) as loop:
            their_point = [
                code.load(vector(others, loop.index, features, f), align=4) for f in range(features)
            ]
            before = [code.load(cell) for cell in left]
            total = code.load(top := vector(above, loop.index, offset=1), align=4)
            code.store(total, left[0])
            for r in range(count):
                our_point = (cgutils.gep(code, track, r * features + f) for f in range(features))
                gaps = map(
                    code.fsub, their_point, (in_all_lanes(code.load(at)) for at in our_point)
                )
                cost = reduce(fused, [code.fmul(gap, gap, flags=["contract"]) for gap in gaps])
                total = fused(cost, least(least(before[r], total), before[r + 1]))
                code.store(total, left[r + 1])
            code.store(total, top, align=4)
            with code.if_then(code.icmp_signed(">=", loop.index, live)):
                lowest = reduce(least, [code.load(cell) for cell in left[1:]])
                within = code.fcmp_ordered("<=", lowest, in_all_lanes(limit))
                lanes = code.bitcast(within, ir.IntType(_WIDTH))
                with code.if_then(cgutils.is_null(code, lanes)):
                    code.store(code.add(loop.index, high.type(1)), end)
                    loop.do_break()
        return code.load(end)

    column = types.intp
    return column(track, others, above, column, column, column, limit, depth, rows), generate


def _plain_sweep(*given: Any) -> int:
    """What `_typed_sweep` compiles, for a debugger: NUMBA_DISABLE_JIT=1 runs no LLVM."""
    track, others, above, low, _, high, _, depth, rows = given
    for point in track[:rows]:
        before, above[low] = above[low].copy(), np.inf
        for j in range(low, high):
            cost = ((others[j * depth : (j + 1) * depth] - point[:, None]) ** 2).sum(axis=0)
            least, before = np.minimum(before, above[j : j + 2].min(axis=0)), above[j + 1].copy()
            above[j + 1] = cost + least
    return int(high)


_sweep: Any = _plain_sweep if DEBUGGING else intrinsic(prefer_literal=True)(_typed_sweep)
