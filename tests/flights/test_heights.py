"""Heights, pressures and times from sources that report them badly."""

import numpy as np
import polars as pl
import pytest
from hand_made import (
    START_S,
    ZURICH,
    end_s,
    flight,
    flights_of,
    landing,
    on_line,
    runway_named,
    take_off,
    taxiing,
    together,
    towards,
)

import tmaflow
from tmaflow.airport import find_airport
from tmaflow.flights.survey import endpoints, track_ends
from tmaflow.tracks import Z

ROW, ALTITUDE = pl.int_range(pl.len()), pl.col("altitude")


def assert_true_heights(found, clean, within_m=1):
    wanted_m = np.interp(found.time_s, clean.time_s, clean.state[:, Z])
    assert found.state[:, Z] == pytest.approx(wanted_m, abs=within_m)


@pytest.mark.parametrize("missing", [ROW < 25, ROW.is_between(60, 130), ROW > 150])
@pytest.mark.parametrize("airport", [ZURICH, find_airport("LSMD")], ids=["ours", "a neighbour's"])
def test_a_missing_altitude_is_not_taken_from_far_away(missing, airport):
    whole = take_off("D", "28" if airport is ZURICH else "11", airport=airport)
    found, clean = (
        tmaflow.mine(together(reports, landing("A", "14", at=5000)), "LSZH").recorded
        for reports in (whole.with_columns(pl.when(~missing).then(ALTITUDE)), whole)
    )
    found, clean = (
        (each.movements if airport is ZURICH else each.traffic).tracks.take(np.array([0]))
        for each in (found, clean)
    )
    known = np.isfinite(found.state[:, Z])
    assert known.all() == (airport is ZURICH)  # only what is no movement keeps such points
    found = found.only(known)
    assert_true_heights(found, clean)
    assert 100 < len(found.time_s) < len(clean.time_s)


@pytest.mark.parametrize("flag", [{}, {"onground": False}])
def test_altitudes_that_are_cut_off_at_zero(flag):
    schiphol = find_airport("EHAM")
    day = pl.concat(landing(f"A{k}", "06", 200, airport=schiphol, at=300 * k) for k in range(3))
    table, movements = flights_of(
        day.with_columns((ALTITUDE - 600).clip(0), **flag), airport=schiphol
    )
    assert table["pressure_correction_ft"].to_list() == pytest.approx([600] * 3, abs=30)
    clean = flights_of(day, airport=schiphol)[1]
    assert_true_heights(*(m.tracks.take(np.array([0])) for m in (movements, clean)), 8)
    assert abs(table["runway_time"] - clean.table["runway_time"]).max().total_seconds() < 3


@pytest.mark.parametrize("lowest_m", [0, 40])
def test_a_steep_approach_is_not_taken_for_a_pressure(lowest_m):
    end = runway_named("14")
    corners = [towards(320, 90e3), on_line(end, -20e3), on_line(end, 1000)]
    ground_m = end.elevation_m - ZURICH.elevation_m

    def heights(_, to_go):
        above_m = np.clip(0.096 * (to_go - 820), 0, 2000)
        return np.where(above_m < lowest_m, np.nan, ground_m + above_m)

    flights = (flight(f"A{k}", corners, heights, at=300 * k, interval_s=1) for k in range(3))
    assert flights_of(*flights)[0]["pressure_correction_ft"].abs().max() < 40


def test_a_high_reading_needs_others_that_agree():
    high = [landing(f"A{k}", "14", at=300 * k).with_columns(ALTITUDE + 900) for k in range(3)]
    assert flights_of(*high[:2])[0]["pressure_correction_ft"].to_list() == [0, 0]
    assert flights_of(*high)[0]["pressure_correction_ft"][0] == pytest.approx(-900, abs=20)


def test_real_circuits_seen_only_from_above_give_no_pressure(real_data):
    reports = pl.read_parquet(real_data / "tracks" / "monterey.parquet")
    table, movements = flights_of(reports, airport=find_airport("KCVH"))
    assert len(movements) > 100 and table["pressure_correction_ft"].abs().max() < 300


@pytest.mark.parametrize("until", [40, 10_000])
def test_a_ground_flag_that_sticks_costs_no_heights(until):
    whole = take_off("D", "28")
    (table, found), (_, clean) = map(flights_of, (whole.with_columns(onground=until > ROW), whole))
    assert table["runway", "status"].rows() == [("28", None)]
    assert_true_heights(found.tracks, clean.tracks)
    assert len(found.tracks.time_s) >= len(clean.tracks.time_s) - 3


def test_lift_off_after_a_roll_with_no_altitudes():
    whole = take_off("D", "16", interval_s=1)
    zeroed = whole.with_columns(
        altitude=pl.when(ALTITUDE.min() < ALTITUDE).then(ALTITUDE).fill_null(0)
    )
    lifted_s = flights_of(zeroed)[0]["runway_time"][0].timestamp()
    assert lifted_s == pytest.approx(START_S + 1500 / 90, abs=3)


def test_lift_off_is_not_before_the_aircraft_last_stood():
    standing = pl.concat(taxiing("D", at, 1) for at in (-900, 0)).with_columns(onground=True)
    climb = flight(
        "D", [towards(280, 15e3), towards(280, 90e3)], lambda flown, _: 2400 + flown / 20
    )
    later = pl.col("timestamp") + pl.duration(seconds=180)
    table, _ = flights_of(standing, climb.with_columns(later))
    assert table["runway_time"][0].timestamp() == START_S


@pytest.mark.parametrize("spike_ft", [450, -450])
@pytest.mark.parametrize("interval_s", [1, 2])
def test_spikes_in_a_descent_are_no_go_around(spike_ft, interval_s):
    whole = landing("A", "14", interval_s=interval_s)
    spiked = (len(whole) - ROW - 120 // interval_s).is_between(0, 4)
    table, _ = flights_of(whole.with_columns(ALTITUDE + spike_ft * spiked))
    assert table["movement", "go_arounds", "low_approaches"].rows() == [("arrival", 0, 0)]


def test_altitudes_that_run_away_just_before_the_threshold_are_left_out():
    whole = landing("A", "14")
    climbing = whole.with_columns(ALTITUDE + 450 * (ROW + 6 - len(whole)).clip(0, 2))
    assert_true_heights(flights_of(climbing)[1].tracks, flights_of(whole)[1].tracks)


def test_a_track_that_wanders_on_the_ground_lands_where_it_came_down():
    whole, end = landing("A", "14"), runway_named("14")
    corners = [on_line(end, 1300), on_line(end, 9000), on_line(end, 9000, 3000), on_line(end, 0)]
    noise = flight("A", corners, lambda flown, _: 0 * flown, at=end_s(whole) + 4)
    table, _ = flights_of(whole, noise.with_columns(altitude=whole["altitude"][-1]))
    same = "movement", "runway", "runway_time"
    assert table[same].equals(flights_of(whole)[0][same])


def test_taxiing_that_is_decoded_far_away_does_not_hide_the_airport():
    whole = landing("A", "14")
    far = taxiing("A", end_s(whole) + 4, 100, airport=find_airport("LFPB"))
    study = tmaflow.mine(together(whole, far))
    assert (study.airport.code, study.flights["runway"].to_list()) == ("LSZH", ["14"])


def test_spikes_do_not_make_ends_of_tracks():
    spiked = landing("A", "14").with_columns(pl.col("latitude") + 3 * (ROW % 50 == 25))
    assert len(track_ends([endpoints(together(spiked))])) == 2
