"""What each aircraft is doing, and the events of its flight, as far as can be told at each report.

The runway is assigned again with every few hundred metres flown, so later evidence wins.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tmaflow.runways.airfields import Airfields
from tmaflow.runways.assign import ASSIGNMENT, HIGHEST_END_M, Certainty, assign_runway
from tmaflow.runways.likelihood import PRIOR
from tmaflow.runways.pressure import READINGS, estimate_pressure, read_pressure_m
from tmaflow.runways.segments import (
    SEGMENT_POINTS,
    SEGMENT_STEP_M,
    SLOPING,
    TIME,
    end_segment,
    noise_m,
    slope,
)
from tmaflow.runways.times import landing_time_s, lift_off_time_s
from tmaflow.support.arrays import Floats, Records, record, with_room
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracking.dips import DIP, dip_ended, reset_dip
from tmaflow.tracking.plots import GROUNDED, Label
from tmaflow.tracking.updates import EVENT, EventKind, Fix, Phase
from tmaflow.tracks import VX, VY, VZ, X, Y, Z

_LINED_UP_M = 12_000.0  # from the field. Further out, an aircraft may yet change runway
_THRESHOLD_HEIGHT_M = 60.0
_ROLLING_MS = 50.0  # slower than an airliner flies; a light aircraft is told by not climbing
_SILENT_S = 90.0  # on final, an aircraft not heard for this long has sunk below the coverage
_SEEN_DOWN_S = 10.0  # from its last position to the threshold
_CLIMB_S = 6.0  # no aircraft climbs out of a dip sooner, so its altitudes are false
_HIGH_M, _HIGH_EVERY_S = 300.0, 15.0  # above this height, a destination is weighed only so often
_LOOK_AHEAD_S = 5.0  # a first report is a segment only with its velocity
_NOISE_GAIN = 0.2  # a source's noise follows the last five movements
# For plain constants, Numba would compile the assignment once for each.
_LANDING: Any = np.True_
_TAKE_OFF: Any = np.False_

_TRACK_STATE = record(
    flight=int,
    leg=int,
    clock_s=float,  # of its last new position
    weighed_s=float,  # when its destination last was
    points=int,  # how many have been sampled. The first and the last few are kept
    first=(float, (SEGMENT_POINTS, 4)),
    last=(float, (SEGMENT_POINTS, 4)),
    ground_x=float,  # where it stood before the leg, or NaN
    ground_y=float,
    origin=ASSIGNMENT,
    destination=ASSIGNMENT,
    dip=DIP,
    **dict.fromkeys(("origin_tried", "origin_settled", "approached", "lined_up", "landed"), bool),
    went_around=bool,
)
_CALIBRATION = record(
    prior=PRIOR,
    readings=int,  # of the pressure. The latest are kept, oldest first
    read_s=(float, READINGS),
    read_m=(float, READINGS),
    swept_s=float,
    resumed_s=float,  # when the feed last came back after a silence
    any_real=bool,  # whether any report has not been simulated
    row=int,  # the update in hand, and the events so far
    events=int,
)
# What a description says: its origin and destination as fields, and whether it is made up.
_PLAN = record(origin=int, destination=int, simulated=bool)


class _Scene(NamedTuple):
    fields: Records
    runways: Records
    events: Records
    highest_m: float  # above which no field can be told


class PhaseTracker:
    """Takes the updates that `Associator` has made, in the same order."""

    def __init__(self, airfields: Airfields) -> None:
        self._airfields = airfields
        self._tracks, self._calibration = np.zeros(0, _TRACK_STATE), np.zeros(1, _CALIBRATION)
        self._calibration["swept_s"] = -np.inf

    def update(self, updates: Records, descriptions: list[Label]) -> Records:
        """Fill in each update's phase, runway and pressure, and return the events."""
        self._tracks = with_room(self._tracks, updates["slot"])
        filed, fields = self._airfields.filed, self._airfields.fields
        plans = [(filed(d.origin), filed(d.destination), bool(d.simulated)) for d in descriptions]
        events = np.empty(5 * len(updates) + len(self._tracks), EVENT)
        highest_m = fields["elevation_m"].max() + HIGHEST_END_M
        scene = _Scene(fields, self._airfields.runways, events, highest_m)
        count = _update(self._tracks, self._calibration, scene, updates, np.array(plans, _PLAN))
        return events[:count].copy()


