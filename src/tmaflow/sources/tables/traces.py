"""The traces that readsb writes: one aircraft's day, as JSON rows of mixed types."""

import re
from typing import Annotated, Any, Literal

import msgspec
import polars as pl

from tmaflow.errors import InputError

TRACE_START = re.compile(rb'\{[^{]*"trace"\s*:')

_STALE, _NEW_LEG = (pl.col("flags") & bit != 0 for bit in (1, 2))
_DERIVED = {
    "onground": pl.when(pl.col("onground") | pl.col("altitude_ft").is_not_null()).then("onground"),
    "callsign": pl.col("callsign").forward_fill().over(_NEW_LEG.cum_sum()),
    "track_begin": _NEW_LEG,
    "coasted": _STALE,
}


class _Details(msgspec.Struct, gc=False):
    flight: str | None = None


class _Row(msgspec.Struct, array_like=True, gc=False):
    """Further values may follow these, and are passed over."""

    offset_s: float | None
    latitude: float | None
    longitude: float | None
    altitude: float | Literal["ground"] | None
    groundspeed: float | None
    track: float | None
    flags: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] | None
    vertical_rate: float | None
    details: _Details | None = None


class _Trace(msgspec.Struct):
    timestamp: Annotated[float, msgspec.Meta(gt=0, lt=2**32)]
    trace: list[_Row]
    icao: str | None = None
    t: str | None = None


def trace_frame(document: str) -> pl.DataFrame:
    """Return a trace under our own column names."""
    try:
        trace = msgspec.json.decode(document, type=_Trace, strict=False)
    except msgspec.DecodeError as error:
        raise InputError(
            "it is a readsb trace that is cut short, has broken rows or has no timestamp in "
            f"seconds ({error}). Copy it again."
        ) from None
    rows = trace.trace
    numbers: dict[str, list[Any]] = {
        "timestamp": [row.offset_s for row in rows],
        "latitude": [row.latitude for row in rows],
        "longitude": [row.longitude for row in rows],
        "altitude_ft": [None if type(row.altitude) is str else row.altitude for row in rows],
        "groundspeed": [row.groundspeed for row in rows],
        "track": [row.track for row in rows],
        "vertical_rate": [row.vertical_rate for row in rows],
    }
    others = (
        pl.Series("flags", [row.flags or 0 for row in rows], pl.Int64),
        pl.Series("onground", [type(row.altitude) is str for row in rows], pl.Boolean),
        pl.Series("callsign", [row.details and row.details.flight for row in rows], pl.String),
    )
    table = pl.DataFrame([*(pl.Series(*column, pl.Float64) for column in numbers.items()), *others])
    return table.with_columns(
        pl.col("timestamp") + trace.timestamp,
        icao24=pl.lit(trace.icao, pl.String),
        typecode=pl.lit(trace.t, pl.String),
        **_DERIVED,
    )
