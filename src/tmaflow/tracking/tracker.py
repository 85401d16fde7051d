"""The tracker of a stream of reports, which `predict`, `watch` and learning read as it goes."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway, painted_number
from tmaflow.reports import MOVEMENTS
from tmaflow.support.arrays import Floats, Ints, Records
from tmaflow.support.compass import angle_between
from tmaflow.tracking.descriptions import Descriptions
from tmaflow.tracking.following import GARBLED, LATE, REPEATED, TAKEN, UNPLACED, Follower
from tmaflow.tracking.phases import PLAN, Happening, Phases
from tmaflow.tracking.plots import Label, in_plane, labelled
from tmaflow.tracking.runway_use import STALE_S, RunwayChange, RunwayUse
from tmaflow.tracking.surroundings import surroundings

_SKIPPED = {
    UNPLACED: "without a position",
    LATE: "late",
    REPEATED: "repeated",
    GARBLED: "with a false date",
}
_SAME_WAY_DEG = 25.0  # where no runway is known, and a direction is only a track's course
_CHANGES_KEPT = 1000


class Tracked(NamedTuple):
    """What was known at each usable report of a batch."""

    rows: Ints  # in the batch
    plots: pl.DataFrame  # as reported, in the plane
    steps: Records  # following.STEP: flight, slot, leg and clock
    states: Floats  # the columns of `motion`. Altitudes are as reported
    doing: Records  # phases.DOING: phase, runway, and what the pressure adds to altitudes
    description: Ints  # a position in `descriptions`
    descriptions: list[Label]  # all that a flight had said by then, with its name as `flight_id`
    in_use: Ints  # for departures and for arrivals, a position in `Tracker.directions`
    events: Records  # phases.EVENT, whose `row` counts the usable reports

    @property
    def time_s(self) -> Floats:
        return self.plots["time_s"].to_numpy()


class Tracker:
    """Takes reports in time order, with the same result however they are cut into batches.

    Args:
        airport: The origin of the plane.
        radius_m: Of the area in which neighbours are told apart.
        runways: The airport's own, as `surroundings.runways_of` gives them. There may be none.
    """

    def __init__(self, airport: Airport, radius_m: float, runways: tuple[Runway, ...]) -> None:
        self.airport, self.radius_m, self.runways = airport, radius_m, runways
        self.skipped: Counter[str] = Counter()
        self.directions: list[str | None] = [None]
        self.changes: list[RunwayChange] = []
        self._descriptions = Descriptions()
        self._around = surroundings(airport, radius_m, runways)
        self._follower, self._phases = Follower(airport.elevation_m), Phases(self._around)
        self._use = [RunwayUse(movement) for movement in MOVEMENTS]
        self._courses_deg: dict[str, float] = {}

    @property
    def latest_s(self) -> float | None:
        """The latest time that a second report has vouched for."""
        latest_s = float(self._follower.clock["latest_s"])
        return None if np.isnan(latest_s) else latest_s

    def in_use(self) -> dict[str, str | None]:
        """Return the direction last seen in use by departures and by arrivals."""
        return {use.movement: use.direction for use in self._use}

    def update(self, reports: pl.DataFrame) -> Tracked:
        """Take the next reports, in the order in which they came."""
        numbers, texts = labelled(reports)
        plots, labels = in_plane(numbers, self.airport), [Label(*row) for row in texts.rows()]
        steps, states = self._follower.follow(plots, labels)
        description, descriptions = self._descriptions.update(plots, labels, steps)

        outcomes = np.bincount(steps["outcome"], minlength=GARBLED + 1)
        self.skipped["without a time or an identity"] += len(reports) - len(plots)
        self.skipped.update({why: int(outcomes[k]) for k, why in _SKIPPED.items()})
        rows = numbers["row"].to_numpy().astype(np.int64)
        if outcomes[TAKEN] < len(plots):
            taken = np.flatnonzero(steps["outcome"] == TAKEN)
            plots, rows, description = plots[taken], rows[taken], description[taken]
            steps, states = steps.take(taken), states.take(taken, axis=0)

        filed = self._around.filed
        plans = [(filed(d.origin), filed(d.destination), bool(d.simulated)) for d in descriptions]
        time_s, flags = (plots[name].to_numpy(writable=True) for name in ("time_s", "flags"))
        seen = steps, states, time_s, flags, np.array(plans, PLAN).take(description)
        doing, events = self._phases.judge(*seen)
        in_use = self._note_runways(events, time_s)
        return Tracked(rows, plots, steps, states, doing, description, descriptions, in_use, events)

    def _note_runways(self, events: Records, time_s: Floats) -> Ints:
        in_use = np.empty((len(time_s), 2), np.int16)
        for k, kind in enumerate((Happening.TOOK_OFF, Happening.LINED_UP)):
            use, its = self._use[k], events[events["kind"] == kind]
            known = [(self._number(use.direction), use.latest_s)]
            for row, runway, course_deg in its[["row", "runway", "course_deg"]].tolist():
                direction = self._direction(runway, course_deg)
                if direction and (change := use.note(float(time_s[row]), *direction)):
                    self.changes = [*self.changes[1 - _CHANGES_KEPT :], change]
                known.append((self._number(use.direction), use.latest_s))
            counts = np.diff(its["row"], prepend=0, append=len(time_s))
            number, latest_s = np.repeat(np.array(known).T, counts, axis=1)
            in_use[:, k] = np.where(time_s > latest_s + STALE_S, 0, number)
        self.changes.sort(key=lambda change: change[:2])
        return in_use

    def _direction(self, runway: int, course_deg: float) -> tuple[str, float] | None:
        """Return the name and course of a movement's direction, if it can be told."""
        if self.runways:
            used = self.runways[runway]
            return (used.direction, used.course_deg) if runway >= 0 else None
        for name, known_deg in self._courses_deg.items():
            if angle_between(known_deg, course_deg) < _SAME_WAY_DEG:
                return name, known_deg
        name = painted_number(self.airport, course_deg)
        return name, self._courses_deg.setdefault(name, course_deg)

    def _number(self, direction: str | None) -> int:
        if direction not in self.directions:
            self.directions.append(direction)
        return self.directions.index(direction)
