"""Where the aircraft will be: the analogues' median, carried forward and corrected by a network.

Analogues are searched for at only some reports. The network sees every report, and with it what
the aircraft has done since the last search.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from tmaflow.flights.movements import LEAST_STEP_S
from tmaflow.intent import states as st
from tmaflow.intent.network import LossGradient, Network
from tmaflow.intent.replay import TrainingReplay
from tmaflow.intent.states import COVERAGE, HORIZONS, HORIZONS_S, MOTION, Situation, in_own_axes
from tmaflow.intent.summary import SUMMARY, UNLIKE, summary_of
from tmaflow.intent.weights import AnalogueWeights
from tmaflow.reports import ARRIVAL
from tmaflow.support.arrays import Bools, Floats, Ints, Records, record
from tmaflow.support.compass import mean_direction
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracks import TURN_RATE, VX, VY, VZ, X, Y, Z

# A search for analogues: when it was made, the aircraft's motion then, and what they said.
SEARCH = record(time_s=float, motion=("f4", MOTION), summary=SUMMARY)

_F = np.float32
_HORIZONS_S = np.array(HORIZONS_S, _F)
_AS_THEY_ARE = X, Y, Z, VZ, TURN_RATE, st.TURN, st.LONG_TURN, st.SPEED_GAIN, st.HAS_ALTITUDE
INPUTS, OUTPUTS = SUMMARY.itemsize // 4 + len(_AS_THEY_ARE) + 15, 4 * HORIZONS
# For how long a surprise in velocity lasts, by horizon, and one in the rate of turn builds that up.
_LASTING_S, _TURNING_S = (33.0, 48.0, 55.0), 9.0
# A unit of the network's output, by horizon and axis: 1 km in two minutes, and 150 m of height.
_OUTPUT_KM = np.outer(_HORIZONS_S / 120, [1, 1, 0.15]).astype(_F)
# Before training, the radius is this many spreads, and what 13 kt of wind would do.
_SPREADS, _LEAST_KM_PER_S = 1.8, 1 / 150
_HEIGHT_WEIGHT = 0.15  # of an error in height, beside one in position
_GUESS_WEIGHT = 0.03  # of a future that was not seen, since the flight had landed or left
FEWEST_FLIGHTS = 40  # fewer would fit a network to their accidents
_FLIGHTS_PER_DECAY, _DECAYS = 400, (0.05, 4.0)  # the fewer flights, the smoother the network


class PositionModel(NamedTuple):
    """Its parameters, and then what `fit` sets. Unfitted, it gives the analogues' median."""

    steps: int = 2000  # of training, at most
    examples: int = 50_000  # searches
    network: Network = Network.zeros(INPUTS, OUTPUTS)
    # Dead reckoning's 90% error at each horizon, as a part of the way flown.
    drift_share: Floats = _HORIZONS_S / 360 + 0.15

    def fit(self, replay: TrainingReplay, weights: AnalogueWeights) -> Self:
        """Learn to lower the mean miss, and to put `COVERAGE` of misses in the radius."""
        library, rows = replay.library, np.sort(replay.sample(self.examples))
        summaries = np.empty(len(rows), SUMMARY)
        replay.compare(rows, lambda at, pairs: summaries.put(at, summary_of(pairs, weights)))
        searches = searches_at(replay.situation(rows), summaries)
        # A search also serves at its flight's next point, unless that is due for one long since.
        following = replay.following(rows, 1.5 * LEAST_STEP_S)
        searches = searches.take(np.append(np.arange(len(rows)), np.flatnonzero(following >= 0)))
        rows = np.append(rows, following[following >= 0])

        points, now = replay.points[rows], replay.situation(rows)
        truth_km = in_own_axes(now.states, library.ahead[points])
        end_s = library.past.flights["duration_s"].to_numpy()[library.flight[points]]
        observed = (end_s - library.past.time_s[points])[:, None] >= HORIZONS_S
        usual = np.flatnonzero(searches["summary"]["novelty"] < UNLIKE)
        if len(usual) < FEWEST_FLIGHTS or not observed.any(axis=0).all() or not self.steps:
            return self
        bound_for = _bound_for(now, library.gates.expected[now.flight - 1], replay.beliefs)
        inputs, guess_km = _inputs(now.time_s, now.states, now.movement, bound_for, searches)
        loss = _distance_loss(guess_km[usual], truth_km[usual], observed[usual])
        decay = float(np.clip(_FLIGHTS_PER_DECAY / library.past.with_tracks, *_DECAYS))
        way_km = np.hypot(now.states[:, VX], now.states[:, VY])[:, None] * _HORIZONS_S / 1000
        drift = np.hypot(truth_km[:, :, X] - way_km, truth_km[:, :, Y]) / (way_km + 0.1)
        drift_share = np.nanquantile(np.where(observed, drift, np.nan), COVERAGE, axis=0)
        return self._replace(
            network=Network.fit(inputs, OUTPUTS, loss, decay, self.steps, usual),
            drift_share=drift_share.astype(_F),
        )

    def predict(
        self, now: Situation, gates: Floats, beliefs: Floats, searches: Records
    ) -> tuple[Floats, Floats]:
        """Return, by report and horizon, the position and the radius that holds `COVERAGE`, in m.

        Args:
            now: The reports.
            gates: East and north of each one's expected gate.
            beliefs: Of runways.
            searches: The latest `SEARCH` of each one's flight.
        """
        bound_for = _bound_for(now, gates, beliefs)
        inputs, guess_km = _inputs(now.time_s, now.states, now.movement, bound_for, searches)
        return _on_the_map(now.states, guess_km, self.network(inputs))


