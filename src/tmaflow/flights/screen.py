"""Why a flight is no usable movement: it is another kind of flight, or is beyond repair."""

from enum import StrEnum

import polars as pl

_FEWEST_POINTS = 5
_MOST_JUMPS = 0.3


class Cause(StrEnum):
    """Of an aircraft's legs that are no movements, the one latest in this order is listed."""

    NO_POSITION = "no position"
    OUTSIDE = "never inside the radius"
    TOO_BRIEF = "stays on the ground, or is seen too briefly"
    ABOVE = "stays above the terminal area"
    PASSES = "passes without landing or taking off"
    LOST = "seen too high to tell its airport"
    SERVES = "serves"
    LOW_APPROACH = "low approach, without a landing"
    TOUCH_AND_GO = "touch-and-go, without a landing"
    CIRCUIT = "circuit that stays near the airport"
    ALIAS = "same aircraft as another flight"
    TEST_TARGET = "simulated test target"
    FEW_REPORTS = "too few reports"
    JUMPS = "jumps beyond repair"
    NO_ALTITUDE = "no altitude"


CAUSE = pl.Enum(Cause)
# Those of a flight that uses the airport's runways, and is neither an arrival nor a departure.
VISITS = (Cause.LOW_APPROACH, Cause.TOUCH_AND_GO, Cause.CIRCUIT)


def first_cause(cases: dict[Cause, pl.Expr]) -> pl.Expr:
    """Return the first of these causes that holds, or null."""
    return pl.coalesce(pl.when(holds).then(pl.lit(why, CAUSE)) for why, holds in cases.items())


def cause_in_words() -> pl.Expr:
    """Return a flight's `cause`, with the airport that it `serves` but without any figure."""
    named = pl.when(pl.col("cause") == Cause.SERVES).then("serves")
    return pl.concat_str("cause", named, separator=" ", ignore_nulls=True).replace("", None)


def with_status(table: pl.DataFrame) -> pl.DataFrame:
    """Give each flight that is not a usable movement its `cause`, `status` and `reason`."""
    points, jumps, altitudes, cause = map(pl.col, ("good_points", "jumps", "altitudes", "cause"))
    # Simulated targets are noise among real ones, and the subject where all are simulated.
    simulated = pl.col("simulated").fill_null(False)
    test_target = {Cause.TEST_TARGET: simulated & ~simulated.all()}
    faults = {
        Cause.FEW_REPORTS: points < _FEWEST_POINTS,
        Cause.JUMPS: jumps > _MOST_JUMPS * (points + jumps),
        Cause.NO_ALTITUDE: (altitudes == 0) & (altitudes.max() > 0),
    }
    details = {
        Cause.ALIAS: pl.col("name"),
        Cause.FEW_REPORTS: pl.format("{} in the radius", points.cast(pl.Int64)),
        Cause.JUMPS: pl.format("{} false positions", jumps.cast(pl.Int64)),
    }
    detail = pl.coalesce(pl.when(cause == why).then(words) for why, words in details.items())
    is_other = (pl.col("movement") == "other") & ~cause.is_in([Cause.NO_POSITION, *test_target])
    table = table.with_columns(
        cause=pl.coalesce(first_cause(test_target), cause, first_cause(faults))
    )
    return table.with_columns(
        status=pl.when(is_other)
        .then(pl.lit("other"))
        .when(cause.is_not_null())
        .then(pl.lit("rejected")),
        reason=pl.coalesce(pl.format("{}: {}", cause, detail), cause_in_words()),
    )
