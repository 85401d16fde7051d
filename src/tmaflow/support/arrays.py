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


def joined(tables: list[Records]) -> Records:
    """Return `tables` end to end. They are copied as bytes: NumPy would go field by field."""
    kind = tables[0].dtype
    return np.concatenate([each.view(f"V{kind.itemsize}") for each in tables]).view(kind)


def last_rows(keys: Ints) -> Ints:
    """Return the last row at which each of these small numbers stands, in their order."""
    least = keys.min() if len(keys) else 0
    last = np.full(keys.max(initial=least) - least + 1, -1)
    last[keys - least] = np.arange(len(keys))  # NumPy keeps the last of several values
    return np.asarray(last[last >= 0])
