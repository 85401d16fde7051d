"""What `add` ends with, in a few lines fit for a nightly mail."""

from collections.abc import Collection

import polars as pl

from tmaflow.analysis import Analysis
from tmaflow.flights.movements import at_runway
from tmaflow.measures.usual import against_usual
from tmaflow.window import Window


def news(before: Analysis, after: Analysis) -> list[str]:
    """Return a few lines on what was added: how it compares with what is usual, and what is new."""
    added = after.recording.table.join(before.recording.table, "flight_id", "anti")
    times = at_runway(after.recording.usable.join(before.recording.usable, "flight_id", "anti"))
    airport = "Simulated traffic" if after.simulated else after.airport.code
    period = f" {Window.around(added)}" if len(added) else ""
    total = len(after.recording.table)
    lines = [f"{airport}: added {len(added):,} flights{period}. The study has {total:,}."]
    if len(times):
        start, end = times.sort()[[0, -1]]
        lines += against_usual(after.flights, start, end, after.time_zone).lines()
    periods = after.modes.periods.unique("configuration", keep="first", maintain_order=True)
    new: dict[str, Collection[str]] = {
        "flows": after.findings.known.names[len(before.findings.known.names) :],
        "runways": [r.name for r in after.recording.runways if r not in before.recording.runways],
        "configurations": periods.filter(pl.col("start").is_in(times.implode()))[
            "configuration"
        ].to_list(),
    }
    return lines + [f"New {kind}: {', '.join(names)}." for kind, names in new.items() if len(names)]
