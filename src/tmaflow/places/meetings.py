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
    def near(
        cls, tracks: Tracks, holes: Bools, bounds_m: tuple[float, float, float, float]
    ) -> Self:
        """Return the steps that may touch a box, and do not begin one of the `holes`."""
        x, y = tracks.state[:, X], tracks.state[:, Y]
        beyond = sides_beyond(x, y, bounds_m)
        may_touch = np.append(beyond[:-1] & beyond[1:] == 0, False)[: len(x)]
        may_touch[tracks.offsets[1:] - 1] = False
        row = np.flatnonzero(may_touch & ~holes)
        start, end = (x[rows].astype(float) + 1j * y[rows].astype(float) for rows in (row, row + 1))
        return cls(row, start, end)


def sides_beyond(x: Floats, y: Floats, bounds: tuple[float, float, float, float]) -> Ints:
    """Return a bit for each side of a box. A step whose ends share a bit cannot touch the box."""
    west, south, east, north = bounds
    sides: Ints = np.zeros(len(x), np.uint8)
    for beyond in (x < west, x > east, y < south, y > north):
        sides = sides << 1 | beyond
    return sides


def check_count(passes: int) -> None:
    """Refuse to go on to more `passes` than memory may hold."""
    if passes > _MOST_PASSES:
        raise InputError(
            f"These places have over {_MOST_PASSES:,} passes, the limit. "
            "Ask about fewer or simpler places, or give a smaller --within."
        )


def meetings(tracks: Tracks, places: Sequence[Place]) -> Iterator[Meetings]:
    """Yield the closest approaches to a point, crossings of a line, or lowest points in an area."""
    holes, altitude_m = before_holes(tracks), tracks.state[:, Z]
    for place in places:
        steps = Steps.near(tracks, holes, place.bounds_m)
        if place.kind == "point":
            point = complex(place.shape.x, place.shape.y)
            yield _closest_approaches(steps, point, place.within_m, altitude_m)
        elif place.kind == "line":
            step, share, along_m = _crossings(steps, place.shape)
            row = steps.row[step]
            yield Meetings(row, share, along_m, between(altitude_m, row, share))
        else:
            yield _lowest_points(steps, place.shape, altitude_m)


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
    """Return the step, the share of it, and the length along the lines, of each crossing."""
    xy, line = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
    corners = xy @ (1, 1j)
    is_edge = (np.diff(line) == 0) & (np.diff(corners) != 0)
    origins, ways = corners[:-1][is_edge], np.diff(corners)[is_edge]
    passed_m = np.cumsum(abs(ways)) - abs(ways)
    found: list[tuple[Ints, Floats, Floats]] = [(np.empty(0, int), np.empty(0), np.empty(0))]
    count = 0
    for step, edge in _likely_pairs(steps, np.arange(len(steps.row)), origins, ways):
        # Turned and scaled so that each edge runs from 0 to 1 along the real axis.
        start, end = ((at[step, None] - origins[edge]) / ways[edge] for at in steps[1:])
        i, j = np.nonzero((start.imag > 0) != (end.imag > 0))
        start, end, edge = start[i, j], end[i, j], edge[j]
        share = start.imag / (start.imag - end.imag)
        along = start.real + share * (end.real - start.real)
        on = (along >= 0) & (along < 1)
        found.append((step[i[on]], share[on], (passed_m[edge] + along * abs(ways[edge]))[on]))
        check_count(count := count + int(on.sum()))
    step, share, along_m = map(np.concatenate, zip(*found, strict=True))
    return step, share, along_m


def _likely_pairs(
    steps: Steps, step: Ints, origins: Floats, ways: Floats, first: int = 0
) -> Iterator[tuple[Ints, Ints]]:
    """Yield runs of edges with the steps that touch their box, halving until the pairs are few."""
    if not (len(step) and len(ways)):
        return
    ends = np.append(origins, origins + ways)
    box = ends.real.min(), ends.imag.min(), ends.real.max(), ends.imag.max()
    start, end = (
        sides_beyond(at.real, at.imag, box) for at in (steps.start[step], steps.end[step])
    )
    step, half = step[start & end == 0], len(ways) // 2
    if not half or len(step) * len(ways) <= _PAIRS_AT_ONCE:
        yield step, first + np.arange(len(ways))
    else:
        yield from _likely_pairs(steps, step, origins[:half], ways[:half], first)
        yield from _likely_pairs(steps, step, origins[half:], ways[half:], first + half)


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
    there_m = between(altitude_m, row, share)
    best = _least_of_visits(row, starts_in[step], there_m)
    return Meetings(row[best], share[best], np.full(len(best), np.nan), there_m[best])


def _least_of_visits(row: Ints, starts_inside: Bools, value: Floats) -> Ints:
    """Return the first place of the least value in each stay inside, given steps in order."""
    onward = np.diff(row, prepend=-2)
    visit = np.cumsum((onward > 1) | ((onward == 1) & ~starts_inside))
    return np.lexsort((value, visit))[np.flatnonzero(np.diff(visit, prepend=0))]


def between(values: Floats, row: Ints, share: Floats) -> Floats:
    """Return values interpolated between each row and the next. At a row, it alone counts."""
    before, after = values[row + (share == 1)], values[row + (share > 0)]
    return np.asarray(before + share * (after - before))
