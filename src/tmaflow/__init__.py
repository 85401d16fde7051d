"""Traffic flows, outliers, route trees and intent around an airport."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Imported on first use, so that `tmaflow --help` does not wait for Numba and scikit-learn.
_HOMES = {
    "InputError": "errors",
    "Model": "model",
    "RouteTree": "routes.tree",
    "read": "sources",
}
__all__ = ["InputError", "Model", "RouteTree", "read"]

if TYPE_CHECKING:
    from tmaflow.errors import InputError
    from tmaflow.model import Model
    from tmaflow.routes.tree import RouteTree
    from tmaflow.sources import read


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tmaflow' has no attribute {name!r}")
    return getattr(import_module(f"tmaflow.{_HOMES[name]}"), name)
