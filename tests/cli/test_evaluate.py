"""`tmaflow evaluate`."""

import polars as pl
import pytest
from hand_made import arrival
from studies import agreement

import tmaflow
from tmaflow.simulation import AIRPORT, Scenario, write
from tmaflow.sources.attributes import apply_labels, read_labels


def test_evaluate_scores_every_method(run, tmp_path):
    write(Scenario(200, seed=2, runway="07"), tmp_path / "day.pcap")
    labels = "--labels", tmp_path / "day.truth.csv"
    said = run(
        "evaluate",
        tmp_path / "day.pcap",
        "--airport",
        AIRPORT.code,
        *labels,
        "-o",
        tmp_path / "out",
    )
    table = pl.read_csv(tmp_path / "out" / "flow_methods.csv")
    assert table["method"].to_list() == ["auto", "dtw-dbscan", "ofae-dpca", "ofae-dtw-dpca"]
    flights = tmaflow.mine(tmp_path / "day.pcap", AIRPORT).flights
    expected = agreement(apply_labels(flights, read_labels(labels[1])))
    assert table["ari"][0] == pytest.approx(expected, abs=0.001) and expected > 0.85
    for row in table[1:].iter_rows(named=True):
        study = tmaflow.mine(tmp_path / "day.pcap", AIRPORT.code, method=row["method"])
        expected = agreement(apply_labels(study.flights, read_labels(labels[1])))
        assert row["ari"] == pytest.approx(expected, abs=0.001)
        assert row["flows"] == len(study.flows.names)
    for name in "silhouette_as_published", "silhouette_on_tracks", "outlier_share":
        assert table[name].null_count() == 0 and table[name].is_between(0, 1).all()
    assert "simulated traffic" in said.stdout and (tmp_path / "out" / "intent_forks.csv").exists()


def test_scaling_changes_only_the_published_methods_and_answers_come_back(run, tmp_path):
    write(Scenario(60, seed=2, runway="07"), day := tmp_path / "day.parquet")
    scores = []
    again = "--answers", tmp_path / "tmaflow_answers.parquet"
    for options in ("--scaling", "feature"), ("--scaling", "column", *again):
        run("evaluate", day, "--airport", AIRPORT.code, *options, "-o", tmp_path)
        scores.append(pl.read_csv(tmp_path / "flow_methods.csv").drop("seconds").rows())
    assert [a == b for a, b in zip(*scores, strict=True)] == [True, False, False, False]
    ours, theirs = pl.read_csv(tmp_path / "intent_position.csv").partition_by("predictor")
    assert ours[:, 1:].equals(theirs[:, 1:])


def test_evaluate_with_too_few_flights(run, tmp_path):
    arrival("A").write_csv(tmp_path / "one.csv")
    run("evaluate", tmp_path / "one.csv", "-o", tmp_path / "out")
    assert pl.read_csv(tmp_path / "out" / "flow_methods.csv")["flows"].to_list() == [0] * 4
