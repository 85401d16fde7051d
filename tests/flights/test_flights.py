"""Assembly, repair, movements and runways, on tracks whose truth is exact."""

import naive_flows
import numpy as np
import polars as pl
import pytest
from hand_made import (
    START_S,
    UNCHARTED,
    ZURICH,
    along,
    arrival,
    as_reports,
    departure,
    end_s,
    flights_of,
    stream,
    taxiing,
    towards,
)
from hypothesis import given
from hypothesis import strategies as st

import tmaflow
from tmaflow.airport import find_airport
from tmaflow.flights.features import features
from tmaflow.flights.points import cut, join
from tmaflow.flights.published_repair import repaired_as_published
from tmaflow.flights.repair import credible_positions
from tmaflow.settings import Repair
from tmaflow.tracking.gate import reachable_m
from tmaflow.tracks import VX, VY, Tracks, Z
from tmaflow.units import NM


def moved_m(movements):
    return np.linalg.norm((movements.tracks.state - movements.reported.state)[:, :3], axis=1)


def shifted(reports, rows, **amounts):
    chosen = pl.int_range(pl.len()).is_in(list(rows))
    return reports.with_columns(
        pl.when(chosen).then(pl.col(name) + amount).otherwise(name)
        for name, amount in amounts.items()
    )


@pytest.mark.parametrize("interval_s", [1, 4, 60])
def test_a_clean_track_comes_out_unchanged(interval_s):
    table, movements = flights_of(
        arrival("A", interval_s=interval_s), departure("D", interval_s=interval_s)
    )
    assert dict(table["flight_id", "movement"].rows()) == {"A": "arrival", "D": "departure"}
    assert moved_m(movements).max() == 0
    assert np.hypot(*movements.tracks.state[:, :2].T).max() == pytest.approx(40 * NM, abs=2)


@pytest.mark.parametrize("first", [0, 120])
def test_five_false_points_go_and_only_those(first):
    clean = departure("D").head(190)
    dirty = shifted(clean, range(first, first + 5), latitude=0.9 if first == 0 else -0.3)
    good, repaired = flights_of(clean)[1].tracks, flights_of(dirty)[1].tracks
    common = np.isin(good.time_s, repaired.time_s)
    assert common.sum() >= len(common) - 5 and common[5:].all()
    assert abs(good.state[common, :3] - repaired.state[:, :3]).max() < 1


@pytest.mark.parametrize("spike", [{"latitude": 0.008}, {"longitude": -0.03}, {"altitude": 900}])
def test_a_spike_is_put_back_on_the_track(spike):
    good = flights_of(arrival("A"))[1]
    repaired = flights_of(shifted(arrival("A"), [100], **spike))[1]
    assert (moved_m(repaired) > 0).sum() == 1
    assert abs(good.tracks.state[:, :3] - repaired.tracks.state[:, :3]).max() < 1


@pytest.mark.parametrize("interval_s", [1, 4, 10])
def test_a_late_time_stamp_makes_no_spike_in_speed_and_no_sideways_shift(interval_s):
    reports = departure("D", gate=140, interval_s=interval_s)
    late = shifted(reports, [40], timestamp=pl.duration(milliseconds=3001))
    state = flights_of(late)[1].tracks.state
    assert abs(np.hypot(state[:, VX], state[:, VY]) - 90).max() < 5
    assert abs(state[:, :2] @ towards(230, 1)).max() < 1


@pytest.mark.parametrize("row", [0, -1])
@pytest.mark.parametrize("spike", [{"latitude": 0.006}, {"altitude": 600}])
def test_a_false_point_at_either_end_goes_and_its_neighbour_stays(row, spike):
    clean = departure("D", gate=140)[8:150]
    good = flights_of(clean)[1].tracks
    repaired = flights_of(shifted(clean, [row % len(clean)], **spike))[1].tracks
    assert repaired.state[:, :3] == pytest.approx(np.delete(good.state[:, :3], row, 0), abs=1)


def test_the_published_repair_tests_a_first_point_too():
    movements = flights_of(arrival("A", gate=320).tail(120))[1]
    false = movements.reported._replace(state=movements.reported.state.copy())
    false.state[0, 0] += 300
    repaired = repaired_as_published(movements.tracks, false, Repair())
    assert repaired.state[0, :3] == pytest.approx(movements.tracks.state[0, :3], abs=20)


