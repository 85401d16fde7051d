"""Blocks of CAT062 to reports, for recordings and live feeds alike."""

import datetime as dt
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.reports import OPTIONAL, SCHEMA, TIME
from tmaflow.sources.asterix import blocks, layout
from tmaflow.sources.asterix.fields import Decoded, read_fields
from tmaflow.sources.asterix.octets import NS_PER_S, RECEIVED_NS, START, STOP, octets
from tmaflow.sources.days import DAY_NS, Calendar, midnight_ns
from tmaflow.sources.options import PROJECTIONS, ReadOptions
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.progress import Loss

_CLOCK_SET_NS = midnight_ns(dt.date(1990, 1, 1))  # a recorder with no date starts at 1970
_CHANCE_BLOCKS = 3  # some blocks of another edition fit by chance, and give nonsense
_SKIPPED = {
    blocks.DAMAGED: "CAT062 blocks skipped that are damaged or cut short",
    blocks.DOUBLED: "CAT062 blocks received twice and read once",
    blocks.STRAY_BYTES: "bytes skipped that are not sound ASTERIX",
}
_OWN_DATE = "reports dated by the recording's own clock, and not by --date"


class Cat062Decoder:
    """Keeps what passes from one batch to the next: recent blocks, the date and the counts."""

    def __init__(self, options: ReadOptions, tally: Counter[str]) -> None:
        self.options, self.tally = options, tally
        self.counts = np.zeros(blocks.COUNTS, np.int64)  # indexed as in `blocks`
        self.positions = self.unplaced = 0  # records with a position, and with only x and y
        self.calendar = Calendar(options.date)
        self._seen = blocks.nothing_seen()

    def decode(self, payloads: Sequence[bytes], received_s: Sequence[float]) -> pl.DataFrame:
        """Return the reports in UDP payloads, given when each came in seconds since 1970."""
        lengths = np.array([len(payload) for payload in payloads], np.int64)
        received_ns = (np.array(received_s, np.float64) * NS_PER_S).astype(np.int64)
        spans = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum(), received_ns])
        return self.decode_spans(b"".join(payloads), spans)[0]

    def decode_spans(
        self, chunk: bytes, spans: Ints, *, framed: bool = True, more: bool = False
    ) -> tuple[pl.DataFrame, int]:
        """Return the reports in parts of a chunk, and how far it was read."""
        data, counts = octets(chunk), np.zeros_like(self.counts)
        most = (spans[:, STOP] - spans[:, START]).sum() // blocks.SMALLEST_RECORD + 1
        places = np.empty((most, layout.SPAN + 1), np.int32)
        rows, used = blocks.find_records(data, spans, framed, more, self._seen, places, counts)
        self.counts += counts
        for what in np.flatnonzero(counts).tolist():
            if what != blocks.CAT062:
                self.tally[Loss(_SKIPPED.get(what, f"CAT{what:03} blocks skipped"))] += int(
                    counts[what]
                )

        records = read_fields(data, places[:rows].view(layout.PLACES)[:, 0])
        received_ns = spans[:, RECEIVED_NS].take(places[:rows, layout.SPAN])
        latitude, longitude = self._positions(records)
        columns = records.columns | {
            "timestamp": pl.Series(self._times_ns(records.ticks, received_ns)).cast(TIME),
            "latitude": pl.Series(latitude, nan_to_null=True),
            "longitude": pl.Series(longitude, nan_to_null=True),
            "flight_id": pl.Series(dtype=pl.String).clear(rows),
        }
        order = [name for name in (*SCHEMA, *OPTIONAL) if name in columns]
        return pl.DataFrame({name: columns[name] for name in order}), used

    def _times_ns(self, ticks: Ints, received_ns: Ints) -> Ints:
        """Put times of day on the day nearest to their receipt or, failing that, on the date."""
        of_day_ns = ticks * np.int64(NS_PER_S // layout.TICKS_PER_S)
        if not len(ticks):
            return of_day_ns
        if received_ns.max() < _CLOCK_SET_NS:
            return self.calendar.follow(of_day_ns)
        if received_ns.min() < _CLOCK_SET_NS:  # the clock was set on the way, or some had no time
            known = np.flatnonzero(received_ns >= _CLOCK_SET_NS)
            received_ns = received_ns[known[known[:-1].searchsorted(np.arange(len(ticks)))]]
        if self.options.date:
            self.tally[_OWN_DATE] += len(ticks)
        times_ns: Ints = (received_ns - of_day_ns + DAY_NS // 2) // DAY_NS * DAY_NS + of_day_ns
        return times_ns

    def _positions(self, records: Decoded) -> tuple[Floats, Floats]:
        latitude, longitude, rows = records.latitude, records.longitude, records.planar
        if len(rows) and self.options.xy_origin:
            import pyproj

            name, (north, east) = self.options.xy_projection, self.options.xy_origin
            plane = pyproj.Proj(proj=PROJECTIONS[name], lat_0=north, lon_0=east, ellps="WGS84")
            degrees = np.array(plane(longitude[rows], latitude[rows], inverse=True))
            longitude[rows], latitude[rows] = np.where(np.isfinite(degrees), degrees, np.nan)
            self.tally[f"positions taken from x and y on the {name} projection"] += len(rows)
        elif len(rows):
            latitude[rows] = longitude[rows] = np.nan
            self.unplaced += len(rows)
            self.tally["reports with only x and y, which need --xy-origin"] += len(rows)
        self.positions += int(np.count_nonzero(~np.isnan(latitude)))
        return latitude, longitude

    def check_feed(self) -> None:
        """Raise InputError if what has come so far shows that the feed cannot be read."""
        sound, damaged = self.counts[blocks.CAT062], self.counts[blocks.DAMAGED]
        if damaged > sound + _CHANCE_BLOCKS:
            raise InputError(
                f"{damaged:,} of its {sound + damaged:,} CAT062 blocks do not fit editions 1.16 to "
                "1.21. It is probably edition 0.17, which is another format. Record a 1.x service "
                "of the tracker or, if the capture also holds one, choose it with --port."
            )
        if self.unplaced > self.positions:
            raise InputError(
                "its positions are only x and y (I062/100), which do not say where their origin "
                "is. Give it with --xy-origin LAT,LON, and the projection with --xy-projection."
            )
