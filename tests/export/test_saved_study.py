"""A study saved and loaded again, shown in a notebook, cut to a period, and written as KML."""

import json
import re
import shutil
from datetime import UTC, datetime
from xml.etree import ElementTree

import hand_made as made
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tmaflow
from tmaflow.simulation import AIRPORT, simulate
from tmaflow.units import FT

KML = {"": "http://www.opengis.net/kml/2.2"}
HOME = {"type": "Point", "coordinates": [AIRPORT.longitude + 0.1, AIRPORT.latitude]}


@pytest.fixture(scope="module")
def reports():
    return simulate(150, seed=15, interval_s=12).reports


@pytest.fixture(scope="module")
def study(reports):
    return tmaflow.mine(reports, AIRPORT, places=HOME, within="10km")


@pytest.fixture(scope="module")
def folder(study, tmp_path_factory):
    study.save(path := tmp_path_factory.mktemp("study"))
    return path


@pytest.fixture(scope="module")
def loaded(folder):
    return tmaflow.Study.load(folder)


def test_a_loaded_study_is_the_one_that_was_saved(study, loaded):
    assert loaded.summary == study.summary and repr(loaded) == repr(study)
    assert loaded.flows.names == study.flows.names
    assert loaded.flows.centres == pytest.approx(study.flows.centres, abs=50)
    assert_frame_equal(loaded.flights, study.flights)
    for name, table in study.measures.tables().items():
        shapes = name in ("corridors", "crossings")  # these are of tracks that have been rounded
        assert_frame_equal(loaded.measures.tables()[name], table, abs_tol=0.1 * shapes)
    assert_frame_equal(loaded.modes.periods, study.modes.periods)
    told = "flight_id", "distance_nm"
    assert len(study.passes()) > 50
    assert_frame_equal(loaded.passes().select(told), study.passes().select(told), abs_tol=0.002)
    assert_frame_equal(loaded.model.tree.routes.table(), study.model.tree.routes.table())


def test_a_loaded_study_saves_the_same_tables(folder, loaded, tmp_path):
    loaded.save(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in folder.iterdir()}
    for name in ("flights.csv", "flows.csv", "asma.csv", "summary.json"):
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes()
    for name in ("profiles.csv", "place_passes.csv"):  # these are of tracks that have been rounded
        again, first = (
            pl.read_csv(f / name).select(pl.col(pl.Float64)) for f in (tmp_path, folder)
        )
        assert_frame_equal(again, first, abs_tol=2)


def test_a_study_without_flows_loads_too(tmp_path):
    tmaflow.mine(made.arrival("ONE1"), "LSZH").save(tmp_path)
    assert "Too few flights" in tmaflow.Study.load(tmp_path).verdict


def test_a_study_without_altitudes_makes_none_up(reports, tmp_path):
    tmaflow.mine(reports.drop("altitude", "vertical_rate"), AIRPORT).save(tmp_path)
    loaded = tmaflow.Study.load(tmp_path)
    assert loaded.low_flights is None and loaded.flights["continuous_low"].count() == 0
    assert loaded.passes((AIRPORT.latitude, AIRPORT.longitude))["altitude_ft"].count() == 0
    with pytest.raises(tmaflow.InputError, match="has no altitudes"):
        loaded.passes((AIRPORT.latitude, AIRPORT.longitude), below="5000ft")


def test_edited_tables_do_no_harm_and_edited_tracks_are_refused(study, folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "flights.csv").write_text("my;notes\n")
    assert_frame_equal(tmaflow.Study.load(tmp_path).flights, study.flights)
    pl.read_parquet(folder / "tracks.parquet")[:900].write_parquet(tmp_path / "tracks.parquet")
    with pytest.raises(tmaflow.InputError, match=r"tracks\.parquet is damaged"):
        tmaflow.Study.load(tmp_path)


