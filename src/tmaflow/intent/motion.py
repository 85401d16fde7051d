"""Position and velocity from the reports so far, with spikes and stale positions set aside."""

import math

import numpy as np

from tmaflow.flights.tracks import VX, VY, VZ, X, Y, Z
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.kernels import inner, kernel

# Further columns of an estimate, after X to VZ. Z is NaN until an altitude has been reported.
TURN_RATE, FIX = 6, 7
# What FIX says of the report: set aside, used, used with its own velocity, or begun afresh from.
COASTED, PLACED, MEASURED, RESTARTED = range(4)

_TIME, _PATH_VX, _PATH_VY, _PATH_WEIGHT, _MISSES = range(7, 12)
_LEVEL_TIME, _LEVEL_WEIGHT, _LEVEL_MISSES, _STARTED = range(12, 16)
MEMORY = 16

# Time constants: long enough to quiet a radar's noise, and short beside a 30 s turn.
_VELOCITY_S, _TURN_S, _CLIMB_S = 4.0, 6.0, 12.0
_LONGEST_COAST_S = 30.0
_MOST_MISSES = 3
_TOP_SPEED_MS = 400.0


@inner
def _gain(elapsed_s: float, constant_s: float) -> float:
    return 1.0 - math.exp(-elapsed_s / constant_s)


@inner
def _level(held: Floats, time_s: float, z_m: float, climb_ms: float) -> None:
    elapsed_s = time_s - held[_LEVEL_TIME]
    spike = abs(z_m - held[Z] - held[VZ] * elapsed_s) > 150 + 30 * elapsed_s
    if spike and held[_LEVEL_MISSES] < _MOST_MISSES:
        held[_LEVEL_MISSES] += 1
        return
    if spike or math.isnan(held[Z]):
        # Not every source has a vertical rate, so it serves only until altitudes give one.
        held[VZ], held[_LEVEL_WEIGHT] = climb_ms if abs(climb_ms) < 40 else 0.0, 0.1
    else:
        gain = _gain(elapsed_s, _CLIMB_S)
        held[_LEVEL_WEIGHT] += gain * (1 - held[_LEVEL_WEIGHT])
        held[VZ] += gain / held[_LEVEL_WEIGHT] * ((z_m - held[Z]) / elapsed_s - held[VZ])
    held[Z], held[_LEVEL_TIME], held[_LEVEL_MISSES] = z_m, time_s, 0


@inner
def _place(held: Floats, time_s: float, report: Floats, coasted: bool) -> int:
    elapsed_s = time_s - held[_TIME]
    east_m, north_m = report[X] - held[X], report[Y] - held[Y]
    speed = math.hypot(held[VX], held[VY])
    # Noise, two seconds of doubt about the time, a change of speed, and a turn at half a g.
    reach_m = 250 + speed * (2 + elapsed_s / 4) + 2.5 * elapsed_s**2
    if held[_PATH_WEIGHT] < 0.5:
        reach_m += _TOP_SPEED_MS * elapsed_s
    missed_m = math.hypot(east_m - held[VX] * elapsed_s, north_m - held[VY] * elapsed_s)
    spike = not missed_m <= min(reach_m, 1000 + 2 * _TOP_SPEED_MS * elapsed_s)
    if elapsed_s > _LONGEST_COAST_S:  # time for any turn, and too long to coast on a doubt
        spike = spike and not math.hypot(east_m, north_m) <= _TOP_SPEED_MS * elapsed_s
    if held[_STARTED] > 0:
        if elapsed_s <= _LONGEST_COAST_S and (coasted or (east_m == 0 and north_m == 0)):
            return COASTED
        if spike and held[_MISSES] < _MOST_MISSES:
            held[_MISSES] += 1
            return COASTED

    fix = PLACED
    if spike or held[_STARTED] == 0:
        fix = RESTARTED
        held[_PATH_VX] = held[_PATH_VY] = held[_PATH_WEIGHT] = held[TURN_RATE] = 0.0
    else:
        gain = _gain(elapsed_s, _VELOCITY_S)
        held[_PATH_WEIGHT] += gain * (1 - held[_PATH_WEIGHT])
        held[_PATH_VX] += gain / held[_PATH_WEIGHT] * (east_m / elapsed_s - held[_PATH_VX])
        held[_PATH_VY] += gain / held[_PATH_WEIGHT] * (north_m / elapsed_s - held[_PATH_VY])
    traced = held[_PATH_WEIGHT] > 0.2
    vx, vy = (held[_PATH_VX], held[_PATH_VY]) if traced else (0.0, 0.0)
    # A reported velocity has no lag, and is taken unless the positions belie it.
    doubt_ms = 60 + 3 * elapsed_s if held[_PATH_WEIGHT] > 0.8 else _TOP_SPEED_MS
    if math.hypot(report[VX] - vx, report[VY] - vy) < doubt_ms:
        vx, vy = float(report[VX]), float(report[VY])
        fix = max(fix, MEASURED)
    if fix != RESTARTED:
        turned = math.atan2(vx * held[VY] - vy * held[VX], vx * held[VX] + vy * held[VY])
        rate = turned / elapsed_s if speed > 0 else 0.0
        held[TURN_RATE] += _gain(elapsed_s, _TURN_S) * (rate - held[TURN_RATE])
    held[X], held[Y], held[VX], held[VY] = report[X], report[Y], vx, vy
    held[_TIME], held[_MISSES], held[_STARTED] = time_s, 0, 1
    return fix


@kernel
def estimate(
    memory: Floats, slot: Ints, new: Bools, time_s: Floats, reported: Floats, coasted: Bools
) -> Floats:
    """Return the state at each report. `memory` has `MEMORY` columns for each aircraft."""
    states = np.empty((len(slot), FIX + 1), np.float32)
    for i in range(len(slot)):
        held = memory[slot[i]]
        if new[i]:
            for k in range(MEMORY):
                held[k] = 0
            held[Z] = np.nan
        states[i, FIX] = _place(held, time_s[i], reported[i], coasted[i])
        if -1000 < reported[i, Z] < 25_000:
            _level(held, time_s[i], float(reported[i, Z]), float(reported[i, VZ]))
        for k in range(FIX):
            states[i, k] = held[k]
        states[i, X] += held[VX] * (time_s[i] - held[_TIME])
        states[i, Y] += held[VY] * (time_s[i] - held[_TIME])
        states[i, Z] += held[VZ] * min(time_s[i] - held[_LEVEL_TIME], _LONGEST_COAST_S)
    return states
