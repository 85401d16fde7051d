"""Hindsight on each leg that was flown: its repair, and the stretches that tell where it went."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.flights.assemble import TAXIING, Sessions
from tmaflow.flights.points import PROFILE_STEP_S
from tmaflow.flights.repair import credible_altitudes, credible_positions, repair
from tmaflow.settings import Repair
from tmaflow.support.arrays import Bools, Floats, Ints, Records
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracking import stretches
from tmaflow.tracking.phases import GO_AROUND_RISE_M
from tmaflow.tracking.plots import GROUNDED, STATE_COLUMNS
from tmaflow.tracking.runway_times import ROLL_HEIGHT_M
from tmaflow.tracking.stretches import STRETCH_POINTS, SX, SY, SZ, TIME
from tmaflow.tracking.tracks import Tracks, X, Y, Z, rows_of

# The bits of `Legs.marks`.
GOOD, JUMPED, LEVELLED = 1, 2, 4

# A leg's start, its end, or a dip: a low point between a descent and a climb.
START, END, DIP = range(3)
LOW_POINT = np.dtype(
    [
        ("stretch", "f8", (STRETCH_POINTS, 4)),
        *((name, "i8") for name in ("points", "kind", "leg")),
        *((name, "f8") for name in ("ground_x", "ground_y")),  # where it stood before or after
        ("top_s", "f8"),  # when the climb after a dip ended
        ("level", "i8"),  # whether it was as low at the report before, as on a roll
    ]
)

_JUMP_M = 750.0  # a smaller repair is only noise
_OVERFLIGHT_M = 3000.0  # a leg that stays above this passes over, and most of an archive may
_UNSEEN_S = 1800.0  # the longest gap across which the ground still tells of a flight
_STEEPEST_DESCENT_MS = 13.0  # 2,500 ft/min. A dip that is entered faster is a false altitude
_LONE_S, _LONE_INTERVALS = 30.0, 4.0  # a report is alone if no other is within both
_CLIMB_OUT_M = 3000.0  # a dip that is followed by less flight is one too


class Legs(NamedTuple):
    """The legs of some sessions. `tracks` and `reported` have the same offsets and times."""

    sessions: pl.DataFrame  # `flight_id`, the description, `start_s`, `end_s` and `nearest_m`
    aliases: pl.DataFrame  # each `session` with each flight id that it was given, as `alias`
    table: pl.DataFrame  # for each leg, its `session`, description, `first_id` and `last_id`
    tracks: Tracks
    reported: Tracks
    marks: Ints
    low_points: Records  # each leg's start, then each one's end, then the dips


def repair_legs(sessions: Sessions, elevation_m: float, settings: Repair) -> Legs:
    """Repair the legs of some sessions, and find their low points."""
    plots, offsets = sessions.rows, sessions.offsets
    state = np.column_stack([plots[name].to_numpy() for name in STATE_COLUMNS])
    whole = Tracks(offsets, plots["time_s"].to_numpy(writable=True), state)
    session, news = (
        np.repeat(np.arange(len(sessions)), whole.lengths),
        plots["news"].to_numpy(writable=True),
    )
    heard = np.flatnonzero(news)  # two tracks that were joined late may share an instant
    news[heard[1:]] = (np.diff(whole.time_s[heard]) != 0) | (np.diff(session[heard]) != 0)
    placed = credible_positions(whole, news)
    starts, stops = _bounds(whole.time_s, session, plots["leg"].to_numpy(), placed)

    leg_offsets, rows = rows_of(starts, stops)
    kept = news[rows] & _wanted(whole, leg_offsets, rows, news, elevation_m)
    leg_offsets, rows = np.append(0, np.cumsum(kept))[leg_offsets], rows[kept]
    reported, good = Tracks(leg_offsets, whole.time_s[rows], state.take(rows, axis=0)), placed[rows]
    levelled = credible_altitudes(reported, good)
    tracks = repair(reported, good, levelled, settings)
    moved = tracks.state[:, :Z] - reported.state[:, :Z]
    good &= moved[:, X] ** 2 + moved[:, Y] ** 2 <= _JUMP_M**2
    marks = (np.where(good, GOOD, JUMPED) | LEVELLED * levelled).astype(np.uint8)

    low_points = _low_points(tracks, levelled)
    grounded = plots["flags"].to_numpy() & GROUNDED > 0
    stood = np.flatnonzero(placed & (grounded | (plots["leg"].to_numpy() == TAXIING)))
    ground = _ground(whole, session, stood, starts, stops)
    low_points["ground_x"][: len(ground)], low_points["ground_y"][: len(ground)] = ground.T

    range_m = np.where(placed, np.hypot(state[:, X], state[:, Y]), np.inf)
    summary = sessions.describe(offsets[:-1], offsets[1:]).with_columns(
        sessions.names,
        start_s=whole.time_s[offsets[:-1]],
        end_s=whole.time_s[offsets[1:] - 1],
        nearest_m=np.minimum.reduceat(range_m, offsets[:-1]),
    )
    ids = sessions.labels["flight_id"]
    table = sessions.describe(starts, stops).with_columns(
        session=session[starts],
        first_id=ids.gather(plots["label"][starts]),
        last_id=ids.gather(plots["label"][stops - 1]),
    )
    aliases = plots.select("label", session=session).unique()
    aliases = aliases.select("session", alias=ids.gather(aliases["label"])).drop_nulls().unique()
    return Legs(
        summary, aliases.sort("session", "alias"), table, tracks, reported, marks, low_points
    )


def _bounds(time_s: Floats, session: Ints, leg: Ints, placed: Bools) -> tuple[Ints, Ints]:
    """Return the rows from each leg's first credible position to its last.

    A lone report at either end is left off: after a silence, any place and height is within reach.
    """
    rows = np.flatnonzero(placed & (leg > 0))
    first = (np.diff(leg[rows], prepend=0) | np.diff(session[rows], prepend=-1)) != 0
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
    wanted[heard] = np.diff(whole.time_s[rows[heard]] // PROFILE_STEP_S, prepend=0) != 0
    wanted[offsets[:-1]] = wanted[offsets[1:] - 1] = True
    return wanted


def _ground(whole: Tracks, session: Ints, stood: Ints, starts: Ints, stops: Ints) -> Floats:
    """Return where each leg stood before its start, and then after its end; or NaN."""
    ends = np.concatenate([starts, stops - 1])
    if not len(stood):
        return np.full((len(ends), 2), np.nan)
    nearest = np.concatenate(
        [stood.searchsorted(starts, "right") - 1, stood.searchsorted(stops - 1)]
    )
    rows = stood[nearest.clip(0, len(stood) - 1)]
    # It must lie between this leg and the next.
    low = np.concatenate([np.append(0, stops)[:-1], stops - 1])
    high = np.concatenate([starts, np.append(starts, len(session))[1:]])
    near = (session[rows] == session[ends]) & (
        abs(whole.time_s[rows] - whole.time_s[ends]) < _UNSEEN_S
    )
    return np.where((near & (low <= rows) & (rows <= high))[:, None], whole.state[rows, :Z], np.nan)


def _low_points(tracks: Tracks, levelled: Bools) -> Records:
    count, dips = tracks.flight_count, _dips(*tracks)
    points = np.zeros(2 * count + len(dips), LOW_POINT)
    points["kind"] = np.repeat([START, END, DIP], [count, count, len(dips)])
    points["leg"] = np.concatenate([np.arange(count), np.arange(count), dips[:, 0]])
    points["ground_x"] = points["ground_y"] = np.nan
    points["top_s"][2 * count :] = tracks.time_s[dips[:, 2]]
    sunk_m = tracks.state[dips[:, 1] - 1, Z] - tracks.state[dips[:, 1], Z]
    points["level"][2 * count :] = sunk_m < ROLL_HEIGHT_M
    rows = np.concatenate([tracks.offsets[:-1], tracks.offsets[1:] - 1, dips[:, 1]])
    _take_stretches(*tracks, levelled, rows, points)
    return points


@inner
def _apart_m(state: Floats, a: int, b: int) -> float:
    return float(np.sqrt((state[b, X] - state[a, X]) ** 2 + (state[b, Y] - state[a, Y]) ** 2))


@kernel
def _take_stretches(
    offsets: Ints, time_s: Floats, state: Floats, levelled: Bools, rows: Ints, points: Records
) -> None:
    for k in range(len(points)):
        point, i, kept, count = points[k], rows[k], rows[k], 0
        way, known = 1 if point.kind == START else -1, False
        while offsets[point.leg] <= i < offsets[point.leg + 1] and count < STRETCH_POINTS:
            known |= levelled[i]  # an end with no altitude was only given its neighbour's
            if count == 0 or _apart_m(state, kept, i) >= stretches.STRETCH_STEP_M:
                out = point.stretch[count]
                out[SX], out[SY], out[TIME] = state[i, X], state[i, Y], time_s[i]
                out[SZ], kept, count = state[i, Z] if known else np.nan, i, count + 1
            i += way
        point.points = len(stretches.bounded(point.stretch[:count]))


@kernel
def _dips(offsets: Ints, time_s: Floats, state: Floats) -> Ints:
    """Return a row for each dip: its leg, its lowest row, and the top of the climb after it."""
    dips, found, rise_m = np.empty((len(time_s), 3), np.int64), 0, GO_AROUND_RISE_M
    for leg in range(len(offsets) - 1):
        stop = offsets[leg + 1]
        high = low = offsets[leg]  # the last summit, and the lowest point since
        for i in range(offsets[leg] + 1, stop - 1):
            if min(state[i, Z], state[i + 1, Z]) > state[low, Z] + rise_m:
                if state[high, Z] > state[low, Z] + rise_m:
                    most_m = rise_m / 2 + _STEEPEST_DESCENT_MS * (time_s[low] - time_s[low - 1])
                    top, onward_m = i, 0.0
                    while top + 1 < stop and state[top + 1, Z] >= state[top, Z]:
                        top += 1
                    while state[top - 1, Z] == state[top, Z]:
                        top -= 1
                    for j in range(low + 1, stop):
                        onward_m += _apart_m(state, j - 1, j)
                    if state[low - 1, Z] - state[low, Z] < most_m and onward_m > _CLIMB_OUT_M:
                        dips[found, 0], dips[found, 1], dips[found, 2] = leg, low, top
                        found += 1
                high = low = i
            elif state[i, Z] > state[high, Z] and state[high, Z] - state[low, Z] < rise_m:
                high = low = i
            elif state[i, Z] <= state[low, Z]:
                low = i
    return dips[:found]
