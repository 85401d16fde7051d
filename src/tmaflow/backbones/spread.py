"""A backbone and its sub-tracks, from the flights of one flow and runway.

As in ECAC Doc 29, each sub-track stands for a band of the flights, from left to right. Real spreads
are lopsided, so a sub-track is placed in the middle of its band as measured at each cross-section.
The bands begin with Doc 29's shares. Where more flights keep to one line than those allow, as on an
RNAV route, they are widened or narrowed until each holds the flights that are nearest to it.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from tmaflow.flights.features import SPEED
from tmaflow.flows.shapes import passing
from tmaflow.support.arrays import Floats
from tmaflow.support.geometry import nearest_on_step
from tmaflow.support.kernels import vector_kernel
from tmaflow.tracks import X, Y, Z

_DOC_29 = np.array([3.1, 10.6, 22.2, 28.2, 22.2, 10.6, 3.1]) / 100
_FEWEST_FOR_SUBTRACKS = 30  # so that an outermost one has a flight
_NARROWEST_BAND = 0.02  # of the flights: a thinner one would follow single strays
_ROUNDS, _CLOSE_ENOUGH = 8, 0.025
_FAN, _SMOOTHING = 3.0, 1.5  # in points. Sections turn gently, or they would cross inside a bend
_ASTRAY = 0.15  # of all cross-sections, those that flights miss: any more, and they are not alike
_ABEAM_M = 200.0  # a flight that stays further from a section did not cross it


class Spread(NamedTuple):
    """Lines from left to right in flying order, with the backbone in the middle."""

    lines: Floats  # (sub-tracks, points, 2)
    shares: Floats  # of the flights, those that are nearest to each line
    abeam: Floats  # (flights, points, 2): each flight's altitude and speed as it passes a point


def spread_of(flights: Floats) -> Spread:
    """Return the spread of `flights`, given as `features`."""
    plans = flights[:, :, : Y + 1].astype(float)
    lines, are_alike = np.median(plans, axis=0)[None], False
    if len(flights) >= _FEWEST_FOR_SUBTRACKS:
        aside_m, places, abeam = _crossings(flights, _smoothed(lines[0], _FAN))
        ranked = np.take_along_axis(places, aside_m.argsort(axis=0)[:, :, None], axis=0)
        lines, are_alike = (
            _middles(ranked, _bands(aside_m)),
            np.isnan(abeam[..., 1]).mean() < _ASTRAY,
        )
    if not are_alike:  # the middle of a few flights, or of unlike ones, is a line that none can fly
        lines = plans[((plans - lines[:, None]) ** 2).sum(axis=(2, 3)).argmin(axis=1)]
    apart_m = _distances_m(np.ascontiguousarray(lines), np.ascontiguousarray(plans[:, 2::5]))
    return Spread(lines, _shares(apart_m), _crossings(flights, lines[len(lines) // 2])[2])


def _crossings(flights: Floats, line: Floats) -> tuple[Floats, Floats, Floats]:
    """Return how far right of each point of a `line` `flights` pass, where, and `Spread.abeam`."""
    aside_m, *profile = passing(flights, line)
    # With x and y for altitude and speed, it gives where each passes, on the section or near it.
    located = flights.copy()
    located[:, :, [Z, SPEED]] = flights[:, :, [X, Y]]
    places, abeam = np.dstack(list(passing(located, line)[1:])), np.dstack(profile)
    abeam[((places - line) ** 2).sum(axis=2) - aside_m**2 > _ABEAM_M**2] = np.nan
    return aside_m, places, abeam


def _bands(aside_m: Floats) -> Floats:
    """Return the share of flights in each band, from left to right."""
    bands = _DOC_29
    for _ in range(_ROUNDS):
        offsets_m = np.quantile(aside_m, bands.cumsum() - bands / 2, axis=0)
        shares = _shares(abs(aside_m - offsets_m[:, None]))
        if abs(shares - bands).max() < _CLOSE_ENOUGH:
            break
        bands = ((bands + shares) / 2).clip(_NARROWEST_BAND)
        bands /= bands.sum()
    return np.asarray(bands)


def _middles(ranked: Floats, bands: Floats) -> Floats:
    """Return the middle of each band of flights, whose places are `ranked` from left to right."""
    edges = np.append(0, bands.cumsum()) * len(ranked)  # a flight on an edge is in both bands
    lines = np.array([np.median(ranked[int(a) : int(b) + 1], axis=0) for a, b in pairwise(edges)])
    backbone = lines[len(lines) // 2]
    return np.array([_untied(backbone + _smoothed(line - backbone, _SMOOTHING)) for line in lines])


def _untied(line: Floats) -> Floats:
    """Pull straight the knots that are left inside a bend, where a line doubles back."""
    for _ in line:
        steps = np.diff(line, axis=0)
        knots = np.flatnonzero((steps[:-1] * steps[1:]).sum(axis=1) < 0) + 1
        if not len(knots):
            break
        line[knots] = (line[knots - 1] + line[knots] + line[knots + 1]) / 3
    return line


def _smoothed(line: Floats, points: float) -> Floats:
    """Smooth a line without drawing in its ends."""
    margin = round(4 * points)
    longer = np.pad(line, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
    return np.asarray(gaussian_filter1d(longer, points, axis=0)[margin:-margin])


@vector_kernel
def _distances_m(lines: Floats, plans: Floats) -> Floats:
    """Return how far each point of each flight is from each line, as (lines, flights, points)."""
    points = plans.reshape(-1, 2)
    x, y = points[:, X].copy(), points[:, Y].copy()
    least = np.full((len(lines), len(points)), np.inf)
    for k, line in enumerate(lines):
        for i in range(len(line) - 1):
            x0, y0 = line[i, X], line[i, Y]
            dx, dy = line[i + 1, X] - x0, line[i + 1, Y] - y0
            for j in range(len(points)):
                least[k, j] = min(least[k, j], nearest_on_step(x[j] - x0, y[j] - y0, dx, dy)[0])
    apart_m: Floats = np.sqrt(least)
    return apart_m.reshape(len(lines), len(plans), -1)


def _shares(apart_m: Floats) -> Floats:
    """Return the share of flights nearest each line, from distances (lines, flights, points)."""
    nearest = apart_m.mean(axis=2).argmin(axis=0)
    return np.bincount(nearest, minlength=len(apart_m)) / len(nearest)
