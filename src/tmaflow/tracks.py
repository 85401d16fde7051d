"""Flights travel together, as columns with offsets."""

from typing import NamedTuple, Self

import numpy as np

from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.threads import release_memory

# Columns of `Tracks.state`: metres in the airport's plane, altitude, and m/s.
X, Y, Z, VX, VY, VZ = range(6)
TURN_RATE = 6  # the tracker's states have this too: radians a second to the right

_PARTS_BETWEEN_RELEASES = 16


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

    @property
    def flight(self) -> Ints:
        """The flight of each point."""
        return np.repeat(np.arange(self.flight_count), self.lengths)

    def take(self, flights: Ints) -> Self:
        """Return these flights, in this order."""
        offsets, rows = rows_of(self.offsets[flights], self.offsets[flights + 1])
        return type(self)(offsets, self.time_s[rows], self.state.take(rows, axis=0))

    def only(self, kept: Bools) -> Self:
        """Return all the flights, with only the points that are `kept`."""
        offsets = np.append(0, np.cumsum(kept))[self.offsets]
        return type(self)(offsets, self.time_s[kept], self.state.compress(kept, axis=0))


def first_of_each_step(time_s: Floats, step_s: float) -> Bools:
    """Return the points that thin tracks to one in each step of the clock."""
    return np.asarray(np.diff(np.floor(time_s / step_s), prepend=np.nan) != 0)


def rows_of(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Return the offsets of ranges laid end to end, and the rows that they cover."""
    lengths = stops - starts
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
    return offsets, np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def concatenate(parts: list[Tracks], order: Ints) -> Tracks:
    """Return the flights numbered in `order`, emptying `parts` so that memory is never doubled."""
    lengths = np.concatenate([part.lengths for part in parts])
    offsets = np.append(0, np.cumsum(lengths[order]))
    state = np.empty((offsets[-1], parts[0].state.shape[1]), np.float32)
    joined = Tracks(offsets, np.empty(offsets[-1]), state)
    place = np.full(len(lengths), -1)
    place[order] = np.arange(len(order))
    while parts:
        part = parts.pop()
        place, its_places = np.split(place, [len(place) - part.flight_count])
        wanted = part.take(np.flatnonzero(its_places >= 0))
        _, rows = rows_of(
            offsets[its_places[its_places >= 0]], offsets[its_places[its_places >= 0] + 1]
        )
        joined.time_s[rows], joined.state[rows] = wanted.time_s, wanted.state
        if len(parts) % _PARTS_BETWEEN_RELEASES == 1:
            release_memory()
    return joined
