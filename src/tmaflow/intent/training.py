"""Deriving skill from facts. Each flight is foretold from the others, never from itself."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from tmaflow.airport.runways import Runway
from tmaflow.flights.movements import Movements
from tmaflow.flows.baseline import KnownFlows
from tmaflow.intent import forecast, weights
from tmaflow.intent.analogues import COMPARISON, EXCLUDED, TASK, Comparer
from tmaflow.intent.forks import Forks
from tmaflow.intent.knowledge import Facts, Knowledge, Skill
from tmaflow.intent.landing import LandingSkill
from tmaflow.intent.library import FROM_LIBRARY, Library
from tmaflow.intent.past import MOST_FLIGHTS, PastFlights, worth_remembering
from tmaflow.intent.recent import RecentTraffic
from tmaflow.intent.runways import UNKNOWN, RunwayBelief, aims
from tmaflow.intent.states import COVERAGE, HORIZONS, HORIZONS_S, Situation
from tmaflow.intent.weights import FLOW, NEXT_ROUTE, POSITION
from tmaflow.routes.tree import ARRIVAL, DEPARTURE, RouteTree
from tmaflow.support.arrays import Bools, Floats, Ints, Records
from tmaflow.support.kernels import in_threads
from tmaflow.support.progress import step
from tmaflow.tracking.tracks import VX, VY, X, Y

FEWEST_FLIGHTS = 40  # fewer would fit the network to their accidents

_EXAMPLES, _COMPARED = 100_000, 3000  # points for the network, and for the weights
_REPLAYED = 1 << 14  # points at a time, to hold few copies
_SAME_SPELL_S, _FEWEST_SPELLS = 1800.0, 30
_FINAL_S = 150.0  # about when the tracker tells an arrival's runway
_UNTIMED_S = 4 * 3600.0  # flights of unknown time are taken in order, too far apart to meet


def start_routes(movements: Movements) -> "Future[RouteTree] | None":
    """Begin to learn the route tree in a thread, unless flows must first choose the flights."""
    if not 0 < len(movements) <= MOST_FLIGHTS:
        return None
    beside = ThreadPoolExecutor(1)
    movement = np.where(movements.arriving, ARRIVAL, DEPARTURE)
    tree = beside.submit(RouteTree().fit, movements.tracks, movement)
    beside.shutdown(wait=False)
    return tree


def train(
    movements: Movements, flows: KnownFlows, routes: "Future[RouteTree] | None" = None
) -> Knowledge:
    """Learn from as many of the movements as a model remembers. `routes` may have been started."""
    if not (wanted := worth_remembering(movements.table)).all():
        movements = movements.take(np.flatnonzero(wanted))
    facts = Facts(movements.airport, movements.radius_m, flows, movements.runways)
    if (routes := routes or start_routes(movements)) is None:
        return derive(facts)
    step("Learning routes and intent")
    with threadpool_limits(1, "blas"):
        library = Library(PastFlights.of(movements), facts.airport, facts.radius_m)
        trainer = _Trainer(library, facts.runways)
        facts.tree = routes.result()
        route = library.past.routes_at_points(facts.tree)
        facts.past = library.past.with_routes(route)
        forks = Forks(facts.tree, facts.past, library.keys)
        return Knowledge(facts, library, forks, trainer.skill(forks, route))


def derive(facts: Facts, skill: Skill | None = None) -> Knowledge:
    """Return what follows from facts, fitting the skill unless it is given."""
    library = Library(facts.past, facts.airport, facts.radius_m)
    forks = Forks(facts.tree, facts.past, library.keys)
    if skill is None:
        with threadpool_limits(1, "blas"):  # small products: threads would change the last digit
            skill = _Trainer(library, facts.runways).skill(
                forks, facts.past.routes_at_points(facts.tree)
            )
    return Knowledge(facts, library, forks, skill)


class _Trainer:
    """Fits all that needs no routes at once, so that the tree can be learned meanwhile."""

    def __init__(self, library: Library, runways: tuple[Runway, ...]) -> None:
        self._library, self._skill = library, Skill()
        self._flights = library.past.with_tracks
        if self._flights < FEWEST_FLIGHTS:
            return
        past = library.past
        start_s = past.flights["start_s"].to_numpy().copy()
        untimed = np.isnan(start_s)
        start_s[untimed] = np.flatnonzero(untimed) * _UNTIMED_S
        # Flights of the same spell share its wind and vectoring, which a later day's will not.
        self._start_s = start_s
        self._spell_s = min(_SAME_SPELL_S, float(np.ptp(start_s)) / _FEWEST_SPELLS)
        stream = _Stream.of(library, start_s)
        with ThreadPoolExecutor(1) as beside:
            landing = beside.submit(_fit_landing, library, runways, stream)
            chosen = np.random.default_rng(0).permutation(len(stream.points))[:_EXAMPLES].copy()
            # In time order, one's recent traffic is in the cache for the next.
            chosen[_COMPARED:].sort()
            self._points = stream.points[chosen]
            self._fit_position(*self._fit_weights(stream, chosen))
        self._skill = self._skill._replace(landing=landing.result())

    def _blocks(
        self, comparer: Comparer, now: Situation, start: int, stop: int
    ) -> Iterator[tuple[slice, Records]]:
        flight, start_s = self._library.flight[self._points[start:stop]], self._start_s
        for rows, pairs in comparer.blocks(now.take(slice(start, stop)), flight):
            near = abs(start_s[pairs["flight"]] - start_s[flight[rows], None]) <= self._spell_s
            pairs["prior"][:, :FROM_LIBRARY][near], pairs["flight"][near] = EXCLUDED, -1
            yield rows, pairs

    def _fit_terms(self, question: int, rows: Ints, slope: weights.Slope) -> Floats:
        start = self._skill.terms[question]
        return weights.fit_terms(start, self._pairs, rows, slope, self._flights)

    def _fit_weights(self, stream: "_Stream", chosen: Ints) -> tuple[Situation, Floats, Records]:
        """Return the chosen points' situations, where they are bound and what analogues say."""
        library, (now, recent) = self._library, stream.replay(self._library, chosen)
        comparer = Comparer(library, recent, stream.beliefs, library.gates)
        self._pairs = np.empty(min(_COMPARED, len(chosen)), COMPARISON)
        for rows, pairs in self._blocks(comparer, now, 0, len(self._pairs)):
            self._pairs[rows] = pairs

        every, voters, flows = np.arange(len(self._pairs)), self._pairs["flight"], library.flows[1]
        points, votes = self._points[every], np.where(voters < 0, -1, flows[voters])
        truth_km = forecast.in_own_axes(now.states[every], library.ahead[points])
        terms = self._skill.terms.copy()
        terms[POSITION] = self._fit_terms(POSITION, every, weights.position_slope(truth_km))
        slope = weights.label_slope(votes, flows[library.flight[points]])
        terms[FLOW] = self._fit_terms(FLOW, every, slope)
        self._skill = Skill(np.array(self._flights, np.float32), terms)

        summaries = np.empty(len(chosen), forecast.SUMMARY)

        def summarise(start: int, stop: int) -> None:
            for rows, pairs in self._blocks(comparer, now, start, stop):
                weight = weights.weigh(pairs, terms[POSITION])
                forecast.summarise(pairs, weight, summaries[start:stop][rows])

        in_threads(summarise, len(chosen), TASK)
        return now, comparer.bound_for(now, library.flight[self._points]), summaries

    def _fit_position(self, now: Situation, bound_for: Floats, summaries: Records) -> None:
        library, points = self._library, self._points
        truth_km = forecast.in_own_axes(now.states, library.ahead[points])
        left_s = library.past.flights["duration_s"].to_numpy()[library.flight[points]]
        seen = (left_s - library.past.time_s[points])[:, None] >= HORIZONS_S
        usual = np.flatnonzero(summaries["strangeness"] < forecast.UNLIKE)
        if len(usual) >= FEWEST_FLIGHTS and seen.any(axis=0).all():
            inputs = forecast.inputs(now, bound_for, summaries).take(usual, 0)
            examples = inputs, summaries.take(usual), truth_km[usual], seen[usual]
            self._skill = self._skill._replace(
                position=forecast.fit(*examples, self._flights),
                wander=_wander(now.states, truth_km, seen),
            )

    def skill(self, forks: Forks, route: Ints) -> Skill:
        """Return the whole skill, given the forks and the route at each point of the library."""
        if self._flights >= FEWEST_FLIGHTS:
            points, voters = self._points[: len(self._pairs)], self._pairs["flight"]
            row = forks.routes.rows(route[points])
            votes = np.where(voters < 0, -1, forks.taken[row[:, None], voters])
            taken = forks.taken[row, self._library.flight[points]]
            at_fork = np.flatnonzero((taken >= 0) & ((forks.branches[row] >= 0).sum(axis=1) > 1))
            slope = weights.label_slope(votes, taken)
            self._skill.terms[NEXT_ROUTE] = self._fit_terms(NEXT_ROUTE, at_fork, slope)
        return self._skill


