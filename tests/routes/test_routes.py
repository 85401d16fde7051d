import json

import naive_routes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from route_traffic import EAST, NORTH, SOUTH, WEST, fly, routes_flown

import tmaflow
from tmaflow.airport import Airport, find_airport
from tmaflow.flights.loading import find_movements
from tmaflow.reports import ARRIVAL, DEPARTURE
from tmaflow.routes.management import CAPACITY
from tmaflow.routes.rules import new_cursors
from tmaflow.routes.settings import UNKNOWN, RouteSettings
from tmaflow.routes.tree import RouteTree
from tmaflow.simulation import simulate
from tmaflow.tracks import Tracks
from tmaflow.units import NM


def learned(ways, movement=DEPARTURE, tree=None, **options):
    tree = tree or RouteTree()
    tree.learn(fly(ways, **options), movement)
    tree.manage()
    return tree


def aside(length_km, by_km):
    """EAST, with an excursion that keeps within 40° of it."""
    turn = 1.5 * by_km
    return [(0, 0), (30, 0), (30 + turn, by_km), (30 + turn + length_km, by_km),
            (30 + 2 * turn + length_km, 0), (70, 0)]  # fmt: skip


@pytest.fixture(scope="module")
def forked():
    return RouteTree().fit(fly([EAST, EAST, EAST, NORTH] * 20), DEPARTURE)


def test_a_fork_has_its_branches_and_their_shares(forked):
    trunk, straight = routes_flown(forked, EAST)
    assert routes_flown(forked, NORTH)[0] == trunk
    _, turning = routes_flown(forked, NORTH)
    rows = {row["route"]: row for row in forked.routes.table().to_dicts()}
    assert len(rows) == 3
    assert rows[trunk]["children"] == [straight, turning]
    assert (rows[trunk]["parent"], rows[turning]["parent"]) == (None, trunk)
    assert [rows[r]["flights"] for r in (trunk, straight, turning)] == [80, 60, 20]
    assert rows[turning]["share"] == pytest.approx(0.25, abs=0.01)
    fork = forked.routes.end_xy[forked.routes.rows(np.array([trunk]))[0]]
    assert np.hypot(*(fork - [25_000, 0])) < 5000


@pytest.mark.parametrize("interval_s", [1, 12, 60])
def test_the_time_between_reports_does_not_change_the_tree(interval_s):
    tree = learned([EAST, NORTH] * 30, interval_s=interval_s)
    assert len(tree.routes) == 3
    assert routes_flown(tree, EAST)[0] == routes_flown(tree, NORTH)[0]


def test_arrivals_converge():
    ways = [EAST[::-1], NORTH[::-1]]
    tree = learned(ways * 20, ARRIVAL)
    (east, final), (north, same) = (routes_flown(tree, way, ARRIVAL) for way in ways)
    assert final == same
    assert set(tree.routes.parents(final)) == {east, north}
    assert routes_flown(tree, ways[0], DEPARTURE) == [0]
    assert routes_flown(tree, ways[0], UNKNOWN) == [east, final]


def test_a_route_moves_to_the_mean_of_its_flights():
    tree = learned([[(0, 0), (70, 1.5)], [(0, 0), (70, 0)], [(0, 0), (70, 0)]] * 30)
    assert len(tree.routes) == 1
    assert tree.routes.end_xy[0, 1] == pytest.approx(500, abs=120)
    x, _, z = tree.routes.line(0)[30]
    assert z == pytest.approx(x / 12, abs=50)


