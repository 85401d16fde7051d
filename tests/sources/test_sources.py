import bz2
import gzip
import io
import json
import lzma
import pickle
import re
from collections import Counter
from types import SimpleNamespace

import polars as pl
import pytest
import recordings
from polars.testing import assert_frame_equal
from recordings import NOON, arrivals, filled, read_bytes

import tmaflow
from tmaflow.reports import SCHEMA, complete
from tmaflow.sources.options import ReadOptions
from tmaflow.sources.sbs import SbsDecoder

CLEAN = arrivals()
ONE = CLEAN.filter(callsign="TST1")
PANDAS = filled(CLEAN).to_pandas()


def parquet(reports):
    reports.write_parquet(file := io.BytesIO())
    return file.getvalue()


def assert_same(reports, expected, but=()):
    columns = [name for name in SCHEMA if name not in but]
    assert_frame_equal(
        complete(reports).select(columns), expected.select(columns), abs_tol=1e-6, rel_tol=0
    )


SOURCES = {
    "Parquet": parquet(CLEAN),
    "CSV of pandas": PANDAS.to_csv().encode(),
    "JSON records": PANDAS.to_json(orient="records", date_format="iso").encode(),
    "JSON lines": PANDAS.to_json(orient="records", lines=True, date_format="iso").encode(),
    "JSON columns": PANDAS.assign(timestamp=CLEAN["timestamp"].dt.epoch("ms")).to_json().encode(),
    "JSON lists": json.dumps(PANDAS.to_dict("list"), default=str).encode(),
    "OpenSky": recordings.opensky(CLEAN).encode(),
    "Flightradar24 granular": recordings.granular(CLEAN).encode(),
    "readsb's lines": recordings.readsb_lines(CLEAN).encode(),
    "readsb's snapshots": "".join(recordings.snapshots(CLEAN)).encode(),
    "OpenSky's states": "\n".join(recordings.states(CLEAN)).encode(),
    "SBS-1": recordings.sbs(CLEAN).encode(),
}


@pytest.mark.parametrize(
    "pack",
    [bytes, gzip.compress, bz2.compress, lzma.compress, lambda b: recordings.zipped({"a": b})],
)
@pytest.mark.parametrize("name", SOURCES)
def test_every_source_gives_the_same_reports(tmp_path, name, pack):
    assert_same(read_bytes(tmp_path, pack(SOURCES[name]))[0], CLEAN)


def test_frames_and_traffic_objects():
    for source in (
        CLEAN,
        CLEAN.lazy(),
        PANDAS,
        SimpleNamespace(data=PANDAS),
        [CLEAN[:9], CLEAN[9:]],
    ):
        assert_same(tmaflow.read(source), CLEAN)


def test_flightradar_downloads_of_one_call_sign_stay_apart(tmp_path):
    for day in (0, 1):
        flight = ONE.with_columns(pl.col("timestamp") + pl.duration(days=day))
        (tmp_path / f"{day}").mkdir()
        (tmp_path / f"{day}" / "TST1.csv").write_text(recordings.flightradar(flight))
    reports = tmaflow.read(tmp_path)
    assert_same(reports[: len(ONE)], ONE, but=("flight_id", "icao24", "vertical_rate"))
    assert set(reports["flight_id"]) == {"TST1_20240315T120000", "TST1_20240316T120000"}


def test_one_odd_flight_in_a_folder_is_named_and_several_are_refused(run, tmp_path):
    folder, out = tmp_path / "downloads", tmp_path / "out"
    folder.mkdir()

    def save(number, height_factor):
        flight = ONE.with_columns(
            pl.col("altitude") * height_factor,
            pl.col("timestamp").dt.offset_by(f"{number}h"),
        )
        (folder / f"flight{number}.csv").write_text(recordings.flightradar(flight))

    for number in range(8):
        save(number, 30 if number == 3 else 1)
    said = run("convert", folder, "-o", out.with_suffix(".parquet")).stderr
    assert "do not fit its positions: flight3" in said
    assert len(pl.read_parquet(out.with_suffix(".parquet"))) == 8 * len(ONE)
    assert "higher" in run("convert", folder / "flight3.csv", "-o", out / "a.csv", status=2).stderr

    save(6, 30)
    for command in ("convert", "-o", out / "a.csv"), ("mine", "-o", out):
        said = run(*command, folder, status=2).stderr
        assert "flight3.csv" in said and "--unit altitude" in said


