"""Analogues: past points like the present one, each with a weight and a known future.

An analogue's weight is `exp(Σ b·clue) / (1 + Σ a·gap²)²`. The heavy tail lets the few nearest
decide where traffic is dense, and many share where it is thin, with no bandwidth to choose.
"""

import math

import numpy as np

from tmaflow.compiled import Floats, Ints, kernel, vector_kernel
from tmaflow.flights.tracks import VX, VY, VZ, X, Y, Z
from tmaflow.intent import states as st
from tmaflow.intent.neighbours import ANALOGUES, FROM_LIBRARY
from tmaflow.intent.trails import SEEN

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
ROWS = 34

EXCLUDED = -1000.0

_F = np.float32
_KEEPS_COURSE_S = np.array([40, 60, 70], _F)  # how long a difference in course goes on counting


@kernel
def gather(
    library: Floats,
    points: Floats,
    point_time_s: Floats,
    links: Ints,
    found: Ints,
    time_s: Floats,
    number: Ints,
    movement: Ints,
    gates: Floats,
    description: Ints,
    runways: Floats,
    epoch: Ints,
    past: Floats,
    pairs: Floats,
    flights: Ints,
) -> None:
    """Lay the found points side by side in `past`, and look up the clues that come from tables."""
    for i in range(len(found)):
        for j in range(ANALOGUES):
            row = found[i, j]
            prior, gate, runway, age, flights[i, j] = EXCLUDED, 0.0, 0.0, 0.0, -1
            for h in range(3):
                pairs[i, KNOWN + h, j] = 1
            if row < 0:
                for k in range(st.FLIGHT):
                    past[i, k, j] = 0
            elif j < FROM_LIBRARY:
                for k in range(st.FLIGHT):
                    past[i, k, j] = library[row, k]
                kind = int(library[row, st.MOVEMENT])
                gate = gates[description[i], kind, int(library[row, st.GATE])]
                runway = runways[epoch[i], kind, int(library[row, st.RUNWAY])]
                if movement[i] < 0 or movement[i] == kind:
                    prior, flights[i, j] = library[row, st.WEIGHT], int(library[row, st.FLIGHT])
            else:
                for k in range(st.FLIGHT):
                    past[i, k, j] = points[row, k]
                prior, age = 0.0, math.log(max(time_s[i] - point_time_s[row], 60.0) / 1800)
                for h in range(3):
                    if links[row, SEEN + h] >= number[i]:  # later in the batch, so not yet known
                        pairs[i, KNOWN + h, j] = 0
                        for k in range(3):
                            past[i, st.AHEAD + 3 * h + k, j] = 0
            pairs[i, PRIOR, j], pairs[i, GATE, j], pairs[i, RUNWAY, j] = prior, gate, runway
            pairs[i, RECENT, j], pairs[i, AGE, j] = j >= FROM_LIBRARY, age


