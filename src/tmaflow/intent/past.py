"""The flights that a model remembers. These are facts: all else in intent is derived from them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from tmaflow.flights.movements import Movements
from tmaflow.intent.attributes import spelled
from tmaflow.intent.states import MOTION
from tmaflow.reports import ARRIVAL, ATTRIBUTES, MOVEMENTS, to_epoch
from tmaflow.routes.tree import RouteTree
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.compass import bearings_deg
from tmaflow.support.kernels import kernel
from tmaflow.tracks import VX, VY, VZ, Tracks, X, Y, Z

MOST_FLIGHTS = 15_000  # a month at a large airport
_FEW_OF_EACH_FLOW = 1 / 375  # of `MOST_FLIGHTS`: 40 flights, kept however old they are
_MOST_POINTS = 360  # two hours in the area is a survey or a fault, and no guide to others
_SAME_S = 90.0  # a flight may be seen in the air this long before its track in a study begins

MOTION_NAMES = ("x_m", "y_m", "altitude_m", "east_ms", "north_ms", "climb_ms", "turn_rad_per_s")
FLIGHTS = pl.Schema(
    {
        **dict.fromkeys(("flight_id", *ATTRIBUTES, "movement", "runway", "flow"), pl.String()),
        "runway_course_deg": pl.Float64(),
        "gate_deg": pl.Float64(),  # the bearing at which it crossed the edge of the area
        "start_s": pl.Float64(),  # since 1970; null in a model that began as format 1
        "duration_s": pl.Float64(),
        "landing_s": pl.Float64(),  # after the start, when an arrival crossed the threshold
        "points": pl.Int64(),  # 0 if its track is not kept
        "routes": pl.List(pl.Int64()),
    }
)


@dataclass(frozen=True)
class PastFlights:
    """Flights in the order in which they were learned.

    Attributes:
        flights: A row for each, with the columns of `FLIGHTS`.
        time_s: For each point, the seconds since its flight's start.
        motion: For each point, X to TURN_RATE as the tracker had them then. Z is NaN if unknown.
    """

    flights: pl.DataFrame
    time_s: Floats
    motion: Floats

    @classmethod
    def empty(cls) -> Self:
        """Return no flights."""
        nothing = np.zeros((0, MOTION), np.float32)
        return cls(pl.DataFrame(schema=FLIGHTS), np.zeros(0), nothing)

    @classmethod
    def of(cls, movements: Movements) -> Self:
        """Return movements, whose table has each one's `flow`, with no routes yet."""
        tracks, table = movements.tracks, movements.table
        starts, lasts = tracks.offsets[:-1], tracks.offsets[1:] - 1
        short = movements.states.lengths <= _MOST_POINTS
        states = movements.states.only(short[movements.states.flight])
        charted_deg = table["direction"].replace_strict(
            movements.courses_deg, default=None, return_dtype=pl.Float64
        )
        landed = movements.arriving
        near = tracks.state[np.where(landed, lasts, starts)]
        far = tracks.state[np.where(landed, starts, lasts)]
        start_s = tracks.time_s[starts]
        table = table.with_columns(
            runway_course_deg=charted_deg.fill_null(
                pl.Series(bearings_deg(near[:, VX], near[:, VY]))
            ),
            gate_deg=bearings_deg(far[:, X], far[:, Y]),
            start_s=start_s,
            duration_s=tracks.time_s[lasts] - start_s,
            landing_s=pl.when(pl.lit(pl.Series(landed))).then(
                to_epoch(pl.col("runway_time")) - start_s
            ),
            points=states.lengths,
            routes=pl.lit([], FLIGHTS["routes"]),
        )
        time_s = states.time_s - np.repeat(start_s, states.lengths)
        return cls(table.select(*FLIGHTS).cast(FLIGHTS), time_s, states.state)

    def __len__(self) -> int:
        return len(self.flights)

    def __add__(self, later: Self) -> Self:
        """Return both, less the flights that there is no longer room for."""
        flights = pl.concat([self.flights, later.flights], rechunk=True)
        time_s = np.concatenate([self.time_s, later.time_s])
        both = type(self)(flights, time_s, np.concatenate([self.motion, later.motion]))
        if (kept := worth_remembering(flights)).all():
            return both
        tracks = both.tracks.take(np.flatnonzero(kept))
        return type(self)(flights.filter(kept), tracks.time_s, tracks.state)

    @cached_property
    def tracks(self) -> Tracks:
        """The points by flight. Some flights may have none."""
        offsets = np.append(0, self.flights["points"].to_numpy().cumsum())
        return Tracks(offsets, self.time_s, self.motion)

    @property
    def with_tracks(self) -> int:
        """How many flights have their tracks."""
        return int(np.count_nonzero(self.tracks.lengths))

    @cached_property
    def movement(self) -> Ints:
        """Each flight's, as the route tree's code."""
        return (self.flights["movement"] == MOVEMENTS[ARRIVAL]).to_numpy().astype(np.int64)

    def states_of(self, flight_ids: pl.Series) -> Tracks:
        """Return the points of these flights, as in `Movements.states`. One forgotten has none."""
        known = self.flights.select("flight_id", "start_s").with_row_index()
        known = known.unique("flight_id", keep="first")
        found = flight_ids.to_frame().join(known, "flight_id", "left", maintain_order="left")
        padded = self.tracks._replace(offsets=np.append(self.tracks.offsets, len(self.time_s)))
        states = padded.take(found["index"].fill_null(len(self)).to_numpy())
        return states._replace(time_s=states.time_s + found["start_s"].to_numpy()[states.flight])

    def routes_at_points(self, tree: RouteTree) -> Ints:
        """Return the route at each point, and 0 off every route."""
        bare = self.tracks._replace(state=self.motion[:, : VZ + 1])
        return tree.follow_tracks(bare, self.movement)

    def with_routes(self, route: Ints) -> Self:
        """List each flight's routes, given that of each point. One with no track keeps its own."""
        flight = self.tracks.flight
        points = pl.DataFrame({"flight": flight[route > 0], "routes": route[route > 0]})
        flown = points.group_by("flight").agg(pl.col("routes").unique(maintain_order=True))
        rows = pl.DataFrame({"flight": np.arange(len(self))})
        fresh = rows.join(flown, "flight", "left", maintain_order="left")["routes"]
        routes = pl.when(pl.col("points") > 0).then(fresh.cast(FLIGHTS["routes"]).fill_null([]))
        flights = self.flights.with_columns(routes=routes.otherwise("routes"))
        return type(self)(flights, self.time_s, self.motion)

    def holds(
        self, flight_ids: Iterable[str | None], callsigns: Iterable[str | None], time_s: Floats
    ) -> Bools:
        """Return whether a flight with each id or call sign was in the area at each time."""
        start_s = self.flights["start_s"].to_numpy() - _SAME_S
        end_s = start_s + _SAME_S + self.flights["duration_s"].to_numpy()
        rows = np.flatnonzero(
            (start_s <= time_s.max(initial=0)) & (end_s >= time_s.min(initial=np.inf))
        )
        known, spans = self.flights["flight_id", "callsign"][rows], defaultdict(list)
        for row, names in zip(rows, _names(*known), strict=True):
            for name in names:
                spans[name].append((start_s[row], end_s[row]))
        asked = zip(_names(flight_ids, callsigns), time_s, strict=True)
        found = [any(a <= at <= b for name in names for a, b in spans[name]) for names, at in asked]
        return np.array(found, bool)


