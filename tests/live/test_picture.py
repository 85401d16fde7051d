"""What the live page is told of each aircraft, and which flights are called astray."""

import json
import threading
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import tmaflow
from tmaflow.live.replay import Replay
from tmaflow.live.watcher import Watcher
from tmaflow.simulation import AIRPORT, simulate
from tmaflow.units import FT, NM


@pytest.fixture(scope="module")
def traffic():
    return simulate(300, runway="07", interval_s=12, stray_share=0, go_around_share=0)


@pytest.fixture(scope="module")
def model(traffic):
    return tmaflow.mine(traffic.reports, AIRPORT).model


def watched(model, reports):
    """Return the state after these reports, and the flights that were announced as astray."""
    said, feed = [], Replay("", [reports], 0)
    watcher = Watcher(model, model.predictor, feed, said.append)
    watcher.run(threading.Event())
    feed.close()
    lines = b"".join(said).splitlines()
    astray = [json.loads(line) for line in lines if line.startswith(b'{"event": "off_route"')]
    return watcher.state(), astray


def one(traffic, movement):
    flight_id = traffic.truth.filter(movement=movement)["flight_id"][5]
    return traffic.reports.filter(flight_id=flight_id).sort("timestamp")


def with_time_passing(flight, seconds):
    """Add an aircraft far outside the radius, which is all that is heard after the flight."""
    times = flight["timestamp"][-1] + pl.Series([timedelta(seconds=s) for s in range(seconds)])
    far = pl.DataFrame({"timestamp": times.cast(flight["timestamp"].dtype)}).with_columns(
        flight_id=pl.lit("far"),
        latitude=AIRPORT.latitude + 2 + pl.int_range(seconds) / 500,
        longitude=AIRPORT.longitude,
        altitude=35_000.0,
    )
    return pl.concat([flight, far], how="diagonal_relaxed")


@pytest.mark.parametrize(("movement", "fate"), [("arrival", "landed"), ("departure", "left")])
def test_an_aircraft_goes_when_it_lands_or_leaves_and_the_clock_runs_on(
    model, traffic, movement, fate
):
    flight = one(traffic, movement)
    x, y = AIRPORT.to_plane(flight["latitude"].to_numpy(), flight["longitude"].to_numpy())
    reports = with_time_passing(flight.filter(np.hypot(x, y) < model.radius_m), 130)
    state, _ = watched(model, reports)
    assert (state["aircraft"], state["gone"]) == ([], {flight["flight_id"][0]: fate})
    assert state["time"].startswith(f"{reports['timestamp'][-1]:%FT%T}")


