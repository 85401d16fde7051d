"""The example that reads the SFO Museum's archive, on made-up records of the same shape."""

import json
import runpy
from datetime import UTC, datetime
from pathlib import Path

import pytest

import tmaflow

main = runpy.run_path(Path(__file__).parents[2] / "examples/sfo_museum.py")["main"]


def file_flight(archive, number, name, journey, start_s=None, kind="takeoff", **more):
    folder = archive / "data" / str(number)
    folder.mkdir(parents=True)
    record = {"sfomuseum:flight_id": name, "flysfo:journey": journey, **more}
    (folder / f"{number}.geojson").write_text(json.dumps({"properties": record}))
    (folder / f"{number}-alt-swim-route.geojson").write_text('{"properties": {}}')
    if start_s:
        track = {
            "properties": {
                "swim:timestamps": [start_s, start_s + 5, start_s + 10],
                "swim:elevations": [305, 335.3, 366],
            },
            "geometry": {"coordinates": [[-122.3, 37.6], [-122.3, 37.604], [-122.3, 37.608]]},
        }
        (folder / f"{number}-alt-swim-{kind}.geojson").write_text(json.dumps(track))


def test_each_track_is_in_the_table_once_with_its_flight(tmp_path):
    noon_s = 1_700_049_600  # by the clock in San Francisco, 8 hours behind UTC
    file_flight(
        tmp_path, 1, "20231115-D-AAA-12", "SFO-DEN-BOS", noon_s, **{"icao:aircraft": "A320"}
    )
    file_flight(tmp_path, 2, "20231115-D-BBB-7012", "SFO-DEN", noon_s)  # the same track again
    file_flight(tmp_path, 3, "20231115-A-CCC-3", "SYD-HNL-SFO", noon_s + 600, "approach")
    file_flight(tmp_path, 4, "20231115-A-DDD-4", "LAX-SFO")
    main(tmp_path, tmp_path / "month.parquet")

    reports = tmaflow.read(tmp_path / "month.parquet")
    assert reports.select("flight_id", "callsign", "typecode").unique().sort(
        "flight_id"
    ).rows() == [
        ("1", "AAA12", "A320"),
        ("3", "CCC3", None),
    ]
    assert [
        (o[-3:], d[-3:]) for o, d in reports[[0, -1]].select("origin", "destination").rows()
    ] == [
        ("SFO", "DEN"),
        ("HNL", "SFO"),
    ]
    first = reports.select("timestamp", "latitude", "longitude", "altitude").row(0)
    assert len(reports) == 6 and first == (
        datetime(2023, 11, 15, 20, tzinfo=UTC),
        37.6,
        -122.3,
        1001,
    )


def test_a_folder_without_tracks_is_refused(tmp_path):
    with pytest.raises(SystemExit, match="has no tracks"):
        main(tmp_path, tmp_path / "month.parquet")
