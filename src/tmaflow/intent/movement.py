"""Whether an aircraft is arriving here, departing, or is other traffic, with no flight plan.

Until the tracker can tell, the past flights that flew its way vote: the airport's own, and the
neighbours'. A flight's votes are averaged over time, and it keeps its movement until that has
become unlikely, so that one odd stretch does not take an arrival out of the landing order. Nor
does passing over a neighbour: the tracker's word for that only makes the votes count sooner.
"""

import math
from collections import Counter
from functools import cached_property

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from tmaflow.intent.neighbours import MOST_POINTS, OtherTraffic, airline_keys
from tmaflow.intent.past import PastFlights
from tmaflow.intent.schedule import LatestAnswers, Schedule
from tmaflow.intent.states import METRES_PER_MS
from tmaflow.reports import ARRIVAL, DEPARTURE
from tmaflow.support.arrays import Bools, Floats, Ints, Records, record, with_room
from tmaflow.support.compass import bearings_deg, mean_direction
from tmaflow.support.kernels import kernel
from tmaflow.tracking.updates import Phase, TrackUpdates
from tmaflow.tracks import VX, VY, VZ, X, Y, Z

OTHER, AT_REST = 2, 3  # movements, after DEPARTURE and ARRIVAL

# The metres that a unit of X to VZ is worth. Neighbouring airports' routes lie above one another.
_METRES = np.array([1, 1, 6, METRES_PER_MS, METRES_PER_MS, 5 * METRES_PER_MS], np.float32)
_VOTERS, _SLACK = 12, 1.0
_NEAR_M, _NEAR_PER_M = 2000.0, 0.05  # within which voters count alike. Traffic fans out with range
_ANY_WAY = 1.5  # the weight of what its cell says, beside 1 for a voter close by
_CELL_M, _CELL_HEIGHT_M, _CLIMBING_MS, _CELLS = 15_000.0, 1200.0, 2.5, (20, 10, 12, 2, 2)
_UNSEEN = 3.0  # points of other traffic that are presumed in each cell
_ASKED_EVERY_S = 15.0
_AVERAGED_S, _TOLD_S = 40.0, 20.0  # the time over which votes count, and near a neighbour
# The probability at which a flight takes a movement, at these heights, and at which it loses it.
# The lower an arrival is, the sooner it lands, and the more is it missed from the order.
_HEIGHTS_M, _LIKELY, _UNLIKELY = (1500.0, 2100.0), (0.5, 0.85), 0.25

_VOTE = record(shares=("f4", OTHER))
_BELIEF = record(leg=int, time_s=float, inside=bool, movement=int, shares=(float, OTHER))
# `ended` is a leg that has ceased to be an arrival with this report, or 0.
MOVEMENT = record(movement=int, arrival_probability="f4", ended=int)


