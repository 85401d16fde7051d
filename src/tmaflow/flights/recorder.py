"""The tracker's updates, held until their flights have ended."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.support.arrays import Ints, Records, joined
from tmaflow.tracking.plots import LABELS, Label
from tmaflow.tracking.updates import UPDATE, TrackUpdates
from tmaflow.tracks import rows_of

DESCRIPTION = Label._fields[Label._fields.index("icao24") :]
TAXIING, MOVING = 0, -1  # the `leg` of a row that is in none that was flown
_LONGEST_S = 86_400.0  # no more of one flight is held: a parked aircraft may never fall silent


class FinishedFlights(NamedTuple):
    """Flight i is `rows` from `offsets[i]` to `offsets[i + 1]`, in time order."""

    rows: Records  # of `UPDATE`
    offsets: Ints
    descriptions: pl.DataFrame

    def describe(self, starts: Ints, stops: Ints) -> pl.DataFrame:
        """Return, for each range of rows, the commonest value of each `DESCRIPTION` column."""
        description = self.rows["description"]
        bounds = np.unique(
            np.concatenate([starts, stops, np.flatnonzero(np.diff(description)) + 1])
        )
        offsets, run = rows_of(bounds.searchsorted(starts), bounds.searchsorted(stops))
        runs: pl.DataFrame = self.descriptions[description[bounds[run]]].with_columns(
            owner=np.repeat(np.arange(len(starts)), np.diff(offsets)), len=np.diff(bounds)[run]
        )

        def commonest(name: str) -> pl.Expr:
            votes = pl.when(pl.col(name).is_not_null()).then(
                pl.col("len").sum().over("owner", name)
            )
            return pl.col(name).sort_by(votes, name).last().over("owner")

        later = runs["owner"].diff() == 0
        changed = [n for n in DESCRIPTION if (runs[n].ne_missing(runs[n].shift()) & later).any()]
        runs = runs.with_columns(map(commonest, changed))
        return runs.select(pl.col(DESCRIPTION).gather(offsets[:-1]))


class Recorder:
    """Gives up a flight once it has not been seen flying for `wait_s`."""

    def __init__(self, wait_s: float) -> None:
        self._wait_s = wait_s
        self._rows = [np.zeros(0, UPDATE)]
        self._descriptions: list[Label] = []

    def add(self, updates: TrackUpdates) -> None:
        """Take the tracker's next batch, which is then the recorder's to change."""
        updates.rows["description"] += len(self._descriptions)
        self._rows.append(updates.rows)
        self._descriptions += updates.descriptions

    def take(self, clock_s: float) -> FinishedFlights:
        """Return the flights that had ended by a time of the tracker's clock, or at infinity all.

        What has been added since that time plays no part.
        """
        rows = joined(self._rows)
        past = int(rows["clock_s"].searchsorted(clock_s))
        self._merge_absorbed(rows[:past])
        descriptions = pl.DataFrame(self._descriptions, LABELS, orient="row")
        order, offsets = self._ended(rows[:past], descriptions["flight_id"], clock_s)
        waiting = rows["flight"] > 0
        waiting[order] = False
        rows, rest = rows.take(order), rows.compress(waiting)
        used, rest["description"] = np.unique(rest["description"], return_inverse=True)
        self._rows, self._descriptions = [rest], [self._descriptions[k] for k in used]

        leg = rows["leg"]
        flown = pl.Series(leg[rows["flown"]]).unique().to_numpy()
        leg[(leg != TAXIING) & ~np.isin(leg, flown, kind="table")] = MOVING
        return FinishedFlights(rows, offsets, descriptions)

    def _merge_absorbed(self, rows: Records) -> None:
        """A track that was known for another's only when its name came is that from the start."""
        absorbers = rows[np.flatnonzero(rows["absorbed_flight"])[::-1]]
        for name in "flight", "leg":
            same: dict[int, int] = {}
            for absorbed, into in absorbers[[f"absorbed_{name}", name]].tolist():
                if absorbed > 0 and into > 0:
                    same[absorbed] = same.get(into, into)
            if same:
                rows[name] = pl.Series(rows[name]).replace(same)

    def _ended(self, rows: Records, names: pl.Series, clock_s: float) -> tuple[Ints, Ints]:
        """Return the rows of the flights that have ended, and their offsets. The flights that
        bear one name, as those of one given id do, end together and are one."""
        at_s, columns = pl.col("clock_s"), ("flight", "clock_s", "description", "flying")
        table = pl.DataFrame({name: rows[name] for name in columns})
        flights = table.group_by("flight", maintain_order=True).agg(
            pl.col("description").first(),
            first_s=at_s.first(),
            heard_s=at_s.last(),
            flying_s=at_s.filter("flying").last(),
        )
        flights = flights.filter(pl.col("flight") > 0)
        flights = flights.with_columns(name=names.gather(flights["description"])).with_row_index()
        last_s = pl.coalesce(pl.col("flying_s").max(), pl.col("heard_s").max())
        over = (last_s < clock_s - self._wait_s) | (pl.col("first_s").min() < clock_s - _LONGEST_S)
        ended = flights.filter(over.over("name"))
        places = ended.select(pl.col("index").min().over("name").rank("dense")).to_series()
        number = table["flight"].to_numpy()
        place_of = np.zeros(number.max(initial=0) + 1, np.min_scalar_type(len(ended)))
        place_of[ended["flight"].to_numpy()] = places.to_numpy()
        place = place_of[number]  # 0 if it has not ended. Small integers sort in linear time
        stops = np.bincount(place, minlength=1).cumsum()
        return place.argsort(kind="stable")[stops[0] :], stops - stops[0]
