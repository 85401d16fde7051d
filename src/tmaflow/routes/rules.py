"""The four control rules: how each aircraft follows the tree, and what it teaches it.

Rules apply to a point for each kilometre flown, so it does not matter how often reports come.
"""

import numpy as np

from tmaflow.routes import centroids as c
from tmaflow.routes.centroids import SPACING_M, Limits, Point, Pool
from tmaflow.routes.settings import LONGEST_RUN_KM
from tmaflow.support.arrays import Floats, Ints, Records, record
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracking.gate import reachable_m
from tmaflow.tracks import X, Y, Z

# Where an aircraft is on the tree. All zeros is a new flight, off every route.
CURSOR = record(
    point=(float, 5),  # the last one taken, as a `Point`
    started=int,  # 1 after a report, 2 once a point has been taken
    time_s=float,  # these three are of the last report
    x=float,
    y=float,
    centroid=int,  # its row + 1
    edition=float,  # of the pool, whose rows move at each management
    route=float,
    far=int,  # points in a row beyond the high threshold
    reserved=int,
    reserve=(float, (LONGEST_RUN_KM, 5)),
)

_WINDOW = 4  # centroids, from the one last matched
_UNDECIDED_KM = 20  # after a fork, the other branches stay in the window this long
_LONGEST_STEP_M = 30_000.0  # across a longer gap the way flown is unknown, and a flight starts anew
_FARTHEST_M = 2e7  # half way round the Earth
_NEWS_PER_KM = 0.1  # flown off every route; it brings management forward


def new_cursors(count: int) -> Records:
    """Return the state of this many aircraft, a row for each. A row of zeros is a new flight."""
    return np.zeros(count, CURSOR)


@inner
def _as_point(row: Floats) -> Point:
    return row[0], row[1], row[2], row[3], row[4]


@inner
def _nearest(centroids: Floats, start: int, stop: int, point: Point) -> tuple[int, float]:
    best, least = start, np.inf
    for j in range(start, stop):
        sigmas = c.distance(centroids, j, point)
        if sigmas < least:
            best, least = j, sigmas
    return best, least


@inner
def _in_window(
    centroids: Floats, links: Records, at: int, point: Point
) -> tuple[int, float, float]:
    """Return the nearest centroid around the progress made, its distance, and the next route's."""
    first, stop = links[at].first, links[at].stop
    best, least = _nearest(centroids, at, min(at + _WINDOW, stop), point)
    second = np.inf
    for onward in range(2):  # the other branches of the fork behind, then those of the one ahead
        ring = links[at].child if onward else first
        depth = at - stop if onward else at - first
        if ring < 0 or not -_WINDOW < depth < _UNDECIDED_KM:
            continue
        other = ring
        while True:
            if other != first:
                end = min(other + depth + _WINDOW, links[other].stop)
                j, sigmas = _nearest(centroids, other + max(depth - 2, 0), end, point)
                second = min(second, max(sigmas, least))
                if sigmas < least:
                    best, least = j, sigmas
            other = links[other].sibling
            if other == ring:
                break
    return best, least, second


@inner
def _teach(pool: Pool, j: int, movement: int, point: Point, limits: Limits) -> None:
    centroids, links, tally = pool.centroids, pool.links, pool.tally[0]
    if j >= 0:
        first, stop, abeam = links[j].first, links[j].stop, False
        for k in range(max(j - 1, first), min(j + 2, stop)):
            abeam |= c.update(centroids, tally, k, point, limits)
        if abeam or first < j < stop - 1:
            return
    tally.news[movement] += (j < 0) * _NEWS_PER_KM
    c.leave_trail(pool, movement, point, limits)  # just past the end of a route, it may grow there


