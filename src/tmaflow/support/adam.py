"""Gradient descent with the steps of Kingma and Ba (2015)."""

import numpy as np

from tmaflow.support.arrays import Floats

# How much of the running means of the gradient and of its square is kept at each step.
_KEPT, _KEPT_SQUARE = 0.9, 0.99


class Moments:
    """The running means of the gradient of some `values`, and of its square."""

    def __init__(self, values: Floats) -> None:
        self.mean, self.square, self.steps = np.zeros_like(values), np.zeros_like(values), 0

    def add(self, gradient: Floats) -> tuple[float, float]:
        """Take a `gradient`. Return how far each mean, begun at zero, has since grown."""
        self.steps += 1
        self.mean += (1 - _KEPT) * (gradient - self.mean)
        self.square += (1 - _KEPT_SQUARE) * (gradient * gradient - self.square)
        return 1 - _KEPT**self.steps, 1 - _KEPT_SQUARE**self.steps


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
        self._moments = Moments(values)

    def step(self, gradient: Floats) -> None:
        """Move the values against this gradient."""
        moments = self._moments
        rate = self._rate * (1 - moments.steps / self._steps)
        grown, grown_square = moments.add(gradient)
        size = np.sqrt(moments.square / grown_square) + 1e-8
        self._values -= rate * (moments.mean / grown / size + self._decay * self._values)
