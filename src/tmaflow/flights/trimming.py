"""The part of a leg that is a movement: between the circle and the runway."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport.runways import AIRFIELD_M
from tmaflow.flights.legs import Legs
from tmaflow.flights.level_flight import level_flight
from tmaflow.flights.movements import LEAST_STEP_S, before_holes
from tmaflow.flights.outwards import find_entries, from_runway
from tmaflow.flights.points import MARGIN_M, PROFILE_STEP_S
from tmaflow.flights.published_repair import repaired_as_published
from tmaflow.runways.airfields import Airfields
from tmaflow.runways.likelihood import AIMING_POINT_M, GLIDE_GRADIENT, along_and_aside
from tmaflow.runways.times import ROLL_HEIGHT_M
from tmaflow.settings import Settings
from tmaflow.support.arrays import Bools, Floats, Ints, Records
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracking.gate import HOLE_S
from tmaflow.tracks import VX, Tracks, X, Y, Z, first_of_each_step, rows_of

_CLIMBED_M = 150.0  # above a track's lowest, by when its roll is surely over
_FLYING_MS = 15.0  # slower than this, the filter has no velocity yet
_SHORT_FINAL_S = 40.0
_LONGEST_STEP_S = 90.0  # across which a track is carried on to the threshold


class Parts(NamedTuple):
    """Movements to be cut from legs: rows `near`, at the runway, to `far`."""

    landing: Bools
    near: Ints
    far: Ints
    runway: Ints  # or -1
    runway_time_s: Floats
    pressure_m: Floats  # what has been taken out of its altitudes


class Trimmed(NamedTuple):
    """The first three are as in `Movements`. `facts` has a row for each track."""

    tracks: Tracks
    reported: Tracks
    states: Tracks
    facts: pl.DataFrame


def trim(
    legs: Legs, range_m: Floats, parts: Parts, airfields: Airfields, settings: Settings
) -> Trimmed:
    """Cut movements out. Each ends exactly on the circle, and an arrival on its threshold."""
    whole, radius_m = legs.tracks, settings.radius_m
    cut = parts._replace(near=parts.near.copy(), far=parts.far.copy())
    crosses = _trim(whole, range_m, cut, airfields.runways, radius_m)

    offsets, rows = rows_of(np.minimum(cut.near, cut.far), np.maximum(cut.near, cut.far) + 1)
    z_m = whole.state[rows, Z]
    known = _with_heights(offsets, z_m)
    _mark_short_finals(offsets, whole.time_s[rows], z_m, crosses, known)
    offsets, rows = np.append(0, known.cumsum())[offsets], rows[known]
    crosses &= np.diff(offsets) > 1
    tracks = Tracks(offsets, whole.time_s[rows], whole.state.take(rows, axis=0))
    reported = tracks._replace(state=legs.reported.state.take(rows, axis=0))
    was_reported = np.ones(len(rows), bool)  # but for a first point that is slid onto the circle
    was_reported[offsets[:-1]] = range_m[rows[offsets[:-1]]] <= radius_m
    _end_on_circle(tracks, reported, radius_m)
    last, runway = offsets[1:][crosses] - 1, airfields.runways[parts.runway[crosses]]
    _end_on_threshold(tracks, reported, last, runway, parts.runway_time_s[crosses])
    quality = _quality(tracks, legs.placed[rows], legs.has_altitude[rows])
    rows[last] = rows[last - 1]  # the report past the threshold may be of taxiing
    states = _causal_states(tracks, legs.rates.take(rows, axis=0), was_reported)
    if settings.repair.method == "published":
        tracks = repaired_as_published(tracks, reported, settings.repair)

    offsets, rows = rows_of(np.minimum(cut.far, parts.far), np.maximum(cut.far, parts.far) + 1)
    kept = first_of_each_step(whole.time_s[rows], PROFILE_STEP_S)
    kept &= _with_heights(offsets, whole.state[rows, Z])
    offsets, rows = np.append(0, kept.cumsum())[offsets], rows[kept]
    beyond = Tracks(offsets, whole.time_s[rows], whole.state.take(rows, axis=0))
    outwards = from_runway(tracks, beyond, parts.landing)
    elevation_m = airfields.fields["elevation_m"][0]
    level = level_flight(tracks, outwards, parts.landing, elevation_m, parts.pressure_m)
    facts = quality | level | find_entries(outwards, parts.landing)
    return Trimmed(tracks, reported, states, pl.DataFrame(facts, nan_to_null=True))


def inside(tracks: Tracks, radius_m: float) -> Tracks:
    """Return the points in the circle, and the one next to each."""
    within = np.pad(np.hypot(tracks.state[:, X], tracks.state[:, Y]) <= radius_m, 1)
    same = np.diff(tracks.flight, prepend=-1, append=-1) == 0
    return tracks.only(within[1:-1] | (within[:-2] & same[:-1]) | (within[2:] & same[1:]))


def _with_heights(offsets: Ints, z_m: Floats) -> Bools:
    """Return which points have an altitude; or of a track that has none, all."""
    known: Bools = np.isfinite(z_m)
    known |= np.repeat(~np.logical_or.reduceat(known, offsets[:-1]), np.diff(offsets))
    return known


@kernel
def _mark_short_finals(
    offsets: Ints, time_s: Floats, z_m: Floats, crosses: Bools, known: Bools
) -> None:
    """A landing's height is `known` at the threshold, and false where it climbs just before."""
    for flight in range(len(crosses)):
        last, lowest_m = offsets[flight + 1] - 1, np.inf
        for i in range(offsets[flight], last * crosses[flight]):
            if time_s[last] - time_s[i] < _SHORT_FINAL_S and known[i]:
                lowest_m = min(lowest_m, z_m[i])
                known[i] = z_m[i] < lowest_m + 3 * ROLL_HEIGHT_M
        known[last] |= crosses[flight]


