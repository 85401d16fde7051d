"""The first paper's three methods, as published."""

from typing import NamedTuple

import numpy as np

from tmaflow.errors import InputError
from tmaflow.flows import peaks
from tmaflow.flows.dtw import dtw_matrix
from tmaflow.flows.ofae import Autoencoder
from tmaflow.support.arrays import Floats, Ints

MOST_FLIGHTS = 20_000  # the matrix of distances is then 1.6 GB
_DBSCAN_NEIGHBOURS = 9  # the paper's η
_DBSCAN_CORE_SHARE = 0.8


class Clustering(NamedTuple):
    """A label for each flight, -1 for outliers; and the peaks among `rows`, if it used any."""

    labels: Ints
    outlier_scores: Floats
    rows: Ints
    peaks: peaks.Peaks | None
    centres: Ints


def compared(method: str, flights: Floats, network: Autoencoder) -> Floats:
    """Return the tracks as the method sees them: scaled, and with OFAE reconstructed too."""
    rows = network.scale(flights)
    if method != "dtw-dbscan":
        rows = network.decode(network.encode(rows))
    return rows.reshape(flights.shape)


def distances(method: str, tracks: Floats) -> Floats:
    """Return the method's distance between all tracks."""
    if method != "ofae-dpca":
        return dtw_matrix(tracks)
    from sklearn.metrics import euclidean_distances

    return np.asarray(euclidean_distances(tracks.reshape(len(tracks), -1)))


def check_size(method: str, flights: int) -> None:
    if flights > MOST_FLIGHTS:
        raise InputError(
            f"{method} compares every pair of flights and takes {MOST_FLIGHTS:,} at most; there "
            f"are {flights:,}. Use --method auto, which has no such limit."
        )


def cluster(
    method: str, flights: Floats, network: Autoencoder, count: int | None, cutoff: float | None
) -> Clustering:
    """Run a method. What the paper picks by eye, `count` and `cutoff`, has a rule if not given."""
    tracks = compared(method, flights, network)
    if method == "dtw-dbscan":
        return _dbscan(distances(method, tracks), cutoff)
    scores = network.scores(flights)
    rows = np.flatnonzero(scores <= 1)
    found = peaks.by_gamma(distances(method, tracks[rows]), cutoff)
    centres = found.strongest(count or peaks.count_by_gamma(found))
    labels = np.full(len(flights), -1)
    labels[rows] = found.labels(centres)
    return Clustering(labels, scores, rows, found, centres)


def _dbscan(matrix: Floats, radius: float | None) -> Clustering:
    from sklearn.cluster import DBSCAN

    k = min(_DBSCAN_NEIGHBOURS, len(matrix)) - 1
    crowding = np.array([np.partition(row, k)[k] for row in matrix])
    radius = max(radius or float(np.quantile(crowding, _DBSCAN_CORE_SHARE)), 1e-6)
    model = DBSCAN(radius, min_samples=_DBSCAN_NEIGHBOURS, metric="precomputed").fit(matrix)
    core = model.core_sample_indices_
    to_core = np.array([row[core].min(initial=np.inf) for row in matrix])
    return Clustering(model.labels_, to_core / radius, np.empty(0, int), None, np.empty(0, int))
