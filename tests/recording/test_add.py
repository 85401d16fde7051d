"""A study that is added to ends as one that is mined whole."""

import json
import shutil
import sys
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from hand_made import arrival, stream
from polars.testing import assert_frame_equal
from sklearn.metrics import adjusted_rand_score
from studies import contents, small_traffic

import tmaflow
from tmaflow.simulation import AIRPORT, simulate
from tmaflow.simulation.airspace import runways

HOME = {"type": "Point", "coordinates": [AIRPORT.longitude + 0.1, AIRPORT.latitude]}
OPTIONS = {
    "airport": AIRPORT,
    "radius": "50km",
    "runways": runways(),
    "places": HOME,
    "within": "10km",
}
FACTS = "flight_id", "movement", "runway", "duration_s", "distance_nm", "level_s"
RELEASED = Path(__file__).parents[1] / "data" / "study_format_1"


@pytest.fixture(scope="module")
def reports():
    return simulate(330, days=3, seed=4, interval_s=15.0, runway="25").reports


@pytest.fixture(scope="module")
def days(reports):
    """Cut at busy moments, so that several flights are cut each time."""
    moments = reports.group_by(pl.col("timestamp").dt.truncate("1m")).len().sort("len", "timestamp")
    busiest = moments.group_by(day=pl.col("timestamp").dt.date()).last().sort("day")["timestamp"]
    day = (pl.col("timestamp") >= busiest[1]).cast(int) + (pl.col("timestamp") >= busiest[2])
    return [reports.filter(day == k) for k in range(3)]


@pytest.fixture(scope="module")
def whole(reports):
    return tmaflow.mine(reports, **OPTIONS)


def assert_alike(grown, whole):
    usable = [study.flights.filter(pl.col("movement") != "other") for study in (grown, whole)]
    as_floats = pl.col(pl.Int64).cast(float)
    assert_frame_equal(*(t.select(FACTS).with_columns(as_floats) for t in usable), abs_tol=2)
    assert sorted(grown.flights["flight_id"]) == sorted(whole.flights["flight_id"])
    assert adjusted_rand_score(*(t["flow"].fill_null(t["flight_id"]) for t in usable)) > 0.85
    assert grown.place_passes["flight_id"].to_list() == whole.place_passes["flight_id"].to_list()


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (2, 1, 0)])
def test_days_in_any_order_give_the_whole(days, whole, order):
    assert set(days[0]["flight_id"]) & set(days[1]["flight_id"])
    study = tmaflow.mine(days[order[0]], **OPTIONS)
    names = study.flows.known.names
    for day in order[1:]:
        study.add(days[day])
    assert_alike(study, whole)
    assert study.flows.known.names[: len(names)] == names
    assert study.summary["reports"]["total"] == whole.summary["reports"]["total"]
    assert len(study.model.past) >= len(whole.model.past)


def test_flights_without_ids_are_joined_too(days):
    bare = [day.drop("flight_id", "track_number") for day in days[:2]]
    grown = tmaflow.mine(bare[0], **OPTIONS).add(bare[1])
    assert_alike(grown, tmaflow.mine(pl.concat(bare), **OPTIONS))


