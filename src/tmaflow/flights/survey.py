"""Which airports an input serves, from a thin look at where its tracks begin and end."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tmaflow.airport import Airport, known_airports, known_positions, on_sphere
from tmaflow.flights.identity import GAP_S, IDENTITY_COLUMNS, identity
from tmaflow.reports import complete
from tmaflow.units import FT

_NEAR_M, _LOW_M = 15_000.0, 1200.0
_TRAVELLED_M = 10_000.0


def glimpses(reports: pl.DataFrame) -> pl.DataFrame:
    """Return each identity's first and last report in every few minutes of one piece."""
    reports = complete(reports, "tracker", "onground").drop_nulls(["timestamp", "latitude"])
    rows = reports.filter(pl.col("latitude").is_finite(), pl.col("longitude").is_finite()).select(
        "latitude",
        "longitude",
        altitude_m=pl.when(~pl.col("onground").fill_null(False)).then(pl.col("altitude") * FT),
        time_s=pl.col("timestamp").dt.epoch("s"),
        identity=identity().hash(),
        named=pl.any_horizontal(pl.col(IDENTITY_COLUMNS).is_not_null()),
    )
    time_s, group = pl.col("time_s"), ("identity", pl.col("time_s") // int(GAP_S / 2))
    outermost = (time_s == time_s.min().over(group)) | (time_s == time_s.max().over(group))
    return rows.filter("named", outermost).drop("named")


def airports_in(pieces: Sequence[pl.DataFrame], swapped: bool = False) -> list[tuple[Airport, int]]:
    """Return the airports at which tracks begin or end, and about how many do, busiest first."""
    from scipy.spatial import KDTree

    rows = pl.concat(pieces).sort("identity", "time_s", "latitude", "longitude")
    latitude, longitude = (rows[name].to_numpy() for name in ("latitude", "longitude"))
    if rows.is_empty() or (swapped and abs(longitude).max() > 90):
        return []
    places = on_sphere(longitude, latitude) if swapped else on_sphere(latitude, longitude)
    new = (pl.col("identity") != pl.col("identity").shift()) | (pl.col("time_s").diff() > GAP_S)
    firsts = rows.select(new.fill_null(True).arg_true()).to_series().to_numpy().astype(int)
    lasts = np.append(firsts[1:], len(rows)) - 1
    extent = np.maximum.reduceat(places, firsts) - np.minimum.reduceat(places, firsts)
    flown = np.linalg.norm(extent, axis=1) > _TRAVELLED_M
    ends = np.concatenate([firsts[flown], lasts[flown]])

    airports = known_airports()
    distance, near = KDTree(known_positions()).query(places[ends], 4)
    elevation_m, minor = np.array([(a.elevation_m, not a.iata) for a in airports]).T
    height_m = np.nan_to_num(rows["altitude_m"].to_numpy()[ends, None] - elevation_m[near])
    # A track that ends in the air is more likely bound for an airline's airport than a strip.
    cost = distance + minor[near] * (2 * distance + 20 * np.maximum(height_m, 0))
    cost = np.where(height_m < _LOW_M, cost, np.inf)
    served = near[np.arange(len(ends)), cost.argmin(axis=1)][cost.min(axis=1) < _NEAR_M]
    found, counts = np.unique(served, return_counts=True)
    return [(airports[found[k]], int(counts[k])) for k in np.argsort(-counts, kind="stable")]
