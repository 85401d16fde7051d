"""Answers for a stream of reports. A file and a live feed both come this way."""

from collections import Counter
from itertools import pairwise

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.flights.tracks import VX, VY, VZ, X, Y, Z
from tmaflow.intent.answers import answer, as_table
from tmaflow.intent.attributes import level_keys, tags
from tmaflow.intent.belief import Knowledge, presumed_movement
from tmaflow.intent.explain import WaysOn, ways_on
from tmaflow.intent.forks import PUBLISHED, Weights
from tmaflow.intent.learning import LESSON_S, Learner
from tmaflow.intent.roster import Roster, last_rows
from tmaflow.intent.runway_use import MOVEMENTS, RunwayChange
from tmaflow.intent.traffic import FOREIGN, LEGS, Situation, Traffic
from tmaflow.reports import complete
from tmaflow.routes.tree import new_cursors
from tmaflow.sources.attributes import apply_attributes
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.progress import tell
from tmaflow.units import FT, FT_PER_MIN

METHODS = ("auto", *PUBLISHED)

# A chunk cannot make enough points to overwrite recent traffic that its first report still needs.
_CHUNK, _RING = 8192, 1 << 18
_BATCH = 16 * _CHUNK
_SHOWN = ["timestamp", "latitude", "longitude", "altitude"]


class Predictor:
    """Takes reports in time order, and answers the same however they are cut into batches.

    With `learn`, it changes the model that it came from: flights are learned once they have ended.
    `method` chooses how the next route is inferred: one of `METHODS`, or weights of one's own.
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
        self._known, self._attributes = known, attributes
        self._weights = PUBLISHED.get(method) if isinstance(method, str) else method
        self._roster = Roster()
        self._traffic = Traffic(known.airport, known.radius_m, known.directions, _RING)
        self._cursors = new_cursors(LEGS)
        self._learner = Learner(known, self._traffic) if learn else None
        self._lessons = self._legs = self._outside = 0
        self._latest: dict[int, tuple[Situation, Ints, int]] = {}

    @property
    def skipped(self) -> Counter[str]:
        """How many reports were set aside, by reason."""
        return +self._roster.skipped

    @property
    def flights_learned(self) -> int:
        return self._learner.flights if self._learner else 0

    def tell_unanswered(self) -> None:
        """Say how many reports got no answer, and why."""
        counts = self.skipped + Counter({"outside the radius": self._outside})
        if counts:
            tell(f"Not answered: {', '.join(f'{n:,} {why}' for why, n in counts.items())}.")

    def runways_in_use(self) -> dict[str, str | None]:
        """Return the direction last seen in use by arrivals and by departures."""
        return {name: self._traffic.runway_use.in_use[m] for m, name in MOVEMENTS.items()}

    def take_runway_changes(self) -> list[RunwayChange]:
        """Return the changes of runway since the last call."""
        changes, self._traffic.runway_use.changes = self._traffic.runway_use.changes, []
        return changes

    def ways_on(self, flight_id: str) -> WaysOn | None:
        """Return what is believed of a flight and why, or None if it is not flying in the area."""
        slot = self._roster.slot_of(flight_id)
        if slot is None or slot not in self._latest:
            return None
        now, routes, row = self._latest[slot]
        description = self._roster.described[slot]
        now = now.take(np.array([row]))
        return ways_on(self._known, self._traffic.trails, now, description, int(routes[row]))

    def finish(self) -> None:
        """End the stream, and learn the complete flights that were still waiting."""
        if self._learner:
            self._learner.lesson(np.inf)

    def answer(self, reports: pl.DataFrame) -> pl.DataFrame:
        """Return a row for each usable report inside the radius."""
        if self._attributes is not None:
            reports = apply_attributes(complete(reports), self._attributes)
        elif "altitude" not in reports:
            reports = complete(reports)
        starts = range(0, max(len(reports), 1), _BATCH)
        return pl.concat([self._answer_batch(reports.slice(start, _BATCH)) for start in starts])

    def _answer_batch(self, reports: pl.DataFrame) -> pl.DataFrame:
        known, traffic, batch = self._known, self._traffic, self._roster.admit(reports)
        keys = level_keys((d.attributes for d in batch.descriptions), known.airport)
        reported, tagged = self._in_plane(batch.measured), tags(keys)
        inside = np.hypot(reported[:, X], reported[:, Y]) <= known.radius_m
        self._outside += len(inside) - int(inside.sum())

        lessons = (batch.clock_s // LESSON_S).astype(np.int64) * (self._learner is not None)
        due = np.flatnonzero(np.diff(lessons, prepend=self._lessons))
        cuts = np.union1d(np.arange(0, max(len(inside), 1), _CHUNK), due)
        parts = []
        for start, stop in pairwise([*cuts.tolist(), len(inside)]):
            if self._learner and stop > start and lessons[start] != self._lessons:
                self._lessons = int(lessons[start])
                self._learner.lesson(self._lessons * LESSON_S)
            rows = slice(start, stop)
            slot, description = batch.slot[rows], batch.description[rows]
            seen = batch.new[rows], batch.time_s[rows], reported[rows], batch.coasted[rows]
            now = traffic.observe(slot, *seen, tagged[description])
            route = self._follow(now)
            self._remember(slot, now, route)
            at = np.flatnonzero(inside[rows])
            asked = now.take(at), route[at], keys, description[at]
            parts.append(answer(known, traffic.trails, *asked, self._weights))
            if self._learner:
                self._learner.note(now.leg, batch.clock_s[rows], description, batch.descriptions)
        shown = pl.DataFrame([reports[name][batch.rows[inside]] for name in _SHOWN])
        return as_table(known, shown, batch.descriptions, batch.description[inside], parts)

    def _in_plane(self, measured: Floats) -> Floats:
        airport = self._known.airport
        latitude, longitude, altitude, speed, track, climb = measured.T
        state = np.empty((len(measured), 6), np.float32)
        with np.errstate(invalid="ignore", over="ignore"):  # what is absurd, the filter sets aside
            state[:, X], state[:, Y] = np.clip(airport.to_plane(latitude, longitude), -1e8, 1e8)
            state[:, VX], state[:, VY] = airport.to_velocity(longitude, speed, track)
            state[:, Z], state[:, VZ] = altitude * FT, climb * FT_PER_MIN
        return state

    def _follow(self, now: Situation) -> Ints:
        """Return each report's route id."""
        begun, self._legs = self._legs, self._traffic.trails.leg_count
        self._cursors[np.arange(begun + 1, self._legs + 1) % LEGS] = 0
        rows = np.flatnonzero((now.leg > 0) & (now.role != FOREIGN))
        seen = now.time_s[rows], now.states[rows, : VZ + 1], presumed_movement(now.role[rows])
        route = np.zeros(len(now.leg), np.int64)
        route[rows] = self._known.tree.follow(self._cursors, now.leg[rows] % LEGS, *seen)
        return route

    def _remember(self, slot: Ints, now: Situation, route: Ints) -> None:
        """Keep each aircraft's latest report for `ways_on`."""
        last = last_rows(slot)
        latest, routes = now.take(last), route[last]
        for row, (each, leg) in enumerate(
            zip(slot[last].tolist(), latest.leg.tolist(), strict=True)
        ):
            if leg:
                self._latest[each] = latest, routes, row
            else:
                self._latest.pop(each, None)