def test_an_input_too_large_for_memory_is_mined_in_stretches(reports, whole, monkeypatch, tmp_path):
    monkeypatch.setattr("tmaflow.recording.stretches.MOST_PLOTS", len(reports) // 5)
    monkeypatch.setattr("tmaflow.flights.inputs._SLICE_ROWS", len(reports) // 7)
    monkeypatch.setattr("tmaflow.study.MOST_IN_MEMORY", 220)
    study = tmaflow.mine(reports.sample(fraction=1, shuffle=True, seed=0), **OPTIONS)
    assert len(study.recording.parts) > 1 and len(study.movements) < len(whole.movements)
    assert_alike(study, whole)
    study.save(tmp_path)
    for read in tmaflow.Study.load(tmp_path), study:
        assert len(read.passes()) == len(whole.place_passes)
        assert sum(read.summary["flows"].values()) == read.flights["flow"].count()


@pytest.fixture(scope="module")
def grown(run, days, tmp_path_factory):
    folder = tmp_path_factory.mktemp("grown")
    tmaflow.mine(days[0], **OPTIONS).save(folder / "study")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys.modules["tmaflow.cli.add"], "_DRAWN", 100)
        for k, day in enumerate(days):
            day.write_parquet(folder / f"{k}.parquet")
            (folder / "said.txt").write_text(
                run("add", folder / "study", folder / f"{k}.parquet").stdout
            )
    return folder


@pytest.fixture
def here(grown, tmp_path, monkeypatch):
    shutil.copytree(grown, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_the_command_grows_every_file(here, whole, run):
    study = tmaflow.Study.load("study")
    assert_alike(study, whole)
    saved = pl.read_parquet("study/tracks.parquet").select("flight_id", "flow").unique()
    assert_frame_equal(saved, study.movements.table[saved.columns], check_row_order=False)
    assert len(pl.read_csv("study/flights.csv")) == len(whole.flights)
    run("passes", "study", "--near", "46,-19.9", "--within", "10km", "-o", "passes.csv")
    assert len(pl.read_csv("passes.csv")) == len(study.passes("46,-19.9", within="10km")) > 100
    assert f"The study has {len(whole.flights)}." in Path("said.txt").read_text()


@pytest.mark.parametrize("day", [0, 1, 2])
def test_a_day_added_twice_changes_nothing(here, run, day):
    before = contents("study")
    assert "left as it was" in run("add", "study", f"{day}.parquet").stdout
    assert contents("study") == before


def test_another_airports_traffic_is_refused(here, run):
    before = contents("study")
    small_traffic().write_parquet("zurich.parquet")
    assert "the study's airport" in run("add", "study", "zurich.parquet", status=2).stderr
    assert contents("study") == before


def test_the_days_added_are_never_replaced(here, run, whole):
    before = contents("study")
    assert "has been added to" in run("mine", "0.parquet", "-o", "study", status=2).stderr
    for other in whole, tmaflow.Study.load("study").period(end="2025-03-03"):
        with pytest.raises(tmaflow.InputError, match="has been added to"):
            other.save("study")
    assert contents("study") == before
    tmaflow.Study.load("study").save("study")
    assert pl.read_parquet("study/tracks.parquet")["flight_id"].n_unique() == len(whole.movements)


def test_any_period_is_shown_without_mining_again(here, run):
    study = tmaflow.Study.load("study")
    day = study.period("2025-03-04", "2025-03-04")
    expected = study.flights.filter(pl.col("runway_time").dt.day() == 4, status="in_flow")
    assert day.summary["flows"] == dict(expected["flow"].value_counts().rows())
    run("report", "study", "--from", "2025-03-04", "--to", "2025-03-04", "-o", "day.html")
    assert Path("day.html").read_text() != Path("study/report.html").read_text()
    assert (
        "belongs to the study" in run("report", "study", "-o", "study/report.html", status=2).stderr
    )


def test_a_new_flow_appears_as_its_flights_gather_and_ids_stay_distinct():
    study = tmaflow.mine(stream(arrival, "A", 30, 60), "LSZH")
    (first,) = study.flows.names
    for day in range(1, 9):
        flights = [stream(arrival, "A", 6, 60), stream(arrival, "B", 1, 270, at=100)]
        study.add(pl.concat(flights).with_columns(pl.col("timestamp") + timedelta(day)))
    assert study.flows.names[0] == first and list(study.summary["flows"].values()) == [78, 8]
    assert study.flights["flight_id"].is_unique().all()


def test_a_released_study_is_added_to(run, days, tmp_path):
    study = shutil.copytree(RELEASED, tmp_path / "study")
    before = pl.read_csv(study / "flights.csv")
    days[2].write_parquet(tmp_path / "day.parquet")
    run("add", study, tmp_path / "day.parquet")
    after = pl.read_csv(study / "flights.csv")
    kept = "flight_id", "runway", "duration_s", "level_s"
    assert_frame_equal(after.head(len(before)).select(kept), before.select(kept))
    assert len(after) > len(before) + 10
    flows = json.loads((study / "summary.json").read_text())["flows"]
    assert set(before["flow"].drop_nulls()) <= set(flows)
