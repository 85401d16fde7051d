"""The official indicators: on flights made for the purpose, and beside their definitions."""

from datetime import timedelta

import hand_made as made
import naive_indicators as naive
import numpy as np
import polars as pl
import pytest

import tmaflow
from tmaflow.airport import find_airport
from tmaflow.airport.local_time import time_zone
from tmaflow.units import FT, NM

MORNING_S = 8 * 3600  # 10:30 in Zurich


def slowed(reports, by_s):
    """Stretch the time before the last 5 minutes, so that the 40 NM take `by_s` longer."""
    left_s = (pl.col("timestamp").last() - pl.col("timestamp")).dt.total_milliseconds() / 1000
    early_s = (left_s - 300).clip(0, 400) / 400 * by_s
    return reports.with_columns(pl.col("timestamp") - pl.duration(milliseconds=early_s * 1000))


def stream(prefix, count, gate, at, late_s=0):
    """Arrivals 2 minutes apart, each of which takes a second longer than the last."""
    flight = made.arrival(prefix, gate, at=at, interval_s=12)
    return pl.concat(
        slowed(flight, late_s + k).with_columns(
            pl.col("timestamp") + timedelta(seconds=120 * k),
            flight_id=pl.lit(f"{prefix}{k}"),
            callsign=pl.lit(f"{prefix}{k}"),
            typecode=pl.lit("A320" if k % 3 else "B77W"),
        )
        for k in range(count)
    )


@pytest.fixture(scope="module")
def morning():
    parts = [
        stream("WWW", 41, 270, MORNING_S),
        stream("NNN", 21, 0, MORNING_S + 7200),
        stream("FEW", 19, 60, MORNING_S + 14_400),
        stream("NIT", 2, 270, 0),
        stream("HEL", 1, 270, MORNING_S + 20_000).with_columns(typecode=pl.lit("EC35")),
    ]
    return tmaflow.mine(pl.concat(parts), "LSZH")


def of(study, airline):
    return study.flights.filter(airline=airline)


def test_additional_time_is_over_the_fifth_percentile_of_its_own_sector(morning):
    for airline, count in (("WWW", 41), ("NNN", 21)):
        expected = np.arange(count) - 0.05 * (count - 1)
        assert of(morning, airline)["additional_s"].sort().to_numpy() == pytest.approx(
            expected, abs=1
        )
    for left_out in ("FEW", "NIT", "HEL"):
        own = of(morning, left_out)
        assert own["transit_s"].count() == len(own) > 0 == own["additional_s"].count()
    summary = morning.summary["asma"]
    assert summary["additional_s_mean"] == pytest.approx((41 * 18 + 21 * 9) / 62, abs=0.5)
    assert (summary["flights"], summary["eligible_flights"], summary["provisional"]) == (
        62,
        81,
        True,
    )
    assert summary["share_without_reference"] == pytest.approx(19 / 81, abs=1e-6)
    assert morning.measures.asma["flights"].sort().to_list() == [19, 21, 41]


def test_with_400_flights_a_reference_is_official_and_smaller_groups_get_a_provisional_one():
    days = [stream(f"WW{day}", 101, 270, MORNING_S + 86_400 * k) for k, day in enumerate("ABCD")]
    study = tmaflow.mine(pl.concat([*days, stream("NNN", 30, 0, MORNING_S + 20_000)]), "LSZH")
    asma = study.summary["asma"]
    assert (asma["flights"], asma["official_flights"], asma["provisional_flights"]) == (
        434,
        404,
        30,
    )
    assert asma["official_s_mean"] == pytest.approx(45, abs=1)
    assert asma["additional_s_mean"] == pytest.approx((404 * 45 + 30 * 13) / 434, abs=1)


def test_with_a_model_the_earlier_reference_stays(morning, tmp_path):
    morning.save(tmp_path / "then")
    later = pl.concat(
        [stream("WWW", 5, 270, MORNING_S, 100), stream("NEW", 25, 190, 2 * MORNING_S)]
    ).with_columns(pl.col("timestamp") + timedelta(days=1))
    study = tmaflow.mine(later, model=tmp_path / "then")
    assert of(study, "WWW")["additional_s"].mean() == pytest.approx(100, abs=3)
    assert of(study, "NEW")["additional_s"].count() == 0
    assert study.summary["asma"]["fixed_reference"]
    assert study.summary["asma"]["reference_end"] == morning.summary["asma"]["reference_end"]


