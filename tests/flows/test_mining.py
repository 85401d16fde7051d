"""Which flows and outliers are found in exact, made-up traffic."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hand_made import START_S, along, arrival, as_reports, departure, stream, towards
from studies import small_traffic

import tmaflow


def test_a_flight_far_too_high_is_an_outlier():
    high = departure("high").with_columns(
        pl.min_horizontal(pl.col("altitude") * 2 - 1400, 24400).alias("altitude")
    )
    flights = tmaflow.mine(pl.concat([stream(departure, "D", 25, 200), high]), "ZRH").flights
    assert flights.filter(status="outlier")["flight_id"].to_list() == ["high"]
    assert "too high" in flights.filter(status="outlier")["reason"][0]


def test_a_thin_flow_survives_beside_one_thirty_times_as_busy():
    reports = pl.concat(
        [stream(departure, "D", 150, 200, spread_deg=5), stream(departure, "T", 5, 235)]
    )
    assert tmaflow.mine(reports, "LSZH").summary["flows"] == {"DEP 14 S": 150, "DEP 14 SW": 5}


@pytest.mark.parametrize("method", ["auto", "dtw-dbscan", "ofae-dpca", "ofae-dtw-dpca"])
@pytest.mark.parametrize("others", [0, 5])
def test_copies_of_one_track_give_finite_results(method, others):
    copies = [arrival(f"C{k}", at=300 * k) for k in range(20)]
    reports = pl.concat(copies + [arrival(f"O{k}", 180 + 25 * k) for k in range(others)])
    flights = tmaflow.mine(reports, "LSZH", method=method).flights
    assert flights["outlier_score"].is_finite().all()
    assert flights.filter(pl.col("flight_id").str.starts_with("C"))["flow"].unique().to_list() == [
        "ARR NE 14"
    ]


@pytest.mark.parametrize(
    "choice",
    [
        {"method": "dtw-dbscan"},
        {"method": "ofae-dpca", "flows": 2, "cutoff": 1.0},
        {"method": "ofae-dtw-dpca", "flows": 2},
    ],
)
def test_published_methods_tell_two_flows_apart(choice):
    reports = pl.concat(
        [stream(arrival, "A", 30, 60, spread_deg=4), stream(arrival, "B", 30, 270, spread_deg=4)]
    )
    inside = tmaflow.mine(reports, "LSZH", **choice).flights.drop_nulls("flow")
    assert len(inside) > 50
    assert {(name[0], flow) for name, flow in inside["flight_id", "flow"].rows()} == {
        ("A", "ARR NE 14"),
        ("B", "ARR W 14"),
    }


def test_two_flows_side_by_side_are_parted_beside_a_wide_fan():
    fan = stream(departure, "F", 200, 110, spread_deg=25)
    twins = [
        stream(departure, name, 22, gate, spread_deg=3) for name, gate in (("A", 200), ("B", 213))
    ]
    between = stream(departure, "M", 2, 206.5, spread_deg=1.2)
    flights = tmaflow.mine(pl.concat([fan, *twins, between]), "LSZH").flights
    pairs = {
        (name[0], flow) for name, flow in flights["flight_id", "flow"].rows() if name[0] != "M"
    }
    assert len(pairs) == len({flow for _, flow in pairs}) == 3


def test_left_and_right_turns_to_one_gate_are_two_flows():
    def turning(name, side, k):
        abeam = towards(140 + 90 * side, 8e3 + 900 * k)
        gate = towards(320 - side * (k - 1), 90e3)
        xy, flown = along([[0, 0], towards(140, 9e3), towards(140, 9e3) + abeam, abeam, gate], 4)
        return as_reports(name, xy, np.minimum(flown * 0.1, 7000), START_S + 300 * k + flown / 90)

    reports = [turning(f"{n}{k}", side, k) for n, side in (("L", -1), ("R", 1)) for k in range(4)]
    others = stream(departure, "D", 40, 140)
    flights = tmaflow.mine(pl.concat([*reports, others]), "LSZH").flights
    pairs = {(name[0], flow) for name, flow in flights["flight_id", "flow"].rows()}
    assert len(pairs) == len({flow for _, flow in pairs} - {None}) == 3


def test_flows_saved_in_format_1_still_name_later_traffic():
    """The saved file is of `small_traffic`, and must never be made again."""
    study = tmaflow.mine(
        small_traffic(), model=Path(__file__).parents[1] / "data" / "model_format_1"
    )
    assert study.summary["flows"] == {"ARR NE 14": 12, "ARR W 14": 6, "DEP 14 S": 9}
    assert not study.comparison["new"].any() and study.comparison["flights_then"].sum() == 27
