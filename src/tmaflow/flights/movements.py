"""From an input's points to its usable movements, with every flight accounted for."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.flights.assemble import DESCRIPTION, Sessions, assemble
from tmaflow.flights.points import Points, cut, join
from tmaflow.flights.runways import find_runways
from tmaflow.flights.screen import TEST_TARGET, rejection
from tmaflow.flights.trace import NO_POSITION, Traced, trace
from tmaflow.flights.tracks import VZ, Movements, Tracks, X, Y, Z, concatenate
from tmaflow.reports import from_epoch
from tmaflow.settings import Settings
from tmaflow.support.progress import step
from tmaflow.support.workers import Workers

_COLUMNS = ("flight_id", *DESCRIPTION, "movement", "runway", "start", "end")


class Flights(NamedTuple):
    """`table` lists every flight, with a `status` and `reason` for those not in `movements`."""

    table: pl.DataFrame
    movements: Movements


def find_movements(reports: pl.DataFrame, airport: Airport, radius_m: float) -> Flights:
    """Return the flights in a table of reports."""
    points = join([cut(reports, airport, radius_m)])
    return find_flights(assemble(points), airport, Settings(radius_m), Workers())


def with_elevation(airport: Airport, points: Points) -> Airport:
    """Give an airport known only by its position the level of the lowest traffic over it."""
    if np.isfinite(airport.elevation_m):
        return airport
    over = points.rows.filter(
        pl.col("x") ** 2 + pl.col("y") ** 2 < 5000**2, pl.col("z").is_finite()
    )
    lowest = over.group_by("label").agg(pl.col("z").quantile(0.1))["z"].to_numpy()
    return replace(
        airport, elevation_m=round(float(np.quantile(lowest, 0.25)), 1) if len(lowest) else 0.0
    )


def find_flights(
    sessions: Sessions,
    airport: Airport,
    settings: Settings,
    workers: Workers,
    charted: pl.DataFrame | None = None,
) -> Flights:
    """Repair, classify and screen."""
    step("Repairing flights")
    work = partial(trace, airport=airport, radius_m=settings.radius_m, settings=settings.repair)
    traced: list[Traced] = list(workers.map(work, list(sessions.batches())))
    del sessions  # the largest thing held, if the caller has let go of it

    found = pl.concat(_with_extent(t.found, t.tracks) for t in traced).with_row_index("track")
    others = pl.concat(t.others for t in traced).with_columns(movement=pl.lit("other"))
    found = found.with_columns(reason=rejection())
    table = _with_status(pl.concat([found, others], how="diagonal"))
    table = _with_distinct_ids(table.sort("start_s", "flight_id", "movement"))

    kept = table.filter(pl.col("status").is_null())
    order = kept["track"].to_numpy()
    parts, reported_parts = [t.tracks for t in traced], [t.reported for t in traced]
    del traced
    tracks, reported = concatenate(parts, order), concatenate(reported_parts, order)
    flat = np.isnan(tracks.state[:, Z])  # only where the whole input has no altitudes
    tracks.state[flat, Z], tracks.state[flat, VZ] = airport.elevation_m, 0

    runway, runways = find_runways(
        tracks, (kept["movement"] == "arrival").to_numpy(), airport, charted
    )
    table = table.join(kept.select("flight_id", runway), "flight_id", "left", maintain_order="left")
    table = table.with_columns(start=from_epoch(pl.col("start_s")), end=from_epoch(pl.col("end_s")))
    usable = table.filter(pl.col("status").is_null()).select(_COLUMNS)
    movements = Movements(airport, settings.radius_m, usable, tracks, reported, runways)
    return Flights(table.select(*_COLUMNS, "status", "reason"), movements)


def _with_extent(found: pl.DataFrame, tracks: Tracks) -> pl.DataFrame:
    range_m = np.hypot(tracks.state[:, X], tracks.state[:, Y])
    return found.with_columns(
        start_s=tracks.time_s[tracks.offsets[:-1]],
        end_s=tracks.time_s[tracks.offsets[1:] - 1],
        reach_m=np.maximum.reduceat(range_m, tracks.offsets[:-1]).astype(float),
    )


def _with_status(table: pl.DataFrame) -> pl.DataFrame:
    # Simulated targets are noise among real ones, and the subject where all are simulated.
    simulated = pl.col("simulated").fill_null(False)
    test_target = simulated & ~simulated.all()
    reason = pl.when(test_target).then(pl.lit(TEST_TARGET)).otherwise("reason")
    is_other = (pl.col("movement") == "other") & ~reason.is_in([NO_POSITION, TEST_TARGET])
    status = pl.when(is_other).then(pl.lit("other")).when(reason.is_not_null())
    return table.with_columns(reason=reason, status=status.then(pl.lit("rejected")))


def _with_distinct_ids(table: pl.DataFrame) -> pl.DataFrame:
    """Suffix the further movements of one id, avoiding any id that the input already uses."""
    while table["flight_id"].is_duplicated().any():
        given = pl.col("given") if "given" in table else pl.lit(True)
        table = table.with_columns(given=given)
        place = (~pl.col("given")).rank("ordinal").over("flight_id")
        suffixed = pl.when(place > 1).then(pl.format("{}_{}", "flight_id", place))
        table = table.with_columns(
            flight_id=suffixed.otherwise("flight_id"), given=pl.col("given") & (place == 1)
        )
    return table
