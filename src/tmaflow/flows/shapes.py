"""What a flow looks like: its centre line, corridor, and profiles of altitude and speed."""

from typing import NamedTuple

import numpy as np
import shapely

from tmaflow.flights.features import POINTS, SPEED
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.kernels import kernel
from tmaflow.support.sampling import evenly
from tmaflow.support.threads import parallel_map
from tmaflow.tracks import X, Y, Z

_MOST_FLIGHTS = 1000
CORRIDOR, _PROFILE = (5, 95), (10, 50, 90)  # percentiles
_WITHIN_THE_ENDS = 99  # per cent: the sides have already left out their tenth
_SLIDE = 25  # points: how far ahead or behind a flight may be when it passes a centre point
_NARROWEST_M = 100.0  # so that a corridor has an area even where all fly one line


class Shapes(NamedTuple):
    """For each flow, 100 points in flying order."""

    centres: Floats  # (flows, 100, 3): x, y, z
    sides_m: Floats  # (flows, 100, 2): the corridor's edges, to the right of the centre line
    altitudes_m: Floats  # (flows, 100, 3): the 10th, 50th and 90th percentiles
    speeds_ms: Floats  # the same
    overhang_m: Floats  # (flows, 2): how far the corridor goes on past the first and last points
    radius_m: float

    @property
    def widths_m(self) -> Floats:
        """Return the width of each corridor at each point."""
        return np.asarray(np.ptp(self.sides_m, axis=2))

    def corridor(self, flow: int) -> shapely.Geometry:
        """Return the area that holds 90% of the flights of this `flow`, all along it."""
        centre = self.centres[flow, :, : Y + 1]
        edges = centre[:, None] + self.sides_m[flow, :, :, None] * _rightwards(centre)[:, None]
        # Flights begin and end ahead of the line's ends as often as behind them.
        onward = _past_the_ends(centre) * self.overhang_m[flow, :, None]
        edges = np.concatenate([edges[:1] + onward[0], edges, edges[-1:] + onward[1]])
        steps = shapely.convex_hull(shapely.multipoints(np.hstack([edges[:-1], edges[1:]])))
        area = shapely.union_all(shapely.buffer(steps, _NARROWEST_M / 2, quad_segs=2))
        # Closing fills the notches that wide steps leave on the outside of a turn.
        notch_m = float(np.median(self.widths_m[flow])) / 8
        area = area.buffer(notch_m).buffer(-notch_m) & shapely.Point(0, 0).buffer(self.radius_m, 64)
        return area.simplify(_NARROWEST_M / 5)


def shapes_of(flights: Floats, flow: Ints, count: int, radius_m: float) -> Shapes:
    """Summarise the features of the `flights` in each `flow`, of `count`, within `radius_m`."""
    centres, altitudes_m, speeds_ms = np.empty((3, count, POINTS, 3))
    sides_m, overhang_m = np.empty((count, POINTS, 2)), np.empty((count, 2))
    shapes = Shapes(centres, sides_m, altitudes_m, speeds_ms, overhang_m, radius_m)

    def summarise(k: int) -> None:
        rows = np.flatnonzero(flow == k)
        members = flights[rows[evenly(len(rows), _MOST_FLIGHTS)]]
        shapes.centres[k] = centre = _smoothed(np.median(members[:, :, : Z + 1], axis=0))
        aside_m, altitude_m, speed_ms = passing(members, centre)
        _widen_to_own_points(members, centre, _rightwards(centre), aside_m)
        sides = _smoothed(np.percentile(aside_m, CORRIDOR, axis=0, method="weibull").T)
        shapes.sides_m[k] = np.clip(sides, (-np.inf, 0), (0, np.inf))
        shapes.overhang_m[k] = _overhang_m(members, centre)
        shapes.altitudes_m[k] = np.percentile(altitude_m, _PROFILE, axis=0).T
        shapes.speeds_ms[k] = np.percentile(speed_ms, _PROFILE, axis=0).T

    parallel_map(summarise, range(count))
    return shapes


