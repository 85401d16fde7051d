"""Learning from flights as they end, after all their reports have been answered."""

from dataclasses import replace

import numpy as np

from tmaflow.flights.finalise import finalise
from tmaflow.flights.legs import repair_legs
from tmaflow.flights.points import MARGIN_M
from tmaflow.flights.recorder import Recorder
from tmaflow.flows.baseline import KnownFlows
from tmaflow.intent.neighbours import OtherTraffic
from tmaflow.intent.position import FEWEST_FLIGHTS
from tmaflow.intent.training import FittedModel
from tmaflow.settings import Settings
from tmaflow.tracking.legs import LONGEST_HOLE_S
from tmaflow.tracking.updates import TrackUpdates
from tmaflow.tracks import Z

# Learning goes by the traffic's clock, so that how reports are batched makes no difference. Each
# round has a cost, and the more flights a model has, the less it misses the latest.
_ROUND_S, _LONGEST_WAIT, _FLIGHTS_A_WAIT = 600.0, 36, 50
# The model is laid out again once this share of it is new; recent traffic bridges the wait.
_NEW_SHARE = 1 / 4


class Learner:
    """Adds the flights of one stream to a `model`, in place."""

    def __init__(self, model: FittedModel) -> None:
        self._model, self._recorder = model, Recorder(LONGEST_HOLE_S)
        self.due_s, self.flights, self._waiting = 0.0, 0, 0

    def add(self, updates: TrackUpdates) -> None:
        """Take each batch that the stream's tracker gives."""
        rows = updates.rows
        far = np.hypot(*rows["state"][:, :Z].T) > self._model.facts.radius_m + MARGIN_M
        self._recorder.add(updates._replace(rows=rows.compress(~far)))

    def catch_up(self, clock_s: float) -> None:
        """Learn, if a round is due by this time."""
        if clock_s < self.due_s:
            return
        model, facts = self._model, self._model.facts
        self.learn(now_s := float(np.floor(clock_s / _ROUND_S)) * _ROUND_S)
        self.due_s = now_s + _ROUND_S * min(1 + len(facts.past) // _FLIGHTS_A_WAIT, _LONGEST_WAIT)
        if self._waiting > _NEW_SHARE * len(model.library.past):
            doubled = facts.past.with_tracks >= max(2 * model.parameters.flights, FEWEST_FLIGHTS)
            new, self._waiting = FittedModel.of(facts, None if doubled else model.parameters), 0
            vars(model).update(vars(new))

    def learn(self, clock_s: float) -> None:
        """Add to the facts the flights that had ended by this time; at infinity, all."""
        facts, finished = self._model.facts, self._recorder.take(clock_s)
        if not finished.rows["flown"].any():
            return
        settings = Settings(facts.radius_m)
        legs = repair_legs(finished, facts.airport.elevation_m, settings.repair)
        recorded = finalise([legs], facts.airport, settings, facts.runways, infer=False)
        facts.others += OtherTraffic.of(recorded)
        if len(new := facts.unknown(recorded.movements)):
            flows = facts.flows
            if (flows.airport.code, flows.radius_m) != (facts.airport.code, facts.radius_m):
                flows = KnownFlows.empty(facts.airport, facts.radius_m)  # a stray flows.npz
            facts.remember(replace(new, table=new.table.with_columns(flows.flows_of(new))))
            facts.learned_since_mine += len(new)
            self.flights, self._waiting = self.flights + len(new), self._waiting + len(new)
