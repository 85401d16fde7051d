"""The first paper's three methods, as published."""

from typing import NamedTuple

import numpy as np

from tmaflow.errors import InputError
from tmaflow.flows import peaks
from tmaflow.flows.dtw import dtw_matrix
from tmaflow.flows.near import Near
from tmaflow.flows.ofae import Autoencoder, scales_of
from tmaflow.settings import Settings
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.threads import in_batches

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
    return _euclidean(tracks) if method == "ofae-dpca" else dtw_matrix(tracks)


def _euclidean(tracks: Floats) -> Floats:
    rows = tracks.reshape(len(tracks), -1).astype(float)  # float32 would blur the short distances
    squares, out = (rows**2).sum(axis=1), np.empty((len(rows), len(rows)), np.float32)

    def work(start: int, stop: int) -> None:
        found = -2 * rows[start:stop] @ rows[start:].T + squares[start:stop, None] + squares[start:]
        out[start:stop, start:] = np.sqrt(found.clip(0).astype(np.float32))
        out[start:, start:stop] = out[start:stop, start:].T

    in_batches(work, len(rows))
    np.fill_diagonal(out, 0)
    return out


def check_size(method: str, flights: int) -> None:
    if flights > MOST_FLIGHTS:
        raise InputError(
            f"{method} compares every pair of flights and takes {MOST_FLIGHTS:,} at most; there "
            f"are {flights:,}. Use --method auto, which has no such limit."
        )


def cluster(tracks: Floats, scores: Floats, settings: Settings) -> Clustering:
    """Run the method of `settings` on the `tracks` and `scores` that `compared` returns.

    What the paper picks by eye, the number of flows and the cutoff, has a rule if not given.
    """
    method, count, cutoff = settings.method, settings.flows, settings.cutoff
    if method == "dtw-dbscan":
        return _dbscan(Near(tracks), cutoff)
    rows = np.flatnonzero(scores <= 1)
    if method == "ofae-dpca":
        found = peaks.by_gamma(distances(method, tracks[rows]), cutoff)
    else:
        found = _warped_peaks(Near(tracks[rows]), cutoff)
    centres = found.strongest(count or peaks.count_by_gamma(found))
    labels = np.full(len(tracks), -1)
    labels[rows] = found.labels(centres)
    return Clustering(labels, scores, rows, found, centres)


def as_flows(labels: Ints, landing: Bools) -> tuple[Ints, Ints]:
    """Make flows of clusters. One that mixes arrivals and departures is two.

    Return each flow's key, which is twice its label plus one if it lands, and each flight's flow.
    """
    inside, flow = labels >= 0, np.full(len(labels), -1)
    keys, flow[inside] = np.unique((2 * labels + landing)[inside], return_inverse=True)
    return keys, flow


def _warped_peaks(near: Near, cutoff: float | None) -> peaks.Peaks:
    cutoff = near.fill(cutoff, peaks.usual_cutoff)
    rank = peaks.ranks(peaks.density_within(near.matrix, cutoff))
    near.find_nearest(lambda rows: rank < rank[rows, None])
    return peaks.by_gamma(near.matrix, cutoff)


def _dbscan(near: Near, radius: float | None) -> Clustering:
    """The tests hold this to scikit-learn's, whose import takes longer than all of the rest."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    radius = near.fill(max(radius, _LEAST_RADIUS) if radius else None, _usual_radius)
    linked = near.matrix <= radius
    core = linked.sum(axis=1) >= _DBSCAN_NEIGHBOURS
    labels = np.full(len(core), -1)
    labels[core] = connected_components(csr_array(linked[core][:, core]), directed=False)[1]
    for border in np.flatnonzero(~core & linked.any(axis=1, where=core)):
        labels[border] = labels[linked[border] & core].min()
    near.find_nearest(lambda _: core)
    to_core = near.matrix.min(axis=1, where=core, initial=np.inf)
    return Clustering(labels, to_core / radius, np.empty(0, int), None, np.empty(0, int))


def _usual_radius(distances: Floats) -> float:
    k = min(_DBSCAN_NEIGHBOURS, distances.shape[1]) - 1
    crowding = np.array([np.partition(row, k)[k] for row in distances])
    return max(float(np.quantile(crowding, _DBSCAN_CORE_SHARE)), _LEAST_RADIUS)
