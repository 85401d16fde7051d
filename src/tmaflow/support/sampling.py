"""Samples that are the same on every run."""

import numpy as np

from tmaflow.support.arrays import Ints


def evenly(count: int, most: int) -> Ints:
    """Return at most `most` of `range(count)`, spread over it without a period.

    Flights are in time order and schedules repeat, so a fixed stride could miss a daily flight.
    """
    if count <= most:
        return np.arange(count)
    return np.sort(np.argsort(np.arange(count) * 0.6180339887498949 % 1)[:most])
