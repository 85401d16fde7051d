"""Where tracks meet a point, a line or an area.

This is NumPy and not a kernel: loading Numba would take `tmaflow passes` longer than its work.
"""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import shapely

from tmaflow.places.shapes import Place
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.tracks import Tracks, X, Y, Z


class Meetings(NamedTuple):
    """Each is `share` of the way from a `row` of the tracks to the next."""

    row: Ints
    share: Floats
    length_m: Floats  # from a point, or along a line; NaN for an area


class Steps(NamedTuple):
    """Straight flight from each `row` to the next; x + iy, so that a place is one number."""

    row: Ints
    start: Floats
    end: Floats

    @classmethod
    def near(cls, tracks: Tracks, bounds_m: tuple[float, float, float, float]) -> Self:
        """Return the steps that may touch a box."""
        x, y = tracks.state[:, X], tracks.state[:, Y]
        beyond = sides_beyond(x, y, bounds_m)
        may_touch = np.append(beyond[:-1] & beyond[1:] == 0, False)[: len(x)]
        may_touch[tracks.offsets[1:] - 1] = False
        row = np.flatnonzero(may_touch)
        start, end = (x[rows].astype(float) + 1j * y[rows].astype(float) for rows in (row, row + 1))
        return cls(row, start, end)


def sides_beyond(x: Floats, y: Floats, bounds: tuple[float, float, float, float]) -> Ints:
    """Return a bit for each side of a box. A step whose ends share a bit cannot touch the box."""
    west, south, east, north = bounds
    sides: Ints = np.zeros(len(x), np.uint8)
    for beyond in (x < west, x > east, y < south, y > north):
        sides = sides << 1 | beyond
    return sides


def meetings(tracks: Tracks, place: Place) -> Meetings:
    """Return each closest approach to a point, crossing of a line, or lowest point in an area."""
    steps = Steps.near(tracks, place.bounds_m)
    if place.kind == "point":
        return _closest_approaches(steps, complex(place.shape.x, place.shape.y), place.within_m)
    if place.kind == "line":
        step, share, along_m = _crossings(steps, place.shape)
        return Meetings(steps.row[step], share, along_m)
    return _lowest_points(steps, place.shape, tracks.state[:, Z])


def _closest_approaches(steps: Steps, point: complex, within_m: float) -> Meetings:
    ahead, towards = steps.end - steps.start, point - steps.start
    share = np.clip((towards * ahead.conj()).real / np.maximum(abs(ahead) ** 2, 1e-9), 0, 1)
    apart_m = abs(towards - share * ahead)
    step = np.flatnonzero(apart_m <= within_m)
    best = step[_least_of_visits(steps.row[step], abs(towards[step]) <= within_m, apart_m[step])]
    return Meetings(steps.row[best], share[best], apart_m[best])


def _crossings(steps: Steps, lines: shapely.Geometry) -> tuple[Ints, Floats, Floats]:
    """Return the step, the share of it, and the length along the lines, of each crossing."""
    found: list[tuple[Ints, Floats, Floats]] = [(np.empty(0, int), np.empty(0), np.empty(0))]
    start_x, start_y, end_x, end_y = (
        np.ascontiguousarray(axis) for at in (steps.start, steps.end) for axis in (at.real, at.imag)
    )
    passed_m = 0.0
    for line in shapely.get_parts(lines):
        for a, b in pairwise(shapely.get_coordinates(line) @ (1, 1j)):
            if a == b:
                continue
            # Turned and scaled so that the segment runs from 0 to 1 along the real axis.
            box = min(a.real, b.real), min(a.imag, b.imag), max(a.real, b.real), max(a.imag, b.imag)
            shared = sides_beyond(start_x, start_y, box) & sides_beyond(end_x, end_y, box)
            step = np.flatnonzero(shared == 0)
            start, end = ((at[step] - a) / (b - a) for at in (steps.start, steps.end))
            over = (start.imag > 0) != (end.imag > 0)
            step, start, end = step[over], start[over], end[over]
            share = start.imag / (start.imag - end.imag)
            along = start.real + share * (end.real - start.real)
            on = (along >= 0) & (along < 1)
            found.append((step[on], share[on], passed_m + along[on] * abs(b - a)))
            passed_m += abs(b - a)
    step, share, along_m = map(np.concatenate, zip(*found, strict=True))
    return step, share, along_m


def _lowest_points(steps: Steps, area: shapely.Geometry, altitude_m: Floats) -> Meetings:
    """A flight is lowest at a report inside the area, or where it crosses the boundary."""
    shapely.prepare(area)
    starts_in, ends_in = (shapely.contains_xy(area, at.real, at.imag) for at in steps[1:])
    crossing, crossing_share, _ = _crossings(steps, area.boundary)
    step = np.concatenate([np.flatnonzero(starts_in), crossing, np.flatnonzero(ends_in)])
    share = np.concatenate([np.zeros(starts_in.sum()), crossing_share, np.ones(ends_in.sum())])
    order = np.lexsort((share, step))
    step, share = step[order], share[order]
    row = steps.row[step]
    best = _least_of_visits(row, starts_in[step], between(altitude_m, row, share))
    return Meetings(row[best], share[best], np.full(len(best), np.nan))


def _least_of_visits(row: Ints, starts_inside: Bools, value: Floats) -> Ints:
    """Return the first place of the least value in each stay inside, given steps in order."""
    onward = np.diff(row, prepend=-2)
    visit = np.cumsum((onward > 1) | ((onward == 1) & ~starts_inside))
    return np.lexsort((value, visit))[np.flatnonzero(np.diff(visit, prepend=0))]


def between(values: Floats, row: Ints, share: Floats) -> Floats:
    """Return values interpolated between each row and the next."""
    return np.asarray(values[row] + share * (values[row + 1] - values[row]))
