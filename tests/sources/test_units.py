"""Units are found, asked for or left alone, by the strength of the evidence."""

from collections import Counter

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from recordings import arrivals, filled, read_bytes

import tmaflow
from tmaflow.simulation import simulate
from tmaflow.sources.inputs import read_all
from tmaflow.sources.options import ReadOptions

CLEAN = arrivals()
ALTITUDE, SPEED, TRACK, RATE = map(pl.col, ["altitude", "groundspeed", "track", "vertical_rate"])
# As from satellites or a smoothing tracker, so that no steps of 25 ft give the unit away.
SMOOTH = ALTITUDE + pl.row_index() * 7 % 23 - 11


def read(table, **options):
    return read_all(table, ReadOptions(**options), tally := Counter()), " ".join(tally)


@pytest.mark.parametrize(
    ("changes", "unit"),
    [
        ([SPEED * 1.852], "km/h"),
        ([SPEED * 1852 / 3600], "m/s"),
        ([SPEED * 1852 / 1609.344], "mph"),
        ([TRACK.radians()], "rad"),
        ([RATE * 0.00508], "m/s"),
        ([ALTITUDE * 0.3048], "m"),
        ([ALTITUDE * 0.3048, RATE * 0.00508, SPEED * 1.852], "m"),
    ],
)
def test_a_unit_that_the_table_proves_is_taken_in_every_piece(monkeypatch, changes, unit):
    monkeypatch.setattr("tmaflow.sources.limits.PIECE_ROWS", 150)
    reports, said = read(CLEAN.with_columns(changes))
    assert_frame_equal(reports, CLEAN)
    assert f"read as {unit}," in said


@pytest.mark.parametrize("change", [(TRACK + 130) % 360, SPEED * 3, RATE * -1])
def test_a_column_that_can_be_derived_is_set_aside(change):
    name = change.meta.output_name()
    reports, said = read(CLEAN.with_columns(change))
    assert reports.drop(name).equals(CLEAN.drop(name)) and not reports[name].count()
    assert f"'{name}' set aside" in said


def test_words_in_such_a_column_do_not_refuse_the_table():
    reports, said = read(CLEAN.with_columns(track=pl.lit("NNE")))
    assert len(reports) == len(CLEAN) and "'track' left empty" in said


def test_a_unit_that_was_given_is_not_overruled():
    reports, said = read(CLEAN, units={"groundspeed": "m/s"})
    assert not reports["groundspeed"].count() and "set aside" in said


def test_metres_among_several_files_are_asked_for(tmp_path):
    metric = filled(CLEAN).with_columns(ALTITUDE * 0.3048)
    metric[:5].write_csv(tmp_path / "too short to tell.csv")
    metric[5:].write_csv(tmp_path / "long.csv")
    with pytest.raises(tmaflow.InputError, match="--unit altitude=m"):
        tmaflow.read(tmp_path)


def slowed(table):
    """The same paths at 150 kt."""
    start = pl.col("timestamp").min()
    return table.with_columns(start + (pl.col("timestamp") - start) * 1.6).drop(SPEED, RATE)


def test_hundreds_of_feet_on_final_are_offered_as_flight_levels(tmp_path):
    levels = filled(slowed(CLEAN)).with_columns(ALTITUDE / 100).write_csv()
    with pytest.raises(tmaflow.InputError, match="--unit altitude=fl"):
        read_bytes(tmp_path, levels)
    assert read_bytes(tmp_path, levels, units={"altitude": "fl"})[0]["altitude"].max() == 14575


def test_feet_under_a_header_that_says_metres_are_asked_for():
    with pytest.raises(tmaflow.InputError, match="look like feet, not metres"):
        tmaflow.read(slowed(CLEAN).rename({"altitude": "alt_m"}))


def check_units_are_told_apart(reports, metres_show=True):
    bare = reports.drop("groundspeed", "track", "vertical_rate", strict=False)
    bare = bare.with_columns(SMOOTH)
    at_denver = bare.with_columns(ALTITUDE + 5400)
    parts = [bare.filter(ALTITUDE < 3000), bare.filter(ALTITUDE > 3000)]
    for feet in (bare, *parts, at_denver, at_denver.filter(ALTITUDE < 9000)):
        assert tmaflow.read(feet)["altitude"].equals(feet["altitude"].cast(float))
    if metres_show:
        with pytest.raises(tmaflow.InputError, match="look like metres"):
            tmaflow.read(bare.with_columns(ALTITUDE * 0.3048))


def test_feet_and_metres_are_told_apart_in_simulated_traffic():
    check_units_are_told_apart(simulate(60, seed=1).reports)


@pytest.mark.parametrize("name", ["barcelona", "hong_kong", "paris", "san_francisco", "butler"])
def test_feet_and_metres_are_told_apart_in_real_traffic(real_data, name):
    reports = pl.scan_parquet(real_data / "tracks" / f"{name}.parquet").head(200_000).collect()
    check_units_are_told_apart(reports, metres_show=name != "butler")  # light aircraft
