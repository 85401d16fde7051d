"""Numbers, flags and text out of cells, however they were typed or stored."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping

import polars as pl

from tmaflow.errors import InputError
from tmaflow.sources import limits
from tmaflow.sources.tables.columns import UNIT_OF_SPELLING

# Letter case counts: NAN and NUL are airports.
MISSING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "null", "NULL", "None"]
MISSING += ["\\N", "-", "--", "?"]
_TRUE = ["true", "t", "yes", "y", "1", "-1", "1.0", "1,0", "g", "ground"]
_FALSE = ["false", "f", "no", "0", "0.0", "0,0", "a", "air", "airborne"]
_TYPED_NUMBER = (
    r"^(?<level>fl)?(?<open>\()?(?<sign>[-+])?(?<digits>[0-9.,]+(?:e[-+]?[0-9]+)?)\)?"
    r"(?<minus>-)?°?(?<unit>[a-z/]*)$"
)
_GUARDED = re.compile(r"'+(?:\s*[=+\-@]|[\t\r])")
# readsb puts ~ before one that is not ICAO's.
_HEXADECIMAL = re.compile("(?:0x|(~))?([0-9a-f]{1,6})")
# A spreadsheet that took 4001e5 for a number leaves 4.00E+08, which may be any of many.
_NO_ADDRESS = re.compile(r"0{6}|[0-9][.,0-9]*[eE]\+[0-9]+")
NOT_ICAO = 1 << 24
# The words of ICAO, RECAT-EU and the FAA. The FAA's Small spans ICAO's L and M, so it says neither.
_WAKES = {"SUPER": "J", "HEAVY": "H", "MEDIUM": "M", "LARGE": "M", "B757": "M", "LIGHT": "L"}
HEMISPHERES = {
    "latitude": {"n": 1.0, "s": -1.0, "deg": 1.0},
    "longitude": {"e": 1.0, "w": -1.0, "deg": 1.0},
}


def each_distinct(cells: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Convert each distinct value once: a column of reports repeats a few many times."""
    hashes = cells.hash()  # of 64 bits, and several times quicker to compare than text
    first = hashes.arg_unique()
    distinct = cells[first]
    converted = convert(distinct)
    if converted.dtype == cells.dtype and converted.equals(distinct):
        return cells
    if len(first) == 1:
        return converted.new_from_index(0, len(cells))
    numbered = pl.int_range(len(first), dtype=pl.UInt32, eager=True)
    return converted[hashes.replace_strict(hashes[first], numbered)]


