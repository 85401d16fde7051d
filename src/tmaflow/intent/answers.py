"""From beliefs to the table that users get."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport.graticule import to_degrees
from tmaflow.intent import forecast
from tmaflow.intent.belief import Belief
from tmaflow.intent.knowledge import Knowledge
from tmaflow.intent.sightings import AT_REST, OTHER, Sightings
from tmaflow.intent.states import HORIZONS_S
from tmaflow.reports import MOVEMENTS
from tmaflow.support.arrays import Floats, Ints
from tmaflow.tracking.tracks import VX, VY, Z
from tmaflow.units import FT, KT

MOVEMENT_NAMES = [*MOVEMENTS, "other", None]
LANDING_TIMES = ("landing_time", "landing_earliest", "landing_latest")

_LEAST_PROBABLE = 0.05  # a flow less likely than this is not worth naming
_SHOWN = ("latitude", "longitude", "altitude")


class Answers(NamedTuple):
    """A row for each report. Where there is no answer, ids are 0, rows -1 and numbers NaN."""

    movement: Ints
    route: Ints
    next_route: Ints
    next_probability: Floats
    flow: Ints  # a row of the library's flows
    flow_probability: Floats
    positions_m: Floats  # by horizon
    radii_m: Floats
    landing_s: Floats  # as in `LANDING_TIMES`
    landing_runway: Ints  # a row of the predictor's names of runways
    landing_order: Ints


def by_dead_reckoning(known: Knowledge, seen: Sightings) -> Answers:
    """Return the answers for aircraft of which the model can say nothing."""
    count, motion = len(seen.time_s), seen.motion
    positions_m = forecast.dead_reckoning(motion)
    way_m = np.hypot(motion[:, VX], motion[:, VY])[:, None] * np.array(HORIZONS_S, np.float32)
    radii_m = way_m * known.skill.wander
    # Neither taxiing nor a first report without a velocity says where an aircraft will be.
    at_rest = seen.movement == AT_REST
    positions_m[at_rest], radii_m[at_rest] = motion[at_rest, None, :VX], np.nan
    return Answers(
        movement=seen.movement.copy(),
        route=np.zeros(count, np.int64),
        next_route=np.zeros(count, np.int64),
        next_probability=np.full(count, np.nan),
        flow=np.full(count, -1),
        flow_probability=np.full(count, np.nan),
        positions_m=positions_m,
        radii_m=radii_m,
        landing_s=np.full((count, len(LANDING_TIMES)), np.nan),
        landing_runway=np.full(count, -1),
        landing_order=np.zeros(count, np.int64),
    )


def add_belief(said: Answers, rows: Ints, belief: Belief) -> None:
    """Put in the positions and flows of those of these rows that are like past flights."""
    usual = belief.familiar
    said.positions_m[rows[usual]] = belief.positions_m[usual]
    said.radii_m[rows[usual]] = belief.radii_m[usual]
    likeliest = belief.flows.max(axis=1, initial=0)
    if (named := usual & (likeliest > _LEAST_PROBABLE)).any():
        said.flow[rows[named]] = belief.flows.argmax(axis=1)[named]
        said.flow_probability[rows[named]] = likeliest[named]


def place(known: Knowledge, positions_m: Floats, seen: Sightings) -> tuple[Floats, ...]:
    """Return latitude, longitude and feet (as reported) of positions ahead of what was seen."""
    airport, (x, y, z) = known.facts.airport, positions_m.T.astype(float)
    latitude, longitude = to_degrees(airport, known.facts.radius_m, x, y)
    z = np.maximum(z, np.minimum(seen.motion[:, Z], airport.elevation_m))  # NaN if none is known
    return latitude, longitude, ((z + seen.pressure_m) / FT).round()


def moment(name: str) -> pl.Expr:
    """Return a column of times since 1970 as timestamps, rounded up to seconds."""
    return (pl.col(name).ceil().cast(pl.Int64) * 1_000_000).cast(pl.Datetime("us", "UTC"))


def as_table(
    known: Knowledge, reports: pl.DataFrame, seen: Sightings, said: Answers, runways: list[str]
) -> pl.DataFrame:
    """Join answers with the time and place of their reports."""
    vx, vy = (seen.motion[:, k].astype(float) for k in (VX, VY))
    shown = pl.DataFrame([reports[name] for name in ("timestamp", *_SHOWN)])[seen.rows]
    track_deg = known.facts.airport.to_track_deg(shown["longitude"].to_numpy(), vx, vy)
    columns = {
        "flight_id": seen.description,
        "timestamp": shown["timestamp"],
        "callsign": seen.description,
        **{name: shown[name] for name in _SHOWN},
        "groundspeed": (np.hypot(vx, vy) / KT).round(1),
        "track": track_deg.round(1),
        "movement": said.movement,
        "runway_in_use": np.where(said.movement < OTHER, seen.in_use, -1),
        "off_route": (said.route == 0) & (said.movement != AT_REST),
        "route": np.where(said.route > 0, said.route, np.nan),
        "next_route": np.where(said.next_route > 0, said.next_route, np.nan),
        "next_probability": np.where(said.next_route > 0, said.next_probability, np.nan),
        "flow": said.flow,
        "flow_probability": said.flow_probability,
    }
    for h, horizon_s in enumerate(HORIZONS_S):
        ahead = (
            *place(known, said.positions_m[:, h], seen),
            said.radii_m[:, h].astype(float).round(),
        )
        columns |= zip((f"{name}_{horizon_s}s" for name in (*_SHOWN, "radius")), ahead, strict=True)
    columns |= zip(LANDING_TIMES, said.landing_s.T, strict=True)
    columns["landing_runway"] = said.landing_runway
    columns["landing_order"] = np.where(said.landing_order > 0, said.landing_order, np.nan)
    names: dict[str, Sequence[str | None]] = {
        "flight_id": [each.flight_id for each in seen.described],
        "callsign": [each.callsign for each in seen.described],
        "movement": MOVEMENT_NAMES,
        "runway_in_use": runways,
        "flow": known.library.flows.names,
        "landing_runway": runways,
    }
    # All in one query, since each costs a live feed as much as a hundred answers.
    return pl.DataFrame(columns, nan_to_null=True).with_columns(
        *(pl.lit(pl.Series(c, [*v, None], pl.String)).gather(pl.col(c)) for c, v in names.items()),
        *map(moment, LANDING_TIMES),
        pl.col("route", "next_route", "landing_order").cast(pl.Int64),
    )
