"""Families, names, and the shapes of flows."""

import re

import numpy as np
import polars as pl
import pytest
import shapely
from hand_made import START_S, along, arrival, as_reports, departure, stream, towards

import tmaflow
from tmaflow.flights.features import SPEED, features
from tmaflow.flows.names import Outline, name_flows
from tmaflow.tracks import Tracks


def by_way_of(prefix, count, *corners):
    """Departures through corners, given by bearing and km, that spread out a little."""
    flights = []
    for k, aside in enumerate(np.linspace(-0.7, 0.7, count)):
        places = [towards(bearing + aside, 1e3 * km) for bearing, km in corners]
        xy, flown = along([[0, 0], towards(140, 9e3), *places], 12)
        time_s = START_S + 300 * k + flown / 90
        flights.append(as_reports(f"{prefix}{k}", xy, np.minimum(flown * 0.1, 7000), time_s))
    return pl.concat(flights)


def named(study, column):
    pairs = {(name[0], group) for name, group in study.flights["flight_id", column].rows()}
    assert len(pairs) == len(dict(pairs))
    return dict(pairs)


def test_transitions_of_one_procedure_are_a_family():
    gates = {"A": 172, "B": 184, "C": 225}
    reports = [by_way_of(name, 12, (190, 35), (gate, 95)) for name, gate in gates.items()]
    study = tmaflow.mine(pl.concat([*reports, by_way_of("E", 8, (90, 90))]), "LSZH")
    flows, families = named(study, "flow"), named(study, "family")
    assert len(set(flows.values())) == 4
    assert re.fullmatch(r"DEP 14 S 17\d", flows["A"]) and re.fullmatch(r"DEP 14 S 18\d", flows["B"])
    assert families == {**dict.fromkeys("ABC", "DEP 14 S-SW"), "E": "DEP 14 E"}
    assert study.summary["families"] == {"DEP 14 S-SW": 36, "DEP 14 E": 8}
    assert study.flows.families.of_flow.tolist() == [0, 0, 0, 1]


def test_two_busy_ways_to_one_gate_are_two_flows():
    ways = by_way_of("S", 20, (200, 90)), by_way_of("L", 20, (150, 45), (200, 72), (200, 95))
    study = tmaflow.mine(pl.concat(ways), "LSZH")
    assert named(study, "flow") == {"S": "DEP 14 S direct", "L": "DEP 14 S via SE"}


def test_names_say_which_way_a_flow_turns():
    def round_the_side(side):
        corners = [0, 0], towards(140, 9e3), towards(140 + 90 * side, 15e3), towards(320, 74e3)
        line = along(corners, 10)[0]
        return Outline(np.pad(line, ((0, 0), (0, 1))), False, "14", "X")

    outlines = [round_the_side(1), round_the_side(-1)]
    assert name_flows(outlines, [], None, []) == ["DEP 14 NW right turn", "DEP 14 NW left turn"]
    arriving = [outline._replace(landing=True, runway="32") for outline in outlines]
    assert name_flows(arriving, [], None, []) == ["ARR NW 32 left-hand", "ARR NW 32 right-hand"]


def test_flows_that_look_the_same_are_told_apart_by_a_flight():
    line = np.linspace([0, 0, 0], [7e4, 0, 5e3], 100)
    names = name_flows([Outline(line, False, "09", first) for first in ("A1", "B2")], [], None, [])
    assert [name.split(" like ")[1] for name in names] == ["A1", "B2"]


def test_speed_holds_through_a_turn_between_sparse_reports():
    state = [[0, 0, 0, 0, 100, 0], [3800, 3800, 0, 100, 0, 0]]
    turn = Tracks(np.array([0, 2]), np.array([0.0, 60]), np.array(state, np.float32))
    assert features(turn)[0, :, SPEED] == pytest.approx(100)


def held_by_corridor(study, flow):
    """The share of a flow's flights inside its corridor as each first comes within each range."""
    place = study.flows.names.index(flow)
    lines = shapely.linestrings(study.flows.features[study.flows.flow == place, :, :2])
    corridor, shares = study.flows.shapes.corridor(place), []
    for range_m in np.linspace(0.2, 0.995, 12) * study.settings.radius_m:
        crossings = shapely.intersection(lines, shapely.Point(0, 0).buffer(range_m, 256).exterior)
        shares.append(shapely.intersects(crossings, corridor).mean())
    return np.array(shares)


def test_a_corridor_holds_nine_flights_in_ten_all_along_a_slanting_fan():
    study = tmaflow.mine(stream(arrival, "A", 60, 225, spread_deg=14, interval_s=12), "LSZH")
    shares = held_by_corridor(study, *study.flows.names)
    assert shares.min() >= 0.88 and shares.mean() < 0.97


def test_hong_kongs_corridor_and_speed(real_data):
    study = tmaflow.mine(real_data / "tracks" / "hong_kong.parquet", "VHHH", radius="120km")
    north_west, east = (
        next(n for n in study.flows.names if re.match(f"ARR {gate} (... )?07", n))
        for gate in ("NW", "E")
    )
    assert held_by_corridor(study, north_west).min() >= 0.88
    place = study.flows.names.index(east)
    outwards = study.flows.centres[place, ::-1, :2]
    along_m = np.append(0, np.hypot(*np.diff(outwards, axis=0).T).cumsum())
    speed_ms = np.interp(18_520, along_m, study.flows.shapes.speeds_ms[place, ::-1, 1])
    assert speed_ms * 3600 / 1852 == pytest.approx(199, abs=4)


@pytest.mark.parametrize("odd", ["climb", "speed"])
def test_a_flight_on_the_track_but_off_the_profile_is_an_outlier(odd):
    flight, time = departure("odd", at=150, interval_s=12), pl.col("timestamp")
    if odd == "climb":
        flight = flight.with_columns((pl.col("altitude") + 1400) / 2)
    else:
        flight = flight.with_columns(time - (time - time.min()) / 3)
    study = tmaflow.mine(pl.concat([stream(departure, "D", 40, 200, interval_s=12), flight]), "ZRH")
    assert study.flights.filter(status="outlier")["flight_id"].to_list() == ["odd"]
