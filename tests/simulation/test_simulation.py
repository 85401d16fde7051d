import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from asterix.base import Bits, RawDatablock
from asterix.generated import Cat_062_1_20
from polars.testing import assert_frame_equal

import tmaflow
from tmaflow import reports
from tmaflow.airport import find_airport
from tmaflow.errors import InputError
from tmaflow.simulation import AIRPORT, Scenario, datagrams, simulate, simulate_pieces, write
from tmaflow.sources.attributes import apply_labels, read_labels
from tmaflow.sources.options import ReadOptions
from tmaflow.units import FT, KT, NM


@pytest.fixture(scope="module")
def day():
    return simulate()


@pytest.fixture(scope="module")
def clean():
    return simulate(400, seed=1, faults=False, hold_share=0.2, go_around_share=0.1)


def in_plane(simulation):
    table = simulation.reports
    x, y = AIRPORT.to_plane(table["latitude"].to_numpy(), table["longitude"].to_numpy())
    table = table.with_columns(x=x, y=y, range_nm=np.hypot(x, y) / NM)
    return table.join(simulation.truth.drop("timestamp"), "flight_id", maintain_order="left")


def change(name):
    return pl.col(name).diff().over("flight_id")


def turn_deg():
    return (change("track") + 180) % 360 - 180


def test_reports_are_the_standard_table_in_time_order(day):
    assert dict(day.reports.schema).items() <= {**reports.SCHEMA, **reports.OPTIONAL}.items()
    assert day.reports.columns[: len(reports.SCHEMA)] == list(reports.SCHEMA)
    assert day.reports["timestamp"].is_sorted()
    assert day.reports["simulated"].all()
    time = pl.col("timestamp")
    seen = day.reports.group_by("flight_id").agg(start=time.min(), end=time.max())
    assert len(seen) == 1000
    assert_frame_equal(seen, day.truth.select(seen.columns), check_row_order=False)


def test_the_seed_decides_everything():
    first, again, other = (simulate(30, seed=seed) for seed in (3, 3, 4))
    assert first.reports.equals(again.reports) and first.truth.equals(again.truth)
    assert not first.reports.equals(other.reports)


def test_the_airport_is_no_real_one():
    assert find_airport(AIRPORT.code).name == AIRPORT.code


def test_aircraft_fly_as_aircraft_can(clean):
    steps = in_plane(clean).select(
        "groundspeed",
        "vertical_rate",
        turn=turn_deg().abs() / 4,
        speed=(change("x") ** 2 + change("y") ** 2).sqrt() / 4 / KT,
        climb=change("altitude") * 15,
    )
    assert 2.9 < steps["turn"].max() < 4.5  # rate one in the air is a little more in a headwind
    assert (steps["speed"] - steps["groundspeed"]).abs().max() < 10
    assert (steps["climb"] - steps["vertical_rate"]).abs().max() < 700
    assert -2700 < steps["vertical_rate"].min() < steps["vertical_rate"].max() < 4000


def test_flights_use_the_runway_that_the_truth_names(clean):
    table = in_plane(clean)
    arriving = pl.col("movement") == "arrival"
    ends = table.filter(pl.when(arriving).then("track_end").otherwise("track_begin"))
    ends = ends.drop_nulls("runway").join_asof(clean.runway_changes, on="timestamp")
    assert (ends["runway"].str.head(2) == ends["direction"]).all()
    assert (ends["altitude"] - AIRPORT.elevation_m / FT).abs().max() < 550  # pressure altitude
    for runway in clean.runways.rows(named=True):
        own = ends.filter(pl.col("runway").is_in([runway["le_ident"], runway["he_ident"]]))
        x, y = AIRPORT.to_plane(
            *(
                np.array([runway[f"{e}_{c}_deg"] for e in ("le", "he")])
                for c in ("latitude", "longitude")
            )
        )
        start, end = x + 1j * y
        along = (own["x"].to_numpy() + 1j * own["y"].to_numpy() - start) / (end - start)
        assert len(own) > 50 and abs(along.imag).max() < 0.01
        assert -0.01 < along.real.min() < along.real.max() < 1.01


def test_holds_and_go_arounds_are_flown_as_the_truth_says(clean):
    lowest = pl.col("altitude").cum_min()
    flights = (
        in_plane(clean)
        .filter(movement="arrival", stray=False)
        .with_columns(turn=turn_deg())
        .group_by("flight_id", "holds", "go_arounds")
        .agg(
            circled=pl.col("turn").filter(pl.col("range_nm") > 26).sum().abs() > 270,
            climbed=(pl.col("altitude") - lowest).max() > 1000,
            left=((pl.col("range_nm").cum_min() < 38) & (pl.col("range_nm") > 40)).any(),
        )
    )
    assert (flights["circled"] == (flights["holds"] > 0)).all()
    assert (flights["climbed"] == (flights["go_arounds"] > 0)).all()
    assert flights["climbed"].sum() > 5 and flights["left"].sum() > 2


