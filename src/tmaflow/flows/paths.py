"""A flight's way between the runway and its gate, and how unlike two such ways are."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tmaflow.flights.features import POINTS, Resampled
from tmaflow.flights.movements import Movements
from tmaflow.flows.dtw import dtw_to
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.geometry import along_m, nearest_on_step
from tmaflow.support.kernels import vector_kernel
from tmaflow.support.threads import in_batches
from tmaflow.tracks import X, Y
from tmaflow.units import NM

PATH_POINTS = 48
NO_RUNWAY = ""  # the direction of a flight whose runway cannot be told

_GATE_SHARE = 0.3  # of the distance between two paths: see `distances_to`
_COURSE_LEVER = 0.1  # of the radius: a course at the gate counts as where it leads that far on
_LEAST_OF_MEDIAN = 0.75  # one blind sector must not shorten the flows of all the others
_WHOLLY_COVERED = 0.95  # of the radius: tracks end a report or so short of it
_SEARCHED_AT_ONCE = 256  # for a thread
CANDIDATES = 16  # for a path's nearest: one sweep of DTW
SEEN_WHOLE = 0.9  # the `seen_share` from which a flight compares with whole ones
_MOST_UNSEEN = 0.1  # of the radius: a path that lacks more at either end is seen in part
_AIRFIELD_M = 3 * NM  # a track that ends this near the airport's middle lacks nothing there
_PART_STEP = 3  # every so many places of a path seen in part are compared


class Ways(NamedTuple):
    """Paths, which of their places were seen, whether each is an arrival's, and its runway's
    direction and course (or NaN)."""

    paths: Floats
    seen: Bools
    landing: Bools
    direction: NDArray[np.str_]
    course_deg: Floats

    def take(self, rows: Ints | Bools) -> "Ways":
        """Return these rows."""
        return Ways._make(column[rows] for column in self)

    def groups(self) -> list[Ints]:
        """Return the rows of each movement and runway direction. No flow spans two."""
        key = 2 * np.unique(self.direction, return_inverse=True)[1] + self.landing
        return [np.flatnonzero(key == value) for value in np.unique(key)]


def coverage_m(direct: Floats, landing: Bools, radius_m: float) -> Floats:
    """Return how far out departures, and arrivals, are seen: `radius_m`, if half of them reach it.

    Otherwise it is the range that nearly all reach, so that a ragged edge makes no gates.
    """
    seen_m = np.hypot(direct[:, :, X], direct[:, :, Y]).max(axis=1, initial=0)
    covered_m = np.full(2, float(radius_m))
    for kind in np.unique(landing):
        nearly_all_m, half_m = np.percentile(seen_m[landing == kind], (10, 50))
        if half_m < _WHOLLY_COVERED * radius_m:
            covered_m[int(kind)] = max(nearly_all_m, _LEAST_OF_MEDIAN * half_m)
    return covered_m


def ways_of(movements: Movements, points: Resampled, covered_m: Floats) -> Ways:
    """Return the ways of `movements`, from their `points` without holds, out to `covered_m`."""
    landing, courses = movements.arriving, movements.courses_deg
    direction = np.array(movements.table["direction"].fill_null(NO_RUNWAY).to_list(), str)
    radius_m = covered_m[landing.astype(int)]

    def work(start: int, stop: int) -> Floats:
        batch = slice(start, stop)
        plan = points.direct[batch, :, : Y + 1] / radius_m[batch, None, None].astype(np.float32)
        plan = np.dstack([plan, points.seen[batch]])
        outwards = np.where(landing[batch, None, None], plan[:, ::-1], plan)
        return resampled(outwards, radius_m[batch] < movements.radius_m)

    places = np.concatenate(in_batches(work, len(landing)))
    course_deg = np.array([courses.get(name, np.nan) for name in direction], float)
    seen = places[:, :, -1] >= 0.5
    return Ways(paths_of(places[:, :, : Y + 1]), seen, landing, direction, course_deg)


def seen_whole(ways: Ways, others: Ways) -> Bools:
    """Return the `ways` that have no hole, reach the circle, and come as near to the runway as the
    `others` of their movement mostly do."""
    inner, outer = np.linalg.norm(places_of(ways.paths)[:, [0, -1]], axis=2).T
    for landing in np.unique(others.landing):
        usual = np.median(np.linalg.norm(others.paths[others.landing == landing, 0], axis=1))
        inner[ways.landing == landing] -= usual
    return np.asarray(ways.seen.all(axis=1) & (np.maximum(inner, 1 - outer) < _MOST_UNSEEN))


def seen_share(points: Resampled, landing: Bools, covered_m: Floats) -> Floats:
    """Return how much of its way between the runway and `covered_m` each flight was seen to fly.

    What was not seen is taken to be straight, so this is the most that it can be.
    """
    ends_m = np.linalg.norm(points.direct[:, [0, POINTS - 1], : Y + 1], axis=2)
    inner_m, outer_m = np.where(landing[:, None], ends_m[:, ::-1], ends_m).T
    short_m = (_WHOLLY_COVERED * covered_m[landing.astype(int)] - outer_m).clip(0)
    flown_m = np.maximum(along_m(points.direct)[:, -1], 1)
    whole_m = flown_m + short_m + (inner_m - _AIRFIELD_M).clip(0)
    return np.asarray(points.seen.mean(axis=1) * flown_m / whole_m)


def resampled(lines: Floats, cut: Bools) -> Floats:
    """Return 48 points along each of `lines`, whose points are evenly spaced and in radii.

    Those to be `cut` end where they first cross the circle.
    """
    ranges, each = np.hypot(lines[:, :, X], lines[:, :, Y]), np.arange(len(lines))
    beyond = (ranges > 1).argmax(axis=1)
    inside, outside = ranges[each, beyond - 1], ranges[each, beyond]
    crossing = beyond - (outside - 1) / np.maximum(outside - inside, 1e-9)
    last = np.where(cut & (beyond > 0), crossing, lines.shape[1] - 1).astype(np.float32)
    at = last[:, None] * np.linspace(0, 1, PATH_POINTS, dtype=np.float32)
    whole = np.minimum(at.astype(np.int32), lines.shape[1] - 2)
    before, after = lines[each[:, None], whole], lines[each[:, None], whole + 1]
    return np.asarray(before + (at - whole.astype(np.float32))[:, :, None] * (after - before))


def paths_of(places: Floats) -> Floats:
    """Return (flights, 49, 2), in radii: 48 `places` from the runway out, then the last course."""
    places = places.astype(np.float32)
    onward = places[:, -1:] - places[:, -2:-1]
    course = onward / (np.linalg.norm(onward, axis=2, keepdims=True) + 1e-9)
    return np.concatenate([places, _COURSE_LEVER * course], axis=1, dtype=np.float32)


def carried_on(paths: Floats, points: int, radii: float) -> Floats:
    """Return the places of each path, and so many `points` more for `radii` on its last course."""
    shares = np.arange(1, points + 1, dtype=np.float32)[:, None] / points
    shares *= radii / _COURSE_LEVER
    return np.concatenate([places_of(paths), paths[:, -2:-1] + shares * paths[:, -1:]], axis=1)


def places_of(paths: Floats) -> Floats:
    """Return the places of each path, of which the last is its gate."""
    return paths[:, :-1]


def distances_to(paths: Floats, others: Floats, candidates: Ints) -> Floats:
    """Return, in radii, how unlike each path is to those of `others` in its row of candidates.

    It blends the DTW distance per point with the distance between the gates, where the flight
    plan rules; nearer the runway, vectoring scatters flights of one flow.
    """
    warped = dtw_to(places_of(paths), places_of(others), candidates) ** 2 / PATH_POINTS
    gate, course = (((paths[:, None, k] - others[candidates, k]) ** 2).sum(2) for k in (-2, -1))
    return np.asarray(np.sqrt((1 - _GATE_SHARE) * warped + _GATE_SHARE * gate + course))


def distances_to_all(paths: Floats, others: Floats) -> Floats:
    """Return `distances_to` from each of `paths` to every one of `others`."""
    return distances_to(paths, others, np.tile(np.arange(len(others)), (len(paths), 1)))


def distances_of_parts(ways: Ways, others: Floats) -> Floats:
    """Return, in radii, how far the seen part of each of `ways` lies from each path of `others`.

    As in `distances_to`, the outermost place weighs more than the rest.
    """
    places = np.ascontiguousarray(places_of(ways.paths)[:, ::-_PART_STEP])
    weights = ways.seen[:, ::-_PART_STEP].astype(np.float32)
    weights *= (1 - _GATE_SHARE) / np.maximum(weights.sum(axis=1, keepdims=True), 1)
    weights[np.arange(len(weights)), weights.argmax(axis=1)] += _GATE_SHARE
    lines = np.ascontiguousarray(places_of(others).transpose(1, 2, 0))

    def work(start: int, stop: int) -> Floats:
        return _squares_from_lines(places[start:stop], weights[start:stop], lines) ** 0.5

    return np.concatenate(in_batches(work, len(places), _SEARCHED_AT_ONCE))


@vector_kernel
def _squares_from_lines(places: Floats, weights: Floats, lines: Floats) -> Floats:
    """`lines` is (points, xy, lines), so that many are measured at once."""
    found = np.zeros((len(places), lines.shape[2]), np.float32)
    least = np.empty(lines.shape[2], np.float32)
    for flight in range(len(places)):
        for i in np.flatnonzero(weights[flight]):
            x, y = places[flight, i, X], places[flight, i, Y]
            least[:] = np.inf
            for j in range(1, len(lines)):
                a, b = lines[j - 1], lines[j]
                for k in range(len(least)):
                    dx, dy = b[X, k] - a[X, k], b[Y, k] - a[Y, k]
                    least[k] = min(least[k], nearest_on_step(x - a[X, k], y - a[Y, k], dx, dy)[0])
            for k in range(len(least)):
                found[flight, k] += weights[flight, i] * least[k]
    return found


def nearest(paths: Floats, others: Floats, count: int) -> tuple[Ints, Floats]:
    """Return each path's `count` nearest among `others`, and their distances, nearest first.

    A few points of each path choose the candidates, and DTW measures only those.
    """
    sketch = _sketch(others)
    weights = np.concatenate([-2 * sketch.T, (sketch**2).sum(axis=1)[None]])
    width = min(max(CANDIDATES, count), len(others))
    found = np.empty((len(paths), count), np.int64)
    distances = np.empty((len(paths), count), np.float32)

    def work(start: int, stop: int) -> None:
        sketched = np.pad(_sketch(paths[start:stop]), ((0, 0), (0, 1)), constant_values=1)
        rough = np.einsum("ij,jk->ik", sketched, weights)  # BLAS would round by batch size
        candidates = np.sort(np.argpartition(rough, width - 1, axis=1)[:, :width], axis=1)
        measured = distances_to(paths[start:stop], others, candidates)
        order = np.argsort(measured, axis=1, kind="stable")[:, :count]
        found[start:stop] = np.take_along_axis(candidates, order, axis=1)
        distances[start:stop] = np.take_along_axis(measured, order, axis=1)

    in_batches(work, len(paths), _SEARCHED_AT_ONCE)
    return found, distances


def linked_groups(linked: Bools) -> Ints:
    """Return for each item the first of all that it is `linked` to, directly or through others."""
    group, linked = np.arange(len(linked)), linked | linked.T | np.eye(len(linked), dtype=bool)
    while (
        group != (first := np.where(linked, group, len(group)).min(1, initial=len(group)))
    ).any():
        group = first[first]
    return group


def _sketch(paths: Floats) -> Floats:
    """Return a few numbers whose plain distance is close to that of `distances_to`."""
    way, gate = paths[:, 5:-2:8], paths[:, -2:-1]
    parts = way * ((1 - _GATE_SHARE) / 6) ** 0.5, gate * _GATE_SHARE**0.5, paths[:, -1:]
    return np.concatenate(parts, axis=1).reshape(len(paths), 16)
