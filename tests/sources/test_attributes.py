import datetime as dt
import logging
from collections import Counter

import polars as pl
import pytest
from recordings import arrivals

import tmaflow
from tmaflow.sources.attributes import apply_attributes, apply_labels, read_attributes, read_labels
from tmaflow.sources.landmarks import read_runways, read_waypoints
from tmaflow.sources.options import ReadOptions

FLIGHTS = pl.DataFrame(
    {
        "flight_id": ["007", "b", "c", "d"],
        "callsign": ["CPA123", "CPA123", "CPA123", None],
        "start": [dt.datetime(2024, 3, day, 23, 50, tzinfo=dt.UTC) for day in (15, 16, 20, 15)],
        "typecode": ["ZZZZ", "A333", "A359", None],
    }
)


def applied(tmp_path, text, table=FLIGHTS, time="start", tally=None):
    (tmp_path / "attributes.csv").write_text(text)
    return apply_attributes(table, read_attributes(tmp_path / "attributes.csv"), time, tally)


def test_rows_match_by_flight_id_and_say_how_many(tmp_path, caplog):
    text = "Plans\n\nFlight ID;Aircraft type;ADES;WTC\n007;b77w;EGLL;Heavy\nb;NA;NAN;\nx;A320;;\n"
    with caplog.at_level(logging.INFO, "tmaflow"):
        flights = applied(tmp_path, text, tally=Counter())
    assert flights["typecode"].to_list() == ["B77W", "A333", "A359", None]
    assert flights["destination"].to_list() == ["EGLL", "NAN", None, None]
    assert flights["wake"][0] == "H"
    assert "2 of 3 rows of attributes matched" in caplog.text


@pytest.mark.parametrize("callsign", ["CPA123", "CX123", "cx 0123"])
@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("time", ["2024-03-16T00:10Z", "2024-03-16T23:30Z"]),
        ("date", ["15/03/2024", "16/03/2024"]),
        ("date,std", ["2024-03-15,23:30", "2024-03-16,23:30"]),
    ],
)
def test_a_daily_call_sign_matches_its_own_day(tmp_path, callsign, header, times):
    text = f"flight,{header},dest\n{callsign},{times[0]},LHR\n{callsign},{times[1]},SYD\n"
    flights = applied(tmp_path, text)
    assert flights["destination"].to_list() == ["LHR", "SYD", None, None]
    assert flights["callsign"].equals(FLIGHTS["callsign"])


def test_reports_match_alike_in_any_batches(tmp_path):
    reports, text = arrivals().reverse(), "callsign,origin\nTST1,LSZH\nTST3,LFPG\n"
    whole = applied(tmp_path, text, reports, "timestamp")
    assert whole.drop("origin").equals(reports.drop("origin"))
    assert set(whole.select("callsign", "origin").rows()) == {
        ("TST1", "LSZH"),
        ("TST2", None),
        ("TST3", "LFPG"),
    }
    batches = [reports[:0], *reports.iter_slices(50)]
    assert pl.concat(applied(tmp_path, text, part, "timestamp") for part in batches).equals(whole)


def test_labels_fall_back_on_call_signs_where_ids_are_unknown():
    labels = FLIGHTS.select(
        "callsign", "start", flight_id=pl.Series(["x", "y", "z", "d"]), label=pl.row_index()
    )
    assert apply_labels(FLIGHTS, read_labels(labels))["label"].to_list() == ["0", "1", "2", "3"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("callsign,dest\nA1,LHR\nA1,SYD\n", "disagree"),
        ("type,dest\nA320,LHR\n", "no column of flight_id or callsign"),
        ("callsign,time\nA1,2024-03-15\n", "no column of typecode"),
        ("callsign,dest\n", "no rows"),
        ("callsign,date,dest\nA1,03/04/2024,LHR\n", "--date-order"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, words):
    with pytest.raises(tmaflow.InputError, match=f"attributes.csv: .*{words}"):
        applied(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        '"id","ident","name","latitude_deg","longitude_deg"\n1,"ARKEL","Ark",-47.5,8.25\n2,"X",,,\n',
        "Points\nName;Lat;Lon\narkel;47,5 S;8,25\n",
    ],
)
def test_waypoints(tmp_path, text):
    (tmp_path / "points").write_text(text)
    assert read_waypoints(tmp_path / "points", ReadOptions()).rows() == [("ARKEL", -47.5, 8.25)]


def test_runways_give_a_row_for_each_end_that_is_open_and_placed(tmp_path):
    ends = (f"{e}_ident,{e}_latitude_deg,{e}_longitude_deg" for e in ("le", "he"))
    rows = "0,H1,,,,,\n" * 99 + "1,09,5,5,27,5,6\n0,7,1.5,2,25,3,4\n"
    (tmp_path / "runways").write_text(f"closed,{','.join(ends)}\n{rows}")
    runways = read_runways(tmp_path / "runways", ReadOptions())
    assert runways.select(
        "name", "latitude", "longitude", "far_latitude", "far_longitude"
    ).rows() == [
        ("07", 1.5, 2, 3, 4),
        ("25", 3, 4, 1.5, 2),
    ]


def test_swapped_waypoints_are_refused():
    with pytest.raises(tmaflow.InputError, match="not a latitude"):
        read_waypoints(pl.DataFrame({"name": "A", "lat": 114.0, "lon": 22.0}), ReadOptions())


def test_waypoints_without_a_position_are_counted(tmp_path, caplog):
    (tmp_path / "points").write_text("name,lat,lon\nARKEL,47.5,8.25\nTOLVA,,8\n,,\n")
    with caplog.at_level(logging.INFO, "tmaflow"):
        assert len(read_waypoints(tmp_path / "points", ReadOptions())) == 1
    assert "1 waypoints skipped" in caplog.text


def test_a_label_pasted_from_a_web_page_is_the_same_label():
    table = pl.DataFrame({"flight_id": ["a", "b"], "label": ["07 TOLVA", "07\xa0TOLVA"]})
    assert set(read_labels(table)["label"]) == {"07 TOLVA"}


def test_the_columns_named_for_the_reports_do_not_apply_to_attributes():
    table = pl.DataFrame({"callsign": ["CPA123"], "name": ["Cathay"], "type": ["A359"]})
    options = ReadOptions(columns={"callsign": "name", "typecode": ""})
    assert read_attributes(table, options).select("callsign", "typecode").row(0) == (
        "CPA123",
        "A359",
    )


def test_call_signs_that_no_flight_number_can_match_are_pointed_out(caplog):
    flights = pl.DataFrame({"flight_id": ["a", "b"], "callsign": ["AFR12AB", "AFR34"]})
    flights = flights.with_columns(timestamp=pl.datetime(2024, 3, 15, time_zone="UTC"))
    for numbers, said in (["AF1680", "AF34"], True), (["AFR12AB", "AF34"], False):
        caplog.clear()
        with caplog.at_level("INFO", "tmaflow"):
            known = read_attributes(pl.DataFrame({"flight": numbers, "type": "A320"}))
            apply_attributes(flights, known, tally=Counter())
        assert ("1 of the traffic's 2 call signs" in caplog.text) == said
