"""Legs: the stretches in which an aircraft moves faster than it taxis, and whether it flies.

Only positions are trusted to end one: on the ground, reported speeds and altitudes are often stale.
"""

import math

import numpy as np

from tmaflow.support.arrays import Records, record
from tmaflow.support.kernels import inner
from tmaflow.tracks import VX, VY, X, Y, Z

# Silence after which a track is a new flight. Trackers reuse a number within 10 minutes.
GAP_S = 480.0
LONGEST_HOLE_S = 1200.0  # the same, however high it was
_DOWN_AND_UP_MS = 10.0  # no aircraft gets to a runway, and away again, at a greater mean rate
SHORTEST_FLIGHT_M = 3000.0  # more than a vehicle's dash or an abandoned take-off covers

_TAXI_MS, _STOPPED_MS = 18.0, 15.0  # a leg begins above the one and ends below the other
_SLOWEST_FLIGHT_MS = 25.0
_ONLY_IN_FLIGHT_MS = 55.0  # or within seconds of it
_SPAN_S = 8.0  # over which speed is measured, so that noise does not pass for motion
_LAP_S = 80.0  # across a longer gap, a holding aircraft can come back to where it was
_PAUSE_S = 30.0  # a shorter stop is a fault of the track, or a stop-and-go
_CLIMBED_M = 40.0  # more than altitude wanders on a take-off roll
_ALOFT_M = 600.0  # more than any day's pressure explains

LEG = record(
    number=int,  # 0 between legs
    flying=bool,
    flown_m=float,
    first_z=float,
    x=float,  # these four are of the last fix
    y=float,
    z=float,
    time_s=float,
    flown_before=int,  # the last leg in which it flew, or 0; and when that ended
    stopped_s=float,
    stopped_aloft=bool,
)


@inner
def _recent_speed(motion: Records) -> tuple[float, float]:
    """Return the speed over the last few seconds, NaN if they are too few, and those seconds."""
    recent, state = motion.recent, motion.state
    for k in range(motion.kept - 1, max(motion.kept - len(recent), 0) - 1, -1):
        at = k % len(recent)
        dx, dy = state[X] - recent[at, 0], state[Y] - recent[at, 1]
        span_s = motion.time_s - recent[at, 2]
        if span_s >= _SPAN_S:
            return math.sqrt(dx * dx + dy * dy) / span_s, span_s
    return np.nan, 0.0


@inner
def spans_silence(leg: Records, time_s: float, z: float, elevation_m: float) -> bool:
    """Is a report at this time and altitude too soon for the aircraft to have turned round?"""
    longest_s = GAP_S
    for end_z in (leg.z, np.float64(z)):
        if leg.number and end_z > elevation_m:
            longest_s += (end_z - elevation_m) / _DOWN_AND_UP_MS
    return bool(abs(time_s - leg.time_s) <= min(longest_s, LONGEST_HOLE_S))


@inner
def extend_leg(
    leg: Records, motion: Records, clock: Records, grounded: bool, elevation_m: float
) -> None:
    """Take the fix that `motion` has just made."""
    state = motion.state
    pace, span_s = _recent_speed(motion)
    aloft = state[Z] > elevation_m + _ALOFT_M and not grounded
    slow = pace < (_STOPPED_MS if leg.number else _TAXI_MS) and not (aloft and span_s > _LAP_S)
    if leg.number and (slow or not spans_silence(leg, motion.time_s, state[Z], elevation_m)):
        if leg.flown_m >= SHORTEST_FLIGHT_M:
            leg.flown_before, leg.stopped_s = leg.number, leg.time_s
            leg.stopped_aloft = slow and aloft
        leg.number, leg.flying = 0, False
    # A stop in mid-air is a position that has stuck, or a hover.
    pause_s = LONGEST_HOLE_S if leg.stopped_aloft and aloft else _PAUSE_S
    paused = leg.flown_before and motion.time_s < leg.stopped_s + pause_s
    if leg.number == 0 and not slow and paused:
        leg.number, leg.flown_before, leg.flown_m = leg.flown_before, 0, SHORTEST_FLIGHT_M
    elif leg.number == 0 and not slow:
        clock.legs += 1
        leg.number, leg.flown_m, leg.first_z = clock.legs, 0.0, np.nan
    elif leg.number and pace > _SLOWEST_FLIGHT_MS:
        leg.flown_m += math.sqrt((state[X] - leg.x) ** 2 + (state[Y] - leg.y) ** 2)
    if leg.number:
        leg.first_z = state[Z] if math.isnan(leg.first_z) else leg.first_z
        speed = math.sqrt(state[VX] ** 2 + state[VY] ** 2) if math.isnan(pace) else pace
        risen = aloft or abs(state[Z] - leg.first_z) > _CLIMBED_M
        fast = speed > (_SLOWEST_FLIGHT_MS if risen else _ONLY_IN_FLIGHT_MS)
        leg.flying = (fast and not grounded) or leg.flown_m >= SHORTEST_FLIGHT_M
    leg.x, leg.y, leg.z, leg.time_s = state[X], state[Y], state[Z], motion.time_s
