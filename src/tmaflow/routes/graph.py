"""Routes between junctions, with the operators that split them and merge them in cascade."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tmaflow.routes import centroids as c
from tmaflow.support.arrays import Floats


@dataclass(eq=False)
class Route:
    """A line of centroids from one junction to another. A loose end is a junction too."""

    line: Floats
    start: int
    end: int


Junctions = defaultdict[int, list[Route]]


def meeting(routes: list[Route]) -> tuple[Junctions, Junctions]:
    """Return the routes into each junction, and those out of it."""
    into: Junctions = defaultdict(list)
    out_of: Junctions = defaultdict(list)
    for route in routes:
        into[route.end].append(route)
        out_of[route.start].append(route)
    return into, out_of


def _weight(route: Route) -> float:
    return float(route.line[:, c.WEIGHT].mean())


def merge_cascades(routes: list[Route], through_junctions: bool = False) -> list[Route]:
    """Join each route to its only child; or else, at every junction, the busiest in and out."""
    into, out_of = meeting(routes)
    onward = {
        max(into[at], key=_weight): max(out_of[at], key=_weight)
        for at in list(into)
        if out_of[at] and (through_junctions or len(into[at]) == len(out_of[at]) == 1)
    }
    merged, tails = [], set(onward.values())
    for head in routes:
        if head not in tails:
            chain = [head]
            while chain[-1] in onward:
                chain.append(onward[chain[-1]])
            line = np.concatenate([route.line for route in chain])
            merged.append(Route(line, head.start, chain[-1].end))
    return merged


def split(routes: list[Route], route: Route, cut: int, fresh: int) -> int:
    """Cut a route, leaving its children with the tail, and return the junction there."""
    if cut in (0, len(route.line)):
        return route.end if cut else route.start
    routes.append(Route(route.line[cut:], fresh, route.end))
    route.line, route.end = route.line[:cut], fresh
    return fresh


def leads(routes: list[Route], start: int, goal: int) -> bool:
    """Return whether one junction can be reached from another."""
    _, out_of = meeting(routes)
    reached, waiting = {start}, [start]
    while waiting:
        onward = {route.end for route in out_of[waiting.pop()]} - reached
        reached |= onward
        waiting += onward
    return goal in reached
