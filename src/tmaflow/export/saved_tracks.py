"""The tracks of an output folder, read back into the airport's plane."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from tmaflow.airport import Airport
from tmaflow.export.record import OTHER_TRACKS, TRACKS, Record, damaged, read_record
from tmaflow.flights.movements import Traffic
from tmaflow.places.meetings import sides_beyond
from tmaflow.places.passes import Sky
from tmaflow.places.shapes import Place
from tmaflow.support.arrays import Bools
from tmaflow.tracks import VX, VY, VZ, Tracks, X, Y, Z
from tmaflow.units import FT, FT_PER_MIN

_POSITION = ["flight_id", "timestamp", "latitude", "longitude", "altitude"]
_VELOCITY = ["groundspeed", "track", "vertical_rate"]
_MARGIN_M = 1000.0  # a box's sides, and a long step, curve by less on their way into degrees


def saved_sky(folder: Path) -> Sky:
    """Return the traffic of an output folder. Only what is near a place is read in full."""
    about, tables = record = read_record(folder)
    airport, radius_m = Airport(**about["airport"]), about["settings"]["radius_m"]

    def tracks_near(places: Sequence[Place]) -> Iterator[Traffic]:
        for reports in _reports(folder, record, _POSITION):
            reports = reports.with_row_index("row")
            near = reports.filter(_near(reports, places, airport, radius_m))
            yield _as_tracks(near, pl.col("row").diff() > 1, airport)

    facts = radius_m, about["time_zone"], about["has_altitudes"]
    return Sky(airport, *facts, tables["flights"], tracks_near)


def read_tracks(folder: Path, record: Record, airport: Airport) -> Iterator[Traffic]:
    """Yield the tracks of the usable movements, and then those of the rest, with velocities."""
    for reports in _reports(folder, record, _POSITION + _VELOCITY):
        flight_ids, tracks = _as_tracks(reports, pl.lit(False), airport)
        speed, course, climb = (reports[name].to_numpy() for name in _VELOCITY)
        east, north = airport.to_velocity(reports["longitude"].to_numpy(), speed, course)
        tracks.state[:, VX], tracks.state[:, VY] = east, north
        tracks.state[:, VZ] = climb * FT_PER_MIN
        yield Traffic(flight_ids, tracks)


def _reports(folder: Path, record: Record, columns: list[str]) -> Iterator[pl.DataFrame]:
    """Yield both files, the first with what its flights flew outside the circle put back."""
    outside = record.tables["excursions"]
    parts = zip((TRACKS, OTHER_TRACKS), (outside, outside.clear()), strict=True)
    for (name, more), points in zip(parts, record.about["points"], strict=True):
        try:
            reports = pl.scan_parquet(folder / name, glob=False).select(columns).collect()
            whole = reports.vstack(more.select(columns))
        except (OSError, pl.exceptions.PolarsError) as error:
            raise damaged(folder / name) from error
        if len(whole) != points:
            raise damaged(folder / name)
        rows, added = np.split(np.arange(points, dtype=np.uint32), [len(reports)])
        yield whole[np.insert(rows, more["before"].to_numpy(), added)] if len(more) else whole


def _near(
    reports: pl.DataFrame, places: Sequence[Place], airport: Airport, radius_m: float
) -> Bools:
    """Return the reports at either end of a step that may touch a place."""
    latitude = reports["latitude"].to_numpy()
    east = airport.east_deg(reports["longitude"].to_numpy())
    may_touch = np.zeros(max(len(reports) - 1, 0), bool)
    for place in places:
        box = shapely.box(*np.clip(place.bounds_m, -radius_m, radius_m))
        box = box.buffer(_MARGIN_M).segmentize(_MARGIN_M)
        north, longitude = airport.to_degrees(*shapely.get_coordinates(box).T)
        across = airport.east_deg(longitude)
        beyond = sides_beyond(
            east, latitude, (across.min(), north.min(), across.max(), north.max())
        )
        may_touch |= beyond[:-1] & beyond[1:] == 0
    return np.asarray(np.append(may_touch, False) | np.append(False, may_touch))[: len(reports)]


def _as_tracks(reports: pl.DataFrame, broken: pl.Expr, airport: Airport) -> Traffic:
    """A track begins with each flight, and wherever it is `broken`."""
    flight_id = pl.col("flight_id")
    begins = (flight_id != flight_id.shift()).fill_null(True) | broken
    starts = reports.select(begins.arg_true()).to_series().to_numpy().astype(np.int64)
    state = np.full((len(reports), VZ + 1), np.nan, np.float32)
    degrees = (reports[name].to_numpy() for name in ("latitude", "longitude"))
    state[:, X], state[:, Y] = airport.to_plane(*degrees)
    state[:, Z] = reports["altitude"].to_numpy() * FT
    time_s = reports["timestamp"].dt.epoch("us").to_numpy() / 1e6
    tracks = Tracks(np.append(starts, len(reports)), time_s, state)
    return Traffic(reports["flight_id"].gather(starts), tracks)
