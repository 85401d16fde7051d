"""What the time of day says of a flight's flow, as where a procedure is flown only at night.

A flow is set against the others of its runway and gate, so that neither the wind nor the timetable
passes for a rule. Only a difference that chance cannot explain, seen on several days, counts.
"""

import numpy as np
import polars as pl
from scipy.special import chdtrc

from tmaflow.airport import Airport
from tmaflow.airport.local_time import time_zone, zone_named, zone_offset_s
from tmaflow.support.arrays import Floats, Ints

HOURS, HOUR_S = 24, 3600.0
_GATE_DEG = 30.0
_PRESUMED = 1.0  # flights added to each hour's count, and to what was expected there
_CHANCE, _FEWEST_DAYS = 1e-3, 4


class TimeOfDay:
    """`evidence` is, by local hour and flow, the log of how much likelier the hour makes the flow.

    Args:
        flights: A model's, as in `PastFlights`.
        flow: The number of each one's flow.
        flows: How many numbers there are.
        airport: Theirs.
    """

    def __init__(self, flights: pl.DataFrame, flow: Ints, flows: int, airport: Airport) -> None:
        self._zone = zone_named(time_zone(airport))
        timed = flights.with_columns(flow=flow).drop_nulls("start_s")
        way = pl.struct("movement", "runway_course_deg", pl.col("gate_deg") // _GATE_DEG)
        middle_s = pl.col("start_s") + pl.col("duration_s") / 2
        flow, way_of = timed["flow"].to_numpy(), timed.select(way.rank("dense")).to_numpy()[:, 0]
        time_s = timed.select(middle_s).to_numpy()[:, 0]
        hour, (counts, expected) = self.hours(time_s), np.zeros((2, flows, HOURS))
        by_way = np.zeros((int(way_of.max(initial=0)) + 1, HOURS))
        np.add.at(by_way, (way_of, hour), 1)
        np.add.at(counts, (flow, hour), 1)
        np.add.at(expected, flow, by_way[way_of] / by_way.sum(axis=1)[way_of, None])
        chi_squared = ((counts - expected) ** 2 / (expected + _PRESUMED)).sum(axis=1)
        days = np.bincount(
            np.unique([flow, time_s // (HOURS * HOUR_S)], axis=1)[0].astype(int), None, flows
        )
        shown = (chdtrc(HOURS - 1, chi_squared) < _CHANCE) & (days >= _FEWEST_DAYS)
        ratio = (counts + _PRESUMED) / (expected + _PRESUMED)
        self.evidence = np.ascontiguousarray(np.log(ratio).T * shown, np.float32)

    def hours(self, time_s: Floats) -> Ints:
        """Return the local hour at each time since 1970."""
        starts, row = np.unique(np.floor(time_s / HOUR_S) * HOUR_S, return_inverse=True)
        ahead_s = np.array([zone_offset_s(int(at), self._zone) for at in starts])
        return np.asarray(np.floor((time_s + ahead_s[row]) / HOUR_S).astype(int) % HOURS)
