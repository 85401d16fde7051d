"""Short names for the types of arrays, and tables that grow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Records = Any  # a structured array, or inside a kernel one of its rows


def record(**fields: Any) -> np.dtype[Any]:
    """Return a structured type. Kernels read its fields as attributes."""
    return np.dtype(list(fields.items()), align=True)


def with_room(table: Records, slots: Ints) -> Records:
    """Return `table` if it has a row for each of `slots`, or else a copy padded with zeros."""
    more = int(slots.max(initial=0)) + 1 - len(table)
    if more <= 0:
        return table
    return np.concatenate([table, np.zeros((more + len(table), *table.shape[1:]), table.dtype)])


def last_rows(keys: Ints) -> Ints:
    """Return the last row at which each of these small numbers stands, in their order."""
    return np.asarray(len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1])
