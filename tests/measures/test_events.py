"""Holds and go-arounds: on shapes flown for the purpose, on simulated truth, and on real tracks."""

import numpy as np
import polars as pl
import pytest

import tmaflow
from tmaflow import reports
from tmaflow.airport import find_airport
from tmaflow.flights.loading import find_movements
from tmaflow.measures.flights import find_events
from tmaflow.simulation import AIRPORT, simulate
from tmaflow.units import FT, KT, NM

# A leg is seconds, degrees turned to the right, and feet gained.
FINAL = [(180, 0, -3000)]
INBOUND = [(500, 0, -5000)]
LAP = [(60, 180, 0), (60, 0, 0)] * 2
LEFT_LAP = [(60, -180, -500), (90, 0, 0)] * 2
CIRCUIT = [(70, 180, 0), (280, 0, 0), (70, 180, 0)]


def events_of(table, airport=AIRPORT, radius_nm=40):
    movements = find_movements(table, airport, radius_nm * NM).movements
    return movements, find_events(movements)


def flown(legs, interval_s, departure=False):
    """Return the reports of a flight at 200 kt that ends, or begins, on the runway."""
    turn, climb = np.concatenate([[(t / s, c / s)] * s for s, t, c in legs]).T
    course = np.radians(turn.cumsum())
    place, altitude = (200 * KT * (np.sin(course) + 1j * np.cos(course))).cumsum(), climb.cumsum()
    runway = 0 if departure else -1
    place, altitude = place - place[runway], altitude - altitude[runway] + AIRPORT.elevation_m / FT
    latitude, longitude = AIRPORT.to_degrees(place.real, place.imag)
    table = pl.DataFrame(
        {"latitude": latitude, "longitude": longitude, "altitude": altitude, "flight_id": "a"}
    ).with_columns(timestamp=reports.from_epoch(pl.int_range(pl.len()) + 1.7e9))
    return reports.complete(
        table.gather_every(interval_s, 0 if departure else (len(table) - 1) % interval_s)
    )


@pytest.mark.parametrize("interval_s", [1, 12, 60])
@pytest.mark.parametrize(
    ("legs", "holds_s", "go_arounds"),
    [
        pytest.param(INBOUND + FINAL, [], 0, id="straight in"),
        pytest.param(INBOUND + LAP + INBOUND + FINAL, [240], 0, id="one lap"),
        pytest.param(INBOUND + LEFT_LAP * 3 + INBOUND + FINAL, [900], 0, id="three, descending"),
        pytest.param([*INBOUND, (180, 360, 0), *INBOUND, *FINAL], [180], 0, id="orbit"),
        pytest.param(INBOUND + LAP + [(330, 0, -3000)] + LAP + FINAL, [240, 240], 0, id="twice"),
        pytest.param(
            [*INBOUND, (30, 90, 0), (200, 0, 0), (70, 180, 0), *FINAL], [], 0, id="downwind"
        ),
        pytest.param([*INBOUND, (80, 0, 0), (100, 270, -500), *FINAL], [], 0, id="270 overhead"),
        pytest.param([*INBOUND, (60, 170, 0), (60, -170, 0), *INBOUND, *FINAL], [], 0, id="S-turn"),
        pytest.param(
            [*INBOUND, (160, 0, -2700), (120, 0, 2700), *CIRCUIT, *FINAL], [], 1, id="go-around"
        ),
        pytest.param(
            [*INBOUND, (60, 0, -500), (60, 0, 700), *INBOUND, *FINAL], [], 0, id="climb far out"
        ),
    ],
)
def test_arrivals_of_known_shape(legs, holds_s, go_arounds, interval_s):
    movements, events = events_of(flown(legs, interval_s), radius_nm=60)
    assert movements.table["movement"].to_list() == ["arrival"]
    assert len(events.filter(event="go_around")) == go_arounds
    found_s = events.filter(event="hold")["duration_s"].to_list()
    assert found_s == pytest.approx(holds_s, abs=max(25, interval_s))


@pytest.mark.parametrize("interval_s", [1, 60])
@pytest.mark.parametrize("turn", [(90, 270, 0), (100, -280, 3000), (200, 400, 6000)])
def test_a_tear_drop_or_a_spiral_after_take_off_is_no_hold(turn, interval_s):
    legs = [(70, 0, 2500), turn, (600, 0, 12_000)]
    movements, events = events_of(flown(legs, interval_s, departure=True))
    assert len(movements) == 1 and events.is_empty()


@pytest.mark.parametrize("error_ft", [-900, 900])
def test_a_false_altitude_on_final_is_no_go_around(error_ft):
    table = flown([*INBOUND, (300, 0, -4000)], 60)
    wrong = pl.int_range(pl.len()).is_in([len(table) - 3, len(table) - 2]) * error_ft * 2
    movements, events = events_of(table.with_columns(altitude=pl.col("altitude") + wrong))
    assert len(movements) == 1 and events.is_empty()


@pytest.mark.parametrize("interval_s", [4, 60])
def test_events_match_the_simulators_truth(interval_s):
    simulation = simulate(
        1500, seed=71, departure_share=0.2, go_around_share=0.06, interval_s=interval_s
    )
    _, events = events_of(simulation.reports)
    for event, column in (("hold", "holds"), ("go_around", "go_arounds")):
        true = set(simulation.truth.filter(pl.col(column) > 0)["flight_id"])
        found = events.filter(event=event)["flight_id"]
        assert len(true) > 50
        assert len(true & set(found)) >= 0.95 * max(len(true), len(found))
    holds = events.filter(event="hold").join(simulation.truth, "flight_id")
    assert (holds["duration_s"] - holds["hold_s"]).abs().quantile(0.9) < 20 + interval_s


def test_hong_kong_holds_far_out_and_has_one_go_around(real_data):
    airport = find_airport("VHHH")
    _, events = events_of(tmaflow.read(real_data / "tracks/hong_kong.parquet"), airport, 100)
    holds = events.filter(event="hold")
    x, y = airport.to_plane(holds["latitude"].to_numpy(), holds["longitude"].to_numpy())
    assert 100 < len(holds) < 140 and np.hypot(x, y).min() > 25 * NM
    assert len(events.filter(event="go_around")) == 1


def test_barcelonas_departures_have_no_events(real_data):
    table = tmaflow.read(real_data / "tracks/barcelona.parquet")
    movements, events = events_of(table, find_airport("LEBL"))
    assert len(movements) > 400 and events.is_empty()
