"""Which movements are beyond repair, and why."""

import polars as pl

from tmaflow.units import NM

_FEWEST_POINTS = 5
_MOST_JUMPS = 0.3
_LONGEST_GAP_S = 180.0  # long enough to hide most of a holding pattern or a whole base turn
_LEAST_REACH = 0.5  # of the range to which this kind of movement is usually tracked

TEST_TARGET = "simulated test target"


def rejection() -> pl.Expr:
    """Return the reason to reject each movement, or null. The cause comes before a colon."""
    points, jumps, gap_s = pl.col("good_points"), pl.col("jumps"), pl.col("longest_gap_s")
    interval_s = (pl.col("end_s") - pl.col("start_s") - gap_s) / points
    usual_reach_m = pl.col("reach_m").median().over("movement")
    return (
        pl.when(points < _FEWEST_POINTS)
        .then(pl.format("too few reports: {} in the radius", points.cast(pl.Int64)))
        .when(jumps > _MOST_JUMPS * (points + jumps))
        .then(pl.format("jumps beyond repair: {} false positions", jumps.cast(pl.Int64)))
        .when(gap_s > _LONGEST_GAP_S + 2 * interval_s)
        .then(pl.format("gap beyond repair: {} s without a position", gap_s.cast(pl.Int64)))
        .when((pl.col("altitudes") == 0) & (pl.col("altitudes").max() > 0))
        .then(pl.lit("no altitude"))
        .when(pl.col("reach_m") < _LEAST_REACH * usual_reach_m)
        .then(pl.format("seen only in part: within {} NM", (pl.col("reach_m") / NM).round(1)))
    )
