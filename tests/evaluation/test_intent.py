"""How well intent foretells simulated traffic, by the tables of `evaluate`."""

import numpy as np
import polars as pl
import pytest
from intent_traffic import labelled_movements, simulation, split

from tmaflow.evaluation.intent import evaluate_intent


@pytest.fixture(scope="module")
def tables():
    return evaluate_intent(labelled_movements(simulation().reports))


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
    few = evaluate_intent(split()[0].take(np.arange(count)))
    assert {name: table.columns for name, table in few.items()} == {
        name: table.columns for name, table in tables.items()
    }
    assert few["intent_forks"].is_empty()
