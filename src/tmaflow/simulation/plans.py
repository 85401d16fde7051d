"""What each flight is told to do: its path, with vectors and directs, and its profile."""

import cmath
import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from random import Random
from typing import Any

from tmaflow.simulation.airspace import (
    COVERAGE_NM,
    DEPARTURES,
    DIRECTIONS,
    HALF_RUNWAY_NM,
    LEFT_HAND_HOLDS,
    RUNWAYS,
    WAYPOINTS,
)
from tmaflow.simulation.scenario import Scenario
from tmaflow.simulation.schedule import AIRCRAFT, Aircraft

Flight = Mapping[str, Any]  # a row of the schedule
Knot = tuple[float, float, float]  # NM along the path, ft above the airport, kt indicated

_GLIDE_FT_PER_NM = 318.0  # 3 degrees
_TOUCHDOWN_NM = HALF_RUNWAY_NM - 0.16  # before the middle of the runway
_ROLL_NM = 0.8
_AIRWAYS = ((12, 0.2), (-27, 1.3), (58, 0.1), (-75, 2.4), (90, 0.9))  # NM abeam, angle


@dataclass
class Plan:
    """A path of places, and heights and speeds along it. A hold is at the path's second place."""

    path: list[complex]
    profile: list[Knot]
    runway: str | None = None
    label: str | None = None
    branches: str | None = None
    laps: int = 0
    hold_leg_s: float = 0.0
    hold_side: int = -1  # to the right
    go_arounds: int = 0
    stray: bool = False


def plan(flight: Flight, scenario: Scenario, rng: Random) -> Plan:
    """Return the plan of a scheduled flight."""
    aircraft = AIRCRAFT[flight["typecode"]]
    if flight["movement"] == "other":
        return _overflight(aircraft, rng)
    stray = rng.random() < scenario.stray_share
    if flight["movement"] == "departure":
        return _departure(flight, aircraft, stray, rng)
    return _arrival(flight, aircraft, stray, scenario, rng)


def _length(path: list[complex]) -> float:
    return sum(abs(b - a) for a, b in pairwise(path))


def _unit(vector: complex) -> complex:
    return vector / abs(vector)


def _scatter(spread_nm: float, rng: Random) -> complex:
    return complex(rng.gauss(0, spread_nm), rng.gauss(0, spread_nm))


def _runway(direction: str, northern: bool) -> str:
    return direction + ("L" if northern == (direction == "07") else "R")


def _wandering(rng: Random) -> list[complex]:
    """Return a path outwards that follows no route, as around weather or for a survey."""
    angle, swing = rng.uniform(0, math.tau), rng.choice((-1, 1))
    path = []
    for radius_nm in (rng.uniform(14, 22), rng.uniform(26, 36), COVERAGE_NM):
        path.append(cmath.rect(radius_nm, angle))
        angle += swing * rng.uniform(0.5, 1.1)
        swing *= rng.choice((-1, 1))
    return path


def _departure(flight: Flight, aircraft: Aircraft, stray: bool, rng: Random) -> Plan:
    direction, gate = flight["direction"], flight["gate"]
    sign, runway = DIRECTIONS[direction], _runway(direction, rng.random() < 0.08)
    path = [complex(sign * along, RUNWAYS[runway]) for along in (-HALF_RUNWAY_NM, 3)]
    if stray:
        path += _wandering(rng)
        return Plan(path, _climb(aircraft, rng), runway, stray=True)

    route = next(route for route in DEPARTURES[direction] if route[-1] == gate)
    vectored = rng.random() < 0.5
    for name in route[:-1]:
        place = WAYPOINTS[name]
        if vectored:  # turned early or late, on a heading that only roughly follows the route
            slack_nm = min(abs(place), 20) / 20
            place += _unit(place - path[-1]) * rng.uniform(-2.5, 1.5) * slack_nm
            place += _scatter(slack_nm**2, rng)
        path.append(place + _scatter(0.06, rng))
    leaving = WAYPOINTS[gate]
    if vectored or rng.random() < 0.3:  # sent direct to somewhere far beyond the exit
        path.append(path[-1] + (leaving - path[-1]) * rng.uniform(0.12, 0.3))
        leaving *= cmath.rect(1, rng.uniform(-0.2, 0.2))
    path.append(leaving + _scatter(0.1, rng))
    label, branches = f"DEP {direction} {gate}", "/".join((direction, *route))
    return Plan(path, _climb(aircraft, rng), runway, label, branches)


