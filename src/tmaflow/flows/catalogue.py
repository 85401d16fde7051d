"""Flows known by examples of their flights, to which any flight can be matched."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from tmaflow.flows.paths import (
    CANDIDATES,
    NO_RUNWAY,
    Ways,
    distances_of_parts,
    linked_groups,
    nearest,
    paths_of,
    places_of,
    resampled,
    seen_whole,
)
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.compass import angle_between
from tmaflow.support.sampling import evenly

# Distances between paths are in radii of the study. A flow reaches this many times the usual
# spacing of its flights, held between a margin for vectoring and what would take in its neighbour.
_LEAST_REACH, _MOST_REACH = 0.15, 0.35
_REACH_IN_SPACINGS = 4.0
_MOST_EXAMPLES, _EXAMPLES_FOR_PARTS = 150, 24  # of one flow
_SAME_LINE = 0.02  # an example this far from a part of a flight is an eighth as like it

UNNAMED_RUNWAY = "?"  # the direction of an example whose runway is known only by its course
_SAME_RUNWAY_DEG = 30.0  # such a course may have been read from tracks that had begun to turn


@dataclass(frozen=True)
class Catalogue:
    """Example i belongs to flow `flow[i]`, which takes a flight within `reach[flow]` of it.

    `traffic` is how many flights each flow was made from.
    """

    examples: Ways
    flow: Ints
    reach: Floats
    traffic: Ints

    @classmethod
    def of(cls, ways: Ways, members: list[Ints], reach: Floats | None = None) -> "Catalogue":
        """Make a flow of each of `members`, rows of `ways`. Its `reach` follows from its spread."""
        traffic = np.array([len(rows) for rows in members], int)
        members = [rows[evenly(len(rows), _MOST_EXAMPLES)] for rows in members]
        if reach is None:
            reach = np.array([_reach(_neighbours(ways.paths[rows])[1]) for rows in members])
        flow = np.arange(len(members)).repeat([len(rows) for rows in members])
        return cls(ways.take(np.concatenate([np.empty(0, int), *members])), flow, reach, traffic)

    @classmethod
    def without_strays(
        cls, ways: Ways, members: list[Ints], fewest: int, leftovers: bool
    ) -> "Catalogue":
        """Make flows of those `members` that are within reach of one another, `fewest` together.

        Among `leftovers`, which other flows have refused, a flow must be tight.
        """
        cores, reaches, traffic = [], [], []
        for rows in members:
            sample = rows[evenly(len(rows), _MOST_EXAMPLES)]
            found, distances = _neighbours(ways.paths[sample])
            reach = _LEAST_REACH if leftovers else _reach(distances)
            linked = np.zeros((len(sample), len(sample)), bool)
            np.put_along_axis(linked, found, distances <= reach, axis=1)
            group = linked_groups(linked)
            company = np.bincount(group)[group]
            # A bundle so large as to fill its own neighbourhood is linked to no other.
            if (close := company >= min(fewest * len(sample) / len(rows), CANDIDATES)).any():
                cores.append(sample[close])
                reaches.append(reach)
                traffic.append(len(rows))
        return replace(cls.of(ways, cores, np.array(reaches)), traffic=np.array(traffic, int))

    def __len__(self) -> int:
        return len(self.reach)

    @property
    def landing(self) -> Bools:
        """Return whether each flow is of arrivals."""
        landing = np.zeros(len(self), bool)
        landing[self.flow] = self.examples.landing
        return landing

    def __add__(self, other: "Catalogue") -> "Catalogue":
        examples = Ways._make(map(np.concatenate, zip(self.examples, other.examples, strict=True)))
        flow = np.concatenate([self.flow, other.flow + len(self)])
        reach, traffic = np.append(self.reach, other.reach), np.append(self.traffic, other.traffic)
        return Catalogue(examples, flow, reach, traffic)

    def keep(self, flows: Ints) -> "Catalogue":
        """Return these `flows`, numbered in this order."""
        number = np.full(len(self), -1)
        number[flows] = np.arange(len(flows))
        rows = number[self.flow] >= 0
        examples = self.examples.take(rows)
        return Catalogue(examples, number[self.flow[rows]], self.reach[flows], self.traffic[flows])

    def at_runways(self, directions: Collection[str]) -> "Catalogue":
        """Return the flows with any runway that is not among `directions` known by its course."""
        direction = self.examples.direction
        named = np.isin(direction, [NO_RUNWAY, *directions])
        examples = self.examples._replace(direction=np.where(named, direction, UNNAMED_RUNWAY))
        return replace(self, examples=examples)

    def narrowed(self, shares: Floats) -> "Catalogue":
        """Return the flows out to these `shares` of the radius: departures', and arrivals'."""
        share, paths = shares[self.examples.landing.astype(int)], self.examples.paths
        cut = paths_of(resampled(places_of(paths) / share[:, None, None], share < 1))
        paths = np.where(share[:, None, None] < 1, cut, paths)
        return replace(self, examples=self.examples._replace(paths=paths))

    def match(self, ways: Ways) -> tuple[Ints, Floats]:
        """Return the nearest flow of each of `ways`, and its distance as a share of the reach.

        If no flow uses a flight's runway, that is the nearest of its movement, infinitely far.
        If its movement has no flow either, it is -1.
        """
        flow, scaled_distance = np.full(len(ways.paths), -1), np.full(len(ways.paths), np.inf)
        whole = seen_whole(ways, self.examples)
        for rows in ways.groups():
            alike = self.examples.landing == ways.landing[rows[0]]
            on_runway = alike & self._serving(ways.direction[rows[0]], ways.course_deg[rows[0]])
            if not (alike := on_runway if on_runway.any() else alike).any():
                continue
            entire, parts = rows[whole[rows]], rows[~whole[rows]]
            example, distance = nearest(ways.paths[entire], self.examples.paths[alike], 1)
            flow[entire] = self.flow[alike][example[:, 0]]
            scaled_distance[entire] = distance[:, 0] / self.reach[flow[entire]]
            if len(parts):
                flow[parts], scaled_distance[parts] = self._likeliest(ways.take(parts), alike)
            if not on_runway.any():
                scaled_distance[rows] = np.inf
        return flow, scaled_distance

    def _likeliest(self, parts: Ways, alike: Bools) -> tuple[Ints, Floats]:
        """Match flights seen in part. Several flows may fit, and the busier is the likelier."""
        flows = np.unique(self.flow[alike])
        examples = [np.flatnonzero(alike & (self.flow == k)) for k in flows]
        examples = [rows[evenly(len(rows), _EXAMPLES_FOR_PARTS)] for rows in examples]
        counts = np.array([len(rows) for rows in examples])
        distances = distances_of_parts(parts, self.examples.paths[np.concatenate(examples)])
        firsts = counts.cumsum() - counts
        scaled_distance = np.minimum.reduceat(distances, firsts, axis=1) / self.reach[flows]
        likeness = np.add.reduceat((1 + (distances / _SAME_LINE) ** 2) ** -3, firsts, axis=1)
        odds = likeness / counts * np.maximum(self.traffic[flows], 1)
        best = np.where(scaled_distance <= 1, odds, -scaled_distance).argmax(axis=1)
        return flows[best], scaled_distance[np.arange(len(best)), best]

    def _serving(self, direction: str, course_deg: float) -> Bools:
        directions = self.examples.direction
        apart_deg = angle_between(self.examples.course_deg, course_deg)
        by_course = (directions == UNNAMED_RUNWAY) & (apart_deg <= _SAME_RUNWAY_DEG)
        return np.asarray(np.isin(directions, (direction, NO_RUNWAY)) | by_course | (not direction))


def _neighbours(paths: Floats) -> tuple[Ints, Floats]:
    return nearest(paths, paths, min(CANDIDATES, len(paths)))


def _reach(neighbours: Floats) -> float:
    """Return how far a flow takes a flight, by the distance from each example to the second nearest
    of its `neighbours`, after itself: further, the more widely it is flown."""
    spacing = np.median(neighbours[:, :3][:, -1])
    return float(np.clip(_REACH_IN_SPACINGS * spacing, _LEAST_REACH, _MOST_REACH))
