"""The traffic of the moment, kept from the answers, and the events that they show."""

import math
from typing import Any

import numpy as np
import polars as pl

from tmaflow.intent.answers import LANDING_TIMES
from tmaflow.intent.followed import Landing
from tmaflow.intent.training import FittedModel
from tmaflow.live import events
from tmaflow.live.aircraft import LOST_S, Aircraft, Answer
from tmaflow.live.events import Event
from tmaflow.live.route_use import RouteUse
from tmaflow.reports import MOVEMENTS
from tmaflow.tracking.updates import EventKind

_SETTLED_S = 20.0  # on a route, or astray, before that is believed
_BACK_S = 180.0  # on routes again before leaving is news again; a lap of a hold is not
_REVIEW_S = 5.0  # between looks at which routes are open, however many aircraft there are
_REMEMBERED_S = 1800.0  # longer than an arrival's loop outside the area
_TIMES = ("timestamp", *LANDING_TIMES)
_AS_ANSWERED = Answer._fields[Answer._fields.index("flight_id") :]


class Picture:
    """The aircraft and routes around the airport of a `model`."""

    def __init__(self, model: FittedModel) -> None:
        self.model, self.use = model, RouteUse()
        self._aircraft: dict[str, Aircraft] = {}
        self._swept_s = self._reviewed_s = self._wait_s = 0.0
        self._use_changed = False

    def take(self, answers: pl.DataFrame, landings: list[Landing], now_s: float) -> list[Event]:
        """Take `answers` and `landings` up to `now_s`, and return what is new."""
        news: list[Event] = []
        for answer in self._as_seen(answers):
            aircraft = self._aircraft.get(answer.flight_id)
            if aircraft is None:  # until it shows its own pace, it has that of the feed
                aircraft = self._aircraft[answer.flight_id] = Aircraft(answer, answer, self._wait_s)
            aircraft.take(answer)
            self._wait_s = aircraft.wait_s
            if (
                not aircraft.settled
                and aircraft.latest.time_s - aircraft.since.time_s >= _SETTLED_S
            ):
                aircraft.settled = True
                news += self._settle(aircraft)
            if self._use_changed and abs(answer.time_s - self._reviewed_s) >= _REVIEW_S:
                self._use_changed, self._reviewed_s = False, answer.time_s
                news += self.use.review(self.model.tree.routes, self._names(), answer.time_s)
        for landing in landings:
            if aircraft := self._aircraft.get(landing.flight_id):
                has_landed = landing.kind == EventKind.LANDED
                aircraft.landing = (
                    landing if has_landed and aircraft.latest.movement != "departure" else None
                )
        self._forget(now_s)
        return [*news, *map(events.at_runway, landings)]

    def _as_seen(self, answers: pl.DataFrame) -> list[Answer]:
        degrees = (answers[name].to_numpy() for name in ("latitude", "longitude"))
        x, y = self.model.facts.airport.to_plane(*degrees)
        columns = [
            *(axis.astype(np.int64).tolist() for axis in (x, y)),
            (answers["astray"] & (len(self.model.tree.routes) > 0)).to_list(),
            *((answers[name].dt.epoch("us") / 1e6).to_list() for name in _TIMES),
            *(answers[name].to_list() for name in _AS_ANSWERED),
        ]
        return list(map(Answer._make, zip(*columns, strict=True)))

    def _names(self) -> dict[int, str]:
        routes = self.model.tree.routes
        return dict(zip(routes.id.tolist(), routes.names(), strict=True))

    def _settle(self, aircraft: Aircraft) -> list[Event]:
        answer = aircraft.latest
        if answer.astray:
            return self._gone_astray(aircraft)
        if answer.route is None or answer.movement not in MOVEMENTS:
            return []
        if aircraft.back_at_s == math.inf:
            aircraft.back_at_s = aircraft.since.time_s
        if aircraft.counted_as != answer.movement:
            aircraft.counted_as = answer.movement
            self.use.count_flight(answer.movement)
        if answer.route in aircraft.flown:
            aircraft.flown.remove(answer.route)
        elif self._serves(answer.route, answer.runway_in_use):
            self.use.count_use(answer.route, answer.movement, answer.time_s)
        aircraft.flown.append(answer.route)
        self._use_changed = True
        return []

    def _serves(self, route: int, in_use: str | None) -> bool:
        """A flight may share some miles with another runway's route, and does not open that."""
        label = self.model.tree.routes.labels.get(route)
        if not (label and label.runway and in_use):
            return True
        return bool({*label.runway.split("+")} & {*in_use.split("+")})

    def _gone_astray(self, aircraft: Aircraft) -> list[Event]:
        answer, route = aircraft.latest, aircraft.flown[-1] if aircraft.flown else None
        is_news = aircraft.since.time_s - aircraft.back_at_s >= _BACK_S
        aircraft.back_at_s = math.inf
        name = None if route is None else self._names().get(route)
        event = events.off_route(answer.time_s, answer.flight_id, answer.callsign, route, name)
        return [event] if is_news else []

    def _forget(self, now_s: float) -> None:
        if abs(now_s - self._swept_s) > LOST_S:
            self._swept_s = now_s
            self._aircraft = {
                flight_id: aircraft
                for flight_id, aircraft in self._aircraft.items()
                if abs(now_s - aircraft.answered_s) <= _REMEMBERED_S
            }

    def traffic(self, now_s: float, order: dict[str, float], outside: set[str]) -> dict[str, Any]:
        """Return the `aircraft` in the air at `now_s`, and which have lately `gone`, and how.

        `order` is the predictor's landing order, of which some may be `outside` the area.
        """
        shown, gone, landings = [], {}, {}
        for flight_id, aircraft in self._aircraft.items():
            status = aircraft.status(now_s, self.model.facts.radius_m, flight_id in order)
            status = "outside" if flight_id in outside and flight_id in order else status
            if status in ("flying", "silent", "outside"):
                shown.append(aircraft.shown(now_s, status))
            elif status != "lost":
                gone[flight_id] = status
            if aircraft.landing:
                landings[flight_id] = events.at_runway(aircraft.landing)
        queue = [{"id": each, "landing_time": events.iso(at_s)} for each, at_s in order.items()]
        return {"aircraft": shown, "landing_order": queue, "gone": gone, "landings": landings}

    def routes(self, now_s: float) -> list[dict[str, Any]]:
        """Return the routes with their use at `now_s`, as the page wants them."""
        routes = self.model.tree.routes
        return [
            {
                "id": route,
                "name": name,
                "movement": MOVEMENTS[routes.movement[row]],
                "line": routes.line(row)[:, :2].astype(np.int64).tolist(),
                "flights": int(routes.flights[row]),
                "share": float(routes.share[row]),
                "recent": self.use.recent(route, now_s),
                "in_use": route in self.use.open,
            }
            for row, (route, name) in enumerate(self._names().items())
        ]
