"""How forks divide, and what routes are called."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hand_made import departure, flights_of, stream
from route_traffic import EAST, NORTH, WEST, fly, routes_flown

import tmaflow
from tmaflow.airport import find_airport
from tmaflow.flights.loading import find_movements
from tmaflow.reports import ARRIVAL, DEPARTURE
from tmaflow.routes.census import count_flights, visits
from tmaflow.routes.learning import learn_routes
from tmaflow.routes.names import Place
from tmaflow.routes.tree import RouteTree
from tmaflow.tracks import Tracks

JOINING = [(35, 12), (35, 60)]  # first seen on the northern branch, beyond the fork


@pytest.fixture(scope="module")
def tree():
    return RouteTree().fit(fly([EAST, EAST, EAST, NORTH, JOINING, JOINING] * 20), DEPARTURE)


def test_a_forks_shares_are_of_the_flights_that_reach_it(tree):
    rows = {row["route"]: row for row in tree.routes.table().to_dicts()}
    turning = rows[routes_flown(tree, NORTH)[1]]
    assert (turning["flights"], turning["fork_flights"], turning["share"]) == (60, 80, 0.25)
    assert RouteTree.from_arrays(tree.to_arrays()).routes.table().equals(tree.routes.table())


def test_shares_follow_what_is_learned_later(tree):
    later = RouteTree.from_arrays(tree.to_arrays())
    later.learn(fly([EAST] * 80, start_s=1.7e9 + 20_000), DEPARTURE)
    assert later.routes.table().filter(route=routes_flown(tree, EAST)[1])[
        "share"
    ].item() == pytest.approx(0.875, abs=0.02)


def test_counts_that_do_not_fit_are_refused(tree):
    with pytest.raises(ValueError, match="counts"):
        RouteTree.from_arrays(tree.to_arrays() | {"census.turns": np.zeros((1, 1), int)})
    with pytest.raises(ValueError, match="names"):
        RouteTree.from_arrays(tree.to_arrays() | {"names": tree.to_arrays()["names"][:-9]})


def test_routes_are_linked_only_where_flights_go_from_one_to_the_other():
    """1 meets 2 and 3, but none of its flights takes 3. Most of 4's come from 1, across a gap."""
    flown = [[1, 1, 0, 2, 1]] * 30 + [[1, 4]] * 3 + [[4], [3], [2, 4]]
    offsets, route = np.cumsum([0, *map(len, flown)]), np.concatenate(flown)
    meet = np.zeros((4, 4), bool)
    meet[0, 1:3] = True
    rows = visits(Tracks(offsets, np.zeros(len(route)), None), route)
    flights, turns = count_flights(rows, np.arange(1, 5), meet)
    assert flights.tolist() == [33, 31, 1, 5]
    assert turns[0].tolist() == [-1, 30, 0, 3] and (turns[1:] == -1).all()


def named_tree():
    tree = RouteTree()
    tree.names.places = [
        Place("Upton", 36e3, 40e3),
        Place("Farley", 0, 30e3),
        Place("Lea", 12e3, 0),
    ]
    return tree.fit(fly([EAST, NORTH] * 20), DEPARTURE, ["09", "09", "09", "08"] * 10)


def test_a_name_has_a_runway_only_if_nearly_all_its_flights_used_it():
    assert set(named_tree().routes.table()["name", "runways"].rows()) == {
        ("out via Lea", "09 75%, 08 25%"),
        ("09 to E", "09 100%"),
        ("out via Upton", "08 50%, 09 50%"),
    }
    inbound = RouteTree().fit(fly([EAST[::-1], NORTH[::-1]] * 30), ARRIVAL, ["27", None] * 30)
    assert {"E to 27", "from NE"} < set(inbound.routes.names())


def test_a_waypoint_names_a_route_before_a_town_does():
    movements = flights_of(stream(departure, "D", 8, 200, spread_deg=0.1))[1]
    routes = learn_routes(movements).routes
    assert " via " in routes.names()[0]
    x_m, y_m, _ = routes.points[len(routes.points) // 2]
    fixes = pl.DataFrame({"name": ["ASIDE", "ABEAM"], "x_m": [x_m - 5000, x_m], "y_m": y_m})
    assert learn_routes(movements, fixes).routes.names() == ["14 via ABEAM"]


def test_a_recount_forgets_the_old_counts_and_keeps_the_places():
    tree = named_tree()
    tree.recount(fly([EAST, NORTH, NORTH, NORTH]), DEPARTURE, ["08"] * 4)
    assert set(tree.routes.table()["name", "flights", "share"].rows()) == {
        ("08 via Lea", 4, 1.0),
        ("08 to E", 1, 0.25),
        ("08 via Upton", 3, 0.75),
    }


def test_a_name_lasts_until_it_is_no_longer_true():
    tree = RouteTree.from_arrays(named_tree().to_arrays())
    east, north = routes_flown(tree, EAST)[1], routes_flown(tree, NORTH)[1]
    tree.names.places.insert(0, Place("Newtown", 35e3, 35e3))
    tree.learn(fly([WEST, EAST] * 20, start_s=1.7e9 + 1e4), DEPARTURE, ["27", "08"] * 20)
    names = dict(tree.routes.table()["route", "name"].rows())
    assert (names[east], names[north]) == ("to E", "out via Upton")
    assert names[routes_flown(tree, WEST)[0]] == "27 to W"


@pytest.mark.parametrize(("name", "code"), [("hong_kong", "VHHH"), ("paris", "LFPG")])
def test_real_names_and_shares_are_those_of_the_flights_that_follow(real_data, name, code):
    reports = tmaflow.read(real_data / "tracks" / f"{name}.parquet")
    movements = find_movements(reports, find_airport(code), 74_080).movements
    tree, tracks = learn_routes(movements), movements.without_holds()
    ids = np.split(tree.follow_tracks(tracks, movements.arriving), tracks.offsets[1:-1])
    flown = [list(dict.fromkeys(own[own > 0].tolist())) for own in ids]
    steps = Counter(step for own in flown for step in pairwise(own))
    table = tree.routes.table()
    assert table["name"].is_unique().all() and table["name"].str.contains("via [A-Z]").any()
    for row in table.to_dicts():
        used = movements.table["direction"].filter([row["route"] in own for own in flown])
        assert row["flights"] == len(used)
        for runway in re.findall(r"\b\d\d\b", row["name"]):
            assert (used == runway).mean() >= 0.9
        if row["parent"]:
            taken = steps[row["parent"], row["route"]]
            assert row["share"] == pytest.approx(taken / row["fork_flights"], abs=1e-6)
            assert taken > 0


def test_the_branches_of_a_fork_have_one_parent():
    joining = [(15, -40), (15, -10), (18, -3), (27, 0), (70, 0)]
    tree = RouteTree().fit(fly([EAST, NORTH, joining, joining, joining] * 20), DEPARTURE)
    shares = tree.routes.table().drop_nulls("parent").group_by("parent").agg(pl.sum("share"))
    assert len(shares) and shares["share"].to_list() == pytest.approx([1] * len(shares))
