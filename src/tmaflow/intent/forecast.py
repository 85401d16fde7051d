"""Where the aircraft will be: the analogues' median, corrected by a small network."""

import math
from typing import NamedTuple

import numpy as np

from tmaflow.flights.tracks import VX, VY, VZ, X, Y, Z
from tmaflow.intent import analogues as an
from tmaflow.intent import states as st
from tmaflow.intent.neighbours import ANALOGUES, FROM_LIBRARY
from tmaflow.support.arrays import Floats
from tmaflow.support.kernels import vector_kernel

# Columns of a summary, in km. For each horizon: the median ahead, right and up; the mean's offset
# from it; the spread along and across; and the recent traffic's offset. Then the mean gaps.
AHEAD, RIGHT, UP, MEAN_AHEAD, MEAN_RIGHT, SPREAD_AHEAD, SPREAD_RIGHT, NEW_AHEAD, NEW_RIGHT = range(
    9
)
_EACH = 9
_MEAN_GAPS = 3 * _EACH
_RECENT_SHARE = _MEAN_GAPS + an.GAPS
STRANGENESS = _RECENT_SHARE + 1
SUMMARY = STRANGENESS + 1
UNLIKE = 1.5  # the strangeness beyond which the past has nothing to say

INPUTS, HIDDEN, OUTPUTS = SUMMARY + 11, 32, 12
_F = np.float32
_HORIZONS_S = np.array(st.HORIZONS_S, _F)


class Network(NamedTuple):
    """Two hidden layers. The last row of each matrix is its bias."""

    mean: Floats
    deviation: Floats
    first: Floats
    second: Floats
    last: Floats

    @staticmethod
    def silent() -> "Network":
        """Return a network that corrects nothing."""
        shapes = (INPUTS + 1, HIDDEN), (HIDDEN + 1, HIDDEN), (HIDDEN + 1, OUTPUTS)
        return Network(
            np.zeros(INPUTS, _F), np.ones(INPUTS, _F), *(np.zeros(s, _F) for s in shapes)
        )

    def scaled(self, inputs: Floats) -> Floats:
        """Return inputs as the first layer takes them."""
        return np.asarray(np.clip((inputs - self.mean) / self.deviation, -4, 4))

    def __call__(self, inputs: Floats) -> Floats:
        """Return for each horizon a shift ahead, right and up, and the log of a radius factor."""
        hidden = _layer(_layer(self.scaled(inputs), self.first, 0.0), self.second, 0.0)
        return _layer(hidden, self.last, -1e9).reshape(-1, 3, 4)


@vector_kernel
def _layer(inputs: Floats, matrix: Floats, floor: float) -> Floats:
    """A matrix product whose rows, unlike those of BLAS, do not depend on one another."""
    count, width = inputs.shape[1], matrix.shape[1]
    columns = np.empty((width, count), np.float32)
    for j in range(width):
        for k in range(count):
            columns[j, k] = matrix[k, j]
    outputs = np.empty((len(inputs), width), np.float32)
    for i in range(len(inputs)):
        for j in range(width):
            total = matrix[count, j]
            for k in range(count):
                total += inputs[i, k] * columns[j, k]
            outputs[i, j] = max(total, _F(floor))
    return outputs


@vector_kernel
def summarise(pairs: Floats, weights: Floats, summaries: Floats) -> None:
    """Fill in the summaries.

    The geometric median has the least mean distance to the futures. Where they fork it keeps to
    the likelier branch, while their mean lies where nobody flies.
    """
    count = ANALOGUES
    if pairs.shape[2] != count:
        return
    known = np.empty(count, np.float32)
    for i in range(len(pairs)):
        pair, out = pairs[i], summaries[i]
        for h in range(3):
            ahead, right, up = (
                pair[an.FUTURE + 3 * h],
                pair[an.FUTURE + 3 * h + 1],
                pair[an.FUTURE + 3 * h + 2],
            )
            total, mean_a, mean_r, mean_u = _F(1e-30), _F(0), _F(0), _F(0)
            for j in range(count):
                known[j] = weights[i, j] * pair[an.KNOWN + h, j]
                total += known[j]
                mean_a += known[j] * ahead[j]
                mean_r += known[j] * right[j]
                mean_u += known[j] * up[j]
            mean_a, mean_r, mean_u = mean_a / total, mean_r / total, mean_u / total
            a, r = mean_a, mean_r
            for _ in range(5):  # Weiszfeld's steps
                pull, pull_a, pull_r = _F(1e-30), _F(0), _F(0)
                for j in range(count):
                    da, dr = ahead[j] - a, right[j] - r
                    force = known[j] / total / math.sqrt(da * da + dr * dr + _F(300 * 300))
                    pull += force
                    pull_a += force * ahead[j]
                    pull_r += force * right[j]
                a, r = pull_a / pull, pull_r / pull
            spread_a, spread_r, new, new_a, new_r = _F(0), _F(0), _F(1e-6), _F(0), _F(0)
            for j in range(count):
                share, da, dr = known[j] / total, ahead[j] - a, right[j] - r
                spread_a += share * abs(da)
                spread_r += share * abs(dr)
                share *= pair[an.RECENT, j]
                new += share
                new_a += share * da
                new_r += share * dr
            new = _F(math.sqrt(new))
            values = (
                a,
                r,
                mean_u,
                mean_a - a,
                mean_r - r,
                spread_a,
                spread_r,
                new_a / new,
                new_r / new,
            )
            for k in range(_EACH):
                out[_EACH * h + k] = values[k] / _F(1000)
        for k in range(an.GAPS + 1):
            row, total = k if k < an.GAPS else an.RECENT, _F(0)
            for j in range(count):
                total += weights[i, j] * pair[row, j]
            out[_MEAN_GAPS + k] = total
        least = _F(100)
        for j in range(FROM_LIBRARY):
            least = min(
                least, pair[an.STRANGE, j] if pair[an.PRIOR, j] > an.EXCLUDED / 2 else least
            )
        out[STRANGENESS] = least