def test_departures_pass_the_forks_of_their_branches(clean):
    table = in_plane(clean)
    assert len(clean.forks) == 10
    for fork in clean.forks.rows(named=True):
        (x,), (y,) = AIRPORT.to_plane(np.array([fork["latitude"]]), np.array([fork["longitude"]]))
        apart_nm = ((pl.col("x") - x) ** 2 + (pl.col("y") - y) ** 2).sqrt() / NM
        turns = {}
        for branch in ("straight", "turning"):
            mine = table.filter(pl.col("branches").str.contains(f"{fork['fork']}/{fork[branch]}"))
            near = mine.with_columns(turn=turn_deg()).filter(apart_nm < 4.5)
            assert near["flight_id"].n_unique() == mine["flight_id"].n_unique() > 0
            turns[branch] = near.group_by("flight_id").agg(pl.col("turn").sum().abs())["turn"]
        assert turns["straight"].median() < 20 < 45 < turns["turning"].median()


def test_a_day_is_hard(day):
    sizes = day.truth["label"].drop_nulls().value_counts()["count"]
    assert len(sizes) == 22 and sizes.max() > 20 * sizes.min()
    assert day.runway_changes["direction"].to_list()[:2] == ["07", "25"]
    assert all(day.truth[name].sum() > 0 for name in ("holds", "go_arounds", "stray"))
    unlabelled = day.truth["stray"] | (day.truth["movement"] == "other")
    assert (day.truth["label"].is_null() == unlabelled).all()
    table = in_plane(day).with_columns(gap_s=change("timestamp").dt.total_seconds())
    assert (table["gap_s"] > 30).sum() > 20 and 0.005 < table["coasted"].mean() < 0.04
    jumps = table.filter(pl.col("gap_s") == 4).select(
        position=(change("x").abs() > 5000).sum(),
        altitude=(change("altitude").abs() > 10_000).sum(),
    )
    assert min(jumps.row(0)) > 20


def test_track_numbers_are_reused_but_never_shared(day):
    flights = day.reports.filter("track_begin").join(day.truth, "flight_id").sort("start")
    free = flights.select((pl.col("start") - pl.col("end").shift()).over("track_number"))["start"]
    assert free.count() > 500 and free.dt.total_seconds().min() > 0


def test_the_second_papers_size_comes_in_ordered_pieces():
    scenario = Scenario(9000, 34, departure_share=1, overflight_share=0, runway="07", interval_s=10)
    pieces = list(simulate_pieces(scenario))
    times = pl.concat(piece.reports["timestamp"] for piece in pieces)
    truth = pl.concat(piece.truth for piece in pieces)
    assert len(pieces) > 1 and times.is_sorted()
    assert set(truth["movement"]) == {"departure"} and truth["start"].dt.date().n_unique() == 34
    assert 500 < truth["callsign"].n_unique() < 560
    assert not truth.select("callsign", pl.col("start").dt.date()).is_duplicated().any()

    def decided_by(name):
        counts = truth.drop_nulls("label").group_by(name, "label").len()
        return counts.group_by(name).agg(pl.col("len").max())["len"].sum() / counts["len"].sum()

    assert decided_by("typecode") < 0.55 < 0.7 < decided_by("destination")
    assert decided_by("destination") < decided_by("callsign") < 0.97


