"""Which files are read: those named, those in folders, and none that tmaflow made of the others."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import TypeVar

import polars as pl

from tmaflow.errors import InputError
from tmaflow.sources.archives import ZIP_ERRORS, File
from tmaflow.sources.kinds import holds_answers
from tmaflow.sources.tables.table import POLARS_ERRORS
from tmaflow.support.manifest import MANIFEST, OTHER_TRACKS, RESULT_MARKS, TRACKS
from tmaflow.support.progress import tell
from tmaflow.support.tables import check_table_output
from tmaflow.support.writing import read_note

Listed = TypeVar("Listed", bound=File)

SOURCES_KEY = "tmaflow.sources"  # in the metadata of Parquet, and in the note beside a CSV
_FINGERPRINTED_BYTES = 4096
_RESULT_TRACKS = (*RESULT_MARKS, MANIFEST, TRACKS, OTHER_TRACKS)
_UNREADABLE = (OSError, ValueError, *ZIP_ERRORS, *POLARS_ERRORS)  # the file's reader will say why


def list_files(inputs: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Return each file that `inputs` name or hold, once, with `day2` before `day10`."""
    return without_copies(_all_files(inputs))


def _all_files(inputs: Iterable[str | os.PathLike[str]]) -> list[Path]:
    files: dict[Path, Path] = {}
    for path in map(Path, inputs):
        found = [path]
        if path.is_dir() and not (found := in_reading_order(list(_files_under(path)))):
            raise InputError(f"{path}: the folder holds no files. Check the path.")
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder. Check the path.")
        files |= {file.resolve(): file for file in found}
    return list(files.values())


def _files_under(top: Path) -> Iterator[Path]:
    def say(error: OSError) -> None:
        tell(f"{error.filename} is left out: {error.strerror}")

    for folder, folders, names in os.walk(top, onerror=say):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from filter(Path.is_file, (Path(folder, n) for n in names if not n.startswith(".")))


def in_reading_order(files: Sequence[Listed]) -> list[Listed]:
    """Sort the `files` of a folder or zip. Leave out results, whose tracks would double traffic."""
    paths = {file: PurePath(str(file)) for file in files}
    known = set(paths.values())
    summary, flights = RESULT_MARKS
    results = {p.parent for p in known if p.name == summary and p.with_name(flights) in known}
    for folder in sorted(results):
        tell(f"{folder} holds an earlier result, whose tracks are not read again")
    written = {folder / name for folder in results for name in _RESULT_TRACKS}
    # A large study's tracks are a folder of parts.
    kept = (file for file, path in paths.items() if written.isdisjoint((path, path.parent)))
    return sorted(kept, key=_by_number)


def _by_number(file: File) -> tuple[str, str]:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(file)), str(file)


def sources_of(files: Iterable[Path]) -> list[str]:
    """Return the fingerprints of the original files whose reports are in `files`."""
    return sorted({mark for file in files for mark in _made_of(file) or [_fingerprint(file)]})


def _fingerprint(file: File) -> str:
    """Know a file again after it has moved or grown, without giving away its name."""
    start = b""
    if isinstance(file, Path) and not file.is_file():  # a pipe can be read only once
        return os.urandom(8).hex()
    with suppress(*_UNREADABLE), file.open("rb") as content:
        start = content.read(_FINGERPRINTED_BYTES)
        if start.startswith(b"PAR1"):  # which never grows, and may begin like another
            content.seek(-len(start), os.SEEK_END)
            start += content.read()
    return hashlib.sha256(os.fsencode(file.name) + start).hexdigest()[:16]


def _made_of(file: File) -> set[str]:
    """Return the fingerprints that `convert` left with a file, if it wrote it."""
    with suppress(*_UNREADABLE, TypeError, KeyError):
        if file.name.lower().endswith(".parquet"):
            with file.open("rb") as content:
                return set(json.loads(pl.read_parquet_metadata(content)[SOURCES_KEY]))
        if isinstance(file, Path) and file.suffix.lower() == ".csv":
            return set(json.loads(read_note(file)[SOURCES_KEY]))
    return set()


def without_copies(files: list[Listed]) -> list[Listed]:
    """Of `files`, keep either what `convert` wrote or what it wrote that from, but never both."""
    copies = {file: marks for file in files if len(files) > 1 and (marks := _made_of(file))}
    if not copies:
        return files
    originals = {file: _fingerprint(file) for file in files if file not in copies}
    held, left_out = set(originals.values()), set[File]()
    # Of two copies of a log that has grown, the larger holds the other.
    for copy in sorted(copies, key=lambda file: (-len(copies[file]), -_size(file))):
        marks = copies[copy]
        if marks <= held:
            left_out.add(copy)
            tell(f"{copy} was converted from other files of the input, and is not read again")
        elif inside := {file for file, mark in originals.items() if mark in marks}:
            left_out |= inside
            tell(f"{len(inside):,} files that were converted into {copy} are not read again")
        held |= marks
    return [file for file in files if file not in left_out]


def _size(file: File) -> int:
    return file.stat().st_size if isinstance(file, Path) else file.entry.file_size


def check_output(output: Path, inputs: Sequence[Path]) -> None:
    """Refuse a table as `output` that would replace one of the `inputs`, or a file in one."""
    check_table_output(output, inputs)
    if output.is_file() and not holds_answers(output):
        folders = [path for path in inputs if path.is_dir()]
        check_table_output(output, list_files(inputs) if _made_of(output) else _all_files(folders))
