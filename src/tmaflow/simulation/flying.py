"""Plans to true tracks: a point mass in a wind, with limits on bank, climb and acceleration."""

import math

import numpy as np
import polars as pl

from tmaflow.simulation.airspace import DIRECTIONS, TO_PLANE
from tmaflow.simulation.plans import Plan
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.kernels import inner, kernel
from tmaflow.units import FT, KT, NM

LONGEST_FLIGHT_S = 5400.0

_STEP_S = 2.0  # at most
_BANK_ACCELERATION = 9.81 * math.tan(math.radians(25))
_RATE_ONE = math.radians(3)
_TRUE_AIRSPEED_PER_M = 0.017 / (1000 * FT)  # gained over the indicated one, with height
_HOLDING_SPEED = 225 * KT
_STACK_STEP_M = 1000 * FT
_LOOK_AHEAD_S = 22.0  # a pilot off the line aims at a point this far along it
_RESPONSE_S = 6.0


def fly(plans: list[Plan], flights: pl.DataFrame, interval_s: float) -> tuple[Ints, Floats, Floats]:
    """Return offsets, a state every `interval_s` with heights above the airport, and time held."""
    places = np.array([place for plan in plans for place in plan.path]) * TO_PLANE
    knots = np.array([knot for plan in plans for knot in plan.profile]) * (NM, FT, KT)
    sign = flights["direction"].replace_strict(DIRECTIONS).to_numpy()
    headwind, crosswind = flights["headwind_kt"].to_numpy(), flights["crosswind_kt"].to_numpy()
    wind = (-sign * headwind + 1j * crosswind) * KT * TO_PLANE / NM
    shear = flights["westerly_kt_per_1000ft"].to_numpy() * KT / (1000 * FT)

    most = int(LONGEST_FLIGHT_S / interval_s)
    state = np.empty((len(plans) * most, 6), np.float32)  # memory left unwritten costs nothing
    offsets, hold_s = np.zeros(len(plans) + 1, np.int64), np.zeros(len(plans))
    place = knot = 0
    for i, plan in enumerate(plans):
        count, hold_s[i] = _fly(
            places[place : place + len(plan.path)],
            knots[knot : knot + len(plan.profile)],
            *(plan.laps, float(plan.hold_leg_s), plan.hold_side),
            *(wind[i], shear[i], float(interval_s)),
            state[offsets[i] : offsets[i] + most],
        )
        offsets[i + 1] = offsets[i] + count
        place, knot = place + len(plan.path), knot + len(plan.profile)
    return offsets, state[: offsets[-1]], hold_s


@inner
def _within(value: float, least: float, most: float) -> float:
    return least if value < least else most if value > most else value


@inner
def _profile_at(knots: Floats, along: float) -> tuple[float, float]:
    k = 1
    while k < len(knots) - 1 and knots[k, 0] < along:
        k += 1
    share = _within((along - knots[k - 1, 0]) / (knots[k, 0] - knots[k - 1, 0]), 0.0, 1.0)
    height = knots[k - 1, 1] + share * (knots[k, 1] - knots[k - 1, 1])
    return height, knots[k - 1, 2] + share * (knots[k, 2] - knots[k - 1, 2])


@inner
def _angle(start: complex, end: complex) -> float:
    """Return the turn to the left from one direction to another."""
    turn = end * start.conjugate()
    return math.atan2(turn.imag, turn.real)


@kernel
def _fly(
    path: Floats,
    knots: Floats,
    laps: int,
    hold_leg_s: float,
    hold_side: int,
    surface_wind: complex,
    shear: float,
    interval_s: float,
    state: Floats,
) -> tuple[int, float]:
    """Fly one plan into `state`. Positions, directions and velocities are complex numbers."""
    steps = math.ceil(interval_s / _STEP_S)
    dt = interval_s / steps
    leg, leg_length = 1, abs(path[1] - path[0])
    course = (path[1] - path[0]) * (1 / leg_length)
    place, heading = path[0], course
    height, speed = _profile_at(knots, 0.0)
    height += laps * _STACK_STEP_M
    speed *= 1 + _TRUE_AIRSPEED_PER_M * height
    along = legs_flown = climb = held_s = 0.0
    lap_s = -1.0  # time into the present lap of the hold, while there is one
    for step in range(len(state) * steps):
        wind = (surface_wind + shear * height) * _within(0.3 + height / 300, 0.0, 1.0)
        velocity = heading * speed + wind
        if step % steps == 0:
            row = step // steps
            state[row, 0], state[row, 1], state[row, 2] = place.real, place.imag, height
            state[row, 3], state[row, 4], state[row, 5] = velocity.real, velocity.imag, climb
        groundspeed = math.sqrt(velocity.real**2 + velocity.imag**2)
        rate = _within(_BANK_ACCELERATION / speed, 0.0, _RATE_ONE)
        ahead = (path[leg] - place) * course.conjugate()  # along the leg, and to its left

        half_turn_s = math.pi / rate
        outbound = 0 <= lap_s < 1.8 * half_turn_s + hold_leg_s
        if not outbound:
            if leg == 1 and (laps > 0 or lap_s >= 0):
                if ahead.real <= 0:  # over the fix: round again, or leave
                    lap_s = 0.0 if laps > 0 else -1.0
                    laps -= 1
            elif leg == len(path) - 1:
                if ahead.real <= 0:
                    return step // steps + 1, held_s
            elif ahead.real < 4 * groundspeed / rate:
                onward = path[leg + 1] - path[leg]
                corner = _within(abs(_angle(course, onward)), 0.0, 2.0)
                if ahead.real <= groundspeed / rate * math.tan(corner / 2):  # a fly-by turn
                    legs_flown += leg_length
                    leg, leg_length = leg + 1, abs(onward)
                    course = onward * (1 / leg_length)
                    ahead = (path[leg] - place) * course.conjugate()

        if outbound:
            straight = half_turn_s <= lap_s < half_turn_s + hold_leg_s
            turn = 0.0 if straight else hold_side * rate
        else:
            aim = course * complex(groundspeed * _LOOK_AHEAD_S, ahead.imag)
            turn = _within(_angle(velocity, aim) / 4, -rate, rate)
        if lap_s >= 0:
            lap_s += dt
            held_s += dt
        else:  # progress catches up smoothly with the corners that turns have cut
            behind = legs_flown + leg_length - ahead.real - along
            along += dt * groundspeed * (1 + _within(behind / 3000, -0.5, 0.35))

        wanted_height, wanted_speed = _profile_at(knots, along + groundspeed * _RESPONSE_S)
        if laps > 0 or lap_s >= 0:
            wanted_height += laps * _STACK_STEP_M
            wanted_speed = _within(wanted_speed, 0.0, _HOLDING_SPEED)
        wanted_speed *= 1 + _TRUE_AIRSPEED_PER_M * height
        wanted_climb = _within((wanted_height - height) / _RESPONSE_S, -13.0, 20.0)
        climb += _within(wanted_climb - climb, -dt, dt)
        thrust = 2.0 if height < 15 else 0.6
        speed += dt * _within((wanted_speed - speed) / _RESPONSE_S, -thrust, thrust)
        height = _within(height + climb * dt, 0.0, math.inf)
        turned = heading * complex(math.cos(turn * dt), math.sin(turn * dt))
        place += ((heading + turned) * (speed / 2) + wind) * dt
        heading = turned
    return len(state), held_s
