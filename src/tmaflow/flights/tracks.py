"""Flights travel together, as columns with offsets."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway
from tmaflow.support.arrays import Bools, Floats, Ints

# Columns of `Tracks.state`: metres in the airport's plane, altitude, and m/s.
X, Y, Z, VX, VY, VZ = range(6)


class Tracks(NamedTuple):
    """The points of flight i are rows `offsets[i]` to `offsets[i + 1]`, in time order."""

    offsets: Ints  # int64
    time_s: Floats  # float64, since 1970
    state: Floats  # float32, a row of X, Y, Z, VX, VY, VZ for each point

    @property
    def flight_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def take(self, flights: Ints) -> Self:
        """Return these flights, in this order."""
        offsets, rows = rows_of(self.offsets[flights], self.offsets[flights + 1])
        return type(self)(offsets, self.time_s[rows], self.state.take(rows, axis=0))


def rows_of(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Return the offsets of ranges laid end to end, and the rows that they cover."""
    lengths = stops - starts
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
    return offsets, np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def concatenate(parts: list[Tracks], order: Ints) -> Tracks:
    """Return the flights numbered in `order`, emptying `parts` so that memory is never doubled."""
    lengths = np.concatenate([part.lengths for part in parts])
    offsets = np.append(0, np.cumsum(lengths[order]))
    joined = Tracks(offsets, np.empty(offsets[-1]), np.empty((offsets[-1], 6), np.float32))
    place = np.full(len(lengths), -1)
    place[order] = np.arange(len(order))
    while parts:
        part = parts.pop()
        place, mine = np.split(place, [len(place) - part.flight_count])
        wanted = part.take(np.flatnonzero(mine >= 0))
        _, rows = rows_of(offsets[mine[mine >= 0]], offsets[mine[mine >= 0] + 1])
        joined.time_s[rows], joined.state[rows] = wanted.time_s, wanted.state
    return joined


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