def test_a_download_is_one_flight_though_its_call_sign_changes(tmp_path):
    text = recordings.flightradar(ONE).replace("TST1", "OLD9", 3)
    assert set(read_bytes(tmp_path, text)[0]["flight_id"]) == {"TST1_20240315T120000"}


def test_a_receiver_with_a_wrong_clock_is_timed_by_the_network(tmp_path):
    text = recordings.granular(ONE).replace("2024-03-15 12:00:10Z.000", "1970-01-01 00:00:00Z.000")
    late = read_bytes(tmp_path, text)[0]["timestamp"] - ONE["timestamp"]
    assert late.dt.total_milliseconds()[:3].to_list() == [0, 750, 0]


def test_a_row_of_totals_is_skipped_where_there_are_two_columns_of_times(tmp_path):
    reports, tally = read_bytes(tmp_path, recordings.opensky(CLEAN) + "Total,,,,180\n")
    assert_same(reports, CLEAN)
    assert tally == {"rows skipped that have no time": 1}


def test_a_trace_keeps_its_legs_ground_and_stale_rows(tmp_path):
    assert_same(read_bytes(tmp_path, recordings.trace(ONE))[0], ONE)
    trace = json.loads(recordings.trace(ONE))
    rows = trace["trace"]
    rows[1][3], rows[2][3], rows[3][6], rows[4][8] = "ground", None, 11, {"flight": "NEXT    "}
    reports = read_bytes(tmp_path, json.dumps(trace | {"t": "B739"}))[0][1:5]
    assert reports["onground"].to_list() == [True, None, False, False]
    assert reports["callsign"].to_list() == ["TST1", "TST1", None, "NEXT"]
    assert reports["track_begin"].to_list() == [0, 0, 1, 0] and "coasted" not in reports
    assert reports["altitude_source"].to_list() == [None, None, "geometric", "barometric"]
    assert set(reports["typecode"]) == {"B739"}


@pytest.mark.parametrize("bad", ["?!", {}, [1], True, float("nan")])
@pytest.mark.parametrize("cell", range(9))
def test_one_bad_cell_of_a_trace_costs_no_more_than_its_row(tmp_path, cell, bad):
    trace = json.loads(recordings.trace(ONE))
    trace["trace"][-1][cell] = bad
    assert_same(read_bytes(tmp_path, json.dumps(trace))[0][:59], ONE[:59])


def test_lines_of_json_bring_late_columns_and_lose_only_broken_lines(tmp_path, monkeypatch):
    monkeypatch.setattr("tmaflow.sources.limits.CHUNK_BYTES", 3000)
    monkeypatch.setattr("tmaflow.sources.limits.HEAD_BYTES", 2000)
    late = filled(CLEAN[150:]).with_columns(typecode=pl.lit("B739")).write_ndjson()
    early = filled(CLEAN[:150]).drop("altitude").write_ndjson()
    reports, tally = read_bytes(tmp_path, early + '{"timestamp": "20\n' + late[:-9])
    assert_same(reports[150:], CLEAN[150:-1].with_columns(typecode=pl.lit("B739")))
    assert tally["lines of JSON skipped that are cut short or damaged"] == 2


def decode_sbs(*batches, **options):
    decoder = SbsDecoder(ReadOptions(**options), tally := Counter())
    return pl.concat(decoder.decode(["".join(batch).encode()]) for batch in batches), tally


def test_sbs_gives_the_same_reports_in_batches_of_any_size():
    lines = recordings.sbs(CLEAN).splitlines(keepends=True)
    assert_same(decode_sbs([], *(lines[at : at + 7] for at in range(0, len(lines), 7)))[0], CLEAN)


def test_sbs_takes_nothing_from_later_or_stale_lines():
    lines = recordings.sbs(ONE).splitlines(keepends=True)
    reports, _ = decode_sbs([lines[2], lines[3], lines[4], lines[5], lines[32]])
    assert reports.select("callsign", "groundspeed").rows() == [
        (None, None),
        ("TST1", 240),
        ("TST1", None),
    ]


