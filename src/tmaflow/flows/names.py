"""Names that an analyst can say aloud: `ARR NW 07`, `DEP 24L SW`, `ARR SIERA 07L`.

Two names always differ by something that can be seen: the procedure, the gate or the way.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from tmaflow.flows.catalogue import Catalogue
from tmaflow.flows.profiles import from_runway
from tmaflow.procedures.matching import filed_procedure
from tmaflow.support.arrays import Floats, Ints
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
_LEAST_TURN = np.pi / 3
_DIRECT = 1.1  # times the straight distance to the gate
_TRANSITION_SHARE = 1 / 3  # many are sent direct before they reach theirs


class Outline(NamedTuple):
    """What a name can tell of a flow or a family."""

    outwards: Floats  # x, y and z of its centre line, from the runway
    landing: bool
    runway: str
    first_flight: str
    flights: int = 1
    procedure: str = ""  # that most of its flights flew
    transition: str = ""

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


def outlines_of(
    centres: Floats, catalogue: Catalogue, table: pl.DataFrame, flow: Ints
) -> list[Outline]:
    """Outline the flows of a `catalogue`, from their `centres` and the flights of a `table`.

    A flight's procedure is the one of a chart that it flew, or else the one that it filed.
    """
    charted = "procedure", "transition", "sid", "star"
    table = table.with_columns(pl.lit(None, pl.String).alias(c) for c in charted if c not in table)
    flown_or_filed = pl.coalesce("procedure", filed_procedure())
    table = table.select("runway", "flight_id", "transition", flown_or_filed)
    outlines = []
    for k, (centre, landing) in enumerate(zip(centres, catalogue.landing.tolist(), strict=True)):
        members = table.filter(flow == k)
        procedure = commonest(members["procedure"])
        on_it = members["transition"].filter(members["procedure"] == procedure)
        directions = pl.Series(catalogue.examples.direction[catalogue.flow == k])
        runway = runway_of(members["runway"] if len(members) else directions)
        facts = runway, str(members["flight_id"].first()), len(members), procedure
        transition = commonest(on_it, _TRANSITION_SHARE)
        outlines.append(Outline(from_runway(centre, landing), landing, *facts, transition))
    return outlines


def commonest(values: pl.Series, share: float = 0.5) -> str:
    """Return the commonest of `values`, if at least this `share` of them are it."""
    counts = dict(values.drop_nulls().value_counts().rows())
    first = max(sorted(counts), key=counts.__getitem__, default="")
    return first if counts.get(first, 0) >= share * len(values) else ""


def runway_of(runways: pl.Series) -> str:
    """Return the one of `runways` that most of a flow's flights use, or else their direction."""
    known = runways.drop_nulls()
    return commonest(known, _ONE_RUNWAY_SHARE) or commonest(known.str.strip_chars_end("LCR"), 0)


def name_flows(
    flows: Sequence[Outline],
    earlier: Sequence[str],
    waypoints: pl.DataFrame | None,
    taken: Collection[str],
) -> list[str]:
    """Name `flows` after their procedure, one of the `waypoints` on the way, or their gate.

    The first keep their `earlier` names. No other is among those `taken`.
    """

    gates_deg = np.array([flow.gate_deg for flow in flows])

    def choices(flow: Outline) -> list[str]:
        gate = flow.gate_deg
        alike = [flow.shares_runway_with(o) and o.procedure == flow.procedure for o in flows]
        same_gate = angle_between(gates_deg, gate) < _SAME_GATE_DEG
        way = _way(flow, [flows[k] for k in np.flatnonzero(same_gate & alike).tolist()])
        rivals = gates_deg[~same_gate & alike].tolist()
        places = _waypoints_on(flow.outwards[:, : Y + 1], waypoints)
        # Within one point of the compass, all flows are named with the same precision.
        beside = [other for other in rivals if compass_point(other) == compass_point(gate)]
        finer = [compass_point(bearing, 16) for bearing in (gate, *beside)]
        places += [compass_point(gate)] * (not beside) + finer[:1] * (len({*finer}) == len(finer))
        places.append(f"{compass_point(gate)} {round(gate) % 360:03}")
        if flow.procedure:
            places = [flow.transition] * bool(flow.transition or not rivals) + places
            places = [f"{flow.procedure} {place}".strip() for place in places]
        return [flow.spoken(place, way) for place in places]

    new = flows[len(earlier) :]
    return [*earlier, *_distinct(new, [choices(flow) for flow in new], {*earlier, *taken})]


