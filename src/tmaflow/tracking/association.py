"""Association: which flight each report belongs to.

A report's identity gives its track. Tracks that share an address, a call sign or a tracker's
number, and are in the same place, are one flight.
"""

import math

import numpy as np

from tmaflow.support.arrays import Records
from tmaflow.support.kernels import inner
from tmaflow.tracking.motion import reachable_m
from tmaflow.tracking.plots import TRACK_BEGIN, TRACK_END, Label

# Silence after which a track is a new flight. Trackers reuse a number within 10 minutes.
GAP_S = 480.0
FORGOTTEN_S = 2 * GAP_S
_RENAMED_GAP_S = 30.0  # a shorter silence is enough if another name follows it
_CLOCKS_APART_S = 20.0  # GPS time, which some receivers give, is 18 s ahead of UTC
_SAME_ID_GAP_S = 120.0  # between two flight ids of one aircraft in flight
_RESTART_S = 3600.0  # a feed whose time falls back by this much has started again
_GARBLED_S = 30 * 86400.0  # a flight that leaps this far ahead has a false date

# A label, with a key for its track and then for each name that other tracks may share, or -1.
NAMES = np.dtype(
    [("keys", "i8", 4), ("address", "i8"), ("callsign", "i8"), ("given", "?"), ("simulated", "?")],
    align=True,
)
KEY = np.dtype([("flight", "i8"), ("slot", "i8"), ("time_s", "f8"), ("ended", "?")], align=True)
FLIGHT = np.dtype(
    [
        *((name, "i8") for name in ("number", "reports", "address", "callsign")),
        *((name, "f8") for name in ("clock_s", "heard_s", "placed_s", "x", "y")),
        *((name, "?") for name in ("given", "garbled")),
    ],
    align=True,
)
# `now_s` only runs forward, whatever a garbled report says. `latest_s` is the time that it means.
CLOCK = np.dtype(
    [("now_s", "f8"), ("latest_s", "f8"), ("flights", "i8"), ("legs", "i8"), ("next_slot", "i8")]
)


class Directory:
    """Gives each track and name a key: a row of `keys`, which points to its flight."""

    def __init__(self) -> None:
        self.keys = np.zeros(0, KEY)
        self._rows: dict[object, int] = {}

    def look_up(self, labels: list[Label], flights: Records) -> Records:
        """Return the `NAMES` of these labels."""
        if len(self._rows) + 4 * len(labels) > len(self.keys):
            self._make_room(4 * len(labels), flights)
        return np.array([self._names(label) for label in labels], NAMES)

    def _names(self, label: Label) -> tuple[object, ...]:
        number, address, callsign = label.track_number, label.icao24, label.callsign
        numbered = number is not None and (label.tracker, number)
        # With no name, a track is still the same in every service of its tracker.
        shared = numbered and not label.flight_id and ((label.tracker or 0) >> 8, number)
        names = label.flight_id or numbered or address or callsign, address, callsign, shared
        rows = self._rows
        keys = [rows.setdefault((k, n), len(rows)) if n else -1 for k, n in enumerate(names)]
        hashes = (hash(name) if name else 0 for name in (address, callsign))
        return keys, *hashes, bool(label.flight_id), bool(label.simulated)

    def _make_room(self, wanted: int, flights: Records) -> None:
        """Drop the keys of flights that are gone."""
        used = self.keys[: len(self._rows)]
        live = (used["flight"] > 0) & (flights["number"][used["slot"]] == used["flight"])
        kept = [name for name, row in self._rows.items() if live[row]]
        self._rows = {name: row for row, name in enumerate(kept)}
        self.keys = np.concatenate([used[live], np.zeros(len(kept) + 2 * wanted, KEY)])


@inner
def _remembered(flight: Records, clock: Records) -> bool:
    # After a quiet night, the first reports come before the clock has caught up with them.
    return bool(
        min(clock.now_s - flight.clock_s, abs(clock.latest_s - flight.heard_s)) <= FORGOTTEN_S
    )


