"""A second table about flights, of attributes or labels, and matching its rows with traffic."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import starmap
from typing import Any

import polars as pl

from tmaflow.errors import InputError
from tmaflow.reports import ATTRIBUTES, TIME
from tmaflow.sources.airlines import call_sign_key
from tmaflow.sources.options import ReadOptions
from tmaflow.sources.side_tables import SideTable, side_table
from tmaflow.sources.tables.cells import each_distinct, texts
from tmaflow.sources.tables.columns import ATTRIBUTE_NAMES, REPORT_NAMES, Names
from tmaflow.sources.tables.times import TimeReader
from tmaflow.support.progress import tell

_KEYS = {
    "flight_id": ATTRIBUTE_NAMES["flight_id"] + " id",
    "callsign": ATTRIBUTE_NAMES["callsign"],
    "timestamp": "datetime time utc start atot atd etot etd departuretime std eobt sobt firstseen "
    "aldt ata eta sta arrivaltime lastseen localtime",
    "date": "day dof localdate",
    "utc_offset": REPORT_NAMES["utc_offset"],
}
_NEAREST = "12h"  # a call sign flies daily, so a row further off is about another day's flight
_LETTERED = re.compile("[A-Z]{3}[0-9]+[A-Z][0-9A-Z]*")
_NOTICEABLE_SHARE = 0.1  # of the call signs: fewer unmatched are not worth a message
_NO_OPTIONS = ReadOptions()


def read_attributes(source: Any, options: ReadOptions = _NO_OPTIONS) -> pl.DataFrame:
    """Return `flight_id`, `callsign`, `timestamp` and the attributes that a file or frame has."""
    return _read(source, ATTRIBUTE_NAMES | _KEYS, list(ATTRIBUTES[1:]), options)


def read_labels(source: Any, options: ReadOptions = _NO_OPTIONS) -> pl.DataFrame:
    """Return `flight_id`, `callsign`, `timestamp` and `label`."""
    names = _KEYS | {"label": "class cluster flow route procedure sid star"}
    return _read(source, names, ["label"], options)


def apply_attributes(
    table: pl.DataFrame,
    attributes: pl.DataFrame,
    time: str = "timestamp",
    tally: Counter[str] | None = None,
) -> pl.DataFrame:
    """Fill in the attributes of flights or reports. Each row is matched on its own.

    A row matches by flight id or else by call sign and nearest time, and then takes the values of
    `attributes` over its own, but keeps its call sign. With a tally, says how many matched.
    """
    if tally is None:
        return _filled(table, attributes[_matched(table, attributes, time)])
    ((_, found),) = _counted_matches([table], attributes, time, "attributes", tally)
    return _filled(table, found)


def with_attributes(
    pieces: Iterable[pl.DataFrame], attributes: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    """As `apply_attributes` for reports in pieces, saying at the end how many matched."""
    return starmap(
        _filled, _counted_matches(pieces, attributes, "timestamp", "attributes", Counter())
    )


def _filled(table: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    filled = {}
    for name in (name for name in ATTRIBUTES if name in found):
        supplied, reported = pl.lit(found[name]), pl.col(name) if name in table else None
        filled[name] = (
            pl.coalesce(reported, supplied)
            if name == "callsign"
            else pl.coalesce(supplied, reported)
        )
    return table.with_columns(**filled)


def apply_labels(flights: pl.DataFrame, labels: pl.DataFrame, time: str = "start") -> pl.DataFrame:
    """Add `label`, matched as attributes are, and say how many matched."""
    ((_, found),) = _counted_matches([flights], labels, time, "labels", Counter())
    return flights.with_columns(found["label"])


def _counted_matches(
    pieces: Iterable[pl.DataFrame], known: pl.DataFrame, time: str, what: str, tally: Counter[str]
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Yield each piece with its rows of `known`, and at the end say how many matched."""
    used, covered, asked = set[int](), 0, 0
    seen, missed = set[str](), set[str]()
    for piece in pieces:
        rows = _matched(piece, known, time)
        used.update(rows.drop_nulls().unique())
        covered, asked = covered + rows.count(), asked + len(rows)
        seen.update(piece["callsign"].drop_nulls().unique())
        missed.update(piece["callsign"].filter(rows.is_null()).drop_nulls().unique())
        yield piece, known[rows]
    tally[f"rows of {what} that matched"] += len(used)
    share = covered / max(asked, 1)
    tell(f"{len(used):,} of {len(known):,} rows of {what} matched, covering {share:.0%} of traffic")
    lettered = sorted(filter(_LETTERED.fullmatch, missed))
    if known["callsign"].count() and len(lettered) > _NOTICEABLE_SHARE * len(seen):
        tell(
            f"{len(lettered):,} of the traffic's {len(seen):,} call signs matched no row and have "
            f"letters after the number, as {lettered[0]} has. No flight number matches such a "
            "one: give the table a column of call signs or of flight ids."
        )


