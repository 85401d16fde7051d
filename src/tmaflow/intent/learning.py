"""Learning from flights as they end, after all their reports have been answered."""

from dataclasses import replace

import numpy as np

from tmaflow.flights.finalise import finalise
from tmaflow.flights.legs import repair_legs
from tmaflow.flights.movements import Movements
from tmaflow.flights.points import MARGIN_M
from tmaflow.flights.recorder import Recorder
from tmaflow.flows.baseline import KnownFlows
from tmaflow.intent.forks import Forks
from tmaflow.intent.past import PastFlights
from tmaflow.intent.position import FEWEST_FLIGHTS
from tmaflow.intent.training import FittedModel
from tmaflow.settings import Settings
from tmaflow.tracking.legs import GAP_S
from tmaflow.tracking.updates import TrackUpdates
from tmaflow.tracks import Z

# Learning goes by the traffic's clock, so that how reports are batched makes no difference. Each
# round has a cost, and the more flights a model has, the less it misses the latest.
_ROUND_S, _LONGEST_WAIT, _FLIGHTS_A_WAIT = 600.0, 6, 100
# The library is laid out again once this share of it is new; recent traffic bridges the wait.
_NEW_SHARE = 1 / 16


class Learner:
    """Adds the flights of one stream to a `model`, in place."""

    def __init__(self, model: FittedModel) -> None:
        self._model, self._recorder = model, Recorder(GAP_S)
        self.due_s, self.flights, self._waiting = 0.0, 0, 0

    def add(self, updates: TrackUpdates) -> None:
        """Take each batch that the stream's tracker gives."""
        rows = updates.rows
        far = np.hypot(*rows["state"][:, :Z].T) > self._model.facts.radius_m + MARGIN_M
        self._recorder.add(updates._replace(rows=rows.compress(~far)))

    def catch_up(self, clock_s: float) -> None:
        """Learn, if a round is due by this time. Infinity is the end of the stream."""
        if clock_s >= self.due_s:
            now_s = float(np.floor(clock_s / _ROUND_S)) * _ROUND_S
            self._partial_fit(now_s)
            wait = min(1 + len(self._model.facts.past) // _FLIGHTS_A_WAIT, _LONGEST_WAIT)
            self.due_s = now_s + wait * _ROUND_S

    def _partial_fit(self, clock_s: float) -> None:
        """Learn the flights that had ended by this time; at infinity, all that are complete."""
        model, facts = self._model, self._model.facts
        version, finished = facts.tree.version, self._recorder.take(clock_s)
        if finished.rows["flown"].any():
            settings = Settings(facts.radius_m)
            legs = repair_legs(finished, facts.airport.elevation_m, settings.repair)
            flights = finalise([legs], facts.airport, settings, facts.runways, infer=False)
            if len(movements := self._new(flights.movements)):
                self._remember(movements)
        if self._waiting > (0 if np.isinf(clock_s) else _NEW_SHARE * len(model.library.past)):
            facts.past = facts.past.with_routes(facts.past.routes_at_points(facts.tree))
            doubled = facts.past.with_tracks >= max(2 * model.parameters.flights, FEWEST_FLIGHTS)
            new, self._waiting = FittedModel.of(facts, None if doubled else model.parameters), 0
            model.library, model.forks, model.parameters = new.library, new.forks, new.parameters
        elif facts.tree.version != version:
            past = model.library.past
            past = past.with_routes(past.routes_at_points(facts.tree))
            model.forks = Forks(facts.tree, past, model.library.keys)

    def _remember(self, movements: Movements) -> None:
        facts = self._model.facts
        flows = facts.flows
        if (flows.airport.code, flows.radius_m) != (facts.airport.code, facts.radius_m):
            flows = KnownFlows.empty(facts.airport, facts.radius_m)  # a stray flows.npz
        table = movements.table.with_columns(flows.flows_of(movements))
        new = PastFlights.of(replace(movements, table=table))
        facts.tree.learn(movements.without_holds(), new.movement)
        facts.past += new.with_routes(new.routes_at_points(facts.tree))
        facts.learned_since_mine += len(new)
        self.flights, self._waiting = self.flights + len(new), self._waiting + len(new)

    def _new(self, movements: Movements) -> Movements:
        """Leave out the flights that the model has already."""
        table, tracks = movements.table, movements.tracks
        middle_s = (tracks.time_s[tracks.offsets[:-1]] + tracks.time_s[tracks.offsets[1:] - 1]) / 2
        flights = table["flight_id"], table["callsign"], middle_s
        history = np.array([*map(self._model.facts.past.holds, *flights)], bool)
        return movements.take(np.flatnonzero(~history))
