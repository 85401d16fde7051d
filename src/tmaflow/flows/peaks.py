"""Density peaks: each sample follows its nearest denser one, up to a chosen centre."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tmaflow.support.arrays import Floats, Ints

_ROWS_AT_ONCE = 512
_USUAL_NEIGHBOUR_SHARE = 0.02  # Rodriguez and Laio's rule for d_c
_ROWS_FOR_CUTOFF = 1000  # enough for a steady quantile
_MOST_CENTRES = 30
_FAR_OUT = 3  # interquartile ranges above the upper quartile: Tukey's outer fence
_TOPS_AT_ONCE = 64
_MOST_NEIGHBOURS, _ROOT_PER_NEIGHBOUR = 12, 1.5  # their number grows as the root of the samples
CLEAR_PROMINENCE = float(np.log(2))  # twice as tight as its saddle
_DEVIATIONS = 1.6  # of a density, whose noise falls as the root of the neighbours


class Peaks(NamedTuple):
    """For each sample: ρ, δ, its nearest denser sample (-1 for the densest), and its claim to be
    a centre, which is γ or its prominence."""

    density: Floats
    separation: Floats
    leader: Ints
    claim: Floats

    def strongest(self, count: int) -> Ints:
        """Return the `count` samples with the best claims, the densest always among them."""
        claim = np.where(self.leader < 0, np.inf, self.claim)
        return np.argsort(-claim, kind="stable")[:count]

    def labels(self, centres: Ints) -> Ints:
        """Return the place in `centres` at which each sample's chain of leaders ends."""
        ends = np.where(self.leader < 0, np.arange(len(self.leader)), self.leader)
        ends[centres] = centres
        while not np.array_equal(further := ends[ends], ends):
            ends = further
        places = np.full(len(ends), -1)
        places[centres] = np.arange(len(centres))
        return places[ends]


def by_gamma(distances: Floats, cutoff: float | None = None) -> Peaks:
    """As published: ρ counts the samples nearer than d_c, and the claim is γ = ρ δ."""
    count = len(distances)
    density = density_within(distances, usual_cutoff(distances) if cutoff is None else cutoff)
    rank = ranks(density)
    leader = np.concatenate([_nearest_denser(distances[b], rank, rank[b]) for b in _blocks(count)])
    separation = distances[np.arange(count), leader].astype(float)
    densest = rank.argmin()
    leader[densest], separation[densest] = -1, distances[densest].max()
    return Peaks(density.astype(float), separation, leader, density * separation)


def usual_cutoff(distances: Floats) -> float:
    """Return the d_c that gives a sample the usual share of neighbours, from rows of distances."""
    some = distances[:: max(len(distances) // _ROWS_FOR_CUTOFF, 1)]
    return float(np.quantile(some, min(_USUAL_NEIGHBOUR_SHARE + 1 / distances.shape[1], 1)))


def density_within(distances: Floats, cutoff: float) -> Ints:
    """Return ρ: how many other samples are nearer to each than `cutoff`."""
    counts = [(distances[b] < cutoff).sum(axis=1) for b in _blocks(len(distances))]
    return np.asarray(np.concatenate(counts) - (cutoff > 0))


def count_by_gamma(peaks: Peaks) -> int:
    """Stand in for the paper's eye: count the γ that stand far out from the rest."""
    low, high = np.quantile(peaks.claim, (0.25, 0.75))
    return int(np.clip((peaks.claim > high + _FAR_OUT * (high - low)).sum(), 1, _MOST_CENTRES))


def by_prominence(
    neighbours: Ints,
    distances: Floats,
    distances_from: Callable[[Ints], Floats],
    resolution: float,
    fewest: int,
) -> Peaks:
    """Find peaks on a graph of nearest neighbours, and how far each stands above its saddle.

    Density is minus the log of the mean distance to the neighbours, so prominence is a ratio and
    a thin flow stands as high as a busy one. Distances under `resolution` count for little, which
    keeps fine strands from becoming peaks as samples grow. A hill of under `fewest` has no claim.
    `distances_from` gives the distances from a few samples to all.
    """
    count = len(neighbours)
    everyone = np.arange(count)
    density = -np.log(np.hypot(distances.mean(axis=1), resolution))
    rank = ranks(density)
    column = _nearest_denser(distances, rank[neighbours], rank)
    leader, separation = neighbours[everyone, column], distances[everyone, column].astype(float)
    tops = np.flatnonzero(rank[leader] >= rank)
    for some in np.array_split(tops, -(-len(tops) // _TOPS_AT_ONCE)):
        far = distances_from(some)
        leader[some] = _nearest_denser(far, rank, rank[some])
        separation[some] = np.where(
            rank[some] > 0, far[np.arange(len(some)), leader[some]], far.max(1)
        )
    leader[rank.argmin()] = -1

    # Only links between different hills matter, and of those the highest for each pair.
    unclaimed = Peaks(density, separation, leader, np.zeros(count))
    hill = unclaimed.labels(tops)
    led = tops[leader[tops] >= 0]
    a = np.concatenate([np.repeat(everyone, neighbours.shape[1]), led])
    b = np.concatenate([neighbours.ravel(), leader[led]])
    width = np.hypot(np.concatenate([distances.ravel(), separation[led]]), resolution)
    level = np.minimum(np.minimum(density[a], density[b]), -np.log(width))
    links = np.flatnonzero(hill[a] != hill[b])
    links = links[np.argsort(-level[links], kind="stable")]

    claim = unclaimed.claim
    owner, size = np.arange(len(tops)), np.bincount(hill)
    for first, second, saddle in zip(hill[a[links]], hill[b[links]], level[links], strict=True):
        higher, lower = sorted((owner[first], owner[second]), key=lambda h: rank[tops[h]])
        if higher != lower:
            claim[tops[lower]] = (density[tops[lower]] - saddle) * (size[lower] >= fewest)
            owner[owner == lower] = higher
            size[higher] += size[lower]
    claim[rank.argmin()] = np.inf
    return unclaimed


def neighbour_count(samples: int) -> int:
    """Enough neighbours to steady the density, and few enough to see a small flow."""
    steady = round(np.sqrt(samples) / _ROOT_PER_NEIGHBOUR)
    return int(min(steady, _MOST_NEIGHBOURS, max(samples // 3, 2), samples - 1)) or 1


def least_prominence(neighbours: int) -> float:
    """A peak must be twice as tight as its saddle, and more where few neighbours make it noisy."""
    return float(max(CLEAR_PROMINENCE, _DEVIATIONS / np.sqrt(neighbours)))


def ranks(density: Floats | Ints) -> Ints:
    """Return each sample's place from the densest. Of two alike, the earlier is the denser."""
    return np.argsort(np.argsort(-density, kind="stable"))


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, count, _ROWS_AT_ONCE)]


def _nearest_denser(distances: Floats, their_rank: Ints, own_rank: Ints) -> Ints:
    return np.asarray(np.where(their_rank < own_rank[:, None], distances, np.inf).argmin(axis=1))
