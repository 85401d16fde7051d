"""Tables in JSON: records, lines of records, columns, and readsb's traces."""

import codecs
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, repeat
from typing import Any

import msgspec
import polars as pl

from tmaflow.errors import InputError
from tmaflow.sources import limits
from tmaflow.sources.lines import count_of, cut_short, whole_lines
from tmaflow.sources.streams import Stream, UnknownKindError
from tmaflow.sources.tables.nested import NESTED_START, Record, unnested
from tmaflow.sources.tables.table import Table, frame_table, typed_series
from tmaflow.sources.tables.traces import TRACE_START, trace_frame

JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[][{])')
_JSON_LINES = re.compile(rb"[^\n]*\}\s*?\n\s*\{")
_NOT_SPACE = re.compile(r"\S")
_RECORD = msgspec.json.Decoder(Record)
_RECORDS_AT_ONCE = 50_000
_VALUES_OF = {b",": 1, b"[": 4, b"{": 4}  # a list or an object takes the memory of several values


@dataclass(frozen=True)
class _Records:
    """A piece whose columns are made only when asked for, since each record may have new keys."""

    records: list[Record]

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, key: str) -> pl.Series:
        return typed_series([*map(dict.get, self.records, repeat(key))]).alias(key)


def json_table(stream: Stream, tally: Counter[str]) -> Table:
    """Open the JSON in a `stream`, counting in `tally` the lines that are skipped."""
    head = stream.head.removeprefix(codecs.BOM_UTF8).lstrip()
    is_nested = NESTED_START.match(head) or TRACE_START.match(head)
    if head.startswith(b"{") and _JSON_LINES.match(head) and not is_nested:
        blocks = (_lines(_text(stream, block), tally) for block in whole_lines(stream))
        return _table(stream.stem, chain.from_iterable(map(_batches, blocks)))
    data = _text(stream, b"".join(_bounded(stream)))
    if TRACE_START.match(head):
        return frame_table(trace_frame(data), stream.stem)
    if re.match(rb"\[\s*\{", head) and not is_nested:
        with suppress(msgspec.DecodeError):  # as for NaN, which Python writes though JSON has none
            texts = _batches(msgspec.json.decode(data, type=list[msgspec.Raw]))
            return _table(stream.stem, (_lines(b"\n".join(batch), tally) for batch in texts))
    documents = _documents(data.decode(), cut_short(stream), tally)
    return _table(stream.stem, _batches(chain.from_iterable(map(_records, documents))))


def _text(stream: Stream, data: bytes) -> bytes:
    return stream.as_utf8(data).removeprefix(codecs.BOM_UTF8)


def _values(text: bytes) -> int:
    return sum(weight * count_of(text, mark) for mark, weight in _VALUES_OF.items())


def _bounded(stream: Stream) -> Iterator[bytes]:
    """Yield the bytes of a document, unless it would take too much memory once it is parsed."""
    values, remedy = 0, "Save it as Parquet, CSV or lines of JSON, which are read in pieces."
    for chunk in stream.up_to(limits.WHOLE_BYTES, remedy):
        values += _values(chunk)
        if values > limits.JSON_VALUES:
            raise InputError(
                f"it is JSON past the limit of {limits.JSON_VALUES:,} values. {remedy}"
            )
        yield chunk


def _batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    left = iter(items)
    return iter(lambda: list(islice(left, _RECORDS_AT_ONCE)), [])


def _table(name: str, batches: Iterable[list[Record]]) -> Table:
    headers: list[str] = []

    def piece(batch: list[Record]) -> _Records:
        if not set(headers).issuperset(set().union(*batch)):
            headers[:] = dict.fromkeys(chain(headers, chain.from_iterable(batch)))
        if len(headers) > limits.COLUMNS:
            raise InputError(
                f"its records have over {limits.COLUMNS:,} different keys, the limit. "
                "Save them with the same keys in each."
            )
        return _Records(batch)

    pieces = map(piece, batches)
    if (first := next(pieces, None)) is None:
        raise UnknownKindError("it lists no aircraft with a position. Give a time with traffic.")
    every = chain(iter([first]), pieces)
    return Table(name, headers, lambda _: every)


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


def _lines(block: bytes, tally: Counter[str]) -> list[Record]:
    """Parse lines of records quickly or else one by one, so that a broken one costs only itself."""
    if len(block) > limits.MB and _values(block) > len(block):
        raise InputError("it is JSON that is mostly empty lists or records. Save it without them.")
    with suppress(msgspec.DecodeError):
        return _RECORD.decode_lines(block)
    filled, records = [line for line in block.splitlines() if line.strip()], []
    for text in filled:
        with suppress(ValueError):
            if isinstance(record := json.loads(text), dict):
                records.append(record)
    if limits.too_many(broken := len(filled) - len(records), len(filled)):
        raise InputError(f"{broken:,} of its records are cut short or damaged. Copy it again.")
    tally["lines of JSON skipped that are cut short or damaged"] += broken
    return records


def _records(document: Any) -> Iterable[Record]:
    """Return those of a maker's `document`, of a list, or of a dict of lists or of dicts by row."""
    if (records := unnested(document)) is not None:
        return records
    if isinstance(document, list) and all(isinstance(r, dict) for r in document):
        return document
    if isinstance(document, dict) and document:
        columns = document.values()
        if all(isinstance(c, list) for c in columns) and len({len(c) for c in columns}) == 1:
            return (dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True))
        if all(isinstance(c, dict) for c in columns):
            rows = defaultdict[str, Record](dict)
            for key, column in document.items():
                for row, value in column.items():
                    rows[row][key] = value
            return rows.values()
        if "lat" in document or "latitude" in document:  # lines of JSON, but only one
            return [document]
    raise UnknownKindError(
        "it is JSON, but not a list of records or a dict of columns, and not as readsb, OpenSky "
        "or Flightradar24 write it. Save it as one of these."
    )
