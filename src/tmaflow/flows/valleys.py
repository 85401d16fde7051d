"""The one rule that parts flows: two bundles of flights, with a valley of empty sky between them.

Cross-sections are laid along a group's centre line. The group is cut at the clearest valley in
any of them, and each side is looked at again along a line of its own. A fan has no valley.
"""

import math

import numpy as np

from tmaflow.flows.shapes import centre_line, rightwards
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.geometry import along_m
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracks import X, Y
from tmaflow.units import NM

_SECTION_STEP = 2  # points
_SLIDES, _LONGEST_SLIDE = 3, 2  # by which a flight is brought abeam a section; and in points
_BIN_M = 0.125 * NM
# Flights are counted in bands of so many bins, since a broad fan shows only in a wide band. A peak
# must stand so many deviations above the valley: more among narrow bands, of which there are more.
_BANDS = {10: 3.6, 20: 3.3, 40: 3.0}
_WIDEST_BAND, _WIDEST_DEVIATIONS = 0.2, 1.7  # of the radius: so wide a gap parts even three flights
_VALLEY_SHARE = 1 / 3  # of the lower peak: a shallower dip is the shape of one fan, however sure
# A valley must last: but for the tenth at the edge of each bundle, the sky between them is empty
# so far, or for this share of a small radius. And inside the circle they pass different towns.
_EDGE, _EMPTY_M = 0.1, 1 * NM
_EMPTY_FOR_M, _EMPTY_FOR = 10 * NM, 0.25
_APART_M, _APART_FOR_M = 2 * NM, 3 * NM


def ways_among(lines: Floats, beyond: int, fewest: int, evidence: float) -> list[Ints]:
    """Return the rows of `lines` that go each way, none with under `fewest`.

    `lines` is (flights, points, xy) in metres. The last points, so many `beyond` the circle, are
    where each flight is heading: streams that cross at the circle have parted by then. A flight
    counts as so much `evidence` for a valley.
    """
    ways: list[Ints] = []
    waiting = [np.arange(len(lines))]
    while waiting:
        rows = waiting.pop()
        right = _cut(lines[rows], beyond, fewest, evidence) if len(rows) >= 2 * fewest else None
        if right is None:
            ways.append(rows)
        else:
            waiting += rows[right], rows[~right]
    return ways


