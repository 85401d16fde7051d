"""When an arrival will cross the threshold.

Geometry gives a first time to go. One network corrects it to what is usual from that state, which
puts the arrivals in a queue. A second corrects that for the others in the queue. On a runway that
few have used, a third takes over, which knows only how the aircraft lies to its runway.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from tmaflow.intent import states as st
from tmaflow.intent.arrival_queue import FIGURES, ArrivalQueue
from tmaflow.intent.go_arounds import USUAL_CIRCUIT_S, usual_circuit_s
from tmaflow.intent.network import LossGradient, Network
from tmaflow.intent.runways import Aim
from tmaflow.intent.states import COVERAGE, Situation
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.tracks import TURN_RATE, VX, VY, VZ, X, Y, Z

_AS_THEY_ARE = [X, Y, Z, VZ, TURN_RATE, st.ENTRY_X, st.ENTRY_Y, st.TURN, st.LONG_TURN]
_AS_THEY_ARE += [st.SPEED_GAIN, st.HAS_ALTITUDE]
_INPUTS = len(_AS_THEY_ARE) + 15
_ALL_INPUTS = _INPUTS + 1 + FIGURES.itemsize // 4  # with the usual time to go, and the queue
# The inputs that tie an aircraft to the map: X, Y, its entry, and its direction east and north.
_ON_THE_MAP = [0, 1, 5, 6, len(_AS_THEY_ARE) + 1, len(_AS_THEY_ARE) + 2]
_RARE_FLIGHTS = 30.0  # on a runway, at which its own landings count as much as the others'
_AT_ONCE = 4096  # rows of inputs, which then stay in the processor's cache

_F = np.float32
_FINAL_M, _FINAL_MS = 15_000.0, 70.0  # the length of a final approach, and the speed at its end
_DETOUR = 1.5  # the way out to the final approach and back, over the distance gone back
_SHORT_FINAL_M = 1000.0  # from here on, only the distance along the runway counts
_ERROR_SHARE, _LEAST_S = 0.25, 60.0  # errors are about this part of the time to go, plus a minute
_FLIGHTS_PER_DECAY, _DECAYS = 500, (0.05, 4.0)  # the fewer flights, the smoother the networks
_FEWEST_FLIGHTS = 20
# Intervals are fitted to the flights learned from, and later days differ from those. Until the
# stream's own landings tell, they are widened by this over the root of the number of flights.
_OTHER_DAYS, _MOST_WIDENING = 30.0, 3.0


class LandingModel(NamedTuple):
    """Its parameters, and then what `fit` sets. Unfitted, it gives the time by geometry."""

    steps: int = 1200  # of training, at most
    heeds_queue: bool = True
    usual: Network = Network.zeros(_ALL_INPUTS, 1)
    queued: Network = Network.zeros(_ALL_INPUTS, 3)
    any_runway: Network = Network.zeros(_ALL_INPUTS, 1)
    widening: float = 2.0  # of the intervals
    circuit_s: float = USUAL_CIRCUIT_S  # from a go-around to the landing

    def fit(self, now: Situation, aim: Aim, to_go_s: Floats, radius_m: float) -> Self:
        """Learn from arrivals' points in time order, with their times to go: NaN if unknown."""
        timed = np.flatnonzero(to_go_s > 0)
        flights = np.count_nonzero(np.bincount(now.flight[timed]))
        if flights < _FEWEST_FLIGHTS or not self.steps:
            return self
        decay = float(np.clip(_FLIGHTS_PER_DECAY / flights, *_DECAYS))
        inputs, direct_s = _inputs(now.states, aim)
        loss = _pinball_loss(direct_s[timed], to_go_s[timed])
        model = self._replace(usual=Network.fit(inputs, 1, loss, decay, self.steps, timed))
        unplaced = inputs[timed]
        unplaced[:, _ON_THE_MAP] = 0  # a network ignores what never varied
        model = model._replace(any_runway=Network.fit(unplaced, 1, loss, decay, self.steps // 3))
        usual_s = model._add_queue(inputs, direct_s, ArrivalQueue(), now, radius_m)
        loss = _pinball_loss(usual_s[timed], to_go_s[timed])
        return model._replace(
            queued=Network.fit(inputs, 3, loss, decay, self.steps, timed),
            widening=float(min(1 + _OTHER_DAYS / flights**0.5, _MOST_WIDENING)),
            circuit_s=usual_circuit_s(now, to_go_s),
        )

    def predict(self, queue: ArrivalQueue, now: Situation, aim: Aim, radius_m: float) -> Floats:
        """Return the expected, least and most time to go. One `queue` follows a whole stream."""
        inputs, direct_s = _inputs(now.states, aim)
        usual_s = self._add_queue(inputs, direct_s, queue, now, radius_m)
        outputs = self.queued(inputs)
        middle, (early, late) = outputs[:, 0], _margins(outputs) * self.widening
        errors = middle, middle - early, middle + late
        to_go_s = np.column_stack([_corrected(usual_s, each) for each in errors])
        borrowed = 1 / (1 + (aim.flights / _RARE_FLIGHTS) ** 2)
        elsewhere_s = _corrected(direct_s, self.any_runway(inputs)[:, 0])
        return np.asarray(to_go_s + (borrowed * (elsewhere_s - to_go_s[:, 0]))[:, None])

    def _add_queue(
        self, inputs: Floats, direct_s: Floats, queue: ArrivalQueue, now: Situation, radius_m: float
    ) -> Floats:
        """Fill in the rest of the `inputs`, and return the time to go that is usual."""
        inputs[:, _INPUTS] = usual_s = _corrected(direct_s, self.usual(inputs)[:, 0])
        if self.heeds_queue:
            inputs[:, _INPUTS + 1 :] = structured_to_unstructured(
                queue.others(now, usual_s, radius_m)
            )
        return usual_s


def _inputs(states: Floats, aim: Aim) -> tuple[Floats, Floats]:
    """Return what the networks are told of each aircraft, and its time by the shortest way.

    That is negative once it has crossed the threshold. The queue's inputs are left at 0.
    """
    inputs, direct_s = np.zeros((len(states), _ALL_INPUTS), _F), np.empty(len(states), _F)
    for start in range(0, len(states), _AT_ONCE):
        rows = slice(start, start + _AT_ONCE)
        geometry, direct_s[rows] = _geometry(states[rows], Aim._make(each[rows] for each in aim))
        np.stack(
            [*(states[rows, k] for k in _AS_THEY_ARE), *geometry],
            axis=1,
            out=inputs[rows, :_INPUTS],
        )
    return inputs, direct_s


def _geometry(states: Floats, aim: Aim) -> tuple[list[Floats | Bools], Floats]:
    x, y = (states[:, k] - aim.threshold_m[:, k] for k in (X, Y))
    speed, range_m = np.hypot(states[:, VX], states[:, VY]) + 1, np.hypot(x, y) + 1
    vx, vy = states[:, VX] / speed, states[:, VY] / speed
    # With no runway to go by, the aircraft is taken to land straight in.
    east, north = np.where(aim.direction.any(axis=1), aim.direction.T, [-x, -y] / range_m)
    before_m, right_m = -(x * east + y * north), x * north - y * east
    crossing = vx * north - vy * east
    back_m = np.maximum(np.minimum(2 * abs(right_m), _FINAL_M) - np.maximum(before_m, 0), 0)
    direct_s = (range_m + _DETOUR * back_m) / ((speed + _FINAL_MS) / 2)
    direct_s = np.where(aim.lined_up & (before_m < _SHORT_FINAL_M), before_m / speed, direct_s)
    columns = [
        *(speed, vx, vy, range_m, np.sqrt(range_m), direct_s, aim.lined_up),
        *((x * vx + y * vy) / range_m, (x * vy - y * vx) / range_m),
        *(before_m, right_m, np.sqrt(abs(right_m))),
        *(vx * east + vy * north, crossing, crossing * np.sign(right_m)),
    ]
    return columns, direct_s


def _usual_error_s(to_go_s: Floats) -> Floats:
    return np.asarray(_ERROR_SHARE * np.minimum(to_go_s + _LEAST_S, 2 * to_go_s).clip(1))


def _corrected(to_go_s: Floats, errors: Floats) -> Floats:
    corrected_s = np.maximum(to_go_s + errors * _usual_error_s(to_go_s), to_go_s / 4)
    return np.where(to_go_s > 0, corrected_s, to_go_s)


def _margins(outputs: Floats) -> Floats:
    """Return how far before and after the expected time the interval reaches, in usual errors."""
    return np.asarray(np.exp(outputs[:, 1:].clip(-4, 2)).T)


def _pinball_loss(guess_s: Floats, truth_s: Floats) -> LossGradient:
    """The first output corrects a guess to the median, and any others are its `_margins`."""
    error_s = _usual_error_s(guess_s)
    wanted, weight = (truth_s - guess_s) / error_s, error_s / error_s.mean()

    def loss_gradient(rows: Ints, outputs: Floats) -> Floats:
        late = wanted[rows] - outputs[:, 0]
        gradients = [-np.sign(late) * weight[rows] / 2]  # the least mean error in seconds
        for side, margin in zip((-1, 1), _margins(outputs), strict=False):
            gradients.append((1 - COVERAGE) / 2 - (side * late > margin))
        return np.column_stack(gradients)

    return loss_gradient
