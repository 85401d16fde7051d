"""Tracks that are seen only in part stay movements, and nothing is made up for the rest."""

import numpy as np
import polars as pl
import pytest
from hand_made import (
    ZURICH,
    anonymous,
    end_s,
    flight,
    flights_of,
    landing,
    on_line,
    runway_named,
    take_off,
    taxiing,
    towards,
)

from tmaflow.airport import find_airport
from tmaflow.flights.coverage import coverage_warnings
from tmaflow.flights.movements import before_holes
from tmaflow.units import FT

WHOLE = landing("A", "14")  # a report every 4 s, of which the first 45 are outside the circle


def with_hole(reports, first, minutes):
    return pl.concat([reports[:first], reports[first + 15 * minutes :]])


def above(reports, height_ft):
    return reports.filter(pl.col("altitude") > ZURICH.elevation_m / FT + height_ft)


@pytest.mark.parametrize("minutes", [4, 11])
@pytest.mark.parametrize("named_by", ["flight_id", "address"])
@pytest.mark.parametrize("whole", [WHOLE, take_off("D", "16", 60)], ids=["arrival", "departure"])
def test_a_flight_with_a_hole_is_one_usable_movement(whole, named_by, minutes):
    whole = whole if named_by == "flight_id" else anonymous(whole, icao24="4b1801")
    (clean, before), (table, after) = (
        flights_of(reports) for reports in (whole, with_hole(whole, 60, minutes))
    )
    same = "flight_id", "movement", "runway", "runway_time", "start", "end", "status"
    assert table[same].equals(clean[same])
    assert (clean["unseen_s"][0], table["unseen_s"][0]) == (0, 60 * minutes + 4)
    assert len(after.tracks.time_s) == len(before.tracks.time_s) - 15 * minutes
    assert before_holes(after.tracks).sum() == 1
    seen = np.isin(before.tracks.time_s, after.tracks.time_s)
    assert after.tracks.state == pytest.approx(before.tracks.state[seen], abs=6)


def test_a_silence_that_could_hide_a_turnaround_parts_two_flights():
    down, up = above(WHOLE, 500), above(take_off("A", "16", at=end_s(WHOLE) + 700), 500)
    table, _ = flights_of(*(anonymous(part, icao24="4b1801") for part in (down, up)))
    assert table["movement", "go_arounds"].rows() == [("arrival", 0), ("departure", 0)]


def test_a_position_that_sticks_in_mid_air_does_not_part_a_flight():
    row, places = pl.int_range(pl.len()), pl.col("latitude", "longitude")
    creeping = places.get(100) + 1e-6 * (row - 100)
    stuck = WHOLE.with_columns(pl.when(row.is_between(100, 130)).then(creeping).otherwise(places))
    assert flights_of(stuck)[0]["start", "end"].equals(flights_of(WHOLE)[0]["start", "end"])


def test_an_entry_is_known_from_just_inside_the_circle_but_not_across_a_hole():
    clean = flights_of(WHOLE)[1].table
    inside = WHOLE.filter(pl.col("timestamp").dt.epoch("ms") / 1e3 > clean["entry_s"][0] + 5)
    assert flights_of(inside)[1].table["entry_s"][0] == pytest.approx(clean["entry_s"][0], abs=1)
    hidden = flights_of(with_hole(WHOLE, 20, 4))[1]
    assert hidden.table["entry_s", "entry_deg"].row(0) == (None, None)
    assert hidden.tracks.time_s[0] == WHOLE["timestamp"][80].timestamp()


def test_a_final_that_a_hole_hides_leaves_runway_and_time_empty():
    table, _ = flights_of(above(WHOLE, 6000), taxiing("A", end_s(WHOLE) + 120, 200))
    assert table["movement", "status", "runway", "runway_time"].rows() == [
        ("arrival", None, None, None)
    ]


def test_a_flight_seen_only_on_its_final_is_usable():
    others = (landing(f"B{k}", "14", at=300 * k + 300) for k in range(3))
    assert len(flights_of(WHOLE.tail(40), *others)[1]) == 4


def test_a_descent_that_is_lost_on_its_base_leg_is_an_arrival():
    end = runway_named("14")
    corners = [towards(50, 90e3), on_line(end, -16e3, -25e3), on_line(end, -16e3), on_line(end, 0)]
    lost = above(flight("A", corners, lambda _, to_go: 0.045 * to_go), 3300)
    table, _ = flights_of(lost, *(landing(f"B{k}", "16", 330, at=300 * k) for k in range(20)))
    assert table.filter(flight_id="A")["movement", "runway"].row(0) == ("arrival", None)


@pytest.mark.parametrize(
    ("poor", "words"),
    [
        (above(WHOLE, 7000), "too high to tell their airport"),
        (above(take_off("A", "28", 170, turn_m=4e3), 1500), "to tell their runway"),
        (WHOLE.reverse().gather_every(50).reverse(), "too sparse"),
        (with_hole(WHOLE, 60, 4), "have a hole"),
    ],
)
def test_what_many_tracks_lack_is_said_with_their_share(poor, words):
    good = [landing(f"B{k}", "14", at=300 * k + 300) for k in range(12)]
    (warning,) = coverage_warnings(flights_of(poor, *good[:3])[0])
    assert warning.startswith("25% of the tracks (1 of 4)") and words in warning
    assert coverage_warnings(flights_of(poor, *good)[0]) == []


@pytest.mark.parametrize("name", ["heathrow", "heathrow_fused"])
def test_real_arrivals_with_holes_or_off_the_centre_line(real_data, name):
    reports = pl.read_parquet(real_data / "tracks" / f"{name}.parquet")
    table, movements = flights_of(reports, airport=find_airport("EGLL"))
    moved = table.filter(pl.col("movement") != "other")
    assert len(movements) == len(moved) == moved["callsign"].n_unique() >= 36
    assert set(moved["direction"]) <= {"27", None}
    assert not any(runway.inferred for runway in movements.runways)
