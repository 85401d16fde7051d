"""CSV and its kin: finding the header, and parsing a chunk of lines at a time."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import polars as pl

from tmaflow.errors import InputError
from tmaflow.sources import limits
from tmaflow.sources.lines import cut_short, whole_lines
from tmaflow.sources.options import ReadOptions
from tmaflow.sources.streams import Stream, UnknownKindError
from tmaflow.sources.tables.columns import (
    UNIT_OF_SPELLING,
    Layout,
    Names,
    count_known,
    known_words,
    squeezed,
)
from tmaflow.sources.tables.table import POLARS_ERRORS, Table

_SEPARATORS = ",;\t|"
_POSITION = re.compile(r"(?:^| )[-+]?[0-9]+[.,][0-9]+ +[-+]?[0-9]+[.,][0-9]")
_TITLE_LINES = 100
_SNIFFED_CHARACTERS = 2000
_SAMPLE_ROWS = 50
_OVERFLOW = "overflow"
_BELOW_1000 = ("latitude", "longitude", "track", "groundspeed", "vx", "vy")
_NUMERIC = (*_BELOW_1000, "altitude", "vertical_rate", "timestamp", "position_time")


def delimited_table(
    stream: Stream, names: Names, options: ReadOptions, tally: Counter[str]
) -> Table:
    """Take as the header the line that names the most columns, whatever stands above it."""
    lines = stream.head.splitlines()
    if len(stream.head) == limits.HEAD_BYTES and len(lines) > 1:
        lines.pop()  # it may end within a letter, and so pass for another encoding
    lines = stream.as_utf8(b"\n".join(lines[: _TITLE_LINES + _SAMPLE_ROWS])).splitlines()
    text = [line.decode("utf-8-sig", "replace") for line in lines]
    words, best, most = known_words(names, options), 0, 1
    for number, line in enumerate(text[:_TITLE_LINES]):
        if re.search("[0-9]{2}[.,:][0-9]{2}", line) and most > 1:
            break  # data has begun
        cells = re.split(f"[{_SEPARATORS}]", line, maxsplit=limits.COLUMNS)
        # Prose has spaces too, so they part names only above a position.
        if len(cells) == 1 and any(map(_POSITION.search, text[number + 1 : number + 4])):
            cells = line.split(maxsplit=limits.COLUMNS)
        if (known := count_known(cells, words)) > most:
            best, most = number, known
    if most == 1:
        first = next((line for line in text if line.strip()), "")
        if not first:
            raise UnknownKindError("it is empty. Check that it was copied or saved in full.")
        raise UnknownKindError(
            f"no line near its start names known columns; the first is {first[:80]!r}. A table "
            "needs a header, with commas, semicolons, tabs, bars or spaces between its names. "
            "Name yours with --column, as in --column latitude=NAME."
        )
    table = _Delimited(stream, best, text[best : best + _SAMPLE_ROWS], tally)
    return Table(stream.stem, table.headers, table.pieces, table.decimal_comma, protected=True)


def _separator(lines: list[str]) -> str:
    """Ask the sniffer about the header and its first rows; if they are ragged, the header alone."""
    header = lines[0][:_SNIFFED_CHARACTERS]
    used = "".join(mark for mark in _SEPARATORS if mark in header)
    for sample in (lines[:3], [header]) if len(used) > 1 else ():
        try:
            unquoted = (re.sub('"[^"]*"', "", line[:_SNIFFED_CHARACTERS]) for line in sample)
            return csv.Sniffer().sniff("\n".join(unquoted), used).delimiter
        except csv.Error:
            continue
    return used[:1] or " "


class _Delimited:
    def __init__(self, stream: Stream, title_lines: int, lines: list[str], tally: Counter[str]):
        self.stream, self.tally, self.cut = stream, tally, False
        self.separator = _separator([line for line in lines if line.strip()])
        self.padded = any(f'{self.separator} "' in line for line in lines)
        self.in_columns = False  # which runs of spaces line up; else two spaces hold an empty cell
        if self.separator == " ":
            lines = [re.sub(r"^[#%] *| +(?=[(\[])", "", lines[0]), *lines[1:]]
            spaces = (re.sub('"[^"]*"', "x", line).rstrip().count(" ") for line in lines)
            self.padded, self.in_columns = False, max(spaces) >= len(lines[0].split())
        headers, *self.sample = (self._split(line) for line in lines)
        if len(headers) > limits.COLUMNS:
            raise InputError(f"it has over {limits.COLUMNS:,} columns, the limit. Save fewer.")
        self.skip_lines = title_lines + 1
        if self.sample and _is_row_of_units(self.sample[0]):
            units = self.sample.pop(0) + [""] * len(headers)
            headers = [f"{h} ({u})" if u else h for h, u in zip(headers, units, strict=False)]
            self.skip_lines += 1
        self.headers = [header.strip() for header in headers]

    def _split(self, line: str) -> list[str]:
        line, padding = line.strip() if self.in_columns else line, self.separator != " "
        cells = csv.reader(
            [line], delimiter=self.separator, skipinitialspace=padding or self.in_columns
        )
        return next(cells, [])

    def _sampled(self, header: str) -> list[str]:
        at = self.headers.index(header)
        return [row[at] for row in self.sample if at < len(row) and row[at]]

    def decimal_comma(self, layout: Layout) -> bool:
        """Positions have decimals and no thousands, so they show which mark it is."""
        headers = [layout.columns[name] for name in _BELOW_1000 if name in layout.columns]
        cells = "".join(cell for header in headers for cell in self._sampled(header))
        if "," in cells or "." in cells:
            return cells.count(",") > cells.count(".")
        return self.separator == ";" and "position" not in layout.columns

    def pieces(self, layout: Layout) -> Iterator[pl.DataFrame]:
        wanted = {str(self.headers.index(header)): header for header in layout.columns.values()}
        if self.in_columns:
            wanted.setdefault(str(len(self.headers) - 1), self.headers[-1])
        if not layout.source.ragged:
            wanted[_OVERFLOW] = "\0" + _OVERFLOW
        comma = self.decimal_comma(layout)
        schema = self._schema(layout, comma)
        header = self.separator.join(schema).encode() + b"\n"
        blocks = self.stream.ahead(whole_lines(self.stream, header, self.skip_lines, quoted=True))
        parsed = (self._parse(self._uncut(block), schema, list(wanted), comma) for block in blocks)
        for piece in self.stream.ahead(parsed):
            yield self._aligned(piece).rename(wanted, strict=False)
        self.tally[cut_short(self.stream)] += self.cut

    def _schema(self, layout: Layout, comma: bool) -> dict[str, type[pl.DataType]]:
        """Return a type for each column, by its number: text, unless the sample is plainly not."""
        names = [*map(str, range(len(self.headers))), _OVERFLOW]
        schema: dict[str, type[pl.DataType]] = dict.fromkeys(names, pl.String)
        for name, header in layout.columns.items():
            cells, at = self._sampled(header), str(self.headers.index(header))
            if name == "onground" and cells and {c.lower() for c in cells} <= {"true", "false"}:
                schema[at] = pl.Boolean
            elif name in _NUMERIC and re.fullmatch(f"[-+0-9e.{',' * comma}]+", "".join(cells)):
                # Polars takes 1.234 for a decimal even among decimal commas, but never for a whole.
                may_group = comma and name not in _BELOW_1000
                if "".join(cells).replace("-", "").isdigit() and (may_group or "time" in name):
                    schema[at] = pl.Int64
                elif not may_group:
                    schema[at] = pl.Float64
        return schema

    def _parse(
        self, lines: bytes, schema: dict[str, type[pl.DataType]], wanted: list[str], comma: bool
    ) -> pl.DataFrame:
        lines = self.stream.as_utf8(lines)
        if self.in_columns:
            lines = re.sub(rb"  +", b" ", lines).replace(b"\n ", b"\n")
        if self.padded:
            lines = lines.replace(f'{self.separator} "'.encode(), f'{self.separator}"'.encode())
        scan = partial(pl.scan_csv, lines, separator=self.separator, truncate_ragged_lines=True)
        with suppress(*POLARS_ERRORS):
            return scan(schema=schema, decimal_comma=comma).select(wanted).collect()
        try:  # a cell is not what the sample promised, so all are read as text
            as_text = dict.fromkeys(schema, pl.String)
            return scan(schema=as_text).select(wanted).collect()
        except POLARS_ERRORS:
            odd = next((line for line in lines.splitlines() if line.count(b'"') % 2), b"")
            where = f", as in {odd[:80].decode(errors='replace')!r}" if odd else ""
            raise InputError(
                f"its quotation marks do not enclose whole cells{where}. Correct or remove them."
            ) from None

    def _uncut(self, block: bytes) -> bytes:
        """Drop a last line that has no end, if it also lacks cells."""
        if not (last := block[block.rfind(b"\n") + 1 :]):
            return block
        widths = [len(row) for row in self.sample[:-1] if any(row)] or [len(self.headers)]
        cells = re.sub(b'"[^"]*"', b"", last).split(self.separator.encode())
        if block.count(b'"') % 2 == 0 and len(cells) >= min(widths):
            return block + b"\n"
        self.cut = bool(last.strip())
        return block[: -len(last)]

    def _aligned(self, piece: pl.DataFrame) -> pl.DataFrame:
        """Drop the rows whose cells are in the wrong columns, as their number shows."""
        if _OVERFLOW not in piece or not (piece[_OVERFLOW].count() or self.in_columns):
            return piece
        fits = pl.col(_OVERFLOW).str.strip_chars().fill_null("") == ""
        fault = "more cells than the header"
        remedy = f"Put cells that hold {self.separator!r} in quotation marks, or name every column."
        if self.in_columns:  # an empty cell leaves no trace
            empty = pl.all_horizontal(pl.all().is_null())
            fits &= pl.col(str(len(self.headers) - 1)).is_not_null() | empty
            fault, remedy = f"fewer or {fault}", "Save it with commas between the cells."
        aligned = piece.filter(fits)
        if limits.too_many(ragged := len(piece) - len(aligned), len(piece)):
            raise InputError(f"{ragged:,} rows have {fault}. {remedy}")
        self.tally[f"rows skipped that have {fault}"] += ragged
        return aligned


def _is_row_of_units(cells: list[str]) -> bool:
    units = {UNIT_OF_SPELLING.get(squeezed(cell)) for cell in cells} - {None}
    return bool(units) and not re.search("[0-9]", "".join(cells)) and len(cells) > 3
