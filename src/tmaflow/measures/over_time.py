"""Which runways and flows were in use when, and trends, by the airport's own hours and days."""

from datetime import timedelta
from typing import Literal, NamedTuple

import polars as pl

from tmaflow.airport.local_time import local_clock, local_text, utc_offset
from tmaflow.flows.modes import Modes
from tmaflow.measures.indicators import rates_by
from tmaflow.measures.lookup import looked_up

Period = Literal["hour", "day", "week", "month"]

_MOST_DAYS_BY_THE_HOUR = 7  # more hours than a week has do not fit across a chart
_MOST_IN_A_TREND = 62  # days, or else weeks
_CALENDAR = {"day": "1d", "week": "1w", "month": "1mo"}


class Use(NamedTuple):
    period: Period
    flows: pl.DataFrame
    runways: pl.DataFrame
    configurations: pl.DataFrame


def period_start(time: pl.Expr, zone: str, period: Period) -> pl.Expr:
    """Return when the local day, week from Monday, or month began, in UTC."""
    midnight = local_clock(time, zone).dt.truncate(_CALENDAR[period]).dt.cast_time_unit("ns")
    as_utc = midnight.dt.replace_time_zone("UTC")
    # Clocks may change at midnight itself, so the offset is that of the evening before.
    evening = as_utc - utc_offset(time, zone) - timedelta(hours=3)
    start = as_utc - utc_offset(evening, zone)
    return start + (midnight - local_clock(start, zone)).clip(timedelta())


def by_hour_of_day(flights: pl.DataFrame) -> pl.DataFrame:
    """Count flights by the local hour of the day, however many days there are."""
    keys = ["hour", "movement", "runway", "family", "flow"]
    return flights.group_by(keys).len("flights").sort(keys, nulls_last=True)


def use_over_time(flights: pl.DataFrame, hours: pl.DataFrame, modes: Modes, zone: str) -> Use:
    """Count flights in the local hour or day in which they landed or took off, if recorded."""
    period: Period = "day" if hours["date"].n_unique() > _MOST_DAYS_BY_THE_HOUR else "hour"
    flights, periods = _in_periods(flights, hours, zone, period)
    tables = (
        _counts(flights, periods.select("start"), "flow", "family"),
        _counts(flights, periods.select("start"), "runway"),
        _configurations(flights, periods.select("start"), modes),
    )
    local = local_text(pl.col("start"), zone).alias("local_start")
    return Use(period, *(table.with_columns(local) for table in tables))


def trends(flights: pl.DataFrame, hours: pl.DataFrame, zone: str) -> tuple[Period, pl.DataFrame]:
    """Return the period that suits the study's length, and the indicators in each such period."""
    hour = pl.col("hour_start")
    days = hours.select((hour.max() - hour.min()).dt.total_days()).item() or 0
    period: Period = "day"
    if days >= _MOST_IN_A_TREND:
        period = "week" if days // 7 < _MOST_IN_A_TREND else "month"
    flights, periods = _in_periods(flights, hours, zone, period)
    groups = "airport", "runway", "configuration", "family", "flow"
    rates, count = rates_by(flights, groups, "start"), pl.col("flights")
    rates = rates.insert_column(
        rates.get_column_index("flights") + 1,
        (count / count.sum().over("start", "by", "movement")).alias("share"),
    )
    local = local_text(pl.col("start"), zone).alias("local_start")
    periods = periods.select("start", local, "hours_recorded")
    return period, periods.join(rates, "start", maintain_order="left_right")


def _in_periods(
    flights: pl.DataFrame, hours: pl.DataFrame, zone: str, period: Period
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the flights, with their period's as `start`; and the periods that were recorded."""
    start = pl.col("hour_start")
    if period != "hour":  # the clock is read once a day
        days = hours.group_by("date").agg(start.min())
        hours = looked_up(
            hours, days.select("date", start=period_start(start, zone, period)), "date"
        )
    else:
        hours = hours.with_columns(start=start)
    periods = hours.group_by("start", maintain_order=True).len("hours_recorded")
    hours = hours.select("hour_start", "start", night_recorded=pl.col("night").any().over("start"))
    return looked_up(flights, hours, "hour_start"), periods


def _counts(flights: pl.DataFrame, periods: pl.DataFrame, *names: str) -> pl.DataFrame:
    keys = ["start", "movement", *names]
    return (
        periods.join(flights.select("movement", *names).unique(), how="cross")
        .join(flights.group_by(keys).len("flights"), keys, "left", nulls_equal=True)
        .with_columns(pl.col("flights").fill_null(0))
        .sort(keys, nulls_last=True)
    )


def _configurations(flights: pl.DataFrame, periods: pl.DataFrame, modes: Modes) -> pl.DataFrame:
    """Give each period the configuration under which most of its flights flew."""
    name, arriving = pl.col("configuration"), pl.col("movement") == "arrival"
    busiest = flights.group_by("start").agg(
        name.mode().min(), arrivals=arriving.sum(), departures=(~arriving).sum()
    )
    runways = modes.configurations.select(name, "arrival_runway", "departure_runway")
    return (
        periods.join(busiest, "start", "left", maintain_order="left")
        .join(runways, "configuration", "left", maintain_order="left")
        .select(
            *("start", "arrival_runway", "departure_runway", "configuration"),
            pl.col("arrivals", "departures").fill_null(0),
        )
    )
