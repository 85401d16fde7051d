"""The flights of one period. They are chosen whole, so that none is cut at either end of it."""

from dataclasses import replace

import numpy as np
import polars as pl

from tmaflow.flights.finalise import Flights
from tmaflow.flights.movements import Traffic, at_runway
from tmaflow.support.progress import tell
from tmaflow.window import Window


def during(recorded: Flights, window: Window) -> Flights:
    """Keep the movements that landed or took off in a window, and other flights seen in it."""
    usable, used_runway = (
        pl.col("status").is_null(),
        window.holds(pl.lit(at_runway(recorded.table))),
    )
    seen = window.overlaps(pl.col("start"), pl.col("end"))
    flights = recorded.table.filter(pl.when(usable).then(used_runway).otherwise(seen))
    kept = pl.col("flight_id").is_in(flights["flight_id"].implode())

    rows = np.flatnonzero(recorded.movements.table.select(kept).to_series())
    if flights.is_empty() or (len(recorded.movements) and not len(rows)):
        raise window.refusal("usable arrival or departure", recorded.table)
    movements = recorded.movements.take(rows)
    movements = replace(movements, events=movements.events.filter(kept))
    flight_ids, tracks = recorded.traffic
    rows = np.flatnonzero(flight_ids.to_frame().select(kept).to_series())
    tell(f"Taking the {len(flights):,} flights {window}, of {len(recorded.table):,}.")
    traffic = Traffic(flight_ids[rows], tracks.take(rows))
    return replace(recorded, table=flights, movements=movements, traffic=traffic)
