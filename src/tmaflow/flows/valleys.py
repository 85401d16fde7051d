"""The one rule that parts flows: two bundles of flights, with a valley of empty sky between them.

Cross-sections are laid along a group's centre line. The group is cut at the clearest valley in
any of them, and each side is looked at again along a line of its own. A fan has no valley.
"""

import numpy as np

from tmaflow.flows.shapes import centre_line, rightwards
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.geometry import along_m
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
    views = _cross_sections(lines, centre, at)
    # A flight that leaves the opposite way is on neither side, but behind the line's end.
    sections = np.vstack([*views, lines[:, gate] @ centre[gate] / radius_m])
    bins = ((sections - sections.min(axis=1, keepdims=True)) / _BIN_M).astype(int)
    widest = max(2 * int(_WIDEST_BAND * radius_m / _BIN_M / 2), max(_BANDS))
    clearness = _clearness(bins, _BANDS | {widest: _WIDEST_DEVIATIONS}, fewest, evidence)

    best, lengths_m = clearness.max(axis=1), np.gradient(along_m(centre))[at] * _SECTION_STEP
    for section in np.argsort(-best, kind="stable")[: np.count_nonzero(best)]:
        right = bins[section] > clearness[section].argmax()
        if section == len(sections) - 1:
            return np.asarray(right)
        one, other = (_edges_and_middle(views[section // len(at)][:, s]) for s in (right, ~right))
        empty = np.maximum(one[0] - other[-1], other[0] - one[-1]) >= _EMPTY_M
        apart = (abs(one[1] - other[1]) >= _APART_M) & (at < len(centre) - beyond)
        lasts = lengths_m @ empty >= min(_EMPTY_FOR_M, _EMPTY_FOR * radius_m)
        if lasts and lengths_m @ apart >= _APART_FOR_M:
            return np.asarray(right)
    return None


def _cross_sections(lines: Floats, centre: Floats, at: Ints) -> tuple[Floats, Floats]:
    """Return (sections, flights): how far right of the `centre` each flight is `at` these points.

    It is taken first at the same share of its way, which shows ways that are far apart, and then
    slid along until it is abeam, which shows those that are close. Looking for where it crosses
    the normal would jump from leg to leg in a turn, and open valleys that are not in the sky.
    """
    places = (lines[:, :, X] + 1j * lines[:, :, Y]).astype(np.complex64)
    origin, right = (line[at] @ np.array([1, 1j]) for line in (centre, rightwards(centre)))
    origin, turned = origin.astype(np.complex64), right.conj().astype(np.complex64)
    step_m = np.maximum(abs(np.diff(places)).mean(axis=1, keepdims=True), 1)
    firsts, last = np.arange(0, places.size, len(centre))[:, None], len(centre) - 1
    point = at.astype(np.float32)
    first = offset = (places[:, at] - origin) * turned  # to the right, and ahead
    for _ in range(_SLIDES):
        point = (point - (offset.imag / step_m).clip(-_LONGEST_SLIDE, _LONGEST_SLIDE)).clip(0, last)
        whole = np.minimum(np.floor(point), last - 1)
        before, after = (places.take(firsts + whole.astype(int) + k) for k in (0, 1))
        offset = (before + (point - whole) * (after - before) - origin) * turned
    return first.real.T, offset.real.T


def _edges_and_middle(aside_m: Floats) -> Floats:
    edge, middle = int(_EDGE * aside_m.shape[1]), aside_m.shape[1] // 2
    return np.asarray(np.sort(aside_m).T[[edge, middle, -1 - edge]])


def _clearness(bins: Ints, bands: dict[int, float], fewest: int, evidence: float) -> Floats:
    """Return how clear a valley follows each bin of each section, given each flight's `bins`.

    It is 0 for none. An empty valley comes before a busy one, so that no bundle is cut through.
    """
    width = bins.max() + 1
    left = np.array([np.bincount(section, minlength=width) for section in bins]).cumsum(
        axis=1, dtype=np.float32
    )
    clearness = np.zeros_like(left)
    for band, deviations in bands.items():
        margin = 3 * band // 2
        passed = left[:, np.arange(-margin, width + margin).clip(0, width - 1)]
        passed[:, :margin] = 0
        flights = passed[:, band:] - passed[:, :-band]
        valley = flights[:, band:-band]
        on_left = np.maximum.accumulate(flights, axis=1)[:, :width]
        on_right = np.maximum.accumulate(flights[:, ::-1], axis=1)[:, ::-1][:, -width:]
        peak = np.minimum(on_left, on_right)
        sure = evidence * (peak - valley) ** 2 > deviations**2 * (peak + valley)
        clearness += (sure & (valley <= _VALLEY_SHARE * peak)) * np.sqrt(peak) / (valley + 1)
    return np.where(np.minimum(left, bins.shape[1] - left) >= fewest, clearness, 0)
