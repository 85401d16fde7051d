"""Keeping a study, a model and the user's own files from being lost to another run."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import numpy as np

from tmaflow.airport import Airport
from tmaflow.analysis import Analysis
from tmaflow.errors import InputError
from tmaflow.export.record import read_record
from tmaflow.intent.storage import FILE_NAME, About
from tmaflow.model import describe
from tmaflow.support.archive import locate
from tmaflow.support.locking import MODEL_FOLDER, sole_writer
from tmaflow.support.manifest import MANIFEST, read_manifest
from tmaflow.support.writing import check_folder

_SAME_AIRPORT_M = 3000  # it may be named by its code in one run, and by a position in the next


def learning_into(model: Path) -> AbstractContextManager[None]:
    """Hold a `model` against other writers, whether its file, its folder or its study is named."""
    with suppress(InputError):
        model = locate(model, FILE_NAME).parent
    return sole_writer(model)


def check_study_folder(folder: Path) -> None:
    """Refuse, before any work is done, a `folder` that no newly mined study may be saved in."""
    check_folder(folder)
    with sole_writer(folder / MODEL_FOLDER):
        check_replaceable(folder, None)


def check_replaceable(folder: Path, new: Analysis | None) -> None:
    """Refuse if the study or the model in a `folder` has what the `new` one lacks."""
    added = read_manifest(folder).additions
    if added != list(new.additions if new else ())[: len(added)]:
        raise InputError(
            f"{folder} has been added to, and the days added would be lost. "
            "Use `tmaflow add`, or choose another folder with -o."
        )
    if (folder / MODEL_FOLDER / FILE_NAME).exists() and (loss := _loss(folder, new)):
        raise InputError(
            f"{folder / MODEL_FOLDER} {loss}. "
            "Choose another folder with -o, or move or delete that one."
        )


def _loss(folder: Path, new: Analysis | None) -> str | None:
    try:
        old: About | None = describe(folder / MODEL_FOLDER)
    except InputError:
        old = None
    if old is None or old.learned_since_mine is None:
        return "is of another version or damaged, and what it may have learned would be lost"
    learned = old.learned_since_mine
    if learned and learned > (new.model.learned_since_mine if new else 0):
        return f"has learned {learned:,} flights that would be lost"
    if new and _apart_m(old.airport, new.airport) > _SAME_AIRPORT_M:
        return f"is a model of {old.airport.code}, not of {new.airport.code}, and would be lost"
    return None


def outdated_files(folder: Path, names: list[str], given: Iterable[Path]) -> set[str]:
    """Return the files of the study in a `folder` that the one with these `names` has no more.

    Refuse if that would replace a file which is not the study's, or is one of those `given` to it.
    """
    listed, inputs = {*read_manifest(folder).files, *_asked_for(folder)}, set(given)
    for name in sorted({*names, *listed}):
        if (path := folder / name).resolve() in inputs:
            raise InputError(f"{path} is also an input, and would be lost. Choose another with -o.")
        if name not in listed and path.is_file():
            raise InputError(
                f"{path} is not from an earlier result, and would be lost. "
                "Move it, or choose another folder with -o."
            )
    return listed - {*names}


def _asked_for(folder: Path) -> list[str]:
    """Return the optional files of a study that has no list, by what its record holds."""
    if not (folder / MANIFEST).exists():
        with suppress(InputError):
            tables = read_record(folder).tables
            return [f"{name}.csv" for name in ("comparison", "place_passes") if name in tables]
    return []


def _apart_m(one: Airport, other: Airport) -> float:
    east, north = one.to_plane(np.array([other.latitude]), np.array([other.longitude]))
    return float(np.hypot(east, north)[0])
