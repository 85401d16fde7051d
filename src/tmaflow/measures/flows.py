"""The measures of each flow and each family of flows, and who uses them."""

from typing import Literal

import numpy as np
import polars as pl

from tmaflow.flows.names import runway_of
from tmaflow.measures.indicators import RATES
from tmaflow.measures.spread import spread
from tmaflow.sources.airlines import call_sign_key
from tmaflow.support.arrays import Floats
from tmaflow.support.geometry import along_m
from tmaflow.units import NM

Level = Literal["flow", "family"]

_SUMMARISED = ("duration_s", "distance_nm", "additional_s", "level_s", "mean_offset_nm")
_RATES = ("night_flights", "additional_s_mean", "continuous_share", "continuous_low_share")
_USER_COLUMNS = {"airline": "airlines", "type": "types", "city": "cities"}
_NAMED_USERS = 3


def airlines_of(callsigns: pl.Series) -> pl.Series:
    """Return the designator in each call sign. A registration, such as N123AB, has none."""
    distinct = callsigns.drop_nulls().unique()
    airlines = call_sign_key(distinct).str.extract("^([A-Z]{3}|[0-9][A-Z]|[A-Z]{2})[0-9]")
    return callsigns.replace_strict(distinct, airlines, default=None, return_dtype=pl.String).alias(
        "airline"
    )


def count_users(flights: pl.DataFrame, level: Level) -> pl.DataFrame:
    """Return each flow's or family's airlines, types and cities, of the flights that say."""
    city = pl.when(pl.col("movement") == "arrival").then("origin").otherwise("destination")
    values = {"airline": pl.col("airline"), "type": pl.col("typecode"), "city": city}
    counts = (
        flights.lazy()
        .group_by(level, value=value.cast(pl.String))
        .len("flights")
        .select(level, pl.lit(attribute).alias("attribute"), "value", "flights")
        for attribute, value in values.items()
    )
    return (
        pl.concat(counts)
        .collect()
        .drop_nulls()
        .with_columns(share=pl.col("flights") / pl.col("flights").sum().over(level, "attribute"))
        .sort(level, "attribute", "flights", "value", descending=[False, False, True, False])
    )


def corridor_widths(
    flights: pl.DataFrame, names: list[str], lines: Floats, widths_m: Floats
) -> pl.DataFrame:
    """Return the width of each flow's corridor, outwards from the runway along its centre line."""
    table = pl.DataFrame(
        {
            "flow": pl.Series(names, dtype=pl.String).gather(
                np.arange(len(names)).repeat(lines.shape[1])
            ),
            "along_nm": along_m(lines).ravel() / NM,
            "width_nm": widths_m.astype(float).ravel() / NM,
        }
    ).join(flights.select("flow", "family", "movement").unique(), "flow")
    along_nm, arriving = pl.col("along_nm"), pl.col("movement") == "arrival"
    from_runway_nm = (
        pl.when(arriving).then(along_nm.max().over("flow") - along_nm).otherwise(along_nm)
    )
    return table.select("flow", from_runway_nm.alias("from_runway_nm"), "width_nm", "family").sort(
        "flow", "from_runway_nm"
    )


def measure_flows(flights: pl.DataFrame, corridors: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each flow that has flights: arrivals first, and the busiest first."""
    width = pl.col("width_nm")
    widths = corridors.group_by("flow").agg(
        width_median_nm=width.median(), width_max_nm=width.max()
    )
    inside = pl.col("in_corridor").mean().alias("in_corridor_share")
    flows = _summed_up(flights, "flow", pl.col("family").first())
    flows = flows.join(flights.group_by("flow").agg(inside), "flow", "left", maintain_order="left")
    return flows.join(widths, "flow", "left", maintain_order="left")


def measure_families(flights: pl.DataFrame) -> pl.DataFrame:
    """Return the same for each family, with its number of flows."""
    return _summed_up(flights, "family", pl.col("flow").n_unique().alias("flows"))


def _summed_up(flights: pl.DataFrame, level: Level, other_level: pl.Expr) -> pl.DataFrame:
    table = (
        flights.lazy()
        .with_columns(movements=pl.len().over("movement"))
        .drop_nulls(level)
        .group_by(level)
        .agg(
            other_level,
            pl.col("movement").first(),
            "runway",
            pl.len().alias("flights"),
            (pl.len() / pl.col("movements").first()).alias("share"),
            *spread(*_SUMMARISED),
            additional_total_s=pl.when(pl.col("additional_s").count() > 0).then(
                pl.col("additional_s").sum()
            ),
            **{name: RATES[name] for name in _RATES},
        )
        .collect()
    )
    # A hold or a go-around often makes its flight an outlier, and belongs to the flow all the same.
    events = flights.group_by(pl.col(f"nearest_{level}").alias(level)).agg(
        held_flights=(pl.col("holds") > 0).sum(),
        hold_total_s=pl.col("hold_s").sum(),
        go_arounds=pl.when(pl.col("go_arounds").count() > 0).then(pl.col("go_arounds").sum()),
        nearby_outliers=pl.col(level).null_count(),
    )
    entry = pl.format("{} {}%", "value", (100 * pl.col("share")).round().cast(pl.Int64))
    users = count_users(flights, level).group_by(level)
    named = users.agg(
        entry.filter(pl.col("attribute") == attribute)
        .head(_NAMED_USERS)
        .str.join(", ")
        .replace("", None)
        .alias(column)
        for attribute, column in _USER_COLUMNS.items()
    )
    table = table.join(events, level, "left").join(named, level, "left")
    runways = pl.Series("runway", [runway_of(used) or None for used in table["runway"]], pl.String)
    return table.with_columns(runways).sort(
        "movement", "flights", level, descending=[False, True, False]
    )
