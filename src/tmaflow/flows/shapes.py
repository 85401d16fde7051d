"""What a flow looks like: its centre line, corridor, and profiles of altitude and speed."""

from dataclasses import dataclass, field

import numpy as np
import shapely

from tmaflow.flights.features import POINTS, SPEED
from tmaflow.flows.profiles import at_distances, from_runway
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.geometry import along_m
from tmaflow.support.kernels import kernel
from tmaflow.support.sampling import evenly
from tmaflow.support.threads import parallel_map
from tmaflow.tracks import X, Y, Z

_MOST_FLIGHTS, _MOST_COMPARED = 500, 200
_BUNDLE_SHARE, _FEWEST_IN_BUNDLE = 0.2, 5
_BUNDLE_M = 4500.0  # the middle of a few tracks that are further apart is nobody's line
_CELL_M, _CELL_STEPS, _CROWDED_SHARE = 600.0, 3, 1 / 3  # crowding is counted thrice in each step
CORRIDOR, _PROFILE = (5, 95), (10, 50, 90)  # percentiles
_WITHIN_THE_ENDS = 99  # per cent: the sides have already left out their tenth
_SLIDE = 25  # points: how far ahead or behind a flight may be when it passes a centre point
_CUT_CORNER = 0.1  # of a step: by so much a line of 100 points falls inside a turn
_HULL_STEPS = 2  # of the line, in each convex piece of a corridor
_NARROWEST_M = 100.0  # so that a corridor has an area even where all fly one line


SHAPE_ARRAYS = {  # of `Shapes`, with the size of one flow's part
    "centres": (POINTS, 3),
    "sides_m": (POINTS, 2),
    "altitudes_m": (POINTS, len(_PROFILE)),
    "speeds_ms": (POINTS, len(_PROFILE)),
    "overhang_m": (2,),
}


@dataclass(frozen=True, repr=False)
class Shapes:
    """For each flow, 100 points in flying order."""

    centres: Floats  # (flows, 100, 3): x, y, z
    sides_m: Floats  # (flows, 100, 2): the corridor's edges, to the right of the centre line
    altitudes_m: Floats  # (flows, 100, 3): the 10th, 50th and 90th percentiles
    speeds_ms: Floats  # the same
    overhang_m: Floats  # (flows, 2): how far the corridor goes on past the first and last points
    radius_m: float
    _corridors: dict[int, shapely.Geometry] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def unknown(cls, count: int, radius_m: float) -> "Shapes":
        """Return the shapes of `count` flows, all NaN."""
        arrays = {name: np.full((count, *size), np.nan) for name, size in SHAPE_ARRAYS.items()}
        return cls(**arrays, radius_m=radius_m)

    def take(self, flows: Ints) -> "Shapes":
        """Return the shapes of these `flows`."""
        arrays = {name: getattr(self, name)[flows] for name in SHAPE_ARRAYS}
        return Shapes(**arrays, radius_m=self.radius_m)

    def put(self, flows: Ints, shapes: "Shapes") -> None:
        """Give these `flows` those `shapes`."""
        for name in SHAPE_ARRAYS:
            getattr(self, name)[flows] = getattr(shapes, name)

    @property
    def widths_m(self) -> Floats:
        """Return the width of each corridor at each point."""
        return np.asarray(np.ptp(self.sides_m, axis=2))

    def corridor(self, flow: int) -> shapely.Geometry:
        """Return the area that holds 90% of the flights of this `flow`, at each point of it."""
        if flow not in self._corridors:
            self._corridors[flow] = self._area(flow)
        return self._corridors[flow]

    def _area(self, flow: int) -> shapely.Geometry:
        centre = self.centres[flow, :, : Y + 1]
        margin_m = max(_NARROWEST_M / 2, _CUT_CORNER * along_m(centre)[-1] / POINTS)
        sides_m = self.sides_m[flow] + (-margin_m, margin_m)
        edges = centre[:, None] + sides_m[:, :, None] * rightwards(centre)[:, None]
        # Flights begin and end ahead of the line's ends as often as behind them.
        onward = _past_the_ends(centre) * (self.overhang_m[flow, :, None] + margin_m)
        edges = np.concatenate([edges[:1] + onward[0], edges, edges[-1:] + onward[1]])
        steps = [edges[k : k + _HULL_STEPS + 1] for k in range(0, len(edges) - 1, _HULL_STEPS)]
        area = shapely.union_all([shapely.linestrings(s.reshape(-1, 2)).convex_hull for s in steps])
        # Closing fills the notches that wide steps leave on the outside of a turn.
        notch_m = float(np.median(self.widths_m[flow])) / 8
        area = area.buffer(notch_m, 2).buffer(-notch_m, 2)
        area &= shapely.Point(0, 0).buffer(self.radius_m, 64)
        return area.simplify(_NARROWEST_M / 5)


