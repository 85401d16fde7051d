"""Learning from flights as they end, after all their reports have been answered."""

import numpy as np
import polars as pl

from tmaflow.flights.identity import GAP_S
from tmaflow.flights.serving import airports_served
from tmaflow.flights.tracks import VX, VY, Tracks, X, Y, Z, rows_of
from tmaflow.intent.attributes import Attributes
from tmaflow.intent.belief import Knowledge
from tmaflow.intent.forks import Forks
from tmaflow.intent.library import Library, bare, routes_flown
from tmaflow.intent.roster import Description, last_rows
from tmaflow.intent.runway_use import SAME_RUNWAY
from tmaflow.intent.states import sector
from tmaflow.intent.traffic import LEGS, Traffic
from tmaflow.routes.tree import ARRIVAL, DEPARTURE
from tmaflow.support.arrays import Floats, Ints

LESSON_S = 600.0  # by the traffic's clock, so that how reports are batched makes no difference

_MOST_WAITING = 100  # flights for which the library is indexed again; recent traffic bridges them
_CIRCUIT_M = 15_000.0
_SHAPE_POINTS = 16
_SAME_FLOW = 0.08  # the mean distance to a flight of the flow, as a part of the radius

_ATTRIBUTES = dict.fromkeys(Attributes._fields, pl.String)


class Learner:
    """Changes `known` in place at each lesson."""

    def __init__(self, known: Knowledge, traffic: Traffic) -> None:
        self.known, self.traffic, self.flights = known, traffic, 0
        self._open: dict[int, tuple[float, Attributes]] = {}
        self._tables: list[pl.DataFrame] = []
        self._trails: list[Tracks] = []

    def note(self, leg: Ints, clock_s: Floats, description: Ints, texts: list[Description]) -> None:
        """Take the latest time and description of each leg."""
        for row in last_rows(leg).tolist():
            if leg[row]:
                self._open[int(leg[row])] = clock_s[row], texts[description[row]].attributes

    def lesson(self, clock_s: float) -> None:
        """Learn the flights that had ended by this time; at infinity, all that are complete."""
        known, version = self.known, self.known.tree.version
        ended = sorted(leg for leg, (at_s, _) in self._open.items() if clock_s - at_s > GAP_S)
        learned = self._take(ended, np.isinf(clock_s)) if ended else 0
        self.flights += learned
        if known.tree.version != version:
            known.library = known.library.rerouted(known.tree)
        waiting = sum(map(len, self._tables))
        due = 1 if np.isinf(clock_s) else min(_MOST_WAITING, 1 + len(known.library.flights) // 8)
        if waiting >= due:
            table, trails = pl.concat(self._tables), _joined(self._trails)
            flow = nearest_flows(
                known.library, trails, table["movement"].to_numpy(), known.radius_m
            )
            routes = routes_flown(known.tree, trails, table["movement"].to_numpy())
            known.library = known.library.with_flights(table.with_columns(flow, routes), trails)
            self._tables, self._trails = [], []
        if learned or waiting >= due:
            known.forks = Forks(known.tree, known.library)

    def _take(self, ended: list[int], cut_off: bool) -> int:
        texts = [self._open.pop(leg)[1] for leg in ended]
        traffic, legs = self.traffic, np.array(ended)
        first_point = traffic.first_point[legs % LEGS]
        whole = traffic.trails.holds(first_point) & (traffic.trails.leg_count - legs < LEGS)
        if not whole.any():
            return 0
        legs = legs[whole]
        trails = traffic.trails.of_legs(legs, int(first_point[whole].min()))
        starts, stops = trails.offsets[:-1], trails.offsets[1:].copy()
        range_m = np.hypot(trails.state[:, X], trails.state[:, Y])
        last = trails.state[stops - 1]
        landed = airports_served(last, np.zeros(len(legs), bool), True, self.known.airport) == 0
        departed = traffic.origin[legs % LEGS] == DEPARTURE
        # When the input ends, a departure that is not yet at the edge has not shown its gate.
        edge_m = 0.9 * self.known.radius_m
        wanted_m = np.where(departed & cut_off, edge_m, min(_CIRCUIT_M, edge_m))
        kept = np.flatnonzero(
            (landed != departed) & (np.maximum.reduceat(range_m, starts) > wanted_m)
        )
        for k in kept:
            own = slice(starts[k], stops[k])
            if departed[k]:  # up to the circle
                inside = np.flatnonzero(range_m[own] <= self.known.radius_m)
                stops[k] = min(starts[k] + inside.max(initial=0) + 2, stops[k])
            else:  # down to the runway
                z = trails.state[own, Z]
                down = (z < z[-1] + 15) & (range_m[own] < _CIRCUIT_M / 3)
                stops[k] = starts[k] + np.flatnonzero(~down).max(initial=0) + 1 + down[-1]
        if not len(kept):
            return 0
        offsets, rows = rows_of(starts[kept], stops[kept])
        trails = Tracks(offsets, trails.time_s[rows], trails.state[rows])
        movement = np.where(departed[kept], DEPARTURE, ARRIVAL)
        self.known.tree.learn(bare(trails), movement)
        table = pl.DataFrame(
            [texts[k] for k in np.flatnonzero(whole)[kept]], _ATTRIBUTES, orient="row"
        )
        self._tables.append(table.with_columns(movement=movement))
        self._trails.append(trails)
        return len(kept)


def _joined(parts: list[Tracks]) -> Tracks:
    offsets = np.append(0, np.concatenate([part.lengths for part in parts]).cumsum())
    time_s = np.concatenate([part.time_s for part in parts])
    return Tracks(offsets, time_s, np.concatenate([part.state for part in parts]))


def _shapes(trails: Tracks) -> Floats:
    """Return each trail as `_SHAPE_POINTS` positions, evenly spaced along it."""
    steps_m = np.hypot(*np.diff(trails.state[:, :Z].astype(float), axis=0, prepend=0).T)
    along_m = np.cumsum(steps_m + 1e-3)
    at = np.linspace(along_m[trails.offsets[:-1]], along_m[trails.offsets[1:] - 1], _SHAPE_POINTS).T
    return np.stack([np.interp(at, along_m, trails.state[:, k]) for k in (X, Y)], axis=2)


def nearest_flows(library: Library, trails: Tracks, movement: Ints, radius_m: float) -> pl.Series:
    """Return for each trail the flow of the past one most like it, or null if that is far."""
    flows: list[str | None] = [None] * len(movement)
    if library.flows:
        past, flights = _shapes(library.trails), library.flights[library.trailed]
        near = trails.state[
            np.where(movement == ARRIVAL, trails.offsets[1:] - 1, trails.offsets[:-1])
        ]
        runway, theirs = sector(near[:, VX], near[:, VY]), flights["runway"].to_numpy()
        for k, shape in enumerate(_shapes(trails)):
            alike = (library.trail_movement == movement[k]) & (SAME_RUNWAY[runway[k], theirs] > 0.1)
            rows = np.flatnonzero(alike)
            apart_m = np.sqrt(((past[rows] - shape) ** 2).sum(axis=2)).mean(axis=1)
            if apart_m.min(initial=np.inf) <= _SAME_FLOW * radius_m:
                flows[k] = flights["flow"][int(rows[apart_m.argmin()])]
    return pl.Series("flow", flows, pl.String)
