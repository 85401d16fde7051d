"""Bytes to reports: captures, CAT062, tables and feeds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = [
    "check_odd_flights",
    "merged",
    "plan_files",
    "read",
    "read_all",
    "read_each",
    "read_pieces",
    "tell_tally",
]

if TYPE_CHECKING:
    from tmaflow.sources.inputs import (
        check_odd_flights,
        merged,
        plan_files,
        read,
        read_all,
        read_each,
        read_pieces,
        tell_tally,
    )


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line has `options` without waiting for Polars.
    if name not in __all__:
        raise AttributeError(f"module 'tmaflow.sources' has no attribute {name!r}")
    return getattr(import_module("tmaflow.sources.inputs"), name)