@vector_kernel
def compare(states: Floats, past: Floats, radius_m: float, pairs: Floats) -> None:
    """Fill in the gaps, the other clues and the futures."""
    count = pairs.shape[2]
    for i in range(len(states)):
        own, other, out = states[i], past[i], pairs[i]
        speed = max(math.sqrt(own[VX] * own[VX] + own[VY] * own[VY]), _F(1))
        east, north = own[VX] / speed, own[VY] / speed
        range_m = math.sqrt(own[X] * own[X] + own[Y] * own[Y])
        x, y, vx, vy, levelled = own[X], own[Y], own[VX], own[VY], own[st.LEVELLED]
        for j in range(count):
            dx, dy = other[X, j] - x, other[Y, j] - y
            out[ALONG, j] = (dx * east + dy * north) / _F(3000)
            out[ACROSS, j] = (dx * north - dy * east) / _F(1500)
        for j in range(count):
            dx, dy = other[VX, j] - vx, other[VY, j] - vy
            out[FASTER, j] = (dx * east + dy * north) / _F(30)
            out[DRIFT, j] = (dx * north - dy * east) / _F(15)
        for k in range(len(_PLAIN)):
            row, column = _PLAIN[k, 0], _PLAIN[k, 1]
            value, scale = own[column], (levelled if k < 2 else _F(1)) / _PLAIN_UNITS[k]
            for j in range(count):
                out[row, j] = (other[column, j] - value) * scale
        for k in range(3):
            value = own[st.AIRLINE + k] if own[st.AIRLINE + k] > 0 else _F(-1)
            for j in range(count):
                out[AIRLINE + k, j] = other[st.AIRLINE + k, j] == value
        x, y, wide_m = own[st.ENTRY_X], own[st.ENTRY_Y], _F(radius_m / 4)
        vx, vy = own[st.FLOWN_X], own[st.FLOWN_Y]
        for j in range(count):
            dx, dy = other[st.ENTRY_X, j] - x, other[st.ENTRY_Y, j] - y
            apart_m = math.sqrt(dx * dx + dy * dy)
            dx, dy = other[st.FLOWN_X, j] - vx, other[st.FLOWN_Y, j] - vy
            out[ENTRY, j] = -apart_m / (apart_m + wide_m)
            out[FLOWN, j] = math.sqrt(dx * dx + dy * dy) / _F(15_000)
        # Traffic fans out with distance from the runway, sideways and in height.
        aside, above = (
            _F(1500) / (_F(4000) + range_m / _F(5)),
            _F(700) / (_F(1200) + range_m / _F(30)),
        )
        for j in range(count):
            a, b, c = out[ALONG, j] * aside, out[ACROSS, j] * aside, out[HEIGHT, j] * above
            d, e, f = out[FASTER, j] / _F(5), out[DRIFT, j] / _F(10), out[CLIMB, j] / _F(2.5)
            out[BEARING, j] = out[ACROSS, j] * _F(15_000) / (range_m + _F(3000))
            out[STRANGE, j] = a * a + b * b + c * c + d * d + e * e + f * f

        for h in range(3):
            at, to, keeps = st.AHEAD + 3 * h, FUTURE + 3 * h, _KEEPS_COURSE_S[h]
            before, since = max(at - 3, st.AHEAD), _F(1) if h else _F(0)
            for j in range(count):
                # Slide along the analogue's own way until it is abeam, then fly it at our pace.
                slide_s = min(max(out[ALONG, j] * _F(-3000) / speed, _F(-30)), _F(30))
                last_x = (other[at, j] - since * other[before, j]) / _F(60)
                last_y = (other[at + 1, j] - since * other[before + 1, j]) / _F(60)
                dx = other[at, j] + slide_s * (last_x - other[VX, j])
                dy = other[at + 1, j] + slide_s * (last_y - other[VY, j])
                theirs = math.sqrt(other[VX, j] * other[VX, j] + other[VY, j] * other[VY, j])
                pace = _F(0.2) + _F(0.8) * (speed + _F(20)) / (theirs + _F(20))
                out[to, j] = pace * (dx * east + dy * north)
                out[to + 1, j] = pace * (dx * north - dy * east)
            for j in range(count):
                out[to + 1, j] += out[ACROSS, j] * _F(200) - out[DRIFT, j] * _F(15) * keeps
                out[to + 2, j] = other[at + 2, j]


_PLAIN = np.array(
    [
        (HEIGHT, Z),
        (CLIMB, VZ),
        (RATE, st.TURN_RATE),
        (TURN, st.TURN_60),
        (LONG_TURN, st.TURN_240),
        (GAIN, st.SPEED_GAIN),
    ]
)
_PLAIN_UNITS = np.array([700, 10, 0.02, 0.6, 3, 50], _F)


@vector_kernel
def weigh(pairs: Floats, terms: Floats, weights: Floats, spans: Floats) -> None:
    """Fill in weights that sum to 1 (or are all 0), and in `spans` the 1 + Σ a·gap² of each."""
    count = pairs.shape[2]
    for i in range(len(pairs)):
        pair, weight, span = pairs[i], weights[i], spans[i]
        for j in range(count):
            span[j], weight[j] = 1, pair[PRIOR, j]
        for k in range(GAPS):
            term = terms[k]
            for j in range(count):
                span[j] += term * pair[k, j] * pair[k, j]
        for k in range(GAPS, TERMS):
            term = terms[k]
            for j in range(count):
                weight[j] += term * pair[k, j]
        total = _F(1e-30)
        for j in range(count):
            # (1 + x/256)^256 is near enough to exp(x), and unlike it vectorises.
            exponent = min(max(weight[j], _F(-40)), _F(40))
            power = _F(1) + _F(exponent) / _F(256)
            for _ in range(8):
                power *= power
            weight[j] = power / (span[j] * span[j]) if weight[j] > _F(EXCLUDED / 2) else _F(0)
            total += weight[j]
        for j in range(count):
            weight[j] /= total


@kernel
def vote(weights: Floats, flights: Ints, choices: Ints, question: Ints, shares: Floats) -> None:
    """Add up the library's weights by `choices[question, flight]`, where that is not negative."""
    for i in range(len(flights)):
        total = 1e-30
        for j in range(FROM_LIBRARY):
            total += weights[i, j]
        for j in range(FROM_LIBRARY):
            choice = int(choices[question[i], flights[i, j]]) if flights[i, j] >= 0 else -1
            if choice >= 0:
                shares[i, choice] += weights[i, j] / total