@kernel
def _update(
    tracks: Records, calibrations: Records, scene: _Scene, updates: Records, plans: Records
) -> int:
    """Return the number of events."""
    calibration = calibrations[0]
    calibration.events = 0
    for i in range(len(updates)):
        update = updates[i]
        update.runway = -1
        if update.fix < Fix.STALE:
            continue
        track, plan, calibration.row = tracks[update.slot], plans[update.description], i
        calibration.any_real = calibration.any_real or not plan.simulated
        if update.clock_s >= calibration.swept_s + _SILENT_S / 3:
            _sweep(tracks, calibration, scene, update.clock_s)
        if update.leg != track.leg:
            _land(track, calibration, scene)
            _change_leg(track, update)
        track.flight = update.flight
        if update.fix > Fix.STALE:
            track.clock_s = update.clock_s
        grounded, update.pressure_m = update.marks & GROUNDED > 0, calibration.prior.pressure_m
        if update.leg == 0 or (grounded and track.points == 0):
            track.ground_x, track.ground_y = update.state[X], update.state[Y]
        if update.leg == 0 or (plan.simulated and calibration.any_real):
            continue
        moved = update.fix >= Fix.PLACED and _sample(track, update, grounded)
        if update.state[Z] == update.reported[Z]:  # the altitude passed the gate
            lowest_s = dip_ended(track.dip, float(update.state[Z]), update.time_s)
            if track.lined_up and update.time_s - lowest_s >= _CLIMB_S:
                _emit(track, calibration, scene.events, EventKind.WENT_AROUND, lowest_s)
                track.went_around, track.lined_up, track.landed = True, False, False
        if not update.flying or track.points == 0:
            continue
        if (moved or not track.origin_tried) and not track.origin_settled:
            calibration.prior.filed, track.origin_tried = plan.origin, True
            _assign_origin(track, calibration, scene)
        if moved and track.points > 1 and (track.origin_settled or track.origin.field < 0):
            calibration.prior.filed = plan.destination
            _assign_destination(track, calibration, scene)
        update.phase = _phase(track, scene.fields, update.state, grounded, plan.destination == 0)
        if track.landed and update.clock_s - track.clock_s > _SILENT_S:
            update.phase = Phase.GROUND  # its position has frozen
        update.landed, update.went_around = track.landed, track.went_around
        assigned = track.origin if update.phase == Phase.DEPARTING else track.destination
        if assigned.certainty and (update.phase == Phase.DEPARTING or update.phase == Phase.FINAL):
            update.runway, update.certainty = assigned.runway, assigned.certainty
    return int(calibration.events)


@inner
def _sweep(tracks: Records, calibration: Records, scene: _Scene, clock_s: float) -> None:
    """Land those that have fallen silent on final, and let the pressure age.

    A silence of the whole feed says nothing of any one aircraft.
    """
    if clock_s - calibration.swept_s > _SILENT_S:
        calibration.resumed_s = clock_s
    calibration.swept_s = clock_s
    for track in tracks:
        if track.lined_up and clock_s - max(track.clock_s, calibration.resumed_s) > _SILENT_S:
            _land(track, calibration, scene)
    estimate_pressure(
        calibration.read_s[: calibration.readings], calibration.read_m, clock_s, calibration.prior
    )


