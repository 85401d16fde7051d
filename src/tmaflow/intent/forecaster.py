"""From what the analogues say to each report's answers, with the arrivals put in order."""

import numpy as np

from tmaflow.airport.runways import Runway
from tmaflow.intent.answers import FORECAST, RunwayNames, forecasts_of
from tmaflow.intent.arrival_queue import EXPECTED, ArrivalQueue
from tmaflow.intent.belief import Belief
from tmaflow.intent.forks import Weights
from tmaflow.intent.go_arounds import GoArounds
from tmaflow.intent.inputs import Batch, InFlight
from tmaflow.intent.position import SEARCH, searches_at
from tmaflow.intent.runways import RunwayChoice, aims
from tmaflow.intent.schedule import LatestAnswers
from tmaflow.reports import ARRIVAL
from tmaflow.support.arrays import Bools, Records
from tmaflow.tracks import VX, VY, Z

_AS_FORECAST = (
    "astray",
    "flow",
    "flow_probability",
    "next_route",
    "next_probability",
    "landing_runway",
)


class Forecaster:
    """Takes a stream's batches in order. With `published` weights, those give the next route."""

    def __init__(
        self, runways: tuple[Runway, ...], runway_names: RunwayNames, published: Weights | None
    ) -> None:
        self._runway_names, self._published = runway_names, published
        self._forecasts, self._searches = LatestAnswers(FORECAST), LatestAnswers(SEARCH)
        self._runways, self._go_arounds = RunwayChoice(runways), GoArounds()
        # The first is by the times that are usual, and tells the second how busy it is.
        self._usual_queue, self.queue = ArrivalQueue(), ArrivalQueue()

    def forecast(self, batch: Batch, belief: Belief | None) -> None:
        """Fill in a `batch`'s answers, given the `belief` at those of its reports that are due."""
        rows, answers = batch.updates.rows, batch.answers
        expected = np.zeros(len(rows), EXPECTED)
        expected["time_s"], expected["flight"] = rows["time_s"], rows["leg"]
        expected["landed"], expected["ended"] = rows["landed"], batch.ended
        expected["due_s"] = np.nan
        if flying := batch.flying:
            fresh = self._fresh(batch, flying, belief) if belief else np.zeros(0, FORECAST)
            forecasts = self._forecasts.spread(rows["slot"][flying.rows], flying.due, fresh)
            for name in _AS_FORECAST:
                getattr(answers, name)[flying.rows] = forecasts[name]
            answers.route[flying.rows] = batch.model.forks.ids[flying.inputs.route]
            expected["due_s"][flying.rows] = forecasts["due_s"]
            expected["runway"][flying.rows] = forecasts["likeliest_runway"]
            self._add_positions(batch, flying, belief, forecasts["familiar"])
            if self._published is not None:
                _add_published(batch, flying, self._published)
        answers.landing_s[:], answers.landing_order[:] = self.queue.sequence(expected)

    def _add_positions(
        self, batch: Batch, flying: InFlight, belief: Belief | None, familiar: Bools
    ) -> None:
        """Those that are not `familiar` keep their dead reckoning."""
        inputs, fresh = flying.inputs, np.zeros(0, SEARCH)
        if belief:
            fresh = searches_at(inputs.now.take(np.flatnonzero(flying.due)), belief.summaries)
        searches = self._searches.spread(batch.updates.rows["slot"][flying.rows], flying.due, fresh)
        gates = inputs.gates.expected.take(inputs.gate_row, 0)
        ahead = batch.model.parameters.position.predict(inputs.now, gates, inputs.beliefs, searches)
        for answer, found in zip(
            (batch.answers.positions_m, batch.answers.radii_m), ahead, strict=True
        ):
            answer[flying.rows[familiar]] = found.compress(familiar, 0)

    def _fresh(self, batch: Batch, flying: InFlight, belief: Belief) -> Records:
        """Return a `FORECAST` for each report at which analogues were searched for."""
        model, inputs, due = batch.model, flying.inputs, np.flatnonzero(flying.due)
        updates, forecasts, now = batch.updates, forecasts_of(belief), inputs.now.take(due)
        likeliest = model.forks.likeliest(inputs.route[due], belief.branches)
        forecasts["next_route"], forecasts["next_probability"] = likeliest
        if not len(arrivals := np.flatnonzero(now.movement == ARRIVAL)):
            return forecasts

        now, rows = now.take(arrivals), updates.rows.take(flying.rows[due[arrivals]])
        votes = belief.runways[arrivals] * belief.familiar[arrivals, None]
        in_use, numbers = updates.in_use[ARRIVAL], self._runway_names.numbers
        named, forecasts["likeliest_runway"][arrivals] = self._runways.name(
            rows, votes, model.library.runways.names, in_use
        )
        last_used = numbers([each.direction for each in in_use])[rows["in_use"][:, ARRIVAL]]
        named = np.where(named >= 0, numbers(self._runways.names)[named], last_used)
        forecasts["landing_runway"][arrivals] = named

        landing, usual = model.parameters.landing, model.library.runway_flights[ARRIVAL]
        aim = aims(model.facts.runways, usual, inputs.beliefs, now.runway, rows["runway"])
        to_go_s = landing.predict(self._usual_queue, now, aim, model.facts.radius_m)
        to_go_s = self._go_arounds.delayed(rows, to_go_s, landing.circuit_s)
        forecasts["due_s"][arrivals] = now.time_s[:, None] + to_go_s
        return forecasts


def _add_published(batch: Batch, flying: InFlight, weights: Weights) -> None:
    """The published inference of the next route needs no analogues, so every report has it."""
    forks, route, states = batch.model.forks, flying.inputs.route, flying.inputs.now.states
    course = np.arctan2(states[:, VX], states[:, VY], dtype=float)
    keys = flying.keys[flying.inputs.gate_row]
    logs = forks.log_probabilities(route, keys, states[:, :Z], course)
    likeliest = forks.likeliest(route, forks.published(route, logs, weights))
    answers = batch.answers
    answers.next_route[flying.rows], answers.next_probability[flying.rows] = likeliest