def test_libasterix_reads_what_was_encoded():
    table = simulate(12, hours=0.1, overflight_share=0.2).reports
    table = table.filter(pl.any_horizontal("track_begin", "track_end", "coasted"))
    records = [
        record
        for payload in datagrams(table)
        for block in RawDatablock.parse(Bits.from_bytes(payload))
        for record in Cat_062_1_20.cv_uap.parse(block.get_raw_records())
    ]
    for record, row in zip(records, table.rows(named=True), strict=True):

        def item(*names, found=record):
            for name in names:
                found = found.get_item(name).variation
            return found.content

        time = row["timestamp"]
        assert item("070").as_quantity() == pytest.approx(time.timestamp() % 86400, abs=1e-6)
        assert item("105", "LAT").as_quantity() == pytest.approx(row["latitude"], abs=3e-6)
        assert item("105", "LON").as_quantity() == pytest.approx(row["longitude"], abs=3e-6)
        velocity = item("185", "VY").as_quantity() + 1j * item("185", "VX").as_quantity()
        assert abs(velocity - row["groundspeed"] * KT * np.exp(1j * np.radians(row["track"]))) < 0.2
        assert item("136").as_quantity() * 100 == row["altitude"]
        assert item("220").as_quantity() == row["vertical_rate"]
        assert item("040").as_uint() == row["track_number"]
        assert item("380", "ADR").as_uint() == int(row["icao24"], 16)
        assert item("380", "ID").as_string().strip() == row["callsign"]
        plan = [
            item("390", name).as_string().strip() for name in ("CS", "TAC", "WTC", "DEP", "DST")
        ]
        names = "callsign", "typecode", "wake", "origin", "destination"
        assert plan == [row[name] or "ZZZZ" for name in names]
        flags = [item("080", name).as_uint() for name in ("SIM", "TSB", "TSE", "CST")]
        assert flags == [row[n] for n in ("simulated", "track_begin", "track_end", "coasted")]


@pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")
def test_tshark_reads_the_capture(tmp_path):
    write(Scenario(40, hours=0.1, interval_s=1), tmp_path / "a.pcap")
    fields = "ip.checksum.status", "frame.len", "asterix.062_105_LAT"
    command = ["tshark", "-r", tmp_path / "a.pcap", "-c", "1200", "-o", "ip.check_checksum:TRUE"]
    command += ["-T", "fields", *(part for name in fields for part in ("-e", name))]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    checksums, lengths, latitudes = zip(*(line.split("\t") for line in lines), strict=True)
    assert set(checksums) == {"1"} and max(map(int, lengths)) <= 1514
    found = np.array(",".join(latitudes).split(","), float)
    expected = simulate(40, hours=0.1, interval_s=1).reports["latitude"][: len(found)]
    assert len(found) > 5000 and abs(found - expected.to_numpy()).max() < 3e-6


@pytest.mark.parametrize("suffix", ["pcap", "parquet", "csv", "sbs"])
def test_each_format_reads_back(run, tmp_path, suffix):
    result = run("simulate", "--flights", 20, "--seed", 2, "-o", tmp_path / f"day.{suffix}")
    assert "20 simulated flights" in result.stdout
    assert {path.name for path in tmp_path.iterdir()} == {f"day.{suffix}", "day.truth.csv"}
    simulation = simulate(20, seed=2)
    assert pl.read_csv(tmp_path / "day.truth.csv")["label"].equals(simulation.truth["label"])
    expected = simulation.reports.filter(~pl.col("coasted") | (suffix != "sbs"))
    names = "timestamp", "icao24", "latitude", "longitude", "altitude", "vertical_rate"
    found = tmaflow.read(tmp_path / f"day.{suffix}")
    assert_frame_equal(
        *(table.select(names).sort(names[:2]) for table in (found, expected)),
        abs_tol=1e-5,
        rel_tol=0,
    )


@pytest.mark.parametrize("suffix", ["pcap", "sbs"])
def test_the_truth_labels_flights_that_have_no_id(tmp_path, suffix):
    truth = write(Scenario(60, days=3, interval_s=12), tmp_path / f"days.{suffix}")
    flights = tmaflow.mine(tmp_path / f"days.{suffix}", AIRPORT).movements.table
    labelled = apply_labels(
        flights, read_labels(tmp_path / "days.truth.csv", ReadOptions()), "start"
    )
    pairs = labelled.join(truth, "icao24").filter(
        pl.col("start").is_between("start_right", "end_right")
    )
    assert len(pairs) == len(flights) > 50 and pairs["label"].equals(pairs["label_right"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--flights", 0], "flights cannot be 0"),
        (["--seed", -1], "seed cannot be -1"),
        (["--departures", 50], "Give from 0 to 1"),
        (["--interval", "nan"], "interval_s cannot be nan"),
        (["--flights", 70_000, "--hours", 1], "more than a tracker can number"),
        (["-o", "day.txt"], ".pcap or .parquet"),
    ],
)
def test_bad_settings_are_refused_and_nothing_is_written(
    run, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    output = [] if "-o" in arguments else ["-o", "a.pcap"]
    assert message in run("simulate", *output, *arguments, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_the_smallest_and_sparsest_runs():
    assert len(simulate(1).truth) == 1
    assert len(simulate(3, days=30, interval_s=120).truth) == 3
    with pytest.raises(InputError, match="07 or 25"):
        simulate(runway="09")
