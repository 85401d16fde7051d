"""Which flight each report belongs to, and what is known of it so far."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tmaflow.compiled import Bools, Floats, Ints, kernel
from tmaflow.flights.identity import GAP_S, NEW_CALLSIGN_GAP_S, flight_name, identity
from tmaflow.reports import ATTRIBUTES, complete

DESCRIPTION = pl.Schema(dict.fromkeys(("flight_id", *ATTRIBUTES), pl.String()))

_FORGOTTEN_S = 2 * GAP_S
_RESTART_S = 3600.0  # a feed whose time falls back by this much has started again

_KNOWN, _DESCRIBED, _NEW, _LATE, _REPEATED = range(5)
_REPORTS, _TIME, _CLOCK, _ENDED = range(4)
_CALLSIGN = ATTRIBUTES.index("callsign")


def in_order(reports: pl.DataFrame) -> pl.DataFrame:
    """Sort by time, with reports of one instant in an order that does not depend on the input's."""
    reports = complete(reports, "tracker")
    return reports.sort("timestamp", identity(), "latitude", "longitude", "altitude")


class Admitted(NamedTuple):
    """The usable reports of a batch. Each array has a row for each of them."""

    reports: pl.DataFrame
    slot: Ints  # of the aircraft, for as long as it is heard from
    new: Bools  # the first report of a flight
    clock_s: Floats  # time that only runs forward, whatever a garbled report says
    description: Ints  # a row of `descriptions`
    descriptions: pl.DataFrame


class Roster:
    """The aircraft heard from lately. Attributes last from one report to the next."""

    def __init__(self) -> None:
        self.skipped: Counter[str] = Counter()
        self._slots: dict[str, int] = {}
        self._free: list[int] = []
        self._described: list[tuple[str | None, ...]] = []
        self._heard = np.zeros((0, 4))
        self._texts = np.zeros((0, len(ATTRIBUTES)), np.uint64)
        self._clock = np.array([0.0, np.nan])

    def __len__(self) -> int:
        return len(self._slots)

    def slot_of(self, flight_id: str) -> int | None:
        """Return the slot of a flight that is still remembered."""
        return next((s for s in self._slots.values() if self._described[s][0] == flight_id), None)

    def description_of(self, slot: int) -> pl.DataFrame:
        """Return the latest name and attributes in a slot."""
        return pl.DataFrame([self._described[slot]], DESCRIPTION, orient="row")

    def admit(self, reports: pl.DataFrame) -> Admitted:
        """Take reports that have every optional column, in the order in which they came."""
        reports = self._usable(reports)
        names = reports["identity"].unique(maintain_order=True)
        slots = np.array([self._slot(name) for name in names], np.int64)
        aircraft = reports["identity"].cast(pl.Enum(names)).to_physical().to_numpy()
        slot = slots[aircraft]
        bounds = pl.col("track_begin", "track_end").fill_null(False) & pl.col("flight_id").is_null()
        texts = (
            pl.when(pl.col(a).is_null()).then(0).otherwise(pl.col(a).hash()).alias(a)
            for a in ATTRIBUTES
        )
        news, clock_s = _sort_out(
            slot,
            reports["time_s"].to_numpy(writable=True),
            _matrix(reports.select(bounds), np.bool_),
            _matrix(reports.select(texts), np.uint64),
            *(self._heard, self._texts, self._clock),
        )
        description, descriptions = self._describe(reports, slots, slot, news)
        self.skipped += Counter(
            late=int((news == _LATE).sum()), repeated=int((news == _REPEATED).sum())
        )
        self._forget()
        kept = news < _LATE
        columns = slot[kept], news[kept] == _NEW, clock_s[kept], description[kept]
        return Admitted(reports.filter(kept), *columns, descriptions)

    def _usable(self, reports: pl.DataFrame) -> pl.DataFrame:
        reports = reports.with_columns(identity(), time_s=pl.col("timestamp").dt.epoch("us") * 1e-6)
        named = reports.drop_nulls(["identity", "time_s"])
        placed = named.filter(pl.col("latitude").is_finite(), pl.col("longitude").is_finite())
        self.skipped["without a time or an identity"] += len(reports) - len(named)
        self.skipped["without a position"] += len(named) - len(placed)
        return placed

    def _slot(self, name: str) -> int:
        if name not in self._slots:
            if not self._free:
                size = len(self._heard)
                more = max(size, 64)
                self._heard = np.pad(self._heard, ((0, more), (0, 0)))
                self._texts = np.pad(self._texts, ((0, more), (0, 0)))
                self._described += [(None,) * len(DESCRIPTION)] * more
                self._free = list(range(size + more - 1, size - 1, -1))
            self._slots[name] = self._free.pop()
        return self._slots[name]

    def _describe(
        self, reports: pl.DataFrame, slots: Ints, slot: Ints, news: Ints
    ) -> tuple[Ints, pl.DataFrame]:
        """Return each report's row in a table of the descriptions that held during this batch."""
        described = [self._described[s] for s in slots.tolist()]
        latest = np.zeros(len(self._heard), np.int64)
        latest[slots] = np.arange(len(slots))
        changes = np.flatnonzero((news == _NEW) | (news == _DESCRIBED))
        marks = np.full(len(slot), -1)
        marks[changes] = len(slots) + np.arange(len(changes))
        told = reports[changes].select(flight_name(pl.col("timestamp")), *ATTRIBUTES).rows()
        for row, s, kind in zip(told, slot[changes].tolist(), news[changes].tolist(), strict=True):
            if kind == _DESCRIBED:
                name, *before = self._described[s]
                row = (name, *(b if a is None else a for a, b in zip(row[1:], before, strict=True)))
            self._described[s] = row
            described.append(row)
        return carry(slot, marks, latest), pl.DataFrame(described, DESCRIPTION, orient="row")

    def _forget(self) -> None:
        heard = self._heard
        gone = (heard[:, _REPORTS] > 0) & (self._clock[0] - heard[:, _CLOCK] > _FORGOTTEN_S)
        if gone.any():
            heard[gone] = 0
            self._free += np.flatnonzero(gone).tolist()
            self._slots = {name: s for name, s in self._slots.items() if not gone[s]}


