"""Deriving skill from facts. Each flight is foretold from the others, never from itself."""

from concurrent.futures import Executor, Future, ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from tmaflow.airport.runways import Runway
from tmaflow.flights.movements import Movements
from tmaflow.flows.baseline import KnownFlows
from tmaflow.intent import forecast, weights
from tmaflow.intent.forks import Forks
from tmaflow.intent.knowledge import Facts, Knowledge, Skill
from tmaflow.intent.landing import LandingSkill
from tmaflow.intent.library import Library
from tmaflow.intent.past import MOST_FLIGHTS, PastFlights, worth_remembering
from tmaflow.intent.rehearsal import Rehearsal
from tmaflow.intent.runways import UNKNOWN, aims
from tmaflow.intent.states import COVERAGE, HORIZONS, HORIZONS_S, mean_direction
from tmaflow.intent.weights import FLOW, NEXT_ROUTE, POSITION
from tmaflow.routes.tree import ARRIVAL, DEPARTURE, RouteTree
from tmaflow.support.arrays import Bools, Floats, Ints, Records
from tmaflow.support.memory import release_freed
from tmaflow.support.progress import step
from tmaflow.tracking.tracks import VX, VY, X, Y

FEWEST_FLIGHTS = 40  # fewer would fit the network to their accidents

_EXAMPLES, _COMPARED = 100_000, 3000  # points for the network, and for the weights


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
    release_freed()
    past = PastFlights.of(movements)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as beside:
        library = Library(past, facts.airport, facts.radius_m)
        release_freed()
        trainer = _Trainer(library, facts.runways, beside)
        route = beside.submit(lambda: past.routes_at_points(routes.result()))
        trainer.fit()
        facts.tree, facts.past = routes.result(), past.with_routes(route.result())
        forks = Forks(facts.tree, facts.past, library.keys)
        skill = trainer.skill(forks, route.result())
    del trainer
    release_freed()
    return Knowledge(facts, library, forks, skill)


def derive(facts: Facts, skill: Skill | None = None) -> Knowledge:
    """Return what follows from facts, fitting the skill unless it is given."""
    library = Library(facts.past, facts.airport, facts.radius_m)
    forks = Forks(facts.tree, facts.past, library.keys)
    if skill is None:
        # Small products: BLAS's threads would change the last digit.
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as beside:
            trainer = _Trainer(library, facts.runways, beside)
            trainer.fit()
            skill = trainer.skill(forks, facts.past.routes_at_points(facts.tree))
    return Knowledge(facts, library, forks, skill)


