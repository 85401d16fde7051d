"""Then and now, and the saved flows that it rests on."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import shapely
from hand_made import START_S, ZURICH, along, as_reports, departure, stream, towards

import tmaflow
from tmaflow.flows.baseline import KnownFlows
from tmaflow.measures.changes import largest_changes
from tmaflow.units import FT, NM

FORMAT_1 = Path(__file__).parents[1] / "data" / "model_format_1"


def traffic(seed, right_nm=0.0, height=1.0, spread_nm=0.4, speed_ms=90.0):
    """Departures that turn south, and from 20 km out keep to one side of that line."""
    random, flights = np.random.default_rng(seed), []
    for k in range(40):
        east_m = 6e3 - NM * random.normal(right_nm, spread_nm)
        corners = [[0, 0], towards(140, 9e3), [east_m, -20e3], [east_m, -90e3]]
        xy, flown = along(corners, 12)
        height_m = np.minimum(flown * 0.1, 7000) * height * random.normal(1, 0.04)
        time_s = START_S + 86_400 * seed + 1200 * k + flown / random.normal(speed_ms, 3)
        flights.append(as_reports(f"D{k}", xy, height_m, time_s))
    return pl.concat(flights)


@pytest.fixture(scope="module")
def then(tmp_path_factory):
    study, folder = tmaflow.mine(traffic(0), "LSZH"), tmp_path_factory.mktemp("then")
    study.save(folder)
    return study, folder


def change(then, **more):
    return tmaflow.mine(traffic(**more), model=then[1]).comparison.row(0, named=True)


def test_a_shift_sideways_and_down_is_measured(then):
    found = change(then, seed=1, right_nm=2, height=0.85)
    assert found["lateral_shift_nm_low"] < 2 < found["lateral_shift_nm_high"]
    assert found["lateral_shift_nm"] == pytest.approx(2, abs=0.3)
    assert found["lateral_shift_at_nm"] > 10
    assert found["vertical_shift_ft"] == pytest.approx(-0.15 * 3700 / FT, rel=0.2)
    assert "NM right" in found["changed"] and "ft lower" in found["changed"]
    assert "wider" not in found["changed"] and "share" not in found["changed"]
    assert found["then_start"] < found["then_end"] < found["now_start"] < found["now_end"]


def test_width_and_time_are_measured(then):
    found = change(then, seed=2, spread_nm=1.2, speed_ms=80)
    assert found["width_change_nm_low"] > 0.5 and abs(found["distance_change_nm"]) < 0.3
    assert found["time_change_s"] == pytest.approx(76e3 / 80 - 76e3 / 90, abs=25)
    assert "wider" in found["changed"] and "slower" in found["changed"]


@pytest.mark.parametrize("seed", [3, 4, 5])
def test_chance_is_not_called_a_change(then, seed):
    found = change(then, seed=seed)
    assert found["changed"] is None and found["lateral_shift_nm"] != 0


def test_periods_that_overlap_are_refused(then):
    later = traffic(0).with_columns(pl.col("timestamp") + timedelta(hours=6))
    with pytest.raises(tmaflow.InputError, match=r"overlap, from 2024-03-31 06:.*--from and --to"):
        tmaflow.mine(later, model=then[1])


def test_the_largest_change_of_any_sort_comes_first(then):
    turned = stream(departure, "N", 30, 340, runway=320, at=3 * 86_400, interval_s=12)
    study = tmaflow.mine(pl.concat([traffic(2, speed_ms=84), turned]), model=then[1])
    flights = study.movements.table
    changes = largest_changes(KnownFlows.load(then[1]), flights, study.comparison, study.movements)
    new, (old,) = study.comparison.filter("new")["flow"].item(), then[0].flows.names
    assert set(changes["text"].head(5)) == {
        "Configuration DEP 32 went from 0% to 43% of flights.",
        "Configuration DEP 14 went from 100% to 57% of flights.",
        "Take-offs from 32 went from 0% to 43% of departures.",
        "Take-offs from 14 went from 100% to 57% of departures.",
        f"30 departures (43%) are in a new flow, {new}.",
    }
    assert changes["name"][5] == old and changes["text"][5].endswith("s slower.")
    line = shapely.from_wkt(study.comparison.filter(flow=old)["line_then"].item())
    assert line.coords[0] == pytest.approx((ZURICH.longitude, ZURICH.latitude), abs=0.02)


def test_saved_flows_match_new_tracks_as_the_study_did(then):
    study, folder = then
    known = KnownFlows.load(folder)
    assert known.flows_of(study.movements).equals(study.movements.table["flow"])
    assert known.nearest(study.movements)[1] == pytest.approx(
        study.flows.known.nearest(study.movements)[1], abs=1e-5
    )
    empty = KnownFlows.empty(study.airport, known.radius_m)
    assert empty.flows_of(study.movements).null_count() == 40


def test_format_1_is_kept_whole_when_it_is_saved_again(tmp_path):
    KnownFlows.load(FORMAT_1).save(tmp_path)
    known = KnownFlows.load(tmp_path)
    assert dict(zip(known.names, known.flights, strict=True)) == {
        "ARR NE 14": 12,
        "ARR W 14": 6,
        "DEP 14 S": 9,
    }
    with np.load(FORMAT_1 / "flows.npz") as old:
        assert known.catalogue.examples.paths[:, :-1] == pytest.approx(old["paths"][:, :-1])
    assert len(known.families) == 3 and known.period_s is None
