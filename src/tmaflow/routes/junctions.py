"""How lines become routes: tied together, split at junctions, and merged in cascade."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from tmaflow.compiled import Floats
from tmaflow.routes import centroids as c
from tmaflow.routes.centroids import SPACING_M, Limits
from tmaflow.routes.lines import DIRECTION, HOLD_KM, PLACE, SHARED_WIDTHS, SHORTEST_KM
from tmaflow.routes.settings import DEPARTURE

_SAME_JUNCTION_KM = 4
_REACH_WIDTHS = 7.0  # how far a loose end looks for a route
# Cosines of the sharpest turn into or out of a link. One that leads to the runway must be made.
_STRAIGHT, _TO_THE_RUNWAY = 0.75, 0.45
_LONE_WIDTHS = 10.0  # the least length of a route that meets no other
_CIRCUIT_M = 35_000.0  # within this, downwind legs lead away from the runway with good reason
_PROGRESS = 0.3  # the cosine of the angle between a route and the way to or from the airport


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


def connect(lines: Sequence[Floats], movement: int, limits: Limits) -> list[Route]:
    """Tie the ends of lines, busiest first, to the lines that they leave or run into."""
    routes = [Route(line, 2 * i, 2 * i + 1) for i, line in enumerate(lines)]
    fresh = count(2 * len(lines))
    for i in range(len(lines)):
        for junction in (2 * i, 2 * i + 1):
            ends = [route for route in routes if junction in (route.start, route.end)]
            if len(ends) == 1:
                ahead = ends[0].end == junction
                _tie(routes, ends[0], ahead, movement, next(fresh), limits)
    routes = merge_cascades(routes)
    _trim_holds(routes, movement)
    return merge_cascades(_without_stubs(routes, limits))


def _tie(
    routes: list[Route], route: Route, ahead: bool, movement: int, fresh: int, limits: Limits
) -> None:
    tip = route.line[-1 if ahead else 0]
    centroids = np.concatenate([other.line[:, : c.SIGMA] for other in routes])
    owners = np.repeat(np.arange(len(routes)), [len(other.line) for other in routes])
    width_m = float(c.width_m(tip[None], limits)[0])
    reach_m, outward = _REACH_WIDTHS * width_m, ahead == (movement == DEPARTURE)
    gaps = (centroids[:, PLACE] - tip[PLACE]) * (1 if ahead else -1)
    gaps_m = np.hypot(gaps[:, 0], gaps[:, 1]).clip(min=1.0)
    rows = np.flatnonzero((gaps_m < reach_m) & (owners != routes.index(route)))
    ways = gaps[rows] / gaps_m[rows, None]
    own, theirs = ways @ tip[DIRECTION], (ways * centroids[rows][:, DIRECTION]).sum(axis=1)
    fits = np.minimum(own, theirs) > (_STRAIGHT if outward else _TO_THE_RUNWAY)
    if not fits.any():
        return
    costs = np.where(fits, gaps_m[rows] / reach_m - own - theirs, np.inf)
    row = rows[costs.argmin()]
    host = routes[owners[row]]
    cut = int(row - np.searchsorted(owners, owners[row])) + (0 if ahead else 1)
    if min(cut, len(host.line) - cut) < _SAME_JUNCTION_KM:
        cut = 0 if 2 * cut < len(host.line) else len(host.line)
    into, out_of = meeting(routes)
    beyond_km, goes_on = (
        (len(host.line) - cut, out_of[host.end]) if ahead else (cut, into[host.start])
    )
    if not goes_on and beyond_km * SPACING_M <= (ahead and outward) * SHARED_WIDTHS * width_m:
        return  # the two only end, or begin, side by side

    # A way round and back to where it began is a hold or a go-around, not a route.
    if ahead:
        loops = _leads(routes, host.start if cut == 0 else host.end, route.start)
    else:
        loops = _leads(routes, route.end, host.end if cut == len(host.line) else host.start)
    if loops:
        if len(route.line) <= HOLD_KM:
            routes.remove(route)
        return

    anchor = host.line[min(cut, len(host.line) - 1) if ahead else max(cut - 1, 0)]
    junction = _split(routes, host, cut, fresh)
    steps = round(float(np.hypot(*(anchor[PLACE] - tip[PLACE]))) / SPACING_M)
    bridge = np.tile(tip, (max(steps - 1, 0), 1))
    bridge[:, PLACE] += np.arange(1, steps)[:, None] / steps * (anchor[PLACE] - tip[PLACE])
    bridge[:, DIRECTION] = ways[costs.argmin()]
    if ahead:
        route.line, route.end = np.concatenate([route.line, bridge]), junction
    else:
        route.line, route.start = np.concatenate([bridge[::-1], route.line]), junction


def _split(routes: list[Route], route: Route, cut: int, fresh: int) -> int:
    """Cut a route, leaving its children with the tail, and return the junction there."""
    if cut in (0, len(route.line)):
        return route.end if cut else route.start
    routes.append(Route(route.line[cut:], fresh, route.end))
    route.line, route.end = route.line[:cut], fresh
    return fresh


def _leads(routes: list[Route], start: int, goal: int) -> bool:
    _, out_of = meeting(routes)
    seen, waiting = {start}, [start]
    while waiting:
        onward = {route.end for route in out_of[waiting.pop()]} - seen
        seen |= onward
        waiting += onward
    return goal in seen


def _trim_holds(routes: list[Route], movement: int) -> None:
    """Cut back loose ends that lead the wrong way, far out: they are the outbound legs of holds."""
    into, out_of = meeting(routes)
    for route in routes:
        place = route.line[:, PLACE]
        range_m = np.hypot(place[:, 0], place[:, 1])
        outward = (place * route.line[:, DIRECTION]).sum(axis=1) / range_m.clip(min=1.0)
        progress = outward if movement == DEPARTURE else -outward
        wrong_way = (progress < _PROGRESS) & (range_m > _CIRCUIT_M)
        outer = (progress < -_PROGRESS) & wrong_way
        if movement == DEPARTURE:  # what lies beyond an outbound leg is more of the same hold
            wrong_way[-HOLD_KM:] |= np.logical_or.accumulate(outer[-HOLD_KM:])
        else:
            wrong_way[:HOLD_KM] |= np.logical_or.accumulate(outer[:HOLD_KM][::-1])[::-1]
        sound = np.flatnonzero(~wrong_way)
        start, stop = (sound[0], sound[-1] + 1) if len(sound) else (len(place), 0)
        start, stop = min(start, HOLD_KM), max(stop, len(place) - HOLD_KM)
        start, stop = 0 if into[route.start] else start, None if out_of[route.end] else stop
        route.line = route.line[start:stop]


def _without_stubs(routes: list[Route], limits: Limits) -> list[Route]:
    """Drop what splitting has left of a line just beyond a junction, and short strays."""
    into, out_of = meeting(routes)

    def is_stub(route: Route) -> bool:
        loose_start, loose_end = not into[route.start], not out_of[route.end]
        if len(route.line) < 2:
            return True
        if loose_start and loose_end:
            return bool((SPACING_M / c.width_m(route.line, limits)).sum() < _LONE_WIDTHS)
        rivals = out_of[route.start] if loose_end else into[route.end] if loose_start else [route]
        longest = max(rivals, key=lambda rival: len(rival.line))
        return len(route.line) < SHORTEST_KM and route is not longest

    return [route for route in routes if not is_stub(route)]
