"""Centroids: how near a point is to one (equation 1), how it moves one (2), how to find one.

A centroid is a row of floats, and stands for a kilometre of route. Those of routes come first
in the pool, route by route. The rest are trails: where flights have gone off every route.
"""

from typing import NamedTuple

import numpy as np

from tmaflow.support.arrays import Floats, Ints, Records, record
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracks import X, Y, Z

SPACING_M = 1000.0

# Its columns, after X, Y and Z.
EAST, NORTH = 3, 4  # the direction of flight, as a unit vector
SIGMA = 5  # the root of VARIANCE, held within the bounds for this distance from the airport
VARIANCE = 6
FLIGHTS = 7
WEIGHT = 8  # flights, faded with age
SEEN = 9  # all flights of the movement since the centroid was made, faded likewise
LAST_S = 10
LAST_TURN = 11  # how many flights of the movement there had been at the last use
RHYTHM = 12  # the usual number of such flights from one use to the next
MOVEMENT = 13
ROUTE = 14  # 0 on a trail
COLUMNS = 15

# Each is the row of a centroid, or -1.
LINKS = record(
    first=int,  # of the centroid's own route
    stop=int,
    child=int,  # the first of a route that follows it
    sibling=int,  # the first of the next route from the same fork, round to its own
    neighbour=int,  # the next in the same cell of the grid
)
# All floats, as it is saved. The last three have an item for each movement.
TALLY = record(
    **dict.fromkeys(("used", "edition", "now_s", "managed_s", "last_id", "version"), float),
    turns=(float, 2),  # flights learned
    new=(float, 2),  # those since the last management
    news=(float, 2),  # how much there has been to learn since then, in flights
)

CELL_M = 4000.0
CELLS = 64  # a side; the grid wraps round
_SAME_WAY = 0.77  # the cosine of 40°: flights that cross a route are not on it
_LONGEST_WAIT = 4  # rhythms. A longer one was a closure, and says nothing of the rhythm
_LEAST_RHYTHM_RATE = 0.1  # the rhythm follows the last ten uses, since it changes with the hour
_PRIOR_FLIGHTS = 2.0  # a new centroid is taken to be as wide as allowed, with this much belief

Point = tuple[float, float, float, float, float]  # X, Y, Z, EAST, NORTH


class Pool(NamedTuple):
    """All that the tree knows, in arrays of fixed size."""

    centroids: Floats
    links: Records
    grid: Ints  # the first centroid by layer and cell; layers are routes, then trails, by movement
    tally: Records  # one row


class Limits(NamedTuple):
    """The settings that kernels need."""

    low: float
    high: float
    short_run_km: float
    long_run_km: float
    joining: float
    least_rate: float
    runway_width_m: float
    width_per_m: float
    greatest_width_m: float


def width_m(centroids: Floats, limits: Limits) -> Floats:
    """Return the greatest standard deviation allowed at each centroid."""
    range_m = np.hypot(centroids[:, X], centroids[:, Y])
    widening: Floats = limits.runway_width_m + limits.width_per_m * range_m
    return widening.clip(max=limits.greatest_width_m)


@inner
def _width_at(x: float, y: float, limits: Limits) -> float:
    widening: float = limits.runway_width_m + limits.width_per_m * np.sqrt(x * x + y * y)
    return min(widening, limits.greatest_width_m)


@inner
def _offset(centroids: Floats, j: int, point: Point) -> tuple[float, float]:
    """Return how far a point is ahead of a centroid, and how far to its right."""
    dx, dy = point[X] - centroids[j, X], point[Y] - centroids[j, Y]
    east, north = centroids[j, EAST], centroids[j, NORTH]
    return dx * east + dy * north, dx * north - dy * east


@inner
def distance(centroids: Floats, j: int, point: Point) -> float:
    """Equation 1, to the kilometre of line that the centroid stands for."""
    if point[EAST] * centroids[j, EAST] + point[NORTH] * centroids[j, NORTH] < _SAME_WAY:
        return np.inf
    ahead, right = _offset(centroids, j, point)
    beyond = max(abs(ahead) - SPACING_M / 2, 0.0)
    sigmas: float = np.sqrt(beyond * beyond + right * right) / centroids[j, SIGMA]
    return sigmas


@inner
def update(centroids: Floats, tally: Records, j: int, point: Point, limits: Limits) -> bool:
    """Equation 2, if the point is abeam: so each flight counts once, and centroids never bunch."""
    ahead, right = _offset(centroids, j, point)
    if abs(ahead) > SPACING_M / 2:
        return False
    centroids[j, FLIGHTS] += 1
    centroids[j, WEIGHT] += 1
    rate = max(1 / centroids[j, WEIGHT], limits.least_rate)
    centroids[j, X] += rate * right * centroids[j, NORTH]
    centroids[j, Y] -= rate * right * centroids[j, EAST]
    if np.isnan(centroids[j, Z]):
        centroids[j, Z] = point[Z]
    elif not np.isnan(point[Z]):
        centroids[j, Z] += rate * (point[Z] - centroids[j, Z])
    east = centroids[j, EAST] + rate * (point[EAST] - centroids[j, EAST])
    north = centroids[j, NORTH] + rate * (point[NORTH] - centroids[j, NORTH])
    length = np.sqrt(east * east + north * north)
    centroids[j, EAST], centroids[j, NORTH] = east / length, north / length

    rate = max(1 / (centroids[j, WEIGHT] + _PRIOR_FLIGHTS - 1), limits.least_rate)
    centroids[j, VARIANCE] += rate * (right * right - centroids[j, VARIANCE])
    width = _width_at(point[X], point[Y], limits)
    centroids[j, SIGMA] = min(max(np.sqrt(centroids[j, VARIANCE]), width / 2), width)

    turn = tally.turns[int(centroids[j, MOVEMENT])]
    wait = min(turn - centroids[j, LAST_TURN], _LONGEST_WAIT * (centroids[j, RHYTHM] + 1))
    centroids[j, RHYTHM] += max(rate, _LEAST_RHYTHM_RATE) * (wait - centroids[j, RHYTHM])
    centroids[j, LAST_TURN] = turn
    centroids[j, LAST_S] = max(centroids[j, LAST_S], tally.now_s)
    return True


