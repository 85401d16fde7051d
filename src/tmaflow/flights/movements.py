"""An airport's usable arrivals and departures, as every later part takes them."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway, courses_of
from tmaflow.support.arrays import Bools, Ints
from tmaflow.tracking.gate import HOLE_S
from tmaflow.tracks import Tracks

# A report is kept as a state of its flight if the last one kept is this old: about every 20 s.
LEAST_STEP_S = 19.0
# The columns of `Movements.table` that are measured on the whole leg, which is not kept.
LEG_FACTS = ("level_s", "level_from_top_s", "level_low_s", "entry_s", "entry_deg")


class FlightEvent(StrEnum):
    """What may happen to a flight on its way."""

    HOLD = "hold"
    GO_AROUND = "go_around"
    LOW_APPROACH = "low_approach"
    TOUCH_AND_GO = "touch_and_go"


@dataclass(frozen=True)
class Movements:
    """The airborne parts, inside the radius, of the usable arrivals and departures.

    All altitudes have had the flight's `pressure_correction_ft` added.

    Attributes:
        table: A row for each track, in order of `start`: `flight_id`, `icao24`, the attributes,
            `movement`, `runway` and its `direction` (null if unknown), `runway_time`, `start`,
            `end` and `LEG_FACTS`; and `flow` once flows are known.
        tracks: Repaired, and with no NaN.
        reported: The same points as they came, with spikes, and NaN for what was missing.
            None in a study that was loaded, since they are not saved.
        states: A point about every 20 s, with the velocity and turn that the tracker had then.
        events: Each `FlightEvent` of any flight, where a hold began or an approach was lowest:
            `flight_id`, `event`, `runway`, `start_s`, `end_s`, `x_m`, `y_m` and `altitude_m`.
        has_altitudes: Whether the input has any. If not, `tracks` are at the airport's level.
    """

    airport: Airport
    radius_m: float
    runways: tuple[Runway, ...]
    table: pl.DataFrame
    tracks: Tracks
    reported: Tracks | None
    states: Tracks
    events: pl.DataFrame
    has_altitudes: bool

    def __len__(self) -> int:
        return len(self.table)

    @property
    def arriving(self) -> Bools:
        """Which are arrivals."""
        return (self.table["movement"] == "arrival").to_numpy()

    @property
    def courses_deg(self) -> dict[str, float]:
        """The course of each of the airport's runway directions."""
        return courses_of(self.runways)

    def take(self, flights: Ints) -> "Movements":
        """Return these flights, in this order."""
        tracks, states = self.tracks.take(flights), self.states.take(flights)
        reported = self.reported and self.reported.take(flights)
        return replace(
            self, table=self.table[flights], tracks=tracks, reported=reported, states=states
        )

    def without_holds(self) -> Tracks:
        """Return the tracks with their laps cut out: a hold delays a flight on its way."""
        (offsets, time_s, _), rows = self.tracks, self.table.select("flight_id").with_row_index()
        holds = self.events.filter(event=FlightEvent.HOLD.value).join(rows, "flight_id")
        kept = np.ones(len(time_s), bool)
        for flight, start_s, end_s in holds.select("index", "start_s", "end_s").iter_rows():
            points = slice(offsets[flight], offsets[flight + 1])
            kept[points] &= (time_s[points] <= start_s) | (time_s[points] >= end_s)
        return self.tracks.only(kept) if len(holds) else self.tracks


class Traffic(NamedTuple):
    """Tracks, with the id of each one's flight. An altitude that is not known is NaN."""

    flight_id: pl.Series
    tracks: Tracks


def before_holes(tracks: Tracks) -> Bools:
    """Return which points a hole follows. Nothing is known of a flight until its next point."""
    before = np.diff(tracks.time_s, append=-np.inf) > HOLE_S
    before[tracks.offsets[1:][tracks.lengths > 0] - 1] = False
    return before


def at_runway(flights: pl.DataFrame) -> pl.Series:
    """Return when each of `flights` was at the runway or, if that is unknown, nearest to it."""
    nearest = pl.when(pl.col("movement") == "arrival").then("end").otherwise("start")
    return flights.select(pl.coalesce("runway_time", nearest)).to_series()
