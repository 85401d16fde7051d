"""When a study was recorded, and the open ends at which flights may have been cut.

The plots near an open end are kept. When the time beyond it comes, they are tracked again with
the new ones, and the flights of that seam replace those that the study had.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from tmaflow.flights.points import Points
from tmaflow.reports import to_epoch
from tmaflow.runways.in_use import NOT_RECORDED
from tmaflow.support.arrays import Bools, Floats

_HOUR_S = 3600.0
_SILENCE_S = 1200.0  # a longer one parts two spans, so that a file which was missed can fill it
_OVERLAP_S = _HOUR_S  # files that hold whole flights reach so far into each other's time
_SEAM_S = 0.75 * _HOUR_S  # a climb or a descent is measured so far beyond the area
_KEPT_S = 3 * _HOUR_S  # both of those, and the whole of a flight that reaches into them
_MOST_OPEN_ENDS = 10


def spans_of(time_s: Floats) -> Floats:
    """Return the first and last time of each run of these times, as rows."""
    step = (pl.col("time_s") / _SILENCE_S).floor().cast(pl.Int64)
    steps = pl.DataFrame({"time_s": time_s}).group_by(step.alias("step"))
    ends = steps.agg(first=pl.col("time_s").min(), last=pl.col("time_s").max())
    return merged(ends.select("first", "last").to_numpy())


def merged(spans: Floats) -> Floats:
    """Return spans in order, with those joined that overlap or that a short silence parts."""
    first_s, last_s = spans[spans[:, 0].argsort()].T
    last_s = np.maximum.accumulate(last_s)
    begins = first_s - np.append(-np.inf, last_s[:-1]) > _SILENCE_S
    return np.column_stack([first_s[begins], last_s[np.roll(begins, -1)]])


def _touch(first_s: Floats, last_s: Floats, spans: Floats, margin_s: float = 0.0) -> Bools:
    """Return which periods come within a margin of any of `spans`, which are in order."""
    begun = spans[:, 0].searchsorted(last_s + margin_s, "right")
    return np.asarray(begun > spans[:, 1].searchsorted(first_s - margin_s))


def _extents(flights: pl.DataFrame) -> tuple[Floats, Floats]:
    first_s, last_s = flights.select(to_epoch(pl.col("start")), to_epoch(pl.col("end")))
    return first_s.to_numpy(), last_s.to_numpy()


def in_seam(flights: pl.DataFrame, new: Floats, margin_s: float = _SEAM_S) -> Bools:
    """Return which `flights` may have reports in the `new` spans."""
    return _touch(*_extents(flights), new, margin_s)


@dataclass(frozen=True)
class Coverage:
    """`spans` has a row for each time of recording. `plots` are those near `open_ends_s`."""

    spans: Floats
    open_ends_s: Floats
    plots: Points | None = None

    @classmethod
    def closed(cls, flights: pl.DataFrame | None = None) -> Self:
        """Return the coverage of `flights` whose plots are gone, or of nothing."""
        spans = np.empty((0, 2)) if flights is None else np.column_stack(_extents(flights))
        return cls(merged(spans[~np.isnan(spans).any(axis=1)]), np.empty(0))

    def _near_ends(self, first_s: Floats, last_s: Floats, margin_s: float) -> Bools:
        return _touch(first_s, last_s, np.column_stack([self.open_ends_s] * 2), margin_s)

    def unseen(self, points: Points) -> Points:
        """Return the plots that are news."""
        if not len(self.spans):
            return points
        rows, time_s = points.rows, points.rows["time_s"].to_numpy()
        news = ~_touch(time_s, time_s, self.spans) | self._near_ends(time_s, time_s, _OVERLAP_S)
        rows = rows.filter(news)
        if self.plots:
            rows = rows.join(self.plots.rows, ["time_s", "x", "y"], "anti", maintain_order="left")
        return replace(points, rows=rows)

    def are_open(self, flights: pl.DataFrame) -> Bools:
        """Return which `flights` can be tracked again."""
        return self._near_ends(*_extents(flights), _OVERLAP_S + _SEAM_S)

    def beside(self, new: Floats) -> list[Points]:
        """Return the plots, if any, that must be tracked again with the `new` spans."""
        if self.plots is None:
            return []
        time_s = self.plots.rows["time_s"].to_numpy()
        rows = self.plots.rows.filter(_touch(time_s, time_s, new, _KEPT_S))
        return [replace(self.plots, rows=rows)] if len(rows) else []

    def extended(self, new: Floats) -> Self:
        """Return the coverage with `new` spans. Their outer ends are open, as are those of holes
        too long for a quiet night. Of all the open ends, those of the longest holes stay so."""
        spans = merged(np.vstack([self.spans, new]))
        ends_s = spans.ravel()
        hole_s = np.repeat(np.diff(ends_s, prepend=-np.inf, append=np.inf)[::2], 2)[1:-1]
        is_open = np.isin(ends_s, new) & (hole_s > NOT_RECORDED.total_seconds())
        is_open |= np.isin(ends_s, [*self.open_ends_s, new[0, 0], new[-1, 1]])
        longest = np.argsort(-hole_s[is_open], kind="stable")[:_MOST_OPEN_ENDS]
        return replace(self, spans=spans, open_ends_s=np.sort(ends_s[is_open][longest]))

    def to_keep(self, points: Points) -> Points:
        """Return the plots near open ends, with only the labels that they use."""
        time_s = points.rows["time_s"].to_numpy()
        near = np.flatnonzero(self._near_ends(time_s, time_s, _KEPT_S))
        rows = points.rows[near[_touch(time_s[near], time_s[near], self.spans)]]
        return Points(*points.with_own_labels(rows), Counter())
