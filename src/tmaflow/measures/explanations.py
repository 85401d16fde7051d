"""Why each outlier is one, in words, from what was measured."""

from typing import NamedTuple

import polars as pl

from tmaflow.flows.paths import SEEN_WHOLE

_USUAL = 0.05, 0.95  # between these quantiles of its nearest flow, a value is not remarked on
# A go-around outranks all that it causes, and being seen in part is told last.
_GO_AROUND_SEVERITY, _OTHER_RUNWAY_SEVERITY, _PARTIAL_SEVERITY = 10.0, 2.0, 0.5
# The time held, and the distance outside the corridor, that count as a severity of 1.
_HOLD_UNIT_S, _OUTSIDE_UNIT_NM = 120.0, 2.0


class _Finding(NamedTuple):
    """A measure, the difference that is a severity of 1, and the words for either sign of it."""

    column: str
    unit: float
    rounding: float
    above: str | None
    below: str | None = None
    from_zero: bool = False  # the value is told as it is, not as a difference from the median


_FINDINGS = (
    _Finding(
        "height_offset_ft",
        1500,
        100,
        "too high: {amount} ft above {flow} on average",
        "too low: {amount} ft below {flow} on average",
        from_zero=True,
    ),
    _Finding(
        "whole_distance_nm",
        8,
        1,
        "flew {amount} NM further than is usual",
        "flew {amount} NM less than is usual",
    ),
    _Finding(
        "speed_kt", 30, 5, "{amount} kt faster than is usual", "{amount} kt slower than is usual"
    ),
    _Finding("level_minutes", 3, 1, "flew level for {amount} minutes", from_zero=True),
)


def explain(flights: pl.DataFrame) -> pl.DataFrame:
    """Return the flights that have no flow, most severe first, with an explanation of each."""
    # A part compares with no whole.
    whole_nm = pl.when(pl.col("seen_share") >= SEEN_WHOLE).then("distance_nm")
    used = pl.col("direction").filter(pl.col("flow").is_not_null()).drop_nulls()
    flights = flights.with_columns(
        flow_direction=used.mode().min().over("nearest_flow"),
        speed_kt=whole_nm / pl.col("duration_s") * 3600,
        level_minutes=pl.col("level_s") / 60,
        whole_distance_nm=whole_nm,
    )
    statistics = [
        pl.col(finding.column).quantile(quantile, "linear").alias(f"{finding.column}_{name}")
        for finding in _FINDINGS
        for name, quantile in (("low", _USUAL[0]), ("median", 0.5), ("high", _USUAL[1]))
    ]
    usual = flights.lazy().drop_nulls("flow").group_by("nearest_flow").agg(statistics).collect()
    outliers = flights.filter(pl.col("flow").is_null(), pl.col("outlier_score").is_not_null())
    outliers = outliers.join(usual, "nearest_flow", "left")

    clauses = pl.concat_list(*_events(), *map(_clause, _FINDINGS)).list.drop_nulls()
    severity, text = (pl.element().struct.field(name) for name in ("severity", "text"))
    words = clauses.list.eval(text.sort_by(severity, descending=True, maintain_order=True))
    nothing = pl.coalesce(
        pl.format(
            "kept close to {}, but fits its shape or profile poorly; no one measure stands out",
            "nearest_flow",
        ),
        pl.format("there is no flow of {}s to compare it with", "movement"),
    )
    return (
        outliers.select(
            *("flight_id", "callsign", "movement", "start", "nearest_flow", "nearest_family"),
            severity=clauses.list.eval(severity).list.sum().abs().round(1),
            explanation=words.list.join("; ").replace("", None).fill_null(nothing),
        )
        .sort("severity", "start", "flight_id", descending=[True, False, False])
        .with_row_index("rank", offset=1)
    )


def _amount(value: pl.Expr, rounding: float) -> pl.Expr:
    digits = ((value.abs() / rounding).round() * rounding).cast(pl.Int64, strict=False)
    return digits.cast(pl.String).str.replace(r"(\d)(\d{3})$", "$1,$2")


def _remark(when: pl.Expr, severity: pl.Expr, text: pl.Expr) -> pl.Expr:
    return pl.when(when).then(pl.struct(severity=severity.cast(pl.Float64), text=text))


def _events() -> list[pl.Expr]:
    count, hold_s = pl.col("go_arounds"), pl.col("hold_s")
    times = count.replace_strict({1: "", 2: " twice"}, default=pl.format(" {} times", count))
    minutes = _amount(pl.max_horizontal(hold_s / 60, 2), 1)
    runway = pl.format("used runway {}, not {}", "direction", "flow_direction")
    ends = (_amount(pl.col(end), 1) for end in ("inner_nm", "outer_nm"))
    share = _amount(100 * pl.col("seen_share"), 5)
    partly_seen = pl.format("only {}% of its way was seen, between {} and {} NM out", share, *ends)
    # It is measured from the corridor that the flight is drawn against, and not from the line.
    outside_nm = pl.col("outside_nm")
    left = pl.format("left {} by {} NM", "nearest_flow", _amount(outside_nm, 1))
    return [
        _remark(count > 0, count * _GO_AROUND_SEVERITY, pl.format("went around{}", times)),
        _remark(hold_s > 0, hold_s / _HOLD_UNIT_S, pl.format("held for {} minutes", minutes)),
        _remark(
            pl.col("direction") != pl.col("flow_direction"), pl.lit(_OTHER_RUNWAY_SEVERITY), runway
        ),
        _remark(outside_nm >= 1, outside_nm / _OUTSIDE_UNIT_NM, left),
        _remark(pl.col("seen_share") < SEEN_WHOLE, pl.lit(_PARTIAL_SEVERITY), partly_seen),
    ]


def _clause(finding: _Finding) -> pl.Expr:
    value = pl.col(finding.column)
    low, median, high = (pl.col(f"{finding.column}_{name}") for name in ("low", "median", "high"))
    severity = (value - median).abs() / finding.unit
    circled = pl.sum_horizontal("holds", "go_arounds") > 0  # after which this is no news
    text = (
        pl.when((value > high) & (value > 0))
        .then(pl.lit(finding.above, pl.String))
        .when((value < low) & ((value < 0) | (not finding.from_zero)))
        .then(pl.lit(finding.below, pl.String))
    )
    amount = _amount(value if finding.from_zero else value - median, finding.rounding)
    return _remark((severity >= 1) & ~circled & text.is_not_null(), severity, _filled(text, amount))


def _filled(text: pl.Expr, amount: pl.Expr) -> pl.Expr:
    text = text.str.replace("{amount}", amount.fill_null(""), literal=True)
    return text.str.replace("{flow}", pl.col("nearest_flow").fill_null(""), literal=True)
