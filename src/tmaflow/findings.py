"""What a study finds in its recording, as facts that more days can be added to.

Flows are discovered in a sample. A day's flights are then only matched to them, until the study
has grown so much, or so many flights fit no flow, that they are worth discovering again.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from tmaflow.flights.finalise import Flights
from tmaflow.flights.movements import Movements
from tmaflow.flows.baseline import KnownFlows
from tmaflow.flows.mining import find_flows, match_flows
from tmaflow.flows.results import Flows, Placed
from tmaflow.measures import Rows, measure_tracks
from tmaflow.recording.recording import Recording
from tmaflow.settings import Settings

MOST_IN_MEMORY = (
    40_000  # movements whose tracks are in memory at once: a month at the largest airports
)
OF_EACH_FLOW, OF_EACH_CONFIGURATION = 1 / 200, 1 / 20  # shares of a sample, however old they are

_GROWTH = 1.15
# Outliers beyond their usual share that may be a new flow: so many deviations, and so many more.
_CHANCE_DEVIATIONS, _SMALLEST_FLOW = 3.0, 5


class Tally(NamedTuple):
    """How many movements a study has, and how many of them are in no flow."""

    flights: int
    outliers: int

    @classmethod
    def of(cls, rows: Rows) -> "Tally":
        return cls(len(rows.flights), rows.flights["flow"].null_count())


class Findings(NamedTuple):
    """`decision` is as in `Flows`, but by `flight_id`. `discovered` is as of the last discovery."""

    known: KnownFlows
    rows: Rows
    decision: pl.DataFrame
    discovered: Tally

    @classmethod
    def of(cls, flows: Flows, rows: Rows) -> "Findings":
        """Return the findings as of the discovery of these `flows`."""
        flight_ids = flows.flight_ids[flows.decision["flight"]]
        decision = flows.decision.drop("flight").insert_column(0, flight_ids)
        return cls(flows.known, rows, decision, Tally.of(rows))

    def labelled(self, movements: Movements, *columns: str) -> Movements:
        """Return `movements` with these `columns` of their rows, null for any that have none."""
        labels = self.rows.flights.select("flight_id", *columns)
        table = movements.table.join(labels, "flight_id", "left", maintain_order="left")
        return replace(movements, table=table)

    def last_of_each(self, group: str | pl.Series, count: float) -> pl.Series:
        """Return the ids of the last so many movements of each `group`."""
        age = pl.int_range(pl.len()).reverse().over("group")
        return self.rows.flights.select("flight_id", group=group).filter(age < count)["flight_id"]


def discover(
    recording: Recording,
    sample: Flights,
    settings: Settings,
    waypoints: pl.DataFrame | None,
    earlier: KnownFlows | None,
    own_method: Any = None,
) -> tuple[Findings, Flows]:
    """Find the flows of a `sample`, and measure every flight of the `recording` against them."""
    movements = sample.movements
    flows = find_flows(movements, settings, waypoints, earlier, own_method)
    if len(movements) == len(recording.usable):
        rows = measure_tracks(with_flows(movements, flows), sample.table, flows)
    else:
        rows = _matched(recording, list(recording.parts), flows.known, None)
    return Findings.of(flows, rows), flows


def extended(
    findings: Findings,
    recording: Recording,
    first_part: int,
    settings: Settings,
    waypoints: pl.DataFrame | None,
) -> Findings:
    """Return the `findings` of a `recording` whose parts are new from the `first_part` on."""
    old = findings.rows.only(recording.table.filter(pl.col("part") < first_part)["flight_id"])
    parts = [number for number in recording.parts if number >= first_part]
    findings = findings._replace(rows=_matched(recording, parts, findings.known, old))
    if settings.method != "auto" or settings.flows or not _worth_discovering(findings):
        return findings
    sample = recording.sample(
        MOST_IN_MEMORY, findings.last_of_each("flow", MOST_IN_MEMORY * OF_EACH_FLOW)
    )
    sample = replace(sample, movements=findings.labelled(sample.movements, "flow", "family"))
    return discover(recording, sample, settings, waypoints, findings.known)[0]


def _worth_discovering(findings: Findings) -> bool:
    then, now = findings.discovered, Tally.of(findings.rows)
    usual = max(now.flights - then.flights, 0) * then.outliers / max(then.flights, 1)
    excess = now.outliers - then.outliers - usual
    surprising = excess > _CHANCE_DEVIATIONS * math.sqrt(usual) + _SMALLEST_FLOW
    return surprising or now.flights > _GROWTH * then.flights


def _matched(
    recording: Recording,
    parts: list[int],
    known: KnownFlows,
    earlier: Rows | None,
) -> Rows:
    """Return the `earlier` rows, with those of the flights of these `parts`."""
    stretches = [earlier] if earlier else []
    for number in parts:
        found = recording.with_tracks(recording.ids_of(number))
        placed = match_flows(found.movements, known)
        before = stretches[-1] if stretches else None
        stretches.append(
            measure_tracks(with_flows(found.movements, placed), found.table, placed, before)
        )
    rows = Rows.joined(stretches)
    return rows._replace(
        flights=rows.flights.sort("start", "flight_id"),
        events=rows.events.sort("start", "flight_id"),
    )


def with_flows(movements: Movements, flows: Flows | Placed) -> Movements:
    """Return `movements` with each one's flow, family and outlier score."""
    return replace(movements, table=movements.table.with_columns(flows.columns()))
