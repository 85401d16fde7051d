"""The default method: a catalogue of flows, each known by examples, that flights are matched to."""

from dataclasses import dataclass

import numpy as np

from tmaflow.flights.runways import angle_between
from tmaflow.flows.density import LANDMARKS, Hills, find_hills, look_closer, strongest
from tmaflow.flows.dtw import LANES
from tmaflow.flows.ofae import evenly
from tmaflow.flows.paths import Ways, distances_to, nearest
from tmaflow.support.arrays import Bools, Floats, Ints

# Distances between paths are in radii of the study.
_LEAST_REACH, _MOST_REACH = 0.15, 0.35
_REACH_IN_SPACINGS = 4.0


_SAME_DIRECTION_DEG = 5.0
_LEAST_SHARE = 0.0015
_MOST_ROUNDS = 6


@dataclass(frozen=True)
class Catalogue:
    """Example i belongs to flow `flow[i]`, which takes a flight within `reach[flow]` of it."""

    examples: Ways
    flow: Ints
    reach: Floats

    @classmethod
    def of(cls, examples: Ways, flow: Ints) -> "Catalogue":
        """Make a catalogue of flows that another method found."""
        members = [np.flatnonzero(flow == k) for k in range(flow.max(initial=-1) + 1)]
        members = [rows[evenly(len(rows), LANDMARKS // 4)] for rows in members]
        rows = np.concatenate([np.empty(0, int), *members])
        reach = [_reach(_spacing(examples.paths[m])) for m in members]
        return cls(examples.take(rows), flow[rows], np.array(reach))

    @property
    def landing(self) -> Bools:
        """Return whether each flow is of arrivals."""
        landing = np.zeros(len(self.reach), bool)
        landing[self.flow] = self.examples.landing
        return landing

    def __add__(self, other: "Catalogue") -> "Catalogue":
        examples = Ways._make(map(np.concatenate, zip(self.examples, other.examples, strict=True)))
        flow = np.concatenate([self.flow, other.flow + len(self.reach)])
        return Catalogue(examples, flow, np.concatenate([self.reach, other.reach]))

    def keep(self, flows: Ints) -> "Catalogue":
        """Return these flows, numbered in this order."""
        number = np.full(len(self.reach), -1)
        number[flows] = np.arange(len(flows))
        rows = number[self.flow] >= 0
        return Catalogue(self.examples.take(rows), number[self.flow[rows]], self.reach[flows])

    def match(self, ways: Ways) -> tuple[Ints, Floats]:
        """Return each flight's nearest flow, or -1, and its distance as a share of the reach."""
        flow, strain = np.full(len(ways.paths), -1), np.full(len(ways.paths), np.inf)
        for rows in ways.groups():
            apart = angle_between(self.examples.course_deg, float(ways.course_deg[rows[0]]))
            alike = (self.examples.landing == ways.landing[rows[0]]) & ~(
                apart > _SAME_DIRECTION_DEG
            )
            if alike.any():
                example, distance = nearest(ways.paths[rows], self.examples.paths[alike], 1)
                flow[rows] = self.flow[alike][example[:, 0]]
                strain[rows] = distance[:, 0] / self.reach[flow[rows]]
        return flow, strain


def fewest_flights(movements: int) -> int:
    """Return how many flights make a flow, out of so many arrivals or departures."""
    return 3 if movements < 100 else max(4, round(_LEAST_SHARE * movements))


def discover(
    ways: Ways, known: Catalogue | None = None, count: int | None = None
) -> tuple[Catalogue, Ints, Floats, list[Hills]]:
    """Return the known flows and any new ones, `match` of every flight, and the peaks found.

    What fits no flow is searched again on its own, so a thin flow shows beside a busy one.
    With `count`, the most prominent peaks are the flows and there is no second search.
    """
    catalogue = known or Catalogue(ways.take(np.empty(0, int)), np.empty(0, int), np.empty(0))
    fewest = [fewest_flights(int((ways.landing == kind).sum())) for kind in (False, True)]
    flow, strain = catalogue.match(ways)
    seen: list[Hills] = []
    for _ in range(1 if count else _MOST_ROUNDS):
        left = np.flatnonzero(strain > 1)
        groups = [left[rows] for rows in ways.take(left).groups()]
        # Flights with no runway first get their chance to join the flows of those with one.
        placed = [rows for rows in groups if np.isfinite(ways.course_deg[rows[0]])]
        if not len(catalogue.reach) and 2 * sum(map(len, placed)) > len(left):
            groups = placed
        sizes = [(rows, fewest[int(ways.landing[rows[0]])]) for rows in groups]
        searched = [(rows, least) for rows, least in sizes if len(rows) >= least]
        found = [find_hills(ways, rows, least) for rows, least in searched]
        found = strongest(found, count) if count else [look_closer(h, ways) for h in found]
        before = len(catalogue.reach)
        for hills, (_, least) in zip(found, searched, strict=True):
            for new in _flows_on(hills, ways, strain, 0 if count else least):
                catalogue += new
        seen = seen or found
        if len(catalogue.reach) == before:
            break
        flow, strain = catalogue.match(ways)
    return catalogue, flow, strain, seen


def _flows_on(hills: Hills, ways: Ways, strain: Floats, fewest: int) -> list[Catalogue]:
    """Return a flow for each hill that has enough flights close together."""
    flows = []
    labels = hills.peaks.labels(hills.centres)
    for k, centre in enumerate(hills.centres):
        rows = hills.rows[labels == k]
        paths, top = ways.paths[rows], int(rows.searchsorted(hills.rows[centre]))
        spacing = _spacing(paths)
        if np.isinf(strain[rows[top]]):
            reach = link = _reach(spacing)
            witnesses = np.ones(len(rows), bool)
        else:  # among leftovers, a flow must be tight and clear of the others, not their fringe
            tight = distances_to(paths[[top]], paths, np.arange(len(rows))[None])[0] <= _LEAST_REACH
            reach = _LEAST_REACH
            link = min(reach, _REACH_IN_SPACINGS * float(np.median(spacing[tight])))
            witnesses = tight & (strain[rows] > 1.5)
        joined = _joined_to(top, paths, link) if fewest else np.ones(len(rows), bool)
        core = rows[joined & (spacing <= max(reach, spacing[top]))]
        support = int((joined & witnesses & (spacing <= reach)).sum())
        if not fewest or support >= max(fewest * hills.sampled, 3):
            flows.append(Catalogue(ways.take(core), np.zeros(len(core), int), np.array([reach])))
    return flows


def _joined_to(top: int, paths: Floats, link: float) -> Bools:
    """Return the paths that steps no longer than `link` lead to. A thin flow too small to be a
    peak is left out this way, and found in the next search."""
    joined = np.zeros(len(paths), bool)
    joined[top] = True
    neighbours, distances = nearest(paths, paths, min(LANES, len(paths)))
    steps = np.where(distances <= link, neighbours, np.arange(len(paths))[:, None])
    while not joined.all():
        grown = joined | joined[steps].any(axis=1)
        grown[steps[joined]] = True
        if grown.sum() == joined.sum():  # a dense strand has all its neighbours within itself
            grown[~joined] = nearest(paths[~joined], paths[joined], 1)[1][:, 0] <= link
        if grown.sum() == joined.sum():
            break
        joined = grown
    return joined


def _spacing(paths: Floats) -> Floats:
    """Return each path's distance to the second nearest of the others."""
    return nearest(paths, paths, min(3, len(paths)))[1][:, -1]


def _reach(spacing: Floats) -> float:
    return float(np.clip(_REACH_IN_SPACINGS * np.median(spacing), _LEAST_REACH, _MOST_REACH))
