"""Gates: the bearings at which the flights of one runway direction gather as they cross the circle.

The flight plan rules there. Nearer the runway, controllers scatter the flights of one flow.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.units import NM

_BINS = 1440  # round the compass
_FINEST_DEG, _FINEST_M = 0.75, 0.5 * NM  # about how well aircraft keep to a route
_WIDENINGS = 1, 1.5, 2, 3, 4.5  # a broad fan shows only through a wider kernel
_CLEAR_GAP_DEG = 15.0  # with no flight in it: two gates, however few their flights
_LEAST_APART_DEG = 5.0  # 3.5 NM at 40 NM: any closer, radar separation makes two gates one
_PEAK_OVER_VALLEY = 2.5  # a shallower dip is the shape of one fan, however sure it is
_DEVIATIONS = 2.5  # by which a peak must stand above its valley
# Evidence counts up to about a busy day of one runway. Beyond that any ripple would become
# significant, and more flights of the same kind would add gates.
_MOST_EVIDENCE = 500


def gates_of(crossings: Floats, aims: Floats, radius_m: float, fewest: int) -> Ints:
    """Number the flights by gate, given their `crossings` of a circle of `radius_m`, and the
    places just beyond it at which each then `aims`.

    Every valley in the density of the aims' bearings begins as a border. The least certain is
    removed until all that remain are certain, and part `fewest` flights that cross apart.
    """
    crossed, aimed = (np.arctan2(*xy.T) / (2 * np.pi) * _BINS for xy in (crossings, aims))
    bins = np.floor(aimed).astype(int) % _BINS
    counts = np.bincount(bins, minlength=_BINS).astype(float)
    finest = max(_FINEST_DEG, np.degrees(_FINEST_M / radius_m)) * _BINS / 360
    evidence = min(1, _MOST_EVIDENCE / len(bins))
    nearby = evidence * np.array([_flights_near(counts, finest * w) for w in _WIDENINGS])
    occupied = np.flatnonzero(counts)
    gaps = np.diff(occupied, append=occupied[0] + _BINS)
    clear = (occupied + gaps // 2)[gaps > max(_CLEAR_GAP_DEG * _BINS / 360, 4 * finest)] % _BINS

    # The circle is opened where it is emptiest, so that no gate lies across the ends.
    start = clear[0] if len(clear) else int(nearby[-1].argmin())
    bins, clear = (bins - start) % _BINS, (clear - start) % _BINS
    counts, nearby = np.roll(counts, -start), np.roll(nearby, -start, axis=1)
    crossed = bins + (crossed - aimed + _BINS / 2) % _BINS - _BINS / 2
    slope = np.diff(nearby[0])
    borders = np.union1d(np.flatnonzero((slope[:-1] < 0) & (slope[1:] >= 0)) + 1, [0, *clear])
    while len(borders) > 1:
        certainty = _certainty(nearby, borders)
        sizes = np.add.reduceat(counts, borders)
        thin = np.minimum(sizes[:-1], sizes[1:]) < fewest
        removable = ~np.isin(borders[1:], clear)
        weak = ((certainty < _DEVIATIONS) | thin) & removable
        if not weak.any():
            weak = _crossing_together(crossed, bins, borders) & removable
        if not weak.any():
            break
        # Of a gate's two weak borders, the one in the shallower valley goes.
        borders = np.delete(borders, 1 + np.where(weak, nearby[0, borders[1:]], -1).argmax())
    return np.asarray(np.searchsorted(borders, bins, "right") - 1)


def _crossing_together(crossed: Floats, bins: Ints, borders: Ints) -> Bools:
    """Return the inner borders whose two sides cross the circle at nearly the same bearing."""
    gate = np.searchsorted(borders, bins, "right") - 1
    sides = (crossed[gate == k] for k in range(len(borders)))
    middles = [np.median(side) if len(side) else np.nan for side in sides]
    return np.asarray(np.diff(middles) < _LEAST_APART_DEG * _BINS / 360)


def _flights_near(counts: Floats, deviation: float) -> Floats:
    """Count with a Gaussian kernel, scaled so that a count's variance by chance is the count."""
    smooth = gaussian_filter1d(counts, deviation, mode="wrap", truncate=8)
    return np.asarray(smooth * 2 * np.sqrt(np.pi) * deviation)


def _certainty(nearby: Floats, borders: Ints) -> Floats:
    """Return by how many deviations each inner border lies below the lower of its two peaks."""
    tops = np.maximum.reduceat(nearby, borders, axis=1)
    peak, valley = np.minimum(tops[:, :-1], tops[:, 1:]), nearby[:, borders[1:]]
    deviations = (peak - valley) / np.sqrt(peak + valley + 1e-12)
    return np.asarray(np.where(peak > _PEAK_OVER_VALLEY * valley, deviations, 0).max(axis=0))
