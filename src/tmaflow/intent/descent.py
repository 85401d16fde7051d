"""Gradient descent for the analogues' weights and for the network that corrects their forecast."""

from collections.abc import Callable

import numpy as np

from tmaflow.intent import analogues as an
from tmaflow.intent import forecast
from tmaflow.intent.belief import factors
from tmaflow.intent.forecast import Network
from tmaflow.intent.neighbours import FROM_LIBRARY
from tmaflow.intent.states import HORIZONS_S
from tmaflow.support.arrays import Bools, Floats, Ints

COVERAGE = 0.9

# The loss's slope in the log of each analogue's weight, from the rows, comparisons and weights.
Slope = Callable[[Ints, Floats, Floats], Floats]

_TERM_STEPS, _TERM_BATCH = 70, 96
_NETWORK_STEPS, _NETWORK_BATCH = 600, 256


class _Adam:
    """Kingma and Ba's steps, with a rate that falls to nothing."""

    def __init__(self, values: Floats, rate: float, steps: int, decay: float = 0.0) -> None:
        self.values, self._rate, self._steps, self._decay = values, rate, steps, decay
        self._mean, self._square, self._done = np.zeros_like(values), np.zeros_like(values), 0

    def step(self, slope: Floats) -> None:
        rate = self._rate * (1 - self._done / self._steps)
        self._done += 1
        self._mean += 0.1 * (slope - self._mean)
        self._square += 0.01 * (slope * slope - self._square)
        size = np.sqrt(self._square / (1 - 0.99**self._done)) + 1e-8
        self.values -= rate * (
            self._mean / (1 - 0.9**self._done) / size + self._decay * self.values
        )


def fit_terms(start: Floats, pairs: Floats, rows: Ints, slope: Slope, flights: int) -> Floats:
    """Return the terms that lower a loss on these rows. With few flights, they move little."""
    if not len(rows):
        return start
    random = np.random.default_rng(0)
    adam = _Adam(start.copy(), 0.2, _TERM_STEPS)
    weights = np.empty((_TERM_BATCH, pairs.shape[2]), np.float32)
    for _ in range(_TERM_STEPS):
        batch = random.choice(rows, _TERM_BATCH)
        chosen, scale = pairs[batch], factors(adam.values)
        an.weigh(chosen, scale, weights)
        change = slope(batch, chosen, weights) / _TERM_BATCH
        squares = chosen[:, : an.GAPS] ** 2
        gaps = np.einsum("bkj,bj->k", squares, change / (1 + scale[: an.GAPS] @ squares))
        clues = np.einsum("bkj,bj->k", chosen[:, an.GAPS : an.TERMS], change)
        gradient = np.append(-2 * scale[: an.GAPS] * gaps, clues)
        adam.step(gradient + (adam.values - start) / (2 * flights))
    return adam.values


def _shares(weights: Floats) -> Floats:
    return np.asarray(weights / (weights.sum(axis=1, keepdims=True) + 1e-30))


def label_slope(votes: Ints, truth: Ints) -> Slope:
    """The loss is minus the log of the true label's share. A negative vote is none."""

    def slope(rows: Ints, _: Floats, weights: Floats) -> Floats:
        voting = votes[rows] >= 0
        voting[:, FROM_LIBRARY:] = False
        shares = _shares(weights * voting)
        return _shares(shares) - _shares(shares * ((votes[rows] == truth[rows, None]) + 0.01))

    return slope


def position_slope(truth_km: Floats) -> Slope:
    """The loss is the energy score, which rewards a spread of futures that is honest."""
    random = np.random.default_rng(0)

    def slope(rows: Ints, pairs: Floats, weights: Floats) -> Floats:
        h = int(random.integers(3))
        shares = _shares(weights * pairs[:, an.KNOWN + h])
        ahead, right = (pairs[:, an.FUTURE + 3 * h + k] / 1000 for k in range(2))
        cost = np.hypot(ahead - truth_km[rows, h, :1], right - truth_km[rows, h, 1:2])
        drawn_at, cumulative = (np.arange(6) + random.random()) / 6, shares.cumsum(axis=1)
        for at in drawn_at:
            drawn = np.arange(len(rows))[:, None], (cumulative > at).argmax(axis=1)[:, None]
            cost -= np.sqrt((ahead - ahead[drawn]) ** 2 + (right - right[drawn]) ** 2) / 6
        cost *= 120 / HORIZONS_S[h]
        return np.asarray(shares * (cost - (shares * cost).sum(axis=1, keepdims=True)))

    return slope


def fit_network(
    inputs: Floats, summaries: Floats, truth_km: Floats, seen: Bools, flights: int
) -> Network:
    """Return a network that lowers the mean miss, and puts `COVERAGE` of misses within the radius.

    Futures that were not `seen`, since the flight had landed or left, are guesses and count little.
    """
    random = np.random.default_rng(0)
    silent = Network.silent()
    layers = [random.normal(0, m.shape[0] ** -0.5, m.shape).astype(np.float32) for m in silent[2:]]
    layers[-1] *= 0.1
    network = Network(inputs.mean(axis=0), inputs.std(axis=0) + np.float32(1e-3), *layers)
    decay = min(max(400 / flights, 0.1), 4.0)
    adams = [_Adam(layer, 0.01, _NETWORK_STEPS, decay) for layer in layers]
    scaled, counts = network.scaled(inputs), np.where(seen, 1, 0.1).astype(np.float32)
    for _ in range(_NETWORK_STEPS):
        batch = random.integers(len(inputs), size=_NETWORK_BATCH)
        values = [scaled[batch]]
        for layer in layers:
            value = values[-1] @ layer[:-1] + layer[-1]
            values.append(value if layer is layers[-1] else np.maximum(value, 0))
        outputs = values.pop().reshape(-1, 3, 4)
        shifts_km, radii_km = forecast.corrected(summaries[batch], outputs)
        miss = shifts_km - truth_km[batch]
        miss_km = np.sqrt(miss[:, :, 0] ** 2 + miss[:, :, 1] ** 2)
        slope = np.empty_like(outputs)
        slope[:, :, :2] = miss[:, :, :2] / (miss_km[:, :, None] + 0.05)
        slope[:, :, 2] = 0.3 * np.sign(miss[:, :, 2])
        slope[:, :, 3] = (miss_km < radii_km) - COVERAGE
        change = (slope * counts[batch, :, None]).reshape(len(batch), -1)
        for adam, value in zip(adams[::-1], values[::-1], strict=True):
            gradient = np.vstack([value.T @ change, change.sum(axis=0)])
            change = change @ adam.values[:-1].T * (value > 0)
            adam.step(gradient)
    return network
