"""SBS-1, the lines of text that ADS-B receivers serve on port 30003."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.reports import OPTIONAL, TIME, complete
from tmaflow.sources.days import MINUTE_NS
from tmaflow.sources.lines import cut_short, whole_lines
from tmaflow.sources.options import ReadOptions
from tmaflow.sources.receiver_clock import ReceiverClock
from tmaflow.sources.streams import Stream
from tmaflow.sources.tables.cells import NOT_ICAO, each_distinct, hexadecimal, texts
from tmaflow.support.progress import Loss

SBS_LINE = re.compile(rb"(?:MSG|MLAT),[1-8],(?:[^,\n]*,){19}")

_FIELDS = pl.Schema(
    {
        "message": pl.String(),
        "kind": pl.Int8(),
        **dict.fromkeys(["session", "aircraft", "icao24", "flight", "date", "time"], pl.String()),
        **dict.fromkeys(["logged date", "logged time", "callsign", "altitude"], pl.String()),
        **dict.fromkeys(["groundspeed", "track", "latitude", "longitude"], pl.Float64()),
        "vertical_rate": pl.String(),
        **dict.fromkeys(["squawk", "alert", "emergency", "ident"], pl.String()),
        "ground": pl.Int8(),
    }
)
_HEADER = ",".join(_FIELDS).encode() + b"\n"
_UNUSED = ["session", "aircraft", "flight", "logged date", "logged time"]
_UNUSED += ["squawk", "alert", "emergency", "ident"]
_OTHER_MESSAGES = ["SEL", "ID", "AIR", "STA", "CLK"]
_SURFACE = 2
_GEOMETRIC = pl.lit("geometric", OPTIONAL["altitude_source"])

# What a position takes from the aircraft's earlier lines, and how old those may be.
_CARRIED = {
    ("callsign",): 10 * MINUTE_NS,
    ("groundspeed", "track", "vertical_rate"): MINUTE_NS // 2,
}
_FORGET_NS = max(_CARRIED.values())


class SbsDecoder:
    """Gives a report for each line with a position, completed from earlier lines only."""

    def __init__(self, options: ReadOptions, tally: Counter[str]) -> None:
        self.tally, self._clock = tally, ReceiverClock(options.time_zone, tally)
        self._recent: pl.DataFrame | None = None  # each aircraft's latest lines of each kind

    def decode(self, reads: Sequence[bytes], received_s: Sequence[float] = ()) -> pl.DataFrame:
        """Return the reports in `reads` of whole lines, given when each came, if they are live."""
        fields = _parse(b"".join([_HEADER, *reads]))
        if not received_s:
            return self.reports(fields)
        each_s = np.repeat(received_s, [read.count(b"\n") for read in reads])
        return self.reports(fields, pl.Series((each_s * 1000).round(), dtype=pl.Int64) * 10**6)

    def reports(self, fields: pl.DataFrame, received_ns: pl.Series | None = None) -> pl.DataFrame:
        """As `decode`, for lines that are already parsed into `fields`."""
        lines = self._lines(fields, received_ns)
        old = 0 if self._recent is None else len(self._recent)
        lines = lines if self._recent is None else pl.concat([self._recent, lines])
        row, time_ns = pl.int_range(pl.len(), dtype=pl.UInt32), pl.col("time_ns")
        latest = {
            f"latest {names[0]}": pl.when(pl.col(names[0]).is_not_null()).then(row)
            for names in _CARRIED
        }
        found = lines.select("address", **latest).with_columns(
            pl.col(*latest).forward_fill().over("address"), row=row
        )
        keep = found.group_by("address").agg(pl.col(*latest).last()).drop("address").unpivot()
        recent = lines[keep["value"].drop_nulls().unique().sort()]
        # A median, so that one line dated far ahead does not make all the others look old.
        now_ns = lines["time_ns"].tail(25).median() or 0
        self._recent = recent.filter((time_ns - now_ns).abs() < 2 * _FORGET_NS)

        found = found.slice(old).filter(lines["latitude"].slice(old).is_not_null())
        reports = lines.select(
            "time_ns", "latitude", "longitude", "altitude", "address", "onground", "altitude_source"
        )
        reports = reports[found["row"]]
        for (names, oldest_ns), rows in zip(_CARRIED.items(), latest, strict=True):
            earlier = lines.select(*names, "time_ns")[found[rows]]
            fresh = (reports["time_ns"] - earlier["time_ns"]).abs() <= oldest_ns
            reports = reports.hstack(earlier.select(pl.when(fresh).then(name) for name in names))
        self.tally["SBS-1 lines without a position, which give no report of their own"] += (
            len(lines) - old - len(reports)
        )
        return complete(
            reports.with_columns(
                timestamp=time_ns.cast(TIME),
                icao24=each_distinct(reports["address"], hexadecimal),
                callsign=texts(reports["callsign"], "callsign", False),
            ).drop("time_ns", "address")
        )

    def _lines(self, fields: pl.DataFrame, received_ns: pl.Series | None) -> pl.DataFrame:
        """Return the sound messages, each with its time and its address as a number."""
        time = pl.col("time")
        hour, minute = (time.str.slice(at, 2).cast(pl.UInt8, strict=False) for at in (0, 3))
        seconds = time.str.slice(6).cast(pl.Float64, strict=False)
        on_clock = (hour < 24) & (minute < 60) & seconds.is_between(0, 61)
        of_day_s = pl.when(on_clock).then(hour * 3600.0 + minute * 60.0 + seconds)
        lines = fields.select(
            *("message", "icao24", "callsign", "groundspeed", "track"),
            *("latitude", "longitude"),
            # H marks a value that is from satellites, and not from pressure.
            pl.col("altitude", "vertical_rate").str.strip_chars("H ").cast(float, strict=False),
            altitude_source=pl.when(pl.col("altitude").str.ends_with("H")).then(_GEOMETRIC),
            onground=pl.when(pl.col("kind") == _SURFACE)
            .then(True)
            .otherwise(pl.col("ground") != 0),
            date="date",
            of_day_ns=(of_day_s * 1e9).round().cast(pl.Int64),
        )
        clock_ns = each_distinct(lines["date"], _days_ns) + lines["of_day_ns"]
        time_ns = self._clock.utc_ns(clock_ns, received_ns)
        if received_ns is not None:  # the first dump1090 leaves the date and the time empty
            time_ns = received_ns.zip_with(
                fields["date"].is_null() & fields["time"].is_null(), time_ns
            )
        lines = lines.with_columns(
            address=each_distinct(lines["icao24"], _addresses), time_ns=time_ns
        ).drop("icao24", "date", "of_day_ns")
        north, east = pl.col("latitude"), pl.col("longitude")
        placed = ((north.abs() <= 90) & (east.abs() <= 180)).fill_null(False)
        is_sound = lines.select(
            pl.all_horizontal(
                pl.col("message").str.ends_with("MSG") | (pl.col("message") == "MLAT"),
                pl.col("address", "time_ns").is_not_null(),
                pl.col("altitude", "groundspeed", "track", "vertical_rate")
                .is_finite()
                .fill_null(True),
                placed | (north.is_null() & east.is_null()),
            ).fill_null(False)
        ).to_series()
        sound = lines if is_sound.all() else lines.filter(is_sound)
        if len(sound) < len(lines):
            words = lines["message"].str.strip_chars().drop_nulls()
            others = int(words.is_in(_OTHER_MESSAGES).sum())
            self.tally[Loss("SBS-1 lines of status skipped")] += others
            self.tally[Loss("garbled SBS-1 lines skipped")] += max(
                int((words != "").sum()) - others - len(sound), 0
            )
        return sound.drop("message")


def _parse(data: bytes) -> pl.DataFrame:
    """Return the fields that are used. A line with a garbled number is marked in `message`.

    The lines stand under our own header, which fixes the number of columns.
    """
    scan = partial(pl.scan_csv, data, quote_char=None, truncate_ragged_lines=True)
    with suppress(pl.exceptions.ComputeError):
        return scan(schema=_FIELDS).drop(_UNUSED).collect()
    as_text = dict.fromkeys(_FIELDS, pl.String)
    text = scan(schema=as_text, encoding="utf8-lossy").drop(_UNUSED).collect()
    cells = {n: pl.col(n).str.strip_chars() for n, kind in _FIELDS.items() if kind.is_numeric()}
    numbers = {name: cell.cast(_FIELDS[name], strict=False) for name, cell in cells.items()}
    garbled = pl.any_horizontal((cells[name] != "") & numbers[name].is_null() for name in cells)
    return text.with_columns(
        message=pl.when(garbled).then(pl.lit("?")).otherwise("message"), **numbers
    )


def _addresses(cells: pl.Series) -> pl.Series:
    """Some feeds leave out leading zeros."""
    cells = cells.str.strip_chars()
    numbers = cells.str.extract("^~?([0-9a-fA-F]{1,6})$").str.to_integer(base=16)
    return (numbers + cells.str.starts_with("~").cast(pl.Int64) * NOT_ICAO).cast(pl.Int32)


def _days_ns(cells: pl.Series) -> pl.Series:
    sound = cells.str.replace_all("-", "/").str.extract(r"^((?:19[7-9]|2[01][0-9])[0-9]/.*)$")
    return sound.str.to_date("%Y/%m/%d", strict=False).dt.epoch("ns")


def read_sbs(stream: Stream, options: ReadOptions, tally: Counter[str]) -> Iterator[pl.DataFrame]:
    def parsed(block: bytes) -> tuple[pl.DataFrame, bool]:
        last = block.rfind(b"\n") + 1
        cut = last < len(block) and not SBS_LINE.search(block, last)
        return _parse(block[:last] if cut else block), cut

    decoder, count = SbsDecoder(options, tally), 0
    for fields, cut in stream.ahead(map(parsed, stream.ahead(whole_lines(stream, _HEADER)))):
        tally[cut_short(stream)] += cut
        reports = decoder.reports(fields)
        count += len(reports)
        if len(reports):
            yield reports
    if not count:
        raise InputError(
            "it is an SBS-1 log in which no line has a position and a date such as 2024/01/31. "
            "Check that the receiver decodes positions. If it writes no dates, follow it live with "
            "`tmaflow watch --sbs`, which times lines as they come."
        )
