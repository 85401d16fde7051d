"""When the recording ran. An hour with no flight is quiet only if one would have been seen."""

import polars as pl

from tmaflow.airport.local_time import (
    NIGHT_FROM_H,
    NIGHT_UNTIL_H,
    at_night,
    local_clock,
    utc_offset,
)

# No airport closes for the whole night, but many a receiver does.
_NIGHT_H = NIGHT_UNTIL_H + 24 - NIGHT_FROM_H
_BUSY_FLIGHTS = 8  # hours that usually have so many are empty by chance once in 3,000 times


def hour_start(time: pl.Expr, zone: str) -> pl.Expr:
    """Return when the local hour began, in UTC. In India that is at half past."""
    shift = utc_offset(time.min(), zone)
    return ((time + shift).dt.truncate("1h") - shift).dt.cast_time_unit("ns")


def recorded_hours(movements: pl.Series, others: pl.Series, zone: str) -> pl.DataFrame:
    """Return each `hour_start` that was recorded, with its `stretch` of the recording.

    It has its local `date` and `hour`, and whether that is at `night`. The recording is known by
    the times of its `movements`, and of the `others` between them.
    """
    others = others.filter(others.is_between(pl.lit(movements).min(), pl.lit(movements).max()))
    times, start = pl.concat([movements, others]).to_frame("time"), pl.col("hour_start")
    counts = times.group_by(hour_start=hour_start(pl.col("time"), zone)).len().sort(start)
    stretch = (start.diff().dt.total_hours() > _NIGHT_H).fill_null(False).cum_sum()
    clock = pl.col("clock")
    hours = (
        counts.group_by(stretch=stretch)
        .agg(first=start.min(), last=start.max())
        .select("stretch", hour_start=pl.datetime_ranges("first", "last", "1h"))
        .explode("hour_start")
        .cast({"hour_start": counts["hour_start"].dtype})
        .join(counts, "hour_start", "left")
        .with_columns(pl.col("len").fill_null(0), clock=local_clock(start, zone))
        .with_columns(
            date=clock.dt.date(), hour=clock.dt.hour().cast(int), night=at_night(start, zone)
        )
    )
    flights = pl.col("len")
    hours = hours.sort(start).with_columns(usual=flights.median().over("hour"))
    missed = pl.col("usual").sum().over((flights == 0).rle_id())
    return hours.filter((flights > 0) | (missed < _BUSY_FLIGHTS)).drop("len", "usual", "clock")


def recorded_days(hours: pl.DataFrame) -> float:
    """Return the days that these `hours` make, and at least 1.

    A few hours of a day count as that day: traffic is never scaled up to hours not recorded.
    """
    days = (hours.group_by("stretch").len()["len"] / 24).clip(1).sum()
    return float(max(min(days, hours["date"].n_unique()), 1))
