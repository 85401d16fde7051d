"""How well intent foretells simulated traffic, by the tables of `evaluate`."""

import numpy as np
import polars as pl
import pytest
from intent_traffic import labelled_movements, simulation, split
from polars.testing import assert_frame_equal

from tmaflow.errors import InputError
from tmaflow.evaluation.intent import Trial
from tmaflow.evaluation.questions import read_answers, reports_of, with_causal_speeds
from tmaflow.sources.options import ReadOptions


@pytest.fixture(scope="module")
def trial():
    return Trial.of(labelled_movements(simulation().reports))


@pytest.fixture(scope="module")
def tables(trial):
    return trial.tables()


@pytest.fixture(scope="module")
def exercise(trial):
    return trial.exercise()


def test_forecasts_halve_dead_reckoning_and_their_radius_holds(tables):
    position = tables["intent_position"]
    assert position["seconds"].to_list() == [60, 120, 180]
    assert (position["mean_km"] < position["dead_reckoning_mean_km"] / 2).all()
    assert position["within_radius"].is_between(0.85, 0.95).all()
    assert position["altitude_mean_ft"].max() < 800


def test_probabilities_are_calibrated(tables):
    summary = dict(tables["intent_summary"].rows())
    assert summary["calibration error of the flow"] < 0.05
    assert summary["calibration error of the next route"] < 0.05
    assert summary["flights learned"] == pytest.approx(2 * summary["flights held out"], abs=2)


def test_the_landing_time_gets_better_as_the_distance_to_go_shrinks(tables):
    landing, summary = tables["intent_landing"], dict(tables["intent_summary"].rows())
    assert landing["to_go_from_nm"].to_list()[:4] == [0, 5, 10, 20]
    assert landing["median_s"][0] < 10 < landing["median_s"][3]
    assert landing["runway_right"][0] > 0.9
    assert 0.85 < summary["landings within their interval"] < 0.96


def test_static_attributes_tell_the_turning_branches(tables):
    methods = tables["intent_methods"]
    turning = dict(methods.select("method", "turning_branches").rows())
    assert turning["static"] > turning["dynamic"] + 0.15
    assert methods.sort("all_branches")["method"][-1] == "auto"


def test_the_tables_agree_with_each_other(tables):
    confusion = tables["intent_confusion"].filter(method="both")
    right = confusion.filter(pl.col("flown") == pl.col("said"))["reports"].sum()
    overall = tables["intent_methods"].filter(method="both")["all_branches"][0]
    assert right / confusion["reports"].sum() == pytest.approx(overall)
    for name in "intent_forks", "intent_before_fork":
        assert tables[name]["reports"].sum() == confusion["reports"].sum()
        assert tables[name]["both"].dot(tables[name]["reports"]) == pytest.approx(right)


@pytest.mark.parametrize("count", [0, 1, 2, 5])
def test_evaluating_too_few_flights_gives_tables_without_rows(tables, count):
    few = Trial.of(split()[0].take(np.arange(count))).tables()
    assert {name: table.columns for name, table in few.items()} == {
        name: table.columns for name, table in tables.items()
    }
    assert few["intent_forks"].is_empty()


def test_forks_are_named(trial, tables):
    names = dict(trial.model.tree.routes.table()["route", "name"].rows())
    forks = tables["intent_forks"]
    for column in "route", "branch":
        assert forks[f"{column}_name"].to_list() == [names[route] for route in forks[column]] != []


def test_its_own_answers_fed_back_give_its_own_rows(trial, tables, exercise, tmp_path):
    exercise["tmaflow_answers"].reverse().write_csv(tmp_path / "own.csv")
    both = trial.tables(read_answers(tmp_path / "own.csv", ReadOptions()))
    for name in "intent_summary", "intent_calibration", "intent_position", "intent_landing":
        for predictor in "tmaflow", "answers":
            assert_frame_equal(both[name].filter(predictor=predictor)[:, 1:], tables[name])
    assert both["intent_forks"]["answers"].equals(tables["intent_forks"]["auto"])


def test_dead_reckoning_from_the_questions_scores_as_the_baseline(trial, exercise):
    asked, airport = exercise["questions"].drop_nulls("groundspeed")[::3], trial.model.airport
    assert {"flow", "runway", "runway_time"} <= set(exercise["learned"].columns) - set(
        asked.columns
    )
    assert not set(asked["flight_id"]) & set(exercise["learned"]["flight_id"])
    now = asked["latitude", "longitude", "groundspeed", "track"].to_numpy().T
    ahead = np.add(airport.to_plane(*now[:2]), 120 * np.array(airport.to_velocity(*now[1:])))
    latitude, longitude = airport.to_degrees(*ahead)
    said = asked.select("flight_id", "timestamp", latitude_120s=latitude, longitude_120s=longitude)
    tables = trial.tables(read_answers(said, ReadOptions()))
    ours, theirs = tables["intent_position"].filter(seconds=120).to_dicts()
    assert theirs["mean_km"] == pytest.approx(ours["dead_reckoning_mean_km"], rel=0.002)
    assert theirs["reports"] == ours["reports"] < len(asked)
    assert tables["intent_position"].filter(predictor="answers")["answered"].to_list() == [0, 1, 0]
    summary = dict(tables["intent_summary"].filter(predictor="answers")[:, 1:].rows())
    assert summary["flow right over the whole flight"] is None


def test_speeds_do_not_depend_on_later_reports(trial):
    flights = trial.later.take(np.arange(20))
    reports = reports_of(flights).drop("groundspeed", "track", "vertical_rate")
    whole, part = (with_causal_speeds(r, flights) for r in (reports, reports[: len(reports) // 2]))
    assert_frame_equal(whole[: len(part)], part)
    assert whole["groundspeed"].is_between(100, 450).sum() > 0.95 * len(whole)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: a.drop("timestamp"), "no column of timestamp"),
        (lambda a: a["flight_id", "timestamp"], "no column of flow or"),
        (lambda a: pl.concat([a, a[:1]]), "twice"),
        (lambda a: a.with_columns(flow_probability=87), "must be from 0 to 1"),
        (lambda a: a.with_columns(flight_id="X" + pl.col("flight_id")), "no flight_id and time"),
    ],
)
def test_answers_that_cannot_be_scored_are_refused(trial, exercise, change, message):
    with pytest.raises(InputError, match=message):
        trial.tables(read_answers(change(exercise["tmaflow_answers"][:50]), ReadOptions()))
