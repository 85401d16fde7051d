"""Any input to one file of reports, in bounded memory."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from tmaflow.errors import InputError
from tmaflow.output import check_suffix, write_table
from tmaflow.reports import OPTIONAL, complete
from tmaflow.sources import limits
from tmaflow.sources.inputs import read_each
from tmaflow.sources.options import ReadOptions


def convert_files(inputs: Sequence[Path], output: Path, options: ReadOptions) -> int:
    """Write the reports of files and folders as Parquet or CSV, and return how many there are."""
    check_suffix(output)
    if output.resolve() in {path.resolve() for path in inputs}:
        raise InputError(f"{output} is also an input, and would be lost. Choose another with -o.")
    try:
        return _write(read_each(inputs, options, Counter()), output, keep_ids=False)
    except _LateIdsError:
        return _write(read_each(inputs, options, Counter()), output, keep_ids=True)


class _LateIdsError(InputError):
    """Flight ids turned up after writing had begun without their column."""


def _write(pieces: Iterator[pl.DataFrame], output: Path, keep_ids: bool) -> int:
    held, count = [], 0
    for piece in pieces:
        held.append(piece)
        if (count := count + len(piece)) > limits.PIECE_ROWS:
            break
    first = pl.concat(held, how="diagonal")
    # traffic tells flights apart by address and call sign only if there is no column of ids.
    by_address = first["icao24"].count() and not first["flight_id"].count() and not keep_ids
    left_out = ["flight_id"] if by_address else []
    if count <= limits.PIECE_ROWS:
        write_table(first.drop(left_out), output)
        return count

    # Writing starts before all is read, so there is a column for whatever may yet come.
    schema = complete(first.clear(), *OPTIONAL).drop(left_out).schema
    faults, count = [], 0

    def rest(*_: object) -> Iterator[pl.DataFrame]:
        nonlocal count
        try:
            for piece in chain([first], pieces):
                if left_out and piece["flight_id"].count():
                    raise _LateIdsError
                count += len(piece)
                yield complete(piece, *OPTIONAL).select(schema.names())
        except InputError as error:
            faults.append(error)
            raise

    try:
        write_table(register_io_source(rest, schema=schema), output)
    except pl.exceptions.PolarsError as error:
        raise (faults[0] if faults else error) from None
    return count
