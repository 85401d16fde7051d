"""The legs of one line of the chart, and how tracks lie against them."""

import math

import numpy as np

from tmaflow.support.arrays import Floats, Ints, Records, record
from tmaflow.support.geometry import nearest_on_step
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracks import Tracks, X, Y, Z
from tmaflow.units import NM

STEP_M = 500.0  # between the points at which a track is set against a line
ON_LINE_M = 1 * NM  # the accuracy that RNAV 1 asks for
RUN_M = 5 * NM  # a shorter stretch on a line may be chance, and one off it a corner that was cut
_ALIGNED = math.cos(math.radians(20))  # a track that meets a leg more steeply only crosses it
# Where a SID has drawn legs to fly, passing its first waypoint counts only if it is this close.
_OVERHEAD = 0.75

# From `x` and `y` by `dx` and `dy`. A leg that is not `drawn` is known only by its two ends.
# Whoever flies a SID flies a `defining` leg.
LEG = record(x=float, y=float, dx=float, dy=float, drawn=bool, defining=bool)
# How one track lies against one line.
FIT = record(
    flown_m=float,
    score_m=float,  # the same, weighted by how close it kept and, on a SID, how near the airport
    defining=bool,  # whether it flew such a leg
    last_point=int,  # of the stretch on the line that is nearest the runway
    aside=float,  # how far from the line it was at the end of either, over its distance out
)


def legs_of(xy_m: Floats, departing: bool) -> Records:
    """Return the legs between the waypoints `xy_m`. A SID's first is from the airport.

    A chart of waypoints does not draw that one, nor one that begins with a turn of over 90°:
    aircraft swing wide there, each by its own speed, and then fly direct.
    """
    xy_m = np.vstack([np.zeros((int(departing), 2)), xy_m])
    xy_m = xy_m[np.append(True, np.diff(xy_m, axis=0).any(axis=1))]
    steps = np.diff(xy_m, axis=0)
    legs = np.zeros(len(steps), LEG)
    legs["x"], legs["y"] = xy_m[:-1, X], xy_m[:-1, Y]
    legs["dx"], legs["dy"] = steps[:, X], steps[:, Y]
    legs["drawn"][:1] = not departing
    legs["drawn"][1:] = (steps[1:] * steps[:-1]).sum(axis=1) >= 0
    return legs


@inner
def _offset(leg: Records, x: float, y: float) -> tuple[float, float]:
    """Return the squared distance from a leg, and the share of it that is behind."""
    return nearest_on_step(x - leg.x, y - leg.y, leg.dx, leg.dy)


@inner
def _to_end(leg: Records, x: float, y: float) -> float:
    return float((x - leg.x - leg.dx) ** 2 + (y - leg.y - leg.dy) ** 2)


@inner
def _flies(leg: Records, x: float, y: float, east: float, north: float) -> float:
    """Return how closely an aircraft flies a drawn leg, or passes the end of another: 0 to 1."""
    squared = _offset(leg, x, y)[0] if leg.drawn else _to_end(leg, x, y)
    if squared >= ON_LINE_M**2:
        return 0.0
    lengths = math.sqrt((east**2 + north**2) * (leg.dx**2 + leg.dy**2))
    if leg.drawn and east * leg.dx + north * leg.dy <= _ALIGNED * lengths:
        return 0.0
    return 1 - math.sqrt(squared) / ON_LINE_M


@kernel
def fit_line(offsets: Ints, points: Floats, legs: Records, departing: bool, fits: Records) -> None:
    """Fill in the `fits` of tracks, whose `points` have x, y, z and direction every `STEP_M`."""
    last = legs[-1]
    reach_m = math.hypot(last.x + last.dx, last.y + last.dy) if departing else np.inf
    overhead = _OVERHEAD if (legs.defining & legs.drawn).any() else 0.0
    for flight in range(len(fits)):
        fit, outer, has_left = fits[flight], -1, False
        fit.last_point = -1
        for i in range(offsets[flight], offsets[flight + 1]):
            x, y = points[i, X], points[i, Y]
            out_m = math.sqrt(x * x + y * y)
            if outer < 0 or (departing and out_m < reach_m):
                outer = i
            closeness, drawn = 0.0, True
            for leg in legs:
                close = _flies(leg, x, y, points[i, Z + 1], points[i, Z + 2])
                if close > 0:
                    closeness, drawn = max(closeness, close), drawn and leg.drawn
                    fit.defining |= leg.defining and (leg.drawn or close > overhead)
            if closeness == 0:
                continue
            fit.flown_m += STEP_M
            # Far out, all SIDs converge on the same fixes.
            fit.score_m += STEP_M * closeness / (max(out_m / RUN_M, 1.0) ** 2 if departing else 1.0)
            if departing and fit.last_point >= 0 and drawn:
                has_left |= (i - fit.last_point) * STEP_M > RUN_M
            if not has_left:
                fit.last_point = i
        if outer >= 0:
            x, y, least = points[outer, X], points[outer, Y], np.inf
            for leg in legs:
                least = min(least, _offset(leg, x, y)[0])
            fit.aside = math.sqrt(least / (x * x + y * y + 1))


@inner
def _closest_approach(state: Floats, x: float, y: float) -> int:
    best, least = 0, np.inf
    for i in range(len(state)):
        squared = (state[i, X] - x) ** 2 + (state[i, Y] - y) ** 2
        if squared < least:
            best, least = i, squared
    return best


@inner
def _stretch_offset(state: Floats, legs: Records, ceiling_m: float) -> tuple[float, bool]:
    """Return a departure's greatest offset from drawn `legs` in a row, or -1 if it was never
    beside them under the ceiling; and whether it was seen up to that, or to their end."""
    greatest, begin = -1.0, _closest_approach(state, legs[0].x, legs[0].y)
    for i in range(len(state)):
        if state[i, Z] > ceiling_m:
            return greatest, True
        if i < begin:
            continue
        x, y = float(state[i, X]), float(state[i, Y])
        least, nearest, share = np.inf, 0, 0.0
        for k in range(len(legs)):
            squared, behind = _offset(legs[k], x, y)
            if squared < least:
                least, nearest, share = squared, k, behind
        if greatest < 0 and nearest == 0 and share == 0:
            continue
        if nearest == len(legs) - 1 and (share == 1 or _to_end(legs[-1], x, y) < STEP_M**2):
            return greatest, True
        greatest = max(greatest, math.sqrt(least))
    return greatest, False


@kernel
def greatest_offsets(tracks: Tracks, legs: Records, ceiling_m: float) -> tuple[Floats, Ints]:
    """Return how far each departure was from the drawn `legs` under a ceiling, or NaN if it was
    never beside one there; and on how many stretches of them its track ended too soon to tell."""
    count = len(tracks.offsets) - 1
    offset_m, unseen = np.full(count, np.nan), np.zeros(count, np.int64)
    for flight in range(count):
        state, first = tracks.state[tracks.offsets[flight] : tracks.offsets[flight + 1]], 0
        for stop in range(len(legs) + 1):
            if stop < len(legs) and legs[stop].drawn:
                continue
            if first < stop:
                greatest, seen = _stretch_offset(state, legs[first:stop], ceiling_m)
                unseen[flight] += not seen
                if greatest >= 0 and not greatest < offset_m[flight]:
                    offset_m[flight] = greatest
            first = stop + 1
    return offset_m, unseen
