"""Analogues: past points like the present one, each with a weight and a known future.

An analogue's weight is `exp(Σ b·clue) / (1 + Σ a·gap²)²`. The heavy tail lets the few nearest
decide where traffic is dense, and many share where it is thin, with no bandwidth to choose.

The kernels here begin by testing the number of analogues. That makes it a constant to the compiler,
which can then vectorise each loop whole.
"""

import math

import numpy as np

from tmaflow.flights.tracks import VX, VY, VZ, X, Y, Z
from tmaflow.intent import states as st
from tmaflow.intent.neighbours import ANALOGUES, FROM_LIBRARY, FROM_RECENT, LEAF
from tmaflow.intent.trails import SEEN
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.kernels import kernel, vector_kernel

# Rows of a comparison. Gaps are the analogue's value less the aircraft's, in the aircraft's axes
# and in units of about the same importance.
ALONG, ACROSS, BEARING, HEIGHT, FASTER, DRIFT, CLIMB, RATE, TURN, LONG_TURN, GAIN, FLOWN = range(12)
GAPS = 12
ENTRY, GATE, RUNWAY, RECENT, AGE, AIRLINE, SIZE, PLACE = range(12, 20)
TERMS = 20
PRIOR = 20  # the log of the weight before anything is compared
KNOWN = 21  # for each horizon, 1 if the analogue's future is known
FUTURE = 24  # for each horizon, where it would take the aircraft: metres ahead, right and up
STRANGE = 33  # the squared distance in units of what is usual; above 1, the two are unlike
COMPARED = 34
_PAST = COMPARED  # the analogue itself, as its columns up to FLIGHT
ROWS = _PAST + st.FLIGHT

EXCLUDED = -1000.0

_F = np.float32
_U = np.uint64  # an unsigned index spares the test for counting from the end
_KEEPS_COURSE_S = np.array([40, 60, 70], _F)  # how long a difference in course goes on counting