class _Trainer:
    """Fits landing times `beside` the rest, and last what needs the routes, which may be late."""

    def __init__(self, library: Library, runways: tuple[Runway, ...], beside: Executor) -> None:
        self._library, self._skill = library, Skill()
        self._flights = library.past.with_tracks
        if self._flights >= FEWEST_FLIGHTS:
            self._rehearsal = Rehearsal(library)
            self._landing = beside.submit(_fit_landing, library, runways, self._rehearsal)

    def fit(self) -> None:
        """Fit all that needs no routes."""
        if self._flights >= FEWEST_FLIGHTS:
            rows = (
                np.random.default_rng(0).permutation(len(self._library.flight))[:_EXAMPLES].copy()
            )
            rows[_COMPARED:].sort()  # so that they are read in order
            self._fit_weights(rows[:_COMPARED])
            release_freed()
            self._fit_position(rows)

    def _fit_terms(self, question: int, rows: Ints, slope: weights.Slope) -> Floats:
        start = self._skill.terms[question]
        return weights.fit_terms(start, self._pairs, rows, slope, self._flights)

    def _fit_weights(self, rows: Ints) -> None:
        library, points = self._library, self._rehearsal.points[rows]
        self._points, self._pairs = points, np.empty(len(rows), weights.EXAMPLE)
        self._rehearsal.compare(
            rows, lambda at, pairs: self._pairs.put(at, weights.as_examples(pairs))
        )
        truth_km = forecast.in_own_axes(library.states[points], library.ahead[points])
        every, voters, flows = np.arange(len(rows)), self._pairs["flight"], library.flows[1]
        votes = np.where(voters < 0, -1, flows[voters])
        terms = self._skill.terms.copy()
        terms[POSITION] = self._fit_terms(POSITION, every, weights.position_slope(truth_km))
        slope = weights.label_slope(votes, flows[library.flight[points]])
        terms[FLOW] = self._fit_terms(FLOW, every, slope)
        self._skill = Skill(np.array(self._flights, np.float32), terms)

    def _summaries(self, rows: Ints) -> Records:
        summaries = np.empty(len(rows), forecast.SUMMARY)

        def summarise(places: Ints, pairs: Records) -> None:
            found = np.empty(len(pairs), forecast.SUMMARY)
            forecast.summarise(pairs, weights.weigh(pairs, self._skill.terms[POSITION]), found)
            summaries.put(places, found)

        self._rehearsal.compare(rows, summarise)
        return summaries

    def _fit_position(self, rows: Ints) -> None:
        library, summaries = self._library, self._summaries(rows)
        release_freed()
        points, now = self._rehearsal.points[rows], self._rehearsal.situation(rows)
        truth_km = forecast.in_own_axes(now.states, library.ahead[points])
        left_s = library.past.flights["duration_s"].to_numpy()[library.flight[points]]
        seen = (left_s - library.past.time_s[points])[:, None] >= HORIZONS_S
        usual = np.flatnonzero(summaries["strangeness"] < forecast.UNLIKE)
        if len(usual) >= FEWEST_FLIGHTS and seen.any(axis=0).all():
            bound_for = (
                library.gates.expected[now.flight - 1],
                mean_direction(self._rehearsal.beliefs),
            )
            inputs = forecast.inputs(now, *bound_for, summaries).take(usual, 0)
            examples = inputs, summaries.take(usual), truth_km[usual], seen[usual]
            self._skill = self._skill._replace(
                position=forecast.fit(*examples, self._flights),
                wander=_wander(now.states, truth_km, seen),
            )

    def skill(self, forks: Forks, route: Ints) -> Skill:
        """Return the whole skill, given the forks and the route at each point of the library."""
        if self._flights >= FEWEST_FLIGHTS:
            points, voters = self._points, self._pairs["flight"]
            row = forks.routes.rows(route[points])
            votes = np.where(voters < 0, -1, forks.taken[row[:, None], voters])
            taken = forks.taken[row, self._library.flight[points]]
            at_fork = np.flatnonzero((taken >= 0) & ((forks.branches[row] >= 0).sum(axis=1) > 1))
            slope = weights.label_slope(votes, taken)
            self._skill.terms[NEXT_ROUTE] = self._fit_terms(NEXT_ROUTE, at_fork, slope)
            return self._skill._replace(landing=self._landing.result())
        return self._skill


def _fit_landing(library: Library, runways: tuple[Runway, ...], past: Rehearsal) -> LandingSkill:
    arriving = np.flatnonzero(past.movement == ARRIVAL)
    now = past.situation(arriving)
    place = {end.name: k for k, end in enumerate(runways)}
    own = np.array([place.get(name, -1) for name in library.past.flights["runway"]])
    own = np.where(now.runway < UNKNOWN, own[now.flight - 1], -1)
    aim = aims(runways, library.runway_flights[ARRIVAL], past.beliefs, now.runway, own)
    return LandingSkill.fit(now, aim, past.to_go_s(arriving), library.radius_m)


def _wander(states: Floats, truth_km: Floats, seen: Bools) -> Floats:
    way_km = np.hypot(states[:, VX], states[:, VY])[:, None] * np.array(HORIZONS_S) / 1000
    missed = np.hypot(truth_km[:, :, X] - way_km, truth_km[:, :, Y]) / (way_km + 0.1)
    quantiles = [np.quantile(missed[seen[:, h], h], COVERAGE) for h in range(HORIZONS)]
    return np.array(quantiles, np.float32)
