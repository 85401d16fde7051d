"""Flows known by examples of their flights, to which any flight can be matched."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from tmaflow.flows.paths import NO_RUNWAY, Ways, nearest, paths_of, places_of, resampled
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.compass import angle_between
from tmaflow.support.sampling import evenly

# Distances between paths are in radii of the study. A flow reaches this many times the usual
# spacing of its flights, held between a margin for vectoring and what would take in its neighbour.
LEAST_REACH, _MOST_REACH = 0.15, 0.35
_REACH_IN_SPACINGS = 4.0
MOST_EXAMPLES = 300  # of one flow

UNNAMED_RUNWAY = "?"  # the direction of an example whose runway is known only by its course
_SAME_RUNWAY_DEG = 30.0  # such a course may have been read from tracks that had begun to turn


@dataclass(frozen=True)
class Catalogue:
    """Example i belongs to flow `flow[i]`, which takes a flight within `reach[flow]` of it."""

    examples: Ways
    flow: Ints
    reach: Floats

    @classmethod
    def of(cls, ways: Ways, members: list[Ints], reach: Floats | None = None) -> "Catalogue":
        """Make a flow of each of `members`, rows of `ways`. Its `reach` follows from its spread."""
        members = [rows[evenly(len(rows), MOST_EXAMPLES)] for rows in members]
        if reach is None:
            reach = np.array([reach_of(ways.paths[rows]) for rows in members])
        flow = np.arange(len(members)).repeat([len(rows) for rows in members])
        return cls(ways.take(np.concatenate([np.empty(0, int), *members])), flow, reach)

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
        return Catalogue(examples, flow, np.concatenate([self.reach, other.reach]))

    def keep(self, flows: Ints) -> "Catalogue":
        """Return these `flows`, numbered in this order."""
        number = np.full(len(self), -1)
        number[flows] = np.arange(len(flows))
        rows = number[self.flow] >= 0
        return Catalogue(self.examples.take(rows), number[self.flow[rows]], self.reach[flows])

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
        flow, strain = np.full(len(ways.paths), -1), np.full(len(ways.paths), np.inf)
        for rows in ways.groups():
            alike = self.examples.landing == ways.landing[rows[0]]
            on_runway = alike & self._serving(ways.direction[rows[0]], ways.course_deg[rows[0]])
            if (alike := on_runway if on_runway.any() else alike).any():
                example, distance = nearest(ways.paths[rows], self.examples.paths[alike], 1)
                flow[rows] = self.flow[alike][example[:, 0]]
                if on_runway.any():
                    strain[rows] = distance[:, 0] / self.reach[flow[rows]]
        return flow, strain

    def _serving(self, direction: str, course_deg: float) -> Bools:
        theirs = self.examples.direction
        apart_deg = angle_between(self.examples.course_deg, course_deg)
        by_course = (theirs == UNNAMED_RUNWAY) & (apart_deg <= _SAME_RUNWAY_DEG)
        return np.asarray(np.isin(theirs, (direction, NO_RUNWAY)) | by_course | (not direction))


def reach_of(paths: Floats) -> float:
    """Return how far from its `paths` a flow takes a flight: further, the more widely flown."""
    spacing = nearest(paths, paths, min(3, len(paths)))[1][:, -1]
    return float(np.clip(_REACH_IN_SPACINGS * np.median(spacing), LEAST_REACH, _MOST_REACH))
