"""Which way the airport is operating, from its latest landings and take-offs."""

from collections import deque
from typing import NamedTuple

import numpy as np

from tmaflow.support.compass import angle_between

STALE_S = 6 * 3600.0  # a night without a movement, after which the wind may be any

_OPPOSITE_DEG, _PARALLEL_DEG = 120.0, 4.0
# Opposite ends exclude each other, so two movements in a row settle a change. Other runways can
# be used together, and if they lately were, only a long run shows that one has been given up.
_RUN_OPPOSITE, _RUN_OTHER, _RUN_SHARED = 2, 4, 12
_LATELY = 40


class RunwayChange(NamedTuple):
    """`before` is None for the first runway seen, and after hours without a movement."""

    time_s: float
    movement: str
    before: str | None
    after: str


class RunwayUse:
    """The runway direction in use for one kind of movement."""

    def __init__(self, movement: str) -> None:
        self.movement = movement
        self.direction: str | None = None
        self.latest_s = -np.inf
        self._course_deg, self._run = 0.0, 0
        self._lately: deque[str] = deque(maxlen=_LATELY)

    def note(self, time_s: float, direction: str, course_deg: float) -> RunwayChange | None:
        """Take a landing or a take-off, and return the change that it shows."""
        if abs(time_s - self.latest_s) > STALE_S:
            self.direction = None
            self._lately.clear()
        self._run = self._run + 1 if self._lately and self._lately[-1] == direction else 1
        shared = direction in list(self._lately)[: max(len(self._lately) + 1 - self._run, 0)]
        self._lately.append(direction)
        self.latest_s = time_s
        apart_deg = angle_between(course_deg, self._course_deg)
        needed = _RUN_SHARED if shared else _RUN_OTHER
        needed = _RUN_OPPOSITE if apart_deg > _OPPOSITE_DEG else needed
        # Four parallels take two numbers, as 26 and 27, and are one way of operating.
        if self.direction and (apart_deg < _PARALLEL_DEG or self._run < needed):
            return None
        change = RunwayChange(time_s, self.movement, self.direction, direction)
        self.direction, self._course_deg = direction, course_deg
        self._lately.clear()
        return change