def test_tracks_are_written_where_they_were_flown(study, folder):
    written = pl.read_parquet(folder / "tracks.parquet")
    state = study.movements.tracks.state.astype(float)
    state = state[np.hypot(state[:, 0], state[:, 1]) <= study.settings.radius_m]
    latitude, longitude = AIRPORT.to_degrees(state[:, 0], state[:, 1])
    assert abs(written["latitude"].to_numpy() - latitude).max() < 1e-6
    assert abs(written["longitude"].to_numpy() - longitude).max() < 1e-6
    assert abs(written["altitude"].to_numpy() - state[:, 2] / FT).max() < 0.51
    velocity = AIRPORT.to_velocity(longitude, *written.select("groundspeed", "track").to_numpy().T)
    assert abs(np.transpose(velocity) - state[:, 3:5]).max() < 0.3
    labels = "flight_id", "movement", "runway", "family", "flow"
    assert set(written.select(labels).rows()) == set(study.movements.table.select(labels).rows())


def test_everything_prints_in_a_few_lines(study):
    flow = study.flow(study.flows.names[0])
    flight = study.flight(flow.flights["flight_id"][0])
    for thing in (study, study.flows, study.measures, study.model, flow, flight, tmaflow.OFAE()):
        assert len(repr(thing)) < 400 and "object at 0x" not in repr(thing)
    assert f"flows: {len(study.flows.names)}," in repr(study) and flow.flow in repr(flight)
    assert {"mine", "read", "Study", "OFAE"} <= set(dir(tmaflow)) and "Any" not in dir(tmaflow)


def test_a_flow_and_a_flight_have_their_rows_and_tracks(study, folder, loaded):
    name, written = study.flows.names[0], pl.read_parquet(folder / "tracks.parquet")
    flow = study.flow(name)
    assert len(flow.flights) == study.summary["flows"][name]
    flight_id, callsign = flow.flights.select("flight_id", "callsign").row(0)
    assert study.flight(callsign).flights["flight_id"].to_list() == [flight_id]
    assert_frame_equal(study.flight(flight_id).tracks, written.filter(flight_id=flight_id))
    for shown in (loaded, loaded.flow(name), loaded.flight(flight_id)):
        assert re.match("<iframe .*srcdoc=", shown._repr_html_())
    for ask in (study.flow, study.flight):
        with pytest.raises(tmaflow.InputError, match="'nothing'"):
            ask("nothing")


def test_kml_has_each_flow_and_route_at_its_altitudes(study, folder):
    flows, routes = (ElementTree.parse(folder / f"{name}.kml") for name in ("flows", "routes"))
    assert len(routes.findall(".//Placemark", KML)) == len(study.model.tree.routes) > 0
    marks = {mark.findtext("name", None, KML): mark for mark in flows.findall(".//Placemark", KML)}
    assert set(marks) == set(study.flows.names)
    for name, centre in zip(study.flows.names, study.flows.centres, strict=True):
        assert marks[name].findtext(".//altitudeMode", None, KML) == "absolute"
        text = marks[name].findtext(".//coordinates", None, KML)
        east, north, up = np.array([point.split(",") for point in text.split()], float).T
        assert np.column_stack([*AIRPORT.to_plane(north, east), up]) == pytest.approx(centre, abs=1)


def test_a_period_takes_the_whole_flights_that_used_the_runway_in_it(study, reports, run, tmp_path):
    reports.write_parquet(source := tmp_path / "day.parquet")
    day = study.summary["start"].date()
    start, end = (datetime(day.year, day.month, day.day, hour, tzinfo=UTC) for hour in (9, 15))
    words = "mine", source, "--airport", AIRPORT.code, "-o", tmp_path / "out"
    run(*words, "--from", f"{day}T10:00+01:00", "--to", f"{day} 15:00")
    chosen = tmaflow.Study.load(tmp_path / "out")
    usable = tmaflow.mine(reports, AIRPORT.code).flights.filter(
        pl.col("status").is_in(["in_flow", "outlier"])
    )
    expected = usable.filter(pl.col("runway_time").is_between(start, end))
    told = "flight_id", "start", "end", "duration_s", "transit_s", "level_from_top_s"
    assert 20 < len(expected) < len(usable)
    assert_frame_equal(chosen.flights.drop_nulls("duration_s").select(told), expected.select(told))
    passes = chosen.passes((AIRPORT.latitude, AIRPORT.longitude), within="30nm")
    assert "other" in passes["movement"] and passes["movement"].null_count() == 0
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["window"] == {"start": start.isoformat(), "end": end.isoformat()}
    assert "There is no usable arrival" in run(*words, "--to", "2001-01-01", status=2).stderr
