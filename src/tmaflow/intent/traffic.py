"""The traffic as it stands at each report: states, what each aircraft is doing, and the runway."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.flights.serving import airports_served
from tmaflow.flights.tracks import VX, VY, VZ, X, Y, Z
from tmaflow.intent.roster import carry
from tmaflow.intent.runway_use import RunwayUse
from tmaflow.intent.states import LEVELLED, SECTORS, STATE, sector
from tmaflow.intent.trails import Steps, Trails
from tmaflow.routes.tree import ARRIVAL, DEPARTURE
from tmaflow.support.arrays import Bools, Floats, Ints

# An aircraft's role is DEPARTURE or ARRIVAL once it has been seen at the runway, and until then:
INBOUND, UNSURE, FOREIGN = 2, 3, 4

LEGS = 1 << 15  # what is kept for each leg lies in rings of this size

_EDGE = 0.7  # of the radius
_FINAL_HEIGHT_M, _FINAL_RANGE_M, _FINAL_ASIDE_M = 700.0, 12_000.0, 5000.0
_CLIMBED_M = 100.0  # tells a take-off from a fast taxi, a landing roll or a vehicle
_AIRFIELD_M = 6000.0


class Situation(NamedTuple):
    """What was known at each report. `runways` and `runway_names` are indexed by `epoch`."""

    time_s: Floats
    states: Floats
    leg: Ints
    chains: Ints
    number: Ints
    points: Ints
    role: Ints
    own_runway: Ints  # the sector in which a departure took off
    epoch: Ints
    runways: Floats
    runway_names: list[list[str | None]]

    def take(self, rows: Ints | slice) -> Self:
        """Return some of the reports."""
        columns = {name: getattr(self, name) for name in self._fields[:-2]}
        if isinstance(rows, slice):
            return self._replace(**{name: each[rows] for name, each in columns.items()})
        return self._replace(**{name: each.take(rows, 0) for name, each in columns.items()})


class Traffic:
    """Follows reports in time order, with the same result however they are cut into batches."""

    def __init__(
        self, airport: Airport, radius_m: float, directions: pl.DataFrame, capacity: int
    ) -> None:
        self.airport, self.radius_m = airport, radius_m
        self.trails = Trails(airport, radius_m, capacity)
        self.runway_use = RunwayUse(airport, directions)
        self.origin = np.zeros(LEGS, np.int64)  # the role with which each leg began
        self.first_point = np.zeros(LEGS, np.int64)
        self._role = np.zeros(LEGS, np.int64)
        self._first = np.zeros((LEGS, STATE), np.float32)
        self._noted = np.zeros((2, LEGS), bool)

    def observe(
        self, slot: Ints, new: Bools, time_s: Floats, reported: Floats, coasted: Bools, tags: Floats
    ) -> Situation:
        """Take some reports, with their values in the columns of `Tracks.state`."""
        legs_before = self.trails.leg_count
        steps = self.trails.extend(slot, new, time_s, reported, coasted, tags)
        at = steps.leg % LEGS
        highest = np.maximum.accumulate(np.append(legs_before, steps.leg))
        self._begin(steps, np.flatnonzero(np.diff(highest)))
        take_offs = self._first_time(DEPARTURE, at, self._climbing_out(steps, at))
        landings = self._first_time(ARRIVAL, at, self._on_final(steps))
        marks = np.full(len(at), -1)
        marks[landings] = ARRIVAL
        role = carry(at, marks, self._role)

        movements = [(row, DEPARTURE, self._first[at[row]]) for row in take_offs.tolist()]
        movements += [(row, ARRIVAL, steps.states[row]) for row in landings.tolist()]
        movements.sort(key=lambda movement: movement[:2])
        use = self.runway_use
        beliefs, names, stale_s = [use.belief], [list(use.in_use)], [use.stale_at_s()]
        for row, movement, state in movements:
            course_deg = float(np.degrees(np.arctan2(state[VX], state[VY])))
            use.note(float(time_s[row]), movement, course_deg % 360)
            beliefs.append(use.belief)
            names.append(list(use.in_use))
            stale_s.append(use.stale_at_s())
        epoch = np.searchsorted([m[0] for m in movements], np.arange(len(at)), "right")
        epoch[time_s > np.array(stale_s)[epoch]] = len(beliefs)
        runways = np.array([*beliefs, np.zeros((2, SECTORS))], np.float32)
        own_runway = sector(self._first[at, VX], self._first[at, VY])
        return Situation(time_s, *steps, role, own_runway, epoch, runways, [*names, [None, None]])

    def _begin(self, steps: Steps, rows: Ints) -> None:
        """Judge where each new leg comes from."""
        if not len(rows):
            return
        first, at = steps.states[rows], steps.leg[rows] % LEGS
        served = airports_served(first, np.zeros(len(rows), bool), False, self.airport)
        served[first[:, VZ] < -2] = -1
        at_edge = np.hypot(first[:, X], first[:, Y]) > _EDGE * self.radius_m
        closing = first[:, X] * first[:, VX] + first[:, Y] * first[:, VY] < 0
        elsewhere = (served > 0) & (first[:, LEVELLED] > 0)
        cases = [served == 0, elsewhere, at_edge & closing]
        self._role[at] = self.origin[at] = np.select(cases, [DEPARTURE, FOREIGN, INBOUND], UNSURE)
        self._first[at], self.first_point[at] = first, steps.points[rows]
        self._noted[:, at] = False

    def _climbing_out(self, steps: Steps, at: Ints) -> Ints:
        rows = np.flatnonzero(
            (steps.leg > 0) & (self.origin[at] == DEPARTURE) & ~self._noted[DEPARTURE, at]
        )
        state, first = steps.states[rows], self._first[at[rows]]
        climbed = state[:, Z] > first[:, Z] + _CLIMBED_M
        left = np.hypot(state[:, X], state[:, Y]) > _AIRFIELD_M
        return rows[np.where(state[:, LEVELLED] > 0, climbed, left)]

    def _on_final(self, steps: Steps) -> Ints:
        x, y, z, vx, vy, vz = steps.states[:, : VZ + 1].T
        levelled = steps.states[:, LEVELLED] > 0
        low = np.where(levelled, (z < self.airport.elevation_m + _FINAL_HEIGHT_M) & (vz < -1), True)
        near = x * x + y * y < np.where(levelled, _FINAL_RANGE_M, _AIRFIELD_M) ** 2
        at = steps.leg % LEGS
        rows = np.flatnonzero(low & near & (steps.leg > 0) & ~self._noted[ARRIVAL, at])
        x, y, z, vx, vy, vz = steps.states[rows, : VZ + 1].T
        ahead, aside = -(x * vx + y * vy), abs(x * vy - y * vx)
        lined_up = (aside < _FINAL_ASIDE_M * np.hypot(vx, vy)) & (aside < ahead)
        rows = rows[lined_up & (levelled[rows] | (self.origin[at[rows]] != DEPARTURE))]
        if not len(rows):
            return np.asarray(rows)
        # The approach to a neighbour can pass just as low. Without altitudes, nothing tells.
        served = airports_served(steps.states[rows], np.zeros(len(rows), bool), True, self.airport)
        return np.asarray(rows[served == 0])

    def _first_time(self, movement: int, at: Ints, rows: Ints) -> Ints:
        """Return the first of these rows for each leg, and pass over that leg from now on."""
        legs, first = np.unique(at[rows], return_index=True)
        self._noted[movement, legs] = True
        return np.asarray(rows[first])
