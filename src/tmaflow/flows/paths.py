"""A flight's way between the runway and its gate, and how unlike two such ways are."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tmaflow.flights.movements import Movements
from tmaflow.flows.dtw import LANES, dtw_to
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.threads import in_batches
from tmaflow.tracks import X, Y

PATH_POINTS = 48
NO_RUNWAY = ""  # the direction of a flight whose runway cannot be told

_GATE_SHARE = 0.3  # of the distance between two paths: see `distances_to`
_COURSE_LEVER = 0.1  # of the radius: a course at the gate counts as where it leads that far on
_LEAST_OF_MEDIAN = 0.75  # one blind sector must not shorten the flows of all the others
_WHOLLY_COVERED = 0.95  # of the radius: tracks end a report or so short of it
_SEARCHED_AT_ONCE = 256  # for a thread


class Ways(NamedTuple):
    """Paths, whether each is an arrival's, and its runway's direction and course (or NaN)."""

    paths: Floats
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


def directions_of(movements: Movements) -> NDArray[np.str_]:
    """Return the runway direction of each of `movements`."""
    return np.array(movements.table["direction"].fill_null(NO_RUNWAY).to_list(), str)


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


def ways_of(movements: Movements, direct: Floats, covered_m: Floats) -> Ways:
    """Return the ways of `movements`, from their features without holds, out to `covered_m`."""
    landing, direction = movements.arriving, directions_of(movements)
    courses = movements.courses_deg
    radius_m = covered_m[landing.astype(int)]

    def work(start: int, stop: int) -> Floats:
        plan, own_m = direct[start:stop, :, : Y + 1], radius_m[start:stop]
        outwards = np.where(landing[start:stop, None, None], plan[:, ::-1], plan)
        outwards /= own_m[:, None, None]
        return paths_of(resampled(outwards, own_m < movements.radius_m))

    course_deg = np.array([courses.get(name, np.nan) for name in direction], float)
    return Ways(np.concatenate(in_batches(work, len(direct))), landing, direction, course_deg)


def resampled(lines: Floats, cut: Bools) -> Floats:
    """Return 48 places along each of `lines`, whose points are evenly spaced and in radii.

    Those to be `cut` end where they first cross the circle.
    """
    ranges, each = np.linalg.norm(lines, axis=2), np.arange(len(lines))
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


def aims_of(paths: Floats) -> Floats:
    """Return where each path leads just beyond its gate, by when crossing streams have parted."""
    return np.asarray(paths[:, -2] + paths[:, -1])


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


def nearest(paths: Floats, others: Floats, count: int) -> tuple[Ints, Floats]:
    """Return each path's `count` nearest among `others`, and their distances, nearest first.

    A few points of each path choose the candidates, and DTW measures only those.
    """
    sketch = _sketch(others)
    weights = np.concatenate([-2 * sketch.T, (sketch**2).sum(axis=1)[None]])
    width = min(LANES, len(others))
    found = np.empty((len(paths), count), np.int64)
    distances = np.empty((len(paths), count), np.float32)

    def work(start: int, stop: int) -> None:
        own = np.pad(_sketch(paths[start:stop]), ((0, 0), (0, 1)), constant_values=1)
        rough = np.einsum("ij,jk->ik", own, weights)  # BLAS would round by batch size
        candidates = np.sort(np.argpartition(rough, width - 1, axis=1)[:, :width], axis=1)
        measured = distances_to(paths[start:stop], others, candidates)
        order = np.argsort(measured, axis=1, kind="stable")[:, :count]
        found[start:stop] = np.take_along_axis(candidates, order, axis=1)
        distances[start:stop] = np.take_along_axis(measured, order, axis=1)

    in_batches(work, len(paths), _SEARCHED_AT_ONCE)
    return found, distances


def _sketch(paths: Floats) -> Floats:
    """Return a few numbers whose plain distance is close to that of `distances_to`."""
    way, gate = paths[:, 5:-2:8], paths[:, -2:-1]
    parts = way * ((1 - _GATE_SHARE) / 6) ** 0.5, gate * _GATE_SHARE**0.5, paths[:, -1:]
    return np.concatenate(parts, axis=1).reshape(len(paths), 16)
