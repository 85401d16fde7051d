"""The measures of each flight."""

import numpy as np
import polars as pl

from tmaflow.flights.features import with_holes
from tmaflow.flights.movements import FlightEvent, Movements
from tmaflow.flows.results import Flows, Placed
from tmaflow.measures.offsets import against_corridors, offsets_from_lines
from tmaflow.reports import from_epoch
from tmaflow.sources.aircraft_types import with_aircraft_class
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.kernels import kernel
from tmaflow.tracks import Tracks, X, Y
from tmaflow.units import FT, NM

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


def measure_flights(
    movements: Movements, events: pl.DataFrame, flows: Flows | Placed
) -> pl.DataFrame:
    """Return the table of `movements` with every measure, given the shapes of their `flows`."""
    tracks = movements.tracks
    first, last = tracks.offsets[:-1], tracks.offsets[1:] - 1
    ends_nm = np.hypot(*tracks.state[[first, last], : Y + 1].T).T.astype(float) / NM
    inner_nm, outer_nm = np.where(movements.arriving, ends_nm[::-1], ends_nm)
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
        inner_nm=inner_nm,
        outer_nm=outer_nm,
        seen_share=flows.seen_share.astype(float).round(2),
    )
    table = _with_nearest_flow(table, tracks, flows)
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


def _with_nearest_flow(table: pl.DataFrame, tracks: Tracks, flows: Flows | Placed) -> pl.DataFrame:
    """Add each flight's own flow or, for an outlier, the nearest; and how far from it it flew.

    In a hole it may have been anywhere, so only what it was seen to do is told.
    """
    holed, outlier = pl.lit(pl.Series(with_holes(tracks))), table["flow"].is_null().to_numpy()
    offsets = offsets_from_lines(tracks, flows.shapes.centres, flows.nearest)
    corridors = against_corridors(tracks, flows.shapes, flows.nearest, outlier)
    return table.with_columns(
        pl.Series("nearest_flow", [*flows.names, None], pl.String).gather(flows.nearest),
        *offsets.select(pl.when(~holed).then(pl.all())),
        *corridors.with_columns(pl.when(~(holed & pl.col("in_corridor"))).then("in_corridor")),
    )
