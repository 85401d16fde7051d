"""Whole flights counted along the routes, and through each fork.

A centroid counts all that pass it, wherever they came from. Where traffic joins a branch from the
side, only a count of whole flights tells how those that reach the fork divide.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.tracks import Tracks

LEAST_SHARE = 0.05  # what fewer flights do is not where a route leads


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
        changed = ((estimated > 0) & (counted < 0)).any(axis=1, keepdims=True)
        return flights.clip(min=0), np.where(changed, estimated, counted.clip(min=0) * grown)


def visits(tracks: Tracks, route: Ints) -> pl.DataFrame:
    """Return each `flight`'s routes in the order flown, given the `route` at each point or 0.

    `time_s` is when it was first on that `route`, and `before` the one that it came from.
    """
    changes = np.diff(route, prepend=0) != 0
    changes[tracks.offsets[:-1][tracks.lengths > 0]] = True
    rows = np.flatnonzero(changes & (route > 0))
    flight = tracks.offsets.searchsorted(rows, "right") - 1
    found = pl.DataFrame({"flight": flight, "route": route[rows], "time_s": tracks.time_s[rows]})
    found = found.filter(pl.struct("flight", "route").is_first_distinct())
    return found.with_columns(before=pl.col("route").shift().over("flight"))


def count_flights(flown: pl.DataFrame, ids: Ints, meet: Bools) -> tuple[Ints, Ints]:
    """Return the `flights` and `turns` of a census of the routes `ids`, from their `visits`.

    Routes that `meet` at a junction are linked only if flights do go that way. Others are linked
    if most flights of either go straight from the one to the other.
    """
    flights = np.bincount(ids.searchsorted(flown["route"].to_numpy()), minlength=len(ids))
    turns = np.zeros(meet.shape, np.int64)
    np.add.at(turns, tuple(ids.searchsorted(flown["before", "route"].drop_nulls().to_numpy().T)), 1)
    fewer = np.minimum(turns.sum(axis=1, keepdims=True), flights)
    linked = np.where(
        meet, turns >= LEAST_SHARE * fewer, 2 * turns > np.minimum.outer(flights, flights)
    )
    return flights, np.where(linked, turns, np.where(meet, 0, -1))
