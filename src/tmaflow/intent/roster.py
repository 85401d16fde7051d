"""Which flight each report belongs to, and what is known of it so far."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.flights.identity import GAP_S, NEW_CALLSIGN_GAP_S, flight_name, identity
from tmaflow.intent.attributes import Attributes
from tmaflow.reports import ATTRIBUTES, OPTIONAL, SCHEMA, complete
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.kernels import kernel

_FORGOTTEN_S = 2 * GAP_S
_RESTART_S = 3600.0  # a feed whose time falls back by this much has started again

_KNOWN, _DESCRIBED, _NEW, _LATE, _REPEATED = range(5)
_REPORTS, _TIME, _CLOCK, _ENDED = range(4)
_CALLSIGN = ATTRIBUTES.index("callsign")


def _hashed(value: pl.Expr) -> pl.Expr:
    return pl.when(value.is_not_null()).then(value.hash()).otherwise(0)


def _flag(name: str) -> pl.Expr:
    return pl.col(name).fill_null(False)


# All that is needed of a batch comes from one query, since each costs a live feed half a ms.
_WANTED = {
    "aircraft": _hashed(identity()),
    "time_s": pl.col("timestamp").dt.epoch("us") * 1e-6,
    # On the ground, sources send zero, nothing, or the last flight's cruising level.
    "level": pl.when(~_flag("onground")).then("altitude"),
    "coasted": _flag("coasted"),
    **{name: _flag(name) & pl.col("flight_id").is_null() for name in ("track_begin", "track_end")},
    **{f"{name} hash": _hashed(pl.col(name)) for name in ATTRIBUTES},
}
_NULLS = {name: pl.lit(None, kind).alias(name) for name, kind in (SCHEMA | OPTIONAL).items()}
_MEASURED = ("latitude", "longitude", "level", "groundspeed", "track", "vertical_rate")


def in_order(reports: pl.DataFrame) -> pl.DataFrame:
    """Sort by time, with reports of one instant in an order that does not depend on the input's."""
    reports = complete(reports, "tracker")
    return reports.sort("timestamp", identity(), "latitude", "longitude", "altitude")


class Description(NamedTuple):
    flight_id: str
    attributes: Attributes


class Admitted(NamedTuple):
    """The usable reports of a batch. Each array has a row for each of them."""

    rows: Ints  # in the batch
    time_s: Floats
    measured: Floats  # latitude, longitude, altitude, groundspeed, track and vertical rate
    coasted: Bools
    slot: Ints  # of the aircraft, for as long as it is heard from
    new: Bools  # the first report of a flight
    clock_s: Floats  # time that only runs forward, whatever a garbled report says
    description: Ints  # a position in `descriptions`
    descriptions: list[Description]


class Roster:
    """The aircraft heard from lately. Attributes last from one report to the next."""

    def __init__(self) -> None:
        self.skipped: Counter[str] = Counter()
        self.described: list[Description] = []  # by slot
        self._slots: dict[int, int] = {}
        self._free: list[int] = []
        self._heard = np.zeros((0, 4))
        self._texts = np.zeros((0, len(ATTRIBUTES)), np.uint64)
        self._clock = np.array([0.0, np.nan])

    def slot_of(self, flight_id: str) -> int | None:
        """Return the slot of a flight that is still remembered."""
        slots = self._slots.values()
        return next((s for s in slots if self.described[s].flight_id == flight_id), None)

    def admit(self, reports: pl.DataFrame) -> Admitted:
        """Take reports in the order in which they came."""
        absent = [null for name, null in _NULLS.items() if name not in reports]
        table = (
            reports.lazy().with_columns(absent).with_columns(**_WANTED).collect(engine="in-memory")
        )
        aircraft, time_s = table["aircraft"].to_numpy(), table["time_s"].to_numpy()
        measured = np.column_stack([table[name].to_numpy() for name in _MEASURED]).astype(float)
        named = (aircraft > 0) & np.isfinite(time_s)
        rows = np.flatnonzero(named & (abs(measured[:, 0]) <= 90) & np.isfinite(measured[:, 1]))
        self.skipped["without a time or an identity"] += int((~named).sum())
        self.skipped["without a position"] += int(named.sum()) - len(rows)

        hashes, which = np.unique(aircraft[rows], return_inverse=True)
        slots = np.array([self._slot(each) for each in hashes.tolist()], np.int64)
        slot = slots[which]
        bounds, texts = (
            np.column_stack([table[name].to_numpy()[rows] for name in names])
            for names in (("track_begin", "track_end"), [f"{name} hash" for name in ATTRIBUTES])
        )
        held = self._heard, self._texts, self._clock
        news, clock_s = _sort_out(slot, time_s[rows], bounds, texts, *held)
        description, descriptions = self._describe(table, rows, slots, slot, news)
        self.skipped["late"] += int((news == _LATE).sum())
        self.skipped["repeated"] += int((news == _REPEATED).sum())
        self._forget()
        kept = news < _LATE
        rows = rows[kept]
        seen = time_s[rows], measured.take(rows, 0), table["coasted"].to_numpy()[rows]
        whose = slot[kept], news[kept] == _NEW, clock_s[kept], description[kept]
        return Admitted._make((rows, *seen, *whose, descriptions))

    def _slot(self, aircraft: int) -> int:
        if aircraft not in self._slots:
            if not self._free:
                size = len(self._heard)
                more = max(size, 64)
                self._heard = np.pad(self._heard, ((0, more), (0, 0)))
                self._texts = np.pad(self._texts, ((0, more), (0, 0)))
                self.described += [Description("", Attributes())] * more
                self._free = list(range(size + more - 1, size - 1, -1))
            self._slots[aircraft] = self._free.pop()
        return self._slots[aircraft]

    def _describe(
        self, table: pl.DataFrame, rows: Ints, slots: Ints, slot: Ints, news: Ints
    ) -> tuple[Ints, list[Description]]:
        """Return each report's position in a list of the descriptions that held in this batch."""
        descriptions = [self.described[s] for s in slots.tolist()]
        latest = np.zeros(len(self._heard), np.int64)
        latest[slots] = np.arange(len(slots))
        changes = np.flatnonzero((news == _NEW) | (news == _DESCRIBED))
        marks = np.full(len(slot), -1)
        marks[changes] = len(slots) + np.arange(len(changes))
        if len(changes):
            told = table[rows[changes]].select(
                flight_name(pl.col("timestamp")), *Attributes._fields
            )
            for (name, *values), s, kind in zip(
                told.rows(), slot[changes], news[changes], strict=True
            ):
                if kind == _DESCRIBED:
                    name, before = self.described[s]
                    values = [b if v is None else v for v, b in zip(values, before, strict=True)]
                self.described[s] = Description(name, Attributes(*values))
                descriptions.append(self.described[s])
        return carry(slot, marks, latest), descriptions

    def _forget(self) -> None:
        heard = self._heard
        gone = (heard[:, _REPORTS] > 0) & (self._clock[0] - heard[:, _CLOCK] > _FORGOTTEN_S)
        if gone.any():
            heard[gone] = 0
            self._free += np.flatnonzero(gone).tolist()
            self._slots = {name: s for name, s in self._slots.items() if not gone[s]}


def last_rows(owner: Ints) -> Ints:
    """Return the last row of each owner."""
    return np.asarray(len(owner) - 1 - np.unique(owner[::-1], return_index=True)[1])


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
