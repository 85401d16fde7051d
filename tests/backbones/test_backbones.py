"""A noise model's inputs, against plain computations from the tracks and the list of flights."""

import json
from collections import Counter
from dataclasses import replace

import hand_made as made
import numpy as np
import polars as pl
import pytest
import shapely
from scipy.stats import norm

import tmaflow
from tmaflow.airport.local_time import zone_named
from tmaflow.backbones import find_backbones
from tmaflow.backbones.operations import periods_of_hours
from tmaflow.backbones.spread import spread_of
from tmaflow.units import FT, KT, NM

HOURLY_S = 3600


@pytest.fixture(scope="module")
def study():
    """A departure an hour for two days, fanning out, with a few arrivals and an odd departure."""
    gates = 200 + np.random.default_rng(1).permutation(norm.ppf(np.linspace(0.01, 0.99, 48)))
    flights = [
        made.take_off(f"D{k}", "16", gate, at=HOURLY_S * k, interval_s=10).with_columns(
            typecode=pl.lit("A320" if k % 8 else "B744")
        )
        for k, gate in enumerate(gates)
    ]
    flights += [made.landing(f"A{k}", "14", at=900 + HOURLY_S * k) for k in range(12)]
    return tmaflow.mine(made.together(*flights, made.take_off("odd", "16", 150, at=500)), "LSZH")


@pytest.fixture(scope="module")
def found(study):
    return study.backbones()


def lines_of(found, **chosen):
    degrees = found.tracks.filter(**chosen).select("latitude", "longitude").rows()
    return [np.column_stack(found.airport.to_plane(*map(np.array, pair))) for pair in degrees]


def nearest_shares(lines, tracks):
    lines = [shapely.LineString(line) for line in lines]
    apart_m = [[line.distance(shapely.points(xy)).mean() for line in lines] for xy in tracks]
    return np.bincount(np.argmin(apart_m, axis=1), minlength=len(lines)) / len(tracks)


def tracks_of(study, flow, runway, every):
    offsets, _, state = study.movements.tracks
    own = study.movements.table.with_row_index().filter(flow=flow, runway=runway)["index"]
    return [state[offsets[k] : offsets[k + 1] : every, :2] for k in own]


def test_tracks_run_from_the_start_of_roll_and_to_the_threshold(study, found):
    (arrival,), departures = lines_of(found, runway="14"), lines_of(found, runway="16")
    end, start = made.runway_named("14"), made.runway_named("16")
    assert arrival[-1] == pytest.approx(made.on_line(end, 0), abs=2)
    for line in departures:
        assert line[0] == pytest.approx(made.on_line(start, -start.displaced_m), abs=2)
    flown = shapely.LineString(tracks_of(study, study.flights["flow"][2], "14", 1)[0])
    assert flown.distance(shapely.points(arrival)).max() < 100

    own = found.tracks.filter(runway="16")
    assert own["subtrack"].to_list() == [-3, -2, -1, 0, 1, 2, 3]
    bearings = [np.degrees(np.arctan2(*line[-1])) % 360 for line in departures]
    assert bearings == sorted(bearings) and bearings[3] == pytest.approx(200, abs=1)
    nearest = nearest_shares(departures, tracks_of(study, own["flow"][0], "16", 3))
    assert own["share"].to_numpy() == pytest.approx(nearest, abs=0.03)


def fan(offsets_m):
    flights = np.zeros((len(offsets_m), 100, 7), np.float32)
    flights[:, :, 1] = np.linspace(0, 50_000, 100)
    flights[:, :, 0] = np.outer(offsets_m, np.linspace(0, 1, 100))
    return flights


def test_a_normal_spread_gets_doc_29s_sub_tracks_and_a_lopsided_one_its_own():
    ranks = (np.arange(1000) + 0.5) / 1000
    lines, shares, _ = spread_of(fan(1000 * norm.ppf(ranks)))
    assert lines[:, -1, 0] == pytest.approx([-2140, -1430, -710, 0, 710, 1430, 2140], abs=90)
    assert 100 * shares == pytest.approx([3.1, 10.6, 22.2, 28.2, 22.2, 10.6, 3.1], abs=2)

    offsets_m = 3000 * ranks**4
    lines, shares, _ = spread_of(fan(offsets_m))
    assert lines[:, -1, 0].min() >= 0
    nearest = abs(offsets_m - lines[:, -1, :1]).argmin(axis=0)
    assert shares == pytest.approx(np.bincount(nearest) / 1000, abs=0.01)


def test_operations_are_every_movement_by_type_and_local_period(study):
    operations, expected = study.backbones("7,19,22").operations, Counter()
    for flight in study.flights.to_dicts():
        hour = flight["runway_time"].astimezone(zone_named("Europe/Zurich")).hour
        period = "day" if 7 <= hour < 19 else "evening" if 19 <= hour < 22 else "night"
        expected[flight["runway"], flight["typecode"], period] += 1
    counted = operations.select("runway", "typecode", "period", "movements").rows()
    assert {row[:3]: row[3] for row in counted} == expected and expected.total() == 61
    assert operations["outliers"].sum() == 1 and not operations["track"].has_nulls()
    assert operations["per_day"].sum() == pytest.approx(61 / 2, abs=0.3)


