"""Each aircraft's way through the terminal area, as points at even steps of time.

A trail gives a state its history, and is what later aircraft are compared with. The points of all
aircraft lie in one ring, chained by place and course so that recent traffic is found at once.
"""

import math
from typing import NamedTuple

import numpy as np

from tmaflow.airport import Airport
from tmaflow.flights.points import MARGIN_M
from tmaflow.flights.tracks import VX, VY, Tracks, X, Y, Z, rows_of
from tmaflow.intent import motion
from tmaflow.intent.motion import COASTED, FIX, MEASURED, RESTARTED
from tmaflow.intent.states import (
    AHEAD,
    AIRLINE,
    ENTRY_X,
    ENTRY_Y,
    FLOWN_X,
    FLOWN_Y,
    LEVELLED,
    MOTION,
    POINT,
    SPEED_GAIN,
    STATE,
    STEP_S,
    TURN_60,
    TURN_240,
    TURN_RATE,
)
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.kernels import inner, kernel

# Columns of `Trails.links`. Points and reports are numbered from the start of the stream. From
# SEEN on comes, for each horizon, the report with which the point's future became known.
LEG, EARLIER, SEEN = range(3)
NEVER = np.iinfo(np.int64).max
CHAINS = 8  # the nearest two cells in each of x, y and course

_CELL_M, _CELLS, _COURSES = 8000.0, 64, 6
FLYING_MS, _TAXIING_MS, _ALOFT_M = 55.0, 18.0, 600.0

# What is held for each aircraft: its last fix, its leg, and a ring of its latest points.
_COURSE, _SPEED, _TIME, _LEG, _BEGAN, _COUNT, _ENTRY_X, _ENTRY_Y, _RING = range(7, 16)
_KEPT = 16
_PAST_COURSE, _PAST_SPEED, _PAST_X, _PAST_Y, _PAST_POINT = range(_RING, _RING + 5 * _KEPT, _KEPT)
_MEMORY = _RING + 5 * _KEPT
_POINTS, _LEGS, _REPORTS = range(3)


class Steps(NamedTuple):
    """A row for each report."""

    states: Floats
    leg: Ints  # an unbroken stretch of flight in the area, numbered from 1; 0 if in none
    chains: Ints  # the latest point of each nearby cell, or -1
    number: Ints
    points: Ints  # how many there were before this report


class Trails:
    """Follows every aircraft. The ring holds the latest `capacity` points, a power of two."""

    def __init__(self, airport: Airport, radius_m: float, capacity: int) -> None:
        self.points = np.full((capacity, POINT), 0, np.float32)
        self.time_s = np.full(capacity, 0.0)
        self.links = np.full((capacity, SEEN + 3), 0, np.int64)
        self._area = np.array([radius_m, max(9000.0, 0.12 * radius_m), airport.elevation_m])
        self._cells = np.full((_CELLS, _CELLS, _COURSES), -1, np.int64)
        self._counts = np.zeros(3, np.int64)
        self._motion, self._held = np.zeros((0, motion.MEMORY)), np.zeros((0, _MEMORY))

    @property
    def point_count(self) -> int:
        return int(self._counts[_POINTS])

    @property
    def leg_count(self) -> int:
        return int(self._counts[_LEGS])

    def holds(self, point: Ints) -> Bools:
        """Return whether these points are still in the ring."""
        return point >= self.point_count - len(self.points)

    def of_legs(self, legs: Ints, since: int) -> Tracks:
        """Return the trails of these legs, none of which began before the point `since`."""
        rows = np.arange(since, self.point_count) % len(self.points)
        rows = rows[np.argsort(self.links[rows, LEG], kind="stable")]
        owner = self.links[rows, LEG]
        offsets, found = rows_of(owner.searchsorted(legs), owner.searchsorted(legs, "right"))
        return Tracks(offsets, self.time_s[rows[found]], self.points[rows[found], :MOTION])

    def extend(
        self, slot: Ints, new: Bools, time_s: Floats, reported: Floats, coasted: Bools, tags: Floats
    ) -> Steps:
        """Take reports in time order. `tags` are their AIRLINE, SIZE and PLACE."""
        if (more := int(slot.max(initial=0)) + 1 - len(self._held)) > 0:
            room = (0, max(more, len(self._held))), (0, 0)
            self._motion, self._held = np.pad(self._motion, room), np.pad(self._held, room)
        estimates = motion.estimate(self._motion, slot, new, time_s, reported, coasted)
        count = len(slot)
        steps = Steps(
            np.zeros((count, STATE), np.float32),
            np.zeros(count, np.int64),
            np.empty((count, CHAINS), np.int64),
            self._counts[_REPORTS] + np.arange(count),
            np.empty(count, np.int64),
        )
        steps.states[:, AIRLINE:] = tags
        ring = self.points, self.time_s, self.links, self._cells
        _extend(self._held, slot, new, time_s, estimates, self._area, self._counts, *ring, steps)
        return steps


@inner
def _past(held: Floats, column: int, step: float) -> float:
    step = min(max(step, 0.0), held[_COUNT] - 1)
    whole = int(step)
    before, after = held[column + whole % _KEPT], held[column + (whole + 1) % _KEPT]
    return float(before + (step - whole) * (after - before))


@inner
def _add_history(held: Floats, state: Floats, course: float, speed: float, step: float) -> None:
    state[ENTRY_X], state[ENTRY_Y] = held[_ENTRY_X], held[_ENTRY_Y]
    state[TURN_60] = course - _past(held, _PAST_COURSE, step - 60 / STEP_S)
    state[TURN_240] = course - _past(held, _PAST_COURSE, step - 240 / STEP_S)
    state[SPEED_GAIN] = speed - _past(held, _PAST_SPEED, step - 60 / STEP_S)
    state[FLOWN_X] = state[X] - _past(held, _PAST_X, step - 120 / STEP_S)
    state[FLOWN_Y] = state[Y] - _past(held, _PAST_Y, step - 120 / STEP_S)


