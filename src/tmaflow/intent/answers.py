"""From beliefs to the table that users get."""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.flights.tracks import VX, VY, VZ, X, Y, Z
from tmaflow.intent import forecast
from tmaflow.intent.belief import OTHER, Knowledge, believe
from tmaflow.intent.forks import Weights
from tmaflow.intent.roster import Description
from tmaflow.intent.runway_use import MOVEMENTS
from tmaflow.intent.states import HORIZONS_S, LEVELLED
from tmaflow.intent.traffic import Situation
from tmaflow.intent.trails import FLYING_MS, Trails
from tmaflow.support.arrays import Floats, Ints
from tmaflow.units import FT, KT

_AT_REST = OTHER + 1
_RADIUS = 3
_LEAST_PROBABLE = 0.05  # a flow less likely than this is not worth naming
_MOVEMENTS = [*(MOVEMENTS[m] for m in range(OTHER)), "other", None]
_AHEAD = [f"{n}_{h}s" for h in HORIZONS_S for n in ("latitude", "longitude", "altitude", "radius")]
_NODES, _FURTHEST_AHEAD_M = 128, 80_000.0


class Answers(NamedTuple):
    """A row for each report. Ids are 0 and numbers NaN where there is no answer."""

    velocity: Floats
    movement: Ints
    route: Ints
    next_route: Ints
    next_probability: Floats
    flow: pl.Series
    flow_probability: Floats
    runway: pl.Series
    ahead: Floats  # by horizon: x, y, z and the radius, in metres


def answer(
    known: Knowledge,
    trails: Trails,
    now: Situation,
    route: Ints,
    keys: Ints,
    description: Ints,
    published: Weights | None,
) -> Answers:
    """Answer for reports on the routes with these ids, whose attributes are `keys[description]`."""
    states, count, forks, flows = now.states, len(route), known.forks, known.library.flows
    speed = np.hypot(states[:, VX], states[:, VY])
    ahead = np.empty((count, 3, 4), np.float32)
    ahead[:, :, :_RADIUS] = forecast.dead_reckoning(states)
    ahead[:, :, _RADIUS] = speed[:, None] * (known.skill.wander * HORIZONS_S)
    # Neither taxiing nor a first report without a velocity says where an aircraft will be.
    at_rest = (now.leg == 0) & (speed < FLYING_MS)
    ahead[at_rest, :, :_RADIUS], ahead[at_rest, :, _RADIUS] = states[at_rest, None, :VX], np.nan
    movement, flow = np.where(at_rest, _AT_REST, OTHER), np.full(count, len(flows))
    on_route, next_route = np.zeros((2, count), np.int64)
    next_probability, flow_probability = np.full((2, count), np.nan)

    flying = np.flatnonzero(now.leg)
    flying = flying[now.leg[flying].argsort(kind="stable")]  # by aircraft is kinder to the cache
    if len(flying):
        used, which = np.unique(description[flying], return_inverse=True)
        row = forks.routes.rows(route[flying]).astype(np.int64)
        belief = believe(known, trails, now.take(flying), keys[used], which, row)
        row[forks.movement[row] != belief.movement] = -1
        branches = belief.branches
        if published is not None:
            course = np.arctan2(states[flying, VX], states[flying, VY], dtype=float)
            logs = forks.log_probabilities(row, keys[used][which], states[flying, :Z], course)
            branches = forks.published(row, logs, published)
        movement[flying], on_route[flying] = belief.movement, forks.ids[row]
        next_route[flying], next_probability[flying] = forks.likeliest(row, branches)
        usual = belief.familiar
        ahead[flying[usual], :, :_RADIUS] = belief.positions_m[usual]
        ahead[flying[usual], :, _RADIUS] = belief.radii_m[usual]
        likeliest = belief.flows.max(axis=1, initial=0)
        if (named := usual & (likeliest > _LEAST_PROBABLE)).any():
            flow[flying[named]] = belief.flows.argmax(axis=1)[named]
            flow_probability[flying[named]] = likeliest[named]
    next_probability[next_route == 0] = np.nan
    ground_m = np.minimum(states[:, Z, None], known.airport.elevation_m)
    ahead[:, :, Z] = np.maximum(ahead[:, :, Z], ground_m)
    ahead[states[:, LEVELLED] == 0, :, Z] = np.nan
    runways = [name for pair in now.runway_names for name in (*pair, None, None)]
    return Answers(
        *(states[:, VX:VZ], movement, on_route, next_route, next_probability),
        *(_texts([*flows, None], flow), flow_probability),
        *(_texts(runways, now.epoch * len(_MOVEMENTS) + movement), ahead),
    )


