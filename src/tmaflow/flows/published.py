"""The first paper's three methods, as published."""

from typing import NamedTuple

import numpy as np

from tmaflow.errors import InputError
from tmaflow.flows import peaks
from tmaflow.flows.dtw import dtw_matrix
from tmaflow.flows.near import Near
from tmaflow.flows.ofae import Autoencoder, scales_of
from tmaflow.settings import Settings
from tmaflow.support.arrays import Floats, Ints

MOST_FLIGHTS = 20_000  # the matrix of distances is then 1.6 GB
_DBSCAN_NEIGHBOURS = 9  # the paper's η
_DBSCAN_CORE_SHARE = 0.8  # of the flights, which sets the scan radius that the paper picks by eye
_LEAST_RADIUS = 1e-6  # DBSCAN needs one above zero, even where flights are copies
_LEAST_SPANS = 1000, 50, 10, 2, 2  # of the features after x and y: a terminal area always has more


class Clustering(NamedTuple):
    """A label for each flight, -1 for outliers; and the peaks among `rows`, if it used any."""

    labels: Ints
    outlier_scores: Floats
    rows: Ints
    peaks: peaks.Peaks | None
    centres: Ints


def train_on_flights(flights: Floats, radius_m: float, scaling: str) -> Autoencoder:
    """Return OFAE trained on the features of `flights` within `radius_m`, with this `scaling`."""
    samples = flights if len(flights) else np.zeros((1, *flights.shape[1:]), np.float32)
    least_span = _least_span(radius_m, scaling)
    return Autoencoder.train(samples, least_span=least_span, by_column=scaling == "column")


def _least_span(radius_m: float, scaling: str) -> Floats | float:
    """Keep a feature that hardly varies from being scaled up into noise. The paper does not."""
    return 1e-3 if scaling == "column" else np.array([radius_m, radius_m, *_LEAST_SPANS])


def compared(flights: Floats, settings: Settings) -> tuple[Floats, Floats]:
    """Return `flights` as the method of `settings` sees them, scaled and with OFAE reconstructed,
    and each one's residual as a multiple of λ, which is 0 without OFAE."""
    if settings.method == "dtw-dbscan":
        least_span = _least_span(settings.radius_m, settings.scaling)
        low, span = scales_of(flights, least_span, settings.scaling == "column")
        return (flights - low) / span, np.zeros(len(flights))
    network = train_on_flights(flights, settings.radius_m, settings.scaling)
    rows = network.decode(network.encode(network.scale(flights)))
    return rows.reshape(flights.shape), network.scores(flights)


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


def cluster(flights: Floats, settings: Settings) -> Clustering:
    """Run the method of `settings` on the features of `flights`.

    What the paper picks by eye, the number of flows and the cutoff, has a rule if not given.
    """
    method, count, cutoff = settings.method, settings.flows, settings.cutoff
    tracks, scores = compared(flights, settings)
    if method == "dtw-dbscan":
        return _dbscan(Near(tracks), cutoff)
    rows = np.flatnonzero(scores <= 1)
    if method == "ofae-dpca":
        found = peaks.by_gamma(distances(method, tracks[rows]), cutoff)
    else:
        found = _warped_peaks(Near(tracks[rows]), cutoff)
    centres = found.strongest(count or peaks.count_by_gamma(found))
    labels = np.full(len(flights), -1)
    labels[rows] = found.labels(centres)
    return Clustering(labels, scores, rows, found, centres)


def _warped_peaks(near: Near, cutoff: float | None) -> peaks.Peaks:
    cutoff = near.fill(cutoff, peaks.usual_cutoff)
    rank = peaks.ranks(peaks.density_within(near.matrix, cutoff))
    near.find_nearest(lambda rows: rank < rank[rows, None])
    return peaks.by_gamma(near.matrix, cutoff)


def _dbscan(near: Near, radius: float | None) -> Clustering:
    from sklearn.cluster import DBSCAN

    radius = near.fill(max(radius, _LEAST_RADIUS) if radius else None, _usual_radius)
    core = np.array([np.count_nonzero(row <= radius) for row in near.matrix]) >= _DBSCAN_NEIGHBOURS
    near.find_nearest(lambda _: core)
    to_core = near.matrix.min(axis=1, where=core, initial=np.inf)
    finite = np.minimum(near.matrix, 2 * radius, out=near.matrix)  # as scikit-learn demands
    model = DBSCAN(radius, min_samples=_DBSCAN_NEIGHBOURS, metric="precomputed").fit(finite)
    return Clustering(model.labels_, to_core / radius, np.empty(0, int), None, np.empty(0, int))


def _usual_radius(distances: Floats) -> float:
    k = min(_DBSCAN_NEIGHBOURS, distances.shape[1]) - 1
    crowding = np.array([np.partition(row, k)[k] for row in distances])
    return max(float(np.quantile(crowding, _DBSCAN_CORE_SHARE)), _LEAST_RADIUS)
