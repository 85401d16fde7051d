"""Analogues: past points like the present one, each set beside it with its known future."""

import math
from collections.abc import Iterator

import numpy as np

from tmaflow.intent import states as st
from tmaflow.intent.attributes import Gates
from tmaflow.intent.library import FROM_LIBRARY, LEAF, LEAVES, Library
from tmaflow.intent.recent import FROM_RECENT, RecentTraffic
from tmaflow.intent.states import HORIZONS, HORIZONS_S, Situation
from tmaflow.support.arrays import Floats, Ints, Records, record
from tmaflow.support.compass import mean_direction
from tmaflow.support.kernels import kernel, vector_kernel
from tmaflow.tracks import TURN_RATE, VX, VY, VZ, X, Y, Z

ANALOGUES = FROM_LIBRARY + FROM_RECENT
TASK = 2048  # reports given to a thread at a time
BLOCK = 128  # reports compared at a time, which then stay in the processor's cache

# A gap is the analogue's value less the aircraft's. Each has a unit that makes it about as
# important as the others, from which training starts.
_GAP_UNITS = {
    "along": 3000.0,  # m, ahead of the aircraft
    "across": 1500.0,  # m, to its right
    "bearing": 0.1,  # radians, as seen from the airport
    "height": 700.0,  # m
    "faster": 30.0,  # m/s, along the aircraft's course
    "drift": 15.0,  # m/s, across it
    "climb": 10.0,  # m/s
    "rate": 0.02,  # radians a second
    "turn": 0.6,  # radians
    "long turn": 3.0,  # radians
    "gain": 50.0,  # m/s
    "flown": 15_000.0,  # m
}
GAPS, CLUES = len(_GAP_UNITS), 9
ALONG, ACROSS, BEARING, HEIGHT, FASTER, DRIFT, CLIMB, RATE, TURN, LONG_TURN, GAIN, FLOWN = range(12)
# A clue is larger the more it speaks for the analogue.
ENTRY, GATE, RUNWAY, RECENT, AGE, HOUR, AIRLINE, SIZE, PLACE = range(CLUES)
EXCLUDED = -1000.0

# One report beside its analogues, with those of the library first.
COMPARISON = record(
    state=("f4", (st.STATE, ANALOGUES)),
    ahead=("f4", (HORIZONS, 3, ANALOGUES)),  # how the analogue moved on, in x, y and z
    known=("f4", (HORIZONS, ANALOGUES)),  # 1 if that has been seen yet
    future=("f4", (HORIZONS, 3, ANALOGUES)),  # the same for the aircraft: ahead, right, up
    gaps=("f4", (GAPS, ANALOGUES)),
    clues=("f4", (CLUES, ANALOGUES)),
    prior=("f4", ANALOGUES),  # the log of the weight before anything is compared
    distance=("f4", ANALOGUES),  # squared and scaled, so that 1 is the edge of the usual
    flight=("i4", FROM_LIBRARY),
)

_F = np.float32
_U = np.uint64  # an unsigned index spares the test for counting from the end
_PER_UNIT = 1 / np.array([*_GAP_UNITS.values()], _F)
_OTHER_RUNWAY = 0.05  # the belief that is left for a runway which nobody has used lately
_RARE_RUNWAY = 0.02  # a runway's flights are not weighted up as if its share were below this
_NEWEST_S, _USUAL_AGE_S = _F(60), _F(1800)
_PLACE_M = 4000.0  # about how far away analogues lie
_AIRFIELD_M = _F(3000)  # nearer than this, a bearing from the airport means little

# How far apart two aircraft on one route may be. Traffic fans out with distance from the runway.
_ASIDE_M, _ASIDE_PER_M, _ABOVE_M, _ABOVE_PER_M = _F(4000), _F(1 / 5), _F(1200), _F(1 / 30)
_FASTER_MS, _DRIFT_MS, _CLIMB_MS = _F(70), _F(150), _F(25)