def test_transit_is_from_40_nm_whatever_the_radius(morning):
    reports = stream("WWW", 3, 270, MORNING_S)
    expected = of(morning, "WWW")["transit_s"].sort().head(3).to_list()
    for radius in ("20nm", "45nm"):
        transits = tmaflow.mine(reports, "LSZH", radius=radius).flights["transit_s"].sort()
        assert transits.to_list() == pytest.approx(expected, abs=1)


def test_spacing_and_throughput(morning):
    followers = of(morning, "WWW").sort("runway_time")[1:]
    assert set(followers["spacing_s"]) == {120}
    assert followers["spacing_nm"].to_numpy() == pytest.approx(120 * made.SPEED_MS / NM, abs=0.05)
    pairs = morning.measures.spacing.filter(leader_wake="H", follower_wake="M")
    assert pairs.select("pairs", "spacing_s_median").rows() == [(14 + 7 + 6 + 1, 120)]
    assert len(morning.measures.spacing) == 3  # and none for the helicopter's one pair
    airport, runway = morning.measures.throughput.to_dicts()
    counts = morning.flights["runway_time"].dt.truncate("1h").value_counts()["count"]
    assert airport == runway | {"runway": None} and runway["arrivals"] == 84
    assert runway["peak_arrivals_per_hour"] == pytest.approx(np.percentile(counts, 95), abs=0.05)
    assert runway["peak_departures_per_hour"] is None


def test_a_flight_seen_only_on_final_takes_its_turn_on_the_runway():
    reports = stream("WWW", 7, 270, MORNING_S)
    late = pl.col("timestamp").rank(descending=True).over("flight_id") <= 12
    study = tmaflow.mine(reports.filter((pl.col("flight_id") != "WWW3") | late), "LSZH")
    assert study.flight("WWW4").flights["spacing_s"].to_list() == [120]
    assert study.measures.throughput["arrivals"].to_list() == [7, 7]


def profiled(name, legs, departure=False, at=0):
    """A straight flight. Its legs, from the runway outwards, are seconds and feet gained."""
    climb = np.concatenate([[feet / seconds] * seconds for seconds, feet in legs])
    seconds = np.arange(0, len(climb), 4)
    height_m = np.append(0, climb.cumsum())[seconds] * FT
    xy = np.outer(1000 + made.SPEED_MS * seconds, made.towards(140 if departure else 320, 1))
    time_s = made.START_S + at + (seconds if departure else -seconds)
    return made.as_reports(name, xy, height_m, time_s).sort("timestamp")


UP = [(300, 4500)]  # to 5,917 ft, as Zurich is at 1,417 ft
TOP = [(1000, 25_000), (3200, 0)]
PROFILES = {  # legs; then the level time from the top, and in the low part
    "smooth": ([*UP, *TOP], 0, 0),
    "under the floor": ([(100, 1500), (100, 0), (200, 3000), *TOP], 0, 0),
    "low": ([*UP, (100, 0), *TOP], 100, 100),
    "shallow": ([*UP, (120, 560), *TOP], 120, 120),
    "not shallow enough": ([*UP, (120, 660), *TOP], 0, 0),
    "high": ([*UP, (300, 6000), (400, 0), *TOP], 400, 0),
    "short step at the top": ([*UP, (1000, 25_000), (200, 0), (100, 2000), (3000, 0)], 200, 0),
    "long step at the top": ([*UP, (1000, 25_000), (400, 0), (100, 2000), (3000, 0)], 0, 0),
    "steps in the cruise": (
        [*UP, (1000, 25_000), (400, 0), (50, 1000), (120, 0), (50, 1000), (3000, 0)],
        0,
        0,
    ),
    "short flight": ([*UP, (400, 10_000), (200, 0), (300, -8000)], 0, 0),
    "top not seen": ([*UP, (100, 0), (600, 10_000)], None, 100),
    "FL075 not seen": ([*UP, (600, 0)], None, None),
}


