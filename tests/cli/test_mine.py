"""`tmaflow mine`: its options, its messages, and what it leaves on disk."""

import polars as pl
import pytest
from hand_made import ZURICH, arrival, stream, towards
from studies import PROMISED, contents, next_day, small_traffic

from tmaflow.units import FT


@pytest.fixture
def small_file(tmp_path):
    small_traffic().write_parquet(tmp_path / "small.parquet")
    return tmp_path / "small.parquet"


def test_flows_are_named_and_the_odd_one_out_is_explained(run, small_file, tmp_path):
    result = run("mine", small_file, "-o", tmp_path / "out")
    assert "busiest airport in the data: LSZH" in result.stderr
    flights = pl.read_csv(tmp_path / "out" / "flights.csv")
    assert dict(flights["flow"].value_counts().rows()) == {
        "ARR NE 14": 12,
        "ARR W 14": 6,
        "DEP 14 S": 9,
        None: 1,
    }
    odd = flights.row(by_predicate=pl.col("flight_id") == "odd", named=True)
    assert (
        odd["status"] == "outlier" and odd["outlier_score"] > 1 and "left DEP 14 S" in odd["reason"]
    )


def test_then_and_now(run, small_file, tmp_path):
    run("mine", small_file, "-o", tmp_path / "then")
    later = [
        stream(arrival, "A", 5, 61),
        stream(arrival, "B", 10, 270),
        stream(arrival, "N", 5, 340),
    ]
    next_day(pl.concat(later)).write_parquet(tmp_path / "later.parquet")
    said = run(
        "mine",
        tmp_path / "later.parquet",
        "--model",
        tmp_path / "then" / "model",
        "-o",
        tmp_path / "now",
    )
    moved = pl.read_csv(tmp_path / "now" / "comparison.csv")
    assert sorted(moved["flow", "flights_then", "flights_now", "share_now", "new"].rows()) == [
        ("ARR N 14", 0, 5, 0.25, True),
        ("ARR NE 14", 12, 5, 0.25, False),
        ("ARR W 14", 6, 10, 0.5, False),
        ("DEP 14 S", 9, 0, 0.0, False),
    ]
    assert "+16.7" in said.stdout
    run("mine", small_file, "-o", tmp_path / "now")
    assert not (tmp_path / "now" / "comparison.csv").exists()
    wrong = run(
        "mine",
        small_file,
        "--model",
        tmp_path / "then",
        "--radius",
        "30km",
        "-o",
        tmp_path / "x",
        status=2,
    )
    assert "a study of LSZH within 74.08 km" in wrong.stderr
    book = tmp_path / "then" / "model" / "flows.npz"
    book.write_bytes(book.read_bytes()[:-100])
    assert (
        "flows.npz is damaged"
        in run(
            "mine", small_file, "--model", tmp_path / "then", "-o", tmp_path / "x", status=2
        ).stderr
    )


def test_flows_are_named_after_the_users_waypoints_and_runways(run, small_file, tmp_path):
    def degrees(bearing, distance_m):
        return [float(value) for value in ZURICH.to_degrees(*towards(bearing, distance_m))]

    points = [("SIERA", *degrees(57, 72e3)), ("NOWAY", *degrees(130, 70e3)), ("FAR", 0.0, 0.0)]
    pl.DataFrame(points, ["ident", "latitude_deg", "longitude_deg"], orient="row").write_csv(
        tmp_path / "points.csv"
    )
    columns = [
        f"{end}_{c}" for end in ("le", "he") for c in ("ident", "latitude_deg", "longitude_deg")
    ]
    strip = [("13L", *degrees(320, 1500), "31R", *degrees(140, 1500))]
    pl.DataFrame(strip, columns, orient="row").write_csv(tmp_path / "runways.csv")
    chart = "--waypoints", tmp_path / "points.csv", "--runways", tmp_path / "runways.csv"
    run("mine", small_file, *chart, "-o", tmp_path / "out")
    names = set(pl.read_csv(tmp_path / "out" / "flows.csv")["flow"])
    assert names == {"ARR SIERA 13L", "ARR W 13L", "DEP 13L S"}


@pytest.mark.parametrize("flights", [1, 2])
@pytest.mark.parametrize("method", ["auto", "ofae-dpca"])
def test_too_few_flights_still_writes_everything(run, tmp_path, flights, method):
    stream(arrival, "A", flights, 60).write_csv(tmp_path / "few.csv")
    result = run("mine", tmp_path / "few.csv", "--method", method, "-o", tmp_path / "out")
    assert {path.name for path in (tmp_path / "out").iterdir()} >= PROMISED
    for text in (
        result.stdout,
        *((tmp_path / "out" / n).read_text() for n in ("summary.json", "report.html")),
    ):
        assert "Too few flights for any flow" in text


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (
            None,
            ["--airport", "EGLL"],
            "no arrival or departure at EGLL. Its tracks begin or end at LSZH (about 28)",
        ),
        (None, ["--airport", "XXXX"], "No airport has the code 'XXXX'"),
        (None, ["--radius", "40"], "Give it with its unit"),
        (None, ["--radius", "900km"], "Give 5km to 500km"),
        (None, ["--flows", "0"], "--flows takes 1 or more"),
        (None, ["--repair-lambda", "2"], "from 0 to 1"),
        ({"latitude": "longitude", "longitude": "latitude"}, ["--airport", "LSZH"], "swapped"),
        ({"latitude": "longitude", "longitude": "latitude"}, [], "swapped"),
        ({"altitude": pl.col("altitude") * FT}, ["--airport", "LSZH"], "--unit altitude=m"),
        ({"altitude": pl.col("altitude") + 15000}, [], "no arrival or departure"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_an_earlier_result(
    run, tmp_path, change, options, cause
):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "flights.csv").write_text("earlier")
    small_traffic().with_columns(**change or {}).write_parquet(tmp_path / "bad.parquet")
    before = contents(tmp_path)
    result = run("mine", tmp_path / "bad.parquet", *options, "-o", tmp_path / "out", status=2)
    assert cause in result.stderr and result.stderr.count("Error:") == 1
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "content", [lambda good: b"", lambda good: good[:-50], lambda good: b"%PDF-1.7\n\0\1"]
)
def test_an_empty_cut_or_foreign_file_is_named(run, small_file, tmp_path, content):
    small_file.write_bytes(content(small_file.read_bytes()))
    assert "small.parquet" in run("mine", small_file, "-o", tmp_path / "out", status=2).stderr
    assert not (tmp_path / "out").exists()


def test_a_failure_while_writing_leaves_the_earlier_result_whole(
    run, small_file, tmp_path, monkeypatch
):
    run("mine", small_file, "-o", tmp_path / "out")
    before = contents(tmp_path / "out")

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("tmaflow.views.report_page", full_disk)
    result = run("mine", small_file, "--radius", "30km", "-o", tmp_path / "out", status=2)
    assert "No space left" in result.stderr and contents(tmp_path / "out") == before


def test_a_users_file_with_the_name_of_a_result_is_not_replaced(run, tmp_path):
    small_traffic().write_csv(own := tmp_path / "flights.csv")
    before = contents(tmp_path)
    assert "flights.csv is also an input" in run("mine", own, "-o", tmp_path, status=2).stderr
    assert contents(tmp_path) == before


def test_an_output_that_is_a_file_is_refused(run, small_file):
    assert "cannot be written" in run("mine", small_file, "-o", small_file, status=2).stderr
