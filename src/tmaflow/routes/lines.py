"""Lines of centroids: thinning, merging and smoothing them."""

import numpy as np

from tmaflow.reports import DEPARTURE
from tmaflow.routes import centroids as c
from tmaflow.routes.centroids import SPACING_M, Limits
from tmaflow.routes.settings import RouteSettings
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.tracks import X, Y, Z

PLACE, DIRECTION = slice(X, Y + 1), slice(c.EAST, c.NORTH + 1)
SHORTEST_KM = 6
HOLD_KM = 40  # once round

# A route is made at the full thresholds and kept at these parts of them, so it does not flicker.
KEPT_SUPPORT = 0.6
_KEPT_APART = 0.8
# Its flights must use a runway, so it is followed that way even where they have scattered.
LINK_SUPPORT = 0.2

# Two lines are two routes where there is a gap in the traffic between them. Slices of an even
# spread lie 1.7 times the sum of their standard deviations apart; a fan is cut only if very wide.
_APART_SIGMAS, _APART_WIDTHS = 2.5, 4.0
_DISTINCT_WIDTHS = 4.0  # and they stay so for this length
_FAR_SIGMAS = 10.0

_LEAD_KM = 12  # of a branch that may lie along its trunk, where the two part
_ON_THE_LINE = 0.6  # widths
SHARED_WIDTHS = 7.0  # departures that come together for less than this only end side by side
_UNEVEN = 0.4  # of the spacing: a step that is further off has the line spaced afresh
_MOST_CREDIT = 1.5  # for being apart, so that one far centroid does not carry its neighbours
_SMOOTHED_KM = 3  # to each side: less than a turn takes


def support(centroids: Floats, learned: float, settings: RouteSettings, limits: Limits) -> Floats:
    """Return the traffic at each centroid, over what a route must carry there."""
    spread = (centroids[:, c.VARIANCE] / c.width_m(centroids, limits) ** 2).clip(0.25, 1)
    share = settings.least_share * spread**2 * centroids[:, c.SEEN]
    # Among more flights, more will share a way by chance.
    by_chance = settings.least_flights * max(1.0, np.log2(1 + learned) / 3 - 1)
    carried: Floats = centroids[:, c.WEIGHT] / np.maximum(share, by_chance - 0.5)
    return carried


def runs(mask: Bools) -> list[tuple[int, int]]:
    """Return the start and stop of each run of true values."""
    edges = np.flatnonzero(np.concatenate([mask, [False]]) != np.concatenate([[False], mask]))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))


def running_mean(values: Floats, reach: int) -> Floats:
    window = np.ones(2 * reach + 1)
    mean: Floats = np.convolve(values, window) / np.convolve(np.ones(len(values)), window)
    return mean[reach:-reach]


def delete_thin(line: Floats, carried: Floats, movement: int) -> list[Floats]:
    """Return the parts of a line that carry enough traffic, each with its way to the runway."""
    carried = running_mean(carried.clip(max=1.0), _SMOOTHED_KM)
    sound = np.zeros(len(line), dtype=bool)
    for start, stop in runs(carried >= KEPT_SUPPORT):
        sound[start:stop] = stop - start >= SHORTEST_KM
    parts = []
    for start, stop in runs(carried >= LINK_SUPPORT):
        if len(rows := start + np.flatnonzero(sound[start:stop])):
            parts.append(
                line[start : rows[-1] + 1] if movement == DEPARTURE else line[rows[0] : stop]
            )
    return parts


def merge_parallel(line: Floats, carried: Floats, others: Floats, limits: Limits) -> list[Floats]:
    """Merge into `others` the stretches of a line that run along them, and return the rest."""
    if not len(others):
        return [line]
    nearest, sigmas = np.zeros(len(line), dtype=np.int64), np.full(len(line), _FAR_SIGMAS)
    c.compare(line, others, nearest, sigmas)
    width_m, their_sigma = c.width_m(line, limits), others[nearest, c.SIGMA]
    gap_m = np.where(sigmas < _FAR_SIGMAS, sigmas * their_sigma, _FAR_SIGMAS * width_m)
    needed_m = np.minimum(_APART_SIGMAS * (line[:, c.SIGMA] + their_sigma), _APART_WIDTHS * width_m)
    kept_part = np.where(line[:, c.ROUTE] > 0, _KEPT_APART, 1.0)
    # Equation 3, over the stretch around each centroid.
    apart = running_mean((gap_m / needed_m).clip(max=_MOST_CREDIT), 1) >= kept_part
    widths = SPACING_M / width_m
    telling = widths * (carried >= KEPT_SUPPORT) / kept_part**2

    kept = np.zeros(len(line), dtype=bool)
    for start, stop in runs(apart):
        kept[start:stop] = telling[start:stop].sum() >= _DISTINCT_WIDTHS
    _lengthen(kept, gap_m / width_m, widths, round(line[0, c.MOVEMENT]))
    for start, stop in runs(~kept & (sigmas < limits.low)):
        if stop - start >= SHORTEST_KM:  # less is the loose end of a branch, to be tied again
            _average(others, nearest[start:stop], line[start:stop])
    return [line[start:stop] for start, stop in runs(kept) if stop - start > 2]


