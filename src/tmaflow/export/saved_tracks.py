"""The tracks of an output folder, read back into the airport's plane."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from tmaflow.airport import Airport
from tmaflow.export.record import Record, check_fact, damaged, part_names, read_record
from tmaflow.flights.movements import Traffic
from tmaflow.places.meetings import box_around, sides_beyond
from tmaflow.places.passes import Sky
from tmaflow.places.shapes import Place
from tmaflow.recording.parts import PartTracks, without_points
from tmaflow.support.arrays import Bools
from tmaflow.support.manifest import read_manifest
from tmaflow.tracks import TURN_RATE, VX, VY, VZ, Tracks, X, Y, Z
from tmaflow.units import FT, FT_PER_MIN

_POSITION = ["flight_id", "timestamp", "latitude", "longitude", "altitude"]
_VELOCITY = ["groundspeed", "track", "vertical_rate"]
_MARGIN_M = 1000.0  # a box's sides, and a long step, curve by less on their way into degrees


@dataclass(frozen=True)
class SavedPart:
    """A part in a study's folder.

    Attributes:
        files: That of the usable movements and that of the rest, each with its digest.
        labels: Changes if a flight leaves the part, or gets another flow.
        outside: The reports of usable movements that lie outside the radius, and so in no file.
    """

    files: dict[Path, str | None]
    labels: int | None
    outside: pl.DataFrame
    airport: Airport
    has_altitudes: bool

    def read(self, flight_ids: pl.Series) -> PartTracks:
        usable, others = map(self._traffic, self.reports(flight_ids, _POSITION + _VELOCITY))
        if not self.has_altitudes:
            usable.tracks.state[:, Z], usable.tracks.state[:, VZ] = self.airport.elevation_m, 0
        return PartTracks(
            usable, None, without_points(len(usable.flight_id), TURN_RATE + 1), others
        )

    def reports(self, flight_ids: pl.Series, columns: list[str]) -> Iterator[pl.DataFrame]:
        """Yield these flights' from both files, with what they flew outside the circle put back."""
        wanted = pl.col("flight_id").is_in(flight_ids.implode())
        for (path, digest), more in zip(self.files.items(), (self.outside, None), strict=True):
            check_fact(path, digest)
            try:
                reports = pl.scan_parquet(path, glob=False).select(columns).filter(wanted).collect()
            except (OSError, pl.exceptions.PolarsError) as error:
                raise damaged(path) from error
            if more is not None and len(more := more.filter(wanted).select(columns)):
                reports = _merged(reports, more)
            yield reports

    def _traffic(self, reports: pl.DataFrame) -> Traffic:
        flight_ids, tracks = _as_tracks(reports, pl.lit(False), self.airport)
        speed, course, climb = (reports[name].to_numpy() for name in _VELOCITY)
        east, north = self.airport.to_velocity(reports["longitude"].to_numpy(), speed, course)
        tracks.state[:, VX], tracks.state[:, VY] = east, north
        tracks.state[:, VZ] = climb * FT_PER_MIN
        return Traffic(flight_ids, tracks)


def _merged(reports: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    """Return both, by flight and then by time. Only the flights that have `more` are sorted."""
    broken = reports["flight_id"].is_in(more["flight_id"].implode())
    mended = pl.concat([reports.filter(broken), more]).sort("flight_id", "timestamp")
    return pl.concat([reports.filter(~broken), mended])


def saved_parts(folder: Path, record: Record) -> dict[int, SavedPart]:
    """Return the parts of the study in a `folder`, by number."""
    about, tables = record
    labels, digests = dict(about.get("parts", [(0, None)])), read_manifest(folder).files
    outside = tables["excursions"].drop("before", strict=False)
    outside = outside if "part" in outside else outside.with_columns(part=0)
    return {
        number: SavedPart(
            {folder.absolute() / name: digests.get(name) for name in names},
            labels[number],
            outside.filter(part=number).drop("part"),
            Airport(**about["airport"]),
            about["has_altitudes"],
        )
        for number, names in part_names(list(labels)).items()
    }


def saved_sky(folder: Path) -> Sky:
    """Return the traffic of an output folder. Only what is near a place is read in full."""
    about, tables = record = read_record(folder)
    airport, radius_m = Airport(**about["airport"]), about["settings"]["radius_m"]

    def tracks_near(places: Sequence[Place]) -> Iterator[Traffic]:
        for part in saved_parts(folder, record).values():
            for reports in part.reports(tables["flights"]["flight_id"], _POSITION):
                reports = reports.with_row_index("row")
                near = reports.filter(_near(reports, places, airport, radius_m))
                yield _as_tracks(near, pl.col("row").diff() > 1, airport)

    facts = radius_m, about["time_zone"], about["has_altitudes"]
    return Sky(airport, *facts, tables["flights"], tracks_near)


def _near(
    reports: pl.DataFrame, places: Sequence[Place], airport: Airport, radius_m: float
) -> Bools:
    """Return the reports at either end of a step that may touch the box around the `places`."""
    box_m = box_around(np.array([place.bounds_m for place in places]))
    box = shapely.box(*np.clip(box_m, -radius_m, radius_m)).buffer(_MARGIN_M).segmentize(_MARGIN_M)
    north, longitude = airport.to_degrees(*shapely.get_coordinates(box).T)
    across = airport.east_deg(longitude)
    box_deg = across.min(), north.min(), across.max(), north.max()
    east = airport.east_deg(reports["longitude"].to_numpy())
    beyond = sides_beyond(east, reports["latitude"].to_numpy(), box_deg)
    may_touch = beyond[:-1] & beyond[1:] == 0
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
