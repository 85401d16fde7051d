"""Which runways and flows were in use when."""

from datetime import timedelta
from typing import Literal, NamedTuple

import polars as pl

Period = Literal["hour", "day"]

_MOST_DAYS_BY_THE_HOUR = 7
_NOT_RECORDED = timedelta(hours=12)  # a longer silence is a hole in the data, not a quiet night
_IN_USE = 0.2  # the share of a period's movements that puts a direction in its configuration


class Use(NamedTuple):
    period: Period
    flows: pl.DataFrame
    runways: pl.DataFrame
    configurations: pl.DataFrame


def use_over_time(flights: pl.DataFrame) -> Use:
    """Count flights in the hour or day, in UTC, in which they landed or took off."""
    at_runway = pl.when(pl.col("movement") == "arrival").then("end").otherwise("start")
    days = flights.select(at_runway.dt.date().n_unique()).item()
    period: Period = "hour" if days <= _MOST_DAYS_BY_THE_HOUR else "day"
    every = "1h" if period == "hour" else "1d"
    flights = flights.with_columns(start=at_runway.dt.truncate(every))

    start = pl.col("start")
    stretch = (start.diff() > _NOT_RECORDED).fill_null(False).cum_sum().alias("stretch")
    periods = (
        flights.select(start.unique().sort())
        .group_by(stretch, maintain_order=True)
        .agg(first=start.min(), last=start.max())
        .select(
            start=pl.datetime_ranges("first", "last", every).explode().cast(flights["start"].dtype)
        )
        .drop_nulls()
    )
    counts = (_counts(flights, periods, name) for name in ("flow", "runway"))
    return Use(period, next(counts), next(counts), _configurations(flights, periods))


def _counts(flights: pl.DataFrame, periods: pl.DataFrame, name: str) -> pl.DataFrame:
    keys = ["start", "movement", name]
    return (
        periods.join(flights.select("movement", name).unique(), how="cross")
        .join(flights.group_by(keys).len("flights"), keys, "left", nulls_equal=True)
        .with_columns(pl.col("flights").fill_null(0))
        .sort(keys, nulls_last=True)
    )


def _configurations(flights: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    table = periods
    for movement in ("arrival", "departure"):
        count = pl.col("len")
        used = pl.col("direction").filter(count >= _IN_USE * count.sum()).drop_nulls().sort()
        directions = (
            flights.filter(movement=movement)
            .group_by("start", "direction")
            .len()
            .group_by("start")
            .agg(
                used.str.join("+").replace("", None).alias(f"{movement}_runway"),
                count.sum().alias(f"{movement}s"),
            )
        )
        table = table.join(directions, "start", "left", maintain_order="left")
    parts = pl.format("ARR {}", "arrival_runway"), pl.format("DEP {}", "departure_runway")
    return table.select(
        *("start", "arrival_runway", "departure_runway"),
        pl.concat_str(parts, separator=" / ", ignore_nulls=True)
        .replace("", None)
        .alias("configuration"),
        pl.col("arrivals", "departures").fill_null(0),
    )
