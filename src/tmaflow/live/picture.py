"""The traffic of the moment, kept from the answers, and the events that they show."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tmaflow.live import events
from tmaflow.live.events import Event
from tmaflow.live.route_use import RouteUse
from tmaflow.model import Model
from tmaflow.routes.settings import MOVEMENTS

_SETTLED_S = 20.0  # on a route, or off all of them, before that is believed
_BACK_S = 180.0  # on routes again before leaving is news again; a lap of a hold is not
_AT_THE_END_M = 15_000.0  # of a last route: to go on from there is not to leave it
_REVIEW_S = 5.0  # between looks at which routes are open, however many aircraft there are
_SHOWN_S, _REMEMBERED_S = 150.0, 900.0
_TRAIL_STEP_S, _TRAIL_POINTS = 10.0, 24


class Seen(NamedTuple):
    """One answer, as far as the picture needs it."""

    flight_id: str
    time_s: float
    x: int
    y: int
    callsign: str | None
    altitude: float | None
    groundspeed: float | None
    track: float | None
    movement: str | None
    route: int | None
    next_route: int | None
    next_probability: float | None
    flow: str | None
    flow_probability: float | None


@dataclass(slots=True)
class Aircraft:
    latest: Seen
    since: Seen  # the first answer with the latest one's route
    settled: bool = False
    trail: deque[tuple[int, int]] = field(default_factory=lambda: deque(maxlen=_TRAIL_POINTS))
    trail_s: float = -math.inf
    flown: list[int] = field(default_factory=list)  # routes, in the order last settled on
    counted_as: str | None = None
    back_at_s: float = -math.inf  # when it was on a route again after an event; inf until then


class Picture:
    """`now_s` is the time of the traffic, or None before there is any."""

    def __init__(self, model: Model) -> None:
        self.model, self.use = model, RouteUse()
        self.now_s: float | None = None
        self._aircraft: dict[str, Aircraft] = {}
        self._swept_s = self._reviewed_s = 0.0
        self._use_changed = False

    def take(self, answers: pl.DataFrame) -> list[Event]:
        """Take answers in the order in which they were given, and return what is new."""
        degrees = (answers[name].to_numpy() for name in ("latitude", "longitude"))
        x, y = (axis.astype(np.int64).tolist() for axis in self.model.airport.to_plane(*degrees))
        time_s = (answers["timestamp"].to_physical().to_numpy() / 1e9).tolist()
        rest = (answers[name].to_list() for name in Seen._fields[4:])
        news: list[Event] = []
        for seen in map(
            Seen._make, zip(answers["flight_id"].to_list(), time_s, x, y, *rest, strict=True)
        ):
            aircraft = self._aircraft.get(seen.flight_id)
            if aircraft is None:
                aircraft = self._aircraft[seen.flight_id] = Aircraft(seen, seen)
            elif 0 < seen.time_s - aircraft.latest.time_s < _SHOWN_S:
                self.now_s = seen.time_s  # a lone report's time may be garbled
            aircraft.latest = seen
            if abs(seen.time_s - aircraft.trail_s) >= _TRAIL_STEP_S:
                aircraft.trail.append((seen.x, seen.y))
                aircraft.trail_s = seen.time_s
            if seen.route != aircraft.since.route:
                aircraft.since, aircraft.settled = seen, False
            elif not aircraft.settled and seen.time_s - aircraft.since.time_s >= _SETTLED_S:
                aircraft.settled = True
                news += self._settle(aircraft)
            if self._use_changed and abs(seen.time_s - self._reviewed_s) >= _REVIEW_S:
                self._use_changed, self._reviewed_s = False, seen.time_s
                news += self.use.review(self.model.tree.routes, seen.time_s)
        self._forget()
        return news

    def _settle(self, aircraft: Aircraft) -> list[Event]:
        seen = aircraft.latest
        if seen.route is None:
            return self._left(aircraft)
        if seen.movement not in MOVEMENTS:
            return []
        if aircraft.back_at_s == math.inf:
            aircraft.back_at_s = aircraft.since.time_s
        if aircraft.counted_as != seen.movement:
            aircraft.counted_as = seen.movement
            self.use.count_flight(seen.movement)
        if seen.route in aircraft.flown:
            aircraft.flown.remove(seen.route)
        else:
            self.use.count_use(seen.route, seen.movement, seen.time_s)
        aircraft.flown.append(seen.route)
        self._use_changed = True
        return []

    def _left(self, aircraft: Aircraft) -> list[Event]:
        seen, left, routes = aircraft.latest, aircraft.since, self.model.tree.routes
        if not aircraft.flown or seen.movement is None:
            return []
        (row,) = routes.rows(np.array(aircraft.flown[-1:]))
        if row < 0:  # the route has gone, not the aircraft
            return []
        is_last = not routes.transitions[row].any()
        if is_last and math.dist(routes.end_xy[row], (left.x, left.y)) < _AT_THE_END_M:
            return []
        is_news = left.time_s - aircraft.back_at_s >= _BACK_S
        aircraft.back_at_s = math.inf
        event = events.off_route(seen.time_s, seen.flight_id, seen.callsign, aircraft.flown[-1])
        return [event] if is_news else []

    def _forget(self) -> None:
        if self.now_s is not None and abs(self.now_s - self._swept_s) > _SHOWN_S:
            self._swept_s = self.now_s
            self._aircraft = {a.latest.flight_id: a for a in self._heard_within(_REMEMBERED_S)}

    def _heard_within(self, age_s: float) -> list[Aircraft]:
        now_s, aircraft = self.now_s, self._aircraft.values()
        return [a for a in aircraft if now_s is None or abs(now_s - a.latest.time_s) <= age_s]

    def aircraft(self) -> list[dict[str, Any]]:
        """Return those in the air, as the page wants them."""
        flying = ((a.latest, a.trail) for a in self._heard_within(_SHOWN_S) if a.latest.movement)
        return [
            {
                "id": seen.flight_id,
                "label": seen.callsign or seen.flight_id,
                "x": seen.x,
                "y": seen.y,
                "altitude_ft": _finite(seen.altitude),
                "groundspeed_kt": _finite(seen.groundspeed),
                "track_deg": _finite(seen.track),
                "movement": seen.movement,
                "route": seen.route,
                "off_route": seen.route is None,
                "next_route": seen.next_route,
                "next_probability": seen.next_probability,
                "flow": seen.flow,
                "flow_probability": seen.flow_probability,
                "trail": list(trail),
            }
            for seen, trail in flying
        ]

    def routes(self) -> list[dict[str, Any]]:
        """Return the routes with their current use, as the page wants them."""
        routes = self.model.tree.routes
        return [
            {
                "id": route,
                "movement": MOVEMENTS[routes.movement[row]],
                "line": routes.line(row)[:, :2].astype(np.int64).tolist(),
                "flights": int(routes.flights[row]),
                "share": float(routes.share[row]),
                "recent": self.use.recent(route, self.now_s or 0.0),
                "in_use": route in self.use.open,
            }
            for row, route in enumerate(routes.id.tolist())
        ]


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
