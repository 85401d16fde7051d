"""Short names for the types of arrays, and tables that grow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Records = Any  # a structured array, or inside a kernel one of its rows


def with_room(held: Records, slots: Ints) -> Records:
    """Return `held` if it has a row for each of `slots`, or else a copy padded with zeros."""
    more = int(slots.max(initial=0)) + 1 - len(held)
    if more <= 0:
        return held
    return np.concatenate([held, np.zeros((more + len(held), *held.shape[1:]), held.dtype)])
