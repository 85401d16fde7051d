"""A small neural network, whose answer for a row does not depend on the other rows."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from tmaflow.support.adam import Adam
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.kernels import vector_kernel

# The slope of a loss in each output, given the rows of some examples and their outputs.
Slope = Callable[[Ints, Floats], Floats]

_WIDTH = 32
_STEPS, _BATCH, _RATE = 600, 256, 0.01
_MOST_DEVIATIONS = 4.0  # an input further out than this is taken at this
_CONSTANT = 1e-4  # an input that varies less teaches nothing, and is ignored


class Network(NamedTuple):
    """Two hidden layers of rectified units. The last row of each matrix is its bias."""

    mean: Floats
    scale: Floats
    first: Floats
    second: Floats
    last: Floats

    @classmethod
    def silent(cls, inputs: int, outputs: int) -> Self:
        """Return a network of this size whose outputs are all 0."""
        layers = [(rows + 1, width) for rows, width in pairwise([inputs, _WIDTH, _WIDTH, outputs])]
        return cls._make(np.zeros(shape, np.float32) for shape in (inputs, inputs, *layers))

    @classmethod
    def fit(cls, inputs: Floats, outputs: int, slope: Slope, decay: float) -> Self:
        """Return a network that lowers a loss.

        Args:
            inputs: A row for each example.
            outputs: How many there are.
            slope: That of the loss.
            decay: How hard the weights are pulled towards zero.
        """
        random = np.random.default_rng(0)
        inputs = inputs.astype(np.float32, copy=False)
        shapes = [layer.shape for layer in cls.silent(inputs.shape[1], outputs)[2:]]
        layers = [random.normal(0, shape[0] ** -0.5, shape).astype(np.float32) for shape in shapes]
        layers[-1] *= 0.1  # so that it begins nearly silent
        sample = inputs[random.integers(len(inputs), size=20 * _BATCH)].astype(float)
        deviation = sample.std(axis=0)
        scale = (deviation > _CONSTANT) / (deviation + _CONSTANT)
        network = cls(sample.mean(axis=0).astype(np.float32), scale.astype(np.float32), *layers)
        optimisers = [Adam(layer, _RATE, _STEPS, decay) for layer in layers]
        for rows in random.integers(len(inputs), size=(_STEPS, _BATCH)):
            gradients = network.gradients(inputs, rows, slope)
            for optimiser, gradient in zip(optimisers, gradients, strict=True):
                optimiser.step(gradient)
        return network

    def __call__(self, inputs: Floats) -> Floats:
        """Return a row of outputs for each row of inputs."""
        hidden = _layer(_layer(self._scaled(inputs), self.first, 0.0), self.second, 0.0)
        return _layer(hidden, self.last, -1e9)

    def gradients(self, inputs: Floats, rows: Ints, slope: Slope) -> list[Floats]:
        """Return for each layer the gradient of the loss, summed over these rows of the inputs."""
        values, layers = [self._scaled(inputs.take(rows, 0))], self[2:]
        for layer in layers:
            value = values[-1] @ layer[:-1] + layer[-1]
            values.append(value if layer is self.last else np.maximum(value, 0))
        change, gradients = slope(rows, values.pop()).astype(np.float32), []
        for layer, value in zip(layers[::-1], values[::-1], strict=True):
            gradients.append(np.concatenate([value.T @ change, change.sum(axis=0, keepdims=True)]))
            if layer is not self.first:
                change = change @ layer[:-1].T * (value > 0)
        return gradients[::-1]

    def _scaled(self, inputs: Floats) -> Floats:
        scaled = np.subtract(inputs, self.mean, dtype=np.float32, order="C")
        scaled *= self.scale
        return np.asarray(scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=scaled))


@vector_kernel
def _layer(inputs: Floats, matrix: Floats, floor: float) -> Floats:
    """A matrix product whose rows, unlike those of BLAS, do not depend on one another."""
    count, width = inputs.shape[1], matrix.shape[1]
    outputs, total = np.empty((len(inputs), width), np.float32), np.empty(_WIDTH, np.float32)
    padded = np.zeros((count + 1, _WIDTH), np.float32)  # a fixed width stays in registers
    for k in range(count + 1):
        for j in range(width):
            padded[k, j] = matrix[k, j]
    for i in range(len(inputs)):
        for j in range(_WIDTH):
            total[j] = padded[count, j]
        for k in range(count):
            for j in range(_WIDTH):
                total[j] += inputs[i, k] * padded[k, j]
        for j in range(width):
            outputs[i, j] = max(total[j], np.float32(floor))
    return outputs
