"""How lines become routes: tied together where they part, meet or cross."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from tmaflow.reports import DEPARTURE
from tmaflow.routes import centroids as c
from tmaflow.routes.centroids import SPACING_M, Limits
from tmaflow.routes.graph import Route, leads, meeting, merge_cascades, split
from tmaflow.routes.lines import DIRECTION, HOLD_KM, PLACE, SHARED_WIDTHS, SHORTEST_KM, running_mean
from tmaflow.support.arrays import Floats
from tmaflow.tracks import X, Y

_SAME_JUNCTION_KM = 6  # nearer a route's end than this, a cut would leave only a stub
_LONGEST_CUT_KM = 10  # of a loose end that overshoots the route that it joins
_AIRFIELD_M = 5000.0  # a line that ends within this ends at its runway
_TURN_KM = 20  # before and after a crossing, where traffic is counted
_TURNING_SHARE, _TURNING_FLIGHTS = 0.15, 8.0  # of both routes, to make a crossing a junction
_REACH_WIDTHS = 7.0  # how far a loose end looks for a route
# Cosines of the sharpest turn into or out of a link. One that leads to the runway must be made.
_STRAIGHT, _TO_THE_RUNWAY = 0.75, 0.45
_RIGHT_ANGLE = -0.2  # and of the whole turn, as from base leg to final
_LONE_WIDTHS = 10.0  # the least length of a route that meets no other


def connect(lines: Sequence[Floats], movement: int, limits: Limits) -> list[Route]:
    """Tie the ends of lines, busiest first, to the lines that they leave or run into."""
    routes = [Route(line, 2 * i, 2 * i + 1) for i, line in enumerate(lines)]
    fresh = count(2 * len(lines))
    while routes and _link_crossing(routes, next(fresh)):
        pass
    for i in range(len(lines)):
        for junction in (2 * i, 2 * i + 1):
            ends = [route for route in routes if junction in (route.start, route.end)]
            if len(ends) == 1:
                ahead = ends[0].end == junction
                _tie(routes, ends[0], ahead, movement, next(fresh), limits)
    return merge_cascades(_without_stubs(merge_cascades(routes), limits))


def _tie(
    routes: list[Route], route: Route, ahead: bool, movement: int, fresh: int, limits: Limits
) -> None:
    tip = route.line[-1 if ahead else 0]
    if np.hypot(*tip[PLACE]) < _AIRFIELD_M:
        return
    centroids = np.concatenate([other.line[:, : c.SIGMA] for other in routes])
    owners = np.repeat(np.arange(len(routes)), [len(other.line) for other in routes])
    width_m = float(c.width_m(tip[None], limits)[0])
    reach_m, outward = _REACH_WIDTHS * width_m, ahead == (movement == DEPARTURE)
    gaps = (centroids[:, PLACE] - tip[PLACE]) * (1 if ahead else -1)
    gaps_m = np.hypot(gaps[:, 0], gaps[:, 1]).clip(min=1.0)
    rows = np.flatnonzero((gaps_m < reach_m) & (owners != routes.index(route)))
    ways = gaps[rows] / gaps_m[rows, None]
    leaving, joining = ways @ tip[DIRECTION], (ways * centroids[rows][:, DIRECTION]).sum(axis=1)
    fits = np.minimum(leaving, joining) > (_STRAIGHT if outward else _TO_THE_RUNWAY)
    fits &= centroids[rows][:, DIRECTION] @ tip[DIRECTION] > _RIGHT_ANGLE
    if not fits.any():
        return
    costs = np.where(fits, gaps_m[rows] / reach_m - leaving - joining, np.inf)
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
        loops = leads(routes, host.start if cut == 0 else host.end, route.start)
    else:
        loops = leads(routes, route.end, host.end if cut == len(host.line) else host.start)
    if loops:
        span_m = np.hypot(*(route.line[-1, PLACE] - route.line[0, PLACE]))
        if len(route.line) <= HOLD_KM or span_m < len(route.line) * SPACING_M / 3:
            routes.remove(route)
        return

    anchor = host.line[min(cut, len(host.line) - 1) if ahead else max(cut - 1, 0)]
    junction = split(routes, host, cut, fresh)
    route.line = _bridged(route.line if ahead else route.line[::-1], anchor[PLACE], ahead)
    if ahead:
        route.end = junction
    else:
        route.line, route.start = route.line[::-1], junction


def _bridged(line: Floats, anchor: Floats, ahead: bool) -> Floats:
    """Carry a line's last centroid on to a place, first cutting back whatever overshoots it."""
    gaps = anchor - line[:, PLACE]
    gaps_m, sign = np.hypot(gaps[:, 0], gaps[:, 1]).clip(min=1.0), 1 if ahead else -1
    faces = sign * (gaps * line[:, DIRECTION]).sum(axis=1) / gaps_m > _TO_THE_RUNWAY
    tip = len(line) - 1 - int(faces[::-1][: min(len(line) // 2, _LONGEST_CUT_KM)].argmax())
    steps = round(float(gaps_m[tip]) / SPACING_M)
    bridge = np.tile(line[tip], (max(steps - 1, 0), 1))
    bridge[:, PLACE] += np.arange(1, steps)[:, None] / steps * gaps[tip]
    bridge[:, DIRECTION] = sign * gaps[tip] / gaps_m[tip]
    return np.concatenate([line[: tip + 1], bridge])


def _link_crossing(routes: list[Route], fresh: int) -> bool:
    """Make a junction where two routes cross and one loses the traffic that the other gains.

    Flights that turn there are never far from both, so they leave no trail.
    """
    changes = []
    for route in routes:
        weight, at = running_mean(route.line[:, c.WEIGHT], 2), np.arange(len(route.line))
        before, after = (
            weight.take(at - _TURN_KM, mode="clip"),
            weight.take(at + _TURN_KM, mode="clip"),
        )
        least = np.maximum(_TURNING_SHARE * np.maximum(before, after), _TURNING_FLIGHTS)
        inner = np.minimum(at, len(at) - at) > 2
        changes.append((after - before) * (abs(after - before) > least) * inner)
    change, centroids = (
        np.concatenate(changes),
        np.concatenate([r.line[:, : c.SIGMA] for r in routes]),
    )
    owners = np.repeat(np.arange(len(routes)), [len(route.line) for route in routes])
    losing, gaining = np.flatnonzero(change < 0), np.flatnonzero(change > 0)
    places = centroids[:, X] + 1j * centroids[:, Y]
    pairs = np.nonzero(abs(places[losing, None] - places[gaining]) < SPACING_M)
    losing, gaining = losing[pairs[0]], gaining[pairs[1]]
    for k in np.argsort(-np.minimum(-change[losing], change[gaining]), kind="stable"):
        rows = np.array([losing[k], gaining[k]])
        left, taken = (routes[owner] for owner in owners[rows])
        turn = centroids[rows[0], DIRECTION] @ centroids[rows[1], DIRECTION]
        loops = leads(routes, left.end, taken.start) or leads(routes, taken.end, left.start)
        if left is not taken and -_STRAIGHT < turn < _STRAIGHT and not loops:
            for route, cut in zip(
                (left, taken), rows - np.searchsorted(owners, owners[rows]), strict=True
            ):
                split(routes, route, int(cut), fresh)
            return True
    return False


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
