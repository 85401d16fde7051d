import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN

import tmaflow
from tmaflow.flows import peaks, published
from tmaflow.flows.near import Near
from tmaflow.settings import Settings


def streams(count, points=20, seed=0):
    """Five streams of random walks with seven features, some of them far astray."""
    random = np.random.default_rng(seed)
    centres = random.normal(size=(5, points, 7)).cumsum(axis=1)
    spread = random.lognormal(-1.5, 0.8, size=(count, 1, 1))
    astray = (spread * random.normal(size=(count, points, 7))).cumsum(axis=1)
    return (centres[random.integers(5, size=count)] + astray).astype(np.float32)


@pytest.mark.parametrize("share", [0, 0.02, 0.3, 1])
def test_the_matrix_is_exact_up_to_the_radius_and_infinite_beyond(share):
    tracks = streams(150)
    whole, near = tmaflow.dtw_matrix(tracks), Near(tracks)
    radius = float(np.quantile(whole, share, method="lower"))
    assert near.fill(radius, max) == radius
    assert (near.matrix == np.where(whole <= radius, whole, np.inf)).all()


def test_a_radius_beyond_the_guess_is_still_found():
    tracks = streams(150)
    whole = tmaflow.dtw_matrix(tracks)

    def rule(rows):
        return float(np.quantile(rows, 0.9 if len(rows) == len(tracks) else 0.02))

    assert Near(tracks).fill(None, rule) == rule(whole)


CASES = [(streams(300), None), (streams(300, seed=1), 0.3), (streams(12), None)]
CASES += [(streams(1).repeat(30, axis=0), None), (streams(40), 1e-4)]


@pytest.mark.parametrize(("flights", "cutoff"), CASES)
def test_dbscan_finds_what_it_would_in_the_whole_matrix(flights, cutoff):
    settings = Settings(50e3, "dtw-dbscan", cutoff=cutoff, scaling="column")
    whole = tmaflow.dtw_matrix(published.compared(flights, settings)[0])
    radius = cutoff or max(float(np.quantile(np.sort(whole)[:, 8], 0.8)), 1e-6)
    slow = DBSCAN(radius, min_samples=9, metric="precomputed").fit(whole)
    to_core = whole[:, slow.core_sample_indices_].min(axis=1, initial=np.inf)
    found = published.cluster(*published.compared(flights, settings), settings)
    assert (found.labels == slow.labels_).all()
    assert (found.outlier_scores == to_core / radius).all()


@pytest.mark.parametrize(("flights", "cutoff"), CASES)
def test_density_peaks_are_those_of_the_whole_matrix(flights, cutoff):
    settings = Settings(50e3, "ofae-dtw-dpca", cutoff=cutoff, scaling="column")
    found = published.cluster(*published.compared(flights, settings), settings)
    whole = tmaflow.dtw_matrix(published.compared(flights, settings)[0][found.rows])
    np.testing.assert_equal(found.peaks, peaks.by_gamma(whole, cutoff))


def test_euclidean_distances_across_several_blocks():
    tracks = streams(600)
    rows = tracks.reshape(len(tracks), -1)
    np.testing.assert_allclose(published.distances("ofae-dpca", tracks), cdist(rows, rows), 1e-6)
