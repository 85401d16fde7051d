"""The tracks of a study, in parts: one for each stretch of time, wherever it is kept."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
import polars as pl

from tmaflow.flights.finalise import Flights
from tmaflow.flights.movements import Traffic
from tmaflow.tracks import Tracks, concatenate


class PartTracks(NamedTuple):
    """`usable` are movements, whose `reported` points and `states` are as in `Movements`."""

    usable: Traffic
    reported: Tracks | None
    states: Tracks
    others: Traffic

    @classmethod
    def of(cls, flights: Flights) -> Self:
        """Return the tracks of these `flights`."""
        movements = flights.movements
        usable = Traffic(movements.table["flight_id"], movements.tracks)
        return cls(usable, movements.reported, movements.states, flights.traffic)

    @classmethod
    def joined(cls, parts: Sequence[Self], flight_ids: pl.Series) -> Self:
        """Return the tracks of these flights, in their order. Nothing is copied needlessly."""

        def gathered(traffic: Iterable[Traffic]) -> Traffic:
            ids, tracks = zip(*traffic, strict=True)
            available = pl.concat(ids).to_frame("flight_id").with_row_index()
            wanted = flight_ids.to_frame("flight_id").join(
                available, "flight_id", maintain_order="left"
            )
            if len(ids) == 1 and wanted["flight_id"].equals(ids[0]):
                return Traffic(ids[0], tracks[0])
            return Traffic(wanted["flight_id"], concatenate([*tracks], wanted["index"].to_numpy()))

        def beside_usable(tracks: Iterable[Tracks]) -> Tracks:
            return gathered(map(Traffic, (part.usable.flight_id for part in parts), tracks)).tracks

        reported = [part.reported for part in parts if part.reported]
        return cls(
            gathered(part.usable for part in parts),
            beside_usable(reported) if len(reported) == len(parts) else None,
            beside_usable(part.states for part in parts),
            gathered(part.others for part in parts),
        )


class Part(Protocol):
    """The tracks of one stretch of time."""

    def read(self, flight_ids: pl.Series) -> PartTracks:
        """Return those of these flights, and no others."""


@dataclass(frozen=True)
class NewPart:
    """One that this run has tracked. It is in memory, or on a `Shelf`."""

    fetch: Callable[[], PartTracks]

    def read(self, flight_ids: pl.Series) -> PartTracks:
        return PartTracks.joined([self.fetch()], flight_ids)


def without_points(flights: int, columns: int) -> Tracks:
    """Return tracks of which nothing is known."""
    return Tracks(np.zeros(flights + 1, np.int64), np.empty(0), np.empty((0, columns), np.float32))
