"""Which runway each aircraft will use: its own once that shows, and until then the one in use.

Runways are told apart here by their course alone, so one that the model has never seen is no
special case.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tmaflow.airport.runways import Runway
from tmaflow.reports import ARRIVAL
from tmaflow.runways.assign import Certainty
from tmaflow.runways.in_use import SAME_RUNWAY, InUse
from tmaflow.support.arrays import Bools, Floats, Ints, Records, record, with_room
from tmaflow.support.compass import SECTORS, mean_direction, sector
from tmaflow.support.kernels import kernel

UNKNOWN = SECTORS  # the row of a table of beliefs that says nothing
_HALF_RUNWAY_M = 1500.0
_AVERAGED_S = 60.0  # the time over which votes count, until it is on final
_LIKELY, _UNLIKELY = 0.9, 0.25  # at which a letter is given, and any name is taken back
_ANY_PARALLEL = 0.05  # the weight of each runway of the direction on which an arrival is lined up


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
    flights: Floats  # of the model, that landed that way


def aims(
    runways: tuple[Runway, ...], usual: Floats, beliefs: Floats, row: Ints, lined_up_on: Ints
) -> Aim:
    """Return the aim of some arrivals.

    Args:
        runways: The airport's.
        usual: The model's landings by sector, which serve while the runway in use is unknown.
        beliefs: The table from `runway_beliefs`.
        row: Each arrival's row of it.
        lined_up_on: Each one's position in `runways`, or -1 until that shows.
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
    threshold_m = np.where(lined_up_on[:, None] < 0, threshold_m, ends[lined_up_on])
    return Aim(direction[row], threshold_m, row < UNKNOWN, usual[likeliest][row])


class RunwayChoice:
    """Names each arrival's runway: its direction until a letter is likely, and then that.

    A name is kept until it has become unlikely, so that it does not flicker.

    Args:
        runways: The airport's.
    """

    def __init__(self, runways: tuple[Runway, ...]) -> None:
        self.names = sorted({name for end in runways for name in (end.name, end.direction)})
        self._runways, self._holds = runways, self._runways_of(runways, self.names)
        self._beliefs = np.zeros(
            0, record(leg=int, name=int, time_s=float, p=(float, len(runways)))
        )

    @staticmethod
    def _runways_of(runways: tuple[Runway, ...], names: Sequence[str | None]) -> Floats:
        """Return, for each name, 1 for each runway that goes by it."""
        holds = [[name in (end.name, end.direction) for end in runways] for name in names]
        return np.array(holds, float).reshape(len(names), len(runways))

    def name(
        self, updates: Records, votes: Floats, voted: list[str], in_use: list[InUse]
    ) -> tuple[Ints, Ints]:
        """Return each update's position in `names`, and its likeliest runway; or -1.

        Args:
            updates: Of arrivals.
            votes: For each, the analogues' shares for the `voted` names. They may sum to under 1.
            voted: Runways or directions.
            in_use: The beliefs about landings to which the updates point.
        """
        ends, lined_up_on = self._runways, updates["runway"]
        named, likeliest = np.full(len(lined_up_on), -1), np.full(len(lined_up_on), -1)
        if not ends:
            return named, likeliest
        shares = _normalised(self._runways_of(ends, voted))
        p = (votes[:, :, None] * shares).sum(axis=1)
        names, row = np.unique([each.name or "" for each in in_use], return_inverse=True)
        usual = np.array([self._runways_of(ends, name.split("+")).sum(axis=0) for name in names])
        usual = _normalised(usual)[row[updates["in_use"][:, ARRIVAL]]]
        p += np.maximum(1 - p.sum(axis=1, keepdims=True), 0) * usual
        parallels = self._runways_of(ends, [end.direction for end in ends])
        p = np.where(
            lined_up_on[:, None] >= 0, _normalised((p + _ANY_PARALLEL) * parallels[lined_up_on]), p
        )
        sure = updates["certainty"] == Certainty.LETTER
        p[sure] = np.eye(len(ends))[lined_up_on[sure]]
        self._beliefs = with_room(self._beliefs, updates["slot"])
        _choose(self._beliefs, updates, p, self._holds, named, likeliest)
        return named, likeliest


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9))


@kernel
def _choose(
    beliefs: Records, updates: Records, p: Floats, holds: Floats, named: Ints, likeliest: Ints
) -> None:
    for i in range(len(updates)):
        update = updates[i]
        belief = beliefs[update.slot]
        gain = 1 - math.exp(-abs(update.time_s - belief.time_s) / _AVERAGED_S)
        gain = gain if update.runway < 0 else 1.0
        if belief.leg != update.leg:
            gain, belief.leg, belief.name = 1.0, update.leg, -1
        belief.time_s, most = update.time_s, 0.0
        for end in range(p.shape[1]):
            belief.p[end] += gain * (p[i, end] - belief.p[end])
            if belief.p[end] > most:
                most, likeliest[i] = belief.p[end], end
        # The names of the likeliest runway are its own, and a direction that may hold others too.
        kept, letter, direction = 0.0, -1, -1
        for name in range(len(holds) * (most > 0)):
            total, count = 0.0, 0.0
            for end in range(p.shape[1]):
                total, count = total + holds[name, end] * belief.p[end], count + holds[name, end]
            kept = total if name == belief.name else kept
            if holds[name, likeliest[i]]:
                direction = name if direction < 0 else direction  # the shorter name comes first
                letter = name if count == 1 and total > _LIKELY else letter
        if letter >= 0:
            belief.name = letter
        elif kept < _UNLIKELY:
            belief.name = direction
        named[i] = belief.name
