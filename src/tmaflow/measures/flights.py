"""The measures of each flight."""

import numpy as np
import polars as pl

from tmaflow.flights.movements import FlightEvent, Movements
from tmaflow.flows.results import Flows
from tmaflow.measures.offsets import offsets_from_lines
from tmaflow.reports import from_epoch
from tmaflow.sources.aircraft_types import with_aircraft_class
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.kernels import kernel
from tmaflow.tracks import VX, VY, Tracks, X, Y, Z
from tmaflow.units import FT, NM

# A flight that lacks more is seen only in part. Final approach holds fewer surprises.
_MOST_UNSEEN_INNER_S, _MOST_UNSEEN_OUTER_S = 150.0, 75.0
_SHORTEST_STEP_S = 8.0  # over a shorter step, noise would add distance


def find_events(movements: Movements) -> pl.DataFrame:
    """Return each hold, and each approach without a landing, placed where it began.

    `flight` is a row of `movements`, or null for a flight that is none.
    """
    events, airport = movements.events, movements.airport
    rows = movements.table.select("flight_id", flight=pl.int_range(pl.len()))
    events = events.join(rows, "flight_id", "left", maintain_order="left")
    latitude, longitude = airport.to_degrees(events["x_m"].to_numpy(), events["y_m"].to_numpy())
    return events.select(
        *("flight", "flight_id", "event"),
        start=from_epoch(pl.col("start_s")),
        end=from_epoch(pl.col("end_s")),
        duration_s=pl.col("end_s") - pl.col("start_s"),
        latitude=pl.Series(latitude.round(5)),
        longitude=pl.Series(longitude.round(5)),
        altitude_ft=pl.col("altitude_m") / FT,
        runway="runway",
    ).sort("start", "flight_id")


def measure_flights(movements: Movements, events: pl.DataFrame, flows: Flows) -> pl.DataFrame:
    """Return the table of `movements` with every measure, given the flows' centre lines."""
    tracks = movements.tracks
    first, last = tracks.offsets[:-1], tracks.offsets[1:] - 1
    arriving = movements.arriving
    holds = events.filter(event=FlightEvent.HOLD.value).drop_nulls("flight")
    table = with_aircraft_class(movements.table).with_columns(
        continuous=pl.col("level_from_top_s") == 0,
        continuous_low=pl.col("level_low_s") == 0,
        aircraft_class=pl.concat_str(
            "wake", "approach_category", separator="/", ignore_nulls=True
        ).replace("", None),
        duration_s=tracks.time_s[last] - tracks.time_s[first],
        distance_nm=_flown_m(tracks.offsets, tracks.time_s, tracks.state) / NM,
        holds=np.bincount(holds["flight"], minlength=len(first)),
        hold_s=np.bincount(holds["flight"], holds["duration_s"], len(first)).astype(float),
    )
    table = _with_nearest_flow(table, tracks, flows)
    inner, outer = np.where(arriving, last, first), np.where(arriving, first, last)
    table = _with_extent(table, tracks.state[inner], tracks.state[outer])
    if not movements.has_altitudes:
        unknown = pl.col("^level_.*$", "^continuous.*$", "go_arounds", "height_offset_ft")
        table = table.with_columns(pl.when(False).then(unknown))
    return table


@kernel
def _flown_m(offsets: Ints, time_s: Floats, state: Floats) -> Floats:
    """Return the distance that each flight flew over the ground."""
    flown_m = np.empty(len(offsets) - 1)
    for flight in range(len(flown_m)):
        flown_m[flight], a, stop = 0.0, offsets[flight], offsets[flight + 1]
        for b in range(a + 1, stop):
            if time_s[b] - time_s[a] >= _SHORTEST_STEP_S or b == stop - 1:
                dx, dy = state[b, X] - state[a, X], state[b, Y] - state[a, Y]
                flown_m[flight] += np.sqrt(dx * dx + dy * dy)
                a = b
    return flown_m


def _with_nearest_flow(table: pl.DataFrame, tracks: Tracks, flows: Flows) -> pl.DataFrame:
    """Add each flight's own flow or, for an outlier, the nearest; and how far from it it flew."""
    flight = np.flatnonzero(flows.nearest >= 0)
    offsets = offsets_from_lines(tracks, flows.centres, flight, flows.nearest[flight])
    names = pl.Series("nearest_flow", flows.names, pl.String).gather(flows.nearest[flight])
    nearest = offsets.with_columns(names, flight=pl.Series(flight, dtype=pl.UInt32))
    table = table.with_row_index("flight").join(nearest, "flight", "left", maintain_order="left")
    used = pl.col("direction").filter(pl.col("flow").is_not_null()).drop_nulls()
    return table.drop("flight").with_columns(flow_direction=used.mode().min().over("nearest_flow"))


def _with_extent(table: pl.DataFrame, inner: Floats, outer: Floats) -> pl.DataFrame:
    """Add how near and how far each flight was seen, and whether its flow is seen much further.

    What it lacks is the time to go from its ends to its flow's usual ones, at the speed last seen.
    """
    ends = pl.DataFrame(
        {
            "inner_nm": np.hypot(inner[:, X], inner[:, Y]) / NM,
            "outer_nm": np.hypot(outer[:, X], outer[:, Y]) / NM,
            "inner_speed": np.hypot(inner[:, VX], inner[:, VY]),
            "outer_speed": np.hypot(outer[:, VX], outer[:, VY]),
            "past_airport": (inner[:, :Z] * inner[:, VX : VY + 1]).sum(axis=1),
        }
    ).cast(pl.Float64)

    def usual(value: pl.Expr) -> pl.Expr:
        return value.filter(pl.col("flow").is_not_null()).median().over("nearest_flow")

    outwards = pl.when(pl.col("movement") == "arrival").then(-1).otherwise(1)
    start_m = (outwards * pl.col("past_airport") / pl.col("inner_speed")).fill_nan(0)
    outer_m = pl.col("outer_nm") * NM
    # The rest of a roll is short, and would seem long at the speed of taxiing.
    inner_speed = pl.max_horizontal("inner_speed", usual(pl.col("inner_speed")))
    lacks = (
        (start_m - usual(start_m)) / inner_speed > _MOST_UNSEEN_INNER_S,
        (usual(outer_m) - outer_m) / pl.col("outer_speed") > _MOST_UNSEEN_OUTER_S,
    )
    return table.hstack(ends).with_columns(partial=pl.any_horizontal(lacks).fill_null(False))
