"""The migration of a model from format 1 to format 2.

Format 1 holds every flight's attributes, flow and routes, and the tracks of some, with a point
every 20 s. It holds no times, and of runways only their directions. Its weights are left behind.
"""

from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway
from tmaflow.runways.airfields import runways_of
from tmaflow.support.archive import Arrays, as_array, from_array, require
from tmaflow.support.arrays import Floats
from tmaflow.support.compass import angle_between

# Format 1's own layout, which is fixed whatever the code of today does.
_STEP_S, _SECTOR_DEG, _COLUMNS, _LEVELLED = 20.0, 5.0, 15, 14
_MOTION = ("x_m", "y_m", "altitude_m", "east_ms", "north_ms", "climb_ms", "turn_rad_per_s")
_ATTRIBUTES = ("callsign", "typecode", "origin", "destination", "wake", "approach_category")

_SAME_DEG = 12.0  # between a runway's course and a track's last, rounded, in a crosswind
_LENGTH_M = 3000.0  # of a runway that no chart has
_SEEN_DOWN_M = 10_000.0  # a track that ends further from the threshold does not time its landing


def migrate(
    airport: Airport, about: dict[str, Any], arrays: Arrays
) -> tuple[dict[str, Any], Arrays]:
    """Return the `about` and the arrays of format 2, given those of format 1."""
    old, states = from_array(arrays["flights"]), np.array(arrays["states"], np.float32)
    points, landed = np.array(old["points"], np.int64), np.array(old["movement"]) == 1
    require(states.shape == (points.sum(), _COLUMNS) and set(old["movement"]) <= {0, 1}, "states")
    states[states[:, _LEVELLED] == 0, 2] = np.nan
    course_deg, stops = np.array(old["runway"]) * _SECTOR_DEG, points.cumsum()
    tracked = points > 0
    ends = np.full((len(points), _COLUMNS), np.nan)
    ends[tracked] = states[np.where(landed, stops - 1, stops - points)[tracked]]

    runways = runways_of(airport) or _inferred(
        airport, about["directions"], course_deg, ends[:, :2]
    )
    direction: list[str | None] = [None] * len(points)
    duration_s, landing_s = np.maximum(points - 1, 0) * _STEP_S, np.full(len(points), np.nan)
    for k in range(len(points) if runways else 0):
        runway = min(runways, key=lambda r: float(angle_between(r.course_deg, course_deg[k])))
        if angle_between(runway.course_deg, course_deg[k]) <= _SAME_DEG:
            direction[k], course_deg[k] = runway.direction, runway.course_deg
            x, y, _, east, north = ends[k, :5]
            speed = np.hypot(east, north) + 1
            short_m = ((runway.x_m - x) * east + (runway.y_m - y) * north) / speed
            if landed[k] and abs(short_m) < _SEEN_DOWN_M:
                landing_s[k] = duration_s[k] + short_m / speed

    flights = {
        **{name: old[name] for name in (*_ATTRIBUTES, "flow", "points", "routes")},
        **{name: [None] * len(points) for name in ("flight_id", "start_s")},
        "movement": np.where(landed, "arrival", "departure").tolist(),
        "runway": direction,
        "runway_course_deg": course_deg.tolist(),
        "gate_deg": (np.array(old["gate"]) * _SECTOR_DEG).tolist(),
        "duration_s": duration_s.tolist(),
        "landing_s": pl.Series(landing_s, nan_to_null=True).to_list(),
    }
    new = {
        "flights": as_array(flights),
        "points.time_s": (np.arange(len(states)) - np.repeat(stops - points, points)) * _STEP_S,
        **{f"points.{name}": states[:, k] for k, name in enumerate(_MOTION)},
        **{name: array for name, array in arrays.items() if name.startswith("tree.")},
    }
    return about | {"runways": [asdict(runway) for runway in runways]}, new


def _inferred(
    airport: Airport, directions: dict[str, Any], flown_deg: Floats, ends: Floats
) -> tuple[Runway, ...]:
    """Return a runway for each direction flown, for want of a chart."""
    inferred = []
    for name, course_deg in zip(directions["direction"], directions["course_deg"], strict=True):
        along = np.array([np.sin(np.radians(course_deg)), np.cos(np.radians(course_deg))])
        aligned = (angle_between(flown_deg, course_deg) <= _SAME_DEG) & np.isfinite(ends[:, 0])
        # Tracks say where the strip lies sideways. Its middle is taken to be abeam the airport.
        middle = np.median(ends[aligned], axis=0) if aligned.any() else np.zeros(2)
        near = middle - along * (middle @ along + _LENGTH_M / 2)
        x_m, y_m, far_x_m, far_y_m = np.append(near, near + along * _LENGTH_M).tolist()
        inferred.append(
            Runway(name, x_m, y_m, far_x_m, far_y_m, airport.elevation_m, inferred=True)
        )
    return tuple(inferred)
