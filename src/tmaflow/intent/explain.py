"""For one flight: its likely ways on, and what each thing known of it contributed."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.intent.answers import MOVEMENT_NAMES, Answers, moment, place
from tmaflow.intent.attributes import LEVELS, attributes_of, level, level_keys, tags
from tmaflow.intent.belief import ForecastInputs, predict_belief
from tmaflow.intent.runways import UNKNOWN
from tmaflow.intent.states import AIRLINE, HORIZONS_S, Situation
from tmaflow.intent.training import FittedModel
from tmaflow.intent.way_on import way_on
from tmaflow.reports import ARRIVAL
from tmaflow.support.arrays import Floats
from tmaflow.tracking.updates import TrackUpdates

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


class LatestReport(NamedTuple):
    """A flight's latest report: the same `row` of the tracker's updates, the inputs and answers."""

    flight_id: str
    row: int
    updates: TrackUpdates
    inputs: ForecastInputs
    answers: Answers
    searched: tuple[Situation, int]  # where, and at which row, its analogues were last found


@dataclass(frozen=True)
class WaysOn:
    """What is believed of one flight. The tables are empty if it is unlike any in the model.

    Attributes:
        next_routes: `route` and `probability`, the likeliest first.
        flows: `flow` and `probability`, likewise.
        path: `seconds`, `latitude`, `longitude`, `altitude` and `radius_m` at each horizon.
        way: The likeliest way to the threshold or the edge of the area, which passes through
            `path`: `seconds`, `timestamp`, `latitude`, `longitude` and `altitude`.
        landing_time: When an arrival is expected over the threshold, where its `way` ends.
        landing_runway: Its likely runway.
        why: Adds one `clue` at a time, with its `value`. It gives the probability that the
            likeliest next route and flow have by then (`next_probability`, `flow_probability`),
            and what the clue added (`next_gain`, `flow_gain`).
    """

    flight_id: str
    movement: str
    route: int | None
    next_routes: pl.DataFrame
    flows: pl.DataFrame
    path: pl.DataFrame
    way: pl.DataFrame
    landing_time: datetime | None
    landing_runway: str | None
    why: pl.DataFrame


def ways_on(model: FittedModel, latest: LatestReport, runways: list[str]) -> WaysOn:
    """Explain a flight's latest report, by answering it again with less known."""
    flight_id, row, updates, latest_inputs, answers, (searched, searched_row) = latest
    answers = Answers._make(column[row] for column in answers)
    airport, forks, movement = model.facts.airport, model.forks, int(answers.movement)
    attributes = attributes_of([updates.descriptions[updates.rows["description"][row]]])
    depth = np.array([0, 0, *(level(last) + 1 for last in _CLUES.values())])
    keys = level_keys(attributes, np.array([movement]), airport)
    keys = keys * (np.arange(len(LEVELS)) < depth[:, None])
    now = searched.take(np.full(len(depth), searched_row))
    now.states[:, AIRLINE:], now.runway[:] = tags(keys), latest_inputs.now.runway[row]
    now.runway[0] = UNKNOWN
    at = forks.routes.rows(np.full(len(depth), answers.route)).astype(np.int64)
    gates = model.library.gate_model.predict(keys, now.movement)
    inputs = latest_inputs._replace(now=now, gates=gates, gate_row=np.arange(len(depth)), route=at)
    belief = predict_belief(model, inputs)
    familiar = bool(belief.familiar[-1])
    branches, flows = belief.branches * (forks.branches[at[0]] >= 0), belief.flows * familiar

    levels, names = attributes[0].levels(airport, movement), [*runways, None]
    clues = {"track so far": None, "runway in use": names[answers.runway_in_use]}
    other_end = "origin" if movement == ARRIVAL else "destination"
    clues |= {other_end if clue == "place" else clue: levels[last] for clue, last in _CLUES.items()}
    why = _why(clues, {"next": branches, "flow": flows})

    def table(seconds: Floats, positions_m: Floats) -> pl.DataFrame:
        latitude, longitude, altitude = place(model, positions_m, updates.rows[[row]])
        placed = {"latitude": latitude, "longitude": longitude, "altitude": altitude}
        return pl.DataFrame({"seconds": seconds, **placed}, nan_to_null=True).filter(familiar)

    runway = names[answers.landing_runway]
    inputs = inputs._replace(now=latest_inputs.now.take(np.full(len(depth), row)))
    way = table(*way_on(model, inputs, len(depth) - 1, answers, runway))
    path = table(np.array(HORIZONS_S), answers.positions_m)
    stamps = way.select(timestamp=pl.col("seconds") + inputs.now.time_s[0]).select(
        moment("timestamp")
    )
    landing = pl.DataFrame({"at": answers.landing_s[:1]}, nan_to_null=True).select(moment("at"))
    return WaysOn(
        flight_id=flight_id,
        movement=str(MOVEMENT_NAMES[answers.movement]),
        route=int(answers.route) or None,
        next_routes=_ranked(pl.Series("route", forks.ids[forks.branches[at[0]]]), branches[-1]),
        flows=_ranked(pl.Series("flow", model.library.flows.names, pl.String), flows[-1]),
        path=path.with_columns(radius_m=answers.radii_m[: len(path)].astype(float)),
        way=way.insert_column(1, stamps.to_series()),
        landing_time=landing.item(),
        landing_runway=runway,
        why=why.filter(familiar),
    )


def _why(clues: dict[str, str | None], questions: dict[str, Floats]) -> pl.DataFrame:
    columns = {
        "clue": pl.Series(list(clues)),
        "value": pl.Series([*clues.values()], dtype=pl.String),
    }
    for name, table in questions.items():
        best = table[:, table[-1].argmax()] if table[-1].any() else np.full(len(clues), np.nan)
        columns[f"{name}_probability"] = pl.Series(best, nan_to_null=True).cast(pl.Float64)
        columns[f"{name}_gain"] = pl.Series(np.diff(best, prepend=0.0), nan_to_null=True)
    return pl.DataFrame(columns)


def _ranked(choices: pl.Series, probabilities: Floats) -> pl.DataFrame:
    table = choices.to_frame().with_columns(probability=probabilities.astype(float))
    table = table.filter(pl.col("probability") > _NEGLIGIBLE)
    return table.sort("probability", descending=True, maintain_order=True)