def name_families(
    families: Sequence[Outline], gates_deg: Sequence[Floats], taken: Collection[str]
) -> list[str]:
    """Name `families` after their procedure, or the span of their flows' `gates_deg`, clockwise:
    `DEP 01R N-ENE`. No name is among those `taken`."""
    spans = [span_deg(gates) for gates in gates_deg]

    def choices(family: Outline, span: tuple[float, float]) -> list[str]:
        places = [compass_span(span, points) for points in (8, 16)]
        alike = [
            other
            for other, their_span in zip(families, spans, strict=True)
            if family.shares_runway_with(other) and compass_span(their_span) == places[0]
        ]
        places.append("-".join(f"{round(end) % 360:03}" for end in span))
        if family.procedure:
            places = [f"{family.procedure} {place}".strip() for place in ("", *places)]
        ways = "", _way(family, alike)
        return [family.spoken(place, way) for place, way in product(places, ways)]

    return _distinct(families, list(map(choices, families, spans)), taken)


def _distinct(
    outlines: Sequence[Outline], options: list[list[str]], taken: Collection[str]
) -> list[str]:
    """Those that want one name all take their next choice, so that none seems the main one."""
    options = [
        [*choices, *_last_resorts(o, choices[-1])]
        for o, choices in zip(outlines, options, strict=True)
    ]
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
    yield f"{name} {_miles(outline)}"
    yield f"{name} {round(outline.outwards[-1, Z] / FT, -2):.0f} ft"
    yield f"{name} like {outline.first_flight}"


def _way(outline: Outline, twins: list[Outline]) -> str:
    """Return the simplest words that tell `outline` from the rest of `twins`."""
    if len(twins) < 2:
        return ""
    lengths_m = [_length_m(twin) for twin in twins]
    parted = (
        np.array([twin.outwards[:, : Y + 1] for twin in twins]).var(axis=0).sum(axis=1).argmax()
    )

    def via(twin: Outline) -> str:
        side = compass_point(bearing_deg(*twin.outwards[parted, : Y + 1]))
        straight = _length_m(twin) < _DIRECT * np.linalg.norm(twin.outwards[-1, : Y + 1])
        straight &= side == compass_point(twin.gate_deg)
        return "direct" if straight else f"via {side}"

    def size(twin: Outline) -> str:
        sizes = {min(lengths_m): "short", max(lengths_m): "long"}
        return sizes.get(_length_m(twin), "middle" if len(twins) < 4 else _miles(twin))

    tellers = [_turn, via, size] if len({*map(_turn, twins)} - {""}) > 1 else [via, size]
    unique = (tell(outline) for tell in tellers if [*map(tell, twins)].count(tell(outline)) == 1)
    return next(filter(None, unique), "")


def _turn(outline: Outline) -> str:
    """Return which way the pilot turns, all told, if that is plain."""
    east, north = np.diff(outline.outwards[:, : Y + 1], axis=0).T
    courses = np.unwrap(np.arctan2(east, north))
    if abs(courses[-1] - courses[0]) < _LEAST_TURN:
        return ""
    side = "right" if (courses[-1] > courses[0]) != outline.landing else "left"
    return f"{side}-hand" if outline.landing else f"{side} turn"


def _miles(outline: Outline) -> str:
    return f"{_length_m(outline) / NM:.0f} NM"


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
