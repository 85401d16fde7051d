"""What a flow looks like: its centre line, corridor, and profiles of altitude and speed."""

from typing import NamedTuple

import numpy as np
import shapely

from tmaflow.flights.features import POINTS, SPEED
from tmaflow.flights.tracks import Y, Z
from tmaflow.flows.ofae import evenly
from tmaflow.support.arrays import Floats, Ints

_MOST_FLIGHTS = 400
_CORRIDOR, _PROFILE = (5, 95), (10, 50, 90)  # percentiles
_SLIDE = 12  # points: how far ahead or behind a flight may be when it passes a centre point
_NARROWEST_M = 100.0


class Shapes(NamedTuple):
    """For each flow, 100 points in flying order."""

    centres: Floats  # (flows, 100, 3): x, y, z
    sides_m: Floats  # (flows, 100, 2): the corridor's edges, to the right of the centre line
    altitudes_m: Floats  # (flows, 100, 3): the 10th, 50th and 90th percentiles
    speeds_ms: Floats  # the same
    radius_m: float

    def corridor(self, flow: int) -> shapely.Geometry:
        """Return the area that holds 90% of the flow's flights at each point."""
        centre = self.centres[flow, :, : Y + 1]
        edges = centre[:, None] + self.sides_m[flow, :, :, None] * _rightwards(centre)[:, None]
        steps = shapely.convex_hull(shapely.multipoints(np.hstack([edges[:-1], edges[1:]])))
        area = shapely.union_all(shapely.buffer(steps, _NARROWEST_M / 2, quad_segs=2))
        # Closing fills the notches that wide steps leave on the outside of a turn.
        notch_m = float(np.ptp(self.sides_m[flow], axis=1).max()) / 4
        area = area.buffer(notch_m).buffer(-notch_m) & shapely.Point(0, 0).buffer(self.radius_m, 64)
        return area.simplify(_NARROWEST_M / 5)


def shapes_of(flights: Floats, flow: Ints, count: int, radius_m: float) -> Shapes:
    """Summarise the features of the flights in each of `count` flows."""
    centres, altitudes_m, speeds_ms = np.empty((3, count, POINTS, 3))
    shapes = Shapes(centres, np.empty((count, POINTS, 2)), altitudes_m, speeds_ms, radius_m)
    for k in range(count):
        rows = np.flatnonzero(flow == k)
        members = flights[rows[evenly(len(rows), _MOST_FLIGHTS)]]
        centre = _smoothed(np.median(members[:, :, : Z + 1], axis=0))
        passing = _passing(members, centre)
        aside = ((passing[:, :, : Y + 1] - centre[:, : Y + 1]) * _rightwards(centre)).sum(axis=2)
        sides = _smoothed(np.percentile(aside, _CORRIDOR, axis=0).T)
        shapes.centres[k] = centre
        shapes.sides_m[k] = np.clip(sides, (-np.inf, 0), (0, np.inf))
        shapes.altitudes_m[k] = np.percentile(members[:, :, Z], _PROFILE, axis=0).T
        shapes.speeds_ms[k] = np.percentile(members[:, :, SPEED], _PROFILE, axis=0).T
    return shapes


def _passing(members: Floats, centre: Floats) -> Floats:
    """Return each flight's own point nearest to each point of the centre line."""
    window = np.clip(np.arange(POINTS)[:, None] + np.arange(-_SLIDE, _SLIDE + 1), 0, POINTS - 1)
    apart = sum((members[:, window, axis] - centre[:, None, axis]) ** 2 for axis in range(Y + 1))
    passes = window[np.arange(POINTS), np.argmin(apart, axis=2)]
    return np.take_along_axis(members, passes[:, :, None], axis=1)


def _rightwards(centre: Floats) -> Floats:
    east, north = np.gradient(centre[:, : Y + 1], axis=0).T
    return np.asarray(np.column_stack([north, -east]) / (np.hypot(east, north)[:, None] + 1e-9))


def _smoothed(line: Floats) -> Floats:
    smooth = line.astype(float)
    smooth[1:-1] = (line[:-2] + 2 * line[1:-1] + line[2:]) / 4
    return smooth
