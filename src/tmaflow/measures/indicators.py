"""The rates that analysts publish, for the airport and by runway, family, flow and airline."""

from collections.abc import Sequence

import polars as pl

# A recording that shows only a few flights' tops shows those of the short flights, which are no
# sample of the rest.
_LEAST_SHARE_SEEN = 0.5


def _mean_if_seen(column: str) -> pl.Expr:
    value = pl.col(column)
    return pl.when(value.count() >= _LEAST_SHARE_SEEN * pl.len()).then(value.mean())


RATES = {
    "flights": pl.len(),
    "night_flights": pl.when(pl.col("night_recorded").any()).then(pl.col("night").sum()),
    "asma_flights": pl.col("additional_s").count(),
    "additional_s_mean": pl.col("additional_s").mean(),
    "top_flights": pl.col("continuous").count(),
    "continuous_share": _mean_if_seen("continuous"),
    "level_from_top_s_mean": _mean_if_seen("level_from_top_s"),
    "low_flights": pl.col("continuous_low").count(),
    "continuous_low_share": _mean_if_seen("continuous_low"),
    "level_low_s_mean": _mean_if_seen("level_low_s"),
}


def rates_by(flights: pl.DataFrame, groups: Sequence[str], *within: str) -> pl.DataFrame:
    """Return a row for each movement of each `name`, `by` each of these columns in turn.

    A null name holds the flights without one. The columns `within` part the flights first.
    """
    return pl.concat(
        pl.collect_all(
            flights.lazy()
            .group_by(*within, "movement", name=by)
            .agg(**RATES)
            .sort("movement", -pl.col("flights").cast(int), "name", *within, nulls_last=True)
            .select(*within, pl.lit(by).alias("by"), "name", "movement", *RATES)
            for by in groups
        )
    )
