"""Position and velocity from the reports so far, with what cannot be true set aside."""

import math

import numpy as np

from tmaflow.support.arrays import Floats, Ints, Records
from tmaflow.support.geometry import nearest_on_step
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracking.tracks import VX, VY, VZ, Tracks, X, Y, Z

# Further columns of an estimate, after X to VZ. Z is NaN until an altitude has been reported.
TURN_RATE, FIX = 6, 7
# What FIX says of the report. It was set aside as old news, or as a spike; or it was used, used
# with its own velocity, or begun afresh from.
STALE, SPIKE, PLACED, MEASURED, RESTARTED = range(-1, 4)

# Beyond any civil aircraft. The slack is for position noise and late time stamps.
TOP_SPEED_MS, POSITION_SLACK_M = 400.0, 1000.0

# Time constants: long enough to quiet a radar's noise, and short beside a 30 s turn.
_VELOCITY_S, _TURN_S, _CLIMB_S = 4.0, 6.0, 12.0
# The path's velocity gains weight with time. After about 1 s it is used, after 3 s it narrows the
# gate, and after 6 s it may belie a reported one.
_USABLE_WEIGHT, _GATING_WEIGHT, _TRUSTED_WEIGHT = 0.2, 0.5, 0.8
_AHEAD = 0.8  # the cosine of 37°, within which a report lies on the way that the aircraft flies
_LONGEST_COAST_S = 30.0
_MOST_MISSES = 3
# The gate: noise, doubt about the time, a change of speed by a quarter, and a turn at half a g.
_NOISE_M, _TIME_DOUBT_S, _SPEED_CHANGE, _TURN_MS2 = 250.0, 2.0, 0.25, 5.0
# A reported velocity may differ from the path's by a wind shift and the lag of a turn.
_VELOCITY_DOUBT_MS, _LAG_MS2 = 60.0, 3.0
# Altitude may stray by a few garbled steps of 100 ft, and by the start of an emergency descent.
_LEVEL_NOISE_M, _DIVE_MS = 150.0, 30.0
_LOWEST_M, _HIGHEST_M = -1000.0, 25_000.0
# An echo is a report of a place already passed, as from a receiver whose clock is late.
_ECHO_S, _ECHO_M, _JITTER_M = 60.0, 150.0, 50.0
_RECENT, _RECENT_STEP_S = 24, 3.0

MOTION = np.dtype(
    [
        ("state", "f8", TURN_RATE + 1),
        ("recent", "f8", (_RECENT, 3)),  # a ring of x, y and time
        *((name, "f8") for name in ("time_s", "path_vx", "path_vy", "path_weight", "leads")),
        *((name, "f8") for name in ("level_s", "level_weight")),
        *((name, "i8") for name in ("kept", "misses", "level_misses")),
    ]
)


@inner
def reachable_m(elapsed_s: float) -> float:
    """Return how far apart two reports of one aircraft can be."""
    return TOP_SPEED_MS * elapsed_s + POSITION_SLACK_M


@inner
def forget(held: Records) -> None:
    for k in range(TURN_RATE + 1):
        held.state[k] = 0
    held.time_s = held.level_s = -np.inf
    held.state[Z], held.kept, held.level_misses, held.leads = np.nan, 0, 0, 0


@inner
def _gain(elapsed_s: float, constant_s: float) -> float:
    return 1.0 - math.exp(-elapsed_s / constant_s)


@inner
def _level(held: Records, time_s: float, z_m: float, climb_ms: float) -> None:
    state, elapsed_s = held.state, time_s - held.level_s
    spike = abs(z_m - state[Z] - state[VZ] * elapsed_s) > _LEVEL_NOISE_M + _DIVE_MS * elapsed_s
    if spike and held.level_misses < _MOST_MISSES:
        held.level_misses += 1
        return
    if spike or math.isnan(state[Z]):
        # Not every source has a vertical rate, so it serves only until altitudes give one.
        state[VZ], held.level_weight = climb_ms if abs(climb_ms) < _DIVE_MS else 0.0, 0.1
    else:
        gain = _gain(elapsed_s, _CLIMB_S)
        held.level_weight += gain * (1 - held.level_weight)
        state[VZ] += gain / held.level_weight * ((z_m - state[Z]) / elapsed_s - state[VZ])
    state[Z], held.level_s, held.level_misses = z_m, time_s, 0


@inner
def _echoes(held: Records, time_s: float, x: float, y: float) -> bool:
    """Is this place on the path of the last minute, and nearer to that than to its end?"""
    ax, ay = held.state[X], held.state[Y]
    from_end_m = math.hypot(x - ax, y - ay)
    for k in range(held.kept - 1, max(held.kept - _RECENT, 0) - 1, -1):
        bx, by = held.recent[k % _RECENT, 0], held.recent[k % _RECENT, 1]
        off_m = math.sqrt(nearest_on_step(x - ax, y - ay, bx - ax, by - ay)[0])
        if off_m < min(_ECHO_M, from_end_m / 2) and from_end_m > _JITTER_M:
            return True
        if time_s - held.recent[k % _RECENT, 2] > _ECHO_S:
            break
        ax, ay = bx, by
    return False


