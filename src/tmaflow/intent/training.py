"""From facts to a fitted model. Each flight is predicted from the others, never from itself."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from threadpoolctl import threadpool_limits

from tmaflow.intent.facts import Facts
from tmaflow.intent.forks import Forks
from tmaflow.intent.landing import LandingModel
from tmaflow.intent.library import Library
from tmaflow.intent.movement import TrafficIndex
from tmaflow.intent.position import FEWEST_FLIGHTS, PositionModel
from tmaflow.intent.replay import TrainingReplay
from tmaflow.intent.weights import AnalogueWeights
from tmaflow.routes.tree import RouteTree
from tmaflow.support.arrays import Ints
from tmaflow.support.threads import Task

# Raise this whenever the same parameters would mean something else. Cached ones are fitted again.
PARAMETERS_VERSION = 8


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
    """Facts, and all that answers need of them. While a model learns, all but the facts lag."""

    facts: Facts
    tree: RouteTree
    library: Library
    forks: Forks
    traffic: TrafficIndex
    parameters: FittedParameters

    @classmethod
    def of(cls, facts: Facts, parameters: FittedParameters | None = None) -> Self:
        """Lay `facts` out for searching, and fit the `parameters` if none are given."""
        tree = RouteTree.from_arrays(facts.tree.to_arrays())
        following = Task(facts.past.routes_at_points, tree)
        library, route = Library(facts.past, facts.airport, facts.radius_m), following.result()
        forks = Forks(tree, facts.past.with_routes(route), library.keys)
        parameters = parameters or FittedParameters().fit(facts, library, forks, route)
        return cls(facts, tree, library, forks, TrafficIndex(facts.past, facts.others), parameters)
