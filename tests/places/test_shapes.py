"""Users' GeoJSON: where its edges lie, and what is refused, under caps on memory and time."""

import json
import subprocess
import sys

import numpy as np
import pytest
import shapely

from tmaflow.airport import find_airport, geojson


def ring(*corners):
    return {"type": "Polygon", "coordinates": [[*corners, corners[0]]]}


def box(west, south, east, north):
    return ring([west, south], [east, south], [east, north], [west, north])


@pytest.mark.parametrize(
    ("code", "area", "inside", "outside"),
    [
        ("LSZH", box(3, 47.5, 14, 49), (47.5002, 8.5), (47.4998, 8.5)),
        ("LSZH", box(-180, -90, 180, 47.5), (47.4998, 8.5), (47.5002, 8.5)),
        ("NFNM", box(179, -17, -179, -16), (-16.9998, 180), (-17.0002, 180)),
        ("LSZH", ring([8, 47], [9, 48], [9, 47], [8, 48]), (47.5, 8.1), (47.1, 8.5)),
    ],
    ids=["wide", "half the world", "over the antimeridian", "bow tie"],
)
def test_an_edge_is_straight_in_degrees(code, area, inside, outside):
    airport = find_airport(code)
    ((_, shape),) = geojson.read(area, airport)
    x_m, y_m = airport.to_plane(*np.array([inside, outside]).T)
    assert shapely.contains_xy(shape, x_m, y_m).tolist() == [True, False]


def scattered(count):
    return np.random.default_rng(1).uniform((8.3, 47.3), (8.8, 47.6), (count, 2)).round(4).tolist()


def named_alike(count):
    point = {"type": "Point", "coordinates": [8.5, 47.4]}
    return {
        "type": "FeatureCollection",
        "features": [geojson.feature(point, {"name": "A"})] * count,
    }


CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from tmaflow.airport import find_airport
from tmaflow.errors import InputError
from tmaflow.places.shapes import find_places
said = {}
for path in sys.argv[1:]:
    try:
        said[path] = find_places(None, path, "2km", find_airport("LSZH"), 74e3)[-1].name
    except InputError as error:
        said[path] = str(error)
print(json.dumps(said))
"""
CASES = {
    "a million": (
        lambda: {"type": "MultiPoint", "coordinates": [(8, 47)] * 10**6},
        "100,000 points",
    ),
    "empty lists": (lambda: [[]] * 3_000_000, "2,000,000 positions"),
    "one name": (lambda: named_alike(2000), "A (2000)"),
    "too many": (lambda: named_alike(3000), "the limit is 2,000"),
    "a scribble": (lambda: ring(*scattered(5000)), "cross themselves over 1,000 times"),
    "to and fro": (lambda: ring(*[[-170, 0], [140, 50]] * 9999), "of lines and outlines"),
    "a huge number": (lambda: {"type": "Point", "coordinates": [10**400, 47]}, "not valid GeoJSON"),
    "half a letter": (lambda: geojson.feature(box(8.4, 47.4, 8.5, 47.5), {"name": "\ud800"}), "?"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are those of Linux")
def test_places_at_or_past_a_limit(tmp_path):
    for name, (content, _) in CASES.items():
        (tmp_path / name).write_text(json.dumps(content()))
    done = subprocess.run([sys.executable, "-c", CAPPED, *CASES], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    said = json.loads(done.stdout)
    assert not {name: said[name] for name, (_, words) in CASES.items() if words not in said[name]}
