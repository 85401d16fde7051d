"""Points to sessions, by the tracker's pass: each aircraft's time in view, and its legs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from tmaflow.flights.points import Points
from tmaflow.reports import from_epoch
from tmaflow.sources.streams import made_ahead
from tmaflow.support.arrays import Bools, Ints
from tmaflow.tracking.following import TAKEN, Follower
from tmaflow.tracking.legs import SHORTEST_FLIGHT_M
from tmaflow.tracking.motion import FIX, STALE
from tmaflow.tracking.plots import STATE_COLUMNS, Label, flight_name
from tmaflow.tracking.tracks import rows_of

DESCRIPTION = Label._fields[Label._fields.index("icao24") :]
# A row's `leg` is the number of a leg that was flown, or one of these.
TAXIING, MOVING = 0, -1

_BATCH_POINTS = 200_000
_FOLLOWED_AT_ONCE, _MOST_SPANS = 250_000, 1 << 15


@dataclass(frozen=True)
class Sessions:
    """Session i is rows `offsets[i]` to `offsets[i + 1]`, in time order, and is called names[i].

    The rows are plots, with their `leg`, and `news` where they bring a position not heard before.
    """

    rows: pl.DataFrame
    offsets: Ints
    names: pl.Series
    labels: pl.DataFrame

    def __len__(self) -> int:
        return len(self.names)

    def batches(self) -> Iterator["Sessions"]:
        """Yield some sessions at a time, with only their own labels, to be worked on anywhere."""
        cuts = self.offsets.searchsorted(np.arange(0, self.offsets[-1], _BATCH_POINTS))
        for start, stop in list(pairwise(np.union1d(cuts, [len(self)]).tolist())) or [(0, 0)]:
            first, last = int(self.offsets[start]), int(self.offsets[stop])
            rows, labels = _with_own_labels(self.rows[first:last], self.labels)
            offsets = self.offsets[start : stop + 1] - first
            yield Sessions(rows, offsets, self.names[start:stop], labels)

    def describe(self, starts: Ints, stops: Ints) -> pl.DataFrame:
        """Return, for each range of rows, the commonest value of each `DESCRIPTION` column."""
        _, rows = rows_of(starts, stops)
        owner = np.repeat(np.arange(len(starts)), stops - starts)
        seen = pl.DataFrame({"owner": owner, "label": self.rows["label"].to_numpy()[rows]})
        seen = seen.select(pl.struct("owner", "label").rle()).unnest("owner").unnest("value")
        if len(seen) == len(starts):  # each kept one label throughout
            return self.labels[seen["label"]].select(DESCRIPTION)
        seen = seen.hstack(self.labels[seen["label"]].select(DESCRIPTION))
        described = pl.DataFrame({"owner": np.arange(len(starts))})
        for name in DESCRIPTION:
            if seen[name].null_count() == len(seen):
                described = described.with_columns(pl.lit(None, seen[name].dtype).alias(name))
                continue
            votes = seen.drop_nulls(name).group_by("owner", name).agg(pl.col("len").sum())
            winner = votes.sort("len", name).unique("owner", keep="last").drop("len")
            described = described.join(winner, on="owner", how="left", maintain_order="left")
        return described.drop("owner")


def assemble(points: Points, elevation_m: float) -> Sessions:
    """Follow the points in time order, and gather each flight's.

    This empties `points.rows`, so that they are never held twice.
    """
    rows, follower, done = points.rows, Follower(elevation_m), 0
    rows.drop_in_place("zone")
    for name in rows.columns:  # a column at a time, so that memory is never doubled
        rows.insert_column(rows.width - 1, rows.drop_in_place(name).rechunk())
    order, flight, leg = (np.empty(len(rows), kind) for kind in (np.uint32, np.int32, np.int32))
    news, absorbed, flown = np.empty(len(rows), bool), [], []
    for plots in made_ahead(_in_time_order(rows)):
        plots, labels = _with_own_labels(plots, points.labels)
        steps, states = follower.follow(plots, [Label(*row) for row in labels.rows()])
        span = slice(done, done := done + len(plots))
        order[span], flight[span], leg[span] = plots["index"], steps["flight"], steps["leg"]
        news[span] = (steps["outcome"] == TAKEN) & (states[:, FIX] != STALE)
        absorbed.append(steps[steps["absorbed_flight"] > 0])
        flown.append(pl.Series(steps["leg"][steps["flown_m"] >= SHORTEST_FLIGHT_M]).unique())

    # A track that was known for another's only when its name came is that one's from the start.
    same_flight, same_leg = (np.arange(v.max(initial=0) + 1, dtype=np.int32) for v in (flight, leg))
    for step in (step for steps in absorbed[::-1] for step in steps[::-1]):
        same_flight[step["absorbed_flight"]] = same_flight[step["flight"]]
        if step["absorbed_leg"] and step["leg"]:
            same_leg[step["absorbed_leg"]] = same_leg[step["leg"]]
    was_flown = np.zeros(len(same_leg), bool)
    for numbers in flown:
        was_flown[same_leg[numbers]] = True
    same_leg[~was_flown[same_leg]], same_leg[0] = MOVING, TAXIING
    return _gathered(points, order, same_flight[flight], same_leg[leg], news)


def _with_own_labels(rows: pl.DataFrame, labels: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    used = rows["label"].unique().sort()
    return rows.with_columns(label=used.search_sorted(rows["label"])), labels[used]


def _in_time_order(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yield the rows with their `index`, a span of time at once, since sorting takes memory."""
    time_s = rows["time_s"].to_numpy()
    sample = np.sort(time_s[:: len(time_s) // _MOST_SPANS + 1])
    bounds = sample[:: len(sample) // (len(time_s) // _FOLLOWED_AT_ONCE + 1) + 1][1:]
    span = bounds.searchsorted(time_s).astype(np.int16)
    by_span, stops = span.argsort(kind="stable").astype(np.uint32), np.bincount(span).cumsum()
    for index in np.split(by_span, stops[:-1]):
        # Reports of one label and instant come in an order that does not depend on the input's.
        tie = pl.sum_horizontal(pl.col(*STATE_COLUMNS).fill_nan(0).cast(float), "flags")
        yield rows[index].with_columns(index=index).sort("time_s", "label", tie)


def _gathered(points: Points, order: Ints, flight: Ints, leg: Ints, news: Bools) -> Sessions:
    """Return the rows by flight. The flights of one given id are one session, however far apart."""
    rows, labels = points.rows, points.labels
    first = np.full(flight.max(initial=0) + 1, len(flight))
    np.minimum.at(first, flight, np.arange(len(flight)))
    numbers = np.flatnonzero(first[1:] < len(flight)) + 1
    opening = rows["label", "time_s"][order[first[numbers]]]
    opening = labels[opening["label"]].with_columns(opening["time_s"])
    names = opening.select(flight_name(from_epoch(pl.col("time_s")))).to_series()
    distinct = names.unique(maintain_order=True)
    session = np.full(len(first), len(distinct))  # reports of no flight come last, and are left
    session[numbers] = names.cast(pl.Enum(distinct)).to_physical().to_numpy()

    keys = (session << 32)[flight]
    keys |= np.arange(len(flight), dtype=np.uint32)
    keys.sort()
    offsets = keys.searchsorted(np.arange(len(distinct) + 1) << 32)
    places = keys[: offsets[-1]].astype(np.uint32)
    del keys
    index = pl.Series(order[places])
    moved = pl.DataFrame([rows.drop_in_place(name)[index] for name in rows.columns])
    return Sessions(
        moved.with_columns(leg=leg[places], news=news[places]), offsets, distinct, labels
    )
