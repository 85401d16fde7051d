"""What the tests of whole studies share."""

from functools import cache
from pathlib import Path

import polars as pl
from hand_made import arrival, departure, stream
from sklearn.metrics import adjusted_rand_score

PROMISED = {
    "flights.csv",
    "tracks.parquet",
    "flows.geojson",
    "routes.geojson",
    "summary.json",
    "report.html",
    "model",
}


@cache
def small_traffic():
    """Three flows at Zurich, and one odd departure."""
    return pl.concat(
        [
            stream(arrival, "A", 12, 60),
            stream(arrival, "B", 6, 270, at=100),
            stream(departure, "D", 9, 200, at=200),
            departure("odd", 30, at=50),
        ]
    )


def next_day(reports):
    return reports.with_columns(pl.col("timestamp").dt.offset_by("1d"))


def agreement(flights):
    labelled = flights.drop_nulls("label")
    return adjusted_rand_score(labelled["label"], labelled["flow"].fill_null(labelled["flight_id"]))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
