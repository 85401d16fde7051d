"""What a stream has shown by each of its reports, gathered for the forecast."""

from copy import copy
from typing import NamedTuple

import numpy as np

from tmaflow.flights.movements import LEAST_STEP_S
from tmaflow.intent.answers import Answers, RunwayNames, by_dead_reckoning
from tmaflow.intent.attributes import attributes_of, level_keys, tags
from tmaflow.intent.belief import ForecastInputs
from tmaflow.intent.movement import OTHER, MovementTracker
from tmaflow.intent.recent import BATCH, RecentTraffic
from tmaflow.intent.runways import runway_beliefs
from tmaflow.intent.schedule import Schedule
from tmaflow.intent.states import AIRLINE, Histories, Situation
from tmaflow.intent.training import FittedModel
from tmaflow.reports import ARRIVAL
from tmaflow.routes.rules import new_cursors
from tmaflow.support.arrays import Bools, Floats, Ints, Records, last_rows
from tmaflow.support.compass import bearings_deg
from tmaflow.tracking.plots import Label
from tmaflow.tracking.updates import Phase, TrackUpdates
from tmaflow.tracks import VX, VY, VZ, Z

# Between searches for analogues, a network carries the forecast on. The more flights it has
# learned from, the longer it can: up to the step between their points.
_FLIGHTS, _SEARCHED_EVERY_S = (250, 2000), (3.0, LEAST_STEP_S)


class InFlight(NamedTuple):
    """The reports of the airport's arrivals and departures."""

    rows: Ints  # among the batch's updates
    inputs: ForecastInputs
    keys: Ints  # their attributes, in the rows of `inputs.gates`
    due: Bools  # whether analogues are searched for


class Batch(NamedTuple):
    """Some reports on their way to being answered."""

    model: FittedModel  # as it stood, since one that learns may change before they are answered
    updates: TrackUpdates  # with the pressure taken out of `state`
    inside: Bools  # the others are of arrivals, which are forecast but not answered
    ended: Ints  # as in `MOVEMENT`
    answers: Answers  # by dead reckoning, until they are forecast
    flying: InFlight | None
    left: list[int]  # the slots of aircraft that are no longer followed by the end


class InputGatherer:
    """Follows each flight's movement, history and route, and the recent traffic around it.

    Attributes:
        known_flights: How many of the stream's flights the model had learned beforehand.
    """

    def __init__(self, model: FittedModel, runway_names: RunwayNames) -> None:
        self._model, self._runway_names = model, runway_names
        self._movements = MovementTracker(model.facts.airport.elevation_m)
        self._histories = Histories(model.facts.airport.elevation_m)
        self._recent, self._schedule = RecentTraffic(model.parameters.recent_s), Schedule()
        # By a leg's number. Far more than ever begin while one is still in the area.
        self._cursors, self._leg_at_cursor = new_cursors(BATCH), np.zeros(BATCH, int)
        self._learned_before, self.known_flights = model.facts.past, 0

    def gather(self, updates: TrackUpdates, inside: Bools, left: list[int]) -> Batch:
        """Take the next `updates`. Those not `inside` the radius count only for arrivals."""
        updates.rows["state"][:, Z] -= updates.rows["pressure_m"]  # as it is in past flights
        movements = self._movements.update(self._model.traffic, updates, inside)
        wanted = inside | (movements["movement"] == ARRIVAL) | (movements["ended"] > 0)
        if not wanted.all():
            last = last_rows(updates.rows["slot"])
            left = left + updates.rows["slot"][last[~wanted[last]]].tolist()
            updates = updates._replace(rows=updates.rows.compress(wanted))
            movements, inside = movements.compress(wanted), inside[wanted]
        answers = by_dead_reckoning(self._model, updates, movements, self._runway_names)
        rows = np.flatnonzero(answers.movement < OTHER)
        flying = self._in_flight(updates, rows, answers.movement[rows]) if len(rows) else None
        return Batch(copy(self._model), updates, inside, movements["ended"], answers, flying, left)

    def _in_flight(self, updates: TrackUpdates, flying: Ints, movement: Ints) -> InFlight:
        model, rows = self._model, updates.rows.take(flying)
        slot, leg, time_s = rows["slot"].astype(int), rows["leg"].astype(int), rows["time_s"].copy()
        cases, case = np.unique(rows["description"] * 2 + movement, return_inverse=True)
        described = [updates.descriptions[k] for k in (cases // 2).tolist()]
        keys = level_keys(attributes_of(described), cases % 2, model.facts.airport)
        gates = model.library.gate_model.predict(keys, cases % 2)

        states, kept = self._histories.extend(slot, leg, time_s, rows["state"])
        states[:, AIRLINE:] = tags(keys)[case]
        in_use = updates.in_use[ARRIVAL], rows["in_use"][:, ARRIVAL]
        beliefs, runway = runway_beliefs(*in_use, movement, self._runway_course_deg(rows))
        now = self._recent.add(slot, Situation.of(time_s, leg, movement, states, runway), kept)
        route = self._follow_routes(now, updates.descriptions, rows["description"])

        attributes = keys.view(np.int64).sum(axis=1)[case]
        final = rows["runway"], rows["certainty"], rows["landed"], rows["went_around"]
        flights = len(model.library.past)
        every_s = float(np.interp(flights, _FLIGHTS, _SEARCHED_EVERY_S))
        due = self._schedule.due(rows, every_s, movement, route, attributes, *final, flights)
        inputs = ForecastInputs(now, self._recent, beliefs, gates, case, route)
        return InFlight(flying, inputs, keys, due)

    def _runway_course_deg(self, rows: Records) -> Floats:
        """Return the course of each update's own runway, or NaN until that shows."""
        courses_deg = np.array([*(end.course_deg for end in self._model.facts.runways), np.nan])
        course_deg: Floats = courses_deg[rows["runway"]]
        uncharted = (rows["phase"] == Phase.FINAL) & (rows["runway"] < 0)
        course_deg[uncharted] = bearings_deg(*rows["state"][uncharted, VX : VY + 1].T)
        return course_deg

    def _follow_routes(self, now: Situation, descriptions: list[Label], description: Ints) -> Ints:
        """Return each report's row of the tree's routes, or -1."""
        model, cursor = self._model, now.flight % len(self._cursors)
        new = np.flatnonzero(self._leg_at_cursor[cursor] != now.flight)
        self._cursors[cursor[new]], self._leg_at_cursor[cursor] = 0, now.flight
        if len(firsts := new[np.unique(now.flight[new], return_index=True)[1]]):
            flights = [descriptions[k] for k in description[firsts]]
            names = [each.flight_id for each in flights], [each.callsign for each in flights]
            self.known_flights += int(self._learned_before.holds(*names, now.time_s[firsts]).sum())
        motion = now.states[:, : VZ + 1]
        ids = model.tree.follow(self._cursors, cursor, now.time_s, motion, now.movement)
        route = model.forks.routes.rows(ids)
        return np.where(model.forks.movement[route] == now.movement, route, -1)
