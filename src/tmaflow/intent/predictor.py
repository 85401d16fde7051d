"""Answers for a stream of reports. A file and a live feed both come this way."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.intent.answers import Answers, add_belief, as_table, by_dead_reckoning
from tmaflow.intent.attributes import attributes_of, level_keys, tags
from tmaflow.intent.belief import Belief, Question, believe
from tmaflow.intent.explain import Latest, WaysOn, ways_on
from tmaflow.intent.forks import PUBLISHED, Weights
from tmaflow.intent.knowledge import Knowledge
from tmaflow.intent.landing import Landings
from tmaflow.intent.learning import Learner
from tmaflow.intent.recent import RecentTraffic
from tmaflow.intent.runways import RunwayBelief, aims
from tmaflow.intent.sightings import OTHER, RunwayNames, Sightings
from tmaflow.intent.states import AIRLINE, FLIGHTS_AT_ONCE, Histories, Situation
from tmaflow.reports import complete
from tmaflow.routes.tree import ARRIVAL, new_cursors
from tmaflow.sources.attributes import apply_attributes
from tmaflow.sources.streams import made_ahead
from tmaflow.support.arrays import Ints
from tmaflow.support.progress import tell
from tmaflow.tracking.runway_use import RunwayChange
from tmaflow.tracking.tracker import Tracked, Tracker
from tmaflow.tracking.tracks import VX, VY, VZ, Z

METHODS = ("auto", *PUBLISHED)

_BATCH = 1 << 15
_LIKELY_RUNWAY = 0.5  # with less of the vote than this, only the direction in use is named


_Ahead = Callable[[Iterator[Any]], Iterator[Any]]  # `made_ahead`, or `iter` for no thread


class _Part(NamedTuple):
    """Some reports on their way to being answered."""

    reports: pl.DataFrame  # their batch
    seen: Sightings  # those inside the radius
    rows: Ints  # of those, the ones that may be arriving or departing
    flying: Sightings  # this and the next two have a row for each of `rows`
    asked: Question | None
    keys: Ints
    runways: Ints  # the library's, as positions in `RunwayNames`
    left: list[int]  # the slots of aircraft that are outside by the end


class Predictor:
    """Takes reports in time order, and answers the same however they are cut into batches.

    Args:
        known: What the model knows.
        learn: Whether to change the model, by learning each flight once it has ended.
        attributes: A table from `read_attributes`, to fill in what the reports lack.
        method: How the next route is inferred: one of `METHODS`, or weights of one's own.
    """

    def __init__(
        self,
        known: Knowledge,
        learn: bool = False,
        attributes: pl.DataFrame | None = None,
        method: str | Weights = "auto",
    ) -> None:
        if isinstance(method, str) and method not in METHODS:
            raise InputError(f"{method!r} is not a method. Choose from {', '.join(METHODS)}.")
        self._known, self._attributes, facts = known, attributes, known.facts
        self._weights = PUBLISHED.get(method) if isinstance(method, str) else method
        self._tracker = Tracker(facts.airport, facts.radius_m, facts.runways)
        self._names = RunwayNames()
        self._histories = Histories(facts.airport.elevation_m)
        self._recent = RecentTraffic(2 * _BATCH)  # one batch is added while the last is searched
        self._runways = RunwayBelief()
        self._landings = Landings(facts.radius_m)
        self._cursors, self._following = (
            new_cursors(FLIGHTS_AT_ONCE),
            np.zeros(FLIGHTS_AT_ONCE, int),
        )
        self._learner = Learner(known, self._tracker) if learn else None
        self._learned_before = facts.past
        self._outside = self._known_flights = 0
        self._latest: dict[int, Latest] = {}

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
        """Return the direction last seen in use by arrivals and by departures."""
        return self._tracker.in_use()

    def take_runway_changes(self) -> list[RunwayChange]:
        """Return the changes of runway since the last call."""
        changes, self._tracker.changes = self._tracker.changes, []
        return changes

    def ways_on(self, flight_id: str) -> WaysOn | None:
        """Return what is believed of a flight and why, or None if it is not flying in the area."""
        own = [latest for latest in self._latest.values() if latest.flight_id == flight_id]
        if not own:
            return None
        latest = max(own, key=lambda each: each.seen.time_s[each.row])
        return ways_on(self._known, latest, self._names)

    def finish(self) -> None:
        """End the stream, and learn the complete flights that were still waiting."""
        if self._learner:
            self._learner.catch_up(np.inf)

    def answer(self, reports: pl.DataFrame) -> pl.DataFrame:
        """Return a row for each usable one of the next `reports` that is inside the radius."""
        # Threads would only delay a live feed's few reports.
        return pl.concat(self._tables([reports], made_ahead if len(reports) > _BATCH else iter))

    def answer_each(self, pieces: Iterable[pl.DataFrame]) -> Generator[pl.DataFrame]:
        """Yield, in parts, what `answer` would give for the `pieces`, working ahead meanwhile."""
        yield from self._tables(pieces, made_ahead)

    def _tables(self, pieces: Iterable[pl.DataFrame], ahead: _Ahead) -> Iterator[pl.DataFrame]:
        followed = ahead((batch, self._tracker.update(batch)) for batch in self._batches(pieces))
        if self._learner:
            ahead = iter  # a lesson changes what the other steps read
        parts = ahead(part for each in followed for part in self._parts(*each))
        for part, belief in ahead((p, p.asked and believe(self._known, p.asked)) for p in parts):
            said = self._answers(part, belief)
            self._remember(part, said)
            yield as_table(self._known, part.reports, part.seen, said, self._names)

    def _batches(self, pieces: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for reports in pieces:
            if self._attributes is not None:
                reports = apply_attributes(complete(reports), self._attributes)
            elif "altitude" not in reports:
                reports = complete(reports)
            for start in range(0, max(len(reports), 1), _BATCH):
                yield reports.slice(start, _BATCH)

    def _parts(self, reports: pl.DataFrame, tracked: Tracked) -> Iterator[_Part]:
        """Yield a batch whole or, while learning, cut wherever a lesson is held."""
        seen = Sightings.of(self._tracker, tracked, self._names)
        if self._learner:
            self._learner.recorder.note(tracked)
        self._outside += int((~seen.inside).sum())
        last, start, count = _last_rows(seen.slot), 0, len(seen.rows)
        left = seen.slot[last[~seen.inside[last]]].tolist()
        while True:
            stop = count
            if self._learner and count:
                self._learner.catch_up(float(seen.clock_s[start]))
                stop = int(seen.clock_s.searchsorted(self._learner.due_s))
            inside = seen.take(start + np.flatnonzero(seen.inside[start:stop]))
            rows = np.flatnonzero(inside.movement < OTHER)
            flying = inside.take(rows)
            asked, keys = self._question(flying) if len(rows) else (None, rows)
            named = self._names.numbers(self._known.library.runways.names)
            yield _Part(reports, inside, rows, flying, asked, keys, named, left * (stop == count))
            if (start := stop) == count:
                return

    def _answers(self, part: _Part, belief: Belief | None) -> Answers:
        said, rows, asked = by_dead_reckoning(self._known, part.seen), part.rows, part.asked
        if asked and belief:
            add_belief(said, rows, belief)
            # What the tracker cannot place is the airport's only if past flights flew that way.
            ours = part.flying.sure | belief.familiar
            said.movement[rows[~ours]] = OTHER
            on_route = asked._replace(route=np.where(ours, asked.route, -1))
            self._add_routes(said, rows, on_route, part.keys, belief)
            self._add_landings(said, part, asked, belief)
        return said

    def _question(self, seen: Sightings) -> tuple[Question, Ints]:
        """Add all that the stream has shown to reports in flight. Also return their attributes."""
        library, tree = self._known.library, self._known.facts.tree
        cases, told = np.unique(seen.description * 2 + seen.movement, return_inverse=True)
        described, movements = [seen.described[k] for k in (cases // 2).tolist()], cases % 2
        keys = level_keys(attributes_of(described), movements, self._known.facts.airport)
        states, kept = self._histories.extend(seen.slot, seen.flight, seen.time_s, seen.motion)
        states[:, AIRLINE:] = tags(keys)[told]
        chains, points = self._recent.add(seen.slot, seen.flight, seen.time_s, states, kept)
        beliefs, runway = self._runways.follow(
            seen.time_s, seen.flight, seen.movement, seen.course_deg
        )
        now = Situation(seen.time_s, seen.flight, seen.movement, states, runway, chains, points)

        cursor = seen.flight % FLIGHTS_AT_ONCE
        fresh = np.flatnonzero(self._following[cursor] != seen.flight)
        self._cursors[cursor[fresh]], self._following[cursor] = 0, seen.flight
        self._count_known(seen, fresh)
        route = tree.follow(self._cursors, cursor, seen.time_s, states[:, : VZ + 1], seen.movement)
        gates, row = library.gate_counts.of(keys, movements), self._known.forks.routes.rows(route)
        return Question(now, self._recent, beliefs, gates, told, row.astype(np.int64)), keys[told]

    def _count_known(self, seen: Sightings, fresh: Ints) -> None:
        if len(fresh) and len(self._learned_before):
            first = fresh[np.unique(seen.flight[fresh], return_index=True)[1]]
            for said, time_s in zip(seen.descriptions(first), seen.time_s[first], strict=True):
                held = self._learned_before.holds(said.flight_id, said.callsign, time_s)
                self._known_flights += held

    def _add_routes(
        self, said: Answers, rows: Ints, asked: Question, keys: Ints, belief: Belief
    ) -> None:
        forks, states, branches = self._known.forks, asked.now.states, belief.branches
        row = np.where(forks.movement[asked.route] == asked.now.movement, asked.route, -1)
        if self._weights is not None:
            course = np.arctan2(states[:, VX], states[:, VY], dtype=float)
            logs = forks.log_probabilities(row, keys, states[:, :Z], course)
            branches = forks.published(row, logs, self._weights)
        said.route[rows] = forks.ids[row]
        said.next_route[rows], said.next_probability[rows] = forks.likeliest(row, branches)

    def _add_landings(self, said: Answers, part: _Part, asked: Question, belief: Belief) -> None:
        rows, seen = part.rows, part.flying
        at = np.flatnonzero(said.movement[rows] == ARRIVAL)
        if not len(at):
            return
        library, now, votes = self._known.library, asked.now.take(at), belief.runways[at]
        likely = belief.familiar[at] & (votes.sum(axis=1) > _LIKELY_RUNWAY)
        voted = part.runways[np.pad(votes, ((0, 0), (0, 1))).argmax(axis=1)]
        choices = seen.lettered[at], likely, seen.runway[at] >= 0
        runway = np.select(choices, [seen.runway[at], voted, seen.runway[at]], seen.in_use[at])
        usual = library.runway_flights[ARRIVAL]
        aim = aims(self._known.facts.runways, usual, asked.beliefs, now.runway, seen.own_end[at])
        foretold = self._landings.foretell(self._known.skill.landing, now, aim, runway)
        said.landing_s[rows[at]], said.landing_order[rows[at]] = foretold
        said.landing_runway[rows[at]] = runway

    def _remember(self, part: _Part, said: Answers) -> None:
        """Keep each aircraft's latest report for `ways_on`."""
        seen, rows, asked = part.seen, part.rows, part.asked
        last = _last_rows(seen.slot)
        flying = np.isin(last, rows)
        for slot in seen.slot[last[~flying]].tolist():
            self._latest.pop(slot, None)
        if asked is not None:
            last, at = last[flying], rows.searchsorted(last[flying])
            asked = asked.take(at)
            seen, said = seen.take(last), Answers._make(column[last] for column in said)
            for row, (slot, each) in enumerate(
                zip(seen.slot.tolist(), seen.description, strict=True)
            ):
                self._latest[slot] = Latest(
                    str(seen.described[each].flight_id), row, seen, asked, said
                )
        for slot in part.left:
            self._latest.pop(slot, None)


def _last_rows(slot: Ints) -> Ints:
    """Return the last row of each slot."""
    return np.asarray(len(slot) - 1 - np.unique(slot[::-1], return_index=True)[1])
