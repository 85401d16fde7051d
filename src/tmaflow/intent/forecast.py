"""Where the aircraft will be: the analogues' median, corrected by a small network."""

import math

import numpy as np

from tmaflow.intent import states as st
from tmaflow.intent.analogues import ANALOGUES, EXCLUDED, GAPS, RECENT
from tmaflow.intent.library import FROM_LIBRARY
from tmaflow.intent.network import Network
from tmaflow.intent.states import COVERAGE, HORIZONS, HORIZONS_S, Situation
from tmaflow.routes.settings import ARRIVAL
from tmaflow.support.arrays import Bools, Floats, Ints, Records
from tmaflow.support.kernels import vector_kernel
from tmaflow.tracking.tracks import VX, VY, VZ, X, Y, Z

UNLIKE = 1.5  # the strangeness beyond which the past has nothing to say
USUAL_WANDER = (np.array(HORIZONS_S) / 360 + 0.15).astype(np.float32)  # see `Skill`

# What the analogues of one report say. Lengths are km: ahead, right and, for the median, up.
SUMMARY = np.dtype(
    [
        ("median", "f4", (HORIZONS, 3)),
        ("mean", "f4", (HORIZONS, 2)),  # this and the next two are measured from the median
        ("spread", "f4", (HORIZONS, 2)),
        ("recent", "f4", (HORIZONS, 2)),
        ("gaps", "f4", GAPS),
        ("recent_share", "f4"),
        ("strangeness", "f4"),  # of the least strange analogue in the library
    ]
)

_F = np.float32
_HORIZONS_S = np.array(HORIZONS_S, _F)
_OWN = [Z, VZ, st.TURN_RATE, st.TURN, st.LONG_TURN, st.SPEED_GAIN, st.LEVELLED]
INPUTS, OUTPUTS = SUMMARY.itemsize // 4 + len(_OWN) + 13, 4 * HORIZONS

_MEDIAN_STEPS, _NOISE_M = 5, _F(300)  # futures nearer than the noise pull no harder
_NO_ANALOGUE = _F(100)  # a strangeness
# A unit of the network's output, by horizon and axis: 1 km in two minutes, and 150 m of height.
_OUTPUT_KM = np.outer(_HORIZONS_S / 120, [1, 1, 0.15]).astype(_F)
# Before training, the radius is this many spreads, and what 13 kt of wind would do.
_SPREADS, _LEAST_KM_PER_S = 1.8, 1 / 150
_HEIGHT_WEIGHT = 0.15  # of an error in height, beside one in position
_GUESS_WEIGHT = 0.03  # of a future that was not seen, since the flight had landed or left
_MOST_STEPS = 2000
_FLIGHTS_PER_DECAY, _DECAYS = 400, (0.3, 4.0)  # the fewer flights, the smoother the network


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
            out.mean[h, X], out.mean[h, Y] = (mean_a - a) * km, (mean_r - r) * km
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
            least = min(least, pair.strange[j] if pair.prior[j] > EXCLUDED / 2 else least)
        out.recent_share, out.strangeness = total, least


def foretell(
    network: Network, states: Floats, told: Floats, summaries: Records
) -> tuple[Floats, Floats]:
    """Return, by state and horizon, the position and the radius that holds `COVERAGE`, in m."""
    shifts_km, radii_km = _corrected(summaries, network(told))
    east, north = _heading(states)
    ahead, right, up = np.moveaxis(shifts_km, 2, 0) * 1000
    moved = [ahead * east + right * north, ahead * north - right * east, up]
    return states[:, None, :3] + np.stack(moved, axis=2), radii_km * 1000


