"""Association: which flight each report belongs to.

A report's identity gives its track. Tracks that share an address, a call sign or a tracker's
number, and are in the same place, are one flight.
"""

import math

import numpy as np

from tmaflow.support.arrays import Ints, Records, record, with_room
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracking.clock import advance, is_mistimed, new_clock
from tmaflow.tracking.filter import FILTER, filter_report, reset_filter
from tmaflow.tracking.gate import reachable_m
from tmaflow.tracking.legs import (
    GAP_S,
    LEG,
    LONGEST_HOLE_S,
    SHORTEST_FLIGHT_M,
    extend_leg,
    spans_silence,
)
from tmaflow.tracking.plots import GROUNDED, TRACK_BEGIN, TRACK_END, Label
from tmaflow.tracking.updates import Fix
from tmaflow.tracks import X, Y, Z

_RENAMED_GAP_S = 30.0  # a shorter silence is enough if another name follows it
_CLOCKS_APART_S = 20.0  # GPS time, which some receivers give, is 18 s ahead of UTC
_SAME_ID_GAP_S = 120.0  # between two flight ids of one aircraft in flight
_GARBLED_S = 30 * 86400.0  # a flight that leaps this far ahead has a false date

# A label, with a key for its track and then for each name that other tracks may share, or -1.
_NAMES = record(keys=(int, 4), address=int, callsign=int, given=int)
# A track is `astray` once it has parted from the one that its flight follows.
_KEY = record(flight=int, slot=int, time_s=float, ended=bool, astray=bool)
_FLIGHT = record(
    number=int,  # 0 if the slot is free
    reports=int,
    address=int,  # these three are hashes, or 0 if unknown
    callsign=int,
    given=int,  # the id that the input gave it, or of several, the one that is followed
    garbled=bool,  # whether its last report had a false date
    clock_s=float,  # when it was last heard, by the tracker's clock and by its own
    heard_s=float,
    placed_s=float,  # when and where it was last placed
    x=float,
    y=float,
    motion=FILTER,
    leg=LEG,
)


class Associator:
    """Gives each report its flight, state and leg. Each track and name has a key to its flight."""

    def __init__(self, elevation_m: float) -> None:
        self._elevation_m = float(np.nan_to_num(elevation_m))
        self._clock = new_clock()
        self._flights, self._keys = np.zeros(256, _FLIGHT), np.zeros(0, _KEY)
        self._rows: dict[object, int] = {}

    @property
    def latest_s(self) -> float:
        """The latest time that a second report has vouched for, or NaN."""
        return float(self._clock["latest_s"][0])

    def update(self, updates: Records, labels: list[Label], label: Ints) -> None:
        """Fill in the `updates` of reports, each of which has a `label` among `labels`."""
        if len(self._rows) + 4 * len(labels) > len(self._keys):
            self._make_room(4 * len(labels))
        names = np.array([self._names(each) for each in labels], _NAMES)
        while len(updates):
            memory = self._clock, self._flights, self._keys
            done = _associate(*memory, names, label, updates, self._elevation_m)
            updates, label = updates[done:], label[done:]
            if len(updates):
                self._flights = with_room(self._flights, np.array([len(self._flights)]))

    def _names(self, label: Label) -> tuple[object, ...]:
        number, address, callsign = label.track_number, label.icao24, label.callsign
        numbered = number is not None and (label.tracker, number)
        # With no name, a track is still the same in every service of its tracker.
        shared = numbered and not label.flight_id and ((label.tracker or 0) >> 8, number)
        names = label.flight_id or numbered or address or callsign, address, callsign, shared
        rows = self._rows
        keys = [rows.setdefault((k, n), len(rows)) if n else -1 for k, n in enumerate(names)]
        hashes = (hash(name) if name else 0 for name in (address, callsign, label.flight_id))
        return keys, *hashes

    def _make_room(self, wanted: int) -> None:
        """Drop the keys of flights that are gone."""
        used = self._keys[: len(self._rows)]
        live = (used["flight"] > 0) & (self._flights["number"][used["slot"]] == used["flight"])
        kept = [name for name, row in self._rows.items() if live[row]]
        self._rows = {name: row for row, name in enumerate(kept)}
        self._keys = np.zeros(2 * (len(kept) + wanted), _KEY)
        self._keys[: len(kept)] = used[live]


