"""The flights that a model remembers. These are facts: all else in intent is derived from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from tmaflow.flights.movements import Movements
from tmaflow.intent.attributes import spelled
from tmaflow.intent.states import LEAST_STEP_S, MOTION
from tmaflow.reports import ATTRIBUTES, MOVEMENTS, to_epoch
from tmaflow.routes.tree import ARRIVAL, RouteTree
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.compass import bearings_deg
from tmaflow.support.kernels import in_threads, kernel
from tmaflow.tracking.motion import estimate
from tmaflow.tracking.tracks import VX, VY, VZ, Tracks, X, Y, Z

MOST_FLIGHTS = 15_000  # a month at a large airport
_FEW_OF_EACH_FLOW = 1 / 375  # of `MOST_FLIGHTS`: 40 flights, kept however old they are
_MOST_POINTS = 360  # two hours in the area is a survey or a fault, and no guide to others
_SAME_S = 90.0  # a flight may be seen in the air this long before its track in a study begins
_ON_CIRCLE_M = 2.0
_FLYING_MS = 15.0  # slower than this, the filter has no velocity yet
_TASK = 512  # flights given to a thread at a time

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
        reported = movements.reported
        # A first point on the circle was made by hindsight, and not reported.
        first_seen = np.hypot(*tracks.state[starts, :Z].T) < movements.radius_m - _ON_CIRCLE_M

        def thin(start: int, stop: int) -> tuple[Bools, Floats]:
            offsets = tracks.offsets[start : stop + 1] - tracks.offsets[start]
            rows = slice(tracks.offsets[start], tracks.offsets[stop])
            # As the tracker filters them. Hindsight would teach states that never occur live.
            seen = estimate(Tracks(offsets, reported.time_s[rows], reported.state[rows]))
            usable = np.hypot(seen[:, VX], seen[:, VY]) > _FLYING_MS
            usable[offsets[:-1]] &= first_seen[start:stop]
            kept = _thinned(offsets, tracks.time_s[rows], usable)
            return kept, seen[kept, :MOTION]

        kept, motion = map(np.concatenate, zip(*in_threads(thin, len(starts), _TASK), strict=True))
        rows = np.flatnonzero(kept)
        points = np.diff(rows.searchsorted(tracks.offsets))
        short = np.repeat(points <= _MOST_POINTS, points)
        points[points > _MOST_POINTS] = 0

        landed = movements.arriving
        near = tracks.state[np.where(landed, lasts, starts)]
        far = tracks.state[np.where(landed, starts, lasts)]
        start_s = tracks.time_s[starts]
        table = table.with_columns(
            runway_course_deg=_runway_courses(movements).fill_null(
                pl.Series(bearings_deg(near[:, VX], near[:, VY]))
            ),
            gate_deg=bearings_deg(far[:, X], far[:, Y]),
            start_s=start_s,
            duration_s=tracks.time_s[lasts] - start_s,
            landing_s=pl.when(pl.lit(pl.Series(landed))).then(
                to_epoch(pl.col("runway_time")) - start_s
            ),
            points=points,
            routes=pl.lit([], FLIGHTS["routes"]),
        )
        time_s = tracks.time_s[rows[short]] - np.repeat(start_s, points)
        return cls(table.select(*FLIGHTS).cast(FLIGHTS), time_s, motion[short])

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

    def routes_at_points(self, tree: RouteTree) -> Ints:
        """Return the route at each point, and 0 off every route."""
        bare = self.tracks._replace(state=self.motion[:, : VZ + 1])
        return tree.follow_tracks(bare, self.movement)

    def with_routes(self, route: Ints) -> Self:
        """List each flight's routes, given that of each point. One with no track keeps its own."""
        flight = np.repeat(np.arange(len(self)), self.tracks.lengths)
        points = pl.DataFrame({"flight": flight[route > 0], "routes": route[route > 0]})
        flown = points.group_by("flight").agg(pl.col("routes").unique(maintain_order=True))
        rows = pl.DataFrame({"flight": np.arange(len(self))})
        fresh = rows.join(flown, "flight", "left", maintain_order="left")["routes"]
        routes = pl.when(pl.col("points") > 0).then(fresh.cast(FLIGHTS["routes"]).fill_null([]))
        flights = self.flights.with_columns(routes=routes.otherwise("routes"))
        return type(self)(flights, self.time_s, self.motion)

    def holds(self, flight_id: str | None, callsign: str | None, time_s: float) -> bool:
        """Return whether a flight with this id or call sign was in the area at this time."""
        start_s, end_s, ids, callsigns = self._spans
        rows = np.flatnonzero((start_s <= time_s) & (time_s <= end_s)).tolist()
        own, *others = spelled([callsign, *(callsigns[row] for row in rows)])
        return any(ids[row] == flight_id for row in rows) or (own is not None and own in others)

    @cached_property
    def _spans(self) -> tuple[Floats, Floats, list[str], list[str | None]]:
        start_s, duration_s = (self.flights[name].to_numpy() for name in ("start_s", "duration_s"))
        ids, callsigns = (self.flights[name].to_list() for name in ("flight_id", "callsign"))
        return start_s - _SAME_S, start_s + duration_s, ids, callsigns


def worth_remembering(flights: pl.DataFrame) -> Bools:
    """Choose the latest flights, and a few of each flow, whose runway may come back into use."""
    age = pl.int_range(pl.len()).reverse()
    few = pl.col("flow").is_not_null() & (age.over("flow") < MOST_FLIGHTS * _FEW_OF_EACH_FLOW)
    turn = pl.when(few).then(-1).otherwise(age).rank("ordinal")
    return flights.select(turn <= MOST_FLIGHTS).to_series().to_numpy()


def _runway_courses(movements: Movements) -> pl.Series:
    return movements.table["direction"].replace_strict(
        movements.courses_deg, default=None, return_dtype=pl.Float64
    )


@kernel
def _thinned(offsets: Ints, time_s: Floats, usable: Bools) -> Bools:
    kept = np.zeros(len(time_s), np.bool_)
    for flight in range(len(offsets) - 1):
        due_s, last = -np.inf, offsets[flight + 1] - 1
        for row in range(offsets[flight], last + 1):
            if usable[row] and (time_s[row] >= due_s or row == last):
                kept[row], due_s = True, time_s[row] + LEAST_STEP_S
    return kept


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
