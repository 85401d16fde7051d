"""One set of analogues for each report, read three ways: for position, flow and next route."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.intent import analogues as an
from tmaflow.intent import forecast
from tmaflow.intent import states as st
from tmaflow.intent.forecast import Network
from tmaflow.intent.forks import Forks
from tmaflow.intent.library import Library
from tmaflow.intent.neighbours import (
    ANALOGUES,
    FROM_LIBRARY,
    FROM_RECENT,
    LEAF,
    search_keys,
    search_library,
    search_recent,
)
from tmaflow.intent.runway_use import SAME_RUNWAY
from tmaflow.intent.traffic import FOREIGN, INBOUND, Situation
from tmaflow.intent.trails import Trails
from tmaflow.routes.tree import ARRIVAL, DEPARTURE, RouteTree
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.kernels import in_threads

POSITION, FLOW, NEXT_ROUTE = range(3)
OTHER = 2  # a movement, after DEPARTURE and ARRIVAL

# Where learning starts, and what serves until there is traffic to learn from. The columns are
# those of a comparison: the log of each gap's factor, then each clue's.
DEFAULT_TERMS = np.array(
    [
        [-1, -1, -1, -0.5, 1.5, 0, -0.5, -1, -1, -1, 1, 0.5, 1, 0.6, 0.4, 0, -1.1, 0.2, 0.2, 0.2],
        [-1, -2, -1, 0, -1, -1, -0.5, -1, -1, 0, -1, 0, 8, 1, 1, 0, 0, 0.2, 0.2, 0.2],
        [-1, -1, -1, -0.5, -1, -0.5, -0.5, -1, -1, -1, -1, 0, 2, 1, 1, 0, 0, 0.2, 0.2, 0.2],
    ],
    np.float32,
)

_BLOCK, _TASK = 128, 1024  # reports compared at a time, and given to a thread at a time
_OTHER_RUNWAY = 0.05  # the belief that is left for a runway which nobody has used lately
_HABIT = 0.02  # the weight of the usual shares of a fork, beside 1 for all the analogues
_DOUBT = 0.5  # the weight of all that no analogue shows, over the root of the flights seen


class Skill(NamedTuple):
    """What training sets. `wander` is dead reckoning's 90% error as a part of the way flown."""

    terms: Floats = DEFAULT_TERMS
    network: Network = Network.silent()
    wander: Floats = np.array([0.3, 0.5, 0.65], np.float32)


@dataclass
class Knowledge:
    """All that has been learned about one airport."""

    airport: Airport
    radius_m: float
    directions: pl.DataFrame
    tree: RouteTree
    library: Library
    skill: Skill
    forks: Forks = field(init=False)

    def __post_init__(self) -> None:
        self.forks = Forks(self.tree, self.library)


class Belief(NamedTuple):
    """A row for each report."""

    movement: Ints
    familiar: Bools  # near the way of some past flight
    flows: Floats  # the probability of each of the library's flows
    branches: Floats  # and of each branch of the route
    positions_m: Floats  # by horizon
    radii_m: Floats


def factors(terms: Floats) -> Floats:
    """Return terms as `weigh` takes them."""
    return np.concatenate([np.exp(terms[..., : an.GAPS]), terms[..., an.GAPS :]], axis=-1)


def presumed_movement(role: Ints) -> Ints:
    """Return the only movement that an aircraft in each role can make here, or -1."""
    return np.where(role == INBOUND, ARRIVAL, np.where(role > INBOUND, -1, role))