def _matrix(table: pl.DataFrame, kind: type) -> NDArray[Any]:
    return np.array(table.to_numpy(), kind, order="C")


@kernel
def carry(owner: Ints, marks: Ints, latest: Ints) -> Ints:
    """Return for each row its owner's latest mark, -1 being none, and keep `latest` up to date."""
    carried = np.empty(len(owner), np.int64)
    for i in range(len(owner)):
        if marks[i] >= 0:
            latest[owner[i]] = marks[i]
        carried[i] = latest[owner[i]]
    return carried


@kernel
def _sort_out(
    slot: Ints, time_s: Floats, bounds: Bools, texts: Ints, heard: Floats, held: Ints, clock: Floats
) -> tuple[Ints, Floats]:
    """Return what each report brings. `clock` holds the time passed and the latest time seen."""
    news, clock_s = np.empty(len(slot), np.int64), np.empty(len(slot), np.float64)
    for i in range(len(slot)):
        s = slot[i]
        silence_s = time_s[i] - heard[s, _TIME]
        remembered = heard[s, _REPORTS] > 0 and clock[0] - heard[s, _CLOCK] <= _FORGOTTEN_S
        was, now = held[s, _CALLSIGN], texts[i, _CALLSIGN]
        renamed = silence_s > NEW_CALLSIGN_GAP_S and was != 0 and now != 0 and was != now
        clock_s[i] = clock[0]
        # A lone report far ahead of the next one had a garbled time, and holds nothing up.
        if remembered and silence_s <= 0 and (heard[s, _REPORTS] > 1 or silence_s >= -GAP_S):
            news[i] = _REPEATED if silence_s == 0 else _LATE
            if silence_s == 0 and bounds[i, 1]:
                heard[s, _ENDED] = 1
            continue
        goes_on = remembered and 0 < silence_s <= GAP_S
        if goes_on:  # only a second report vouches for the time
            ahead_s = time_s[i] - clock[1]
            if ahead_s > 0:
                clock[0] += ahead_s
            if not -_RESTART_S < ahead_s <= 0:
                clock[1] = time_s[i]
        news[i] = _KNOWN
        if not goes_on or renamed or bounds[i, 0] or heard[s, _ENDED] > 0:
            news[i], heard[s, _REPORTS] = _NEW, 0
        for k in range(texts.shape[1]):
            if news[i] == _NEW:
                held[s, k] = texts[i, k]
            elif texts[i, k] != 0 and texts[i, k] != held[s, k]:
                held[s, k], news[i] = texts[i, k], _DESCRIBED
        heard[s, _REPORTS] += 1
        heard[s, _TIME], heard[s, _CLOCK], heard[s, _ENDED] = time_s[i], clock[0], bounds[i, 1]
        clock_s[i] = clock[0]
    return news, clock_s
