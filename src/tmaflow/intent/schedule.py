"""Costly questions are asked of only some of a flight's reports, and answered for the rest alike.

Each report is judged from those before it, so how they are batched makes no difference.
"""

from typing import Any

import numpy as np

from tmaflow.support.arrays import Bools, Ints, Records, joined, record, with_room
from tmaflow.support.kernels import kernel
from tmaflow.tracking.updates import Fix

_MIXER = 1_000_003

_ASKED = record(case=int, time_s=float)


class Schedule:
    """Chooses the reports at which to ask."""

    def __init__(self) -> None:
        self._asked = np.zeros(0, _ASKED)

    def due(self, updates: Records, every_s: float, *case: Ints | int) -> Bools:
        """Return at which updates a flight has moved on by `every_s`, or its `case` has changed."""
        self._asked, mixed = with_room(self._asked, updates["slot"]), updates["leg"].astype(int)
        for part in case:
            mixed = mixed * _MIXER + part
        return _due(self._asked, updates, every_s, mixed)


class LatestAnswers:
    """Keeps each aircraft's latest answer, which is a record of this `kind`."""

    def __init__(self, kind: np.dtype[Any]) -> None:
        self._answers = np.zeros(0, kind)

    def spread(self, slot: Ints, due: Bools, answers: Records) -> Records:
        """Return the latest answer at each report, given the `answers` at those that are `due`."""
        self._answers = with_room(self._answers, slot)
        latest = len(answers) + np.arange(len(self._answers))
        table = joined([answers, self._answers])
        spread = table.take(_sources(latest, slot, due))
        self._answers = table.take(latest)
        return spread


@kernel
def _due(asked: Records, updates: Records, every_s: float, case: Ints) -> Bools:
    due = np.zeros(len(case), np.bool_)
    for i in range(len(case)):
        update = updates[i]
        last = asked[update.slot]
        moved = abs(update.time_s - last.time_s) >= every_s and update.fix > Fix.STALE
        if moved or case[i] != last.case:
            due[i], last.case, last.time_s = True, case[i], update.time_s
    return due


@kernel
def _sources(latest: Ints, slot: Ints, due: Bools) -> Ints:
    sources, count = np.empty(len(slot), np.int64), 0
    for i in range(len(slot)):
        if due[i]:
            latest[slot[i]], count = count, count + 1
        sources[i] = latest[slot[i]]
    return sources