def _causal_states(tracks: Tracks, rates: Floats, usable: Bools) -> Tracks:
    """Return some points with the tracker's `rates`: hindsight's never occur in a live feed."""
    usable = usable & (np.hypot(rates[:, 0], rates[:, 1], dtype=np.float32) > _FLYING_MS)
    kept = _thinned(tracks.offsets, tracks.time_s, usable)
    rows = np.flatnonzero(kept)
    state = np.hstack([tracks.state[rows, :VX], rates[rows]])
    return Tracks(rows.searchsorted(tracks.offsets), tracks.time_s[rows], state)


@kernel
def _thinned(offsets: Ints, time_s: Floats, usable: Bools) -> Bools:
    kept = np.zeros(len(time_s), np.bool_)
    for flight in range(len(offsets) - 1):
        due_s, last = -np.inf, offsets[flight + 1] - 1
        for row in range(offsets[flight], last + 1):
            if usable[row] and (time_s[row] >= due_s or row == last):
                kept[row], due_s = True, time_s[row] + LEAST_STEP_S
    return kept


@inner
def _past_roll(range_m: Floats, state: Floats, near: int, far: int, way: int) -> int:
    """Return the point furthest from a track's end that is still at its lowest."""
    i, anchor, lowest = near, near, np.inf
    while i != far and range_m[i] < AIRFIELD_M and not state[i, Z] >= lowest + _CLIMBED_M:
        lowest = state[i, Z] if state[i, Z] < lowest else lowest
        if state[i, Z] <= lowest + ROLL_HEIGHT_M:
            anchor = i
        i += way
    return anchor


@kernel
def _trim(
    tracks: Tracks, range_m: Floats, parts: Parts, runways: Records, radius_m: float
) -> Bools:
    """Move `far` in to the first point beyond the circle, and `near` past the roll.

    Return which are seen to cross their threshold.
    """
    (_, time_s, state), near, far, runway = tracks, parts.near, parts.far, parts.runway
    crosses = np.zeros(len(near), np.bool_)
    for k in range(len(near)):
        i, way = near[k], 1 if far[k] > near[k] else -1
        outermost = i
        # An arrival runs from its first entry. A departure that is well away has left for good.
        while i != far[k] and not (way > 0 and range_m[i] > radius_m + MARGIN_M):
            outermost = i + way if range_m[i] <= radius_m else outermost
            i += way
        if outermost != near[k] and abs(time_s[outermost] - time_s[outermost - way]) > HOLE_S:
            outermost -= way * (range_m[outermost] > radius_m)  # it crossed the circle unseen
        i, far[k] = near[k], outermost
        if way < 0 and runway[k] >= 0:
            while (
                i > far[k] and along_and_aside(runways[runway[k]], state[i, X], state[i, Y])[0] > 0
            ):
                i -= 1
            if far[k] < i < near[k]:
                timed = not np.isnan(parts.runway_time_s[k])
                crosses[k] = timed and time_s[i + 1] - time_s[i] < _LONGEST_STEP_S
                near[k] = i + crosses[k]
                continue
        near[k] = _past_roll(range_m, state, near[k], far[k], way)
        if near[k] != far[k] and abs(time_s[near[k] + way] - time_s[near[k]]) > HOLE_S:
            near[k] += way  # a lone report on the ground, after a gap over the final
    return crosses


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


def _quality(tracks: Tracks, placed: Bools, has_altitude: Bools) -> dict[str, Floats]:
    """Return what screening judges a track by."""
    starts, step_s = tracks.offsets[:-1], np.diff(tracks.time_s, append=0)
    counted = {"good_points": placed, "jumps": ~placed, "altitudes": has_altitude}
    counted["unseen_s"] = np.where(before_holes(tracks), step_s, 0)
    return {name: np.add.reduceat(marks, starts, dtype=float) for name, marks in counted.items()}
