"""Which movements are beyond repair, and why."""

import polars as pl

from tmaflow.units import NM

_FEWEST_POINTS = 5
_MOST_JUMPS = 0.3
_LONGEST_GAP_S = 180.0  # long enough to hide most of a holding pattern or a whole base turn
_LEAST_REACH = 0.5  # of the range to which this kind of movement is usually tracked

NO_POSITION, TEST_TARGET = "no position", "simulated test target"
TOO_BRIEF = "stays on the ground, or is seen too briefly"
OUTSIDE = "never inside the radius"
PASSES = "passes without landing or taking off"
# Why a flight that uses the airport's runways is neither an arrival nor a departure.
VISITS = (
    "circuit that stays near the airport",
    "touch-and-go, without a landing",
    "low approach, without a landing",
)


def with_status(table: pl.DataFrame) -> pl.DataFrame:
    """Give each flight that is not a usable movement its `status` and `reason`."""
    # Simulated targets are noise among real ones, and the subject where all are simulated.
    simulated, other = pl.col("simulated").fill_null(False), pl.col("movement") == "other"
    test_target = simulated & ~simulated.all()
    reason = pl.when(test_target).then(pl.lit(TEST_TARGET)).when(other).then("reason")
    table = table.with_columns(
        reason=reason.otherwise(_rejection()), flew=pl.col("flew") & ~test_target
    )
    status = pl.when(other & ~pl.col("reason").is_in([NO_POSITION, TEST_TARGET])).then(
        pl.lit("other")
    )
    return table.with_columns(
        status=status.when(pl.col("reason").is_not_null()).then(pl.lit("rejected"))
    )


def _rejection() -> pl.Expr:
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
