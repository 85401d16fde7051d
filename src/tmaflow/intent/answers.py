"""From beliefs to the table that users get."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport.graticule import to_degrees
from tmaflow.intent.belief import Belief
from tmaflow.intent.movement import AT_REST, OTHER
from tmaflow.intent.position import dead_reckoning
from tmaflow.intent.states import HORIZONS_S
from tmaflow.intent.training import FittedModel
from tmaflow.reports import ARRIVAL, MOVEMENTS
from tmaflow.support.arrays import Bools, Floats, Ints, Records, record
from tmaflow.tracking.updates import TrackUpdates
from tmaflow.tracks import VX, VY, Z
from tmaflow.units import FT, KT

MOVEMENT_NAMES = [*MOVEMENTS, "other", None]
LANDING_TIMES = ("landing_time", "landing_earliest", "landing_latest")

_LEAST_PROBABLE = 0.05  # a flow less likely than this is not worth naming
_BEYOND_M = 80_000.0  # the radius: as far as anything flies in three minutes
_SHOWN = ("latitude", "longitude", "altitude")


# What the analogues said at one report, which holds for the flight's next few.
FORECAST = record(
    due_s=(float, len(LANDING_TIMES)),  # before landings are spaced
    **dict.fromkeys(("flow_probability", "next_probability"), float),
    **dict.fromkeys(("flow", "next_route", "landing_runway", "likeliest_runway"), "i4"),
    familiar=bool,
    astray=bool,
)


class RunwayNames(dict[str, int]):
    """The names of runways and directions that have come up. Answers hold their positions."""

    def numbers(self, names: Sequence[str | None]) -> Ints:
        """Return the position of each name or -1 for None, and then -1."""
        return np.array([*(self.setdefault(name, len(self)) if name else -1 for name in names), -1])


class Answers(NamedTuple):
    """A row for each report. Where there is no answer, ids are 0, rows -1 and numbers NaN."""

    movement: Ints
    arrival_probability: Floats
    runway_in_use: Ints  # this and `landing_runway` are positions in `RunwayNames`
    route: Ints
    next_route: Ints
    next_probability: Floats
    flow: Ints  # a row of the library's flows
    flow_probability: Floats
    positions_m: Floats  # by horizon
    radii_m: Floats
    landing_s: Floats  # as in `LANDING_TIMES`
    landing_runway: Ints
    landing_order: Ints
    astray: Bools


def by_dead_reckoning(
    model: FittedModel, updates: TrackUpdates, movements: Records, names: RunwayNames
) -> Answers:
    """Return the answers for aircraft, each with its `MOVEMENT`, of which no more can be said."""
    rows, count, movement = updates.rows, len(updates.rows), movements["movement"].copy()
    state = rows["state"]
    leaving, landing = (
        names.numbers([belief.name for belief in beliefs])[rows["in_use"][:, k]]
        for k, beliefs in enumerate(updates.in_use)
    )
    positions_m = dead_reckoning(state)
    way_m = np.hypot(state[:, VX], state[:, VY])[:, None] * np.array(HORIZONS_S, np.float32)
    radii_m = way_m * model.parameters.position.drift_share
    # Neither taxiing nor a first report without a velocity says where an aircraft will be.
    at_rest = movement == AT_REST
    positions_m[at_rest], radii_m[at_rest] = state[at_rest, None, :VX], np.nan
    return Answers(
        movement=movement,
        arrival_probability=np.where(
            at_rest, np.nan, movements["arrival_probability"].astype(float)
        ),
        runway_in_use=np.where(movement == ARRIVAL, landing, leaving),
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
        astray=np.zeros(count, bool),
    )


def forecasts_of(belief: Belief) -> Records:
    """Return a `FORECAST` for each report, short of its next route and its landing."""
    forecasts, likeliest = (
        np.zeros(len(belief.flows), FORECAST),
        belief.flows.max(axis=1, initial=0),
    )
    forecasts["familiar"], forecasts["astray"] = belief.familiar, belief.astray
    named = belief.familiar & (likeliest > _LEAST_PROBABLE)
    forecasts["flow"] = np.where(named, belief.flows.argmax(axis=1) if named.any() else -1, -1)
    forecasts["flow_probability"] = np.where(named, likeliest, np.nan)
    forecasts["due_s"], forecasts["landing_runway"] = np.nan, -1
    return forecasts


def place(model: FittedModel, positions_m: Floats, rows: Records) -> tuple[Floats, ...]:
    """Return latitude, longitude and feet (as reported) of positions ahead of these updates."""
    airport, (x, y, z) = model.facts.airport, positions_m.T.astype(float)
    latitude, longitude = to_degrees(airport, model.facts.radius_m + _BEYOND_M, x, y)
    z = np.maximum(z, np.minimum(rows["state"][:, Z], airport.elevation_m))  # NaN if none is known
    return latitude, longitude, ((z + rows["pressure_m"]) / FT).round()


def moment(name: str) -> pl.Expr:
    """Return a column of times since 1970 as timestamps, rounded up to seconds."""
    return (pl.col(name).ceil().cast(pl.Int64) * 1_000_000).cast(pl.Datetime("us", "UTC"))


def as_table(
    model: FittedModel,
    reports: pl.DataFrame,
    updates: TrackUpdates,
    answers: Answers,
    runways: list[str],
) -> pl.DataFrame:
    """Join answers with the time and place of their reports."""
    rows, uses_airport = updates.rows, answers.movement < OTHER
    vx, vy = (rows["state"][:, k].astype(float) for k in (VX, VY))
    shown = pl.DataFrame([reports[name] for name in ("timestamp", *_SHOWN)])[rows["row"].copy()]
    track_deg = model.facts.airport.to_track_deg(shown["longitude"].to_numpy(), vx, vy)
    columns = {
        "flight_id": rows["description"],
        "timestamp": shown["timestamp"],
        "callsign": rows["description"],
        **{name: shown[name] for name in _SHOWN},
        "groundspeed": (np.hypot(vx, vy) / KT).round(1),
        "track": track_deg.round(1),
        "movement": answers.movement,
        "runway_in_use": np.where(uses_airport, answers.runway_in_use, -1),
        "off_route": (answers.route == 0) & (answers.movement != AT_REST),
        "route": np.where(answers.route > 0, answers.route, np.nan),
        "next_route": np.where(answers.next_route > 0, answers.next_route, np.nan),
        "next_probability": np.where(answers.next_route > 0, answers.next_probability, np.nan),
        "flow": answers.flow,
        "flow_probability": answers.flow_probability,
    }
    for h, horizon_s in enumerate(HORIZONS_S):
        ahead = (
            *place(model, answers.positions_m[:, h], rows),
            answers.radii_m[:, h].astype(float).round(),
        )
        columns |= zip((f"{name}_{horizon_s}s" for name in (*_SHOWN, "radius")), ahead, strict=True)
    columns |= zip(LANDING_TIMES, answers.landing_s.T, strict=True)
    columns["landing_runway"] = answers.landing_runway
    columns["landing_order"] = np.where(answers.landing_order > 0, answers.landing_order, np.nan)
    columns["astray"] = answers.astray & uses_airport & (answers.route == 0)
    columns["arrival_probability"] = answers.arrival_probability.round(2)
    names: dict[str, Sequence[str | None]] = {
        "flight_id": [each.flight_id for each in updates.descriptions],
        "callsign": [each.callsign for each in updates.descriptions],
        "movement": MOVEMENT_NAMES,
        "runway_in_use": runways,
        "flow": model.library.flows.names,
        "landing_runway": runways,
    }
    # All in one query, since each costs a live feed as much as a hundred answers.
    return pl.DataFrame(columns, nan_to_null=True).with_columns(
        *(pl.lit(pl.Series(c, [*v, None], pl.String)).gather(pl.col(c)) for c, v in names.items()),
        *map(moment, LANDING_TIMES),
        pl.col("route", "next_route", "landing_order").cast(pl.Int64),
    )