def test_sbs_counts_garbage_and_reads_flags():
    position = recordings.sbs(ONE).splitlines(keepends=True)[2]
    garbage = [
        '\0"\n',
        position[:30] + "\n",
        position.replace(",47.", ",147."),
        "MSG" + "," * 99 + "\n",
    ]
    garbage.append(position.replace(",47.", ",4x."))
    reports, tally = decode_sbs([*garbage, "STA,,1\n", position.replace(",0\r", ",-1\r")])
    assert reports["onground"].to_list() == [True]
    assert tally["garbled SBS-1 lines skipped"] == 5


def test_sbs_as_other_decoders_write_it():
    name, velocity, position = recordings.sbs(ONE[:1]).splitlines(keepends=True)
    lines = [name, velocity.replace("-1280.0", "-1280H"), position]
    lines += [position.replace("MSG", "MLAT"), position.replace("0D001D", "~0D001D")]
    assert decode_sbs(lines)[0].select("icao24", "callsign", "vertical_rate").rows() == [
        *[("0d001d", "TST1", -1280)] * 2,
        ("~0d001d", None, None),
    ]


def decode_live(lines, received, **options):
    decoder, received = SbsDecoder(ReadOptions(**options), Counter()), list(received)
    reads = [line.encode() for line in lines]
    starts = range(0, len(reads), 7)
    return pl.concat(decoder.decode(reads[n : n + 7], received[n : n + 7]) for n in starts)


RECEIVED = [time for time in ONE["timestamp"].dt.epoch("s") for _ in range(3)]


@pytest.mark.parametrize("zone", [None, "America/Denver"])
@pytest.mark.parametrize("minutes", [0, 345, pl.when(pl.row_index() < 30).then(120).otherwise(60)])
def test_a_live_feed_tells_its_zone_by_when_lines_come(minutes, zone):
    local = ONE.with_columns(pl.col("timestamp") + pl.duration(minutes=minutes))
    lines = recordings.sbs(local).splitlines(keepends=True)
    assert_same(decode_live(lines, (time + 20 for time in RECEIVED), time_zone=zone), ONE)


def test_a_log_played_into_a_live_feed_keeps_its_times():
    long = ONE.with_columns(
        pl.col("timestamp") + pl.duration(minutes=pl.row_index(), time_unit="ns")
    )
    lines = recordings.sbs(long).splitlines(keepends=True)
    for now in (NOON, NOON + 9 * 86400):
        assert_same(decode_live(lines, [now] * len(lines)), long)


def test_live_lines_with_no_time_are_timed_as_they_come():
    lines = re.sub(r"[\d/]{10},[\d:.]{12}", ",", recordings.sbs(ONE)).splitlines(keepends=True)
    assert_same(decode_live(lines, RECEIVED), ONE)


def test_sbs_follows_local_time_through_the_repeated_hour():
    utc = pl.datetime(2024, 10, 26, 23, 30, time_zone="UTC") + pl.duration(
        minutes=pl.row_index() * 3
    )
    flight = ONE.with_columns(timestamp=utc.cast(SCHEMA["timestamp"]))
    local = flight.with_columns(pl.col("timestamp").dt.convert_time_zone("Europe/Zurich"))
    lines = recordings.sbs(local).splitlines(keepends=True)
    for batches in ([lines], [lines[at : at + 3] for at in range(0, len(lines), 3)]):
        assert_same(decode_sbs(*batches, time_zone="Europe/Zurich")[0], flight)


