"""A study's tables as they are shown: without any figure that rests on a handful of flights."""

import polars as pl
import polars.selectors as cs

from tmaflow.analysis import Analysis

HANDFUL = 10  # a mean, share or percentile of fewer flights says more about chance than the airport

_SPOKEN_OF = (
    *("movement", "runway", "direction", "configuration", "family", "flow", "procedure"),
    *("runway_time", "start", "end", "night", "holds", "go_arounds", "kept_track"),
)
# Each count of flights, and the figures that rest on it.
_RESTING = {
    "flights": "^(duration_s_|mean_offset_nm_|in_corridor_share)",
    "whole_flights": "^(distance_nm|level_s)_",
    "asma_flights": "^additional_s_",
    "low_flights": "^(continuous_low_share|level_low_s_mean)$",
    "top_flights": "^(continuous_share|level_from_top_s_mean)$",
}


def usable(study: Analysis) -> pl.DataFrame:
    """Return the rows of a `study`'s arrivals and departures, in a flow or not."""
    rows = study.flights.select("status", cs.by_name(_SPOKEN_OF, require_all=False))
    return rows.filter(pl.col("status").is_in(["in_flow", "outlier"]))


def indicator_table(study: Analysis) -> pl.DataFrame:
    """Return the indicators of a `study`."""
    return without_handfuls(study.measures.indicators)


def group_table(study: Analysis, level: str) -> pl.DataFrame:
    """Return a row for each flow or each family of a `study`, as `level` says."""
    measures = study.measures
    table = measures.flows if level == "flow" else measures.families
    counts = study.flights.group_by(level).agg(
        whole_flights=pl.col("distance_nm").count(),
        asma_flights=pl.col("additional_s").count(),
        low_flights=pl.col("continuous_low").count(),
        top_flights=pl.col("continuous").count(),
    )
    return without_handfuls(table.join(counts, level, "left", maintain_order="left"))


def without_handfuls(table: pl.DataFrame) -> pl.DataFrame:
    """Empty each figure of a `table` of indicators that rests on too few flights."""
    return table.with_columns(
        pl.when(pl.col(count) >= HANDFUL).then(cs.matches(figures))
        for count, figures in _RESTING.items()
        if count in table
    )
