"""Traffic flows, outliers, route trees and intent around an airport."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

# Imported on first use, so that `tmaflow --help` does not wait for Numba and scikit-learn.
_HOMES = {
    "DensityPeaks": "flows.estimators",
    "InputError": "errors",
    "Model": "model",
    "OFAE": "flows.estimators",
    "RouteTree": "routes.tree",
    "Study": "study",
    "dtw_matrix": "flows.dtw",
    "mine": "study",
    "read": "sources.inputs",
}
__all__ = [
    "OFAE",
    "DensityPeaks",
    "InputError",
    "Model",
    "RouteTree",
    "Study",
    "dtw_matrix",
    "mine",
    "read",
]

if TYPE_CHECKING:
    from tmaflow.errors import InputError
    from tmaflow.flows.dtw import dtw_matrix
    from tmaflow.flows.estimators import OFAE, DensityPeaks
    from tmaflow.model import Model
    from tmaflow.routes.tree import RouteTree
    from tmaflow.sources.inputs import read
    from tmaflow.study import Study, mine


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tmaflow' has no attribute {name!r}")
    return getattr(import_module(f"tmaflow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