def _read(source: Any, names: Names, values: list[str], options: ReadOptions) -> pl.DataFrame:
    with side_table(source, names, [["flight_id", "callsign"], values], options) as table:
        rows = _rows(table, options)
        _refuse_contradictions(rows, [name for name in values if name in rows])
    return rows


def _rows(table: SideTable, options: ReadOptions) -> pl.DataFrame:
    raw = dict(table.cells)
    dates, zones = raw.pop("date", None), raw.pop("utc_offset", None)
    clock = raw.pop("timestamp", dates)
    rows = pl.DataFrame({name: texts(raw[name], name, table.protected) for name in raw})
    rows = rows.with_columns(
        *(
            pl.lit(None, pl.String).alias(key)
            for key in ("flight_id", "callsign")
            if key not in raw
        ),
        timestamp=pl.lit(None, TIME),
    )
    if clock is not None and "callsign" in raw:
        zone = table.layout.units.get("timestamp")
        reader = TimeReader(options, zone, table.tally, in_order=False)
        times = reader.read(clock, dates, decimal_comma=table.decimal_comma, zones=zones)
        rows = rows.with_columns(
            timestamp=times.dt.offset_by("12h") if reader.has_days_only else times
        )
    rows = rows.filter(pl.any_horizontal(pl.col("flight_id", "callsign").is_not_null()))
    return rows.unique(maintain_order=True)


def _refuse_contradictions(rows: pl.DataFrame, values: list[str]) -> None:
    keyed = rows.with_columns(
        key=pl.coalesce("flight_id", "callsign"),
        at=pl.when(pl.col("flight_id").is_null()).then("timestamp"),
    )
    versions = keyed.unique(["key", "at", *values], maintain_order=True)
    if len(twice := versions.filter(pl.len().over("key", "at") > 1)):
        raise InputError(
            f"it has rows for {twice['key'][0]!r} that disagree, and no time to tell them apart. "
            "Give each flight its own flight_id, or its call sign and a time."
        )


def _matched(table: pl.DataFrame, known: pl.DataFrame, time: str) -> pl.Series:
    """Return, for each row of `table`, the number of its row of `known`, or null."""

    def keys(rows: pl.DataFrame, time: str) -> pl.DataFrame:
        key = each_distinct(rows["callsign"].cast(pl.String), call_sign_key)
        return rows.select(pl.col("flight_id").cast(pl.String), key=key, at=pl.col(time).cast(TIME))

    asked = keys(table, time)
    offered = keys(known, "timestamp").with_row_index("row")

    def exactly(key: str, among: pl.DataFrame) -> pl.Series:
        once = among.drop_nulls(key).unique(key, keep="first").select(key, "row")
        return asked.join(once, on=key, how="left", maintain_order="left")["row"]

    # Without a time, a call sign that several flights share says nothing about which is meant.
    untimed = offered.filter(
        pl.col("at").is_null(), pl.col("flight_id").is_null() | pl.col("key").is_unique()
    )
    nearest = (
        asked.with_row_index("order")
        .sort("at")
        .join_asof(
            offered.drop_nulls(["key", "at"]).sort("at", "row").select("key", "at", "row"),
            on="at",
            by="key",
            strategy="nearest",
            tolerance=_NEAREST,
            check_sortedness=False,
        )
        .sort("order")["row"]
    )
    return exactly("flight_id", offered).fill_null(nearest).fill_null(exactly("key", untimed))
