"""An airport's usable arrivals and departures, as every later part takes them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway
from tmaflow.support.arrays import Bools, Ints
from tmaflow.tracking.tracks import Tracks, Z


@dataclass(frozen=True)
class Movements:
    """The airborne parts, inside the radius, of the usable arrivals and departures.

    `table` has a row for each track, in order of `start`: `flight_id`, `icao24`, the attributes,
    `movement`, `runway` and its `direction` (null if unknown), `runway_time`, `start` and `end`;
    and `flow` once flows are known. `tracks` are repaired and hold no NaN. `reported` has the same
    offsets and times, and the values as they came: spikes included, and NaN where an altitude or a
    velocity was missing. `profiles` has each flight's way outside the circle, thinned. All
    altitudes have had the flight's `pressure_correction_ft` added.

    `approaches` lists those of any flight that did not end in a landing, each at its lowest point:
    `flight_id`, `event`, `runway`, `start_s`, `end_s`, `x_m`, `y_m` and `altitude_m`.
    """

    airport: Airport
    radius_m: float
    table: pl.DataFrame
    tracks: Tracks
    reported: Tracks
    runways: tuple[Runway, ...]
    profiles: Tracks
    approaches: pl.DataFrame

    def __len__(self) -> int:
        return len(self.table)

    @property
    def arriving(self) -> Bools:
        """Which are arrivals."""
        return (self.table["movement"] == "arrival").to_numpy()

    @property
    def courses_deg(self) -> dict[str, float]:
        """The course of each of the airport's runway directions."""
        return {end.direction: end.course_deg for end in self.runways}

    @property
    def has_altitudes(self) -> bool:
        """Whether the input has any."""
        return not np.isnan(self.reported.state[:, Z]).all()

    def take(self, flights: Ints) -> "Movements":
        """Return these flights, in this order."""
        tracks, reported = self.tracks.take(flights), self.reported.take(flights)
        profiles = self.profiles.take(flights)
        return replace(
            self, table=self.table[flights], tracks=tracks, reported=reported, profiles=profiles
        )


def at_runway(flights: pl.DataFrame) -> pl.Series:
    """Return when each of `flights` was at the runway or, if that is unknown, nearest to it."""
    nearest = pl.when(pl.col("movement") == "arrival").then("end").otherwise("start")
    return flights.select(pl.coalesce("runway_time", nearest)).to_series()