class TrafficIndex:
    """The points of the airport's flights and of other traffic, for finding the nearest."""

    def __init__(self, past: PastFlights, others: OtherTraffic) -> None:
        self._past, self._others = past, others
        self._trees: dict[bool, KDTree] = {}

    @cached_property
    def _points(self) -> tuple[Floats, Floats, Ints]:
        """The time and motion of each point, and its movement. The last movement is for none."""
        past, others, flight = self._past, self._others, self._past.tracks.flight
        time_s = past.flights["start_s"].to_numpy()[flight] + past.time_s
        # Both are to stand for the same time, or the one remembered for longer would win.
        wanted = ~(time_s < (others.time_s[0] if len(others.time_s) == MOST_POINTS else -np.inf))
        movement = np.append(past.movement[flight[wanted]], np.full(len(others.time_s) + 1, OTHER))
        motion = np.vstack([past.motion[wanted, : VZ + 1], others.motion])
        return np.append(time_s[wanted], others.time_s), motion, movement

    @cached_property
    def _arriving(self) -> Floats:
        """The share of arrivals among the points of each `_cell`, by the next landing's course."""
        time_s, motion, movement = self._points
        landings = self._past.flights.filter(movement="arrival").drop_nulls("start_s")
        landings = landings.select("runway_course_deg", at=pl.col("start_s") + pl.col("duration_s"))
        course_deg, at_s = landings.sort("at").to_numpy().T
        cells = _cell(motion, np.append(course_deg, np.nan)[at_s.searchsorted(time_s)])
        cells = np.append(cells, _cell(motion, np.full(len(motion), np.nan)))
        arrivals = np.bincount(cells, np.tile(movement[:-1] == ARRIVAL, 2), math.prod(_CELLS))
        return np.asarray(arrivals / (np.bincount(cells, None, len(arrivals)) + _UNSEEN))

    @cached_property
    def _airline_odds(self) -> dict[int, float]:
        """By how much each airline's flights are likelier than others' to land here."""
        arrivals = self._past.flights.filter(movement="arrival")["callsign"]
        landing, other = Counter(airline_keys(arrivals).tolist()), self._others.flights_by_airline()
        # Each airline is presumed to have had one more flight, shared as all flights are.
        share = (landing.total() + 1) / (landing.total() + other.total() + 2)
        return {
            k: (1 + landing[k] / share) / (1 + other[k] / (1 - share)) for k in landing | other if k
        }

    def votes(self, states: Floats, landing_deg: Floats, airlines: Ints) -> Floats:
        """Return, for each state, the probabilities of a departure and of an arrival.

        Where few have flown, it goes by those that lay alike to whichever runway was in use.
        `landing_deg` is the course of the one in use now, or NaN. `airlines` count too.
        """
        votes = np.zeros((len(states), OTHER), np.float32)
        has_altitude = np.isfinite(states[:, Z])
        for known in np.unique(has_altitude).tolist() if self._past.with_tracks else ():
            asked, movement = states[has_altitude == known], self._points[2]
            apart_m, voters = self._tree(known).query(_keys(asked, known), _VOTERS, _SLACK)
            near_m = _NEAR_M + _NEAR_PER_M * np.hypot(asked[:, X], asked[:, Y])
            weights = (1 + (apart_m / near_m[:, None]) ** 2) ** -2
            shares = [(weights * (movement[voters] == m)).sum(axis=1) for m in range(OTHER)]
            cells = _cell(asked, landing_deg[has_altitude == known])
            shares[ARRIVAL] += _ANY_WAY * self._arriving[cells]
            votes[has_altitude == known] = (shares / (weights.sum(axis=1) + _ANY_WAY)).T
        odds = np.array([self._airline_odds.get(k, 1.0) for k in airlines.tolist()], np.float32)
        votes[:, ARRIVAL] *= odds
        return np.asarray(votes / (1 + votes[:, ARRIVAL] * (1 - 1 / odds))[:, None])

    def _tree(self, has_altitude: bool) -> KDTree:
        if has_altitude not in self._trees:
            keys = np.nan_to_num(_keys(self._points[1], has_altitude))
            self._trees[has_altitude] = KDTree(keys, balanced_tree=False, compact_nodes=False)
        return self._trees[has_altitude]


def _cell(motion: Floats, landing_deg: Floats) -> Ints:
    """Return where each lies along and beside the approach, how high, and whether it climbs.

    Those for which no runway is known have cells of their own, by range.
    """
    x, y, z, _, _, climb = np.nan_to_num(motion[:, : VZ + 1]).T
    known = np.isfinite(landing_deg)
    course = np.where(known, np.radians(landing_deg), np.arctan2(x, y))
    along_m, aside_m = (
        x * np.sin(course) + y * np.cos(course),
        x * np.cos(course) - y * np.sin(course),
    )
    place = along_m / _CELL_M + _CELLS[0] / 2, abs(aside_m) / _CELL_M, z / _CELL_HEIGHT_M
    cell = [each.astype(int) for each in (*place, climb > _CLIMBING_MS, known)]
    return np.asarray(np.ravel_multi_index(cell, _CELLS, "clip"))


