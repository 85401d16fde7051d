"""Tables in JSON: records, lines of records, columns, and readsb's traces."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.sources import limits
from tmaflow.sources.lines import cut_short, whole_lines
from tmaflow.sources.streams import Stream, UnknownKindError
from tmaflow.sources.tables.columns import Layout
from tmaflow.sources.tables.nested import NESTED_START, unnested
from tmaflow.sources.tables.table import POLARS_ERRORS, Table, frame_table, typed_series
from tmaflow.sources.tables.traces import TRACE_START, trace_frame

JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[][{])')
_JSON_LINES = re.compile(rb"[^\n]*\}\s*?\n\s*\{")
_NOT_SPACE = re.compile(r"\S")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_EXACT_FLOAT = 2**50  # whole numbers of a column that starts below this stay exact as floats


def json_table(stream: Stream, tally: Counter[str]) -> Table:
    """Open the JSON in a `stream`, counting in `tally` the lines that are skipped."""
    head = stream.head.removeprefix(codecs.BOM_UTF8).lstrip()
    is_nested = NESTED_START.match(head) or TRACE_START.match(head)
    if head.startswith(b"{") and _JSON_LINES.match(head) and not is_nested:
        return _json_lines(stream, tally)
    remedy = "Save it as Parquet, CSV or lines of JSON, which are read in pieces."
    data = _checked(stream.as_utf8(stream.whole(limits.WHOLE_BYTES, remedy)))
    if TRACE_START.match(head):
        return frame_table(trace_frame(data), stream.stem)
    if re.match(rb"\[\s*\{", head) and not is_nested and (found := _records(data)) is not None:
        return frame_table(found, stream.stem)
    frames = [_frame(document) for document in _documents(data.decode(), cut_short(stream), tally)]
    if not any(map(len, frames)):
        raise UnknownKindError("it lists no aircraft with a position. Give a time with traffic.")
    return frame_table(pl.concat(frames, how="diagonal_relaxed"), stream.stem)


def _documents(text: str, cut: str, tally: Counter[str]) -> Iterator[Any]:
    """Yield documents that follow one another, as a poller appends them."""
    decoder, at, whole = json.JSONDecoder(), 0, 0
    while start := _NOT_SPACE.search(text, at):
        try:
            document, at = decoder.raw_decode(text, start.start())
        except ValueError as error:
            if not whole or text.find("\n{", start.start()) >= 0:
                raise InputError(
                    f"it is JSON that is cut short or damaged ({error}). Copy it again."
                ) from None
            tally[cut] += text.count("\n", start.start(), len(text) - 1) + 1
            return
        whole += 1
        yield document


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


def _json_lines(stream: Stream, tally: Counter[str]) -> Table:
    blocks = map(stream.as_utf8, whole_lines(stream))
    frames = (_lines(_checked(block), tally) for block in blocks if block.strip())
    first = next(frames)
    headers = first.columns

    def pieces(_: Layout) -> Iterator[pl.DataFrame]:
        for frame in chain([first], frames):
            headers.extend([name for name in frame.columns if name not in headers])
            del headers[limits.COLUMNS :]
            absent = set(headers) - set(frame.columns)
            yield frame.with_columns(pl.lit(None).alias(header) for header in absent)

    return Table(stream.stem, headers, pieces)


def _lines(block: bytes, tally: Counter[str]) -> pl.DataFrame:
    """Parse lines of records quickly or else one by one, so that a broken one costs only itself."""
    with suppress(*POLARS_ERRORS):
        return pl.read_ndjson(block, infer_schema_length=None)
    lines, records = [line for line in block.splitlines() if line.strip()], []
    for line in lines:
        with suppress(ValueError):
            if isinstance(record := json.loads(line), dict):
                records.append(record)
    if limits.too_many(broken := len(lines) - len(records), len(lines)):
        raise InputError(
            f"it is lines of JSON of which {broken:,} are cut short or damaged. Copy it again."
        )
    tally["lines of JSON skipped that are cut short or damaged"] += broken
    return _frame(records)


def _columns(document: Any) -> dict[str, list[Any]]:
    """Return the columns of a list of records, or of a dict of lists or of dicts by row."""
    if isinstance(document, list) and all(isinstance(r, dict) for r in document):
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
        if "lat" in document or "latitude" in document:  # lines of JSON, but only one
            return _columns([document])
    raise UnknownKindError(
        "it is JSON, but not a list of records or a dict of columns, and not as readsb, OpenSky "
        "or Flightradar24 write it. Save it as one of these."
    )


def _frame(document: Any) -> pl.DataFrame:
    records = unnested(document)
    columns = _columns(document if records is None else records)
    return pl.DataFrame({name: typed_series(values) for name, values in columns.items()})
