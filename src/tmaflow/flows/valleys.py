"""The one rule that parts flows: two bundles of flights, with a valley of empty sky between them.

Cross-sections are laid along a group's centre line. The group is cut at the clearest valley in
any of them, and each side is looked at again along a line of its own. A fan has no valley.
"""

import numpy as np

from tmaflow.flows.shapes import centre_line, rightwards
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.geometry import along_m
from tmaflow.units import NM

_SECTION_STEP = 2  # points
_BIN_M = 0.125 * NM
# Flights are counted in bands of so many bins, since a broad fan shows only in a wide band. A peak
# must stand so many deviations above the valley: more among narrow bands, of which there are more.
_BANDS = {10: 3.5, 20: 3.0, 40: 2.5, 64: 1.7}
_VALLEY_SHARE = 1 / 3  # of the lower peak: a shallower dip is the shape of one fan, however sure
_APART_M, _APART_FOR_M = 2 * NM, 3 * NM  # bundles any closer pass over the same towns


def ways_among(lines: Floats, beyond: int, fewest: int, evidence: float) -> list[Ints]:
    """Return the rows of `lines` that go each way, none with under `fewest`.

    `lines` is (flights, points, xy) in metres. The last points, so many `beyond` the circle, are
    where each flight is heading: streams that cross at the circle have parted by then. A flight
    counts as so much `evidence` for a valley.
    """
    ways, waiting = [], [np.arange(len(lines))]
    while waiting:
        rows = waiting.pop()
        right = _cut(lines[rows], beyond, fewest, evidence) if len(rows) >= 2 * fewest else None
        if right is None:
            ways.append(rows)
        else:
            waiting += rows[right], rows[~right]
    return ways


def _cut(lines: Floats, beyond: int, fewest: int, evidence: float) -> Bools | None:
    """Return the flights to the right of the clearest valley, if there is one."""
    centre = centre_line(lines)
    # Flights are taken at the same share of their way. Where each crosses the line's normal would
    # jump from leg to leg in a turn, and open valleys that are not in the sky.
    aside_m = np.einsum("fpk,pk->fp", lines - centre, rightwards(centre))
    # A flight that leaves the opposite way is on neither side, but behind the line's end.
    gates = lines[:, -beyond - 1]
    ahead_m = gates @ centre[-beyond - 1] / np.linalg.norm(centre[-beyond - 1])
    sections = np.vstack([aside_m[:, ::-_SECTION_STEP].T, ahead_m])
    bins = ((sections - sections.min(axis=1, keepdims=True)) / _BIN_M).astype(int)
    clearness = _clearness(bins, fewest, evidence)
    flown_m, best = aside_m[:, :-beyond], clearness.max(axis=1)
    step_m = along_m(centre[:-beyond])[-1] / flown_m.shape[1]
    for section in np.argsort(-best, kind="stable")[: np.count_nonzero(best)]:
        right = bins[section] > clearness[section].argmax()
        apart_m = abs(np.median(flown_m[right], axis=0) - np.median(flown_m[~right], axis=0))
        if section == len(sections) - 1 or (apart_m >= _APART_M).sum() * step_m >= _APART_FOR_M:
            return np.asarray(right)
    return None


def _clearness(bins: Ints, fewest: int, evidence: float) -> Floats:
    """Return how clear a valley follows each bin of each section, given each flight's `bins`.

    It is 0 for none. An empty valley comes before a busy one, so that no bundle is cut through.
    """
    width = bins.max() + 1
    left = np.array([np.bincount(section, minlength=width) for section in bins]).cumsum(axis=1)
    clearness = np.zeros(left.shape)
    for band, deviations in _BANDS.items():
        margin = 3 * band // 2
        passed = np.pad(np.pad(left, ((0, 0), (0, margin)), "edge"), ((0, 0), (margin, 0)))
        flights = passed[:, band:] - passed[:, :-band]
        valley = flights[:, band:-band]
        on_left = np.maximum.accumulate(flights, axis=1)[:, :width]
        on_right = np.maximum.accumulate(flights[:, ::-1], axis=1)[:, ::-1][:, -width:]
        peak = np.minimum(on_left, on_right)
        sure = evidence * (peak - valley) ** 2 > deviations**2 * (peak + valley)
        clearness += (sure & (valley <= _VALLEY_SHARE * peak)) * np.sqrt(peak) / (valley + 1)
    return np.where(np.minimum(left, bins.shape[1] - left) >= fewest, clearness, 0)
