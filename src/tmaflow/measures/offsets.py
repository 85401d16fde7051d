"""How far flights are from a flow's centre line."""

import math

import numpy as np
import polars as pl

from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.geometry import nearest_on_step
from tmaflow.support.kernels import kernel
from tmaflow.support.threads import in_batches
from tmaflow.tracks import VX, VY, Tracks, X, Y, Z
from tmaflow.units import FT, NM

_SPACING_M = 1500.0  # a flight is compared with the line this often along its way
_ALONGSIDE_M = 3 * NM  # heights are compared only where the two are this near, going one way


def offsets_from_lines(tracks: Tracks, lines: Floats, flight: Ints, line: Ints) -> pl.DataFrame:
    """Compare each `flight` with its `line`. `lines` is (lines, points, xyz), in flying order."""
    lines = np.ascontiguousarray(lines[:, :, : Z + 1], np.float32)
    flight, line = np.array(flight, np.int64), np.array(line, np.int64)
    found = np.empty((len(flight), 3))

    def compare(start: int, stop: int) -> None:
        pairs = slice(start, stop)
        _offsets(tracks.offsets, tracks.state, lines, flight[pairs], line[pairs], found[pairs])

    in_batches(compare, len(flight))
    names = ["mean_offset_nm", "max_offset_nm", "height_offset_ft"]
    return pl.DataFrame(found / (NM, NM, FT), names, orient="row").fill_nan(None)


@kernel
def _offsets(
    offsets: Ints, state: Floats, lines: Floats, flights: Ints, chosen: Ints, found: Floats
) -> None:
    for pair in range(len(flights)):
        line, first, stop = lines[chosen[pair]], offsets[flights[pair]], offsets[flights[pair] + 1]
        step_m = flown_m = alongside_m = apart = above = offset_m = farthest_m = 0.0
        for i in range(first, stop):
            x, y = state[i, X], state[i, Y]
            if i > first:
                step_m += math.sqrt((x - state[i - 1, X]) ** 2 + (y - state[i - 1, Y]) ** 2)
            if step_m < _SPACING_M and first < i < stop - 1:
                continue
            least, k, along = math.inf, 1, 0.0
            for j in range(1, len(line)):
                dx, dy = line[j, X] - line[j - 1, X], line[j, Y] - line[j - 1, Y]
                px, py = x - line[j - 1, X], y - line[j - 1, Y]
                squared, share = nearest_on_step(px, py, dx, dy)
                if squared < least:
                    least, k, along = squared, j, share
            before_m, offset_m = offset_m, math.sqrt(least)
            flown_m, apart = flown_m + step_m, apart + step_m * (before_m + offset_m) / 2
            farthest_m = max(farthest_m, offset_m)
            dx, dy = line[k, X] - line[k - 1, X], line[k, Y] - line[k - 1, Y]
            if offset_m < _ALONGSIDE_M and dx * state[i, VX] + dy * state[i, VY] > 0:
                height_m = line[k - 1, Z] + along * (line[k, Z] - line[k - 1, Z])
                alongside_m, above = alongside_m + step_m, above + step_m * (state[i, Z] - height_m)
            step_m = 0.0
        found[pair, 0], found[pair, 1] = apart / flown_m, farthest_m
        found[pair, 2] = above / alongside_m
