"""Runway configurations, and when each was in use."""

import re
from datetime import UTC, datetime, timedelta
from itertools import product

import numpy as np
import polars as pl
import pytest
from hand_made import departure

import tmaflow
from tmaflow.flows.modes import modes_of
from tmaflow.runways import in_use
from tmaflow.simulation import AIRPORT, simulate

MIDNIGHT, KINDS = datetime(2024, 1, 1, tzinfo=UTC), {"a": "arrival", "d": "departure"}


def departing(courses, hole_after=None):
    """A departure every five minutes on each of these runway courses."""
    flights = [
        departure(f"D{k:03}", course + 20, course, at=at, interval_s=12)
        for k, course in enumerate(courses)
        for at in [300 * k + 86_400 * (hole_after is not None and k > hole_after)]
    ]
    return tmaflow.mine(pl.concat(flights), "LSZH")


def test_a_change_is_found_to_the_flight_and_one_exception_is_no_change():
    study = departing([140] * 9 + [320] + [140] * 11 + [320] * 7)
    assert study.flights["configuration"].to_list() == ["DEP 14"] * 21 + ["DEP 32"] * 7
    assert study.modes.periods["departures"].to_list() == [21, 7]
    assert study.modes.configurations["time_share"].to_list() == pytest.approx(
        [21 / 27, 6 / 27], abs=0.002
    )
    assert study.modes.flows.filter(configuration="DEP 14")["flights"].to_list() == [20, 1]


def test_two_runways_used_together_are_one_configuration():
    (only,) = departing([320, 275, 320] * 6).summary["configurations"]
    assert re.fullmatch(r"DEP 2[78]\+32", only)


def test_time_that_was_not_recorded_belongs_to_no_configuration():
    found = departing([140] * 12, hole_after=5).modes
    assert len(found.periods) == 2
    assert found.configurations["hours"].to_list() == pytest.approx([50 / 60], abs=0.01)


def modes(*runs):
    """Each run is of flights 5 minutes apart, from an hour, such as `(7, "a19 d10 d?")`."""
    rows = [
        (MIDNIGHT + timedelta(hours=hour, minutes=5 * k), KINDS[use[0]], use[1:].strip("?") or None)
        for hour, uses in runs
        for k, use in enumerate(uses.split())
    ]
    flights = pl.DataFrame(rows, ["runway_time", "movement", "direction"], orient="row")
    same = {"start": "runway_time", "end": "runway_time", "flow": "movement", "family": "movement"}
    return modes_of(flights.with_columns(**same), {"01": 14, "10": 104, "19": 194, "28": 284})


def test_runways_used_one_after_the_other_are_no_configuration_and_a_silence_is_of_none():
    found = modes((0, "d28 " * 8), (1.8, "a19 a19 d10 a19 d10"), (7, "d19 a19 " * 30))
    assert found.periods["configuration"].to_list() == ["DEP 28", "ARR 19", "ARR 19 / DEP 19"]
    assert found.periods["hours"].to_list() == pytest.approx([35 / 60, 20 / 60, 295 / 60], abs=0.01)


def test_the_few_flights_with_a_known_runway_do_not_speak_for_the_rest():
    found = modes((0, "a28 d? a28 d? a28 d? a28 d? a28 d28 " * 8))
    assert found.configurations["configuration"].to_list() == ["ARR 28"]
    found = modes((0, "d28 " * 30 + "d? " * 21))
    assert found.of_flight.to_list() == ["DEP 28"] * 30 + [None] * 21
    assert found.configurations["time_share"].to_list() == [0.6]


def test_a_simulated_change_of_runway():
    day = simulate(300, seed=5, interval_s=12, overflight_share=0)
    found = tmaflow.mine(day.reports, AIRPORT).modes
    assert set(found.configurations["configuration"]) == {"ARR 07 / DEP 07", "ARR 25 / DEP 25"}
    late = found.periods["start"][1:] - day.runway_changes["timestamp"][1:]
    assert late.abs().max() < timedelta(minutes=30)
    shares = found.flows.group_by("configuration", "movement").agg(pl.col("share").sum())
    assert shares["share"].to_list() == pytest.approx([1] * 4, abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_the_cheapest_of_all_sequences(seed):
    random = np.random.default_rng(seed)
    costs, column, hole = (
        random.uniform(0, 9, (3, 3)),
        random.integers(3, size=7),
        np.arange(7) == 4,
    )

    def cost(states):
        changes = (np.diff(states) != 0) & ~hole[1:]
        return costs[column, states].sum() + in_use._CHANGE_COST * changes.sum()

    least = min(cost(np.array(states)) for states in product(range(3), repeat=7))
    assert cost(in_use.viterbi(costs, column, hole)) == pytest.approx(least)


def test_parallel_runways_with_different_numbers_are_one_direction(real_data):
    study = tmaflow.mine(real_data / "tracks" / "paris.parquet", "LFPG")
    assert list(study.summary["configurations"]) == [
        "ARR 08+09 / DEP 08+09",
        "ARR 26+27 / DEP 26+27",
    ]