def shapes_of(
    flights: Floats, flow: Ints, whole: Bools, radius_m: float, centres: Floats | None = None
) -> Shapes:
    """Summarise the features of the `flights` in each `flow`, where they pass its centre line.

    Only those seen `whole` shape a flow, if it has any. The lines are found, unless `centres` says.
    """
    shapes = Shapes.unknown(flow.max(initial=-1) + 1, radius_m)

    def summarise(k: int) -> None:
        members = _members(flights, flow == k, whole)
        centre = _flown_line(members) if centres is None else centres[k]
        shapes.centres[k] = centre
        aside_m, altitude_m, speed_ms = passing(members, centre)
        _widen_to_own_points(members, centre, rightwards(centre), aside_m)
        sides = _smoothed(np.percentile(aside_m, CORRIDOR, axis=0, method="weibull").T)
        shapes.sides_m[k] = np.clip(sides, (-np.inf, 0), (0, np.inf))
        shapes.overhang_m[k] = _overhang_m(members, centre)
        shapes.altitudes_m[k] = np.percentile(altitude_m, _PROFILE, axis=0).T
        shapes.speeds_ms[k] = np.percentile(speed_ms, _PROFILE, axis=0).T

    parallel_map(summarise, range(len(shapes.centres)))
    return shapes


def family_shapes(
    flights: Floats, family: Ints, whole: Bools, landing: Bools, flows: Shapes, of_flow: Ints
) -> Shapes:
    """Summarise the `flights` of each `family` at the same distance flown from the runway.

    Its `flows` fan out, so its flights pass no one line. It is drawn as the first of them, the
    busiest. `landing` has an entry for each family, and `of_flow` is each flow's family.
    """
    shapes = flows.take(np.unique(of_flow, return_index=True)[1])
    for k in np.flatnonzero(np.bincount(of_flow) > 1):
        members = from_runway(_members(flights, family == k, whole), landing[k])
        marks_m = along_m(from_runway(shapes.centres[k], landing[k]))
        values = at_distances(members, marks_m, [X, Y, Z, SPEED])
        # Near its end, a line may be longer than most of the flights.
        length_m = along_m(members)[:, -1:]
        values[length_m < np.minimum(marks_m, length_m.max())] = np.nan
        values = from_runway(values, landing[k])
        # The width is taken the way in which the flights are most spread.
        east, north = np.moveaxis(values - np.nanmean(values, axis=0), 2, 0)[: Y + 1]
        across = np.angle(np.nansum((east + 1j * north) ** 2, axis=0)) / 2
        shapes.sides_m[k] = _levels(east * np.cos(across) + north * np.sin(across), CORRIDOR)
        shapes.altitudes_m[k] = _levels(values[:, :, Z], _PROFILE)
        shapes.speeds_ms[k] = _levels(values[:, :, SPEED], _PROFILE)
    return shapes


def _levels(values: Floats, percentiles: tuple[int, ...]) -> Floats:
    """Return these `percentiles` of what is known in each column. NumPy's own is much slower."""
    last = np.isfinite(values).sum(axis=0) - 1
    rows = np.rint(np.outer(percentiles, last) / 100).astype(int)
    return np.take_along_axis(np.sort(values, axis=0), rows, axis=0).T


def _members(flights: Floats, is_member: Bools, whole: Bools) -> Floats:
    rows = np.flatnonzero(is_member & whole if (is_member & whole).any() else is_member)
    return np.asarray(flights[rows[evenly(len(rows), _MOST_FLIGHTS)]])


