"""From facts to a fitted model. Each flight is predicted from the others, never from itself."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from tmaflow.flights.movements import Movements
from tmaflow.flows.baseline import KnownFlows
from tmaflow.intent.facts import Facts
from tmaflow.intent.forks import Forks
from tmaflow.intent.landing import LandingModel
from tmaflow.intent.library import Library
from tmaflow.intent.past import PastFlights, worth_remembering
from tmaflow.intent.position import FEWEST_FLIGHTS, PositionModel
from tmaflow.intent.replay import TrainingReplay
from tmaflow.intent.weights import AnalogueWeights
from tmaflow.routes.tree import RouteTree
from tmaflow.support.arrays import Ints
from tmaflow.support.threads import Task, stage

# Raise this whenever the same parameters would mean something else. Saved ones are fitted again.
PARAMETERS_VERSION = 2


class FittedParameters(NamedTuple):
    """The parts of the forecast. Each can be set, swapped or left unfitted by itself."""

    recent_s: float = 3 * 3600.0  # the age up to which the stream's own traffic gives analogues
    weights: AnalogueWeights = AnalogueWeights()
    position: PositionModel = PositionModel()
    landing: LandingModel = LandingModel()
    flights: int = 0  # how many they were fitted to

    def fit(self, facts: Facts, library: Library, forks: Forks, route: Ints) -> Self:
        """Return the parts fitted to a `library`, given the `route` at each of its points."""
        if library.past.with_tracks < FEWEST_FLIGHTS:
            return self
        replay = TrainingReplay(library, facts, self.recent_s)
        with threadpool_limits(1, "blas"):  # its threads would change the last digit
            landing = Task(lambda: self.landing.fit(*replay.arrivals(), facts.radius_m))
            weights = self.weights.fit(replay, forks, route)
            position = self.position.fit(replay, weights)
            fitted = weights, position, landing.result()
        return type(self)(self.recent_s, *fitted, library.past.with_tracks)


@dataclass
class FittedModel:
    """Facts, and all that answers need of them. While a model learns, the library lags behind."""

    facts: Facts
    library: Library
    forks: Forks
    parameters: FittedParameters

    @classmethod
    def of(
        cls, facts: Facts, parameters: FittedParameters | None = None, fit: bool = False
    ) -> Self:
        """Lay `facts` out for searching. `parameters` are fitted if `fit`, or if none is given."""
        library = Library(facts.past, facts.airport, facts.radius_m)
        if parameters is not None and not fit:
            return cls(facts, library, Forks(facts.tree, facts.past, library.keys), parameters)
        route = facts.past.routes_at_points(facts.tree)
        facts.past = facts.past.with_routes(route)
        forks = Forks(facts.tree, facts.past, library.keys)
        parameters = (parameters or FittedParameters()).fit(facts, library, forks, route)
        return cls(facts, library, forks, parameters)


def learn_routes(movements: Movements) -> RouteTree:
    """Return the route tree of some movements."""
    tracks, movement = movements.without_holds(), movements.arriving.astype(int)
    return RouteTree().fit(tracks, movement) if len(movements) else RouteTree()


def train(
    movements: Movements, flows: KnownFlows, routes: Task[RouteTree] | None = None
) -> FittedModel:
    """Learn from as many of the movements as a model remembers. `routes` may have been begun."""
    stage("Learning routes and intent")
    if not (wanted := worth_remembering(movements.table)).all():
        movements = movements.take(np.flatnonzero(wanted))
    tree, past = routes.result() if routes else learn_routes(movements), PastFlights.of(movements)
    area = movements.airport, movements.radius_m
    return FittedModel.of(Facts(*area, flows, movements.runways, tree, past))
