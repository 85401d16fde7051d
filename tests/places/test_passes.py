"""Passes by points, lines and areas, from Python and from the command line."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import hand_made as made
import numpy as np
import polars as pl
import pytest
import shapely
from polars.testing import assert_frame_equal

import tmaflow
from tmaflow.airport import geojson
from tmaflow.flights.movements import Traffic
from tmaflow.places.summary import passes_by_hour, summarise_places
from tmaflow.simulation import AIRPORT, simulate
from tmaflow.units import FT, NM

EAST = made.SPEED_MS * np.arange(-700, 701, 20.0)  # an overflight's x, passing 0 at 700 s


def drawn(airport=made.ZURICH, **shapes):
    features = [
        geojson.feature(geojson.geometry(airport, s), {"name": n}) for n, s in shapes.items()
    ]
    return {"type": "FeatureCollection", "features": features}


def position(x_m, y_m, airport=made.ZURICH):
    return tuple(map(float, airport.to_degrees(np.array(x_m), np.array(y_m))))


def seconds(passes):
    return (passes["timestamp"].dt.epoch("ms") / 1000 - made.START_S).to_list()


PLACES = drawn(
    school=shapely.Point(900, 31_000),
    gate=shapely.LineString([(4500, 20_000), (4500, 40_000)]),
    park=shapely.box(100, 29_900, 900, 30_100),  # between two reports
    final=shapely.LineString([made.towards(320, 8e3) + made.towards(50, m) for m in (-2e3, 2e3)]),
)


@pytest.fixture(scope="module")
def study():
    """Six arrivals, and an overflight that climbs due east along a line 30 km to the north."""
    xy = np.column_stack([EAST, 0 * EAST + 30_000])
    over = made.as_reports("OVR1", xy, 3000 + EAST / 100, made.START_S + 700 + EAST / made.SPEED_MS)
    reports = pl.concat([made.stream(made.arrival, "ARR", 6, 250), over])
    return tmaflow.mine(reports, "LSZH", places=PLACES)


@pytest.fixture(scope="module")
def folder(study, tmp_path_factory):
    study.save(path := tmp_path_factory.mktemp("study"))
    (path / "places.geojson").write_text(json.dumps(PLACES))
    return path


def test_each_kind_of_place_gives_its_own_moment_between_reports(study):
    passes = study.passes().filter(flight_id="OVR1")
    assert passes["place"].to_list() == ["school", "gate", "park"]
    x_m = np.array([900, 4500, 100])  # abeam the point, on the line, and lowest in the area
    assert seconds(passes) == pytest.approx(700 + x_m / made.SPEED_MS, abs=0.2)
    assert passes["height_ft"].to_numpy() == pytest.approx((3000 + x_m / 100) / FT, abs=3)
    assert (passes["altitude_ft"] - passes["height_ft"]).mean() == pytest.approx(1417, abs=2)
    assert passes["distance_nm"].to_list() == [pytest.approx(1000 / NM, abs=0.002), None, None]
    assert passes["offset_nm"].to_list() == [None, pytest.approx(10_000 / NM, abs=0.002), None]
    assert set(passes.select("track_deg", "gap_s", "movement", "flow").rows()) == {
        (90, 20, "other", None)
    }
    assert passes["local_time"][0] == "2024-03-31T01:41:50+01:00"


def test_a_pass_names_its_runway_and_flow_and_is_counted_in_its_local_hour(study):
    passes = study.place_passes.filter(place="final")
    told = "flight_id", "callsign", "runway", "family", "flow"
    assert_frame_equal(passes.select(told), study.flights.filter(movement="arrival").select(told))
    assert passes["flow"].count() == 6 and set(passes["track_deg"]) == {140}
    # Zurich's clocks went from 02:00 to 03:00 at 01:00 UTC that night.
    before = sum(s < 1800 for s in seconds(passes))
    hours = study.place_hours.filter(place="final")["passes"].to_list()
    assert 0 < before < 6 and hours == [None, before, None, 6 - before] + [None] * 20


def test_distance_ceiling_and_window_each_choose(study):
    school = position(900, 31_000)

    def count(**choices):
        return len(study.passes(school, **choices))

    assert (count(within="1010m"), count(within="990m")) == (1, 0)
    # It is at 11,289 ft abeam the school, and at 11,232 as it comes within 2 km.
    assert (count(below="11240ft"), count(below="11220ft"), count(below="3500m")) == (1, 0, 1)
    assert count(below="11240ft", within="1100m") == 0
    assert (count(start="2024-03-31T00:41"), count(start="2024-03-31T00:42")) == (1, 0)
    assert (count(end="2024-03-31T01:42+01:00"), count(end="2024-03-31T00:41Z")) == (1, 0)
    assert count(start="2024-03-31 01:41", end="2024-03-31 01:42", time_zone="Europe/Zurich") == 1
    assert count(start="2024-03-31", end="2024-03-31") == 1


def test_the_command_gives_what_python_gives(study, folder, run, tmp_path):
    output = tmp_path / "passes.parquet"
    said = run("passes", folder, "--places", folder / "places.geojson", "-o", output).stdout
    written, expected = pl.read_parquet(output), study.passes()
    assert "Passes: 9." in said and len(pl.read_csv(folder / "place_passes.csv")) == 9
    assert seconds(written) == pytest.approx(seconds(expected), abs=0.11)
    rounded = "timestamp", "local_time", "altitude_ft", "height_ft", "lowest_ft"
    assert_frame_equal(written.drop(rounded), expected.drop(rounded), abs_tol=0.002)
    assert (written["altitude_ft"] - expected["altitude_ft"]).abs().max() <= 1

    run("passes", folder, "--near", "47.0,8.3", "--below", "100ft", "-o", tmp_path / "none.csv")
    assert pl.read_csv(tmp_path / "none.csv").shape == (0, expected.width)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--near", "8.5,47.4"], "outside the study, which reaches 40 NM from LSZH"),
        (["--near", "47.4"], "'47.4' is not a position"),
        (["--near", "nan,8"], "is not on Earth"),
        ([], "Give one place with --near"),
        (["--near", "47.4,8.5", "--within", "2"], "Give it with its unit"),
        (["--near", "47.4,8.5", "--below", "5000"], "'5000' is not an altitude"),
        (["--near", "47.4,8.5", "--from", "2024-04-01"], "The traffic runs from 2024-03-31 00:3"),
        (["--near", "47.4,8.5", "--from", "2024-03-31", "--to", "2024-03-29"], "is empty"),
        (["--near", "47.4,8.5", "--to", "31/03/2024"], "'31/03/2024' is not a time"),
        (["--near", "47.4,8.5", "--time-zone", "Mars"], "'Mars' is not a time zone"),
        (["--places", __file__], "is not valid GeoJSON"),
    ],
)
def test_a_question_that_has_no_answer_is_told_why(folder, run, tmp_path, options, words):
    said = run("passes", folder, *options, "-o", tmp_path / "passes.csv", status=2).stderr
    assert words in said and not (tmp_path / "passes.csv").exists()


def test_only_a_whole_study_is_searched(folder, run, tmp_path):
    question = "passes", tmp_path, "--near", "47.4,8.5", "-o", tmp_path / "passes.csv"
    assert "is not a study: it has no study.npz" in run(*question, status=2).stderr
    for name in ("study.npz", "tracks.parquet", "other_tracks.parquet"):
        (tmp_path / name).write_bytes((folder / name).read_bytes())
    for name in ("tracks.parquet", "study.npz"):
        (tmp_path / name).write_bytes((folder / name).read_bytes()[:-100])
        assert f"{name} is damaged" in run(*question, status=2).stderr


def test_places_beyond_the_radius_are_named_and_like_names_told_apart(study, caplog):
    places = drawn(
        far=shapely.Point(0, 200e3),
        homes=shapely.MultiPoint([(0, 30_000), (9000, 30_000)]),
        border=shapely.LineString([(0, 25e3), (0, 100e3)]),
    )
    with caplog.at_level("INFO", "tmaflow"):
        assert study.passes(places=places)["place"].to_list() == ["homes", "homes (2)", "border"]
    assert [message.rpartition(": ")[2] for message in caplog.messages] == ["far.", "border."]


def test_low_flights_are_counted_once_in_each_square_and_high_ones_never(study):
    low = study.low_flights

    def at(x_m, y_m):
        return low.per_day[tuple(int(m / low.cell_m + len(low.per_day) / 2) for m in (y_m, x_m))]

    assert low.days == 1 and low.per_day.max() == at(*made.towards(320, 8e3)) == 6
    assert at(0, 30_000) == at(*made.towards(250, 70e3)) == 0


@pytest.mark.parametrize(
    "shape",
    [
        shapely.Point(-30e3, 12e3),
        shapely.LineString([(-40e3, -30e3), (-25e3, 0), (-45e3, 40e3), (20e3, 30e3)]),
        shapely.Point(-25e3, 0).buffer(25e3, 4) - shapely.box(-30e3, -15e3, -15e3, 5e3),
    ],
    ids=["point", "bent line", "area with a hole"],
)
def test_passes_are_those_that_shapely_finds(simulated, shape):
    passes = simulated.passes(places=drawn(AIRPORT, place=shape), within="15km")
    region = shape.buffer(15_000, 256) if shape.geom_type == "Point" else shape
    expected = {}
    for flight_ids, (offsets, _, state) in simulated.traffic:
        for name, points in zip(flight_ids, np.split(state[:, :3], offsets[1:-1]), strict=False):
            if (track := shapely.LineString(points)).intersects(region):
                expected[name] = track
    assert len(expected) > 10 and set(passes["flight_id"]) == set(expected)
    for (name,), own in passes.group_by("flight_id"):
        track, met = expected[name], expected[name] & region
        lowest_m = shapely.get_coordinates(met, include_z=True)[:, 2].min()
        if shape.geom_type != "LineString":
            assert own["lowest_ft"].min() == pytest.approx(lowest_m / FT, abs=2)
        if shape.geom_type == "Point":
            assert own["distance_nm"].min() == pytest.approx(track.distance(shape) / NM, abs=0.002)
        elif shape.geom_type == "LineString":
            along_nm = np.sort(shape.project(shapely.get_parts(met))) / NM
            assert own["offset_nm"].sort().to_numpy() == pytest.approx(along_nm, abs=0.002)
        else:
            inside = shapely.contains_xy(shape, *shapely.get_coordinates(track).T)
            assert own["altitude_ft"].min() == pytest.approx(lowest_m / FT, abs=2)
            assert len(own) >= np.sum(np.diff(inside.astype(int), prepend=0) == 1)
            assert len(own) <= len(shapely.get_parts(track & shape.boundary)) // 2 + 1


def test_many_places_together_have_the_passes_of_each_alone(simulated):
    middles = np.random.default_rng(3).uniform(-30e3, 30e3, (15, 2))
    shapes = [*shapely.points(middles[:9]), *shapely.linestrings(middles[9:].reshape(3, 2, 2))]
    shapes += [point.buffer(8e3) for point in shapes[:3]]
    named = {f"place {k}": shape for k, shape in enumerate(shapes)}
    together = simulated.passes(places=drawn(AIRPORT, **named), within="6km")
    alone = [
        simulated.passes(places=drawn(AIRPORT, **{name: shape}), within="6km")
        for name, shape in named.items()
    ]
    assert together["place"].n_unique() > 10
    assert_frame_equal(together, pl.concat(alone))


@pytest.fixture(scope="module")
def simulated():
    return tmaflow.mine(simulate(120, seed=14, interval_s=20).reports, AIRPORT)


def test_a_neighbours_flights_are_among_the_passes_at_paris(real_data):
    """Garges is under the traffic of both Charles de Gaulle and Le Bourget."""
    reports = pl.read_parquet(real_data / "tracks/paris.parquet")
    study = tmaflow.mine(reports, "LFPG")
    passes = study.passes((48.97, 2.40), within="3km")
    x, y = study.airport.to_plane(*reports.select("latitude", "longitude").to_numpy().T)
    apart_m = abs(x + 1j * y - complex(*study.airport.to_plane(np.array(48.97), np.array(2.40))))
    closest = (
        reports.with_columns(apart_m=apart_m).filter(pl.col("groundspeed") > 80).sort("apart_m")
    )
    closest = closest.filter(pl.col("apart_m") < 2900).unique(["icao24", "callsign"], keep="first")
    closest = closest.with_columns(pl.col("timestamp").dt.cast_time_unit("ns")).sort("timestamp")
    matched = closest.join_asof(
        passes,
        on="timestamp",
        by="icao24",
        strategy="nearest",
        tolerance="30s",
        check_sortedness=False,
    )
    assert len(closest) > 50 and matched["place"].count() >= 0.97 * len(closest)
    assert (passes["reason"] == "serves LFPB").sum() >= 15


def test_a_flight_that_leaves_the_circle_is_not_taken_to_cut_across_it(tmp_path, run):
    corners = [(-90e3, 0), (-60e3, 0), (-60e3, 80e3), (0, 90e3), (0, 20e3)]
    xy, flown = made.along([*corners, made.towards(320, 15e3), made.towards(320, 1e3)], 4)
    height_m = np.minimum((flown[-1] - flown) * 0.052, 5000)
    flight = made.as_reports("OUT1", xy, height_m, made.START_S + flown / made.SPEED_MS)
    study = tmaflow.mine(flight, "LSZH")
    study.save(tmp_path / "study")
    loaded = tmaflow.Study.load(tmp_path / "study")
    for place, count in (((-60e3, 30e3), 1), ((-30e3, 58.7e3), 0), ((0, 60e3), 1)):
        near = "{},{}".format(*position(*place))
        said = run("passes", tmp_path / "study", "--near", near, "-o", tmp_path / "passes.csv")
        assert f"Passes: {count}." in said.stdout
        assert len(study.passes(near)) == len(loaded.passes(near)) == count


def test_no_pass_is_made_up_in_a_hole_and_no_height_where_there_is_none(study):
    ids, tracks = study.traffic[1]

    def passes(changed, **choices):
        sky = replace(study.sky, tracks_near=lambda _: [Traffic(ids, changed)])
        return sky.passes(study.places, **choices)

    assert passes(tracks.only(abs(tracks.state[:, 0]) > 9000)).is_empty()
    state = tracks.state.copy()
    state[state[:, 0] < 3000, 2] = np.nan
    unmeasured = tracks._replace(state=state)
    heights = passes(unmeasured).select("place", pl.col("altitude_ft", "lowest_ft").is_null())
    assert heights.rows() == [("school", True, True), ("gate", False, False), ("park", True, True)]
    assert passes(unmeasured, below="50000ft")["place"].to_list() == ["gate"]


def test_a_place_is_summed_up_by_the_hours_that_were_recorded(study):
    hours = [12] * 18 + [23] * 3 + [2] * 2
    times = [datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in hours]
    passes = pl.DataFrame(
        {"place": "school", "timestamp": times, "lowest_ft": [*range(1000, 3100, 100), None, None]}
    )

    def summary(passes, recorded):
        by_hour = passes_by_hour(passes, study.places, "UTC", recorded)
        return summarise_places(passes, by_hour, study.places, 2).rows()[:2]

    assert summary(passes, [1] * 7 + [2] * 17) == [
        ("school", "point", 23, 11.5, 5, 3 / 2 + 2, 21, 1000, 1200, 2000),
        ("gate", "line", 0, 0, 0, 0, 0, None, None, None),
    ]
    by_day = summary(passes[:18], [0] * 7 + [2] * 15 + [0] * 2)
    assert [row[2:6] for row in by_day] == [(18, 9, None, None), (0, 0, None, None)]
