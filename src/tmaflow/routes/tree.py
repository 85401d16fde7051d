"""The route tree: what callers use."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from tmaflow.reports import ARRIVAL, DEPARTURE, MOVEMENTS
from tmaflow.routes import centroids as c
from tmaflow.routes.census import Census, count_flights, visits
from tmaflow.routes.graph import Route
from tmaflow.routes.management import CAPACITY, lay_out, manage
from tmaflow.routes.names import Names
from tmaflow.routes.rules import CURSOR, advance, new_cursors
from tmaflow.routes.settings import UNKNOWN, RouteSettings
from tmaflow.routes.table import Routes
from tmaflow.support.arrays import Floats, Ints, Records
from tmaflow.support.sampling import evenly
from tmaflow.tracks import Tracks, Z

_SILENT_S = 3600.0  # after which `learn_one` forgets an aircraft that was never finished
# Flights' worth of news between two passes of management.
_LEAST_NEWS, _MOST_NEWS = 16.0, 400.0
# In `fit` nobody waits for a new route, so the passes come after these parts of the sample.
_PASSES = 1 / 64, 1 / 32, 1 / 16, 1 / 8, 3 / 16, 1 / 4, 3 / 8, 1 / 2, 5 / 8, 3 / 4, 7 / 8
_MOST_FITTED = 6000  # flights: the thinnest route that is kept has a dozen of them

Runways = Sequence[str | None]


class RouteTree:
    """The routes of one airport's departures and arrivals, learned one report at a time.

    Positions are metres east and north of the airport. Routes fork and join, and never loop.
    A route's id is a positive number that lasts as long as it does; 0 means off every route.

    Args:
        settings: Its thresholds. The commands use the defaults.

    >>> tree = RouteTree()
    >>> for flight in range(20):  # all leave to the east
    ...     for km in range(40):
    ...         route = tree.learn_one(flight, 600 * flight + 10 * km, 1000 * km, 0, 0, "departure")
    >>> route, tree.routes.names()
    (1, ['to E'])
    """

    def __init__(self, settings: RouteSettings | None = None) -> None:
        self.settings = settings or RouteSettings()
        self._limits = c.Limits(*(float(getattr(self.settings, n)) for n in c.Limits._fields))
        self._pool = c.Pool(
            centroids=np.zeros((CAPACITY, c.COLUMNS)),
            links=np.zeros(CAPACITY, c.LINKS),
            grid=np.full((4, c.CELLS, c.CELLS), -1, dtype=np.int64),
            tally=np.zeros(1, c.TALLY),
        )
        self._tally = self._pool.tally.view(np.recarray)[0]
        self._routes: list[Route] = []
        self._census = Census.none()
        self.names = Names()
        self._summary: Routes | None = None
        self._flying: dict[Hashable, tuple[Records, float]] = {}

    def __repr__(self) -> str:
        flights = self._tally.turns.sum()
        return f"<RouteTree of {len(self._routes)} routes, from {flights:,.0f} flights>"

    @property
    def routes(self) -> Routes:
        """The routes as they are now."""
        if self._summary is None:
            self._summary = Routes.of(self._routes, self._tally, self._census, self.names.labels)
        return self._summary

    @property
    def version(self) -> int:
        """A number that goes up whenever routes come, go or are linked anew."""
        return int(self._tally.version)

    def learn_one(
        self, key: Hashable, time_s: float, x_m: float, y_m: float, z_m: float, movement: int | str
    ) -> int:
        """Learn from one report, and return the route that it is on.

        Args:
            key: Any name for the aircraft.
            time_s: The time of the report.
            x_m: Its distance east of the airport.
            y_m: Its distance north.
            z_m: Its altitude.
            movement: "departure" (0) or "arrival" (1).
        """
        cursor, _ = self._flying.pop(key, (new_cursors(1), time_s))
        self._flying[key] = cursor, time_s  # so the longest silent always comes first
        while self._flying[oldest := next(iter(self._flying))][1] < time_s - _SILENT_S:
            del self._flying[oldest]
        code = MOVEMENTS.index(movement) if isinstance(movement, str) else movement
        state = [[x_m, y_m, z_m, np.nan, np.nan, np.nan]]
        return int(self.learn_reports(cursor, [0], [time_s], state, [code])[0])

    def finish(self, key: Hashable) -> None:
        """End a flight given to `learn_one`, so that its `key` can be used again."""
        self._flying.pop(key, None)

    def learn(self, tracks: Tracks, movement: ArrayLike, runways: Runways = ()) -> None:
        """Learn from whole flights as `learn_one` would, but in a long batch managing less often.

        Args:
            tracks: Such as `study.movements.tracks`.
            movement: 0 for a departure and 1 for an arrival: one for each flight, or one for all.
            runways: Each flight's runway direction or None, for the names of routes.
        """
        order = np.argsort(tracks.time_s, kind="stable")
        reports, news = _as_reports(tracks, movement), max(_MOST_NEWS, tracks.flight_count / 2)
        route = self._advance(*reports, learn=True, most_news=news, order=order)
        if any(runways):
            self._count_runways(visits(tracks, route), runways)

    def fit(self, tracks: Tracks, movement: ArrayLike, runways: Runways = ()) -> Self:
        """Learn a new tree from a sample of whole flights, and then count all of them along it.

        Each batch is spread over the whole period, so that a way which was busy for an hour is
        judged by all the flights. Later learning moves each fork's counts with the centroids'.

        Args:
            tracks: As for `learn`, and in order of time.
            movement: As for `learn`.
            runways: As for `learn`.
        """
        movement = np.broadcast_to(np.asarray(movement, int), tracks.flight_count)
        if not len(tracks.time_s):
            return self
        count, last_s = min(tracks.flight_count, _MOST_FITTED), float(np.nanmax(tracks.time_s))
        sizes = {round(count * part) for part in _PASSES}
        sample: Ints = np.empty(0, np.int64)
        for size in sorted({count, *(size for size in sizes if size >= _LEAST_NEWS)}):
            sample, before = evenly(tracks.flight_count, size), sample
            flights = np.setdiff1d(sample, before)
            batch = tracks.take(flights)
            # All end at one time, so that none has faded.
            end_s = batch.time_s[batch.offsets[1:] - 1].repeat(batch.lengths)
            batch = batch._replace(time_s=batch.time_s - end_s + last_s)
            self._advance(*_as_reports(batch, movement[flights]), learn=True, most_news=None)
            self._routes = manage(self._pool, self._routes, self.settings, self._limits)
        self._pool.centroids[:, c.FLIGHTS] *= tracks.flight_count / count
        self.names.labels.clear()
        self.names.update(self._routes)
        self._date_routes(self.recount(tracks, movement, runways), movement)
        return self

    def recount(self, tracks: Tracks, movement: ArrayLike, runways: Runways = ()) -> pl.DataFrame:
        """Count each route, fork and runway afresh from these flights, and return their visits.

        `tracks`, `movement` and `runways` are as for `learn`.
        """
        flown = visits(tracks, self.follow_tracks(tracks, movement))
        estimated = Routes.of(self._routes, self._tally, Census.none(), {})
        flights, turns = count_flights(flown, estimated.id, estimated.transitions > 0)
        self._census = Census(
            estimated.id, flights, estimated.flights.astype(float), estimated.weight, turns
        )
        for label in self.names.labels.values():
            label.runways.clear()
        self._count_runways(flown, runways)
        return flown

    def _date_routes(self, flown: pl.DataFrame, movement: Ints) -> None:
        """Note when each route was last `flown` and how often, which the sample cannot tell."""
        arrivals = np.cumsum(movement == ARRIVAL)
        turn = np.where(movement == ARRIVAL, arrivals, np.arange(1, len(movement) + 1) - arrivals)
        self._tally.turns = np.bincount(movement, minlength=len(MOVEMENTS))
        for route in self._routes:
            if len(uses := flown.filter(route=route.line[0, c.ROUTE])):
                turns = turn[uses["flight"]]
                route.line[:, c.LAST_S] = uses["time_s"].to_numpy().max()
                route.line[:, c.LAST_TURN] = turns[-1]
                route.line[:, c.RHYTHM] = c.rhythm(np.diff(turns, prepend=0))

    def _count_runways(self, flown: pl.DataFrame, runways: Runways) -> None:
        used: dict[int, Counter[str]] = defaultdict(Counter)
        for flight, route in flown["flight", "route"].iter_rows() if any(runways) else ():
            if runway := runways[flight]:
                used[route][runway] += 1
        for each in self._routes:
            if (route := int(each.line[0, c.ROUTE])) in used:
                self.names.labels[route].count(used[route], each.line[:, c.WEIGHT].max())
        self._summary = None

    def learn_reports(
        self,
        cursors: Records,
        slot: ArrayLike,
        time_s: ArrayLike,
        state: ArrayLike,
        movement: ArrayLike,
    ) -> Ints:
        """Do as `follow` does, and learn from each report.

        `cursors`, `slot`, `time_s` and `state` are as for `follow`. Every `movement` must be known.
        """
        return self._advance(cursors, slot, time_s, state, movement, learn=True)

    def follow(
        self,
        cursors: Records,
        slot: ArrayLike,
        time_s: ArrayLike,
        state: ArrayLike,
        movement: ArrayLike,
    ) -> Ints:
        """Return the route at each report, however they are batched, and leave the tree as it is.

        Args:
            cursors: From `new_cursors`: where each aircraft is on the tree. They are updated.
            slot: For each report, the row of `cursors` that remembers its aircraft.
            time_s: The time of each report.
            state: A row of x, y, z and their rates for each report, in metres and seconds.
            movement: For each report, 0 for a departure, 1 for an arrival, or -1 if not known.
        """
        return self._advance(cursors, slot, time_s, state, movement, learn=False)

    def follow_tracks(self, tracks: Tracks, movement: ArrayLike) -> Ints:
        """Return the route at each point of whole `tracks` of this `movement`, without learning."""
        return self._advance(*_as_reports(tracks, movement), learn=False)

    def manage(self) -> None:
        """Add, delete and merge routes now. Learning does so by itself every so many flights."""
        self._routes = manage(self._pool, self._routes, self.settings, self._limits)
        self.names.update(self._routes)
        self._summary = None

    def _advance(
        self,
        cursors: Records,
        slot: ArrayLike,
        time_s: ArrayLike,
        state: ArrayLike,
        movement: ArrayLike,
        *,
        learn: bool,
        most_news: float | None = _MOST_NEWS,
        order: Ints | None = None,
    ) -> Ints:
        columns = (slot, np.int32), (time_s, np.float64), (state, np.float32), (movement, np.int8)
        slots, times, states, movements = (np.require(v, kind, ["C", "W"]) for v, kind in columns)
        count = len(slots)
        routes = np.zeros(count, dtype=np.int32)
        if count == 0:
            return routes
        if not (slots.shape == times.shape == movements.shape and states.shape == (count, 6)):
            raise ValueError("Each report needs a slot, a time, a movement and six of state.")
        if slots.min() < 0 or slots.max() >= len(cursors) or cursors.dtype != CURSOR:
            raise ValueError("Each slot must be a row of the cursors from new_cursors().")
        if movements.min() < (DEPARTURE if learn else UNKNOWN) or movements.max() > ARRIVAL:
            raise ValueError("The tree learns departures (0) and arrivals (1), and nothing else.")

        order = np.arange(count) if order is None else order
        reports = slots, times, states, movements
        while len(order):
            # A young tree changes quickly, and is managed often.
            learned = float(self._tally.turns.sum())
            due = min(max(learned / 2, _LEAST_NEWS), most_news) if most_news else np.inf
            done = advance(self._pool, cursors, reports, order, routes, learn, due, self._limits)
            order = order[abs(done) :]
            if done < 0:
                self.manage()
        if learn:
            self._summary = None
        return routes

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return all that has been learned as arrays of numbers, without the aircraft in flight."""
        pool = self._pool
        ends = [(len(route.line), route.start, route.end) for route in self._routes]
        return {
            **{
                f"settings.{name}": np.array(value) for name, value in asdict(self.settings).items()
            },
            **{f"census.{name}": array for name, array in self._census._asdict().items()},
            "names": np.frombuffer(self.names.to_bytes(), np.uint8),
            "tally": pool.tally.view(float).copy(),
            "centroids": pool.centroids[: int(self._tally.used)].copy(),
            "routes": np.array(ends, dtype=np.int64).reshape(-1, 3),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Return the tree whose `arrays` `to_arrays` gave. Damaged ones raise ValueError."""
        if missing := {"tally", "centroids", "routes"} - set(arrays):
            raise ValueError(f"the route tree lacks its {' and '.join(sorted(missing))}")
        tally, centroids, ends = arrays["tally"], arrays["centroids"], arrays["routes"]
        if not _is_whole(tally, centroids, ends):
            raise ValueError("the arrays of the route tree do not fit together")
        keys = {field.name: f"settings.{field.name}" for field in fields(RouteSettings)}
        tree = cls(
            RouteSettings(**{n: arrays[key].item() for n, key in keys.items() if key in arrays})
        )
        *lines, trails = np.split(centroids, ends[:, 0].cumsum())
        tree._routes = [Route(a, *b) for a, b in zip(lines, ends[:, 1:].tolist(), strict=True)]
        tree._pool.tally.view(float)[:] = tally
        saved = {n: arrays[key] for n in Census._fields if (key := f"census.{n}") in arrays}
        tree._census = Census.none()._replace(**saved)  # the first models had none
        if not tree._census.is_whole():
            raise ValueError("the counts of the route tree do not fit together")
        lay_out(tree._pool, tree._routes, trails)
        if "names" in arrays:  # released models have none
            tree.names = Names.from_bytes(arrays["names"].tobytes())
        tree.names.update(tree._routes)
        return tree


def _as_reports(tracks: Tracks, movement: ArrayLike) -> tuple[Records, Ints, Floats, Floats, Ints]:
    count, lengths = tracks.flight_count, tracks.lengths
    slots = np.repeat(np.arange(count, dtype=np.int32), lengths)
    movements = np.repeat(np.broadcast_to(np.asarray(movement, dtype=np.int8), count), lengths)
    return new_cursors(count), slots, tracks.time_s, tracks.state, movements


def _is_whole(tally: Records, centroids: Floats, ends: Ints) -> bool:
    """Check all that kernels take on trust."""
    if (
        tally.shape != (c.TALLY.itemsize // 8,)
        or centroids.shape[1:] != (c.COLUMNS,)
        or ends.shape[1:] != (3,)
    ):
        return False
    on_routes = ends[:, 0].sum()
    return bool(
        ends.dtype.kind == "i"
        and ((ends[:, 0] > 1) & (ends[:, 0] <= CAPACITY)).all()
        and on_routes <= len(centroids) <= CAPACITY
        and np.isfinite(tally).all()
        and np.isfinite(np.delete(centroids, Z, axis=1)).all()
        and np.isin(centroids[:, c.MOVEMENT], (DEPARTURE, ARRIVAL)).all()
        and np.array_equal(centroids[:, c.ROUTE] > 0, np.arange(len(centroids)) < on_routes)
    )