class _Stream(NamedTuple):
    """The library's points in time order, as `predict` would have met them."""

    points: Ints
    time_s: Floats
    flight: Ints
    movement: Ints
    runway: Ints  # a row of the beliefs
    beliefs: Floats

    @classmethod
    def of(cls, library: Library, start_s: Floats) -> Self:
        past = library.past
        time_s = start_s[library.flight] + past.time_s
        points = np.argsort(time_s, kind="stable")
        time_s, flight = time_s[points], library.flight[points]
        movement, course_deg = past.movement[flight], past.flights["runway_course_deg"].to_numpy()
        shown = (movement == DEPARTURE) | (_to_go_s(library, points) < _FINAL_S)
        beliefs, runway = RunwayBelief().follow(
            time_s, flight + 1, movement, np.where(shown, course_deg[flight], np.nan)
        )
        return cls(points, time_s, flight + 1, movement, runway, beliefs)

    def situation(self, library: Library, rows: Ints) -> Situation:
        """Return what was known at these rows, short of the recent traffic."""
        states, none = library.states.take(self.points[rows], 0), np.empty((len(rows), 0), int)
        told = self.time_s[rows], self.flight[rows], self.movement[rows]
        return Situation(*told, states, self.runway[rows], none, none)

    def replay(self, library: Library, rows: Ints) -> tuple[Situation, RecentTraffic]:
        """Return all that was known at these rows, and the traffic to which that points."""
        recent, order, found = RecentTraffic(len(self.points)), rows.argsort(), []
        for start in range(0, len(self.points), _REPLAYED):
            part = slice(start, start + _REPLAYED)
            points, flight = self.points[part], self.flight[part]
            states, kept = library.states.take(points, 0), library.kept[points]
            added = recent.add(flight - 1, flight, self.time_s[part], states, kept)
            wanted = rows[order[slice(*rows.searchsorted([part.start, part.stop], sorter=order))]]
            found.append([each[wanted - start] for each in added])
        chains, before = (
            np.concatenate(each)[order.argsort()] for each in zip(*found, strict=True)
        )
        return self.situation(library, rows)._replace(chains=chains, points=before), recent


