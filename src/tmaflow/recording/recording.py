"""Every flight of a study, as rows. Its tracks are fetched when they are wanted."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway
from tmaflow.flights.finalise import Flights
from tmaflow.flights.movements import Movements, at_runway
from tmaflow.recording.parts import NewPart, Part, PartTracks
from tmaflow.recording.seams import Coverage
from tmaflow.window import Window


@dataclass(frozen=True, repr=False)
class Recording:
    """The flights of any number of stretches of time.

    Attributes:
        table: As in `Flights`, and the number of each one's `part`.
        usable: The table of `Movements`, for all that are. `events` is as there too.
        parts: By number. Saving a study tells its saved parts where they have moved.
        reports: As in `Flights`, and so are `notes`.
    """

    airport: Airport
    radius_m: float
    runways: tuple[Runway, ...]
    has_altitudes: bool
    table: pl.DataFrame
    usable: pl.DataFrame
    events: pl.DataFrame
    parts: dict[int, Part]
    coverage: Coverage
    reports: Counter[str]
    notes: Counter[str]

    @classmethod
    def of(cls, flights: Flights, coverage: Coverage, number: int = 0) -> Self:
        """Return the recording of one stretch, whose part has this `number`."""
        found, tracks = flights.movements, PartTracks.of(flights)
        area = found.airport, found.radius_m, found.runways, found.has_altitudes
        rows = flights.table.with_columns(part=number), found.table, found.events
        parts: dict[int, Part] = {number: NewPart(lambda: tracks)}
        return cls(*area, *rows, parts, coverage, flights.reports, flights.notes)

    def __add__(self, later: Self) -> Self:
        """Return both, with the runways and coverage of the `later`. They share no flight id."""

        def both(name: str, *order: str) -> pl.DataFrame:
            tables: list[pl.DataFrame] = [getattr(self, name), getattr(later, name)]
            return pl.concat(tables, how="diagonal_relaxed").sort(order, maintain_order=True)

        reports, notes = self.reports.copy(), self.notes + later.notes
        reports.update(later.reports)
        return replace(
            later,
            table=both("table", "start", "flight_id"),
            usable=both("usable", "start", "flight_id"),
            events=both("events", "start_s", "flight_id"),
            parts=self.parts | later.parts,
            reports=reports,
            notes=notes,
        )

    def only(self, flight_ids: pl.Series) -> Self:
        """Return the recording of these flights."""
        kept = pl.col("flight_id").is_in(flight_ids.implode())
        table, usable, events = (t.filter(kept) for t in (self.table, self.usable, self.events))
        parts = {number: self.parts[number] for number in table["part"].unique().sort()}
        return replace(self, table=table, usable=usable, events=events, parts=parts)

    def during(self, window: Window) -> Self:
        """Keep the movements that landed or took off in a window, and other flights seen in it.

        They are chosen whole, so that none is cut at either end of it.
        """
        used_runway = window.holds(pl.lit(at_runway(self.table)))
        overlaps = window.overlaps(pl.col("start"), pl.col("end"))
        chosen = pl.when(pl.col("status").is_null()).then(used_runway).otherwise(overlaps)
        kept = self.only(self.table.filter(chosen)["flight_id"])
        if kept.table.is_empty() or (len(self.usable) and kept.usable.is_empty()):
            raise window.refusal("usable arrival or departure", self.table)
        return kept

    def ids_of(self, part: int) -> pl.Series:
        """Return the ids of the flights of a part."""
        return self.table["flight_id"].filter(self.table["part"] == part)

    def with_tracks(self, flight_ids: pl.Series | None = None) -> Flights:
        """Return these flights, or all. The result's `table` lists just them."""
        kept = self if flight_ids is None else self.only(flight_ids)
        parts = [part.read(kept.ids_of(number)) for number, part in kept.parts.items()]
        ids = pl.concat([kept.usable["flight_id"], kept.table.drop_nulls("status")["flight_id"]])
        usable, reported, states, others = PartTracks.joined(parts, ids)
        area, tracks = (self.airport, self.radius_m, self.runways), usable.tracks
        movements = Movements(
            *area, kept.usable, tracks, reported, states, kept.events, self.has_altitudes
        )
        return Flights(kept.table.drop("part"), movements, others, self.reports, self.notes)

    def latest(self, movements: int) -> pl.Series:
        """Return the ids of the last so many movements, and of the other flights of their time."""
        if len(self.usable) <= movements:
            return self.table["flight_id"]
        return self.table.filter(pl.col("start") >= self.usable["start"][-movements])["flight_id"]

    def sample(self, movements: int, some: pl.Series | None = None) -> Flights:
        """Return all the tracks if there are only so many `movements`, or else a sample.

        That has the latest half as many, and `some` ids or else as many again from all the time.
        Its `table` still lists all.
        """
        if len(self.usable) <= movements:
            return self.with_tracks()
        if some is None:
            some = self.usable["flight_id"].sample(movements // 2, seed=0)
        ids = pl.concat([some, self.latest(movements // 2)])
        return replace(self.with_tracks(ids), table=self.table.drop("part"))
