"""The flows must not depend on how much of the same traffic was recorded, or how far out."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hand_made import ZURICH, departure, stream
from sklearn.metrics import adjusted_rand_score

import tmaflow
from tmaflow.flows.mining import find_flows
from tmaflow.flows.valleys import ways_among
from tmaflow.settings import Settings
from tmaflow.units import NM


def gates(bearings_deg):
    angles = np.radians(bearings_deg)
    ends = np.column_stack([np.sin(angles), np.cos(angles)])
    lines = ends[:, None] * np.linspace(0, 44 * NM, 52)[:, None]
    found = np.empty(len(lines), int)
    for k, rows in enumerate(
        ways_among(lines, 4, max(3, len(lines) // 133), min(1, 2000 / len(lines)))
    ):
        found[rows] = k
    return found


@pytest.mark.parametrize("flights", [400, 4000, 20_000])
@pytest.mark.parametrize("turned", [0, 312])
def test_close_gates_are_parted_and_a_fan_is_not_however_many_fly(flights, turned):
    random = np.random.default_rng(flights)
    truth = random.choice(3, flights, p=[0.3, 0.2, 0.5])
    bearings = random.normal(np.array([45, 52, 150])[truth], np.array([0.7, 0.7, 12])[truth])
    assert adjusted_rand_score(truth, gates(bearings + turned)) > 0.98


def test_a_few_flights_far_from_the_rest_have_a_gate_of_their_own():
    found = gates(np.concatenate([np.linspace(195, 205, 300), [250, 251, 252]]))
    assert len(set(found[:300])) == len(set(found[300:])) == 1 and found[0] != found[-1]


@pytest.fixture(scope="module")
def streams():
    gates_deg = {"A": 100, "B": 170, "C": 235}
    return pl.concat(stream(departure, n, 10, g, interval_s=12) for n, g in gates_deg.items())


def test_coverage_that_stops_short_is_used_and_said(streams, run, tmp_path):
    x_m, y_m = ZURICH.to_plane(streams["latitude"].to_numpy(), streams["longitude"].to_numpy())
    streams.filter(np.hypot(x_m, y_m) < 20 * NM).write_parquet(tmp_path / "near.parquet")
    said = run("mine", tmp_path / "near.parquet", "-o", tmp_path / "out").stdout
    assert "stop short of the 40 NM radius" in said and "departures to 19 NM" in said
    assert pl.read_csv(tmp_path / "out" / "flows.csv")["flights"].to_list() == [10] * 3

    whole = tmaflow.mine(streams, "LSZH")
    assert whole.summary["coverage_note"] is None
    (tmp_path / "whole").mkdir()
    whole.flows.known.save(tmp_path / "whole")
    for reports, model in (pl.read_parquet(tmp_path / "near.parquet"), "whole"), (streams, "out"):
        reports = reports.with_columns(pl.col("timestamp").dt.offset_by("400d"))
        moved = tmaflow.mine(reports, model=tmp_path / model).comparison
        assert moved["flights_now"].to_list() == [10] * 3 and not moved["new"].any()


def test_a_small_study_calls_no_ordinary_flight_unusual():
    singles = [departure(f"S{k}", gate, at=150) for k, gate in enumerate((40, 90, 280))]
    study = tmaflow.mine(pl.concat([stream(departure, "D", 4, 200), *singles]), "LSZH")
    alone = study.flights.filter(pl.col("flow").is_null())
    assert len(alone) == 3 == alone["outlier_score"].null_count()
    assert set(alone["reason"]) == {"too few flights to judge it by"}
    assert study.measures.outliers.is_empty()


def test_barcelona_at_the_default_radius(real_data):
    study = tmaflow.mine(real_data / "tracks" / "barcelona.parquet", "LEBL")
    labels = pl.read_csv(real_data / "tracks" / "barcelona.labels.csv").select("flight_id", "label")
    known = study.flights.join(labels.drop_nulls(), "flight_id")
    # One label joins three SIDs, and may hold two flows. So a flow stands for its commonest label.
    label = pl.when(pl.col("flow").is_not_null()).then(pl.col("label").mode().min().over("flow"))
    found = known.select(label.fill_null(pl.col("flight_id"))).to_series()
    assert adjusted_rand_score(known["label"], found) > 0.85 and len(study.flows.names) <= 9


def test_flights_without_a_runway_join_a_flow_only_if_they_flew_its_way():
    kinds = ("A", 20, 140), ("B", 6, 140), ("C", 10, 200)
    reports = [stream(departure, n, k, 170, runway=c, at=k, interval_s=12) for n, k, c in kinds]
    found = tmaflow.mine(pl.concat(reports), "LSZH").recorded.movements
    seen = pl.when(pl.col("flight_id").str.starts_with("A")).then(pl.col("runway", "direction"))
    unseen = replace(found, table=found.table.with_columns(seen))
    flows = find_flows(unseen, Settings(40 * NM)).column("flow")
    pairs = {(name[0], flow) for name, flow in zip(found.table["flight_id"], flows, strict=True)}
    assert pairs == {("A", "DEP 14 S"), ("B", "DEP 14 S"), ("C", "DEP S")}
