"""study.npz: a study's tables with their types, for `Study.load` and `tmaflow passes`.

The CSV files hold much the same, but they are the user's to open, edit and save again.
"""

import io
import json
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.support.archive import Arrays, read_archive, write_archive
from tmaflow.support.locking import make_whole
from tmaflow.support.manifest import OTHER_TRACKS, TRACKS, digest, read_manifest

RECORD = "study.npz"

_FORMAT = 2
_TIME = "$time"
_REMEDY = "Give the folder that `tmaflow mine` wrote, or mine the traffic again."


class Record(NamedTuple):
    """`about` holds what JSON can, and times."""

    about: dict[str, Any]
    tables: dict[str, pl.DataFrame]


def write_record(record: Record, folder: Path) -> None:
    """Write it into an output folder."""
    arrays = {}
    for name, table in record.tables.items():
        table.write_parquet(packed := io.BytesIO(), compression="lz4", statistics=False)
        arrays[name] = np.frombuffer(packed.getvalue(), np.uint8)
    about = json.dumps(record.about, default=lambda time: {_TIME: time.isoformat()})
    write_archive(folder / RECORD, _FORMAT, {"study": about}, arrays)


def read_record(folder: Path) -> Record:
    """Read that of an output folder, which must have its tracks too."""
    make_whole(folder)
    for name in RECORD, TRACKS, OTHER_TRACKS:
        if not (folder / name).exists():
            cause = f"has no {name}" if folder.is_dir() else "is no folder"
            raise InputError(f"{folder} is not a study: it {cause}. {_REMEDY}")
    try:
        record = read_archive(folder / RECORD, _FORMAT, _unpacked)
    except InputError as error:
        if error.__cause__ is None:  # of a later format, as the message says
            raise
        raise damaged(folder / RECORD) from error
    check_fact(folder / RECORD, read_manifest(folder).files.get(RECORD))
    return record


def check_fact(path: Path, listed: str | None) -> None:
    """Refuse a file that is missing, or that has not the digest with which it is `listed`."""
    if not path.is_file() or listed not in (None, digest(path)):
        raise damaged(path)


def damaged(path: Path) -> InputError:
    """Return the error for a file of a study that cannot be read."""
    return InputError(f"{path} is damaged, or is not as `tmaflow mine` wrote it. {_REMEDY}")


def _unpacked(about: dict[str, Any], arrays: Arrays) -> Record:
    def with_times(entry: dict[str, Any]) -> object:
        return datetime.fromisoformat(entry[_TIME]) if isinstance(entry.get(_TIME), str) else entry

    del arrays["about"]
    about = json.loads(about["study"], object_hook=with_times)
    return Record(about, {name: pl.read_parquet(a.tobytes()) for name, a in arrays.items()})


def part_names(numbers: list[int]) -> dict[int, tuple[str, str]]:
    """Return the two files of each part. Of several parts, both names are those of folders."""
    if len(numbers) == 1:
        return {numbers[0]: (TRACKS, OTHER_TRACKS)}
    return {k: (f"{TRACKS}/{k:05}.parquet", f"{OTHER_TRACKS}/{k:05}.parquet") for k in numbers}
