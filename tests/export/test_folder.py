"""The files of a study."""

import json

import polars as pl
import pytest
import shapely
from hand_made import arrival, stream
from studies import PROMISED, small_traffic

import tmaflow
from tmaflow.airport import find_airport


@pytest.mark.parametrize("code", ["LSZH", "NFNM"])
def test_geojson_follows_the_standard_and_corridors_hold_their_flights(code, tmp_path):
    reports = stream(arrival, "A", 20, 260, spread_deg=4, airport=find_airport(code))
    tmaflow.mine(reports, code).save(tmp_path)
    centre, corridor = json.loads((tmp_path / "flows.geojson").read_text())["features"]
    assert centre["properties"]["flights"] == 20
    area = shapely.geometry.shape(corridor["geometry"])
    parts = shapely.get_parts(area)
    assert len(parts) == (2 if code == "NFNM" else 1)
    assert all(p.is_valid and p.exterior.is_ccw and p.bounds[2] - p.bounds[0] < 2 for p in parts)
    assert shapely.geometry.shape(centre["geometry"]).length < 2
    tracks = pl.read_parquet(tmp_path / "tracks.parquet")
    assert 0.8 < shapely.contains_xy(area, tracks["longitude", "latitude"].to_numpy()).mean() < 1


@pytest.mark.parametrize("name", ["=1+1", " =1+1"])
def test_a_places_name_stays_text_in_csv(tmp_path, name):
    point = {"type": "Point", "coordinates": [8.55, 47.46]}
    place = {"type": "Feature", "geometry": point, "properties": {"name": name}}
    tmaflow.mine(small_traffic(), "LSZH", places=place, within="5km").save(tmp_path)
    assert pl.read_csv(tmp_path / "place_passes.csv")["place"].str.starts_with("'").all()


def test_text_stays_text_in_csv(tmp_path):
    hostile = small_traffic().with_columns(pl.col("flight_id", "callsign").replace("A0", "=1+1"))
    tmaflow.mine(hostile, "LSZH").save(tmp_path)
    assert (tmp_path / "flights.csv").read_text().count("'=1+1") == 2
    assert "=1+1" in pl.read_parquet(tmp_path / "tracks.parquet")["callsign"]


def test_every_movement_rejected_still_writes_everything(tmp_path):
    study = tmaflow.mine(arrival("few").tail(60).gather_every(15), "LSZH")
    study.save(tmp_path)
    assert study.summary["rejected"] == {"too few reports": 1}
    assert {path.name for path in tmp_path.iterdir()} >= PROMISED
