"""Which runway each aircraft will use: its own once that shows, and until then the one in use.

Runways are told apart here by their course alone, so one that the model has never seen is no
special case.
"""

from typing import NamedTuple

import numpy as np

from tmaflow.airport.runways import Runway
from tmaflow.intent.states import FLIGHTS_AT_ONCE, SECTORS, mean_direction, sector, sector_spread
from tmaflow.routes.tree import ARRIVAL
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.tracking.runway_use import STALE_S

# Narrow enough to tell Zurich's 14 from its 16, which are 18° apart.
SAME_RUNWAY = sector_spread(7.0)
UNKNOWN = SECTORS  # the row of a table of beliefs that says nothing

# What is left of the belief at each landing. Crossing runways are often used together, but
# opposite ends exclude each other.
_COURSES = np.arange(SECTORS) * 2 * np.pi / SECTORS
_KEPT = np.where(np.cos(_COURSES[:, None] - _COURSES) < -0.5, 0.25, 0.7).astype(np.float32)
_HALF_RUNWAY_M = 1500.0


class RunwayBelief:
    """A faded count of the latest landings, by the sector of their course."""

    def __init__(self) -> None:
        self._belief: Floats = np.zeros(SECTORS, np.float32)
        self._latest_s = -np.inf
        self._counted = np.zeros(FLIGHTS_AT_ONCE, np.int64)

    def follow(
        self, time_s: Floats, flight: Ints, movement: Ints, course_deg: Floats
    ) -> tuple[Floats, Ints]:
        """Return a table of beliefs by sector, and the row that holds at each report.

        `course_deg` is that of the flight's own runway, and NaN until it has shown.
        """
        shown = np.isfinite(course_deg)
        own = sector(np.nan_to_num(course_deg))
        rows = np.flatnonzero(shown & (movement == ARRIVAL))
        rows = rows[self._counted[flight[rows] % FLIGHTS_AT_ONCE] != flight[rows]]
        landings = np.sort(rows[np.unique(flight[rows], return_index=True)[1]])
        self._counted[flight[landings] % FLIGHTS_AT_ONCE] = flight[landings]

        beliefs, since_s = [np.zeros(SECTORS, np.float32), self._belief], [self._latest_s]
        for at_s, course in zip(time_s[landings].tolist(), own[landings].tolist(), strict=True):
            fresh = at_s - since_s[-1] <= STALE_S
            beliefs.append(fresh * _KEPT[course] * beliefs[-1] + SAME_RUNWAY[course])
            since_s.append(at_s)
        self._belief, self._latest_s = beliefs[-1], since_s[-1]

        latest = landings.searchsorted(np.arange(len(flight)), "right")
        in_use = (movement == ARRIVAL) & (time_s - np.array(since_s)[latest] <= STALE_S)
        row = np.where(shown, own, np.where(in_use, UNKNOWN + 1 + latest, UNKNOWN))
        table = np.concatenate([SAME_RUNWAY, beliefs])
        return table / np.maximum(table.max(axis=1, keepdims=True), np.float32(1e-9)), row


class Aim(NamedTuple):
    """Where each of some arrivals is taken to land, as east and north."""

    direction: Floats  # a unit vector, or 0 if nothing says
    threshold_m: Floats
    lined_up: Bools


def aims(runways: tuple[Runway, ...], usual: Floats, beliefs: Floats, row: Ints, own: Ints) -> Aim:
    """Return the aim of some arrivals.

    Args:
        runways: The airport's.
        usual: The model's landings by sector, which serve while the runway in use is unknown.
        beliefs: The table from `RunwayBelief.follow`.
        row: Each arrival's row of it.
        own: Each one's position in `runways`, or -1 until that shows.
    """
    beliefs = beliefs.copy()
    beliefs[UNKNOWN] = usual
    likeliest = beliefs.argmax(axis=1)
    direction = mean_direction(beliefs * SAME_RUNWAY[likeliest])
    direction /= np.hypot(*direction.T)[:, None] + np.float32(1e-9)
    ends = np.array([*((end.x_m, end.y_m) for end in runways), (0, 0)], np.float32)
    alike = SAME_RUNWAY[likeliest][:, sector(np.array([end.course_deg for end in runways]))] > 0.5
    count = alike.sum(axis=1, keepdims=True, dtype=np.float32)
    charted = (alike[:, :, None] * ends[:-1]).sum(axis=1) / np.maximum(count, 1)
    threshold_m = np.where(count > 0, charted, -_HALF_RUNWAY_M * direction)[row]
    return Aim(direction[row], np.where(own[:, None] < 0, threshold_m, ends[own]), row < UNKNOWN)
