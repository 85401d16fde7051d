"""One look for each family of flows, in every figure."""

from typing import NamedTuple

from tmaflow.flows.baseline import KnownFlows

# From the colour-blind safe sets of Okabe and Ito and of Paul Tol, without those too pale for a
# line. Departures take them in another order, so that the busiest of each differ.
_ARRIVALS = (
    *("#0072B2", "#E69F00", "#009E73", "#882255", "#56B4E9", "#D55E00", "#332288", "#CC79A7"),
    *("#999933", "#661100", "#AA4499", "#117733"),
)
_DEPARTURES = tuple(_ARRIVALS[k] for k in (5, 6, 11, 7, 8, 9, 10, 4, 3, 2, 1, 0))
_DASHES = ("none", "7 4", "2 3", "9 3 2 3", "14 4")


class Look(NamedTuple):
    """A colour and a pattern of dashes, as SVG takes them."""

    colour: str
    dash: str


def looks(known: KnownFlows) -> dict[str, Look]:
    """Deal looks to the `known` families in order, so that each keeps its own in later studies."""
    found = {}
    for landing, colours in ((True, _ARRIVALS), (False, _DEPARTURES)):
        pairs = zip(known.families, known.landing, strict=True)
        families = dict.fromkeys(family for family, lands in pairs if lands == landing)
        for place, family in enumerate(families):
            turn, colour = divmod(place, len(colours))
            found[family] = Look(colours[colour], _DASHES[turn % len(_DASHES)])
    return found
