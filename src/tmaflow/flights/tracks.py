"""Flights travel together, as columns with offsets."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.compiled import Floats, Ints

# Columns of `Tracks.state`: metres in the airport's plane, altitude as reported, and m/s.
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


@dataclass(frozen=True)
class Movements:
    """The airborne parts, inside the radius, of the usable arrivals and departures.

    `table` has a row for each track, in order of `start`: `flight_id`, `icao24`, the attributes,
    `movement`, `runway` (null if unknown), `start` and `end`; and `flow` once flows are known.
    `tracks` are repaired and hold no NaN. `reported` has the same offsets and times, and the
    values as they came: spikes included, and NaN where an altitude or a velocity was missing.
    """

    airport: Airport
    radius_m: float
    table: pl.DataFrame
    tracks: Tracks
    reported: Tracks

    def __len__(self) -> int:
        return len(self.table)

    def take(self, flights: Ints) -> "Movements":
        """Return these flights, in this order."""
        tracks, reported = self.tracks.take(flights), self.reported.take(flights)
        return Movements(self.airport, self.radius_m, self.table[flights], tracks, reported)
