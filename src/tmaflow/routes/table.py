"""The routes of a tree at one moment: arrays, a table, and GeoJSON."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.reports import DEPARTURE, MOVEMENTS
from tmaflow.routes import centroids as c
from tmaflow.routes.census import LEAST_SHARE, Census
from tmaflow.routes.graph import Route, meeting
from tmaflow.routes.names import Label
from tmaflow.support.arrays import Bools, Floats, Ints, Records
from tmaflow.support.geometry import along_m
from tmaflow.units import NM

# A route is closed once it has been passed over for this many times its usual wait, and by at
# least this many flights. Chance alone does that to an open route once in 400 waits.
_WAITS, _LEAST_IDLE = 6.0, 8.0


@dataclass(frozen=True)
class Routes:
    """A row for each route, in order of id."""

    id: Ints
    movement: Ints
    flights: Ints
    weight: Floats  # flights, faded with age
    share: Floats  # of the flights that go on from its parent; for a root, of all roots' flights
    last_used_s: Floats
    idle: Floats  # flights of its movement since then
    rhythm: Floats  # the usual number of such flights from one use to the next
    transitions: Floats  # weight from the route of each row on to that of each column
    turns: Floats  # flights that do so: the same, but counted one by one where that was done
    parent: Ints  # the row of the route that `share` is of; -1 for a root
    labels: Mapping[int, Label]  # by id
    offsets: Ints
    points: Floats  # x, y, z of the centre lines, which meet at their junctions

    @classmethod
    def of(
        cls, routes: list[Route], tally: Records, census: Census, labels: Mapping[int, Label]
    ) -> Self:
        """Summarise a tree's `routes`, given its `tally`, last `census` and `labels`."""
        middle = np.array([np.median(route.line, axis=0) for route in routes])
        middle = middle.reshape(-1, c.COLUMNS)
        movement, weight = middle[:, c.MOVEMENT].astype(np.int64), middle[:, c.WEIGHT]
        starts, ends = (np.array([getattr(r, at) for r in routes]) for at in ("start", "end"))
        follows = ends[:, None] == starts
        forks = np.where(follows.any(axis=0), starts, -1 - movement)
        siblings, ids = forks[:, None] == forks, middle[:, c.ROUTE].astype(np.int32)
        onward = follows * weight / (siblings @ weight)
        flights = middle[:, c.FLIGHTS].round()
        flights, turns = census.brought_up(ids, flights, weight, onward * flights[:, None])
        parent, share = _parents(turns, flights, movement)
        lines = _centre_lines(routes)
        return cls(
            id=ids,
            movement=movement,
            flights=flights.round().astype(np.int64),
            weight=weight,
            share=share,
            parent=parent,
            labels=copy.deepcopy(labels),
            last_used_s=middle[:, c.LAST_S],
            idle=tally.turns[movement] - middle[:, c.LAST_TURN],
            rhythm=middle[:, c.RHYTHM],
            transitions=onward * weight[:, None],
            turns=turns,
            offsets=np.cumsum([0, *map(len, lines)]),
            points=np.concatenate([*lines, np.empty((0, 3))]),
        )

    def __len__(self) -> int:
        return len(self.id)

    @property
    def end_xy(self) -> Floats:
        return self.points[self.offsets[1:] - 1, :2]

    @property
    def in_use(self) -> Bools:
        """Whether each route is in use now, as far as the flights learned can tell."""
        return self.open_after(self.idle)

    def open_after(self, idle: Floats) -> Bools:
        """Return which routes are open, given how many flights have passed each one over.

        A thin route would take long to be missed, so it also closes with its runway.
        """
        is_open: Bools = idle <= np.maximum(_WAITS * self.rhythm, _LEAST_IDLE)
        follows = self.transitions > 0
        inward = np.where((self.movement == DEPARTURE)[:, None], follows.T, follows)
        inward_idle = np.where(inward, idle, np.inf).min(axis=1, initial=np.inf)
        unused_since = idle >= inward_idle - _LEAST_IDLE
        while (cut_off := is_open & unused_since & ~(inward & is_open).any(axis=1)).any():
            is_open &= ~cut_off
        return is_open

    def rows(self, ids: Ints) -> Ints:
        """Return the row of each id, or -1 where there is no such route."""
        rows = np.searchsorted(self.id, ids)
        return np.where(np.append(self.id, -1)[rows] == ids, rows, -1)

    def _row(self, route: int) -> int:
        return int(np.flatnonzero(self.id == route)[0])

    def children(self, route: int) -> Ints:
        """Return the routes to which this one's flights go on, the busiest first."""
        return self.id[_busiest_first(self.turns[self._row(route)])]

    def parents(self, route: int) -> Ints:
        """Return the routes that lead to this one, the busiest first."""
        return self.id[_busiest_first(self.turns[:, self._row(route)])]

    def names(self) -> list[str]:
        """Return each route's name: a place on it, and the runway of nearly all its flights."""
        pairs = zip(self.id.tolist(), self.movement.tolist(), strict=True)
        return [self.labels[route].spoken(movement == DEPARTURE) for route, movement in pairs]

    def line(self, row: int) -> Floats:
        """Return x, y and z along the route of this row."""
        return self.points[self.offsets[row] : self.offsets[row + 1]]

    def table(self) -> pl.DataFrame:
        """Return a row for each route.

        Where routes join, `parent` is one of `parents`, and `share` is of its flights.
        """
        length_m = np.array([along_m(self.line(row))[-1] for row in range(len(self))])
        ids = pl.List(pl.Int32)
        parents = pl.Series([self.parents(route).tolist() for route in self.id], dtype=ids)
        going_on = pl.Series(self.turns.sum(axis=1).round().astype(np.int64))
        parent = pl.Series(self.parent).replace(-1, None)
        runways = [self.labels[route].runways_in_words() for route in self.id.tolist()]
        last_used = pl.Series(self.last_used_s.astype(np.int64) * 1000, dtype=pl.Int64)
        return pl.DataFrame(
            {
                "route": self.id,
                "name": pl.Series(self.names(), dtype=pl.String),
                "movement": pl.Series([MOVEMENTS[m] for m in self.movement], dtype=pl.String),
                "runways": pl.Series(runways, dtype=pl.String),
                "parent": pl.Series(self.id).gather(parent),
                "parents": parents,
                "children": pl.Series([self.children(r).tolist() for r in self.id], dtype=ids),
                "flights": self.flights,
                "share": self.share.round(6),
                "fork_flights": going_on.gather(parent),
                "length_nm": (length_m / NM).round(1),
                "length_km": (length_m / 1000).round(1),
                "in_use": self.in_use,
                "last_used": last_used.cast(pl.Datetime("ms", "UTC")),
            }
        )

    def features(self, airport: Airport) -> list[dict[str, Any]]:
        """Return GeoJSON for each route at an `airport`: its line, and its row of `table`."""
        from tmaflow.airport import geojson  # Shapely is slow to import, and only this needs it

        rows = self.table().with_columns(pl.col("last_used").dt.to_string("%FT%TZ")).to_dicts()
        lines = (geojson.line(airport, self.line(row)) for row in range(len(self)))
        return [geojson.feature(line, row) for line, row in zip(lines, rows, strict=True)]


