"""What the tracker tells intent of each report."""

from collections import Counter
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway
from tmaflow.flights.identity import GAP_S, identity
from tmaflow.flights.movements import find_movements
from tmaflow.flights.tracks import VX, VY, VZ, Movements, X, Y, Z
from tmaflow.intent.attributes import Attributes
from tmaflow.intent.roster import Roster
from tmaflow.intent.runway_use import DIRECTIONS, RunwayChange
from tmaflow.intent.states import MOTION, MOVEMENTS, bearing_deg
from tmaflow.intent.traffic import FOREIGN, UNSURE, Traffic
from tmaflow.reports import complete
from tmaflow.routes.tree import ARRIVAL, DEPARTURE
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.units import FT, FT_PER_MIN

__all__ = ["AT_REST", "OTHER", "Lookout", "RunwayChange", "Sightings"]

OTHER, AT_REST = 2, 3  # movements, after DEPARTURE and ARRIVAL


class Sightings(NamedTuple):
    """The usable reports of a batch. All but `described` have a row for each."""

    rows: Ints  # in the batch
    time_s: Floats
    clock_s: Floats  # time that only runs forward, whatever a garbled report says
    inside: Bools  # the radius
    slot: Ints  # of the aircraft, for as long as it is heard from
    flight: Ints  # from take-off or entry to landing, numbered from 1
    motion: Floats
    movement: Ints
    sure: Bools  # of the movement
    course_deg: Floats  # of its own runway; NaN until that shows
    runway: Ints  # this and the next are rows of `Lookout.runway_names`, or -1
    in_use: Ints  # the direction that others with its movement use
    description: Ints  # a row of `described`
    described: pl.DataFrame  # `flight_id` and the attributes

    def take(self, rows: Ints) -> Self:
        """Return some of the reports."""
        return self._make([*(column.take(rows, 0) for column in self[:-1]), self.described])


def runways_of(movements: Movements) -> tuple[Runway, ...]:
    """Return the runways of a study."""
    if isinstance(movements.runways, tuple):
        return movements.runways
    ends = []
    for row in movements.runways.rows(named=True):
        x, y, course = row["x_m"], row["y_m"], np.radians(row["course_deg"])
        far = x + 3000 * float(np.sin(course)), y + 3000 * float(np.cos(course))
        ends.append(Runway(row["runway"], x, y, *far, movements.airport.elevation_m, 0.0, True))
    return tuple(ends)


class Lookout:
    """Follows the traffic of one stream."""

    def __init__(
        self, airport: Airport, radius_m: float, runways: tuple[Runway, ...], learn: bool
    ) -> None:
        self._airport, self._radius_m, self._learn = airport, radius_m, learn
        known = {runway.direction: runway.course_deg for runway in runways}
        directions = pl.DataFrame([*known.items()], DIRECTIONS, orient="row")
        self._roster, self._traffic = Roster(), Traffic(airport, radius_m, directions, 1 << 16)
        self._waiting: list[pl.DataFrame] = []
        self.runway_names: list[str] = []
        self.skipped: Counter[str] = self._roster.skipped
        self.clock_s: float | None = None

    def runway_number(self, name: str | None) -> int:
        """Return a name's row in `runway_names`."""
        if name and name not in self.runway_names:
            self.runway_names.append(name)
        return self.runway_names.index(name) if name else -1

    def runways_in_use(self) -> dict[str, str | None]:
        return dict(zip(MOVEMENTS, self._traffic.runway_use.in_use, strict=True))

    def take_runway_changes(self) -> list[RunwayChange]:
        changes, self._traffic.runway_use.changes = self._traffic.runway_use.changes, []
        return changes

    def finished(self, clock_s: float) -> Movements | None:
        """Return the movements that had ended by this time, each once."""
        if not self._waiting:
            return None
        reports = pl.concat(self._waiting, how="diagonal_relaxed")
        before = pl.col("clock").filter(pl.col("clock") < clock_s).max().over(identity())
        ended = ((before < clock_s - GAP_S) & (pl.col("clock") < clock_s)).fill_null(False)
        self._waiting, done = [reports.filter(~ended)], reports.filter(ended).drop("clock")
        return find_movements(done, self._airport, self._radius_m).movements if len(done) else None

    def see(self, reports: pl.DataFrame) -> Sightings:
        batch, airport = self._roster.admit(reports), self._airport
        latitude, longitude, altitude, speed, track, climb = batch.measured.T
        state = np.empty((len(latitude), 6), np.float32)
        with np.errstate(invalid="ignore", over="ignore"):
            state[:, X], state[:, Y] = np.clip(airport.to_plane(latitude, longitude), -1e8, 1e8)
            state[:, VX], state[:, VY] = airport.to_velocity(longitude, speed, track)
            state[:, Z], state[:, VZ] = altitude * FT, climb * FT_PER_MIN
        tags = np.zeros((len(state), 3), np.float32)
        now = self._traffic.observe(batch.slot, batch.new, batch.time_s, state, batch.coasted, tags)
        if len(state):
            self.clock_s = float(batch.time_s[-1])
            if self._learn:
                self._waiting.append(
                    complete(reports)[batch.rows].with_columns(clock=batch.clock_s)
                )
        motion = now.states[:, :MOTION].copy()
        motion[now.states[:, 14] == 0, Z] = np.nan
        slow = np.hypot(motion[:, VX], motion[:, VY]) < 55
        cases = [
            (now.leg == 0) & slow,
            (now.leg == 0) | (now.role == FOREIGN),
            now.role == DEPARTURE,
        ]
        movement = np.select(cases, [AT_REST, OTHER, DEPARTURE], ARRIVAL)
        course = np.where(now.role == ARRIVAL, bearing_deg(motion[:, VX], motion[:, VY]), np.nan)
        names = np.array([[*map(self.runway_number, pair), -1, -1] for pair in now.runway_names])
        described = pl.DataFrame(
            [(d.flight_id, *d.attributes) for d in batch.descriptions],
            dict.fromkeys(("flight_id", *Attributes._fields), pl.String),
            orient="row",
        )
        return Sightings(
            *(batch.rows, batch.time_s, batch.clock_s),
            np.hypot(state[:, X], state[:, Y]) <= self._radius_m,
            *(batch.slot, now.leg, motion, movement, now.role < UNSURE - 1),
            np.where(now.role == DEPARTURE, now.own_runway * 5.0, course),
            *(np.full(len(state), -1), names[now.epoch, movement], batch.description, described),
        )
