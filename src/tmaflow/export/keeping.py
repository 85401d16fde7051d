"""Keeping a saved model from being lost to another run."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import numpy as np

from tmaflow.airport import Airport
from tmaflow.errors import InputError
from tmaflow.intent.storage import FILE_NAME, About
from tmaflow.model import Model, describe
from tmaflow.support.archive import locate
from tmaflow.support.locking import sole_writer
from tmaflow.support.writing import check_folder

_SAME_AIRPORT_M = 3000  # it may be named by its code in one run, and by a position in the next


def learning_into(model: Path) -> AbstractContextManager[None]:
    """Hold a `model` against other writers, whether its file, its folder or its study is named."""
    with suppress(InputError):
        model = locate(model, FILE_NAME).parent
    return sole_writer(model)


def check_study_folder(folder: Path) -> None:
    """Refuse, before any work is done, a `folder` that no study may be saved in."""
    check_folder(folder)
    with replacing_model(folder, None):
        pass


@contextmanager
def replacing_model(study: Path, new: Model | None) -> Iterator[None]:
    """Hold the model in a `study`'s folder, and refuse if it has what the `new` one lacks."""
    folder = study / "model"
    with sole_writer(folder):
        try:
            old = describe(folder)
        except InputError:  # there is none, or none that can be used
            pass
        else:
            _check_replaceable(folder, old, new)
        yield


def _check_replaceable(folder: Path, old: About, new: Model | None) -> None:
    if old.learned_since_mine > (new.learned_since_mine if new else 0):
        loss = f"has learned {old.learned_since_mine:,} flights that would be lost"
    elif new and _apart_m(old.airport, new.airport) > _SAME_AIRPORT_M:
        loss = f"is a model of {old.airport.code}, not of {new.airport.code}, and would be lost"
    else:
        return
    raise InputError(f"{folder} {loss}. Choose another folder with -o, or move or delete that one.")


def _apart_m(one: Airport, other: Airport) -> float:
    east, north = one.to_plane(np.array([other.latitude]), np.array([other.longitude]))
    return float(np.hypot(east, north)[0])
