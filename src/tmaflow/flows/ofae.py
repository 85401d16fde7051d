"""The outlier-filtering autoencoder: X = L + S, with L learned and S sparse in its rows."""

from typing import Self

import numpy as np

from tmaflow.support.arrays import Floats
from tmaflow.support.sampling import evenly

_BATCH, _STEPS_A_ROUND, _RATE = 64, 80, 0.03
_NEGLIGIBLE = 0.02  # of each feature's range: so small an error makes no outlier
_SETTLED = 0.002  # of λ: the root mean square change of a row of S in one round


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
        most_samples: int = 3000,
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
        samples = samples[evenly(len(samples), most_samples)]
        network.low, network.span = scales_of(samples, least_span, by_column)
        rows = network.scale(samples)
        network.middle = rows.mean(axis=0)
        network.weights = random.normal(0, 0.005, (rows.shape[1], size)).astype(np.float32)
        network.code_bias = np.zeros(size, np.float32)
        typical = np.clip(network.middle, 0.02, 0.98)
        network.output_bias = np.log(typical / (1 - typical))

        optimiser = _Adam([network.weights, network.code_bias, network.output_bias])
        sparse, least = np.zeros_like(rows), _NEGLIGIBLE * np.sqrt(rows.shape[1])
        for finished in range(rounds):
            low_rank, rate = rows - sparse, _RATE * (1 - 0.9 * finished / rounds)
            for batch in random.integers(len(rows), size=(_STEPS_A_ROUND, _BATCH)):
                optimiser.step(network._gradients(low_rank[batch]), rate)
            error = rows - network.decode(network.encode(low_rank))
            norms = np.linalg.norm(error, axis=1)
            middle = np.median(norms)
            robust = middle + deviations * 1.4826 * np.median(abs(norms - middle))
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
        for start in range(0, len(samples), 1024):
            rows = self.scale(samples[start : start + 1024])
            norms[start : start + 1024] = np.linalg.norm(
                rows - self.decode(self.encode(rows)), axis=1
            )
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


def _sigmoid(values: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * values))


class _Adam:
    def __init__(self, parameters: list[Floats]) -> None:
        self.parameters, self.steps = parameters, 0
        self.means = [np.zeros_like(p) for p in parameters]
        self.squares = [np.zeros_like(p) for p in parameters]

    def step(self, gradients: list[Floats], rate: float) -> None:
        self.steps += 1
        rate *= (1 - 0.99**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        for parameter, mean, square, gradient in zip(
            self.parameters, self.means, self.squares, gradients, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            parameter -= rate * mean / (np.sqrt(square) + 1e-6)
