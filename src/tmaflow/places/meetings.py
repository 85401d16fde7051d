"""Where tracks meet a point, a line or an area.

Nothing is met in a hole of a track, and a height is known only between two that are.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import shapely

from tmaflow.errors import InputError
from tmaflow.flights.movements import before_holes
from tmaflow.places.shapes import Place
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.tracks import Tracks, X, Y, Z

_MOST_PASSES = 5_000_000  # a table of them takes about 1 GB
_PAIRS_AT_ONCE = 1 << 15  # of a step and an edge

Box = tuple[float, float, float, float]  # west, south, east and north


class Meetings(NamedTuple):
    """Each is `share` of the way from a `row` of the tracks to the next."""

    row: Ints
    share: Floats
    length_m: Floats  # from a point, or along a line; NaN for an area
    lowest_m: Floats  # the lowest altitude known during the pass


class Steps(NamedTuple):
    """Straight flight from each `row` to the next; x + iy, so that a place is one number."""

    row: Ints
    start: Floats
    end: Floats

    @classmethod
    def near(cls, tracks: Tracks, box: Box) -> Self:
        """Return the steps that may touch a `box`, and do not begin a hole."""
        x, y = tracks.state[:, X], tracks.state[:, Y]
        beyond = sides_beyond(x, y, box)
        may_touch = np.append(beyond[:-1] & beyond[1:] == 0, False)[: len(x)]
        may_touch[tracks.offsets[1:] - 1] = False
        row = np.flatnonzero(may_touch & ~before_holes(tracks))
        start, end = (x[rows].astype(float) + 1j * y[rows].astype(float) for rows in (row, row + 1))
        return cls(row, start, end)

    def touching(self, box: Box) -> "Steps":
        """Return those that may touch a `box`."""
        start, end = (sides_beyond(at.real, at.imag, box) for at in (self.start, self.end))
        kept = np.flatnonzero(start & end == 0)
        return Steps(self.row[kept], self.start[kept], self.end[kept])


def sides_beyond(x: Floats, y: Floats, box: Box) -> Ints:
    """Return a bit for each side of a `box`. A step whose ends share a bit cannot touch it."""
    west, south, east, north = box
    sides: Ints = np.zeros(len(x), np.uint8)
    for beyond in (x < west, x > east, y < south, y > north):
        sides = sides + sides + beyond
    return sides


def box_around(boxes: Floats) -> Box:
    """Return the least box that holds these `boxes`, a row for each."""
    (west, south), (east, north) = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
    return float(west), float(south), float(east), float(north)


def _likely_pairs(
    steps: Steps, boxes: Floats, which: Ints, most_pairs: int
) -> Iterator[tuple[Steps, Ints]]:
    """Yield groups of the boxes `which`, each with the `steps` that may touch it.

    A group is halved across its longer side until it is one box, or has few pairs. So a step is
    tested against the boxes near it, and not against all.
    """
    if len(which) <= 1 or len(steps.row) * len(which) <= most_pairs:
        yield steps, which
        return
    middles = boxes[which, :2] + boxes[which, 2:]
    order = middles[:, np.ptp(middles, axis=0).argmax()].argsort(kind="stable")
    for half in np.array_split(which[order], 2):
        near = steps.touching(box_around(boxes[half]))
        yield from _likely_pairs(near, boxes, half, most_pairs)


def check_count(passes: int) -> None:
    """Refuse to go on to more `passes` than memory may hold."""
    if passes > _MOST_PASSES:
        raise InputError(
            f"These places have over {_MOST_PASSES:,} passes, the limit. "
            "Ask about fewer or simpler places, or give a smaller --within."
        )


def meetings(tracks: Tracks, places: Sequence[Place]) -> Iterator[tuple[int, Meetings]]:
    """Yield the number of each of the `places` with its meetings, in no order."""
    boxes = np.array([place.bounds_m for place in places])
    steps = Steps.near(tracks, box_around(boxes))
    for near, numbers in _likely_pairs(steps, boxes, np.arange(len(places)), most_pairs=0):
        for number in numbers:
            yield number, _meetings_at(places[number], near, tracks.state[:, Z])


def _meetings_at(place: Place, steps: Steps, altitude_m: Floats) -> Meetings:
    """Return the closest approaches to a point, crossings of a line or lowest points in an area."""
    if place.kind == "point":
        point = complex(place.shape.x, place.shape.y)
        return _closest_approaches(steps, point, place.within_m, altitude_m)
    if place.kind == "line":
        row, share, along_m = _crossings(steps, place.shape)
        return Meetings(row, share, along_m, between(altitude_m, row, share))
    return _lowest_points(steps, place.shape, altitude_m)


def _closest_approaches(
    steps: Steps, point: complex, within_m: float, altitude_m: Floats
) -> Meetings:
    ahead, towards = steps.end - steps.start, point - steps.start
    length_m = np.maximum(abs(ahead), 1e-6)
    abeam = (towards * ahead.conj()).real / length_m**2
    apart_m = abs(towards - abeam.clip(0, 1) * ahead)
    step = np.flatnonzero(apart_m <= within_m)
    row, abeam, apart_m, towards = steps.row[step], abeam[step], apart_m[step], towards[step]
    # A step is lowest at one end of its part inside the circle.
    chord = (
        np.sqrt((within_m**2 - abs(towards - abeam * ahead[step]) ** 2).clip(0)) / length_m[step]
    )
    ends_m = (between(altitude_m, row, end.clip(0, 1)) for end in (abeam - chord, abeam + chord))
    lowest_m, inside = np.fmin(*ends_m), abs(towards) <= within_m
    best, lowest = (_least_of_visits(row, inside, value) for value in (apart_m, lowest_m))
    return Meetings(row[best], abeam[best].clip(0, 1), apart_m[best], lowest_m[lowest])


def _crossings(steps: Steps, lines: shapely.Geometry) -> tuple[Ints, Floats, Floats]:
    """Return the row, the share of its step, and the length along the lines, of each crossing."""
    xy, line = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
    corners = xy @ (1, 1j)
    is_edge = (np.diff(line) == 0) & (np.diff(corners) != 0)
    origins, ways = corners[:-1][is_edge], np.diff(corners)[is_edge]
    passed_m = np.cumsum(abs(ways)) - abs(ways)
    found: list[tuple[Ints, Floats, Floats]] = [(np.empty(0, int), np.empty(0), np.empty(0))]
    count = 0
    boxes = shapely.bounds(shapely.linestrings(np.stack([xy[:-1], xy[1:]], axis=1)[is_edge]))
    for near, edge in _likely_pairs(steps, boxes, np.arange(len(ways)), _PAIRS_AT_ONCE):
        # Turned and scaled so that each edge runs from 0 to 1 along the real axis.
        start, end = ((at[:, None] - origins[edge]) / ways[edge] for at in near[1:])
        i, j = np.nonzero((start.imag > 0) != (end.imag > 0))
        start, end, edge = start[i, j], end[i, j], edge[j]
        share = start.imag / (start.imag - end.imag)
        along = start.real + share * (end.real - start.real)
        on = (along >= 0) & (along < 1)
        found.append((near.row[i[on]], share[on], (passed_m[edge] + along * abs(ways[edge]))[on]))
        check_count(count := count + int(on.sum()))
    row, share, along_m = map(np.concatenate, zip(*found, strict=True))
    return row, share, along_m


def _lowest_points(steps: Steps, area: shapely.Geometry, altitude_m: Floats) -> Meetings:
    """A flight is lowest at a report inside the area, or where it crosses the boundary."""
    shapely.prepare(area)
    starts_in, ends_in = (shapely.contains_xy(area, at.real, at.imag) for at in steps[1:])
    crossing_row, crossing_share, _ = _crossings(steps, area.boundary)
    crossing = steps.row.searchsorted(crossing_row)
    step = np.concatenate([np.flatnonzero(starts_in), crossing, np.flatnonzero(ends_in)])
    share = np.concatenate([np.zeros(starts_in.sum()), crossing_share, np.ones(ends_in.sum())])
    order = np.lexsort((share, step))
    step, share = step[order], share[order]
    row = steps.row[step]
    there_m = between(altitude_m, row, share)
    best = _least_of_visits(row, starts_in[step], there_m)
    return Meetings(row[best], share[best], np.full(len(best), np.nan), there_m[best])


def _least_of_visits(row: Ints, starts_inside: Bools, value: Floats) -> Ints:
    """Return the first place of the least value in each stay inside, given steps in order."""
    onward = np.diff(row, prepend=-2)
    begins = (onward > 1) | ((onward == 1) & ~starts_inside)
    value, firsts = np.where(np.isnan(value), np.inf, value), np.flatnonzero(begins)
    least = np.flatnonzero(value == np.minimum.reduceat(value, firsts)[begins.cumsum() - 1])
    return least[least.searchsorted(firsts)]


def between(values: Floats, row: Ints, share: Floats) -> Floats:
    """Return values interpolated between each row and the next. At a row, it alone counts."""
    before, after = values[row + (share == 1)], values[row + (share > 0)]
    return np.asarray(before + share * (after - before))
