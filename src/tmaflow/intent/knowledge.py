"""What a model knows: facts, and what is derived from them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway
from tmaflow.flows.baseline import KnownFlows
from tmaflow.intent import forecast
from tmaflow.intent.forks import Forks
from tmaflow.intent.landing import LandingSkill
from tmaflow.intent.library import Library
from tmaflow.intent.network import Network
from tmaflow.intent.past import PastFlights
from tmaflow.intent.weights import first_terms
from tmaflow.routes.tree import RouteTree
from tmaflow.support.arrays import Floats

# Raise this whenever the same `Skill` would mean something else. A saved one is then fitted again.
SKILL_VERSION = 1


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


class Skill(NamedTuple):
    """What training sets.

    Attributes:
        flights: How many it was fitted to.
        wander: Dead reckoning's 90% error at each horizon, as a part of the way flown.
    """

    flights: Floats = np.array(0, np.float32)
    terms: Floats = first_terms()
    position: Network = Network.silent(forecast.INPUTS, forecast.OUTPUTS)
    wander: Floats = forecast.USUAL_WANDER
    landing: LandingSkill = LandingSkill()


@dataclass
class Knowledge:
    """Facts, and all that answers need of them. While a model learns, the library lags behind."""

    facts: Facts
    library: Library
    forks: Forks
    skill: Skill
