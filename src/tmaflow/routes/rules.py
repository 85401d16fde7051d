"""The four control rules: how each aircraft follows the tree, and what it teaches it.

Rules apply to a point for each kilometre flown, so it does not matter how often reports come.
"""

import numpy as np

from tmaflow.routes import centroids as c
from tmaflow.routes.centroids import SPACING_M, Limits, Point, Pool
from tmaflow.routes.settings import LONGEST_RUN_KM
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracking.gate import reachable_m

# Columns of a cursor. It begins with the last point taken, as a `Point`.
_STARTED = 5  # 1 after a report, 2 once a point has been taken
_TIME_S, _X, _Y = 6, 7, 8  # the last report
_CENTROID = 9  # its row + 1, so that a cursor of zeros is off every route
_EDITION = 10  # of the pool, whose rows move at each management
_ROUTE = 11
_FAR = 12  # points in a row beyond the high threshold
_RESERVED = 13
_RESERVE = 14  # that many points
_CURSOR_COLUMNS = _RESERVE + 5 * LONGEST_RUN_KM

_WINDOW = 4  # centroids, from the one last matched
_UNDECIDED_KM = 20  # after a fork, the other branches stay in the window this long
_LONGEST_STEP_M = 30_000.0  # across a longer gap the way flown is unknown, and a flight starts anew
_FARTHEST_M = 2e7  # half way round the Earth
_NEWS_PER_KM = 0.1  # flown off every route; it brings management forward


def new_cursors(count: int) -> Floats:
    """Return the state of this many aircraft, a row for each. A row of zeros is a new flight."""
    return np.zeros((count, _CURSOR_COLUMNS))


@inner
def _point_at(cursor: Floats, at: int) -> Point:
    return cursor[at], cursor[at + 1], cursor[at + 2], cursor[at + 3], cursor[at + 4]


@inner
def _nearest(centroids: Floats, start: int, stop: int, point: Point) -> tuple[int, float]:
    best, least = start, np.inf
    for j in range(start, stop):
        sigmas = c.distance(centroids, j, point)
        if sigmas < least:
            best, least = j, sigmas
    return best, least


@inner
def _in_window(centroids: Floats, links: Ints, at: int, point: Point) -> tuple[int, float, float]:
    """Return the nearest centroid around the progress made, its distance, and the next route's."""
    first, stop = links[at, c.FIRST], links[at, c.STOP]
    best, least = _nearest(centroids, at, min(at + _WINDOW, stop), point)
    second = np.inf
    for onward in range(2):  # the other branches of the fork behind, then those of the one ahead
        ring = links[at, c.CHILD] if onward else first
        depth = at - stop if onward else at - first
        if ring < 0 or not -_WINDOW < depth < _UNDECIDED_KM:
            continue
        other = ring
        while True:
            if other != first:
                end = min(other + depth + _WINDOW, links[other, c.STOP])
                j, sigmas = _nearest(centroids, other + max(depth - 2, 0), end, point)
                second = min(second, max(sigmas, least))
                if sigmas < least:
                    best, least = j, sigmas
            other = links[other, c.SIBLING]
            if other == ring:
                break
    return best, least, second


@inner
def _teach(pool: Pool, j: int, movement: int, point: Point, limits: Limits) -> None:
    centroids, links, _, tally = pool
    if j >= 0:
        first, stop, abeam = links[j, c.FIRST], links[j, c.STOP], False
        for k in range(max(j - 1, first), min(j + 2, stop)):
            abeam |= c.update(centroids, tally, k, point, limits)
        if abeam or first < j < stop - 1:
            return
    tally[c.NEWS + movement] += (j < 0) * _NEWS_PER_KM
    c.leave_trail(pool, movement, point, limits)  # just past the end of a route, it may grow there


