"""Files as flight trackers export them, alone, in folders and in zips."""

import gzip
import json
import re
import zipfile
from datetime import timedelta

import polars as pl
import pytest
import recordings as r
from polars.testing import assert_frame_equal

import tmaflow

CLEAN = r.arrivals()
ONE = CLEAN.filter(callsign="TST1")
PLACE = ["timestamp", "latitude", "longitude", "altitude", "callsign"]
MOTION = [*PLACE, "groundspeed", "track"]
NAMED = {"flight_id": "TST1_20240315T120000"}


def assert_same(reports, expected, columns):
    assert_frame_equal(reports.select(columns), expected.select(columns), abs_tol=1e-6, rel_tol=0)


@pytest.mark.parametrize(
    ("write", "columns", "facts"),
    [
        (r.flightaware_kml, PLACE, NAMED | {"origin": "LFPG", "destination": "LSZH"}),
        (r.flightradar_kml, PLACE, NAMED | {"typecode": "A333", "destination": "ZRH"}),
        (r.variflight, MOTION, NAMED),
        (r.flightradar_api, [*MOTION, "vertical_rate"], {"flight_id": "35f2"}),
        (r.playback, [*MOTION, "icao24"], {"typecode": "A333", "destination": "LSZH"}),
    ],
)
def test_one_flight_as_each_maker_exports_it(tmp_path, write, columns, facts):
    reports, tally = r.read_bytes(tmp_path, write(ONE))
    assert_same(reports, ONE, columns)
    assert reports.select(*facts).unique().to_dicts() == [facts]
    assert not tally


def test_tar1090_kml_has_several_aircraft_and_parts_on_the_ground(tmp_path):
    taxiing = ONE[50:].with_columns(altitude=0.0)
    first = r.kml_track(pl.concat([ONE[:50], ONE[49]]), "HB-XYZ")
    first += r.kml_track(taxiing, "HB-XYZ", mode="")
    second = r.kml_track(CLEAN.filter(callsign="TST2"), "4001E5")
    folders = f"<Folder><name>HB-XYZ track</name>{first}</Folder>"
    folders += f"<Folder><name>4001E5 track</name>{second}</Folder>"
    reports, _ = r.read_bytes(tmp_path, r.kml(f"<Folder >{folders}</Folder>"))
    counts = pl.len(), pl.col("altitude").count(), pl.col("onground").sum()
    assert reports.group_by("flight_id", "callsign", "icao24").agg(counts).sort(
        "flight_id"
    ).rows() == [
        ("4001E5_20240315T120200", None, "4001e5", 60, 60, 0),
        ("HB-XYZ_20240315T120000", "HB-XYZ", None, 60, 50, 10),
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (r.kml("<Placemark><name>Route</name></Placemark>"), "KML with no times"),
        (r.flightaware_kml(ONE)[:-99], "cut short"),
        (r.flightaware_kml(ONE).replace("<when>", "<when/><when>", 1), "61 times for 60"),
    ],
    ids=["no times", "cut short", "uneven"],
)
def test_kml_that_is_no_track_is_refused(tmp_path, content, words):
    with pytest.raises(tmaflow.InputError, match=words):
        r.read_bytes(tmp_path, content)


@pytest.mark.parametrize("write", [r.snapshots, r.states])
def test_a_folder_of_snapshots_and_a_zip_of_it(tmp_path, write):
    files = {f"day/history_{n}.json": text.encode() for n, text in enumerate(write(CLEAN[:40]))}
    files["day/history_3.json"] = gzip.compress(files["day/history_3.json"])
    files |= {"day/receiver.json": b'{"version": "1", "lat": 47, "lon": 8}', "day/.hidden": b"\x80"}
    files["day/night.json"] = b'{"time": 1710504000, "states": null}'
    (tmp_path / "day").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    packed, tally = r.read_bytes(tmp_path, r.zipped(dict(reversed(files.items()))))
    assert_same(packed, CLEAN[:40], [*MOTION, "icao24", "vertical_rate"])
    assert packed.equals(tmaflow.read(tmp_path / "day"))
    assert sorted(words.split()[-1] for words in tally) == ["night.json", "receiver.json"]


def test_recordings_in_a_zip_run_on_past_midnight(tmp_path):
    times = {"10.ast": 5, "9.ast": 86390}
    files = {name: r.block(r.record(1, time_s)) for name, time_s in times.items()}
    reports, _ = r.read_bytes(tmp_path, r.zipped(files), date="2024-03-15")
    assert reports["timestamp"].dt.day().to_list() == [15, 16]


def test_a_fault_in_a_zip_names_the_zip_and_the_file(tmp_path):
    good = r.opensky(CLEAN).encode()
    stored = r.zipped({"a.csv": good, "b.csv": good + b"\n"}, zipfile.ZIP_STORED)
    with pytest.raises(tmaflow.InputError, match=r"input: b\.csv: it is cut short or damaged"):
        r.read_bytes(tmp_path, stored.replace(b"\n\nPK", b"\n PK"))
    with pytest.raises(tmaflow.InputError, match=r"a\.csv: .* Unpack it first"):
        r.read_bytes(tmp_path, r.zipped({"a.csv": good}, zipfile.ZIP_BZIP2))


