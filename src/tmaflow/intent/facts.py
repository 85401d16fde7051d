"""What a model has observed. All else in it is derived from these facts."""

from dataclasses import dataclass, field

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway
from tmaflow.flows.baseline import KnownFlows
from tmaflow.intent.past import PastFlights
from tmaflow.routes.tree import RouteTree


@dataclass
class Facts:
    """What was observed at one airport. No change of method outdates these.

    Attributes:
        flows: The flows with their names and examples.
        learned_since_mine: How many flights `predict` and `watch` have added.
    """

    airport: Airport
    radius_m: float
    flows: KnownFlows
    runways: tuple[Runway, ...] = ()
    tree: RouteTree = field(default_factory=RouteTree)
    past: PastFlights = field(default_factory=PastFlights.empty)
    learned_since_mine: int = 0
