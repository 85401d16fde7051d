"""Points to sessions: the unbroken stretches in which one aircraft was tracked."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from tmaflow.flights.identity import GAP_S, NEW_CALLSIGN_GAP_S, flight_name, identity
from tmaflow.flights.points import STATE_COLUMNS, Points
from tmaflow.flights.repair import reachable_m
from tmaflow.flights.tracks import rows_of
from tmaflow.reports import ATTRIBUTES, from_epoch
from tmaflow.support.arrays import Ints

DESCRIPTION = ("icao24", *ATTRIBUTES, "simulated")

_BATCH_POINTS = 200_000
_SORTED_AT_ONCE, _MOST_SORTS = 1_000_000, 32  # sorting takes several times the rows' own memory


@dataclass(frozen=True)
class Sessions:
    """Session i is rows `offsets[i]` to `offsets[i + 1]`, in time order, and is called names[i]."""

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
            yield self._slice(start, stop)

    def _slice(self, start: int, stop: int) -> "Sessions":
        first, last = int(self.offsets[start]), int(self.offsets[stop])
        rows = self.rows[first:last]
        used = rows["label"].unique().sort()
        rows = rows.with_columns(label=used.search_sorted(rows["label"]))
        offsets = self.offsets[start : stop + 1] - first
        return Sessions(rows, offsets, self.names[start:stop], self.labels[used])

    def describe(self, starts: Ints, stops: Ints) -> pl.DataFrame:
        """Return, for each range of rows, the commonest value of each `DESCRIPTION` column."""
        _, rows = rows_of(starts, stops)
        owner = np.repeat(np.arange(len(starts)), stops - starts)
        seen = pl.DataFrame({"owner": owner, "label": self.rows["label"].to_numpy()[rows]})
        seen = seen.group_by("owner", "label").len()
        seen = seen.hstack(self.labels[seen["label"]].select(DESCRIPTION))
        described = pl.DataFrame({"owner": np.arange(len(starts))})
        for name in DESCRIPTION:
            votes = seen.drop_nulls(name).group_by("owner", name).agg(pl.col("len").sum())
            winner = votes.sort("len", name).unique("owner", keep="last").drop("len")
            described = described.join(winner, on="owner", how="left", maintain_order="left")
        return described.drop("owner")


def assemble(points: Points) -> Sessions:
    """Group by identity, split where an identity passes to a new flight, and rejoin handovers.

    This empties `points.rows`, so that they are never held twice.
    """
    labels = points.labels
    codes = labels.select(
        identity=identity().rank("dense"),
        callsign=pl.col("callsign").rank("dense"),
        given=pl.col("flight_id").is_not_null(),
    )
    order, starts = _in_order(points.rows, codes)
    rows = _moved(points.rows, order)
    offsets = np.append(starts, len(rows))
    first = rows[starts]
    opening = labels[first["label"]].with_columns(first["time_s"])
    names = opening.select(flight_name(from_epoch(pl.col("time_s")))).to_series()
    sessions = Sessions(rows.drop("track_begin", "track_end"), offsets, names, labels)
    del rows, order
    return _join_handovers(sessions, opening)


def _in_order(rows: pl.DataFrame, codes: pl.DataFrame) -> tuple[Ints, Ints]:
    """Return the order of the rows by identity and time, and where in it sessions start."""
    # Every column takes part, so that reports of the same instant come in one order.
    ties = ~pl.col("track_begin"), "track_end", "coasted", *STATE_COLUMNS, "label"
    identities = codes["identity"].to_numpy()  # ascending, as the labels are sorted
    sorts = min(len(rows) // _SORTED_AT_ONCE + 1, _MOST_SORTS)
    firsts = identities.searchsorted(identities[:: len(identities) // sorts + 1])
    numbered, order, starts, done = rows.with_row_index(), np.empty(len(rows), np.uint32), [], 0
    for first, stop in pairwise([*firsts.tolist(), len(identities)]):
        part = numbered.filter(pl.col("label").is_between(first, stop, "left"))
        part = part.with_columns(codes["identity"].gather(part["label"]))
        part = part.sort("identity", "time_s", *ties)
        order[done : done + len(part)] = part["index"].to_numpy()
        starts.append(done + _session_starts(part, codes))
        done += len(part)
    return order, np.concatenate([np.empty(0, np.int64), *starts])


def _moved(rows: pl.DataFrame, order: Ints) -> pl.DataFrame:
    """Return the rows in this order, taking them out of `rows` a column at a time."""
    index = pl.Series(order).cast(pl.UInt32)
    return pl.DataFrame([rows.drop_in_place(name).rechunk()[index] for name in rows.columns])


def _session_starts(rows: pl.DataFrame, codes: pl.DataFrame) -> Ints:
    silence_s = pl.col("time_s").diff()
    callsign = pl.col("callsign").forward_fill()
    renamed = (callsign != callsign.shift()) & (silence_s > NEW_CALLSIGN_GAP_S)
    # A call sign carried over from the previous identity is not this track's own.
    owner = pl.when(pl.col("callsign").is_not_null()).then("identity").forward_fill()
    renamed &= owner.shift() == pl.col("identity")
    flagged = (pl.col("track_begin") | pl.col("track_end").shift()) & (silence_s > 0)
    new_flight = ((silence_s > GAP_S) | renamed.fill_null(False) | flagged) & ~pl.col("given")
    new = (pl.col("identity") != pl.col("identity").shift()).fill_null(True) | new_flight
    described = rows.hstack(codes.select("callsign", "given")[rows["label"]])
    return described.select(new.arg_true()).to_series().to_numpy().astype(np.int64)


def _join_handovers(sessions: Sessions, opening: pl.DataFrame) -> Sessions:
    """Make one session of the track numbers, successive or simultaneous, of one aircraft."""
    numbered = opening["flight_id"].is_null() & opening["track_number"].is_not_null()
    if not numbered.any():
        return sessions
    starts, stops = sessions.offsets[:-1].copy(), sessions.offsets[1:]
    # With no name, a track is still the same in every service of its tracker.
    number = pl.format("{} {}", pl.col("tracker").fill_null(0) // 256, "track_number")
    known = pl.concat(b.describe(b.offsets[:-1], b.offsets[1:]) for b in sessions.batches())
    known = known.hstack(opening[["tracker", "track_number", "time_s"]])
    candidates = known.with_row_index().filter(numbered)
    candidates = candidates.select(
        "index", "time_s", name=pl.coalesce("icao24", "callsign", number)
    )
    time_s, x, y = (sessions.rows[name].to_numpy() for name in ("time_s", "x", "y"))

    leader = np.arange(len(sessions))
    latest: dict[str, int] = {}
    for later, began_s, name in candidates.sort("time_s", "index").iter_rows():
        earlier = latest.get(name)
        if earlier is not None and began_s - (ended_s := time_s[stops[earlier] - 1]) <= GAP_S:
            before = time_s[starts[earlier] : stops[earlier]].searchsorted(began_s, "right")
            here, there = starts[later], starts[earlier] + max(before - 1, 0)
            apart_m = np.hypot(x[here] - x[there], y[here] - y[there])
            if apart_m <= reachable_m(abs(began_s - time_s[there])):
                leader[later] = leader[earlier]
                starts[later] += time_s[here : stops[later]].searchsorted(ended_s, "right")
                if starts[later] == stops[later]:
                    continue
        latest[name] = later

    leaders = np.flatnonzero(leader == np.arange(len(sessions)))
    if len(leaders) == len(sessions):
        return sessions
    order = np.lexsort((time_s[stops - 1], leader))
    offsets, rows = rows_of(starts[order], stops[order])
    offsets = np.append(offsets[leader[order].searchsorted(leaders)], len(rows))
    del time_s, x, y
    return Sessions(_moved(sessions.rows, rows), offsets, sessions.names[leaders], sessions.labels)
