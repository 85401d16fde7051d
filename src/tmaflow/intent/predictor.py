"""Answers for a stream of reports. A file and a live feed both come this way."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.intent.answers import (
    Answers,
    RunwayNames,
    as_table,
)
from tmaflow.intent.belief import Belief, predict_belief
from tmaflow.intent.explain import WaysOn, ways_on
from tmaflow.intent.followed import FollowedFlights, Landing
from tmaflow.intent.forecaster import Forecaster
from tmaflow.intent.forks import PUBLISHED, Weights
from tmaflow.intent.inputs import Batch, InputGatherer
from tmaflow.intent.learning import Learner
from tmaflow.intent.recent import BATCH
from tmaflow.intent.training import FittedModel
from tmaflow.reports import complete
from tmaflow.runways.in_use import RunwayChange
from tmaflow.sources.attributes import apply_attributes
from tmaflow.support.arrays import last_rows
from tmaflow.support.progress import tell
from tmaflow.support.threads import prefetch
from tmaflow.tracking.tracker import Tracker
from tmaflow.tracking.updates import Fix, TrackUpdates
from tmaflow.tracks import Z

METHODS = ("auto", *PUBLISHED)

_LOOPING = 1.5  # radii, within which an arrival that leaves the area keeps its place in the order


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
        published = PUBLISHED.get(method) if isinstance(method, str) else method
        self._runway_names, self._outside = RunwayNames(), 0
        self._tracker = Tracker(facts.airport, facts.radius_m, facts.runways)
        self._gatherer = InputGatherer(model, self._runway_names)
        self._forecaster = Forecaster(facts.runways, self._runway_names, published)
        self._followed = FollowedFlights()
        self._learner = Learner(model) if learn else None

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
        if not (known := self._gatherer.known_flights):
            return None
        return (
            f"The model has already learned {known:,} of these flights, so its "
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
        return self._followed.take_landings(self.model.facts.runways)

    def landing_order(self) -> dict[str, float]:
        """Return each arrival's id and landing time, in the order that an answer would give now."""
        order = self._forecaster.queue.order(self.clock_s or 0.0)
        return {str(self._followed.arrivals[leg].flight_id): time_s for leg, time_s in order}

    def looping_outside(self) -> set[str]:
        """Return the ids of the arrivals whose latest report is beyond the radius."""
        return self._followed.beyond(self.model.facts.radius_m)

    def ways_on(self, flight_id: str) -> WaysOn | None:
        """Return what is believed of a flight and why, or None if it is not flying in the area."""
        latest = self._followed.latest(flight_id)
        return latest and ways_on(self.model, latest, list(self._runway_names))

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
        tracked = ahead((each, self._tracker.update(each)) for each in self._slices(pieces))
        batches = ahead((each, batch) for each, rows in tracked for batch in self._batches(rows))
        believed = ahead((each, batch, self._belief(batch)) for each, batch in batches)
        for reports, batch, belief in believed:
            self._forecaster.forecast(batch, belief)
            self._followed.add(batch)
            updates, answers = batch.updates, batch.answers
            if not batch.inside.all():
                updates = updates._replace(rows=updates.rows.compress(batch.inside))
                answers = Answers._make(column.compress(batch.inside, 0) for column in answers)
            yield as_table(batch.model, reports, updates, answers, list(self._runway_names))

    def _slices(self, pieces: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for reports in pieces:
            if self._attributes is not None:
                reports = apply_attributes(complete(reports), self._attributes)
            elif "altitude" not in reports:
                reports = complete(reports)
            for start in range(0, max(len(reports), 1), BATCH):
                yield reports.slice(start, BATCH)

    def _batches(self, updates: TrackUpdates) -> Iterator[Batch]:
        """Yield the `updates` near the airport: whole or, while learning, cut where it learns."""
        if self._learner:
            self._learner.add(updates)
        self._followed.add_events(updates.events)
        rows, usable = updates.rows, np.flatnonzero(updates.rows["fix"] >= Fix.STALE)
        reported_m, state_m = (np.hypot(*rows[at][:, :Z].T)[usable] for at in ("reported", "state"))
        # After a false first position, the track is far away for a while, and nothing can be said.
        range_m, radius_m = np.maximum(reported_m, state_m / _LOOPING), self.model.facts.radius_m
        self._outside += int((~(range_m <= radius_m)).sum())
        slot, clock_s, start = rows["slot"][usable], rows["clock_s"][usable], 0
        last, near = last_rows(slot), range_m <= _LOOPING * radius_m
        left = slot[last[~near[last]]].tolist()
        while True:
            stop = len(usable)
            if self._learner and stop:
                self._learner.catch_up(float(clock_s[start]))
                stop = int(clock_s.searchsorted(self._learner.due_s))
            chosen = start + np.flatnonzero(near[start:stop])
            some, inside = rows.take(usable[chosen]), range_m[chosen] <= radius_m
            gone = left if stop == len(usable) else []
            yield self._gatherer.gather(updates._replace(rows=some), inside, gone)
            if (start := stop) == len(usable):
                return

    def _belief(self, batch: Batch) -> Belief | None:
        if batch.flying is None or not batch.flying.due.any():
            return None
        due = np.flatnonzero(batch.flying.due)
        return predict_belief(batch.model, batch.flying.inputs.take(due))
