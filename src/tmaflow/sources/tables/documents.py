"""Tables in JSON: records, lines of records, columns, and readsb's traces."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.sources import limits
from tmaflow.sources.lines import whole_lines
from tmaflow.sources.streams import Stream, UnknownKindError
from tmaflow.sources.tables.columns import Layout
from tmaflow.sources.tables.table import Table, frame_table
from tmaflow.sources.tables.traces import TRACE_START, trace_frame

JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[][{])')
_JSON_LINES = re.compile(rb"[^\n]*\}\s*?\n\s*\{")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_EXACT_FLOAT = 2**50  # whole numbers of a column that starts below this stay exact as floats


def json_table(stream: Stream) -> Table:
    head = stream.head.removeprefix(codecs.BOM_UTF8).lstrip()
    if head.startswith(b"{") and _JSON_LINES.match(head):
        return _json_lines(stream)
    remedy = "Save it as Parquet, CSV or lines of JSON, which are read in pieces."
    data = _checked(stream.whole(limits.WHOLE_BYTES, remedy))
    if TRACE_START.match(head):
        return frame_table(trace_frame(data.decode(errors="replace")), stream.stem)
    if re.match(rb"\[\s*\{", head) and (records := _records(data)) is not None:
        return frame_table(records, stream.stem)
    try:
        document = json.loads(data.decode(errors="replace"))
    except ValueError as error:
        raise InputError(
            f"it is JSON that is cut short or damaged ({error}). Copy it again."
        ) from None
    return frame_table(_frame(_columns(document)), stream.stem)


def _checked(data: bytes) -> bytes:
    """Refuse deep nesting before a parser, which would recurse, has seen it."""
    plain = re.sub(rb"\\.", b"", data) if b"\\" in data else data
    marks = np.frombuffer(plain.translate(None, _NOT_STRUCTURE).replace(b'""', b""), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(np.logical_xor.accumulate(quotes) | quotes)]
    steps = (brackets & 2).view(np.int8) - 1  # that bit is set in [ and {, and clear in ] and }
    if steps.cumsum(dtype=np.int8).max(initial=0) > limits.JSON_DEPTH:
        raise InputError(
            f"it is JSON nested deeper than the limit of {limits.JSON_DEPTH}. Save a flat table."
        )
    return data.removeprefix(codecs.BOM_UTF8)


def _records(data: bytes) -> pl.DataFrame | None:
    """Parse a list of records quickly, or return None and leave it to the more lenient parser."""
    # Types taken from the first records halve the time. Polars refuses a later record that does
    # not fit them, except that it would cut 1.5 to 1, so whole numbers are read as floats.
    with suppress(pl.exceptions.PolarsError):
        start = data[: data.rfind(b"}", 0, limits.HEAD_BYTES) + 1] + b"]"
        first = pl.read_json(start, infer_schema_length=None)
        whole = (column for column in first if column.dtype.is_integer())
        floats = {c.name: pl.Float64 for c in whole if (c.abs() < _EXACT_FLOAT).all()}
        return pl.read_json(data, schema_overrides=floats, infer_schema_length=len(first))
    with suppress(pl.exceptions.PolarsError):
        return pl.read_json(data, infer_schema_length=None)
    return None  # for such as NaN, which Python writes though JSON has none


def _json_lines(stream: Stream) -> Table:
    blocks = (_checked(block) for block in whole_lines(stream))
    frames = (pl.read_ndjson(block, infer_schema_length=None) for block in blocks if block.strip())
    first = next(frames)

    def pieces(layout: Layout) -> Iterator[pl.DataFrame]:
        for frame in chain([first], frames):
            absent = set(layout.columns.values()) - set(frame.columns)
            yield frame.with_columns(pl.lit(None).alias(header) for header in absent)

    return Table(stream.stem, first.columns, pieces)


def _columns(document: Any) -> dict[str, list[Any]]:
    """Return the columns of a list of records, or of a dict of lists or of dicts by row."""
    if isinstance(document, list) and document and all(isinstance(r, dict) for r in document):
        names = list(dict.fromkeys(chain.from_iterable(document)))[: limits.COLUMNS]
        return {name: [record.get(name) for record in document] for name in names}
    if isinstance(document, dict) and document:
        columns = document.values()
        if all(isinstance(c, list) for c in columns) and len({len(c) for c in columns}) == 1:
            return document
        if all(isinstance(c, dict) for c in columns) and len(columns) <= limits.COLUMNS:
            rows = list(max(columns, key=len))
            if all(list(column) == rows for column in columns):
                return {name: list(column.values()) for name, column in document.items()}
            rows = list(dict.fromkeys(chain.from_iterable(columns)))
            return {name: list(map(column.get, rows)) for name, column in document.items()}
    raise UnknownKindError(
        "it is JSON, but not a list of records, a dict of columns or a readsb trace. "
        "Save it as one of these."
    )


def _frame(columns: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame({name: _series(values) for name, values in columns.items()})


def _series(values: list[Any]) -> pl.Series:
    """Give a column the one type of its values or, if they are mixed, make it text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    if kinds <= {int, float}:
        return pl.Series(values, dtype=pl.Int64 if kinds == {int} else pl.Float64, strict=False)
    texts = [None if value is None else str(value) for value in values]
    return pl.Series(texts, dtype=pl.String, strict=False)