def _flown_line(flights: Floats) -> Floats:
    """Return the centre line of those `flights` that keep where the sky is most crowded.

    So it follows a procedure that many fly exactly, and not the fan of short cuts beside it.
    """
    flights = flights[evenly(len(flights), _MOST_COMPARED), :, : Z + 1]
    places = flights[:, :, X] + 1j * flights[:, :, Y]
    between = np.arange(_CELL_STEPS) / _CELL_STEPS
    cells = np.round((places[:, :-1, None] + np.diff(places)[:, :, None] * between) / _CELL_M)
    keys = (cells.real.astype(np.int64) << 32) + cells.imag.astype(np.int64)
    _, cell, visits = np.unique(keys, return_inverse=True, return_counts=True)
    crowding = np.log(visits)[cell].reshape(len(flights), -1).mean(axis=1)
    count = max(round(_CROWDED_SHARE * len(flights)), _FEWEST_IN_BUNDLE)
    return _smoothed(centre_line(flights[np.argsort(-crowding, kind="stable")[:count]], _BUNDLE_M))


def centre_line(flights: Floats, within_m: float = np.inf) -> Floats:
    """Return the middle of the densest bundle: the fifth of `flights` that keep closest to one.

    That is a line that aircraft fly. The middle of all the flights may run through empty sky.
    Any that are not `within_m` of that one, on average, are left out.
    """
    flights = flights[evenly(len(flights), _MOST_COMPARED)]
    plans = flights[:, :, : Y + 1].reshape(len(flights), -1).astype(float)
    squares = (plans**2).sum(axis=1)
    apart = squares[:, None] + squares - 2 * plans @ plans.T
    size = min(max(round(_BUNDLE_SHARE * len(plans)), _FEWEST_IN_BUNDLE), len(plans))
    peak = np.partition(apart, size - 1)[:, :size].sum(axis=1).argmin()
    size = min(size, (apart[peak] <= within_m**2 * flights.shape[1]).sum())
    return np.asarray(np.median(flights[np.argsort(apart[peak], kind="stable")[:size]], axis=0))


def passing(flights: Floats, centre: Floats, step: int = 1) -> Floats:
    """Return (3, flights, points): how far right of the `centre` line each of `flights` passes,
    and at what altitude and speed, at the middle one of every `step` points."""
    found = np.empty((3, len(flights), POINTS // step), np.float32)
    centre = np.ascontiguousarray(centre[:, : Y + 1], np.float64)
    _abeam(np.ascontiguousarray(flights), centre, rightwards(centre), step, found)
    return found


@kernel
def _abeam(flights: Floats, centre: Floats, right: Floats, step: int, found: Floats) -> None:
    """Take each flight where it crosses the line's normal; failing that, where it is nearest."""
    for k in range(len(flights)):
        f = flights[k]
        for j in range(step // 2, POINTS, step):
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
            found[0, k, j // step] = dx * right[j, X] + dy * right[j, Y]
            found[1, k, j // step] = a[Z] + share * (b[Z] - a[Z])
            found[2, k, j // step] = a[SPEED] + share * (b[SPEED] - a[SPEED])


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
    east, north = rightwards(centre)[[0, -1]].T
    return np.asarray(np.column_stack([-north, east]) * [[-1], [1]])


def _overhang_m(flights: Floats, centre: Floats) -> Floats:
    apart = flights[:, [0, -1], : Y + 1] - centre[[0, -1], : Y + 1]
    beyond_m = (apart * _past_the_ends(centre)).sum(axis=2)
    return np.asarray(np.percentile(beyond_m, _WITHIN_THE_ENDS, axis=0).clip(min=0))


def rightwards(centre: Floats) -> Floats:
    """Return the unit vector to the right of each point of a `centre` line."""
    east, north = np.gradient(centre[:, : Y + 1], axis=0).T
    return np.asarray(np.column_stack([north, -east]) / (np.hypot(east, north)[:, None] + 1e-9))


def _smoothed(line: Floats) -> Floats:
    smooth = line.astype(float)
    smooth[1:-1] = (line[:-2] + 2 * line[1:-1] + line[2:]) / 4
    return smooth
