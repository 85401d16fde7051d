"""The traffic that shares the sky, and is not the airport's: the neighbours', and overflights."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self
from zlib import crc32

import numpy as np
import polars as pl

from tmaflow.flights.finalise import Flights
from tmaflow.flights.movements import LEAST_STEP_S
from tmaflow.flights.screen import Cause
from tmaflow.intent.attributes import spelled
from tmaflow.support.arrays import Floats, Ints
from tmaflow.tracks import VZ, first_of_each_step

MOST_POINTS = 500_000  # of about as many flights as a model remembers of its own
_POINTS_A_FLIGHT = 40
_FOREIGN = Cause.SERVES, Cause.PASSES, Cause.ABOVE


@dataclass(frozen=True)
class OtherTraffic:
    """The latest points of other traffic, about 20 s apart on each flight, in time order.

    Attributes:
        time_s: Since 1970.
        motion: X to VZ at each.
        airline: That of its flight, from `airline_keys`.
    """

    time_s: Floats = field(default_factory=lambda: np.zeros(0))
    motion: Floats = field(default_factory=lambda: np.zeros((0, VZ + 1), np.float32))
    airline: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def of(cls, recorded: Flights | None) -> Self:
        """Return the points of the `recorded` flights that are known not to be the airport's."""
        if recorded is None:
            return cls()
        flight_ids, tracks = recorded.traffic
        foreign = recorded.table.filter(pl.col("cause").is_in(_FOREIGN))
        # Earlier flights would find no room, even if these are half as long as is usual.
        foreign = foreign.tail(2 * MOST_POINTS // _POINTS_A_FLIGHT)
        chosen = np.flatnonzero(flight_ids.is_in(foreign["flight_id"].implode()))
        flight_ids, tracks = flight_ids.gather(chosen), tracks.take(chosen)
        flight, kept = tracks.flight, first_of_each_step(tracks.time_s, LEAST_STEP_S + 1)
        kept |= np.diff(flight, prepend=-1) != 0
        rows = np.flatnonzero(kept)
        rows = rows[np.isfinite(tracks.state[rows]).all(axis=1)]
        callsigns = flight_ids.replace_strict(*foreign["flight_id", "callsign"], default=None)
        airline = airline_keys(callsigns)[flight[rows]]
        return cls() + cls(tracks.time_s[rows], tracks.state[rows, : VZ + 1], airline)

    def flights_by_airline(self) -> Counter[int]:
        """Return about how many flights each airline had."""
        airlines, points = np.unique(self.airline, return_counts=True)
        flights = np.ceil(points / _POINTS_A_FLIGHT).astype(int)
        return Counter(dict(zip(airlines.tolist(), flights.tolist(), strict=True)))

    def __add__(self, later: Self) -> Self:
        """Return both, less repeats and the points that there is no longer room for."""
        time_s, motion = (
            np.append(self.time_s, later.time_s),
            np.vstack([self.motion, later.motion]),
        )
        points = pl.DataFrame({"time_s": time_s, "x_m": motion[:, 0].round(-2)}).with_row_index()
        points = points.unique(["time_s", "x_m"], keep="first").sort("time_s", "index")
        rows = points["index"].tail(MOST_POINTS).to_numpy()
        return type(self)(time_s[rows], motion[rows], np.append(self.airline, later.airline)[rows])


def airline_keys(callsigns: Iterable[str | None]) -> Ints:
    """Return a number for the first three letters of each call sign, or 0 if there is none."""
    return np.array([crc32((name or "")[:3].encode()) for name in spelled([*callsigns])], np.int64)
