"""How well intent is predicted for the last flights of a study, by a model of the earlier ones."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from tmaflow.evaluation.intent_forks import fork_tables, with_route_flown
from tmaflow.evaluation.questions import (
    ANSWERS,
    KEYS,
    reports_of,
    side_by_side,
    with_causal_speeds,
)
from tmaflow.flights.movements import Movements
from tmaflow.flows.baseline import KnownFlows
from tmaflow.intent.states import HORIZONS_S
from tmaflow.model import Model
from tmaflow.reports import to_epoch
from tmaflow.support.arrays import Floats
from tmaflow.support.progress import step, tell
from tmaflow.tracks import Tracks, X, Y, Z
from tmaflow.units import FT, NM

HELD_OUT = 1 / 3

_MOST_HELD_OUT = 5000  # flights: enough for every figure, however large the study
_BINS = 10
_TO_GO_NM = np.array([0, 5, 10, 20, 30, 40, 60, 80, 120])
_SURE = 0.9  # a probability that a user would act on


class Trial(NamedTuple):
    """A `model` of the `earlier` flights, and its `answers` to the `reports` of `later` ones."""

    model: Model
    earlier: Movements
    later: Movements
    reports: pl.DataFrame
    answers: pl.DataFrame

    @classmethod
    def of(cls, movements: Movements, held_out: float = HELD_OUT) -> Self:
        """Hold out the last of the `movements`, whose table has each one's `flow` or null."""
        count = len(movements)
        first = count - min(round(count * held_out), _MOST_HELD_OUT)
        earlier, later = map(movements.take, np.split(np.arange(count), [first]))
        model = Model.fit(earlier, KnownFlows.empty(movements.airport, movements.radius_m))
        flows = movements.table["flow"]
        if unseen := (~flows[first:].drop_nulls().is_in(flows[:first].implode())).sum():
            tell(
                f"{unseen:,} of the {len(later):,} held-out flights are in flows that no earlier "
                "one flew, as after a change of runway. No method can name those."
            )
        step("Predicting the held-out flights")
        reports = reports_of(later)
        answers = model.predictor().answer(reports).drop_nulls("movement")
        return cls(model, earlier, later, reports, answers)

    def exercise(self) -> dict[str, pl.DataFrame]:
        """Return, by name, what another predictor may learn from, is asked, and has to beat."""
        outcomes = self.earlier.table["flight_id", "movement", "flow", "runway", "runway_time"]
        learned = with_causal_speeds(reports_of(self.earlier), self.earlier)
        asked = with_causal_speeds(self.reports, self.later)
        asked = asked.cast({"timestamp": self.answers.schema["timestamp"]})
        return {
            "learned": learned.join(outcomes, "flight_id", maintain_order="left"),
            "questions": asked.join(self.answers[*KEYS, "route"], KEYS, maintain_order="left"),
            "tmaflow_answers": self.answers.select(*KEYS, *ANSWERS),
        }

    def tables(self, others: pl.DataFrame | None = None) -> dict[str, pl.DataFrame]:
        """Return the scores by name. With the `others`' answers, each has a column `predictor`.

        A table has no rows where there is nothing to measure, as when no route forks.
        """
        flights = self.later.table.select("flight_id", "start", "end", flow_flown="flow")
        rows = self.answers.join(
            flights.with_row_index("flight"), "flight_id", maintain_order="left"
        )
        rows = rows.with_columns(
            time_s=to_epoch(pl.col("timestamp")),
            progress=(pl.col("timestamp") - pl.col("start")) / (pl.col("end") - pl.col("start")),
        )
        answered = with_route_flown(rows)
        if others is None:
            return fork_tables(self.model, self.later.table, answered) | self._scores(answered)
        both = side_by_side(answered, others)
        scores = {
            predictor: self._scores(answers_of_one) for predictor, answers_of_one in both.items()
        }
        rival = both["answers"]["next_route"]
        return fork_tables(self.model, self.later.table, both["tmaflow"], rival) | {
            name: pl.concat(
                each[name].select(pl.lit(predictor).alias("predictor"), pl.all())
                for predictor, each in scores.items()
            )
            for name in scores["tmaflow"]
        }

    def _scores(self, answers: pl.DataFrame) -> dict[str, pl.DataFrame]:
        claims, landings = _claims(answers), _landings(self.later, answers)
        sizes = len(self.earlier), len(self.later)
        return {
            "intent_summary": _summary(claims, answers, landings, *sizes),
            "intent_calibration": _calibration(claims),
            "intent_position": _position(self.later, answers),
            "intent_landing": _by_distance(landings),
        }


def _if_given(column: str, score: pl.Expr) -> pl.Expr:
    """A question left open is answered wrongly, unless the predictor never answers its kind."""
    return pl.when(pl.col(column).count() > 0).then(score)


def _claims(answers: pl.DataFrame) -> pl.DataFrame:
    """Return every stated probability, and whether what it was stated for came true."""
    asked = {
        "next route": ("next_route", "next_probability", "next_flown"),
        "flow": ("flow", "flow_probability", "flow_flown"),
    }
    return pl.concat(
        answers.drop_nulls([predicted, probability]).select(
            question=pl.lit(question),
            stated=probability,
            right=pl.col(predicted).eq_missing(pl.col(flown)),
        )
        for question, (predicted, probability, flown) in asked.items()
    )


def _calibration(claims: pl.DataFrame) -> pl.DataFrame:
    low = (pl.col("stated") * _BINS).floor().clip(0, _BINS - 1) / _BINS
    table = claims.group_by("question", probability_from=low).agg(
        reports=pl.len(), stated=pl.col("stated").mean(), observed=pl.col("right").mean()
    )
    return table.sort("question", "probability_from")


def _summary(
    claims: pl.DataFrame, answers: pl.DataFrame, landings: pl.DataFrame, learned: int, held_out: int
) -> pl.DataFrame:
    bins = _calibration(claims)
    gap = ((pl.col("stated") - pl.col("observed")).abs() * pl.col("reports")).sum()
    errors = dict(bins.group_by("question").agg(gap / pl.col("reports").sum()).rows())
    sure = claims.filter(pl.col("stated") > _SURE, question="flow")
    right = _if_given("flow", pl.col("flow").eq_missing(pl.col("flow_flown")))
    in_flow = answers.drop_nulls("flow_flown").with_columns(right=right)

    def by_flight(rows: pl.DataFrame) -> object:
        return rows.group_by("flight").agg(pl.mean("right"))["right"].mean()

    figures = {
        "flights learned": learned,
        "flights held out": held_out,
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
        within=_if_given("landing_latest", landed.is_between(earliest, latest).fill_null(False)),
        interval_s=(latest - earliest).dt.total_seconds(),
        runway_right=_if_given("landing_runway", runway.str.starts_with(pl.col("runway_flown"))),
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
        predicted = rows.select(f"latitude_{horizon_s}s", f"longitude_{horizon_s}s").to_numpy().T
        said_x, said_y = airport.to_plane(*predicted)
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
    table = pl.concat(misses).fill_nan(None).group_by("seconds", maintain_order=True)
    return table.agg(
        reports=pl.len(),
        answered=pl.col("missed").is_not_null().mean(),
        mean_km=pl.col("missed").mean(),
        median_km=pl.col("missed").median(),
        dead_reckoning_mean_km=pl.col("reckoned").mean(),
        dead_reckoning_median_km=pl.col("reckoned").median(),
        radius_km=pl.col("radius").mean(),
        within_radius=(pl.col("missed") <= pl.col("radius")).mean(),
        altitude_mean_ft=pl.col("height").mean(),
    )