@kernel
def _associate(
    clocks: Records,
    flights: Records,
    keys: Records,
    labels: Records,
    label: Ints,
    updates: Records,
    elevation_m: float,
) -> int:
    """Return the number of reports done, which is short if the slots ran out."""
    clock = clocks[0]
    for i in range(len(updates)):
        names, update = labels[label[i]], updates[i]
        track, update.clock_s = keys[names.keys[0]], clock.now_s
        mistimed = not update.new and is_mistimed(clock, update.time_s)
        slot = _slot_of(track, flights, clock)
        if mistimed or (slot >= 0 and _is_garbled(flights[slot], update.time_s - track.time_s)):
            update.fix = Fix.GARBLED
            continue
        if slot >= 0 and _goes_on(track, flights[slot], names, update):
            advance(clock, update.time_s, update.time_s - track.time_s)
        else:
            slot = -1
        other = _namesake(clock, flights, keys, names, slot, update, elevation_m)
        if other >= 0:
            if slot >= 0:
                update.absorbed_leg = flights[slot].leg.number
                update.absorbed_flight, flights[slot].number = flights[slot].number, 0
            slot = other
        if slot < 0:
            slot = _free_slot(flights, clock)
            if slot < 0:
                update.new = True  # it is tried again, and must not vote twice
                return i
            _begin(flights[slot], clock, update)
            reset_filter(flights[slot].motion)
            flights[slot].leg.number, flights[slot].leg.flying = 0, False
        twin = _is_twin(track, flights[slot], names, update)
        _follow(flights[slot], clock, update, elevation_m, twin)
        if update.fix >= Fix.PLACED or not flights[slot].given:
            flights[slot].given = names.given or flights[slot].given
        update.slot = slot
        _note(keys, flights[slot], names, update)
    return len(updates)


@inner
def _is_twin(track: Records, flight: Records, names: Records, update: Records) -> bool:
    """Is this a second id of a flight, whose first is still heard? Two versions of one flight
    differ in time and place, and would make a zigzag."""
    if track.flight != flight.number or not _differ(flight.given, names.given):
        track.astray = False
        return False
    apart_m = math.hypot(update.reported[X] - flight.x, update.reported[Y] - flight.y)
    track.astray |= apart_m > reachable_m(abs(update.time_s - flight.placed_s))
    return bool(track.astray or flight.placed_s >= track.time_s)


@inner
def _follow(
    flight: Records, clock: Records, update: Records, elevation_m: float, twin: bool
) -> None:
    """Filter a report into its flight, and extend the leg."""
    time_s, leg = update.time_s, flight.leg
    if math.isnan(update.reported[X]):
        update.fix = Fix.UNPLACED
    elif twin:
        update.fix = Fix.REPEATED
    elif time_s < flight.placed_s or time_s == flight.motion.time_s:
        update.fix = Fix.REPEATED if time_s == flight.placed_s else Fix.LATE
    else:
        filter_report(flight.motion, update)
        if update.fix >= Fix.PLACED:
            extend_leg(leg, flight.motion, clock, update.marks & GROUNDED > 0, elevation_m)
        elif time_s == flight.placed_s:  # of one instant, a second report counts only if good
            update.fix = Fix.REPEATED
        if leg.flown_before and leg.flying:  # off again after a turnaround
            _begin(flight, clock, update)
        flight.placed_s, flight.x, flight.y = time_s, update.state[X], update.state[Y]
    flight.clock_s = update.clock_s = clock.now_s
    update.flight, update.leg, update.flying = flight.number, leg.number, leg.flying
    update.flown = leg.number > 0 and leg.flown_m >= SHORTEST_FLIGHT_M