def passing(flights: Floats, centre: Floats) -> Floats:
    """Return (3, flights, 100): how far right of each point of the `centre` line each of `flights`
    passes, and at what altitude and speed."""
    found = np.empty((3, len(flights), POINTS), np.float32)
    centre = np.ascontiguousarray(centre[:, : Y + 1], np.float64)
    _abeam(np.ascontiguousarray(flights), centre, _rightwards(centre), found)
    return found


@kernel
def _abeam(flights: Floats, centre: Floats, right: Floats, found: Floats) -> None:
    """Take each flight where it crosses the line's normal; failing that, where it is nearest."""
    for k in range(len(flights)):
        f = flights[k]
        for j in range(POINTS):
            least, at, share, crossed, behind = np.inf, j, 0.0, False, 0.0
            nearest, nearest_at, first = np.inf, j, max(j - _SLIDE, 0)
            for i in range(first, min(j + _SLIDE + 1, POINTS)):
                dx, dy = f[i, X] - centre[j, X], f[i, Y] - centre[j, Y]
                ahead, squared = dy * right[j, X] - dx * right[j, Y], dx * dx + dy * dy
                if squared < nearest:
                    nearest, nearest_at = squared, i
                if i > first and behind < 0 <= ahead and squared < least:
                    least, at, share, crossed = squared, i, ahead / (ahead - behind), True
                behind = ahead
            if not crossed:
                at, share = nearest_at, 0.0
            a, b = f[at], f[max(at - 1, 0)]
            dx = a[X] + share * (b[X] - a[X]) - centre[j, X]
            dy = a[Y] + share * (b[Y] - a[Y]) - centre[j, Y]
            found[0, k, j] = dx * right[j, X] + dy * right[j, Y]
            found[1, k, j] = a[Z] + share * (b[Z] - a[Z])
            found[2, k, j] = a[SPEED] + share * (b[SPEED] - a[SPEED])


@kernel
def _widen_to_own_points(flights: Floats, centre: Floats, right: Floats, aside_m: Floats) -> None:
    """Count each point of a flight at the nearest centre point too. In a tight turn, and past the
    line's ends, it lies on no normal."""
    for k in range(len(flights)):
        for i in range(POINTS):
            least, at = np.inf, i
            for j in range(max(i - _SLIDE, 0), min(i + _SLIDE + 1, POINTS)):
                dx, dy = flights[k, i, X] - centre[j, X], flights[k, i, Y] - centre[j, Y]
                if dx * dx + dy * dy < least:
                    least, at = dx * dx + dy * dy, j
            dx, dy = flights[k, i, X] - centre[at, X], flights[k, i, Y] - centre[at, Y]
            offset_m = dx * right[at, X] + dy * right[at, Y]
            if abs(offset_m) > abs(aside_m[k, at]):
                aside_m[k, at] = offset_m


def _past_the_ends(centre: Floats) -> Floats:
    """Return the unit vectors that lead on from the first and from the last point of a line."""
    east, north = _rightwards(centre)[[0, -1]].T
    return np.asarray(np.column_stack([-north, east]) * [[-1], [1]])


def _overhang_m(flights: Floats, centre: Floats) -> Floats:
    apart = flights[:, [0, -1], : Y + 1] - centre[[0, -1], : Y + 1]
    beyond_m = (apart * _past_the_ends(centre)).sum(axis=2)
    return np.asarray(np.percentile(beyond_m, _WITHIN_THE_ENDS, axis=0).clip(min=0))


def _rightwards(centre: Floats) -> Floats:
    east, north = np.gradient(centre[:, : Y + 1], axis=0).T
    return np.asarray(np.column_stack([north, -east]) / (np.hypot(east, north)[:, None] + 1e-9))


def _smoothed(line: Floats) -> Floats:
    smooth = line.astype(float)
    smooth[1:-1] = (line[:-2] + 2 * line[1:-1] + line[2:]) / 4
    return smooth
