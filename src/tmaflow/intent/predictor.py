"""Answers for a stream of reports. A file and a live feed both come this way."""

from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.intent.answers import (
    FORECAST,
    Answers,
    RunwayNames,
    add_forecasts,
    as_table,
    by_dead_reckoning,
    forecasts_of,
)
from tmaflow.intent.arrival_queue import EXPECTED, ArrivalQueue
from tmaflow.intent.attributes import attributes_of, level_keys, tags
from tmaflow.intent.belief import Belief, ForecastInputs, predict_belief
from tmaflow.intent.explain import LatestReport, WaysOn, ways_on
from tmaflow.intent.forks import PUBLISHED, Weights
from tmaflow.intent.go_arounds import GoArounds
from tmaflow.intent.learning import Learner
from tmaflow.intent.movement import OTHER, MovementTracker
from tmaflow.intent.recent import BATCH, RecentTraffic
from tmaflow.intent.runways import RunwayChoice, aims, runway_beliefs
from tmaflow.intent.schedule import Schedule
from tmaflow.intent.states import AIRLINE, Histories, Situation
from tmaflow.intent.training import FittedModel
from tmaflow.reports import ARRIVAL, complete
from tmaflow.routes.rules import new_cursors
from tmaflow.runways.assign import Certainty
from tmaflow.runways.in_use import RunwayChange
from tmaflow.sources.attributes import apply_attributes
from tmaflow.support.arrays import Bools, Ints, Records
from tmaflow.support.compass import bearings_deg
from tmaflow.support.progress import tell
from tmaflow.support.threads import prefetch
from tmaflow.tracking.plots import Label
from tmaflow.tracking.tracker import Tracker
from tmaflow.tracking.updates import EventKind, Fix, Phase, TrackUpdates
from tmaflow.tracks import VX, VY, VZ, Z

METHODS = ("auto", *PUBLISHED)

_LOOPING = 1.5  # radii, within which an arrival that leaves the area keeps its place in the order
_REMEMBERED = 1000  # arrivals, and batches of their events


class Landing(NamedTuple):
    """A landing, or a go-around, as the tracker told it. The time is that of the threshold or of
    the lowest point. A landing is not `seen` if the aircraft fell silent on final."""

    kind: EventKind
    time_s: float
    flight_id: str
    callsign: str | None
    runway: str | None
    seen: bool


