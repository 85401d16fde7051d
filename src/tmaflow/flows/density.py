"""Density peaks among paths, for a user who says how many flows there are."""

from typing import NamedTuple

import numpy as np

from tmaflow.flows import peaks
from tmaflow.flows.catalogue import Catalogue
from tmaflow.flows.discovery import FEWEST_FLIGHTS, plainly_seen
from tmaflow.flows.paths import Ways, distances_to_all, nearest
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.sampling import evenly

_RESOLUTION = 0.03  # of the radius, 1.2 NM in 40: lines nearer than this on average are one way
_MOST_FOR_PEAKS = 1200  # flights of one runway direction


class PeaksAmong(NamedTuple):
    """The density peaks among some `rows` of the flights, and those chosen as `centres`."""

    rows: Ints
    peaks: peaks.Peaks
    centres: Ints


def strongest_peaks(ways: Ways, count: int) -> tuple[Catalogue, list[PeaksAmong]]:
    """Return `count` peaks among `ways` as flows: the top of each runway direction, busiest first,
    and then the most prominent."""
    plain = plainly_seen(ways)
    groups = sorted((group[plain[group]] for group in ways.groups()), key=len, reverse=True)
    groups = [rows[evenly(len(rows), _MOST_FOR_PEAKS)] for rows in groups]
    groups = [rows for rows in groups if len(rows) >= FEWEST_FLIGHTS]
    graphs = [_peaks_among(ways.paths[rows]) for rows in groups]
    claims = sorted(
        (-claim, k if claim == np.inf else 0, -graph.separation[i], k, i)
        for k, graph in enumerate(graphs)
        for i, claim in enumerate(graph.claim)
    )[:count]
    found, members = [], []
    for k, (rows, graph) in enumerate(zip(groups, graphs, strict=True)):
        centres = np.array([i for *_, group, i in claims if group == k], int)
        labels = graph.labels(centres)
        members += [rows[labels == label] for label in range(len(centres))]
        found.append(PeaksAmong(rows, graph, centres))
    return Catalogue.without_strays(ways, members, 0, False), found


def _peaks_among(paths: Floats) -> peaks.Peaks:
    found, distances = nearest(paths, paths, peaks.neighbour_count(len(paths)) + 1)

    def distances_from(some: Ints) -> Floats:
        return distances_to_all(paths[some], paths)

    graph = found[:, 1:], distances[:, 1:]
    return peaks.by_prominence(*graph, distances_from, _RESOLUTION, FEWEST_FLIGHTS)