def searches_at(now: Situation, summaries: Records) -> Records:
    """Return a `SEARCH` for each report, given its analogues' `summaries`."""
    searches = np.empty(len(summaries), SEARCH)
    searches["time_s"], searches["motion"] = now.time_s, now.states[:, :MOTION]
    searches["summary"] = summaries
    return searches


def dead_reckoning(states: Floats) -> Floats:
    """Return positions, by state and horizon, if nothing changes."""
    place, velocity = (np.ascontiguousarray(states[:, k : k + VX]) for k in (X, VX))
    return np.stack([place + velocity * horizon_s for horizon_s in _HORIZONS_S], axis=1)


def _bound_for(now: Situation, gates: Floats, beliefs: Floats) -> Floats:
    """Return east and north of a departure's expected gate, or of an arrival's runway."""
    runways = mean_direction(beliefs).take(now.runway, 0)
    return np.where((now.movement == ARRIVAL)[:, None], runways, gates).astype(_F)


@inner
def _heading(state: Floats) -> tuple[float, float, float]:
    """Return the speed, and east and north of its direction."""
    speed = max(math.sqrt(state[VX] ** 2 + state[VY] ** 2), 1.0)
    return speed, state[VX] / speed, state[VY] / speed


@inner
def _carry_forward(
    search: Records, share: float, state: Floats, guess_km: Floats
) -> tuple[float, float]:
    """Move the median on along its own path, by a `share` of the time to the first horizon.

    What the aircraft has done since the search, beyond what was forecast, goes on for a while.
    Return that surprise in its velocity, ahead and to the right.
    """
    path, then = search.summary.median, search.motion
    (speed_then, east_then, north_then), (speed, east, north) = _heading(then), _heading(state)
    # From the aircraft's axes then to its axes now.
    cosine, sine = east * east_then + north * north_then, east * north_then - north * east_then
    dx, dy = state[X] - then[X], state[Y] - then[Y]
    came_ahead, came_right = dx * east + dy * north, dx * north - dy * east
    ahead = speed_then + 2 * share * (1000 * path[0, X] / HORIZONS_S[0] - speed_then)
    right = 2 * share * 1000 * path[0, Y] / HORIZONS_S[0]
    faster = (speed - ahead * cosine - right * sine) * (0 < share < 1)
    turning = _TURNING_S * speed * (state[TURN_RATE] - then[TURN_RATE])
    drifting = (turning + ahead * sine - right * cosine) * (0 < share < 1)
    for h in range(HORIZONS):
        for k in range(VX):
            came = path[h, k] - (path[h - 1, k] if h else 0)
            goes = path[h + 1, k] - path[h, k] if h + 1 < HORIZONS else came
            bend = (goes - came) * (1 - share) / 2  # a parabola through the three
            guess_km[h, k] = path[h, k] + share * (goes - bend)
        ahead, right = guess_km[h, X], guess_km[h, Y]
        guess_km[h, X] = (
            ahead * cosine + right * sine + (_LASTING_S[h] * faster - came_ahead) / 1000
        )
        guess_km[h, Y] = (
            right * cosine - ahead * sine + (_LASTING_S[h] * drifting - came_right) / 1000
        )
        guess_km[h, Z] -= (state[Z] - then[Z]) / 1000
    return faster, drifting


@inner
def _append(row: Floats, count: int, values: tuple[Any, ...]) -> int:
    for k in range(len(values)):
        row[count + k] = values[k]
    return count + len(values)


