"""Reports cut down, piece by piece, to what a study of one airport needs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tmaflow.airport import EARTH_RADIUS_M, Airport
from tmaflow.flights.identity import GAP_S, IDENTITY_COLUMNS, identity
from tmaflow.reports import ATTRIBUTES, OPTIONAL, complete
from tmaflow.units import FT, FT_PER_MIN

STATE_COLUMNS = ("x", "y", "z", "vx", "vy", "vz")
LABEL_COLUMNS = tuple(dict.fromkeys([*IDENTITY_COLUMNS, *ATTRIBUTES, "simulated"]))

# Room for a hold that leaves the circle, and for the last report before it at 60 s.
MARGIN_M = 20_000.0


@dataclass(frozen=True)
class Points:
    """Reports in an airport's plane, at about 40 bytes each.

    `rows` has `label`, `time_s`, `STATE_COLUMNS`, `remote`, `coasted`, `track_begin` and
    `track_end`. A `label` is a row of `labels`, which holds the text that reports repeat.
    Of remote reports just enough are kept to tell when their flights began and ended.
    """

    rows: pl.DataFrame
    labels: pl.DataFrame
    counts: Counter[str]


def ceiling_m(airport: Airport, radius_m: float) -> float:
    """Return the altitude above which traffic is en route, whatever is beneath it."""
    return float(np.nan_to_num(airport.elevation_m)) + max(9000.0, 0.12 * radius_m)


def cut(reports: pl.DataFrame, airport: Airport, radius_m: float) -> Points:
    """Reduce one piece of the input."""
    reports = complete(reports, *OPTIONAL)
    named = pl.any_horizontal(pl.col(IDENTITY_COLUMNS).exclude("tracker").is_not_null())
    usable = reports.filter(named & pl.col("timestamp").is_not_null())
    present = [c for c in LABEL_COLUMNS if usable[c].null_count() < len(usable)] or ["flight_id"]
    placed = pl.col("latitude").is_finite() & pl.col("longitude").is_finite()
    too_high = (pl.col("altitude") * FT > ceiling_m(airport, radius_m)) & ~_flag("onground")
    near = placed & _within(airport, radius_m + MARGIN_M) & ~too_high.fill_null(False)
    rows = usable.select(
        *("latitude", "longitude", "altitude", "groundspeed", "track", "vertical_rate"),
        *(_flag(name) for name in ("onground", "coasted", "track_begin", "track_end")),
        label=pl.struct(present).hash(),
        time_s=pl.col("timestamp").dt.epoch("us") / 1e6,
        placed=placed.fill_null(False),
        remote=~near.fill_null(False),
    )
    labels = usable.select(LABEL_COLUMNS).with_columns(rows["label"])
    labels = labels.filter(pl.col("label").is_first_distinct())
    counts = Counter(
        {
            "without a time or an identity": len(reports) - len(usable),
            "without a position": int((~rows["placed"]).sum()),
            "far from the airport": int((rows["placed"] & rows["remote"]).sum()),
            "around the airport": int((~rows["remote"]).sum()),
        }
    )
    rows = pl.concat([rows.filter(~pl.col("remote")), _thin(rows.filter("remote"), "placed")])
    rows = _in_plane(rows, airport)
    numbers = pl.int_range(len(labels), dtype=pl.UInt32, eager=True)
    label = pl.col("label").replace_strict(labels["label"], numbers, return_dtype=pl.UInt32)
    # A copy made through a list lets go of the piece's own text buffers.
    own = pl.DataFrame(labels.drop("label").to_dict(as_series=False), labels.drop("label").schema)
    # Sorting also moves the columns into Polars' memory, which returns to the system when freed.
    return Points(rows.with_columns(label).sort("remote", "label"), own, counts)


def join(pieces: Sequence[Points]) -> Points:
    """Put pieces together. The result does not depend on how the input was cut or ordered."""
    listed = pl.concat([piece.labels for piece in pieces]).with_columns(identity())
    order = ["identity", *LABEL_COLUMNS]
    labels = listed.unique().sort(order).with_row_index("label")
    numbers = listed.join(labels, on=order, nulls_equal=True, maintain_order="left")["label"]
    firsts = np.cumsum([0] + [len(piece.labels) for piece in pieces])
    near, remote = [], []
    counts: Counter[str] = Counter()
    for piece, first in zip(pieces, firsts, strict=False):
        rows = piece.rows.with_columns(numbers.slice(int(first)).gather(piece.rows["label"]))
        edge = len(rows) - int(rows["remote"].sum())  # slices, unlike filters, copy nothing
        near.append(rows[:edge])
        remote.append(rows[edge:])
        counts.update(piece.counts)
    rows = pl.concat([*near, _thin(pl.concat(remote), pl.col("x").is_nan())])
    return Points(rows, labels.drop("label", "identity"), counts)


def _flag(name: str) -> pl.Expr:
    return pl.col(name).fill_null(False)


def _within(airport: Airport, distance_m: float) -> pl.Expr:
    """A cheap test, right to about a percent, that spares projecting the rest of the world."""
    north = (pl.col("latitude") - airport.latitude).radians()
    east = ((pl.col("longitude") - airport.longitude + 180) % 360 - 180).radians()
    east *= float(np.cos(np.radians(airport.latitude)))
    return north**2 + east**2 < (distance_m / EARTH_RADIUS_M) ** 2


def _thin(remote: pl.DataFrame, placed: str | pl.Expr) -> pl.DataFrame:
    """Keep a remote track's first and last report in each half of the gap that would end it."""
    time_s = pl.col("time_s")
    group = "label", (time_s // (GAP_S / 2)).cast(pl.Int64), placed
    outermost = (time_s == time_s.min().over(group)) | (time_s == time_s.max().over(group))
    return remote.filter(outermost | pl.col("track_begin") | pl.col("track_end"))


def _in_plane(rows: pl.DataFrame, airport: Airport) -> pl.DataFrame:
    latitude, longitude, altitude, speed, track, climb = rows[:, :6].to_numpy().T
    x, y = airport.to_plane(latitude, longitude)
    placed = np.isfinite(x) & np.isfinite(y)
    # On the ground, sources send zero, nothing, or the last flight's cruising level.
    z = np.where(rows["onground"].to_numpy(), np.nan, altitude * FT)
    position = np.where(placed, x, np.nan), np.where(placed, y, np.nan), z
    state = *position, *airport.to_velocity(longitude, speed, track), climb * FT_PER_MIN
    return rows.select(
        *("label", "time_s", "remote", "coasted", "track_begin", "track_end"),
        *(pl.Series(n, v.astype(np.float32)) for n, v in zip(STATE_COLUMNS, state, strict=True)),
    )
