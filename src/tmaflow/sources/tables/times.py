"""Times, however they are spelled or stored."""

import datetime as dt
import re
from collections import Counter
from contextlib import suppress

import numpy as np
import polars as pl

from tmaflow.airport.local_time import from_local_ns, zone_named
from tmaflow.errors import InputError
from tmaflow.reports import TIME
from tmaflow.sources.days import DAY_NS, HOUR_NS, MINUTE_NS, Calendar, days_passed, midnight_ns
from tmaflow.sources.options import ReadOptions
from tmaflow.sources.tables.cells import account_for, each_distinct, is_blank, numbers

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_FIXED_WIDTH = re.compile(
    r"(?:\d{4}([-/])\d\d\1\d\d|\d\d([-/.])\d\d\2\d{4})"
    r"([T ])\d\d:\d\d:\d\d(Z??)(\.\d+|)(Z| ?UTC|[-+]\d\d:?\d\d|)",
    re.ASCII,
)
_SPELLED = (
    r"^(?:[a-z]{3,9},? )??"
    r"(?:(?<a>[0-9]{1,4}|[a-z]{3,9})(?<mark>[-/. ])(?<b>[0-9]{1,2}|[a-z]{3,9})(?:[-/. ]|, )"
    r"(?<c>[0-9]{1,4}))?(?:^|t|,? +|_|$)"
    r"(?:(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+|:[0-9]{3})?))?"
    r" ?(?<half>[ap]m)? ?(?<utc>z|utc|gmt)?(?<fraction>\.[0-9]+)?"
    r"(?:(?<east>[-+][0-9]{1,2}):?(?<east_minutes>[0-5][0-9])?)?)?$"
)
_DATE_FIELDS = {"dmy": ("%d", "%m", "%Y"), "mdy": ("%m", "%d", "%Y")}
_FRACTIONS = {0: "", 4: ".%3f", 7: ".%6f"}  # by length, those that Polars reads at a fixed width
_COMPACT = r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])(?:[t _]?([0-9]{2})([0-9]{2})([0-9]{2}))?"
_OFFSET = re.compile(
    r"(?i)(?:utc|gmt|z)? ?(?:([-+−]?) ?((?:1[0-4]|0?[0-9])(?:\.[0-9]+)?)"
    r"(?:(?::|(?<=[-+][0-9]{2}))([0-5][0-9])(?::00)?)?)?"
)
_LATEST_NS = midnight_ns(dt.date(2200, 1, 1))
_SERIAL_1970 = 25569  # a spreadsheet counts days from the end of 1899
_SHAPES = 3  # of fixed-width times tried in turn: a file may have two offsets and an odd row
_LONGEST_DAY_STEP = 0.0009  # as seconds, a thousand reports a second: so the unit is a day
_LATE_SHARE = 0.01  # of the rows, in a table that is in order of time
_MIDNIGHT_NS = 5 * MINUTE_NS  # a flight seen this near both ends of a day flew through midnight


