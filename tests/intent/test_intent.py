"""The parts of intent against obvious versions."""

import naive_intent as naive
import numpy as np
import polars as pl
import pytest
from intent_traffic import answers, model, split

from tmaflow.airport import find_airport
from tmaflow.airport.graticule import to_degrees
from tmaflow.intent import analogues as an
from tmaflow.intent import states as st
from tmaflow.intent import weights
from tmaflow.intent.attributes import Attributes, GateModel, attributes_of, level_keys
from tmaflow.intent.forks import PUBLISHED
from tmaflow.intent.hours import TimeOfDay
from tmaflow.intent.library import FROM_LIBRARY
from tmaflow.intent.network import Network, gradients
from tmaflow.intent.recent import RecentTraffic
from tmaflow.intent.summary import SUMMARY, summarise
from tmaflow.reports import DEPARTURE
from tmaflow.simulation import AIRPORT
from tmaflow.sources.aircraft_types import with_aircraft_class
from tmaflow.tracks import VX, VY, X

ZURICH = find_airport("LSZH")


@pytest.fixture
def random():
    return np.random.default_rng(0)


def comparisons(random, count):
    numbers = random.normal(size=(count, an.COMPARISON.itemsize // 4)).astype(np.float32)
    pairs = numbers.view(an.COMPARISON)[:, 0]
    pairs["clues"][:, an.ENTRY] /= 8
    pairs["clues"][:, an.RECENT] = np.arange(an.ANALOGUES) >= FROM_LIBRARY
    pairs["prior"][:, ::7], pairs["known"] = an.EXCLUDED, 1
    pairs["flight"] = random.integers(-1, 30, (count, FROM_LIBRARY))
    return pairs


def test_a_given_class_comes_before_that_of_the_type():
    table = pl.DataFrame(
        {"typecode": ["a388", "B738", "????", None], "wake": [None, "H", None, None]}
    )
    filled = with_aircraft_class(table).drop("typecode")
    assert filled.rows() == [("J", "C"), ("H", "D"), (None, None), (None, None)]


def test_weights_follow_their_formula(random):
    pairs, terms = comparisons(random, 5), weights.initial_coefficients()[weights.FLOW]
    found = weights.weigh(pairs, terms)
    np.testing.assert_allclose(found, naive.weights(pairs, terms), atol=0.015)
    assert not found[:, ::7].any()


def test_votes_add_up_the_librarys_weights(random):
    pairs, shares = comparisons(random, 4), random.random((4, an.ANALOGUES), np.float32)
    choices, question = random.integers(-1, 3, (2, 30), np.int16), np.array([0, 1, -1, 1])
    flights, voting = pairs["flight"], shares[:, :FROM_LIBRARY]
    votes = np.where(
        (flights < 0) | (question[:, None] < 0), -1, choices[question[:, None], flights]
    )
    expected = np.column_stack([(voting * (votes == k)).sum(1) / voting.sum(1) for k in range(3)])
    np.testing.assert_allclose(weights.vote(shares, pairs, choices, question, 3), expected, 1e-5)


def test_the_gradient_of_the_weights_is_that_of_their_loss(random):
    pairs, terms = comparisons(random, 20), weights.initial_coefficients()[weights.NEXT_ROUTE]
    votes, truth = random.integers(-1, 3, (20, FROM_LIBRARY)), random.integers(3, size=20)

    def loss(terms):
        voting = naive.weights(pairs, terms)[:, :FROM_LIBRARY] * (votes >= 0)
        return -np.log((voting * ((votes == truth[:, None]) + 0.01)).sum(1) / voting.sum(1)).mean()

    found = weights.gradient(terms, pairs, np.arange(20), weights.label_loss(votes, truth))
    assert abs(found).max() > 0.05
    np.testing.assert_allclose(
        found, naive.gradient(loss, terms.astype(float)), rtol=0.02, atol=0.002
    )


def test_the_network_is_a_plain_one_and_its_gradients_are_right(random):
    inputs, wanted = random.normal(size=(8000, 3)).astype("f4"), random.normal(size=(300, 2))
    network = Network.fit(inputs, 2, lambda rows, said: said - inputs[rows, :2] ** 2, 0.0, 1000)
    np.testing.assert_allclose(network(inputs), naive.network(network, inputs), atol=1e-4)
    assert abs(network(inputs) - inputs[:, :2] ** 2).mean() < 0.1

    layers = [layer[0] for layer in network[2:]]
    found = gradients(layers, inputs[:5], np.arange(5), lambda rows, said: said - wanted[rows])
    for k, gradient in enumerate(found):

        def loss(layer, k=k):
            said = naive.member([*layers[:k], layer, *layers[k + 1 :]], inputs[:5])
            return ((said - wanted[:5]) ** 2).sum() / 2

        expected = naive.gradient(loss, layers[k].astype(float))
        np.testing.assert_allclose(gradient, expected, atol=1e-3)


def test_the_forecast_keeps_to_the_likelier_branch(random):
    pairs = comparisons(random, 3)
    pairs["future"] *= 800
    pairs["future"][:, :, 1, ::4] += 20_000
    shares = random.dirichlet(np.full(an.ANALOGUES, 5), 3).astype(np.float32)
    summaries = np.empty(3, SUMMARY)
    summarise(pairs, shares, summaries)
    for pair, share, summary in zip(pairs, shares, summaries, strict=True):
        expected = naive.geometric_median(pair["future"][0, :2].T.astype(float), share)
        assert np.hypot(*(summary["median"][0, :2] * 1000 - expected)) < 300  # of 20 km apart


def test_histories_and_futures_are_read_off_each_flights_own_track():
    library = model().fitted.library
    offsets, time_s, _ = library.past.tracks
    rows = np.arange(offsets[5])
    recent, flight = RecentTraffic(3600), library.flight[rows]
    now = st.Situation.of(time_s[rows], flight + 1, flight, library.states[rows], flight)
    recent.add(flight, now, np.ones(len(rows), bool))
    for own in np.split(rows, offsets[1:5]):
        at_s, states = time_s[own], library.states[own]
        course = np.unwrap(np.arctan2(states[:, VX], states[:, VY]))
        turn = course - np.interp(at_s - 240, at_s, course)
        np.testing.assert_allclose(states[:, st.LONG_TURN], turn, atol=1e-4)
        seen = at_s + 120 <= at_s[-1]
        moved_m = (np.interp(at_s + 120, at_s, states[:, X]) - states[:, X])[seen]
        np.testing.assert_allclose(library.ahead[own][seen, 1, X], moved_m, atol=0.1)
        np.testing.assert_allclose(recent.points["ahead"][own][seen, 1, X], moved_m, atol=0.1)


@pytest.mark.parametrize("code", ["ENSB", "NFFN", "NFNM", "SLLP"])
def test_degrees_agree_with_the_projection(random, code):
    airport = find_airport(code)
    x, y = random.uniform(-150_000, 150_000, (2, 2000))
    back = airport.to_plane(*(degrees := to_degrees(airport, 200_000.0, x, y)))
    assert np.hypot(back[0] - x, back[1] - y).max() < 3
    assert abs(degrees[1]).max() <= 180


def departures(flights):
    movement = np.full(len(flights), DEPARTURE)
    return level_keys(flights, movement, ZURICH), movement


def gate_counts(flights, gates):
    return GateModel(*departures(flights), np.array(gates))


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
    evidence = gate_counts(flights * 10, [60, 30] * 10).predict(*departures([new])).evidence
    assert evidence[0, gate] > 0.4 > -1 > evidence[0, 90 - gate]


def test_unknown_attributes_and_a_flights_own_say_nothing():
    flights = [Attributes("AAA1"), Attributes("BBB1")]
    counts = gate_counts(flights, [60, 30])
    unknown = [Attributes(), Attributes("?", "?", "?", "?", "?", "?")]
    assert abs(counts.predict(*departures(unknown)).evidence).max() < 0.01
    assert abs(counts.predict_left_out().evidence).max() < 0.01


@pytest.mark.parametrize("method", PUBLISHED)
def test_published_inference_follows_its_equations(method):
    known, reports = model().fitted, split()[1].head(25_000)
    said = model().predict(reports, method=method).drop_nulls("next_route")
    table = model().past.with_routes(model().past.routes_at_points(model().tree)).flights

    def static(flight, movement):
        levels = flight.levels(AIRPORT, movement)
        return [levels[name] for name in ("call sign", "region", "size", "approach category")]

    rows = zip(attributes_of(table), model().past.movement, table["routes"].to_list(), strict=True)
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


def test_the_published_inference_pools_destinations_into_regions():
    london, paris, rome = (Attributes(destination=code) for code in ("EGLL", "LFPG", "LIRF"))
    regions = [each.levels(ZURICH, DEPARTURE)["region"] for each in (london, paris, rome)]
    assert regions[0] == regions[1] != regions[2]


def test_the_time_of_day_counts_only_where_the_traffic_shows_a_rule(random):
    """Flows 0 and 1 share a gate, and 1 is for the night. Flows 2 and 3 share another, by lot."""
    hour, day, lot = (random.integers(n, size=2000) for n in (24, 10, 4))
    flow = np.where(lot < 2, hour < 6, lot)
    flights = pl.DataFrame(
        {"start_s": 86_400.0 * (20_000 + day) + 3600 * (hour - 1), "gate_deg": 90 * (lot // 2)}
    ).with_columns(movement=pl.lit("departure"), runway_course_deg=280.0, duration_s=600.0)
    evidence = TimeOfDay(flights, flow, 4, ZURICH).evidence  # in October, two hours ahead
    assert (evidence[1:7, 1] - evidence[1:7, 0] > 3).all()
    assert (evidence[7:, 1] - evidence[7:, 0] < -2).all()
    assert not evidence[:, 2:].any()
    assert not TimeOfDay(flights.filter(day < 2), flow[day < 2], 4, ZURICH).evidence.any()
