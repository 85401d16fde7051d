"""The tracker's second pass: what each aircraft is doing, as far as can be told at each report.

The evidence is weighed again with every few hundred metres flown, so later evidence wins.
"""

import math
from enum import IntEnum
from typing import Any

import numpy as np

from tmaflow.support.arrays import Floats, Ints, Records, with_room
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracking import evidence, odds, runway_times, stretches
from tmaflow.tracking.evidence import UNNAMED, VERDICT
from tmaflow.tracking.motion import FIX, PLACED, RESTARTED
from tmaflow.tracking.odds import CLUES
from tmaflow.tracking.plots import GROUNDED
from tmaflow.tracking.stretches import STRETCH_POINTS, SX, SY, SZ, TIME
from tmaflow.tracking.surroundings import Surroundings
from tmaflow.tracking.tracks import VX, VY, VZ, X, Y, Z

# GROUND is anything but flying traffic: parked, taxiing, rolling, or a test target. FOREIGN is
# another airport's. ARRIVING is bound here, by its flight plan or its path, and not yet on FINAL.
GROUND, UNSURE, DEPARTING, ARRIVING, FINAL, FOREIGN = range(6)


class Happening(IntEnum):
    """What an event is. A low approach lands and then goes around."""

    TOOK_OFF = 0
    LINED_UP = 1
    WENT_AROUND = 2
    LANDED = 3


# `row` is the report with which it became known. `time_s` is that of lift-off, of the threshold
# (still expected, for LINED_UP), or of the lowest point. `runway` is -1 if it cannot be told.
EVENT = np.dtype(
    [
        *((name, "i8") for name in ("row", "kind", "flight", "slot", "runway", "named")),
        *((name, "f8") for name in ("time_s", "course_deg")),
    ]
)
# What is said of each report. `runway` is that of a departure, or of an arrival on final; or -1.
DOING = np.dtype([("pressure_m", "f4"), ("runway", "i2"), ("named", "i1"), ("phase", "i1")])
# What a report's label says: its origin and destination as fields, and whether it is made up.
PLAN = np.dtype([("origin", "i8"), ("destination", "i8"), ("simulated", "?")], align=True)

GO_AROUND_RISE_M = 120.0  # more than a change of altimeter setting or a sloppy level-off
_LINED_UP_M = 12_000.0  # from the field. Further out, an aircraft may yet change runway
_THRESHOLD_HEIGHT_M = 60.0
_ROLLING_MS = 50.0  # slower than an airliner flies; a light aircraft is told by not climbing
_SILENT_S = 90.0  # on final, an aircraft not heard for this long has sunk below the coverage
_SWEEP_S = 30.0
# For plain constants, Numba would compile the evidence once for each.
_LANDING: Any = np.True_
_TAKE_OFF: Any = np.False_
_LOOK_AHEAD_S = 5.0  # a first report is a stretch only with its velocity
_READINGS, _READING_LASTS_S = 5, 6 * 3600.0

_HELD = np.dtype(
    [
        ("first", "f8", (STRETCH_POINTS, 4)),
        ("last", "f8", (STRETCH_POINTS, 4)),
        *((name, VERDICT) for name in ("origin", "destination")),
        *((name, "i8") for name in ("flight", "slot", "leg", "points")),
        *((name, "f8") for name in ("ground_x", "ground_y", "clock_s", "lowest_z", "lowest_s")),
        *(
            (name, "?")
            for name in ("weighed", "origin_settled", "approached", "lined_up", "landed")
        ),
    ],
    align=True,
)
_AIR = np.dtype(
    [
        ("clues", CLUES),
        ("readings", "f8", _READINGS),
        *((name, "f8") for name in ("read_s", "swept_s", "highest_m")),
        *((name, "i8") for name in ("reading_count", "row", "event_count")),
        ("real", "?"),  # whether any report has not been simulated
    ],
    align=True,
)


class Phases:
    """Takes what `Follower` made of plots, in the same order."""

    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._held, self._air = np.zeros(0, _HELD), np.zeros(1, _AIR)
        self._air["highest_m"] = around.fields["elevation_m"].max() + evidence.HIGHEST_END_M

    def judge(
        self, steps: Records, states: Floats, time_s: Floats, flags: Ints, plans: Records
    ) -> tuple[Records, Records]:
        """Return each report's `DOING`, and every `EVENT`."""
        self._held = with_room(self._held, steps["slot"])
        doing = np.zeros(len(steps), DOING)
        events = np.empty(4 * len(steps) + len(self._held), EVENT)
        places = self._around.fields, self._around.runways
        _judge(self._held, self._air, *places, steps, states, time_s, flags, plans, doing, events)
        return doing, events[: self._air["event_count"][0]].copy()


@inner
def _last(held: Records) -> Floats:
    return stretches.bounded(held.last[: min(held.points, STRETCH_POINTS)])