@inner
def _change_leg(track: Records, update: Records) -> None:
    if update.new:
        track.ground_x = track.ground_y = np.nan
    if update.leg != 0:  # after a pause, the last leg may resume
        track.leg, track.points, track.origin.field, track.destination.field = update.leg, 0, -1, -1
        track.origin_tried = track.origin_settled = track.approached = False
        track.lined_up = track.landed = track.went_around = False
        reset_dip(track.dip, np.nan, update.time_s)


@inner
def _put(point: Floats, x: float, y: float, z: float, time_s: float) -> None:
    point[X], point[Y], point[Z], point[TIME] = x, y, z, time_s


@inner
def _sample(track: Records, update: Records, grounded: bool) -> bool:
    """Keep this fix if it is a step from the last one kept."""
    state, time_s = update.state, update.time_s
    x, y, z = float(state[X]), float(state[Y]), np.nan if grounded else float(state[Z])
    if update.fix == Fix.RESTARTED and not track.origin_settled:
        track.points = 0
    squared = (x - track.last[0, X]) ** 2 + (y - track.last[0, Y]) ** 2
    kept = track.points == 0 or squared >= SEGMENT_STEP_M**2
    if kept:
        for k in range(SEGMENT_POINTS - 1, 0, -1):
            for column in range(TIME + 1):
                track.last[k, column] = track.last[k - 1, column]
        _put(track.last[0], x, y, z, time_s)
        if track.points < SEGMENT_POINTS:
            _put(track.first[track.points], x, y, z, time_s)
        track.points += 1
    if track.points == 1:
        dx, dy, dz = _LOOK_AHEAD_S * state[VX], _LOOK_AHEAD_S * state[VY], _LOOK_AHEAD_S * state[VZ]
        _put(track.first[1], x + dx, y + dy, z + dz, time_s + _LOOK_AHEAD_S)
    return bool(kept or track.points == 1)


@inner
def _last(track: Records) -> Floats:
    return end_segment(track.last[: min(track.points, SEGMENT_POINTS)])


@inner
def _emit(track: Records, calibration: Records, events: Records, kind: int, time_s: float) -> None:
    event, leaving = events[calibration.events], kind == EventKind.TOOK_OFF
    assigned = track.origin if leaving else track.destination
    start, end = (track.first[0], track.first[1]) if leaving else (track.last[1], track.last[0])
    event.row, event.kind, event.flight, event.leg = calibration.row, kind, track.flight, track.leg
    event.runway = assigned.runway if assigned.certainty and assigned.field == 0 else -1
    event.certainty = assigned.certainty
    event.seen = time_s <= track.last[0, TIME] + _SEEN_DOWN_S
    event.course_deg = math.degrees(math.atan2(end[X] - start[X], end[Y] - start[Y])) % 360
    event.time_s, calibration.events = time_s, calibration.events + 1


@inner
def _calibrate(
    calibration: Records, runways: Records, assigned: Records, segment: Floats, landing: bool
) -> None:
    """Learn the noise of positions, and the pressure, from a movement."""
    noise = noise_m(segment)
    if not math.isnan(noise):
        calibration.prior.noise_m += _NOISE_GAIN * (noise - calibration.prior.noise_m)
    if not assigned.certainty:
        return
    reading_m = read_pressure_m(runways[assigned.runway], segment, landing)
    if not math.isnan(reading_m):
        for k in range(READINGS - 1 if calibration.readings == READINGS else 0):
            calibration.read_s[k], calibration.read_m[k] = (
                calibration.read_s[k + 1],
                calibration.read_m[k + 1],
            )
        calibration.readings = min(calibration.readings + 1, READINGS)
        (
            calibration.read_s[calibration.readings - 1],
            calibration.read_m[calibration.readings - 1],
        ) = calibration.swept_s, reading_m
        estimate_pressure(
            calibration.read_s[: calibration.readings],
            calibration.read_m,
            calibration.swept_s,
            calibration.prior,
        )