def _climb(aircraft: Aircraft, rng: Random) -> list[Knot]:
    gradient = aircraft.climb_ft_per_nm * rng.uniform(0.8, 1.2)
    lift_off_kt, fastest_kt = aircraft.approach_kt + 15, aircraft.fastest_kt + rng.gauss(0, 10)
    limit_kt = min(fastest_kt, rng.uniform(235, 255))
    along = rng.uniform(0.8, 1.2)
    profile: list[Knot] = [(0, 0, 70), (along, 0, lift_off_kt)]
    # Height, speed, how steeply it gets there, and the chance of being kept level there.
    for height, speed, steepness, kept in (
        (2000, lift_off_kt + 10, 1.5, 0),
        (rng.choice((4600, 5600, 6600)), min(limit_kt, 225), 0.9, 0.15),
        (9600, limit_kt, 1.0, 0.12),
        (12000, fastest_kt, 0.55, 0),
        (rng.choice((18600, 22600, 27600, 30600)), fastest_kt, 0.7, 1),
    ):
        along += (height - profile[-1][1]) / (gradient * steepness)
        profile.append((along, height, speed))
        if rng.random() < kept:
            along += rng.uniform(3, 10)
            profile.append((along, height, speed))
    return profile


def _arrival(
    flight: Flight, aircraft: Aircraft, stray: bool, scenario: Scenario, rng: Random
) -> Plan:
    direction, gate, congestion = flight["direction"], flight["gate"], flight["congestion"]
    sign, fix = DIRECTIONS[direction], WAYPOINTS[gate]
    holding = not stray and rng.random() < scenario.hold_share * 3 * congestion**2
    entry = _unit(fix) * COVERAGE_NM * cmath.rect(1, rng.gauss(0, 0.004))
    if stray:
        path = _wandering(rng)[::-1]
    elif holding or rng.random() < 0.45:
        path = [entry, fix + _scatter(0.08, rng)]
    else:  # handed over on a direct, and taken off the route before the fix
        entry *= cmath.rect(1, rng.uniform(-0.17, 0.17))
        path = [entry, fix + (entry - fix) * rng.uniform(0, 0.8) + _scatter(1.0, rng)]
    side = math.copysign(1, path[-1].imag)
    runway = _runway(direction, rng.random() < (0.95 if side > 0 else 0.7))
    final_nm = 8.5 + 9 * congestion * rng.random() + rng.expovariate(0.7)
    circuit = _circuit(path[-1], sign, side, RUNWAYS[runway], final_nm, rng)
    if rng.random() < 0.35 * congestion:  # a dog-leg, to lose a minute or two
        leg = circuit[0] - path[-1]
        path.append(path[-1] + leg * complex(rng.uniform(0.4, 0.6), rng.uniform(-0.4, 0.4)))
    path += circuit
    touchdown = complex(-sign * _TOUCHDOWN_NM, RUNWAYS[runway])
    result = Plan(path, _descent(_length([*path, touchdown]), aircraft, rng), runway, stray=stray)

    if rng.random() < scenario.go_around_share:
        _go_around(result, touchdown, sign, aircraft, rng)
    result.path.append(touchdown + sign * _ROLL_NM)
    result.profile.append((result.profile[-1][0] + _ROLL_NM, 0, 30))
    if holding:
        result.laps = rng.choice((1, 1, 1, 2, 2, 3))
        result.hold_leg_s = rng.choice((30, 60, 60, 90)) * rng.uniform(0.85, 1.15)
        result.hold_side = 1 if gate in LEFT_HAND_HOLDS else -1
    if not stray:
        result.label, result.branches = f"ARR {gate} {direction}", f"{gate}/{direction}"
    return result


