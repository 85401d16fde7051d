"""Every measure of a study, as tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from tmaflow.airport.local_time import time_zone
from tmaflow.flights.movements import Movements, at_runway
from tmaflow.flows.modes import Modes
from tmaflow.flows.results import Flows
from tmaflow.measures.asma import (
    Reference,
    asma_groups,
    asma_summary,
    with_additional_time,
    with_transits,
)
from tmaflow.measures.crossings import find_crossings
from tmaflow.measures.explanations import explain
from tmaflow.measures.flows import (
    airlines_of,
    corridor_widths,
    count_users,
    measure_families,
    measure_flows,
)
from tmaflow.measures.indicators import rates_by
from tmaflow.measures.levels import level_places
from tmaflow.measures.lookup import looked_up
from tmaflow.measures.over_time import Period, by_hour_of_day, trends, use_over_time
from tmaflow.measures.places import in_degrees
from tmaflow.measures.recording import hour_start, recorded_days, recorded_hours
from tmaflow.measures.rows import Rows
from tmaflow.measures.runway_capacity import runway_users, spacing_by_wake, throughput

_FLIGHT_COLUMNS = (
    *("flight_id", "aircraft_class", "night", "duration_s", "distance_nm"),
    *("entry_sector", "transit_s", "reference_s", "additional_s"),
    *("level_s", "level_from_top_s", "level_low_s", "continuous", "continuous_low"),
    *("spacing_s", "spacing_nm", "holds", "hold_s", "go_arounds", "nearest_flow", "nearest_family"),
    *("mean_offset_nm", "max_offset_nm", "height_offset_ft", "explanation"),
    *("seen_share", "in_corridor"),
)
_SEGMENT_COLUMNS = (
    *("flight_id", "start", "duration_s", "altitude_ft", "latitude", "longitude"),
    *("movement", "family"),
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
    level_segments: pl.DataFrame
    level_places: pl.DataFrame
    crossings: pl.DataFrame
    trends: pl.DataFrame
    trend_period: Period
    days: float  # that were recorded, and at least 1
    reference: Reference  # of additional time
    asma_summary: dict[str, Any]
    hours_recorded: tuple[int, ...]  # how often each local hour of the day was

    def tables(self) -> dict[str, pl.DataFrame]:
        """Return, by the stem of its file, each table but those of flights and of flows."""
        tables = {name: t for name, t in vars(self).items() if isinstance(t, pl.DataFrame)}
        return {name: t for name, t in tables.items() if name not in ("flights", "flows")}

    def __repr__(self) -> str:
        return f"Measures(flights, flows, {', '.join(self.tables())})"


def summarise(
    rows: Rows, modes: Modes, movements: Movements, flows: Flows, earlier: Reference | None = None
) -> Measures:
    """Return the tables of `rows`, which are a whole study's or a period's, as are the `modes`.

    `movements`, with their `flows`, may be a sample: they give shapes, and never counts. Additional
    time is over the `earlier` reference if that holds any, or else over that of the last year here.
    """
    airport, zone = movements.airport, time_zone(movements.airport)
    hours = recorded_hours(at_runway(rows.flights), at_runway(rows.others), zone)
    families = rows.flights.select("flow", "family").drop_nulls().unique("flow", keep="last")
    flights = _with_labels(rows.flights.with_columns(modes.of_flight), families, hours, zone)
    flights = with_transits(flights).with_columns(airport=pl.lit(airport.code))
    fixed = earlier if earlier and len(earlier.groups) else None
    reference = fixed.completed(flights) if fixed else Reference.of(flights)
    flights = with_additional_time(flights, reference)
    groups = asma_groups(flights, reference)

    corridors = corridor_widths(flights, flows.names, flows.centres, flows.widths_m)
    outliers, use = explain(flights), use_over_time(flights, hours, modes, zone)
    trend_period, trend = trends(flights, hours, zone)
    explained = looked_up(flights, outliers.select("flight_id", "explanation"), "flight_id")
    nearest = flights.select("flight_id", "nearest_flow", "nearest_family")
    whose = flights.select("flight_id", "movement", family="nearest_family")
    levels = looked_up(rows.levels, whose, "flight_id")
    crossings, users = find_crossings(flights, movements), runway_users(rows.flights, rows.others)
    tables = {
        "flights": explained.select(_FLIGHT_COLUMNS),
        "flows": measure_flows(flights, corridors),
        "families": measure_families(flights),
        "corridors": corridors,
        "users": count_users(flights, "flow").join(families, "flow", maintain_order="left"),
        "events": looked_up(rows.events, nearest, "flight_id"),
        "outliers": outliers,
        "indicators": rates_by(flights, ("airport", "runway", "family", "flow", "airline")),
        "asma": groups,
        "spacing": spacing_by_wake(flights),
        "throughput": throughput(users, rows.events, movements.runways, zone),
        "hours": by_hour_of_day(flights),
        "flow_use": use.flows,
        "runway_use": use.runways,
        "configurations": use.configurations,
        "level_segments": in_degrees(levels, airport).select(_SEGMENT_COLUMNS),
        "level_places": level_places(levels, crossings, airport),
        "crossings": crossings.drop("x_m", "y_m"),
        "trends": trend,
    }
    return Measures(
        **{name: _rounded(table) for name, table in tables.items()},
        period=use.period,
        trend_period=trend_period,
        days=recorded_days(hours),
        hours_recorded=tuple(np.bincount(hours["hour"], minlength=24).tolist()),
        reference=reference,
        asma_summary=asma_summary(groups, reference, fixed=fixed is not None),
    )


def _with_labels(
    flights: pl.DataFrame, families: pl.DataFrame, hours: pl.DataFrame, zone: str
) -> pl.DataFrame:
    """Add what flights are grouped by."""
    time = pl.lit(at_runway(flights))
    nearest = families.select(pl.all().name.prefix("nearest_"))
    flights = looked_up(flights, nearest, "nearest_flow").with_columns(
        airlines_of(flights["callsign"]),
        time=time,
        hour_start=hour_start(time, zone),
        night_recorded=hours["night"].any(),
    )
    clock = hours.select("hour_start", "hour", "night")
    return looked_up(flights, clock, "hour_start")


def _rounded(table: pl.DataFrame) -> pl.DataFrame:
    """Keep the digits that mean something, by the unit in each column's name."""
    means = cs.matches("_(s_mean|per_hour)$") & cs.float()
    return table.with_columns(
        (cs.matches("_(s|ft)(_|$)") - means).round().cast(pl.Int64, strict=False),
        means.round(1),
        cs.matches("_nm(_|$)").round(2),
        cs.ends_with("share").round(_SHARE_DIGITS),
    )
