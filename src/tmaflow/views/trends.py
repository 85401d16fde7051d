"""The data of the charts of how a study's traffic goes from day to day, week or month."""

import polars as pl

from tmaflow.airport.geojson import Json
from tmaflow.analysis import Analysis
from tmaflow.flights.movements import at_runway
from tmaflow.views.tables import HANDFUL, usable, without_handfuls

_FEWEST_PERIODS = 3
_LEAST_DAYS = 0.75  # recorded: a count of less says nothing of a whole day
_MOST_LINES = 5
_KEYS = ["by", "name", "movement"]
_RATES = "share", "additional_s_mean", "continuous_low_share"


def trends(study: Analysis) -> Json | None:
    """Return the `starts` of a `study`'s periods, and `series` with a value or None for each."""
    table = without_handfuls(study.measures.trends.filter(pl.col("by") != "runway"))
    days = pl.col("hours_recorded") / 24
    periods = table.select("start", days=pl.when(days >= _LEAST_DAYS).then(days.clip(1)))
    periods = periods.unique().sort("start")
    if len(periods) < _FEWEST_PERIODS:
        return None

    def series(rows: pl.DataFrame, keys: list[str], **values: pl.Expr) -> list[Json]:
        every = rows.select(keys).unique().join(periods, how="cross")
        every = every.join(rows, [*keys, "start"], "left", nulls_equal=True).sort(*keys, "start")
        rounded = {name: value.round(4) for name, value in values.items()}
        return every.group_by(keys, maintain_order=True).agg(**rounded).to_dicts()

    def in_periods(rows: pl.DataFrame, time: str) -> pl.DataFrame:
        place = periods["start"].search_sorted(rows[time], "right").cast(int) - 1
        return rows.with_columns(periods["start"].gather(place.clip(0)))

    def a_day(count: str) -> pl.Expr:
        return pl.col(count).fill_null(0) / pl.col("days")

    rates = {name: pl.col(name) for name in _RATES} | {"share": pl.col("share").fill_null(0)}
    night = pl.when(pl.col("flights").is_null()).then(0).otherwise("night_flights") / pl.col("days")
    counts = {"flights": a_day("flights"), "night": night}
    found: Json = {
        "period": study.measures.trend_period,
        "starts": periods["start"].dt.epoch("s").to_list(),
        "series": series(table.drop_nulls("name"), _KEYS, **rates, **counts),
        "keeping": [],
        "passes": [],
    }
    if study.chart.procedures is not None:
        judged, airport = usable(study).drop_nulls("kept_track"), pl.lit(study.airport.code)
        judged = in_periods(judged.with_columns(time=at_runway(judged), airport=airport), "time")
        kept = pl.when(pl.len() >= HANDFUL).then(pl.col("kept_track").mean())
        for by in "airport", "family", "flow":
            shares = judged.group_by("start", "movement", name=by).agg(kept=kept, by=pl.lit(by))
            found["keeping"] += series(shares, _KEYS, kept=pl.col("kept"))
    if study.place_passes is not None:
        passes = in_periods(study.place_passes, "timestamp").group_by("place", "start").len()
        busiest = (
            study.place_passes["place"].value_counts().top_k(_MOST_LINES, by=["count", "place"])
        )
        found["passes"] = series(passes.join(busiest, "place"), ["place"], passes=a_day("len"))
    return found