@inner
def _cell(value: float, size: float, count: int, shift: float) -> int:
    return math.floor(value / size + shift) % count


@inner
def _between(held: Floats, state: Floats, point: Floats, share: float, span_s: float) -> None:
    """Interpolate since the last fix; along a curve, unless `span_s` is 0."""
    for k in range(STATE):
        point[k] = state[k]
    for k in range(TURN_RATE + 1):
        point[k] = held[k] + share * (state[k] - held[k])
    for k in range(2):
        if span_s > 0:
            chord = state[k] - held[k]
            leaving, coming = held[VX + k] * span_s - chord, state[VX + k] * span_s - chord
            point[k] += share * (1 - share) * ((1 - share) * leaving - share * coming)


@kernel
def _extend(
    memory: Floats,
    slot: Ints,
    new: Bools,
    time_s: Floats,
    estimates: Floats,
    area: Floats,
    counts: Ints,
    points: Floats,
    point_time_s: Floats,
    links: Ints,
    cells: Ints,
    steps: Steps,
) -> None:
    states, leg, chains, number, points_before = steps
    radius_m, top_m, elevation_m, size = area[0], area[1], area[2], len(points)
    for i in range(len(slot)):
        held, state, fix = memory[slot[i]], states[i], estimates[i, FIX]
        for k in range(FIX):
            state[k] = estimates[i, k]
        state[LEVELLED] = 1
        if math.isnan(state[Z]):
            state[Z], state[LEVELLED] = elevation_m, 0
        points_before[i] = counts[_POINTS]
        range_m, speed = math.hypot(state[X], state[Y]), float(math.hypot(state[VX], state[VY]))
        aloft = state[Z] > elevation_m + _ALOFT_M
        gone = not range_m <= radius_m + MARGIN_M or state[Z] > top_m + _ALOFT_M
        false_start = fix == RESTARTED and held[_COUNT] < 3
        if new[i] or gone or false_start or (speed < _TAXIING_MS and not aloft):
            held[_LEG] = 0
        course = float(math.atan2(state[VX], state[VY]))
        if held[_LEG] == 0:
            flying = speed > (_TAXIING_MS if aloft else FLYING_MS)
            if not (flying and range_m <= radius_m and state[Z] <= top_m):
                continue
            counts[_LEGS] += 1
            held[_LEG], held[_BEGAN], held[_COUNT] = counts[_LEGS], time_s[i], 0
            held[_ENTRY_X], held[_ENTRY_Y], held[_TIME] = state[X], state[Y], time_s[i] - 1
            for k in range(_MEMORY - _RING):
                held[_RING + k] = 0
            for k in range(TURN_RATE + 1):
                held[k] = state[k]
            held[_COURSE], held[_SPEED] = course, speed
        course -= 2 * np.pi * math.floor((course - held[_COURSE]) / (2 * np.pi) + 0.5)
        leg[i] = held[_LEG]
        for k in range(CHAINS):
            chains[i, k] = cells[
                _cell(float(state[X]), _CELL_M, _CELLS, k % 2 - 0.5),
                _cell(float(state[Y]), _CELL_M, _CELLS, k // 2 % 2 - 0.5),
                _cell(course, 2 * np.pi / _COURSES, _COURSES, k // 4 - 0.5),
            ]

        span_s = time_s[i] - held[_TIME]
        step = (time_s[i] - held[_BEGAN]) / STEP_S
        while held[_COUNT] <= step and (fix != COASTED or held[_COUNT] == 0):
            made, count = counts[_POINTS], int(held[_COUNT])
            row, at_s = made % size, held[_BEGAN] + count * STEP_S
            point, share = points[row], (at_s - held[_TIME]) / span_s
            _between(held, state, point, share, span_s if fix == MEASURED and count else 0.0)
            way = held[_COURSE] + share * (course - held[_COURSE])
            pace = held[_SPEED] + share * (speed - held[_SPEED])
            point[VX], point[VY] = pace * math.sin(way), pace * math.cos(way)
            at = count % _KEPT
            held[_PAST_COURSE + at], held[_PAST_SPEED + at] = way, pace
            held[_PAST_X + at], held[_PAST_Y + at] = point[X], point[Y]
            held[_PAST_POINT + at] = made
            held[_COUNT] += 1
            counts[_POINTS] += 1
            _add_history(held, point, way, pace, float(count))

            cell = (
                _cell(float(point[X]), _CELL_M, _CELLS, 0.0),
                _cell(float(point[Y]), _CELL_M, _CELLS, 0.0),
                _cell(way, 2 * np.pi / _COURSES, _COURSES, 0.0),
            )
            point_time_s[row], links[row, LEG], links[row, EARLIER] = at_s, leg[i], cells[cell]
            cells[cell] = made
            for h in range(3):  # this point is the future of three earlier ones
                links[row, SEEN + h] = NEVER
                back = count - 3 * (h + 1)
                earlier = int(held[_PAST_POINT + back % _KEPT])
                if back >= 0 and made - earlier < size:
                    earlier %= size
                    links[earlier, SEEN + h] = number[i]
                    for k in range(3):
                        points[earlier, AHEAD + 3 * h + k] = point[k] - points[earlier, k]
                    points[earlier, AHEAD + 3 * h + Z] *= points[earlier, LEVELLED]
        _add_history(held, state, course, speed, step)
        if fix != COASTED:
            for k in range(TURN_RATE + 1):
                held[k] = state[k]
            held[_COURSE], held[_SPEED], held[_TIME] = course, speed, time_s[i]
    counts[_REPORTS] += len(slot)
