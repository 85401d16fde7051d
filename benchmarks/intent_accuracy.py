"""Print the forecast tables of docs/accuracy.md. TMAFLOW_DATA names the folder of the real sets.

Give `routes`, `trees` or `confidence` for only that part.
"""

import os
import sys
from pathlib import Path
from typing import NamedTuple

import boosted_trees
import numpy as np
import polars as pl

import tmaflow
from tmaflow.evaluation.intent import Trial

Cells = dict[str, str]


class Traffic(NamedTuple):
    """Flights that begin from `split` on are held out in the comparison with boosted trees."""

    reports: pl.DataFrame
    labels: pl.DataFrame
    airport: str
    radius: str
    split: pl.Expr

    def mine(self, reports: pl.DataFrame) -> tmaflow.Study:
        return tmaflow.mine(reports, self.airport, radius=self.radius)

    def of(self, flights: pl.DataFrame) -> pl.DataFrame:
        return self.reports.join(flights, "flight_id", "semi", maintain_order="left")


def real_sets() -> dict[str, Traffic]:
    if "TMAFLOW_DATA" not in os.environ:
        sys.exit("Set TMAFLOW_DATA to the folder that holds tracks/.")
    folder = Path(os.environ["TMAFLOW_DATA"]) / "tracks"

    def read(name: str, airport: str, radius: str, *split: int) -> Traffic:
        labels = pl.read_csv(folder / f"{name}.labels.csv", infer_schema=False)
        labels = labels.with_columns(pl.col("^threshold_time$").str.to_datetime(time_zone="UTC"))
        reports = tmaflow.read(folder / f"{name}.parquet")
        return Traffic(reports, labels, airport, radius, pl.datetime(*split, time_zone="UTC"))

    month = read("san_francisco", "KSFO", "40nm", 2021, 10, 22, 17)
    return {
        **{
            f"San Francisco {kind}s": month._replace(
                reports=month.of(month.labels.filter(movement=kind))
            )
            for kind in ("departure", "arrival")
        },
        "Barcelona": read("barcelona", "LEBL", "42km", 2023, 5, 2, 15),
        "Hong Kong": read("hong_kong", "VHHH", "120km", 2018, 5, 15),
    }


def show(columns: dict[str, Cells]) -> None:
    print("| |", " | ".join(columns), "|\n|" + "---|" * (len(columns) + 1))
    for row in dict.fromkeys(row for cells in columns.values() for row in cells):
        print("|", row, "|", " | ".join(cells.get(row, "") for cells in columns.values()), "|")
    print(flush=True)


def _methods(tables: dict[str, pl.DataFrame]) -> Cells:
    rows = tables["intent_methods"].rows()
    return {method: f"{overall:.0%} ({turning:.0%})" for method, overall, _, turning in rows}


def _figures(tables: dict[str, pl.DataFrame]) -> Cells:
    cells = {
        name.capitalize(): f"{value:.3f}" if "calibration" in name else f"{value:.1%}"
        for name, value in tables["intent_summary"].drop_nulls().rows()
        if not name.startswith("flights") and "landing" not in name
    }
    for name, column, style in (
        ("Mean km off", "mean_km", ".2f"),
        ("The same by dead reckoning,", "dead_reckoning_mean_km", ".1f"),
        ("Within the 90% radius", "within_radius", ".0%"),
        ("Mean ft off in altitude", "altitude_mean_ft", ".0f"),
    ):
        values = tables["intent_position"][column]
        cells[f"{name} at 60, 120, 180 s"] = ", ".join(format(value, style) for value in values)
    return cells


def _landings(tables: dict[str, pl.DataFrame]) -> Cells:
    style = "{mean_s:.0f} s ({median_s:.0f}), {within_interval:.0%}, {runway_right:.0%}"
    rows = tables["intent_landing"].filter(pl.col("flights") >= 20).rows(named=True)
    return {f"From {row['to_go_from_nm']} NM": style.format(**row) for row in rows}


def routes(sets: dict[str, Traffic]) -> None:
    """The tables of `evaluate`."""
    tables = {name: Trial.of(t.mine(t.reports).movements).tables() for name, t in sets.items()}
    for cells_of in _methods, _figures, _landings:
        show({name: cells for name, each in tables.items() if (cells := cells_of(each))})


