"""From trails, where flights have gone off every route, to lines that may become routes."""

import math

import numpy as np

from tmaflow.routes import centroids as c
from tmaflow.routes.centroids import SPACING_M
from tmaflow.routes.lines import LINK_SUPPORT, SHORTEST_KM
from tmaflow.support.arrays import Bools, Floats
from tmaflow.support.kernels import kernel
from tmaflow.tracks import X, Y

_SAME_WAY = 0.7  # a cosine
_MOST_IDLE = 3  # steps that meet nothing new: the line has come round on itself
_MOST_KM = 1000  # of a line: across the largest area
_ABEAM_SIGMAS = 1.5  # to each side, where trails are of this line and not of its neighbour


class Tracer:
    """Strings well-flown trails together. `used` marks those that have become part of a line."""

    def __init__(self, trails: Floats, support: Floats) -> None:
        self.used: Bools = np.zeros(len(trails), dtype=bool)
        rows = np.flatnonzero((support >= LINK_SUPPORT) & (trails[:, c.FLIGHTS] > 1))
        self._rows = rows[np.argsort(-trails[rows, c.WEIGHT], kind="stable")]
        self._trails, self._support = trails[self._rows], support[self._rows]
        self._free = np.ones(len(rows), dtype=bool)

    def extended(self, line: Floats, backwards: bool, forwards: bool) -> Floats:
        """Return a line with the trails that lead to it, or on from it."""
        usable = self._free.copy()
        behind, ahead = (
            _walk(self._trails, usable, self._free, tip.copy(), way) if wanted else line[:0]
            for tip, way, wanted in ((line[0], -1, backwards), (line[-1], 1, forwards))
        )
        if len(behind) + len(line) + len(ahead) >= SHORTEST_KM:
            self.used[self._rows[usable & ~self._free]] = True
        return np.vstack([behind[::-1], line, ahead])

    def new_lines(self) -> list[Floats]:
        """Return the lines that the remaining trails make, the busiest first."""
        seeds = (seed for seed in np.flatnonzero(self._support >= 1) if self._free[seed])
        lines = (self.extended(self._trails[seed : seed + 1], True, True) for seed in seeds)
        return [line for line in lines if len(line) >= SHORTEST_KM]


@kernel
def _walk(trails: Floats, usable: Bools, free: Bools, tip: Floats, way: int) -> Floats:
    """Step along the mean direction of the trails, keeping to their middle, until they end.

    Those that are met are no longer `free`.
    """
    line, count, idle = np.zeros((_MOST_KM, c.COLUMNS)), 0, 0
    x, y, east, north, sigma = tip[X], tip[Y], tip[c.EAST], tip[c.NORTH], tip[c.SIGMA]
    while idle < _MOST_IDLE and count < _MOST_KM:
        x, y = x + way * SPACING_M * east, y + way * SPACING_M * north
        centroid, total, aside_m, any_free = line[count], 0.0, 0.0, False
        for row in range(len(trails)):
            dx, dy = trails[row, X] - x, trails[row, Y] - y
            ahead_m, right_m = dx * east + dy * north, dx * north - dy * east
            abeam = abs(ahead_m) < SPACING_M and abs(right_m) < _ABEAM_SIGMAS * sigma
            if (
                abeam
                and usable[row]
                and trails[row, c.EAST] * east + trails[row, c.NORTH] * north > _SAME_WAY
            ):
                weight, any_free, free[row] = (
                    trails[row, c.WEIGHT] ** 2,
                    any_free or free[row],
                    False,
                )
                total, aside_m = total + weight, aside_m + weight * right_m
                for column in range(c.COLUMNS):
                    centroid[column] += weight * trails[row, column]
        if total == 0:
            break
        for column in range(c.COLUMNS):
            centroid[column] /= total
        x, y = x + north * aside_m / total, y - east * aside_m / total
        length = math.hypot(centroid[c.EAST], centroid[c.NORTH])
        east, north, sigma = (
            centroid[c.EAST] / length,
            centroid[c.NORTH] / length,
            centroid[c.SIGMA],
        )
        centroid[X], centroid[Y], centroid[c.EAST], centroid[c.NORTH] = x, y, east, north
        count, idle = count + 1, 0 if any_free else idle + 1
    return line[: count - idle]