@kernel
def _inputs(
    time_s: Floats, states: Floats, movement: Ints, bound_for: Floats, searches: Records
) -> tuple[Floats, Floats]:
    """Return what the network is told of each report, and the guess that it corrects.

    That has, by horizon, the km ahead, to the right and up, and the radius.
    """
    inputs, guess_km = np.empty((len(states), INPUTS), _F), np.empty((len(states), HORIZONS, 4), _F)
    for i in range(len(states)):
        state, summary, row, guess = states[i], searches[i].summary, inputs[i], guess_km[i]
        share = min(abs(time_s[i] - searches[i].time_s) / HORIZONS_S[0], 1.0)
        faster, drifting = _carry_forward(searches[i], share, state, guess)
        speed, east, north = _heading(state)
        range_m = math.sqrt(state[X] ** 2 + state[Y] ** 2) + 1.0
        x, y = state[X] / range_m, state[Y] / range_m
        to_east, to_north = bound_for[i, X], bound_for[i, Y]
        turned = np.float64(state[TURN_RATE] - searches[i].motion[TURN_RATE])
        count = _append(row, 0, (east, north, speed, range_m, np.float64(movement[i])))
        count = _append(row, count, (share, faster, drifting, turned))
        # Each of the three directions, as seen from the next.
        count = _append(row, count, (x * east + y * north, x * north - y * east))
        count = _append(
            row, count, (to_east * east + to_north * north, to_east * north - to_north * east)
        )
        count = _append(row, count, (to_east * x + to_north * y, to_east * y - to_north * x))
        for k in range(len(_AS_THEY_ARE)):
            row[count + k] = state[_AS_THEY_ARE[k]]
        count += len(_AS_THEY_ARE)
        for h in range(HORIZONS):
            spread = summary.spread[h, X], summary.spread[h, Y]
            guess[h, -1] = _SPREADS * (spread[X] + spread[Y]) + _LEAST_KM_PER_S * HORIZONS_S[h]
            gained = _F(guess[h, X] - speed * HORIZONS_S[h] / 1000)
            count = _append(row, count, (gained, guess[h, Y], guess[h, Z]))
            for k in range(Z):
                offsets = summary.offset[h, k], summary.recent[h, k], math.sqrt(spread[k])
                count = _append(row, count, offsets)
        for k in range(len(summary.gaps)):
            row[count + k] = summary.gaps[k]
        row[-2], row[-1] = summary.recent_share, math.sqrt(summary.novelty)
    return inputs, guess_km


@inner
def _corrected(guess_km: Floats, outputs: Floats, h: int) -> tuple[float, float, float, float]:
    """Return the km ahead, to the right and up at a horizon, and the radius."""
    ahead = guess_km[h, X] + outputs[4 * h + X] * _OUTPUT_KM[h, X]
    right = guess_km[h, Y] + outputs[4 * h + Y] * _OUTPUT_KM[h, Y]
    up = guess_km[h, Z] + outputs[4 * h + Z] * _OUTPUT_KM[h, Z]
    return ahead, right, up, guess_km[h, -1] * math.exp(min(max(outputs[4 * h + 3], -3), 3))


@kernel
def _on_the_map(states: Floats, guess_km: Floats, outputs: Floats) -> tuple[Floats, Floats]:
    positions_m = np.empty((len(states), HORIZONS, VX), _F)
    radii_m = np.empty((len(states), HORIZONS), _F)
    for i in range(len(states)):
        _, east, north = _heading(states[i])
        for h in range(HORIZONS):
            ahead, right, up, radius = _corrected(guess_km[i], outputs[i], h)
            positions_m[i, h, X] = states[i, X] + 1000 * (ahead * east + right * north)
            positions_m[i, h, Y] = states[i, Y] + 1000 * (ahead * north - right * east)
            positions_m[i, h, Z], radii_m[i, h] = states[i, Z] + 1000 * up, 1000 * radius
    return positions_m, radii_m


def _distance_loss(guess_km: Floats, truth_km: Floats, observed: Bools) -> LossGradient:
    """The loss is the miss, and the radius's pinball loss. A future not `observed` is a guess."""
    weight = np.where(observed, 1, _GUESS_WEIGHT).astype(_F)
    return lambda rows, outputs: _gradients(guess_km, truth_km, weight, rows, outputs)


@kernel
def _gradients(
    guess_km: Floats, truth_km: Floats, weight: Floats, rows: Ints, outputs: Floats
) -> Floats:
    gradients = np.empty(outputs.shape, _F)
    for i in range(len(rows)):
        truth, row = truth_km[rows[i]], gradients[i]
        for h in range(HORIZONS):
            ahead, right, up, radius = _corrected(guess_km[rows[i]], outputs[i], h)
            ahead, right, counts = ahead - truth[h, X], right - truth[h, Y], weight[rows[i], h]
            miss_km = math.sqrt(ahead * ahead + right * right)
            row[4 * h + X] = counts * ahead / (miss_km + 0.05)
            row[4 * h + Y] = counts * right / (miss_km + 0.05)
            row[4 * h + Z] = counts * _HEIGHT_WEIGHT * (1 if up > truth[h, Z] else -1)
            row[4 * h + 3] = counts * ((miss_km < radius) - COVERAGE)
    return gradients
