"""What is known of an aircraft at a report."""

import math
from typing import NamedTuple, Self

import numpy as np

from tmaflow.flights.movements import LEAST_STEP_S
from tmaflow.support.arrays import Bools, Floats, Ints, Records, record, with_room
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracks import TURN_RATE, VX, VY, VZ, X, Y, Z

HORIZONS_S = (60, 120, 180)
HORIZONS = len(HORIZONS_S)
COVERAGE = 0.9  # the share of outcomes that a radius or an interval is to hold

METRES_PER_MS = 50.0  # a difference in velocity counts as the distance that it makes in 50 s


# Columns of a state, after X to TURN_RATE. Turns are in radians to the right, and speeds in m/s.
MOTION = TURN_RATE + 1  # up to here, a state is the tracker's
ENTRY_X, ENTRY_Y = 7, 8
TURN, LONG_TURN, SPEED_GAIN, FLOWN_X, FLOWN_Y = range(9, 14)  # over the last minutes
HAS_ALTITUDE = 14  # 0 if no altitude is known, and Z is the airport's
AIRLINE, SIZE, PLACE = range(15, 18)  # numbers that stand for these attributes; 0 if unknown
STATE = 18


# A turn onto base takes a minute, a downwind leg two, and a lap of a hold four.
_TURN_S, _FLOWN_S, _LONG_TURN_S = 60.0, 120.0, 240.0
_REMEMBERED = math.ceil(_LONG_TURN_S / LEAST_STEP_S) + 2

_TIME, _COURSE, _SPEED, _X, _Y = range(5)
_HISTORY = record(
    flight=int,
    count=int,
    course=float,  # not wrapped, so that a full circle counts as a turn
    entry=(float, 2),
    points=(float, (_REMEMBERED, 5)),
)


class Situation(NamedTuple):
    """What was known at each of some reports of aircraft in flight."""

    time_s: Floats
    flight: Ints  # a number that no other flight of the stream has
    movement: Ints
    states: Floats
    runway: Ints  # a row of the beliefs that `runway_beliefs` gives
    chains: Ints  # where the search of recent traffic begins
    points: Ints  # how many points of recent traffic came before

    @classmethod
    def of(cls, time_s: Floats, flight: Ints, movement: Ints, states: Floats, runway: Ints) -> Self:
        """Return a situation short of the recent traffic."""
        return cls(time_s, flight, movement, states, runway, flight, flight)

    def take(self, rows: Ints | slice) -> Self:
        """Return some of the reports."""
        if isinstance(rows, slice):
            return type(self)._make(column[rows] for column in self)
        return type(self)._make(column.take(rows, 0) for column in self)


class Histories:
    """Adds to each aircraft's motion how it came there.

    Args:
        elevation_m: The airport's, which stands in for an altitude that is not known.
    """

    def __init__(self, elevation_m: float) -> None:
        self._elevation_m = float(elevation_m)
        self._histories = np.zeros(0, _HISTORY)

    def extend(
        self, slot: Ints, flight: Ints, time_s: Floats, motion: Floats
    ) -> tuple[Floats, Bools]:
        """Return each report's state, without attributes, and whether it is kept as a point.

        A `slot` holds one `flight` at a time. Flights are numbered from 1.
        """
        self._histories = with_room(self._histories, slot)
        states, kept = np.zeros((len(slot), STATE), np.float32), np.zeros(len(slot), bool)
        states[:, :MOTION] = motion
        _extend(self._histories, slot, flight, time_s, self._elevation_m, states, kept)
        return states, kept


@inner
def _change(points: Floats, count: int, now: Floats, column: int, span_s: float) -> float:
    """Return by how much a value has grown in the last `span_s`, or since the first point."""
    then_s, later_s, later = now[_TIME] - span_s, now[_TIME], now[column]
    for back in range(count - 1, max(count - _REMEMBERED, 0) - 1, -1):
        time_s, value = points[back % _REMEMBERED, _TIME], points[back % _REMEMBERED, column]
        if time_s <= then_s:
            later += (value - later) * (later_s - then_s) / (later_s - time_s)
            break
        later_s, later = time_s, value
    return float(now[column] - later)


@kernel
def _extend(
    memory: Records,
    slot: Ints,
    flight: Ints,
    time_s: Floats,
    elevation_m: float,
    states: Floats,
    kept: Bools,
) -> None:
    now = np.empty(5)
    for i in range(len(slot)):
        history, state = memory[slot[i]], states[i]
        if math.isnan(state[Z]):
            state[Z], state[VZ] = elevation_m, 0
        else:
            state[HAS_ALTITUDE] = 1
        if history.flight != flight[i]:
            history.flight, history.count, history.course = flight[i], 0, 0.0
            history.entry[X], history.entry[Y] = state[X], state[Y]
        turned = math.atan2(state[VX], state[VY]) - history.course
        history.course += (turned + np.pi) % (2 * np.pi) - np.pi
        now[_TIME], now[_COURSE], now[_X], now[_Y] = time_s[i], history.course, state[X], state[Y]
        now[_SPEED] = math.hypot(state[VX], state[VY])

        points, count = history.points, history.count
        state[ENTRY_X], state[ENTRY_Y] = history.entry[X], history.entry[Y]
        state[TURN] = _change(points, count, now, _COURSE, _TURN_S)
        state[LONG_TURN] = _change(points, count, now, _COURSE, _LONG_TURN_S)
        state[SPEED_GAIN] = _change(points, count, now, _SPEED, _TURN_S)
        state[FLOWN_X] = _change(points, count, now, _X, _FLOWN_S)
        state[FLOWN_Y] = _change(points, count, now, _Y, _FLOWN_S)
        if count == 0 or time_s[i] - points[(count - 1) % _REMEMBERED, _TIME] >= LEAST_STEP_S:
            for k in range(5):
                points[count % _REMEMBERED, k] = now[k]
            history.count, kept[i] = count + 1, True


def in_own_axes(states: Floats, moved_m: Floats) -> Floats:
    """Return movements in x, y and z, by state and horizon, as km ahead, right and up."""
    vx, vy = states[:, VX, None], states[:, VY, None]
    speed = np.maximum(np.sqrt(vx * vx + vy * vy), 1)
    east, north = vx / speed, vy / speed
    dx, dy, dz = np.moveaxis(moved_m, 2, 0) / 1000
    return np.stack([dx * east + dy * north, dx * north - dy * east, dz], axis=2)