def is_blank(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.is_null() | cells.is_nan() if cells.dtype.is_float() else cells.is_null()
    return cells.str.strip_chars().is_in(MISSING).fill_null(True)


def account_for(
    cells: pl.Series, values: pl.Series, what: str, remedy: str | None, tally: Counter[str]
) -> None:
    """Count the cells that were filled in but gave no value, and with a `remedy` refuse many."""
    if values.null_count() == cells.null_count():
        return
    failed = cells.filter(values.is_null())
    failed = failed.filter(~is_blank(failed))
    if failed.is_empty():
        return
    if remedy and (not values.count() or limits.too_many(len(failed), values.count())):
        raise InputError(
            f"column {cells.name!r} has {len(failed):,} cells, such as {str(failed[0])[:40]!r}, "
            f"that are not {what}. {remedy}"
        )
    tally[f"cells of {cells.name!r} left empty that are not {what}"] += len(failed)


def numbers(cells: pl.Series, decimal_comma: bool, units: Mapping[str, float]) -> pl.Series:
    """Return finite numbers or nulls. `units` gives the factor for a unit typed in a cell."""
    if cells.dtype.is_numeric() or cells.dtype == pl.Null:
        values = cells.cast(pl.Float64)
    elif decimal_comma and cells.head(2000).n_unique() < 1000:  # such as altitudes
        values = each_distinct(cells.cast(pl.String), lambda c: _written(c, True, units))
    else:
        values = _written(cells.cast(pl.String), decimal_comma, units)
    if math.isfinite(values.sum()):
        return values
    return values.set(~values.is_finite().fill_null(True), None)


def _written(cells: pl.Series, decimal_comma: bool, units: Mapping[str, float]) -> pl.Series:
    plain = cells
    if decimal_comma:  # a point may then stand between thousands, and is left for later
        plain = cells.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    values = plain.cast(pl.Float64, strict=False)
    if values.null_count() == cells.null_count():
        return values
    rows = (values.is_null() & cells.is_not_null()).arg_true()
    typed = each_distinct(cells.gather(rows), lambda c: _typed(c, decimal_comma, units))
    return values.scatter(rows, typed)


def _typed(cells: pl.Series, decimal_comma: bool, units: Mapping[str, float]) -> pl.Series:
    """Read numbers as people type them: 1 234,5, FL350, 3500 ft, 41.3°N, or with a long minus."""
    mark, group = (",", r"\.") if decimal_comma else (".", ",")
    text = cells.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s'’]", "")
    parts = text.str.replace("[−–]", "-").str.extract_groups(_TYPED_NUMBER).struct.unnest()
    digits = pl.col("digits")
    grouped = digits.str.contains(rf"^[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+([{mark}][0-9]*)?$")
    digits = pl.when(grouped).then(digits.str.replace_all(group, "")).otherwise(digits)
    factors = {word: units[unit] for word, unit in UNIT_OF_SPELLING.items() if unit in units}
    unit = pl.coalesce("level", pl.col("unit").str.replace("/", ""))
    negative = pl.coalesce("open", "minus", "sign").is_in(["(", "-"]).fill_null(False)
    return parts.select(
        digits.str.replace(mark, ".", literal=True).cast(pl.Float64, strict=False)
        * unit.replace_strict({"": 1.0, **units, **factors}, default=None)
        * pl.when(negative).then(-1).otherwise(1)
    ).to_series()


def flags(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Boolean:
        return cells
    meanings = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
    return each_distinct(
        cells.cast(pl.String),
        lambda words: (
            words.str.strip_chars()
            .str.to_lowercase()
            .replace_strict(meanings, default=None, return_dtype=pl.Boolean)
        ),
    )


def texts(cells: pl.Series, name: str, protected: bool) -> pl.Series:
    """Return tidy text or nulls. In `protected` text an apostrophe may guard a formula."""
    if cells.null_count() == len(cells):
        return cells.cast(pl.String)
    if cells.dtype.is_float() and (cells.fill_nan(None) % 1 == 0).all():
        cells = cells.cast(pl.Int64, strict=False)  # whole numbers, in a column with gaps
    if name == "icao24" and cells.dtype.is_integer() and (cells > 999_999).any():
        return each_distinct(cells, hexadecimal)
    rule = _RULES.get(name, _code)

    def tidy(cell: str | None) -> str | None:
        text = (cell or "").strip(" \t\r\n\0\xa0")
        if text in MISSING:
            return None
        return rule(text[1:] if protected and _GUARDED.match(text) else text)

    return each_distinct(
        cells.cast(pl.String), lambda c: pl.Series(c.name, [*map(tidy, c)], pl.String)
    )


def hexadecimal(addresses: pl.Series) -> pl.Series:
    """Return `addresses` as six digits, after ~ if they have the bit `NOT_ICAO`."""
    texts = (n if n is None else "~" * (n >> 24 == 1) + f"{n & ~NOT_ICAO:06x}" for n in addresses)
    return pl.Series(texts, dtype=pl.String)


def _code(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text)  # Chinese keyboards give letters of full width
    return plain.upper() if plain.isascii() and plain.isalnum() else _name(text)


def _wake(text: str) -> str | None:
    """It may be spelled out, as Lower Heavy."""
    if letter := re.match("[LMHJ](?![A-Z])", text := text.upper()):
        return letter[0]
    return next((letter for word, letter in _WAKES.items() if word in text), None)


def _address(text: str) -> str | None:
    digits = _HEXADECIMAL.fullmatch(text.lower())
    address = (digits[1] or "") + digits[2].zfill(6) if digits else text
    return None if _NO_ADDRESS.fullmatch(address) else address


def _runway(text: str) -> str:
    """A spreadsheet turns runway 07 into 7."""
    return re.sub("^(?=[1-9][LCR]?$)", "0", text.upper())


def _name(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


_RULES: dict[str, Callable[[str], str | None]] = {
    "wake": _wake,
    "icao24": _address,
    "filed_runway": _runway,
    "flight_id": _name,
    "label": _name,
}
