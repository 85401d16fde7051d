"""When an arrival will cross the threshold.

Geometry gives a first time to go. One network corrects it to what is usual from that state, which
puts the arrivals in a queue. A second corrects that for the others in the queue.
"""

from typing import NamedTuple, Self

import numpy as np

from tmaflow.intent import states as st
from tmaflow.intent.arrival_queue import FIGURES, ArrivalQueue
from tmaflow.intent.network import Network
from tmaflow.intent.runways import Aim
from tmaflow.intent.states import COVERAGE, Situation
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.memory import release_freed
from tmaflow.tracking.tracks import VX, VY, VZ, X, Y, Z

_AS_THEY_ARE = [X, Y, Z, VZ, st.TURN_RATE, st.ENTRY_X, st.ENTRY_Y, st.TURN, st.LONG_TURN]
_AS_THEY_ARE += [st.SPEED_GAIN, st.LEVELLED]
_INPUTS = len(_AS_THEY_ARE) + 15
_AT_ONCE = 4096  # rows of inputs, which then stay in the processor's cache

_F = np.float32
_FINAL_M, _FINAL_MS = 15_000.0, 70.0  # the length of a final approach, and the speed at its end
_DETOUR = 1.5  # the way out to the final approach and back, over the distance gone back
_SHORT_FINAL_M = 1000.0  # from here on, only the distance along the runway counts
_ERROR_SHARE, _LEAST_S = 0.25, 60.0  # errors are about this part of the time to go, plus a minute
_FLIGHTS_PER_DECAY, _DECAYS = 500, (0.05, 4.0)  # the fewer flights, the smoother the networks
_FEWEST_FLIGHTS, _MOST_STEPS = 20, 1200
# Intervals are fitted to the flights learned from, and later days differ from those. Until the
# stream's own landings tell, they are widened by this over the root of the number of flights.
_OTHER_DAYS, _MOST_WIDENING = 30.0, 3.0


class LandingSkill(NamedTuple):
    """What training sets."""

    usual: Network = Network.silent(_INPUTS, 1)
    queued: Network = Network.silent(_INPUTS + 1 + FIGURES, 3)
    widening: Floats = np.array(2, _F)

    @classmethod
    def fit(cls, now: Situation, aim: Aim, to_go_s: Floats, radius_m: float) -> Self:
        """Learn from arrivals' points in time order, with their times to go: NaN if unknown."""
        timed = np.flatnonzero(to_go_s > 0)
        flights = np.count_nonzero(np.bincount(now.flight[timed]))
        if flights < _FEWEST_FLIGHTS:
            return cls()
        decay = float(np.clip(_FLIGHTS_PER_DECAY / flights, *_DECAYS))
        inputs, direct_s = _inputs(now.states, aim)
        usual = _fit(inputs, direct_s, to_go_s, timed, 1, decay)
        usual_s = _corrected(direct_s, usual(inputs)[:, 0])
        del inputs  # made again, since to widen them would hold two copies at the peak of `mine`
        release_freed()
        inputs, _ = _inputs(
            now.states, aim, usual_s, *ArrivalQueue().others(now, usual_s, radius_m).T
        )
        release_freed()
        queued = _fit(inputs, usual_s, to_go_s, timed, 3, decay)
        return cls(usual, queued, np.array(min(1 + _OTHER_DAYS / flights**0.5, _MOST_WIDENING), _F))


class Landings:
    """Follows the arrivals of one stream.

    Args:
        radius_m: Of the area.
    """

    def __init__(self, radius_m: float) -> None:
        self._radius_m, self._usual, self._told = radius_m, ArrivalQueue(), ArrivalQueue()

    def foretell(
        self, skill: LandingSkill, now: Situation, aim: Aim, runway: Ints
    ) -> tuple[Floats, Ints]:
        """Return the expected, earliest and latest time of each landing, and its place in order.

        Arrivals with one `runway` keep apart.
        """
        inputs, direct_s = _inputs(now.states, aim)
        usual_s = _corrected(direct_s, skill.usual(inputs)[:, 0])
        others = self._usual.others(now, usual_s, self._radius_m)
        outputs = skill.queued(np.column_stack([inputs, usual_s, others]))
        middle, (early, late) = outputs[:, 0], _margins(outputs) * skill.widening
        to_go_s = [_corrected(usual_s, each) for each in (middle, middle - early, middle + late)]
        return self._told.sequence(now, runway, np.column_stack(to_go_s))


def _inputs(states: Floats, aim: Aim, *more: Floats) -> tuple[Floats, Floats]:
    """Return what the networks are told of each aircraft, and its time by the shortest way.

    That is negative once it has crossed the threshold. The inputs end with any `more` columns.
    """
    inputs, direct_s = np.empty((len(states), _INPUTS + len(more)), _F), np.empty(len(states), _F)
    for start in range(0, len(states), _AT_ONCE):
        rows = slice(start, start + _AT_ONCE)
        own, direct_s[rows] = _geometry(states[rows], Aim._make(each[rows] for each in aim))
        own += [column[rows] for column in more]
        np.stack([*(states[rows, k] for k in _AS_THEY_ARE), *own], axis=1, out=inputs[rows])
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
    own = [
        *(speed, vx, vy, range_m, np.sqrt(range_m), direct_s, aim.lined_up),
        *((x * vx + y * vy) / range_m, (x * vy - y * vx) / range_m),
        *(before_m, right_m, np.sqrt(abs(right_m))),
        *(vx * east + vy * north, crossing, crossing * np.sign(right_m)),
    ]
    return own, direct_s


def _usual_error_s(to_go_s: Floats) -> Floats:
    return np.asarray(_ERROR_SHARE * np.minimum(to_go_s + _LEAST_S, 2 * to_go_s).clip(1))


def _corrected(to_go_s: Floats, errors: Floats) -> Floats:
    corrected_s = np.maximum(to_go_s + errors * _usual_error_s(to_go_s), to_go_s / 4)
    return np.where(to_go_s > 0, corrected_s, to_go_s)


def _margins(outputs: Floats) -> Floats:
    """Return how far before and after the expected time the interval reaches, in usual errors."""
    return np.asarray(np.exp(outputs[:, 1:].clip(-4, 2)).T)


def _fit(
    inputs: Floats, guess_s: Floats, truth_s: Floats, examples: Ints, outputs: int, decay: float
) -> Network:
    """Return a network whose first output corrects a guess, and whose others are `_margins`."""
    guess_s, truth_s = guess_s[examples], truth_s[examples]
    error_s = _usual_error_s(guess_s)
    wanted, weight = (truth_s - guess_s) / error_s, error_s / error_s.mean()

    def slope(rows: Ints, said: Floats) -> Floats:
        late = wanted[rows] - said[:, 0]
        slopes = [-np.sign(late) * weight[rows] / 2]  # the least mean error in seconds
        for side, margin in zip((-1, 1), _margins(said), strict=False):
            slopes.append((1 - COVERAGE) / 2 - (side * late > margin))
        return np.column_stack(slopes)

    return Network.fit(inputs, outputs, slope, decay, _MOST_STEPS, examples)
