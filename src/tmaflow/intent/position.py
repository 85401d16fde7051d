"""Where the aircraft will be: the analogues' median, corrected by a small network."""

import math
from typing import NamedTuple, Self

import numpy as np

from tmaflow.intent import states as st
from tmaflow.intent.analogues import ANALOGUES, EXCLUDED, GAPS, RECENT
from tmaflow.intent.library import FROM_LIBRARY
from tmaflow.intent.network import LossGradient, Network
from tmaflow.intent.replay import TrainingReplay
from tmaflow.intent.states import COVERAGE, HORIZONS, HORIZONS_S, Situation, heading, in_own_axes
from tmaflow.intent.weights import POSITION, AnalogueWeights
from tmaflow.reports import ARRIVAL
from tmaflow.support.arrays import Bools, Floats, Ints, Records, record
from tmaflow.support.compass import mean_direction
from tmaflow.support.kernels import vector_kernel
from tmaflow.tracks import TURN_RATE, VX, VY, VZ, X, Y, Z

UNLIKE = 1.5  # the novelty beyond which the past has nothing to say

# What the analogues of one report say. Lengths are km: ahead, right and, for the median, up.
SUMMARY = record(
    median=("f4", (HORIZONS, 3)),
    offset=("f4", (HORIZONS, 2)),  # of the mean. This and the next two are from the median
    spread=("f4", (HORIZONS, 2)),
    recent=("f4", (HORIZONS, 2)),
    gaps=("f4", GAPS),
    recent_share="f4",
    novelty="f4",  # the distance of the nearest analogue in the library
)

_F = np.float32
_HORIZONS_S = np.array(HORIZONS_S, _F)
_OWN = [Z, VZ, TURN_RATE, st.TURN, st.LONG_TURN, st.SPEED_GAIN, st.HAS_ALTITUDE]
INPUTS, OUTPUTS = SUMMARY.itemsize // 4 + len(_OWN) + 13, 4 * HORIZONS

_MEDIAN_STEPS, _NOISE_M = 5, _F(300)  # futures nearer than the noise pull no harder
_NO_ANALOGUE = _F(100)  # a novelty
# A unit of the network's output, by horizon and axis: 1 km in two minutes, and 150 m of height.
_OUTPUT_KM = np.outer(_HORIZONS_S / 120, [1, 1, 0.15]).astype(_F)
# Before training, the radius is this many spreads, and what 13 kt of wind would do.
_SPREADS, _LEAST_KM_PER_S = 1.8, 1 / 150
_HEIGHT_WEIGHT = 0.15  # of an error in height, beside one in position
_GUESS_WEIGHT = 0.03  # of a future that was not seen, since the flight had landed or left
FEWEST_FLIGHTS = 40  # fewer would fit a network to their accidents
_FLIGHTS_PER_DECAY, _DECAYS = 300, (0.3, 4.0)  # the fewer flights, the smoother the network


