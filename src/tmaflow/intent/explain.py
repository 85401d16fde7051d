"""For one flight: its likely ways on, and what each thing known of it contributed."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tmaflow.intent.attributes import LEVELS, level, level_keys, tags
from tmaflow.intent.belief import OTHER, Knowledge, believe
from tmaflow.intent.roster import Description
from tmaflow.intent.runway_use import MOVEMENTS
from tmaflow.intent.states import AIRLINE, HORIZONS_S
from tmaflow.intent.traffic import Situation
from tmaflow.intent.trails import Trails
from tmaflow.routes.tree import ARRIVAL
from tmaflow.support.arrays import Floats
from tmaflow.units import FT

# The clues after track and runway, in the order in which they are added, with their last level.
_CLUES = {
    "size": "size",
    "approach category": "approach category",
    "type": "type",
    "airline": "airline",
    "flight number": "first two digits",
    "place": "place",
    "call sign": "call sign",
}
_NEGLIGIBLE = 0.005


@dataclass(frozen=True)
class WaysOn:
    """The tables are empty where the flight is unlike any that the model knows.

    `next_routes` (route, probability) and `flows` (flow, probability) have the likeliest first.
    `path` has seconds, latitude, longitude, altitude and radius_m. `why` adds one `clue` at a time,
    with its `value`, and gives the probability that the likeliest next route and flow have by then
    (`next_probability`, `flow_probability`) and what the clue added (`next_gain`, `flow_gain`).
    """

    flight_id: str
    movement: str
    route: int | None
    next_routes: pl.DataFrame
    flows: pl.DataFrame
    path: pl.DataFrame
    why: pl.DataFrame


def ways_on(
    known: Knowledge, trails: Trails, now: Situation, description: Description, route: int
) -> WaysOn:
    """Explain the one report in `now`, by answering it again with less known."""
    depth = np.array([0, 0, *(level(last) + 1 for last in _CLUES.values())])
    told = np.arange(len(LEVELS)) < depth[:, None, None]
    keys = level_keys([description.attributes], known.airport) * told
    epoch = int(now.epoch[0])
    now = now.take(np.zeros(len(depth), int))
    now.states[:, AIRLINE:] = tags(keys)
    now.epoch[0] = len(now.runways) - 1  # the last epoch knows nothing
    forks = known.forks
    row = np.full(len(depth), forks.routes.rows(np.array([route]))[0], np.int64)
    belief = believe(known, trails, now, keys, np.arange(len(depth)), row)
    movement, familiar = int(belief.movement[-1]), bool(belief.familiar[-1])
    at = row[0] if forks.movement[row[0]] == movement else -1

    branches = belief.branches * (forks.branches[at] >= 0)
    flows = belief.flows * familiar
    levels = description.attributes.levels(known.airport, movement)
    clues = {
        "track so far": None,
        "runway in use": None if movement == OTHER else now.runway_names[epoch][movement],
    }
    for clue, last in _CLUES.items():
        place = "origin" if movement == ARRIVAL else "destination"
        clues[place if clue == "place" else clue] = levels[last]
    why = pl.DataFrame(
        {"clue": list(clues), "value": pl.Series(list(clues.values()), dtype=pl.String)}
    )
    for name, table in {"next": branches, "flow": flows}.items():
        best = table[:, table[-1].argmax()] if table[-1].any() else np.full(len(depth), np.nan)
        columns = {f"{name}_probability": best, f"{name}_gain": np.diff(best, prepend=0)}
        why = why.hstack(pl.DataFrame(columns, nan_to_null=True))

    x, y, z = belief.positions_m[-1].astype(float).T
    latitude, longitude = known.airport.to_degrees(x, y)
    path = {"seconds": HORIZONS_S, "latitude": latitude, "longitude": longitude, "altitude": z / FT}
    return WaysOn(
        description.flight_id,
        MOVEMENTS.get(movement, "other"),
        int(forks.ids[at]) or None,
        _likeliest_first(pl.Series("route", forks.ids[forks.branches[at]]), branches[-1]),
        _likeliest_first(pl.Series("flow", known.library.flows, pl.String), flows[-1]),
        pl.DataFrame({**path, "radius_m": belief.radii_m[-1].astype(float)}).filter(familiar),
        why.filter(familiar),
    )


def _likeliest_first(choices: pl.Series, probabilities: Floats) -> pl.DataFrame:
    table = choices.to_frame().with_columns(probability=probabilities)
    table = table.filter(pl.col("probability") > _NEGLIGIBLE)
    return table.sort("probability", descending=True, maintain_order=True)