def test_lambda_sets_how_much_is_replaced():
    noisy = stream(arrival, "A", 3, 60, noise=120)
    studies = (tmaflow.mine(noisy, "LSZH", repair_lambda=value) for value in (0, 1))
    strict, lenient = ((moved_m(study.movements) > 0).sum() for study in studies)
    assert strict > lenient > 0


@given(st.lists(st.tuples(st.floats(1, 20), st.floats(-9000, 9000)), min_size=1, max_size=30))
def test_the_kept_points_are_the_longest_possible_chain(steps):
    time_s, state = np.cumsum([s for s, _ in steps]), np.zeros((len(steps), 6), np.float32)
    state[:, 0] = np.round([x for _, x in steps])
    kept = credible_positions(Tracks(np.array([0, len(steps)]), time_s, state), time_s > 0)
    assert kept.sum() == naive_flows.longest_chain(time_s, state[:, :2], reachable_m.py_func)


def test_features_equal_plain_interpolation():
    tracks = flights_of(arrival("A"), departure("D", at=9))[1].tracks
    for k, fast in enumerate(features(tracks)):
        slow = naive_flows.resampled(tracks.take(np.array([k])).state.astype(float), 100)
        assert fast == pytest.approx(slow, rel=1e-4, abs=0.05)


def test_a_course_across_north_and_a_runway_that_points_north():
    how = {"runway": 356, "velocities": True, "airport": UNCHARTED}
    reports = [
        departure(f"D{k}", gate, at=k, interval_s=60, **how)
        for k, gate in enumerate([350, 10, 355])
    ]
    table, movements = flights_of(*reports, arrival("A", 170, **how), airport=UNCHARTED)
    assert table["runway"].to_list() == ["36"] * 4
    assert features(movements.tracks)[:, :, 6].min() > 0.9


def test_counts_add_up_when_flights_have_no_positions():
    blank = stream(arrival, "B", 2, 60).with_columns(latitude=None, longitude=None)
    study = tmaflow.mine(
        pl.concat([stream(arrival, "A", 8, 60), blank], how="vertical_relaxed"), "LSZH"
    )
    assert study.summary["flights"] == {
        "total": 10,
        "in_flow": 8,
        "outlier": 0,
        "rejected": 2,
        "other": 0,
    }
    assert study.flights.filter(status="rejected")["reason"].to_list() == ["no position"] * 2
    assert study.summary["reports"]["without a position"] == len(blank)


def test_each_rejection_has_its_reason():
    table, _ = flights_of(
        stream(arrival, "A", 5, 60),
        shifted(arrival("jumps"), [k for k in range(260) if k % 5 in (1, 3)], latitude=0.05),
        arrival("few", interval_s=30).tail(4),
        arrival("flat").with_columns(altitude=None),
        arrival("test").with_columns(simulated=True),
    )
    rejected = table.filter(status="rejected").select(
        "flight_id", pl.col("reason").str.split(":").list.first()
    )
    assert dict(rejected.rows()) == {
        "jumps": "jumps beyond repair",
        "few": "too few reports",
        "flat": "no altitude",
        "test": "simulated test target",
    }


def test_an_input_with_no_altitudes_at_all_still_gives_flows(tmp_path):
    study = tmaflow.mine(stream(arrival, "A", 6, 60).drop("altitude"), "LSZH")
    study.save(tmp_path)
    assert study.flights["flow"].to_list() == ["ARR NE 14"] * 6
    assert pl.read_parquet(tmp_path / "tracks.parquet")["altitude"].is_null().all()


def test_a_turnaround_that_keeps_its_id_is_two_movements():
    landing = arrival("X")
    ground = taxiing("X", end_s(landing) + 4, 1200, towards(140, -1000))
    table, _ = flights_of(
        landing, ground, departure("X", at=end_s(ground) + 30), arrival("X_2", at=9000)
    )
    assert table["flight_id", "movement"].rows() == [
        ("X", "arrival"),
        ("X_2_2", "departure"),
        ("X_2", "arrival"),
    ]


