"""Deriving skill from facts. Each flight is foretold from the others, never from itself."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from tmaflow.airport.runways import Runway
from tmaflow.flights.movements import Movements
from tmaflow.flows.baseline import KnownFlows
from tmaflow.intent import forecast, weights
from tmaflow.intent.analogues import COMPARISON, EXCLUDED, Comparer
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
from tmaflow.support.progress import step
from tmaflow.tracking.tracks import VX, VY, X, Y

FEWEST_FLIGHTS = 40  # fewer would fit the network to their accidents

_EXAMPLES, _COMPARED = 100_000, 3000  # points for the network, and for the weights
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
        to_go_s = past.flights["landing_s"].to_numpy()[library.flight] - past.time_s
        order, now, recent, beliefs = _replay(library, start_s, to_go_s)

        arriving = np.flatnonzero(now.movement == ARRIVAL)
        arrivals = now.take(arriving)
        place = {end.name: k for k, end in enumerate(runways)}
        own = np.array([place.get(name, -1) for name in past.flights["runway"]])
        own = np.where(arrivals.runway < UNKNOWN, own[arrivals.flight - 1], -1)
        aim = aims(runways, library.runway_flights[ARRIVAL], beliefs, arrivals.runway, own)
        landing = LandingSkill.fit(arrivals, aim, to_go_s[order[arriving]], library.radius_m)

        chosen = np.random.default_rng(0).permutation(len(order))[:_EXAMPLES]
        chosen[
            _COMPARED:
        ].sort()  # in time order, one's recent traffic is in the cache for the next
        self._points, self._now = order[chosen], now.take(chosen)
        self._comparer = Comparer(library, recent, beliefs, library.gates)
        self._pairs = np.empty(min(_COMPARED, len(chosen)), COMPARISON)
        for rows, pairs in self._blocks(len(self._pairs)):
            self._pairs[rows] = pairs
        self._fit_flow_and_position(landing)

    def _blocks(self, count: int) -> Iterator[tuple[slice, Records]]:
        flight, start_s = self._library.flight[self._points[:count]], self._start_s
        for rows, pairs in self._comparer.blocks(self._now.take(slice(count)), flight):
            near = abs(start_s[pairs["flight"]] - start_s[flight[rows], None]) <= self._spell_s
            pairs["prior"][:, :FROM_LIBRARY][near], pairs["flight"][near] = EXCLUDED, -1
            yield rows, pairs

    def _fit_terms(self, question: int, rows: Ints, slope: weights.Slope) -> Floats:
        start = self._skill.terms[question]
        return weights.fit_terms(start, self._pairs, rows, slope, self._flights)

    def _fit_flow_and_position(self, landing: LandingSkill) -> None:
        library, states, points = self._library, self._now.states, self._points
        truth_km = forecast.in_own_axes(states, library.ahead[points])
        left_s = library.past.flights["duration_s"].to_numpy()[library.flight[points]]
        seen = (left_s - library.past.time_s[points])[:, None] >= HORIZONS_S

        every, voters, flows = np.arange(len(self._pairs)), self._pairs["flight"], library.flows[1]
        votes = np.where(voters < 0, -1, flows[voters])
        terms = self._skill.terms.copy()
        terms[POSITION] = self._fit_terms(POSITION, every, weights.position_slope(truth_km))
        slope = weights.label_slope(votes, flows[library.flight[points]])
        terms[FLOW] = self._fit_terms(FLOW, every, slope)
        flights = np.array(self._flights, np.float32)
        self._skill = Skill(flights, terms, landing=landing)

        summaries = np.empty(len(points), forecast.SUMMARY)
        for rows, pairs in self._blocks(len(points)):
            forecast.summarise(pairs, weights.weigh(pairs, terms[POSITION]), summaries[rows])
        usual = np.flatnonzero(summaries["strangeness"] < forecast.UNLIKE)
        if len(usual) >= FEWEST_FLIGHTS and seen.any(axis=0).all():
            bound_for = self._comparer.bound_for(self._now, library.flight[points])
            inputs = forecast.inputs(self._now, bound_for, summaries)
            examples = inputs[usual], summaries[usual], truth_km[usual], seen[usual]
            network, wander = (
                forecast.fit(*examples, self._flights),
                _wander(states, truth_km, seen),
            )
            self._skill = self._skill._replace(position=network, wander=wander)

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


def _replay(
    library: Library, start_s: Floats, to_go_s: Floats
) -> tuple[Ints, Situation, RecentTraffic, Floats]:
    """Return the library's points in time order, and what `predict` would have known at each."""
    past = library.past
    time_s = start_s[library.flight] + past.time_s
    order = np.argsort(time_s, kind="stable")
    time_s, flight, states = time_s[order], library.flight[order], library.states.take(order, 0)
    movement, course_deg = past.movement[flight], past.flights["runway_course_deg"].to_numpy()
    shown = (movement == DEPARTURE) | (to_go_s[order] < _FINAL_S)
    beliefs, runway = RunwayBelief().follow(
        time_s, flight + 1, movement, np.where(shown, course_deg[flight], np.nan)
    )
    recent = RecentTraffic(len(order))
    chains, points = recent.add(flight, flight + 1, time_s, states, library.kept[order])
    now = Situation(time_s, flight + 1, movement, states, runway, chains, points)
    return order, now, recent, beliefs


def _wander(states: Floats, truth_km: Floats, seen: Bools) -> Floats:
    way_km = np.hypot(states[:, VX], states[:, VY])[:, None] * np.array(HORIZONS_S) / 1000
    missed = np.hypot(truth_km[:, :, X] - way_km, truth_km[:, :, Y]) / (way_km + 0.1)
    quantiles = [np.quantile(missed[seen[:, h], h], COVERAGE) for h in range(HORIZONS)]
    return np.array(quantiles, np.float32)
