"""What the maps draw, as JSON: positions in NM east and north of the airport, altitudes in ft."""

import base64
from typing import Any

import numpy as np
import polars as pl

from tmaflow.airport.runways import Runway
from tmaflow.flights.tracks import Tracks, Y, Z
from tmaflow.routes.table import Routes
from tmaflow.support.arrays import Floats
from tmaflow.units import FT, NM

Json = dict[str, Any]

_STEP_FT = 10
_MISSING = np.iinfo(np.int16).min
_USUAL_RUNWAY_M = 3000.0


def in_nm(points_m: Floats) -> Any:
    """Return x and y of each point."""
    return (points_m[..., : Y + 1].astype(float) / NM).round(3).tolist()


def packed(tracks: Tracks, most_points: int) -> Json:
    """Return tracks, thinned evenly but for their ends, as 16-bit x, y and altitude in base 64."""
    lengths = np.minimum(tracks.lengths, most_points)
    offsets = np.append(0, lengths.cumsum())
    owner = np.repeat(np.arange(len(lengths)), lengths)
    place = np.arange(offsets[-1]) - offsets[owner]
    rows = place * (tracks.lengths - 1)[owner] // np.maximum(lengths - 1, 1)[owner]
    points = tracks.state[tracks.offsets[owner] + rows, : Z + 1]
    most = np.iinfo(np.int16).max
    step_m = float(np.nanmax(np.abs(points[:, : Y + 1]), initial=NM)) / most
    steps = np.clip(points / (step_m, step_m, _STEP_FT * FT), -most, most).round()
    return {
        "offsets": offsets.tolist(),
        "steps": [step_m / NM, step_m / NM, _STEP_FT],
        "points": base64.b64encode(np.nan_to_num(steps, nan=_MISSING).astype("<i2")).decode(),
    }


def evenly_spaced(features: Floats) -> Tracks:
    """Return flights of equal length, whose first columns are x, y and z, as tracks."""
    flights, points, columns = features.shape
    offsets = np.arange(flights + 1) * points
    return Tracks(offsets, np.zeros(flights * points), features.reshape(-1, columns))


def runway_ends(runways: "tuple[Runway, ...]") -> list[Json]:
    """Return each runway end with its line."""
    lines = np.array([(r.x_m, r.y_m, r.far_x_m, r.far_y_m) for r in runways]).reshape(-1, 2, 2)
    return [{"name": r.name, "line": line} for r, line in zip(runways, in_nm(lines), strict=True)]


def waypoints(charted: pl.DataFrame | None) -> list[Json]:
    if charted is None:
        return []
    places = in_nm(charted.select("x_m", "y_m").to_numpy())
    return [{"name": name, "at": at} for name, at in zip(charted["name"], places, strict=True)]


def route_lines(routes: Routes) -> list[Json]:
    """Return each route's row of routes.csv, with its line."""
    rows = routes.table().select("route", "movement", "parents", "flights", "share", "in_use")
    return [row | {"line": in_nm(routes.line(k))} for k, row in enumerate(rows.to_dicts())]