class Comparer:
    """Finds and compares the analogues of some reports. `gates[description]` is their evidence."""

    def __init__(
        self, known: Knowledge, trails: Trails, now: Situation, gates: Floats, description: Ints
    ) -> None:
        self._index, self._radius_m = known.library.index, float(known.radius_m)
        self._ring = trails.points, trails.time_s, trails.links
        self._now, self._gates, self._description = now, gates, description
        self._movement = presumed_movement(now.role)
        # A departure's own runway is known, whatever the others have used since.
        use = np.concatenate([np.stack([SAME_RUNWAY] * 2, axis=1) * 3, now.runways])
        expected = use / (known.library.runway_shares + 0.02) + _OTHER_RUNWAY
        self._runways = np.log(expected / (use.max(axis=2, keepdims=True) + _OTHER_RUNWAY))
        self._epoch = np.where(now.role == DEPARTURE, now.own_runway, now.epoch + st.SECTORS)
        seen = (use * known.library.runway_seen).max(axis=2)
        self._seen = (seen + _OTHER_RUNWAY) / (use.max(axis=2) + _OTHER_RUNWAY)

    def known_runway(self, movement: Ints) -> Floats:
        """Return the chance that each report's runway is one of which the library has flights."""
        return np.asarray(self._seen[self._epoch, np.minimum(movement, ARRIVAL)])

    def blocks(self, start: int, stop: int) -> Iterator[tuple[slice, Floats, Ints]]:
        """Yield rows, their comparisons and each analogue's flight, in arrays that are reused."""
        now, (leaves, boxes) = self._now.take(slice(start, stop)), self._index
        old = np.empty((stop - start, FROM_LIBRARY // LEAF), np.int64)
        new = np.empty((stop - start, FROM_RECENT), np.int64)
        levelled = now.states[:, st.LEVELLED].copy()
        search_library(boxes, search_keys(now.states), levelled, len(leaves) - 1, old)
        search_recent(
            *self._ring, now.time_s, now.states, now.leg, now.chains, now.number, now.points, new
        )
        pairs = np.empty((_BLOCK, an.ROWS, ANALOGUES), np.float32)
        flights = np.full((_BLOCK, ANALOGUES), -1, np.int64)
        for first in range(0, stop - start, _BLOCK):
            count = min(_BLOCK, stop - start - first)
            own, rows = slice(first, first + count), slice(start + first, start + first + count)
            clues = self._gates, self._description[rows], self._runways, self._epoch[rows]
            an.gather_library(leaves, old[own], self._movement[rows], *clues, pairs, flights)
            an.gather_recent(*self._ring, new[own], now.time_s[own], now.number[own], pairs)
            an.compare(now.states[own], self._radius_m, pairs)
            yield rows, pairs[:count], flights[:count]


def believe(
    known: Knowledge, trails: Trails, now: Situation, keys: Ints, description: Ints, route: Ints
) -> Belief:
    """Answer for aircraft in flight, with attributes `keys[description]` and route rows `route`."""
    library, forks, count = known.library, known.forks, len(now.time_s)
    comparer = Comparer(known, trails, now, library.gates.remembered_evidence(keys), description)
    terms = factors(known.skill.terms)
    labels = np.array([library.flights["movement"].to_numpy(), library.flow_numbers], np.int16)
    presumed = presumed_movement(now.role)
    questions = np.array([np.where(presumed < 0, 0, -1), np.ones(count, np.int64)])
    fork = np.where(forks.branches[route, 0] < 0, -1, route)
    summaries = np.empty((count, forecast.SUMMARY), np.float32)
    outputs = np.empty((count, 3, 4), np.float32)
    movements, flows, branches = (
        np.zeros((count, width)) for width in (2, len(library.flows) + 1, forks.width + 1)
    )

    def work(start: int, stop: int) -> None:
        weights = np.empty((_BLOCK, ANALOGUES), np.float32)
        for rows, pairs, flights in comparer.blocks(start, stop):
            an.weigh(pairs, terms[POSITION], weights)
            forecast.summarise(pairs, weights, summaries[rows])
            an.weigh(pairs, terms[FLOW], weights)
            an.vote(weights, flights, labels, questions[0, rows], movements[rows])
            an.vote(weights, flights, labels, questions[1, rows], flows[rows])
            an.weigh(pairs, terms[NEXT_ROUTE], weights)
            an.vote(weights, flights, forks.taken, fork[rows], branches[rows])
        inputs = forecast.network_inputs(now.states[start:stop], summaries[start:stop])
        outputs[start:stop] = known.skill.network(inputs)

    in_threads(work, count, _TASK)
    familiar = (summaries[:, forecast.STRANGENESS] < forecast.UNLIKE) & (now.role != FOREIGN)
    judged = np.where(familiar, np.where(presumed < 0, movements.argmax(axis=1), presumed), OTHER)
    movement = np.where(now.role < INBOUND, now.role, judged)
    # On a runway that the model has never seen, a flight is in none of its flows.
    trust = comparer.known_runway(movement) * (1 - _DOUBT / np.sqrt(len(library.flights) + 1))
    shifts_km, radii_km = forecast.corrected(summaries, outputs)
    heard = branches.sum(axis=1, keepdims=True) + _HABIT
    voted = (branches[:, :-1] + _HABIT * forks.shares[route]) / heard
    doubt = _DOUBT / np.sqrt(forks.flights[route, None] + 1)
    ways = forks.branches[route] >= 0
    return Belief(
        movement,
        familiar,
        flows[:, :-1] * trust[:, None],
        (1 - doubt) * voted + doubt * ways / (ways.sum(axis=1, keepdims=True) + 1),
        forecast.to_plane(now.states, shifts_km),
        radii_km * 1000,
    )
