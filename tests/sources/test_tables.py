"""Each way of saving a table gives the clean table's reports, or a message that names the cause."""

import datetime as dt
import json

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from recordings import NOON, arrivals, filled, read_bytes

import tmaflow
from tmaflow.reports import SCHEMA, complete

CLEAN = arrivals()
TABLE = filled(CLEAN)
CSV = TABLE.write_csv(datetime_format="%FT%TZ")
HEADER, BODY = CSV.split("\n", 1)
TIME = pl.col("timestamp")


def assert_clean(reports):
    assert_frame_equal(complete(reports).select(*SCHEMA), CLEAN, abs_tol=1e-6, rel_tol=0)


def changed(**columns):
    return TABLE.with_columns(**columns).write_csv()


def grouped(mark, point):
    return pl.col("altitude").map_elements(
        lambda a: f"{a:,.1f}".translate({44: mark, 46: point}), pl.String
    )


SAVED = {
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "decimal commas": TABLE.write_csv(separator=";", decimal_comma=True),
    "quoted decimal commas": TABLE.write_csv(decimal_comma=True),
    "thousands commas": changed(altitude=grouped(",", ".")),
    "thousands points": TABLE.with_columns(
        altitude=grouped(".", ",").str.strip_suffix(",0")
    ).write_csv(separator=";", decimal_comma=True),
    "thousands spaces": changed(altitude=grouped("\u202f", ".")),
    "units in cells": changed(altitude=pl.format("{} m", pl.col("altitude") * 0.3048)),
    "hemispheres": changed(latitude=pl.format("{}°N", "latitude")),
    "long minus": CSV.replace("-1280", "−1280"),
    "all quoted": TABLE.write_csv(quote_style="always"),
    "spaces after separators": TABLE.write_csv(quote_style="always").replace(",", ", "),
    "byte order mark": "\ufeff" + CSV,
    "UTF-16": CSV.encode("utf-16"),
    "Windows lines": CSV.replace("\n", "\r\n"),
    "old Mac lines": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "title": 'sep=,\nTracks, by time; 5" radar\nTime,2024-03-15 12:00\n\n' + CSV,
    "empty rows": CSV.replace("\n", "\n\n,,,\n", 9) + " \n",
    "header in words": HEADER.replace("_", " ").title().replace(",", " ,") + "\n" + BODY,
    "header repeated": CSV + HEADER + "\n",
    "other names": "Time (UTC),Lat,Lng,alt_ft,GS [kt],Course,ROC,Hex,ACID\n" + BODY,
    "metric by header": TABLE.with_columns(
        pl.col("altitude") * 0.3048, pl.col("groundspeed") * 1.852
    )
    .rename({"altitude": "altitude_m", "groundspeed": "Speed (km/h)"})
    .write_csv(),
    "metric by row of units": changed(altitude=pl.col("altitude") * 0.3048).replace(
        "\n", "\n,deg,deg,m,kt,deg,ft/min,,\n", 1
    ),
    "lower case": changed(callsign=pl.col("callsign").str.to_lowercase()),
    "date and time apart": changed(timestamp=TIME.dt.time(), date=TIME.dt.strftime("%d/%m/%Y")),
    "spreadsheet days": changed(timestamp=TIME.dt.epoch("s") / 86400 + 25569),
    **{unit: changed(timestamp=TIME.dt.epoch(unit)) for unit in ("s", "ms", "us", "ns")},
    **{
        spelling: changed(timestamp=TIME.dt.strftime(spelling))
        for spelling in (
            *("%F %T", "%F %T%.3f UTC", "%Y/%m/%d %T", "%d/%m/%Y %T", "%-m/%-d/%y %-I:%M:%S %p"),
            *("%d.%m.%Y %T,0", "%-d %b %Y %T", "%B %-d, %Y %T", "%a, %d %b %Y %T GMT"),
            *("%Y%m%dT%H%M%SZ", "%Y%m%d%H%M%S"),
        )
    },
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it(tmp_path, name):
    assert_clean(read_bytes(tmp_path, SAVED[name])[0])


def test_missing_cells_are_null_and_wrong_ones_are_counted(tmp_path):
    cells = ["NA", "", "NaN", "inf", "#VALUE!", *TABLE["altitude"][5:].cast(pl.String)]
    reports, tally = read_bytes(tmp_path, changed(altitude=pl.Series(cells)))
    assert reports["altitude"].to_list() == [None] * 5 + CLEAN["altitude"][5:].to_list()
    assert tally == {"cells of 'altitude' left empty that are not numbers": 2}


def test_rows_without_a_position_are_kept(tmp_path):
    gone = pl.col("callsign") == "TST2"
    reports, _ = read_bytes(tmp_path, changed(latitude=pl.when(~gone).then("latitude")))
    assert len(reports) == len(CLEAN)
    assert reports.filter(gone).select("latitude", "longitude").count().row(0) == (0, 0)


def test_a_line_cut_short_or_with_extra_cells_is_skipped_and_counted(tmp_path):
    lines = CSV.splitlines()
    lines[1], lines[-1] = lines[1].replace(",", ",1,", 1), lines[-1][:34]
    reports, tally = read_bytes(tmp_path, "\n".join(lines))
    assert reports.equals(CLEAN[1:-1])
    assert sorted(tally.values()) == [1, 1]


def test_chunks_do_not_cut_a_quoted_line_break(tmp_path, monkeypatch):
    monkeypatch.setattr("tmaflow.sources.limits.CHUNK_BYTES", 1009)
    monkeypatch.setattr("tmaflow.sources.limits.HEAD_BYTES", 2000)
    assert_clean(read_bytes(tmp_path, changed(note=pl.lit('two\n"lines"')))[0])


def test_types_guessed_from_the_first_rows_do_not_change_later_ones(tmp_path, monkeypatch):
    monkeypatch.setattr("tmaflow.sources.limits.HEAD_BYTES", 2000)
    whole = TABLE.with_columns(pl.col("altitude").cast(int), TIME.dt.epoch("ms"))
    last = {"altitude": 1234.5}
    for late in (last, last | {"typecode": "B739"}):
        *records, record = whole.to_dicts()
        reports, _ = read_bytes(tmp_path, json.dumps([*records, record | late]))
        assert reports.select(*late).row(-1, named=True) == late
        assert_frame_equal(reports[:-1].select(*SCHEMA), CLEAN[:-1], abs_tol=0.99)

    heights = pl.Series([*whole["altitude"][:-1].cast(pl.String), "1.234"])
    saved = whole.with_columns(altitude=heights).write_csv(separator=";", decimal_comma=True)
    assert read_bytes(tmp_path, saved)[0]["altitude"][-1] == 1234


def test_a_byte_that_is_not_utf8_spoils_only_its_cell(tmp_path):
    assert_clean(
        read_bytes(tmp_path, changed(note=pl.lit("Z?rich")).encode().replace(b"?", b"\x81"))[0]
    )


@pytest.mark.parametrize(
    ("encoding", "headers", "town"),
    [
        ("cp1252", "Breite Länge", "Málaga"),
        ("gbk", "北纬 东经", "广州白云"),
        ("utf-8", "Šířka Délka", "Łódź"),
        ("utf-16", "Breite Länge", "Málaga"),
    ],
)
def test_text_as_excel_encodes_it(tmp_path, monkeypatch, encoding, headers, town):
    monkeypatch.setattr("tmaflow.sources.limits.HEAD_BYTES", 2000)
    columns = dict(zip(["latitude", "longitude"], headers.split(), strict=True))
    late = pl.when(pl.row_index() > 170).then(pl.lit(town))
    text = TABLE.with_columns(origin=late).rename(columns).write_csv()
    reports, _ = read_bytes(tmp_path, text.encode(encoding), columns=columns)
    assert reports["origin"].drop_nulls().to_list() == [town] * 9
    assert reports["longitude"].equals(CLEAN["longitude"])


def test_milliseconds_after_a_colon(tmp_path):
    text = changed(timestamp=TIME.dt.strftime("%T:250"))
    late = read_bytes(tmp_path, text, date="2024-03-15")[0]["timestamp"] - CLEAN["timestamp"]
    assert set(late.dt.total_milliseconds()) == {250}


def test_one_report_a_minute_needs_no_seconds(tmp_path):
    sparse = TABLE.filter(TIME.dt.second() == 0)
    text = sparse.with_columns(TIME.dt.strftime("%F %H:%M")).write_csv()
    assert read_bytes(tmp_path, text)[0]["timestamp"].equals(sparse["timestamp"])


NAMELESS = TABLE.drop("callsign").rename({"icao24": "TA"})
IN_TURN = TIME + pl.duration(hours=pl.col("TA").rank("dense"))


@pytest.mark.parametrize(
    "table",
    [NAMELESS, NAMELESS.sort("TA"), NAMELESS.with_columns(IN_TURN), NAMELESS.with_row_index("id")],
    ids=["interleaved", "sorted", "in turn", "with row numbers"],
)
def test_several_aircraft_with_no_known_identity_ask_for_it(tmp_path, table):
    with pytest.raises(tmaflow.InputError, match=r"tells flights apart\. Is it 'TA'\?"):
        read_bytes(tmp_path, table.write_csv())
    reports, _ = read_bytes(tmp_path, table.write_csv(), columns={"icao24": "TA"})
    assert reports["icao24"].n_unique() == 3 and not reports["flight_id"].count()


def test_one_aircraft_with_a_gap_spikes_and_other_columns_is_one_flight(tmp_path):
    row = pl.row_index()
    flight = NAMELESS.filter(TA="0d001d").with_columns(
        pl.col("latitude") + (row % 30 == 9), squawk=row // 15
    )
    reports, _ = read_bytes(tmp_path, flight.filter(~row.is_between(20, 35)).write_csv())
    assert reports["flight_id"].n_unique() == 1


def test_a_table_with_no_known_altitude_says_what_it_left_out(tmp_path):
    _, tally = read_bytes(tmp_path, TABLE.rename({"altitude": "Hoogte"}).write_csv())
    assert any("without altitude" in words and "'Hoogte'" in words for words in tally)
    by_unit = TABLE.with_columns(METRES).rename({"altitude": "meters", "groundspeed": "kts"})
    assert_clean(read_bytes(tmp_path, by_unit.write_csv())[0])


def test_wake_categories_in_words(tmp_path):
    words = {"Large": "M", "Lower Heavy": "H", "upper medium": "M", "Light": "L", "Small": None}
    words |= {"Super Heavy": "J", "h": "H", "Lorry": None}
    rows = "".join(f"{NOON},47,8,A{n},{word}\n" for n, word in enumerate(words))
    reports, _ = read_bytes(tmp_path, "time,lat,lon,callsign,wake\n" + rows)
    assert reports["wake"].to_list() == list(words.values())


def test_last_position_times_a_report_unless_the_table_was_resampled_or_shifted(tmp_path):
    later = TIME + pl.duration(seconds=7)
    assert_clean(read_bytes(tmp_path, changed(timestamp=later, last_position=TIME))[0])
    for stale in (TIME.dt.truncate("30s"), TIME - pl.duration(days=3)):
        assert_clean(read_bytes(tmp_path, changed(last_position=stale))[0])


@pytest.mark.parametrize("spelling", ["%F %T%.3f+00:00", "%FT%T%.6fZ", "%F %TZ%.3f", "%F %T%.9f"])
def test_fractions_of_a_fixed_width(tmp_path, spelling):
    times = TIME + pl.duration(milliseconds=pl.int_range(pl.len()) * 7 % 1000)
    table = TABLE.with_columns(timestamp=times)
    reports, _ = read_bytes(tmp_path, table.with_columns(TIME.dt.strftime(spelling)).write_csv())
    assert reports["timestamp"].equals(table["timestamp"])


def test_the_same_instants_in_any_zone_across_a_clock_change(tmp_path):
    change = dt.datetime(2024, 3, 31, 0, 55, tzinfo=dt.UTC).timestamp()
    table = TABLE.with_columns(TIME.dt.offset_by(f"{change - NOON:.0f}s250ms"))
    local = TIME.dt.convert_time_zone("Europe/Zurich")
    for times, options in [
        (TIME.dt.strftime("%FT%T%.fZ"), {}),
        (local.dt.strftime("%FT%T%.f%:z"), {}),
        (TIME.dt.convert_time_zone("America/St_Johns").dt.strftime("%d %b %Y %T%.f%z"), {}),
        (TIME.dt.epoch("ms") / 1000, {"time_zone": "Asia/Tokyo"}),
        (local.dt.strftime("%F %T%.f"), {"time_zone": "Europe/Zurich"}),
    ]:
        reports, _ = read_bytes(
            tmp_path, table.with_columns(timestamp=times).write_csv(), **options
        )
        assert reports["timestamp"].equals(table["timestamp"])


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_pandas_frames_of_any_types(unit):
    frame = TABLE.to_pandas()
    frame["timestamp"] = frame["timestamp"].dt.as_unit(unit)
    for variant in (
        frame,
        frame.convert_dtypes(),
        frame.convert_dtypes(dtype_backend="pyarrow"),
        frame.astype(str),
        frame.astype(object),
        frame.astype({"callsign": "category"}).set_index("timestamp"),
        frame.assign(timestamp=frame["timestamp"].dt.tz_localize(None)),
        frame.assign(timestamp=frame["timestamp"].dt.tz_convert("Asia/Kolkata")),
        frame.assign(timestamp=frame["timestamp"].astype("int64")),
    ):
        assert_clean(tmaflow.read(variant))


def test_addresses_that_became_numbers_are_six_characters_again():
    frame = pd.DataFrame({"time": NOON, "lat": 1, "lon": 1, "icao24": [400123, 1234, None]})
    assert tmaflow.read(frame)["icao24"].to_list() == ["400123", "001234", None]
    assert tmaflow.read(frame.assign(icao24=0x4001E5))["icao24"][0] == "4001e5"


def test_addresses_that_a_spreadsheet_has_spoiled_are_counted(tmp_path):
    reports, tally = read_bytes(tmp_path, CSV.replace("4001e5", "4.00E+08"))
    assert reports["icao24"].null_count() == 60
    assert list(tally.values()) == [60]


def test_a_bare_table_loads_and_says_what_it_assumed(run, tmp_path):
    bare = TABLE.select(
        "icao24",
        datetime=TIME.dt.strftime("%F %T"),
        lat="latitude",
        lon="longitude",
        alt="altitude",
    )
    bare.write_csv(tmp_path / "bare.csv")
    said = run("convert", tmp_path / "bare.csv", "-o", tmp_path / "out.parquet").stderr
    assert "'alt' taken as ft" in said and "taken as UTC" in said
    assert pl.read_parquet(tmp_path / "out.parquet")["altitude"].equals(CLEAN["altitude"])


def test_columns_and_units_can_be_named(run, tmp_path):
    table = TABLE.with_columns(pl.col("altitude") * 0.3048)
    table.rename({"latitude": "Breite", "longitude": "Länge", "altitude": "Höhe"}).write_csv(
        tmp_path / "in"
    )
    names = [f"--column={pair}" for pair in ("latitude=Breite", "longitude=länge", "altitude=Höhe")]
    run("convert", tmp_path / "in", *names, "--unit", "altitude=m", "-o", tmp_path / "out.parquet")
    assert_clean(pl.read_parquet(tmp_path / "out.parquet"))


@pytest.mark.parametrize("shuffled", [False, True])
def test_seconds_since_midnight_with_x_and_y_speeds(tmp_path, shuffled):
    flight = CLEAN.filter(callsign="TST1").with_columns(TIME.dt.offset_by("11h55m"))
    seconds = (TIME.dt.epoch("s") % 86400).map_elements(lambda s: f"{s:,.2f}", pl.String)
    course, speed = pl.col("track").radians(), pl.col("groundspeed") * 1852 / 3600
    table = flight.select(
        "latitude",
        "longitude",
        "altitude",
        time=seconds,
        vx=speed * course.sin(),
        vy=speed * course.cos(),
    ).sample(fraction=1, shuffle=shuffled, seed=0)
    reports, _ = read_bytes(tmp_path, table.write_csv(), "one.csv", date="2024-03-15")
    measures = pl.nth(range(6))
    assert_frame_equal(reports.sort("timestamp").select(measures), flight.select(measures))
    assert set(reports["flight_id"]) == {"one_20240315T235500"}


METRES, POSITIONS = pl.col("altitude") * 0.3048, TABLE.drop("groundspeed", "track", "vertical_rate")
SWAPPED = {"latitude": "longitude", "longitude": "latitude"}
REFUSED = {
    "--date-order": changed(timestamp=TIME.dt.strftime("03/04/2024 %T")),
    "--date YYYY-MM-DD": changed(timestamp=TIME.dt.time()),
    "dates but no times": changed(timestamp=TIME.dt.date()),
    "not times": changed(timestamp=TIME.dt.strftime("%F %T CET")),
    "not numbers": changed(altitude=pl.lit("high")),
    "--column longitude=": TABLE.drop("longitude").write_csv(),
    "needs a header": BODY,
    "no row with a time": HEADER + "\n",
    "more cells than the header": CSV.replace("47.", "47,"),
    "quotation mark": CSV.replace("TST2", 'TS"T2', 3),
    "several aircraft, and no known column": TABLE.drop("icao24", "callsign")
    .sample(fraction=1, shuffle=True, seed=0)
    .write_csv(),
    "times have no seconds": changed(timestamp=TIME.dt.strftime("%F %H:%M")),
    "cells, such as '00:00.0'": changed(timestamp=TIME.dt.strftime("%M:%S.0")),
    "look like metres": changed(altitude=METRES + TIME.dt.second() % 7),
    "mixes aircraft": changed(
        icao24=pl.lit("abcdef"), callsign=None, latitude=pl.col("latitude").shuffle(0) * 50 % 9
    ),
    "look like flight levels": POSITIONS.with_columns(pl.col("altitude") / 100).write_csv(),
    "are swapped": changed(**SWAPPED),
    "seem swapped": changed(latitude=pl.col("longitude") + 100, longitude="latitude"),
    "not in degrees": POSITIONS.with_columns(pl.col(*SWAPPED).radians()).write_csv(),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_doubtful_table_is_refused_with_its_cause(tmp_path, words):
    with pytest.raises(tmaflow.InputError, match=f"input: .*{words}"):
        read_bytes(tmp_path, REFUSED[words])


def test_the_option_that_a_message_names_settles_it(tmp_path):
    assert_clean(read_bytes(tmp_path, changed(altitude=METRES), units={"altitude": "m"})[0])
    assert_clean(read_bytes(tmp_path, changed(**SWAPPED), columns=SWAPPED)[0])
    reports, _ = read_bytes(tmp_path, REFUSED["--date-order"], date_order="dmy")
    assert reports["timestamp"][0].date() == dt.date(2024, 4, 3)
    reports, _ = read_bytes(tmp_path, CSV, columns={"track": ""})
    assert not reports["track"].count()


def test_a_local_time_that_comes_twice_is_refused(tmp_path):
    with pytest.raises(tmaflow.InputError, match="clocks changed"):
        text = changed(timestamp=TIME.dt.strftime("2024-10-27 02:%M:%S"))
        read_bytes(tmp_path, text, time_zone="Europe/Zurich")


def test_a_position_in_one_cell_keeps_its_points_among_decimal_commas(tmp_path):
    text = "time;position;speed\n1710504320;47.412,8.403;240,5\n"
    reports, _ = read_bytes(tmp_path, text)
    assert reports.select("latitude", "longitude", "groundspeed").row(0) == (47.412, 8.403, 240.5)


def dateless_tables(folder, spans, callsigns=("A1", "B2")):
    for number, span in enumerate(spans):
        rows = [f"{time}:00,47,8,{callsign}\n" for time in span.split() for callsign in callsigns]
        (folder / f"part{number}.csv").write_text("time,lat,lon,callsign\n" + "".join(rows))


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
def test_hourly_tables_with_only_times_of_day_pass_midnight(tmp_path, zone):
    dateless_tables(tmp_path, ["08:00 08:59", "23:00 23:59", "00:00 00:59", "00:58 01:59"])
    (tmp_path / "part2b.csv").write_text("time,lat,lon\n2024-03-02 12:00:00,47,8\n")
    times = tmaflow.read(tmp_path, date="2024-03-15", time_zone=zone)["timestamp"]
    days = times.dt.convert_time_zone(zone).dt.day().to_list()
    assert days == [15] * 8 + [16] * 4 + [2] + [16] * 4


@pytest.mark.parametrize(
    "spans", [["18:00 23:00", "06:00 12:00"], ["00:10 09:00 18:00 23:50"] * 2, ["10:00 11:00"] * 2]
)
def test_tables_that_may_be_of_one_day_or_two_are_refused(tmp_path, spans):
    dateless_tables(tmp_path, spans)
    with pytest.raises(tmaflow.InputError, match=r"part1\.csv: .* same day or the next"):
        tmaflow.read(tmp_path, date="2024-03-15")


def test_tables_of_one_flight_each_share_the_date(tmp_path):
    dateless_tables(tmp_path, ["23:00 23:40", "00:10 00:50", "09:00 09:30", "06:00 06:30"], ["A1"])
    assert set(tmaflow.read(tmp_path, date="2024-03-15")["timestamp"].dt.day()) == {15}


@pytest.mark.parametrize(
    ("order", "spelling"), [("dmy", "%d.%m.%Y %T"), ("mdy", "%m/%d/%Y %T%.3f")]
)
def test_an_order_that_is_given_reads_the_same_times(tmp_path, order, spelling):
    text = changed(timestamp=TIME.dt.strftime(spelling))
    assert_clean(read_bytes(tmp_path, text, date_order=order)[0])


def on_clock(hours, header="time"):
    """Return the table with times that are so many hours ahead of UTC, and do not say so."""
    local = (TIME + dt.timedelta(hours=hours)).dt.strftime("%F %T")
    return TABLE.with_columns(local).rename({"timestamp": header})


@pytest.mark.parametrize(
    ("hours", "zone"),
    [
        *(
            (-7, zone)
            for zone in ("-07:00", "-0700", "-7", "UTC-7", "GMT−07:00", "America/Phoenix")
        ),
        *((5.5, zone) for zone in ("+05:30", "+0530", "UTC+5:30", "+5.5", "Asia/Kolkata")),
    ],
)
def test_a_zone_may_stand_in_a_column_or_in_the_header(tmp_path, hours, zone):
    in_column = on_clock(hours).with_columns(utc_offset=pl.lit(zone))
    for table in (in_column, on_clock(hours, f"Time ({zone})")):
        reports, tally = read_bytes(tmp_path, table.write_csv(), time_zone="Europe/Zurich")
        assert_clean(reports)
        assert not tally


def test_each_row_has_its_own_offset_unless_its_time_has_one(tmp_path):
    first, second = on_clock(1, "local_time")[:99], on_clock(2, "local_time")[99:]
    table = pl.concat([first.with_columns(tz=1), second.with_columns(tz=2)])
    assert_clean(tmaflow.read(table))
    assert_clean(read_bytes(tmp_path, changed(utc_offset=pl.lit("-07:00")))[0])
    assert_clean(tmaflow.read(on_clock(0, "time_utc").with_columns(utc_offset=-7)))


@pytest.mark.parametrize("header", ["Local Time", "time (local)", "Time (MST)", "time_mst"])
def test_a_time_that_is_said_to_be_local_is_not_taken_for_utc(header):
    with pytest.raises(tmaflow.InputError, match="--time-zone"):
        tmaflow.read(on_clock(-7, header))
    assert_clean(tmaflow.read(on_clock(-7, header), time_zone="America/Phoenix"))
    assert_clean(tmaflow.read(on_clock(-7, header).with_columns(time_utc=TABLE["timestamp"])))


def test_spaces_part_cells_and_a_missing_cell_shifts_none(tmp_path):
    spaced = CSV.replace(",", " ")
    for text in (
        spaced,
        "A title\n# " + spaced,
        " " + spaced.replace(" ", "   ").replace("\n", "\n "),
    ):
        assert_clean(read_bytes(tmp_path, text)[0])
    gaps = TABLE.with_columns(pl.when(pl.int_range(pl.len()) != 5).then("altitude"))
    single = gaps.write_csv(separator=" ")
    assert read_bytes(tmp_path, single)[0].equals(tmaflow.read(gaps))
    reports, tally = read_bytes(tmp_path, single.replace(" ", "  "))
    assert len(reports) == len(TABLE) - 1
    assert tally["rows skipped that have fewer or more cells than the header"] == 1


def test_a_head_that_ends_within_a_letter_does_not_change_the_encoding(tmp_path):
    wide = TABLE.with_columns(flight_id=pl.lit("Zürich ") + "callsign", note=pl.lit("é" * 400))
    for shift in ("", " "):  # one of the two cuts a letter
        reports, _ = read_bytes(tmp_path, shift + wide.write_csv())
        assert reports["flight_id"].equals(wide["flight_id"])


def test_a_column_of_dates_may_hold_a_spreadsheets_days_but_no_other_small_number(tmp_path):
    of_day = TIME.dt.strftime("%T")
    assert_clean(read_bytes(tmp_path, changed(timestamp=of_day, date=pl.lit(45366)))[0])
    with pytest.raises(tmaflow.InputError, match="that are not dates"):
        read_bytes(tmp_path, changed(timestamp=of_day, day=pl.lit(15)))
