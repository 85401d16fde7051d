import tracemalloc

import naive_flows
import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, pairwise_distances, silhouette_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

import tmaflow
from tmaflow.flows.ofae import Autoencoder, shrink_rows
from tmaflow.flows.silhouette import silhouette


def curves(count, seed=0):
    random, along = np.random.default_rng(seed), np.linspace(0, 1, 20)
    slope, bend = random.uniform(-1, 1, (2, count, 1))
    return np.stack([slope * along, bend * along**2], axis=2) + random.normal(
        0, 0.02, (count, 20, 2)
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator", [tmaflow.OFAE(max_iter=1, n_components=4), tmaflow.DensityPeaks()]
)
def test_scikit_learn_conventions(estimator):
    check_estimator(estimator)


def test_ofae_flags_what_it_cannot_learn_and_judges_new_samples_alike():
    samples = curves(300)
    samples[:4, :, 0] += 0.7 * np.sin(np.arange(20) * np.arange(1, 5)[:, None])
    model = tmaflow.OFAE().fit(samples)
    assert model.outliers_[:4].all() and model.outliers_[4:].mean() < 0.06
    fresh = curves(50, seed=1)
    assert (model.predict(fresh) == 1).mean() > 0.85
    assert model.predict(fresh + 0.6 * np.cos(np.arange(20) * 2)[:, None]).tolist() == [-1] * 50
    assert abs(model.reconstruct(fresh) - fresh).mean() < 0.05
    assert model.transform(fresh).shape == (50, 32)


def test_the_proximal_step_shortens_rows():
    shrunk = shrink_rows(np.array([[3.0, 4.0], [0.3, 0.4], [0.0, 0.0]]), 1.0)
    assert shrunk == pytest.approx(np.array([[2.4, 3.2], [0, 0], [0, 0]]))


def test_back_propagation_equals_finite_differences():
    network = Autoencoder.train(curves(10), size=3, rounds=1)
    rows = network.scale(curves(10)).astype(float)
    names = "weights", "code_bias", "output_bias"
    for name in names:
        setattr(network, name, getattr(network, name).astype(float))

    def loss():
        return ((network.decode(network.encode(rows)) - rows) ** 2).sum() / 2

    for name, gradient in zip(names, network._gradients(rows), strict=True):
        before = loss()
        getattr(network, name).flat[2] += 1e-7
        assert (loss() - before) / 1e-7 == pytest.approx(gradient.flat[2], abs=1e-5)


def test_published_peaks_equal_the_definition():
    points, _ = make_blobs(80, centers=3, random_state=4)
    density, separation, labels = naive_flows.density_peaks(pairwise_distances(points), 1.0, 3)
    model = tmaflow.DensityPeaks(rule="gamma", cutoff=1.0, n_clusters=3).fit(points)
    assert model.density_.tolist() == density
    assert model.separation_ == pytest.approx(separation)
    assert model.labels_.tolist() == labels


@pytest.mark.parametrize("scale", [1, 10])
def test_prominence_keeps_a_thin_cluster_and_does_not_split_a_busy_one(scale):
    sizes, centres = [600 * scale, 20 * scale], [[0, 0], [9, 9]]
    points, truth = make_blobs(sizes, centers=centres, random_state=0)
    labels = tmaflow.DensityPeaks(resolution=0.3).fit_predict(points)
    assert adjusted_rand_score(truth, labels) == 1


def test_dtw_as_the_metric():
    tracks = curves(40) * 0.1 + np.repeat([0, 3], 20)[:, None, None]
    labels = tmaflow.DensityPeaks(metric="dtw", n_clusters=2).fit_predict(tracks)
    assert adjusted_rand_score(np.repeat([0, 1], 20), labels) == 1


@pytest.mark.parametrize("rule", ["gamma", "prominence"])
@pytest.mark.parametrize("others", [0, 5])
def test_identical_samples_give_finite_results(rule, others):
    points = np.vstack([np.ones((20, 2)), np.random.default_rng(0).normal(5, 1, (others, 2))])
    model = tmaflow.DensityPeaks(rule=rule).fit(points)
    assert np.isfinite(model.density_).all() and np.isfinite(model.separation_).all()
    assert len(set(model.labels_[:20])) == 1 and model.labels_.min() >= 0
    assert np.isfinite(tmaflow.OFAE(max_iter=1).fit(points).outlier_scores(points)).all()


def test_silhouette_equals_scikit_learns():
    points, labels = make_blobs(90, centers=4, random_state=1)
    labels[0] = 9
    ours = silhouette(points, labels, pairwise_distances, 1000)
    assert ours == pytest.approx(silhouette_score(points, labels))


def test_silhouette_of_many_flights_allocates_no_square():
    points, labels = make_blobs(50_000, centers=[[0, 0], [10, 0]], random_state=1)
    tracemalloc.start()
    found = silhouette(points, labels, pairwise_distances, 1500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert found == pytest.approx(silhouette_score(points[:3000], labels[:3000]), abs=0.01)


def test_ofae_names_its_output_in_a_pipeline():
    samples = pl.DataFrame(curves(40).reshape(40, -1))
    pipeline = make_pipeline(StandardScaler(), tmaflow.OFAE(n_components=3, max_iter=1))
    codes = pipeline.set_output(transform="polars").fit_transform(samples)
    assert codes.columns == ["ofae0", "ofae1", "ofae2"] and len(codes) == 40
    assert repr(pipeline[-1]) == "OFAE(max_iter=1, n_components=3)"


def test_scaling_by_column_brings_every_column_to_the_unit_range():
    samples = curves(50)
    for scaling, whole in ("column", True), ("feature", False):
        rows = tmaflow.OFAE(scaling=scaling, max_iter=1).fit(samples).network_.scale(samples)
        assert np.allclose(np.ptp(rows, axis=0), 1, atol=1e-5) == whole


def test_density_peaks_says_when_it_is_pairwise():
    for metric in "precomputed", "euclidean":
        tags = get_tags(tmaflow.DensityPeaks(metric=metric))
        assert tags.input_tags.pairwise == (metric == "precomputed")
