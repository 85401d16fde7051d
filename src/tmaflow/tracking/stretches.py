"""A stretch: a few points from a track's end inwards, which tell where it came from or went."""

import math

import numpy as np

from tmaflow.support.arrays import Floats
from tmaflow.support.kernels import inner

# It has up to this many points, this far apart. That reaches from the end of a roll to the air.
STRETCH_POINTS, STRETCH_STEP_M, STRETCH_M = 11, 450.0, 4500.0
SX, SY, SZ, TIME = range(4)

SLOPING, STEEPEST = 0.015, 0.25  # a flatter gradient is level flight, and a steeper one is false

_FEWEST_POINTS = 3  # however far apart the reports are
_SMOOTH_M = 5.0  # positions are rounded to about this


@inner
def bounded(points: Floats) -> Floats:
    """Return as many of these points as make a stretch."""
    length_m, count = 0.0, min(len(points), 1)
    while count < len(points) and (length_m < STRETCH_M or count < _FEWEST_POINTS):
        a, b = points[count - 1], points[count]
        length_m += math.sqrt((a[SX] - b[SX]) ** 2 + (a[SY] - b[SY]) ** 2)
        count += 1
    return points[:count]


@inner
def gradient(stretch: Floats) -> float:
    """Return how a stretch rises from its end inwards, or NaN. No one step decides it."""
    rise_m = length_m = 0.0
    for k in range(len(stretch) - 1):
        a, b = stretch[k], stretch[k + 1]
        if not math.isnan(b[SZ] - a[SZ]):
            step_m = math.sqrt((a[SX] - b[SX]) ** 2 + (a[SY] - b[SY]) ** 2)
            rise_m += min(max(b[SZ] - a[SZ], -STEEPEST * step_m), STEEPEST * step_m)
            length_m += step_m
    return rise_m / length_m


@inner
def noise_m(stretch: Floats) -> float:
    """Return how far points stray sideways, from how their bends differ: a steady turn is none."""
    total, count, before = 0.0, 0, np.nan
    for k in range(1, len(stretch) - 1):
        dx, dy = stretch[k + 1, SX] - stretch[k - 1, SX], stretch[k + 1, SY] - stretch[k - 1, SY]
        ex, ey = stretch[k, SX] - stretch[k - 1, SX], stretch[k, SY] - stretch[k - 1, SY]
        length = math.sqrt(dx * dx + dy * dy)
        bend = (ex * dy - ey * dx) / (length + 1) if length < 4 * STRETCH_STEP_M else np.nan
        if not math.isnan(bend - before):
            total, count = total + 1 / (abs(bend - before) + _SMOOTH_M), count + 1
        before = bend
    # A harmonic mean heeds the quiet points, so that rolling into a turn is not taken for noise.
    return count / total - _SMOOTH_M if count else np.nan
