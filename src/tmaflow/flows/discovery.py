"""The default method. A flow is the flights of one runway direction, one gate and one way."""

from functools import partial
from typing import NamedTuple

import numpy as np

from tmaflow.flows import peaks
from tmaflow.flows.catalogue import LEAST_REACH, MOST_EXAMPLES, Catalogue, reach_of
from tmaflow.flows.density import PeaksAmong, peaks_among, strongest, ways_through_gate
from tmaflow.flows.dtw import LANES
from tmaflow.flows.gates import gates_of
from tmaflow.flows.paths import NO_RUNWAY, Ways, aims_of, nearest, places_of
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.sampling import evenly
from tmaflow.support.threads import parallel_map

FEWEST_FLIGHTS = 3
# A flow is a share of the traffic, so that more flights of the same kind make no new one.
_SHARE_OF_MOVEMENT, _SHARE_OF_DIRECTION = 0.0025, 0.0075
_REACHES_GATE = 0.75  # of the radius
# Two runways' flows to one gate are within each other's reach. So where many flights without a
# runway fit the others' flows only loosely, they are from a runway that is out of sight.
_SAME_START, _UNSEEN_RUNWAY_SHARE = 0.035, 0.1
_MOST_FOR_PEAKS = 1200  # flights of one runway direction, when the number of flows is given
_BUSY_FLIGHTS = 100  # among so many, three may fly alike by chance, and a flow needs a fourth


class Discovery(NamedTuple):
    """The flows, `Catalogue.match` of every flight, and the density peaks that were looked at."""

    catalogue: Catalogue
    flow: Ints
    strain: Floats
    peaks: list[PeaksAmong]


def discover(ways: Ways, covered_m: Floats, known: Catalogue | None = None) -> Discovery:
    """Return the `known` flows, and new ones among the `ways` that fit none of them.

    `covered_m` is the radius of departures' paths, and of arrivals'. Flights with no runway, and
    those lost before a gate, first get their chance to join the flows of the others.
    """
    catalogue = Catalogue.of(ways, []) if known is None else known
    seen: list[PeaksAmong] = []
    flow, strain = catalogue.match(ways)
    plain, first_study = _plain(ways), not len(catalogue)
    for searched in plain, ~plain:
        before = len(catalogue)
        for group in ways.groups():
            landing = ways.landing[group[0]]
            movement = int((ways.landing == landing).sum())
            fewest, unplaced = _fewest(movement, len(group)), strain[group] > 1
            if first_study and ways.direction[group[0]] == NO_RUNWAY:
                loose = strain[group] * np.append(catalogue.reach, 1)[flow[group]] > _SAME_START
                unplaced = loose if loose.sum() > _UNSEEN_RUNWAY_SHARE * movement else unplaced
            rows = group[searched[group] & unplaced]
            if len(rows) < fewest:
                continue
            paths = ways.paths[rows]
            gate = gates_of(
                places_of(paths)[:, -1], aims_of(paths), covered_m[int(landing)], fewest
            )
            gates = [rows[gate == k] for k in np.flatnonzero(np.bincount(gate) >= fewest)]
            search = partial(_flows_of_gate, ways, fewest=fewest, leftovers=not unplaced.all())
            for flows, graph in parallel_map(search, gates):
                catalogue, seen = catalogue + flows, [*seen, graph]
        if len(catalogue) > before:
            flow, strain = catalogue.match(ways)
    return Discovery(catalogue, flow, strain, seen)


def strongest_peaks(ways: Ways, count: int) -> Discovery:
    """Return the `count` most prominent density peaks among `ways` as flows."""
    plain, found = _plain(ways), []
    for rows in sorted((group[plain[group]] for group in ways.groups()), key=len, reverse=True):
        if len(rows := rows[evenly(len(rows), _MOST_FOR_PEAKS)]) >= FEWEST_FLIGHTS:
            neighbours = peaks.neighbour_count(len(rows))
            found.append(peaks_among(ways.paths, rows, neighbours, FEWEST_FLIGHTS))
    found, members = strongest(found, count), []
    for rows, graph, centres in found:
        labels = graph.labels(centres)
        for k, centre in enumerate(centres):
            own = rows[labels == k]
            in_company = _in_company(ways.paths[own], FEWEST_FLIGHTS, reach_of(ways.paths[own]))
            members.append(own[in_company | (own == rows[centre])])
    catalogue = Catalogue.of(ways, members)
    return Discovery(catalogue, *catalogue.match(ways), found)


def _plain(ways: Ways) -> Bools:
    """Return the flights that show both their runway and their gate; if few do, only the gate."""
    whole = np.linalg.norm(places_of(ways.paths)[:, -1], axis=1) > _REACHES_GATE
    plain = whole & (ways.direction != NO_RUNWAY)
    return np.asarray(plain if plain.sum() >= FEWEST_FLIGHTS else whole)


def _fewest(movement: int, direction: int) -> int:
    """Return how many flights make a flow, of so many in their movement and on their runway."""
    by_share = np.ceil(max(_SHARE_OF_MOVEMENT * movement, _SHARE_OF_DIRECTION * direction))
    return max(FEWEST_FLIGHTS + (movement >= _BUSY_FLIGHTS), int(by_share))


def _flows_of_gate(
    ways: Ways, rows: Ints, fewest: int, leftovers: bool
) -> tuple[Catalogue, PeaksAmong]:
    """Return a flow for each way through a gate that enough flights fly close together.

    Among `leftovers`, which other flows have refused, a flow must be tight.
    """
    sample = rows[evenly(len(rows), MOST_EXAMPLES)]
    fewest = max(round(fewest * len(sample) / len(rows)), FEWEST_FLIGHTS)
    found, graph = ways_through_gate(ways.paths, sample, fewest)
    members, reaches = [], []
    for own in found:
        reach = LEAST_REACH if leftovers else reach_of(ways.paths[own])
        if len(core := own[_in_company(ways.paths[own], fewest, reach)]):
            members.append(core)
            reaches.append(reach)
    return Catalogue.of(ways, members, np.array(reaches)), graph


def _in_company(paths: Floats, fewest: int, reach: float) -> Bools:
    """Return which paths have `fewest` within `reach`, themselves included. Strays have not."""
    if len(paths) < fewest:
        return np.zeros(len(paths), bool)
    return np.asarray(nearest(paths, paths, min(fewest, LANES))[1][:, -1] <= reach)
