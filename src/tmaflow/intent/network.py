"""A small neural network, whose answer for a row does not depend on the other rows."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from tmaflow.support.adam import Adam
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.kernels import inner, kernel, vector_kernel

# The gradient of a loss in each output, given the rows of some examples and their outputs.
LossGradient = Callable[[Ints, Floats], Floats]

_WIDTH = 32
_LANES = 128  # rows answered side by side
_BATCH, _RATE = 256, 0.015
_MOST_MEMBERS = 3  # few examples leave time for several, and then one alone is a matter of luck
_PASSES = 30  # through the examples, unless that would take too many steps
_MOST_DEVIATIONS = 4.0  # an input further out than this is taken at this
_CONSTANT = 1e-4  # an input that varies less teaches nothing, and is ignored


class Network(NamedTuple):
    """The mean of some members, each with two hidden layers of rectified units.

    A layer has a matrix for each member, whose last row is its bias.
    """

    mean: Floats
    scale: Floats
    first: Floats
    second: Floats
    last: Floats

    @classmethod
    def zeros(cls, inputs: int, outputs: int) -> Self:
        """Return a network of this size whose outputs are all 0."""
        sizes = pairwise([inputs, _WIDTH, _WIDTH, outputs])
        layers = [(1, rows + 1, width) for rows, width in sizes]
        return cls._make(np.zeros(shape, np.float32) for shape in (inputs, inputs, *layers))

    @classmethod
    def fit(
        cls,
        inputs: Floats,
        outputs: int,
        loss_gradient: LossGradient,
        decay: float,
        most_steps: int,
        examples: Ints | None = None,
    ) -> Self:
        """Return a network that lowers a loss.

        Args:
            inputs: A row for each example.
            outputs: How many there are.
            loss_gradient: That of the loss.
            decay: How hard the weights are pulled towards zero.
            most_steps: The most that one member may take.
            examples: The rows of `inputs` to use, if not all. The loss takes places in these.
        """
        random = np.random.default_rng(0)
        inputs = np.ascontiguousarray(inputs, np.float32)
        examples = np.arange(len(inputs)) if examples is None else examples
        sample = inputs[examples[random.integers(len(examples), size=20 * _BATCH)]].astype(float)
        mean, deviation = sample.mean(axis=0).astype(np.float32), sample.std(axis=0)
        scale = ((deviation > _CONSTANT) / (deviation + _CONSTANT)).astype(np.float32)
        shapes = [layer.shape[1:] for layer in cls.zeros(len(mean), outputs)[2:]]
        steps = min(_PASSES * len(examples) // _BATCH + 1, most_steps)

        def member() -> list[Floats]:
            values = [random.normal(0, rows**-0.5, rows * width) for rows, width in shapes]
            values[-1] *= 0.1  # so that it begins near zero
            # The layers are views of one array, so that one step of the optimiser moves them all.
            flat = np.concatenate(values, dtype=np.float32)
            parts = np.split(flat, np.cumsum([len(each) for each in values[:-1]]))
            layers = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
            optimiser = Adam(flat, _RATE, steps, decay)
            for rows in random.integers(len(examples), size=(steps, _BATCH)):
                found = gradients(
                    layers, _scaled(inputs, examples[rows], mean, scale), rows, loss_gradient
                )
                optimiser.step(np.concatenate(found, axis=None))
            return layers

        members = [member() for _ in range(min(_MOST_MEMBERS, 2 * most_steps // steps - 1))]
        return cls(mean, scale, *map(np.array, zip(*members, strict=True)))

    def __call__(self, inputs: Floats) -> Floats:
        """Return a row of outputs for each row of inputs."""
        return _outputs(np.ascontiguousarray(inputs, np.float32), *self)


def gradients(
    layers: list[Floats], inputs: Floats, rows: Ints, loss_gradient: LossGradient
) -> list[Floats]:
    """Return for each layer of a member the gradient of a loss, summed over these rows' inputs."""
    values = [inputs]
    for layer in layers:
        values.append(values[-1] @ layer[:-1])
        _activate(values[-1], layer[-1], -np.inf if layer is layers[-1] else 0.0)
    change: Floats = loss_gradient(rows, values.pop()).astype(np.float32)
    found = []
    for layer, value in zip(layers[::-1], values[::-1], strict=True):
        found.append(np.concatenate([value.T @ change, change.sum(axis=0, keepdims=True)]))
        if layer is not layers[0]:
            change = change @ layer[:-1].T
            change *= value > 0
    return found[::-1]


@inner
def _standard(value: float, mean: float, scale: float) -> float:
    most = np.float32(_MOST_DEVIATIONS)
    return min(max((value - mean) * scale, -most), most)  # type: ignore[return-value]


@kernel
def _scaled(inputs: Floats, rows: Ints, mean: Floats, scale: Floats) -> Floats:
    scaled = np.empty((len(rows), len(mean)), np.float32)
    for i in range(len(rows)):
        row = inputs[rows[i]]
        for k in range(len(mean)):
            scaled[i, k] = _standard(row[k], mean[k], scale[k])
    return scaled


@kernel
def _activate(totals: Floats, bias: Floats, floor: float) -> None:
    for i in range(len(totals)):
        for j in range(len(bias)):
            totals[i, j] = max(totals[i, j] + bias[j], np.float32(floor))


@inner
def _layer(block: Floats, matrix: Floats, floor: float, out: Floats) -> None:
    """Take a value for each input and lane to one for each output and lane."""
    count = len(matrix) - 1
    for j in range(matrix.shape[1]):
        for lane in range(_LANES):
            out[j, lane] = matrix[count, j]
        for k in range(0, count - count % 4, 4):  # four at a time, to store less often
            a, b, c, d = matrix[k, j], matrix[k + 1, j], matrix[k + 2, j], matrix[k + 3, j]
            w, x, y, z = block[k], block[k + 1], block[k + 2], block[k + 3]
            for lane in range(_LANES):
                out[j, lane] += a * w[lane] + b * x[lane] + c * y[lane] + d * z[lane]
        for k in range(count - count % 4, count):
            a, w = matrix[k, j], block[k]
            for lane in range(_LANES):
                out[j, lane] += a * w[lane]
        for lane in range(_LANES):
            out[j, lane] = max(out[j, lane], np.float32(floor))


@vector_kernel
def _outputs(
    inputs: Floats, mean: Floats, scale: Floats, first: Floats, second: Floats, last: Floats
) -> Floats:
    """Not BLAS, whose last digit for a row depends on the rows around it."""
    outputs = np.zeros((len(inputs), last.shape[2]), np.float32)
    block = np.zeros((inputs.shape[1], _LANES), np.float32)
    one, two = np.empty((_WIDTH, _LANES), np.float32), np.empty((_WIDTH, _LANES), np.float32)
    for start in range(0, len(inputs), _LANES):
        lanes = min(_LANES, len(inputs) - start)
        for lane in range(lanes):
            for k in range(len(block)):
                block[k, lane] = _standard(inputs[start + lane, k], mean[k], scale[k])
        for member in range(len(first)):
            _layer(block, first[member], 0.0, one)
            _layer(one, second[member], 0.0, two)
            _layer(two, last[member], -1e9, one)
            for lane in range(lanes):
                for j in range(last.shape[2]):
                    outputs[start + lane, j] += one[j, lane] / np.float32(len(first))
    return outputs
