"""One aircraft is one flight, for `mine` and for the tracker of a stream alike."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hand_made import (
    ZURICH,
    anonymous,
    end_s,
    flights_of,
    landing,
    on_line,
    runway_named,
    take_off,
    taxiing,
    together,
)

import tmaflow
from tmaflow.reports import in_order
from tmaflow.runways.airfields import runways_of
from tmaflow.tracking.tracker import Tracker
from tmaflow.tracking.updates import Fix
from tmaflow.units import NM

WHOLE = landing("SWR1", "14")
ADDRESSED = anonymous(WHOLE, icao24="4b1801")


def later(reports, seconds):
    return reports.with_columns(pl.col("timestamp") + pl.duration(milliseconds=int(seconds * 1000)))


def placed(tracked):
    return tracked.rows[tracked.rows["fix"] >= Fix.STALE]


def live_ids(reports):
    tracker = Tracker(ZURICH, 40 * NM, runways_of(ZURICH))
    tracked = tracker.update(reports)
    return {tracked.descriptions[k].flight_id for k in placed(tracked)["description"]}


ONE_AIRCRAFT = {
    "two services": [
        anonymous(WHOLE.drop("callsign"), track_number=7, tracker=k) for k in (256, 257)
    ],
    "two trackers": [anonymous(later(WHOLE, k), track_number=k, tracker=k << 8) for k in (1, 2)],
    "handover": [anonymous(WHOLE[:150], track_number=7), anonymous(WHOLE[145:], track_number=8)],
    "address missing": [ADDRESSED.gather_every(2), anonymous(WHOLE.gather_every(2, 1))],
    "second source of call signs": [ADDRESSED, anonymous(later(WHOLE, 1.5))],
    "a clock 18 s late": [ADDRESSED, later(ADDRESSED, 18)],
    "an early clock that joins": [ADDRESSED, later(ADDRESSED[100:], -18)],
    "a late clock with other samples": [
        ADDRESSED,
        later(anonymous(landing("SWR1", "14", interval_s=3), icao24="4b1801"), 10.5),
    ],
}


@pytest.mark.parametrize("case", ONE_AIRCRAFT)
def test_one_aircraft_is_one_clean_flight(case):
    table, movements = flights_of(*ONE_AIRCRAFT[case])
    assert table["movement", "runway", "status"].rows() == [("arrival", "14", None)]
    flown, clean = (
        np.hypot(*np.diff(m.tracks.state[:, :2], axis=0).T).sum()
        for m in (movements, flights_of(WHOLE)[1])
    )
    assert flown == pytest.approx(clean, rel=0.01)
    assert live_ids(in_order(together(*ONE_AIRCRAFT[case]))) == set(table["flight_id"])


def test_a_track_whose_name_comes_late_is_joined_from_its_start():
    second = anonymous(WHOLE[150:], track_number=8)
    second = second.with_columns(callsign=pl.when(pl.int_range(pl.len()) > 20).then("callsign"))
    table, movements = flights_of(anonymous(WHOLE[:150], track_number=7), second)
    assert table["movement"].to_list() == ["arrival"]
    assert np.diff(movements.tracks.time_s).max() < 4.1


@pytest.mark.parametrize(
    ("parts", "kept"), [((WHOLE, WHOLE), "A"), ((WHOLE[:150], WHOLE[150:]), "B")]
)
def test_an_aircraft_under_two_ids_is_one_movement_and_both_ids_are_listed(parts, kept):
    table, movements = flights_of(
        *(part.with_columns(flight_id=pl.lit(name)) for part, name in zip(parts, "AB", strict=True))
    )
    assert movements.table["flight_id"].to_list() == [kept]
    assert np.hypot(*movements.tracks.state[0, :2]) == pytest.approx(40 * NM, abs=2)
    assert table.filter(status="other")["reason"].to_list() == [
        f"same aircraft as another flight: {kept}"
    ]


def test_two_aircraft_stay_two_under_one_call_sign_or_one_number():
    second = landing("SWR1", "14", at=40)
    table, _ = flights_of(ADDRESSED, anonymous(second, icao24="4b1802"))
    assert table["icao24", "status"].rows() == [("4b1801", None), ("4b1802", None)]
    next_one = landing("DLH2", "14", 200, at=end_s(WHOLE) + 60)
    table, _ = flights_of(anonymous(WHOLE, track_number=8), anonymous(next_one, track_number=8))
    assert table["callsign", "status"].rows() == [("SWR1", None), ("DLH2", None)]


def test_a_turnaround_in_view_is_two_flights_with_the_same_ids_live():
    ground = taxiing("SWR1", end_s(WHOLE) + 4, 1200, on_line(runway_named("14"), 1000))
    parts = [
        anonymous(p, icao24="4b1801")
        for p in (WHOLE, ground, take_off("SWR2", "16", at=end_s(ground) + 20))
    ]
    table, _ = flights_of(*parts)
    assert table["callsign", "movement", "runway"].rows() == [
        ("SWR1", "arrival", "14"),
        ("SWR2", "departure", "16"),
    ]
    assert live_ids(in_order(together(*parts))) == set(table["flight_id"])


def dated(reports, row, year):
    false = pl.lit(datetime(year, 1, 2, tzinfo=UTC)).cast(reports["timestamp"].dtype)
    return reports.with_columns(
        timestamp=pl.when(pl.int_range(pl.len()) == row).then(false).otherwise("timestamp")
    )


@pytest.mark.parametrize("year", [1970, 2099])
def test_a_false_date_moves_nothing(year):
    clean = together(ADDRESSED)
    summaries = [tmaflow.mine(reports).summary for reports in (clean, dated(clean, 99, year))]
    for key in "airport", "start", "end", "flights":
        assert summaries[0][key] == summaries[1][key]
    assert summaries[1]["reports"]["with a false date"] == 1
    assert summaries[1]["reports"]["total"] == len(clean)
    assert live_ids(dated(clean, 99, year)) == live_ids(clean)  # in the order of a feed


def test_more_aircraft_than_slots_and_than_keys():
    crowd = pl.concat(
        anonymous(later(WHOLE[:3], 30 * (k // 400) * 40).drop("callsign"), icao24=f"{k + 1:06x}")
        for k in range(1200)
    )
    tracker, names = Tracker(ZURICH, 40 * NM, ()), []
    for batch in in_order(tmaflow.read(crowd)).iter_slices(100):
        tracked = tracker.update(batch)
        names += [tracked.descriptions[k].flight_id for k in tracked.rows["description"]]
    assert pl.Series(names).value_counts()["count"].to_list() == [3] * 1200


def test_two_versions_of_one_flight_make_no_zigzag():
    other = later(landing("SWR1", "14", aside=400), 50).with_columns(flight_id=pl.lit("other"))
    table, movements = flights_of(WHOLE, other)
    assert sorted(table["movement"]) == ["arrival", "other"]
    assert np.array_equal(movements.tracks.state, flights_of(WHOLE)[1].tracks.state)


@pytest.mark.parametrize("hours", [1, -1])
@pytest.mark.parametrize("wrong", ["aircraft", "reports"])
def test_one_receiver_with_a_wrong_clock_harms_no_other_aircraft(wrong, hours):
    crowd = (anonymous(later(WHOLE, 3 * k), icao24=f"{k + 1:06x}") for k in range(20))
    feed = in_order(together(*crowd).drop("callsign"))
    its = pl.col("icao24").str.ends_with("3") if wrong == "aircraft" else pl.col("index") % 11 == 7
    feed = feed.with_row_index().with_columns(its=its).drop("index")
    sent = feed.with_columns(pl.col("timestamp") + pl.duration(hours=hours * pl.col("its")))
    tracker = Tracker(ZURICH, 40 * NM, runways_of(ZURICH))
    rows = tracker.update(sent).rows[~feed["its"].to_numpy()]
    # The first wrong report may be the end of a quiet night, and begins a flight.
    ids = feed.filter(~pl.col("its"))["icao24"].n_unique() + (wrong == "reports")
    assert len(set(rows["flight"])) == ids
    assert (rows["fix"] >= Fix.PLACED).all()
    assert abs(tracker.latest_s - rows["time_s"].max()) < 10
    ((why, count),) = (+tracker.skipped).items()
    assert "clock is wrong" in why and count > 0.95 * feed["its"].sum()


def test_the_clock_follows_a_feed_that_began_on_a_wrong_one():
    tracker = Tracker(ZURICH, 40 * NM, ())
    early = later(anonymous(WHOLE[:3].drop("callsign"), icao24="000001"), 3600)
    rows = tracker.update(together(early, ADDRESSED)).rows[3:]
    assert tracker.latest_s == rows["time_s"][-1] and len(set(rows["flight"])) == 1


@pytest.mark.parametrize("at_once", [97, 10_000])
def test_a_reused_id_gets_the_same_suffixes_live(at_once):
    ground = taxiing("SWR1", end_s(WHOLE) + 4, 1200, on_line(runway_named("14"), 1000))
    leaving = take_off("SWR1", "16", at=end_s(ground) + 20)
    lost_far_out = later(WHOLE[:20].with_columns(destination=pl.lit("LSZH")), 80_000)
    reports = together(WHOLE, ground, leaving, lost_far_out, later(WHOLE, 86_400))
    tracker, said = Tracker(ZURICH, 40 * NM, runways_of(ZURICH)), {}
    for batch in reports.iter_slices(at_once):
        rows, descriptions, *_ = tracker.update(batch)
        said |= {t: descriptions[k].flight_id for t, k in rows[["time_s", "description"]].tolist()}
    movements = flights_of(reports)[1]
    assert movements.table["flight_id"].to_list() == ["SWR1", "SWR1_2", "SWR1_3"]
    for k, name in enumerate(movements.table["flight_id"]):
        assert {said[t] for t in movements.tracks.take(np.array([k])).time_s[3:-1]} == {name}
