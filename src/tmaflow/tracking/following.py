"""The tracker's first pass: each plot's flight, state and leg."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.support.arrays import Floats, Ints, Records
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracking import association, legs, motion
from tmaflow.tracking.association import CLOCK, FLIGHT, Directory
from tmaflow.tracking.legs import LEG
from tmaflow.tracking.motion import FIX, MOTION, PLACED, STALE
from tmaflow.tracking.plots import COASTED, GROUNDED, STATE_COLUMNS, Label
from tmaflow.tracking.tracks import X, Y

# What came of a plot. Only a TAKEN one has a state.
TAKEN, UNPLACED, LATE, REPEATED, GARBLED = range(5)

STEP = np.dtype(
    [
        ("clock_s", "f8"),
        *((name, "i4") for name in ("flight", "slot", "leg")),  # each 0 for none, but the slot
        *((name, "i4") for name in ("absorbed_flight", "absorbed_leg")),  # found to be this one
        ("flown_m", "f4"),  # in this leg
        ("outcome", "i1"),
        *((name, "?") for name in ("new", "flying")),
    ],
    align=True,
)

_FIRST_SLOTS = 256


class _Memory(NamedTuple):
    """`flights`, `motions` and `legs` have a row for each slot."""

    clock: Records
    flights: Records
    motions: Records
    legs: Records


class Follower:
    """Takes plots in time order, with the same result however they are cut into batches."""

    def __init__(self, elevation_m: float) -> None:
        self._elevation_m = float(np.nan_to_num(elevation_m))
        self._directory = Directory()
        slots = (np.zeros(_FIRST_SLOTS, kind) for kind in (FLIGHT, MOTION, LEG))
        self._memory = _Memory(np.array([(0, np.nan, 0, 0, 0)], CLOCK), *slots)

    @property
    def flights(self) -> Records:
        """The `FLIGHT` in each slot."""
        return self._memory.flights

    @property
    def clock(self) -> Records:
        return self._memory.clock[0]

    def follow(self, plots: pl.DataFrame, labels: list[Label]) -> tuple[Records, Floats]:
        """Return a `STEP` and a state for each plot, whose `label` is a position in `labels`."""
        names = self._directory.look_up(labels, self.flights)
        label, time_s, flags = (
            plots[n].to_numpy(writable=True) for n in ("label", "time_s", "flags")
        )
        reported = np.column_stack([plots[name].to_numpy() for name in STATE_COLUMNS])
        steps, states = np.zeros(len(plots), STEP), np.empty((len(plots), FIX + 1), np.float32)
        plotted = label.astype(np.int64), time_s, flags, reported
        keys, elevation_m, done = self._directory.keys, self._elevation_m, 0
        while True:
            done = _follow(*self._memory, keys, names, *plotted, elevation_m, done, steps, states)
            if done == len(plots):
                return steps, states
            clock, *slots = self._memory
            self._memory = _Memory(clock, *(np.append(s, np.zeros_like(s)) for s in slots))


@inner
def _namesake(
    clock: Records,
    flights: Records,
    leg_of: Records,
    keys: Records,
    names: Records,
    slot: int,
    time_s: float,
    report: Floats,
) -> int:
    """Return the slot of an older flight that a report is of, by one of its names; or -1."""
    for row in names.keys[1:]:
        other = association.slot_of(keys[row], flights, clock) if row >= 0 else -1
        if other >= 0 and (slot < 0 or flights[other].number < flights[slot].number):
            flying, x, y = leg_of[other].flying, float(report[X]), float(report[Y])
            if association.same_aircraft(flights[other], flying, names, time_s, x, y):
                return other
    return -1


@kernel
def _follow(
    clocks: Records,
    flights: Records,
    motions: Records,
    leg_of: Records,
    keys: Records,
    labels: Records,
    label: Ints,
    times_s: Floats,
    flags: Ints,
    reported: Floats,
    elevation_m: float,
    start: int,
    steps: Records,
    states: Floats,
) -> int:
    """Return the number of plots done, which is short if the slots ran out."""
    clock = clocks[0]
    for i in range(start, len(label)):
        names, time_s, report, step = labels[label[i]], times_s[i], reported[i], steps[i]
        track, states[i, FIX], step.clock_s = keys[names.keys[0]], STALE, clock.now_s
        slot = association.slot_of(track, flights, clock)
        if slot >= 0:
            if association.garbled(flights[slot], time_s - track.time_s):
                step.outcome = GARBLED
                continue
            if association.goes_on(track, flights[slot], names, time_s, flags[i]):
                association.advance(clock, track, time_s)
            else:
                slot = -1
        other = _namesake(clock, flights, leg_of, keys, names, slot, time_s, report)
        if other >= 0:
            if slot >= 0:
                step.absorbed_flight, step.absorbed_leg = flights[slot].number, leg_of[slot].number
                flights[slot].number = 0
            slot = other
        if slot < 0:
            slot = association.free_slot(flights, clock)
            if slot < 0:
                return i
            association.begin(flights[slot], clock)
            motion.forget(motions[slot])
            leg_of[slot].number, leg_of[slot].flying, leg_of[slot].flown_before = 0, False, 0
            step.new = True

        flight, leg = flights[slot], leg_of[slot]
        if math.isnan(report[X]):
            step.outcome = UNPLACED
        elif time_s < flight.placed_s or time_s == motions[slot].time_s:
            step.outcome = REPEATED if time_s == flight.placed_s else LATE
        else:
            grounded = flags[i] & GROUNDED > 0
            motion.update(
                motions[slot], time_s, report, flags[i] & COASTED > 0, grounded, states[i]
            )
            if states[i, FIX] >= PLACED:
                legs.extend(leg, motions[slot], clock, grounded, elevation_m)
            elif time_s == flight.placed_s:  # of one instant, a second report counts only if good
                step.outcome = REPEATED
            if leg.flown_before and leg.flying and not flight.given:  # off again after a turnaround
                association.begin(flight, clock)
                leg.flown_before, step.new = 0, True
            flight.placed_s, flight.x, flight.y = time_s, states[i, X], states[i, Y]
        association.note(keys, flight, slot, names, time_s, flags[i])
        flight.clock_s = step.clock_s = clock.now_s
        step.flight, step.slot, step.leg = flight.number, slot, leg.number
        step.flown_m, step.flying = leg.flown_m, leg.flying
    return len(label)
