"""Which airports an input serves, from a thin look at where its tracks begin and end."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tmaflow.airport import Airport, find_airport, known_airports, known_positions, on_sphere
from tmaflow.airport.runways import AIRFIELD_M
from tmaflow.reports import complete, identity
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.tracking.gate import TOP_SPEED_MS
from tmaflow.tracking.legs import GAP_S, SHORTEST_FLIGHT_M
from tmaflow.units import FT

_NEAR_M, _LOW_M = 15_000.0, 1200.0
_HIGHEST_AIRPORT_M, _LANDING_SPEED_MS = 4500.0, 105.0
# A track that ends in the air is more likely bound for an airline's airport than for a strip. So a
# strip's distance counts this many more times, and the height above it as a glide to it would.
_MINOR_DISTANCE, _MINOR_HEIGHT = 2, 20
# The ends within a circuit's height of the lowest tenth are an unlisted airport's, if most gather.
_LOWEST_SHARE, _CIRCUIT_HEIGHT_M, _GATHERED_SHARE = 0.1, 300, 0.6


def endpoints(reports: pl.DataFrame) -> pl.DataFrame:
    """Return each identity's first and last report in every few minutes and, if low, degree."""
    reports = complete(reports, "tracker", "onground").drop_nulls(["timestamp", "latitude"])
    rows = reports.filter(pl.col("latitude").is_finite(), pl.col("longitude").is_finite()).select(
        "latitude",
        "longitude",
        altitude_m=pl.when(~pl.col("onground").fill_null(False)).then(pl.col("altitude") * FT),
        time_s=pl.col("timestamp").dt.epoch("s"),
        identity=identity().hash(),
        named=identity().is_not_null(),
    )
    time_s, rows = pl.col("time_s"), rows.filter("named").drop("named")
    row = pl.int_range(pl.len(), dtype=pl.UInt32).alias("row")
    low = pl.col("altitude_m").fill_null(0) < _HIGHEST_AIRPORT_M
    cell = pl.when(low).then(pl.col("latitude", "longitude").floor()), time_s // int(GAP_S / 2)
    ends = rows.select("time_s", row, group=pl.struct("identity", *cell).hash())
    ends = ends.group_by("group").agg(
        first=pl.col("row").min_by(time_s), last=pl.col("row").max_by(time_s)
    )
    return rows[pl.concat([ends["first"], ends["last"]]).unique()]


def _tracks(rows: pl.DataFrame) -> tuple[Floats, Ints, Ints, Bools]:
    """Return each row's place, and each track's first and last row and whether it went anywhere."""
    places = on_sphere(rows["latitude"].to_numpy(), rows["longitude"].to_numpy())
    step_m, step_s = np.linalg.norm(np.diff(places, axis=0), axis=1), np.diff(rows["time_s"])
    # Positions on the ground are easily decoded a whole zone away, and are then another track.
    breaks = (step_s > GAP_S) | (step_m > TOP_SPEED_MS * step_s + _NEAR_M)
    firsts = np.flatnonzero(np.append(True, breaks | (np.diff(rows["identity"]) != 0)))
    extent = np.maximum.reduceat(places, firsts) - np.minimum.reduceat(places, firsts)
    flown = np.linalg.norm(extent, axis=1) > SHORTEST_FLIGHT_M
    return places, firsts, np.append(firsts[1:], len(rows)) - 1, flown


def track_ends(pieces: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Return both ends of each track that went somewhere, with the `speed_ms` next to them."""
    rows = pl.concat(pieces).sort("identity", "time_s", "latitude", "longitude")
    if len(rows):  # first without what went nowhere, so that a spike parts no track
        _, firsts, lasts, flown = _tracks(rows)
        rows = rows.filter(np.repeat(flown, lasts + 1 - firsts))
    if rows.is_empty():
        return rows.with_columns(speed_ms=0.0)
    places, firsts, lasts, flown = _tracks(rows)
    ends = np.concatenate([firsts[flown], lasts[flown]])
    beside, time_s = (
        np.concatenate([firsts[flown] + 1, lasts[flown] - 1]),
        rows["time_s"].to_numpy(),
    )
    apart_m = np.linalg.norm(places[ends] - places[beside], axis=1)
    return rows[ends].with_columns(
        speed_ms=apart_m / np.maximum(abs(time_s[ends] - time_s[beside]), 1)
    )


def airports_at(ends: pl.DataFrame, swapped: bool = False) -> list[tuple[Airport, int]]:
    """Return the airports at which tracks begin or end, and about how many do, busiest first."""
    from scipy.spatial import KDTree

    latitude, longitude = (ends[name].to_numpy() for name in ("latitude", "longitude"))
    if ends.is_empty() or (swapped and abs(longitude).max() > 90):
        return []
    places = on_sphere(longitude, latitude) if swapped else on_sphere(latitude, longitude)
    airports = known_airports()
    distance, near = KDTree(known_positions()).query(places, 4)
    elevation_m, minor = np.array([(a.elevation_m, not a.iata) for a in airports]).T
    height_m = np.nan_to_num(ends["altitude_m"].to_numpy()[:, None] - elevation_m[near])
    cost = distance + minor[near] * (
        _MINOR_DISTANCE * distance + _MINOR_HEIGHT * np.maximum(height_m, 0)
    )
    cost = np.where(height_m < _LOW_M, cost, np.inf)
    served = near[np.arange(len(ends)), cost.argmin(axis=1)][cost.min(axis=1) < _NEAR_M]
    found, counts = np.unique(served, return_counts=True)
    return [(airports[found[k]], int(counts[k])) for k in np.argsort(-counts, kind="stable")]


def lowest_ends(ends: pl.DataFrame) -> pl.DataFrame:
    """Return those within a circuit's height of the lowest. Overflights' play no part."""
    altitude_m = pl.col("altitude_m")
    ends = ends.filter(altitude_m < _HIGHEST_AIRPORT_M)
    return ends.filter(altitude_m < altitude_m.quantile(_LOWEST_SHARE) + _CIRCUIT_HEIGHT_M)


def unlisted_airport(ends: pl.DataFrame) -> Airport | None:
    """Return the spot, if there is one, where the lowest ends of tracks gather at landing speed."""
    if len(low := lowest_ends(ends)) < 3:
        return None
    places = on_sphere(low["latitude"].to_numpy(), low["longitude"].to_numpy())
    there = np.linalg.norm(places - np.median(places, axis=0), axis=1) < AIRFIELD_M
    if (
        there.mean() < _GATHERED_SHARE
        or np.median(low["speed_ms"].to_numpy()[there]) > _LANDING_SPEED_MS
    ):
        return None
    x, y, z = places[there].mean(axis=0)
    latitude, longitude = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
    return find_airport(f"{latitude:.2f},{longitude:.2f}")
