"""Which runways and flows were in use when, by the airport's own hours and days."""

from datetime import timedelta
from typing import Literal, NamedTuple

import polars as pl

from tmaflow.airport.local_time import local_hour, local_text
from tmaflow.runways.in_use import NOT_RECORDED

Period = Literal["hour", "day"]


_MOST_DAYS_BY_THE_HOUR = 7  # more hours than a week has do not fit across a chart
_LONGEST_DAY = timedelta(hours=25)  # when the clocks go back


class Use(NamedTuple):
    period: Period
    days: float
    flows: pl.DataFrame
    runways: pl.DataFrame
    configurations: pl.DataFrame


def hour_start(time: pl.Expr, zone: str) -> pl.Expr:
    """Return when the local hour began, in UTC. In India that is at half past."""
    shift = time.min().dt.convert_time_zone(zone).dt.base_utc_offset()
    return ((time + shift).dt.truncate("1h") - shift).dt.cast_time_unit("ns")


def by_hour_of_day(flights: pl.DataFrame, zone: str) -> pl.DataFrame:
    """Count flights by the local hour of the day, however many days there are."""
    keys = ["movement", "runway", "family", "flow"]
    hour = local_hour(pl.col("time"), zone).alias("hour")
    return flights.group_by(hour, *keys).len("flights").sort("hour", *keys, nulls_last=True)


def use_over_time(flights: pl.DataFrame, zone: str) -> Use:
    """Count flights in the local hour or day in which they landed or took off."""
    hour = pl.col("hour_start")
    stretch = (hour.diff() > NOT_RECORDED).fill_null(False).cum_sum().alias("stretch")
    used = flights.select(hour.unique().sort())
    stretches = used.group_by(stretch, maintain_order=True).agg(first=hour.min(), last=hour.max())
    hours = _hours_of(stretches)
    day = hour.dt.convert_time_zone(zone).dt.date()
    by_day = flights.select(day.n_unique()).item() > _MOST_DAYS_BY_THE_HOUR
    if by_day:  # a day's first hour is looked for, as some clocks skip midnight
        around = _hours_of(stretches.with_columns(pl.col("first") - _LONGEST_DAY)).unique()
        starts = around.with_columns(start=hour.min().over(day))
        hours = hours.join(starts, "hour_start", maintain_order="left")
    else:
        hours = hours.with_columns(start=hour)
    periods = hours.select(pl.col("start").unique(maintain_order=True))
    flights = flights.drop("start").join(hours, "hour_start")

    tables = (
        _counts(flights, periods, "flow", "family"),
        _counts(flights, periods, "runway"),
        _configurations(flights, periods),
    )
    # A few hours of a day count as that day: traffic is never scaled up to hours not recorded.
    length = (pl.col("last") - pl.col("first")).dt.total_hours() + 1
    days = stretches.select((length / 24).clip(1).sum().clip(1)).item()
    local = local_text(pl.col("start"), zone).alias("local_start")
    return Use("day" if by_day else "hour", days, *(t.with_columns(local) for t in tables))


def _hours_of(stretches: pl.DataFrame) -> pl.DataFrame:
    hours = pl.datetime_ranges("first", "last", "1h").explode().cast(stretches["last"].dtype)
    return stretches.select(hour_start=hours).drop_nulls()


def _counts(flights: pl.DataFrame, periods: pl.DataFrame, *names: str) -> pl.DataFrame:
    keys = ["start", "movement", *names]
    return (
        periods.join(flights.select("movement", *names).unique(), how="cross")
        .join(flights.group_by(keys).len("flights"), keys, "left", nulls_equal=True)
        .with_columns(pl.col("flights").fill_null(0))
        .sort(keys, nulls_last=True)
    )


def _configurations(flights: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    """Give each period the configuration under which most of its flights flew."""
    name, arriving = pl.col("configuration"), pl.col("movement") == "arrival"
    busiest = flights.group_by("start").agg(
        name.drop_nulls().mode().min(), arrivals=arriving.sum(), departures=(~arriving).sum()
    )
    return periods.join(busiest, "start", "left", maintain_order="left").select(
        "start",
        name.str.extract(r"ARR (\S+)").alias("arrival_runway"),
        name.str.extract(r"DEP (\S+)").alias("departure_runway"),
        name,
        pl.col("arrivals", "departures").fill_null(0),
    )
