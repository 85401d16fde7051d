"""Plots: reports as numbers in an airport's plane, with the text that they repeat set apart."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.reports import IDENTITIES, MEASURED, OPTIONAL, SCHEMA, identity, to_epoch
from tmaflow.tracks import VX, VY, VZ, X, Y, Z
from tmaflow.units import FT, FT_PER_MIN

STATE_COLUMNS = ("x", "y", "z", "vx", "vy", "vz")
# The bits of a plot's `marks`.
GROUNDED, COASTED, TRACK_BEGIN, TRACK_END, HAS_ID = 1, 2, 4, 8, 16

_FLAGS = {
    "onground": GROUNDED,
    "coasted": COASTED,
    "track_begin": TRACK_BEGIN,
    "track_end": TRACK_END,
}
_OFF_EARTH_M = 1e8  # the plane is unbounded towards the antipode


class Label(NamedTuple):
    """All that a report says of who is flying."""

    flight_id: str | None = None
    tracker: int | None = None
    track_number: int | None = None
    icao24: str | None = None
    callsign: str | None = None
    typecode: str | None = None
    origin: str | None = None
    destination: str | None = None
    wake: str | None = None
    approach_category: str | None = None
    filed_runway: str | None = None
    sid: str | None = None
    star: str | None = None
    simulated: bool | None = None


LABELS = pl.Schema({name: (SCHEMA | OPTIONAL).get(name, pl.String) for name in Label._fields})


def flight_name(first_time: pl.Expr) -> pl.Expr:
    """Return the input's `flight_id`, or else the identity and the time of its first report."""
    made = pl.format("{}_{}", identity(), first_time.dt.strftime("%Y%m%dT%H%M%S"))
    return pl.coalesce("flight_id", made).alias("flight_id")


def labelled(reports: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the reports that have a time and an identity as numbers, and their labels.

    The numbers are `row`, `label`, `time_s`, `marks`, and what was measured, in the reports' units.
    """
    known = {name for name in reports.columns if reports[name].null_count() < len(reports)}
    texts = [name for name in LABELS if name in known]
    named = pl.any_horizontal(False, *(pl.col(n).is_not_null() for n in IDENTITIES if n in known))
    measured = {
        name: pl.col(name) if name in known else pl.lit(None, pl.Float64) for name in MEASURED
    }
    bits = [
        pl.col(n).fill_null(False).cast(pl.UInt8) * bit for n, bit in _FLAGS.items() if n in known
    ]
    if "flight_id" in known:
        bits.append(pl.col("flight_id").is_not_null().cast(pl.UInt8) * HAS_ID)
    # One query, since each costs a live feed half a millisecond.
    rows = (
        reports.lazy()
        .with_row_index("row")
        .filter(named, pl.col("timestamp").is_not_null())
        .select(
            "row",
            label=pl.struct(texts or "timestamp").hash(),
            time_s=to_epoch(pl.col("timestamp")),
            marks=pl.sum_horizontal(pl.lit(0, pl.UInt8), *bits).cast(pl.UInt8),
            **measured,
        )
        .collect(engine="in-memory")
    )
    hashes = rows["label"].unique().sort()
    label = hashes.search_sorted(rows["label"])
    example = np.zeros(len(hashes), np.int64)
    example[label.to_numpy()] = rows["row"].to_numpy()
    # A copy made through lists lets go of the reports' own text buffers.
    blank = [None] * len(example)
    labels = {n: reports[n][example].to_list() if n in known else blank for n in LABELS}
    return rows.with_columns(label=label), pl.DataFrame(labels, LABELS)


def in_plane(rows: pl.DataFrame, airport: Airport) -> pl.DataFrame:
    """Return `label`, `time_s`, `marks` and `STATE_COLUMNS`, which are NaN where unknown."""
    latitude, longitude, altitude, speed, track, climb = (rows[n].to_numpy() for n in MEASURED)
    state = np.full((len(STATE_COLUMNS), len(rows)), np.nan, np.float32)
    with np.errstate(invalid="ignore", over="ignore"):  # what is absurd, the tracker sets aside
        state[X], state[Y] = airport.to_plane(latitude, longitude)
        state[:Z, ~np.isfinite(state[X] + state[Y])] = np.nan
        state[:Z].clip(-_OFF_EARTH_M, _OFF_EARTH_M, out=state[:Z])
        state[Z], state[VZ] = altitude * FT, climb * FT_PER_MIN
        if rows["track"].null_count() < len(rows):
            state[VX], state[VY] = airport.to_velocity(longitude, speed, track)
    columns = map(pl.Series, STATE_COLUMNS, state)
    return pl.DataFrame([rows["label"], rows["time_s"], rows["marks"], *columns])
