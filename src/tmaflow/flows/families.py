"""Families: flows that share their way near the airport, and part only far out."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl
from scipy.sparse.csgraph import connected_components

from tmaflow.flows.names import Outline, commonest, name_families, runway_of
from tmaflow.support.geometry import along_m, interpolated
from tmaflow.tracks import Y
from tmaflow.units import NM

# How far from the runway, along the line, flows must keep together. A departure has by then
# made its first turn and is on its procedure. All arrivals share some 15 NM of base and final,
# so they are compared that much further.
_SHARED_M = 15 * NM, 30 * NM
_SHARED_PART = 0.6  # and at most this much of the shorter line
_TOGETHER_M = 3.5 * NM  # radar separation, and half a mile for where a median line happens to lie
_PLACES = 16


def in_families(flows: Sequence[Outline], names: list[str], earlier: list[str]) -> list[str]:
    """Return the family of each of `flows`, which have these `names`.

    Flows of one movement and runway direction are linked if they keep together near the airport.
    A family is all that are linked through one another, as across a fan. The first flows keep
    their `earlier` families, which others may join. A family of one flow has that flow's name.
    """
    linked = np.zeros((len(flows), len(flows)), bool)
    for a, b in combinations(range(len(flows)), 2):
        linked[a, b] = _together(flows[a], flows[b])
    group = connected_components(linked, directed=False)[1]
    families, unnamed = [*earlier, *names[len(earlier) :]], []
    for k in np.unique(group[len(earlier) :]):
        members = np.flatnonzero(group == k)
        if members[0] < len(earlier):
            for new in members[members >= len(earlier)]:
                families[new] = earlier[members[0]]
        elif len(members) > 1:
            unnamed.append(members.tolist())

    def outline(members: Sequence[int]) -> Outline:
        flights = [flows[k].flights for k in members]
        used = pl.Series(np.repeat([flows[k].runway for k in members], flights).tolist(), dtype=str)
        flown = np.repeat([flows[k].procedure for k in members], flights).tolist()
        busiest = flows[members[int(np.argmax(flights))]]
        return busiest._replace(runway=runway_of(used), procedure=commonest(flown))

    gates_deg = [np.array([flows[k].gate_deg for k in members]) for members in unnamed]
    outlines = [outline(members) for members in unnamed]
    chosen = name_families(outlines, gates_deg, {*names, *earlier})
    for family, name in zip(unnamed, chosen, strict=True):
        for k in family:
            families[k] = name
    return families


def _together(first: Outline, second: Outline) -> bool:
    if not first.shares_runway_with(second):
        return False
    lines = np.array([first.outwards, second.outwards])[:, :, : Y + 1]
    along = along_m(lines)
    at = np.linspace(0, min(_SHARED_M[first.landing], _SHARED_PART * along[:, -1].min()), _PLACES)
    one, other = (interpolated(at, *own) for own in zip(along, lines, strict=True))
    return bool(np.hypot(*(one - other).T).max() < _TOGETHER_M)
