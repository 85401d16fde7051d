"""Every measure of a study, as tables."""

from dataclasses import dataclass

import polars as pl
import polars.selectors as cs

from tmaflow.flights.tracks import Movements
from tmaflow.flows.mining import Flows
from tmaflow.measures.explanations import explain
from tmaflow.measures.flights import find_events, measure_flights
from tmaflow.measures.flows import corridor_widths, count_users, measure_flows
from tmaflow.measures.over_time import Period, use_over_time
from tmaflow.support.progress import step

_FLIGHT_COLUMNS = (
    *("flight_id", "aircraft_class", "duration_s", "distance_nm", "reference_s", "additional_s"),
    *("level_s", "holds", "hold_s", "go_arounds", "nearest_flow", "mean_offset_nm"),
    *("max_offset_nm", "height_offset_ft", "explanation"),
)


@dataclass(frozen=True)
class Measures:
    """docs/measures.md defines each column."""

    flights: pl.DataFrame  # row for row with the movements
    flows: pl.DataFrame
    corridors: pl.DataFrame
    users: pl.DataFrame
    events: pl.DataFrame
    outliers: pl.DataFrame
    period: Period  # of the next three
    flow_use: pl.DataFrame
    runway_use: pl.DataFrame
    configurations: pl.DataFrame

    def tables(self) -> dict[str, pl.DataFrame]:
        """Return, by the stem of its file, each table but those of flights and of flows."""
        return {n: t for n, t in vars(self).items() if n not in ("flights", "flows", "period")}


def measure(movements: Movements, flows: Flows) -> Measures:
    """Measure movements whose table has a `flow`, null for outliers."""
    step("Measuring flights")
    events = find_events(movements)
    flights = measure_flights(movements, events, flows.names, flows.centres)
    corridors = corridor_widths(flights, flows.names, flows.centres, flows.widths_m)
    users, outliers, use = count_users(flights), explain(flights), use_over_time(flights)
    explained = flights.join(
        outliers.select("flight_id", "explanation"), "flight_id", "left", maintain_order="left"
    )
    return Measures(
        flights=_rounded(explained.select(_FLIGHT_COLUMNS)),
        flows=_rounded(measure_flows(flights, users, corridors)),
        corridors=_rounded(corridors),
        users=_rounded(users),
        events=_rounded(events.drop("flight")),
        outliers=outliers,
        period=use.period,
        flow_use=use.flows,
        runway_use=use.runways,
        configurations=use.configurations,
    )


def _rounded(table: pl.DataFrame) -> pl.DataFrame:
    """Keep the digits that mean something, by the unit in each column's name."""
    return table.with_columns(
        cs.matches("_(s|ft)(_|$)").round().cast(pl.Int64, strict=False),
        cs.matches("_nm(_|$)").round(2),
        cs.matches("^share$").round(4),
    )
