"""Fitted parameters, kept in the user's cache folder. The facts alone decide what they are."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_dir

from tmaflow import __version__
from tmaflow.errors import InputError
from tmaflow.intent import storage
from tmaflow.intent.facts import Facts
from tmaflow.intent.position import FEWEST_FLIGHTS
from tmaflow.intent.training import PARAMETERS_VERSION, FittedModel, FittedParameters
from tmaflow.support.archive import Arrays, read_archive, require, write_archive
from tmaflow.support.progress import step, tell

MOST_KEPT = 100  # of under 200 kB each
_unwritable: set[Path] = set()  # the folders of which that has been said


def fitted_model(facts: Facts) -> FittedModel:
    """Return the `facts` ready to answer, with parameters that are fitted unless they are kept."""
    if facts.past.with_tracks < FEWEST_FLIGHTS:
        return FittedModel.of(facts)  # there is nothing to fit
    path = Path(user_cache_dir("tmaflow", False)) / "forecasts" / f"{_digest(facts)}.npz"
    try:
        parameters = read_archive(path, PARAMETERS_VERSION, _parameters)
    except InputError:  # there are none, or they are damaged
        step("Fitting the forecast")
        model = FittedModel.of(facts)
        _keep(model.parameters, path)
        return model
    with suppress(OSError):
        path.touch()
    return FittedModel.of(facts, parameters)


def _digest(facts: Facts) -> str:
    about, arrays = storage.contents(facts)
    digest = hashlib.sha256(json.dumps([__version__, PARAMETERS_VERSION, about]).encode())
    del arrays["tree.names"]  # they play no part in a forecast
    for array in arrays.values():
        digest.update(array.tobytes())
    return digest.hexdigest()


def _keep(parameters: FittedParameters, path: Path) -> None:
    """Write the parameters, and delete those that have gone longest unused."""
    try:
        write_archive(path, PARAMETERS_VERSION, {}, _flattened("fitted", parameters))
    except InputError:
        if path.parent not in _unwritable:
            _unwritable.add(path.parent)
            tell(
                f"{path.parent} cannot be written, so every run fits the forecast again. "
                "The answers are the same."
            )
    with suppress(OSError):  # another run may be deleting them too
        kept = sorted(path.parent.glob("*.npz"), key=lambda each: each.stat().st_mtime)
        for each in kept[:-MOST_KEPT]:
            each.unlink()


def _parameters(_: dict[str, Any], arrays: Arrays) -> FittedParameters:
    parameters: FittedParameters = _like("fitted", FittedParameters(), arrays)
    return parameters


def _flattened(name: str, part: Any) -> Arrays:
    """Return the arrays of nested named tuples, under dotted names."""
    if not hasattr(part, "_asdict"):
        return {name: part}
    inner = (_flattened(f"{name}.{field}", each) for field, each in part._asdict().items())
    return {key: array for arrays in inner for key, array in arrays.items()}


def _like(name: str, plain: Any, arrays: Arrays) -> Any:
    """Undo `_flattened`, given an example."""
    if not hasattr(plain, "_asdict"):
        # Only a network's layers have three axes, and the first of those counts its members.
        array = arrays[name]
        require(array.ndim == np.ndim(plain) and array.shape[-2:] == np.shape(plain)[-2:], name)
        require(np.isfinite(array).all(), name)
        return np.array(array, plain.dtype, order="C") if array.ndim else type(plain)(array)
    part = plain._make(_like(f"{name}.{k}", each, arrays) for k, each in plain._asdict().items())
    require(len({len(each) for each in part if getattr(each, "ndim", 0) == 3}) <= 1, name)
    return part
