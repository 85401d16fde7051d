"""What the maps draw, as JSON: positions in NM east and north of the airport, altitudes in ft."""

import base64
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike

from tmaflow.airport.geojson import Json
from tmaflow.flights.movements import before_holes
from tmaflow.routes.table import Routes
from tmaflow.support.arrays import Floats
from tmaflow.tracks import Tracks, Y, Z
from tmaflow.units import FT, NM

_STEP_FT = 10
_MISSING = np.iinfo(np.int16).min


def in_nm(points_m: ArrayLike) -> Any:
    """Return x and y of each point."""
    return (np.asarray(points_m, float)[..., : Y + 1] / NM).round(3).tolist()


def packed(tracks: Tracks, most_points: int) -> Json:
    """Return tracks, thinned evenly but for their ends, as 16-bit x, y and altitude in base 64.

    `holes` has the track and the number of each point before which the flight was not seen.
    """
    lengths = np.minimum(tracks.lengths, most_points)
    offsets = np.append(0, lengths.cumsum())
    owner = np.repeat(np.arange(len(lengths)), lengths)
    place = np.arange(offsets[-1]) - offsets[owner]
    rows = place * (tracks.lengths - 1)[owner] // np.maximum(lengths - 1, 1)[owner]
    rows += tracks.offsets[owner]
    points = tracks.state[rows, : Z + 1]
    holes_so_far = np.append(0, before_holes(tracks).cumsum())[rows]
    holes = np.flatnonzero(np.diff(holes_so_far, prepend=0).astype(bool) & (place > 0))
    most = np.iinfo(np.int16).max
    step_m = float(np.nanmax(np.abs(points[:, : Y + 1]), initial=NM)) / most
    steps = np.clip(points / (step_m, step_m, _STEP_FT * FT), -most, most).round()
    return {
        "offsets": offsets.tolist(),
        "holes": np.column_stack([owner[holes], place[holes]]).tolist(),
        "steps": [step_m / NM, step_m / NM, _STEP_FT],
        "points": base64.b64encode(np.nan_to_num(steps, nan=_MISSING).astype("<i2")).decode(),
    }


def evenly_spaced(features: Floats) -> Tracks:
    """Return flights of equal length, whose first columns are x, y and z, as tracks."""
    flights, points, columns = features.shape
    offsets = np.arange(flights + 1) * points
    return Tracks(offsets, np.zeros(flights * points), features.reshape(-1, columns))


def outlines(shape: shapely.Geometry) -> Json:
    """Return the `points`, the `lines` and the areas' `rings` that make up a `shape`."""
    parts = shapely.get_parts(shapely.get_parts(shape))  # a collection may hold multiple shapes
    points, lines, areas = (parts[shapely.get_dimensions(parts) == k] for k in range(3))
    return {
        "points": in_nm(shapely.get_coordinates(points)),
        "lines": [in_nm(line.coords) for line in lines if not line.is_empty],
        "rings": [in_nm(ring.coords) for ring in shapely.get_rings(areas)],
    }


def route_lines(routes: Routes) -> list[Json]:
    """Return the row of routes.csv of each of the `routes`, with its line."""
    rows = routes.table().drop("last_used").to_dicts()
    return [row | {"line": in_nm(routes.line(k))} for k, row in enumerate(rows)]