class PositionModel(NamedTuple):
    """Its parameters, and then what `fit` sets. Unfitted, it gives the analogues' median."""

    steps: int = 2000  # of training, at most
    examples: int = 100_000
    network: Network = Network.zeros(INPUTS, OUTPUTS)
    # Dead reckoning's 90% error at each horizon, as a part of the way flown.
    drift_share: Floats = _HORIZONS_S / 360 + 0.15

    def fit(self, replay: TrainingReplay, weights: AnalogueWeights) -> Self:
        """Learn to lower the mean miss, and to put `COVERAGE` of misses in the radius."""
        library, rows = replay.library, np.sort(replay.sample(self.examples))
        summaries = np.empty(len(rows), SUMMARY)
        replay.compare(rows, lambda at, pairs: summaries.put(at, summary_of(pairs, weights)))
        points, now = replay.points[rows], replay.situation(rows)
        truth_km = in_own_axes(now.states, library.ahead[points])
        end_s = library.past.flights["duration_s"].to_numpy()[library.flight[points]]
        observed = (end_s - library.past.time_s[points])[:, None] >= HORIZONS_S
        usual = np.flatnonzero(summaries["novelty"] < UNLIKE)
        if len(usual) < FEWEST_FLIGHTS or not observed.any(axis=0).all() or not self.steps:
            return self
        inputs = _inputs(now, library.gates.expected[now.flight - 1], replay.beliefs, summaries)
        loss = _distance_loss(summaries.take(usual), truth_km[usual], observed[usual])
        decay = float(np.clip(_FLIGHTS_PER_DECAY / library.past.with_tracks, *_DECAYS))
        way_km = np.hypot(now.states[:, VX], now.states[:, VY])[:, None] * _HORIZONS_S / 1000
        drift = np.hypot(truth_km[:, :, X] - way_km, truth_km[:, :, Y]) / (way_km + 0.1)
        return self._replace(
            network=Network.fit(inputs, OUTPUTS, loss, decay, self.steps, usual),
            drift_share=np.nanquantile(np.where(observed, drift, np.nan), COVERAGE, axis=0).astype(
                _F
            ),
        )

    def predict(
        self, now: Situation, gates: Floats, beliefs: Floats, summaries: Records
    ) -> tuple[Floats, Floats]:
        """Return, by report and horizon, the position and the radius that holds `COVERAGE`, in m.

        `gates` has east and north of each one's expected gate. `beliefs` are of runways.
        """
        outputs = self.network(_inputs(now, gates, beliefs, summaries))
        shifts_km, radii_km = _corrected(summaries, outputs)
        east, north = heading(now.states)
        ahead, right, up = np.moveaxis(shifts_km, 2, 0) * 1000
        moved = [ahead * east + right * north, ahead * north - right * east, up]
        return now.states[:, None, :VX] + np.stack(moved, axis=2), radii_km * 1000


def summary_of(pairs: Records, weights: AnalogueWeights) -> Records:
    """Return a `SUMMARY` for each comparison."""
    summaries = np.empty(len(pairs), SUMMARY)
    summarise(pairs, weights.predict(pairs, POSITION), summaries)
    return summaries


@vector_kernel
def summarise(pairs: Records, weights: Floats, summaries: Records) -> None:
    """Fill in a summary for each comparison.

    The geometric median has the least mean distance to the futures. Where they fork it keeps to
    the likelier branch, while their mean lies where nobody flies.
    """
    share, km = np.empty(ANALOGUES, _F), _F(1e-3)
    for i in range(len(pairs)):
        pair, out = pairs[i], summaries[i]
        future, is_recent = pair.future, pair.clues[RECENT]
        for h in range(HORIZONS):
            total, mean_a, mean_r, mean_up = _F(1e-30), _F(0), _F(0), _F(0)
            for j in range(ANALOGUES):
                total += weights[i, j] * pair.known[h, j]
            for j in range(ANALOGUES):
                share[j] = weights[i, j] * pair.known[h, j] / total
                mean_a += share[j] * future[h, X, j]
                mean_r += share[j] * future[h, Y, j]
                mean_up += share[j] * future[h, Z, j]
            a, r = mean_a, mean_r
            for _ in range(_MEDIAN_STEPS):  # Weiszfeld's
                pull, pull_a, pull_r = _F(1e-30), _F(0), _F(0)
                for j in range(ANALOGUES):
                    da, dr = future[h, X, j] - a, future[h, Y, j] - r
                    force = share[j] / math.sqrt(da * da + dr * dr + _NOISE_M * _NOISE_M)
                    pull += force
                    pull_a += force * future[h, X, j]
                    pull_r += force * future[h, Y, j]
                a, r = pull_a / pull, pull_r / pull
            spread_a, spread_r, new, new_a, new_r = _F(0), _F(0), _F(1e-6), _F(0), _F(0)
            for j in range(ANALOGUES):
                da, dr = future[h, X, j] - a, future[h, Y, j] - r
                spread_a += share[j] * abs(da)
                spread_r += share[j] * abs(dr)
                new += share[j] * is_recent[j]
                new_a += share[j] * is_recent[j] * da
                new_r += share[j] * is_recent[j] * dr
            new = _F(math.sqrt(new))  # a little recent traffic moves the answer little
            out.median[h, X], out.median[h, Y] = a * km, r * km
            out.median[h, Z] = mean_up * km
            out.offset[h, X], out.offset[h, Y] = (mean_a - a) * km, (mean_r - r) * km
            out.spread[h, X], out.spread[h, Y] = spread_a * km, spread_r * km
            out.recent[h, X], out.recent[h, Y] = new_a / new * km, new_r / new * km
        for k in range(GAPS):
            total = _F(0)
            for j in range(ANALOGUES):
                total += weights[i, j] * pair.gaps[k, j]
            out.gaps[k] = total
        total, least = _F(0), _NO_ANALOGUE
        for j in range(FROM_LIBRARY, ANALOGUES):
            total += weights[i, j]
        for j in range(FROM_LIBRARY):
            least = min(least, pair.distance[j] if pair.prior[j] > EXCLUDED / 2 else least)
        out.recent_share, out.novelty = total, least


