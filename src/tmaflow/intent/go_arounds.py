"""When an aircraft that has gone around will land: about as long afterwards as others did.

They are too rare for the networks to learn, and a circuit is much alike on every runway.
"""

from collections import deque
from statistics import median

import numpy as np

from tmaflow.intent.states import Situation
from tmaflow.support.arrays import Floats, Records
from tmaflow.tracking.updates import Phase
from tmaflow.tracks import VZ, X, Y

USUAL_CIRCUIT_S = 720.0  # a missed approach, a downwind leg and a second final
_NEAR_M, _CLIMBING_MS, _SHORTEST_S = 8000.0, 4.0, 240.0  # an arrival that climbs here goes around
_LATEST = 3  # of a stream's circuits, which show the day's weather and queue
_SHORT_FINAL_S = 60.0  # from which a circuit's end is as good as known


def usual_circuit_s(now: Situation, to_go_s: Floats) -> float:
    """Return the median time from a go-around to the landing, given past arrivals' points."""
    near = np.hypot(now.states[:, X], now.states[:, Y]) < _NEAR_M
    rows = np.flatnonzero(near & (now.states[:, VZ] > _CLIMBING_MS) & (to_go_s > _SHORTEST_S))
    firsts = rows[np.unique(now.flight[rows], return_index=True)[1]]
    return float(np.median([USUAL_CIRCUIT_S, *to_go_s[firsts]]))


class GoArounds:
    """Follows the go-arounds of a stream, in time order."""

    def __init__(self) -> None:
        self._began_s: dict[int, tuple[int, float]] = {}  # by slot: the leg, and when
        self._circuits_s: deque[float] = deque(maxlen=_LATEST)

    def delayed(self, updates: Records, to_go_s: Floats, usual_s: float) -> Floats:
        """Return the expected, least and most time to go, with what is left of any circuit."""
        for row in np.flatnonzero(updates["went_around"]).tolist():
            slot, leg, time_s, phase = updates[["slot", "leg", "time_s", "phase"]][row].tolist()
            if self._began_s.get(slot, (0,))[0] != leg:
                self._began_s[slot] = leg, time_s
            flown_s, (expected_s, _, most_s) = time_s - self._began_s[slot][1], to_go_s[row]
            if phase != Phase.FINAL:
                left_s = median([usual_s, *self._circuits_s]) - flown_s
                to_go_s[row, [0, 2]] = np.array([expected_s, most_s]) + max(0, left_s - expected_s)
            elif expected_s < _SHORT_FINAL_S and _SHORTEST_S < flown_s < np.inf:
                self._circuits_s.append(flown_s + float(expected_s))
                self._began_s[slot] = leg, -np.inf  # it has been counted
        return to_go_s
