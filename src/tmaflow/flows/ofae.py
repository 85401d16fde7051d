"""The outlier-filtering autoencoder: X = L + S, with L learned and S sparse in its rows."""

from typing import Self

import numpy as np

from tmaflow.support.adam import Moments
from tmaflow.support.arrays import Floats
from tmaflow.support.sampling import evenly

_BATCH, _STEPS_A_ROUND, _RATE = 64, 80, 0.03
_NEGLIGIBLE = 0.02  # of each feature's range: so small an error makes no outlier
_SETTLED = 0.002  # of λ: the root mean square change of a row of S in one round
_FIRST_WEIGHT = 0.005  # a deviation so small that every unit starts on its straight part
_UNSATURATED = 0.02, 0.98  # outputs at which a sigmoid still has a slope to learn by
_RATE_LOST = 0.9  # by the last round
_DEVIATIONS_PER_MAD = 1.4826  # of a normal distribution
_MOST_SAMPLES = 3000  # a round draws little more than this
_SCORED_AT_ONCE = 1024


class Autoencoder:
    """Sigmoid layers with tied weights, on rows scaled to [0, 1]. A row's residual beyond
    `threshold`, the paper's λ, is its part of S and makes it an outlier."""

    low: Floats
    span: Floats
    middle: Floats
    weights: Floats
    code_bias: Floats
    output_bias: Floats
    threshold: Floats
    rounds = 0  # of training

    @classmethod
    def train(
        cls,
        samples: Floats,
        *,
        size: int = 32,
        threshold: float | None = None,
        deviations: float = 4.0,
        rounds: int = 10,
        seed: int | None = 0,
        least_span: Floats | float = 1e-9,
        by_column: bool = False,
    ) -> Self:
        """Alternate back-propagation on L = X - S with the proximal step on S.

        Without `threshold`, λ is the median residual plus `deviations` robust deviations.
        `least_span` keeps a feature that hardly varies from being scaled up into noise.
        `by_column` scales each feature at each point alone, as the paper does.
        """
        network, random = cls(), np.random.default_rng(seed)
        samples = samples[evenly(len(samples), _MOST_SAMPLES)]
        network.low, network.span = scales_of(samples, least_span, by_column)
        rows = network.scale(samples)
        network.middle = rows.mean(axis=0)
        network.weights = random.normal(0, _FIRST_WEIGHT, (rows.shape[1], size)).astype(np.float32)
        network.code_bias = np.zeros(size, np.float32)
        typical = np.clip(network.middle, *_UNSATURATED)
        network.output_bias = np.log(typical / (1 - typical))

        fitted = network.weights, network.code_bias, network.output_bias
        moments = [Moments(values) for values in fitted]
        sparse, least = np.zeros_like(rows), _NEGLIGIBLE * np.sqrt(rows.shape[1])
        for finished in range(rounds):
            low_rank, rate = rows - sparse, _RATE * (1 - _RATE_LOST * finished / rounds)
            for batch in random.integers(len(rows), size=(_STEPS_A_ROUND, _BATCH)):
                gradients = network._gradients(low_rank[batch])
                for each in zip(fitted, moments, gradients, strict=True):
                    _descend(*each, rate)
            error = rows - network.decode(network.encode(low_rank))
            norms = np.linalg.norm(error, axis=1)
            middle = np.median(norms)
            robust = middle + deviations * _DEVIATIONS_PER_MAD * np.median(abs(norms - middle))
            network.threshold = np.array(threshold or max(robust, least), np.float32)
            before, sparse = sparse, shrink_rows(error, float(network.threshold))
            change = np.linalg.norm(sparse - before) / np.sqrt(len(rows))
            network.rounds = finished + 1
            if finished >= rounds // 2 and change < _SETTLED * network.threshold:
                break
        return network

    def scale(self, samples: Floats) -> Floats:
        """Return samples as rows of X."""
        scaled = (samples.astype(np.float32, copy=False) - self.low) / self.span
        return scaled.reshape(len(samples), -1 if len(samples) else self.middle.size)

    def reconstruct(self, samples: Floats) -> Floats:
        """Return `samples` as decoded from their codes, in their own units and shape."""
        rows = self.decode(self.encode(self.scale(samples)))
        return rows.reshape(samples.shape) * self.span + self.low

    # Centring the input and the code only moves the biases, and lets training converge sooner.
    def encode(self, rows: Floats) -> Floats:
        return _sigmoid((rows - self.middle) @ self.weights + self.code_bias)

    def decode(self, codes: Floats) -> Floats:
        return _sigmoid((codes - 0.5) @ self.weights.T + self.output_bias)

    def scores(self, samples: Floats) -> Floats:
        """Return each sample's residual as a multiple of λ. Above 1 is an outlier."""
        norms = np.empty(len(samples), np.float32)
        for start in range(0, len(samples), _SCORED_AT_ONCE):
            some = slice(start, start + _SCORED_AT_ONCE)
            rows = self.scale(samples[some])
            norms[some] = np.linalg.norm(rows - self.decode(self.encode(rows)), axis=1)
        return norms / self.threshold

    def _gradients(self, rows: Floats) -> list[Floats]:
        codes = self.encode(rows)
        output = self.decode(codes)
        at_output = (output - rows) * output * (1 - output)
        at_code = (at_output @ self.weights) * codes * (1 - codes)
        weights = (rows - self.middle).T @ at_code + at_output.T @ (codes - 0.5)
        return [weights, at_code.sum(axis=0), at_output.sum(axis=0)]


def scales_of(
    samples: Floats, least_span: Floats | float, by_column: bool
) -> tuple[Floats, Floats]:
    """Return the low end and the span, at least `least_span`, that bring `samples` to [0, 1].

    Unless `by_column`, a feature has one scale along the whole track: at the runway the spread is
    so small that a scale of its own would show only noise.
    """
    axes = (0,) if by_column else tuple(range(max(samples.ndim - 1, 1)))
    span = np.maximum(np.ptp(samples, axis=axes), least_span)
    return samples.min(axis=axes).astype(np.float32), span.astype(np.float32)


def shrink_rows(error: Floats, threshold: float) -> Floats:
    """The proximal operator of the L2,1 norm: shorten each row by `threshold`, or to nothing."""
    norms = np.linalg.norm(error, axis=1, keepdims=True)
    return np.asarray(error * (1 - threshold / np.maximum(norms, threshold)))


def _descend(values: Floats, moments: Moments, gradient: Floats, rate: float) -> None:
    """Adam's step, damped where there is hardly a gradient, as for a feature that never varies."""
    grown, grown_square = moments.add(gradient)
    values -= rate * (grown_square**0.5 / grown) * moments.mean / (np.sqrt(moments.square) + 1e-6)


def _sigmoid(values: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * values))