def test_a_folder_is_read_in_order_and_its_strays_are_named(run, tmp_path):
    folder = tmp_path / "in"
    (folder / "out").mkdir(parents=True)
    (folder / "hour10.csv.gz").write_bytes(gzip.compress(recordings.opensky(CLEAN[90:]).encode()))
    (folder / "hour9.csv").write_text(recordings.opensky(CLEAN[:90]))
    strays = {
        "README.txt": b"Tracks",
        "labels.csv": b"flight_id,callsign\n1,2\n",
        "a.png": bytes(99),
    }
    earlier = {
        "out/summary.json": b"{}",
        "out/flights.csv": b"",
        "out/tracks.parquet": parquet(CLEAN),
    }
    for name, content in (strays | earlier | {".hidden": parquet(CLEAN)}).items():
        (folder / name).write_bytes(content)
    said = run("convert", folder, folder / "hour9.csv", "-o", tmp_path / "all.parquet").stderr
    assert_same(pl.read_parquet(tmp_path / "all.parquet"), CLEAN)
    assert all(name in said for name in [*strays, "earlier result"])


def test_a_broken_file_in_a_folder_is_not_taken_for_a_stray(tmp_path):
    (tmp_path / "a").write_bytes(parquet(CLEAN))
    (tmp_path / "b").write_bytes(parquet(CLEAN)[:-9])
    with pytest.raises(tmaflow.InputError, match="b: it is cut short"):
        tmaflow.read(tmp_path)


BROKEN = [
    (b"", "empty"),
    (b" \n\n", "empty"),
    (parquet(CLEAN)[:-100], "cut short"),
    (gzip.compress(SOURCES["OpenSky"])[:-100], "cut short"),
    (SOURCES["JSON records"][:-100], "cut short"),
    (pickle.dumps(PANDAS), "pickle"),
    (b"PK\3\4" + bytes(99), "cut short"),
    (recordings.zipped({"[Content_Types].xml": b""}), "workbook"),
    (b"<!DOCTYPE html>", "HTML"),
    (b'{"error": "none"}', "not a list of records"),
    (bytes(range(256)) * 9, "not of a kind"),
    (SOURCES["SBS-1"].replace(b",", b";"), "spreadsheet"),
    (recordings.trace(ONE).replace(f"{NOON}", f"{NOON * 1000}").encode(), "in seconds"),
    (b"AXXX001\r\nHFDTE150324\r\nB1200004700000N00800000EA0105701057\r\n", "IGC"),
    (b"$GPGGA,120000,4700.000,N,00800.000,E,1,08,0.9,545.4,M,46.9,M,,*47\n", "NMEA"),
    (b'<?xml version="1.0"?>\n<gpx version="1.1">', "GPX"),
    (b"*8D4840D6202CC371C32CE0576098;\n", "AVR"),
    (b"Each row has a time latitude and longitude\nas of version 1.2\n", "names known columns"),
    (b"Dear reader", "needs a header"),
]


@pytest.mark.parametrize(("content", "words"), BROKEN, ids=[words for _, words in BROKEN])
def test_a_broken_file_gets_one_message_and_spares_the_last_result(run, tmp_path, content, words):
    (tmp_path / "data").write_bytes(content)
    (tmp_path / "out.csv").write_text("earlier")
    said = run("convert", tmp_path / "data", "-o", tmp_path / "out.csv", status=2).stderr
    assert said.count("Error") == 1 and "data: " in said and words in said
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_wrong_paths_and_options_are_refused(run, tmp_path):
    out = tmp_path / "out.csv"
    assert "no such file" in run("convert", tmp_path / "none", "-o", out, status=2).stderr
    assert "no files" in run("convert", tmp_path, "-o", out, status=2).stderr
    (tmp_path / "notes").write_text("Dear reader")
    assert "No file in the folder" in run("convert", tmp_path, "-o", out, status=2).stderr
    assert "also an input" in run("convert", out, "-o", out, status=2).stderr
    for option in ("--date=today", "--time-zone=Mars", "--unit=altitude=yd", "--xy-origin=99,1"):
        assert option.split("=")[-1][:2] in run("convert", "x", option, "-o", out, status=2).stderr


