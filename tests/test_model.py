import json
import logging
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from intent_traffic import RADIUS_M, answers, copy_of, misses_km, model, split
from polars.testing import assert_frame_equal

from tmaflow import InputError, Model, mine
from tmaflow.intent import cache, past
from tmaflow.intent.training import FittedParameters
from tmaflow.model import describe
from tmaflow.simulation import AIRPORT

FORMAT_1 = Path(__file__).parent / "data" / "model_format_1"


@pytest.fixture
def saved(tmp_path):
    model().save(tmp_path)
    return tmp_path / "model.npz"


def rewrite(path, **changes):
    with np.load(path) as arrays:
        kept = {name: changes.get(name, lambda a: a)(array) for name, array in arrays.items()}
    np.savez(path, **{name: array for name, array in kept.items() if array is not None})


def in_json(**changes):
    def change(array):
        content = json.loads(array.tobytes())
        content |= {name: edit(content[name]) for name, edit in changes.items()}
        return np.frombuffer(json.dumps(content).encode(), np.uint8)

    return change


def test_a_loaded_model_gives_identical_answers(saved):
    for path in saved, saved.parent:
        assert_frame_equal(Model.load(path).predict(split()[1]), answers(), check_exact=True)


def test_so_does_one_that_has_gone_on_learning(tmp_path):
    reports = split()[1]
    learner = copy_of(model(), tmp_path)
    learner.predict(reports.head(len(reports) // 2), learn=True)
    later = reports.tail(10_000)
    said = copy_of(learner, tmp_path).predict(later)
    assert_frame_equal(said, learner.predict(later), check_exact=True)


def test_fitting_twice_gives_the_same_model():
    assert Model.fit(split()[0]).predict(split()[1]).equals(answers())


@pytest.mark.parametrize("count", [0, 1, 3, 45])
def test_few_flights_and_no_flows_still_make_a_model(tmp_path, count):
    few = split()[0].take(np.arange(count))
    few = replace(few, table=few.table.with_columns(flow=pl.lit(None, pl.String)))
    reports = split()[1].head(5000)
    said = copy_of(Model.fit(few), tmp_path).predict(reports)
    assert said.schema == answers().schema
    assert said["flow"].is_null().all()
    assert misses_km(said, answers().head(len(said))).mean() < 6


def test_a_flow_long_out_of_use_is_not_forgotten(monkeypatch):
    monkeypatch.setattr(past, "MOST_FLIGHTS", 250)
    movements = split()[0]
    flow = pl.when(pl.int_range(pl.len()) < 3).then(pl.lit("OLD")).otherwise("flow")
    fitted = Model.fit(replace(movements, table=movements.table.with_columns(flow=flow)))
    flights = fitted.past.flights
    assert len(flights) == 250
    assert flights.filter(flow="OLD")["points"].sum() > 0
    assert flights["callsign"].tail(200).equals(movements.table["callsign"].tail(200))


def test_a_newer_format_is_refused_by_name(saved):
    rewrite(saved, about=in_json(format=lambda _: 99, version=lambda _: "7.0"))
    with pytest.raises(InputError, match=r"model\.npz has model format 99, from tmaflow 7\.0"):
        Model.load(saved.parent)


@pytest.mark.parametrize(
    "changes",
    [
        {"points.x_m": lambda a: a[:-1]},
        {"points.x_m": lambda a: a * np.nan},
        {"points.time_s": lambda a: a * 0},
        {"points.y_m": lambda a: a.astype(object)},  # would need pickle
        {"tree.centroids": lambda a: a[:3]},
        {"about": lambda a: a[:20]},
        {"about": in_json(radius_m=lambda _: -1)},
        {"about": in_json(airport=lambda _: {})},
        {"about": in_json(runways=lambda ends: [ends[0] | {"x_m": None}])},
        {"flights": in_json(gate_deg=lambda gates: [400, *gates[1:]])},
        {"flights": in_json(movement=lambda kinds: [None, *kinds[1:]])},
        {"flights": in_json(routes=lambda routes: [None, *routes[1:]])},
    ],
)
def test_contents_that_do_not_fit_are_refused_by_name(saved, changes):
    rewrite(saved, **changes)
    with pytest.raises(InputError, match=r"model\.npz is damaged"):
        Model.load(saved.parent)


def test_a_file_cut_short_or_with_a_changed_byte_is_refused(saved):
    whole = saved.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for content in b"", b"flight_id,flow\n", whole[:middle], whole[:-30], flipped:
        saved.write_bytes(content)
        with pytest.raises(InputError, match=r"model\.npz is damaged"):
            Model.load(saved.parent)


def test_a_folder_without_a_model_is_refused(run, tmp_path):
    refused = run("predict", tmp_path, "day.csv", "-o", tmp_path / "said.csv", status=2)
    assert "holds no model.npz" in refused.stderr


def test_a_save_that_is_cut_short_leaves_the_old_model(saved, monkeypatch):
    before = saved.read_bytes()

    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(zipfile.ZipFile, "open", interrupted)
    with pytest.raises(KeyboardInterrupt):
        Model.empty(AIRPORT, RADIUS_M).save(saved.parent)
    assert saved.read_bytes() == before
    assert sorted(each.name for each in saved.parent.iterdir()) == ["flows.npz", "model.npz"]


def test_a_model_of_format_1_still_opens_and_gives_its_answers():
    """These files, of simulated traffic, are never to be made again: users have such models."""
    expected = pl.read_parquet(FORMAT_1 / "answers.parquet")
    said = Model.load(FORMAT_1).predict(FORMAT_1 / "reports.parquet")
    assert expected["flow"].n_unique() > 2
    assert said["flow"].eq_missing(expected["flow"]).mean() > 0.95
    assert said["route"].eq_missing(expected["route"]).mean() > 0.8
    assert misses_km(said, expected).mean() < 1  # the weights have been fitted again
    assert said.filter(movement="arrival")["landing_time"].is_not_null().all()


def test_format_1_becomes_format_2_with_every_flight_flow_and_route(tmp_path):
    with np.load(FORMAT_1 / "model.npz") as arrays:
        old = dict(arrays)
    migrated = Model.load(FORMAT_1)
    saved = copy_of(migrated, tmp_path)
    assert json.loads(np.load(tmp_path / "model.npz")["about"].tobytes())["format"] == 2
    flights = json.loads(old["flights"].tobytes())
    for name in "callsign", "typecode", "origin", "destination", "flow", "routes", "points":
        assert saved.past.flights[name].to_list() == flights[name]
    assert saved.past.movement.tolist() == flights["movement"]
    np.testing.assert_array_equal(saved.past.motion, old["states"][:, :7])
    np.testing.assert_array_equal(saved.tree.to_arrays()["centroids"], old["tree.centroids"])
    assert (
        saved.flows.names == json.loads(np.load(FORMAT_1 / "flows.npz")["about"].tobytes())["names"]
    )
    directions = json.loads(old["about"].tobytes())["directions"]["direction"]
    assert {runway.direction for runway in saved.runways} >= set(directions)
    reports = FORMAT_1 / "reports.parquet"
    assert_frame_equal(saved.predict(reports), migrated.predict(reports), check_exact=True)


def test_loading_and_saving_keeps_every_file_whole(tmp_path):
    mine(split()[1], AIRPORT, radius="60km").model.save(tmp_path / "a")
    Model.load(tmp_path / "a").save(tmp_path / "b")
    for name in "model.npz", "flows.npz", "asma.npz":
        np.testing.assert_equal(*(dict(np.load(tmp_path / each / name)) for each in "ab"))


def test_any_name_of_a_runway_loads_again(tmp_path):
    fitted = copy_of(model(), tmp_path)
    names = ["9", "N", "Grass 1", "H1/é"]
    fitted.facts.runways = tuple(replace(model().runways[0], name=n) for n in names)
    assert [runway.name for runway in copy_of(fitted, tmp_path).runways] == names


def test_a_model_prints_in_a_few_lines():
    lines = repr(model()).splitlines()
    assert len(lines) == 3
    assert AIRPORT.code in lines[0]
    assert f"{len(model().tree.routes)} routes" in lines[2]


def test_the_forecast_is_fitted_once_when_first_asked_for(tmp_path, monkeypatch, caplog):
    few, reports, fits = split()[0].take(np.arange(45)), split()[1].head(2000), []
    fit = FittedParameters.fit
    monkeypatch.setattr(FittedParameters, "fit", lambda *given: fits.append(1) or fit(*given))
    monkeypatch.setattr(cache, "user_cache_dir", lambda *_: tmp_path / "cache")
    monkeypatch.setattr(cache, "MOST_KEPT", 1)
    made = Model.fit(few)
    made.save(tmp_path / "model")
    assert not fits
    said = made.predict(reports)
    assert Model.load(tmp_path / "model").predict(reports).equals(said)
    assert len(fits) == 1

    (kept,) = (tmp_path / "cache").rglob("*.npz")
    kept.write_bytes(kept.read_bytes()[:-100])
    assert Model.load(tmp_path / "model").predict(reports).equals(said)
    assert not Model.fit(few.take(np.arange(44))).predict(reports).equals(said)
    assert not kept.exists()

    monkeypatch.setattr(cache, "user_cache_dir", lambda *_: tmp_path / "model" / "model.npz")
    with caplog.at_level(logging.INFO, "tmaflow"):
        assert all(Model.load(tmp_path / "model").predict(reports).equals(said) for _ in range(2))
    assert caplog.text.count("cannot be written") == 1


def test_what_a_study_adds_is_remembered_once_under_the_flows_of_today():
    movements = split()[0]
    first, both = movements.take(np.arange(60)), movements.take(np.arange(100))
    grown = Model.fit(first)
    labels = pl.DataFrame({"flight_id": first.table["flight_id"][:2], "flow": ["NEW", None]})
    for _ in range(2):
        grown.add(movements.take(np.arange(50, 100)), model().flows, labels)
    assert grown.past.flights["flow"].to_list() == ["NEW", None, *both.table["flow"][2:]]
    np.testing.assert_array_equal(grown.past.motion, both.states.state)
    assert grown.flows is model().flows
    assert grown.learned_since_mine == 0


def test_a_model_that_began_as_format_1_is_not_said_to_be_unlearned(saved, tmp_path):
    Model.load(FORMAT_1).save(tmp_path / "migrated")
    counts = [describe(at).learned_since_mine for at in (saved, FORMAT_1, tmp_path / "migrated")]
    assert counts == [0, None, None]
