"""Any input to one file of reports, in bounded memory."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from tmaflow.errors import InputError
from tmaflow.output import check_suffix, write_table
from tmaflow.reports import OPTIONAL, SCHEMA, complete
from tmaflow.sources import limits
from tmaflow.sources.inputs import read_each
from tmaflow.sources.options import ReadOptions


def convert_files(inputs: Sequence[Path], output: Path, options: ReadOptions) -> int:
    """Write the reports of files and folders as Parquet or CSV, and return how many there are."""
    check_suffix(output)
    if output.resolve() in {path.resolve() for path in inputs}:
        raise InputError(f"{output} is also an input, and would be lost. Choose another with -o.")
    pieces, first, count = read_each(inputs, options, Counter()), [], 0
    for piece in pieces:
        first.append(piece)
        count += len(piece)
        if count > limits.PIECE_ROWS:
            break
    else:
        write_table(pl.concat(first, how="diagonal"), output)
        return count

    # Writing starts before all is read, so there is a column for whatever may yet come.
    schema, faults, count = pl.Schema({**SCHEMA, **OPTIONAL}), [], 0

    def rest(*_: object) -> Iterator[pl.DataFrame]:
        nonlocal count
        try:
            for piece in chain(first, pieces):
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
