"""The periodic pass over the tree: fade, promote, delete, merge, split, and number the routes."""

from collections import Counter

import numpy as np

from tmaflow.reports import ARRIVAL, DEPARTURE
from tmaflow.routes import centroids as c
from tmaflow.routes import lines
from tmaflow.routes.candidates import Tracer
from tmaflow.routes.centroids import Limits, Pool
from tmaflow.routes.graph import Route, meeting, merge_cascades
from tmaflow.routes.junctions import connect
from tmaflow.routes.settings import RouteSettings
from tmaflow.support.arrays import Floats, Records

# Kilometres of centroids for each movement. Past these, the least flown are dropped.
_ROUTE_KM, _TRAIL_KM = 4000, 8000
_NEW_TRAIL_KM = 8000  # room for what is laid from one pass to the next
CAPACITY = 2 * (_ROUTE_KM + _TRAIL_KM) + _NEW_TRAIL_KM

_DAY_S = 86_400.0
_FORGOTTEN = 0.25  # of a flight
_LONGEST_FADE_DAYS = 2  # a gap in the recording says nothing against any route


def manage(pool: Pool, routes: list[Route], settings: RouteSettings, limits: Limits) -> list[Route]:
    """Return the routes as they now should be. Their lines are views of the pool, as before."""
    tally = pool.tally.view(np.recarray)[0]
    centroids = pool.centroids[: int(tally.used)]
    elapsed_days = (tally.now_s - tally.managed_s) / _DAY_S
    days = np.clip(elapsed_days, 0, _LONGEST_FADE_DAYS) * (tally.edition > 0)
    centroids[:, c.SEEN] += tally.new[centroids[:, c.MOVEMENT].astype(int)]
    centroids[:, c.WEIGHT : c.SEEN + 1] *= 0.5 ** (days / settings.half_life_days)

    all_trails = centroids[sum(len(route.line) for route in routes) :]
    managed, trails = [], []
    for movement in (DEPARTURE, ARRIVAL):
        its_routes = [route for route in routes if route.line[0, c.MOVEMENT] == movement]
        own_trails = all_trails[all_trails[:, c.MOVEMENT] == movement]
        if tally.news[movement]:
            its_routes, own_trails = _reshape(
                its_routes, own_trails, movement, tally, settings, limits
            )
        # Junctions are numbered afresh, those of departures even and those of arrivals odd.
        numbers = {at: i for i, at in enumerate(at for r in its_routes for at in (r.start, r.end))}
        managed += [
            Route(r.line, 2 * numbers[r.start] + movement, 2 * numbers[r.end] + movement)
            for r in its_routes
        ]
        trails.append(own_trails)

    links_before = _links(routes)
    _number(managed, tally)
    managed.sort(key=lambda route: route.line[0, c.ROUTE])
    tally.version += _links(managed) != links_before
    tally.managed_s, tally.new, tally.news = tally.now_s, 0, 0
    tally.edition += 1
    lay_out(pool, managed, np.concatenate(trails))
    return managed


def _reshape(
    routes: list[Route],
    trails: Floats,
    movement: int,
    tally: Records,
    settings: RouteSettings,
    limits: Limits,
) -> tuple[list[Route], Floats]:
    """Rebuild one movement's routes from their lines, so that their history matters little."""
    learned = float(tally.turns[movement])
    tracer = Tracer(trails, lines.support(trails, learned, settings, limits))
    into, out_of = meeting(routes)
    through = [
        tracer.extended(route.line, not into[route.start], not out_of[route.end])
        for route in merge_cascades(routes, through_junctions=True)
    ]
    candidates = [
        part
        for line in through + tracer.new_lines()
        for part in lines.delete_thin(
            line, lines.support(line, learned, settings, limits), movement
        )
    ]
    candidates.sort(key=lambda line: -line[:, c.WEIGHT].max())

    accepted, kept, length = np.empty((_ROUTE_KM // 2, c.COLUMNS)), [], 0
    for line in candidates:
        even = lines.tidy(line, limits)
        carried = lines.support(even, learned, settings, limits)
        for piece in lines.merge_parallel(even, carried, accepted[:length], limits):
            if length + len(piece) <= len(accepted):
                accepted[length : length + len(piece)] = piece
                kept.append(accepted[length : length + len(piece)])
                length += len(piece)
    routes = connect([lines.smooth(line) for line in kept], movement, limits)
    for route in routes:
        route.line = lines.tidy(route.line, limits)
        route.line[:, c.MOVEMENT] = movement  # exactly, after all the averaging

    trails = trails[~tracer.used & (trails[:, c.WEIGHT] > _FORGOTTEN)]
    if len(trails) > _TRAIL_KM:
        share = trails[:, c.WEIGHT] / (trails[:, c.SEEN] + 1 / max(settings.least_share, 1e-3))
        trails = trails[np.sort(np.argsort(-share, kind="stable")[:_TRAIL_KM])]
    return routes, trails


def _number(routes: list[Route], tally: Records) -> None:
    """Give each id to the route that has most of its centroids, and new ids to the others."""
    claims = [
        (-count, former, i)
        for i, route in enumerate(routes)
        for former, count in Counter(route.line[:, c.ROUTE].tolist()).items()
        if former
    ]
    ids: dict[int, float] = {}
    for _, former, i in sorted(claims):
        if i not in ids and former not in ids.values():
            ids[i] = former
    for i, route in enumerate(routes):
        if i not in ids:
            tally.last_id += 1
        route.line[:, c.ROUTE] = ids.get(i, tally.last_id)


def _links(routes: list[Route]) -> dict[float, set[float]]:
    _, out_of = meeting(routes)
    return {r.line[0, c.ROUTE]: {child.line[0, c.ROUTE] for child in out_of[r.end]} for r in routes}


def lay_out(pool: Pool, routes: list[Route], trails: Floats) -> None:
    """Put routes and trails into the pool, and make each route's line a view of it."""
    centroids = np.concatenate([*(route.line for route in routes), trails])
    pool.centroids[: len(centroids)] = centroids
    pool.tally["used"] = len(centroids)
    offsets = np.cumsum([0, *(len(route.line) for route in routes)]).tolist()
    firsts = dict(zip(routes, offsets, strict=False))
    _, out_of = meeting(routes)
    for route, first in firsts.items():
        stop, siblings, children = first + len(route.line), out_of[route.start], out_of[route.end]
        sibling = siblings[(siblings.index(route) + 1) % len(siblings)]
        child = firsts[children[0]] if children else -1
        pool.links[first:stop] = first, stop, child, firsts[sibling], -1
        route.line = pool.centroids[first:stop]
    pool.grid[:] = -1
    c.fill_grid(pool)
