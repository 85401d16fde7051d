"""Any input to one file of reports, in bounded memory."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from tmaflow.sources.folders import SOURCES_KEY, check_output, list_files, sources_of
from tmaflow.sources.inputs import read_each
from tmaflow.sources.options import ReadOptions
from tmaflow.support.tables import spilled, write_table


def convert_files(inputs: Sequence[Path], output: Path, options: ReadOptions) -> int:
    """Write the reports of files and folders as Parquet or CSV, and return how many there are."""
    check_output(output, inputs)
    # What one port of a capture holds is no copy of the capture.
    sources = [] if options.ports else sources_of(list_files(inputs))
    with spilled(read_each(inputs, options, Counter()), output) as reports:
        counts = reports.select(pl.len(), pl.col("flight_id", "icao24").count())
        rows, ids, addresses = counts.collect(engine="streaming").row(0)
        # traffic tells flights apart by address and call sign only if there is no column of ids,
        # and passes over rows whose address is null. An empty one is read back here as null.
        table = reports if ids else reports.drop("flight_id")
        if not (ids or addresses) and output.suffix.lower() == ".parquet":
            table = table.with_columns(icao24=pl.lit(""))
        write_table(table, output, {SOURCES_KEY: json.dumps(sources)})
    return int(rows)
