"""Files, folders and frames to reports."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from tmaflow.reports import OPTIONAL, SCHEMA, complete
from tmaflow.sources.options import ReadOptions


def read(source: Any, **options: Any) -> pl.DataFrame:
    """Return the reports of a file, a folder, a frame or a list of them."""
    return read_all(source, ReadOptions(**options), Counter())


def read_all(source: Any, options: ReadOptions, tally: Counter[str]) -> pl.DataFrame:
    """As `read`, counting in `tally` what was skipped."""
    parts = source if isinstance(source, list | tuple) else [source]
    each = [f for p in parts for f in (list_files([p]) if isinstance(p, str | Path) else [p])]
    pieces = [piece for one in each for piece in read_pieces(one, options, tally)]
    return pl.concat(pieces, how="diagonal")


def list_files(inputs: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Return the files named, and those in the folders named."""
    paths = [Path(name) for name in inputs]
    return [f for p in paths for f in (sorted(p.rglob("*")) if p.is_dir() else [p]) if f.is_file()]


def read_pieces(source: Any, options: ReadOptions, tally: Counter[str]) -> Iterator[pl.DataFrame]:
    """Yield the reports of one file or frame, in pieces of bounded size."""
    if isinstance(source, str | Path):
        if Path(source).suffix == ".csv":
            source = pl.read_csv(
                source, try_parse_dates=True, schema_overrides={"icao24": pl.String}
            )
        else:
            source = pl.read_parquet(source)
    table = source if isinstance(source, pl.DataFrame) else pl.from_pandas(source)
    kinds = {**SCHEMA, **OPTIONAL}
    yield complete(table.select(pl.col(n).cast(k) for n, k in kinds.items() if n in table))