def _names(
    flight_ids: Iterable[str | None], callsigns: Iterable[str | None]
) -> Iterator[list[tuple[int, str]]]:
    """Yield what each flight is known by, with its id told apart from its call sign."""
    for names in zip(flight_ids, spelled([*callsigns]), strict=True):
        yield [(kind, name) for kind, name in enumerate(names) if name is not None]


def worth_remembering(flights: pl.DataFrame) -> Bools:
    """Choose the latest flights, and a few of each flow, whose runway may come back into use."""
    age = pl.int_range(pl.len()).reverse()
    few = pl.col("flow").is_not_null() & (age.over("flow") < MOST_FLIGHTS * _FEW_OF_EACH_FLOW)
    turn = pl.when(few).then(-1).otherwise(age).rank("ordinal")
    return flights.select(turn <= MOST_FLIGHTS).to_series().to_numpy()


@kernel
def futures(tracks: Tracks, landing: Bools, horizons_s: Floats) -> Floats:
    """Return, by point and horizon, how far its flight had moved in x, y and z by then.

    Past its end a departure flies straight on. An arrival goes on until it is abeam the airport,
    and levels off.
    """
    offsets, time_s, state = tracks
    ahead = np.empty((len(time_s), len(horizons_s), 3), np.float32)
    for flight in range(len(offsets) - 1):
        first, last = offsets[flight], offsets[flight + 1] - 1
        if last < first:
            continue
        end, longest_s, climbing = state[last], np.inf, 1.0
        if landing[flight]:
            closing = max(-(end[X] * end[VX] + end[Y] * end[VY]), 0)
            longest_s, climbing = closing / (end[VX] ** 2 + end[VY] ** 2 + 1), 0.5
        for h in range(len(horizons_s)):
            later = first
            for row in range(first, last + 1):
                at_s = time_s[row] + horizons_s[h]
                while later <= last and time_s[later] < at_s:
                    later += 1
                for k in range(3):
                    if later <= last:
                        share = (time_s[later] - at_s) / (time_s[later] - time_s[later - 1])
                        there = state[later, k] + share * (state[later - 1, k] - state[later, k])
                    else:
                        beyond_s = min(at_s - time_s[last], longest_s) * (climbing if k == Z else 1)
                        there = end[k] + beyond_s * end[VX + k]
                    ahead[row, h, k] = there - state[row, k]
    return ahead
