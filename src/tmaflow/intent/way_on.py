"""A flight's likeliest way to the threshold, or to the edge of the area.

It is the rest of the track of one analogue: the one that agrees best with the flight's answers.
That track is then bent through the forecast positions, and timed to end at the landing time.
"""

import numpy as np

from tmaflow.intent.analogues import AnalogueFinder
from tmaflow.intent.answers import Answers
from tmaflow.intent.belief import ForecastInputs
from tmaflow.intent.library import FROM_LIBRARY
from tmaflow.intent.states import HORIZONS_S, METRES_PER_MS
from tmaflow.intent.training import FittedModel
from tmaflow.intent.weights import FLOW
from tmaflow.support.arrays import Floats
from tmaflow.support.geometry import interpolated
from tmaflow.tracks import VX, VY, X, Y, Z

STEP_S = 20.0

_OVER_THRESHOLD_M = 15.0  # 50 ft
_DISAGREEING = 10.0  # the cost of another flow or runway, beside 1 for a miss of one radius
_WEIGHT = 0.2  # the cost of each factor of e by which an analogue counts less


def way_on(
    model: FittedModel, inputs: ForecastInputs, row: int, answers: Answers, runway: str | None
) -> tuple[Floats, Floats]:
    """Return seconds ahead, and x, y and z at each, for one row of the inputs and its answers."""
    library, now = model.library, inputs.now.take(np.array([row]))
    finder = AnalogueFinder(library, inputs.recent, inputs.beliefs, inputs.gates)
    _, pairs = next(finder.blocks(now, inputs.gate_row[[row]]))
    weights, state = model.parameters.weights.predict(pairs, FLOW)[0, :FROM_LIBRARY], now.states[0]
    to_go_s, soonest_s, latest_s = answers.landing_s - now.time_s[0]
    horizons_s, landing = np.array(HORIZONS_S, float), bool(np.isfinite(to_go_s))
    runways = [*library.runways.names, None]

    best: tuple[float, Floats, Floats] = np.inf, np.zeros(1), state[None, :VX]
    for flight, weight in zip(pairs["flight"][0].tolist(), weights.tolist(), strict=True):
        if flight < 0 or weight == 0:
            continue
        time_s, track = _rest_of(model, flight, state)
        missed_m = np.hypot(
            *(interpolated(horizons_s, time_s, track) - answers.positions_m)[:, :Z].T
        )
        cost = np.mean(missed_m / answers.radii_m) - _WEIGHT * np.log(weight)
        cost += _DISAGREEING * (answers.flow >= 0 and library.flows.numbers[flight] != answers.flow)
        if landing:
            cost += _DISAGREEING / 2 * (runways[library.runways.numbers[flight]] != runway)
            cost += 2 * abs(time_s[-1] - to_go_s) / (latest_s - soonest_s + STEP_S)
        if cost < best[0]:
            best = cost, time_s, track
    _, time_s, track = best

    end_s, end = (to_go_s if landing else time_s[-1]), track[-1].copy()
    for each in model.facts.runways:
        if landing and each.name == runway:
            end[:] = each.x_m, each.y_m, each.elevation_m + _OVER_THRESHOLD_M
    # The first and last points are fixed, and so are the forecasts that fall between them.
    before = horizons_s < end_s - STEP_S / 2
    fixed_s = np.array([0, *horizons_s[before], max(end_s, 1e-3)])
    fixed = np.array([state[:VX], *answers.positions_m[before], end])
    pace = time_s[-1] / fixed_s[-1]
    seconds = np.union1d(np.arange(0, fixed_s[-2] + 1, STEP_S), fixed_s)
    seconds = np.union1d(seconds, np.arange(fixed_s[-2], fixed_s[-1] - STEP_S / 2, STEP_S))
    bend = interpolated(seconds, fixed_s, fixed - interpolated(fixed_s * pace, time_s, track))
    return seconds, interpolated(seconds * pace, time_s, track) + bend


def _rest_of(model: FittedModel, flight: int, state: Floats) -> tuple[Floats, Floats]:
    """Return the times and positions of a past flight, from where it was most like a state."""
    offsets, time_s, _ = model.library.past.tracks
    rows = slice(offsets[flight], offsets[flight + 1])
    states = model.library.states[rows]
    # Velocity tells the laps of a hold from the way in.
    apart = (states - state)[:, [X, Y, VX, VY]] * [1, 1, METRES_PER_MS, METRES_PER_MS]
    nearest = int((apart**2).sum(axis=1).argmin())
    return time_s[rows][nearest:] - time_s[rows][nearest], states[nearest:, :VX].astype(float)