def test_the_average_day_is_of_the_hours_that_were_recorded(study):
    def night(recorded):
        found = find_backbones(study.movements, study.flights, (7, 22), "UTC", recorded)
        return found.operations.filter(period="night")

    once = night([1] * 7 + [2] * 15 + [1] * 2)
    assert once["per_day"].to_list() == once["movements"].to_list()
    assert night([0] + [2] * 23)["per_day"].count() == 0


def test_tracks_may_be_shaped_by_a_sample_while_all_are_counted(study, found):
    sample = study.movements.take(np.flatnonzero(~study.movements.arriving)[:20])
    part = find_backbones(sample, study.flights, (7, 19, 23), "UTC", [2] * 24)
    counts = part.operations.group_by(pl.col("track").is_null()).agg(pl.sum("movements"))
    assert dict(counts.rows()) == {False: 49, True: 12} and len(part.tracks) == 1


def test_profiles_are_the_heights_and_speeds_that_were_flown(found):
    profiles = found.profiles.filter(pl.col("track").str.starts_with("DEP"))
    assert set(profiles["typecode"]) == {None, "A320"}  # six B744 are too few
    climb = profiles.filter(pl.col("distance_nm").is_between(2, 30), typecode="A320")
    rolled_m = 1500 + made.runway_named("16").displaced_m
    expected_ft = 0.1 * (climb["distance_nm"].to_numpy() * NM - rolled_m) / FT
    assert climb["height_ft"].to_numpy() == pytest.approx(expected_ft, abs=100)
    assert climb["groundspeed_kt"].to_numpy() == pytest.approx(made.SPEED_MS / KT, abs=3)
    assert len(climb) > 50 and set(climb["flights"]) == {42}


def test_a_hole_shapes_no_track_and_has_no_profile(study, found):
    movements = study.movements.take(np.flatnonzero(study.movements.arriving))
    tracks = movements.tracks
    hidden = abs(np.hypot(*tracks.state[:, :2].T) - 22e3) < 10e3  # the turn onto final

    def with_holes(flights):
        holed = replace(movements, tracks=tracks.only(~(hidden & (tracks.flight < flights))))
        return find_backbones(holed, study.flights, (7, 22), "UTC", [2] * 24)

    (whole,), (line,) = lines_of(found, runway="14"), lines_of(with_holes(6))
    assert line == pytest.approx(whole, abs=20)
    assert with_holes(12).profiles["distance_nm"].diff().max() > 10


@pytest.mark.parametrize("periods", ["", "7,7", "7,23,19", "7.5,22", "7,25", "day"])
def test_periods_that_are_not_hours_in_order_are_refused(periods):
    with pytest.raises(tmaflow.InputError, match="whole local hours"):
        periods_of_hours(periods)


def test_the_command_writes_what_python_gives(study, found, run, tmp_path):
    study.save(tmp_path / "study")
    said = run("backbones", tmp_path / "study", "-o", tmp_path / "noise").stdout
    assert "Tracks: 2. Movements: 61." in said
    written = pl.read_csv(tmp_path / "noise/operations.csv", schema=found.operations.schema)
    assert written.equals(found.operations)
    features = json.loads((tmp_path / "noise/tracks.geojson").read_text())["features"]
    for feature, row in zip(features, found.tracks.to_dicts(), strict=True):
        ends = np.array([row.pop("longitude"), row.pop("latitude")]).T[[0, -1]]
        assert np.array(feature["geometry"]["coordinates"])[[0, -1]] == pytest.approx(
            ends, abs=1e-4
        )
        assert feature["properties"] == pytest.approx(row, abs=0.03)


def test_too_few_flights_for_a_flow_are_counted_on_no_track(tmp_path):
    found = tmaflow.mine(made.landing("A", "14"), "LSZH").backbones()
    found.save(tmp_path)
    assert found.operations.select("track", "movements").rows() == [(None, 1)]
    assert pl.read_csv(tmp_path / "tracks.csv").is_empty()


def test_a_band_too_narrow_for_a_whole_flight_still_has_a_sub_track():
    for count in range(30, 50):
        lines, shares, _ = spread_of(fan(np.append(np.zeros(count - 1), 900)))
        assert np.isfinite(lines).all() and shares.sum() == pytest.approx(1)


def test_a_track_that_ends_far_off_the_centre_line_is_not_joined_to_the_runway(study):
    movements = study.movements.take(np.flatnonzero(study.movements.arriving))
    far = movements.tracks.only(np.hypot(*movements.tracks.state[:, :2].T) > 30e3)
    found = find_backbones(replace(movements, tracks=far), study.flights, (7, 22), "UTC", [2] * 24)
    assert np.hypot(*lines_of(found)[0].T).min() > 29e3