def test_the_rules_tell_a_brief_excursion_from_a_split():
    # A standard deviation of 500 m throughout: the thresholds are at 1.25 and 2 km.
    tree = RouteTree(RouteSettings(width_per_m=0))
    (route,) = routes_flown(learned([EAST] * 60, tree=tree, spread_m=30), EAST)
    assert routes_flown(tree, aside(15, 1.0)) == [route]  # rule 1
    assert routes_flown(tree, aside(1, 1.7)) == [route]  # rule 2
    assert routes_flown(tree, aside(0, 2.9)) == [route, 0, route]  # rule 3
    assert routes_flown(tree, aside(8, 1.7)) == [route, 0, route]  # rule 4

    def taught_at_the_excursion(way):
        copy = RouteTree.from_arrays(tree.to_arrays())
        copy.learn(fly([way], spread_m=0, start_s=1.8e9), DEPARTURE)
        change = copy.to_arrays()["centroids"][:60] - tree.to_arrays()["centroids"][:60]
        return change[33, 1]

    assert taught_at_the_excursion(aside(1, 1.7)) > 10  # from the reserve
    assert taught_at_the_excursion(aside(8, 1.7)) == 0


def test_a_stray_makes_no_route():
    tree = learned([EAST] * 20 + [NORTH] + [EAST] * 20)
    assert routes_flown(tree, NORTH) == [tree.routes.id.item(), 0]


def test_a_thin_exact_route_is_kept_beside_a_busy_one():
    assert len(learned(([EAST] * 30 + [NORTH]) * 12).routes) == 3


def test_a_way_that_was_busy_for_an_hour_is_judged_by_all_the_flights():
    """It has every flight since it was made, and yet only 2% of all, where 5% are asked."""
    tracks, settings = fly([EAST] * 400 + [NORTH] * 8, interval_s=8), RouteSettings(least_share=0.8)
    streamed = RouteTree(settings)
    streamed.learn(tracks, DEPARTURE)
    streamed.manage()
    assert len(streamed.routes) == 3
    assert RouteTree(settings).fit(tracks, DEPARTURE).routes.flights.tolist() == [408]


def test_a_split_keeps_the_ids_of_other_routes(forked):
    tree = RouteTree.from_arrays(forked.to_arrays())
    before, version = routes_flown(tree, NORTH), tree.version
    learned([EAST, NORTH] * 20, tree=tree, start_s=1.7e9 + 1e4)
    assert tree.version == version
    learned([EAST, SOUTH, NORTH] * 10, tree=tree, start_s=1.7e9 + 2e4)
    assert (len(tree.routes), routes_flown(tree, NORTH)) == (5, before)
    assert tree.version > version
    assert set(forked.routes.id) < set(tree.routes.id)


def test_an_unused_branch_closes_fades_and_is_deleted_and_its_trunk_is_one_again(forked):
    tree = RouteTree.from_arrays(forked.to_arrays())
    learned([EAST] * 40, tree=tree, start_s=1.7e9 + 1e4)
    assert tree.routes.id[~tree.routes.in_use].tolist() == routes_flown(tree, NORTH)[1:]
    for day in range(1, 100):
        learned([EAST] * 10, tree=tree, start_s=1.7e9 + day * 86_400, interval_s=30)
    assert tree.routes.id.tolist() == routes_flown(forked, EAST)[1:]


def test_a_year_without_a_recording_deletes_nothing(forked):
    tree = learned([EAST] * 5, tree=RouteTree.from_arrays(forked.to_arrays()), start_s=1.74e9)
    assert tree.routes.id.tolist() == forked.routes.id.tolist()


def test_parallel_routes_that_drift_together_are_merged():
    def beside(km):
        return [(0, 0), (10, 0), (25, km), (70, km)]

    tree = learned([EAST, beside(10)] * 10)
    assert len(tree.routes) == 3
    drifting = [way for km in np.linspace(10, 0, 60) for way in (EAST, *[beside(km)] * 6)]
    for day, start in enumerate(range(0, len(drifting), 7)):
        learned(drifting[start : start + 7], tree=tree, start_s=1.7e9 + (day + 1) * 2 * 86_400)
    assert len(tree.routes) == 1
    assert tree.routes.flights[0] > 370  # more than either had alone


