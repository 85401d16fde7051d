"""A model's own flights replayed as a stream, so that training sees what `predict` would."""

from collections.abc import Callable, Iterator

import numpy as np

from tmaflow.intent.analogues import EXCLUDED, TASK, Comparer, by_place
from tmaflow.intent.library import FROM_LIBRARY, Library
from tmaflow.intent.recent import RecentTraffic
from tmaflow.intent.runways import RunwayBelief
from tmaflow.intent.states import Situation
from tmaflow.routes.tree import DEPARTURE
from tmaflow.support.arrays import Floats, Ints, Records
from tmaflow.support.kernels import in_threads

_SAME_SPELL_S, _FEWEST_SPELLS = 1800.0, 30
_FINAL_S = 150.0  # about when the tracker tells an arrival's runway
_UNTIMED_S = 4 * 3600.0  # flights of unknown time are taken in order, too far apart to meet
_AT_ONCE = 1 << 15  # points replayed, so that recent traffic need not hold them all


class Rehearsal:
    """The points of a library in time order. A row is a position in that order.

    Args:
        library: The flights.

    Attributes:
        points: The library's point at each row.
        movement: That of its flight.
        beliefs: The table of runways to which situations point.
    """

    def __init__(self, library: Library) -> None:
        self._library, past = library, library.past
        self._start_s = start_s = past.flights["start_s"].to_numpy().copy()
        untimed = np.isnan(start_s)
        start_s[untimed] = np.flatnonzero(untimed) * _UNTIMED_S
        time_s = start_s[library.flight] + past.time_s
        self.points = np.argsort(time_s, kind="stable")
        self._time_s, self._flight = time_s[self.points], library.flight[self.points]
        self.movement = past.movement[self._flight]
        shown = (self.movement == DEPARTURE) | (self.to_go_s(slice(None)) < _FINAL_S)
        course_deg = past.flights["runway_course_deg"].to_numpy()[self._flight]
        self.beliefs, self._runway = RunwayBelief().follow(
            self._time_s, self._flight + 1, self.movement, np.where(shown, course_deg, np.nan)
        )

    def to_go_s(self, rows: Ints | slice) -> Floats:
        """Return the time to the threshold at these rows, or NaN if that is unknown."""
        past = self._library.past
        landing_s = past.flights["landing_s"].to_numpy()[self._flight[rows]]
        return np.asarray(landing_s - past.time_s[self.points[rows]])

    def situation(self, rows: Ints) -> Situation:
        """Return what was known at these rows, short of the recent traffic."""
        states, none = (
            self._library.states.take(self.points[rows], 0),
            np.empty((len(rows), 0), int),
        )
        told = self._time_s[rows], self._flight[rows] + 1, self.movement[rows]
        return Situation(*told, states, self._runway[rows], none, none)

    def compare(self, rows: Ints, use: Callable[[Ints, Records], None]) -> None:
        """Call `use`, on any thread, with positions in `rows` and the comparisons there."""
        library, recent = self._library, RecentTraffic(_AT_ONCE)
        comparer = Comparer(library, recent, self.beliefs, library.gates)
        for places, now in self._replay(rows, recent):
            self._compare(comparer, places, now, use)

    def _replay(self, rows: Ints, recent: RecentTraffic) -> Iterator[tuple[Ints, Situation]]:
        library = self._library
        for start in range(0, len(self.points), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            points, flight = self.points[part], self._flight[part]
            states, kept = library.states.take(points, 0), library.kept[points]
            chains, before = recent.add(flight, flight + 1, self._time_s[part], states, kept)
            places = np.flatnonzero((start <= rows) & (rows < part.stop))
            if len(places):
                places = places[by_place(self.situation(rows[places]))]
                now, at = self.situation(rows[places]), rows[places] - start
                yield places, now._replace(chains=chains.take(at, 0), points=before[at])

    def _compare(
        self, comparer: Comparer, places: Ints, now: Situation, use: Callable[[Ints, Records], None]
    ) -> None:
        # Flights of the same spell share its wind and vectoring, which a later day's will not.
        start_s = self._start_s
        spell_s = min(_SAME_SPELL_S, float(np.ptp(start_s)) / _FEWEST_SPELLS)

        def work(start: int, stop: int) -> None:
            own = now.take(slice(start, stop))
            for rows, pairs in comparer.blocks(own, flight := own.flight - 1):
                near = abs(start_s[pairs["flight"]] - start_s[flight[rows], None]) <= spell_s
                pairs["prior"][:, :FROM_LIBRARY][near], pairs["flight"][near] = EXCLUDED, -1
                use(places[start:stop][rows], pairs)

        in_threads(work, len(places), TASK)
