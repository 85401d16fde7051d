"""The traffic that shares the sky, and is not the airport's: the neighbours', and overflights."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from tmaflow.flights.finalise import Flights
from tmaflow.flights.movements import LEAST_STEP_S
from tmaflow.flights.screen import Cause
from tmaflow.support.arrays import Floats
from tmaflow.tracks import VZ

MOST_POINTS = 500_000  # of about as many flights as a model remembers of its own
_FOREIGN = Cause.SERVES, Cause.PASSES, Cause.ABOVE


@dataclass(frozen=True)
class OtherTraffic:
    """The latest points of other traffic, about 20 s apart on each flight, in time order.

    Attributes:
        time_s: Since 1970.
        motion: X to VZ at each.
    """

    time_s: Floats = field(default_factory=lambda: np.zeros(0))
    motion: Floats = field(default_factory=lambda: np.zeros((0, VZ + 1), np.float32))

    @classmethod
    def of(cls, recorded: Flights | None) -> Self:
        """Return the points of the `recorded` flights that are known not to be the airport's."""
        if recorded is None:
            return cls()
        flight_ids, tracks = recorded.traffic
        foreign = recorded.table.filter(pl.col("cause").is_in(_FOREIGN))["flight_id"]
        flight, step = tracks.flight, tracks.time_s // (LEAST_STEP_S + 1)
        kept = (np.diff(step, prepend=-1) != 0) | (np.diff(flight, prepend=-1) != 0)
        kept &= flight_ids.is_in(foreign.implode()).to_numpy()[flight]
        time_s, motion = tracks.time_s[kept], tracks.state[kept, : VZ + 1]
        whole = np.isfinite(motion).all(axis=1)
        return cls() + cls(time_s[whole], motion[whole])

    def __add__(self, later: Self) -> Self:
        """Return both, less repeats and the points that there is no longer room for."""
        time_s, motion = (
            np.append(self.time_s, later.time_s),
            np.vstack([self.motion, later.motion]),
        )
        points = pl.DataFrame({"time_s": time_s, "x_m": motion[:, 0].round(-2)}).with_row_index()
        points = points.unique(["time_s", "x_m"], keep="first").sort("time_s", "index")
        rows = points["index"].tail(MOST_POINTS).to_numpy()
        return type(self)(time_s[rows], motion[rows])
