"""Finished flights to repaired legs, with the low points that tell where each went."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport.runways import AIRFIELD_M
from tmaflow.flights.dips import find_dips
from tmaflow.flights.points import PROFILE_STEP_S
from tmaflow.flights.recorder import TAXIING, FinishedFlights
from tmaflow.flights.repair import credible_altitudes, credible_positions, repair, settle_velocities
from tmaflow.runways.assign import LOW_POINT, Low
from tmaflow.runways.likelihood import UNCALIBRATED_SIGMA_M
from tmaflow.runways.segments import SEGMENT_POINTS, SEGMENT_STEP_M, TIME, end_segment
from tmaflow.runways.times import ROLL_HEIGHT_M
from tmaflow.settings import Repair
from tmaflow.support.arrays import Bools, Floats, Ints, Records
from tmaflow.support.kernels import kernel
from tmaflow.tracking.gate import HOLE_S
from tmaflow.tracking.plots import GROUNDED, HAS_ID
from tmaflow.tracking.updates import Fix
from tmaflow.tracks import VX, Tracks, X, Y, Z, first_of_each_step, rows_of

_JUMP_M = 750.0  # a smaller repair is only noise
_OVERFLIGHT_M = 3000.0  # a leg that stays above this passes over, and most of an archive may
GROUND_GAP_S = 1800.0  # the longest gap across which the ground still tells of a flight
_DESCENDED_M = 1500.0  # an end this far below its leg's highest point leads to or from a runway
_LONGEST_ROLL_M = 2500.0  # from 100 ft up. What moves fast after that is noise on the ground
_LONE_S, _LONE_INTERVALS = 30.0, 4.0  # a report is alone if no other is within both


class Legs(NamedTuple):
    """The legs of some flights. `tracks` to `has_altitude` have a row for each of their points."""

    flights: pl.DataFrame  # `name`, the description, `start_s`, `end_s` and `nearest_m`
    aliases: pl.DataFrame  # each flight's `name`, with each id that it was given as `alias`
    table: pl.DataFrame  # for each leg, its flight's `name`, description, `first_id` and `last_id`
    tracks: Tracks
    reported: Tracks
    rates: Floats  # VX to TURN_RATE as the tracker had them, in half precision
    placed: Bools  # whether the reported position stands, give or take noise
    has_altitude: Bools
    low_points: Records  # each leg's start, then each one's end, then the dips


def repair_legs(finished: FinishedFlights, elevation_m: float, settings: Repair) -> Legs:
    """Repair the legs of some flights, and find their low points."""
    updates, offsets = finished.rows, finished.offsets
    whole = Tracks(offsets, updates["time_s"].copy(), updates["reported"].copy())
    flight, leg, news = whole.flight, updates["leg"].copy(), updates["fix"] > Fix.STALE
    heard = np.flatnonzero(news)  # two tracks that were joined late may share an instant
    news[heard[1:]] = (np.diff(whole.time_s[heard]) != 0) | (np.diff(flight[heard]) != 0)
    credible = credible_positions(whole, news)

    starts, stops = _bounds(whole.time_s, flight, leg, credible)
    leg_offsets, rows = rows_of(starts, stops)
    kept = news[rows] & _wanted(whole, leg_offsets, rows, news, elevation_m)
    leg_offsets, rows = np.append(0, np.cumsum(kept))[leg_offsets], rows[kept]
    reported = Tracks(leg_offsets, whole.time_s[rows], whole.state.take(rows, axis=0))
    placed = credible[rows]
    has_altitude = credible_altitudes(reported, placed)
    tracks = repair(reported, placed, has_altitude, settings)
    if not (known := np.isfinite(tracks.state[:, X])).all():  # a long run of false ones is a hole
        tracks, reported = tracks.only(known), reported.only(known)
        rows, placed, has_altitude = rows[known], placed[known], has_altitude[known]
    settle_velocities(*tracks)
    moved = tracks.state[:, :Z] - reported.state[:, :Z]
    placed &= moved[:, X] ** 2 + moved[:, Y] ** 2 <= _JUMP_M**2
    rates = updates["state"][rows, VX:].astype(np.float16)

    low_points, lowest = _low_points(tracks, find_dips(tracks), elevation_m)
    stood = np.flatnonzero(credible & ((updates["marks"] & GROUNDED > 0) | (leg == TAXIING)))
    prior, ground = low_points["prior"], _ground(whole, flight, stood, starts, stops)
    ends = slice(len(ground))
    prior["ground_x"][ends], prior["ground_y"][ends], low_points["ground_s"][ends] = ground.T
    prior["pressure_m"] = updates["pressure_m"][rows[lowest]]

    def ids(at: Ints) -> pl.Series:
        return finished.descriptions["flight_id"].gather(updates["description"][at])

    range_m = np.where(credible, np.hypot(whole.state[:, X], whole.state[:, Y]), np.inf)
    flights = finished.describe(offsets[:-1], offsets[1:]).with_columns(
        name=ids(offsets[:-1]),
        start_s=whole.time_s[offsets[:-1]],
        end_s=whole.time_s[offsets[1:] - 1],
        nearest_m=np.minimum.reduceat(range_m, offsets[:-1]),
    )
    table = finished.describe(starts, stops).with_columns(
        name=flights["name"].gather(flight[starts]), first_id=ids(starts), last_id=ids(stops - 1)
    )
    given = np.flatnonzero(updates["marks"] & HAS_ID)
    given = given[np.diff(updates["description"][given], prepend=-1) != 0]
    aliases = pl.DataFrame({"name": flights["name"].gather(flight[given]), "alias": ids(given)})
    return Legs(flights, aliases, table, tracks, reported, rates, placed, has_altitude, low_points)


def _bounds(time_s: Floats, flight: Ints, leg: Ints, placed: Bools) -> tuple[Ints, Ints]:
    """Return the rows from each leg's first credible position to its last.

    A lone report at either end is left off: after a silence, any place and height is within reach.
    """
    rows = np.flatnonzero(placed & (leg > 0))
    first = (np.diff(leg[rows], prepend=0) | np.diff(flight[rows], prepend=-1)) != 0
    owner, step_s = first.cumsum() - 1, np.where(first, 0, np.diff(time_s[rows], prepend=0))
    usual_s = np.bincount(owner, step_s) / np.bincount(owner)
    close = step_s <= np.maximum(_LONE_S, _LONE_INTERVALS * usual_s)[owner]
    regular = abs(np.diff(step_s)) < step_s[1:] / 2  # as where a track was thinned
    close[1:] |= regular
    close[:-1] |= regular
    steps = np.flatnonzero(close & ~first)
    firsts = np.flatnonzero(np.diff(owner[steps], prepend=-1))
    starts = rows[steps[firsts] - 1]
    stops = rows[steps[np.append(firsts, len(steps))[1:] - 1]] + 1
    # A take-off roll begins in the flight before a turnaround, and is the next one's leg.
    flown = leg[starts] != np.append(leg[starts], 0)[1:]
    return starts[flown], stops[flown]


def _wanted(whole: Tracks, offsets: Ints, rows: Ints, news: Bools, elevation_m: float) -> Bools:
    """Return which rows of the legs to keep: of an overflight, its ends and one in each step."""
    lowest_m = np.fmin.reduceat(whole.state[rows, Z], offsets[:-1])
    wanted = np.repeat(~(lowest_m > elevation_m + _OVERFLIGHT_M), np.diff(offsets))
    heard = np.flatnonzero(~wanted & news[rows])
    wanted[heard] = first_of_each_step(whole.time_s[rows[heard]], PROFILE_STEP_S)
    wanted[offsets[:-1]] = wanted[offsets[1:] - 1] = True
    return wanted


def _ground(whole: Tracks, flight: Ints, stood: Ints, starts: Ints, stops: Ints) -> Floats:
    """Return where and when each leg stood before its start, and then after its end; or NaN."""
    ends = np.concatenate([starts, stops - 1])
    if not len(stood):
        return np.full((len(ends), 3), np.nan)
    nearest = np.concatenate(
        [stood.searchsorted(starts, "right") - 1, stood.searchsorted(stops - 1)]
    )
    rows = stood[nearest.clip(0, len(stood) - 1)]
    # It must lie between this leg and the next.
    low = np.concatenate([np.append(0, stops)[:-1], stops - 1])
    high = np.concatenate([starts, np.append(starts, len(flight))[1:]])
    near = (flight[rows] == flight[ends]) & (
        abs(whole.time_s[rows] - whole.time_s[ends]) < GROUND_GAP_S
    )
    found = np.column_stack([whole.state[rows, :Z], whole.time_s[rows]])
    return np.where((near & (low <= rows) & (rows <= high))[:, None], found, np.nan)


def _low_points(tracks: Tracks, dips: Ints, elevation_m: float) -> tuple[Records, Ints]:
    """Return each `LOW_POINT`, and its row."""
    count, (leg, low, top) = tracks.flight_count, dips.T
    points = np.zeros(2 * count + len(dips), LOW_POINT)
    points["kind"] = np.repeat(list(Low), [count, count, len(dips)])
    points["leg"] = np.concatenate([np.arange(count), np.arange(count), leg])
    points["prior"]["ground_x"] = points["prior"]["ground_y"] = points["ground_s"] = np.nan
    points["top_s"][2 * count :] = tracks.time_s[top]
    points["rolling"][2 * count :] = tracks.state[low - 1, Z] - tracks.state[low, Z] < ROLL_HEIGHT_M
    ends = _ends_of_rolls(tracks.offsets, tracks.state, elevation_m + UNCALIBRATED_SIGMA_M)
    rows = np.concatenate([tracks.offsets[:-1], ends, low])
    _take_segments(*tracks, rows, points)
    summit_m = np.fmax.reduceat(tracks.state[:, Z], tracks.offsets[:-1])[points["leg"]]
    points["prior"]["descended"] = summit_m - tracks.state[rows, Z] > _DESCENDED_M
    points["prior"]["descended"][2 * count :] = False
    return points, rows


@kernel
def _ends_of_rolls(offsets: Ints, state: Floats, down_m: float) -> Ints:
    """Return each leg's last row; or if it wanders on once it is down, the last of its roll."""
    ends = offsets[1:] - 1
    for leg in range(len(ends)):
        i = ends[leg]
        while i > offsets[leg] and math.isnan(state[i, Z]):
            i -= 1
        level_m, rolled_m = state[i, Z], 0.0
        while i > offsets[leg] and abs(state[i - 1, Z] - level_m) < 2 * ROLL_HEIGHT_M:
            i -= 1
        if (
            level_m < down_m
            and math.hypot(state[i, X], state[i, Y]) < 2 * AIRFIELD_M
            and i > offsets[leg]
        ):
            while i < ends[leg] and rolled_m < _LONGEST_ROLL_M:
                rolled_m += math.hypot(state[i + 1, X] - state[i, X], state[i + 1, Y] - state[i, Y])
                i += 1
            ends[leg] = i
    return ends


@kernel
def _take_segments(
    offsets: Ints, time_s: Floats, state: Floats, rows: Ints, points: Records
) -> None:
    for k in range(len(points)):
        point, i, kept, count = points[k], rows[k], rows[k], 0
        way = 1 if point.kind == Low.START else -1
        while offsets[point.leg] <= i < offsets[point.leg + 1] and count < SEGMENT_POINTS:
            if count > 1 and abs(time_s[i] - time_s[i - way]) > HOLE_S:
                break
            if (
                count == 0
                or math.hypot(state[i, X] - state[kept, X], state[i, Y] - state[kept, Y])
                >= SEGMENT_STEP_M
            ):
                out = point.segment[count]
                out[X], out[Y], out[TIME] = state[i, X], state[i, Y], time_s[i]
                out[Z], kept, count = state[i, Z], i, count + 1
            i += way
        point.points = len(end_segment(point.segment[:count]))