class TimeReader:
    """Reads the times of one table, and keeps what its first rows have settled.

    `zone` is what the header says of their zone, if anything.
    """

    def __init__(
        self,
        options: ReadOptions,
        zone: str | None,
        tally: Counter[str],
        in_order: bool | None = None,
    ) -> None:
        self.zone = zone
        self.options, self.date_order, self.tally = options, options.date_order, tally
        self.calendar = Calendar(options.date)
        self.has_days_only = False
        self._in_order = in_order  # whether times of day run on through the rows; None to find out

    def read(
        self,
        cells: pl.Series,
        dates: pl.Series | None = None,
        flights: pl.Series | None = None,
        decimal_comma: bool = False,
        strict: bool = True,
        zones: pl.Series | None = None,
    ) -> pl.Series:
        """Return UTC times. What they lack is taken from `dates` and `zones`, or the options."""
        times = self._parse(cells, decimal_comma)
        times = times.select(
            pl.when(pl.col("ns").is_between(0, _LATEST_NS)).then("ns"), "offset_ns"
        )
        remedy = "Write them as 2024-01-31T23:59:59Z, or name another with --column timestamp=NAME."
        if strict:
            account_for(cells, times["ns"], "times", remedy, self.tally)
        clock_ns, offset_ns = times["ns"], times["offset_ns"]
        if clock_ns.count() and (clock_ns < 2 * DAY_NS).all():
            if dates is None:
                clock_ns = self._dated(clock_ns, flights)
            else:
                days_ns = self._days_ns(dates, decimal_comma)
                self.has_days_only = False
                account_for(dates, days_ns, "dates", "Write them as 2024-01-31.", self.tally)
                clock_ns += days_ns
        if not offset_ns.has_nulls():
            return (clock_ns - offset_ns).cast(TIME)
        rows = (offset_ns.is_null() & clock_ns.is_not_null()).arg_true()
        parts = [(self.zone, rows)]
        if zones is not None and _zone_of(self.zone) is None:
            named = zones.cast(pl.String).set(is_blank(zones), None).fill_null(self.zone or "")
            groups = pl.DataFrame({"zone": named[rows], "row": rows}).group_by("zone")
            parts = [(str(zone), group["row"]) for (zone,), group in groups]
        utc_ns = clock_ns - offset_ns
        for zone, own in parts:
            if len(own):
                utc_ns.scatter(own, self._in_zone(clock_ns[own], zone))
        return utc_ns.cast(TIME)

    def _days_ns(self, dates: pl.Series, decimal_comma: bool) -> pl.Series:
        """A small number is not seconds here: it is a spreadsheet's day, or else no date."""
        ns = pl.col("ns")
        serial = ns // 10**9 - _SERIAL_1970
        days = pl.when(ns >= 2 * DAY_NS).then(ns // DAY_NS).when(serial > 0).then(serial)
        days_ns = days.clip(upper_bound=_LATEST_NS // DAY_NS) * DAY_NS
        return self._parse(dates, decimal_comma).select(days_ns).to_series()

    def _in_zone(self, clock_ns: pl.Series, stated: str | None) -> pl.Series:
        given = self.options.time_zone
        zone = _zone_of(stated) or (zone_named(given) if given else None)
        if zone is None and stated:
            raise InputError(
                f"its times are given as {stated[:40]!r}, which does not tell their offset from "
                "UTC. Give their zone, as in --time-zone America/Denver."
            )
        if zone is None:
            self.tally["times without a zone taken as UTC (see --time-zone)"] += len(clock_ns)
        if zone is None or zone == dt.UTC:
            return clock_ns
        first_ns, last_ns = from_local_ns(clock_ns, zone)
        if len(unclear := clock_ns.filter((first_ns != last_ns).fill_null(True))):
            raise InputError(
                f"{unclear.cast(pl.Datetime('ns')).min()!s} comes twice or never in {zone}, "
                "because the clocks changed. Save the times in UTC, or with their offsets."
            )
        return first_ns

    def _parse(self, cells: pl.Series, decimal_comma: bool) -> pl.DataFrame:
        """Return `ns` on the writer's clock, and its `offset_ns` from UTC where that is known."""
        kind = cells.dtype
        if kind.is_temporal():
            self.has_days_only = kind == pl.Date
            if kind == pl.Time:
                return _clock(cells.cast(pl.Int64), utc=False)
            if isinstance(kind, pl.Duration):
                return _clock(cells.dt.total_nanoseconds(), utc=False)
            cells = cells.cast(pl.Datetime("ms")) if kind == pl.Date else cells
            unit_ns = {"ms": 10**6, "us": 10**3, "ns": 1}[getattr(cells.dtype, "time_unit", "")]
            return _clock(
                _scaled(cells.cast(pl.Int64), unit_ns), bool(getattr(kind, "time_zone", 0))
            )
        if not kind.is_numeric():
            cells = cells.cast(pl.String)
            sample = cells.drop_nulls().head(100)
            sample = sample.filter(~is_blank(sample))
            on_clock = sample.str.contains(":", literal=True).all()
            if on_clock or numbers(sample, decimal_comma, {}).count() <= len(sample) / 2:
                return self._parse_text(cells)
            whole = cells.cast(pl.Int64, strict=False)  # a float would round nanoseconds
            exact = whole.count() == cells.count()
            cells = whole if exact else numbers(cells, decimal_comma, {"s": 1.0})
        return self._parse_numbers(cells)

    def _parse_numbers(self, cells: pl.Series) -> pl.DataFrame:
        """Tell the unit by the size: no two units give a year from 1973 to 2200."""
        cells = (
            cells.cast(pl.Int64, strict=False) if cells.dtype.is_integer() else cells.cast(float)
        )
        sample = cells.drop_nulls().head(1000).cast(pl.Float64).drop_nans().to_numpy()
        size = np.median(sample) if len(sample) else 1e9
        if 19_700_101 <= size < 22_000_000 or 1.97e13 < size < 2.2e13:
            return self._parse_text(cells.cast(pl.Int64, strict=False).cast(pl.String))
        for unit_ns in (10**9, 10**6, 10**3, 1):
            if 1e17 <= size * unit_ns < _LATEST_NS:
                return _clock(_scaled(cells, unit_ns), utc=True)
        steps = np.diff(np.unique(sample))
        if size > _SERIAL_1970 and len(steps) and np.median(steps) < _LONGEST_DAY_STEP:
            day_ms = ((cells - _SERIAL_1970) * 86_400_000).round()
            return _clock(_scaled(day_ms, 10**6), utc=False)
        return _clock(_scaled(cells.set((cells >= 2 * 86400).fill_null(False), None), 10**9), False)

    def _parse_text(self, cells: pl.Series, shapes: int = _SHAPES) -> pl.DataFrame:
        times = _parse_fixed(cells, self.date_order) if shapes else None
        if times is None:
            return each_distinct(cells, self._parse_spelled).struct.unnest()
        if times["ns"].null_count() == cells.null_count():
            return times
        rows = (times["ns"].is_null() & cells.is_not_null()).arg_true()
        others = self._parse_text(cells.gather(rows), shapes - 1)
        self.has_days_only = False
        return pl.DataFrame([column.scatter(rows, others[column.name]) for column in times])

    def _parse_spelled(self, cells: pl.Series) -> pl.Series:
        text = cells.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
        text = text.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6").str.strip_suffix(" ::")
        parts = text.str.extract_groups(_SPELLED).struct.unnest()
        if parts["a"].count() and not parts["hour"].count():
            self.has_days_only = True

        def number(name: str) -> pl.Expr:
            month = pl.col(name).str.head(3).replace_strict(_MONTHS, range(1, 13), default=None)
            return pl.coalesce(pl.col(name).cast(pl.Int64, strict=False), month)

        a, b, c = number("a"), number("b"), number("c")
        named_a, named_b = (pl.col(name).str.contains("^[a-z]") for name in "ab")
        year_first = (pl.col("a").str.len_bytes() == 4) & ~named_a
        open_order = ~(year_first | named_a | named_b)
        undecided = (
            parts.with_columns(text=cells).filter(open_order).select("text", "mark", a=a, b=b)
        )
        day_first = named_b | (open_order & self._is_day_first(undecided))
        year = pl.when(year_first).then(a).when(c < 100).then(c + 2000).otherwise(c)
        month = pl.when(year_first | day_first).then(b).otherwise(a)
        day = pl.when(year_first).then(c).when(day_first).then(a).otherwise(b)
        days = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)
        days = days.cast(pl.Int64).clip(-1, _LATEST_NS // DAY_NS + 1)

        hour = pl.col("hour").cast(pl.Int64)
        on_dial = hour % 12 + (pl.col("half") == "pm") * 12
        hour = pl.when(hour <= 24).then(pl.coalesce(on_dial, hour))
        seconds = pl.col("second").str.replace("[,:]", ".").cast(float).fill_null(0)
        seconds += pl.col("fraction").cast(float).fill_null(0)
        # 12:34.5 is what a spreadsheet leaves of a time: minutes and seconds, with no hour.
        hour = pl.when(pl.col("second").is_not_null() | pl.col("fraction").is_null()).then(hour)
        of_day_ns = (
            hour * HOUR_NS + number("minute") * MINUTE_NS + (seconds * 1e9).round().cast(int)
        )
        east_ns = number("east").abs() * HOUR_NS + number("east_minutes").fill_null(0) * MINUTE_NS
        days_ns = pl.when(pl.col("a").is_null()).then(0).otherwise(days * DAY_NS)
        days_ns = pl.when(pl.coalesce("a", "hour").is_not_null()).then(days_ns)
        of_day_ns = pl.when(pl.col("hour").is_null()).then(0).otherwise(of_day_ns)
        offset_ns = pl.when(pl.col("east").str.starts_with("-")).then(-east_ns).otherwise(east_ns)
        return parts.select(
            ns=days_ns + of_day_ns,
            offset_ns=pl.coalesce(offset_ns, pl.when(pl.col("utc").is_not_null()).then(0)),
        ).to_struct()

    def _is_day_first(self, dates: pl.DataFrame) -> bool:
        """Settle the order of dates such as 01/02/2024 by those that allow only one."""
        if self.date_order is None and not dates.is_empty():
            day_first, month_first = (dates["a"] > 12).any(), (dates["b"] > 12).any()
            if day_first != month_first:
                self.date_order = "dmy" if day_first else "mdy"
            elif not day_first and (dates["mark"] == ".").all():
                self.date_order = "dmy"
            elif len(unclear := dates.filter(pl.col("a") != pl.col("b"))):
                raise InputError(
                    f"{unclear['text'].min()!r} may have the day or the month first. "
                    "Say which with --date-order dmy or --date-order mdy."
                )
        return self.date_order == "dmy"

    def _dated(self, of_day_ns: pl.Series, flights: pl.Series | None) -> pl.Series:
        """Put times of day on the given date, and on the next where they pass midnight."""
        known = of_day_ns.drop_nulls().to_numpy()
        if self._in_order is None:
            steps = np.diff(known) + days_passed(known[:-1], known[1:]) * DAY_NS
            self._in_order = known.max() < DAY_NS and bool(
                np.mean(np.append(steps, 0) < -MINUTE_NS) < _LATE_SHARE
            )
            self._in_order &= not ((steps > HOUR_NS) & (np.diff(known) < 0)).any()
        if self._in_order:
            return of_day_ns.clone().scatter(
                of_day_ns.is_not_null().arg_true(), self.calendar.follow(known)
            )
        time = pl.col("time")
        crosses = (time.min() < _MIDNIGHT_NS) & (time.max() > DAY_NS - _MIDNIGHT_NS)
        next_day = crosses.over("flight") & (time < 12 * HOUR_NS)
        table = of_day_ns.to_frame("time").with_columns(flight=0 if flights is None else flights)
        midnight = self.calendar.first_midnight_ns
        return table.select(time + midnight + next_day.cast(pl.Int64) * DAY_NS).to_series()


def _zone_of(text: str | None) -> dt.tzinfo | None:
    """Read UTC, UTC-7, +05:30 or America/Denver. Letters such as CST stand for several zones."""
    if not (text := (text or "").strip()):
        return None
    if offset := _OFFSET.fullmatch(text):
        ahead = dt.timedelta(hours=float(offset[2] or 0), minutes=int(offset[3] or 0))
        return dt.timezone(-ahead if offset[1] in ("-", "−") else ahead)
    with suppress(InputError):
        return zone_named(text) if "/" in text else None
    return None


def _clock(ns: pl.Series, utc: bool) -> pl.DataFrame:
    return ns.to_frame("ns").with_columns(offset_ns=pl.lit(0 if utc else None, pl.Int64))


def _scaled(counts: pl.Series, unit_ns: int) -> pl.Series:
    """Return nanoseconds, with nulls where they would overflow."""
    if counts.dtype.is_float():  # which holds a time of today to a quarter of a microsecond
        counts, unit_ns = (counts * (unit_ns / 1000)).round().cast(pl.Int64, strict=False), 1000
    sound = counts.is_between(0, _LATEST_NS // unit_ns)
    return (counts if sound.all() else counts.set(~sound.fill_null(True), None)) * unit_ns


def _fractions_ns(rests: pl.Series, zone: str) -> pl.Series:
    """Read what follows the seconds, if it has this zone. Flightradar24 writes Z.5 for .5Z."""
    rest = pl.col("rest")
    zoned = rest.str.ends_with(zone) | (rest.str.starts_with("Z") & (zone == "Z"))
    tail = rest.str.strip_suffix(zone).str.strip_prefix("Z" if zone == "Z" else "")
    fraction = pl.when(tail.str.starts_with(".")).then(tail.cast(pl.Float64, strict=False))
    fraction_ns = pl.when(tail == "").then(0).otherwise(fraction * 1e9).round()
    return (
        rests.to_frame("rest")
        .select(pl.when(zoned).then(fraction_ns).cast(pl.Int64, strict=False))
        .to_series()
    )


def _parse_fixed(cells: pl.Series, date_order: str | None) -> pl.DataFrame | None:
    """Read the times that are shaped like the first, if that is as 2024-01-31 23:59:59.5+01:00.

    The year may also come last, once the order of day and month is settled.
    Polars is ten times faster on text of fixed width, so a part whose width varies is cut off.
    """
    shape = next(filter(None, map(_FIXED_WIDTH.fullmatch, cells.drop_nulls().head(3))), None)
    if shape is None:
        return None
    iso_mark, mark, gap, early_zone, fraction, late_zone = shape.groups()
    if not (iso_mark or date_order):
        return None
    zone = late_zone or early_zone
    order = ("%Y", "%m", "%d") if iso_mark else _DATE_FIELDS[str(date_order)]
    start = f"{(iso_mark or mark).join(order)}{gap}%H:%M:%S"
    if len(fraction) in _FRACTIONS and (cells.str.len_bytes() == len(shape[0])).all():
        whole = f"{start}{early_zone}{_FRACTIONS[len(fraction)]}{late_zone}"
        times = cells.str.to_datetime(whole, time_unit="us", strict=False, cache=False)
        clock_ns = _scaled(times.to_physical(), 1000)
    else:
        whole_s = cells.str.head(19).str.to_datetime(start, time_unit="ms", strict=False)
        clock_ns, rest = _scaled(whole_s.to_physical(), 10**6), cells.str.slice(19)
        clock_ns += each_distinct(rest, lambda distinct: _fractions_ns(distinct, zone))
    offset_ns = 0 if zone else None
    if zone[-1:].isdigit():
        offset_ns = (int(zone[1:3]) * HOUR_NS + int(zone[-2:]) * MINUTE_NS) * int(zone[0] + "1")
    return clock_ns.to_frame("ns").with_columns(offset_ns=pl.lit(offset_ns, pl.Int64))
