"""Position and velocity from the reports so far, with what cannot be true set aside."""

import math

import numpy as np

from tmaflow.support.arrays import Floats, Records, record
from tmaflow.support.geometry import nearest_on_step
from tmaflow.support.kernels import inner
from tmaflow.tracking.gate import HOLE_S, TOP_CLIMB_MS, TOP_SPEED_MS, climbable_m, reachable_m
from tmaflow.tracking.plots import COASTED, GROUNDED
from tmaflow.tracking.updates import Fix
from tmaflow.tracks import TURN_RATE, VX, VY, VZ, X, Y, Z

# Time constants: long enough to quiet a radar's noise, and short beside a 30 s turn.
_VELOCITY_S, _TURN_S, _CLIMB_S = 4.0, 6.0, 12.0
# The path's velocity gains weight with time. After about 1 s it is used, after 3 s it narrows the
# gate, and after 6 s it may belie a reported one.
_USABLE_WEIGHT, _GATING_WEIGHT, _TRUSTED_WEIGHT = 0.2, 0.5, 0.8
_AHEAD = 0.8  # the cosine of 37°, within which a report lies on the way that the aircraft flies
_LONGEST_COAST_S = 30.0
_MOST_MISSES = 3
# The gate: noise, doubt about the time, a change of speed by a quarter, and a turn at half a g.
_NOISE_M, _TIME_ERROR_S, _SPEED_CHANGE, _TURN_MS2 = 250.0, 2.0, 0.25, 5.0
# A reported velocity may differ from the path's by a wind shift and the lag of a turn.
_VELOCITY_ERROR_MS, _LAG_MS2 = 60.0, 3.0
_LOWEST_M, _HIGHEST_M = -1000.0, 25_000.0
# An echo is a report of a place already passed, as from a receiver whose clock is late.
_ECHO_S, _ECHO_M, _JITTER_M = 60.0, 150.0, 50.0
_RECENT, _RECENT_STEP_S = 24, 3.0
# A ground flag is stuck if the aircraft is this fast, and its altitude has moved by this much.
_AIRBORNE_MS, _AIRBORNE_M = 40.0, 60.0

FILTER = record(
    state=(float, TURN_RATE + 1),
    recent=(float, (_RECENT, 3)),  # a ring of x, y and time
    kept=int,  # how many have been put into it
    time_s=float,  # of the last position used
    path_vx=float,  # the velocity that positions show, and the weight behind that
    path_vy=float,
    path_weight=float,
    misses=int,  # positions in a row outside the gate
    leads=float,  # those lately that lay ahead, as from a receiver whose clock is early
    altitude_s=float,  # these three are the same for altitude
    climb_weight=float,
    altitude_misses=int,
    flagged_z=float,  # the first and the last altitude of a fast run under the ground flag
    last_flagged_z=float,
    stuck=bool,
)


@inner
def reset_filter(track: Records) -> None:
    for k in range(TURN_RATE + 1):
        track.state[k] = 0
    track.time_s = track.altitude_s = -np.inf
    track.state[Z], track.kept, track.altitude_misses, track.leads = np.nan, 0, 0, 0
    track.last_flagged_z, track.stuck = np.nan, False


@inner
def _gain(elapsed_s: float, constant_s: float) -> float:
    return 1.0 - math.exp(-elapsed_s / constant_s)


@inner
def _update_altitude(track: Records, time_s: float, z_m: float, climb_ms: float) -> None:
    state, elapsed_s = track.state, time_s - track.altitude_s
    spike = abs(z_m - state[Z] - state[VZ] * elapsed_s) > climbable_m(elapsed_s)
    if spike and track.altitude_misses < _MOST_MISSES:
        track.altitude_misses += 1
        return
    if spike or math.isnan(state[Z]):
        # Not every source has a vertical rate, so it serves only until altitudes give one.
        state[VZ], track.climb_weight = climb_ms if abs(climb_ms) < TOP_CLIMB_MS else 0.0, 0.1
    else:
        gain = _gain(elapsed_s, _CLIMB_S)
        track.climb_weight += gain * (1 - track.climb_weight)
        state[VZ] += gain / track.climb_weight * ((z_m - state[Z]) / elapsed_s - state[VZ])
    state[Z], track.altitude_s, track.altitude_misses = z_m, time_s, 0


@inner
def _is_echo(track: Records, time_s: float, x: float, y: float) -> bool:
    """Is this place on the path of the last minute, and nearer to that than to its end?"""
    ax, ay = track.state[X], track.state[Y]
    from_end_m = math.hypot(x - ax, y - ay)
    for k in range(track.kept - 1, max(track.kept - _RECENT, 0) - 1, -1):
        bx, by = track.recent[k % _RECENT, 0], track.recent[k % _RECENT, 1]
        off_m = math.sqrt(nearest_on_step(x - ax, y - ay, bx - ax, by - ay)[0])
        if off_m < min(_ECHO_M, from_end_m / 2) and from_end_m > _JITTER_M:
            return True
        if time_s - track.recent[k % _RECENT, 2] > _ECHO_S:
            break
        ax, ay = bx, by
    return False