def _by_horizon(summaries: Floats) -> Floats:
    return summaries[:, :_MEAN_GAPS].reshape(-1, 3, _EACH)


def network_inputs(states: Floats, summaries: Floats) -> Floats:
    """Return what the network is told: the summary, and the aircraft's own motion."""
    x, y, vx, vy = (states[:, k] for k in (X, Y, VX, VY))
    speed, range_m = np.sqrt(vx * vx + vy * vy) + 1, np.sqrt(x * x + y * y) + 1
    inputs = np.empty((len(states), INPUTS), _F)
    inputs[:, :SUMMARY] = summaries
    for h, horizon_s in enumerate(_HORIZONS_S):
        inputs[:, _EACH * h + AHEAD] -= speed * horizon_s / 1000
        spreads = slice(_EACH * h + SPREAD_AHEAD, _EACH * h + SPREAD_RIGHT + 1)
        inputs[:, spreads] = np.sqrt(summaries[:, spreads])
    inputs[:, STRANGENESS] = np.sqrt(summaries[:, STRANGENESS])
    inputs[:, SUMMARY : SUMMARY + 7] = states[
        :, [Z, VZ, st.TURN_RATE, st.TURN_60, st.TURN_240, st.SPEED_GAIN, st.LEVELLED]
    ]
    outward, around = (x * vx + y * vy) / (speed * range_m), (x * vy - y * vx) / (speed * range_m)
    inputs[:, SUMMARY + 7 :] = np.column_stack([speed, range_m, outward, around])
    return inputs


def corrected(summaries: Floats, outputs: Floats) -> tuple[Floats, Floats]:
    """Return by horizon the km ahead, right and up, and the km that should hold 90% of outcomes."""
    summary = _by_horizon(summaries)
    spread_km = summary[:, :, SPREAD_AHEAD] + summary[:, :, SPREAD_RIGHT]
    radius_km = (1.8 * spread_km + _HORIZONS_S / 150) * np.exp(np.clip(outputs[:, :, 3], -3, 3))
    return summary[:, :, :3] + outputs[:, :, :3] * OUTPUT_KM, radius_km


# What a unit of the network's output is worth, by horizon and axis.
OUTPUT_KM = np.outer(_HORIZONS_S / 120, [1, 1, 0.15]).astype(_F)


def to_own_axes(states: Floats, positions_m: Floats) -> Floats:
    """Return positions, by state and horizon, as km ahead, right and up."""
    east, north = _heading(states)
    dx, dy, dz = np.moveaxis(positions_m - states[:, None, :3], 2, 0) / 1000
    return np.stack([dx * east + dy * north, dx * north - dy * east, dz], axis=2)


def to_plane(states: Floats, shifts_km: Floats) -> Floats:
    """The inverse of `to_own_axes`."""
    east, north = _heading(states)
    ahead, right, up = np.moveaxis(shifts_km, 2, 0) * 1000
    moved = [ahead * east + right * north, ahead * north - right * east, up]
    return np.asarray(states[:, None, :3] + np.stack(moved, axis=2))


def dead_reckoning(states: Floats) -> Floats:
    """Return positions, by state and horizon, if nothing changes."""
    return np.asarray(states[:, None, :3] + states[:, None, VX : VZ + 1] * _HORIZONS_S[:, None])


def _heading(states: Floats) -> tuple[Floats, Floats]:
    vx, vy = states[:, VX, None], states[:, VY, None]
    speed = np.maximum(np.sqrt(vx * vx + vy * vy), 1)
    return vx / speed, vy / speed