def _keys(motion: Floats, has_altitude: bool) -> Floats:
    keys = motion[:, : VZ + 1] * _METRES
    return np.asarray(keys if has_altitude else keys[:, [X, Y, VX, VY]])


class MovementTracker:
    """Takes the tracker's updates in order, and gives a `MOVEMENT` for each.

    Args:
        elevation_m: The airport's.
    """

    def __init__(self, elevation_m: float) -> None:
        self._elevation_m = elevation_m
        self._schedule, self._votes = Schedule(), LatestAnswers(_VOTE)
        self._beliefs = np.zeros(0, _BELIEF)

    def update(self, index: TrafficIndex, tracked: TrackUpdates, inside: Bools) -> Records:
        """Beyond the radius, a flight has a movement only for as long as it stays an arrival."""
        updates, phase = tracked.rows, tracked.rows["phase"]
        unsure = np.flatnonzero((phase == Phase.UNSURE) | (phase == Phase.FOREIGN))
        asking = updates.take(unsure)
        due = self._schedule.due(asking, _ASKED_EVERY_S)
        in_use = np.array([each.by_sector for each in tracked.in_use[ARRIVAL]])
        landing_deg = np.where(in_use.any(axis=1), bearings_deg(*mean_direction(in_use).T), np.nan)
        asked, airlines = asking[due], airline_keys(each.callsign for each in tracked.descriptions)
        clues = landing_deg[asked["in_use"][:, ARRIVAL]], airlines[asked["description"]]
        fresh = index.votes(asked["state"], *clues)
        fresh = fresh.view(_VOTE)[:, 0]
        votes = np.zeros((len(updates), OTHER), np.float32)
        votes[unsure] = self._votes.spread(asking["slot"], due, fresh)["shares"]
        self._beliefs, found = (
            with_room(self._beliefs, updates["slot"]),
            np.zeros(len(votes), MOVEMENT),
        )
        height_m = np.nan_to_num(updates["state"][:, Z] - self._elevation_m)
        likely = np.interp(height_m, _HEIGHTS_M, _LIKELY)
        _decide(self._beliefs, updates, votes, likely, inside, found)
        return found


@kernel
def _decide(
    beliefs: Records, updates: Records, votes: Floats, likely: Floats, inside: Bools, found: Records
) -> None:
    for i in range(len(updates)):
        update, out = updates[i], found[i]
        belief, phase = beliefs[update.slot], update.phase
        was_arrival = belief.leg if belief.movement == ARRIVAL else 0
        span_s = _AVERAGED_S if phase == Phase.UNSURE else _TOLD_S
        gain = 1 - math.exp(-abs(update.time_s - belief.time_s) / span_s)
        followed = belief.movement == ARRIVAL or (belief.inside and belief.movement != AT_REST)
        if update.leg != belief.leg or not followed:
            gain, belief.movement = 1.0, OTHER
        if phase == Phase.DEPARTING:
            gain, votes[i, DEPARTURE] = 1.0, 1.0
        elif phase == Phase.ARRIVING or phase == Phase.FINAL:
            gain, votes[i, ARRIVAL] = 1.0, 1.0
        belief.leg, belief.time_s, belief.inside = update.leg, update.time_s, inside[i]
        for movement in range(OTHER):
            belief.shares[movement] += gain * (votes[i, movement] - belief.shares[movement])
            if belief.movement == movement and belief.shares[movement] < _UNLIKELY:
                belief.movement = OTHER
            elif belief.shares[movement] > likely[i] and inside[i] and phase != Phase.FOREIGN:
                belief.movement = movement
        if phase == Phase.GROUND:
            belief.movement = AT_REST
        out.movement, out.arrival_probability = belief.movement, belief.shares[ARRIVAL]
        if belief.movement != ARRIVAL or belief.leg != was_arrival:
            out.ended = was_arrival
