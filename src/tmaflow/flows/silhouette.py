"""How well flows are separated, from a sample so that no n × n matrix is needed.

The tests hold this to scikit-learn's, whose import would add 0.6 s and 100 MB to every `mine`.
"""

from collections.abc import Callable

import numpy as np

from tmaflow.flows.dtw import dtw_matrix
from tmaflow.flows.paths import PATH_POINTS
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.sampling import evenly
from tmaflow.tracks import Y


def silhouette(
    tracks: Floats, flow: Ints, distances: Callable[[Floats], Floats], most: int
) -> float | None:
    """Return the mean silhouette of up to `most` flights that have a flow; None under two flows."""
    rows = np.flatnonzero(flow >= 0)
    rows = rows[evenly(len(rows), most)]
    _, label, sizes = np.unique(flow[rows], return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return None
    member = label[:, None] == np.arange(len(sizes))
    totals = distances(tracks[rows]) @ member
    within = totals[member] / np.maximum(sizes[label] - 1, 1)
    other = np.where(member, np.inf, totals / sizes).min(axis=1)
    each = (other - within) / np.maximum(np.maximum(within, other), 1e-12)
    return float(np.where(sizes[label] > 1, each, 0).mean())


def plan_distances(flights: Floats) -> Floats:
    """Return the DTW distance between features in plan view: one yardstick for every method."""
    points = np.linspace(0, flights.shape[1] - 1, PATH_POINTS).round().astype(int)
    return dtw_matrix(flights[:, points, : Y + 1])
