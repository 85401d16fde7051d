"""What a model has observed. All else in it is derived from these facts."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway
from tmaflow.flights.finalise import Flights
from tmaflow.flights.movements import Movements
from tmaflow.flows.baseline import KnownFlows
from tmaflow.intent.neighbours import OtherTraffic
from tmaflow.intent.past import PastFlights, worth_remembering
from tmaflow.routes.learning import learn_more, learn_routes
from tmaflow.routes.tree import RouteTree
from tmaflow.support.threads import Task
from tmaflow.tracks import VZ


@dataclass
class Facts:
    """What was observed at one airport. No change of method outdates these.

    Attributes:
        flows: The flows with their names and examples.
        others: Where the neighbours' traffic and overflights flew.
        learned_since_mine: How many flights `predict` and `watch` have added.
    """

    airport: Airport
    radius_m: float
    flows: KnownFlows
    runways: tuple[Runway, ...] = ()
    tree: RouteTree = field(default_factory=RouteTree)
    past: PastFlights = field(default_factory=PastFlights.empty)
    others: OtherTraffic = field(default_factory=OtherTraffic)
    learned_since_mine: int = 0

    @classmethod
    def of(
        cls,
        movements: Movements,
        flows: KnownFlows,
        routes: Task[RouteTree] | None = None,
        recorded: Flights | None = None,
        waypoints: pl.DataFrame | None = None,
    ) -> Self:
        """Learn from as many movements as a model remembers. `routes` may have been begun."""
        if not (wanted := worth_remembering(movements.table)).all():
            movements = movements.take(np.flatnonzero(wanted))
        tree = routes.result() if routes else learn_routes(movements, waypoints)
        area, past = (movements.airport, movements.radius_m), PastFlights.of(movements)
        return cls(*area, flows, movements.runways, tree, past, OtherTraffic.of(recorded))

    def unknown(self, movements: Movements) -> Movements:
        """Return the movements that are not remembered already."""
        table, tracks = movements.table, movements.tracks
        middle_s = (tracks.time_s[tracks.offsets[:-1]] + tracks.time_s[tracks.offsets[1:] - 1]) / 2
        known = self.past.holds(table["flight_id"], table["callsign"], middle_s)
        return movements.take(np.flatnonzero(~known))

    def remember(self, movements: Movements) -> None:
        """Add `unknown` movements, whose table has each one's `flow`, to the tree and the past."""
        learn_more(self.tree, movements)
        self.past += PastFlights.of(movements)

    def recount(self) -> None:
        """Count the flights on each route afresh. Learning only estimates them."""
        past, tracked = self.past, np.flatnonzero(self.past.tracks.lengths)
        bare = past.tracks._replace(state=past.motion[:, : VZ + 1]).take(tracked)
        directions = past.flights["runway"].str.strip_chars_end("LCR").gather(tracked).to_list()
        self.tree.recount(bare, past.movement[tracked], directions)

    def relabel(self, labels: pl.DataFrame) -> None:
        """Give remembered flights the `flow` that `labels` has for their `flight_id`."""
        flow = pl.col("flight_id").replace_strict(
            labels["flight_id"], labels["flow"], default=pl.col("flow"), return_dtype=pl.String
        )
        past = self.past
        self.past = PastFlights(past.flights.with_columns(flow=flow), past.time_s, past.motion)