@pytest.mark.parametrize(("silent_s", "shown"), [(15, ["flying"]), (60, ["silent"]), (260, [])])
def test_an_aircraft_that_falls_silent_loses_its_forecast_and_goes(model, traffic, silent_s, shown):
    flight = one(traffic, "arrival")
    state, _ = watched(model, with_time_passing(flight.head(len(flight) // 2), silent_s))
    assert [aircraft["status"] for aircraft in state["aircraft"]] == shown
    assert any(aircraft["landing_time"] for aircraft in state["aircraft"]) == (shown == ["flying"])


def test_a_position_that_a_feed_only_repeats_is_not_shown_as_flying(model, traffic):
    flight = one(traffic, "arrival")
    flight = flight.head(len(flight) // 2)
    repeats = [
        flight.tail(1).with_columns(pl.col("timestamp") + timedelta(seconds=s))
        for s in range(4, 60, 4)
    ]
    state, _ = watched(model, pl.concat([flight, *repeats], how="vertical_relaxed"))
    assert [aircraft["status"] for aircraft in state["aircraft"]] in (["silent"], [])


def test_few_of_a_models_own_flights_are_astray_but_one_moved_5_nm_is(model, traffic):
    _, astray = watched(model, traffic.reports)
    assert len({event["flight_id"] for event in astray}) < 0.1 * len(traffic.truth)

    flight = one(traffic, "departure")
    x, y = AIRPORT.to_plane(flight["latitude"].to_numpy(), flight["longitude"].to_numpy())
    aside = 5 * NM * np.clip((np.hypot(x, y) - 15 * NM) / (8 * NM), 0, 1) / np.hypot(x, y)
    latitude, longitude = AIRPORT.to_degrees(x + aside * y, y - aside * x)
    assert watched(model, flight)[1] == []
    moved = flight.with_columns(latitude=latitude, longitude=longitude).drop("track", "groundspeed")
    (event,) = watched(model, moved)[1]
    assert event["route_name"] in model.tree.routes.names()
    assert f"left the route {event['route_name']}" in event["text"]


def test_a_change_of_runway_stays_in_view_under_later_events(model, traffic):
    later = simulate(60, hours=2, runway="25", interval_s=12).reports
    gap = traffic.reports["timestamp"].max() - later["timestamp"].min()
    later = later.with_columns(pl.col("timestamp") + gap, pl.col("flight_id") + "later")
    state, _ = watched(model, pl.concat([traffic.reports, later], how="vertical_relaxed"))
    assert [change["after"] for change in state["runway_changes"]] == ["25", "25"]
    assert state["runway_changes"][-1] not in state["events"]


def on_final(traffic):
    """Return an arrival up to some 40 s before its threshold."""
    return one(traffic, "arrival").filter(pl.col("altitude") > AIRPORT.elevation_m / FT + 500)


def test_a_silent_feed_lands_nobody_but_silence_on_a_live_feed_does(model, traffic):
    flight = on_final(traffic)
    flight_id, resumed = flight["flight_id"][0], with_time_passing(flight, 330)
    state, _ = watched(model, pl.concat([resumed.head(len(flight)), resumed.tail(30)]))
    assert state["landings"] == {}
    landing = watched(model, resumed)[0]["landings"][flight_id]
    truth = traffic.truth.row(by_predicate=pl.col("flight_id") == flight_id, named=True)
    assert (landing["runway"], landing["seen"]) == (truth["runway"], False)


def test_an_aircraft_that_freezes_on_final_leaves_the_order(model, traffic):
    flight = on_final(traffic)
    stamps = (pl.col("timestamp") + timedelta(seconds=s) for s in range(5, 200, 5))
    frozen = pl.concat([flight, *map(flight.tail(1).with_columns, stamps)], how="vertical_relaxed")
    state, _ = watched(model, frozen)
    assert (state["landing_order"], [*state["gone"].values()]) == ([], ["landed"])


def test_the_page_has_the_landing_order_of_the_lines(model):
    reports = simulate(80, seed=4, hours=1, runway="07", interval_s=12).reports.sort("timestamp")
    watcher, places = Watcher(model, model.predictor, Replay("", [], 0), len), []
    watcher.run(threading.Event())
    for batch in reports.head(3000).iter_slices(50):
        lines = map(json.loads, watcher._answer(batch).splitlines())
        last = [line for line in lines if "event" not in line][-1:]
        if last and last[0]["landing_order"]:
            order = [each["id"] for each in watcher.state()["landing_order"]]
            places.append((last[0]["landing_order"], order.index(last[0]["flight_id"]) + 1))
    assert max(places) > (3, 3)
    assert all(line == page for line, page in places)


def test_a_small_model_calls_no_flight_astray(traffic):
    few = pl.col("flight_id").is_in(traffic.truth["flight_id"].head(60).implode())
    small = tmaflow.mine(traffic.reports.filter(few), AIRPORT).model
    assert watched(small, traffic.reports.filter(~few).head(5000))[1] == []


def test_a_wrong_clock_is_told_of_while_it_costs_reports(model, traffic, caplog):
    reports = traffic.reports.sort("timestamp").slice(5000, 3000)
    ahead = pl.duration(hours=(pl.col("flight_id").rank("dense") % 6 == 0).cast(int))
    watcher = Watcher(model, model.predictor, Replay("", [], 0), len)
    watcher.run(threading.Event())
    with caplog.at_level("INFO", "tmaflow"):
        for batch in reports.with_columns(pl.col("timestamp") + ahead).iter_slices(500):
            watcher._answer(batch)
    assert caplog.text.count("clock is wrong") == 1


def test_an_arrival_that_loops_outside_keeps_its_place(real_data):
    reports = tmaflow.read(real_data / "tracks" / "hong_kong.parquet").drop("destination")
    first_day = pl.col("flight_id").str.starts_with("2018-05")
    model = tmaflow.mine(reports.filter(first_day), "VHHH").model
    later = reports.filter(~first_day).sort("timestamp")
    x, y = model.airport.to_plane(later["latitude"].to_numpy(), later["longitude"].to_numpy())
    outside = pl.col("range_m") > model.radius_m
    returns = (~outside).cum_max(reverse=True) & (~outside).cum_max() & outside
    later = later.with_columns(range_m=np.hypot(x, y)).with_columns(loops=returns.over("flight_id"))
    statuses = []
    for flight in later.filter(pl.col("loops").any().over("flight_id")).partition_by("flight_id")[
        :8
    ]:
        farthest = (flight["range_m"] * flight["loops"]).arg_max()
        watcher = Watcher(model, model.predictor, Replay("", [], 0), len)
        watcher.run(threading.Event())
        watcher._answer(flight.head(farthest + 1))
        state = watcher.state()
        statuses += [(each["status"], len(state["landing_order"])) for each in state["aircraft"]]
    assert statuses.count(("outside", 1)) >= 7
