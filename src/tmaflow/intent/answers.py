"""From beliefs to the table that users get."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport.graticule import to_degrees
from tmaflow.intent.belief import Belief
from tmaflow.intent.position import dead_reckoning
from tmaflow.intent.states import HORIZONS_S
from tmaflow.intent.training import FittedModel
from tmaflow.reports import ARRIVAL, DEPARTURE, MOVEMENTS
from tmaflow.support.arrays import Bools, Floats, Ints, Records
from tmaflow.tracking.updates import Phase, TrackUpdates
from tmaflow.tracks import VX, VY, VZ, X, Y, Z
from tmaflow.units import FT, KT

OTHER, AT_REST = 2, 3  # movements, after DEPARTURE and ARRIVAL
MOVEMENT_NAMES = [*MOVEMENTS, "other", None]
_MOVEMENT_OF_PHASE = {Phase.GROUND: AT_REST, Phase.DEPARTING: DEPARTURE, Phase.FOREIGN: OTHER}
_CLIMBING_MS = 2.5  # 500 ft/min, the least that counts as a climb
LANDING_TIMES = ("landing_time", "landing_earliest", "landing_latest")

_LEAST_PROBABLE = 0.05  # a flow less likely than this is not worth naming
_BEYOND_M = 80_000.0  # the radius: as far as anything flies in three minutes
_SHOWN = ("latitude", "longitude", "altitude")


class RunwayNames(dict[str, int]):
    """The names of runways and directions that have come up. Answers hold their positions."""

    def numbers(self, names: Sequence[str | None]) -> Ints:
        """Return the position of each name or -1 for None, and then -1."""
        return np.array([*(self.setdefault(name, len(self)) if name else -1 for name in names), -1])


class Answers(NamedTuple):
    """A row for each report. Where there is no answer, ids are 0, rows -1 and numbers NaN."""

    movement: Ints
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


def by_dead_reckoning(model: FittedModel, updates: TrackUpdates, names: RunwayNames) -> Answers:
    """Return the answers for aircraft of which the model can say nothing.

    Where the tracker is unsure, the movement is the only one that the flight could be making here.
    """
    rows, count = updates.rows, len(updates.rows)
    state = rows["state"]
    movement = np.array([_MOVEMENT_OF_PHASE.get(phase, ARRIVAL) for phase in Phase])[rows["phase"]]
    x, y, vx, vy, vz = (state[:, k] for k in (X, Y, VX, VY, VZ))
    movement[(rows["phase"] == Phase.UNSURE) & (vz > _CLIMBING_MS) & (x * vx + y * vy > 0)] = (
        DEPARTURE
    )
    leaving, landing = (
        names.numbers([belief.name for belief in beliefs])[rows["in_use"][:, k]]
        for k, beliefs in enumerate(updates.in_use)
    )
    positions_m = dead_reckoning(state)
    way_m = np.hypot(vx, vy)[:, None] * np.array(HORIZONS_S, np.float32)
    radii_m = way_m * model.parameters.position.drift_share
    # Neither taxiing nor a first report without a velocity says where an aircraft will be.
    at_rest = movement == AT_REST
    positions_m[at_rest], radii_m[at_rest] = state[at_rest, None, :VX], np.nan
    return Answers(
        movement=movement,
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


def add_belief(answers: Answers, rows: Ints, belief: Belief) -> None:
    """Put in the positions and flows of those of these rows that are like past flights."""
    usual, answers.astray[rows] = belief.familiar, belief.astray
    answers.positions_m[rows[usual]] = belief.positions_m[usual]
    answers.radii_m[rows[usual]] = belief.radii_m[usual]
    likeliest = belief.flows.max(axis=1, initial=0)
    if (named := usual & (likeliest > _LEAST_PROBABLE)).any():
        answers.flow[rows[named]] = belief.flows.argmax(axis=1)[named]
        answers.flow_probability[rows[named]] = likeliest[named]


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
    rows, ours = updates.rows, answers.movement < OTHER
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
        "runway_in_use": np.where(ours, answers.runway_in_use, -1),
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
    columns["astray"] = answers.astray & ours & (answers.route == 0)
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
