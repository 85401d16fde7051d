"""The parts of intent against obvious versions, and its accuracy on simulated traffic."""

import naive_intent as naive
import numpy as np
import polars as pl
import pytest
from intent_traffic import answers, labelled_movements, model, simulation, split

from tmaflow.airport import find_airport
from tmaflow.evaluation.intent import evaluate_intent
from tmaflow.intent import analogues as an
from tmaflow.intent import forecast, neighbours
from tmaflow.intent.aircraft import with_aircraft_class
from tmaflow.intent.answers import to_degrees
from tmaflow.intent.attributes import (
    DEFAULT_SMOOTHING,
    Attributes,
    GateCounts,
    attributes_of,
    level_keys,
)
from tmaflow.intent.belief import DEFAULT_TERMS, factors
from tmaflow.intent.forks import PUBLISHED
from tmaflow.intent.runway_use import DIRECTIONS, RunwayUse
from tmaflow.routes.tree import ARRIVAL, DEPARTURE
from tmaflow.simulation import AIRPORT

ZURICH = find_airport("LSZH")


@pytest.fixture
def random():
    return np.random.default_rng(0)


def comparisons(random, count):
    pairs = random.normal(size=(count, an.ROWS, neighbours.ANALOGUES)).astype(np.float32)
    pairs[:, an.ENTRY] /= 8
    pairs[:, an.PRIOR, ::7] = an.EXCLUDED
    pairs[:, an.KNOWN : an.KNOWN + 3] = 1
    pairs[:, an.RECENT] = pairs[:, an.RECENT] > 1
    return pairs


def test_a_given_class_comes_before_that_of_the_type():
    table = pl.DataFrame(
        {"typecode": ["a388", "B738", "????", None], "wake": [None, "H", None, None]}
    )
    filled = with_aircraft_class(table).drop("typecode")
    assert filled.rows() == [("J", "C"), ("H", "D"), (None, None), (None, None)]


def test_weights_follow_their_formula(random):
    pairs, terms = comparisons(random, 5), factors(DEFAULT_TERMS[1])
    weights = np.empty((5, neighbours.ANALOGUES), np.float32)
    an.weigh(pairs, terms, weights)
    expected = naive.weights(pairs, terms, an.GAPS, an.TERMS, an.PRIOR)
    np.testing.assert_allclose(weights, expected, atol=0.01)
    assert not weights[:, ::7].any()


def test_votes_add_up_the_librarys_weights(random):
    weights = random.random((4, neighbours.ANALOGUES), np.float32)
    flights, choices = (
        random.integers(-1, 30, weights.shape),
        random.integers(-1, 3, (2, 30), np.int16),
    )
    question, shares = np.array([0, 1, -1, 1]), np.zeros((4, 3))
    an.vote(weights, flights, choices, question, shares)
    weights, flights = (each[:, : neighbours.FROM_LIBRARY] for each in (weights, flights))
    votes = np.where(
        (flights < 0) | (question[:, None] < 0), -1, choices[question[:, None], flights]
    )
    expected = np.column_stack([(weights * (votes == k)).sum(1) / weights.sum(1) for k in range(3)])
    np.testing.assert_allclose(shares, expected, rtol=1e-5)


def test_the_forecast_keeps_to_the_likelier_branch(random):
    pairs = comparisons(random, 3)
    pairs[:, an.FUTURE : an.FUTURE + 2] *= 800
    pairs[:, an.FUTURE + 1, ::4] += 20_000
    weights = random.dirichlet(np.full(neighbours.ANALOGUES, 5), 3).astype(np.float32)
    summaries = np.empty((3, forecast.SUMMARY), np.float32)
    forecast.summarise(pairs, weights, summaries)
    for pair, weight, summary in zip(pairs, weights, summaries, strict=True):
        futures = pair[an.FUTURE : an.FUTURE + 2].T.astype(float)
        assert np.hypot(*(summary[:2] * 1000 - naive.geometric_median(futures, weight))) < 150


