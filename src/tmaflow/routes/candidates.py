"""From trails, where flights have gone off every route, to lines that may become routes."""

import numpy as np

from tmaflow.routes import centroids as c
from tmaflow.routes.centroids import SPACING_M
from tmaflow.routes.lines import DIRECTION, LINK_SUPPORT, PLACE, SHORTEST_KM
from tmaflow.support.arrays import Bools, Floats
from tmaflow.tracks import X, Y

_SAME_WAY = 0.7  # a cosine
_MOST_IDLE = 3  # steps that meet nothing new: the line has come round on itself
_ABEAM_SIGMAS = 1.5  # to each side, where trails are of this line and not of its neighbour


class Tracer:
    """Strings well-flown trails together. `used` marks those that have become part of a line."""

    def __init__(self, trails: Floats, support: Floats) -> None:
        self.used: Bools = np.zeros(len(trails), dtype=bool)
        rows = np.flatnonzero((support >= LINK_SUPPORT) & (trails[:, c.FLIGHTS] > 1))
        self._rows = rows[np.argsort(-trails[rows, c.WEIGHT], kind="stable")]
        self._trails, self._support = trails[self._rows], support[self._rows]
        self._places = self._trails[:, X] + 1j * self._trails[:, Y]
        self._courses = self._trails[:, c.EAST] + 1j * self._trails[:, c.NORTH]
        self._free = np.ones(len(rows), dtype=bool)

    def extended(self, line: Floats, backwards: bool, forwards: bool) -> Floats:
        """Return a line with the trails that lead to it, or on from it."""
        usable = self._free.copy()
        behind = self._walk(line[0], -1, usable) if backwards else []
        ahead = self._walk(line[-1], 1, usable) if forwards else []
        if len(behind) + len(line) + len(ahead) >= SHORTEST_KM:
            self.used[self._rows[usable & ~self._free]] = True
        return np.vstack([*behind[::-1], line, *ahead])

    def new_lines(self) -> list[Floats]:
        """Return the lines that the remaining trails make, the busiest first."""
        seeds = (seed for seed in np.flatnonzero(self._support >= 1) if self._free[seed])
        lines = (self.extended(self._trails[seed : seed + 1], True, True) for seed in seeds)
        return [line for line in lines if len(line) >= SHORTEST_KM]

    def _walk(self, start: Floats, way: int, usable: Bools) -> list[Floats]:
        """Step along the mean direction of the trails, keeping to their middle, until they end."""
        place, course = complex(*start[PLACE]), complex(*start[DIRECTION])
        line, sigma, idle = [], start[c.SIGMA], 0
        while idle < _MOST_IDLE:
            place += way * SPACING_M * course
            offsets = (self._places - place) / course
            abeam = (abs(offsets.real) < SPACING_M) & (abs(offsets.imag) < _ABEAM_SIGMAS * sigma)
            rows = np.flatnonzero(abeam & usable)
            rows = rows[(self._courses[rows] / course).real > _SAME_WAY]
            if not len(rows):
                break
            idle = 0 if self._free[rows].any() else idle + 1
            self._free[rows] = False
            weights = self._trails[rows, c.WEIGHT] ** 2
            weights /= weights.sum()
            centroid = weights @ self._trails[rows]
            place += 1j * course * (weights @ offsets[rows].imag)
            course = weights @ self._courses[rows]
            course /= abs(course)
            centroid[PLACE] = place.real, place.imag
            centroid[DIRECTION] = course.real, course.imag
            sigma = centroid[c.SIGMA]
            line.append(centroid)
        return line[: len(line) - idle]
