"""Lines in a plane: distance along them, values between their points, and their nearest points."""

import numpy as np

from tmaflow.support.arrays import Floats
from tmaflow.support.kernels import inner


def along_m(lines: Floats) -> Floats:
    """Return the distance over the ground from the start of a line to each of its points.

    `lines` is (points, columns) or (lines, points, columns), and the columns begin with x and y.
    """
    dx, dy = (np.diff(lines[..., k], prepend=lines[..., :1, k]) for k in (0, 1))
    return np.asarray(np.sqrt(dx * dx + dy * dy).cumsum(axis=-1))


def interpolated(wanted: Floats, known: Floats, rows: Floats) -> Floats:
    """Return a row for each `wanted` time or distance, given the `rows` at those `known`."""
    return np.column_stack([np.interp(wanted, known, column) for column in rows.T])


@inner
def nearest_on_step(px: float, py: float, dx: float, dy: float) -> tuple[float, float]:
    """Return how near the step (dx, dy) comes to (px, py), squared, and the share flown by then."""
    # Constants of single precision let a kernel that is given that keep to it.
    share = (px * dx + py * dy) / (dx * dx + dy * dy + np.float32(1e-9))
    share = min(max(share, np.float32(0)), np.float32(1))
    return (px - share * dx) ** 2 + (py - share * dy) ** 2, share  # type: ignore[return-value]
