"""How many movements use each track, by aircraft type and period of the day."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tmaflow.airport.local_time import local_hour
from tmaflow.errors import InputError
from tmaflow.flights.movements import at_runway
from tmaflow.reports import MOVEMENTS
from tmaflow.support.progress import tell

_NAMES = {2: ("day", "night"), 3: ("day", "evening", "night")}


def periods_of_hours(periods: str | Sequence[int]) -> list[str]:
    """Return the period of each of the 24 hours, given the hours at which the `periods` begin."""
    try:
        given = periods.split(",") if isinstance(periods, str) else periods
        starts = [int(str(hour).strip().removesuffix(":00")) for hour in given]
    except (ValueError, TypeError):
        starts = []
    since_first = [(hour - starts[0]) % 24 for hour in starts]
    if not (starts and set(starts) <= {*range(25)} and (np.diff(since_first) > 0).all()):
        raise InputError(
            f"{periods!r} are not the hours at which periods begin. Give whole local hours in "
            "order, the day's first: 7,19,23 for Lden, 7,19,22 for CNEL, or 7,22 for DNL."
        )
    ends = zip(starts, starts[1:] + starts[:1], strict=True)
    names = _NAMES.get(len(starts)) or [f"{start:02}:00 to {end:02}:00" for start, end in ends]
    return [
        names[np.searchsorted(since_first, (h - starts[0]) % 24, "right") - 1] for h in range(24)
    ]


def count_operations(
    flights: pl.DataFrame,
    tracks: pl.DataFrame,
    periods: list[str],
    zone: str,
    hours_recorded: Sequence[int],
) -> pl.DataFrame:
    """Count every arrival and departure among `flights`, on one of the `tracks` or on none.

    An outlier goes on the track of its nearest flow from its own runway.
    """
    is_test_target = (
        pl.col("simulated") & (pl.col("status") == "rejected") & ~pl.col("simulated").all()
    )
    moved = flights.filter(pl.col("movement").is_in(MOVEMENTS), ~is_test_target)
    hour = local_hour(pl.lit(at_runway(moved)), zone)
    moved = moved.select(
        *("movement", "runway", "typecode"),
        flow=pl.coalesce("flow", "nearest_flow"),
        is_outlier=pl.col("status") == "outlier",
        period=hour.replace_strict(range(24), periods, return_dtype=pl.String),
        # An hour counts by how often it was recorded, so that lost nights are not quiet ones.
        weight=1 / hour.replace_strict(range(24), hours_recorded, return_dtype=pl.Int64).clip(1),
    )
    moved = moved.join(
        tracks.select("track", "flow", "runway"), ["flow", "runway"], "left", nulls_equal=True
    )
    unknown = dict.fromkeys(p for p, days in zip(periods, hours_recorded, strict=True) if not days)
    if unknown:
        tell(f"The average day is unknown for what was not wholly recorded: {', '.join(unknown)}.")
    keys = "track", "movement", "runway", "typecode", "period"
    counts = moved.group_by(keys).agg(
        movements=pl.len(), per_day=pl.col("weight").sum().round(4), outliers=pl.sum("is_outlier")
    )
    known = pl.when(~pl.col("period").is_in(list(unknown))).then("per_day")
    return counts.with_columns(known).sort(keys, nulls_last=True)