@inner
def _judge(held: Records, time_s: float, x: float, y: float) -> int:
    """Return STALE, SPIKE, PLACED or RESTARTED."""
    state, elapsed_s = held.state, time_s - held.time_s
    east_m, north_m = x - state[X], y - state[Y]
    step_m, speed = math.sqrt(east_m**2 + north_m**2), math.sqrt(state[VX] ** 2 + state[VY] ** 2)
    missed_m = math.sqrt(
        (east_m - state[VX] * elapsed_s) ** 2 + (north_m - state[VY] * elapsed_s) ** 2
    )
    if missed_m > step_m / 2 and elapsed_s < _ECHO_S and _echoes(held, time_s, x, y):
        return STALE
    reach_m = _NOISE_M + speed * (_TIME_DOUBT_S + _SPEED_CHANGE * elapsed_s)
    reach_m += _TURN_MS2 / 2 * elapsed_s**2
    if held.path_weight < _GATING_WEIGHT:
        reach_m += TOP_SPEED_MS * elapsed_s
    if missed_m <= min(reach_m, reachable_m(2 * elapsed_s)):
        return PLACED
    if elapsed_s > _LONGEST_COAST_S and step_m <= reachable_m(elapsed_s):  # time for any turn
        return PLACED
    # Of two receivers the one whose clock is early is followed, since the other then only echoes.
    ahead = east_m * state[VX] + north_m * state[VY] > _AHEAD * step_m * speed
    held.leads += ahead and step_m < _ECHO_S * speed
    held.misses += 1
    return RESTARTED if max(held.misses, held.leads) > _MOST_MISSES else SPIKE


@inner
def _place(held: Records, time_s: float, report: Floats, fix: int) -> int:
    state, elapsed_s = held.state, time_s - held.time_s
    if fix == RESTARTED:
        held.path_vx = held.path_vy = held.path_weight = held.leads = state[TURN_RATE] = 0.0
        held.kept = 0
    else:
        gain = _gain(elapsed_s, _VELOCITY_S)
        held.path_weight += gain * (1 - held.path_weight)
        gain /= held.path_weight
        held.path_vx += gain * ((report[X] - state[X]) / elapsed_s - held.path_vx)
        held.path_vy += gain * ((report[Y] - state[Y]) / elapsed_s - held.path_vy)
        held.leads *= max(1 - elapsed_s / _ECHO_S, 0.0)
    vx, vy = (held.path_vx, held.path_vy) if held.path_weight > _USABLE_WEIGHT else (0.0, 0.0)
    # A reported velocity has no lag, and is taken unless the positions belie it.
    doubt_ms = (
        _VELOCITY_DOUBT_MS + _LAG_MS2 * elapsed_s
        if held.path_weight > _TRUSTED_WEIGHT
        else TOP_SPEED_MS
    )
    if (report[VX] - vx) ** 2 + (report[VY] - vy) ** 2 < doubt_ms**2:
        vx, vy, fix = float(report[VX]), float(report[VY]), max(fix, MEASURED)
    if fix != RESTARTED:
        turned = math.atan2(vx * state[VY] - vy * state[VX], vx * state[VX] + vy * state[VY])
        rate = turned / elapsed_s if state[VX] or state[VY] else 0.0
        state[TURN_RATE] += _gain(elapsed_s, _TURN_S) * (rate - state[TURN_RATE])
    state[X], state[Y], state[VX], state[VY] = report[X], report[Y], vx, vy
    held.time_s, held.misses = time_s, 0
    if held.kept == 0 or time_s - held.recent[(held.kept - 1) % _RECENT, 2] >= _RECENT_STEP_S:
        recent = held.recent[held.kept % _RECENT]
        recent[0], recent[1], recent[2] = report[X], report[Y], time_s
        held.kept += 1
    return fix


@inner
def update(
    held: Records, time_s: float, report: Floats, coasted: bool, grounded: bool, out: Floats
) -> None:
    """Take a report that is later than the last, and write the estimate at its time to `out`."""
    state = held.state
    # A source that has lost an aircraft may repeat its last place for minutes.
    repeated = report[X] == state[X] and report[Y] == state[Y] and not grounded
    if held.kept == 0:
        fix = RESTARTED
    elif coasted or repeated:
        fix = STALE
    else:
        fix = _judge(held, time_s, float(report[X]), float(report[Y]))
    echo = fix == STALE and not (coasted or repeated)
    out[FIX] = _place(held, time_s, report, fix) if fix >= PLACED else fix
    if _LOWEST_M < report[Z] < _HIGHEST_M and not echo and time_s != held.level_s:
        _level(held, time_s, float(report[Z]), float(report[VZ]))
    for k in range(FIX):
        out[k] = state[k]
    coast_s = min(time_s - held.time_s, _LONGEST_COAST_S)
    out[X] += state[VX] * coast_s
    out[Y] += state[VY] * coast_s
    out[Z] += state[VZ] * min(time_s - held.level_s, _LONGEST_COAST_S)


def estimate(tracks: Tracks) -> Floats:
    """Return the state at each point of whole tracks, as the tracker would have had it then."""
    states = np.empty((len(tracks.time_s), FIX + 1), np.float32)
    _estimate(*tracks, np.zeros(1, MOTION), states)
    return states


@kernel
def _estimate(offsets: Ints, time_s: Floats, state: Floats, held: Records, out: Floats) -> None:
    for flight in range(len(offsets) - 1):
        forget(held[0])
        for i in range(offsets[flight], offsets[flight + 1]):
            update(held[0], time_s[i], state[i], math.isnan(state[i, X]), False, out[i])
