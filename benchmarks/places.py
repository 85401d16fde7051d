"""The case of `passes`: a question put to a month of real traffic."""

import json
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import shapely
from inputs import real
from measuring import TMAFLOW, Figure, command

# Under the final approach to runways 28, across it, and around the northern peninsula.
_SHAPES = {
    "point": {"type": "Point", "coordinates": [-122.27, 37.56]},
    "line": {"type": "LineString", "coordinates": [[-122.27, 37.53], [-122.21, 37.61]]},
    "area": shapely.box(-122.51, 37.68, -122.37, 37.81).__geo_interface__,
}


def passes(scratch: Path) -> Iterator[Figure]:
    """`passes` on San Francisco's real month, as a whole command."""
    study, place, output = scratch / "study", scratch / "place.geojson", scratch / "passes.csv"
    command(TMAFLOW, "mine", real("tracks/san_francisco.parquet"), "--airport", "KSFO", "-o", study)
    for kind, shape in _SHAPES.items():
        place.write_text(json.dumps(shape))
        cost = command(TMAFLOW, "passes", study, "--places", place, "-o", output, runs=3)
        detail = f"{len(pl.read_csv(output, infer_schema=False)):,} passes; {cost}"
        yield Figure(f"one {kind}", cost.wall_s, "s", detail, most=2)
