"""The traffic and questions that another predictor needs, and the reading of its answers."""

from typing import Any

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.flights.movements import Movements
from tmaflow.intent.answers import LANDING_TIMES
from tmaflow.intent.states import HORIZONS_S
from tmaflow.reports import ATTRIBUTES, TIME, from_epoch
from tmaflow.sources.options import ReadOptions
from tmaflow.sources.side_tables import SideTable, side_table
from tmaflow.sources.tables.cells import account_for, numbers, texts
from tmaflow.sources.tables.times import TimeReader
from tmaflow.support.arrays import Floats
from tmaflow.support.progress import tell
from tmaflow.tracking.tracker import Tracker
from tmaflow.tracking.updates import Fix
from tmaflow.tracks import VX, VY, VZ, X, Y, Z
from tmaflow.units import FT, FT_PER_MIN, KT

KEYS = ["flight_id", "timestamp"]
_AHEAD = "latitude", "longitude", "altitude", "radius"
# The columns of `predict` that are scored.
ANSWERS = pl.Schema(
    [
        *((name, pl.String()) for name in ("flow", "landing_runway")),
        ("next_route", pl.Int64()),
        *((name, pl.Float64()) for name in ("flow_probability", "next_probability")),
        *((f"{name}_{horizon_s}s", pl.Float64()) for horizon_s in HORIZONS_S for name in _AHEAD),
        *((name, TIME) for name in LANDING_TIMES),
    ]
)
_BATCH_ROWS = 200_000


def reports_of(movements: Movements) -> pl.DataFrame:
    """Return the reports of `movements` as they came, in time order."""
    reported = movements.reported or movements.tracks
    state = reported.state.astype(float)
    latitude, longitude = movements.airport.to_degrees(state[:, X], state[:, Y])
    place = {"latitude": latitude, "longitude": longitude, "altitude": state[:, Z] / FT}
    values = {"timestamp": reported.time_s, **place, **_speeds(movements, longitude, state)}
    reports = movements.table.select("flight_id", *ATTRIBUTES)[reported.flight]
    reports = reports.hstack(pl.DataFrame(values, nan_to_null=True))
    reports = reports.with_columns(timestamp=from_epoch(pl.col("timestamp")))
    return reports.sort("timestamp", "flight_id")


def _speeds(movements: Movements, longitude: Floats, state: Floats) -> dict[str, Floats]:
    return {
        "groundspeed": np.hypot(state[:, VX], state[:, VY]) / KT,
        "track": movements.airport.to_track_deg(longitude, state[:, VX], state[:, VY]),
        "vertical_rate": state[:, VZ] / FT_PER_MIN,
    }


def with_causal_speeds(reports: pl.DataFrame, movements: Movements) -> pl.DataFrame:
    """Return `reports` of `movements` with the tracker's speeds, which rest on the past alone.

    Those of a repaired track are smoothed over both sides, and so give away the next turn.
    """
    tracker = Tracker(movements.airport, movements.radius_m, movements.runways)
    state = np.full((len(reports), VZ + 1), np.nan)
    for start in range(0, len(reports), _BATCH_ROWS):
        rows = tracker.update(reports.slice(start, _BATCH_ROWS)).rows
        rows = rows[(rows["fix"] >= Fix.STALE) & rows["state"][:, VX:VZ].any(axis=1)]
        state[start + rows["row"]] = rows["state"][:, : VZ + 1]
    speeds = _speeds(movements, reports["longitude"].to_numpy(), state)
    return reports.with_columns(pl.DataFrame(speeds, nan_to_null=True))


def read_answers(source: Any, options: ReadOptions) -> pl.DataFrame:
    """Return the `KEYS` and `ANSWERS` of a file or frame, which may lack some of the latter."""
    names = dict.fromkeys([*KEYS, *ANSWERS], "")
    with side_table(source, names, [*([key] for key in KEYS), ANSWERS.names()], options) as table:
        given = {name: _column(table, name, options) for name in names if name in table.cells}
        answers = pl.concat([pl.DataFrame(given), pl.DataFrame(schema=ANSWERS)], how="diagonal")
        if len(twice := answers.filter(answers.select(_rounded_keys()).is_duplicated())):
            raise InputError(
                f"it answers {twice['flight_id'][0]!r} twice at {twice['timestamp'][0]}. "
                "Give one row for each of questions.parquet."
            )
    return answers


def _column(table: SideTable, name: str, options: ReadOptions) -> pl.Series:
    cells, kind = table.cells[name], ANSWERS.get(name, TIME if name == "timestamp" else pl.String)
    if cells.null_count() == len(cells):
        return cells.cast(kind)
    if kind == pl.String:
        return texts(cells, "filed_runway" if "runway" in name else "label", table.protected)
    if kind == TIME:
        return TimeReader(options, "utc", table.tally, in_order=False).read(cells)
    values = numbers(cells, table.decimal_comma, {})
    account_for(cells, values, "numbers", "Give them as `predict` does.", table.tally)
    low, high = (
        (0, 1) if "probability" in name else (-90, 90) if "latitude" in name else (None,) * 2
    )
    if len(wrong := values.filter(values != values.clip(low, high))):
        raise InputError(f"column {name!r} has {wrong[0]:g}. It must be from {low} to {high}.")
    return values.cast(kind, strict=False)


def _rounded_keys() -> list[pl.Expr]:
    """A time that went through another program may have lost its last digits."""
    return [pl.col("flight_id"), pl.col("timestamp").cast(TIME).dt.round("1ms")]


def side_by_side(own: pl.DataFrame, others: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Return, by predictor, the rows of `own` that the `others` answer too, with its `ANSWERS`."""
    keys = own.select(_rounded_keys()).with_row_index()
    found = keys.join(others.with_columns(_rounded_keys()), KEYS, maintain_order="left")
    if found.is_empty():
        raise InputError(
            "--answers has no flight_id and timestamp of questions.parquet. Answer those that "
            "`evaluate` wrote for the same input and options."
        )
    if not len(own) == len(found) == len(others):
        tell(
            f"{len(found):,} of the {len(others):,} answers are to the {len(own):,} questions. "
            "Both predictors are scored on those alone."
        )
    shared = own[found["index"]]
    return {"tmaflow": shared, "answers": shared.with_columns(found[ANSWERS.names()])}
