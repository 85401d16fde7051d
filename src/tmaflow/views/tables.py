"""A study's tables as they are shown: without any figure that rests on a handful of flights."""

import polars as pl
import polars.selectors as cs

from tmaflow.analysis import Analysis

HANDFUL = 10  # a mean, share or percentile of fewer flights says more about chance than the airport

# Each count of flights, and the figures that rest on it.
_RESTING = {
    "flights": "^(duration_s|distance_nm|level_s|mean_offset_nm)_",
    "asma_flights": "^additional_s_",
    "low_flights": "^(continuous_low_share|level_low_s_mean)$",
    "top_flights": "^(continuous_share|level_from_top_s_mean)$",
}


def usable(study: Analysis) -> pl.DataFrame:
    """Return the rows of a `study`'s arrivals and departures, in a flow or not."""
    return study.flights.filter(pl.col("status").is_in(["in_flow", "outlier"]))


def indicator_table(study: Analysis) -> pl.DataFrame:
    """Return the indicators of a `study`."""
    return without_handfuls(study.measures.indicators)


def group_table(study: Analysis, level: str) -> pl.DataFrame:
    """Return a row for each flow or each family of a `study`, as `level` says."""
    measures = study.measures
    table = measures.flows if level == "flow" else measures.families
    counts = measures.indicators.filter(by=level).select(
        pl.col("name").alias(level), *_RESTING.keys() - table.columns
    )
    return without_handfuls(table.join(counts, level, "left", maintain_order="left"))


def without_handfuls(table: pl.DataFrame) -> pl.DataFrame:
    """Empty each figure of a `table` of indicators that rests on too few flights."""
    return table.with_columns(
        pl.when(pl.col(count) >= HANDFUL).then(cs.matches(figures))
        for count, figures in _RESTING.items()
    )