def _beside_trees(traffic: Traffic) -> Cells:
    is_later = pl.col("timestamp").min().over("flight_id") >= traffic.split
    study, later = traffic.mine(traffic.reports.filter(~is_later)), traffic.reports.filter(is_later)
    states = boosted_trees.states(traffic.reports, study.airport, study.model.radius_m)
    states = states.join(traffic.labels, "flight_id", "left", maintain_order="left")
    known, asked = (
        boosted_trees.thinned(states.join(later, "flight_id", how, maintain_order="left"))
        for how in ("anti", "semi")
    )
    said = study.model.predict(later).drop("altitude", "callsign")
    asked = asked.join(said, ["flight_id", "timestamp"], "left", maintain_order="left")

    flown = study.flights.join(traffic.labels, "flight_id").drop_nulls(["flow", "label"])
    meaning = dict(flown.group_by("flow").agg(pl.col("label").mode().min()).rows())
    ahead = asked.select("latitude_120s", "longitude_120s").to_numpy().T
    ours = asked["flow"].replace_strict(meaning, default=None), study.airport.to_plane(*ahead)

    def judged(label: pl.Series, xy_m: np.ndarray) -> tuple[float, float]:
        right = asked.with_columns(right=label.eq_missing(asked["label"])).drop_nulls("label")
        early = right.filter(pl.col("progress") < 1 / 3).group_by("flight_id").agg(pl.mean("right"))
        xy_m = np.where(np.isnan(xy_m), boosted_trees.straight_on(asked), xy_m)
        missed_m = np.hypot(*(xy_m - asked.select("x_ahead", "y_ahead").to_numpy()).T)
        return early["right"].mean(), np.nanmean(missed_m) / 1000

    right, missed_km = judged(ours[0], np.column_stack(ours[1]))
    theirs = [judged(*boosted_trees.label_and_position(known, asked, told)) for told in (0, 1)]
    cells = {
        "Label right in a flight's first third": f"{right:.1%} ({max(theirs)[0]:.1%})",
        "Mean km off 120 s ahead": f"{missed_km:.2f} ({min(km for _, km in theirs):.2f})",
    }
    if "threshold_time" in asked and asked["threshold_time"].count():
        cells |= _landing_beside_trees(known, asked)
    return cells


def _landing_beside_trees(known: pl.DataFrame, asked: pl.DataFrame) -> Cells:
    def seconds(name: str) -> pl.Expr:
        return (pl.col(name) - pl.col("timestamp")).dt.total_seconds(fractional=True)

    known, asked = (
        each.with_columns(to_go=seconds("threshold_time")).filter(
            pl.col("to_go").is_between(30, 7200)
        )
        for each in (known, asked)
    )
    alone, in_traffic = (
        abs(boosted_trees.time_to_go(known, asked, others) - asked["to_go"].to_numpy()).mean()
        for others in (False, True)
    )
    missed_s = (seconds("landing_time").fill_null(0) - pl.col("to_go")).abs()
    within = pl.col("threshold_time").is_between("landing_earliest", "landing_latest")
    worst = missed_s.filter(missed_s > missed_s.quantile(0.95)).sum() / missed_s.sum()
    figures = missed_s.mean(), missed_s.median(), worst, within.fill_null(False).mean()
    mean_s, median_s, share, held = (asked.select(each).item() for each in figures)
    return {
        "Landing time, mean s off": f"{mean_s:.0f} ({in_traffic:.0f}; {alone:.0f} alone)",
        "Its median": f"{median_s:.0f}",
        "Part of it in the worst 5% of reports": f"{share:.0%}",
        "Landings within the 90% interval": f"{held:.0%}",
    }


def trees(sets: dict[str, Traffic]) -> None:
    """Ours, and in brackets the better of two sets of boosted trees."""
    show({name: _beside_trees(traffic) for name, traffic in sets.items()})


def confidence(sets: dict[str, Traffic]) -> None:
    """Hong Kong, where the model has seen little of what it is asked about."""
    traffic = sets["Hong Kong"]
    labels = traffic.labels.drop_nulls("label").sort("threshold_time")
    east, west = labels.filter(runway="07"), labels.filter(runway="25")
    cases = {
        f"All on 07 and {count} on 25; asked on 25": (
            pl.concat([east, west[:count]]),
            west[count:],
        )
        for count in (2, 10, 30)
    }
    cases |= {f"The first {n}; asked all others": (labels[:n], labels[n:]) for n in (15, 40, 120)}
    columns: dict[str, Cells] = {"Rows that state over 0.9": {}, "Right among those": {}}
    for name, (learned, others) in cases.items():
        study = traffic.mine(traffic.of(learned))
        flown = study.flights.join(labels, "flight_id").drop_nulls("flow")
        meaning = dict(flown.group_by("flow").agg(pl.col("label").mode().min()).rows())
        said = study.model.predict(traffic.of(others)).join(labels, "flight_id")
        sure = said.filter(pl.col("flow_probability") > 0.9)
        right = (sure["flow"].replace_strict(meaning, default=None) == sure["label"]).mean()
        columns["Rows that state over 0.9"][name] = f"{len(sure) / len(said):.0%}"
        columns["Right among those"][name] = "" if right is None else f"{right:.0%}"
    show(columns)


if __name__ == "__main__":
    parts, loaded = {part.__name__: part for part in (routes, trees, confidence)}, real_sets()
    for chosen in sys.argv[1:] or parts:
        parts[chosen](loaded)
