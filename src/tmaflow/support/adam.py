"""Gradient descent with the steps of Kingma and Ba (2015)."""

import numpy as np

from tmaflow.support.arrays import Floats

# How much of the running means of the gradient and of its square is kept at each step.
_KEPT, _KEPT_SQUARE = 0.9, 0.99


class Adam:
    """Changes an array in place, at a rate that falls to nothing by the last step.

    Args:
        values: What is being fitted.
        rate: The size of the first step.
        steps: How many steps there will be.
        decay: How hard the values are pulled towards zero.
    """

    def __init__(self, values: Floats, rate: float, steps: int, decay: float = 0.0) -> None:
        self._values, self._rate, self._steps, self._decay = values, rate, steps, decay
        self._mean, self._square, self._done = np.zeros_like(values), np.zeros_like(values), 0

    def step(self, gradient: Floats, rate: float | None = None) -> None:
        """Move the values against this `gradient`, at a `rate` of the caller's own if given."""
        rate = self._rate * (1 - self._done / self._steps) if rate is None else rate
        self._done += 1
        self._mean += (1 - _KEPT) * (gradient - self._mean)
        self._square += (1 - _KEPT_SQUARE) * (gradient * gradient - self._square)
        size = np.sqrt(self._square / (1 - _KEPT_SQUARE**self._done)) + 1e-8
        mean = self._mean / (1 - _KEPT**self._done)
        self._values -= rate * (mean / size + self._decay * self._values)
