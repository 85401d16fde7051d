"""One set of analogues for each report, read for its position, flow, runway and next route."""

from typing import NamedTuple, Self

import numpy as np

from tmaflow.intent import forecast
from tmaflow.intent.analogues import TASK, Comparer, by_place
from tmaflow.intent.attributes import Gates
from tmaflow.intent.knowledge import Knowledge
from tmaflow.intent.library import FROM_LIBRARY, Library
from tmaflow.intent.recent import RecentTraffic
from tmaflow.intent.states import Situation, mean_direction
from tmaflow.intent.weights import FLOW, NEXT_ROUTE, POSITION, vote, weigh
from tmaflow.support.arrays import Bools, Floats, Ints, Records
from tmaflow.support.kernels import in_threads, vector_kernel

_HABIT = 0.02  # the weight of the usual shares of a fork, beside 1 for all the analogues
_DOUBT = 0.5  # the weight of all that no analogue shows, over the root of the flights seen
_WELL_KNOWN = 30  # flights on a runway by which half of its ways have been seen
_IN_USE = 0.3  # of the belief in the busiest runway, from which another counts as in use
_ANY_WIND = 0.8  # the most that is believed of a flow while the runway is unknown
_ONE_VOICE = 0.25  # the doubt in a vote that one analogue decides


class Question(NamedTuple):
    """Reports of aircraft in flight, with all that is known of them."""

    now: Situation
    recent: RecentTraffic
    beliefs: Floats  # of runways, in the rows that `now.runway` names
    gates: Gates
    told: Ints  # for each report, its row of `gates`
    route: Ints  # for each report, its row of the tree's routes, or -1

    def take(self, rows: Ints) -> Self:
        """Return the question of some of the reports."""
        return self._replace(now=self.now.take(rows), told=self.told[rows], route=self.route[rows])


class Belief(NamedTuple):
    """A row for each report."""

    familiar: Bools  # near the way of some past flight
    flows: Floats  # the probability of each of the library's flows
    runways: Floats  # of each of its runways
    branches: Floats  # and of each branch of the route
    positions_m: Floats  # by horizon
    radii_m: Floats


def believe(known: Knowledge, asked: Question) -> Belief:
    """Return what the analogues say of each report."""
    order = by_place(asked.now)
    back = np.empty_like(order)
    back[order] = np.arange(len(order))
    return Belief._make(each.take(back, 0) for each in _believe(known, asked.take(order)))


def _believe(known: Knowledge, asked: Question) -> Belief:
    library, forks, terms, now = known.library, known.forks, known.skill.terms, asked.now
    comparer = Comparer(library, asked.recent, asked.beliefs, asked.gates)
    fork = np.where(forks.branches[asked.route, 0] < 0, -1, asked.route)
    credit, directions = _runway_credit(library, asked.beliefs), mean_direction(asked.beliefs)

    def work(start: int, stop: int) -> tuple[Floats, ...]:
        own, count = now.take(slice(start, stop)), stop - start
        summaries, always = np.empty(count, forecast.SUMMARY), np.zeros(count, np.int64)
        votes = []
        for rows, pairs in comparer.blocks(own, asked.told[start:stop]):
            forecast.summarise(pairs, weigh(pairs, terms[POSITION]), summaries[rows])
            weights = weigh(pairs, terms[FLOW])
            flows, runways = (
                vote(weights, pairs, numbers[None], always[rows], len(names) + 1)[:, :-1]
                for names, numbers in (library.flows, library.runways)
            )
            trust = _trust(
                weights, pairs, library.flights, credit, own.runway[rows], own.movement[rows]
            )
            weights, at = weigh(pairs, terms[NEXT_ROUTE]), fork[start:stop][rows]
            branches = vote(weights, pairs, forks.taken, at, forks.width + 1)
            votes.append((flows * trust[:, None], runways * trust[:, None], branches))
        gates = asked.gates.expected[asked.told[start:stop]]
        inputs = forecast.inputs(own, gates, directions, summaries)
        foretold = forecast.foretell(known.skill.position, own.states, inputs, summaries)
        return summaries["strangeness"], *map(np.concatenate, zip(*votes, strict=True)), *foretold

    parts = zip(*in_threads(work, len(fork), TASK), strict=True)
    strangeness, flows, runways, branches, positions_m, radii_m = map(np.concatenate, parts)
    # The further from every past flight, and the fewer of them, the likelier a way never seen.
    usual = 1 / (1 + strangeness**2)
    flows *= (usual * (1 - _DOUBT / np.sqrt(len(library.past) + 1)))[:, None]
    heard = branches.sum(axis=1, keepdims=True) + _HABIT
    voted = (branches[:, :-1] + _HABIT * forks.shares[asked.route]) / heard
    doubt = _DOUBT / np.sqrt(forks.flights[asked.route, None] + 1)
    ways = forks.branches[asked.route] >= 0
    branches = (1 - doubt) * voted + doubt * ways / (ways.sum(axis=1, keepdims=True) + 1)
    return Belief(strangeness < forecast.UNLIKE, flows, runways, branches, positions_m, radii_m)


def _runway_credit(library: Library, beliefs: Floats) -> Floats:
    """Return, by belief, movement and sector, how far a past flight on that runway is a guide.

    One on a runway that is out of use tells of a change only if the model would know the ways to
    the runway in use. If it hardly does, that it finds no analogue there means nothing.
    """
    total = beliefs.sum(axis=1)[:, None] + 1e-9
    flights = (beliefs[:, None] * library.runway_flights).max(axis=2)
    known = flights / (flights + _WELL_KNOWN)
    credit = np.maximum(np.minimum(beliefs[:, None] / _IN_USE, 1) ** 2, known[:, :, None])
    return np.where(total[:, :, None] < 1e-6, _ANY_WIND, credit).astype(np.float32)


@vector_kernel
def _trust(
    weights: Floats, pairs: Records, flights: Records, credit: Floats, belief: Ints, movement: Ints
) -> Floats:
    """Return the part of each vote that is to be believed."""
    trust = np.empty(len(pairs), np.float32)
    for i in range(len(pairs)):
        total, credited, square = 1e-30, 0.0, 0.0
        for j in range(FROM_LIBRARY):
            runway = flights[pairs[i].flight[j]].runway
            total += weights[i, j]
            credited += weights[i, j] * credit[belief[i], movement[i], runway]
            square += float(weights[i, j]) ** 2
        trust[i] = credited / total * (1 - _ONE_VOICE * square / total / total)
    return trust
