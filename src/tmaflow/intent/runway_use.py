"""Which way the airport is operating, from its latest landings and take-offs."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.runways import painted_number
from tmaflow.intent.states import SECTORS, sector_spread
from tmaflow.routes.tree import ARRIVAL, DEPARTURE
from tmaflow.support.arrays import Floats

MOVEMENTS = {DEPARTURE: "departure", ARRIVAL: "arrival"}
DIRECTIONS = pl.Schema({"direction": pl.String(), "course_deg": pl.Float64()})
SAME_RUNWAY = sector_spread(15.0)

_STALE_S = 6 * 3600.0
_KEPT = 0.7  # of the belief, at each further movement
_SAME_DEG, _OPPOSITE_DEG = 30.0, 120.0
# Opposite ends exclude each other, so two movements in a row settle it. Runways that cross are
# often used together, and only a long run shows that one has been given up.
_RUN_OPPOSITE, _RUN_ACROSS = 2, 8


class RunwayChange(NamedTuple):
    """`before` is None for the first runway seen, and after hours without a movement."""

    time_s: float
    movement: str
    before: str | None
    after: str


def _apart_deg(a: float, b: float) -> float:
    return abs((a - b + 180) % 360 - 180)


_COURSES = np.arange(SECTORS) * 360 / SECTORS
_OPPOSED = abs((_COURSES[:, None] - _COURSES + 180) % 360 - 180) > _OPPOSITE_DEG


class RunwayUse:
    """`belief[movement, sector]` is the faded count of movements in each direction."""

    def __init__(self, airport: Airport, directions: pl.DataFrame) -> None:
        self.belief: Floats = np.zeros((2, SECTORS), np.float32)
        self.in_use: list[str | None] = [None, None]
        self.changes: list[RunwayChange] = []
        self._airport = airport
        self._known: dict[str, float] = dict(directions.select(*DIRECTIONS).rows())
        self._course_deg = [0.0, 0.0]
        self._run: list[list[float]] = [[], []]
        self._latest_s = [-np.inf, -np.inf]

    def stale_at_s(self) -> float:
        """Return the time at which the belief will be too old to use."""
        return max(self._latest_s) + _STALE_S

    def note(self, time_s: float, movement: int, course_deg: float) -> None:
        """Take a landing or a take-off."""
        if time_s > self.stale_at_s():
            self.belief = np.zeros_like(self.belief)
        at = round(course_deg * SECTORS / 360) % SECTORS
        belief = np.where(_OPPOSED[at], 0.4 * self.belief, self.belief)
        belief[movement] = _KEPT * belief[movement] + SAME_RUNWAY[at]
        belief[1 - movement] += 0.03 * SAME_RUNWAY[at]  # the wind is the same for both
        self.belief = belief

        if time_s > self._latest_s[movement] + _STALE_S:
            self.in_use[movement] = None
        self._latest_s[movement] = time_s
        run, apart = self._run[movement], _apart_deg(course_deg, self._course_deg[movement])
        if (run and _apart_deg(course_deg, run[-1]) > _SAME_DEG) or apart <= _SAME_DEG:
            run.clear()
        if self.in_use[movement] is not None:
            if apart <= _SAME_DEG:
                return
            run.append(course_deg)
            if len(run) < (_RUN_OPPOSITE if apart > _OPPOSITE_DEG else _RUN_ACROSS):
                return
        run.clear()
        name, self._course_deg[movement] = self._direction(course_deg)
        if name != self.in_use[movement]:
            change = RunwayChange(time_s, MOVEMENTS[movement], self.in_use[movement], name)
            self.changes = [*self.changes[-999:], change]
            self.in_use[movement] = name

    def _direction(self, course_deg: float) -> tuple[str, float]:
        """Return the name and course of the known direction nearby, or name a new one."""
        known = sorted(self._known.items(), key=lambda item: _apart_deg(item[1], course_deg))
        if known and _apart_deg(known[0][1], course_deg) <= _SAME_DEG:
            return known[0]
        number = int(painted_number(self._airport, course_deg))
        if known and _apart_deg(known[-1][1] + 180, course_deg) <= _SAME_DEG / 2:
            number = int(known[-1][0][:2]) + 18
        name = f"{(number - 1) % 36 + 1:02d}"
        self._known[name] = course_deg
        return name, course_deg
