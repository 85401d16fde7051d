"""What `watch` announces."""

from datetime import UTC, datetime
from typing import Any

from tmaflow.tracking.runway_use import RunwayChange

Event = dict[str, Any]


def iso(time_s: float) -> str:
    return datetime.fromtimestamp(time_s, UTC).isoformat(timespec="milliseconds")


def _event(kind: str, time_s: float, text: str, **details: Any) -> Event:
    return {"event": kind, "timestamp": iso(time_s), **details, "text": text}


def off_route(time_s: float, flight_id: str, callsign: str | None, route: int) -> Event:
    text = f"{callsign or flight_id} left route {route}, and is off every known route"
    return _event("off_route", time_s, text, flight_id=flight_id, callsign=callsign, route=route)


def route_changed(time_s: float, route: int, movement: str, is_open: bool) -> Event:
    change = "opened" if is_open else "closed"
    text = f"{movement.capitalize()} route {route} {change}"
    return _event(f"route_{change}", time_s, text, route=route, movement=movement)


def runway_changed(change: RunwayChange) -> Event:
    time_s, movement, before, after = change
    text = f"{movement.capitalize()}s changed from runway {before} to {after}"
    return _event("runway_changed", time_s, text, movement=movement, before=before, after=after)
