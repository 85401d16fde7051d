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
from tmaflow.support.arrays import Ints
from tmaflow.support.progress import tell
from tmaflow.tracks import X, Y, Z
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
        for traffic in self.tracks_near(places):
            numbers, met = [], []
            for number, here in meetings(traffic.tracks, places):
                check_count(count := count + len(here.row))
                numbers.append(np.full(len(here.row), number, np.int32))
                met.append(here)
            all_met = Meetings(*map(np.concatenate, zip(*met, strict=True)))
            parts.append(self._passes(places, np.concatenate(numbers), all_met, traffic))
        found = pl.concat(parts).sort("number", "time_s", "flight_id")
        names = pl.Series([place.name for place in places], dtype=pl.String)
        found = found.with_columns(place=names.gather(found["number"])).drop("number")
        found = found.with_columns(timestamp=from_epoch(pl.col("time_s").round(1))).drop("time_s")
        if window:
            found = found.filter(window.holds(pl.col("timestamp")))
        if ceiling_ft is not None:
            if unknown := found["lowest_ft"].null_count():
                tell(f"Passes left out because their altitude is not known: {unknown:,}.")
            found = found.filter(pl.col("lowest_ft") < ceiling_ft)
        return self._described(found)

    def _passes(
        self, places: Sequence[Place], number: Ints, met: Meetings, traffic: Traffic
    ) -> pl.DataFrame:
        """Return a row for each meeting. `number` says with which of the `places` it is."""
        (flight_ids, tracks), (row, share, length_m, lowest_m) = traffic, met
        x, y, z = (between(tracks.state[:, axis], row, share) for axis in (X, Y, Z))
        z, lowest_m = (m if self.has_altitudes else m * np.nan for m in (z, lowest_m))
        east, north = (tracks.state[row + 1, axis] - tracks.state[row, axis] for axis in (X, Y))
        latitude, longitude = self.airport.to_degrees(x, y)
        course_deg = self.airport.to_track_deg(longitude, east, north)
        length_nm = (length_m / NM).round(3)
        is_point = np.array([place.kind == "point" for place in places])[number]
        columns = {
            "number": number,
            "flight_id": flight_ids.gather(tracks.offsets.searchsorted(row, "right") - 1),
            "time_s": between(tracks.time_s, row, share),
            "latitude": latitude.round(5),
            "longitude": longitude.round(5),
            "altitude_ft": (z / FT).round(),
            "height_ft": ((z - self.airport.elevation_m) / FT).round(),
            "lowest_ft": (lowest_m / FT).round(),
            "distance_nm": np.where(is_point, length_nm, np.nan),
            "offset_nm": np.where(is_point, np.nan, length_nm),
            "track_deg": course_deg.round() % 360,
            "gap_s": (tracks.time_s[row + 1] - tracks.time_s[row]).round(),
        }
        table = pl.DataFrame(columns, nan_to_null=True).filter(np.hypot(x, y) <= self.radius_m)
        whole = pl.col("altitude_ft", "height_ft", "lowest_ft", "track_deg", "gap_s").cast(pl.Int64)
        return table.with_columns(whole)

    def _described(self, passes: pl.DataFrame) -> pl.DataFrame:
        # An outlier's reason is about its flow; another flight's says whom it serves.
        reason = pl.when(pl.col("movement") == "other").then("reason")
        flights = self.flights.select("flight_id", *_DESCRIPTION, reason)
        passes = passes.join(flights, "flight_id", "left", maintain_order="left")
        passes = passes.with_columns(local_time=local_text(pl.col("timestamp"), self.time_zone))
        return passes.select(*_FIRST, pl.exclude(_FIRST))
