"""The baseline of intent: scikit-learn's boosted trees, on states made straight from reports."""

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from tmaflow.airport import Airport

AHEAD_S = 120
MOST_ROWS = 150_000

_MOTION = ["x", "y", "vx", "vy", "altitude", "climb", "entry_x", "entry_y"]
_ATTRIBUTES = ["airline", "typecode", "origin", "destination"]
_TRAFFIC = ["aloft", "below", "last_vx", "last_vy", "last_delay"]
_SETTINGS = {"early_stopping": False, "random_state": 0}
_BASELINE_S, _AIRBORNE_FT = 8, 500


def states(reports: pl.DataFrame, airport: Airport, radius_m: float) -> pl.DataFrame:
    """Return a row for each report in the air and in the area, in time order."""
    rows = reports.unique(["flight_id", "timestamp"], keep="first").sort("timestamp", "flight_id")
    x, y = airport.to_plane(rows["latitude"].to_numpy(), rows["longitude"].to_numpy())
    vx, vy = airport.to_velocity(*rows.select("longitude", "groundspeed", "track").to_numpy().T)
    time_s, own = pl.col("timestamp").dt.epoch("ms") / 1e3, "flight_id"
    rows = rows.select(own, "timestamp", "altitude", *_ATTRIBUTES[1:], "callsign", t=time_s)
    rows = rows.with_columns(x=x, y=y, vx=vx, vy=vy).fill_nan(None)

    def shifted(by_s: float, strategy: str) -> pl.DataFrame:
        wanted = rows.select(own, at=pl.col("t") + by_s)
        there = rows.select(own, "t", "x", "y", "altitude")
        keys = {"left_on": "at", "right_on": "t", "by": own, "check_sortedness": False}
        return wanted.join_asof(there, strategy=strategy, **keys)

    back, before, after = (
        shifted(-_BASELINE_S, "backward"),
        shifted(AHEAD_S, "backward"),
        shifted(AHEAD_S, "forward"),
    )
    share = ((before["at"] - before["t"]) / (after["t"] - before["t"])).fill_nan(0)
    rate = {c: (rows[c] - back[c]) / (rows["t"] - back["t"]) for c in ("x", "y", "altitude")}
    rows = rows.with_columns(
        **{f"v{c}": pl.coalesce(f"v{c}", rate[c]) for c in "xy"},
        **{f"{c}_ahead": before[c] + share * (after[c] - before[c]) for c in "xy"},
        climb=rate["altitude"],
        airline=pl.col("callsign").str.extract(r"^(.\D*)"),
        range=(pl.col("x") ** 2 + pl.col("y") ** 2).sqrt(),
    ).filter(pl.col("range") < radius_m, pl.col("altitude") > _AIRBORNE_FT)
    first_s, last_s = pl.min("t").over(own), pl.max("t").over(own)
    rows = rows.with_columns(
        pl.when(pl.col("t") + AHEAD_S <= last_s).then(pl.col("x_ahead", "y_ahead")),
        entry_x=pl.first("x").over(own),
        entry_y=pl.first("y").over(own),
        progress=(pl.col("t") - first_s) / (last_s - first_s),
    )
    return _with_traffic(rows.drop_nulls("vx"))


def _with_traffic(rows: pl.DataFrame) -> pl.DataFrame:
    """Add how many were in the air a minute ago, and how the last flights to land had fared."""
    rows = rows.with_row_index().with_columns(minute=pl.col("t") // 60)
    others = rows.group_by(pl.col("minute") + 1, "flight_id").agg(other=pl.last("altitude"))
    pairs = rows.select("index", "minute", "altitude").join(others, "minute")
    counts = pairs.group_by("index").agg(
        aloft=pl.len(), below=(pl.col("other") < pl.col("altitude")).sum()
    )
    ends = rows.group_by("flight_id").agg(
        pl.last("t"),
        last_vx=pl.last("vx"),
        last_vy=pl.last("vy"),
        took=pl.last("t") - pl.first("t"),
        entry=(pl.arctan2("entry_x", "entry_y").first() * 3).round(),
    )
    way = "entry", pl.arctan2("last_vx", "last_vy").round()
    delay = pl.col("took") - pl.col("took").rolling_median(200, min_samples=1).over(way)
    ends = ends.sort("t", "flight_id").with_columns(last_delay=delay.rolling_mean(5, min_samples=1))
    rows = rows.join(counts, "index", "left", maintain_order="left")
    return rows.join_asof(ends.select("t", *_TRAFFIC[2:]), on="t", allow_exact_matches=False)


def thinned(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.gather_every(len(rows) // MOST_ROWS + 1)


def straight_on(rows: pl.DataFrame) -> np.ndarray:
    return rows.select("x", "y").to_numpy() + AHEAD_S * rows.select("vx", "vy").to_numpy()


def label_and_position(
    known: pl.DataFrame, asked: pl.DataFrame, attributes: bool
) -> tuple[pl.Series, np.ndarray]:
    """Return the label and the place ahead of each row `asked`. The trees see the true labels."""
    texts = [name for name in _ATTRIBUTES if attributes and known[name].count()]
    both = pl.concat([each.select(*texts, *_MOTION) for each in (known, asked)])
    numbers = both.with_columns(pl.col(texts).rank("dense")).cast(pl.Float64).to_numpy()
    train, test = np.split(numbers, [len(known)])
    settings = _SETTINGS | {"categorical_features": list(range(len(texts))) or None}

    labelled = known["label"].is_not_null().to_numpy()
    classifier = HistGradientBoostingClassifier(max_iter=40, l2_regularization=1, **settings)
    label = classifier.fit(train[labelled], known["label"].drop_nulls()).predict(test)
    bend = known.select("x_ahead", "y_ahead").to_numpy() - straight_on(known)
    seen = np.isfinite(bend[:, 0])
    regressor = HistGradientBoostingRegressor(loss="absolute_error", max_iter=200, **settings)
    bends = [regressor.fit(train[seen], axis[seen]).predict(test) for axis in bend.T]
    return pl.Series(label, dtype=pl.String), straight_on(asked) + np.column_stack(bends)


def time_to_go(known: pl.DataFrame, asked: pl.DataFrame, others: bool) -> np.ndarray:
    """Return the seconds to the threshold at each row `asked`, with or without other traffic."""
    names = [*_MOTION, "range", *(_TRAFFIC if others else [])]
    regressor = HistGradientBoostingRegressor(loss="absolute_error", max_iter=300, **_SETTINGS)
    return regressor.fit(known.select(names), known["to_go"]).predict(asked.select(names))
