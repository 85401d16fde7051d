"""Which reports belong together, and what their flight is called. Both need only the past."""

import polars as pl

IDENTITY_COLUMNS = ("flight_id", "tracker", "track_number", "icao24", "callsign")

# Silence after which an identity is a new flight. Trackers reuse a number within 10 minutes.
GAP_S = 480.0
# A shorter silence is enough if another call sign follows it.
NEW_CALLSIGN_GAP_S = 30.0


def identity() -> pl.Expr:
    """Return the best identity of each row of a table that has all `IDENTITY_COLUMNS`."""
    tracker = pl.format("-{}", pl.col("tracker")).fill_null("")
    track = pl.format("T{}{}", pl.col("track_number"), tracker)
    return pl.coalesce("flight_id", track, "icao24", "callsign").alias("identity")


def flight_name(first_time: pl.Expr) -> pl.Expr:
    """Return the input's `flight_id`, or else the identity and the time of its first report."""
    made = pl.format("{}_{}", identity(), first_time.dt.strftime("%Y%m%dT%H%M%S"))
    return pl.coalesce("flight_id", made).alias("flight_id")
