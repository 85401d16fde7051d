"""The work on each flight: repair it, see what it did at this airport, and cut that part out."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.flights.assemble import Sessions
from tmaflow.flights.legs import find_legs
from tmaflow.flights.points import MARGIN_M, STATE_COLUMNS, ceiling_m
from tmaflow.flights.repair import credible_altitudes, credible_positions, repair
from tmaflow.flights.serving import airports_around, airports_served
from tmaflow.flights.tracks import Tracks, X, Y, Z, rows_of
from tmaflow.settings import Repair
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.kernels import kernel

NO_POSITION = "no position"

_JUMP_M = 750.0  # a smaller repair is only noise
_ROLL_HEIGHT_M = 15.0  # pressure altitude wanders by this much during a take-off roll
_RUNWAY_REACH_M = 6000.0
_CIRCUIT_M = 15_000.0  # a flight that stays this near has neither arrived nor departed


class Traced(NamedTuple):
    """`found` has a row for each track. `others` has one for each session that gave none."""

    found: pl.DataFrame
    tracks: Tracks
    reported: Tracks
    others: pl.DataFrame


def trace(sessions: Sessions, airport: Airport, radius_m: float, settings: Repair) -> Traced:
    """Find the arrivals and departures in some sessions."""
    state = sessions.rows.select(STATE_COLUMNS).to_numpy(order="c", writable=True)
    whole = Tracks(sessions.offsets, sessions.rows["time_s"].to_numpy(writable=True), state)
    measured = _measured(whole, sessions.rows["coasted"].to_numpy())
    placed = credible_positions(whole, measured)
    legs = find_legs(whole, placed, airport.elevation_m)

    # One row for each instant: the others add nothing, and would divide by zero.
    offsets, rows = rows_of(legs.starts, legs.stops)
    distinct = placed[rows] | (np.diff(whole.time_s, prepend=np.nan)[rows] != 0)
    offsets, rows = np.cumsum(np.append(0, distinct))[offsets], rows[distinct]
    reported = Tracks(offsets, whole.time_s[rows], state.take(rows, axis=0))
    levelled = credible_altitudes(reported, placed[rows])
    tracks = repair(reported, placed[rows], levelled, settings)

    first, last = tracks.state[offsets[:-1]], tracks.state[offsets[1:] - 1]
    origin = airports_served(first, legs.from_ground, False, airport)
    destination = airports_served(last, legs.to_ground, True, airport)
    limits = radius_m, ceiling_m(airport, radius_m)
    leg, landing, starts, stops = _visits(tracks, origin == 0, destination == 0, *limits)

    cut_offsets, cut = rows_of(starts, stops)
    parts = [Tracks(cut_offsets, t.time_s[cut], t.state.take(cut, 0)) for t in (tracks, reported)]
    moved_m = np.hypot(*(parts[0].state[:, : Y + 1] - parts[1].state[:, : Y + 1]).T)
    jumped = measured[rows][cut] & (~placed[rows][cut] | (moved_m > _JUMP_M))
    quality = _quality(parts[0], placed[rows][cut] & ~jumped, jumped, levelled[cut])
    _end_on_circle(parts[0], parts[1], radius_m)
    found = sessions.describe(legs.starts, legs.stops)[leg].with_columns(
        sessions.names[legs.session[leg]],
        movement=pl.Series(["departure", "arrival"])[landing],
        **quality,
    )

    idle = np.setdiff1d(np.arange(len(sessions)), legs.session[leg])
    served = np.where(destination >= 0, destination, origin)
    circuit = (origin == 0) & (destination == 0)
    reasons = _why_no_movement(whole, placed, legs.session, served, circuit, airport, radius_m)
    starts, stops = sessions.offsets[idle], sessions.offsets[idle + 1]
    others = sessions.describe(starts, stops).with_columns(
        sessions.names[idle],
        reason=reasons[idle],
        start_s=whole.time_s[starts],
        end_s=whole.time_s[stops - 1],
    )
    return Traced(found, parts[0], parts[1], others)


def _measured(sessions: Tracks, coasted: Bools) -> Bools:
    """A position is no measurement if it is missing, coasted, or repeats a time or a place."""
    x, y = sessions.state[:, X], sessions.state[:, Y]
    repeats = np.zeros(len(x), bool)
    repeats[1:] = (sessions.time_s[1:] == sessions.time_s[:-1]) | (x[1:] == x[:-1]) & (
        y[1:] == y[:-1]
    )
    repeats[sessions.offsets[:-1]] = False
    return np.asarray(np.isfinite(x) & ~coasted & ~repeats)


def _visits(
    legs: Tracks, departs: Bools, arrives: Bools, radius_m: float, ceiling: float
) -> tuple[Ints, Ints, Ints, Ints]:
    """Return the leg, whether it lands, and the rows of each movement."""
    range_m = np.hypot(legs.state[:, X], legs.state[:, Y])
    both = np.flatnonzero(departs & arrives)
    starts, stops = legs.offsets[:-1], legs.offsets[1:]
    last_out, first_back = stops - 1, starts.copy()
    went_away = np.ones(len(starts), bool)
    for i in both:  # out and back: its farthest point parts the departure from the arrival
        last_out[i] = first_back[i] = starts[i] + range_m[starts[i] : stops[i]].argmax()
        went_away[i] = range_m[last_out[i]] > min(_CIRCUIT_M, radius_m)
    out, back = np.flatnonzero(departs & went_away), np.flatnonzero(arrives & went_away)
    near = np.concatenate([starts[out], stops[back] - 1])
    far = np.concatenate([last_out[out], first_back[back]])
    _trim(range_m, legs.state, near, far, radius_m, ceiling)
    landing = np.repeat([0, 1], [len(out), len(back)])
    return np.concatenate([out, back]), landing, np.minimum(near, far), np.maximum(near, far) + 1


@kernel
def _trim(
    range_m: Floats, state: Floats, near: Ints, far: Ints, radius_m: float, ceiling: float
) -> None:
    """Move `near` past the roll on the runway, and `far` in to the first point beyond the circle.

    The walk is outwards from the runway, so an aircraft that leaves the circle by no more than
    the margin and comes back keeps its whole way.
    """
    for k in range(len(near)):
        i, way = near[k], 1 if far[k] > near[k] else -1
        outermost, lowest = i, np.inf
        while i != far[k]:
            if range_m[i] <= radius_m:
                outermost = i + way
            i += way
            if range_m[i] > radius_m + 0.9 * MARGIN_M or state[i, Z] > ceiling:
                break
        far[k] = outermost
        if state[outermost, Z] > ceiling and outermost != near[k]:
            far[k] -= way
        i, anchor = near[k], near[k]
        while i != far[k] and range_m[i] < _RUNWAY_REACH_M and state[i, Z] < lowest + 150:
            lowest = min(lowest, state[i, Z])
            if state[i, Z] <= lowest + _ROLL_HEIGHT_M:
                anchor = i
            i += way
        near[k] = anchor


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
        tracks.time_s[ends] = reported.time_s[ends] = before_s - inward * elapsed_s
        state = before + share[:, None] * (tracks.state[ends] - before)
        tracks.state[ends] = reported.state[ends] = state


def _quality(tracks: Tracks, good: Bools, jumped: Bools, levelled: Bools) -> dict[str, Floats]:
    """Return what screening judges a track by."""
    starts = tracks.offsets[:-1]
    latest = np.where(good, np.arange(len(good)), 0)
    latest[starts] = starts
    latest = np.maximum.accumulate(latest)
    silence_s = np.zeros(len(good))
    silence_s[1:] = tracks.time_s[1:] - tracks.time_s[latest[:-1]]
    silence_s[starts] = 0
    return {
        "good_points": np.add.reduceat(good, starts, dtype=float),
        "jumps": np.add.reduceat(jumped, starts, dtype=float),
        "altitudes": np.add.reduceat(levelled, starts, dtype=float),
        "longest_gap_s": np.maximum.reduceat(silence_s, starts),
    }


def _why_no_movement(
    sessions: Tracks,
    placed: Bools,
    leg_session: Ints,
    served: Ints,
    circuit: Bools,
    airport: Airport,
    radius_m: float,
) -> pl.Series:
    range_m = np.where(placed, np.hypot(sessions.state[:, X], sessions.state[:, Y]), np.inf)
    nearest_m = np.minimum.reduceat(range_m, sessions.offsets[:-1])
    high = np.fmin.reduceat(sessions.state[:, Z], sessions.offsets[:-1])
    reasons = np.full(sessions.flight_count, "stays on the ground, or is seen too briefly", object)
    reasons[leg_session] = "passes without landing or taking off"
    reasons[nearest_m > radius_m] = "never inside the radius"
    reasons[high > ceiling_m(airport, radius_m)] = "stays above the terminal area"
    codes = np.array([f"serves {a.code}" for a in airports_around(airport)], object)
    reasons[leg_session[served > 0]] = codes[served[served > 0]]
    reasons[leg_session[circuit]] = "circuit that stays near the airport"
    reasons[np.isinf(nearest_m)] = NO_POSITION
    return pl.Series(reasons.tolist(), dtype=pl.String)
