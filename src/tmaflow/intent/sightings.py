"""What the tracker tells intent of each report."""

from typing import NamedTuple, Self

import numpy as np

from tmaflow.intent.states import MOTION
from tmaflow.routes.tree import ARRIVAL, DEPARTURE
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.compass import bearings_deg
from tmaflow.tracking import phases
from tmaflow.tracking.evidence import LETTER
from tmaflow.tracking.plots import Label
from tmaflow.tracking.tracker import Tracked, Tracker
from tmaflow.tracking.tracks import VX, VY, VZ, X, Y, Z

OTHER, AT_REST = 2, 3  # movements, after DEPARTURE and ARRIVAL

_MOVEMENT_OF_PHASE = {
    phases.GROUND: AT_REST,
    phases.UNSURE: ARRIVAL,
    phases.DEPARTING: DEPARTURE,
    phases.ARRIVING: ARRIVAL,
    phases.FINAL: ARRIVAL,
    phases.FOREIGN: OTHER,
}
_MOVEMENTS = np.array([_MOVEMENT_OF_PHASE[phase] for phase in sorted(_MOVEMENT_OF_PHASE)])
_CLIMBING_MS = 2.5  # 500 ft/min, the least that counts as a climb


class RunwayNames(list[str]):
    """The names of runways and directions that have come up. Answers hold their positions."""

    def number(self, name: str | None) -> int:
        """Return a name's position, or -1 for none."""
        if name is not None and name not in self:
            self.append(name)
        return -1 if name is None else self.index(name)

    def numbers(self, names: list[str] | list[str | None]) -> Ints:
        """Return the position of each name, and then -1."""
        return np.array([*map(self.number, names), -1])


class Sightings(NamedTuple):
    """The usable reports of a batch. All but `described` have a row for each."""

    rows: Ints  # in the batch
    time_s: Floats
    clock_s: Floats  # time that only runs forward, whatever a garbled report says
    inside: Bools  # the radius
    slot: Ints  # of the aircraft, for as long as it is heard from
    flight: Ints  # one stretch in the air, numbered from 1
    motion: Floats  # with the day's pressure taken out of altitudes, as it is in past flights
    pressure_m: Floats  # what was taken out
    movement: Ints
    sure: Bools  # of the movement. If not, it is the only one that the flight could be making here
    course_deg: Floats  # of its own runway; NaN until that shows
    own_end: Ints  # its position in the airport's runways, or -1
    lettered: Bools  # whether that is sure, or only its direction
    runway: Ints  # this and the next are positions in `RunwayNames`, or -1
    in_use: Ints  # the direction that others with its movement use
    description: Ints  # a position in `described`
    described: list[Label]

    @classmethod
    def of(cls, tracker: Tracker, tracked: Tracked, names: RunwayNames) -> Self:
        """Return what a `tracker` made of a batch."""
        steps, phase, own = tracked.steps, tracked.doing["phase"], tracked.doing["runway"]
        motion, pressure_m = tracked.states[:, :MOTION].copy(), tracked.doing["pressure_m"].copy()
        motion[:, Z] -= pressure_m
        x, y, vx, vy = (motion[:, k] for k in (X, Y, VX, VY))
        movement, sure = _MOVEMENTS[phase], phase != phases.UNSURE
        movement[~sure & (motion[:, VZ] > _CLIMBING_MS) & (x * vx + y * vy > 0)] = DEPARTURE

        ends = tracker.runways
        course_deg = np.array([*(end.course_deg for end in ends), np.nan])[own]
        uncharted = np.flatnonzero((phase == phases.FINAL) & (own < 0))
        course_deg[uncharted] = bearings_deg(vx[uncharted], vy[uncharted])
        lettered = (tracked.doing["named"] == LETTER) & (own >= 0)
        runway = np.where(
            lettered,
            names.numbers([end.name for end in ends])[own],
            names.numbers([end.direction for end in ends])[own],
        )
        in_use = np.where(movement == ARRIVAL, *tracked.in_use.T[[ARRIVAL, DEPARTURE]])
        x_m, y_m = tracked.plots["x"].to_numpy(), tracked.plots["y"].to_numpy()
        return cls(
            rows=tracked.rows,
            time_s=tracked.time_s,
            clock_s=steps["clock_s"],
            inside=np.hypot(x_m, y_m) <= tracker.radius_m,
            slot=steps["slot"].astype(np.int64),
            flight=steps["leg"].astype(np.int64),
            motion=motion,
            pressure_m=pressure_m,
            movement=movement,
            sure=sure,
            course_deg=course_deg,
            own_end=own,
            lettered=lettered,
            runway=runway,
            in_use=names.numbers(tracker.directions)[in_use],
            description=tracked.description,
            described=tracked.descriptions,
        )

    def take(self, rows: Ints) -> Self:
        """Return some of the reports."""
        return type(self)._make([*(column.take(rows, 0) for column in self[:-1]), self.described])

    def descriptions(self, rows: Ints) -> list[Label]:
        """Return all that the flight of each of these reports had said of itself by then."""
        return [self.described[each] for each in self.description[rows].tolist()]