def test_a_cruising_level_sent_on_the_ground_is_ignored():
    landing = arrival("X")
    stale = taxiing("X", end_s(landing) + 4, 2000, towards(140, -1000), altitude_ft=25000)
    table, movements = flights_of(landing, stale)
    assert table["movement"].to_list() == ["arrival"]
    assert movements.tracks.state[-1, Z] == pytest.approx(ZURICH.elevation_m, abs=20)


def test_what_is_no_movement_says_why():
    xy, flown = along([towards(0, 90e3), towards(90, 5e3), towards(180, 90e3)], 4)
    over = as_reports("over", xy, 0 * flown + 3000, START_S + flown / 90)
    neighbour = arrival("next door", 100, 290, airport=find_airport("LSMD"))
    far = arrival("far", airport=find_airport("EGLL"))
    table, movements = flights_of(over, neighbour, far, taxiing("van", 0, 3000))
    assert len(movements) == 0 and set(table["status"]) == {"other"}
    assert dict(table["flight_id", "reason"].rows()) == {
        "over": "passes without landing or taking off",
        "next door": "serves LSMD",
        "far": "never inside the radius",
        "van": "stays on the ground, or is seen too briefly",
    }


def test_an_overflight_is_kept_thinly_from_end_to_end():
    xy, flown = along([towards(0, 60e3), towards(180, 60e3)], 1)
    over = as_reports("over", xy, 0 * flown + 5000, START_S + flown / 90)
    tracks = tmaflow.mine(pl.concat([over, arrival("A")]), "LSZH").recorded.traffic.tracks
    assert tracks.state[[0, -1], :2] == pytest.approx(xy[[0, -1]], abs=1)
    assert np.median(np.diff(tracks.time_s)) == 20


def test_coverage_that_ends_above_the_runway():
    table, _ = flights_of(arrival("A").head(-30), departure("D").tail(-15))
    assert dict(table["flight_id", "movement"].rows()) == {"A": "arrival", "D": "departure"}


def test_a_hold_that_leaves_the_circle_stays_one_arrival(tmp_path):
    ranges = [(60, 95), (60, 62), (70, 62), (70, 85), (62, 85), (62, 50), (320, 20), (320, 1)]
    xy, flown = along([towards(b, km * 1e3) for b, km in ranges], 4)
    held = as_reports("H", xy, np.minimum((flown[-1] - flown) * 0.052, 4000), START_S + flown / 90)
    study = tmaflow.mine(held, "LSZH")
    study.save(tmp_path)
    assert study.flights["start"][0].timestamp() == pytest.approx(
        START_S + (95e3 - 40 * NM) / 90, abs=1
    )
    written = pl.read_parquet(tmp_path / "tracks.parquet")
    x, y = ZURICH.to_plane(written["latitude"].to_numpy(), written["longitude"].to_numpy())
    assert len(study.flights) == 1 and np.hypot(x, y).max() <= 40 * NM


@pytest.mark.parametrize(
    ("code", "runway"), [("SLLP", "15"), ("YSSY", "13"), ("NFNM", "13"), ("ENSB", "13")]
)
def test_high_southern_polar_and_antimeridian_airports(code, runway):
    airport = find_airport(code)
    reports = pl.concat(
        [
            stream(arrival, "A", 4, 60, airport=airport),
            stream(departure, "D", 4, 200, airport=airport),
        ]
    )
    study = tmaflow.mine(reports)
    assert study.airport.code == code
    assert study.flows.names == [f"ARR NE {runway}", f"DEP {runway} S"]


def test_cutting_the_input_into_pieces_changes_nothing():
    far = arrival("far", airport=find_airport("EGLL"))
    reports = tmaflow.read(pl.concat([arrival("A"), far])).sample(fraction=1, shuffle=True, seed=0)
    whole = join([cut(reports, ZURICH, 40 * NM)])
    pieces = join([cut(piece, ZURICH, 40 * NM) for piece in reports.iter_slices(37)])
    assert whole.rows.sort(pl.all()).equals(pieces.rows.sort(pl.all()))
    assert whole.counts == pieces.counts and whole.counts.total() == len(reports)
    assert (whole.rows["zone"] > 0).sum() < len(far) / 10
