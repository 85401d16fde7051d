"""One set of analogues for each report, read for its position, flow, runway and next route."""

from typing import NamedTuple, Self

import numpy as np

from tmaflow.intent.analogues import TASK, AnalogueFinder, by_place, count_abeam
from tmaflow.intent.attributes import Gates
from tmaflow.intent.library import FROM_LIBRARY, Library
from tmaflow.intent.recent import RecentTraffic
from tmaflow.intent.states import Situation
from tmaflow.intent.summary import SUMMARY, UNLIKE, summary_of
from tmaflow.intent.training import FittedModel
from tmaflow.intent.weights import FLOW, NEXT_ROUTE, vote
from tmaflow.support.arrays import Bools, Floats, Ints, Records
from tmaflow.support.kernels import vector_kernel
from tmaflow.support.threads import in_batches
from tmaflow.tracks import Z

_HABIT = 0.02  # the weight of the usual shares of a fork, beside 1 for all the analogues
_UNSEEN = 0.5  # prior mass for outcomes that no analogue shows. It shrinks as 1/√n
_WELL_KNOWN = 30  # flights on a runway by which half of its ways have been seen
_IN_USE = 0.3  # of the belief in the busiest runway, from which another counts as in use
_ANY_WIND = 0.8  # the most that is believed of a flow while the runway is unknown
_ONE_VOICE = 0.25  # the discount on a vote that one analogue decides
# Much ordinary traffic is vectored well off every route. A way is usual if enough analogues pass
# within a little over a route's width, which grows with range and stays well short of 5 NM.
_REACH_M, _REACH_PER_M, _MOST_REACH_M = 1400.0, 0.045, 6000.0
_ENOUGH_ANALOGUES = 4  # one stray is no precedent
_ENOUGH_FLIGHTS = 100  # on a runway, before a way to or from it that none has flown is unusual


class ForecastInputs(NamedTuple):
    """Reports of aircraft in flight, with all that is known of them."""

    now: Situation
    recent: RecentTraffic
    beliefs: Floats  # of runways, in the rows that `now.runway` names
    gates: Gates
    gate_row: Ints  # for each report, its row of `gates`
    route: Ints  # for each report, its row of the tree's routes, or -1

    def take(self, rows: Ints) -> Self:
        """Return the question of some of the reports."""
        return self._replace(
            now=self.now.take(rows), gate_row=self.gate_row[rows], route=self.route[rows]
        )


class Belief(NamedTuple):
    """A row for each report."""

    familiar: Bools  # near the way of some past flight
    astray: Bools  # where hardly any has flown
    flows: Floats  # the probability of each of the library's flows
    runways: Floats  # of each of its runways
    branches: Floats  # and of each branch of the route
    summaries: Records  # of the way ahead


def predict_belief(model: FittedModel, inputs: ForecastInputs) -> Belief:
    """Return what the analogues say of each report."""
    order = by_place(inputs.now)
    back = np.empty_like(order)
    back[order] = np.arange(len(order))
    return Belief._make(each.take(back, 0) for each in _predict(model, inputs.take(order)))


def _predict(model: FittedModel, inputs: ForecastInputs) -> Belief:
    library, forks, parts, now = model.library, model.forks, model.parameters, inputs.now
    finder = AnalogueFinder(library, inputs.recent, inputs.beliefs, inputs.gates)
    fork = np.where(forks.branches[inputs.route, 0] < 0, -1, inputs.route)
    credit = _runway_credit(library, inputs.beliefs)

    def work(start: int, stop: int) -> tuple[Floats, ...]:
        batch, gate_row = now.take(slice(start, stop)), inputs.gate_row[start:stop]
        summaries, always = np.empty(len(gate_row), SUMMARY), np.zeros(len(gate_row), np.int64)
        reach_m = np.minimum(
            _REACH_M + _REACH_PER_M * np.hypot(*batch.states[:, :Z].T), _MOST_REACH_M
        )
        votes = []
        for rows, pairs in finder.blocks(batch, gate_row):
            summaries[rows] = summary_of(pairs, parts.weights)
            weights = parts.weights.predict(pairs, FLOW)
            flows, runways = (
                vote(weights, pairs, numbers[None], always[rows], len(names) + 1)[:, :-1]
                for names, numbers in (library.flows, library.runways)
            )
            trust = _trust(
                weights, pairs, library.flights, credit[batch.runway[rows], batch.movement[rows]]
            )
            weights = parts.weights.predict(pairs, NEXT_ROUTE)
            branches = vote(weights, pairs, forks.taken, fork[start:stop][rows], forks.width + 1)
            near = count_abeam(pairs, reach_m[rows])
            votes.append((flows * trust[:, None], runways * trust[:, None], branches, near))
        return summaries, *map(np.concatenate, zip(*votes, strict=True))

    columns = zip(*in_batches(work, len(fork), TASK), strict=True)
    summaries, flows, runways, branches, near = map(np.concatenate, columns)
    novelty = summaries["novelty"]
    known = _flights_on(library, inputs.beliefs)[now.runway, now.movement]
    astray = (near < _ENOUGH_ANALOGUES) & (known >= _ENOUGH_FLIGHTS)

    # The further from every past flight, and the fewer of them, the likelier a way never seen.
    usual = 1 / (1 + novelty**2)
    flows *= (usual * (1 - _UNSEEN / np.sqrt(len(library.past) + 1)))[:, None]
    total = branches.sum(axis=1, keepdims=True) + _HABIT
    voted = (branches[:, :-1] + _HABIT * forks.shares[inputs.route]) / total
    unseen = _UNSEEN / np.sqrt(forks.flights[inputs.route, None] + 1)
    ways = forks.branches[inputs.route] >= 0
    branches = (1 - unseen) * voted + unseen * ways / (ways.sum(axis=1, keepdims=True) + 1)
    return Belief(novelty < UNLIKE, astray, flows, runways, branches, summaries)


def _flights_on(library: Library, beliefs: Floats) -> Floats:
    """Return, by belief and movement, the model's flights on that runway, or else its busiest."""
    beliefs = np.where(beliefs.any(axis=1, keepdims=True), beliefs, 1)
    return np.asarray((beliefs[:, None] * library.runway_flights).max(axis=2))


def _runway_credit(library: Library, beliefs: Floats) -> Floats:
    """Return, by belief, movement and sector, how far a past flight on that runway is a guide.

    One on a runway that is out of use tells of a change only if the model would know the ways to
    the runway in use. If it hardly does, that it finds no analogue there means nothing.
    """
    total = beliefs.sum(axis=1)[:, None] + 1e-9
    flights = _flights_on(library, beliefs)
    model = flights / (flights + _WELL_KNOWN)
    credit = np.maximum(np.minimum(beliefs[:, None] / _IN_USE, 1) ** 2, model[:, :, None])
    return np.where(total[:, :, None] < 1e-6, _ANY_WIND, credit).astype(np.float32)


@vector_kernel
def _trust(weights: Floats, pairs: Records, flights: Records, credit: Floats) -> Floats:
    """Return the part of each vote that is to be believed."""
    trust = np.empty(len(pairs), np.float32)
    for i in range(len(pairs)):
        total, credited, square = 1e-30, 0.0, 0.0
        for j in range(FROM_LIBRARY):
            runway = flights[pairs[i].flight[j]].runway
            total += weights[i, j]
            credited += weights[i, j] * credit[i, runway]
            square += float(weights[i, j]) ** 2
        trust[i] = credited / total * (1 - _ONE_VOICE * square / total / total)
    return trust
