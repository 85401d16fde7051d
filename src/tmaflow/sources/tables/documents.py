"""Tables in JSON: records, lines of records, columns, and readsb's traces."""

import codecs
import json
import re
from collections.abc import Iterator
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

JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[][{])')
_JSON_LINES = re.compile(rb"[^\n]*\}\s*?\n\s*\{")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STALE, _NEW_LEG = 1, 2


def json_table(stream: Stream) -> Table:
    head = stream.head.removeprefix(codecs.BOM_UTF8).lstrip()
    if head.startswith(b"{") and _JSON_LINES.match(head):
        return _json_lines(stream)
    remedy = "Save it as Parquet, CSV or lines of JSON, which are read in pieces."
    data = _checked(stream.whole(limits.WHOLE_BYTES, remedy))
    if re.match(rb"\[\s*\{", head) and (records := _records(data)) is not None:
        return frame_table(records, stream.stem)
    try:
        document = json.loads(data.decode(errors="replace"))
    except ValueError as error:
        raise InputError(
            f"it is JSON that is cut short or damaged ({error}). Copy it again."
        ) from None
    if isinstance(document, dict) and "trace" in document:
        return frame_table(_trace(document).rename({"altitude": "altitude_ft"}))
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
    try:
        return pl.read_json(data, infer_schema_length=None)
    except pl.exceptions.PolarsError:  # such as NaN, which Python writes though JSON has none
        return None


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


def _trace(document: dict[str, Any]) -> pl.DataFrame:
    """Return a readsb trace under our own column names."""
    rows, start_s = document["trace"], document.get("timestamp")
    if not (
        isinstance(start_s, int | float)
        and 0 < start_s < 2**32
        and isinstance(rows, list)
        and all(type(row) is list and len(row) >= 8 for row in rows)
    ):
        raise InputError(
            "it is a readsb trace with no timestamp in seconds, or with broken rows. Copy it again."
        )
    names = ["offset", "latitude", "longitude", "altitude", "groundspeed", "track", "flags"]
    columns = {name: [row[at] for row in rows] for at, name in enumerate([*names, "vertical_rate"])}
    columns["onground"] = [None if a is None else a == "ground" for a in columns["altitude"]]
    columns["altitude"] = [None if a == "ground" else a for a in columns["altitude"]]
    columns["callsign"] = [
        row[8].get("flight") if len(row) > 8 and type(row[8]) is dict else None for row in rows
    ]
    flags = pl.col("flags").cast(pl.Int64, strict=False).fill_null(0)
    new_leg = flags & _NEW_LEG != 0
    return _frame(columns).with_columns(
        timestamp=pl.col("offset").cast(pl.Float64, strict=False) + float(start_s),
        icao24=pl.lit(_series([document.get("icao")])).first(),
        typecode=pl.lit(_series([document.get("t")])).first(),
        callsign=pl.col("callsign").forward_fill().over(new_leg.cum_sum()),
        track_begin=new_leg,
        coasted=flags & _STALE != 0,
    )
