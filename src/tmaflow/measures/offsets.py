"""How far flights are from a flow's centre line, and from its corridor."""

import math

import numpy as np
import polars as pl
import shapely

from tmaflow.flows.shapes import Shapes
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.geometry import nearest_on_step
from tmaflow.support.kernels import kernel
from tmaflow.support.threads import in_batches, parallel_map
from tmaflow.tracks import VX, VY, Tracks, X, Y, Z, first_of_each_step
from tmaflow.units import FT, NM

_SPACING_M = 1500.0  # a flight is compared with the line this often along its way
_ALONGSIDE_M = 3 * NM  # heights are compared only where the two are this near, going one way
_CHECKED_EVERY_S = 15  # against the corridor
_EDGE_M = 0.1 * NM  # a corridor is drawn no more exactly than this, in a turn or at the circle


def offsets_from_lines(tracks: Tracks, lines: Floats, line: Ints) -> pl.DataFrame:
    """Compare each flight with its `line`, if it has one. `lines` is (lines, points, xyz)."""
    lines = np.ascontiguousarray(lines[:, :, : Z + 1].swapaxes(1, 2), np.float32)
    flights, line = np.flatnonzero(line >= 0), line.astype(np.int64)
    found = np.full((len(line), 3), np.nan)

    def compare(start: int, stop: int) -> None:
        _offsets(tracks.offsets, tracks.state, lines, flights[start:stop], line, found)

    in_batches(compare, len(flights))
    names = ["mean_offset_nm", "max_offset_nm", "height_offset_ft"]
    return pl.DataFrame(found / (NM, NM, FT), names, orient="row").fill_nan(None)


def against_corridors(tracks: Tracks, shapes: Shapes, flow: Ints, outlier: Bools) -> pl.DataFrame:
    """Return whether each flight stayed `in_corridor` of its `flow` all the way and, for each
    `outlier`, the furthest that it went outside."""
    left, outside_m = np.full((2, len(flow)), np.nan)

    def compare(k: int) -> None:
        rows = np.flatnonzero(flow == k)
        members, corridor = tracks.take(rows), shapes.corridor(k)
        checked = first_of_each_step(members.time_s, _CHECKED_EVERY_S)
        flight, (x, y) = rows[members.flight[checked]], members.state[checked, : Y + 1].T
        out = ~shapely.contains_xy(corridor.buffer(_EDGE_M, 2), x, y)
        out &= np.hypot(x, y) < shapes.radius_m
        left[rows], outside_m[rows[outlier[rows]]] = np.isin(rows, flight[out]), 0
        out &= outlier[flight]
        apart_m = shapely.distance(corridor, shapely.points(x[out], y[out]))
        np.maximum.at(outside_m, flight[out], apart_m)

    drawn = np.flatnonzero(np.isfinite(shapes.sides_m).all(axis=(1, 2)))
    parallel_map(compare, np.intersect1d(flow, drawn).tolist())
    table = pl.DataFrame({"in_corridor": left, "outside_nm": outside_m / NM}).fill_nan(None)
    return table.with_columns(pl.col("in_corridor") == 0)


@kernel
def _offsets(
    offsets: Ints, state: Floats, lines: Floats, flights: Ints, chosen: Ints, found: Floats
) -> None:
    """`lines` is (lines, xyz, points), so that all the steps of one are measured at once."""
    squares = np.empty(lines.shape[2] - 1, np.float32)
    for flight in flights:
        line, first, stop = lines[chosen[flight]], offsets[flight], offsets[flight + 1]
        step_m = flown_m = alongside_m = apart = above = offset_m = farthest_m = 0.0
        for i in range(first, stop):
            x, y = state[i, X], state[i, Y]
            if i > first:
                step_m += math.sqrt((x - state[i - 1, X]) ** 2 + (y - state[i - 1, Y]) ** 2)
            if step_m < _SPACING_M and first < i < stop - 1:
                continue
            for j in range(len(squares)):
                dx, dy = line[X, j + 1] - line[X, j], line[Y, j + 1] - line[Y, j]
                squares[j] = nearest_on_step(x - line[X, j], y - line[Y, j], dx, dy)[0]
            k, least = 0, squares[0]
            for j in range(len(squares)):
                if squares[j] < least:
                    k, least = j, squares[j]
            before_m, offset_m = offset_m, math.sqrt(least)
            flown_m, apart = flown_m + step_m, apart + step_m * (before_m + offset_m) / 2
            farthest_m = max(farthest_m, offset_m)
            dx, dy = line[X, k + 1] - line[X, k], line[Y, k + 1] - line[Y, k]
            if offset_m < _ALONGSIDE_M and dx * state[i, VX] + dy * state[i, VY] > 0:
                along = nearest_on_step(x - line[X, k], y - line[Y, k], dx, dy)[1]
                height_m = line[Z, k] + along * (line[Z, k + 1] - line[Z, k])
                alongside_m, above = alongside_m + step_m, above + step_m * (state[i, Z] - height_m)
            step_m = 0.0
        found[flight, 0], found[flight, 1] = apart / flown_m, farthest_m
        found[flight, 2] = above / alongside_m
