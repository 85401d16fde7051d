"""Names that say where a route goes, and from which runway: `01 via Oakland`, `SE to 07`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, count
from typing import NamedTuple, Self

import msgspec
import numpy as np

from tmaflow.reports import DEPARTURE
from tmaflow.routes import centroids as c
from tmaflow.routes.graph import Route
from tmaflow.support.arrays import Floats
from tmaflow.support.compass import bearing_deg, compass_point
from tmaflow.tracks import X, Y, Z

_REACH_M = 6000.0  # a route that passes further from a town is not named after it
# A runway enters a name at the first share of the route's flights, and stays down to the second.
_NAMING_SHARE, _KEPT_SHARE = 0.9, 0.85


class Place(NamedTuple):
    """What a route that passes within `reach_m` can be named after."""

    name: str
    x_m: float
    y_m: float
    reach_m: float = _REACH_M
    is_bearing: bool = False


@dataclass
class Label:
    """A route's `place`, its flights by runway direction, and the `runway` of nearly all."""

    place: Place
    runways: dict[str, float] = field(default_factory=dict)
    runway: str = ""

    def spoken(self, departing: bool) -> str:
        name, runway = self.place.name, self.runway
        if self.place.is_bearing:
            if departing:
                return f"{runway} to {name}".lstrip()
            return f"{name} to {runway}" if runway else f"from {name}"
        if departing:
            return f"{runway or 'out'} via {name}"
        return f"via {name} to {runway}" if runway else f"in via {name}"

    def runways_in_words(self) -> str | None:
        """Return such as `01 74%, 28 26%`."""
        total = sum(self.runways.values())
        parts = [(name, round(100 * n / total)) for name, n in Counter(self.runways).most_common()]
        return ", ".join(f"{name} {percent}%" for name, percent in parts if percent) or None

    def count(self, flights: Mapping[str, float], weight: float) -> None:
        """Add `flights` by runway. Earlier ones have faded to the route's `weight` at most."""
        faded = min(1.0, weight / max(sum(self.runways.values()), 1.0))
        earlier = Counter({name: faded * known for name, known in self.runways.items()})
        self.runways = {name: float(n) for name, n in sorted((earlier + Counter(flights)).items())}
        runway = max(self.runways, key=self.runways.__getitem__)
        share = self.runways[runway] / sum(self.runways.values())
        least = _KEPT_SHARE if runway == self.runway else _NAMING_SHARE
        self.runway = runway if share >= least else ""


@dataclass
class Names:
    """The `places` around an airport, the best known first, and the label of each route's id."""

    places: list[Place] = field(default_factory=list)
    labels: dict[int, Label] = field(default_factory=dict)

    def to_bytes(self) -> bytes:
        return msgspec.json.encode(Names(self.places, dict(sorted(self.labels.items()))))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Undo `to_bytes`. Damaged `data` raises ValueError."""
        try:
            return msgspec.json.decode(data, type=cls)
        except msgspec.DecodeError as error:
            raise ValueError(f"the names of the routes are damaged: {error}") from None

    def update(self, routes: list[Route]) -> None:
        """Label the `routes` that are new, or that no longer pass their place. Forget the rest."""
        lines = {int(route.line[0, c.ROUTE]): route.line for route in routes}
        self.labels = {route: self.labels[route] for route in lines if route in self.labels}
        for departing in (True, False):
            its_lines = {
                k: v for k, v in lines.items() if (v[0, c.MOVEMENT] == DEPARTURE) == departing
            }
            self._name(its_lines, departing)

    def _name(self, lines: dict[int, Floats], departing: bool) -> None:
        taken, nameless = set(), []
        for route, line in lines.items():
            place = self.labels[route].place if route in self.labels else None
            if place and _distances_m([place], line).min() < 2 * place.reach_m:
                taken.add(place.name)
            else:
                nameless.append(route)
        if not nameless:
            return
        outwards = {route: line if departing else line[::-1] for route, line in lines.items()}
        apart_m = {route: _abeam_m(self.places, line) for route, line in outwards.items()}
        nearest_m = np.min(list(apart_m.values()), axis=0)
        reach_m = np.array([place.reach_m for place in self.places])
        for route in sorted(nameless, key=lambda route: -lines[route][:, c.WEIGHT].mean()):
            near = np.flatnonzero(apart_m[route] < reach_m)
            # A place that another route passes closer is the last choice.
            is_nearest = apart_m[route][near] <= nearest_m[near]
            near = near[np.argsort(np.where(is_nearest, 0, apart_m[route][near]), kind="stable")]
            choices = chain((self.places[k] for k in near), _bearings(outwards[route]))
            place = next(place for place in choices if place.name not in taken)
            self.labels.setdefault(route, Label(place)).place = place
            taken.add(place.name)


def _distances_m(places: list[Place], line: Floats) -> Floats:
    at = np.array([complex(place.x_m, place.y_m) for place in places])
    return np.asarray(abs(at[:, None] - (line[:, X] + 1j * line[:, Y])))


def _abeam_m(places: list[Place], outwards: Floats) -> Floats:
    """Return how near a line passes each place, but for its ends, which other routes share."""
    end = len(outwards) // 5
    apart_m = _distances_m(places, outwards[end : len(outwards) - end])
    return np.where(apart_m.argmin(axis=1) > 0, apart_m.min(axis=1), np.inf)


def _bearings(outwards: Floats) -> Iterator[Place]:
    """Yield ever less handsome names for a line over the sea, by its bearing from the airport."""
    end, middle = outwards[-1, :Z].tolist(), outwards[len(outwards) // 2, :Z].tolist()
    for at, points in (end, 8), (end, 16), (middle, 16):
        yield Place(compass_point(bearing_deg(*at), points), at[X], at[Y], is_bearing=True)
    for number in count(2):
        yield Place(
            f"{compass_point(bearing_deg(*middle), 16)} {number}",
            middle[X],
            middle[Y],
            is_bearing=True,
        )
