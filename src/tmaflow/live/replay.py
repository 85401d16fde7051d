"""A recording played as a feed, in the order in which `predict` takes it."""

import time
from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl

from tmaflow.live.feeds import POLL_S, Feed
from tmaflow.sources.time_order import SortedReports
from tmaflow.support.arrays import Floats

_BATCH = 20_000
_LONGEST_PAUSE_S = 30.0  # on the clock, however long a gap the recording has


class Replay(Feed):
    """Plays at `speed` times real time, or as fast as it is taken if that is 0."""

    def __init__(self, name: str, pieces: Iterable[pl.DataFrame], speed: float) -> None:
        self.name, self.tally, self.speed = name, Counter(), speed
        self._sorted = SortedReports(pieces)
        self._reports = pl.DataFrame()
        self._due_s: Floats = np.zeros(0)
        self._last: tuple[float, float] | None = None  # a report's own time, and when it was due

    def take(self) -> pl.DataFrame | None:
        if self._reports.is_empty():
            self.ended = not self._sorted
            if self.ended:
                time.sleep(POLL_S if self.speed else 0)
                return None
            self._load()
        time.sleep(min(max(self._due_s[0] - time.monotonic(), 0), POLL_S))
        count = min(int(np.searchsorted(self._due_s, time.monotonic(), "right")), _BATCH)
        due, self._reports = self._reports.head(count), self._reports.slice(count)
        self._due_s = self._due_s[count:]
        return due if count else None

    def _load(self) -> None:
        self._reports = self._sorted.take()
        time_s = self._reports["timestamp"].dt.epoch("us").fill_null(0).to_numpy() / 1e6
        last_s, due_s = self._last or (time_s[0], time.monotonic())
        pauses_s = np.diff(time_s, prepend=last_s) / (self.speed or np.inf)
        self._due_s = due_s + pauses_s.clip(0, _LONGEST_PAUSE_S).cumsum()
        self._last = time_s[-1], self._due_s[-1]

    def close(self) -> None:
        self._sorted.close()
