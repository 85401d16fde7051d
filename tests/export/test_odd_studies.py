"""Studies that lack something: flights, altitudes, or the low part of most descents."""

import json

import hand_made as made
import polars as pl
import pytest
from studies import next_day

import tmaflow


def landings(count):
    return [made.landing(f"a{k}", "14", 60 + k % 3, at=300 * k) for k in range(count)]


def report_of(study, folder):
    study.save(folder)
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def ordinary(tmp_path_factory):
    """The folder of a few arrivals, with a map of the user's."""
    lake = {"type": "Point", "coordinates": [8.6, 47.3]}
    own_map = {"type": "Feature", "geometry": lake, "properties": {"name": "Our lake"}}
    folder = tmp_path_factory.mktemp("ordinary")
    tmaflow.mine(made.together(*landings(12)), "LSZH", map=own_map).save(folder)
    return folder


def test_without_altitudes_go_arounds_are_unknown_and_not_none(ordinary, tmp_path):
    assert "and none going around" in (ordinary / "report.html").read_text(encoding="utf-8")
    study = tmaflow.mine(made.together(*landings(4)).drop("altitude"), "LSZH")
    assert "go-arounds cannot be told" in report_of(study, tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text())["events"]["go_arounds"] is None


def test_no_share_of_descents_is_told_where_few_are_seen_from_above(ordinary, tmp_path):
    told = "descents below FL075"
    assert f"100% of 12 {told}" in (ordinary / "report.html").read_text(encoding="utf-8")
    flights = landings(24)
    low = [each.filter(pl.col("altitude") < 7000) for each in flights[10:]]
    study = tmaflow.mine(made.together(*flights[:10], *low), "LSZH")
    assert study.flights["continuous_low"].count() == 10
    assert told not in report_of(study, tmp_path)


def test_a_loaded_study_keeps_the_users_map(ordinary, tmp_path):
    assert "Our lake" in report_of(tmaflow.Study.load(ordinary), tmp_path)


def test_an_earlier_study_may_be_named_by_its_models_file(ordinary):
    later = tmaflow.mine(
        next_day(made.together(*landings(3))), model=ordinary / "model" / "model.npz"
    )
    assert later.comparison["flights_then"].to_list() == [12]


def test_one_flight_goes_through_every_command(run, tmp_path):
    made.together(*landings(1)).write_parquet(reports := tmp_path / "one.parquet")
    study = tmp_path / "study"
    assert "Too few flights" in run("mine", reports, "-o", study).stdout
    run("passes", study, "--near", "47.48,8.53", "-o", tmp_path / "passes.csv")
    run("predict", study, reports, "-o", tmp_path / "answers.csv")
    for name in "study/flights.csv", "passes.csv", "answers.csv":
        assert set(pl.read_csv(tmp_path / name)["flight_id"]) == {"a0"}
