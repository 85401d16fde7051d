"""Circuits, touch-and-goes and low approaches: at a small airfield, most of the traffic."""

import polars as pl

from tmaflow.analysis import Analysis
from tmaflow.flights.movements import FlightEvent
from tmaflow.flights.screen import Cause

_APPROACHES = FlightEvent.TOUCH_AND_GO, FlightEvent.LOW_APPROACH


def circuit_counts(study: Analysis) -> pl.DataFrame:
    """Count by `runway` the flights that flew a `circuit`, and every `touch_and_go` and
    `low_approach` of any flight. The busiest runway comes first."""
    circuits = study.recorded.table.filter(cause=Cause.CIRCUIT)
    approaches = study.measures.events.filter(pl.col("event").is_in(_APPROACHES))
    uses = [circuits.select("runway", event=pl.lit("circuit")), approaches["runway", "event"]]
    counts = {str(kind): (pl.col("event") == kind).sum() for kind in ("circuit", *_APPROACHES)}
    by_runway = pl.concat(uses).group_by("runway").agg(**counts)
    return by_runway.sort(pl.sum_horizontal(*counts), "runway", descending=[True, False])
