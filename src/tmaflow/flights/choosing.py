"""The flights of one period. They are chosen whole, so that none is cut at either end of it."""

from dataclasses import replace

import numpy as np
import polars as pl

from tmaflow.flights.finding import Traffic
from tmaflow.flights.loading import Intake
from tmaflow.flights.movements import at_runway
from tmaflow.support.progress import tell
from tmaflow.window import Window


def during(intake: Intake, window: Window) -> Intake:
    """Keep the movements that landed or took off in a window, and other flights seen in it."""
    usable, used_runway = (
        pl.col("status").is_null(),
        window.holds(pl.lit(at_runway(intake.flights))),
    )
    seen = window.overlaps(pl.col("start"), pl.col("end"))
    flights = intake.flights.filter(pl.when(usable).then(used_runway).otherwise(seen))
    kept = pl.col("flight_id").is_in(flights["flight_id"].implode())

    rows = np.flatnonzero(intake.movements.table.select(kept).to_series())
    if flights.is_empty() or (len(intake.movements) and not len(rows)):
        raise window.refusal("usable arrival or departure", intake.flights)
    movements = intake.movements.take(rows)
    movements = replace(movements, approaches=movements.approaches.filter(kept))
    flight_ids, tracks = intake.traffic
    rows = np.flatnonzero(flight_ids.to_frame().select(kept).to_series())
    tell(f"Taking the {len(flights):,} flights {window}, of {len(intake.flights):,}.")
    traffic = Traffic(flight_ids[rows], tracks.take(rows))
    return intake._replace(flights=flights, movements=movements, traffic=traffic)