def rhythm(waits: Ints) -> float:
    """Return what `update` would make of all the `waits` between the uses of a route."""
    latest = waits[-round(1 / _LEAST_RHYTHM_RATE) :]
    return float(latest.clip(max=_LONGEST_WAIT * (np.median(latest) + 1)).mean())


@inner
def _cells(at_m: float, reach_m: float) -> tuple[int, int]:
    return int(np.floor((at_m - reach_m) / CELL_M)), int(np.floor((at_m + reach_m) / CELL_M)) + 1


@inner
def nearest_on_routes(
    pool: Pool, movement: int, point: Point, within: float, limits: Limits
) -> int:
    """Return the nearest centroid of any route, or -1 if none is within the threshold."""
    centroids, links, grid, _ = pool
    reach_m = within * _width_at(point[X], point[Y], limits) + SPACING_M
    west, east = _cells(point[X], reach_m)
    south, north = _cells(point[Y], reach_m)
    best = -1
    for layer in range(2):
        if movement == 1 - layer:
            continue
        for column in range(west, east):
            for row in range(south, north):
                j = grid[layer, column % CELLS, row % CELLS]
                while j >= 0:
                    sigmas = distance(centroids, j, point)
                    if sigmas < within:
                        best, within = j, sigmas
                    j = links[j].neighbour
    return best


@inner
def _enter(pool: Pool, j: int) -> None:
    centroids, links, grid, _ = pool
    layer = int(centroids[j, MOVEMENT]) + (2 if centroids[j, ROUTE] == 0 else 0)
    column = int(np.floor(centroids[j, X] / CELL_M)) % CELLS
    row = int(np.floor(centroids[j, Y] / CELL_M)) % CELLS
    links[j].neighbour = grid[layer, column, row]
    grid[layer, column, row] = j


@kernel
def fill_grid(pool: Pool) -> None:
    """Enter every centroid in an empty grid."""
    for j in range(int(pool.tally[0].used)):
        _enter(pool, j)


@inner
def leave_trail(pool: Pool, movement: int, point: Point, limits: Limits) -> None:
    """Learn from a point that is off every route.

    All trails near it move towards it, not just the nearest. That is a mean shift: they gather
    on the line that such flights really follow, whichever flight came first.
    """
    centroids, links, grid, tally = pool.centroids, pool.links, pool.grid, pool.tally[0]
    width = _width_at(point[X], point[Y], limits)
    west, east = _cells(point[X], limits.low * width + SPACING_M)
    south, north = _cells(point[Y], limits.low * width + SPACING_M)
    known = False
    for column in range(west, east):
        for row in range(south, north):
            j = grid[2 + movement, column % CELLS, row % CELLS]
            while j >= 0:
                if distance(centroids, j, point) <= limits.low:
                    known |= update(centroids, tally, j, point, limits)
                j = links[j].neighbour
    j = int(tally.used)
    if known or j == len(centroids):
        return
    tally.used += 1
    for column in range(SIGMA):
        centroids[j, column] = point[column]
    centroids[j, SIGMA], centroids[j, VARIANCE] = width, width * width
    centroids[j, FLIGHTS] = centroids[j, WEIGHT] = centroids[j, RHYTHM] = 1.0
    centroids[j, SEEN] = 1 - tally.new[movement]  # management adds the rest
    centroids[j, LAST_S], centroids[j, LAST_TURN] = tally.now_s, tally.turns[movement]
    centroids[j, MOVEMENT], centroids[j, ROUTE] = movement, 0.0
    _enter(pool, j)


@kernel
def compare(line: Floats, others: Floats, nearest: Ints, sigmas: Floats) -> None:
    """Find, by equation 1, the nearest of `others` that is beside each centroid of a line."""
    for i in range(len(line)):
        point = (line[i, X], line[i, Y], line[i, Z], line[i, EAST], line[i, NORTH])
        for j in range(len(others)):
            reach_m = sigmas[i] * others[j, SIGMA] + SPACING_M
            if abs(others[j, X] - point[X]) < reach_m:
                found = distance(others, j, point)
                ahead, right = _offset(others, j, point)
                if found < sigmas[i] and abs(ahead) < SPACING_M + abs(right) / 2:
                    nearest[i], sigmas[i] = j, found