def _busiest_first(flights: Floats) -> Ints:
    return np.argsort(-flights, kind="stable")[: np.count_nonzero(flights)]


def _parents(turns: Floats, flights: Floats, movement: Ints) -> tuple[Ints, Floats]:
    """Return the `parent` and `share` of each route.

    As far as can be, the branches of a fork have the same parent, so that their shares add up.
    """
    going_on, rows = turns.sum(axis=1), np.arange(len(flights))
    shares, is_root = turns / going_on[:, None].clip(min=1e-9), ~turns.any(axis=0)
    branches = shares >= LEAST_SHARE
    has_own = (branches & (branches.sum(axis=0) == 1)).any(axis=1)
    parent = np.full(len(rows), -1)
    for row in np.lexsort((-going_on, ~has_own)):
        if (parent[branches[row]] < 0).all():
            parent[branches[row]] = row
    for row in rows[(parent < 0) & ~is_root]:
        parent[row] = shares[:, row].argmax()
    on_roots = np.bincount(movement, flights * is_root)[movement]
    return parent, np.where(is_root, flights / on_roots.clip(min=1), shares[parent, rows])


def _centre_lines(routes: list[Route]) -> list[Floats]:
    into, out_of = meeting(routes)

    def junction(at: int) -> Floats:
        if len(into[at]) + len(out_of[at]) < 2:
            return np.empty((0, 3))
        tips = np.array([r.line[-1] for r in into[at]] + [r.line[0] for r in out_of[at]])
        return np.average(tips[:, :3], axis=0, weights=tips[:, c.WEIGHT])[None]

    return [np.concatenate([junction(r.start), r.line[:, :3], junction(r.end)]) for r in routes]
