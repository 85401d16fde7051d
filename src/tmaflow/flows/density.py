"""Density peaks among paths: the different ways that flights take between a runway and a gate."""

from typing import NamedTuple

import numpy as np

from tmaflow.flows import peaks
from tmaflow.flows.dtw import LANES
from tmaflow.flows.paths import distances_to_all, nearest, places_of
from tmaflow.support.arrays import Bools, Floats, Ints

# Distances are in radii of the study.
_OVERHEAD = 0.04  # a flight that passes the airport this close is on neither side
_RESOLUTION = 0.03  # 1.2 NM in 40: lines nearer than this on average are one way
_NEIGHBOUR_SHARE = 0.2  # a share, so that more flights of the same kind show no finer strands
# With a clear majority on one way, that is the flow's line and the other is a variant of it.
_SECOND_WAY_SHARE = 0.4
_WAYS_APART = 0.1  # 4 NM in 40, on average: the least δ of a second way
_FEWEST_FOR_A_WAY = 10


class PeaksAmong(NamedTuple):
    """The density peaks among some `rows` of the flights, and those chosen as `centres`."""

    rows: Ints
    peaks: peaks.Peaks
    centres: Ints


def peaks_among(paths: Floats, rows: Ints, neighbours: int, fewest: int) -> PeaksAmong:
    """Return the peaks of these `rows` of `paths`, with the clear ones of `fewest` as centres."""
    own = paths[rows]
    found, distances = nearest(own, own, min(neighbours + 1, len(own), LANES))

    def distances_from(some: Ints) -> Floats:
        return distances_to_all(own[some], own)

    graph = peaks.by_prominence(found[:, 1:], distances[:, 1:], distances_from, _RESOLUTION, fewest)
    return PeaksAmong(rows, graph, np.flatnonzero(graph.claim > peaks.CLEAR_PROMINENCE))


def ways_through_gate(paths: Floats, rows: Ints, fewest: int) -> tuple[list[Ints], PeaksAmong]:
    """Part the `rows` of one gate into ways, of which a line between any two is flown by nobody.

    Those are a left and a right turn, each of `fewest` flights, and well separated busy lines.
    """
    neighbours = max(peaks.neighbour_count(len(rows)), int(_NEIGHBOUR_SHARE * len(rows)))
    least = max(_FEWEST_FOR_A_WAY, fewest, int(_SECOND_WAY_SHARE * len(rows)))
    found = peaks_among(paths, rows, neighbours, least)
    apart = found.peaks.separation[found.centres] > _WAYS_APART
    way = found.peaks.labels(found.centres[apart | (found.peaks.leader[found.centres] < 0)])
    other = _round_the_other_way(paths[rows])
    if min(other.sum(), (~other).sum()) >= fewest:
        way = np.where(other, -1, way)
    members = [np.flatnonzero(way == k) for k in np.unique(way)]
    centres = np.array([own[found.peaks.density[own].argmax()] for own in members])
    return [rows[own] for own in members], found._replace(centres=centres)


def _round_the_other_way(paths: Floats) -> Bools:
    """Return the flights that pass the airport on the other side from most."""
    places = places_of(paths)
    ranges = np.linalg.norm(places, axis=2)
    away = np.maximum.accumulate(ranges, axis=1) > 2 * _OVERHEAD
    turns = np.diff(np.unwrap(np.arctan2(places[:, :, 0], places[:, :, 1])), axis=1)
    winding = (turns * away[:, :-1]).sum(axis=1)
    other = abs(winding - np.quantile(winding, 0.5, method="lower")) > np.pi
    closest = np.where(away, ranges, np.inf).min(axis=1)
    clear = other.any() and all(np.median(closest[s]) > _OVERHEAD for s in (other, ~other))
    return np.asarray(other & clear)


def strongest(groups: list[PeaksAmong], count: int) -> list[PeaksAmong]:
    """Keep `count` peaks in all: the top of each group, busiest first, then by prominence."""
    claims = sorted(
        (-claim, -len(group.rows), -group.peaks.separation[i], k, i)
        for k, group in enumerate(groups)
        for i, claim in enumerate(group.peaks.claim)
    )[:count]
    chosen = [np.array([i for *_, g, i in claims if g == k], int) for k in range(len(groups))]
    return [group._replace(centres=own) for group, own in zip(groups, chosen, strict=True)]
