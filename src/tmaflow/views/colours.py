"""One look for each flow, in every figure."""

from typing import NamedTuple

import numpy as np

from tmaflow.flows.baseline import KnownFlows

# From the colour-blind safe sets of Okabe and Ito and of Paul Tol, without those too pale for a
# line. Arrivals and departures never share a map, so each can use all of them.
_ARRIVALS = ("#0072B2", "#E69F00", "#009E73", "#882255", "#56B4E9", "#D55E00", "#332288", "#CC79A7")
_DEPARTURES = tuple(_ARRIVALS[k] for k in (5, 6, 4, 3, 2, 1, 0, 7))
_DASHES = ("none", "7 4", "2 3", "9 3 2 3", "14 4")


class Look(NamedTuple):
    colour: str
    dash: str


def looks(book: KnownFlows) -> dict[str, Look]:
    """Deal the colours in the book's order, so that a flow keeps its look in later studies."""
    found = {}
    for landing, colours in ((True, _ARRIVALS), (False, _DEPARTURES)):
        for place, flow in enumerate(np.flatnonzero(book.catalogue.landing == landing)):
            turn, colour = divmod(place, len(colours))
            found[book.names[flow]] = Look(colours[colour], _DASHES[turn % len(_DASHES)])
    return found