@inner
def _namesake(
    clock: Records,
    flights: Records,
    keys: Records,
    names: Records,
    slot: int,
    update: Records,
    elevation_m: float,
) -> int:
    """Return the slot of an older flight that a report is of, by one of its names; or -1."""
    for row in names.keys[1:]:
        other = _slot_of(keys[row], flights, clock) if row >= 0 else -1
        older = other >= 0 and (slot < 0 or flights[other].number < flights[slot].number)
        if older and _same_aircraft(flights[other], names, update, elevation_m):
            return other
    return -1


@inner
def _remembered(flight: Records, clock: Records) -> bool:
    # After a quiet night, the first reports come before the clock has caught up with them.
    return bool(
        min(clock.now_s - flight.clock_s, abs(clock.latest_s - flight.heard_s)) <= LONGEST_HOLE_S
    )


@inner
def _slot_of(key: Records, flights: Records, clock: Records) -> int:
    """Return the slot of the flight that a key points to, or -1 if it is forgotten."""
    flight = flights[key.slot]
    current = key.flight > 0 and flight.number == key.flight
    return int(key.slot) if current and _remembered(flight, clock) else -1


@inner
def _free_slot(flights: Records, clock: Records) -> int:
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
def _is_garbled(flight: Records, silence_s: float) -> bool:
    """Is this the first report to move a flight by weeks? A second one is believed."""
    flight.garbled = silence_s > _GARBLED_S and flight.reports > 1 and not flight.garbled
    return bool(flight.garbled)


@inner
def _goes_on(track: Records, flight: Records, names: Records, update: Records) -> bool:
    """Is a known track still the same flight?"""
    silence_s = update.time_s - track.time_s
    if silence_s <= 0:  # late, unless the track's one report had a false time
        return bool(flight.reports > 1 or silence_s >= -GAP_S)
    renamed = _differ(flight.callsign, names.callsign) or _differ(flight.address, names.address)
    marked = track.ended or update.marks & TRACK_BEGIN
    broken = silence_s > GAP_S or marked or (renamed and silence_s > _RENAMED_GAP_S)
    return bool(names.given or not broken)


@inner
def _same_aircraft(flight: Records, names: Records, update: Records, elevation_m: float) -> bool:
    """Can a report be of this flight, with which it shares a name?"""
    silence_s = abs(update.time_s - flight.placed_s)
    hole = spans_silence(flight.leg, update.time_s, float(update.reported[Z]), elevation_m)
    hole &= flight.leg.flying and (names.address != 0 or names.callsign != 0)  # numbers are reused
    if _differ(flight.address, names.address) or not (silence_s <= GAP_S or hole):
        return False
    if _differ(flight.callsign, names.callsign) and silence_s > _RENAMED_GAP_S:
        return False
    apart_m = math.hypot(update.reported[X] - flight.x, update.reported[Y] - flight.y)
    if flight.given and names.given:  # two ids are believed, unless they plainly fly as one
        twice = flight.leg.flying or (apart_m == 0 and silence_s == 0)
        if not twice or silence_s > _SAME_ID_GAP_S:
            return False
    return bool(apart_m <= reachable_m(silence_s + _CLOCKS_APART_S))


@inner
def _begin(flight: Records, clock: Records, update: Records) -> None:
    clock.flights += 1
    flight.number, flight.reports, flight.address, flight.callsign = clock.flights, 0, 0, 0
    flight.placed_s, flight.given, flight.garbled = -np.inf, 0, False
    flight.leg.flown_before, update.new = 0, True


@inner
def _note(keys: Records, flight: Records, names: Records, update: Records) -> None:
    """Point a report's track and names to its flight."""
    time_s, slot, marks = update.time_s, update.slot, update.marks
    for row in names.keys:
        if row >= 0:
            key = keys[row]
            late = key.flight == flight.number and time_s < key.time_s
            key.flight, key.slot, key.ended = flight.number, slot, marks & TRACK_END > 0
            key.time_s = key.time_s if late else time_s
    flight.reports, flight.heard_s = flight.reports + 1, time_s
    flight.address = names.address or flight.address
    flight.callsign = names.callsign or flight.callsign