def _distance_loss(summaries: Records, truth_km: Floats, observed: Bools) -> LossGradient:
    """The loss is the miss, and the radius's pinball loss. A future not `observed` is a guess."""
    counts = np.where(observed, 1, _GUESS_WEIGHT).astype(_F)
    words = summaries.view(_F).reshape(len(summaries), -1)  # quicker to take from than records

    def loss_gradient(rows: Ints, outputs: Floats) -> Floats:
        shifts_km, radii_km = _corrected(words.take(rows, 0).view(SUMMARY)[:, 0], outputs)
        miss = shifts_km - truth_km.take(rows, 0)
        miss_km = np.sqrt(miss[:, :, X] ** 2 + miss[:, :, Y] ** 2)
        gradients = np.empty((len(rows), HORIZONS, 4), _F)
        gradients[:, :, :Z] = miss[:, :, :Z] / (miss_km[:, :, None] + 0.05)
        gradients[:, :, Z] = _HEIGHT_WEIGHT * np.sign(miss[:, :, Z])
        gradients[:, :, -1] = (miss_km < radii_km) - COVERAGE
        return np.asarray((gradients * counts.take(rows, 0)[:, :, None]).reshape(len(rows), -1))

    return loss_gradient


def _inputs(now: Situation, gates: Floats, beliefs: Floats, summaries: Records) -> Floats:
    """Return what the network is told: the summary, the motion, and where it is bound.

    That is a departure's expected gate, or an arrival's runway.
    """
    states, (used, row) = now.states, np.unique(now.runway, return_inverse=True)
    runways = mean_direction(beliefs[used])[row]
    east, north = np.where((now.movement == ARRIVAL)[:, None], runways, gates).T
    x, y, vx, vy = (states[:, k] for k in (X, Y, VX, VY))
    speed, range_m = np.sqrt(vx * vx + vy * vy) + 1, np.sqrt(x * x + y * y) + 1
    outward, around = (x * vx + y * vy) / (speed * range_m), (x * vy - y * vx) / (speed * range_m)
    scaled = summaries.copy()
    scaled["median"][:, :, X] -= speed[:, None] * _HORIZONS_S / 1000
    scaled["spread"], scaled["novelty"] = np.sqrt(scaled["spread"]), np.sqrt(scaled["novelty"])
    flat = scaled.view(_F).reshape(len(scaled), SUMMARY.itemsize // 4)
    motion = x, y, vx / speed, vy / speed, speed, range_m, outward, around, now.movement.astype(_F)
    against_course = (east * vx + north * vy) / speed, (east * vy - north * vx) / speed
    against_place = (east * x + north * y) / range_m, (east * y - north * x) / range_m
    return np.column_stack([flat, states[:, _OWN], *motion, *against_course, *against_place])


def _corrected(summaries: Records, outputs: Floats) -> tuple[Floats, Floats]:
    outputs, spread = outputs.reshape(-1, HORIZONS, 4), summaries["spread"]
    radius_km = _SPREADS * (spread[:, :, X] + spread[:, :, Y]) + _LEAST_KM_PER_S * _HORIZONS_S
    factor = np.exp(outputs[:, :, -1].clip(-3, 3))
    return summaries["median"] + outputs[:, :, :3] * _OUTPUT_KM, radius_km * factor


def dead_reckoning(states: Floats) -> Floats:
    """Return positions, by state and horizon, if nothing changes."""
    return np.asarray(states[:, None, :3] + states[:, None, VX : VZ + 1] * _HORIZONS_S[:, None])
