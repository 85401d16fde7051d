"""How forks divide, and what routes are called."""

import numpy as np
import pytest
from route_traffic import EAST, NORTH, fly, routes_flown

import tmaflow
from tmaflow.airport.runways import Runway
from tmaflow.reports import ARRIVAL, DEPARTURE
from tmaflow.routes.census import count_flights
from tmaflow.routes.tree import RouteTree

RUNWAYS = Runway("09L", 0, 0, 3000, 0, 0), Runway("27R", 3000, 0, 0, 0, 0)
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
    assert later.routes.table().filter(name="to E")["share"].item() == pytest.approx(
        0.875, abs=0.02
    )


def test_counts_that_do_not_fit_are_refused(tree):
    with pytest.raises(ValueError, match="counts"):
        RouteTree.from_arrays(tree.to_arrays() | {"census.turns": np.zeros((1, 1), int)})


def test_a_flight_takes_the_first_branch_that_it_is_seen_on():
    follows = np.array([[0, 1, 1], [0, 0, 0], [0, 0, 0]], bool)
    rows = np.array([0, 0, -1, 1, 2, 1, 0, 2, 2, 0])
    flights, turns = count_flights(np.array([0, 6, 8, 9, 10]), rows, follows)
    assert flights.tolist() == [3, 1, 3] and turns[0].tolist() == [-1, 1, 1]


def test_routes_are_named_for_where_they_lead(tree):
    assert set(tree.routes.names(RUNWAYS)) == {"09 to NE-E", "09 to E", "09 to NE"}
    beside = Runway("08", 0, -3000, 3000, -3000, 0)
    assert tree.routes.names((beside, *RUNWAYS)) == tree.routes.names(RUNWAYS)
    inbound = RouteTree().fit(fly([EAST[::-1], NORTH[::-1]] * 30), ARRIVAL).routes
    assert set(inbound.names(RUNWAYS)) == {"NE-E to 27", "E to 27", "NE to 27"}
    assert set(inbound.names()) == {"from NE-E", "from E", "from NE"}


def test_hong_kongs_eastern_fork(real_data):
    study = tmaflow.mine(real_data / "tracks" / "hong_kong.parquet", "VHHH", radius="120km")
    table = study.model.tree.routes.table()
    east = table.filter(table["parent"].is_null()).sort("flights")["route"][-1]
    assert sorted(table.filter(parent=east)["share"]) == pytest.approx([0.29, 0.71], abs=0.02)
    assert table["name"].is_unique().all()