@inner
def slot_of(key: Records, flights: Records, clock: Records) -> int:
    """Return the slot of the flight that a key points to, or -1 if it is forgotten."""
    flight = flights[key.slot]
    held = key.flight > 0 and flight.number == key.flight
    return int(key.slot) if held and _remembered(flight, clock) else -1


@inner
def free_slot(flights: Records, clock: Records) -> int:
    """Return a slot that holds no flight, or -1."""
    for _ in range(len(flights)):
        flight = flights[clock.next_slot]
        if flight.number == 0 or not _remembered(flight, clock):
            return int(clock.next_slot)
        clock.next_slot = (clock.next_slot + 1) % len(flights)
    return -1


@inner
def _differ(a: int, b: int) -> bool:
    return a != 0 and b != 0 and a != b


@inner
def garbled(flight: Records, silence_s: float) -> bool:
    """Is this the first report to move a flight by weeks? A second one is believed."""
    flight.garbled = silence_s > _GARBLED_S and flight.reports > 1 and not flight.garbled
    return bool(flight.garbled)


@inner
def goes_on(track: Records, flight: Records, names: Records, time_s: float, flags: int) -> bool:
    """Is a known track still the same flight?"""
    silence_s = time_s - track.time_s
    if silence_s <= 0:  # late, unless the track's one report had a false time
        return bool(flight.reports > 1 or silence_s >= -GAP_S)
    renamed = _differ(flight.callsign, names.callsign) or _differ(flight.address, names.address)
    marked = track.ended or flags & TRACK_BEGIN
    broken = silence_s > GAP_S or marked or (renamed and silence_s > _RENAMED_GAP_S)
    return bool(names.given or not broken)


@inner
def same_aircraft(
    flight: Records, flying: bool, names: Records, time_s: float, x: float, y: float
) -> bool:
    """Can a report be of this flight, with which it shares a name?"""
    silence_s = abs(time_s - flight.placed_s)
    if _differ(flight.address, names.address) or not silence_s <= GAP_S:
        return False
    if _differ(flight.callsign, names.callsign) and silence_s > _RENAMED_GAP_S:
        return False
    apart_m = math.hypot(x - flight.x, y - flight.y)
    if flight.given and names.given:  # two ids are believed, unless they plainly fly as one
        twice = flying or (apart_m == 0 and silence_s == 0)
        return bool(twice and silence_s <= _SAME_ID_GAP_S and apart_m <= reachable_m(silence_s))
    return bool(apart_m <= reachable_m(silence_s + _CLOCKS_APART_S))


@inner
def advance(clock: Records, track: Records, time_s: float) -> None:
    """Move the clock to a report's time, if an earlier report of its track vouches for that."""
    if 0 < time_s - track.time_s <= GAP_S:
        ahead_s = time_s - clock.latest_s
        if ahead_s > 0:
            clock.now_s += ahead_s
        if not -_RESTART_S < ahead_s <= 0:
            clock.latest_s = time_s


@inner
def begin(flight: Records, clock: Records) -> None:
    clock.flights += 1
    flight.number, flight.reports, flight.address, flight.callsign = clock.flights, 0, 0, 0
    flight.placed_s, flight.given, flight.garbled = -np.inf, False, False


@inner
def note(
    keys: Records, flight: Records, slot: int, names: Records, time_s: float, flags: int
) -> None:
    """Point a report's track and names to its flight."""
    for row in names.keys:
        if row >= 0:
            key = keys[row]
            late = key.flight == flight.number and time_s < key.time_s
            key.flight, key.slot, key.ended = flight.number, slot, flags & TRACK_END > 0
            key.time_s = key.time_s if late else time_s
    flight.reports, flight.heard_s = flight.reports + 1, time_s
    flight.given |= names.given
    flight.address = names.address or flight.address
    flight.callsign = names.callsign or flight.callsign
