"""Samples that are the same on every run."""

import numpy as np

from tmaflow.support.arrays import Ints

GOLDEN_STEP = (5**0.5 - 1) / 2  # its multiples, less whole numbers, fill a range most evenly


def evenly(count: int, most: int) -> Ints:
    """Return at most `most` of `range(count)`, spread over it without a period.

    Flights are in time order and schedules repeat, so a fixed stride could miss a daily flight.
    """
    if count <= most:
        return np.arange(count)
    return np.sort(np.argsort(np.arange(count) * GOLDEN_STEP % 1)[:most])