def test_the_network_is_a_plain_one(random):
    network = model().knowledge.skill.network
    inputs = (network.mean + network.deviation * random.normal(size=(9, forecast.INPUTS))).astype(
        "f4"
    )
    assert abs(network(inputs)).max() > 0.1
    np.testing.assert_allclose(
        network(inputs).reshape(9, -1), naive.network(network, inputs), atol=1e-4
    )


@pytest.mark.parametrize("count", [1, 8, 9, 100, 5003])
def test_the_search_finds_nearly_the_nearest_leaves(random, count):
    keys = neighbours.search_keys(model().knowledge.library.states)
    stored, asked = keys[random.choice(len(keys), count, replace=False)], keys[::211].copy()
    order, boxes = neighbours.build_index(stored)
    assert sorted(order) == list(range(count))
    wanted = neighbours.FROM_LIBRARY // neighbours.LEAF
    found = np.empty((len(asked), wanted), np.int64)
    neighbours.search_library(boxes, asked, np.ones(len(asked), np.float32), -1, found)
    leaves = np.split(stored[order], range(neighbours.LEAF, count, neighbours.LEAF))
    centres = np.array([leaf.mean(axis=0) for leaf in leaves])
    for key, got in zip(asked, found, strict=True):
        apart = np.linalg.norm(centres - key, axis=1)
        best = np.sort(apart)[:wanted]
        assert len(set(got[got >= 0])) == len(best)
        assert (apart[got[got >= 0]] <= 2 * best + 1).all()


@pytest.mark.parametrize("code", ["ENSB", "NFFN", "NFNM", "SLLP"])
def test_degrees_agree_with_the_projection(random, code):
    airport = find_airport(code)
    x, y = random.uniform(-150_000, 150_000, (2, 2000))
    back = airport.to_plane(*(degrees := to_degrees(airport, 120_000.0, x, y)))
    assert np.hypot(back[0] - x, back[1] - y).max() < 3
    assert abs(degrees[1]).max() <= 180


def gate_counts(flights, gates):
    keys = level_keys(flights, ZURICH)
    return GateCounts(keys, np.full(len(keys), DEPARTURE), np.array(gates), DEFAULT_SMOOTHING)


@pytest.mark.parametrize(
    ("new", "gate"),
    [
        (Attributes(callsign="AAA12"), 60),
        (Attributes(callsign="BBB999"), 30),  # only the airline is known
        (Attributes(destination="EGKK"), 60),  # never seen, but it lies the way of Heathrow
        (Attributes(destination="LGW"), 60),
    ],
)
def test_what_was_never_seen_falls_back_on_what_is_like_it(new, gate):
    flights = [Attributes("AAA12", destination="EGLL"), Attributes("BBB7", destination="LIRF")]
    evidence = gate_counts(flights * 10, [60, 30] * 10).evidence(level_keys([new], ZURICH))
    assert evidence[0, DEPARTURE, gate] > 0.4 > -1 > evidence[0, DEPARTURE, 90 - gate]


def test_unknown_attributes_and_a_flights_own_say_nothing():
    flights = [Attributes("AAA1"), Attributes("BBB1")]
    counts = gate_counts(flights, [60, 30])
    unknown = [Attributes(), Attributes("?", "?", "?", "?", "?", "?")]
    assert abs(counts.evidence(level_keys(unknown, ZURICH))).max() < 0.01
    assert abs(counts.evidence(level_keys(flights, ZURICH), np.arange(2))).max() < 0.01


