"""A study of format 1, as one of today's. It saved tables, where format 2 saves rows."""

from dataclasses import replace

import polars as pl

from tmaflow.export.record import Record
from tmaflow.findings import Findings
from tmaflow.flights.holds import find_holds
from tmaflow.flights.screen import CAUSE, Cause
from tmaflow.flows.baseline import KnownFlows
from tmaflow.flows.mining import restore_flows
from tmaflow.measures import measure_tracks
from tmaflow.recording.recording import Recording
from tmaflow.recording.seams import Coverage
from tmaflow.reports import to_epoch

_LEVEL = "level_s", "level_from_top_s", "level_low_s"
# Measured on tracks that had not been rounded yet.
_AS_MEASURED = (
    "duration_s",
    "distance_nm",
    "spacing_s",
    "spacing_nm",
    "holds",
    "hold_s",
    "mean_offset_nm",
    "max_offset_nm",
    "height_offset_ft",
)


def as_format_2(record: Record) -> Record:
    """Return what a `Recording` needs. Its ends are closed, since no plots were kept."""
    about, tables = record
    measured, reason = tables["measures.flights"], pl.col("reason")
    first, last = (measured["entry_sector"].str.slice(k, 3).cast(int) for k in (0, 7))
    movements = tables["movements"].with_columns(
        *measured.select(pl.col(_LEVEL).cast(float)),
        entry_s=to_epoch(pl.col("runway_time")) - measured["transit_s"],
        entry_deg=(first + (last - first) % 360 / 2) % 360,  # only its sector was saved
    )
    # It has causes only as the words that begin each reason.
    cause = pl.coalesce(pl.when(reason.str.starts_with(c)).then(pl.lit(c, CAUSE)) for c in Cause)
    serves = pl.when(cause == Cause.SERVES).then(reason.str.strip_prefix(f"{Cause.SERVES} "))
    intake = tables["intake"].with_columns(cause=cause, serves=serves, part=0)
    coverage = {"spans": Coverage.closed(intake).spans, "open_ends_s": []}
    return Record(
        about | coverage | {"movement_columns": movements.columns},
        tables | {"intake": intake, "rows.flights": movements, "events": tables["approaches"]},
    )


def with_holds(recording: Recording) -> Recording:
    """Add the holds to the events."""
    movements = recording.with_tracks().movements
    holds = find_holds(movements.tracks, recording.airport.elevation_m)
    holds = holds.with_columns(movements.table["flight_id"][holds["track"]]).drop("track")
    return replace(recording, events=pl.concat([recording.events, holds], how="diagonal"))


def findings(record: Record, recording: Recording, known: KnownFlows) -> Findings:
    """Measure each flight again, in the flow that it had, and keep the figures that were saved."""
    tables, found = record.tables, recording.with_tracks()
    labels = tables["flights"].select("flight_id", "flow", "family", "outlier_score")
    table = found.movements.table.join(labels, "flight_id", "left", maintain_order="left")
    movements = replace(found.movements, table=table)
    flows = restore_flows(movements, known, tables["decision"])
    rows, saved = measure_tracks(movements, found.table, flows), tables["measures.flights"]
    figures = (saved[name].cast(rows.flights[name].dtype) for name in _AS_MEASURED)
    return Findings.of(flows, rows._replace(flights=rows.flights.with_columns(*figures)))