def test_a_change_of_runway_is_followed(forked):
    tree = RouteTree.from_arrays(forked.to_arrays())
    tree.learn(fly([WEST] * 20, start_s=1.7e9 + 1e4), DEPARTURE)
    assert tree.routes.id[tree.routes.in_use].tolist() == routes_flown(tree, WEST)
    tree.learn(fly([EAST, NORTH] * 10, start_s=1.7e9 + 2e4), DEPARTURE)
    assert tree.routes.id[tree.routes.in_use].tolist() == forked.routes.id.tolist()


def test_a_crossing_is_a_junction_only_if_flights_turn_there():
    across, turning = [(40, -50), (40, 50)], [(0, 0), (37, 0), (39, 1), (40, 3), (40, 50)]
    tree = learned([EAST, across] * 30)
    assert not tree.routes.transitions.any()
    learned([EAST, across, turning] * 60, tree=tree, start_s=1.7e9 + 1e4)
    first, second = routes_flown(tree, turning)
    assert second in tree.routes.children(first)


def test_a_hold_is_no_route():
    lap = [(48 + 8 * np.cos(a), 5 + 5 * np.sin(a)) for a in np.radians(range(270, -91, -20))]
    tree = learned([[(75, 0), *lap, (0, 0)], EAST[::-1]] * 20, ARRIVAL)
    assert len(tree.routes) == 1
    assert abs(tree.routes.points[:, 1]).max() < 2500


def test_one_report_at_a_time_learns_what_a_batch_does():
    tracks = fly([EAST, NORTH, SOUTH] * 8, interval_s=12)
    batch, single = RouteTree(), tmaflow.RouteTree()
    batch.learn(tracks, DEPARTURE)
    flight = np.repeat(np.arange(tracks.flight_count), tracks.lengths)
    for i in np.argsort(tracks.time_s, kind="stable"):
        key = f"ABC{flight[i] % 10}"
        single.learn_one(key, tracks.time_s[i], *tracks.state[i, :3], "departure")
        if i + 1 in tracks.offsets:
            single.finish(key)
    assert len(single.routes) == 5
    np.testing.assert_equal(single.to_arrays(), batch.to_arrays())


@given(st.lists(st.integers(0, 400), max_size=6))
def test_following_is_the_same_in_any_batches_and_changes_nothing(forked, cuts):
    tracks, before = fly([EAST, NORTH, SOUTH]), forked.to_arrays()
    order, slots = np.argsort(tracks.time_s), np.repeat(np.arange(3), tracks.lengths)
    cursors, routes = new_cursors(3), np.zeros(len(order), int)
    for rows in np.split(order, sorted(cuts)):
        seen = tracks.time_s[rows], tracks.state[rows], np.full(len(rows), DEPARTURE)
        routes[rows] = forked.follow(cursors, slots[rows], *seen)
    assert routes.tolist() == forked.follow_tracks(tracks, DEPARTURE).tolist()
    np.testing.assert_equal(forked.to_arrays(), before)


def test_the_grid_finds_what_a_plain_search_does(forked):
    random = np.random.default_rng(0)
    state = np.zeros((300, 6), np.float32)
    state[:, :2] = random.choice(forked.routes.points[:, :2], 300) + random.normal(0, 3e3, (300, 2))
    angle = random.uniform(-0.8, 2.4, 300)
    state[:, 3], state[:, 4] = np.cos(angle), np.sin(angle)
    found = forked.follow_tracks(Tracks(np.arange(301), np.zeros(300), state), DEPARTURE)
    assert found.tolist() == [naive_routes.nearest_route(forked, s[:2], s[3:5], 0) for s in state]
    assert 50 < np.count_nonzero(found) < 250


@pytest.mark.parametrize("wrong", [1e5, np.nan, np.inf, 1e30])
def test_a_false_position_does_no_harm(forked, wrong):
    tracks = fly([NORTH])
    clean = forked.follow_tracks(tracks, DEPARTURE)
    tracks.state[[20, 120], 0] = wrong
    assert forked.follow_tracks(tracks, DEPARTURE).tolist() == clean.tolist()


