"""What is saved for later runs: one zip of plain arrays, with a format version and no pickle."""

import json
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from tmaflow import __version__
from tmaflow.errors import InputError
from tmaflow.support.locking import MODEL_FOLDER, make_whole
from tmaflow.support.writing import replacing

Arrays = dict[str, Any]
Content = TypeVar("Content")

_LARGEST_BYTES = 1 << 30  # unpacked; the largest real model is a twentieth of this
_REMEDY = "Make a model with `tmaflow mine`, which writes it to model/ in its output folder."
_DAMAGE = (ValueError, KeyError, TypeError, IndexError, OverflowError, EOFError, RuntimeError)
_UNREADABLE = (OSError, MemoryError, zipfile.BadZipFile, zlib.error, pl.exceptions.PolarsError)


def as_array(value: object) -> Any:
    """Return JSON as an array of bytes."""
    return np.frombuffer(json.dumps(value, allow_nan=False).encode(), np.uint8)


def from_array(array: Any) -> Any:
    """Undo `as_array`."""
    return json.loads(array.tobytes())


def require(holds: object, what: str) -> None:
    """While reading, refuse the file as damaged unless this holds."""
    if not holds:
        raise ValueError(f"wrong {what}")


def write_archive(path: Path, format_: int, about: dict[str, Any], arrays: Arrays) -> None:
    """Write so that a kill at any moment leaves the old file or the new one."""
    about = {"format": format_, "version": __version__, **about}
    with replacing(path) as draft:
        np.savez(draft, allow_pickle=False, about=as_array(about), **arrays)


def locate(folder: Path, name: str) -> Path:
    """Return a model's file, given it, its folder, or the output folder of `mine`."""
    for path in folder, folder / name, folder / MODEL_FOLDER / name:
        if path.is_file():
            make_whole(path.absolute().parent.parent)
            return path
    cause = f"holds no {name}" if folder.is_dir() else "does not exist"
    raise InputError(f"{folder} is not a model: it {cause}. {_REMEDY}")


def read_archive(
    path: Path, newest: int, build: Callable[[dict[str, Any], Arrays], Content]
) -> Content:
    """Return `build(about, arrays)`, and refuse a file that is damaged or from a later version."""
    try:
        with zipfile.ZipFile(path) as archive:
            require(sum(e.file_size for e in archive.infolist()) < _LARGEST_BYTES, "size")
            require(archive.testzip() is None, "checksum")
        with np.load(path, allow_pickle=False) as arrays:
            about = from_array(arrays["about"])
            if about["format"] <= newest:
                return build(about, dict(arrays))
    except (*_DAMAGE, *_UNREADABLE) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error).partition("\n")[0]
        raise InputError(f"{path} is damaged, or is not a model ({cause}). {_REMEDY}") from error
    raise InputError(
        f"{path} has model format {about['format']}, from tmaflow {about.get('version')}, and this "
        f"is {__version__}, which reads up to format {newest}. Upgrade tmaflow, or mine again."
    )
