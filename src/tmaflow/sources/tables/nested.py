"""The JSON that makers nest their reports in, as flat records that the table reader knows."""

import re
from typing import Any

Record = dict[str, Any]

# How one of these documents begins, so that several in one file are not taken for flat records.
NESTED_START = re.compile(rb'[^]]*?"(?:aircraft|ac|states|tracks|path|data)"\s*:\s*\[')

_READSB = "hex flight t alt_baro alt_geom gs track baro_rate geom_rate lat lon seen_pos"
_DUMP1090 = "altitude speed vert_rate"  # the names before 2018
_READSB_KEYS = frozenset(f"{_READSB} {_DUMP1090}".split())
_STATE_VECTOR = (
    *("icao24", "callsign", "origin_country", "time_position", "last_contact", "longitude"),
    *("latitude", "baro_altitude", "on_ground", "velocity", "true_track", "vertical_rate"),
    *("sensors", "geo_altitude"),
)
_WAYPOINT = "time", "latitude", "longitude", "altitude_m", "true_track", "on_ground"


def unnested(document: Any) -> list[Record] | None:
    """Return the reports in a maker's `document`, or None if it is of no shape known here."""
    match document:
        case {"now": now, "aircraft": list(aircraft)} | {"now": now, "ac": list(aircraft)}:
            return [
                {"now": now} | {key: one[key] for key in one if key in _READSB_KEYS}
                for one in _records(aircraft)
                if "lat" in one  # the others are heard, but say nothing of where they are
            ]
        case {"time": _, "states": list() | None as states}:
            rows = (state for state in states or () if isinstance(state, list))
            return [dict(zip(_STATE_VECTOR, row, strict=False)) for row in rows]
        case {"icao24": address, "path": list(path)}:
            about = {"icao24": address, "callsign": document.get("callsign")}
            rows = (point for point in path if isinstance(point, list))
            return [dict(zip(_WAYPOINT, row, strict=False)) | about for row in rows]
        case {"result": {"response": {"data": {"flight": {"track": list(track)} as flight}}}}:
            return _playback(flight, _records(track))
        case {"fr24_id": flight_id, "tracks": list(track)}:
            return [point | {"fr24_id": flight_id} for point in _records(track)]
        case [dict(first), *_] if unnested(first) is not None:
            return [record for each in document for record in unnested(each) or ()]
        case {"data": [dict(), *_] as records}:
            return _records(records)
    return None


def _records(values: list[Any]) -> list[Record]:
    return [value for value in values if isinstance(value, dict)]


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _playback(flight: Record, track: list[Record]) -> list[Record]:
    """Flatten the flight that Flightradar24's site plays back."""
    about = {
        "flight_id": _at(flight, "identification", "id"),
        "callsign": _at(flight, "identification", "callsign"),
        "icao24": _at(flight, "aircraft", "identification", "modes"),
        "typecode": _at(flight, "aircraft", "model", "code"),
        "origin": _at(flight, "airport", "origin", "code", "icao"),
        "destination": _at(flight, "airport", "destination", "code", "icao"),
    }
    return [
        {key: point.get(key) for key in ("timestamp", "latitude", "longitude", "heading")}
        | {
            "altitude_ft": _at(point, "altitude", "feet"),
            "groundspeed_kt": _at(point, "speed", "kts"),
            "vertical_rate_fpm": _at(point, "verticalSpeed", "fpm"),
        }
        | about
        for point in track
    ]