def test_memory_is_bounded_when_no_two_flights_are_alike():
    random = np.random.default_rng(0)
    ways = [[(0, 0), *random.uniform(-300, 300, (3, 2))] for _ in range(60)]
    tree = learned(ways, interval_s=60)
    assert len(tree.to_arrays()["centroids"]) < CAPACITY / 3
    assert len(learned([WEST] * 40, tree=tree, start_s=1.7e9 + 1e5).routes) in range(1, 40)
    assert 0 not in routes_flown(tree, WEST)


def test_a_saved_tree_goes_on_learning_as_if_never_saved():
    tree = RouteTree(RouteSettings(half_life_days=3))
    tree.learn(fly([EAST, NORTH] * 9), DEPARTURE)
    loaded = RouteTree.from_arrays(tree.to_arrays())
    for each in (tree, loaded):
        learned([SOUTH, EAST] * 9, tree=each, start_s=1.7e9 + 1e5)
    np.testing.assert_equal(loaded.to_arrays(), tree.to_arrays())
    assert loaded.settings == tree.settings


@pytest.mark.parametrize("name", ["tally", "centroids", "routes"])
@pytest.mark.parametrize("damage", [lambda a: a[:1, ...][..., :2], lambda a: a * np.nan, None])
def test_damaged_arrays_are_refused(forked, name, damage):
    arrays = forked.to_arrays()
    value = arrays.pop(name)
    with pytest.raises(ValueError):
        RouteTree.from_arrays(arrays | ({name: damage(value)} if damage else {}))


def test_an_empty_tree_has_no_routes():
    tree = RouteTree().fit(Tracks(np.zeros(1, int), np.zeros(0), np.zeros((0, 6))), [])
    assert routes_flown(RouteTree.from_arrays(tree.to_arrays()), EAST) == [0]
    assert tree.routes.table().is_empty()
    assert tree.routes.features(find_airport("LEBL")) == []


def test_features_are_cut_at_the_antimeridian(forked):
    features = json.loads(json.dumps(forked.routes.features(Airport("X", "X", -17.0, 179.9, 0))))
    trunk = next(f for f in features if f["properties"]["parent"] is None)
    assert trunk["geometry"]["type"] == "MultiLineString"
    assert all(np.ptp(np.array(part)[:, 0]) < 1 for part in trunk["geometry"]["coordinates"])
    assert trunk["properties"]["last_used"].startswith("2023-11-15T")


def test_the_simulated_forks_are_recovered():
    simulation = simulate(9000, 34, departure_share=1.0, overflight_share=0.0, interval_s=12.0)
    movements = find_movements(simulation.reports, simulation.airport, 40 * NM).movements
    routes = RouteTree().fit(movements.tracks, DEPARTURE).routes
    true = simulation.airport.to_plane(*simulation.forks["latitude", "longitude"].to_numpy().T)
    found = np.unique(routes.end_xy[np.count_nonzero(routes.transitions, axis=1) > 1], axis=0)
    apart_m = np.linalg.norm(np.column_stack(true)[:, None] - found, axis=2)
    assert len(found) == len(apart_m) == len(set(apart_m.argmin(axis=1))) == 10
    assert apart_m.min(axis=1).max() < 12_000  # flights turn early, and some are sent direct
    assert 22 <= len(routes) <= 24  # the parallel runways may have roots of their own


@pytest.mark.parametrize(
    ("name", "airport", "radius_m"), [("barcelona", "LEBL", 42e3), ("hong_kong", "VHHH", 120e3)]
)
def test_real_traffic_gives_tens_of_routes(real_data, name, airport, radius_m):
    reports = tmaflow.read(real_data / "tracks" / f"{name}.parquet")
    movements = find_movements(reports, find_airport(airport), radius_m).movements
    movement = (movements.table["movement"] == "arrival").to_numpy()
    tree = RouteTree().fit(movements.tracks, movement)
    assert 8 <= len(tree.routes) <= 40
    assert (tree.follow_tracks(movements.tracks, movement) > 0).mean() > 0.8
    assert not np.linalg.matrix_power(tree.routes.transitions > 0, len(tree.routes)).any()