def _cut(lines: Floats, beyond: int, fewest: int, evidence: float) -> Bools | None:
    """Return the flights to the right of the clearest valley that lasts, if there is one."""
    centre, gate = centre_line(lines), -beyond - 1
    radius_m = max(float(np.linalg.norm(centre[gate])), 1)
    at = np.arange(len(centre))[::-_SECTION_STEP]
    views = _cross_sections(lines, centre, rightwards(centre), at.copy())
    # A flight that leaves the opposite way is on neither side, but behind the line's end.
    sections = np.vstack([*views, lines[:, gate] @ centre[gate] / radius_m])
    bins = ((sections - sections.min(axis=1, keepdims=True)) / _BIN_M).astype(int)
    widest = max(2 * int(_WIDEST_BAND * radius_m / _BIN_M / 2), max(_BANDS))
    bands = np.array([*(_BANDS | {widest: _WIDEST_DEVIATIONS}).items()])
    best, best_at = _valleys(bins, bands, fewest, float(evidence))
    lengths_m = np.gradient(along_m(centre))[at] * _SECTION_STEP
    for section in np.argsort(-best, kind="stable")[: np.count_nonzero(best)]:
        right = bins[section] > best_at[section]
        if section == len(sections) - 1:
            return np.asarray(right)
        one, other = (_edges_and_middle(views[section // len(at)][:, s]) for s in (right, ~right))
        empty = np.maximum(one[0] - other[-1], other[0] - one[-1]) >= _EMPTY_M
        apart = (abs(one[1] - other[1]) >= _APART_M) & (at < len(centre) - beyond)
        lasts = lengths_m @ empty >= min(_EMPTY_FOR_M, _EMPTY_FOR * radius_m)
        if lasts and lengths_m @ apart >= _APART_FOR_M:
            return np.asarray(right)
    return None


@kernel
def _cross_sections(lines: Floats, centre: Floats, right: Floats, at: Ints) -> Floats:
    """Return (2, sections, flights): how far `right` of the `centre` each flight is `at` points.

    It is taken first at the same share of its way, which shows ways that are far apart, and then
    slid along until it is abeam, which shows those that are close. Looking for where it crosses
    the normal would jump from leg to leg in a turn, and open valleys that are not in the sky.
    """
    aside_m, last = np.empty((2, len(at), len(lines)), np.float32), len(centre) - 1
    for flight in range(len(lines)):
        line, step_m = lines[flight], 0.0
        for i in range(last):
            step_m += math.sqrt(
                (line[i + 1, X] - line[i, X]) ** 2 + (line[i + 1, Y] - line[i, Y]) ** 2
            )
        step_m = max(step_m / last, 1.0)
        for section in range(len(at)):
            k, point = at[section], float(at[section])
            for slide in range(_SLIDES + 1):
                i = min(int(point), last - 1)
                dx = line[i, X] + (point - i) * (line[i + 1, X] - line[i, X]) - centre[k, X]
                dy = line[i, Y] + (point - i) * (line[i + 1, Y] - line[i, Y]) - centre[k, Y]
                aside_m[min(slide, 1), section, flight] = dx * right[k, X] + dy * right[k, Y]
                ahead = (dy * right[k, X] - dx * right[k, Y]) / step_m
                point = min(max(point - min(max(ahead, -_LONGEST_SLIDE), _LONGEST_SLIDE), 0), last)
    return aside_m


def _edges_and_middle(aside_m: Floats) -> Floats:
    edge, middle = int(_EDGE * aside_m.shape[1]), aside_m.shape[1] // 2
    return np.asarray(np.sort(aside_m).T[[edge, middle, -1 - edge]])


@kernel
def _valleys(bins: Ints, bands: Floats, fewest: int, evidence: float) -> tuple[Floats, Ints]:
    """Return how clear each section's best valley is, or 0 for none, and the bin that it follows.

    `bins` has each flight's, and `bands` each one's width and deviations. An empty valley comes
    before a busy one, so that no bundle is cut through.
    """
    best, best_at = np.zeros(len(bins)), np.zeros(len(bins), np.int64)
    for section in range(len(bins)):
        width = 0
        for b in bins[section]:
            width = max(width, b + 1)
        up_to, clearness, on_right = np.zeros(width, np.int64), np.zeros(width), np.empty(width)
        for b in bins[section]:
            up_to[b] += 1
        for b in range(1, width):
            up_to[b] += up_to[b - 1]
        for k in range(len(bands)):
            band, peak = int(bands[k, 0]), 0
            for b in range(width - 1, -1, -1):
                on_right[b] = peak = max(peak, _in_band(up_to, b + band, band))
            on_left = 0
            for b in range(width):
                on_left, valley = (
                    max(on_left, _in_band(up_to, b - band, band)),
                    _in_band(up_to, b, band),
                )
                lower = min(on_left, on_right[b])
                sure = evidence * (lower - valley) ** 2 > bands[k, 1] ** 2 * (lower + valley)
                if sure and valley <= _VALLEY_SHARE * lower:
                    clearness[b] += math.sqrt(lower) / (valley + 1)
        for b in range(width):
            if clearness[b] > best[section] and fewest <= up_to[b] <= bins.shape[1] - fewest:
                best[section], best_at[section] = clearness[b], b
    return best, best_at


@inner
def _in_band(up_to: Ints, middle: int, band: int) -> int:
    """Return the flights in a `band` of bins around the right edge of the `middle` one."""
    low, high, last = middle - band // 2, middle + band // 2, len(up_to) - 1
    return int(
        (up_to[min(high, last)] if high >= 0 else 0) - (up_to[min(low, last)] if low >= 0 else 0)
    )