@inner
def _land(track: Records, calibration: Records, scene: _Scene) -> None:
    if track.lined_up and not track.landed and track.destination.field == 0:
        time_s = landing_time_s(scene.fields[0], scene.runways, track.destination, _last(track))
        _emit(track, calibration, scene.events, EventKind.LANDED, time_s)
        _calibrate(calibration, scene.runways, track.destination, _last(track), _LANDING)
        track.landed = True


@inner
def _assign_origin(track: Records, calibration: Records, scene: _Scene) -> None:
    points = track.first[: max(track.points, 2)]
    segment = end_segment(points)
    calibration.prior.ground_x, calibration.prior.ground_y = track.ground_x, track.ground_y
    assign_runway(scene.fields, scene.runways, segment, _TAKE_OFF, calibration.prior, track.origin)
    track.origin_settled = len(segment) < len(points) or len(points) == SEGMENT_POINTS
    if track.origin_settled and track.origin.field == 0:
        _calibrate(calibration, scene.runways, track.origin, segment, _TAKE_OFF)
        time_s = lift_off_time_s(
            segment, scene.fields[0].elevation_m + calibration.prior.pressure_m
        )
        _emit(track, calibration, scene.events, EventKind.TOOK_OFF, time_s)


@inner
def _assign_destination(track: Records, calibration: Records, scene: _Scene) -> None:
    if track.landed:
        return
    segment, destination, field = _last(track), track.destination, scene.fields[0]
    now, sinking = segment[0], slope(segment)
    # A take-off roll is not a landing, nor is a departure that levels off beneath other traffic.
    may_be_leaving = track.origin.field >= 0 or not track.origin_settled
    least = SLOPING if may_be_leaving and not track.lined_up else -SLOPING
    climbing = sinking < least or (track.origin.field == 0 and math.isnan(sinking))
    if climbing or now[Z] > scene.highest_m:
        destination.field, destination.certainty = -1, Certainty.NONE
        return
    height_m = now[Z] - calibration.prior.pressure_m - field.elevation_m
    if height_m > _HIGH_M and 0 < now[TIME] - track.weighed_s < _HIGH_EVERY_S:
        return
    calibration.prior.ground_x = calibration.prior.ground_y = np.nan
    track.weighed_s = now[TIME]
    assign_runway(scene.fields, scene.runways, segment, _LANDING, calibration.prior, destination)
    range_m = math.hypot(now[X] - field.x, now[Y] - field.y) - field.radius_m
    uncharted = field.stop_runway == 0 and range_m < _LINED_UP_M / 3
    if destination.field == 0 and (destination.certainty or uncharted) and range_m < _LINED_UP_M:
        time_s = landing_time_s(field, scene.runways, destination, segment)
        if not track.lined_up and not now[Z] > segment[1, Z]:
            track.lined_up = track.approached = True
            _emit(track, calibration, scene.events, EventKind.LINED_UP, time_s)
        if (
            time_s <= now[TIME]
            and not height_m > _THRESHOLD_HEIGHT_M + calibration.prior.pressure_sigma_m
        ):
            _land(track, calibration, scene)


@inner
def _phase(track: Records, fields: Records, state: Floats, grounded: bool, bound_here: bool) -> int:
    origin, destination = track.origin, track.destination
    if track.landed and (
        grounded or (math.hypot(state[VX], state[VY]) < _ROLLING_MS and state[VZ] < 1)
    ):
        return Phase.GROUND
    if destination.field == 0 and (destination.certainty or track.lined_up):
        return Phase.FINAL
    elsewhere = destination.field > 0 and not bound_here
    if elsewhere and (destination.certainty or not fields[destination.field].minor):
        return Phase.FOREIGN
    if origin.field == 0:
        return Phase.DEPARTING
    if destination.field == 0 or track.approached or bound_here:
        return Phase.ARRIVING
    return Phase.FOREIGN if origin.field > 0 else Phase.UNSURE
