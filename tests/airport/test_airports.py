"""The plane, and the two built-in tables against each other."""

import numpy as np
import polars as pl
import pyproj
import pytest
from hand_made import ZURICH, flights_of, landing, runway_named

from tmaflow.airport import find_airport, known_airports
from tmaflow.airport.runways import charted_ends
from tmaflow.runways.airfields import runways_of

EARTH = pyproj.Geod(ellps="WGS84")


@pytest.mark.parametrize("code", ["LSZH", "SEQM", "NFNM", "ENSB", "NZSP"])
def test_the_plane_is_the_oblique_stereographic(code):
    airport = find_airport(code)
    x_m, y_m = np.random.default_rng(0).normal(0, 200e3, (2, 500))
    found = airport.to_plane(*airport.to_degrees(x_m, y_m))
    assert np.array(found) == pytest.approx(np.array([x_m, y_m]), abs=0.5)


@pytest.fixture(scope="module")
def large():
    """The runway ends of every airline airport with a runway of 2,500 m."""
    listed = [(a.code, a.latitude, a.longitude, a.elevation_m) for a in known_airports() if a.iata]
    airports = pl.DataFrame(listed, ["airport", "north", "east", "level_m"], orient="row")
    ends = charted_ends().join(airports, "airport")
    near = ends["longitude"].to_numpy(), ends["latitude"].to_numpy()
    course, _, length = EARTH.inv(*near, *ends["far_longitude", "far_latitude"].to_numpy().T)
    away_m = EARTH.inv(*near, *ends["east", "north"].to_numpy().T)[2]
    ends = ends.with_columns(course_deg=course, length_m=length, away_m=away_m)
    return ends.filter(pl.col("length_m").max().over("airport") > 2500)


def test_every_large_airport_lies_at_its_runways(large):
    level_m, thresholds_m = pl.col("level_m").first(), pl.col("elevation_m")
    off_m = (level_m - level_m.clip(thresholds_m.min(), thresholds_m.max())).abs()
    airports = large.group_by("airport").agg(pl.col("away_m").min(), off_m=off_m)
    assert len(airports) > 1200
    away = airports.filter((pl.col("away_m") > 3000) | (pl.col("off_m") > 16))["airport"]
    assert set(away) <= {"ZSYT", "ORER"}  # their codes have passed to other airports


def test_every_large_airports_runways_are_distinct_and_point_as_they_are_numbered(large):
    painted_deg = 10 * pl.col("name").str.head(2).cast(int)
    astray_deg = ((pl.col("course_deg") - painted_deg + 180) % 360 - 180).abs()
    assert large.filter(astray_deg > 50, pl.col("north").abs() < 60).is_empty()
    assert large["length_m"].max() < 6000
    assert not large.select(pl.col("^.*itude$").round(4)).is_duplicated().any()


def test_known_faults_of_the_sources_are_mended():
    assert find_airport("EBBR").latitude == pytest.approx(50.9, abs=0.01)
    assert find_airport("SEQM").elevation_m == pytest.approx(2400, abs=20)
    dubai = runway_named("12R", find_airport("OMDB"))
    assert dubai.length_m + dubai.displaced_m == pytest.approx(4447, abs=10)


def test_a_strip_that_the_table_lacks_takes_the_letter_that_is_missing():
    dulles = find_airport("KIAD")
    flights = [
        landing(f"{letter}{k}", "01C", 180, aside=aside, airport=dulles, at=300 * k + aside)
        for letter, aside in (("L", -700), ("C", 0))
        for k in range(3)
    ]
    table, _ = flights_of(*flights, airport=dulles)
    assert table["runway"].to_list() == ["01" + name[0] for name in table["flight_id"]]


def test_tracks_overrule_a_runway_that_is_charted_beside_them():
    table, movements = flights_of(
        *(landing(f"A{k}", "16", aside=250, at=300 * k) for k in range(4))
    )
    assert table["runway"].to_list() == ["16"] * 4
    assert [r.name for r in movements.runways] == [r.name for r in runways_of(ZURICH)]
    assert [r.name for r in movements.runways if r.inferred] == ["16", "34"]


def test_a_source_that_puts_each_flight_elsewhere_invents_no_strip():
    asides = np.linspace(0, 450, 24)
    flights = (landing(f"A{k}", "28", aside=m, at=300 * k) for k, m in enumerate(asides))
    table, movements = flights_of(*flights)
    assert set(table["direction"]) == {"28"} and not any(r.inferred for r in movements.runways)
