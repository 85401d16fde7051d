"""A user's inputs as stretches of time, of which one at a time fits in memory."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import polars as pl

from tmaflow.airport import Airport
from tmaflow.errors import InputError
from tmaflow.flights.inputs import Inputs
from tmaflow.flights.points import Points, cut, join
from tmaflow.sources.inputs import tell_tally
from tmaflow.support.shelf import Shelf

MOST_PLOTS = 4_000_000  # in a stretch: they take about a gigabyte to track
_HOUR = (pl.col("time_s") // 3600).cast(pl.Int64)


class _Piece(NamedTuple):
    fetch: Callable[[], Points]
    plots_by_hour: Counter[int]
    counts: Counter[str]


class Stretch(NamedTuple):
    """`counts` of the first has all the input's reports."""

    points: Points
    is_one_of_several: bool


def read_stretches(
    inputs: Inputs, airport: Airport, radius_m: float, notes: Counter[str]
) -> Iterator[Stretch]:
    """Read all the inputs, in whatever order they come, and yield their plots in order of time."""
    shelf, plots_read = Shelf(), []

    def kept(points: Points) -> _Piece:
        plots_read.append(len(points.rows))
        by_hour = Counter(dict(points.rows.group_by(_HOUR).len().rows()))
        fetch = shelf.put(points) if sum(plots_read) > MOST_PLOTS else lambda: points
        return _Piece(fetch, by_hour, points.counts)

    work = partial(cut, airport=airport, radius_m=radius_m)
    if inputs.workers.client:  # whose workers have disks of their own
        pieces = list(map(kept, inputs.reduce("Reading", work, notes)))
    else:
        pieces = inputs.reduce("Reading", lambda reports: kept(work(reports)), notes)
    inputs.held.clear()
    plots_by_hour, counts = Counter[int](), Counter[str]()
    for piece in pieces:
        plots_by_hour.update(piece.plots_by_hour)
        counts.update(piece.counts)
    if not plots_by_hour:
        tell_tally(notes)
        raise InputError(
            f"{inputs.name} has no report with both a time and an identity. Name the column of "
            "flight ids, addresses or call signs with --column, as in --column flight_id=NAME."
        )
    del piece
    for first, last in (hours := _hours_of_stretches(plots_by_hour)):
        points = join([_between(p, first, last) for p in pieces if _has_any(p, first, last)])
        pieces = [piece for piece in pieces if _has_any(piece, last + 1, math.inf)]
        points.counts.update(counts)
        counts.clear()
        yield Stretch(points, len(hours) > 1)


def _hours_of_stretches(plots_by_hour: Counter[int]) -> list[tuple[int, int]]:
    """Return the first and last hour of stretches that are about equally large."""
    hours = pl.DataFrame(sorted(plots_by_hour.items()), ["hour", "plots"], orient="row")
    total, middle = plots_by_hour.total(), pl.col("plots").cum_sum() - pl.col("plots") / 2
    stretches = hours.group_by(middle * math.ceil(total / MOST_PLOTS) // total, maintain_order=True)
    ends = stretches.agg(first=pl.col("hour").min(), last=pl.col("hour").max())
    return ends.select("first", "last").rows()


def _has_any(piece: _Piece, first: float, last: float) -> bool:
    return any(first <= hour <= last for hour in piece.plots_by_hour)


def _between(piece: _Piece, first: int, last: int) -> Points:
    points, hours = piece.fetch(), piece.plots_by_hour
    whole = first <= min(hours) and max(hours) <= last
    rows = points.rows if whole else points.rows.filter(_HOUR.is_between(first, last))
    return replace(points, rows=rows, counts=Counter())