def test_long_input_is_converted_piece_by_piece(run, tmp_path, monkeypatch):
    monkeypatch.setattr("tmaflow.sources.limits.PIECE_ROWS", 50)
    monkeypatch.setattr("tmaflow.sources.inputs._SMALL_ROWS", 50)
    monkeypatch.setattr("tmaflow.support.tables._HELD_ROWS", 100)
    files, out = [tmp_path / "a", tmp_path / "b"], tmp_path / "out.parquet"
    files[0].write_bytes(parquet(CLEAN))
    files[1].write_bytes(SOURCES["OpenSky"])
    run("convert", *files, "-o", out)
    assert_same(pl.read_parquet(out), pl.concat([CLEAN, CLEAN]))
    assert pl.read_parquet(out)["onground"].count() == len(CLEAN)
    assert "flight_id" not in pl.read_parquet(out)  # or traffic would take it all for one flight
    files[1].write_bytes(parquet(CLEAN.with_columns(flight_id="callsign")))
    run("convert", *files, "-o", out)
    assert pl.read_parquet(out)["flight_id"].count() == len(CLEAN)
    files[1].write_bytes(b"")
    assert "b: it is empty" in run("convert", *files, "-o", out, status=2).stderr
    assert len(pl.read_parquet(out)) == 2 * len(CLEAN)


def test_text_that_looks_like_a_formula_comes_back_as_it_was(run, tmp_path):
    ids = ["=1+1", "'=x", "-2", "@a", "'plain", 'a,"b"\nc', "é"]
    pl.DataFrame({"time": NOON, "lat": 1, "lon": 1, "flight_id": ids}).write_parquet(
        tmp_path / "in"
    )
    run("convert", tmp_path / "in", "-o", tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["flight_id"][0] == "'=1+1"
    assert tmaflow.read(tmp_path / "out.csv")["flight_id"].to_list() == ids


@pytest.mark.parametrize(
    ("name", "rows", "day", "callsigns", "highest_ft"),
    [
        ("flightradar24_download.csv", 305, "2024-01-02", 1, 40000),
        ("flightradar24_granular.csv", 1999, "2024-01-02", 1, 40000),
        ("flightradar24_playback.json", 305, "2024-01-02", 1, 40000),
        ("flightradar24.kml", 393, "2023-11-22", 1, 34000),
        ("flightaware.kml", 105, "2021-10-17", 1, 23000),
        ("readsb_trace_full.json", 2500, "2025-02-04", 4, 37000),
        ("traffic_noisy_landing.json.gz", 848, "2019-11-11", 1, 14000),
        ("traffic_noisy_takeoff.json.gz", 730, "2019-11-11", 1, 36000),
    ],
)
def test_files_as_their_makers_write_them(real_data, name, rows, day, callsigns, highest_ft):
    reports = tmaflow.read(real_data / "formats" / name)
    assert len(reports) == rows
    assert str(reports["timestamp"].min().date()) == day
    assert reports["callsign"].drop_nulls().n_unique() == callsigns
    assert reports["altitude"].quantile(0.95) == pytest.approx(highest_ft, rel=0.1)


def test_reports_without_addresses_are_converted_so_that_pandas_groups_them(run, tmp_path):
    reports = CLEAN.with_columns(icao24=pl.lit(None, pl.String))
    reports.write_parquet(tmp_path / "in")
    run("convert", tmp_path / "in", "-o", tmp_path / "out.parquet")
    table = pl.read_parquet(tmp_path / "out.parquet").to_pandas()
    assert "flight_id" not in table  # or traffic would group by that
    assert table.groupby(["icao24", "callsign"]).ngroups == CLEAN["callsign"].n_unique() > 1
    assert_same(tmaflow.read(tmp_path / "out.parquet"), reports)


def test_flightradar24_writes_zero_for_what_it_did_not_receive(tmp_path):
    header = "network_time,hex,latitude,longitude,no_position,altitude,speed,track,vspeed,on_ground"
    rows = ["47,8,P,9000,250,0,0,A", "47,8,P,9000,0,0,0,A", "0,0,N,0,0,90,0,N", "47,8,P,0,0,0,0,G"]
    lines = [f"2024-03-15 12:00:0{n}Z.5,0x4b1801,{row}" for n, row in enumerate(rows)]
    reports, _ = read_bytes(tmp_path, "\n".join([header, *lines, ""]))
    assert reports.select("altitude", "groundspeed", "track", "vertical_rate").rows() == [
        (9000, 250, 0, 0),
        (9000, None, None, None),
        (None, None, 90, None),
        (0, 0, 0, 0),
    ]