@inner
def _take(
    pool: Pool, cursor: Records, movement: int, point: Point, learn: bool, limits: Limits
) -> None:
    """Apply the rules to one point."""
    centroids, links, _, _ = pool
    at, reserved = cursor.centroid - 1, cursor.reserved
    on_route, clearly = False, True
    within = -1.0  # points of the reserve that are this near a route update it; others leave trails
    reserve, new = False, cursor.started == 1
    joining = limits.low * (limits.joining if learn and not new else 1.0)
    if at >= 0:
        at, sigmas, second = _in_window(centroids, links, at, point)
        cursor.far = cursor.far + 1 if sigmas > limits.high else 0
        if sigmas <= limits.low:  # rule 1, and rule 2 if there is a reserve
            on_route, within = True, limits.high
            clearly = second**2 - sigmas**2 > limits.low**2 or at + 2 >= links[at].stop
        elif cursor.far < limits.short_run_km and reserved + 1 < limits.long_run_km:
            reserve = True
        else:  # rules 3 and 4: split, to the route that matches or to a new one
            at = c.nearest_on_routes(pool, movement, point, joining, limits)
            on_route, within = at >= 0, limits.low
    else:  # a flight takes a route at once if new, and otherwise after a short run along it
        at = c.nearest_on_routes(pool, movement, point, joining, limits)
        if at >= 0 and (new or reserved >= limits.short_run_km):
            on_route, within = True, limits.low
        elif at >= 0:
            reserve, at = True, -1

    cursor.started, cursor.centroid = 2, at + 1
    if at < 0:
        cursor.route = 0.0
    elif on_route and clearly:
        cursor.route = centroids[at, c.ROUTE]  # past a fork, only once the branch is plain
    for column in range(5):
        cursor.point[column] = point[column]
    if reserve:
        for column in range(5):
            cursor.reserve[reserved, column] = point[column]
        cursor.reserved += 1
        return
    cursor.reserved = cursor.far = 0
    if learn:
        for k in range(reserved):
            waiting = _as_point(cursor.reserve[k])
            j = c.nearest_on_routes(pool, movement, waiting, within, limits)
            _teach(pool, j, movement, waiting, limits)
        _teach(pool, at, movement, point, limits)


@inner
def _find_again(pool: Pool, cursor: Records, movement: int, limits: Limits) -> None:
    """Put a cursor back on its route after management has moved the rows."""
    cursor.edition = pool.tally[0].edition
    if cursor.centroid == 0:
        return
    at = c.nearest_on_routes(pool, movement, _as_point(cursor.point), limits.high, limits)
    cursor.centroid = at + 1
    cursor.route = pool.centroids[at, c.ROUTE] if at >= 0 else 0.0
    if at < 0:
        cursor.reserved = 0


@kernel
def advance(
    pool: Pool,
    cursors: Records,
    reports: tuple[Ints, Floats, Floats, Ints],
    order: Ints,
    routes: Ints,
    learn: bool,
    manage_after: float,
    limits: Limits,
) -> int:
    """Take reports in this order, write the route of each, and return how many were taken.

    The count is negative if it stopped because management is due.
    """
    slots, time_s, state, movements = reports
    tally = pool.tally[0]
    for done in range(len(order)):
        i = order[done]
        cursor, movement = cursors[slots[i]], np.int64(movements[i])
        x, y, z = np.float64(state[i, 0]), np.float64(state[i, 1]), np.float64(state[i, 2])
        if cursor.edition != tally.edition:
            _find_again(pool, cursor, int(movement), limits)
        routes[i] = cursor.route

        new = cursor.started == 0
        step_m = np.sqrt((x - cursor.x) ** 2 + (y - cursor.y) ** 2)
        elapsed_s = time_s[i] - cursor.time_s
        possible = new or (elapsed_s > 0 and step_m <= reachable_m(elapsed_s))
        if not (possible and abs(x) + abs(y) < _FARTHEST_M and np.isfinite(elapsed_s)):
            continue
        if learn:
            tally.now_s = time_s[i]
            tally.turns[movement] += new
            tally.new[movement] += new
            tally.news[movement] += new

        afresh = new or step_m > _LONGEST_STEP_M
        east, north = np.float64(state[i, 3]), np.float64(state[i, 4])
        if afresh:
            cursor.centroid = cursor.route = cursor.far = cursor.reserved = 0
            cursor.started, cursor.point[X], cursor.point[Y], cursor.point[Z] = 1, x, y, z
        while True:
            if not afresh:
                east, north = x - cursor.point[X], y - cursor.point[Y]
            length = np.sqrt(east * east + north * north)
            if not (0 < length < np.inf if afresh else length >= SPACING_M):
                break
            part = 0.0 if afresh else SPACING_M / length
            height = (
                z if np.isnan(cursor.point[Z]) else cursor.point[Z] + part * (z - cursor.point[Z])
            )
            place = (cursor.point[X] + part * east, cursor.point[Y] + part * north)
            point = (place[0], place[1], height, east / length, north / length)
            _take(pool, cursor, int(movement), point, learn, limits)
            afresh = False
        cursor.time_s, cursor.x, cursor.y = time_s[i], x, y
        routes[i] = cursor.route

        if learn and tally.news[0] + tally.news[1] >= manage_after:
            return -(done + 1)
    return len(order)
