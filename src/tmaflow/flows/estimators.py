"""The first paper's two parts as scikit-learn estimators, for data of any kind."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.validation import check_is_fitted, validate_data

from tmaflow.flows import peaks
from tmaflow.flows.dtw import dtw_matrix
from tmaflow.flows.ofae import Autoencoder
from tmaflow.settings import SCALINGS
from tmaflow.support.arrays import Floats, Ints


class OFAE(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The outlier-filtering autoencoder, on (samples, features) or (samples, points, features).

    Args:
        n_components: How many numbers the code has.
        threshold: λ, on a scaled sample's residual. Found from the samples if left out.
        deviations: How many robust deviations above the median residual λ is then set.
        max_iter: The most rounds of training.
        scaling: "feature", for one scale along the whole track, or the paper's "column".
        random_state: The seed of training.

    Attributes:
        threshold_: The λ that was used.
        outliers_: Whether each sample of `fit` is an outlier.

    >>> climbs = np.linspace(0, 1, 20) + np.random.default_rng(0).normal(0, 0.02, (500, 20))
    >>> climbs[7] = climbs[7, ::-1]
    >>> int(OFAE().fit(climbs).outlier_scores(climbs).argmax())
    7
    """

    def __init__(
        self,
        *,
        n_components: int = 32,
        threshold: float | None = None,
        deviations: float = 4.0,
        max_iter: int = 10,
        scaling: str = "feature",
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.threshold = threshold
        self.deviations = deviations
        self.max_iter = max_iter
        self.scaling = scaling
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Train on the samples `X`. `y` is ignored."""
        if self.scaling not in SCALINGS:
            raise ValueError(f"scaling must be 'feature' or 'column', not {self.scaling!r}.")
        samples = validate_data(self, X, allow_nd=True)
        self.network_ = Autoencoder.train(
            samples,
            size=self.n_components,
            threshold=self.threshold,
            deviations=self.deviations,
            rounds=self.max_iter,
            seed=self.random_state,
            by_column=self.scaling == "column",
        )
        self._n_features_out = self.n_components
        self.n_iter_ = self.network_.rounds
        self.threshold_ = float(self.network_.threshold)
        self.outliers_ = self.network_.scores(samples) > 1
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Return the code of each sample of `X`."""
        samples = self._checked(X)
        return self.network_.encode(self.network_.scale(samples))

    def reconstruct(self, X: ArrayLike) -> Floats:
        """Return the samples `X` as decoded from their codes, in their own units and shape."""
        samples = self._checked(X)
        return self.network_.reconstruct(samples)

    def outlier_scores(self, X: ArrayLike) -> Floats:
        """Return each residual of `X` as a multiple of λ: above 1, its row of S is not zero."""
        samples = self._checked(X)
        return self.network_.scores(samples)

    def predict(self, X: ArrayLike) -> Ints:
        """Return -1 for the outliers among the samples `X`, and 1 for the rest."""
        return np.where(self.outlier_scores(X) > 1, -1, 1)

    def _checked(self, X: ArrayLike) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, allow_nd=True, reset=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class DensityPeaks(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Density peak clustering.

    Args:
        n_clusters: How many centres to take. Found from the samples if left out.
        rule: "prominence" takes as centres the samples that stand well above their saddles.
            "gamma" is the published rule, and takes those with the largest ρ δ.
        metric: "dtw", "precomputed", or any of scikit-learn's.
        cutoff: For "gamma": d_c, the distance within which ρ counts samples.
        n_neighbors: For "prominence": how many neighbours a sample has in the graph.
        resolution: For "prominence": the distance under which detail is ignored.

    Attributes:
        labels_: Each sample's cluster.
        centers_: The rows of the centres.
        density_: Each sample's ρ.
        separation_: Each sample's δ.

    >>> blobs = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat([[0], [20]], 30, axis=0)
    >>> np.bincount(DensityPeaks().fit_predict(blobs)).tolist()
    [30, 30]
    """

    def __init__(
        self,
        *,
        n_clusters: int | None = None,
        rule: str = "prominence",
        metric: str = "euclidean",
        cutoff: float | None = None,
        n_neighbors: int | None = None,
        resolution: float | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.rule = rule
        self.metric = metric
        self.cutoff = cutoff
        self.n_neighbors = n_neighbors
        self.resolution = resolution

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Cluster the samples `X`, or their distances if those are precomputed. `y` is ignored."""
        if self.rule not in ("gamma", "prominence"):
            raise ValueError(f"rule must be 'gamma' or 'prominence', not {self.rule!r}.")
        samples, metric = validate_data(self, X, allow_nd=True, ensure_min_samples=2), self.metric
        if metric == "dtw":
            samples, metric = dtw_matrix(samples), "precomputed"
        samples = samples.reshape(len(samples), -1)
        if self.rule == "gamma":
            found = peaks.by_gamma(pairwise_distances(samples, metric=metric), self.cutoff)
            count = peaks.count_by_gamma(found)
        else:
            found, count = self._by_prominence(samples, metric)
        self.centers_ = found.strongest(self.n_clusters or count)
        self.labels_ = found.labels(self.centers_)
        self.density_, self.separation_ = found.density, found.separation
        return self

    def _by_prominence(self, samples: Floats, metric: str) -> tuple[peaks.Peaks, int]:
        count = min(self.n_neighbors or peaks.neighbour_count(len(samples)), len(samples) - 1)
        search = NearestNeighbors(n_neighbors=count, metric=metric).fit(samples)
        distances, neighbours = search.kneighbors()

        def distances_from(some: Ints) -> Floats:
            return np.asarray(pairwise_distances(samples[some], samples, metric=metric))

        resolution = self.resolution or max(float(np.median(distances)) / 2, 1e-12)
        found = peaks.by_prominence(neighbours, distances, distances_from, resolution, 3)
        return found, int((found.claim > peaks.least_prominence(count)).sum())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags
