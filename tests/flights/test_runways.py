"""Each movement's airport, runway and time, from clean recordings and from worse ones."""

import numpy as np
import polars as pl
import pytest
from hand_made import (
    START_S,
    UNCHARTED,
    ZURICH,
    arrival,
    end_s,
    flight,
    flights_of,
    landing,
    on_line,
    runway_named,
    stream,
    take_off,
    taxiing,
    together,
    towards,
)

import tmaflow
from tmaflow.airport import find_airport
from tmaflow.units import FT, NM

FRANCISCO, DENVER = find_airport("KSFO"), find_airport("KDEN")


def runways(*tables, **more):
    return dict(flights_of(*tables, **more)[0]["flight_id", "runway"].rows())


def above(reports, height_ft, airport=ZURICH):
    return reports.filter(pl.col("altitude") > airport.elevation_m / FT + height_ft)


@pytest.mark.parametrize("interval_s", [1, 4, 60])
def test_a_runway_used_once_has_its_painted_name(interval_s):
    how = {"airport": FRANCISCO, "interval_s": interval_s}
    flights = [landing(name, name, 100, **how) for name in ("28L", "28R", "19L")]
    flights += [take_off(name, name, 30, **how) for name in ("01L", "01R", "10R")]
    assert runways(*flights, airport=FRANCISCO) == {
        f["flight_id"][0]: f["flight_id"][0] for f in flights
    }


@pytest.mark.parametrize("interval_s", [1, 60])
def test_runway_times(interval_s):
    down, up = (make(name, "16", interval_s=1) for make, name in ((landing, "A"), (take_off, "D")))
    x, y = ZURICH.to_plane(down["latitude"].to_numpy(), down["longitude"].to_numpy())
    end = runway_named("16")
    crossed_s = START_S + np.hypot(x - end.x_m, y - end.y_m).argmin()
    table, _ = flights_of(down.gather_every(interval_s), up.gather_every(interval_s))
    times = {name: time.timestamp() for name, time in table["flight_id", "runway_time"].rows()}
    assert times == pytest.approx({"A": crossed_s, "D": START_S + 1500 / 90}, abs=3)


def test_coverage_that_ends_at_2000_ft_still_tells_close_directions_apart():
    flights = [above(landing(name, name, 330), 2000) for name in ("14", "16")]
    assert runways(*flights) == {"14": "14", "16": "16"}


def test_where_the_letter_cannot_be_told_only_the_direction_is():
    far = above(landing("far", "28R", 100, airport=FRANCISCO), 2500, FRANCISCO)
    between = landing("between", "28L", 100, aside=115, airport=FRANCISCO, at=900)
    assert runways(far, between, airport=FRANCISCO) == {"far": "28", "between": "28"}


def test_an_arrival_lost_before_its_final_takes_the_runway_of_those_that_flew_the_same_way():
    flights = [landing(f"A{k}", "14", 60, final_m=6e3, at=300 * k) for k in range(5)]
    lost = above(landing("lost", "14", 60, final_m=6e3, at=700), 2000)
    assert runways(lost) == {"lost": None}
    assert runways(*flights, lost)["lost"] == "14"


def test_a_departure_first_seen_after_its_turn_gets_no_false_runway():
    turned = [above(take_off(f"D{k}", "28", 170, turn_m=4e3, at=300 * k), 1500) for k in range(6)]
    table, movements = flights_of(*turned)
    assert table["movement", "runway"].rows() == [("departure", None)] * 6
    assert not any(runway.inferred for runway in movements.runways)
    seen = [take_off(f"S{k}", "28", 170, turn_m=4e3, at=150 + 300 * k) for k in range(6)]
    assert set(runways(*turned, *seen).values()) == {"28"}


def test_a_stale_track_on_the_roll_does_not_name_the_runway():
    reports = take_off("D", "16", velocities=True)
    stale = pl.when(pl.int_range(pl.len()) < 6).then(137.0).otherwise("track")
    assert runways(reports.with_columns(track=stale)) == {"D": "16"}


def test_the_ground_after_a_gap_over_the_final_tells_the_airport():
    whole = landing("A", "14")
    seen, ground = above(whole, 6000), taxiing("A", end_s(whole) + 120, 200)
    assert flights_of(seen)[0]["movement"].to_list() == ["other"]
    assert flights_of(seen, ground)[0]["movement"].to_list() == ["arrival"]


def test_a_flight_plan_tells_the_airport_where_the_track_hardly_does():
    level = above(landing("A", "14", 60, final_m=6e3), 2000).with_columns(
        pl.col("altitude").clip(None, 3450)
    )
    movements = [
        flights_of(level.with_columns(destination=pl.lit(code)))[0]["movement"][0]
        for code in ("ZRH", "EGLL")
    ]
    assert movements == ["arrival", "other"]


@pytest.mark.parametrize("offset_ft", [-700, 1300])
def test_the_days_pressure_is_read_and_heights_are_corrected(offset_ft):
    day = pl.concat([*(landing(f"A{k}", "14", at=300 * k) for k in range(3)), take_off("D", "28")])
    next_day = day.with_columns(
        pl.col("timestamp") + pl.duration(days=1), pl.col("flight_id") + "'"
    )
    table, movements = flights_of(day.with_columns(pl.col("altitude") + offset_ft), next_day)
    assert table["runway"].sort().to_list() == ["14"] * 6 + ["28"] * 2
    assert table["pressure_correction_ft"].to_list() == pytest.approx(
        [-offset_ft] * 4 + [0] * 4, abs=20
    )
    first, second = np.split(movements.tracks.state[:, 2], 2)
    assert abs(first - second).max() < 3


def test_zero_on_the_ground_at_a_high_airport():
    flights = pl.concat(
        [landing("A", "35L", 150, airport=DENVER), take_off("D", "08", 70, airport=DENVER)]
    )
    lowest = pl.col("altitude").min().over("flight_id")
    zeroed = flights.with_columns(
        altitude=pl.when(pl.col("altitude") > lowest + 1).then("altitude").otherwise(0)
    )
    table, movements = flights_of(zeroed, airport=DENVER)
    assert dict(table["flight_id", "runway"].rows()) == {"A": "35L", "D": "08"}
    assert movements.tracks.state[:, 2].min() > 1600


def test_an_arrival_runs_from_its_first_entry_at_any_height():
    end = runway_named("34")
    corners = [towards(0, 120e3), towards(170, 110e3), on_line(end, -30e3), on_line(end, 1000)]
    high = flight("A", corners, lambda _, to_go: np.minimum(0.0524 * to_go, 11_000))
    _, movements = flights_of(high)
    x, y, z = movements.tracks.state[0, :3]
    assert y > 70e3 and np.hypot(x, y) == pytest.approx(40 * NM, abs=2) and z > 11_000


def test_a_file_of_runways_replaces_the_built_in_ones():
    end = runway_named("14")
    latitude, longitude = ZURICH.to_degrees(
        *np.array([[end.x_m, end.far_x_m], [end.y_m, end.far_y_m]])
    )
    own = {"le_ident": "13X", "he_ident": "31X"}
    for k, side in enumerate(("le", "he")):
        own |= {f"{side}_latitude_deg": latitude[k], f"{side}_longitude_deg": longitude[k]}
    study = tmaflow.mine(landing("A", "14"), runways=pl.DataFrame([own]))
    assert study.flights["runway"].to_list() == ["13X"]
    assert [runway.name for runway in study.movements.runways] == ["13X", "31X"]


def test_a_strip_that_no_chart_has_is_inferred_and_takes_no_charted_letter():
    new = [
        landing(f"N{k}", "28L", 100, aside=-400, airport=FRANCISCO, at=300 * k) for k in range(4)
    ]
    table, movements = flights_of(
        *new, landing("old", "28L", 100, airport=FRANCISCO, at=99), airport=FRANCISCO
    )
    assert sorted(table["runway"]) == ["28"] * 4 + ["28L"]
    found = {runway.name: runway for runway in movements.runways if runway.inferred}
    assert list(found) == ["10", "28"]
    wanted = on_line(runway_named("28L", FRANCISCO), 0, -400)
    miss = [found["28"].x_m, found["28"].y_m] - wanted
    assert np.hypot(*miss) < 360 and abs(miss @ towards(found["28"].course_deg + 90, 1)) < 10


@pytest.mark.parametrize("noise", [15, 60, 150])
def test_close_parallels_get_the_right_letter_or_none(noise):
    how = {"noise": noise, "airport": UNCHARTED}
    left, right = (
        stream(arrival, "L", 25, 60, aside=-100, **how),
        stream(arrival, "R", 25, 60, aside=100, at=77, **how),
    )
    named = {
        name: runway for name, runway in runways(left, right, airport=UNCHARTED).items() if runway
    }
    assert len(named) >= 45
    assert all(runway in ("15", "15" + name[0]) for name, runway in named.items())
    assert noise > 15 or min(map(len, named.values())) == 3


def circuits(name, lowest_m, laps=2, at=0):
    """From runway 28 and back to it, with a low point over it after each lap but the last."""
    end = runway_named("28")
    lap = [
        on_line(end, *place) for place in [(7e3, 0), (7e3, -6e3), (-9e3, -6e3), (-9e3, 0), (800, 0)]
    ]

    def heights(flown, to_go):
        length = flown[-1] / laps
        since = (flown + length / 2) % length - length / 2
        floor = np.where((flown < length / 2) | (to_go < length / 2), 0, lowest_m)
        return np.clip(np.maximum(-0.0524 * (since + 500), 0.1 * (since - 500)), floor, 450)

    return flight(name, [on_line(end, 800), *lap * laps], heights, at=at)


def test_circuits_touch_and_goes_and_low_approaches_are_listed_as_such(tmp_path):
    end = runway_named("14")
    corners = [on_line(end, -90e3), on_line(end, 90e3)]
    low = flight("low", corners, lambda flown, _: 60 + 0.0524 * abs(flown - 89.2e3))
    study = tmaflow.mine(together(circuits("touching", 0), circuits("flying by", 60, at=4000), low))
    assert set(study.flights["movement"]) == {"other"}
    listed = study.flights.select(
        "flight_id", "runway", "reason", "touch_and_goes", "low_approaches"
    )
    assert sorted(listed.rows()) == [
        ("flying by", "28", "circuit that stays near the airport", 0, 1),
        ("low", "14", "low approach, without a landing", 0, 1),
        ("touching", "28", "circuit that stays near the airport", 1, 0),
    ]
    study.save(tmp_path)
    assert sorted(pl.read_csv(tmp_path / "events.csv")["event"]) == [
        "low_approach",
        "low_approach",
        "touch_and_go",
    ]


def test_a_dip_to_the_runway_with_no_roll_is_no_touch_and_go():
    end = runway_named("14")
    corners = [on_line(end, -90e3), on_line(end, 90e3)]
    reports = flight("A", corners, lambda flown, _: 0.0524 * abs(flown - 90e3), interval_s=20)
    assert flights_of(reports)[0]["low_approaches", "touch_and_goes"].row(0) == (1, 0)


def test_the_airport_chosen_is_one_that_the_flights_use():
    # Each is first seen over Palo Alto, and lost nearer to San Carlos than to its runway.
    flights = [
        landing(f"A{k}", "28L", 120, final_m=40e3, airport=FRANCISCO, at=300 * k) for k in range(3)
    ]
    seen = pl.concat(flights).filter(pl.col("altitude").is_between(2000, 3900))
    study = tmaflow.mine(seen)
    assert (study.airport.code, study.flights["direction"].to_list()) == ("KSFO", ["28"] * 3)


@pytest.mark.parametrize(
    ("reports", "cause"),
    [
        (landing("A", "14").tail(7), "seen too briefly"),
        (
            flight("A", [towards(90, 4e3), towards(90, 30e3)], lambda flown, _: 0 * flown + 900),
            "No flight lands",
        ),
        (landing("A", "29", airport=find_airport("LSMD")), r"use LSMD \(1\)"),
    ],
)
def test_a_refusal_names_its_cause(reports, cause):
    with pytest.raises(tmaflow.InputError, match=cause):
        tmaflow.mine(reports, "LSZH")


def test_a_real_week_in_which_every_runway_is_used(real_data):
    reports = pl.read_parquet(real_data / "tracks" / "san_francisco.parquet")
    table, movements = flights_of(
        reports.filter(pl.col("timestamp").dt.day().is_between(19, 25)), airport=FRANCISCO
    )
    labels = pl.read_csv(real_data / "tracks" / "san_francisco.labels.csv", infer_schema=False)
    both = labels.drop_nulls("runway").join(table.drop_nulls("runway"), "flight_id")
    assert len(both) > 2700 and (both["runway"] == both["runway_right"]).mean() > 0.99
    assert not any(runway.inferred for runway in movements.runways)


def test_a_real_field_of_light_aircraft(real_data):
    reports = pl.read_parquet(real_data / "tracks" / "butler.parquet")
    table, movements = flights_of(reports, airport=find_airport("KBTP"))
    assert set(table["runway"].drop_nulls()) == {"08", "26"}
    assert len(movements) > 400 and table["touch_and_goes"].sum() > 200
