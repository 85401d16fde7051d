"""Writing tables as Parquet or CSV, whole or as their pieces come."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from queue import Full, Queue

import polars as pl
from polars.io.plugins import register_io_source

from tmaflow.errors import InputError
from tmaflow.support.manifest import check_unlisted
from tmaflow.support.threads import Task
from tmaflow.support.writing import is_same_file, leave_note, replacing, scratch_in

TABLE_SUFFIXES = (".parquet", ".csv")

_ZSTD_LEVEL = 1  # a third quicker than the usual 3, for files that are a fifth larger
_HELD_ROWS = 500_000


def check_table_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, an output of no known format, or one that is in use."""
    check_suffix(path)
    check_unlisted(path)
    if any(is_same_file(path, each) for each in inputs):
        raise InputError(f"{path} is also an input, and would be lost. Choose another with -o.")


def check_suffix(path: Path, suffixes: tuple[str, ...] = TABLE_SUFFIXES) -> None:
    """Refuse, before any work is done, an output whose name does not give its format."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: end the output's name in {' or '.join(suffixes)}.")


def write_table(
    table: pl.DataFrame | pl.LazyFrame, path: Path, facts: dict[str, str] | None = None
) -> None:
    """Write a `table` as Parquet or CSV, by the suffix of `path`, with any `facts` about it."""
    check_suffix(path)
    with replacing(path) as draft, _as_system_errors():
        if path.suffix.lower() == ".parquet":
            table.lazy().sink_parquet(draft, compression_level=_ZSTD_LEVEL, metadata=facts)
        else:
            _inert(table.lazy()).sink_csv(draft, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
    if facts and path.suffix.lower() == ".csv":
        leave_note(path, facts)


def write_pieces(pieces: Iterator[pl.DataFrame], path: Path) -> None:
    """Write `pieces` of one schema while they are made. If that fails, `path` is left as it was.

    Polars cannot append to Parquet, so it pulls them from a queue, on a thread of its own.
    """
    first, waiting = next(pieces), Queue[pl.DataFrame | BaseException | None](2)

    def pull(*_: object) -> Iterator[pl.DataFrame]:
        while isinstance(piece := waiting.get(), pl.DataFrame):
            yield piece
        if piece:
            raise InterruptedError

    def offer(piece: pl.DataFrame | BaseException | None) -> bool:
        while not writing.done():
            with suppress(Full):
                waiting.put(piece, timeout=0.1)
                return True
        return False

    writing = Task(write_table, register_io_source(pull, schema=first.schema), path)
    try:
        if all(map(offer, chain([first], pieces))):
            offer(None)
    except BaseException as error:
        offer(error)
        writing.abandon()
        raise
    writing.result()


@contextmanager
def spilled(pieces: Iterable[pl.DataFrame], beside: Path) -> Iterator[pl.LazyFrame]:
    """Yield pieces as one lazy table, of all their columns, while holding few in memory.

    The columns are known only at the end, so they wait on disk, next to their future file.
    """
    with scratch_in(beside.parent, beside) as scratch:
        parts, rows = [], 0
        for number, piece in enumerate(pieces):
            if (rows := rows + len(piece)) <= _HELD_ROWS:
                parts.append(piece.lazy())
                continue
            with _as_system_errors():
                piece.write_parquet(scratch / str(number), compression="lz4", statistics=False)
            parts.append(pl.scan_parquet(scratch / str(number), glob=False))
        yield pl.concat(parts, how="diagonal", parallel=False)


def _inert(table: pl.LazyFrame) -> pl.LazyFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    text = pl.col(pl.String, pl.Categorical).cast(pl.String)
    return table.with_columns(text.str.replace(r"^('*(\s*[=+\-@]|[\t\r]))", "'$1"))


@contextmanager
def _as_system_errors() -> Iterator[None]:
    """Polars' Parquet writer raises an error of its own where the disk refuses."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        raise OSError(f"the disk may be full ({error})") from error
