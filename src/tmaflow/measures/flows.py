"""The measures of each flow, and who uses it."""

import numpy as np
import polars as pl

from tmaflow.flows.names import runway_of
from tmaflow.sources.airlines import call_sign_key
from tmaflow.support.arrays import Floats
from tmaflow.units import NM

_SPREAD = {"p10": 0.1, "median": 0.5, "p90": 0.9}
_SUMMARISED = ("duration_s", "distance_nm", "additional_s", "level_s", "mean_offset_nm")
_USER_COLUMNS = {"airline": "airlines", "type": "types", "city": "cities"}
_NAMED_USERS = 3


def count_users(flights: pl.DataFrame) -> pl.DataFrame:
    """Return each flow's airlines, types and cities. Shares are of the flights that say."""
    members = flights.drop_nulls("flow")
    # A registration, such as N123AB or DABCD, names no airline.
    airline = call_sign_key(members["callsign"]).str.extract("^([A-Z]{3}|[0-9][A-Z]|[A-Z]{2})[0-9]")
    return (
        members.select(
            "flow",
            airline=airline,
            type="typecode",
            city=pl.when(pl.col("movement") == "arrival").then("origin").otherwise("destination"),
        )
        .cast(pl.String)
        .unpivot(index="flow", variable_name="attribute")
        .drop_nulls()
        .group_by("flow", "attribute", "value")
        .len("flights")
        .with_columns(share=pl.col("flights") / pl.col("flights").sum().over("flow", "attribute"))
        .sort("flow", "attribute", "flights", "value", descending=[False, False, True, False])
    )


def corridor_widths(
    flights: pl.DataFrame, names: list[str], lines: Floats, widths_m: Floats
) -> pl.DataFrame:
    """Return the width of each flow's corridor, outwards from the runway along its centre line."""
    steps_m = np.linalg.norm(np.diff(lines[:, :, :2], axis=1, prepend=lines[:, :1, :2]), axis=2)
    table = pl.DataFrame(
        {
            "flow": pl.Series(names, dtype=pl.String).gather(
                np.arange(len(names)).repeat(lines.shape[1])
            ),
            "along_nm": steps_m.cumsum(axis=1, dtype=float).ravel() / NM,
            "width_nm": widths_m.astype(float).ravel() / NM,
        }
    ).join(flights.select("flow", "movement").unique(), "flow")
    along_nm, arriving = pl.col("along_nm"), pl.col("movement") == "arrival"
    from_runway_nm = (
        pl.when(arriving).then(along_nm.max().over("flow") - along_nm).otherwise(along_nm)
    )
    return table.select("flow", from_runway_nm.alias("from_runway_nm"), "width_nm").sort(
        "flow", "from_runway_nm"
    )


def measure_flows(
    flights: pl.DataFrame, users: pl.DataFrame, corridors: pl.DataFrame
) -> pl.DataFrame:
    """Return a row for each flow that has flights: arrivals first, and the busiest first."""
    flights = flights.with_columns(movements=pl.len().over("movement"))
    flows = (
        flights.drop_nulls("flow")
        .group_by("flow")
        .agg(
            pl.col("movement").first(),
            "runway",
            pl.len().alias("flights"),
            (pl.len() / pl.col("movements").first()).alias("share"),
            *(
                pl.col(measure).quantile(quantile, "linear").alias(f"{measure}_{name}")
                for measure in _SUMMARISED
                for name, quantile in _SPREAD.items()
            ),
            additional_total_s=pl.col("additional_s").sum(),
            held_flights=(pl.col("holds") > 0).sum(),
            hold_total_s=pl.col("hold_s").sum(),
            go_arounds=pl.when(pl.col("go_arounds").count() > 0).then(pl.col("go_arounds").sum()),
        )
    )
    outliers = (
        flights.filter(pl.col("flow").is_null())
        .group_by(flow="nearest_flow")
        .len("nearby_outliers")
    )
    width = pl.col("width_nm")
    widths = corridors.group_by("flow").agg(
        width_median_nm=width.median(), width_max_nm=width.max()
    )
    entry = pl.format("{} {}%", "value", (100 * pl.col("share")).round().cast(pl.Int64))
    named = users.group_by("flow").agg(
        entry.filter(pl.col("attribute") == attribute)
        .head(_NAMED_USERS)
        .str.join(", ")
        .replace("", None)
        .alias(column)
        for attribute, column in _USER_COLUMNS.items()
    )
    for more in (outliers, widths, named):
        flows = flows.join(more, "flow", "left")
    runways = pl.Series("runway", [runway_of(used) or None for used in flows["runway"]], pl.String)
    flows = flows.with_columns(runways, pl.col("nearby_outliers").fill_null(0))
    return flows.sort("movement", "flights", "flow", descending=[False, True, False])
