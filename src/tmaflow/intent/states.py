"""What is known of an aircraft at a report, and the bearings in which directions are counted."""

import math
from typing import NamedTuple, Self

import numpy as np

from tmaflow.support.arrays import Bools, Floats, Ints, Records, with_room
from tmaflow.support.compass import signed_deg
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracking.tracks import VX, VY, VZ, X, Y, Z

HORIZONS_S = (60, 120, 180)
HORIZONS = len(HORIZONS_S)
COVERAGE = 0.9  # the share of outcomes that a radius or an interval is to hold

METRES_PER_MS = 50.0  # a difference in velocity counts as the distance that it makes in 50 s
FLIGHTS_AT_ONCE = 1 << 15  # far more than ever begin while one is still in the area

# A report is kept as a point of its flight if the last one kept is this old: about every 20 s.
LEAST_STEP_S = 19.0

# Columns of a state, after X to VZ. Turns are in radians to the right, and speeds in m/s.
TURN_RATE = 6
MOTION = 7  # up to here, a state is the tracker's
ENTRY_X, ENTRY_Y = 7, 8
TURN, LONG_TURN, SPEED_GAIN, FLOWN_X, FLOWN_Y = range(9, 14)  # over the last minutes
LEVELLED = 14  # 0 if no altitude is known, and Z is the airport's
AIRLINE, SIZE, PLACE = range(15, 18)  # numbers that stand for these attributes; 0 if unknown
STATE = 18

SECTORS = 72

# A turn onto base takes a minute, a downwind leg two, and a lap of a hold four.
_TURN_S, _FLOWN_S, _LONG_TURN_S = 60.0, 120.0, 240.0
_REMEMBERED = math.ceil(_LONG_TURN_S / LEAST_STEP_S) + 2

_TIME, _COURSE, _SPEED, _X, _Y = range(5)
_HISTORY = np.dtype(
    [
        ("flight", "i8"),
        ("count", "i8"),
        ("course", "f8"),  # not wrapped, so that a full circle counts as a turn
        ("entry", "f8", 2),
        ("points", "f8", (_REMEMBERED, 5)),
    ]
)


class Situation(NamedTuple):
    """What was known at each of some reports of aircraft in flight."""

    time_s: Floats
    flight: Ints  # a number that no other flight of the stream has
    movement: Ints
    states: Floats
    runway: Ints  # a row of the beliefs that `RunwayBelief.follow` gives
    chains: Ints  # where the search of recent traffic begins
    points: Ints  # how many points of recent traffic came before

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
        self._held = np.zeros(0, _HISTORY)

    def extend(
        self, slot: Ints, flight: Ints, time_s: Floats, motion: Floats
    ) -> tuple[Floats, Bools]:
        """Return each report's state, without attributes, and whether it is kept as a point.

        A `slot` holds one `flight` at a time. Flights are numbered from 1.
        """
        self._held = with_room(self._held, slot)
        states, kept = np.zeros((len(slot), STATE), np.float32), np.zeros(len(slot), bool)
        states[:, :MOTION] = motion
        _extend(self._held, slot, flight, time_s, self._elevation_m, states, kept)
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
        held, state = memory[slot[i]], states[i]
        if math.isnan(state[Z]):
            state[Z], state[VZ] = elevation_m, 0
        else:
            state[LEVELLED] = 1
        if held.flight != flight[i]:
            held.flight, held.count, held.course = flight[i], 0, 0.0
            held.entry[X], held.entry[Y] = state[X], state[Y]
        turned = math.atan2(state[VX], state[VY]) - held.course
        held.course += (turned + np.pi) % (2 * np.pi) - np.pi
        now[_TIME], now[_COURSE], now[_X], now[_Y] = time_s[i], held.course, state[X], state[Y]
        now[_SPEED] = math.hypot(state[VX], state[VY])

        points, count = held.points, held.count
        state[ENTRY_X], state[ENTRY_Y] = held.entry[X], held.entry[Y]
        state[TURN] = _change(points, count, now, _COURSE, _TURN_S)
        state[LONG_TURN] = _change(points, count, now, _COURSE, _LONG_TURN_S)
        state[SPEED_GAIN] = _change(points, count, now, _SPEED, _TURN_S)
        state[FLOWN_X] = _change(points, count, now, _X, _FLOWN_S)
        state[FLOWN_Y] = _change(points, count, now, _Y, _FLOWN_S)
        if count == 0 or time_s[i] - points[(count - 1) % _REMEMBERED, _TIME] >= LEAST_STEP_S:
            for k in range(5):
                points[count % _REMEMBERED, k] = now[k]
            held.count, kept[i] = count + 1, True


def sector(direction_deg: Floats) -> Ints:
    """Return the sector of the compass in which each direction lies."""
    return np.asarray(np.rint(direction_deg * SECTORS / 360).astype(np.int64) % SECTORS)


def sector_spread(width_deg: float) -> Floats:
    """Return how much a direction in one sector says of each other: 1 for its own, heavy-tailed."""
    apart = np.arange(SECTORS)[:, None] - np.arange(SECTORS)
    angle_deg = signed_deg(apart * 360 / SECTORS)
    return np.asarray((1 + (angle_deg / width_deg) ** 2 / 3) ** -2, np.float32)


def mean_direction(weights: Floats) -> Floats:
    """Return east and north of the mean of unit vectors, given a row of weights by sector."""
    angle = np.arange(SECTORS) * 2 * np.pi / SECTORS
    # Not a matrix product, whose last digit depends on how many rows are asked at once.
    sums = [(weights * part.astype(np.float32)).sum(-1) for part in (np.sin(angle), np.cos(angle))]
    return np.asarray(np.stack(sums, axis=-1) / (weights.sum(-1, keepdims=True) + 1e-9))
