"""Tables 2 and 3 of Yang, Zhang and Cai: the branch that each method predicts at each fork."""

import numpy as np
import polars as pl

from tmaflow.intent.attributes import attributes_of, level_keys
from tmaflow.intent.forks import PUBLISHED, Forks, Weights
from tmaflow.model import Model
from tmaflow.reports import ARRIVAL, MOVEMENTS
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.compass import signed_deg

_ALONE = {f"{name.replace('_', ' ')} alone": Weights(**{name: 1.0}) for name in Weights._fields}
METHODS = ("commonest branch", "call sign table", *_ALONE, *PUBLISHED, "auto")

_BEFORE_S = np.array([0, 30, 60, 120, 240])
_APPROACH_M = 3000.0  # the last stretch of a route, from which a branch's turn is measured


def with_route_flown(answers: pl.DataFrame) -> pl.DataFrame:
    """Add the next other route that each report's flight took, and the seconds until it did."""
    on_route = pl.col("route").forward_fill().over("flight")
    joins = pl.col("route").is_not_null() & on_route.ne_missing(on_route.shift().over("flight"))
    answers = answers.with_columns(joins=joins)

    def coming(name: str) -> pl.Expr:
        return pl.when("joins").then(name).shift(-1).backward_fill().over("flight")

    return answers.with_columns(
        next_flown=coming("route"), before_s=coming("time_s") - pl.col("time_s")
    )


def fork_tables(
    model: Model, flights: pl.DataFrame, answers: pl.DataFrame, rival: pl.Series | None = None
) -> dict[str, pl.DataFrame]:
    """Judge the reports made before a fork by flights that went on along one of its branches.

    Another predictor's next route at each of the `answers`, `rival`, is the method "answers".
    """
    methods = list(METHODS)
    if rival is not None and rival.count():
        methods, answers = [*METHODS, "answers"], answers.with_columns(answers=rival.fill_null(0))
    forks = model.fitted.forks
    branches = _branches(forks)
    asked = answers.drop("movement").rename({"next_flown": "branch"})
    asked = asked.join(branches, ["route", "branch"], maintain_order="left")
    asked = asked.with_columns(**_choices(model, flights, asked))
    right = [(pl.col(method) == pl.col("branch")).mean() for method in methods]
    sizes = pl.col("flight").n_unique().alias("flights"), pl.len().alias("reports")

    by_branch = asked.group_by(branches.columns).agg(*sizes, *right).sort("route", "branch")
    names = dict(zip(forks.routes.id.tolist(), forks.routes.names(), strict=True))

    def named(*columns: str) -> pl.Expr:
        spoken = pl.col(columns).replace_strict(names, default=None, return_dtype=pl.String)
        return spoken.name.suffix("_name")

    predicted = asked.unpivot(
        methods,
        index=["route", "branch", "turning"],
        variable_name="method",
        value_name="said",
    ).with_columns(pl.col("method").cast(pl.Enum(methods)))
    is_right = pl.col("said") == pl.col("branch")
    by_method = predicted.group_by("method").agg(
        all_branches=is_right.mean(),
        straight_branches=is_right.filter(~pl.col("turning")).mean(),
        turning_branches=is_right.filter("turning").mean(),
    )
    confusion = predicted.group_by("method", "route", flown="branch", said="said").len("reports")
    confusion = confusion.sort(pl.all()).cast({"method": pl.String})
    since = _BEFORE_S[_BEFORE_S.searchsorted(asked["before_s"].to_numpy(), "right") - 1]
    by_time = asked.group_by(pl.Series("at_least_s", since)).agg(*sizes, *right)
    return {
        "intent_methods": by_method.sort("method").cast({"method": pl.String}),
        "intent_forks": by_branch.select(
            "movement",
            "route",
            named("route"),
            "branch",
            named("branch"),
            pl.exclude("movement", "route", "branch"),
        ),
        "intent_confusion": confusion.with_columns(named("route", "flown", "said")),
        "intent_before_fork": by_time.sort("at_least_s"),
    }


def _branches(forks: Forks) -> pl.DataFrame:
    """List the branches of each fork. All but the straightest count as turning."""
    routes = forks.routes
    row, place = np.nonzero(forks.branches >= 0)
    branch = forks.branches[row, place]
    lines = [routes.line(k)[:, :2] for k in row.tolist()]
    coming = np.array([_last_stretch(line) for line in lines]).reshape(-1, 2)
    going = routes.end_xy[branch] - routes.end_xy[row]
    turn_deg = np.degrees(np.arctan2(*going.T) - np.arctan2(*coming.T))
    table = pl.DataFrame(
        {
            "movement": pl.Series([MOVEMENTS[m] for m in routes.movement[row]], dtype=pl.String),
            "route": routes.id[row].astype(np.int64),
            "branch": routes.id[branch].astype(np.int64),
            "turn_deg": signed_deg(turn_deg).round(),
        }
    )
    turning = pl.col("turn_deg").abs().rank("ordinal").over("route") > 1
    return table.filter(pl.len().over("route") > 1).with_columns(turning=turning)


def _last_stretch(line: Floats) -> Floats:
    back = np.flatnonzero(np.hypot(*(line - line[-1]).T) >= _APPROACH_M)
    return np.asarray(line[-1] - line[back.max(initial=0)])


def _choices(model: Model, flights: pl.DataFrame, asked: pl.DataFrame) -> dict[str, Ints]:
    """Return the branch that each method names at each report."""
    forks, airport = model.fitted.forks, model.airport
    row = forks.routes.rows(asked["route"].to_numpy()).astype(np.int64)
    movement = (flights["movement"] == MOVEMENTS[ARRIVAL]).to_numpy().astype(np.int64)
    keys = level_keys(attributes_of(flights), movement, airport)[asked["flight"].to_numpy()]
    latitude, longitude, track = asked.select("latitude", "longitude", "track").to_numpy().T
    xy_m = np.column_stack(airport.to_plane(latitude, longitude))
    course = np.radians(track - airport.convergence_deg(longitude))
    logs = forks.log_probabilities(row, keys, xy_m, course)
    scores = {
        "commonest branch": forks.shares[row],
        "call sign table": forks.counts(row, keys)[:, 0],
        **{name: forks.published(row, logs, w) for name, w in (_ALONE | PUBLISHED).items()},
    }
    choices = {name: forks.likeliest(row, score)[0] for name, score in scores.items()}
    return choices | {"auto": asked["next_route"].to_numpy()}