def _circuit(
    start: complex, sign: int, side: float, centre_nm: float, final_nm: float, rng: Random
) -> list[complex]:
    """Return the way onto final approach: by a downwind leg, unless it comes from that end."""
    along = sign * start.real
    if along < -final_nm - 4:
        corners = [(-final_nm - 3, rng.uniform(2, 5))]
    else:
        abeam_nm = rng.gauss(6, 0.35)
        corners = [(-final_nm - 1.5, abeam_nm), (-final_nm - 2, 1.5)]
        if along > -final_nm + 6:
            joins = min(along - 6, 6) - (rng.uniform(0, 13) if rng.random() < 0.5 else 0)
            corners.insert(0, (max(joins, -final_nm + 2), abeam_nm))
    return [complex(sign * u, centre_nm + side * v) for u, v in [*corners, (-final_nm, 0)]]


def _descent(length_nm: float, aircraft: Aircraft, rng: Random) -> list[Knot]:
    """Return the profile down to a touchdown `length_nm` along the path. It is built backwards."""
    gradient = rng.uniform(270, 370)
    approach_kt, fastest_kt = aircraft.approach_kt + rng.gauss(0, 4), aircraft.fastest_kt
    along = length_nm - 4
    profile: list[Knot] = [
        (length_nm, 0, approach_kt),
        (along, 4 * _GLIDE_FT_PER_NM, approach_kt + 5),
    ]
    for height, speed, slope, kept in (
        (rng.choice((2600, 3600)), rng.uniform(170, 190), _GLIDE_FT_PER_NM, 0.6),
        (rng.choice((5600, 6600, 7600)), rng.uniform(205, 230), gradient, 0.3),
        (rng.choice((9600, 10600)), rng.uniform(235, 250), gradient, 0.25),
        (rng.choice((14600, 18600, 22600)), rng.uniform(255, 290), gradient, 1),
    ):
        along -= (height - profile[-1][1]) / slope
        profile.append((along, height, min(speed, fastest_kt)))
        if rng.random() < kept:
            along -= rng.uniform(1.5, 8)
            profile.append((along, height, min(speed + 8, fastest_kt)))
    return profile[::-1]


def _go_around(
    arrival: Plan, touchdown: complex, sign: int, aircraft: Aircraft, rng: Random
) -> None:
    """Break the approach off at 50 to 1,200 ft, climb ahead, and come round for another."""
    short_nm, top_ft = rng.uniform(0.15, 3.8), rng.choice((2600, 3600))
    first_nm, _, approach_kt = arrival.profile.pop()
    side = rng.choice((-1, 1))
    ahead = touchdown + sign * rng.uniform(4, 8)
    crosswind = ahead + complex(0, side * 6)
    again = _circuit(crosswind, sign, side, touchdown.imag, rng.uniform(9, 14), rng)
    arrival.path += [ahead, crosswind, *again]
    length_nm = _length([*arrival.path, touchdown])
    circuit_kt = min(aircraft.fastest_kt, rng.uniform(185, 210))
    arrival.profile += [
        (first_nm - short_nm, short_nm * _GLIDE_FT_PER_NM, approach_kt),
        (first_nm - short_nm + rng.uniform(3, 5), top_ft, circuit_kt - 15),
        (first_nm + 10, top_ft, circuit_kt),
        (length_nm - top_ft / _GLIDE_FT_PER_NM, top_ft, 175),
        (length_nm - 4, 4 * _GLIDE_FT_PER_NM, approach_kt + 5),
        (length_nm, 0, approach_kt),
    ]
    arrival.go_arounds += 1


def _overflight(aircraft: Aircraft, rng: Random) -> Plan:
    if rng.random() < 0.1:  # low, between other places, sometimes right across the airport
        abeam_nm, angle = rng.uniform(-30, 30), rng.uniform(0, math.pi)
        height_ft, reach_nm = 1000 * rng.randint(4, 12), 45
    else:
        abeam_nm, angle = rng.choice(_AIRWAYS)
        height_ft, reach_nm = 1000 * rng.randint(28, 39), 60
    course = cmath.rect(1, angle + rng.gauss(0, 0.03))
    middle = course * 1j * (abeam_nm + rng.gauss(0, 1.5))
    onward = course * reach_nm * rng.choice((-1, 1))
    path = [middle - onward, middle, middle + onward * cmath.rect(1, rng.gauss(0, 0.1))]
    speed_kt = min(aircraft.fastest_kt, 275) + rng.gauss(0, 8)
    return Plan(path, [(0, height_ft, speed_kt), (2 * reach_nm, height_ft, speed_kt)])
