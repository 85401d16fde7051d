"""Answers for a stream of reports. A file and a live feed both come this way."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.compiled import Bools, Floats, Ints
from tmaflow.errors import InputError
from tmaflow.flights.tracks import VX, VY, VZ, X, Y, Z
from tmaflow.intent import forecast
from tmaflow.intent import states as st
from tmaflow.intent.attributes import level_keys, tags
from tmaflow.intent.belief import OTHER, Knowledge, believe, presumed_movement
from tmaflow.intent.explain import WaysOn, ways_on
from tmaflow.intent.forks import PUBLISHED, Weights
from tmaflow.intent.learning import LESSON_S, Learner
from tmaflow.intent.roster import Admitted, Roster
from tmaflow.intent.runway_use import MOVEMENTS, RunwayChange
from tmaflow.intent.traffic import FOREIGN, LEGS, Situation, Traffic
from tmaflow.reports import OPTIONAL, complete
from tmaflow.routes.tree import new_cursors
from tmaflow.sources.attributes import apply_attributes
from tmaflow.units import FT, FT_PER_MIN, KT

METHODS = ("auto", *PUBLISHED)

# A chunk cannot make enough points to overwrite recent traffic that its first report still needs.
_CHUNK, _RING = 8192, 1 << 18
_BATCH = 16 * _CHUNK
_MOVEMENT_NAMES = pl.Series([*(MOVEMENTS[m] for m in range(2)), "other", None], dtype=pl.String)
_NUMBERS = [
    f"{n}_{h}s" for h in st.HORIZONS_S for n in ("latitude", "longitude", "altitude", "radius")
]


class _Answers(NamedTuple):
    """For the reports of one chunk that lie inside the radius."""

    rows: Ints
    velocity: Floats
    movement: Ints
    route: Ints
    next_route: Ints
    next_probability: Floats
    flow: pl.Series
    flow_probability: Floats
    runway: pl.Series
    ahead: Floats  # by horizon: x, y, z and the radius, in metres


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
        self._lessons = 0
        self._latest: dict[int, tuple[Situation, Ints, int]] = {}

    @property
    def skipped(self) -> Counter[str]:
        """How many reports were set aside, by reason."""
        return +self._roster.skipped

    @property
    def flights_learned(self) -> int:
        return self._learner.flights if self._learner else 0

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
        description = self._roster.description_of(slot)
        now = now.take(np.array([row]))
        return ways_on(self._known, self._traffic.trails, now, description, int(routes[row]))

    def finish(self) -> None:
        """End the stream, and learn the complete flights that were still waiting."""
        if self._learner:
            self._learner.lesson(np.inf)

    def answer(self, reports: pl.DataFrame) -> pl.DataFrame:
        """Return a row for each usable report inside the radius."""
        starts = range(0, max(len(reports), 1), _BATCH)
        return pl.concat(self._answer_batch(reports.slice(start, _BATCH)) for start in starts)

    def _answer_batch(self, reports: pl.DataFrame) -> pl.DataFrame:
        reports = complete(reports, *OPTIONAL)
        if self._attributes is not None:
            reports = apply_attributes(reports, self._attributes)
        batch = self._roster.admit(reports)
        keys = level_keys(batch.descriptions, self._known.airport)
        reported, coasted = self._in_plane(batch.reports)
        time_s, tagged = batch.reports["time_s"].to_numpy(writable=True), tags(keys)
        texts = batch.descriptions.rows() if self._learner else []

        lessons = (batch.clock_s // LESSON_S).astype(np.int64) * (self._learner is not None)
        due = np.flatnonzero(np.diff(lessons, prepend=self._lessons))
        cuts = np.union1d(np.arange(0, max(len(time_s), 1), _CHUNK), due)
        parts = []
        for start, stop in pairwise([*cuts.tolist(), len(time_s)]):
            if self._learner and stop > start and lessons[start] != self._lessons:
                self._lessons = int(lessons[start])
                self._learner.lesson(self._lessons * LESSON_S)
            rows = slice(start, stop)
            slot, description = batch.slot[rows], batch.description[rows]
            legs_before = self._traffic.trails.leg_count
            now = self._traffic.observe(
                slot,
                batch.new[rows],
                time_s[rows],
                reported[rows],
                coasted[rows],
                tagged[description],
            )
            self._cursors[(np.arange(legs_before, self._traffic.trails.leg_count) + 1) % LEGS] = 0
            route = self._follow(now, slot)
            inside = np.hypot(reported[rows, X], reported[rows, Y]) <= self._known.radius_m
            answers = self._answer_chunk(now, route, inside, keys, description)
            parts.append(answers._replace(rows=answers.rows + start))
            if self._learner:
                flying = now.leg > 0
                self._learner.note(
                    now.leg[flying], batch.clock_s[rows][flying], description[flying], texts
                )
        return self._table(batch, parts)

    def _in_plane(self, reports: pl.DataFrame) -> tuple[Floats, Bools]:
        airport = self._known.airport
        # On the ground, sources send zero, nothing, or the last flight's cruising level.
        altitude = pl.when(~pl.col("onground").fill_null(False)).then("altitude")
        columns = "latitude", "longitude", altitude, "groundspeed", "track", "vertical_rate"
        latitude, longitude, altitude_ft, speed, track, climb = reports.select(columns).to_numpy().T
        state = np.empty((len(reports), 6), np.float32)
        with np.errstate(invalid="ignore", over="ignore"):
            state[:, X], state[:, Y] = np.clip(airport.to_plane(latitude, longitude), -1e8, 1e8)
            state[:, VX], state[:, VY] = airport.to_velocity(longitude, speed, track)
            state[:, Z], state[:, VZ] = altitude_ft * FT, climb * FT_PER_MIN
        return state, reports["coasted"].fill_null(False).to_numpy(writable=True)

    def _follow(self, now: Situation, slot: Ints) -> Ints:
        """Return each report's route id, and remember each aircraft's latest for `ways_on`."""
        route = np.zeros(len(slot), np.int64)
        rows = np.flatnonzero((now.leg > 0) & (now.role != FOREIGN))
        route[rows] = self._known.tree.follow(
            self._cursors,
            now.leg[rows] % LEGS,
            now.time_s[rows],
            now.states[rows, : VZ + 1],
            presumed_movement(now.role[rows]),
        )
        slots, back = np.unique(slot[::-1], return_index=True)
        last = len(slot) - 1 - back
        latest, routes = now.take(last), route[last]
        for row, (aircraft, leg) in enumerate(
            zip(slots.tolist(), latest.leg.tolist(), strict=True)
        ):
            if leg:
                self._latest[aircraft] = latest, routes, row
            else:
                self._latest.pop(aircraft, None)
        return route

    def _answer_chunk(
        self, now: Situation, route: Ints, inside: Bools, keys: Ints, description: Ints
    ) -> _Answers:
        known, forks = self._known, self._known.forks
        rows = np.flatnonzero(inside)
        states, count = now.states[rows], len(rows)
        speed = np.hypot(states[:, VX], states[:, VY])
        ahead = np.empty((count, 3, 4), np.float32)
        ahead[:, :, :3] = forecast.dead_reckoning(states)
        ahead[:, :, Z] = np.maximum(
            ahead[:, :, Z], np.minimum(states[:, Z, None], known.airport.elevation_m)
        )
        ahead[:, :, 3] = speed[:, None] * (known.skill.wander * st.HORIZONS_S)
        # Neither taxiing nor a first report without a velocity says where an aircraft will be.
        at_rest = (now.leg[rows] == 0) & (speed < 55)
        ahead[at_rest, :, :3], ahead[at_rest, :, 3] = states[at_rest, None, :3], np.nan
        movement = np.where(at_rest, OTHER + 1, OTHER)
        on_route, next_route = np.zeros((2, count), np.int64)
        next_probability, flow_probability = np.full((2, count), np.nan)
        flow = np.full(count, len(known.library.flows))

        flying = np.flatnonzero(now.leg[rows])
        if len(flying):
            at = rows[flying]
            used, which = np.unique(description[at], return_inverse=True)
            row = forks.routes.rows(route[at]).astype(np.int64)
            belief = believe(known, self._traffic.trails, now.take(at), keys[used], which, row)
            movement[flying] = belief.movement
            row[np.append(forks.routes.movement, -1)[row] != belief.movement] = -1
            branches = belief.branches
            if self._weights is not None:
                course = np.arctan2(states[flying, VX], states[flying, VY], dtype=float)
                logs = forks.log_probabilities(row, keys[used][which], states[flying, :Z], course)
                branches = forks.published(row, logs, self._weights)
            on_route[flying] = forks.ids[row]
            next_route[flying], next_probability[flying] = forks.likeliest(row, branches)
            usual = belief.familiar
            ahead[flying[usual], :, :3] = belief.positions_m[usual]
            ahead[flying[usual], :, 3] = belief.radii_m[usual]
            if known.library.flows:
                likeliest = belief.flows.max(axis=1)
                usual = usual & (likeliest > 0)
                flow[flying[usual]] = belief.flows.argmax(axis=1)[usual]
                flow_probability[flying[usual]] = likeliest[usual]
        next_probability[next_route == 0] = np.nan
        ahead[states[:, st.LEVELLED] == 0, :, Z] = np.nan
        names = [name for pair in now.runway_names for name in (*pair, None, None)]
        return _Answers(
            *(rows, states[:, VX:VZ], movement, on_route, next_route, next_probability),
            pl.Series([*known.library.flows, None], dtype=pl.String).gather(flow),
            flow_probability,
            pl.Series(names, dtype=pl.String).gather(now.epoch[rows] * 4 + movement),
            ahead,
        )

    def _table(self, batch: Admitted, parts: list[_Answers]) -> pl.DataFrame:
        said = _Answers._make(
            pl.concat(column) if isinstance(column[0], pl.Series) else np.concatenate(column)
            for column in zip(*parts, strict=True)
        )
        airport, ahead = self._known.airport, said.ahead.astype(float)
        ahead[:, :, 0], ahead[:, :, 1] = airport.to_degrees(ahead[:, :, X], ahead[:, :, Y])
        ahead[:, :, 2], ahead[:, :, 3] = (ahead[:, :, 2] / FT).round(), ahead[:, :, 3].round()
        seen = batch.reports.select("timestamp", "latitude", "longitude", "altitude")[said.rows]
        named = batch.descriptions.select("flight_id", "callsign")[batch.description[said.rows]]
        vx, vy = said.velocity.astype(float).T
        track = np.degrees(np.arctan2(vx, vy)) + airport.convergence_deg(
            seen["longitude"].to_numpy()
        )
        movement = _MOVEMENT_NAMES.gather(said.movement)
        columns = {
            "flight_id": named["flight_id"],
            "timestamp": seen["timestamp"],
            "callsign": named["callsign"],
            **seen.drop("timestamp").to_dict(),
            "groundspeed": (np.hypot(vx, vy) / KT).round(1),
            "track": track.round(1) % 360,
            "movement": movement,
            "runway_in_use": said.runway,
            "off_route": (said.route == 0) & (said.movement <= OTHER),
            "route": said.route,
            "next_route": said.next_route,
            "next_probability": said.next_probability,
            "flow": said.flow,
            "flow_probability": said.flow_probability,
            **dict(zip(_NUMBERS, ahead.reshape(len(ahead), len(_NUMBERS)).T, strict=True)),
        }
        ids = pl.col("route", "next_route")
        return pl.DataFrame(columns, nan_to_null=True).with_columns(pl.when(ids > 0).then(ids))
