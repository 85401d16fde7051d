"""How well intent is predicted for the last flights of a study, by a model of the earlier ones."""

import numpy as np
import polars as pl

from tmaflow.evaluation.intent_forks import fork_tables, with_route_flown
from tmaflow.flights.movements import Movements
from tmaflow.flows.baseline import KnownFlows
from tmaflow.intent.states import HORIZONS_S
from tmaflow.model import Model
from tmaflow.reports import ATTRIBUTES, from_epoch, to_epoch
from tmaflow.support.arrays import Floats
from tmaflow.support.progress import step, tell
from tmaflow.tracks import VX, VY, VZ, Tracks, X, Y, Z
from tmaflow.units import FT, FT_PER_MIN, KT, NM

HELD_OUT = 1 / 3

_MOST_HELD_OUT = 5000  # flights: enough for every figure, however large the study
_BINS = 10
_TO_GO_NM = np.array([0, 5, 10, 20, 30, 40, 60, 80, 120])
_SURE = 0.9  # a probability that a user would act on


def evaluate_intent(movements: Movements, held_out: float = HELD_OUT) -> dict[str, pl.DataFrame]:
    """Return tables by name. `movements.table` has each flight's `flow`, null for outliers.

    A table has no rows where there is nothing to measure, as when no route forks.
    """
    count = len(movements)
    first = count - min(round(count * held_out), _MOST_HELD_OUT)
    model = Model.fit(
        movements.take(np.arange(first)), KnownFlows.empty(movements.airport, movements.radius_m)
    )
    later = movements.take(np.arange(first, count))
    flows = movements.table["flow"]
    if unseen := (~flows[first:].drop_nulls().is_in(flows[:first].implode())).sum():
        tell(
            f"{unseen:,} of the {len(later):,} held-out flights are in flows that no earlier one "
            "flew, as after a change of runway. No method can name those."
        )
    step("Predicting the held-out flights")
    answers = with_route_flown(_answers(model, later))
    claims, landings = _claims(answers), _landings(later, answers)
    return {
        "intent_summary": _summary(claims, answers, landings, first, len(later)),
        **fork_tables(model, later.table, answers),
        "intent_calibration": _calibration(claims),
        "intent_position": _position(later, answers),
        "intent_landing": _by_distance(landings),
    }


def _answers(model: Model, movements: Movements) -> pl.DataFrame:
    """Answer the reports as they came, and add each one's `flight` row, `time_s` and `progress`."""
    airport, reported = movements.airport, movements.reported or movements.tracks
    state = reported.state.astype(float)
    latitude, longitude = airport.to_degrees(state[:, X], state[:, Y])
    values = {
        "timestamp": reported.time_s,
        "latitude": latitude,
        "longitude": longitude,
        "altitude": state[:, Z] / FT,
        "groundspeed": np.hypot(state[:, VX], state[:, VY]) / KT,
        "track": airport.to_track_deg(longitude, state[:, VX], state[:, VY]),
        "vertical_rate": state[:, VZ] / FT_PER_MIN,
    }
    flight = np.repeat(np.arange(len(movements)), reported.lengths)
    reports = movements.table.select("flight_id", *ATTRIBUTES)[flight]
    reports = reports.hstack(pl.DataFrame(values, nan_to_null=True))
    reports = reports.with_columns(timestamp=from_epoch(pl.col("timestamp")))
    answers = model.predictor().answer(reports.sort("timestamp", "flight_id"))
    flights = movements.table.select("flight_id", "start", "end", flow_flown="flow")
    answers = answers.join(flights.with_row_index("flight"), "flight_id", maintain_order="left")
    return answers.drop_nulls("movement").with_columns(
        time_s=to_epoch(pl.col("timestamp")),
        progress=(pl.col("timestamp") - pl.col("start")) / (pl.col("end") - pl.col("start")),
    )


def _claims(answers: pl.DataFrame) -> pl.DataFrame:
    """Return every stated probability, and whether what it was stated for came true."""
    asked = {
        "next route": ("next_route", "next_probability", "next_flown"),
        "flow": ("flow", "flow_probability", "flow_flown"),
    }
    return pl.concat(
        answers.drop_nulls(said).select(
            question=pl.lit(question),
            stated=probability,
            right=pl.col(said).eq_missing(pl.col(flown)),
        )
        for question, (said, probability, flown) in asked.items()
    )


def _calibration(claims: pl.DataFrame) -> pl.DataFrame:
    low = (pl.col("stated") * _BINS).floor().clip(0, _BINS - 1) / _BINS
    table = claims.group_by("question", probability_from=low).agg(
        reports=pl.len(), stated=pl.col("stated").mean(), observed=pl.col("right").mean()
    )
    return table.sort("question", "probability_from")


