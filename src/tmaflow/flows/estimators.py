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

    The code has `n_components` numbers. `threshold` is λ on a scaled sample's residual. Left out,
    it is the median residual plus `deviations` robust deviations. Training takes up to `max_iter`
    rounds, from `random_state`. `scaling` is "feature", for one scale along the whole track, or the
    paper's "column". After `fit` there are `threshold_` and `outliers_`.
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
        """Return each sample's code."""
        samples = self._checked(X)
        return self.network_.encode(self.network_.scale(samples))

    def reconstruct(self, X: ArrayLike) -> Floats:
        """Return the samples as decoded from their codes, in their own units and shape."""
        samples = self._checked(X)
        return self.network_.reconstruct(samples)

    def outlier_scores(self, X: ArrayLike) -> Floats:
        """Return each residual as a multiple of λ: above 1, the sample's row of S is not zero."""
        samples = self._checked(X)
        return self.network_.scores(samples)

    def predict(self, X: ArrayLike) -> Ints:
        """Return -1 for outliers and 1 for the rest."""
        return np.where(self.outlier_scores(X) > 1, -1, 1)

    def _checked(self, X: ArrayLike) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, allow_nd=True, reset=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class DensityPeaks(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Density peak clustering. `metric` is "dtw", "precomputed", or any of scikit-learn's.

    With `rule="gamma"` it is as published: ρ counts samples within `cutoff`, and the centres have
    the largest ρ δ. With "prominence", centres stand well above their saddles on a graph of
    `n_neighbors`, ignoring detail finer than `resolution`. Either finds `n_clusters` if not told.
    After `fit` there are `labels_`, `centers_`, `density_` and `separation_`.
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
