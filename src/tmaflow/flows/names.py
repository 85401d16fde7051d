"""Names that an analyst can say aloud: `ARR NW 07`, `DEP 24L SW`, `ARR SIERA 07L`.

Two names always differ by something that can be seen: the gate, the turn, the length or the height.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from tmaflow.support.arrays import Floats
from tmaflow.support.compass import (
    angle_between,
    bearing_deg,
    compass_point,
    compass_span,
    span_deg,
)
from tmaflow.support.geometry import along_m
from tmaflow.tracks import Y, Z
from tmaflow.units import FT, NM

_LETTER = re.compile(r"(?<=\b\d\d)[LCR]\b")
_ONE_RUNWAY_SHARE = 0.8  # with less on one of two parallels, a flow is named by their direction
_BESIDE_M = 4000.0  # a waypoint is on the way though flights cut the corner at it by this much
_BEYOND_GATE_M = 20_000.0  # the fix that a route is known by often lies just outside the circle
_FROM_GATE_WEIGHT = 0.1  # beside the distance from the line: of those on it, the gate's is best
_SAME_GATE_DEG = 3.0  # 2 NM at 40 NM


class Outline(NamedTuple):
    """What a name can tell of a flow or a family."""

    outwards: Floats  # x, y and z of its centre line, from the runway
    landing: bool
    runway: str
    first_flight: str

    @classmethod
    def of(cls, centre: Floats, landing: bool, runway: str, first_flight: str) -> "Outline":
        """Make an outline from a `centre` line in flying order, and the other fields."""
        return cls(centre[::-1] if landing else centre, bool(landing), runway, first_flight)

    @property
    def gate_deg(self) -> float:
        """The bearing of its far end."""
        return bearing_deg(*self.outwards[-1, : Y + 1])

    def shares_runway_with(self, other: "Outline") -> bool:
        """Return whether the `other` has the same movement and runway direction."""
        return self.landing == other.landing and self.runway[:2] == other.runway[:2]

    def spoken(self, place: str, detail: str = "") -> str:
        """Return the name for this `place` of the gate, in the order of flight."""
        words = ("ARR", place, self.runway) if self.landing else ("DEP", self.runway, place)
        return " ".join(filter(None, (*words, detail)))


def runway_of(runways: pl.Series) -> str:
    """Return the one of `runways` that most of a flow's flights use, or else their direction."""
    known = runways.drop_nulls()
    if known.is_empty():
        return ""
    commonest = known.mode().sort()[0]
    if (known == commonest).sum() >= _ONE_RUNWAY_SHARE * len(known):
        return str(commonest)
    return str(known.str.strip_chars_end("LCR").mode().sort()[0])


def name_flows(
    flows: Sequence[Outline], waypoints: pl.DataFrame | None, taken: Collection[str]
) -> list[str]:
    """Name `flows` after one of the `waypoints` on the way, or else the gate's bearing.

    No name is among those `taken`.
    """

    def choices(flow: Outline) -> list[str]:
        gate, twins = flow.gate_deg, [other for other in flows if _same_gate(flow, other)]
        rivals = [o.gate_deg for o in flows if flow.shares_runway_with(o)]
        rivals = [bearing for bearing in rivals if angle_between(bearing, gate) >= _SAME_GATE_DEG]
        places = _waypoints_on(flow.outwards[:, : Y + 1], waypoints)
        # Within one point of the compass, all flows are named with the same precision.
        beside = [other for other in rivals if compass_point(other) == compass_point(gate)]
        finer = [compass_point(bearing, 16) for bearing in (gate, *beside)]
        places += [compass_point(gate)] * (not beside) + finer[:1] * (len({*finer}) == len(finer))
        places.append(f"{compass_point(gate)} {round(gate) % 360:03}")
        return [flow.spoken(place, _way(flow, twins) if twins else "") for place in places]

    return _distinct(flows, [choices(flow) for flow in flows], taken)


