"""The part of a leg that is a movement: between the circle and the runway."""

from typing import NamedTuple

import numpy as np

from tmaflow.airport.runways import AIRFIELD_M
from tmaflow.flights.legs import GOOD, JUMPED, LEVELLED, Legs
from tmaflow.flights.points import MARGIN_M, PROFILE_M, PROFILE_STEP_S
from tmaflow.support.arrays import Bools, Floats, Ints, Records
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracking.odds import AIMING_POINT_M, GLIDE_GRADIENT, along_and_aside
from tmaflow.tracking.runway_times import ROLL_HEIGHT_M
from tmaflow.tracking.tracks import VX, Tracks, X, Y, Z, rows_of

_CLIMBED_M = 150.0
_LONGEST_STEP_S = 90.0  # across which a track is carried on to the threshold


class Parts(NamedTuple):
    """Movements to be cut from legs: rows `near`, at the runway, to `far`."""

    landing: Bools
    near: Ints
    far: Ints
    runway: Ints  # or -1
    runway_time_s: Floats


class Trimmed(NamedTuple):
    tracks: Tracks
    reported: Tracks
    profiles: Tracks  # the rest of each, outside the circle
    quality: dict[str, Floats]


def trim(legs: Legs, parts: Parts, runways: Records, radius_m: float) -> Trimmed:
    """Cut movements out. Each ends exactly on the circle, and an arrival on its threshold."""
    whole, near, far = legs.tracks, parts.near.copy(), parts.far.copy()
    range_m = np.hypot(whole.state[:, X], whole.state[:, Y])
    crosses = np.zeros(len(near), bool)
    _trim(range_m, whole.time_s, whole.state, near, far, parts.runway, runways, radius_m, crosses)
    offsets, rows = rows_of(np.minimum(near, far), np.maximum(near, far) + 1)
    tracks = Tracks(offsets, whole.time_s[rows], whole.state.take(rows, axis=0))
    reported = tracks._replace(state=legs.reported.state.take(rows, axis=0))
    quality = _quality(tracks, legs.marks[rows])
    _end_on_circle(tracks, reported, radius_m)
    last, runway = offsets[1:][crosses] - 1, runways[parts.runway[crosses]]
    _end_on_threshold(tracks, reported, last, runway, parts.runway_time_s[crosses])

    offsets, rows = rows_of(np.minimum(far, parts.far), np.maximum(far, parts.far) + 1)
    kept = np.diff(whole.time_s[rows] // PROFILE_STEP_S, prepend=0) != 0
    kept &= range_m[rows] < PROFILE_M + MARGIN_M
    return Trimmed(tracks, reported, _only(whole, offsets, rows, kept), quality)


def inside(tracks: Tracks, radius_m: float) -> Tracks:
    """Return the points in the circle, and the one next to each."""
    within = np.pad(np.hypot(tracks.state[:, X], tracks.state[:, Y]) <= radius_m, 1)
    owner = np.pad(np.repeat(np.arange(tracks.flight_count), tracks.lengths), 1)
    kept = (
        within[1:-1]
        | (within[:-2] & (owner[:-2] == owner[1:-1]))
        | (within[2:] & (owner[2:] == owner[1:-1]))
    )
    return _only(tracks, tracks.offsets, np.arange(len(kept)), kept)


def _only(tracks: Tracks, offsets: Ints, rows: Ints, kept: Bools) -> Tracks:
    offsets, rows = np.append(0, np.cumsum(kept))[offsets], rows[kept]
    return Tracks(offsets, tracks.time_s[rows], tracks.state.take(rows, axis=0))


@inner
def _past_roll(range_m: Floats, state: Floats, near: int, far: int, way: int) -> int:
    """Return the point furthest from a track's end that is still at its lowest."""
    i, anchor, lowest = near, near, np.inf
    while i != far and range_m[i] < AIRFIELD_M and state[i, Z] < lowest + _CLIMBED_M:
        lowest = min(lowest, state[i, Z])
        if state[i, Z] <= lowest + ROLL_HEIGHT_M:
            anchor = i
        i += way
    return anchor


@kernel
def _trim(
    range_m: Floats,
    time_s: Floats,
    state: Floats,
    near: Ints,
    far: Ints,
    runway: Ints,
    runways: Records,
    radius_m: float,
    crosses: Bools,
) -> None:
    """Move `far` in to the first point beyond the circle, and `near` past the roll."""
    for k in range(len(near)):
        i, way = near[k], 1 if far[k] > near[k] else -1
        outermost = i
        # An arrival runs from its first entry. A departure that is well away has left for good.
        while i != far[k] and not (way > 0 and range_m[i] > radius_m + MARGIN_M):
            outermost = i + way if range_m[i] <= radius_m else outermost
            i += way
        i, far[k] = near[k], outermost
        if way < 0 and runway[k] >= 0:
            while (
                i > far[k] and along_and_aside(runways[runway[k]], state[i, X], state[i, Y])[0] > 0
            ):
                i -= 1
            if far[k] < i < near[k]:
                crosses[k] = time_s[i + 1] - time_s[i] < _LONGEST_STEP_S
                near[k] = i + crosses[k]
                continue
        near[k] = _past_roll(range_m, state, near[k], far[k], way)
        if near[k] != far[k] and abs(time_s[near[k] + way] - time_s[near[k]]) > 2 * _LONGEST_STEP_S:
            near[k] += way  # a lone report on the ground, after a gap over the final


def _end_on_threshold(
    tracks: Tracks, reported: Tracks, last: Ints, runways: Records, time_s: Floats
) -> None:
    """Slide the first point past a threshold back to it: it may be anywhere on the airfield."""
    before, way = tracks.state[last - 1], np.column_stack([runways["east"], runways["north"]])
    to_go_m = ((np.column_stack([runways["x"], runways["y"]]) - before[:, :Z]) * way).sum(axis=1)
    state = before.copy()
    state[:, :Z] += to_go_m[:, None] * way
    state[:, Z] = np.minimum(before[:, Z], runways["elevation_m"] + AIMING_POINT_M * GLIDE_GRADIENT)
    state[:, VX : VX + 2] = way * np.hypot(*before[:, VX : VX + 2].T)[:, None]
    tracks.time_s[last] = time_s.clip(tracks.time_s[last - 1] + 1e-3, None)
    tracks.state[last] = reported.state[last] = state


def _end_on_circle(tracks: Tracks, reported: Tracks, radius_m: float) -> None:
    """Slide an end that lies outside onto the circle, so that the report rate does not show."""
    long = tracks.lengths > 1
    for ends, inward in ((tracks.offsets[:-1][long], 1), (tracks.offsets[1:][long] - 1, -1)):
        inside = tracks.state[ends + inward, :2].astype(float)
        step = tracks.state[ends, :2] - inside
        room = (radius_m - 1) ** 2 - (inside**2).sum(axis=1)
        crosses = (np.hypot(*(inside + step).T) > radius_m) & (room > 0)
        ends, inside, step, room = ends[crosses], inside[crosses], step[crosses], room[crosses]
        a, b = (step**2).sum(axis=1), (inside * step).sum(axis=1)
        share = (np.sqrt(b * b + a * room) - b) / a
        before_s, before = tracks.time_s[ends + inward], tracks.state[ends + inward]
        elapsed_s = np.maximum(share * abs(tracks.time_s[ends] - before_s), 1e-3)
        tracks.time_s[ends] = before_s - inward * elapsed_s
        state = before + share[:, None] * (tracks.state[ends] - before)
        tracks.state[ends] = reported.state[ends] = state


def _quality(tracks: Tracks, marks: Ints) -> dict[str, Floats]:
    """Return what screening judges a track by."""
    starts = tracks.offsets[:-1]
    latest = np.where(marks & GOOD, np.arange(len(marks)), 0)
    latest[starts] = starts
    silence_s = np.zeros(len(marks))
    silence_s[1:] = tracks.time_s[1:] - tracks.time_s[np.maximum.accumulate(latest)[:-1]]
    silence_s[starts] = 0
    counted = {"good_points": GOOD, "jumps": JUMPED, "altitudes": LEVELLED}
    return {
        **{
            name: np.add.reduceat(marks & bit > 0, starts, dtype=float)
            for name, bit in counted.items()
        },
        "longest_gap_s": np.maximum.reduceat(silence_s, starts),
        "reach_m": np.maximum.reduceat(np.hypot(*tracks.state[:, :Z].T), starts).astype(float),
    }
