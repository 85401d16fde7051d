"""The times of SBS-1, which have no zone: readsb writes UTC, and dump1090 its local time."""

from collections import Counter

import numpy as np
import polars as pl

from tmaflow.airport.local_time import from_local_ns, zone_named
from tmaflow.sources.days import HOUR_NS, MINUTE_NS

_ZONE_STEP_NS, _FURTHEST_ZONE_NS = 15 * MINUTE_NS, 14 * HOUR_NS
_DRIFT_NS = 2 * MINUTE_NS  # between two computers' clocks, with the delay of the link
_JUMP_NS = 10 * MINUTE_NS  # from one line to the next, as when the clocks change
_AS_UTC = "SBS-1 times taken as UTC, as readsb writes them; dump1090's are local (see --time-zone)"


class ReceiverClock:
    """Turns a receiver's times to UTC: by when they come, if they are live, or else by `zone`."""

    def __init__(self, zone: str | None, tally: Counter[str]) -> None:
        self._zone, self._tally = zone, tally
        self._latest_ns = 0
        self._ahead_ns = np.inf  # of the last line's time over its receipt
        self._offset_ns: int | None = None

    def utc_ns(self, clock_ns: pl.Series, received_ns: pl.Series | None) -> pl.Series:
        """Return the next times in UTC, given each on the receiver's clock and when it came."""
        if received_ns is None:
            return self._by_zone(clock_ns)
        offsets_ns = self._offsets_ns(clock_ns - received_ns)
        shifted = (offsets_ns != 0) & clock_ns.is_not_null()
        self._tally["SBS-1 times moved to UTC by this computer's clock"] += int(shifted.sum())
        if not offsets_ns.has_nulls():
            return clock_ns - offsets_ns
        unplaced_ns = clock_ns.set(offsets_ns.is_not_null(), None)
        return (clock_ns - offsets_ns).fill_null(self._by_zone(unplaced_ns))

    def _offsets_ns(self, ahead_ns: pl.Series) -> pl.Series:
        """Return the zone's offset for each line, or null while the feed is not of the present.

        It is judged at the first line and at each jump, so an old log that is played quickly into
        a socket is not shifted each time that it passes a quarter of an hour.
        """
        rows, ahead = ahead_ns.is_not_null().arg_true(), ahead_ns.drop_nulls().to_numpy()
        offsets = np.full(len(ahead_ns), np.nan if self._offset_ns is None else self._offset_ns)
        for at in np.flatnonzero(np.abs(np.diff(ahead, prepend=self._ahead_ns)) > _JUMP_NS):
            offset = round(ahead[at] / _ZONE_STEP_NS) * _ZONE_STEP_NS
            if abs(offset) <= _FURTHEST_ZONE_NS and abs(ahead[at] - offset) < _DRIFT_NS:
                self._offset_ns = offsets[rows[int(at)] :] = offset
        self._ahead_ns = ahead[-1] if len(ahead) else self._ahead_ns
        return pl.Series(offsets, nan_to_null=True).cast(pl.Int64)

    def _by_zone(self, clock_ns: pl.Series) -> pl.Series:
        if self._zone is None:
            self._tally[_AS_UTC] += clock_ns.count()
            return clock_ns
        first, second = from_local_ns(clock_ns, zone_named(self._zone))
        # Lines come in order, so the hour that the clocks repeat shows as a step back.
        reached_ns = first.set((first == second).fill_null(False), None).cum_max()
        reached_ns = reached_ns.clip(lower_bound=self._latest_ns)
        again = (first < reached_ns - MINUTE_NS).fill_null(False)
        passed_ns = (again.cast(pl.Int64) * second).cum_max()
        again |= (first < passed_ns).fill_null(False)
        self._latest_ns = int(
            pl.concat([reached_ns, passed_ns]).fill_null(0).to_numpy().max(initial=self._latest_ns)
        )
        return second.zip_with(again, first)
