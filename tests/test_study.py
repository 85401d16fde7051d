"""`tmaflow.mine` on whole days of traffic, simulated and real, however they are given."""

import numpy as np
import polars as pl
import pytest
from studies import agreement, next_day, small_traffic

import tmaflow
from tmaflow.simulation import AIRPORT, Scenario, simulate, write
from tmaflow.units import FT, FT_PER_MIN, KT


@pytest.fixture(scope="module")
def day():
    return simulate(600, seed=5)


@pytest.fixture(scope="module")
def study(day):
    return tmaflow.mine(day.reports, AIRPORT)


def flows_by(study, key="flight_id"):
    return dict(study.flights.filter(pl.col("movement") != "other")[key, "flow"].rows())


def test_strays_and_go_arounds_are_outliers(day, study):
    flights = study.flights.join(day.truth, on="flight_id", suffix="_true")
    assert set(flights.filter(pl.col("go_arounds_true") > 0)["status"]) == {"outlier"}
    assert (flights.filter("stray")["status"] == "outlier").mean() > 0.6
    assert (flights.filter(~pl.col("stray"))["status"] == "outlier").mean() < 0.05


@pytest.mark.parametrize("count", [5, 30])
def test_the_number_of_flows_can_be_given(day, count):
    assert len(tmaflow.mine(day.reports, AIRPORT, flows=count).flows.names) == count


def test_shuffled_rows_and_files_give_the_same_result(day, study, tmp_path):
    shuffled = day.reports.sample(fraction=1, shuffle=True, seed=1)
    for k, piece in enumerate(shuffled.iter_slices(50_000)):
        piece.write_parquet(tmp_path / f"{9 - k}.parquet")
    assert tmaflow.mine(tmp_path, AIRPORT).flights.equals(study.flights)


def test_a_file_for_each_flight_gives_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setattr("tmaflow.flights.inputs._BUNDLE_BYTES", 100_000)
    reports = simulate(70, hours=3, seed=5).reports
    for (name,), flight in reports.group_by("flight_id"):
        flight.write_parquet(tmp_path / f"{name}.parquet")
    for airport in AIRPORT, None:
        assert tmaflow.mine(tmp_path, airport).flights.equals(
            tmaflow.mine(reports, airport).flights
        )


def test_an_unlisted_airport_is_found_from_its_tracks(day, study):
    found = tmaflow.mine(day.reports)
    assert np.hypot(*AIRPORT.to_plane(found.airport.latitude, found.airport.longitude)) < 1500
    assert set(found.flows.names) == set(study.flows.names)
    with pytest.raises(tmaflow.InputError, match="give --airport 4"):
        tmaflow.mine(day.reports, "LSZH")


def test_an_unlisted_airport_is_found_under_many_overflights():
    reports = simulate(1500, seed=3, overflight_share=0.95, interval_s=20).reports
    found = tmaflow.mine(reports).airport
    assert np.hypot(*AIRPORT.to_plane(found.latitude, found.longitude)) < 1500


def test_traffic_that_stays_high_makes_no_airport(day):
    with pytest.raises(tmaflow.InputError, match="no arrival or departure at any airport"):
        tmaflow.mine(day.reports.filter(pl.col("altitude") > 9000))


def test_pandas_is_accepted():
    assert tmaflow.mine(small_traffic().to_pandas(), "LSZH").flights.equals(
        tmaflow.mine(small_traffic(), "LSZH").flights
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
    again = tmaflow.mine(next_day(day.reports), model=tmp_path)
    assert flows_by(again) == flows_by(study)
    assert not again.comparison["new"].any() and (again.comparison["share_change"] == 0).all()


def test_attributes_reach_the_flights():
    types = pl.DataFrame({"flight_id": ["A0", "D1"], "typecode": ["B77W", "A320"]})
    flights = tmaflow.mine(small_traffic(), "LSZH", attributes=types).flights.drop_nulls("typecode")
    assert flights["flight_id", "typecode"].rows() == types.rows()


@pytest.mark.parametrize(
    ("name", "code", "radius", "least"),
    [("barcelona", "LEBL", "42km", 0.85), ("hong_kong", "VHHH", "120km", 0.97)],
)
def test_real_flows_match_their_labels(real_data, name, code, radius, least):
    study = tmaflow.mine(real_data / "tracks" / f"{name}.parquet", radius=radius)
    labels = pl.read_csv(real_data / "tracks" / f"{name}.labels.csv").select("flight_id", "label")
    assert study.airport.code == code
    # These labels know no ways, so one may hold two flows. Each stands for its commonest label.
    flights = study.flights.join(labels.drop_nulls(), on="flight_id")
    commonest = pl.when(pl.col("flow").is_not_null()).then(
        pl.col("label").mode().min().over("flow")
    )
    assert len(study.flows.names) <= 2 * flights["label"].n_unique()
    assert agreement(flights.with_columns(flow=commonest)) >= least


@pytest.mark.parametrize(
    ("code", "counts"), [("LFPG", [48, 67]), ("LFPO", [27, 31]), ("LFPB", [16, 35])]
)
def test_three_close_airports_each_get_their_own(real_data, code, counts):
    study = tmaflow.mine(real_data / "tracks" / "paris.parquet", code)
    assert [study.summary["movements"][kind] for kind in ("arrival", "departure")] == counts
    # Only those that land and leave again under one call sign are more than one flight.
    flights = study.flights.group_by("icao24", "callsign").len()
    again = dict(flights.filter(pl.col("len") > 1)["callsign", "len"].rows())
    assert (len(flights), again) == (236, {"PEA501": 2, "FMY8055": 2, "FHMAC": 4})


def test_a_real_capture_from_its_bytes(real_data):
    flights = tmaflow.mine(real_data / "asterix" / "cat062_argentina_54min.pcap", "SACO").flights
    assert flights.filter(movement="departure")["origin"].to_list() == ["SACO"] * 4


def test_real_tracks_saved_in_other_ways_give_the_same_flows(real_data, tmp_path):
    reports = pl.read_parquet(real_data / "tracks" / "barcelona.parquet")
    clean = tmaflow.mine(reports, "LEBL", radius="42km").flights
    # Two aircraft are in the file twice, under two ids. Each has one address, and is one flight.
    twice = pl.col("reason").str.starts_with("same aircraft").fill_null(False)
    assert clean.filter(twice)["callsign"].to_list() == ["ICC02", "S5BBG"]
    aircraft = pl.struct("callsign", pl.col("timestamp").min().over("flight_id"))
    seconds = pl.col("timestamp").dt.epoch("ms") / 1000
    reports.select(
        time=seconds.ceil().cast(int),
        icao24=(aircraft.rank("dense") + 400_000).cast(str),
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
    for name, expected in {"opensky.csv": clean.filter(~twice), "sheet.csv": clean}.items():
        other = tmaflow.mine(tmp_path / name, "LEBL", radius="42km").flights
        assert other["callsign", "flow"].equals(expected["callsign", "flow"])
        assert np.allclose(
            other["distance_nm"], expected["distance_nm"], atol=0.011, equal_nan=True
        )
