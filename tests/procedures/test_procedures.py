"""Charts, and flights whose place on them is known by construction."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hand_made import ZURICH, flight, flights_of, on_line, runway_named
from polars.testing import assert_frame_equal

from tmaflow.airport import find_airport
from tmaflow.errors import InputError
from tmaflow.procedures.chart import read_procedures
from tmaflow.procedures.matching import Keeping, match_procedures
from tmaflow.procedures.tables import procedure_tables
from tmaflow.sources.options import ReadOptions
from tmaflow.units import FT, NM

RUNWAY_28, RUNWAY_14 = runway_named("28"), runway_named("14")


def out(along_km, right_km=0):
    return on_line(RUNWAY_28, along_km * 1e3, right_km * 1e3)


def back(along_km, right_km=0):
    return on_line(RUNWAY_14, -along_km * 1e3, right_km * 1e3)


LINES = {
    ("WEST", "LEFT", "departure", "28"): [out(8), out(30), out(90, -30)],
    ("WEST", "RIGHT", "departure", "28"): [out(8), out(30), out(90, 30)],
    ("HOOK", None, "departure", "28"): [out(8), out(-30, -15), out(-90, -15)],
    ("IDLE", None, "departure", "10"): [out(-10), out(-90)],
    ("NORTH", None, "arrival", None): [back(90, 30), back(50, 20), back(30, 10)],
}
DEPARTURES = {
    "SWR1": [out(30), out(90, -30)],
    "SWR2": [out(30), out(90, 30)],
    "SWR3": [out(12), out(20, 4), out(90, 12)],  # turns away under the ceiling
    "DLH4": [out(30), out(90, 0)],  # is sent direct, between the transitions
    "DLH5": [out(12), out(12, -10), out(-30, -15), out(-90, -15)],  # swings wide
    "DLH6": [out(12), out(12, 90)],  # begins as WEST does, but is bound elsewhere
}
ARRIVALS = {
    "EDW7": [back(90, 30), back(50, 20), back(30, 10), back(15)],
    "EDW8": [back(90, 30), back(50, 20), back(45, -10), back(15)],
    "EDW9": [back(90, -40), back(15)],
}


def chart_table(lines=LINES):
    rows = [
        (*key, f"P{k}", *map(float, ZURICH.to_degrees(*point)))
        for key, points in lines.items()
        for k, point in enumerate(points)
    ]
    names = "procedure", "transition", "movement", "runway", "waypoint", "latitude", "longitude"
    return pl.DataFrame(rows, names, orient="row")


def read(source, airport=ZURICH):
    return read_procedures(source, airport, 40 * NM, ReadOptions())


@pytest.fixture(scope="module")
def movements():
    def climb(flown, _):
        return np.clip((flown - 1500) * 0.1, 0, 7000)

    def descent(_, to_go):
        return 0.0524 * np.maximum(to_go - 650, 0)

    ways = {name: ([out(0), *way], climb) for name, way in DEPARTURES.items()}
    ways |= {name: ([*way, back(-1)], descent) for name, way in ARRIVALS.items()}
    return flights_of(*(flight(n, *way, at=600 * k) for k, (n, way) in enumerate(ways.items())))[1]


def matched(movements, chart=None, **keeping):
    chart = read(chart_table()) if chart is None else chart
    return movements.table.hstack(match_procedures(movements, chart, Keeping(**keeping)))


def by_flight(table, *columns):
    return {
        name: rest[0] for name, rest in table["callsign", *columns].rows_by_key("callsign").items()
    }


def test_each_flight_gets_what_it_flew(movements):
    found = by_flight(
        matched(movements), "procedure", "transition", "left_procedure_early", "kept_track"
    )
    assert found == {
        "SWR1": ("WEST", "LEFT", False, True),
        "SWR2": ("WEST", "RIGHT", False, True),
        "SWR3": ("WEST", None, True, False),
        "DLH4": ("WEST", None, True, True),
        "DLH5": ("HOOK", None, False, None),  # above the ceiling by the first leg that is drawn
        "DLH6": (None, None, None, None),
        "EDW7": ("NORTH", None, False, None),
        "EDW8": ("NORTH", None, True, None),
        "EDW9": (None, None, None, None),
    }


def test_where_a_flight_left_its_procedure(movements):
    left = by_flight(matched(movements), "left_procedure_nm", "left_procedure_ft")
    assert left["SWR1"] == (None, None)
    assert left["EDW8"][0] == pytest.approx(np.hypot(*back(50, 20)) / NM, abs=1.5)
    assert left["EDW7"][0] == pytest.approx(np.hypot(*back(30, 10)) / NM, abs=1.5)
    assert left["SWR3"][0] == pytest.approx(np.hypot(*out(12)) / NM, abs=1.5)
    assert left["SWR3"][1] == pytest.approx((ZURICH.elevation_m + 1050) / FT, abs=900)


@pytest.mark.parametrize("limit", [{"tolerance_m": 5000}, {"ceiling_m": 1000}])
def test_the_limits_of_track_keeping_can_be_set(movements, limit):
    assert by_flight(matched(movements, **limit), "kept_track")["SWR3"] == (True,)


def test_a_flight_that_was_not_seen_up_to_the_ceiling_is_not_judged(movements):
    low = movements.tracks.only(movements.tracks.state[:, 2] < ZURICH.elevation_m + 1800)
    kept = by_flight(matched(replace(movements, tracks=low)), "kept_track")
    assert (kept["SWR1"], kept["SWR3"]) == ((None,), (False,))
    assert matched(replace(movements, has_altitudes=False))["kept_track"].count() == 0


def test_to_cross_a_distant_sid_at_a_waypoint_is_not_to_fly_it(movements):
    across = read(chart_table({("ACROSS", None, "departure", "28"): [out(60), out(58, 16)]}))
    assert matched(movements, across)["procedure"].count() == 0


def test_only_the_flight_plan_tells_twin_procedures_apart(movements):
    way = LINES["WEST", "LEFT", "departure", "28"]
    twins = read(chart_table({(name, None, "departure", "28"): way for name in ("ONE", "TWO")}))
    assert matched(movements, twins)["procedure"].count() == 0
    filed = replace(movements, table=movements.table.with_columns(sid=pl.lit("TWO3A")))
    assert by_flight(matched(filed, twins), "procedure")["SWR1"] == ("TWO",)


def test_the_tables_count_the_rows(movements):
    sid = pl.col("callsign").replace_strict(
        {"SWR1": "WEST2", "DLH5": "WEST2", "DLH6": "OTHER1"}, default=None
    )
    flights = matched(movements).with_columns(
        sid=sid, status=pl.lit("in_flow"), airline=pl.col("callsign").str.head(3)
    )
    flights = flights.with_columns(flow=pl.when(callsign="EDW9").then("callsign"))
    tables = procedure_tables(flights, read(chart_table()), "UTC")
    assert tables["procedures"]["procedure", "flights", "judged", "kept", "left_early"].rows() == [
        ("NORTH", 2, 0, 0, 1),
        ("WEST", 4, 4, 3, 2),
        ("HOOK", 1, 0, 0, 0),
        ("IDLE", 0, 0, 0, 0),
    ]
    assert tables["track_keeping"].filter(procedure="WEST")["name", "judged", "kept"].rows() == [
        *[("DLH", 1, 1), ("SWR", 3, 2), (None, 4, 3), ("00", 3, 2), ("01", 1, 1)]
    ]
    assert tables["flow_procedures"].rows() == [("EDW9", "arrival", 1, None, 1.0)]
    assert tables["filed_procedures"]["filed", "flown", "as_filed"].rows() == [
        *[("OTHER1", None, None), ("WEST2", "HOOK", False), ("WEST2", "WEST", True)]
    ]
    assert list(procedure_tables(flights.drop("procedure"), None, "UTC")) == ["filed_procedures"]


def as_geojson(table):
    keys = ["procedure", "transition", "movement", "runway"]
    features = [
        {
            "type": "Feature",
            "properties": dict(zip(keys, key, strict=True)),
            "geometry": {"type": "LineString", "coordinates": own["longitude", "latitude"].rows()},
        }
        for key, own in table.group_by(keys, maintain_order=True)
    ]
    return {"type": "FeatureCollection", "features": features}


def test_every_form_of_a_chart_reads_alike(tmp_path):
    table = chart_table()
    table.write_csv(tmp_path / "chart.csv")
    (tmp_path / "chart.json").write_text(json.dumps(as_geojson(table)))
    common, *others = LINES
    in_parts = {
        ("WEST", None, "departure", "28"): LINES[common][:2],
        ("WEST", "LEFT", "departure", None): LINES[common][1:],
        ("WEST", "RIGHT", "departure", None): LINES[others[0]][1:],
    } | {key: LINES[key] for key in others[1:]}
    forms = [tmp_path / "chart.csv", tmp_path / "chart.json", as_geojson(table)]
    for form in [*forms, table.drop("movement"), chart_table(in_parts)]:
        assert_frame_equal(read(form).drop("waypoint"), read(table).drop("waypoint"))


@pytest.mark.parametrize(
    ("written", "meant"),
    [("1", ["01"]), ("RW28B", ["28"]), ("28L/R", ["28L", "28R"]), ("1L, RW10R", ["01L", "10R"])],
)
def test_runways_as_charts_write_them(written, meant):
    chart = {"procedure": "A", "runway": written, "lat": [37.7, 37.9], "lon": -122.3}
    assert (
        read(pl.DataFrame(chart), find_airport("KSFO"))["runway"].unique().sort().to_list() == meant
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"latitude": pl.col("latitude") - 9}, "no procedure within 74 km of LSZH"),
        ({"runway": pl.lit("05")}, "for runway 05, and LSZH has 10, 14"),
        ({"airport": pl.lit("LFSB")}, "chart of LFSB, not of LSZH"),
        (
            {"latitude": pl.when(pl.col("waypoint") != "P1").then("latitude")},
            "P1 of WEST has no po",
        ),
        ({"procedure": pl.when(waypoint="P0").then("procedure")}, "have no `procedure`"),
        ({"movement": pl.lit("up")}, "movement of WEST is 'UP'"),
        ({"runway": pl.lit("north")}, "runway of WEST is 'NORTH'"),
    ],
)
def test_a_bad_chart_is_refused_by_name(tmp_path, change, message):
    chart_table().with_columns(**change).write_csv(tmp_path / "bad.csv")
    with pytest.raises(InputError, match=rf"bad\.csv: .*{message}"):
        read(tmp_path / "bad.csv")