@inner
def _gate(track: Records, time_s: float, x: float, y: float) -> Fix:
    """Return the `Fix` that a position deserves."""
    state, elapsed_s = track.state, time_s - track.time_s
    east_m, north_m = x - state[X], y - state[Y]
    step_m, speed = math.sqrt(east_m**2 + north_m**2), math.sqrt(state[VX] ** 2 + state[VY] ** 2)
    missed_m = math.sqrt(
        (east_m - state[VX] * elapsed_s) ** 2 + (north_m - state[VY] * elapsed_s) ** 2
    )
    if missed_m > step_m / 2 and elapsed_s < _ECHO_S and _is_echo(track, time_s, x, y):
        return Fix.STALE
    reach_m = _NOISE_M + speed * (_TIME_ERROR_S + _SPEED_CHANGE * elapsed_s)
    reach_m += _TURN_MS2 / 2 * elapsed_s**2
    if track.path_weight < _GATING_WEIGHT:
        reach_m += TOP_SPEED_MS * elapsed_s
    if missed_m <= min(reach_m, reachable_m(2 * elapsed_s)):
        return Fix.PLACED
    if elapsed_s > _LONGEST_COAST_S and step_m <= reachable_m(elapsed_s):  # time for any turn
        return Fix.PLACED
    # Of two receivers the one whose clock is early is followed, since the other then only echoes.
    ahead = east_m * state[VX] + north_m * state[VY] > _AHEAD * step_m * speed
    track.leads += ahead and step_m < _ECHO_S * speed
    track.misses += 1
    return Fix.RESTARTED if max(track.misses, track.leads) > _MOST_MISSES else Fix.SPIKE


@inner
def _update_position(track: Records, time_s: float, report: Floats, fix: int) -> None:
    state, elapsed_s = track.state, time_s - track.time_s
    if fix == Fix.RESTARTED:
        track.path_vx = track.path_vy = track.path_weight = track.leads = state[TURN_RATE] = 0.0
        track.kept = 0
    else:
        gain = _gain(elapsed_s, _VELOCITY_S)
        track.path_weight += gain * (1 - track.path_weight)
        gain /= track.path_weight
        track.path_vx += gain * ((report[X] - state[X]) / elapsed_s - track.path_vx)
        track.path_vy += gain * ((report[Y] - state[Y]) / elapsed_s - track.path_vy)
        track.leads *= max(1 - elapsed_s / _ECHO_S, 0.0)
    vx, vy = (track.path_vx, track.path_vy) if track.path_weight > _USABLE_WEIGHT else (0.0, 0.0)
    # A reported velocity has no lag, and is taken unless the positions belie it.
    trusted = track.path_weight > _TRUSTED_WEIGHT
    tolerance_ms = _VELOCITY_ERROR_MS + _LAG_MS2 * elapsed_s if trusted else TOP_SPEED_MS
    if (report[VX] - vx) ** 2 + (report[VY] - vy) ** 2 < tolerance_ms**2:
        vx, vy = float(report[VX]), float(report[VY])
    if fix != Fix.RESTARTED:
        turned = math.atan2(vx * state[VY] - vy * state[VX], vx * state[VX] + vy * state[VY])
        rate = turned / elapsed_s if state[VX] or state[VY] else 0.0
        state[TURN_RATE] += _gain(elapsed_s, _TURN_S) * (rate - state[TURN_RATE])
    state[X], state[Y], state[VX], state[VY] = report[X], report[Y], vx, vy
    track.time_s, track.misses = time_s, 0
    if track.kept == 0 or time_s - track.recent[(track.kept - 1) % _RECENT, 2] >= _RECENT_STEP_S:
        recent = track.recent[track.kept % _RECENT]
        recent[0], recent[1], recent[2] = report[X], report[Y], time_s
        track.kept += 1


@inner
def _weigh_ground_flag(track: Records, update: Records) -> None:
    """Drop either the flag or the altitude: on the ground, sources send zero, nothing, or the
    last flight's cruising level."""
    z_m, elapsed_s = update.reported[Z], min(update.time_s - track.time_s, HOLE_S)
    fast = math.hypot(track.state[VX], track.state[VY]) > _AIRBORNE_MS
    steady = fast and abs(z_m - track.last_flagged_z) <= TOP_CLIMB_MS * elapsed_s
    track.flagged_z, track.last_flagged_z = track.flagged_z if steady else z_m, z_m
    track.stuck = fast and (track.stuck or abs(z_m - track.flagged_z) > _AIRBORNE_M)
    if track.stuck:
        update.marks -= GROUNDED
    else:
        update.reported[Z] = np.nan


@inner
def filter_report(track: Records, update: Records) -> None:
    """Take a report that is later than the last, and fill in its `fix` and `state`."""
    state, time_s, report, out = track.state, update.time_s, update.reported, update.state
    if update.marks & GROUNDED:
        _weigh_ground_flag(track, update)
    else:
        track.last_flagged_z, track.stuck = np.nan, False
    coasted, grounded = update.marks & COASTED > 0, update.marks & GROUNDED > 0
    # A source that has lost an aircraft may repeat its last place for minutes.
    repeated = report[X] == state[X] and report[Y] == state[Y] and not grounded
    if track.kept == 0:
        fix = Fix.RESTARTED
    elif coasted or repeated:
        fix = Fix.STALE
    else:
        fix = _gate(track, time_s, float(report[X]), float(report[Y]))
    echo = fix == Fix.STALE and not (coasted or repeated)
    update.fix = fix
    if fix >= Fix.PLACED:
        _update_position(track, time_s, report, fix)
    if _LOWEST_M < report[Z] < _HIGHEST_M and not echo and time_s != track.altitude_s:
        _update_altitude(track, time_s, float(report[Z]), float(report[VZ]))
    for k in range(TURN_RATE + 1):
        out[k] = state[k]
    coast_s = min(time_s - track.time_s, _LONGEST_COAST_S)
    out[X] += state[VX] * coast_s
    out[Y] += state[VY] * coast_s
    out[Z] += state[VZ] * min(time_s - track.altitude_s, _LONGEST_COAST_S)
