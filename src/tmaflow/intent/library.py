"""A bounded memory of past flights: the attributes of many, and the trails of some."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.flights.tracks import VX, VY, Tracks, X, Y, rows_of
from tmaflow.intent import states as st
from tmaflow.intent.analogues import EXCLUDED
from tmaflow.intent.attributes import DEFAULT_SMOOTHING, GateCounts, attributes_of, level_keys, tags
from tmaflow.intent.neighbours import LEAF, build_index, search_keys
from tmaflow.intent.runway_use import SAME_RUNWAY
from tmaflow.reports import ATTRIBUTES
from tmaflow.routes.tree import ARRIVAL, RouteTree
from tmaflow.support.arrays import Bools, Floats, Ints

MOST_FLIGHTS, MOST_TRAILS = 10_000, 2000
LONGEST_TRAIL = 360  # points: two hours

FLIGHTS = pl.Schema(
    {
        **dict.fromkeys((*ATTRIBUTES, "flow"), pl.String()),
        "movement": pl.Int64(),
        "gate": pl.Int64(),  # sectors
        "runway": pl.Int64(),
        "points": pl.Int64(),  # 0 once the trail has been let go
        "routes": pl.List(pl.Int64()),
    }
)


class Index(NamedTuple):
    """`leaves[leaf, column, point]`. The last leaf is blank, and blanks fill the one before."""

    leaves: Floats
    boxes: Floats


@dataclass(frozen=True)
class Library:
    """`flights` has a row for each flight, oldest first. `states` are their trails, end to end."""

    airport: Airport
    flights: pl.DataFrame
    states: Floats
    smoothing: Floats

    @classmethod
    def empty(cls, airport: Airport) -> Self:
        states = np.zeros((0, st.MOTION), np.float32)
        return cls(airport, pl.DataFrame(schema=FLIGHTS), states, DEFAULT_SMOOTHING)

    def with_flights(self, table: pl.DataFrame, trails: Tracks) -> Self:
        """Add flights, with their attributes, `flow`, `movement` and `routes`. The oldest go."""
        movement = table["movement"].to_numpy()
        first, last = trails.state[trails.offsets[:-1]], trails.state[trails.offsets[1:] - 1]
        far, near = (
            np.where(movement[:, None] == ARRIVAL, *e) for e in ((first, last), (last, first))
        )
        table = table.with_columns(
            gate=st.sector(far[:, X], far[:, Y]),
            runway=st.sector(near[:, VX], near[:, VY]),
            points=trails.lengths,
        )
        flights = pl.concat([self.flights, table.select(*FLIGHTS).cast(FLIGHTS)])
        states = np.concatenate([self.states, trails.state[:, : st.MOTION]])
        offsets = np.append(0, flights["points"].to_numpy().cumsum())

        # Every flow keeps its latest trails, as many as any other, so a thin one is never lost.
        fit = (pl.col("points") > 0) & (pl.col("points") <= LONGEST_TRAIL)
        remembered = worth_remembering(flights)
        fit &= pl.lit(remembered)
        flights = flights.with_columns(fit=fit)
        turn = pl.when("fit").then(pl.col("fit").cum_sum(reverse=True).over(_stratum()))
        kept = flights.select((turn.rank("ordinal") <= MOST_TRAILS).fill_null(False)).to_series()
        rows = rows_of(offsets[:-1][kept], offsets[1:][kept])[1]
        flights = flights.with_columns(pl.col("points") * kept).drop("fit").filter(remembered)
        return replace(self, flights=flights.rechunk(), states=states.take(rows, axis=0))

    def rerouted(self, tree: RouteTree) -> Self:
        """Follow the trails through a tree that has changed."""
        fresh = pl.DataFrame(
            {"index": self.trailed, "fresh": routes_flown(tree, self.trails, self.trail_movement)},
            schema={"index": pl.UInt32, "fresh": FLIGHTS["routes"]},
        )
        flights = self.flights.with_row_index().join(fresh, "index", "left", maintain_order="left")
        flights = flights.with_columns(routes=pl.coalesce("fresh", "routes")).select(*FLIGHTS)
        changed = replace(self, flights=flights)
        vars(changed).update(vars(self) | {"flights": flights})  # nothing cached depends on routes
        return changed

    @cached_property
    def trailed(self) -> Ints:
        """The rows of the flights that have trails."""
        return np.flatnonzero(self.flights["points"].to_numpy())

    @cached_property
    def trails(self) -> Tracks:
        lengths = self.flights["points"].to_numpy()[self.trailed]
        offsets = np.append(0, lengths.cumsum())
        steps = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
        return Tracks(offsets, steps * st.STEP_S, self.states)

    @cached_property
    def trail_movement(self) -> Ints:
        return self.flights["movement"].to_numpy()[self.trailed]

    @cached_property
    def flows(self) -> list[str]:
        names: list[str] = self.flights["flow"].drop_nulls().unique().sort().to_list()
        return names

    @cached_property
    def flow_numbers(self) -> Ints:
        """Each flight's position in `flows`, and one more than the last if it has none."""
        numbers = self.flights["flow"].cast(pl.Enum(self.flows)).to_physical().cast(pl.Int64)
        return numbers.fill_null(len(self.flows)).to_numpy()

    @cached_property
    def keys(self) -> Ints:
        return level_keys(attributes_of(self.flights), self.airport)

    @cached_property
    def gates(self) -> GateCounts:
        movement, gate = self.flights["movement"].to_numpy(), self.flights["gate"].to_numpy()
        return GateCounts(self.keys, movement, gate, self.smoothing)

    @cached_property
    def runway_shares(self) -> Floats:
        """By movement and sector, the share of flights that used a runway in that direction."""
        movement, runway = self.flights["movement"].to_numpy(), self.flights["runway"].to_numpy()
        used = [SAME_RUNWAY[runway[movement == m]] for m in range(2)]
        return np.array([rows.sum(axis=0) / max(len(rows), 1) for rows in used], np.float32)

    @cached_property
    def runway_seen(self) -> Bools:
        """By movement and sector, whether any flight used a runway in about that direction."""
        movement, runway = self.flights["movement"].to_numpy(), self.flights["runway"].to_numpy()
        used = (SAME_RUNWAY[np.unique(runway[movement == m])] for m in range(2))
        return np.array([(rows > 0.15).any(axis=0) for rows in used])

    @cached_property
    def index(self) -> Index:
        """The points with their futures, ordered for searching."""
        order, boxes = build_index(search_keys(self.states))
        trails = self.trails
        trail = np.repeat(np.arange(trails.flight_count), trails.lengths)
        points = np.empty((len(order), st.POINT), np.float32)
        points[:, : st.MOTION] = self.states
        landing = self.trail_movement[trail] == ARRIVAL
        for h, horizon_s in enumerate(st.HORIZONS_S):
            future = st.positions_at(trails, trail, trails.time_s + horizon_s, landing)
            points[:, st.AHEAD + 3 * h : st.AHEAD + 3 * h + 3] = future - self.states[:, :3]
        # A trail stands for all the flights of its flow that were let go.
        weight = (pl.len() / (pl.col("points") > 0).sum()).over(_stratum()).log()
        about = self.flights.select("movement", "gate", "runway", weight).to_numpy()[self.trailed]
        points[:, st.AIRLINE : st.STATE] = tags(self.keys[self.trailed])[trail]
        points[:, st.FLIGHT], points[:, st.MOVEMENT :] = self.trailed[trail], about[trail]
        padded = np.zeros((-(-len(order) // LEAF) * LEAF + LEAF, st.POINT), np.float32)
        padded[:, st.FLIGHT], padded[:, st.WEIGHT] = -1, EXCLUDED
        points.take(order, axis=0, out=padded[: len(order)])
        return Index(padded.reshape(-1, LEAF, st.POINT).transpose(0, 2, 1).copy(), boxes)


def worth_remembering(flights: pl.DataFrame) -> pl.Series:
    """Choose the latest flights, and a few of each flow, whose runway may come back into use."""
    age = pl.int_range(pl.len()).reverse()
    few = pl.col("flow").is_not_null() & (age.over("flow") < MOST_FLIGHTS // 250)
    return flights.select(pl.when(few).then(-1).otherwise(age).rank("ordinal") <= MOST_FLIGHTS)[
        :, 0
    ]


def _stratum() -> pl.Expr:
    quadrant = pl.col("movement") * 4 + pl.col("runway") * 4 // st.SECTORS
    return pl.struct("flow", quadrant=pl.when(pl.col("flow").is_null()).then(quadrant))


def bare(trails: Tracks) -> Tracks:
    """Return trails with only the columns that the route tree takes."""
    return trails._replace(state=np.ascontiguousarray(trails.state[:, :6]))


def routes_flown(tree: RouteTree, trails: Tracks, movement: Ints) -> pl.Series:
    """Return, for each trail, the list of its routes in order."""
    flight = np.repeat(np.arange(trails.flight_count), trails.lengths)
    points = pl.DataFrame({"flight": flight, "routes": tree.follow_tracks(bare(trails), movement)})
    route = pl.col("routes").cast(pl.Int64)
    lists = points.group_by("flight", maintain_order=True).agg(
        route.filter(route > 0).unique(maintain_order=True)
    )
    return lists["routes"]
