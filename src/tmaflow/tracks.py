"""Flights travel together, as columns with offsets."""

from typing import NamedTuple, Self

import numpy as np

from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.kernels import kernel
from tmaflow.support.memory import release_memory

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
    for done in range(1, len(parts) + 1):
        part = parts.pop()
        place, its_places = np.split(place, [len(place) - part.flight_count])
        _put(part, its_places, joined)
        if done % _PARTS_BETWEEN_RELEASES == 0:
            release_memory()
    return joined


@kernel
def _put(part: Tracks, places: Ints, joined: Tracks) -> None:
    """Copy each flight of a `part` to its place among the `joined`, unless that is -1."""
    for flight, place in enumerate(places):
        if place < 0:
            continue
        shift = joined.offsets[place] - part.offsets[flight]
        for row in range(part.offsets[flight], part.offsets[flight + 1]):
            joined.time_s[row + shift] = part.time_s[row]
            for column in range(part.state.shape[1]):
                joined.state[row + shift, column] = part.state[row, column]
