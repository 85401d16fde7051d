"""Ways and families: their names and shapes, flights seen in part, and flows found anew."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import shapely
from hand_made import START_S, along, arrival, as_reports, departure, stream, towards

import tmaflow
from tmaflow.flights.features import SPEED, features
from tmaflow.flows.baseline import KnownFlows
from tmaflow.flows.mining import find_flows, match_flows
from tmaflow.flows.names import Outline, name_flows
from tmaflow.settings import OWN_METHOD
from tmaflow.tracks import Tracks
from tmaflow.units import NM


def by_way_of(prefix, count, *corners, spread_deg=0.7, at=0):
    """Departures through corners, given by bearing and km."""
    flights = []
    for k, aside in enumerate(np.linspace(-spread_deg, spread_deg, count)):
        places = [towards(bearing + aside, 1e3 * km) for bearing, km in corners]
        xy, flown = along([[0, 0], towards(140, 9e3), *places], 12)
        time_s = START_S + at + 300 * k + flown / 90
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


def unseen(reports, first_s, last_s):
    since_s = (pl.col("timestamp") - pl.col("timestamp").min().over("flight_id")).dt.total_seconds()
    return reports.filter(~since_s.is_between(first_s, last_s))


DIRECT, BAY = [(190, 35), (190, 95)], [(170, 35), (190, 65), (190, 95)]


@pytest.fixture(scope="module")
def study():
    """A busy way, a thin one to the same gate, a branch, and flights that were seen in part."""
    reports = [
        by_way_of("D", 60, *DIRECT),
        by_way_of("B", 12, *BAY, at=100),
        by_way_of("W", 10, (190, 35), (225, 95), at=200),
        unseen(by_way_of("H", 2, *BAY, at=50), 450, 700),
        unseen(by_way_of("E", 2, (190, 35), (225, 95), at=150), 380, 9999),
        by_way_of("X", 1, (190, 35), (265, 45), (190, 95), at=250),
    ]
    return tmaflow.mine(pl.concat(reports), "LSZH")


def test_a_thin_way_to_a_busy_gate_is_a_flow_and_a_family(study):
    flows = named(study, "flow")
    families = named(study, "family")
    assert len({flows[letter] for letter in "DBW"}) == 3 and flows["X"] is None
    assert families["D"] == families["W"] != families["B"]


def test_a_flight_seen_in_part_joins_the_likeliest_flow_that_fits(study):
    flows = named(study, "flow")
    assert flows["H"] == flows["B"] and flows["E"] == flows["D"]
    holed, ended, whole = (study.flights.filter(flight_id=f"{c}0").to_dicts()[0] for c in "HED")
    assert holed["seen_share"] == pytest.approx(0.73, abs=0.04) and whole["seen_share"] == 1
    assert ended["seen_share"] == pytest.approx(0.45, abs=0.08)
    assert holed["distance_nm"] is holed["max_offset_nm"] is None


def test_a_flight_seen_in_part_shapes_no_line(study):
    movements = study.recorded.movements
    whole = np.flatnonzero(~movements.table["flight_id"].str.contains("H|E"))
    without = find_flows(movements.take(whole), study.settings)
    assert without.names == study.flows.names
    assert np.array_equal(without.centres, study.flows.centres)
    assert np.array_equal(without.widths_m, study.flows.widths_m)


def test_corridor_figures_agree_with_the_corridor_that_is_drawn(study):
    tracks = study.movements.tracks
    flights = study.measures.flights.select("flight_id", "nearest_flow", "in_corridor")
    outside_m = {}
    for k, (name, flow, inside) in enumerate(flights.rows()):
        corridor = study.flows.shapes.corridor(study.flows.names.index(flow))
        points = shapely.points(tracks.take(np.array([k])).state[:, :2])
        outside_m[name] = shapely.distance(corridor, points).max()
        assert (
            inside is None or inside == (outside_m[name] < 0.1 * NM) or 150 < outside_m[name] < 250
        )
    reason = study.flights.filter(flight_id="X0")["reason"].item()
    assert f" by {outside_m['X0'] / NM:.0f} NM" in reason
    for flow, share in study.measures.flows["flow", "in_corridor_share"].rows():
        assert share == pytest.approx(
            study.flights.filter(flow=flow)["in_corridor"].mean(), abs=1e-5
        )


def test_a_familys_charts_are_of_its_flights_at_the_same_distance(study):
    families = study.flows.families
    k = np.bincount(families.of_flow).argmax()
    flown_m = np.append(0, np.hypot(*np.diff(families.centres[k, :, :2], axis=0).T).cumsum())
    climbed_m = families.shapes.altitudes_m[k] - families.centres[k, 0, 2]
    assert climbed_m[:60] == pytest.approx(np.outer(flown_m[:60], [0.1] * 3), abs=100)
    assert families.widths_m[k, flown_m < 30e3].max() < 1 * NM < 10 * NM < families.widths_m[k, -2]


def test_a_centre_line_follows_the_bundle_and_not_the_fan_beside_it():
    fan = by_way_of("F", 30, (205, 40), (200, 95), spread_deg=5)
    study = tmaflow.mine(
        pl.concat([by_way_of("P", 20, (200, 40), (200, 95), spread_deg=0.1), fan]), "LSZH"
    )
    (centre,) = study.flows.centres
    assert shapely.LineString(centre[:, :2]).distance(shapely.Point(towards(200, 45e3))) < 300


def test_saved_flows_place_flights_as_the_study_did(study, tmp_path):
    study.flows.known.save(tmp_path)
    known, movements = KnownFlows.load(tmp_path), study.recorded.movements
    for rows in np.arange(len(movements)), np.arange(0, len(movements), 7), np.arange(0):
        placed = pl.DataFrame(match_flows(movements.take(rows), known).columns())
        expected = pl.DataFrame(study.flows.columns())[rows]
        assert placed["flow", "family"].equals(expected["flow", "family"])
        assert placed["outlier_score"].to_numpy() == pytest.approx(expected[:, -1], abs=0.002)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ({"D": "old", "B": "old"}, {"D": "old", "B": None, "W": None}),
        ({"D": "a", "E": "a", "B": "b", "H": "b", "W": "c"}, {"D": "a", "B": "b", "W": "c"}),
        ({"D": "a", "D1": "tens"}, {"D": "a", "D1": "tens", "B": None, "W": None}),
    ],
)
def test_flows_found_anew_keep_their_names_and_places(study, earlier, later):
    """One that proves to be two keeps its name for the larger; two that prove one both last."""
    movements = study.recorded.movements
    ids = movements.table["flight_id"]
    was = pl.Series("flow", [earlier.get(name[:2], earlier.get(name[0])) for name in ids])
    known = find_flows(movements, replace(study.settings, method=OWN_METHOD), own_method=was).known
    movements = replace(movements, table=movements.table.with_columns(was))
    flows = find_flows(movements, study.settings, earlier=known)
    assert flows.known.names[: len(known.names)] == known.names
    assert flows.known.families[: len(known.names)] == known.families
    now = dict(zip(ids, flows.column("flow"), strict=True))
    found = [now[f"{start}5"] for start in later]
    assert [name if name in known.names else None for name in found] == [*later.values()]
    assert len(set(found) - {None}) == len(later) == len(flows.names)


def test_flows_are_named_after_what_most_of_their_flights_flew(study):
    movements, letter = study.recorded.movements, pl.col("flight_id").str.head(1)
    table = movements.table.with_columns(
        procedure=letter.replace_strict({"D": "DAY", "W": "DAY"}, default=None),
        transition=letter.replace_strict({"W": "WEST"}, default=None),
        sid=letter.replace_strict({"B": "BAY1A"}, default=None),
    )
    flows = find_flows(replace(movements, table=table), study.settings)
    assert flows.names == ["DEP 14 DAY S", "DEP 14 BAY1A", "DEP 14 DAY WEST"]
    assert flows.families.names == ["DEP 14 DAY", "DEP 14 BAY1A"]
    assert np.array_equal(flows.flow, study.flows.flow)