class _Part(NamedTuple):
    """Some reports on their way to being answered."""

    reports: pl.DataFrame  # their batch
    updates: TrackUpdates  # with the pressure taken out of `state`
    inside: Bools  # the others are of arrivals, which are forecast but not answered
    ended: Ints  # as in `MOVEMENT`
    answers: Answers
    flying: Ints  # the arrivals and departures. The next three have a row for each
    inputs: ForecastInputs | None
    keys: Ints
    due: Bools  # whether analogues are searched for
    left: list[int]  # the slots of aircraft that are no longer followed by the end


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
        self._movements, self._schedule = (
            MovementTracker(facts.airport.elevation_m),
            Schedule(FORECAST),
        )
        self._runways, self._go_arounds = RunwayChoice(facts.runways), GoArounds()
        self._usual_queue, self._queue = ArrivalQueue(), ArrivalQueue()
        # By a leg's number. Far more than ever begin while one is still in the area.
        self._cursors, self._following = new_cursors(BATCH), np.zeros(BATCH, int)
        self._learner = Learner(model) if learn else None
        self._learned_before = facts.past
        self._outside = self._known_flights = 0
        self._latest: dict[int, LatestReport] = {}
        self._arrivals: dict[int, Label] = {}  # by leg: the latest, who may yet land
        self._events: deque[Records] = deque(maxlen=_REMEMBERED)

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

    def take_landings(self) -> list[Landing]:
        """Return the landings and go-arounds since the last call."""
        ends, landings = self.model.facts.runways, []
        for event in (each for _ in range(len(self._events)) for each in self._events.popleft()):
            if who := self._arrivals.get(int(event["leg"])):
                end = ends[event["runway"]] if event["runway"] >= 0 else None
                runway = end and (
                    end.name if event["certainty"] == Certainty.LETTER else end.direction
                )
                kind, time_s, seen = (
                    EventKind(event["kind"]),
                    float(event["time_s"]),
                    bool(event["seen"]),
                )
                landings.append(
                    Landing(kind, time_s, str(who.flight_id), who.callsign, runway, seen)
                )
        return landings

    def landing_order(self) -> dict[str, float]:
        """Return each arrival's id and landing time, in the order that an answer would give now."""
        order = self._queue.order(self.clock_s or 0.0)
        return {str(self._arrivals[leg].flight_id): time_s for leg, time_s in order}

    def looping_outside(self) -> set[str]:
        """Return the ids of the arrivals whose latest report is beyond the radius."""
        places = ((f.flight_id, f.updates.rows["reported"][f.row]) for f in self._latest.values())
        return {who for who, at in places if np.hypot(*at[:Z]) > self._tracker.radius_m}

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
        believed = ahead((part, self._believe(part)) for part in parts)
        for part, belief in believed:
            self._add_forecasts(part, belief)
            self._remember(part)
            updates, answers = part.updates, part.answers
            if not part.inside.all():
                updates = updates._replace(rows=updates.rows.compress(part.inside))
                answers = Answers._make(column.compress(part.inside, 0) for column in answers)
            yield as_table(self.model, part.reports, updates, answers, list(self._names))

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
        kinds, radius_m = updates.events["kind"], self._tracker.radius_m
        self._events.append(updates.events[kinds >= EventKind.WENT_AROUND])
        rows, usable = updates.rows, np.flatnonzero(updates.rows["fix"] >= Fix.STALE)
        reported_m, state_m = (np.hypot(*rows[at][:, :Z].T)[usable] for at in ("reported", "state"))
        # After a false first position, the track is far away for a while, and nothing can be said.
        range_m = np.maximum(reported_m, state_m / _LOOPING)
        self._outside += int((~(range_m <= radius_m)).sum())
        slot, clock_s, start = rows["slot"][usable], rows["clock_s"][usable], 0
        last, near = _last_rows(slot), range_m <= _LOOPING * radius_m
        left = slot[last[~near[last]]].tolist()
        while True:
            stop = len(usable)
            if self._learner and stop:
                self._learner.catch_up(float(clock_s[start]))
                stop = int(clock_s.searchsorted(self._learner.due_s))
            chosen = start + np.flatnonzero(near[start:stop])
            own, inside = rows.take(usable[chosen]), range_m[chosen] <= radius_m
            gone = left * (stop == len(usable))
            yield self._part(reports, updates._replace(rows=own), inside, gone)
            if (start := stop) == len(usable):
                return

    def _part(
        self, reports: pl.DataFrame, updates: TrackUpdates, inside: Bools, left: list[int]
    ) -> _Part:
        """Tell each update's movement, and gather the inputs of the airport's own flights."""
        updates.rows["state"][:, Z] -= updates.rows["pressure_m"]  # as it is in past flights
        movements = self._movements.update(self.model.traffic, updates, inside)
        wanted = inside | (movements["movement"] == ARRIVAL) | (movements["ended"] > 0)
        if not wanted.all():
            last = _last_rows(updates.rows["slot"])
            left = left + updates.rows["slot"][last[~wanted[last]]].tolist()
            updates = updates._replace(rows=updates.rows.compress(wanted))
            movements, inside = movements.compress(wanted), inside[wanted]
        answers = by_dead_reckoning(self.model, updates, movements, self._names)
        flying = np.flatnonzero(answers.movement < OTHER)
        inputs, keys, due = None, np.zeros(0, int), np.zeros(0, bool)
        if len(flying):
            inputs, keys, due = self._inputs(updates, flying, answers)
        ended = movements["ended"]
        return _Part(reports, updates, inside, ended, answers, flying, inputs, keys, due, left)

    def _inputs(
        self, updates: TrackUpdates, flying: Ints, answers: Answers
    ) -> tuple[ForecastInputs, Ints, Bools]:
        """Add all that the stream has shown to reports in flight.

        Also return their attributes, and at which of them to search for analogues.
        """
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
        route = model.forks.routes.rows(route)
        route[model.forks.movement[route] != movement] = -1
        said = keys.view(np.int64).sum(axis=1)[case]
        final = rows["runway"], rows["certainty"], rows["landed"], rows["went_around"]
        due = self._schedule.due(rows, movement, route, said, *final, len(model.library.past))
        gates = model.library.gate_model.predict(keys, cases % 2)
        return ForecastInputs(now, self._recent, beliefs, gates, case, route), keys, due

    def _believe(self, part: _Part) -> Belief | None:
        if part.inputs is None or not part.due.any():
            return None
        return predict_belief(self.model, part.inputs.take(np.flatnonzero(part.due)))

    def _add_forecasts(self, part: _Part, belief: Belief | None) -> None:
        """Answer each flying report from its flight's latest search, and queue the arrivals."""
        rows, answers, flying, inputs = part.updates.rows, part.answers, part.flying, part.inputs
        expected = np.zeros(len(rows), EXPECTED)
        expected["time_s"], expected["flight"] = rows["time_s"], rows["leg"]
        expected["landed"], expected["ended"], expected["due_s"] = (
            rows["landed"],
            part.ended,
            np.nan,
        )
        if inputs:
            fresh = self._forecasts(part, inputs, belief) if belief else np.zeros(0, FORECAST)
            forecasts = self._schedule.spread(rows["slot"][flying], part.due, fresh)
            add_forecasts(answers, flying, inputs.now, forecasts)
            answers.route[flying] = self.model.forks.ids[inputs.route]
            expected["due_s"][flying] = forecasts["due_s"]
            expected["runway"][flying] = forecasts["likeliest_runway"]
            if self._weights is not None:
                self._add_published(part, inputs, self._weights)
        answers.landing_s[:], answers.landing_order[:] = self._queue.sequence(expected)

    def _add_published(self, part: _Part, inputs: ForecastInputs, weights: Weights) -> None:
        """The published inference of the next route needs no analogues, so every report has it."""
        forks, states, route = self.model.forks, inputs.now.states, inputs.route
        course = np.arctan2(states[:, VX], states[:, VY], dtype=float)
        logs = forks.log_probabilities(route, part.keys[inputs.told], states[:, :Z], course)
        likeliest = forks.likeliest(route, forks.published(route, logs, weights))
        part.answers.next_route[part.flying], part.answers.next_probability[part.flying] = likeliest

    def _forecasts(self, part: _Part, inputs: ForecastInputs, belief: Belief) -> Records:
        """Return a `FORECAST` for each report at which analogues were searched for."""
        model, numbers, due = self.model, self._names.numbers, np.flatnonzero(part.due)
        forecasts = forecasts_of(belief, now := inputs.now.take(due))
        likeliest = model.forks.likeliest(inputs.route[due], belief.branches)
        forecasts["next_route"], forecasts["next_probability"] = likeliest
        if not len(at := np.flatnonzero(now.movement == ARRIVAL)):
            return forecasts
        now, rows = now.take(at), part.updates.rows.take(part.flying[due[at]])
        votes, in_use = belief.runways[at] * belief.familiar[at, None], part.updates.in_use[ARRIVAL]
        named, forecasts["likeliest_runway"][at] = self._runways.name(
            rows, votes, model.library.runways.names, in_use
        )
        last_used = numbers([each.direction for each in in_use])[rows["in_use"][:, ARRIVAL]]
        named = np.where(named >= 0, numbers(self._runways.names)[named], last_used)
        usual = model.library.runway_flights[ARRIVAL]
        aim = aims(model.facts.runways, usual, inputs.beliefs, now.runway, rows["runway"])
        landing = model.parameters.landing
        to_go_s = landing.predict(self._usual_queue, now, aim, model.facts.radius_m)
        to_go_s = self._go_arounds.delayed(rows, to_go_s, landing.circuit_s)
        forecasts["landing_runway"][at] = named
        forecasts["due_s"][at] = now.time_s[:, None] + to_go_s
        return forecasts

    def _remember(self, part: _Part) -> None:
        """Keep each aircraft's latest report for `ways_on`, and who each arrival is."""
        rows, descriptions, flying = part.updates.rows, part.updates.descriptions, part.flying
        slots, searched = rows["slot"], {}
        last = _last_rows(slots)
        before = {slot: self._latest.pop(slot, None) for slot in slots[last].tolist()}
        if part.inputs:
            arrivals = flying[part.inputs.now.movement == ARRIVAL]
            arrivals = arrivals[_last_rows(rows["leg"][arrivals])]
            for leg, who in rows[["leg", "description"]][arrivals].tolist():
                self._arrivals.pop(leg, None)
                self._arrivals[leg] = descriptions[who]
            due = np.flatnonzero(part.due)
            due = due[_last_rows(slots[flying[due]])]
            asked = part.inputs.now.take(due)
            searched = {slot: (asked, k) for k, slot in enumerate(slots[flying[due]].tolist())}
            last = last[np.isin(last, flying)]
            updates = part.updates._replace(rows=rows[last])
            answers = Answers._make(column[last] for column in part.answers)
            kept = updates, part.inputs.take(flying.searchsorted(last)), answers
            for row, (slot, who) in enumerate(updates.rows[["slot", "description"]].tolist()):
                earlier = was.searched if (was := before[slot]) else (kept[1].now, row)
                flight_id = str(descriptions[who].flight_id)
                self._latest[slot] = LatestReport(
                    flight_id, row, *kept, searched.get(slot, earlier)
                )
        for slot in part.left:
            self._latest.pop(slot, None)
        for leg in list(self._arrivals)[: -max(_REMEMBERED, len(rows))]:
            del self._arrivals[leg]


def _last_rows(slot: Ints) -> Ints:
    """Return the last row of each slot."""
    return np.asarray(len(slot) - 1 - np.unique(slot[::-1], return_index=True)[1])
