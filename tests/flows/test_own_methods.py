"""Flows by the user's own method, and by the first paper's with nothing added."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hand_made import arrival, departure, stream
from sklearn.cluster import HDBSCAN, AgglomerativeClustering, KMeans

import tmaflow
from tmaflow.flights.published_repair import repaired_as_published
from tmaflow.flows.mining import flows_as_labelled
from tmaflow.settings import Repair

EXPECTED = {"ARR NE 14": 12, "ARR W 14": 10, "DEP 14 S": 9}


@pytest.fixture(scope="module")
def reports():
    kinds = (arrival, "A", 12, 60), (arrival, "B", 10, 270), (departure, "D", 9, 200)
    return pl.concat(stream(*kind, at=90 * k, interval_s=12) for k, kind in enumerate(kinds))


@pytest.fixture(scope="module")
def study(reports):
    return tmaflow.mine(reports, "LSZH")


@pytest.mark.parametrize(
    "clusterer",
    [
        HDBSCAN(copy=True),
        AgglomerativeClustering(3, metric="precomputed", linkage="average"),
        tmaflow.DensityPeaks(metric="dtw", n_clusters=3),
    ],
)
def test_any_clusterer_finds_the_flows(reports, clusterer):
    assert tmaflow.mine(reports, "LSZH", method=clusterer).summary["flows"] == EXPECTED
    assert not hasattr(clusterer, "labels_")


def test_labels_give_their_names_to_the_measures_the_model_and_the_report(reports, tmp_path):
    labels = dict.fromkeys(reports["flight_id"].unique(), "Old") | {"B0": None}
    tmaflow.mine(reports, "LSZH", method=labels).save(tmp_path)
    flows = pl.read_csv(tmp_path / "flows.csv")
    assert flows["flow", "flights"].rows() == [("ARR Old", 21), ("DEP Old", 9)]
    assert "ARR Old" in (tmp_path / "report.html").read_text()
    assert "DEP Old" in tmaflow.Model.load(tmp_path).predict(departure("X", at=9e4))["flow"]


@pytest.mark.parametrize("form", ["rows", "polars", "pandas", "series"])
def test_labels_made_from_the_features_come_back_in_any_form(reports, study, form):
    ids, samples = study.features["flight_id"], study.features.drop("flight_id")
    assert samples["y_m_99"].to_list() == study.flows.features[:, 99, 1].tolist()
    labels = KMeans(3, random_state=0).fit_predict(samples.to_numpy())
    table = pl.DataFrame({"flight_id": ids, "label": labels}).reverse()
    frame = pd.DataFrame(table.to_dict(as_series=False))
    forms = {"rows": labels, "polars": table, "pandas": frame}
    given = forms.get(form, frame.set_index("flight_id")["label"])
    assert tmaflow.mine(reports, "LSZH", method=given).summary["flows"] == EXPECTED


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"method": [0, 1]}, "2 labels for 31 flights"),
        ({"method": {"nobody": 1}}, "No label is for a usable flight"),
        ({"method": pl.DataFrame({"flight_id": ["A0"] * 2, "label": [1, 2]})}, "A0 has two labels"),
        ({"method": pl.DataFrame({"id": [1]})}, "lacks `flight_id`"),
        ({"method": HDBSCAN}, "with its brackets"),
        ({"method": 3}, "cannot find flows"),
        ({"method": KMeans(50)}, "KMeans cannot cluster 31 flights"),
        ({"method": KMeans(2), "flows": 2}, "Leave out flows"),
        ({"scaling": "column"}, "published method"),
        ({"repair": "none"}, "no repair 'none'"),
    ],
)
def test_a_method_that_cannot_work_is_refused(reports, choice, cause):
    with pytest.raises(tmaflow.InputError, match=cause):
        tmaflow.mine(reports, "LSZH", **choice)


def test_flows_can_be_made_again_from_a_table_of_flights(study):
    assert flows_as_labelled(study.movements).names == study.flows.names


def test_scaling_by_column_reaches_the_published_methods(reports):
    scores = [
        tmaflow.mine(reports, "LSZH", method="dtw-dbscan", scaling=scaling).flows.outlier_scores
        for scaling in ("feature", "column")
    ]
    assert not np.allclose(*scores, atol=0.01)


def plainly_repaired(time_s, places, tolerance, window):
    dx, dy, dz = np.diff(places, axis=0).T
    speed = np.sqrt(dx**2 + dy**2 + dz**2) / np.diff(time_s)
    steps = np.column_stack(
        [speed, np.unwrap(np.arctan2(dx, dy)), np.arctan2(dz, np.hypot(dx, dy))]
    )
    out = places.copy()
    for i in range(len(places)):
        near = steps[max(i - window, 0) : i + window]
        own, j = steps[max(i - 1, 0)], i - 1 if i else 1
        v, course, climb = mean = near.mean(axis=0)
        low, high = (mean + tolerance * (end - mean) for end in (near.min(0), near.max(0)))
        if ((own < low - 1e-9) | (own > high + 1e-9)).any():
            way = np.cos(climb) * np.sin(course), np.cos(climb) * np.cos(course), np.sin(climb)
            out[i] = out[j] + v * (time_s[i] - time_s[j]) * np.array(way)
    return out


def test_the_published_repair_equals_its_definition():
    reports = arrival("A", noise=25)
    movements = tmaflow.mine(reports, "LSZH").movements
    _, time_s, state = movements.reported
    found = tmaflow.mine(reports, "LSZH", repair="published", repair_window=20).movements.tracks
    expected = plainly_repaired(time_s, state[:, :3].astype(float), 0.5, 20)
    assert found.state[:, :3] == pytest.approx(expected, abs=1)
    assert abs(expected - state[:, :3]).max() > 100
    untouched = repaired_as_published(movements.tracks, movements.reported, Repair(tolerance=1))
    assert np.array_equal(untouched.state[:, :3], state[:, :3])
