"""Learning from flights as they end, after all their reports have been answered."""

from dataclasses import replace

import numpy as np

from tmaflow.flights.finished import Recorder
from tmaflow.flights.movements import Movements
from tmaflow.flows.baseline import KnownFlows
from tmaflow.intent.forks import Forks
from tmaflow.intent.knowledge import Knowledge
from tmaflow.intent.past import PastFlights
from tmaflow.intent.training import FEWEST_FLIGHTS, derive
from tmaflow.tracking.tracker import Tracker

# Lessons go by the traffic's clock, so that how reports are batched makes no difference. Each has
# a cost, and the more flights a model has, the less it misses the latest.
_LESSON_S, _LONGEST_WAIT, _FLIGHTS_A_WAIT = 600.0, 6, 100

# The library is laid out again once this share of it is new; recent traffic bridges the wait.
_NEW_SHARE = 1 / 16
_GROWTH = 2  # and the skill is fitted again once there are this many times the flights


class Learner:
    """Adds flights to what a model knows, in place.

    Args:
        known: What is changed.
        tracker: That of the stream, whose every batch `recorder` must be given.
    """

    def __init__(self, known: Knowledge, tracker: Tracker) -> None:
        self.recorder, self.due_s = Recorder(tracker), 0.0
        self._known, self.flights, self._waiting = known, 0, 0

    def catch_up(self, clock_s: float) -> None:
        """Hold a lesson if one is due by this time. Infinity is the end of the stream."""
        if clock_s >= self.due_s:
            now_s = float(np.floor(clock_s / _LESSON_S)) * _LESSON_S
            self._lesson(now_s)
            wait = min(1 + len(self._known.facts.past) // _FLIGHTS_A_WAIT, _LONGEST_WAIT)
            self.due_s = now_s + wait * _LESSON_S

    def _lesson(self, clock_s: float) -> None:
        """Learn the flights that had ended by this time; at infinity, all that are complete."""
        known, facts = self._known, self._known.facts
        version, movements = facts.tree.version, self.recorder.take(clock_s)
        if movements is not None and len(movements := self._new(movements)):
            flows = facts.flows
            if (flows.airport.code, flows.radius_m) != (facts.airport.code, facts.radius_m):
                flows = KnownFlows.empty(facts.airport, facts.radius_m)  # a stray flows.npz
            table = movements.table.with_columns(flows.flows_of(movements))
            new = PastFlights.of(replace(movements, table=table))
            facts.tree.learn(movements.tracks, new.movement)
            facts.past += new.with_routes(new.routes_at_points(facts.tree))
            facts.learned_since_mine += len(new)
            self.flights, self._waiting = self.flights + len(new), self._waiting + len(new)

        if self._waiting > (0 if np.isinf(clock_s) else _NEW_SHARE * len(known.library.past)):
            facts.past = facts.past.with_routes(facts.past.routes_at_points(facts.tree))
            outgrown = facts.past.with_tracks >= max(
                _GROWTH * int(known.skill.flights), FEWEST_FLIGHTS
            )
            vars(known).update(vars(derive(facts, None if outgrown else known.skill)))
            self._waiting = 0
        elif facts.tree.version != version:
            past = known.library.past
            past = past.with_routes(past.routes_at_points(facts.tree))
            known.forks = Forks(facts.tree, past, known.library.keys)

    def _new(self, movements: Movements) -> Movements:
        """Leave out the flights that the model has already."""
        table, tracks = movements.table, movements.tracks
        middle_s = (tracks.time_s[tracks.offsets[:-1]] + tracks.time_s[tracks.offsets[1:] - 1]) / 2
        flights = table["flight_id"], table["callsign"], middle_s
        held = np.array([*map(self._known.facts.past.holds, *flights)], bool)
        return movements.take(np.flatnonzero(~held))
