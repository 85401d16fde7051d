"""What the tracker says of each aircraft as it goes, and which runway it finds in use."""

import numpy as np
import polars as pl
import pytest
from hand_made import (
    START_S,
    ZURICH,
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
from tmaflow.flights.finalise import finalise
from tmaflow.flights.legs import repair_legs
from tmaflow.flights.loading import find_movements
from tmaflow.flights.recorder import Recorder
from tmaflow.reports import ARRIVAL, in_order
from tmaflow.runways.airfields import runways_of
from tmaflow.settings import Repair, Settings
from tmaflow.simulation import AIRPORT, simulate
from tmaflow.tracking.tracker import Tracker
from tmaflow.tracking.updates import EventKind, Phase
from tmaflow.units import FT, NM


def track(*tables, airport=ZURICH):
    tracker = Tracker(airport, 40 * NM, runways_of(airport))
    return tracker, tracker.update(in_order(together(*tables)))


def kinds(tracked):
    return [EventKind(kind).name for kind in tracked.events["kind"]]


def test_a_dip_on_the_roll_leaves_a_departure_a_departure():
    dip = pl.when(pl.int_range(pl.len()).is_between(3, 12)).then(25).otherwise(0)
    tracker, tracked = track(
        take_off("D", "16", interval_s=1).with_columns(pl.col("altitude") - dip)
    )
    assert set(tracked.rows["phase"][1:]) == {Phase.DEPARTING}
    assert kinds(tracked) == ["TOOK_OFF"]
    assert tracker.runways[tracked.events["runway"][0]].name == "16"
    assert tracked.events["time_s"][0] == pytest.approx(START_S + 1500 / 90, abs=2)


def test_a_neighbours_traffic_is_never_ours():
    orly = find_airport("LFPO")
    theirs = take_off("D", "07", 10, airport=orly), landing("A", "25", 0, airport=orly, at=3000)
    tracker, tracked = track(*theirs, airport=find_airport("LFPG"))
    leaving = tracked.rows["phase"][: len(theirs[0])]
    assert set(leaving[1:]) == {Phase.FOREIGN} and tracked.rows["phase"][-1] == Phase.FOREIGN
    assert not kinds(tracked) and [use.now.name for use in tracker.in_use] == [None, None]


def test_taxiing_and_test_targets_do_not_fly():
    van = taxiing("van", 0, 900, altitude_ft=25000)
    _, tracked = track(van, landing("test", "14", at=5).with_columns(simulated=True))
    assert set(tracked.rows["phase"]) == {Phase.GROUND} and not kinds(tracked)


def test_a_change_between_close_directions_is_announced():
    arrivals = [landing(f"A{k}", "14" if k < 15 else "16", 330, at=200 * k) for k in range(20)]
    tracker, tracked = track(*arrivals)
    assert [change[1:] for change in tracker.in_use[ARRIVAL].changes] == [
        ("arrival", None, "14"),
        ("arrival", "14", "16"),
    ]
    believed = [tracked.in_use[ARRIVAL][k] for k in tracked.rows["in_use"][[0, -1], ARRIVAL]]
    assert [belief.name for belief in believed] == [None, "16"]


def test_runways_used_together_are_one_configuration_as_in_a_study():
    names = "14 16 14 14 16 16 14 16 16 16 16 16 14".split()  # noqa: SIM905
    arrivals = [landing(f"A{k}", name, 330, at=200 * k) for k, name in enumerate(names)]
    changes = track(*arrivals)[0].in_use[ARRIVAL].changes
    assert [change.after for change in changes] == ["14", "14+16"]
    assert list(tmaflow.mine(together(*arrivals), ZURICH).summary["configurations"]) == [
        "ARR 14+16"
    ]


def test_at_paris_the_stream_names_the_runways_that_the_study_does(real_data):
    study = tmaflow.mine(paris := real_data / "tracks" / "paris.parquet", "LFPG")
    answers = tmaflow.Model.empty(study.airport, 40 * NM).predict(paris).filter(movement="arrival")
    periods = study.modes.periods.join(study.modes.configurations, "configuration").sort("start")
    both = answers.join_asof(periods, left_on="timestamp", right_on="start")
    assert (both["runway_in_use"] == both["arrival_runway"]).mean() > 0.75


def test_the_pressure_is_read_as_aircraft_land():
    arrivals = pl.concat(landing(f"A{k}", "14", at=600 * k) for k in range(4))
    _, tracked = track(arrivals.with_columns(pl.col("altitude") + 900))
    assert tracked.rows["pressure_m"][[0, -1]] == pytest.approx([0, 900 * FT], abs=8)
    assert kinds(tracked).count("LANDED") == 4


def test_a_go_around_is_told_live_and_in_hindsight():
    end = runway_named("14")
    places = [(-20e3, 0), (6e3, 0), (6e3, 9e3), (-20e3, 9e3), (-20e3, 0), (1e3, 0)]
    corners = [towards(320, 90e3), *(on_line(end, *place) for place in places)]

    def heights(flown, to_go):
        first = np.hypot(*(corners[0] - on_line(end, -1500)))
        missed = 95 + np.where(
            flown < first, 0.0524 * (first - flown), np.minimum(0.1 * (flown - first), 800)
        )
        return np.minimum(missed, 0.0524 * np.maximum(to_go - 650, 0)) - 5

    reports = flight("A", corners, heights)
    _, tracked = track(reports)
    assert kinds(tracked) == ["LINED_UP", "WENT_AROUND", "LINED_UP", "LANDED"]
    assert tracked.rows["phase"][-5] == Phase.FINAL
    table, movements = flights_of(reports)
    assert table["go_arounds"].to_list() == [1]
    assert tracked.events["time_s"][1] == pytest.approx(movements.events["start_s"][0], abs=8)
    assert tracked.events["time_s"][3] == pytest.approx(table["runway_time"][0].timestamp(), abs=2)


@pytest.fixture(scope="module")
def day():
    reports = in_order(simulate(flights=60, days=1, seed=3).reports)
    return reports, find_movements(reports, AIRPORT, 40 * NM).movements


def test_batches_change_nothing(day):
    reports, movements = day

    def said(size):
        tracker, rows, events, first = Tracker(AIRPORT, 40 * NM, movements.runways), [], [], 0
        for batch in reports.iter_slices(size):
            now = tracker.update(batch)
            described = [now.descriptions[k] for k in now.rows["description"]]
            in_use = [now.in_use[ARRIVAL][k].name for k in now.rows["in_use"][:, ARRIVAL]]
            same = now.rows[["flight", "leg", "clock_s", "fix", "phase", "runway", "pressure_m"]]
            rows += zip(
                described, same.tolist(), in_use, map(bytes, now.rows["state"]), strict=True
            )
            events += [(first + row, *rest) for row, *rest in now.events.tolist()]
            first += len(now.rows)
        return rows, events, [use.changes for use in tracker.in_use]

    assert said(97) == said(len(reports))


def test_the_flights_that_end_in_a_stream_are_those_of_mine(day):
    reports, movements = day
    tracker = Tracker(AIRPORT, 40 * NM, movements.runways)
    recorder, settings, ended = Recorder(480), Settings(40 * NM), []
    for batch in reports.iter_slices(4000):
        recorder.add(now := tracker.update(batch))
        ended.append(recorder.take(now.rows["clock_s"][-1]))
    assert sum(len(each.rows) > 0 for each in ended) > 1
    legs = (repair_legs(f, AIRPORT.elevation_m, Repair()) for f in [*ended, recorder.take(np.inf)])
    found = (finalise([each], AIRPORT, settings, movements.runways, infer=False) for each in legs)
    table = pl.concat(each.movements.table for each in found)
    columns = "flight_id", "movement", "direction"
    assert sorted(table[columns].rows()) == sorted(movements.table[columns].rows())