# How an analogue's future becomes the aircraft's.
_LONGEST_SLIDE_S = _F(30)  # half the longest step between points
_OWN_PACE = _F(0.8)  # the part of a difference in speed that lasts
_SLOW_MS = _F(20)  # added to both speeds, so that their ratio holds on the runway
_CONVERGING = _F(0.13)  # the part of a sideways gap that closes
_KEEPS_COURSE_S = (75 * (1 - np.exp(-np.array(HORIZONS_S) / 75))).astype(_F)  # it fades in 75 s
_LEGS_S = np.diff(HORIZONS_S, prepend=0).astype(_F)


class AnalogueFinder:
    """Finds and compares analogues.

    Args:
        library: Past flights.
        recent: The stream's own traffic.
        beliefs: The table of runways to which the situations point.
        gates: What attributes say, in the rows that `blocks` is given.
    """

    def __init__(
        self, library: Library, recent: RecentTraffic, beliefs: Floats, gates: Gates
    ) -> None:
        self._library, self._recent, self._gates = library, recent, gates
        self._directions = mean_direction(beliefs)
        flights = library.runway_flights
        shares = flights / np.maximum(flights.max(axis=1, keepdims=True), 1)
        odds = beliefs[:, None] / (shares + _RARE_RUNWAY) + _OTHER_RUNWAY
        self._runways = np.log(odds / odds.max(axis=2, keepdims=True), dtype=_F)

    def blocks(self, now: Situation, gate_row: Ints) -> Iterator[tuple[slice, Records]]:
        """Yield rows and their comparisons, which the next block overwrites."""
        library, (evidence, expected, is_informed) = self._library, self._gates
        gates = Gates(evidence, expected[gate_row], is_informed[gate_row])
        old = library.search(now.states, now.movement, gates, self._directions[now.runway])
        new = self._recent.search(now)
        hours = library.time_of_day.evidence[library.time_of_day.hours(now.time_s)]
        block = np.empty(min(BLOCK, len(gate_row)), COMPARISON)
        for start in range(0, len(gate_row), BLOCK):
            rows = slice(start, min(start + BLOCK, len(gate_row)))
            aircraft, pairs = now.take(rows), block[: rows.stop - start]
            clues = (
                evidence.take(gate_row[rows], 0),
                self._runways[aircraft.runway, aircraft.movement],
            )
            _copy_points(_as_words(library.leaves), old[rows], _as_words(pairs))
            _gather_library(library.leaves, library.flights, old[rows], *clues, hours[rows], pairs)
            _gather_recent(self._recent.points, new[rows], aircraft.time_s, aircraft.points, pairs)
            _compare(aircraft.states, float(library.radius_m), pairs)
            yield rows, pairs


