"""A model's own flights replayed as a stream, so that training sees what `predict` would."""

from collections.abc import Callable

import numpy as np

from tmaflow.intent.analogues import EXCLUDED, TASK, AnalogueFinder, by_place
from tmaflow.intent.facts import Facts
from tmaflow.intent.library import FROM_LIBRARY, Library
from tmaflow.intent.recent import BATCH, RecentTraffic
from tmaflow.intent.runways import UNKNOWN, Aim, aims, runway_beliefs
from tmaflow.intent.states import Situation
from tmaflow.reports import ARRIVAL, DEPARTURE
from tmaflow.runways.in_use import RunwaysInUse
from tmaflow.support.arrays import Floats, Ints, Records
from tmaflow.support.threads import in_batches

_SAME_SPELL_S, _FEWEST_SPELLS = 1800.0, 30
_FINAL_S = 150.0  # about when the tracker tells an arrival's runway
_UNTIMED_S = 4 * 3600.0  # flights of unknown time are taken in order, too far apart to meet


class TrainingReplay:
    """The points of a library in time order. A row is a position in that order.

    Attributes:
        points: The library's point at each row.
        movement: That of its flight.
        beliefs: The table of runways to which situations point.
    """

    def __init__(self, library: Library, facts: Facts, recent_s: float) -> None:
        self.library, self._runways, self._recent_s = library, facts.runways, recent_s
        past = library.past
        self._start_s = start_s = past.flights["start_s"].to_numpy().copy()
        untimed = np.isnan(start_s)
        start_s[untimed] = np.flatnonzero(untimed) * _UNTIMED_S
        time_s = start_s[library.flight] + past.time_s
        self.points = np.argsort(time_s, kind="stable")
        self._time_s, self._flight = time_s[self.points], library.flight[self.points]
        self.movement = past.movement[self._flight]

        on_final = self.to_go_s(slice(None)) < _FINAL_S
        course_deg = past.flights["runway_course_deg"].to_numpy()[self._flight]
        rows = np.flatnonzero(on_final)
        rows = np.sort(rows[np.unique(self._flight[rows], return_index=True)[1]])
        runway = self._runway_of(("direction", "name"))[self._flight[rows]]
        landings = RunwaysInUse("arrival", facts.airport, facts.runways)
        in_use = landings.follow(self._time_s, rows, runway, course_deg[rows])
        shown_deg = np.where(on_final | (self.movement == DEPARTURE), course_deg, np.nan)
        self.beliefs, self._runway = runway_beliefs(*in_use, self.movement, shown_deg)

    def _runway_of(self, by: tuple[str, ...]) -> Ints:
        """Return each flight's position among the airport's runways, or -1."""
        place = {getattr(end, name): k for name in by for k, end in enumerate(self._runways)}
        return np.array([place.get(name, -1) for name in self.library.past.flights["runway"]])

    def sample(self, count: int) -> Ints:
        """Return at most so many rows, drawn alike on every run."""
        return np.random.default_rng(0).permutation(len(self.points))[:count].copy()

    def following(self, rows: Ints, within_s: float) -> Ints:
        """Return the row of the same flight's next point, or -1 if none comes so soon."""
        row_of = np.append(np.argsort(self.points), -1)
        later = row_of[self.points[rows] + 1]
        soon = (self._time_s[later] - self._time_s[rows] <= within_s) & (later > rows)
        return np.where(soon & (self._flight[later] == self._flight[rows]), later, -1)

    def arrivals(self) -> tuple[Situation, Aim, Floats]:
        """Return what was known at each point of the arrivals, its aim, and its time to go."""
        rows = np.flatnonzero(self.movement == ARRIVAL)
        now, usual = self.situation(rows), self.library.runway_flights[ARRIVAL]
        lined_up_on = np.where(now.runway < UNKNOWN, self._runway_of(("name",))[now.flight - 1], -1)
        return (
            now,
            aims(self._runways, usual, self.beliefs, now.runway, lined_up_on),
            self.to_go_s(rows),
        )

    def to_go_s(self, rows: Ints | slice) -> Floats:
        """Return the time to the threshold at these rows, or NaN if that is unknown."""
        past = self.library.past
        landing_s = past.flights["landing_s"].to_numpy()[self._flight[rows]]
        return np.asarray(landing_s - past.time_s[self.points[rows]])

    def situation(self, rows: Ints) -> Situation:
        """Return what was known at these rows, short of the recent traffic."""
        states = self.library.states.take(self.points[rows], 0)
        whose = self._time_s[rows], self._flight[rows] + 1, self.movement[rows]
        return Situation.of(*whose, states, self._runway[rows])

    def compare(self, rows: Ints, use: Callable[[Ints, Records], None]) -> None:
        """Call `use`, on any thread, with positions in `rows` and the comparisons there."""
        library, recent = self.library, RecentTraffic(self._recent_s)
        finder = AnalogueFinder(library, recent, self.beliefs, library.gates)
        for start in range(0, len(self.points), BATCH):
            batch = np.arange(start, min(start + BATCH, len(self.points)))
            now = self.situation(batch)
            now = recent.add(now.flight, now, library.kept[self.points[batch]])
            places = np.flatnonzero((start <= rows) & (rows <= batch[-1]))
            places = places[by_place(now.take(rows[places] - start))]
            if len(places):
                self._compare(finder, places, now.take(rows[places] - start), use)

    def _compare(
        self,
        finder: AnalogueFinder,
        places: Ints,
        now: Situation,
        use: Callable[[Ints, Records], None],
    ) -> None:
        # Flights of the same spell share its wind and vectoring, which a later day's will not.
        start_s = self._start_s
        spell_s = min(_SAME_SPELL_S, float(np.ptp(start_s)) / _FEWEST_SPELLS)

        def work(start: int, stop: int) -> None:
            batch = now.take(slice(start, stop))
            for rows, pairs in finder.blocks(batch, flight := batch.flight - 1):
                near = abs(start_s[pairs["flight"]] - start_s[flight[rows], None]) <= spell_s
                pairs["prior"][:, :FROM_LIBRARY][near], pairs["flight"][near] = EXCLUDED, -1
                use(places[start:stop][rows], pairs)

        in_batches(work, len(places), TASK)
