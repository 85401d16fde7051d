"""Families: flows that share their way near the airport, and part only far out."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tmaflow.flows.names import Outline, commonest, name_families, runway_of
from tmaflow.flows.paths import linked_groups
from tmaflow.support.arrays import Bools
from tmaflow.support.geometry import along_m
from tmaflow.tracks import X, Y
from tmaflow.units import NM

# How far from the runway, along the line, flows must keep together. A departure has by then
# made its first turn and is on its procedure. All arrivals share some 15 NM of base and final,
# so they are compared that much further.
_SHARED_M = 15 * NM, 30 * NM
_SHARED_PART = 0.6  # and at most this much of the shorter line
_TOGETHER_M = 3.5 * NM  # radar separation, and half a mile for where a centre line happens to lie
_STEP_M = 1 * NM


def in_families(flows: Sequence[Outline], names: list[str], earlier: list[str]) -> list[str]:
    """Return the family of each of `flows`, which have these `names`.

    Flows of one movement and runway direction are linked if they keep together near the airport.
    A family is all that are linked through one another, as across a fan. The first flows keep
    their `earlier` families, which others may join. A family of one flow has that flow's name.
    """
    group = linked_groups(_together(flows))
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
        each = np.repeat(np.arange(len(members)), flights)
        used = pl.Series([flows[k].runway for k in members]).gather(each)
        flown = pl.Series([flows[k].procedure for k in members]).gather(each)
        busiest = flows[members[int(np.argmax(flights))]]
        return busiest._replace(runway=runway_of(used), procedure=commonest(flown))

    gates_deg = [np.array([flows[k].gate_deg for k in members]) for members in unnamed]
    outlines = [outline(members) for members in unnamed]
    chosen = name_families(outlines, gates_deg, {*names, *earlier})
    for family, name in zip(unnamed, chosen, strict=True):
        for k in family:
            families[k] = name
    return families


def _together(flows: Sequence[Outline]) -> Bools:
    """Return which of `flows` keep together with which, as far out as both are compared."""
    marks_m = np.arange(0, max(_SHARED_M) + 1, _STEP_M)
    places, shared_m = np.empty((len(flows), len(marks_m)), complex), np.empty(len(flows))
    for k, flow in enumerate(flows):
        along = along_m(flow.outwards)
        places[k] = np.interp(marks_m, along, flow.outwards[:, X] + 1j * flow.outwards[:, Y])
        shared_m[k] = min(_SHARED_M[flow.landing], _SHARED_PART * along[-1])
    compared = marks_m <= np.minimum.outer(shared_m, shared_m)[:, :, None]
    apart = (compared & (abs(places[:, None] - places) >= _TOGETHER_M)).any(axis=2)
    runway = np.array([f"{flow.landing} {flow.runway[:2]}" for flow in flows], str)
    return np.asarray(~apart & (runway[:, None] == runway))
