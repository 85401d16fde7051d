"""Writing results, so that a reader finds the old one or the new one and never half of each."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from tmaflow.errors import InputError

TABLE_SUFFIXES = (".parquet", ".csv")
RESULT_MARKS = ("summary.json", "flights.csv", "tracks.parquet")
_HELD_ROWS = 500_000


@contextmanager
def _scratch_in(folder: Path, target: Path) -> Iterator[Path]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".tmaflow-", dir=folder) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise InputError(
            f"{target} cannot be written: {error.strerror or error}. Choose another place with -o."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` in one step if all goes well."""
    with _scratch_in(path.parent, path) as scratch:
        draft = scratch / path.name
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)


@contextmanager
def replacing_files(folder: Path) -> Iterator[Path]:
    """Yield an empty folder whose files move into `folder` once all of them are written.

    Files of other names in `folder` are the user's, and stay.
    """
    with _scratch_in(folder, folder) as scratch:
        yield scratch
        moves = [(f, folder / f.relative_to(scratch)) for f in scratch.rglob("*") if f.is_file()]
        for _, target in moves:  # whatever can be foreseen fails before anything has moved
            target.parent.mkdir(exist_ok=True)
            if target.is_dir():
                raise InputError(f"{target} is a folder. Move it, or choose another place with -o.")
        for draft, target in moves:
            shutil.move(draft, target)


def holds_result(folder: Path) -> bool:
    """Return whether `mine` has written to this folder."""
    return all((folder / name).is_file() for name in RESULT_MARKS)


def check_folder(folder: Path) -> None:
    """Refuse, before any work is done, an output folder that cannot be written."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    with _scratch_in(existing, folder):
        pass


def check_table_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, an output of no known format or that is also an input."""
    check_suffix(path)
    if path.resolve() in {each.resolve() for each in inputs}:
        raise InputError(f"{path} is also an input, and would be lost. Choose another with -o.")


def check_suffix(path: Path, suffixes: tuple[str, ...] = TABLE_SUFFIXES) -> None:
    """Refuse, before any work is done, an output whose name does not give its format."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: end the output's name in {' or '.join(suffixes)}.")


def write_table(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    """Write Parquet or CSV, by the suffix of `path`."""
    check_suffix(path)
    with replacing(path) as draft:
        if path.suffix.lower() == ".parquet":
            table.lazy().sink_parquet(draft)
        else:
            _inert(table.lazy()).sink_csv(draft, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")


@contextmanager
def spilled(pieces: Iterable[pl.DataFrame], beside: Path) -> Iterator[pl.LazyFrame]:
    """Yield pieces as one lazy table, of all their columns, while holding few in memory.

    Polars cannot append to Parquet. It can pull pieces from Python, but on threads of its own,
    where pyproj crashes; so they wait on disk, next to the file that they are meant for.
    """
    with _scratch_in(beside.parent, beside) as scratch:
        parts, rows = [], 0
        for number, piece in enumerate(pieces):
            if (rows := rows + len(piece)) <= _HELD_ROWS:
                parts.append(piece.lazy())
                continue
            piece.write_parquet(scratch / str(number), compression="lz4", statistics=False)
            parts.append(pl.scan_parquet(scratch / str(number), glob=False))
        yield pl.concat(parts, how="diagonal", parallel=False)


def _inert(table: pl.LazyFrame) -> pl.LazyFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    text = pl.col(pl.String, pl.Categorical).cast(pl.String)
    return table.with_columns(text.str.replace(r"^('*[=+\-@\t\r])", "'$1"))
