"""A table whose cells have no meaning yet; and those that come with types: frames and Parquet."""

import reprlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from tmaflow.errors import InputError
from tmaflow.sources import limits
from tmaflow.sources.streams import Stream
from tmaflow.sources.tables.columns import Layout

POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


class Piece(Protocol):
    """Some rows of a table, as a frame is: their number, and the cells under a header."""

    def __len__(self) -> int: ...
    def __getitem__(self, header: str, /) -> pl.Series: ...


@dataclass(frozen=True)
class Table:
    """`pieces` yields, in bounded pieces, at least the columns that a layout names.

    In JSON, `headers` grows as pieces bring new columns.
    """

    name: str
    headers: Sequence[str]
    pieces: Callable[[Layout], Iterator[Piece]]
    decimal_comma: Callable[[Layout], bool] = lambda _: False
    protected: bool = False  # an apostrophe may stand before text that looks like a formula


def frame_table(frame: Any, name: str = "flight") -> Table:
    """Take a frame of Polars or pandas, or a Traffic or Flight of the traffic library."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        return Table(name, frame.columns, lambda _: frame.iter_slices(limits.PIECE_ROWS))
    if not hasattr(frame, "iloc"):
        frame = getattr(frame, "data", frame)
    if not hasattr(frame, "iloc") or not hasattr(frame, "columns"):
        raise InputError(
            f"a {type(frame).__name__} is not a table. Give a path, or a frame of Polars or pandas."
        )
    columns = {str(n): frame.index.get_level_values(n).to_series() for n in frame.index.names if n}
    columns |= {str(header): column for header, column in frame.items()}

    def pieces(layout: Layout) -> Iterator[pl.DataFrame]:
        wanted = {header: columns[header] for header in layout.columns.values()}
        # A column of objects may mix numbers, text and times; as text they are all read again.
        converted = {
            header: pl.from_pandas(column.astype("string") if column.dtype == object else column)
            for header, column in wanted.items()
        }
        return pl.DataFrame(converted).iter_slices(limits.PIECE_ROWS)

    return Table(name, list(columns), pieces)


def typed_series(values: list[Any]) -> pl.Series:
    """Give a column the one type of its `values` or, if they are mixed, make it text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    if kinds <= {int, float}:
        return pl.Series(values, dtype=pl.Int64 if kinds == {int} else pl.Float64, strict=False)
    if not kinds <= {str}:
        values = [v if v is None or type(v) is str else reprlib.repr(v) for v in values]
    if max(map(len, filter(None, values)), default=0) > limits.TEXT_CHARACTERS:
        values = [value and value[: limits.TEXT_CHARACTERS] for value in values]
    return pl.Series(values, dtype=pl.String, strict=False)


def parquet_table(stream: Stream) -> Table:
    content: bytes | Path
    if isinstance(stream.path, Path) and not stream.packed:
        content = stream.path
    else:
        content = b"".join(stream.up_to(limits.WHOLE_BYTES, "Unpack it first."))
    scan = pl.scan_parquet(content, glob=False, hive_partitioning=False)

    def pieces(layout: Layout) -> Iterator[pl.DataFrame]:
        wanted = scan.select(pl.selectors.by_name(set(layout.columns.values())))
        for start in range(0, scan.select(pl.len()).collect().item(), limits.PIECE_ROWS):
            yield wanted.slice(start, limits.PIECE_ROWS).collect()

    return Table(stream.stem, scan.collect_schema().names(), pieces)
