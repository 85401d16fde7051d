"""The flows and families of a study, whichever method found them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tmaflow.flights.features import FEATURE_NAMES, POINTS
from tmaflow.flights.movements import Movements
from tmaflow.flows.baseline import KnownFlows
from tmaflow.flows.paths import Ways
from tmaflow.flows.published import train_on_flights
from tmaflow.flows.shapes import Shapes, shapes_of
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.units import NM


@dataclass(frozen=True, repr=False)
class Groups:
    """Named groups of flights: arrivals and then departures, each busiest first.

    `flow` has a row for each movement: its place in `names`, or -1.
    """

    names: list[str]
    shapes: Shapes
    flow: Ints

    def __repr__(self) -> str:
        shown = ", ".join(self.names[:4]) + ", ..." * (len(self.names) > 4)
        return f"<{len(self.names)} {type(self).__name__.lower()}: {shown}>"

    @property
    def centres(self) -> Floats:
        """Return (groups, 100, 3): x, y and z of each centre line, in flying order."""
        return self.shapes.centres

    @property
    def widths_m(self) -> Floats:
        """Return the width of each corridor at each point of its centre line."""
        return self.shapes.widths_m

    def column(self, name: str) -> pl.Series:
        """Return each movement's group by name, as a column of this `name`."""
        return pl.Series(name, [*self.names, None], pl.String).gather(self.flow)


@dataclass(frozen=True, repr=False)
class Families(Groups):
    """`of_flow` is the place in `names` of each flow's family."""

    of_flow: Ints


@dataclass(frozen=True, repr=False)
class Flows(Groups):
    """The flows that have flights.

    `flight_ids`, `nearest`, `outlier_scores` and `features` have a row for each movement. `nearest`
    is its own flow or, for an outlier, the most like it. `decision` is the density peak decision
    graph: for each `flight` (a row of the movements) that took part, its `density` ρ,
    `separation` δ, `claim`, and if it is a `centre`. `known` is what a model saves.
    """

    families: Families
    flight_ids: pl.Series
    nearest: Ints
    outlier_scores: Floats
    features: Floats
    decision: pl.DataFrame
    known: KnownFlows

    @property
    def judged(self) -> Bools:
        """Return which movements have enough others beside them to tell what is usual."""
        return ~np.isnan(self.outlier_scores)

    @property
    def coverage_note(self) -> str | None:
        """Say where the flows end, if the recording stops short of the radius."""
        short = [
            f"{kind} to {covered_m / NM:.0f} NM"
            for kind, covered_m in zip(
                ("departures", "arrivals"), self.known.covered_m, strict=True
            )
            if covered_m < self.known.radius_m
        ]
        if not short:
            return None
        return (
            f"The tracks stop short of the {self.known.radius_m / NM:.0f} NM radius, so flows are "
            f"found from what they cover: {' and '.join(short)}."
        )

    def columns(self) -> list[pl.Series]:
        """Return each movement's `flow` and `family` by name, and its `outlier_score`."""
        scores = pl.Series("outlier_score", self.outlier_scores, pl.Float64).fill_nan(None)
        return [self.column("flow"), self.families.column("family"), scores.round(3)]

    def feature_table(self) -> pl.DataFrame:
        """Return `features` with a row for each flight: `flight_id`, `x_m_0` to `cos_course_99`."""
        names = [f"{name}_{point}" for point in range(POINTS) for name in FEATURE_NAMES]
        table = pl.DataFrame(self.features.reshape(len(self.flow), len(names)), names, orient="row")
        return table.insert_column(0, self.flight_ids)

    def known_flow(self) -> Ints:
        """Return each movement's place in `known.names`, or -1."""
        return np.array([*map(self.known.names.index, self.names), -1])[self.flow]

    def reconstructions(self, flights: Ints, scaling: str = "feature") -> Floats:
        """Return these `flights` of `features` as OFAE, trained with this `scaling`, gives them."""
        network = train_on_flights(self.features, self.known.radius_m, scaling)
        return network.reconstruct(self.features[flights])


def busiest_first(group: Ints, landing: Bools) -> tuple[Ints, Ints]:
    """Return the groups that have flights in the order of `Groups`, and each flight's place in it.

    `group` numbers the flights, with -1 for none, and `landing` has an entry for each group.
    """
    counts = np.bincount(group + 1, minlength=len(landing) + 1)[1:]
    shown = np.lexsort((-counts, ~landing))
    shown = shown[counts[shown] > 0]
    place = np.full(len(landing) + 1, -1)
    place[shown] = np.arange(len(shown))
    return shown, place[group]


def flows_from(
    known: KnownFlows,
    movements: Movements,
    described: tuple[Floats, Floats, Ways],
    flow: Ints,
    scores: Floats,
    decision: pl.DataFrame,
    shapes: Shapes | None = None,
) -> Flows:
    """Return the flows of `movements`, each of which has a `flow` of those `known`, or -1.

    `described` is their features, the same without holds, and their ways. `scores` and `decision`
    are as in `Flows`, and so are `shapes`, if they have been found already.
    """
    flights, direct, ways = described
    shown, place = busiest_first(flow, known.landing)
    nearest = place.copy()
    nearest[place < 0] = known.catalogue.keep(shown).match(ways.take(place < 0))[0]

    names, first, of_known = np.unique(known.families, return_index=True, return_inverse=True)
    order, family = busiest_first(np.append(of_known, -1)[flow], known.landing[first])
    families = Families(
        names[order].tolist(),
        shapes_of(direct, family, len(order), movements.radius_m),
        family,
        np.array([order.tolist().index(k) for k in of_known[shown]], int),
    )
    return Flows(
        [known.names[k] for k in shown],
        shapes or shapes_of(direct, place, len(shown), movements.radius_m),
        *(place, families, movements.table["flight_id"], nearest, scores, flights, decision, known),
    )
