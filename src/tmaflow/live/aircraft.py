"""One aircraft on the live page: its latest answer, its trail, and whether it is still flying."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tmaflow.intent.answers import LANDING_TIMES
from tmaflow.intent.followed import Landing
from tmaflow.live.events import iso
from tmaflow.units import KT

Status = Literal["flying", "silent", "outside", "lost", "landed", "left", "on the ground"]

LOST_S = 150.0  # two reports missed by the sparsest of feeds, which gives one a minute
_SILENT_S = 12.0  # a turn of the slowest radar; a faster feed may drop this much unremarked
_MISSED = 2.2  # usual waits: one report missed, and the next one late
_TRAIL_STEP_S, _TRAIL_POINTS = 10.0, 24


class Answer(NamedTuple):
    """One answer, as far as the picture needs it. Times are seconds since 1970."""

    x: int
    y: int
    astray: bool  # off every route, and where the model's flights do not go
    time_s: float
    landing_time: float | None
    landing_earliest: float | None
    landing_latest: float | None
    flight_id: str
    callsign: str | None
    altitude: float | None
    groundspeed: float | None
    track: float | None
    movement: str | None
    arrival_probability: float | None
    runway_in_use: str | None
    route: int | None
    next_route: int | None
    next_probability: float | None
    flow: str | None
    flow_probability: float | None
    landing_runway: str | None


@dataclass(slots=True)
class Aircraft:
    """What is kept of an aircraft from one answer to the next."""

    latest: Answer
    since: Answer  # the first answer on the latest one's route, or astray as that is
    wait_s: float  # from one of its reports to the next
    answered_s: float = 0.0
    settled: bool = False
    landing: Landing | None = None  # once the tracker has told of it
    trail: deque[tuple[int, int]] = field(default_factory=lambda: deque(maxlen=_TRAIL_POINTS))
    trail_s: float = -math.inf
    flown: list[int] = field(default_factory=list)  # routes, in the order last settled on
    counted_as: str | None = None
    back_at_s: float = -math.inf  # when it was on a route again after an event; inf until then

    def take(self, answer: Answer) -> None:
        """Move on to the answer `answer`, unless it only repeats the last position in the air."""
        self.answered_s = answer.time_s
        if (
            self.trail
            and answer.movement
            and (answer.x, answer.y) == (self.latest.x, self.latest.y)
        ):
            return
        if 0 < (waited_s := answer.time_s - self.latest.time_s) < LOST_S:
            self.wait_s = waited_s
        self.latest = answer
        if answer.movement == "departure":  # under the id with which it landed
            self.landing = None
        if abs(answer.time_s - self.trail_s) >= _TRAIL_STEP_S:
            self.trail.append((answer.x, answer.y))
            self.trail_s = answer.time_s
        if (answer.route, answer.astray) != (self.since.route, self.since.astray):
            self.since, self.settled = answer, False

    def status(self, now_s: float, radius_m: float, in_order: bool) -> Status:
        """Return what has become of it by `now_s`. Nothing is answered beyond `radius_m`.

        One that is `in_order`, to land, has neither left nor been lost.
        """
        answer = self.latest
        if self.landing:
            return "landed"
        if answer.movement is None:
            return "on the ground"
        silent_s, overdue_s = now_s - answer.time_s, max(_MISSED * self.wait_s, _SILENT_S)
        flown_m = (_finite(answer.groundspeed) or 0) * KT * min(max(silent_s, 0), overdue_s)
        course = math.radians(_finite(answer.track) or 0)
        x, y = answer.x + flown_m * math.sin(course), answer.y + flown_m * math.cos(course)
        if math.hypot(x, y) > radius_m:
            return "outside" if in_order else "left"
        if abs(silent_s) > LOST_S and not in_order:
            return "lost"
        return "silent" if silent_s > overdue_s else "flying"

    def shown(self, now_s: float, status: Status) -> dict[str, Any]:
        """Return it as the page wants it at `now_s`. Only a `status` of flying has a forecast."""
        answer = self.latest
        times = {name: getattr(answer, name) for name in LANDING_TIMES}
        landing = {name: time_s and iso(time_s) for name, time_s in times.items()}
        return {
            "id": answer.flight_id,
            "label": answer.callsign or answer.flight_id,
            "callsign": answer.callsign,
            "status": status,
            "silent_s": round(now_s - answer.time_s, 1),
            "x": answer.x,
            "y": answer.y,
            "altitude_ft": _finite(answer.altitude),
            "groundspeed_kt": _finite(answer.groundspeed),
            "track_deg": _finite(answer.track),
            "movement": answer.movement,
            "arrival_probability": answer.arrival_probability,
            "route": answer.route,
            "off_route": answer.route is None,
            "astray": answer.astray and self.settled,
            "next_route": answer.next_route,
            "next_probability": answer.next_probability,
            "flow": answer.flow,
            "flow_probability": answer.flow_probability,
            **(landing if status == "flying" else dict.fromkeys(landing)),
            "landing_runway": answer.landing_runway,
            "trail": list(self.trail),
        }


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