def test_positions_from_flightradar24s_api(tmp_path):
    text = "fr24_id,flight,callsign,lat,lon,alt,gspeed,timestamp,type,orig_icao,dest_icao\n"
    text += "35f2,XX12,TST12,47,8,5000,250,2024-05-01T12:00:00Z,A333,LSZH,KJFK\n"
    as_json = f'{{"data": {pl.read_csv(text.encode()).write_json()}}}'
    for content in (text, as_json):
        facts = r.read_bytes(tmp_path, content)[0].select(
            "callsign", "typecode", "origin", "destination"
        )
        assert facts.rows() == [("TST12", "A333", "LSZH", "KJFK")]


def track_of(reports, mode="<altitudeMode>absolute</altitudeMode>"):
    return re.search("(?s)<gx:Track>.*</gx:Track>", r.kml_track(reports, "TST1", mode=mode))[0]


STAMP = "<TimeStamp><when>2024-03-15T12:00:00Z</when></TimeStamp>"
POINT = (
    "<Point><altitudeMode>relativeToGround</altitudeMode><coordinates>8,47</coordinates></Point>"
)
RELATIVE = track_of(ONE[50:], "<altitudeMode>relativeToGround</altitudeMode>")
PLACEMARKS = {
    "a stamp": (STAMP + track_of(ONE), 60),
    "a point": (f"{STAMP}<MultiGeometry>{track_of(ONE)}{POINT}</MultiGeometry>", 60),
    "two modes": (f"<gx:MultiTrack>{track_of(ONE[:50])}{RELATIVE}</gx:MultiTrack>", 50),
    "one mode for both": (
        f"<gx:MultiTrack><altitudeMode>relativeToGround</altitudeMode>{track_of(ONE[:50])}"
        f"{track_of(ONE[50:], '')}</gx:MultiTrack>",
        50,
    ),
}


@pytest.mark.parametrize("name", PLACEMARKS)
def test_each_geometry_of_a_placemark_has_its_own_times_and_mode(tmp_path, name):
    body, heights = PLACEMARKS[name]
    reports, _ = r.read_bytes(tmp_path, r.kml(f"<Placemark><name>TST1</name>{body}</Placemark>"))
    assert_same(reports[:heights], ONE[:heights], PLACE)
    assert (len(reports), reports["altitude"].count()) == (60, heights)
    assert set(reports["flight_id"]) == set(NAMED.values())


@pytest.mark.parametrize("write", [r.snapshots, r.readsb_lines])
def test_only_an_aircraft_with_no_barometric_altitude_takes_its_geometric_one(tmp_path, write):
    written = write(CLEAN)
    lines = written.splitlines() if isinstance(written, str) else written
    documents = [json.loads(line) for line in lines]
    for aircraft in (one for each in documents for one in each.get("aircraft", [each])):
        if "alt_baro" in aircraft:
            aircraft["alt_geom"] = aircraft["alt_baro"] + 300
            if aircraft["flight"].strip() == "TST1":
                del aircraft["alt_baro"]
    reports, _ = r.read_bytes(tmp_path, "\n".join(map(json.dumps, documents)))
    higher = pl.col("altitude") + 300 * (pl.col("callsign") == "TST1")
    assert_same(reports, CLEAN.with_columns(higher), PLACE)
    assert set(reports.filter(altitude_source="geometric")["callsign"]) == {"TST1"}


def test_openskys_tracks_are_in_metres_alone_or_in_a_list(tmp_path):
    def track(own):
        values = (
            pl.col("timestamp").dt.epoch("s"),
            *PLACE[1:3],
            pl.col("altitude") * 0.3048,
            "track",
        )
        path = [[*row, False] for row in own.select(values).rows()]
        return {"icao24": own["icao24"][0], "callsign": own["callsign"][0] + "  ", "path": path}

    assert_same(r.read_bytes(tmp_path, json.dumps(track(ONE)))[0], ONE, [*PLACE, "icao24", "track"])
    flights = CLEAN.partition_by("callsign")
    reports, _ = r.read_bytes(tmp_path, json.dumps([track(own) for own in flights]))
    assert_same(reports, pl.concat(flights), PLACE)


def test_a_garmin_log_is_in_local_time_with_its_offset_beside_it(tmp_path):
    lines = [
        '#airframe_info, log_version="1.00", airframe_name="Test"',
        "#yyy-mm-dd, hh:mm:ss, hh:mm, ident, degrees, degrees, ft Baro, ft msl, kt, kt, deg, deg",
        "  Lcl Date, Lcl Time, UTCOfst, AtvWpt, Latitude, Longitude, "
        "AltB, AltMSL, IAS, GndSpd, HDG, TRK",
        "          ,         ,       ,       ,         ,          ,     ,     ,  0.0,     ,    ,",
    ]
    for time, north, east, feet, _, knots, track in ONE.select(MOTION).rows():
        local = time + timedelta(hours=12, minutes=45)
        cells = north, east, feet, feet + 90, 99, knots, 7, track
        lines.append(f"{local:%F, %T},  +12:45,  KLO, " + ",  ".join(map(str, cells)))
    reports, _ = r.read_bytes(tmp_path, "\n".join(lines))
    assert_same(reports, ONE, [name for name in MOTION if name != "callsign"])


def test_an_sbs_address_may_lack_its_leading_zeros(tmp_path):
    log = r.sbs(ONE.with_columns(icao24=pl.lit("008ab1")))
    reports, tally = r.read_bytes(tmp_path, re.sub("(?i)008ab1", "8AB1", log))
    assert reports["icao24"].to_list() == ["008ab1"] * 60 and "garbled" not in "".join(tally)