def _lengthen(kept: Bools, gaps: Floats, widths: Floats, movement: int) -> None:
    """Keep, with each distinct stretch of a line, the ways by which it parts and closes."""
    for start, stop in runs(kept):
        first, last = max(start - _LEAD_KM, 0), min(stop + _LEAD_KM, len(kept))
        while start > first and _ON_THE_LINE < gaps[start - 1] < gaps[start]:
            start -= 1
        while stop < last and _ON_THE_LINE < gaps[stop] < gaps[stop - 1]:
            stop += 1
        if movement == DEPARTURE:  # those that have parted are one again only if they coincide
            while stop < len(kept) and gaps[stop] > _ON_THE_LINE:
                stop += 1
            stop = stop if widths[stop:].sum() >= SHARED_WIDTHS else len(kept)
        kept[start:stop] = True


def _average(centroids: Floats, rows: Ints, added: Floats) -> None:
    """Equation 4."""
    stepped_over = np.flatnonzero(np.diff(rows) == 2)
    rows, added = np.append(rows, rows[stepped_over] + 1), np.vstack([added, added[stepped_over]])
    rows, first = np.unique(rows, return_index=True)
    merged, added = centroids[rows], added[first]
    part = added[:, c.WEIGHT] / (added[:, c.WEIGHT] + merged[:, c.WEIGHT])
    right = merged[:, DIRECTION][:, ::-1] * [1, -1]
    offset_m = ((added[:, PLACE] - merged[:, PLACE]) * right).sum(axis=1)
    merged[:, PLACE] += (part * offset_m)[:, None] * right
    for column in (Z, c.VARIANCE, c.RHYTHM):
        merged[:, column] += part * (added[:, column] - merged[:, column])
    for column in (c.FLIGHTS, c.WEIGHT):
        merged[:, column] += added[:, column]
    for column in (c.SEEN, c.LAST_S, c.LAST_TURN):
        merged[:, column] = np.maximum(merged[:, column], added[:, column])
    centroids[rows] = merged


def smooth(line: Floats) -> Floats:
    """Make a line run the way that its flights do, while keeping to where they are.

    Smoothing only what the directions leave unexplained takes out meanders, and spares turns.
    """
    place, ways = line[:, PLACE], (line[1:, DIRECTION] + line[:-1, DIRECTION]) / 2
    steps_m = ((place[1:] - place[:-1]) * ways).sum(axis=1).clip(min=0) / 2 + SPACING_M / 2
    flown = np.concatenate([[[0, 0]], (steps_m[:, None] * ways).cumsum(axis=0)])
    for axis in (X, Y):
        left = place[:, axis] - flown[:, axis]
        place[:, axis] = flown[:, axis] + running_mean(
            running_mean(left, _SMOOTHED_KM), _SMOOTHED_KM
        )
    return line


def tidy(line: Floats, limits: Limits) -> Floats:
    """Space a line evenly, if it has come to need it, and bring its centroids within bounds."""
    place = line[:, PLACE]
    steps_m = np.hypot(*(place[1:] - place[:-1]).T)
    if abs(steps_m / SPACING_M - 1).max() > _UNEVEN:
        along_m = np.concatenate([[0], steps_m.cumsum()])
        even_m = np.linspace(0, along_m[-1], max(round(along_m[-1] / SPACING_M), 1) + 1)
        at = np.interp(even_m, along_m, np.arange(len(line)))
        before = np.minimum(at.astype(int), len(line) - 2)
        routes = line[at.round().astype(int), c.ROUTE]
        line = line[before] + (at - before)[:, None] * (line[before + 1] - line[before])
        line[:, c.ROUTE] = routes
    line[:, DIRECTION] /= np.hypot(line[:, c.EAST], line[:, c.NORTH]).clip(min=1e-9)[:, None]
    width_m = c.width_m(line, limits)
    line[:, c.SIGMA] = np.sqrt(line[:, c.VARIANCE]).clip(width_m / 2, width_m)
    return line