def name_families(
    families: Sequence[Outline], gates_deg: Sequence[Floats], taken: Collection[str]
) -> list[str]:
    """Name `families` by the span of their flows' `gates_deg`, clockwise: `DEP 01R N-ENE`.

    No name is among those `taken`.
    """

    def choices(family: Outline, gates: Floats) -> list[str]:
        span = span_deg(gates)
        places = [place for points in (8, 16) if "-" in (place := compass_span(span, points))]
        places.append("-".join(f"{round(end) % 360:03}" for end in span))
        turns = "", _turn(family)
        return [family.spoken(place, turn) for place, turn in product(places, turns)]

    return _distinct(families, list(map(choices, families, gates_deg)), taken)


def _distinct(
    outlines: Sequence[Outline], options: list[list[str]], taken: Collection[str]
) -> list[str]:
    """Those that want one name all take their next choice, so that none seems the main one."""
    options = [[*own, *_last_resorts(o, own[-1])] for o, own in zip(outlines, options, strict=True)]
    while True:
        wanted = Counter([*taken, *(names[0] for names in options)])
        # "DEP 07 SW" beside "DEP 07R SW" would sound like a family and one of its members.
        bare = Counter(_LETTER.sub("", name) for name in wanted.elements())
        shared = {name for name, count in wanted.items() if count > 1}
        shared |= {n for n in wanted if (its := _LETTER.sub("", n)) in wanted and bare[its] > 1}
        clashing = [names for names in options if names[0] in shared and len(names) > 1]
        if not clashing:
            return [names[0] for names in options]
        for names in clashing:
            del names[0]


def _last_resorts(outline: Outline, name: str) -> Iterator[str]:
    yield f"{name} {_length_m(outline) / NM:.0f} NM"
    yield f"{name} {round(outline.outwards[-1, Z] / FT, -2):.0f} ft"
    yield f"{name} like {outline.first_flight}"


def _same_gate(flow: Outline, other: Outline) -> bool:
    apart_deg = float(angle_between(flow.gate_deg, other.gate_deg))
    return other is not flow and flow.shares_runway_with(other) and apart_deg < _SAME_GATE_DEG


def _way(flow: Outline, twins: list[Outline]) -> str:
    """Return how a flow differs from the others of its gate."""
    if _turn(flow) not in map(_turn, twins):
        return _turn(flow)
    lengths_m = [_length_m(twin) for twin in twins if _turn(twin) == _turn(flow)]
    turn = [_turn(flow)] * (len(lengths_m) < len(twins))
    own_m = _length_m(flow)
    size = "short" if own_m < min(lengths_m) else "long" if own_m > max(lengths_m) else "middle"
    return " ".join([*turn, size])


def _turn(outline: Outline) -> str:
    """Return which way the pilot turns, all told."""
    east, north = np.diff(outline.outwards[:, : Y + 1], axis=0).T
    courses = np.unwrap(np.arctan2(east, north))
    return "right" if (courses[-1] > courses[0]) != outline.landing else "left"


def _length_m(outline: Outline) -> float:
    return float(along_m(outline.outwards)[-1])


def _waypoints_on(outwards: Floats, waypoints: pl.DataFrame | None) -> list[str]:
    """Return the waypoints along the outer half of a line or just beyond it, the best first."""
    if waypoints is None:
        return []
    gate, onward = outwards[-1], outwards[-1] - outwards[-4]
    beyond = gate + _BEYOND_GATE_M * onward / (np.linalg.norm(onward) + 1e-9)
    way = shapely.LineString([*outwards[len(outwards) // 2 :], beyond])
    places = waypoints.select("x_m", "y_m").to_numpy()
    aside = shapely.distance(way, shapely.points(places))
    order = np.argsort(
        aside + _FROM_GATE_WEIGHT * np.linalg.norm(places - gate, axis=1), kind="stable"
    )
    return waypoints["name"].gather(order[aside[order] < _BESIDE_M]).to_list()
