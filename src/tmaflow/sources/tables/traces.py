"""The traces that readsb writes: one aircraft's day, as JSON rows of mixed types."""

import re
from typing import Annotated, Any

import msgspec
import polars as pl

from tmaflow.errors import InputError
from tmaflow.sources.limits import PIECE_ROWS
from tmaflow.sources.tables.table import typed_series

TRACE_START = re.compile(rb'\{[^{]*"trace"\s*:')

# Flag 1 marks a position that follows a gap. It is measured like any other.
_NEW_LEG, _GEOMETRIC = (pl.col("flags") & bit != 0 for bit in (2, 8))
_HAS_ALTITUDE = pl.col("altitude_ft").is_not_null()
_DERIVED = {
    "onground": pl.when(pl.col("onground") | _HAS_ALTITUDE).then("onground"),
    "callsign": pl.col("callsign").forward_fill().over(_NEW_LEG.cum_sum()),
    "track_begin": _NEW_LEG,
    "altitude_source": pl.when(_HAS_ALTITUDE & _GEOMETRIC)
    .then(pl.lit("geometric"))
    .when(_HAS_ALTITUDE)
    .then(pl.lit("barometric")),
}


class _Details(msgspec.Struct, gc=False):
    flight: Any = None


class _Row(msgspec.Struct, array_like=True, gc=False):
    """Cells are judged by the table reader, as in any table. Further ones are passed over."""

    offset_s: Any = None
    latitude: Any = None
    longitude: Any = None
    altitude: Any = None
    groundspeed: Any = None
    track: Any = None
    flags: Any = None
    vertical_rate: Any = None
    details: _Details | list[Any] | str | float | bool | None = None


class _Trace(msgspec.Struct):
    timestamp: Annotated[float, msgspec.Meta(gt=0, lt=2**32)]
    trace: Annotated[list[_Row | str | float | bool | None], msgspec.Meta(max_length=PIECE_ROWS)]
    icao: str | None = None
    t: str | None = None


def trace_frame(document: bytes) -> pl.DataFrame:
    """Return the trace in a `document` under our own column names."""
    if b"NaN" in document or b"Infinity" in document:  # which Python writes, though JSON has none
        document = re.sub(rb"-?\b(?:NaN|Infinity)\b", b"null", document)
    try:
        trace = msgspec.json.decode(document, type=_Trace, strict=False)
    except msgspec.DecodeError as error:
        raise InputError(
            "it is a readsb trace that is cut short, has broken rows or has no timestamp in "
            f"seconds ({error}). Copy it again."
        ) from None
    rows = [row if type(row) is _Row else _Row(latitude=row) for row in trace.trace]
    cells = {
        "timestamp": [row.offset_s for row in rows],
        "latitude": [row.latitude for row in rows],
        "longitude": [row.longitude for row in rows],
        "altitude_ft": [None if row.altitude == "ground" else row.altitude for row in rows],
        "groundspeed": [row.groundspeed for row in rows],
        "track": [row.track for row in rows],
        "vertical_rate": [row.vertical_rate for row in rows],
        "flags": [row.flags for row in rows],
        "onground": [row.altitude == "ground" for row in rows],
        "callsign": [row.details.flight if type(row.details) is _Details else None for row in rows],
    }
    table = pl.DataFrame({name: typed_series(values) for name, values in cells.items()})
    return table.with_columns(
        pl.col("timestamp").cast(pl.Float64, strict=False) + trace.timestamp,
        pl.col("flags").cast(pl.Int64, strict=False).fill_null(0),
        pl.col("onground").cast(pl.Boolean),
        icao24=pl.lit(trace.icao, pl.String),
        typecode=pl.lit(trace.t, pl.String),
    ).with_columns(**_DERIVED)
