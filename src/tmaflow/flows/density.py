"""The hills in the density of one runway direction's flights, each of which may be a flow."""

from typing import NamedTuple

import numpy as np

from tmaflow.flows import peaks
from tmaflow.flows.ofae import evenly
from tmaflow.flows.paths import Ways, distances_to, nearest, places_of
from tmaflow.support.arrays import Bools, Floats, Ints

LANDMARKS = 1200  # flights that map the density: the flows must not multiply with the flights

# Distances are in radii of the study.
_RESOLUTION = 0.015  # 0.6 NM in 40: about how well aircraft keep to a route
_OVERHEAD = 0.04  # a flight that passes the airport this close is on neither side
_GATES_APART = 0.2
_SMALLEST_HALF, _CLEAR_PROMINENCE = 8, 1.0


class Hills(NamedTuple):
    """The density peaks among some flights of one runway direction."""

    rows: Ints
    peaks: peaks.Peaks
    centres: Ints
    sampled: float  # the share of the flights that these are


def find_hills(ways: Ways, flights: Ints, fewest: int) -> Hills:
    rows = flights[evenly(len(flights), LANDMARKS)]
    paths, sampled = ways.paths[rows], len(rows) / len(flights)
    count = peaks.neighbour_count(len(rows))
    neighbours, distances = nearest(paths, paths, count + 1)

    def distances_from(some: Ints) -> Floats:
        return distances_to(paths[some], paths, np.tile(np.arange(len(rows)), (len(some), 1)))

    least = max(round(fewest * sampled), 3)
    found = peaks.by_prominence(
        neighbours[:, 1:], distances[:, 1:], distances_from, _RESOLUTION, least
    )
    return Hills(rows, found, np.flatnonzero(found.claim > peaks.least_prominence(count)), sampled)


def look_closer(hills: Hills, ways: Ways) -> Hills:
    """Part each hill that is really two flows, which the wide view of its group blurred."""
    labels, leader = hills.peaks.labels(hills.centres), hills.peaks.leader.copy()
    centres = []
    for k in range(len(hills.centres)):
        members = np.flatnonzero(labels == k)
        rows = hills.rows[members]
        half = _opposite_sides(ways.paths[rows])
        half = half if half.any() else _side_by_side(ways, rows)
        for part in members[~half], members[half]:
            if len(part):
                centres.append(part[hills.peaks.density[part].argmax()])
                leader[part] = centres[-1]
    return hills._replace(peaks=hills.peaks._replace(leader=leader), centres=np.array(centres))


def _opposite_sides(paths: Floats) -> Bools:
    """Return the flights that go round the airport the other way from the rest.

    A left and a right turn to one gate are two flows: a line between them is flown by nobody.
    """
    places = places_of(paths)
    ranges = np.linalg.norm(places, axis=2)
    away = np.maximum.accumulate(ranges, axis=1) > 2 * _OVERHEAD
    turns = np.diff(np.unwrap(np.arctan2(places[:, :, 0], places[:, :, 1])), axis=1)
    winding = (turns * away[:, :-1]).sum(axis=1)
    other = abs(winding - np.quantile(winding, 0.5, method="lower")) > np.pi
    closest = np.where(away, ranges, np.inf).min(axis=1)
    clear = other.any() and all(np.median(closest[s]) > _OVERHEAD for s in (other, ~other))
    return np.asarray(other & clear)


def _side_by_side(ways: Ways, rows: Ints) -> Bools:
    """Return the second half of a hill, if it has two with a deep saddle and gates well apart.

    On its own a hill is judged by fewer neighbours, so the evidence must be stronger than usual.
    """
    if len(rows) < 3 * _SMALLEST_HALF:
        return np.zeros(len(rows), bool)
    close = find_hills(ways, rows, max(len(rows) // 5, _SMALLEST_HALF)).peaks
    pair = close.strongest(2)
    gates, second = places_of(ways.paths[rows])[:, -1], close.labels(pair) == 1
    apart = np.linalg.norm(gates[second].mean(axis=0) - gates[~second].mean(axis=0))
    return np.asarray(second & (close.claim[pair[1]] > _CLEAR_PROMINENCE and apart > _GATES_APART))


def strongest(groups: list[Hills], count: int) -> list[Hills]:
    """Keep `count` peaks in all: the top of each group, busiest first, then by prominence."""
    claims = sorted(
        (-claim, -len(h.rows) / h.sampled, -h.peaks.separation[i], k, i)
        for k, h in enumerate(groups)
        for i, claim in enumerate(h.peaks.claim)
    )[:count]
    chosen = [np.array([i for *_, g, i in claims if g == k], int) for k in range(len(groups))]
    return [h._replace(centres=centres) for h, centres in zip(groups, chosen, strict=True)]
