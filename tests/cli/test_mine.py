"""The main job, through the command line and Python."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import shapely
from hand_made import START_S, ZURICH, along, arrival, as_reports, departure, stream, towards
from sklearn.metrics import adjusted_rand_score
from watching import Watch, eventually

import tmaflow
from tmaflow.airport import find_airport
from tmaflow.simulation import AIRPORT, Scenario, simulate, write
from tmaflow.sources.attributes import apply_labels, read_labels
from tmaflow.units import FT, FT_PER_MIN, KT

PROMISED = {
    "flights.csv",
    "tracks.parquet",
    "flows.geojson",
    "routes.geojson",
    "summary.json",
    "report.html",
    "model",
}


@pytest.fixture(scope="module")
def small():
    return pl.concat(
        [
            stream(arrival, "A", 12, 60),
            stream(arrival, "B", 6, 270, at=100),
            stream(departure, "D", 9, 200, at=200),
            departure("odd", 30, at=50),
        ]
    )


@pytest.fixture
def small_file(small, tmp_path):
    small.write_parquet(tmp_path / "small.parquet")
    return tmp_path / "small.parquet"


@pytest.fixture(scope="module")
def day():
    return simulate(600, seed=5)


@pytest.fixture(scope="module")
def study(day):
    return tmaflow.mine(day.reports, AIRPORT)


def flows_by(study, key="flight_id"):
    return dict(study.flights.filter(pl.col("movement") != "other")[key, "flow"].rows())


def agreement(flights):
    labelled = flights.drop_nulls("label")
    return adjusted_rand_score(labelled["label"], labelled["flow"].fill_null(labelled["flight_id"]))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_demo_writes_everything_and_says_that_it_is_simulated(run, tmp_path):
    said = run("demo", "-o", tmp_path).stdout
    assert {path.name for path in tmp_path.iterdir()} >= PROMISED
    assert "Simulated" in said and "ARR NE 07L" in said
    summary = json.loads((tmp_path / "summary.json").read_text())
    total = summary["flights"].pop("total")
    assert summary["simulated"] and total == sum(summary["flights"].values()) == 1000
    flights = pl.read_csv(tmp_path / "flights.csv", try_parse_dates=True)
    assert flights["flight_id"].n_unique() == total
    assert agreement(apply_labels(flights, read_labels(tmp_path / "simulated.truth.csv"))) > 0.93
    tracks = pl.read_parquet(tmp_path / "tracks.parquet")
    usable = flights.filter(pl.col("status").is_in(["in_flow", "outlier"]))
    assert set(tracks["flight_id", "flow"].rows()) == set(usable["flight_id", "flow"].rows())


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


def test_strays_and_go_arounds_are_outliers(day, study):
    flights = study.flights.join(day.truth, on="flight_id", suffix="_true")
    assert set(flights.filter(pl.col("go_arounds_true") > 0)["status"]) == {"outlier"}
    assert (flights.filter("stray")["status"] == "outlier").mean() > 0.6
    assert (flights.filter(~pl.col("stray"))["status"] == "outlier").mean() < 0.05


def test_a_flight_far_too_high_is_an_outlier():
    high = departure("high").with_columns(
        pl.min_horizontal(pl.col("altitude") * 2 - 1400, 24400).alias("altitude")
    )
    flights = tmaflow.mine(pl.concat([stream(departure, "D", 25, 200), high]), "ZRH").flights
    assert flights.filter(status="outlier")["flight_id"].to_list() == ["high"]
    assert "too high" in flights.filter(status="outlier")["reason"][0]


def test_a_thin_flow_survives_beside_one_thirty_times_as_busy():
    reports = pl.concat(
        [stream(departure, "D", 150, 200, spread_deg=5), stream(departure, "T", 5, 235)]
    )
    assert tmaflow.mine(reports, "LSZH").summary["flows"] == {"DEP 14 S": 150, "DEP 14 SW": 5}


@pytest.mark.parametrize("method", ["auto", "dtw-dbscan", "ofae-dpca", "ofae-dtw-dpca"])
@pytest.mark.parametrize("others", [0, 5])
def test_copies_of_one_track_give_finite_results(method, others):
    copies = [arrival(f"C{k}", at=300 * k) for k in range(20)]
    reports = pl.concat(copies + [arrival(f"O{k}", 180 + 25 * k) for k in range(others)])
    flights = tmaflow.mine(reports, "LSZH", method=method).flights
    assert flights["outlier_score"].is_finite().all()
    assert flights.filter(pl.col("flight_id").str.starts_with("C"))["flow"].unique().to_list() == [
        "ARR NE 14"
    ]


@pytest.mark.parametrize(
    "choice",
    [
        {"method": "dtw-dbscan"},
        {"method": "ofae-dpca", "flows": 2, "cutoff": 1.0},
        {"method": "ofae-dtw-dpca", "flows": 2},
    ],
)
def test_published_methods_tell_two_flows_apart(choice):
    reports = pl.concat(
        [stream(arrival, "A", 30, 60, spread_deg=4), stream(arrival, "B", 30, 270, spread_deg=4)]
    )
    inside = tmaflow.mine(reports, "LSZH", **choice).flights.drop_nulls("flow")
    assert len(inside) > 50
    assert {(name[0], flow) for name, flow in inside["flight_id", "flow"].rows()} == {
        ("A", "ARR NE 14"),
        ("B", "ARR W 14"),
    }


@pytest.mark.parametrize("count", [5, 30])
def test_the_number_of_flows_can_be_given(day, count):
    assert len(tmaflow.mine(day.reports, AIRPORT, flows=count).flows.names) == count


def test_shuffled_rows_and_files_give_the_same_result(day, study, tmp_path):
    shuffled = day.reports.sample(fraction=1, shuffle=True, seed=1)
    for k, piece in enumerate(shuffled.iter_slices(50_000)):
        piece.write_parquet(tmp_path / f"{9 - k}.parquet")
    assert tmaflow.mine(tmp_path, AIRPORT).flights.equals(study.flights)


def test_a_file_for_each_flight_gives_the_same_result(day, tmp_path):
    for (name,), flight in day.reports.group_by("flight_id"):
        flight.write_parquet(tmp_path / f"{name}.parquet")
    for airport in AIRPORT, None:
        assert tmaflow.mine(tmp_path, airport).flights.equals(
            tmaflow.mine(day.reports, airport).flights
        )


def test_two_flows_side_by_side_are_parted_beside_a_wide_fan():
    fan = stream(departure, "F", 200, 110, spread_deg=25)
    twins = [
        stream(departure, name, 22, gate, spread_deg=3) for name, gate in (("A", 200), ("B", 213))
    ]
    between = stream(departure, "M", 2, 206.5, spread_deg=1.2)
    flights = tmaflow.mine(pl.concat([fan, *twins, between]), "LSZH").flights
    pairs = {
        (name[0], flow) for name, flow in flights["flight_id", "flow"].rows() if name[0] != "M"
    }
    assert len(pairs) == len({flow for _, flow in pairs}) == 3


def test_left_and_right_turns_to_one_gate_are_two_flows():
    def turning(name, side, k):
        abeam = towards(140 + 90 * side, 8e3 + 900 * k)
        gate = towards(320 - side * (k - 1), 90e3)
        xy, flown = along([[0, 0], towards(140, 9e3), towards(140, 9e3) + abeam, abeam, gate], 4)
        return as_reports(name, xy, np.minimum(flown * 0.1, 7000), START_S + 300 * k + flown / 90)

    reports = [turning(f"{n}{k}", side, k) for n, side in (("L", -1), ("R", 1)) for k in range(4)]
    others = stream(departure, "D", 40, 140)
    flights = tmaflow.mine(pl.concat([*reports, others]), "LSZH").flights
    pairs = {(name[0], flow) for name, flow in flights["flight_id", "flow"].rows()}
    assert len(pairs) == len({flow for _, flow in pairs} - {None}) == 3


def test_an_unlisted_airport_is_found_from_its_tracks(day, study):
    found = tmaflow.mine(day.reports)
    assert np.hypot(*AIRPORT.to_plane(found.airport.latitude, found.airport.longitude)) < 1500
    assert set(found.flows.names) == set(study.flows.names)
    with pytest.raises(tmaflow.InputError, match="give --airport 4"):
        tmaflow.mine(day.reports, "LSZH")


def test_traffic_that_stays_high_makes_no_airport(day):
    with pytest.raises(tmaflow.InputError, match="no arrival or departure at any airport"):
        tmaflow.mine(day.reports.filter(pl.col("altitude") > 9000))


def test_pandas_is_accepted(small):
    assert tmaflow.mine(small.to_pandas(), "LSZH").flights.equals(
        tmaflow.mine(small, "LSZH").flights
    )


@pytest.mark.parametrize("suffix", [".pcap", ".sbs"])
def test_a_day_gives_the_same_flows_in_any_format(study, tmp_path, suffix):
    write(Scenario(600, seed=5), tmp_path / f"day{suffix}")
    theirs = flows_by(tmaflow.mine(tmp_path / f"day{suffix}", AIRPORT), "callsign")
    ours = flows_by(study, "callsign")
    assert theirs.keys() == ours.keys()
    different = [name for name in ours if ours[name] != theirs[name]]
    assert len(different) <= 6 and all(None in (ours[name], theirs[name]) for name in different)


def test_saved_flows_give_the_same_flights_the_same_names(day, study, tmp_path):
    study.save(tmp_path)
    again = tmaflow.mine(day.reports, model=tmp_path)
    assert flows_by(again) == flows_by(study)
    assert not again.comparison["new"].any() and (again.comparison["share_change"] == 0).all()


def test_then_and_now(run, small_file, tmp_path):
    run("mine", small_file, "-o", tmp_path / "then")
    later = [
        stream(arrival, "A", 5, 61),
        stream(arrival, "B", 10, 270),
        stream(arrival, "N", 5, 340),
    ]
    pl.concat(later).write_parquet(tmp_path / "later.parquet")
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


def test_attributes_reach_the_flights(small):
    types = pl.DataFrame({"flight_id": ["A0", "D1"], "typecode": ["B77W", "A320"]})
    flights = tmaflow.mine(small, "LSZH", attributes=types).flights.drop_nulls("typecode")
    assert flights["flight_id", "typecode"].rows() == types.rows()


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


def test_every_movement_rejected_still_writes_everything(tmp_path):
    whole = arrival("gap")
    study = tmaflow.mine(pl.concat([whole[:100], whole[170:]]), "LSZH")
    study.save(tmp_path)
    assert study.summary["rejected"] == {"gap beyond repair": 1}
    assert {path.name for path in tmp_path.iterdir()} >= PROMISED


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
    run, small, tmp_path, change, options, cause
):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "flights.csv").write_text("earlier")
    small.with_columns(**change or {}).write_parquet(tmp_path / "bad.parquet")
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


def test_a_users_file_with_the_name_of_a_result_is_not_replaced(run, small, tmp_path):
    small.write_csv(own := tmp_path / "flights.csv")
    before = contents(tmp_path)
    assert "flights.csv is not from an earlier" in run("mine", own, "-o", tmp_path, status=2).stderr
    assert contents(tmp_path) == before


def test_an_output_that_is_a_file_is_refused(run, small_file):
    assert "cannot be written" in run("mine", small_file, "-o", small_file, status=2).stderr


def test_text_stays_text_in_csv(small, tmp_path):
    hostile = small.with_columns(pl.col("flight_id", "callsign").replace("A0", "=1+1"))
    tmaflow.mine(hostile, "LSZH").save(tmp_path)
    assert (tmp_path / "flights.csv").read_text().count("'=1+1") == 2
    assert "=1+1" in pl.read_parquet(tmp_path / "tracks.parquet")["callsign"]


def test_evaluate_scores_every_method(run, tmp_path):
    write(Scenario(200, seed=2, runway="07"), tmp_path / "day.pcap")
    labels = "--labels", tmp_path / "day.truth.csv"
    said = run(
        "evaluate",
        tmp_path / "day.pcap",
        "--airport",
        AIRPORT.code,
        *labels,
        "-o",
        tmp_path / "out",
    )
    table = pl.read_csv(tmp_path / "out" / "flow_methods.csv")
    assert table["method"].to_list() == ["auto", "dtw-dbscan", "ofae-dpca", "ofae-dtw-dpca"]
    flights = tmaflow.mine(tmp_path / "day.pcap", AIRPORT).flights
    expected = agreement(apply_labels(flights, read_labels(labels[1])))
    assert table["ari"][0] == pytest.approx(expected, abs=0.001) and expected > 0.85
    for name in "silhouette_as_published", "silhouette_on_tracks", "outlier_share":
        assert table[name].null_count() == 0 and table[name].is_between(0, 1).all()
    assert "simulated traffic" in said.stdout and (tmp_path / "out" / "intent_forks.csv").exists()


def test_evaluate_with_too_few_flights(run, tmp_path):
    arrival("A").write_csv(tmp_path / "one.csv")
    run("evaluate", tmp_path / "one.csv", "-o", tmp_path / "out")
    assert pl.read_csv(tmp_path / "out" / "flow_methods.csv")["flows"].to_list() == [0] * 4


@pytest.mark.parametrize(
    ("name", "code", "radius", "least"),
    [("barcelona", "LEBL", "42km", 0.85), ("hong_kong", "VHHH", "120km", 0.97)],
)
def test_real_flows_match_their_labels(real_data, name, code, radius, least):
    study = tmaflow.mine(real_data / "tracks" / f"{name}.parquet", radius=radius)
    labels = pl.read_csv(real_data / "tracks" / f"{name}.labels.csv").select("flight_id", "label")
    assert study.airport.code == code
    assert agreement(study.flights.join(labels, on="flight_id")) >= least


@pytest.mark.parametrize(
    ("code", "counts"), [("LFPG", [48, 67]), ("LFPO", [27, 31]), ("LFPB", [16, 35])]
)
def test_three_close_airports_each_get_their_own(real_data, code, counts):
    summary = tmaflow.mine(real_data / "tracks" / "paris.parquet", code).summary
    assert [summary["movements"][kind] for kind in ("arrival", "departure")] == counts
    assert summary["flights"]["total"] == 238


def test_a_real_capture_from_its_bytes(real_data):
    flights = tmaflow.mine(real_data / "asterix" / "cat062_argentina_54min.pcap", "SACO").flights
    assert flights.filter(movement="departure")["origin"].to_list() == ["SACO"] * 4


def test_real_tracks_saved_in_other_ways_give_the_same_flows(real_data, tmp_path):
    reports = pl.read_parquet(real_data / "tracks" / "barcelona.parquet")
    clean = tmaflow.mine(reports, "LEBL", radius="42km").flights
    seconds = pl.col("timestamp").dt.epoch("ms") / 1000
    reports.select(
        time=seconds.ceil().cast(int),
        icao24=(pl.col("flight_id").rank("dense") + 400_000).cast(str),
        lat="latitude",
        lon="longitude",
        velocity=pl.lit(None, float) * KT,
        heading=pl.lit(None, float),
        vertrate=pl.col("vertical_rate") * FT_PER_MIN,
        callsign="callsign",
        onground=False,
        alert=False,
        spi=False,
        squawk=None,
        baroaltitude=pl.col("altitude") * FT,
        geoaltitude=None,
        lastposupdate=seconds,
        lastcontact=seconds,
    ).write_csv(tmp_path / "opensky.csv")
    rows = reports.sample(fraction=1, shuffle=True, seed=0).write_csv(
        separator=";", decimal_comma=True
    )
    (tmp_path / "sheet.csv").write_text(f"Departures of one day\n\n{rows}")
    for name in "opensky.csv", "sheet.csv":
        other = tmaflow.mine(tmp_path / name, "LEBL", radius="42km").flights
        assert other["callsign", "flow"].equals(clean["callsign", "flow"])
        assert np.allclose(other["distance_nm"], clean["distance_nm"], atol=0.011)


def test_the_live_demo_serves_simulated_traffic(tmp_path):
    with Watch("-o", tmp_path, command=("demo", "--live")) as watching:
        assert eventually(lambda: watching.state()["aircraft"]) and watching.state()["simulated"]
        assert watching.stop() == 0


def test_flows_saved_in_format_1_still_name_later_traffic(small):
    """The saved file is of the `small` traffic, and must never be made again."""
    study = tmaflow.mine(small, model=Path(__file__).parents[1] / "data" / "model_format_1")
    assert study.summary["flows"] == {"ARR NE 14": 12, "ARR W 14": 6, "DEP 14 S": 9}
    assert not study.comparison["new"].any() and study.comparison["flights_then"].sum() == 27