@pytest.mark.parametrize("method", PUBLISHED)
def test_published_inference_follows_its_equations(method):
    known, reports = model().knowledge, split()[1].head(25_000)
    said = model().predict(reports, method=method).drop_nulls("next_route")
    table = known.library.flights

    def static(flight, movement):
        levels = flight.levels(AIRPORT, movement)
        return [levels[name] for name in ("call sign", "place", "size", "approach category")]

    rows = zip(attributes_of(table), table["movement"], table["routes"].to_list(), strict=True)
    past = [(static(flight, movement), routes) for flight, movement, routes in rows]
    told = with_aircraft_class(reports).with_columns(
        pl.col(Attributes._fields).forward_fill().over("flight_id")
    )
    said = said.filter(pl.col("next_probability") < 1).join(told, ["flight_id", "timestamp"])
    said = said.filter(~pl.col("coasted")).gather_every(len(said) // 40)
    close = []
    for row, flight in zip(said.rows(named=True), attributes_of(said), strict=True):
        at = known.forks.routes.rows(np.array([row["route"]]))[0]
        branches = known.forks.branches[at][known.forks.branches[at] >= 0]
        ids, ends = known.forks.ids[branches].tolist(), known.forks.routes.end_xy[branches]
        xy = np.array(AIRPORT.to_plane(row["latitude"], row["longitude"]))
        course = np.radians(row["track"] - AIRPORT.convergence_deg(row["longitude"]))
        own = static(flight, known.forks.movement[at])
        odds = np.exp(
            naive.published_scores(
                past, row["route"], ids, ends, own, xy, course, PUBLISHED[method]
            )
        )
        assert odds[ids.index(row["next_route"])] > 0.98 * odds.max()
        close.append(abs(odds.max() / odds.sum() - row["next_probability"]))
    assert len(close) > 30
    assert max(close) < 0.01


def test_only_the_next_route_depends_on_the_method():
    said = model().predict(split()[1], method="dynamic")
    assert said.drop("next_route", "next_probability").equals(
        answers().drop("next_route", "next_probability")
    )
    assert not said["next_route"].equals(answers()["next_route"])


def announced(courses, gap_s=120.0):
    use = RunwayUse(ZURICH, pl.DataFrame([("14", 137.0), ("28", 276.0)], DIRECTIONS, orient="row"))
    for k, course in enumerate(courses):
        use.note(k * gap_s, ARRIVAL, course)
    return [(change.before, change.after) for change in use.changes]


def test_one_odd_landing_or_two_runways_in_use_together_are_no_change():
    assert announced([137, 139, 317, 136, 137]) == [(None, "14")]
    assert announced([137, 50, 50, 50, 137, 50, 137] * 3) == [(None, "14")]


def test_a_runway_never_seen_takes_its_name_from_the_other_end():
    assert announced([137, 137, 321, 322, 317]) == [(None, "14"), ("14", "32")]
    assert announced([137, 276], gap_s=86_400.0) == [(None, "14"), (None, "28")]


@pytest.fixture(scope="module")
def tables():
    return evaluate_intent(labelled_movements(simulation().reports))


def test_forecasts_halve_dead_reckoning_and_their_radius_holds(tables):
    position = tables["intent_position"]
    assert position["seconds"].to_list() == [60, 120, 180]
    assert (position["mean_km"] < position["dead_reckoning_mean_km"] / 2).all()
    assert position["within_radius"].is_between(0.85, 0.95).all()
    assert position["altitude_mean_ft"].max() < 800


def test_probabilities_are_calibrated(tables):
    summary = dict(tables["intent_summary"].rows())
    assert summary["calibration error of the flow"] < 0.05
    assert summary["calibration error of the next route"] < 0.05
    assert summary["flights learned"] == pytest.approx(2 * summary["flights held out"], abs=2)


def test_static_attributes_tell_the_turning_branches(tables):
    methods = tables["intent_methods"]
    turning = dict(methods.select("method", "turning_branches").rows())
    assert turning["static"] > turning["dynamic"] + 0.15
    assert methods.sort("all_branches")["method"][-1] == "auto"


def test_the_tables_agree_with_each_other(tables):
    confusion = tables["intent_confusion"].filter(method="both")
    right = confusion.filter(pl.col("flown") == pl.col("said"))["reports"].sum()
    overall = tables["intent_methods"].filter(method="both")["all_branches"][0]
    assert right / confusion["reports"].sum() == pytest.approx(overall)
    for name in "intent_forks", "intent_before_fork":
        assert tables[name]["reports"].sum() == confusion["reports"].sum()
        assert tables[name]["both"].dot(tables[name]["reports"]) == pytest.approx(right)


@pytest.mark.parametrize("count", [0, 1, 2, 5])
def test_evaluating_too_few_flights_gives_tables_without_rows(tables, count):
    few = evaluate_intent(split()[0].take(np.arange(count)))
    assert {name: table.columns for name, table in few.items()} == {
        name: table.columns for name, table in tables.items()
    }
    assert few["intent_forks"].is_empty()