def fit(told: Floats, summaries: Records, truth_km: Floats, seen: Bools, flights: int) -> Network:
    """Return a network that lowers the mean miss, and puts `COVERAGE` of misses in the radius.

    `truth_km` is from `in_own_axes`, and `seen` says which of those futures are no guess.
    """
    counts = np.where(seen, 1, _GUESS_WEIGHT).astype(_F)
    words = summaries.view(_F).reshape(len(summaries), -1)  # quicker to take from than records

    def slope(rows: Ints, outputs: Floats) -> Floats:
        shifts_km, radii_km = _corrected(words.take(rows, 0).view(SUMMARY)[:, 0], outputs)
        miss = shifts_km - truth_km.take(rows, 0)
        miss_km = np.sqrt(miss[:, :, X] ** 2 + miss[:, :, Y] ** 2)
        slopes = np.empty((len(rows), HORIZONS, 4), _F)
        slopes[:, :, :Z] = miss[:, :, :Z] / (miss_km[:, :, None] + 0.05)
        slopes[:, :, Z] = _HEIGHT_WEIGHT * np.sign(miss[:, :, Z])
        slopes[:, :, -1] = (miss_km < radii_km) - COVERAGE
        return np.asarray((slopes * counts.take(rows, 0)[:, :, None]).reshape(len(rows), -1))

    decay = float(np.clip(_FLIGHTS_PER_DECAY / flights, *_DECAYS))
    return Network.fit(told, OUTPUTS, slope, decay, _MOST_STEPS)


def inputs(now: Situation, gates: Floats, runways: Floats, summaries: Records) -> Floats:
    """Return what the network is told: the summary, the motion, and where it is bound.

    That is a departure's expected gate, or an arrival's runway. `gates` has east and north for
    each report, and `runways` for each row of the beliefs.
    """
    states = now.states
    east, north = np.where((now.movement == ARRIVAL)[:, None], runways[now.runway], gates).T
    x, y, vx, vy = (states[:, k] for k in (X, Y, VX, VY))
    speed, range_m = np.sqrt(vx * vx + vy * vy) + 1, np.sqrt(x * x + y * y) + 1
    outward, around = (x * vx + y * vy) / (speed * range_m), (x * vy - y * vx) / (speed * range_m)
    told = summaries.copy()
    told["median"][:, :, X] -= speed[:, None] * _HORIZONS_S / 1000
    told["spread"], told["strangeness"] = np.sqrt(told["spread"]), np.sqrt(told["strangeness"])
    flat = told.view(_F).reshape(len(told), SUMMARY.itemsize // 4)
    own = x, y, vx / speed, vy / speed, speed, range_m, outward, around, now.movement.astype(_F)
    against_course = (east * vx + north * vy) / speed, (east * vy - north * vx) / speed
    against_place = (east * x + north * y) / range_m, (east * y - north * x) / range_m
    return np.column_stack([flat, states[:, _OWN], *own, *against_course, *against_place])


def _corrected(summaries: Records, outputs: Floats) -> tuple[Floats, Floats]:
    outputs, spread = outputs.reshape(-1, HORIZONS, 4), summaries["spread"]
    radius_km = _SPREADS * (spread[:, :, X] + spread[:, :, Y]) + _LEAST_KM_PER_S * _HORIZONS_S
    factor = np.exp(outputs[:, :, -1].clip(-3, 3))
    return summaries["median"] + outputs[:, :, :3] * _OUTPUT_KM, radius_km * factor


def in_own_axes(states: Floats, moved_m: Floats) -> Floats:
    """Return movements in x, y and z, by state and horizon, as km ahead, right and up."""
    east, north = _heading(states)
    dx, dy, dz = np.moveaxis(moved_m, 2, 0) / 1000
    return np.stack([dx * east + dy * north, dx * north - dy * east, dz], axis=2)


def dead_reckoning(states: Floats) -> Floats:
    """Return positions, by state and horizon, if nothing changes."""
    return np.asarray(states[:, None, :3] + states[:, None, VX : VZ + 1] * _HORIZONS_S[:, None])


def _heading(states: Floats) -> tuple[Floats, Floats]:
    vx, vy = states[:, VX, None], states[:, VY, None]
    speed = np.maximum(np.sqrt(vx * vx + vy * vy), 1)
    return vx / speed, vy / speed
