"""A day against what is usual, in a few lines fit for a nightly mail."""

from datetime import datetime, timedelta
from typing import NamedTuple

import polars as pl

from tmaflow.airport.local_time import zone_named
from tmaflow.flights.movements import at_runway
from tmaflow.measures.places import FEWEST_FLIGHTS

_DAY = timedelta(days=1)
_MOST_DAYS, _FEWEST_DAYS = 28, 3  # that tell what is usual: whole weeks, of the same season
_NAMED = 3

_ARRIVING, _DELAY_S = pl.col("movement") == "arrival", pl.col("additional_s")
_FIGURES = {
    "Arrivals": _ARRIVING.sum(),
    "Departures": (~_ARRIVING).sum(),
    "Additional time, s an arrival": pl.when(_DELAY_S.count() >= FEWEST_FLIGHTS).then(
        _DELAY_S.mean()
    ),
    "Flights that held": (pl.col("holds") > 0).sum(),
    "Go-arounds": pl.when(pl.col("go_arounds").count() > 0).then(pl.col("go_arounds").sum()),
    "Outliers": (pl.col("status") == "outlier").sum(),
}


class Day(NamedTuple):
    """A day's traffic, beside that of the same hours on so many other `days`.

    Attributes:
        figures: Each `figure`, its `value`, and the other days' `median`, `least` and `most`.
        configurations: Each one's `share` of the day's flights, and its `usual` share.
        unusual: The `name` and `reason` of the outliers that are least like any flow.
    """

    start: datetime
    end: datetime
    days: int
    figures: pl.DataFrame
    configurations: pl.DataFrame
    unusual: pl.DataFrame

    def lines(self) -> list[str]:
        """Return it in words."""
        known = self.days >= _FEWEST_DAYS
        beside = f"beside the same hours of {self.days} other days"
        lines = [
            f"{self.start:%a %F %H:%M} to {self.end:%a %H:%M} local time, "
            f"{beside if known else 'with too few other days to tell what is usual'}:"
        ]
        for figure, value, median, least, most in self.figures.drop_nulls("value").iter_rows():
            line = f"  {figure}: {round(value):,}"
            if known and median is not None:
                line += f" (usually {round(median):,})"
                line += ", the most of all" * (value > most) + ", the least of all" * (
                    value < least
                )
            lines.append(line)
        lines += [
            f"  {name}: {share:.0%} of flights" + f" (usually {usual:.0%})" * known
            for name, share, usual in self.configurations.head(_NAMED).iter_rows()
        ]
        unusual = [f"  {name}: {reason}" for name, reason in self.unusual.iter_rows()]
        return lines + ["The most unusual flights:"] * bool(unusual) + unusual


def against_usual(flights: pl.DataFrame, start: datetime, end: datetime, zone: str) -> Day:
    """Set the movements from `start` to `end`, or in the last 24 hours of that, beside others.

    `flights` is a study's table of them. Days on which those hours have no movement are taken to
    be unrecorded, and the nearest of the rest tell what is usual.
    """
    start, day = max(start, end - _DAY), pl.col("day")
    flights = flights.filter(pl.col("movement") != "other")
    before_s = end.timestamp() - at_runway(flights).dt.epoch("us") / 1e6
    days_before, earlier_s = before_s // _DAY.total_seconds(), before_s % _DAY.total_seconds()
    flights = flights.with_columns(day=days_before).filter(
        earlier_s <= (end - start).total_seconds()
    )
    others = flights.select(day.unique()).filter(day != 0).sort(day.abs(), day).head(_MOST_DAYS)
    today, usual = flights.filter(day == 0), flights.join(others, "day")

    def by_day(some: pl.DataFrame) -> pl.DataFrame:
        table = some.group_by(day).agg(**_FIGURES).drop("day").cast(pl.Float64)
        return table.unpivot(variable_name="figure")

    def shares(some: pl.DataFrame, name: str) -> pl.DataFrame:
        counts = some.filter(pl.col("status") != "rejected").group_by("configuration").len(name)
        return counts.with_columns(pl.col(name) / pl.col(name).sum()).drop_nulls()

    value = pl.col("value")
    extent = {"median": value.median(), "least": value.min(), "most": value.max()}
    ranges = by_day(usual).group_by("figure").agg(**extent)
    figures = by_day(today).join(ranges, "figure", "left", maintain_order="left")
    used = shares(today, "share").join(shares(usual, "usual"), "configuration", "left")
    outliers = today.filter(status="outlier").drop_nulls("outlier_score")
    unusual = outliers.sort("go_arounds", "outlier_score", descending=True, nulls_last=True)
    return Day(
        start.astimezone(zone_named(zone)),
        end.astimezone(zone_named(zone)),
        len(others),
        figures.filter((value > 0) | (pl.col("most") > 0)),
        used.fill_null(0).sort(-pl.col("share"), "configuration"),
        unusual.head(_NAMED).select(name=pl.coalesce("callsign", "flight_id"), reason="reason"),
    )
