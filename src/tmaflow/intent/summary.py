"""What a report's analogues say of the way ahead, in a few numbers."""

import math

import numpy as np

from tmaflow.intent.analogues import ANALOGUES, EXCLUDED, GAPS, RECENT
from tmaflow.intent.library import FROM_LIBRARY
from tmaflow.intent.states import HORIZONS
from tmaflow.intent.weights import POSITION, AnalogueWeights
from tmaflow.support.arrays import Floats, Records, record
from tmaflow.support.kernels import vector_kernel
from tmaflow.tracks import X, Y, Z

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
_MEDIAN_STEPS, _NOISE_M = 5, _F(300)  # futures nearer than the noise pull no harder
_NO_ANALOGUE = _F(100)  # a novelty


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
