"""The flights of one period. They are chosen whole, so that none is cut at either end of it."""

import numpy as np
import polars as pl

from tmaflow.flights.loading import Intake
from tmaflow.measures.tables import movement_time
from tmaflow.support.progress import tell
from tmaflow.window import Window


def during(intake: Intake, window: Window) -> Intake:
    """Keep the movements that landed or took off in a window, and other flights seen in it."""
    table = intake.movements.table
    if "runway_time" not in table:
        table = table.with_columns(runway_time=pl.lit(None, table["start"].dtype))
    rows = np.flatnonzero(table.select(window.holds(movement_time())).to_series())
    if not len(rows):
        raise window.refusal("usable arrival or departure", intake.flights)
    movements = intake.movements.take(rows)
    flights = intake.flights.filter(
        pl.when(pl.col("status").is_null())
        .then(pl.col("flight_id").is_in(movements.table["flight_id"].implode()))
        .otherwise(window.overlaps(pl.col("start"), pl.col("end")))
    )
    tell(f"Taking the {len(flights):,} flights {window}, of {len(intake.flights):,}.")
    return intake._replace(flights=flights, movements=movements)