@inner
def _tell(
    events: Records, air: Records, held: Records, kind: int, stretch: Floats, time_s: float
) -> None:
    event, leaving = events[air.event_count], kind == Happening.TOOK_OFF
    verdict, way = held.origin if leaving else held.destination, 1 if leaving else -1
    event.row, event.kind, event.flight, event.slot = air.row, kind, held.flight, held.slot
    event.runway = verdict.runway if verdict.named and verdict.field == 0 else -1
    event.named, event.time_s = verdict.named, time_s
    east, north = stretch[1, SX] - stretch[0, SX], stretch[1, SY] - stretch[0, SY]
    event.course_deg = math.degrees(math.atan2(way * east, way * north)) % 360
    air.event_count += 1


@inner
def _calibrate(
    air: Records, runways: Records, verdict: Records, stretch: Floats, landing: bool
) -> None:
    """Learn the noise of positions, and the pressure, from a movement."""
    noise_m = stretches.noise_m(stretch)
    if not math.isnan(noise_m):
        air.clues.noise_m += (noise_m - air.clues.noise_m) / _READINGS
    if verdict.named:
        reading_m = runway_times.read_pressure_m(runways[verdict.runway], stretch, landing)
        if not math.isnan(reading_m):
            air.readings[air.reading_count % _READINGS] = reading_m
            air.reading_count, air.read_s = air.reading_count + 1, air.swept_s
            air.clues.pressure_m = runway_times.median(air.readings[: air.reading_count])


@inner
def _land(held: Records, air: Records, fields: Records, runways: Records, events: Records) -> None:
    if held.lined_up and not held.landed and held.destination.field == 0:
        held.landed, time_s = (
            True,
            runway_times.landing_time_s(fields[0], runways, held.destination, _last(held)),
        )
        _tell(events, air, held, Happening.LANDED.value, _last(held), time_s)
        _calibrate(air, runways, held.destination, _last(held), _LANDING)


@inner
def _put(point: Floats, x: float, y: float, z: float, time_s: float) -> None:
    point[SX], point[SY], point[SZ], point[TIME] = x, y, z, time_s


@inner
def _sample(held: Records, state: Floats, time_s: float, grounded: bool) -> bool:
    """Keep this fix if it is a step from the last one kept."""
    x, y, z = float(state[X]), float(state[Y]), np.nan if grounded else float(state[Z])
    if state[FIX] == RESTARTED and not held.origin_settled:
        held.points = 0
    squared = (x - held.last[0, SX]) ** 2 + (y - held.last[0, SY]) ** 2
    kept = held.points == 0 or squared >= stretches.STRETCH_STEP_M**2
    if kept:
        for k in range(STRETCH_POINTS - 1, 0, -1):
            for column in range(4):
                held.last[k, column] = held.last[k - 1, column]
        _put(held.last[0], x, y, z, time_s)
        if held.points < STRETCH_POINTS:
            _put(held.first[held.points], x, y, z, time_s)
        held.points += 1
    if held.points == 1:
        dx, dy, dz = _LOOK_AHEAD_S * state[VX], _LOOK_AHEAD_S * state[VY], _LOOK_AHEAD_S * state[VZ]
        _put(held.first[1], x + dx, y + dy, z + dz, time_s + _LOOK_AHEAD_S)
    return bool(kept or held.points == 1)


@inner
def _weigh_origin(
    held: Records, air: Records, fields: Records, runways: Records, events: Records
) -> None:
    points = held.first[: max(held.points, 2)]
    stretch, origin = stretches.bounded(points), held.origin
    air.clues.ground_x, air.clues.ground_y = held.ground_x, held.ground_y
    evidence.weigh(fields, runways, stretch, _TAKE_OFF, air.clues, origin)
    held.origin_settled = len(stretch) < len(points) or len(points) == STRETCH_POINTS
    if held.origin_settled and origin.field == 0:
        _calibrate(air, runways, origin, stretch, _TAKE_OFF)
        time_s = runway_times.lift_off_time_s(stretch, fields[0].elevation_m + air.clues.pressure_m)
        _tell(events, air, held, Happening.TOOK_OFF.value, stretch, time_s)


