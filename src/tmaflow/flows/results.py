"""The flows and families of a study, whichever method found them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.flights.features import FEATURE_NAMES, POINTS
from tmaflow.flows.baseline import KnownFlows
from tmaflow.flows.published import train_on_flights
from tmaflow.flows.shapes import Shapes
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.units import NM


class Placed(NamedTuple):
    """Movements among the flows that are `known`. Each has its `flow`, a place in `names` or -1;
    the `nearest`, which for an outlier is the most like it; its score; and how much was seen."""

    known: KnownFlows
    flow: Ints
    nearest: Ints
    outlier_scores: Floats
    seen_share: Floats

    @property
    def names(self) -> list[str]:
        """Return the name of each known flow."""
        return self.known.names

    @property
    def shapes(self) -> Shapes:
        """Return the shape of each known flow."""
        return self.known.shapes

    def columns(self) -> list[pl.Series]:
        """Return each movement's `flow` and `family` by name, and its `outlier_score`."""
        return [
            pl.Series("flow", [*self.names, None], pl.String).gather(self.flow),
            pl.Series("family", [*self.known.families, None], pl.String).gather(self.flow),
            pl.Series("outlier_score", self.outlier_scores, pl.Float64).fill_nan(None).round(3),
        ]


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

    `flight_ids` and `features` have a row for each movement, as do `nearest`, `outlier_scores` and
    `seen_share`, which are as in `Placed`. `decision` is the decision graph of a method that uses
    density peaks: for each `flight` (a row of the movements) that took part, its `density` ρ,
    `separation` δ, `claim`, and if it is a `centre`. `known` is what a model saves.
    """

    families: Families
    flight_ids: pl.Series
    nearest: Ints
    outlier_scores: Floats
    seen_share: Floats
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
        rest = self.nearest, self.outlier_scores, self.seen_share
        return Placed(self.known, self.known_flow(), *rest).columns()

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
