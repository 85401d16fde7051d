"""Which runway each aircraft will use: its own once that shows, and until then the one in use.

Runways are told apart here by their course alone, so one that the model has never seen is no
special case.
"""

from typing import NamedTuple

import numpy as np

from tmaflow.airport.runways import Runway
from tmaflow.reports import ARRIVAL
from tmaflow.runways.in_use import SAME_RUNWAY, InUse
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.compass import SECTORS, mean_direction, sector

UNKNOWN = SECTORS  # the row of a table of beliefs that says nothing
_HALF_RUNWAY_M = 1500.0


def runway_beliefs(
    in_use: list[InUse], landing_on: Ints, movement: Ints, course_deg: Floats
) -> tuple[Floats, Ints]:
    """Return a table of beliefs by sector, and the row that holds at each report.

    Args:
        in_use: The beliefs about landings, from `RunwaysInUse.follow`.
        landing_on: Each report's position in that.
        movement: That of its flight.
        course_deg: That of its flight's own runway, and NaN until it has shown.
    """
    table = np.vstack([SAME_RUNWAY, *(belief.by_sector for belief in in_use)])
    others = UNKNOWN + landing_on * (movement == ARRIVAL)
    return table, np.where(np.isfinite(course_deg), sector(np.nan_to_num(course_deg)), others)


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
        beliefs: The table from `runway_beliefs`.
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