def by_place(now: Situation) -> Ints:
    """Return an order in which reports share analogues, which then stay in the cache."""
    east, north = ((now.states[:, k] // _PLACE_M).astype(np.int16) for k in (X, Y))
    return np.lexsort((north, east, now.movement.astype(np.int8)))


def _as_words(records: Records) -> Ints:
    return np.asarray(records.view(np.uint64).reshape(len(records), -1))


@kernel
def _copy_points(leaves: Ints, found: Ints, pairs: Ints) -> None:
    """Copy `state` and `ahead`, with which both kinds of record begin, two numbers to a word."""
    one, two, three = _U(1), _U(2), _U(3)
    for i in range(len(found)):
        for n in range(LEAVES):
            leaf = leaves[_U(found[i, n])]
            for k in range(st.STATE + 3 * HORIZONS):
                at, to = _U(k * LEAF // 2), _U((k * ANALOGUES + n * LEAF) // 2)
                # Read all and then write all, which compiles to one vector move.
                a, b, c, d = leaf[at], leaf[at + one], leaf[at + two], leaf[at + three]
                pairs[i, to], pairs[i, to + one] = a, b
                pairs[i, to + two], pairs[i, to + three] = c, d


@vector_kernel
def _gather_library(
    leaves: Records,
    flights: Records,
    found: Ints,
    gates: Floats,
    runways: Floats,
    hours: Floats,
    pairs: Records,
) -> None:
    """`gates` and `runways` have, for each report, the evidence by sector, and `hours` by flow."""
    for i in range(len(found)):
        pair = pairs[i]
        for n in range(LEAVES):
            leaf = leaves[_U(found[i, n])]
            for p in range(LEAF):
                pair.flight[_U(LEAF * n + p)] = leaf.flight[p]
        for j in range(FROM_LIBRARY):
            flight = flights[pair.flight[j]]
            pair.clues[GATE, j] = gates[i, flight.gate]
            pair.clues[RUNWAY, j] = runways[i, flight.runway]
            pair.clues[HOUR, j] = hours[i, flight.flow]
            pair.clues[RECENT, j] = pair.clues[AGE, j] = 0
            pair.prior[j] = EXCLUDED if pair.flight[j] < 0 else flight.log_weight
            for h in range(HORIZONS):
                pair.known[h, j] = 1


@kernel
def _gather_recent(
    points: Records, found: Ints, time_s: Floats, before: Ints, pairs: Records
) -> None:
    for i in range(len(found)):
        pair = pairs[i]
        for n in range(FROM_RECENT):
            j, absent = _U(FROM_LIBRARY + n), found[i, n] < 0
            point = points[_U(max(found[i, n], 0))]
            for k in range(st.STATE):
                pair.state[k, j] = _F(0) if absent else point.state[k]
            age_s = _NEWEST_S if absent else _F(max(time_s[i] - point.time_s, _NEWEST_S))
            pair.clues[GATE, j] = pair.clues[RUNWAY, j] = pair.clues[HOUR, j] = 0
            pair.clues[RECENT, j], pair.clues[AGE, j] = 1, math.log(age_s / _USUAL_AGE_S)
            pair.prior[j] = EXCLUDED if absent else 0
            for h in range(HORIZONS):  # what a later report of the batch has shown is not yet known
                known = not absent and point.shown_by[h] < before[i]
                pair.known[h, j] = known
                for k in range(3):
                    pair.ahead[h, k, j] = point.ahead[h, k] if known else _F(0)


@vector_kernel
def _compare(states: Floats, radius_m: float, pairs: Records) -> None:
    """Fill in the gaps, the other clues and the futures."""
    aircraft = np.empty(st.STATE, _F)  # a copy, which the compiler knows that nothing else changes
    for i in range(len(states)):
        for k in range(st.STATE):
            aircraft[k] = states[i, k]
        pair = pairs[i]
        past, gaps, ahead, future = pair.state, pair.gaps, pair.ahead, pair.future
        speed = _F(math.sqrt(aircraft[VX] * aircraft[VX] + aircraft[VY] * aircraft[VY] + _F(1)))
        east, north = aircraft[VX] / speed, aircraft[VY] / speed
        range_m = _F(math.sqrt(aircraft[X] * aircraft[X] + aircraft[Y] * aircraft[Y]))
        aside_m, above_m = _ASIDE_M + range_m * _ASIDE_PER_M, _ABOVE_M + range_m * _ABOVE_PER_M
        for j in range(ANALOGUES):
            dx, dy, vx, vy = (
                past[X, j] - aircraft[X],
                past[Y, j] - aircraft[Y],
                past[VX, j],
                past[VY, j],
            )
            along_m, across_m = dx * east + dy * north, dx * north - dy * east
            faster, drift = vx * east + vy * north - speed, vx * north - vy * east
            has_altitude = aircraft[st.HAS_ALTITUDE] * past[st.HAS_ALTITUDE, j]
            higher_m, climb = (
                (past[Z, j] - aircraft[Z]) * has_altitude,
                (past[VZ, j] - aircraft[VZ]) * has_altitude,
            )
            gaps[ALONG, j], gaps[ACROSS, j] = along_m, across_m
            gaps[BEARING, j] = across_m / (range_m + _AIRFIELD_M)
            gaps[FASTER, j], gaps[DRIFT, j] = faster, drift
            gaps[HEIGHT, j], gaps[CLIMB, j] = higher_m, climb
            gaps[RATE, j] = past[TURN_RATE, j] - aircraft[TURN_RATE]
            gaps[TURN, j] = past[st.TURN, j] - aircraft[st.TURN]
            gaps[LONG_TURN, j] = past[st.LONG_TURN, j] - aircraft[st.LONG_TURN]
            gaps[GAIN, j] = past[st.SPEED_GAIN, j] - aircraft[st.SPEED_GAIN]
            pair.distance[j] = (
                (dx * dx + dy * dy) / (aside_m * aside_m)
                + higher_m * higher_m / (above_m * above_m)
                + faster * faster / (_FASTER_MS * _FASTER_MS)
                + drift * drift / (_DRIFT_MS * _DRIFT_MS)
                + climb * climb / (_CLIMB_MS * _CLIMB_MS)
            )
            dx, dy = (
                past[st.FLOWN_X, j] - aircraft[st.FLOWN_X],
                past[st.FLOWN_Y, j] - aircraft[st.FLOWN_Y],
            )
            gaps[FLOWN, j] = math.sqrt(dx * dx + dy * dy)
            dx, dy = (
                past[st.ENTRY_X, j] - aircraft[st.ENTRY_X],
                past[st.ENTRY_Y, j] - aircraft[st.ENTRY_Y],
            )
            apart_m = math.sqrt(dx * dx + dy * dy)
            pair.clues[ENTRY, j] = -apart_m / (apart_m + _F(radius_m / 4))
            for k in range(3):
                tag = aircraft[st.AIRLINE + k]
                pair.clues[AIRLINE + k, j] = (past[st.AIRLINE + k, j] == tag) & (tag > 0)

            # Slide along the analogue's own way until it is abeam, then fly it at our pace.
            slide_s = np.minimum(np.maximum(-along_m / speed, -_LONGEST_SLIDE_S), _LONGEST_SLIDE_S)
            ratio = (speed + _SLOW_MS) / (math.sqrt(vx * vx + vy * vy) + _SLOW_MS)
            pace, before_x, before_y = _F(1) + _OWN_PACE * (ratio - _F(1)), _F(0), _F(0)
            for h in range(HORIZONS):
                dx = ahead[h, X, j] + slide_s * ((ahead[h, X, j] - before_x) / _LEGS_S[h] - vx)
                dy = ahead[h, Y, j] + slide_s * ((ahead[h, Y, j] - before_y) / _LEGS_S[h] - vy)
                before_x, before_y = ahead[h, X, j], ahead[h, Y, j]
                converging_m = _CONVERGING * across_m - _KEEPS_COURSE_S[h] * drift
                future[h, X, j] = pace * (dx * east + dy * north)
                future[h, Y, j] = pace * (dx * north - dy * east) + converging_m
                future[h, Z, j] = ahead[h, Z, j]
        for k in range(GAPS):
            for j in range(ANALOGUES):
                gaps[k, j] *= _PER_UNIT[k]


@vector_kernel
def count_abeam(pairs: Records, reach_m: Floats) -> Ints:
    """Return how many analogues of the library pass within reach of each report, going its way."""
    counts = np.zeros(len(pairs), np.int32)
    for i in range(len(pairs)):
        gaps, reach = pairs[i].gaps, reach_m[i]
        for j in range(FROM_LIBRARY):
            along_m, across_m = (
                gaps[ALONG, j] / _PER_UNIT[ALONG],
                gaps[ACROSS, j] / _PER_UNIT[ACROSS],
            )
            drift_m = gaps[DRIFT, j] / _PER_UNIT[DRIFT] * _F(st.METRES_PER_MS)
            squared = along_m * along_m / _F(4) + across_m * across_m + drift_m * drift_m
            counts[i] += (squared < reach * reach) & (pairs[i].flight[j] >= 0)
    return counts