def _texts(values: list[str | None], rows: Ints) -> pl.Series:
    return pl.Series(values, dtype=pl.String)[rows]


@lru_cache(maxsize=4)
def _graticule(airport: Airport, reach_m: float) -> Floats:
    """Return the latitude, and the longitude east of the airport, at the nodes of a grid."""
    axis = np.linspace(-reach_m, reach_m, _NODES)
    latitude, longitude = airport.to_degrees(np.repeat(axis, _NODES), np.tile(axis, _NODES))
    return np.array([latitude, (longitude - airport.longitude + 180) % 360 - 180])


def to_degrees(
    airport: Airport, radius_m: float, x_m: Floats, y_m: Floats
) -> tuple[Floats, Floats]:
    """Return latitude and longitude to about a metre, many times faster than the projection."""
    reach_m = radius_m + _FURTHEST_AHEAD_M
    across, up = ((value + reach_m) * ((_NODES - 1) / (2 * reach_m)) for value in (x_m, y_m))
    i, j = (np.nan_to_num(value).clip(0, _NODES - 2).astype(np.int64) for value in (across, up))
    across, up, node = across - i, up - j, i * _NODES + j

    def between(values: Floats) -> Floats:
        a, b, c, d = (values.take(node + corner) for corner in (0, 1, _NODES, _NODES + 1))
        left, right = a + up * (b - a), c + up * (d - c)
        return np.asarray(left + across * (right - left))

    latitude, east = map(between, _graticule(airport, reach_m))
    longitude = airport.longitude + east
    return latitude.round(6), (longitude - 360 * np.rint(longitude / 360)).round(6)


def as_table(
    known: Knowledge,
    reports: pl.DataFrame,
    descriptions: list[Description],
    description: Ints,
    parts: list[Answers],
) -> pl.DataFrame:
    """Join answers with the time and place of their reports."""
    said = Answers._make(
        pl.concat(column) if isinstance(column[0], pl.Series) else np.concatenate(column)
        for column in zip(*parts, strict=True)
    )
    ahead = np.array(said.ahead.transpose(1, 2, 0), float, order="C")
    airport = known.airport
    for each in ahead:
        each[0], each[1] = to_degrees(airport, known.radius_m, each[X], each[Y])
    ahead[:, Z], ahead[:, _RADIUS] = (ahead[:, Z] / FT).round(), ahead[:, _RADIUS].round()
    vx, vy = said.velocity.astype(float).T
    track = np.degrees(np.arctan2(vx, vy)) + airport.convergence_deg(
        reports["longitude"].to_numpy()
    )
    described = partial(_texts, rows=description)
    columns = {
        "flight_id": described([d.flight_id for d in descriptions]),
        "timestamp": reports["timestamp"],
        "callsign": described([d.attributes.callsign for d in descriptions]),
        **{name: reports[name] for name in ("latitude", "longitude", "altitude")},
        "groundspeed": (np.hypot(vx, vy) / KT).round(1),
        "track": (track % 360).round(1),
        "movement": _texts(_MOVEMENTS, said.movement),
        "runway_in_use": said.runway,
        "off_route": (said.route == 0) & (said.movement != _AT_REST),
        "route": _ids(said.route),
        "next_route": _ids(said.next_route),
        "next_probability": said.next_probability,
        "flow": said.flow,
        "flow_probability": said.flow_probability,
        **dict(zip(_AHEAD, ahead.reshape(len(_AHEAD), len(reports)), strict=True)),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def _ids(ids: Ints) -> pl.Series:
    return pl.Series(np.where(ids > 0, ids, np.nan), nan_to_null=True).cast(pl.Int64)
