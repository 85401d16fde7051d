"""An end segment: a few points from a track's end inwards, which tell its origin or destination."""

import math

import numpy as np

from tmaflow.support.arrays import Floats
from tmaflow.support.kernels import inner
from tmaflow.tracks import X, Y, Z

# It has up to this many points, this far apart. That reaches from the end of a roll to the air.
SEGMENT_POINTS, SEGMENT_STEP_M, SEGMENT_M = 11, 450.0, 4500.0
TIME = 3  # its column, after X, Y and Z

SLOPING, STEEPEST = 0.015, 0.25  # a flatter gradient is level flight, and a steeper one is false

_FEWEST_POINTS = 3  # however far apart the reports are
_SMOOTH_M = 5.0  # positions are rounded to about this


@inner
def end_segment(points: Floats) -> Floats:
    """Return as many of these points as make a segment."""
    length_m, count = 0.0, min(len(points), 1)
    while count < len(points) and (length_m < SEGMENT_M or count < _FEWEST_POINTS):
        a, b = points[count - 1], points[count]
        length_m += math.sqrt((a[X] - b[X]) ** 2 + (a[Y] - b[Y]) ** 2)
        count += 1
    return points[:count]


@inner
def slope(segment: Floats) -> float:
    """Return how a segment rises from its end inwards, or NaN. No one step decides it."""
    rise_m = length_m = 0.0
    for k in range(len(segment) - 1):
        a, b = segment[k], segment[k + 1]
        if not math.isnan(b[Z] - a[Z]):
            step_m = math.sqrt((a[X] - b[X]) ** 2 + (a[Y] - b[Y]) ** 2)
            rise_m += min(max(b[Z] - a[Z], -STEEPEST * step_m), STEEPEST * step_m)
            length_m += step_m
    return rise_m / length_m


@inner
def noise_m(segment: Floats) -> float:
    """Return how far points stray sideways, from how their bends differ: a steady turn is none."""
    total, count, before = 0.0, 0, np.nan
    for k in range(1, len(segment) - 1):
        dx, dy = segment[k + 1, X] - segment[k - 1, X], segment[k + 1, Y] - segment[k - 1, Y]
        ex, ey = segment[k, X] - segment[k - 1, X], segment[k, Y] - segment[k - 1, Y]
        length = math.sqrt(dx * dx + dy * dy)
        bend = (ex * dy - ey * dx) / (length + 1) if length < 4 * SEGMENT_STEP_M else np.nan
        if not math.isnan(bend - before):
            total, count = total + 1 / (abs(bend - before) + _SMOOTH_M), count + 1
        before = bend
    # A harmonic mean heeds the quiet points, so that rolling into a turn is not taken for noise.
    return count / total - _SMOOTH_M if count else np.nan