@vector_kernel
def gather_library(
    leaves: Floats,
    found: Ints,
    movement: Ints,
    gates: Floats,
    description: Ints,
    runways: Floats,
    epoch: Ints,
    pairs: Floats,
    flights: Ints,
) -> None:
    """Lay the found leaves side by side in `pairs`, and look up the clues that come from tables."""
    if pairs.shape[2] != ANALOGUES:
        return
    for i in range(len(found)):
        who, when, only = _U(description[i]), _U(epoch[i]), movement[i]
        for n in range(FROM_LIBRARY // LEAF):
            leaf = _U(found[i, n])
            for k in range(st.FLIGHT):
                # Read all and then write all, which compiles to one vector move.
                a, b, c, d = (
                    leaves[leaf, k, 0],
                    leaves[leaf, k, 1],
                    leaves[leaf, k, 2],
                    leaves[leaf, k, 3],
                )
                e, f, g, h = (
                    leaves[leaf, k, 4],
                    leaves[leaf, k, 5],
                    leaves[leaf, k, 6],
                    leaves[leaf, k, 7],
                )
                for j, value in enumerate((a, b, c, d, e, f, g, h)):
                    pairs[i, _PAST + k, _U(LEAF * n + j)] = value
            for p in range(LEAF):
                j, kind = LEAF * n + p, _U(leaves[leaf, st.MOVEMENT, p])
                pairs[i, GATE, j] = gates[who, kind, _U(leaves[leaf, st.GATE, p])]
                pairs[i, RUNWAY, j] = runways[when, kind, _U(leaves[leaf, st.RUNWAY, p])]
                possible = only < 0 or _U(only) == kind
                pairs[i, PRIOR, j] = leaves[leaf, st.WEIGHT, p] if possible else EXCLUDED
                flights[i, j] = int(leaves[leaf, st.FLIGHT, p]) if possible else -1
        for j in range(FROM_LIBRARY):
            pairs[i, RECENT, j] = pairs[i, AGE, j] = 0
            pairs[i, KNOWN, j] = pairs[i, KNOWN + 1, j] = pairs[i, KNOWN + 2, j] = 1


@kernel
def gather_recent(
    points: Floats,
    point_time_s: Floats,
    links: Ints,
    found: Ints,
    time_s: Floats,
    number: Ints,
    pairs: Floats,
) -> None:
    """Lay the points of recent traffic beside those of the library."""
    if pairs.shape[2] != ANALOGUES:
        return
    for i in range(len(found)):
        for n in range(FROM_RECENT):
            j, absent = _U(FROM_LIBRARY + n), found[i, n] < 0
            row = _U(max(found[i, n], 0))
            for k in range(st.FLIGHT):
                pairs[i, _PAST + k, j] = _F(0) if absent else points[row, k]
            pairs[i, PRIOR, j] = EXCLUDED if absent else 0
            pairs[i, GATE, j], pairs[i, RUNWAY, j], pairs[i, RECENT, j] = 0, 0, 1
            age_s = _F(60) if absent else _F(max(time_s[i] - point_time_s[row], 60))
            pairs[i, AGE, j] = math.log(age_s / _F(1800))
            for h in range(3):  # what a later report of the batch has shown is not yet known
                known = not absent and links[row, SEEN + h] < number[i]
                pairs[i, KNOWN + h, j] = known
                if not known:
                    for k in range(3):
                        pairs[i, _PAST + st.AHEAD + 3 * h + k, j] = 0


@vector_kernel
def compare(states: Floats, radius_m: float, pairs: Floats) -> None:
    """Fill in the gaps, the other clues and the futures."""
    if pairs.shape[2] != ANALOGUES:
        return
    for i in range(len(states)):
        own, out = states[i], pairs[i]
        speed = _F(math.sqrt(own[VX] * own[VX] + own[VY] * own[VY] + _F(1)))
        east, north, levelled = own[VX] / speed, own[VY] / speed, own[st.LEVELLED]
        range_m = _F(math.sqrt(own[X] * own[X] + own[Y] * own[Y]))
        # Traffic fans out with distance from the runway, sideways and in height.
        aside_m, above_m = _F(4000) + range_m / _F(5), _F(1200) + range_m / _F(30)
        for j in range(ANALOGUES):
            dx, dy = out[_PAST + X, j] - own[X], out[_PAST + Y, j] - own[Y]
            along_m, across_m = dx * east + dy * north, dx * north - dy * east
            vx, vy = out[_PAST + VX, j], out[_PAST + VY, j]
            faster, drift = vx * east + vy * north - speed, vx * north - vy * east
            higher_m = (out[_PAST + Z, j] - own[Z]) * levelled
            climb = (out[_PAST + VZ, j] - own[VZ]) * levelled
            out[ALONG, j], out[ACROSS, j] = along_m / _F(3000), across_m / _F(1500)
            out[BEARING, j] = across_m * _F(10) / (range_m + _F(3000))
            out[FASTER, j], out[DRIFT, j] = faster / _F(30), drift / _F(15)
            out[HEIGHT, j], out[CLIMB, j] = higher_m / _F(700), climb / _F(10)
            out[RATE, j] = (out[_PAST + st.TURN_RATE, j] - own[st.TURN_RATE]) / _F(0.02)
            out[TURN, j] = (out[_PAST + st.TURN_60, j] - own[st.TURN_60]) / _F(0.6)
            out[LONG_TURN, j] = (out[_PAST + st.TURN_240, j] - own[st.TURN_240]) / _F(3)
            out[GAIN, j] = (out[_PAST + st.SPEED_GAIN, j] - own[st.SPEED_GAIN]) / _F(50)
            out[STRANGE, j] = (
                (dx * dx + dy * dy) / (aside_m * aside_m)
                + higher_m * higher_m / (above_m * above_m)
                + faster * faster / _F(70 * 70)
                + drift * drift / _F(150 * 150)
                + climb * climb / _F(25 * 25)
            )
            dx = out[_PAST + st.FLOWN_X, j] - own[st.FLOWN_X]
            dy = out[_PAST + st.FLOWN_Y, j] - own[st.FLOWN_Y]
            out[FLOWN, j] = math.sqrt(dx * dx + dy * dy) / _F(15_000)
            dx = out[_PAST + st.ENTRY_X, j] - own[st.ENTRY_X]
            dy = out[_PAST + st.ENTRY_Y, j] - own[st.ENTRY_Y]
            apart_m = math.sqrt(dx * dx + dy * dy)
            out[ENTRY, j] = -apart_m / (apart_m + _F(radius_m / 4))
            for k in range(3):
                tag = own[st.AIRLINE + k]
                out[AIRLINE + k, j] = (out[_PAST + st.AIRLINE + k, j] == tag) & (tag > 0)

            # Slide along the analogue's own way until it is abeam, then fly it at our pace.
            slide_s = np.minimum(np.maximum(-along_m / speed, _F(-30)), _F(30))
            pace = _F(0.2) + _F(0.8) * (speed + _F(20)) / (math.sqrt(vx * vx + vy * vy) + _F(20))
            before_x, before_y = _F(0), _F(0)
            for h in range(3):
                at, to = _PAST + st.AHEAD + 3 * h, FUTURE + 3 * h
                dx = out[at, j] + slide_s * ((out[at, j] - before_x) / _F(60) - vx)
                dy = out[at + 1, j] + slide_s * ((out[at + 1, j] - before_y) / _F(60) - vy)
                before_x, before_y = out[at, j], out[at + 1, j]
                converging_m = _F(0.13) * across_m - _KEEPS_COURSE_S[h] * drift
                out[to, j] = pace * (dx * east + dy * north)
                out[to + 1, j] = pace * (dx * north - dy * east) + converging_m
                out[to + 2, j] = out[at + 2, j]


@vector_kernel
def weigh(pairs: Floats, terms: Floats, weights: Floats) -> None:
    """Fill in weights that sum to 1, or are all 0."""
    if pairs.shape[2] != ANALOGUES:
        return
    for i in range(len(pairs)):
        total = _F(1e-30)
        for j in range(ANALOGUES):
            span, clues = _F(1), pairs[i, PRIOR, j]
            for k in range(GAPS):
                span += terms[k] * pairs[i, k, j] * pairs[i, k, j]
            for k in range(GAPS, TERMS):
                clues += terms[k] * pairs[i, k, j]
            # (1 + x/256)^256 is near enough to exp(x), and unlike it vectorises.
            power = _F(1) + _F(min(max(clues, _F(-40)), _F(40))) / _F(256)
            for _ in range(8):
                power *= power
            weight = power / (span * span) * _F(clues > _F(EXCLUDED / 2))
            weights[i, j] = weight
            total += weight
        for j in range(ANALOGUES):
            weights[i, j] /= total


@vector_kernel
def vote(weights: Floats, flights: Ints, choices: Ints, question: Ints, shares: Floats) -> None:
    """Add up the library's weights by `choices[question, flight]`, where neither is negative."""
    for i in range(len(flights)):
        if question[i] < 0:
            continue
        total = _F(1e-30)
        for j in range(FROM_LIBRARY):
            total += weights[i, j]
        # Neighbours mostly agree, so a run is summed before it is stored.
        run, latest, asked = _F(0), -1, _U(question[i])
        for j in range(FROM_LIBRARY + 1):
            choice = -1
            if j < FROM_LIBRARY and flights[i, j] >= 0:
                choice = int(choices[asked, _U(flights[i, j])])
            if choice != latest:
                if latest >= 0:
                    shares[i, _U(latest)] += run / total
                run, latest = _F(0), choice
            run += weights[i, j]
