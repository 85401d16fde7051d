"""The choices of next route, and the inference between them as Yang, Zhang and Cai published it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tmaflow.intent.attributes import level
from tmaflow.intent.past import PastFlights
from tmaflow.routes.tree import RouteTree
from tmaflow.support.arrays import Floats, Ints


class Weights(NamedTuple):
    """The weight factors of equation 8. `place` is the region of the destination or origin."""

    callsign: float = 0.0
    place: float = 0.0
    size: float = 0.0
    approach_category: float = 0.0
    relevance: float = 0.0
    heading: float = 0.0


PUBLISHED = {
    "dynamic": Weights(relevance=1 / 2, heading=1 / 2),
    "static": Weights(*[1 / 4] * 4),
    "both": Weights(*[1 / 6] * 6),
}

_STATIC = [level(name) for name in ("call sign", "region", "size", "approach category")]
_HEADING_SD = np.radians(30.0)
_UNSEEN = 0.5  # flights added to each count, so that a value never seen rules nothing out
_HABIT, _FEWEST_HABIT = 0.05, 3  # the share and number of flights that make a short cut a branch
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Forks:
    """For each route's row, its branches, the commonest first. Row -1, off route, has none.

    A route's branches are its children, and any route to which its flights often cut across.
    `branches` holds rows of the tree's routes, padded with -1, and `shares` their part of the fork.

    Args:
        tree: The routes.
        past: The flights that flew them.
        keys: Their attributes, from `level_keys`.
    """

    def __init__(self, tree: RouteTree, past: PastFlights, keys: Ints) -> None:
        self.routes, self._keys = tree.routes, keys
        count = len(self.routes.id)
        self.ids, self.movement = np.append(self.routes.id, 0), np.append(self.routes.movement, -1)
        flown = past.flights["routes"]
        flight = np.repeat(np.arange(len(flown)), flown.list.len().to_numpy())
        ids = flown.filter(flown.list.len() > 0).explode().to_numpy() if len(flight) else flight
        rows = self.routes.rows(ids)
        flight, rows = flight[rows >= 0], rows[rows >= 0]
        onward = np.where(np.diff(flight, append=-1) == 0, np.roll(rows, -1), count)

        flights = np.zeros((count + 1, count + 1))
        np.add.at(flights, (rows, onward), 1)
        self.flights = flights.sum(axis=1)
        child = np.pad(self.routes.transitions, (0, 1)) > 0
        habit = flights >= np.maximum(_HABIT * flights.sum(axis=1, keepdims=True), _FEWEST_HABIT)
        habit[:, count] = False
        flights = np.where(child | (habit & child.any(axis=1, keepdims=True)), flights + _UNSEEN, 0)
        self.width = max(int((flights > 0).sum(axis=1).max()), 1)
        order = np.argsort(-flights, axis=1, kind="stable")[:, : self.width]
        flights = np.take_along_axis(flights, order, axis=1)
        self.branches = np.where(flights > 0, order, -1)
        self.shares = flights / np.maximum(flights.sum(axis=1, keepdims=True), _UNSEEN)

        # taken[row, flight]: the branch, `width` if it went elsewhere, -1 if it never came by.
        matches = self.branches[rows] == onward[:, None]
        self.taken = np.full((count + 1, len(flown)), -1, np.int16)
        self.taken[rows, flight] = np.where(matches.any(axis=1), matches.argmax(axis=1), self.width)

    def _cells(self, keys: Ints, row: Ints, branch: Ints) -> Ints:
        return np.asarray(keys + (row * (self.width + 1) + branch).astype(np.uint64) * _MIXER)

    @cached_property
    def _counted(self) -> Ints:
        """A sorted entry for each static attribute of each flight on each branch."""
        row, flight = np.nonzero(self.taken >= 0)
        keys = self._keys[flight][:, _STATIC]
        cells = self._cells(keys, row[:, None], self.taken[row, flight][:, None])
        return np.sort(cells[keys > 0])

    def counts(self, row: Ints, keys: Ints) -> Ints:
        """Return, by report, static attribute and branch, the flights with the same value."""
        cells = self._cells(keys[:, _STATIC, None], row[:, None, None], np.arange(self.width))
        return np.asarray(
            self._counted.searchsorted(cells, "right") - self._counted.searchsorted(cells)
        )

    def log_probabilities(self, row: Ints, keys: Ints, xy_m: Floats, course: Floats) -> Floats:
        """Return equations 5 to 7 by report, attribute (as in `Weights`) and branch."""
        branches = self.branches[row]
        counts = self.counts(row, keys) + _UNSEEN * (branches >= 0)[:, None]
        static = counts / np.maximum(counts.sum(axis=2, keepdims=True), _UNSEEN)
        ends = np.vstack([self.routes.end_xy, [0, 0]])[branches] - xy_m[:, None]
        angle = np.arctan2(ends[:, :, 0], ends[:, :, 1]) - course[:, None]
        angle = (angle + np.pi) % (2 * np.pi) - np.pi
        counted = np.log(np.concatenate([static, self.shares[row, None]], axis=1) + 1e-30)
        return np.concatenate([counted, -((angle[:, None] / _HEADING_SD) ** 2) / 2], axis=1)

    def published(self, row: Ints, log_probabilities: Floats, weights: Weights) -> Floats:
        """Return the scores of equation 8, exponentiated and scaled to sum to 1 at each fork."""
        score = sum(weight * log_probabilities[:, k] for k, weight in enumerate(weights))
        odds = np.exp(score) * (self.branches[row] >= 0)
        return np.asarray(odds / np.maximum(odds.sum(axis=1, keepdims=True), 1e-300))

    def likeliest(self, row: Ints, probabilities: Floats) -> tuple[Ints, Floats]:
        """Return the id of the next route, 0 if there is none, and its probability (equation 9)."""
        best = probabilities.argmax(axis=1)
        return self.ids[self.branches[row, best]], probabilities[np.arange(len(row)), best]
