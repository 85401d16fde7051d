"""Reports cut down, piece by piece, to what a study of one airport needs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tmaflow.airport import EARTH_RADIUS_M, Airport
from tmaflow.reports import identity
from tmaflow.tracking.legs import GAP_S
from tmaflow.tracking.plots import (
    GROUNDED,
    LABELS,
    STATE_COLUMNS,
    TRACK_BEGIN,
    TRACK_END,
    in_plane,
    labelled,
)
from tmaflow.units import FT, NM

# Room for a hold that leaves the circle, and for the last report before it at 60 s.
MARGIN_M = 20_000.0
# Out to here a descent or a climb is measured, for which a report every 20 s is enough.
PROFILE_M, PROFILE_STEP_S = 200 * NM, 20.0

# Above this, traffic is en route and flies straight. Two reports a minute still show where a
# descent levels off; one does not.
EN_ROUTE_M, _EN_ROUTE_STEP_S = 9000.0, 30.0

_NEAR, _ON_PROFILE, _EN_ROUTE, _FAR, _UNPLACED = range(5)
_COUNTED_AS = "around the airport", *["far from the airport"] * 3, "without a position"
_DAY_S, _STRAY_DAYS, _STRAY_SHARE = 86400, 366, 0.02
_OVERHEAD_M = 5000.0  # within this, the lowest traffic is on the runways or just above them


@dataclass(frozen=True)
class Points:
    """Plots, at about 40 bytes each, with their `zone`. `label` is a row of `labels`.

    Of those far away, just enough are kept to tell when their flights began and ended.
    """

    rows: pl.DataFrame
    labels: pl.DataFrame
    counts: Counter[str]

    def with_own_labels(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return some of the `rows`, renumbered, and only the labels that they use."""
        used = rows["label"].unique().sort()
        return rows.with_columns(label=used.search_sorted(rows["label"])), self.labels[used]

    def in_time_order(self, at_once: int) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Yield about so many rows `at_once`, with their own labels. At the end `rows` is empty.

        Only a span of time is sorted at once, since sorting takes memory.
        """
        rows = self.rows
        for name in rows.columns:  # a column at a time, so that memory is never doubled
            rows.insert_column(rows.width - 1, rows.drop_in_place(name).rechunk())
        time_s = rows["time_s"].to_numpy()
        sample = np.sort(time_s[:: len(time_s) // (1 << 15) + 1])
        bounds = sample[:: len(sample) // (len(time_s) // at_once + 1) + 1][1:]
        span = bounds.searchsorted(time_s).astype(np.int16)
        by_span, stops = span.argsort(kind="stable").astype(np.uint32), np.bincount(span).cumsum()
        # Reports of one label and instant come in an order that does not depend on the input's.
        tie = pl.sum_horizontal(pl.col(*STATE_COLUMNS).fill_nan(0).cast(float), "marks")
        within_instant = pl.col("label").cast(pl.UInt64) * 2**32 + tie.hash() % 2**32
        for index in np.split(by_span, stops[:-1]):
            yield self.with_own_labels(rows[index].sort("time_s", within_instant))
        for name in rows.columns:
            rows.drop_in_place(name)


def cut(reports: pl.DataFrame, airport: Airport, radius_m: float) -> Points:
    """Reduce one piece of the input."""
    rows, labels = labelled(reports)
    rows = rows.with_columns(zone=_zone(airport, radius_m))
    zones = np.bincount(rows["zone"].to_numpy(), minlength=_UNPLACED + 1).tolist()
    counts = Counter({"without a time or an identity": len(reports) - len(rows)})
    for place, count in zip(_COUNTED_AS, zones, strict=True):
        counts[place] += count
    near = pl.col("zone") == _NEAR
    rows = pl.concat([rows.filter(near), _thin(rows.filter(~near))])
    # Sorting also moves the columns into Polars' memory, which returns to the system when freed.
    rows = in_plane(rows, airport).with_columns(rows["zone"]).sort("zone", maintain_order=True)
    return Points(rows, labels, counts)


def join(pieces: Sequence[Points]) -> Points:
    """Put pieces together. The result does not depend on how the input was cut or ordered."""
    listed = pl.concat([piece.labels for piece in pieces]).with_columns(identity())
    order = ["identity", *LABELS]
    labels = listed.unique().sort(order).with_row_index("label")
    numbers = listed.join(labels, on=order, nulls_equal=True, maintain_order="left")["label"]
    firsts = np.cumsum([0] + [len(piece.labels) for piece in pieces])
    near, remote = [], []
    counts: Counter[str] = Counter()
    for piece, first in zip(pieces, firsts, strict=False):
        rows = piece.rows.with_columns(numbers.slice(int(first)).gather(piece.rows["label"]))
        edge = int((rows["zone"] == _NEAR).sum())  # slices, unlike filters, copy nothing
        near.append(rows[:edge])
        remote.append(rows[edge:])
        counts.update(piece.counts)
    rows = pl.concat([*near, _thin(pl.concat(remote))])
    return _without_strays(Points(rows, labels.drop("label", "identity"), counts))


def with_elevation(airport: Airport, points: Points) -> Airport:
    """Give an airport known only by its position the level of the lowest traffic over it."""
    if np.isfinite(airport.elevation_m):
        return airport
    near = pl.col("x") ** 2 + pl.col("y") ** 2 < _OVERHEAD_M**2
    over = points.rows.filter(near, pl.col("z").is_finite(), pl.col("marks") & GROUNDED == 0)
    lowest = over.group_by("label").agg(pl.col("z").quantile(0.1))["z"].to_numpy()
    return replace(
        airport, elevation_m=round(float(np.quantile(lowest, 0.25)), 1) if len(lowest) else 0.0
    )


def _zone(airport: Airport, radius_m: float) -> pl.Expr:
    """A cheap test, right to about a percent, that spares projecting the rest of the world."""
    north = (pl.col("latitude") - airport.latitude).radians()
    east = ((pl.col("longitude") - airport.longitude + 180) % 360 - 180).radians()
    east *= float(np.cos(np.radians(airport.latitude)))
    range_m = ((north**2 + east**2).sqrt() * EARTH_RADIUS_M).fill_nan(None)
    high = pl.col("altitude") * FT > np.nan_to_num(airport.elevation_m) + EN_ROUTE_M
    return (
        pl.when(range_m.is_null())
        .then(_UNPLACED)
        .when(range_m > max(PROFILE_M, radius_m) + MARGIN_M)
        .then(_FAR)
        .when(high & (pl.col("marks") & GROUNDED == 0))
        .then(_EN_ROUTE)
        .when(range_m > radius_m + MARGIN_M)
        .then(_ON_PROFILE)
        .otherwise(_NEAR)
        .cast(pl.UInt8)
    )


def _thin(remote: pl.DataFrame) -> pl.DataFrame:
    """Keep a track's first report in each step, and its last in each half of a gap that ends it."""
    time_s, steps_s = pl.col("time_s"), {_ON_PROFILE: PROFILE_STEP_S, _EN_ROUTE: _EN_ROUTE_STEP_S}
    step_s = pl.col("zone").replace_strict(steps_s, default=GAP_S / 2)
    first = time_s == time_s.min().over("label", "zone", (time_s // step_s).cast(pl.Int64))
    last = time_s == time_s.max().over("label", "zone", (time_s // (GAP_S / 2)).cast(pl.Int64))
    return remote.filter(first | last | (pl.col("marks") & (TRACK_BEGIN | TRACK_END) > 0))


def _without_strays(points: Points) -> Points:
    """Drop the few reports that are dated years from the rest, as by a clock that was not set."""
    rows, time_s = points.rows, pl.col("time_s")
    if rows.is_empty() or rows.select(time_s.max() - time_s.min()).item() < _STRAY_DAYS * _DAY_S:
        return points
    day = time_s // _DAY_S
    days = rows.group_by(day=day).len().sort("day")
    era = (pl.col("day").diff() > _STRAY_DAYS).fill_null(False).cum_sum()
    stray = days.filter(pl.col("len").sum().over(era) <= max(_STRAY_SHARE * len(rows), 1))["day"]
    kept = rows.filter(~day.is_in(stray.implode()))
    if kept.is_empty():
        return points
    counts = points.counts.copy()
    for zone, count in rows.filter(day.is_in(stray.implode()))["zone"].value_counts().iter_rows():
        counts.update({_COUNTED_AS[zone]: -count, "with a false date": count})
    return Points(kept, points.labels, counts)