@inner
def _weigh_destination(
    held: Records, air: Records, fields: Records, runways: Records, events: Records
) -> None:
    stretch, destination, field = _last(held), held.destination, fields[0]
    now, sinking = stretch[0], stretches.gradient(stretch)
    if not now[SZ] >= held.lowest_z and not math.isnan(now[SZ]):
        held.lowest_z, held.lowest_s = now[SZ], now[TIME]
    if held.lined_up and min(now[SZ], stretch[1, SZ]) > held.lowest_z + GO_AROUND_RISE_M:
        _tell(events, air, held, Happening.WENT_AROUND.value, stretch, held.lowest_s)
        held.lined_up = held.landed = False
    if held.landed:
        return
    # A departure that levels off beneath other traffic is not about to land.
    least = (
        stretches.SLOPING if held.origin.field >= 0 and not held.lined_up else -stretches.SLOPING
    )
    if (
        sinking < least
        or now[SZ] > air.highest_m
        or (held.origin.field == 0 and math.isnan(sinking))
    ):
        destination.field, destination.named = -1, UNNAMED
        return
    air.clues.ground_x = air.clues.ground_y = np.nan
    evidence.weigh(fields, runways, stretch, _LANDING, air.clues, destination)
    range_m = math.hypot(now[SX] - field.x, now[SY] - field.y) - field.radius_m
    uncharted = field.stop_runway == 0 and range_m < _LINED_UP_M / 3
    if destination.field == 0 and (destination.named or uncharted) and range_m < _LINED_UP_M:
        time_s = runway_times.landing_time_s(fields[0], runways, held.destination, _last(held))
        if not held.lined_up and not now[SZ] > stretch[1, SZ]:
            held.lined_up, held.approached, held.lowest_z, held.lowest_s = (
                True,
                True,
                now[SZ],
                now[TIME],
            )
            _tell(events, air, held, Happening.LINED_UP.value, stretch, time_s)
        height_m = now[SZ] - air.clues.pressure_m - field.elevation_m
        if time_s <= now[TIME] and not height_m > _THRESHOLD_HEIGHT_M + air.clues.doubt_m:
            _land(held, air, fields, runways, events)


@inner
def _phase(held: Records, fields: Records, state: Floats, grounded: bool, bound_here: bool) -> int:
    origin, destination = held.origin, held.destination
    rolling = math.hypot(state[VX], state[VY]) < _ROLLING_MS and state[VZ] < 1
    if held.landed and (grounded or rolling):
        return GROUND
    if destination.field == 0 and (destination.named or held.lined_up):
        return FINAL
    if (
        destination.field > 0
        and not bound_here
        and (destination.named or not fields[destination.field].minor)
    ):
        return FOREIGN
    if origin.field == 0:
        return DEPARTING
    if destination.field == 0 or held.approached or bound_here:
        return ARRIVING
    return FOREIGN if origin.field > 0 else UNSURE


@kernel
def _judge(
    memory: Records,
    airs: Records,
    fields: Records,
    runways: Records,
    steps: Records,
    states: Floats,
    times_s: Floats,
    flags: Ints,
    plans: Records,
    doing: Records,
    events: Records,
) -> None:
    air = airs[0]
    air.event_count = 0
    for i in range(len(steps)):
        step, state, plan, grounded = steps[i], states[i], plans[i], flags[i] & GROUNDED > 0
        held, air.row, air.real = memory[step.slot], i, air.real or not plan.simulated
        if step.clock_s >= air.swept_s + _SWEEP_S:
            air.swept_s = step.clock_s
            air.reading_count *= air.swept_s < air.read_s + _READING_LASTS_S
            for other in memory:
                if other.lined_up and step.clock_s - other.clock_s > _SILENT_S:
                    _land(other, air, fields, runways, events)
        air.clues.doubt_m = odds.PRESSURE_READ_M if air.reading_count > 2 else odds.ANY_DAY_M

        if step.leg != held.leg:
            _land(held, air, fields, runways, events)
        if step.new and step.leg != held.leg:
            held.ground_x = held.ground_y = np.nan
        if step.leg != held.leg and step.leg != 0:  # a leg may resume after a pause
            held.leg, held.points, held.origin.field, held.destination.field = step.leg, 0, -1, -1
            held.weighed = held.origin_settled = held.approached = False
            held.lined_up = held.landed = False
        held.flight, held.slot, held.clock_s = step.flight, step.slot, step.clock_s
        if step.leg == 0 or (grounded and held.points == 0):
            held.ground_x, held.ground_y = state[X], state[Y]
        doing[i].pressure_m, doing[i].runway, doing[i].phase = air.clues.pressure_m, -1, GROUND
        if step.leg == 0 or (plan.simulated and air.real):
            continue

        moved = state[FIX] >= PLACED and _sample(held, state, times_s[i], grounded)
        if not step.flying or held.points == 0:
            continue
        if (moved or not held.weighed) and not held.origin_settled:
            air.clues.filed, held.weighed = plan.origin, True
            _weigh_origin(held, air, fields, runways, events)
        if moved and held.points > 1 and (held.origin_settled or held.origin.field < 0):
            air.clues.filed = plan.destination
            _weigh_destination(held, air, fields, runways, events)
        phase = doing[i].phase = _phase(held, fields, state, grounded, plan.destination == 0)
        verdict = held.origin if phase == DEPARTING else held.destination
        if (phase == DEPARTING or phase == FINAL) and verdict.named:  # noqa: SIM109
            doing[i].runway, doing[i].named = verdict.runway, verdict.named