@inner
def _take(
    pool: Pool, cursor: Floats, movement: int, point: Point, learn: bool, limits: Limits
) -> None:
    """Apply the rules to one point."""
    centroids, links, _, _ = pool
    at, reserved = int(cursor[_CENTROID]) - 1, int(cursor[_RESERVED])
    on_route, clearly = False, True
    within = -1.0  # points of the reserve that are this near a route update it; others leave trails
    hold, new = False, cursor[_STARTED] == 1
    joining = limits.low * (limits.joining if learn and not new else 1.0)
    if at >= 0:
        at, sigmas, second = _in_window(centroids, links, at, point)
        cursor[_FAR] = cursor[_FAR] + 1 if sigmas > limits.high else 0.0
        if sigmas <= limits.low:  # rule 1, and rule 2 if there is a reserve
            on_route, within = True, limits.high
            clearly = second**2 - sigmas**2 > limits.low**2 or at + 2 >= links[at, c.STOP]
        elif cursor[_FAR] < limits.short_run_km and reserved + 1 < limits.long_run_km:
            hold = True
        else:  # rules 3 and 4: split, to the route that matches or to a new one
            at = c.nearest_on_routes(pool, movement, point, joining, limits)
            on_route, within = at >= 0, limits.low
    else:  # a flight takes a route at once if new, and otherwise after a short run along it
        at = c.nearest_on_routes(pool, movement, point, joining, limits)
        if at >= 0 and (new or reserved >= limits.short_run_km):
            on_route, within = True, limits.low
        elif at >= 0:
            hold, at = True, -1

    cursor[_STARTED], cursor[_CENTROID] = 2.0, at + 1
    if at < 0:
        cursor[_ROUTE] = 0.0
    elif on_route and clearly:
        cursor[_ROUTE] = centroids[at, c.ROUTE]  # past a fork, only once the branch is plain
    for column in range(5):
        cursor[column] = point[column]
    if hold:
        for column in range(5):
            cursor[_RESERVE + 5 * reserved + column] = point[column]
        cursor[_RESERVED] += 1
        return
    cursor[_RESERVED] = cursor[_FAR] = 0.0
    if learn:
        for k in range(reserved):
            held = _point_at(cursor, _RESERVE + 5 * k)
            j = c.nearest_on_routes(pool, movement, held, within, limits)
            _teach(pool, j, movement, held, limits)
        _teach(pool, at, movement, point, limits)


@inner
def _find_again(pool: Pool, cursor: Floats, movement: int, limits: Limits) -> None:
    """Put a cursor back on its route after management has moved the rows."""
    cursor[_EDITION] = pool.tally[c.EDITION]
    if cursor[_CENTROID] == 0:
        return
    at = c.nearest_on_routes(pool, movement, _point_at(cursor, 0), limits.high, limits)
    cursor[_CENTROID] = at + 1
    cursor[_ROUTE] = pool.centroids[at, c.ROUTE] if at >= 0 else 0.0
    if at < 0:
        cursor[_RESERVED] = 0.0


@kernel
def advance(
    pool: Pool,
    cursors: Floats,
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
    tally = pool.tally
    for done in range(len(order)):
        i = order[done]
        cursor, movement = cursors[slots[i]], np.int64(movements[i])
        x, y, z = np.float64(state[i, 0]), np.float64(state[i, 1]), np.float64(state[i, 2])
        if cursor[_EDITION] != tally[c.EDITION]:
            _find_again(pool, cursor, int(movement), limits)
        routes[i] = cursor[_ROUTE]

        new = cursor[_STARTED] == 0
        step_m = np.sqrt((x - cursor[_X]) ** 2 + (y - cursor[_Y]) ** 2)
        elapsed_s = time_s[i] - cursor[_TIME_S]
        possible = new or (elapsed_s > 0 and step_m <= reachable_m(elapsed_s))
        if not (possible and abs(x) + abs(y) < _FARTHEST_M and np.isfinite(elapsed_s)):
            continue
        if learn:
            tally[c.NOW_S] = time_s[i]
            tally[c.TURNS + movement] += new
            tally[c.NEW + movement] += new
            tally[c.NEWS + movement] += new

        afresh = new or step_m > _LONGEST_STEP_M
        east, north = np.float64(state[i, 3]), np.float64(state[i, 4])
        if afresh:
            for column in range(_RESERVE):
                cursor[column] = 0.0
            cursor[_STARTED], cursor[c.X], cursor[c.Y], cursor[c.Z] = 1.0, x, y, z
        while True:
            if not afresh:
                east, north = x - cursor[c.X], y - cursor[c.Y]
            length = np.sqrt(east * east + north * north)
            if not (0 < length < np.inf if afresh else length >= SPACING_M):
                break
            part = 0.0 if afresh else SPACING_M / length
            height = z if np.isnan(cursor[c.Z]) else cursor[c.Z] + part * (z - cursor[c.Z])
            place = (cursor[c.X] + part * east, cursor[c.Y] + part * north)
            point = (place[0], place[1], height, east / length, north / length)
            _take(pool, cursor, int(movement), point, learn, limits)
            afresh = False
        cursor[_TIME_S], cursor[_X], cursor[_Y] = time_s[i], x, y
        routes[i] = cursor[_ROUTE]

        if learn and tally[c.NEWS] + tally[c.NEWS + 1] >= manage_after:
            return -(done + 1)
    return len(order)
