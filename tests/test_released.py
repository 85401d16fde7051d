"""What released versions saved still opens, whole.

Version 0.2.0 made these files from simulated traffic. They are never to be made again.
"""

import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from intent_traffic import copy_of, misses_km
from polars.testing import assert_frame_equal

from tmaflow import Model, Study

STUDY = Path(__file__).parent / "data" / "study_format_1"  # its model is of format 2
ASKED = STUDY.with_name("model_format_2")


def test_a_model_of_format_2_gives_its_answers():
    expected = pl.read_parquet(ASKED / "answers.parquet")
    said = Model.load(STUDY).predict(ASKED / "reports.parquet")
    assert expected["flow"].n_unique() > 2
    assert said["flow"].eq_missing(expected["flow"]).mean() > 0.9
    assert said["route"].eq_missing(expected["route"]).mean() > 0.9
    assert np.nanmean(misses_km(said, expected)) < 1  # the weights have been fitted again
    assert (said["landing_time"] - expected["landing_time"]).abs().mean().total_seconds() < 20


def test_a_model_of_format_2_keeps_every_flight_flow_and_route(tmp_path):
    with np.load(STUDY / "model" / "model.npz") as arrays:
        old = dict(arrays)
    saved = copy_of(Model.load(STUDY), tmp_path)
    for name, column in json.loads(old["flights"].tobytes()).items():
        assert saved.past.flights[name].to_list() == column
    np.testing.assert_array_equal(saved.past.motion[:, 0], old["points.x_m"])
    np.testing.assert_array_equal(saved.tree.to_arrays()["centroids"], old["tree.centroids"])
    assert set(saved.flows.names) == set(pl.read_csv(STUDY / "flows.csv")["flow"])


def facts(table):
    """Leave out an outlier's words, which are made anew from its figures."""
    worded = "reason" in table
    return table.with_columns(pl.when(status="other").then("reason")) if worded else table


@pytest.fixture(scope="module")
def study():
    return Study.load(STUDY)


def test_a_study_of_format_1_has_all_its_tables(study):
    with np.load(STUDY / "study.npz") as arrays:
        old = pl.read_parquet(io.BytesIO(arrays["flights"].tobytes()))
    assert_frame_equal(*map(facts, (study.flights.select(old.columns), old)))
    assert study.summary["flights"] == json.loads((STUDY / "summary.json").read_text())["flights"]
    assert study.flow("ARR NE 25R").tracks["flight_id"].n_unique() == 27
    assert len(study.passes((46.0, -20.0), within="10km")) > 100


@pytest.mark.parametrize("name", ["flights.csv", "flows.csv", "events.csv"])
def test_a_study_of_format_1_is_saved_again_with_what_it_said(study, tmp_path, name):
    study.save(tmp_path)
    old = pl.read_csv(STUDY / name)
    assert len(old) and len(Study.load(tmp_path).flights) == len(study.flights)
    as_floats = pl.col(pl.Int64).cast(pl.Float64)  # groups are of figures that have been rounded
    again = pl.read_csv(tmp_path / name).select(old.columns).with_columns(as_floats)
    assert_frame_equal(
        facts(again),
        facts(old.with_columns(as_floats)),
        abs_tol=2 * (name == "flows.csv"),
    )


def test_a_study_of_format_1_keeps_its_lines_and_gets_its_profiles_back(study, tmp_path):
    study.save(tmp_path)
    again, old = (pl.read_csv(folder / "profiles.csv") for folder in (tmp_path, STUDY))
    line = "flow", "latitude", "longitude"
    assert_frame_equal(again.select(line), old.select(line), abs_tol=1e-4)
    assert (again["altitude_ft_median"] - old["altitude_ft_median"]).abs().median() < 100