@pytest.fixture(scope="module")
def profiles():
    flights = [profiled(n, legs, at=600 * k) for k, (n, (legs, *_)) in enumerate(PROFILES.items())]
    for k, feet in enumerate((2500, 8500, 10_000)):
        flights.append(profiled(f"DEP{k}", [(feet // 25, feet), (100, 0), *TOP], True, 600 * k))
    return tmaflow.mine(pl.concat(flights), "LSZH")


@pytest.mark.parametrize("name", PROFILES)
def test_level_flight_in_descent(profiles, name):
    flight = profiles.flights.row(by_predicate=pl.col("flight_id") == name, named=True)
    expected = PROFILES[name][1:]
    assert (flight["level_from_top_s"], flight["level_low_s"]) == pytest.approx(expected, abs=14)
    flags = tuple(None if level_s is None else level_s == 0 for level_s in expected)
    assert (flight["continuous"], flight["continuous_low"]) == flags


def test_a_climb_has_its_own_floor_and_low_part_and_no_additional_time(profiles):
    climbs = of(profiles, "DEP").select("continuous", "continuous_low", "transit_s", "additional_s")
    assert climbs.rows() == [
        (True, True, None, None),
        (False, False, None, None),
        (False, True, None, None),
    ]
    rates = profiles.measures.indicators.filter(by="airline", name="DEP").row(0, named=True)
    assert (rates["continuous_share"], rates["continuous_low_share"]) == (0.333333, 0.666667)
    assert rates["level_from_top_s_mean"] == pytest.approx(200 / 3, abs=8)


def test_a_rate_is_not_taken_from_the_few_flights_that_show_their_top():
    names = "short flight", "top not seen", "FL075 not seen"
    flights = (profiled(name, PROFILES[name][0], at=600 * k) for k, name in enumerate(names))
    rates = tmaflow.mine(pl.concat(flights), "LSZH").summary["indicators"]["arrival"]
    assert (rates["top_flights"], rates["continuous_share"]) == (1, None)
    assert (rates["low_flights"], rates["continuous_low_share"]) == (2, 0.5)


def test_zones_are_those_of_the_nearest_airport_or_of_the_sea():
    places = "KSFO", "VIDP", "47.6,8.9", "46,-20"
    zones = "America/Los_Angeles", "Asia/Kolkata", "Europe/Zurich", "Etc/GMT+1"
    assert tuple(time_zone(find_airport(place)) for place in places) == zones


@pytest.mark.parametrize(
    ("code", "days", "first_start", "hour", "night"),
    [
        ("VIDP", 1, "2024-03-31T06:00:00+05:30", 6, True),
        ("KSFO", 9, "2024-03-30T00:00:00-07:00", 17, False),
        ("OLBA", 9, "2024-03-31T01:00:00+03:00", 3, True),  # Beirut had no midnight that day
    ],
)
def test_hours_days_and_nights_are_local(code, days, first_start, hour, night):
    airport = find_airport(code)
    flights = [made.arrival(f"A{k}", at=86_400 * k, airport=airport) for k in range(days)]
    study = tmaflow.mine(pl.concat(flights), code)
    use = study.measures.runway_use
    assert use["local_start"][0] == first_start and use["flights"].sum() == days
    assert use["start"][0] == use["local_start"].str.to_datetime(time_zone="UTC")[0]
    assert study.measures.hours.group_by("hour").agg(pl.sum("flights")).rows() == [(hour, days)]
    assert study.summary["indicators"]["arrival"]["night_flights"] == (days if night else None)
    assert study.measures.days == days


@pytest.mark.parametrize(
    ("name", "code", "zone"),
    [
        ("hong_kong", "VHHH", "Asia/Hong_Kong"),
        ("san_francisco", "KSFO", "America/Los_Angeles"),
    ],
)
def test_real_traffic_gives_what_the_definitions_give(real_data, name, code, zone):
    reports = pl.read_parquet(real_data / f"tracks/{name}.parquet")
    # A few days. benchmarks/indicators.py does the same on all of them.
    first = pl.col("timestamp").min().over("flight_id")
    reports = reports.filter(first.dt.day().is_in([1, 2, 30]))
    for figure in naive.compared(tmaflow.mine(reports, code), reports, zone):
        assert figure.ours == pytest.approx(figure.plain, rel=0.02, abs=figure.slack), figure
        assert figure.agreeing >= 0.95, figure