def _to_go_s(library: Library, points: Ints) -> Floats:
    landing_s = library.past.flights["landing_s"].to_numpy()[library.flight[points]]
    return np.asarray(landing_s - library.past.time_s[points])


def _fit_landing(library: Library, runways: tuple[Runway, ...], stream: _Stream) -> LandingSkill:
    arriving = np.flatnonzero(stream.movement == ARRIVAL)
    now = stream.situation(library, arriving)
    place = {end.name: k for k, end in enumerate(runways)}
    own = np.array([place.get(name, -1) for name in library.past.flights["runway"]])
    own = np.where(now.runway < UNKNOWN, own[now.flight - 1], -1)
    aim = aims(runways, library.runway_flights[ARRIVAL], stream.beliefs, now.runway, own)
    return LandingSkill.fit(now, aim, _to_go_s(library, stream.points[arriving]), library.radius_m)


def _wander(states: Floats, truth_km: Floats, seen: Bools) -> Floats:
    way_km = np.hypot(states[:, VX], states[:, VY])[:, None] * np.array(HORIZONS_S) / 1000
    missed = np.hypot(truth_km[:, :, X] - way_km, truth_km[:, :, Y]) / (way_km + 0.1)
    quantiles = [np.quantile(missed[seen[:, h], h], COVERAGE) for h in range(HORIZONS)]
    return np.array(quantiles, np.float32)
