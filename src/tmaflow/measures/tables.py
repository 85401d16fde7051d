"""Every measure of a study, as tables."""

from dataclasses import dataclass
from typing import Any

import polars as pl
import polars.selectors as cs

from tmaflow.airport.local_time import at_night, time_zone
from tmaflow.flights.movements import Movements, at_runway
from tmaflow.flows.modes import Modes, modes_of
from tmaflow.flows.results import Flows
from tmaflow.measures.asma import (
    Reference,
    asma_groups,
    asma_summary,
    with_additional_time,
    with_transits,
)
from tmaflow.measures.explanations import explain
from tmaflow.measures.flows import (
    airlines_of,
    corridor_widths,
    count_users,
    measure_families,
    measure_flows,
)
from tmaflow.measures.indicators import indicators
from tmaflow.measures.over_time import Period, by_hour_of_day, hour_start, use_over_time
from tmaflow.measures.rows import Rows, measure_tracks
from tmaflow.measures.runway_capacity import runway_users, spacing_by_wake, throughput

_FLIGHT_COLUMNS = (
    *("flight_id", "aircraft_class", "night", "duration_s", "distance_nm"),
    *("entry_sector", "transit_s", "reference_s", "additional_s"),
    *("level_s", "level_from_top_s", "level_low_s", "continuous", "continuous_low"),
    *("spacing_s", "spacing_nm", "holds", "hold_s", "go_arounds", "nearest_flow", "nearest_family"),
    *("mean_offset_nm", "max_offset_nm", "height_offset_ft", "explanation"),
)
_SHARE_DIGITS = 6  # so many that a page which rounds them again gets what the counts would give


@dataclass(frozen=True, repr=False)
class Measures:
    """The tables of a study. docs/reference/outputs.md defines each column."""

    flights: pl.DataFrame  # row for row with `Rows.flights`
    flows: pl.DataFrame
    families: pl.DataFrame
    corridors: pl.DataFrame
    users: pl.DataFrame
    events: pl.DataFrame
    outliers: pl.DataFrame
    indicators: pl.DataFrame
    asma: pl.DataFrame
    spacing: pl.DataFrame
    throughput: pl.DataFrame
    hours: pl.DataFrame
    flow_use: pl.DataFrame
    runway_use: pl.DataFrame
    configurations: pl.DataFrame
    period: Period  # of the last three
    days: float  # that were recorded, and at least 1
    reference: Reference  # of additional time
    asma_summary: dict[str, Any]

    def tables(self) -> dict[str, pl.DataFrame]:
        """Return, by the stem of its file, each table but those of flights and of flows."""
        tables = {name: t for name, t in vars(self).items() if isinstance(t, pl.DataFrame)}
        return {name: t for name, t in tables.items() if name not in ("flights", "flows")}

    def __repr__(self) -> str:
        return f"Measures(flights, flows, {', '.join(self.tables())})"


def measure(
    movements: Movements,
    rejected: pl.DataFrame,
    flows: Flows,
    zone: str,
    earlier: Reference | None = None,
) -> Measures:
    """Measure one stretch of time and sum it up."""
    listed = rejected.with_columns(status=pl.lit("rejected"))
    rows = measure_tracks(movements, listed, flows)
    return summarise(rows, modes_of(rows.flights, movements.courses_deg), movements, flows, earlier)


def summarise(
    rows: Rows, modes: Modes, movements: Movements, flows: Flows, earlier: Reference | None = None
) -> Measures:
    """Return the tables of `rows`, which are a whole study's or a period's, as are the `modes`.

    `movements`, with their `flows`, may be a sample: they give shapes, and never counts. Additional
    time is over the `earlier` reference if that holds any, or else over that of the last year here.
    """
    zone, users = time_zone(movements.airport), runway_users(rows.flights, rows.others)
    families = rows.flights.select("flow", "family").drop_nulls().unique("flow", keep="last")
    flights = _with_labels(rows.flights.with_columns(modes.of_flight), families, zone)
    flights = with_transits(flights)
    reference = earlier if earlier and len(earlier.groups) else Reference.of(flights)
    flights = with_additional_time(flights, reference)
    groups = asma_groups(flights, reference)

    corridors = corridor_widths(flights, flows.names, flows.centres, flows.widths_m)
    outliers, use = explain(flights), use_over_time(flights, zone)
    explained = flights.join(
        outliers.select("flight_id", "explanation"), "flight_id", "left", maintain_order="left"
    )
    nearest = flights.select("flight_id", "nearest_flow", "nearest_family")
    tables = {
        "flights": explained.select(_FLIGHT_COLUMNS),
        "flows": measure_flows(flights, corridors),
        "families": measure_families(flights),
        "corridors": corridors,
        "users": count_users(flights, "flow").join(families, "flow", maintain_order="left"),
        "events": rows.events.join(nearest, "flight_id", "left", maintain_order="left"),
        "outliers": outliers,
        "indicators": indicators(flights, movements.airport.code),
        "asma": groups,
        "spacing": spacing_by_wake(flights),
        "throughput": throughput(users, movements.runways, zone),
        "hours": by_hour_of_day(flights, zone),
        "flow_use": use.flows,
        "runway_use": use.runways,
        "configurations": use.configurations,
    }
    return Measures(
        **{name: _rounded(table) for name, table in tables.items()},
        period=use.period,
        days=use.days,
        reference=reference,
        asma_summary=asma_summary(groups, reference, fixed=reference is earlier),
    )


def _with_labels(flights: pl.DataFrame, families: pl.DataFrame, zone: str) -> pl.DataFrame:
    """Add what flights are grouped by."""
    time = pl.lit(at_runway(flights))
    nearest = families.select(pl.all().name.prefix("nearest_"))
    return flights.join(nearest, "nearest_flow", "left", maintain_order="left").with_columns(
        airlines_of(flights["callsign"]),
        time=time,
        hour_start=hour_start(time, zone),
        night=at_night(time, zone),
    )


def _rounded(table: pl.DataFrame) -> pl.DataFrame:
    """Keep the digits that mean something, by the unit in each column's name."""
    means = cs.matches("_(s_mean|per_hour)$") & cs.float()
    return table.with_columns(
        (cs.matches("_(s|ft)(_|$)") - means).round().cast(pl.Int64, strict=False),
        means.round(1),
        cs.matches("_nm(_|$)").round(2),
        cs.ends_with("share").round(_SHARE_DIGITS),
    )
