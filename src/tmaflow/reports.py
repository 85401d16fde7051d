"""The one table that every source becomes: a row for each report, named as in `traffic`."""

import polars as pl

TIME = pl.Datetime("ns", "UTC")

# Always present, in this order; null where the source does not say.
SCHEMA = pl.Schema(
    {
        "timestamp": TIME,
        "latitude": pl.Float64(),
        "longitude": pl.Float64(),
        "altitude": pl.Float64(),
        "groundspeed": pl.Float64(),
        "track": pl.Float64(),
        "vertical_rate": pl.Float64(),
        "flight_id": pl.String(),
        "icao24": pl.String(),
        "callsign": pl.String(),
        "track_number": pl.Int32(),
        "typecode": pl.String(),
        "origin": pl.String(),
        "destination": pl.String(),
    }
)

# Present only where the source has them.
OPTIONAL = pl.Schema(
    {
        "onground": pl.Boolean(),
        # CAT062 has several: I062/136, I062/135 without and with QNH, and I062/130.
        "altitude_source": pl.Enum(["measured", "barometric", "qnh", "geometric"]),
        "wake": pl.String(),  # L, M, H or J
        "approach_category": pl.String(),  # A to E
        # From the flight plan. The runway may be that of either end of the flight.
        "filed_runway": pl.String(),
        "sid": pl.String(),
        "star": pl.String(),
        "tracker": pl.Int32(),  # SAC << 16 | SIC << 8 | service: whose track number it is
        "track_begin": pl.Boolean(),  # the first report of a track, or of a new leg
        "track_end": pl.Boolean(),
        "coasted": pl.Boolean(),  # extrapolated, stale or made from a plan: not a measurement
        "simulated": pl.Boolean(),
    }
)

IDENTITIES = ("flight_id", "icao24", "track_number", "callsign")
MEASURED = ("latitude", "longitude", "altitude", "groundspeed", "track", "vertical_rate")

MOVEMENTS = ("departure", "arrival")
DEPARTURE, ARRIVAL = range(2)  # their places in it

# What a flight is, as against where it is.
ATTRIBUTES = ("callsign", "typecode", "origin", "destination", "wake", "approach_category")


def complete(reports: pl.DataFrame, *optional: str) -> pl.DataFrame:
    """Add, as nulls, the standard columns and the named optional ones that are missing."""
    wanted = {**SCHEMA, **{name: OPTIONAL[name] for name in optional}}
    missing = [pl.lit(None, kind).alias(n) for n, kind in wanted.items() if n not in reports]
    return reports.with_columns(missing).select(*SCHEMA, pl.exclude(*SCHEMA))


def to_epoch(time: pl.Expr) -> pl.Expr:
    """Return a `time` as seconds since 1970, to the microsecond that a float can hold."""
    return time.dt.epoch("us") / 1e6


def from_epoch(seconds: pl.Expr) -> pl.Expr:
    """Return seconds since 1970 as `TIME`, to the microsecond that a float can hold."""
    return ((seconds * 1e6).round().cast(pl.Int64) * 1000).cast(TIME)


def identity() -> pl.Expr:
    """Return the best identity of each row: its flight id, track number, address or call sign."""
    tracker = pl.format("-{}", pl.col("tracker")).fill_null("")
    track = pl.format("T{}{}", pl.col("track_number"), tracker)
    return pl.coalesce("flight_id", track, "icao24", "callsign").alias("identity")


def in_order(reports: pl.DataFrame) -> pl.DataFrame:
    """Sort by time, with reports of one instant in an order that does not depend on the input's."""
    reports = complete(reports, "tracker")
    return reports.sort("timestamp", identity(), "latitude", "longitude", "altitude")
