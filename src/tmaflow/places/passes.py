"""The table of passes: every flight that went by a place, whoever it serves."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.local_time import local_text
from tmaflow.errors import InputError
from tmaflow.flights.movements import Traffic
from tmaflow.places.meetings import Meetings, between, check_count, meetings
from tmaflow.places.shapes import Place
from tmaflow.reports import from_epoch
from tmaflow.support.progress import tell
from tmaflow.tracks import Tracks, X, Y, Z
from tmaflow.units import FT, NM, parse_altitude
from tmaflow.window import Window

_DESCRIPTION = (
    *("callsign", "icao24", "typecode", "airline", "origin", "destination"),
    *("movement", "runway", "family", "flow"),
)
_FIRST = "place", "flight_id", "callsign", "timestamp", "local_time"


@dataclass(frozen=True)
class Sky:
    """All the traffic of a study. `tracks_near` gives at least the tracks' parts by some places."""

    airport: Airport
    radius_m: float
    time_zone: str
    has_altitudes: bool
    flights: pl.DataFrame
    tracks_near: Callable[[Sequence[Place]], Iterable[Traffic]]

    def passes(
        self, places: Sequence[Place], below: str | None = None, window: Window | None = None
    ) -> pl.DataFrame:
        """Return a row for each pass, by place and then in order of time."""
        ceiling_ft = None if below is None else parse_altitude(below) / FT
        if below is not None and not self.has_altitudes:
            raise InputError("This traffic has no altitudes. Leave out --below.")
        if (
            window
            and self.flights.filter(window.overlaps(pl.col("start"), pl.col("end"))).is_empty()
        ):
            raise window.refusal("flight", self.flights)
        parts, count = [], 0
        for flight_ids, tracks in self.tracks_near(places):
            for number, met in enumerate(meetings(tracks, places)):
                check_count(count := count + len(met.row))
                found_here = self._passes(places[number], met, flight_ids, tracks)
                parts.append(found_here.with_columns(number=pl.lit(number)))
        found = pl.concat(parts).sort("number", "time_s", "flight_id").drop("number")
        found = found.with_columns(timestamp=from_epoch(pl.col("time_s").round(1))).drop("time_s")
        if window:
            found = found.filter(window.holds(pl.col("timestamp")))
        if ceiling_ft is not None:
            if unknown := found["lowest_ft"].null_count():
                tell(f"Passes left out because their altitude is not known: {unknown:,}.")
            found = found.filter(pl.col("lowest_ft") < ceiling_ft)
        return self._described(found)

    def _passes(
        self, place: Place, met: Meetings, flight_ids: pl.Series, tracks: Tracks
    ) -> pl.DataFrame:
        row, share, length_m, lowest_m = met
        x, y, z = (between(tracks.state[:, axis], row, share) for axis in (X, Y, Z))
        z, lowest_m = (m if self.has_altitudes else m * np.nan for m in (z, lowest_m))
        east, north = (tracks.state[row + 1, axis] - tracks.state[row, axis] for axis in (X, Y))
        latitude, longitude = self.airport.to_degrees(x, y)
        course_deg = self.airport.to_track_deg(longitude, east, north)
        length_nm, none = (length_m / NM).round(3), np.full(len(row), np.nan)
        columns = {
            "flight_id": flight_ids.gather(tracks.offsets.searchsorted(row, "right") - 1),
            "time_s": between(tracks.time_s, row, share),
            "latitude": latitude.round(5),
            "longitude": longitude.round(5),
            "altitude_ft": (z / FT).round(),
            "height_ft": ((z - self.airport.elevation_m) / FT).round(),
            "lowest_ft": (lowest_m / FT).round(),
            "distance_nm": length_nm if place.kind == "point" else none,
            "offset_nm": length_nm if place.kind == "line" else none,
            "track_deg": course_deg.round() % 360,
            "gap_s": (tracks.time_s[row + 1] - tracks.time_s[row]).round(),
        }
        table = pl.DataFrame(columns, nan_to_null=True).filter(np.hypot(x, y) <= self.radius_m)
        whole = pl.col("altitude_ft", "height_ft", "lowest_ft", "track_deg", "gap_s").cast(pl.Int64)
        return table.with_columns(whole, place=pl.lit(place.name))

    def _described(self, passes: pl.DataFrame) -> pl.DataFrame:
        # An outlier's reason is about its flow; another flight's says whom it serves.
        reason = pl.when(pl.col("movement") == "other").then("reason")
        flights = self.flights.select("flight_id", *_DESCRIPTION, reason)
        passes = passes.join(flights, "flight_id", "left", maintain_order="left")
        passes = passes.with_columns(local_time=local_text(pl.col("timestamp"), self.time_zone))
        return passes.select(*_FIRST, pl.exclude(_FIRST))
