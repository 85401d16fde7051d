"""The default method. A flow is the flights of one runway direction that go one way all along."""

from typing import NamedTuple

import numpy as np

from tmaflow.flows.catalogue import Catalogue
from tmaflow.flows.paths import NO_RUNWAY, Ways, carried_on, seen_whole
from tmaflow.flows.valleys import ways_among
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.sampling import evenly
from tmaflow.units import NM

FEWEST_FLIGHTS = 3
_BUSY_FLIGHTS = 100  # among so many, three may fly alike by chance, and a flow needs a fourth
# So that more flights of the same kind make no new flow, a flow is a share of the traffic, and
# evidence counts up to a few busy days of one runway. Beyond that any ripple would be significant.
_SHARE_OF_MOVEMENT, _SHARE_OF_DIRECTION = 0.0015, 0.005
_MOST_EVIDENCE = 2000
_MOST_SEARCHED = 6000  # flights of one runway direction
_POINTS_BEYOND, _BEYOND_M, _MOST_BEYOND = 4, 6 * NM, 0.3  # the last, of the radius
_SMALLEST_M = 26 * NM  # a smaller circle is magnified to this: ways lie closer near the runway
# Two runways' flows to one gate are within each other's reach. So where many flights without a
# runway fit the others' flows only loosely, they are from a runway that is out of sight.
_SAME_START, _UNSEEN_RUNWAY_SHARE = 0.035, 0.1


class Discovery(NamedTuple):
    """The flows, and `Catalogue.match` of every flight."""

    catalogue: Catalogue
    flow: Ints
    scaled_distance: Floats


def discover(ways: Ways, covered_m: Floats, known: Catalogue | None = None) -> Discovery:
    """Return the `known` flows, and new ones among the `ways` that fit none of them.

    `covered_m` is the radius of departures' paths, and of arrivals'. Flights with no runway, and
    those seen in part, first get their chance to join the flows of the others.
    """
    catalogue = Catalogue.of(ways, []) if known is None else known
    flow, scaled_distance = catalogue.match(ways)
    plain, first_study = plainly_seen(ways), not len(catalogue)
    for searched in plain, ~plain:
        before = len(catalogue)
        for group in ways.groups():
            landing = ways.landing[group[0]]
            movement = int((ways.landing == landing).sum())
            fewest, unplaced = _fewest(movement, len(group)), scaled_distance[group] > 1
            if first_study and ways.direction[group[0]] == NO_RUNWAY:
                loose = (
                    scaled_distance[group] * np.append(catalogue.reach, 1)[flow[group]]
                    > _SAME_START
                )
                unplaced = loose if loose.sum() > _UNSEEN_RUNWAY_SHARE * movement else unplaced
            if len(rows := group[searched[group] & unplaced]) >= fewest:
                busy, thin = _ways_of(ways, rows, covered_m[int(landing)], fewest)
                catalogue += Catalogue.without_strays(ways, busy, fewest, not unplaced.all())
                catalogue += Catalogue.without_strays(ways, thin, fewest, True)
        if len(catalogue) > before:
            flow, scaled_distance = catalogue.match(ways)
    return Discovery(catalogue, flow, scaled_distance)


def rediscover(ways: Ways, covered_m: Floats, known: Catalogue, was: Ints) -> Discovery:
    """Find flows anew among `ways`, each of which `was` in one of the flows `known`, or -1.

    Each known flow keeps its number, for the new one that has most of its flights. Where two lay
    claim to one, the smaller goes on with the flights that it had. New flows come last.
    """
    found, flow, scaled_distance = discover(ways, covered_m)
    flow = np.where(scaled_distance <= 1, flow, -1)
    shared = np.zeros((len(known) + 1, len(found) + 1), int)
    np.add.at(shared, (was, flow), 1)
    shared, number = shared[:-1], np.full(len(found) + 1, -1)
    shared[:, -1] = 0
    for old in np.argsort(shared.max(axis=1), kind="stable"):  # the largest claim is made last
        if shared[old].any():
            number[shared[old].argmax()] = old
    heirless = np.setdiff1d(np.arange(len(known)), number)
    stays = np.isin(was, heirless)
    new = np.flatnonzero((number < 0)[:-1] & np.isin(np.arange(len(found)), flow[~stays]))
    number[new] = len(known) + np.arange(len(new))
    flow, plain = np.where(stays, was, number[flow]), plainly_seen(ways)

    catalogue = known.keep(np.arange(0))
    for k in range(len(known) + len(new)):
        members = np.flatnonzero(flow == k)
        members = members[plain[members]] if plain[members].any() else members
        catalogue += Catalogue.of(ways, [members]) if len(members) else known.keep(np.array([k]))
    return Discovery(catalogue, *catalogue.match(ways))


def plainly_seen(ways: Ways) -> Bools:
    """Return the flights that show their runway and all their way; if few do, only the way."""
    whole = seen_whole(ways, ways)
    plain = whole & (ways.direction != NO_RUNWAY)
    return np.asarray(plain if plain.sum() >= FEWEST_FLIGHTS else whole)


def _fewest(movement: int, direction: int) -> int:
    """Return how many flights make a flow, of so many in their movement and on their runway."""
    by_share = np.ceil(max(_SHARE_OF_MOVEMENT * movement, _SHARE_OF_DIRECTION * direction))
    return max(FEWEST_FLIGHTS + (movement >= _BUSY_FLIGHTS), int(by_share))


def _ways_of(
    ways: Ways, rows: Ints, covered_m: float, fewest: int
) -> tuple[list[Ints], list[Ints]]:
    """Part these `rows`, or a sample of them, at every valley.

    Ways too thin to be flows are searched again together, and come second: a procedure that is
    seldom flown may have been cut up among the gates of a busy one.
    """
    sample = rows[evenly(len(rows), _MOST_SEARCHED)]
    lines = carried_on(ways.paths[sample], _POINTS_BEYOND, min(_BEYOND_M / covered_m, _MOST_BEYOND))
    lines *= max(covered_m, _SMALLEST_M)
    fewest = max(round(fewest * len(sample) / len(rows)), FEWEST_FLIGHTS)
    evidence = min(1, _MOST_EVIDENCE / len(sample))
    found = ways_among(lines, _POINTS_BEYOND, FEWEST_FLIGHTS, evidence)
    thin = np.sort(np.concatenate([rows[:0], *(way for way in found if len(way) < fewest)]))
    again = [thin[way] for way in ways_among(lines[thin], _POINTS_BEYOND, fewest, evidence)]
    busy, pooled = ([sample[way] for way in each if len(way) >= fewest] for each in (found, again))
    return busy, pooled
