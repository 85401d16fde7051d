"""Answers for a stream of reports. A file and a live feed both come this way."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.intent.answers import (
    OTHER,
    Answers,
    RunwayNames,
    add_belief,
    as_table,
    by_dead_reckoning,
)
from tmaflow.intent.arrival_queue import ArrivalQueue
from tmaflow.intent.attributes import attributes_of, level_keys, tags
from tmaflow.intent.belief import Belief, ForecastInputs, predict_belief
from tmaflow.intent.explain import LatestReport, WaysOn, ways_on
from tmaflow.intent.forks import PUBLISHED, Weights
from tmaflow.intent.learning import Learner
from tmaflow.intent.recent import BATCH, RecentTraffic
from tmaflow.intent.runways import aims, runway_beliefs
from tmaflow.intent.states import AIRLINE, Histories, Situation
from tmaflow.intent.training import FittedModel
from tmaflow.reports import ARRIVAL, complete
from tmaflow.routes.rules import new_cursors
from tmaflow.runways.assign import Certainty
from tmaflow.runways.in_use import RunwayChange
from tmaflow.sources.attributes import apply_attributes
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.compass import bearings_deg
from tmaflow.support.progress import tell
from tmaflow.support.threads import prefetch
from tmaflow.tracking.tracker import Tracker
from tmaflow.tracking.updates import Fix, Phase, TrackUpdates
from tmaflow.tracks import VX, VY, VZ, Z

METHODS = ("auto", *PUBLISHED)

_LIKELY_RUNWAY = 0.5  # with less of the vote than this, only the direction in use is named


class _Part(NamedTuple):
    """Some reports on their way to being answered."""

    reports: pl.DataFrame  # their batch
    updates: TrackUpdates  # of those inside the radius, with the pressure taken out of `state`
    answers: Answers
    flying: Ints  # those that may be arriving or departing. The next two have a row for each
    inputs: ForecastInputs | None
    keys: Ints
    left: list[int]  # the slots of aircraft that are outside by the end


class Predictor:
    """Takes reports in time order, and answers the same however they are cut into batches.

    Args:
        model: What it knows.
        learn: Whether to change the model, by learning each flight once it has ended.
        attributes: A table from `read_attributes`, to fill in what the reports lack.
        method: How the next route is inferred: one of `METHODS`, or weights of one's own.
    """

    def __init__(
        self,
        model: FittedModel,
        learn: bool = False,
        attributes: pl.DataFrame | None = None,
        method: str | Weights = "auto",
    ) -> None:
        if isinstance(method, str) and method not in METHODS:
            raise InputError(f"{method!r} is not a method. Choose from {', '.join(METHODS)}.")
        self.model, self._attributes, facts = model, attributes, model.facts
        self._weights = PUBLISHED.get(method) if isinstance(method, str) else method
        self._tracker = Tracker(facts.airport, facts.radius_m, facts.runways)
        self._names = RunwayNames()
        self._histories = Histories(facts.airport.elevation_m)
        self._recent = RecentTraffic(model.parameters.recent_s)
        self._usual_queue, self._queue = ArrivalQueue(), ArrivalQueue()
        # By a leg's number. Far more than ever begin while one is still in the area.
        self._cursors, self._following = new_cursors(BATCH), np.zeros(BATCH, int)
        self._learner = Learner(model) if learn else None
        self._learned_before = facts.past
        self._outside = self._known_flights = 0
        self._latest: dict[int, LatestReport] = {}

    @property
    def skipped(self) -> Counter[str]:
        """How many reports were set aside, by reason."""
        return +self._tracker.skipped

    @property
    def clock_s(self) -> float | None:
        """The traffic's time since 1970, which no garbled report moves. None before any report."""
        return self._tracker.latest_s

    @property
    def flights_learned(self) -> int:
        """How many flights this predictor has added to the model."""
        return self._learner.flights if self._learner else 0

    @property
    def known_flights_note(self) -> str | None:
        """A warning, if the model had learned some of the very flights that it was asked about."""
        if not self._known_flights:
            return None
        return (
            f"The model has already learned {self._known_flights:,} of these flights, so its "
            "answers for them are better than it can give for new ones. To see how well it "
            "foretells, ask about other days, or run `tmaflow evaluate`."
        )

    def tell_unanswered(self) -> None:
        """Say how many reports got no answer and why, and `known_flights_note`."""
        counts = self.skipped + Counter({"outside the radius": self._outside})
        if counts:
            tell(f"Not answered: {', '.join(f'{n:,} {why}' for why, n in counts.items())}.")
        if self.known_flights_note:
            tell(self.known_flights_note)

    def runways_in_use(self) -> dict[str, str | None]:
        """Return the directions last seen in use by arrivals and by departures."""
        return {use.movement: use.now.name for use in self._tracker.in_use}

    def take_runway_changes(self) -> list[RunwayChange]:
        """Return the changes of runway since the last call."""
        waiting = (use.changes for use in self._tracker.in_use)
        return sorted(
            (each.popleft() for each in waiting for _ in range(len(each))), key=lambda c: c[:2]
        )

    def ways_on(self, flight_id: str) -> WaysOn | None:
        """Return what is believed of a flight and why, or None if it is not flying in the area."""
        own = [latest for latest in self._latest.values() if latest.flight_id == flight_id]
        if not own:
            return None
        latest = max(own, key=lambda each: each.inputs.now.time_s[each.row])
        return ways_on(self.model, latest, list(self._names))

    def finish(self) -> None:
        """End the stream, and learn the complete flights that were still waiting."""
        if self._learner:
            self._learner.learn(np.inf)

    def answer(self, reports: pl.DataFrame) -> pl.DataFrame:
        """Return a row for each usable one of the next `reports` that is inside the radius."""
        # Threads would only delay a live feed's few reports.
        return pl.concat(self._tables([reports], threaded=len(reports) > BATCH))

    def answer_each(self, pieces: Iterable[pl.DataFrame]) -> Generator[pl.DataFrame]:
        """Yield, in parts, what `answer` would give for the `pieces`, working ahead meanwhile."""
        yield from self._tables(pieces, threaded=True)

    def _tables(self, pieces: Iterable[pl.DataFrame], threaded: bool) -> Iterator[pl.DataFrame]:
        """Track, gather the inputs, consult the analogues, and answer: each a stage of its own."""
        ahead: Callable[[Iterator[Any]], Iterator[Any]] = prefetch if threaded else iter
        tracked = ahead((batch, self._tracker.update(batch)) for batch in self._batches(pieces))
        if self._learner:
            ahead = iter  # learning changes what the other stages read
        parts = ahead(part for each in tracked for part in self._parts(*each))
        beliefs = ahead((p, p.inputs and predict_belief(self.model, p.inputs)) for p in parts)
        for part, belief in beliefs:
            if part.inputs:
                self._add_forecasts(part, part.inputs, belief)
            self._remember(part)
            yield as_table(self.model, part.reports, part.updates, part.answers, list(self._names))

    def _batches(self, pieces: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for reports in pieces:
            if self._attributes is not None:
                reports = apply_attributes(complete(reports), self._attributes)
            elif "altitude" not in reports:
                reports = complete(reports)
            for start in range(0, max(len(reports), 1), BATCH):
                yield reports.slice(start, BATCH)

    def _parts(self, reports: pl.DataFrame, updates: TrackUpdates) -> Iterator[_Part]:
        """Yield a batch whole or, while learning, cut wherever the model changes."""
        if self._learner:
            self._learner.add(updates)
        rows, usable = updates.rows, np.flatnonzero(updates.rows["fix"] >= Fix.STALE)
        inside = np.hypot(*rows["reported"][:, :Z].T)[usable] <= self._tracker.radius_m
        self._outside += int((~inside).sum())
        slot, clock_s, start = rows["slot"][usable], rows["clock_s"][usable], 0
        last = _last_rows(slot)
        left = slot[last[~inside[last]]].tolist()
        while True:
            stop = len(usable)
            if self._learner and stop:
                self._learner.catch_up(float(clock_s[start]))
                stop = int(clock_s.searchsorted(self._learner.due_s))
            own = updates._replace(rows=rows.take(usable[start:stop][inside[start:stop]]))
            own.rows["state"][:, Z] -= own.rows["pressure_m"]  # as it is in past flights
            answers = by_dead_reckoning(self.model, own, self._names)
            flying = np.flatnonzero(answers.movement < OTHER)
            inputs, keys = self._inputs(own, flying, answers) if len(flying) else (None, flying)
            yield _Part(reports, own, answers, flying, inputs, keys, left * (stop == len(usable)))
            if (start := stop) == len(usable):
                return

    def _inputs(
        self, updates: TrackUpdates, flying: Ints, answers: Answers
    ) -> tuple[ForecastInputs, Ints]:
        """Add all that the stream has shown to reports in flight. Also return their attributes."""
        model, rows, movement = self.model, updates.rows.take(flying), answers.movement[flying]
        slot, leg, time_s = rows["slot"].astype(int), rows["leg"].astype(int), rows["time_s"].copy()
        cases, case = np.unique(rows["description"] * 2 + movement, return_inverse=True)
        described = [updates.descriptions[k] for k in (cases // 2).tolist()]
        keys = level_keys(attributes_of(described), cases % 2, model.facts.airport)
        states, kept = self._histories.extend(slot, leg, time_s, rows["state"])
        states[:, AIRLINE:] = tags(keys)[case]

        course_deg = np.array([*(r.course_deg for r in model.facts.runways), np.nan])[
            rows["runway"]
        ]
        uncharted = (rows["phase"] == Phase.FINAL) & (rows["runway"] < 0)
        course_deg[uncharted] = bearings_deg(states[uncharted, VX], states[uncharted, VY])
        in_use = updates.in_use[ARRIVAL], rows["in_use"][:, ARRIVAL]
        beliefs, runway = runway_beliefs(*in_use, movement, course_deg)
        now = self._recent.add(slot, Situation.of(time_s, leg, movement, states, runway), kept)

        cursor = leg % len(self._cursors)
        fresh = np.flatnonzero(self._following[cursor] != leg)
        self._cursors[cursor[fresh]], self._following[cursor] = 0, leg
        for row in fresh[np.unique(leg[fresh], return_index=True)[1]].tolist():
            who = described[case[row]]
            self._known_flights += self._learned_before.holds(
                who.flight_id, who.callsign, time_s[row]
            )
        route = model.tree.follow(self._cursors, cursor, time_s, states[:, : VZ + 1], movement)
        gates, route = (
            model.library.gate_model.predict(keys, cases % 2),
            model.forks.routes.rows(route),
        )
        return ForecastInputs(now, self._recent, beliefs, gates, case, route), keys[case]

    def _add_forecasts(self, part: _Part, inputs: ForecastInputs, belief: Belief) -> None:
        forks, answers, flying, now = self.model.forks, part.answers, part.flying, inputs.now
        add_belief(answers, flying, belief)
        # What the tracker cannot place is the airport's only if past flights flew that way.
        ours = (part.updates.rows["phase"][flying] != Phase.UNSURE) | belief.familiar
        answers.movement[flying[~ours]] = OTHER
        route = np.where(ours & (forks.movement[inputs.route] == now.movement), inputs.route, -1)
        branches = belief.branches
        if self._weights is not None:
            course = np.arctan2(now.states[:, VX], now.states[:, VY], dtype=float)
            logs = forks.log_probabilities(route, part.keys, now.states[:, :Z], course)
            branches = forks.published(route, logs, self._weights)
        answers.route[flying] = forks.ids[route]
        answers.next_route[flying], answers.next_probability[flying] = forks.likeliest(
            route, branches
        )
        if len(at := np.flatnonzero(ours & (now.movement == ARRIVAL))):
            self._add_landings(
                part, flying[at], inputs.take(at), belief.runways[at] * belief.familiar[at, None]
            )

    def _add_landings(self, part: _Part, at: Ints, inputs: ForecastInputs, votes: Floats) -> None:
        """The runway is the arrival's own, or else that of its analogues, or else that in use."""
        model, answers, now, numbers = self.model, part.answers, inputs.now, self._names.numbers
        rows, ends = part.updates.rows.take(at), model.facts.runways
        own, in_use = rows["runway"], [belief.direction for belief in part.updates.in_use[ARRIVAL]]
        voted = np.pad(votes, ((0, 0), (0, 1))).argmax(axis=1)
        sure, likely = rows["certainty"] == Certainty.LETTER, votes.sum(axis=1) > _LIKELY_RUNWAY
        choices = [
            numbers([end.name for end in ends])[own],
            numbers(model.library.runways.names)[voted],
            numbers([end.direction for end in ends])[own],
        ]
        runway = np.select(
            [sure, likely, own >= 0], choices, numbers(in_use)[rows["in_use"][:, ARRIVAL]]
        )
        aim = aims(ends, model.library.runway_flights[ARRIVAL], inputs.beliefs, now.runway, own)
        to_go_s = model.parameters.landing.predict(
            self._usual_queue, now, aim, model.facts.radius_m
        )
        answers.landing_s[at], answers.landing_order[at] = self._queue.sequence(
            now, runway, to_go_s
        )
        answers.landing_runway[at] = runway

    def _remember(self, part: _Part) -> None:
        """Keep each aircraft's latest report for `ways_on`."""
        slots = part.updates.rows["slot"]
        last = _last_rows(slots)
        for slot in slots[last].tolist():
            self._latest.pop(slot, None)
        if part.inputs:
            last = last[np.isin(last, part.flying)]
            updates = part.updates._replace(rows=part.updates.rows[last])
            answers = Answers._make(column[last] for column in part.answers)
            kept = updates, part.inputs.take(part.flying.searchsorted(last)), answers
            for row, (slot, who) in enumerate(updates.rows[["slot", "description"]].tolist()):
                self._latest[slot] = LatestReport(
                    str(updates.descriptions[who].flight_id), row, *kept
                )
        for slot in part.left:
            self._latest.pop(slot, None)


def _last_rows(slot: Ints) -> Ints:
    """Return the last row of each slot."""
    return np.asarray(len(slot) - 1 - np.unique(slot[::-1], return_index=True)[1])