def _summary(
    claims: pl.DataFrame, answers: pl.DataFrame, landings: pl.DataFrame, learned: int, held: int
) -> pl.DataFrame:
    bins = _calibration(claims)
    gap = ((pl.col("stated") - pl.col("observed")).abs() * pl.col("reports")).sum()
    errors = dict(bins.group_by("question").agg(gap / pl.col("reports").sum()).rows())
    sure = claims.filter(pl.col("stated") > _SURE, question="flow")
    in_flow = answers.drop_nulls("flow_flown")
    right = pl.col("flow").eq_missing(pl.col("flow_flown")).mean()

    def by_flight(rows: pl.DataFrame) -> object:
        return rows.group_by("flight").agg(right)["flow"].mean()

    figures = {
        "flights learned": learned,
        "flights held out": held,
        "flow right in a flight's first third": by_flight(
            in_flow.filter(pl.col("progress") < 1 / 3)
        ),
        "flow right over the whole flight": by_flight(in_flow),
        "share of reports off every route": answers["off_route"].mean(),
        "calibration error of the next route": errors.get("next route"),
        "calibration error of the flow": errors.get("flow"),
        f"flow right where over {_SURE} is stated": sure["right"].mean(),
        "mean error of the landing time in seconds": landings["missed_s"].mean(),
        "landings within their interval": landings["within"].mean(),
    }
    value = pl.Series(list(figures.values()), dtype=pl.Float64, strict=False)
    return pl.DataFrame({"figure": list(figures), "value": value})


def _at(tracks: Tracks, values: Floats, answers: pl.DataFrame, ahead_s: float = 0) -> Floats:
    """Return the value on each answer's own track, so long after it, of one for every point."""
    if not len(answers):
        return np.empty(0)
    start_s, end_s = tracks.time_s[tracks.offsets[:-1]], tracks.time_s[tracks.offsets[1:] - 1]
    shift_s = np.cumsum(end_s - start_s + 1) - end_s  # lays the flights end to end
    flight = answers["flight"].to_numpy()
    time_s = (answers["time_s"].to_numpy() + ahead_s).clip(start_s[flight], end_s[flight])
    axis_s = tracks.time_s + np.repeat(shift_s, tracks.lengths)
    return np.asarray(np.interp(time_s + shift_s[flight], axis_s, values))


def _landings(movements: Movements, answers: pl.DataFrame) -> pl.DataFrame:
    """Judge the landing time and runway at each report of an arrival before its threshold."""
    tracks, landed = movements.tracks, pl.col("runway_time")
    flown = movements.table.select("runway_time", true="movement", runway_flown="runway")
    rows = answers.hstack(flown[answers["flight"]])
    rows = rows.filter(pl.col("timestamp") < landed, true="arrival")
    along_m = np.hypot(*np.diff(tracks.state[:, :Z], axis=0, prepend=0).T).cumsum()
    to_go_m = along_m[tracks.offsets[1:] - 1][rows["flight"]] - _at(tracks, along_m, rows)
    earliest, latest = pl.col("landing_earliest"), pl.col("landing_latest")
    runway = pl.col("landing_runway").fill_null("")
    return rows.select(
        "flight",
        to_go_nm=to_go_m / NM,
        missed_s=(pl.col("landing_time") - landed).dt.total_seconds(fractional=True).abs(),
        within=landed.is_between(earliest, latest).fill_null(False),
        interval_s=(latest - earliest).dt.total_seconds(),
        runway_right=runway.str.starts_with(pl.col("runway_flown")),
    )


def _by_distance(landings: pl.DataFrame) -> pl.DataFrame:
    band = _TO_GO_NM.searchsorted(landings["to_go_nm"].to_numpy().clip(0), "right") - 1
    table = landings.group_by(pl.Series("to_go_from_nm", _TO_GO_NM[band])).agg(
        flights=pl.col("flight").n_unique(),
        reports=pl.len(),
        answered=pl.col("missed_s").is_not_null().mean(),
        mean_s=pl.col("missed_s").mean(),
        median_s=pl.col("missed_s").median(),
        interval_s=pl.col("interval_s").mean(),
        within_interval=pl.col("within").mean(),
        runway_right=pl.col("runway_right").mean(),
    )
    return table.sort("to_go_from_nm")


def _position(movements: Movements, answers: pl.DataFrame) -> pl.DataFrame:
    """Judge the reports whose flights were still in the air, and in the area, by the horizon."""
    airport, tracks = movements.airport, movements.tracks
    misses = []
    for horizon_s in HORIZONS_S:
        rows = answers.filter(pl.col("timestamp") + pl.duration(seconds=horizon_s) <= pl.col("end"))
        x, y, z = (_at(tracks, tracks.state[:, k], rows, horizon_s) for k in (X, Y, Z))
        said = rows.select(f"latitude_{horizon_s}s", f"longitude_{horizon_s}s").to_numpy().T
        said_x, said_y = airport.to_plane(*said)
        now = rows.select("latitude", "longitude", "groundspeed", "track").to_numpy().T
        (now_x, now_y), (vx, vy) = airport.to_plane(*now[:2]), airport.to_velocity(*now[1:])
        misses.append(
            rows.select(
                seconds=horizon_s,
                missed=np.hypot(said_x - x, said_y - y) / 1000,
                reckoned=np.hypot(now_x + vx * horizon_s - x, now_y + vy * horizon_s - y) / 1000,
                radius=pl.col(f"radius_{horizon_s}s") / 1000,
                height=(pl.col(f"altitude_{horizon_s}s") - z / FT).abs(),
            )
        )
    table = pl.concat(misses).group_by("seconds", maintain_order=True)
    return table.agg(
        reports=pl.len(),
        mean_km=pl.col("missed").mean(),
        median_km=pl.col("missed").median(),
        dead_reckoning_mean_km=pl.col("reckoned").mean(),
        dead_reckoning_median_km=pl.col("reckoned").median(),
        radius_km=pl.col("radius").mean(),
        within_radius=(pl.col("missed") <= pl.col("radius")).mean(),
        altitude_mean_ft=pl.col("height").mean(),
    )
