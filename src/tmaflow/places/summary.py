"""What a resident asks of a place: how many passes, when, and how low.

`hours_recorded` is how often each of the 24 local hours was. One that never was is not quiet.
"""

from collections.abc import Sequence

import polars as pl

from tmaflow.airport.local_time import NIGHT_FROM_H, NIGHT_UNTIL_H, local_hour
from tmaflow.places.shapes import Place

_FEWEST_FOR_A_TENTH = 10  # passes


def passes_by_hour(
    passes: pl.DataFrame, places: Sequence[Place], zone: str, hours_recorded: Sequence[int]
) -> pl.DataFrame:
    """Return each place's `passes` in each local `hour` of the day, in all and `per_day`."""
    names = pl.Series("place", [place.name for place in places], pl.String).to_frame()
    hours = pl.DataFrame({"hour": range(24), "recorded": hours_recorded})
    counts = passes.group_by("place", hour=local_hour(pl.col("timestamp"), zone)).len("passes")
    table = names.join(hours, how="cross", maintain_order="left_right")
    table = table.join(counts, ["place", "hour"], "left", maintain_order="left")
    count, recorded = (
        pl.coalesce("passes", pl.when(pl.col("recorded") > 0).then(0)),
        pl.col("recorded"),
    )
    return table.select("place", "hour", passes=count, per_day=count / recorded.clip(1))


def summarise_places(
    passes: pl.DataFrame, by_hour: pl.DataFrame, places: Sequence[Place], days: float
) -> pl.DataFrame:
    """Return a row for each place: its passes a day and a night, and their lowest altitudes."""
    night = ~pl.col("hour").is_between(NIGHT_UNTIL_H, NIGHT_FROM_H, "left")
    count, nightly = pl.col("passes"), pl.col("per_day").filter(night)
    counts = by_hour.group_by("place").agg(
        passes=count.sum(),
        passes_per_day=(count.sum() / days).round(2),
        night_passes=pl.when(nightly.count() > 0).then(count.filter(night).sum()),
        passes_per_night=pl.when(~nightly.has_nulls()).then(nightly.sum().round(2)),
    )
    lowest = pl.coalesce(n for n in ("lowest_ft", "altitude_ft") if n in passes)
    heights = passes.group_by("place").agg(
        with_height=lowest.count(),
        lowest_ft=lowest.min(),
        low_ft=pl.when(lowest.count() >= _FEWEST_FOR_A_TENTH).then(lowest.quantile(0.1)).cast(int),
        median_ft=lowest.median().round().cast(int),
    )
    table = pl.DataFrame([place[:2] for place in places], ["place", "kind"], orient="row")
    for figures in (counts, heights):
        table = table.join(figures, "place", "left", maintain_order="left")
    return table.with_columns(pl.col("with_height").fill_null(0))
