"""The rates that analysts publish, for the airport and by runway, family, flow and airline."""

import polars as pl

# A recording that shows only a few flights' tops shows those of the short flights, which are no
# sample of the rest.
_LEAST_SHARE_SEEN = 0.5


def _mean_if_seen(column: str) -> pl.Expr:
    value = pl.col(column)
    return pl.when(value.count() >= _LEAST_SHARE_SEEN * pl.len()).then(value.mean())


RATES = {
    "flights": pl.len(),
    "night_flights": pl.col("night").sum(),
    "asma_flights": pl.col("additional_s").count(),
    "additional_s_mean": pl.col("additional_s").mean(),
    "top_flights": pl.col("continuous").count(),
    "continuous_share": _mean_if_seen("continuous"),
    "level_from_top_s_mean": _mean_if_seen("level_from_top_s"),
    "low_flights": pl.col("continuous_low").count(),
    "continuous_low_share": _mean_if_seen("continuous_low"),
    "level_low_s_mean": _mean_if_seen("level_low_s"),
}


def indicators(flights: pl.DataFrame, airport_code: str) -> pl.DataFrame:
    """Return a row for each movement of each `name`. A null name holds the flights without one."""
    flights = flights.with_columns(airport=pl.lit(airport_code))
    return pl.concat(
        flights.group_by("movement", name=by)
        .agg(**RATES)
        .sort("movement", "flights", "name", descending=[False, True, False], nulls_last=True)
        .select(pl.lit(by).alias("by"), "name", "movement", *RATES)
        for by in ("airport", "runway", "family", "flow", "airline")
    )
