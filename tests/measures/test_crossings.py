"""Level stretches, crossings, and the finding that joins them."""

import hand_made as made
import numpy as np
import polars as pl
import pytest

import tmaflow
from tmaflow.flows.modes import modes_of
from tmaflow.measures import measure_tracks, summarise
from tmaflow.units import FT, NM

COUNT, LEVEL_FT = 24, 6000
CROSSING = np.array([-20e3, -25e3])
LEVEL_M = LEVEL_FT * FT - made.ZURICH.elevation_m


def arriving(k):
    """Northwards, level for the 18 km around the crossing."""
    corners = [[-20e3, -90e3], [-20e3, 15e3], made.towards(320, 15e3), made.towards(320, 1e3)]

    def heights(flown, to_go):
        before_m = np.maximum(56e3 - flown, 0) * 0.052
        return np.minimum(LEVEL_M + before_m, LEVEL_M * to_go / (flown[-1] - 74e3) + 2 * before_m)

    return made.flight(f"A{k}", corners, heights, at=600 * k, interval_s=8)


def departing(k, at=0):
    """Westwards. Every third is at the crossing with an arrival, and the rest 5 minutes later."""
    corners = [[0, 0], made.towards(140, 9e3), [5e3, -25e3], [-90e3, -25e3]]
    at += 600 * k + 190 + 300 * bool(k % 3)
    return made.flight(f"D{k}", corners, lambda flown, _: flown * 0.1, at=at, interval_s=8)


def mined(*flights):
    return tmaflow.mine(pl.concat(flights), "LSZH")


@pytest.fixture(scope="module")
def study():
    return mined(*map(arriving, range(COUNT)), *map(departing, range(COUNT)))


def test_a_level_segment_is_placed_at_its_middle_and_they_add_up(study):
    segments = study.measures.level_segments
    assert segments["flight_id"].to_list() == [f"A{k}" for k in range(COUNT)]
    assert segments["duration_s"].to_numpy() == pytest.approx(18e3 / made.SPEED_MS, abs=16)
    level_ft = LEVEL_FT + study.flight("A0").flights["pressure_correction_ft"].item()
    assert segments["altitude_ft"].to_numpy() == pytest.approx(level_ft, abs=30)
    x_m, y_m = study.airport.to_plane(*segments["latitude", "longitude"].to_numpy().T)
    assert np.hypot(x_m - CROSSING[0], y_m - CROSSING[1]).max() < 0.5 * NM
    totals = study.flights.join(segments, "flight_id")
    assert totals["level_s"].equals(totals["duration_s_right"], check_names=False)


def test_a_crossing_has_its_place_its_gap_and_how_often_both_are_there(study):
    (crossing,) = study.measures.crossings.to_dicts()
    assert (crossing["upper_movement"], crossing["lower_movement"]) == ("departure", "arrival")
    place = study.airport.to_plane(*np.array([[crossing["latitude"]], [crossing["longitude"]]]))
    assert np.ravel(place) == pytest.approx(CROSSING, abs=100)
    reports = departing(0)
    height_ft = np.interp(
        -crossing["longitude"], -reports["longitude"][60:], reports["altitude"][60:]
    )
    assert crossing["gap_ft_median"] == pytest.approx(height_ft - LEVEL_FT, abs=50)
    assert crossing["together_share"] == pytest.approx(1 / 3, abs=1e-3)
    assert (crossing["upper_level_share"], crossing["lower_level_share"]) == (0, 1)

    (held,) = study.measures.level_places.to_dicts()
    assert (held["family"], held["altitude_ft"], held["share"]) == (crossing["lower"], LEVEL_FT, 1)
    assert (held["passes"], held["crosses"]) == ("under", crossing["upper"])


def test_arrivals_that_merge_at_one_height_do_not_cross():
    def joining(k):
        """From the west, through the others' way, and back onto it."""
        corners = [[-90e3, -8e3], [-17e3, -4e3], [-20e3, 6e3], [-20e3, 15e3]]
        corners += [made.towards(320, 15e3), made.towards(320, 1e3)]
        gradient = LEVEL_M / 52e3 * (1 + (k % 5 - 2) / 10)

        def heights(_, to_go):
            return np.minimum(LEVEL_M, to_go * gradient)

        return made.flight(f"J{k}", corners, heights, at=600 * k + 300, interval_s=8)

    study = mined(*map(arriving, range(COUNT)), *map(joining, range(COUNT)))
    assert len(study.flows.families.names) == 2 and study.measures.crossings.is_empty()


def test_families_that_are_never_in_use_together_do_not_cross():
    study = mined(*map(arriving, range(COUNT)), *(departing(k, 86_400) for k in range(COUNT)))
    assert study.measures.crossings.is_empty()
    assert study.measures.level_places["crosses"].to_list() == [None]


def test_hours_that_a_sample_of_tracks_has_only_in_part_are_not_looked_at(study):
    rows = measure_tracks(study.movements, study.recorded.table, study.flows)
    modes = modes_of(rows.flights, study.movements.courses_deg)
    missing = study.movements.table["flight_id"].is_in(["A0", "A3"])  # both met a departure
    sample = study.movements.take(np.flatnonzero(~missing))
    measures = summarise(rows, modes, sample, study.flows)
    assert measures.crossings.is_empty()  # too few are left for a figure
    assert measures.level_segments.equals(study.measures.level_segments)
    assert measures.indicators.equals(study.measures.indicators)


def test_a_hole_empties_what_it_hides_and_no_more():
    def holed(k, first, stop):
        return arriving(k).filter(~pl.int_range(pl.len()).is_between(first, stop))

    study = mined(arriving(0), holed(1, 30, 55), holed(2, 75, 105))  # high; over the level stretch
    flights = study.flights.sort("flight_id")
    assert flights["level_low_s"].is_null().to_list() == [False, False, True]
    for column in "level_s", "distance_nm", "holds":
        assert flights[column].is_null().to_list() == [False, True, True]
    assert study.measures.level_segments["flight_id"].to_list() == ["A0"]
