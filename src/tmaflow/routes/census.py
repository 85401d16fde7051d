"""Whole flights counted along the routes, and through each fork.

A centroid counts all that pass it, wherever they came from. Where traffic joins a branch from the
side, only a count of whole flights tells how those that reach the fork divide.
"""

from typing import NamedTuple

import numpy as np

from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.kernels import kernel


class Census(NamedTuple):
    """Counts, and what the centroids held when they were made, so that they can follow those."""

    id: Ints  # of each route, in order
    flights: Ints
    centroid_flights: Floats
    centroid_weight: Floats
    turns: Ints  # flights from the route of each row on to that of each column; -1 if unlinked

    @classmethod
    def none(cls) -> "Census":
        """Return the census of a tree that has had none."""
        counts = np.empty(0, np.int64)
        return cls(counts, counts, np.empty(0), np.empty(0), counts.reshape(0, 0))

    def is_whole(self) -> bool:
        """Return whether the arrays fit together."""
        count, weights = len(self.id), self.centroid_weight
        shaped = all(column.shape == (count,) for column in self[:-1])
        finite = all(np.isfinite(column).all() for column in self)
        return (
            shaped and finite and self.turns.shape == (count, count) and bool((weights > 0).all())
        )

    def brought_up(
        self, ids: Ints, flights: Floats, weight: Floats, estimated: Floats
    ) -> tuple[Floats, Floats]:
        """Return the flights and turns of the routes `ids`, whose centroids now hold these
        `flights` and `weight`. A fork that has changed since keeps its `estimated` turns."""
        _, now, then = np.intersect1d(ids, self.id, return_indices=True)
        flights, grown = flights.copy(), np.ones(len(ids))
        flights[now] += self.flights[then] - self.centroid_flights[then]
        grown[now] = weight[now] / self.centroid_weight[then]
        counted = np.full(estimated.shape, -1)
        counted[np.ix_(now, now)] = self.turns[np.ix_(then, then)]
        turns = np.where(estimated > 0, counted * grown, 0)
        whole = (turns >= 0).all(axis=1) & (turns.sum(axis=1) > 0)
        return flights.clip(min=1), np.where(whole[:, None], turns, estimated)


@kernel
def count_flights(offsets: Ints, rows: Ints, follows: Bools) -> tuple[Ints, Ints]:
    """Return the flights on each route, and those that go from each to each that `follows` it.

    `rows` is the route at each point, or -1, of the flights between `offsets`. A flight takes the
    first branch that it is seen on, even if it strays before that.
    """
    count = len(follows)
    flights, turns = np.zeros(count, np.int64), np.where(follows, 0, -1)
    flown, undecided = np.empty(count, np.int64), np.empty(count, np.bool_)
    for flight in range(len(offsets) - 1):
        length, last = 0, -1
        for row in rows[offsets[flight] : offsets[flight + 1]]:
            if row < 0 or row == last:
                continue
            last, new = row, True
            for k in range(length):
                new &= flown[k] != row
                if undecided[k] and follows[flown[k], row]:
                    turns[flown[k], row] += 1
                    undecided[k] = False
            if new:
                flown[length], undecided[length] = row, True
                flights[row] += 1
                length += 1
    return flights, turns
