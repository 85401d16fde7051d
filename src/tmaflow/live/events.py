"""What `watch` announces."""

from datetime import UTC, datetime
from typing import Any

from tmaflow.intent.followed import Landing
from tmaflow.runways.in_use import RunwayChange
from tmaflow.tracking.updates import EventKind

Event = dict[str, Any]


def iso(time_s: float) -> str:
    """Return `time_s`, seconds since 1970, in ISO 8601."""
    return datetime.fromtimestamp(time_s, UTC).isoformat(timespec="milliseconds")


def _event(kind: str, time_s: float, text: str, **details: Any) -> Event:
    return {"event": kind, "timestamp": iso(time_s), **details, "text": text}


def off_route(
    time_s: float, flight_id: str, callsign: str | None, route: int | None, name: str | None
) -> Event:
    """Say that at `time_s` a flight is astray. `route` and its `name` are of the last it flew."""
    left = f"left the route {name}, and " if name else ""
    text = f"{callsign or flight_id} {left}is away from the usual routes"
    details = {"flight_id": flight_id, "callsign": callsign, "route": route, "route_name": name}
    return _event("off_route", time_s, text, **details)


def route_changed(time_s: float, route: int, name: str, movement: str, is_open: bool) -> Event:
    """Say that at `time_s` a `route` of this `name` and `movement` opened or closed."""
    change = "opened" if is_open else "closed"
    text = f"The {movement} route {name} {change}"
    return _event(f"route_{change}", time_s, text, route=route, route_name=name, movement=movement)


def runway_changed(change: RunwayChange) -> Event:
    """Announce a `change` of the runway in use."""
    time_s, movement, before, after = change
    text = f"{movement.capitalize()}s changed from runway {before} to {after}"
    return _event("runway_changed", time_s, text, movement=movement, before=before, after=after)


def at_runway(landing: Landing) -> Event:
    """Announce a `landing`, or a go-around."""
    kind, time_s, flight_id, callsign, runway, seen = landing
    name, details = callsign or flight_id, {"flight_id": flight_id, "callsign": callsign}
    if kind == EventKind.WENT_AROUND:
        text = f"{name} went around" + (f" from runway {runway}" if runway else "")
        return _event("went_around", time_s, text, **details, runway=runway)
    text = f"{name} landed" if seen else f"{name} fell silent on final, and is taken to have landed"
    text += f" on runway {runway}" if runway else ""
    return _event("landed", time_s, text, **details, runway=runway, seen=seen)
