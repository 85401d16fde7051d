import re
from dataclasses import replace
from datetime import timedelta

import naive_measures as naive
import numpy as np
import polars as pl
import pytest

import tmaflow
from tmaflow.flows.modes import modes_of
from tmaflow.measures import measure_tracks, summarise
from tmaflow.simulation import AIRPORT, simulate
from tmaflow.units import FT, NM


def mined(reports):
    return tmaflow.mine(reports, AIRPORT)


def with_outliers(study, flight_ids):
    """Measure a study as if these flights had fitted no flow."""
    kept = pl.when(~pl.col("flight_id").is_in(flight_ids)).then(pl.col("flow", "family"))
    movements = replace(study.movements, table=study.movements.table.with_columns(kept))
    rows = measure_tracks(movements, study.recorded.table, study.flows)
    return summarise(rows, modes_of(rows.flights, movements.courses_deg), movements, study.flows)


@pytest.fixture(scope="module")
def simulation():
    return simulate(700, seed=5, go_around_share=0.03, stray_share=0.03)


@pytest.fixture(scope="module")
def study(simulation):
    return mined(simulation.reports)


@pytest.fixture(scope="module")
def departures():
    settings = {"departure_share": 1, "overflight_share": 0, "stray_share": 0, "runway": "07"}
    return simulate(200, seed=6, faults=False, **settings)


def with_copy(simulation, change):
    """Mine the traffic with a changed copy of one ordinary flight, and return both flights."""
    original = simulation.truth.filter(label="DEP 07 ESTOR", typecode="A320")["flight_id"][0]
    copy = simulation.reports.filter(flight_id=original).with_columns(
        pl.lit(None, pl.Float64).alias(name) for name in ("groundspeed", "vertical_rate")
    )
    later = pl.col("timestamp").dt.offset_by("3h")
    copy = change(copy.with_columns(later, flight_id=pl.lit("mine")))
    study = mined(pl.concat([simulation.reports, copy]))
    flights = with_outliers(study, ["mine"]).flights
    return (flights.filter(flight_id=name).row(0, named=True) for name in ("mine", original))


def slowed(factor):
    time = pl.col("timestamp")
    return lambda table: table.with_columns(time.first() + (time - time.first()) * factor)


def test_compiled_measures_match_the_obvious_ones(study):
    movements = study.movements
    for i in range(0, len(movements), 9):
        _, time_s, state = movements.tracks.take(np.array([i]))
        row = study.measures.flights.row(i, named=True)
        floor_ft = 1800 if movements.table["movement"][i] == "arrival" else 3000
        level_s = naive.level_s(time_s, state[:, 2], AIRPORT.elevation_m + floor_ft * FT)
        line = study.flows.centres[study.flows.names.index(row["nearest_flow"])]
        mean_m, most_m = naive.offsets_m(state, line)
        assert row["duration_s"] == round(time_s[-1] - time_s[0])
        assert row["distance_nm"] == pytest.approx(naive.distance_m(state) / NM, rel=0.02)
        assert row["level_s"] == pytest.approx(level_s, abs=20, rel=0.1)
        assert row["mean_offset_nm"] == pytest.approx(mean_m / NM, abs=0.1, rel=0.03)
        assert row["max_offset_nm"] == pytest.approx(most_m / NM, abs=0.5)


def test_level_flight_counts_only_above_the_floor(departures):
    def kept_at(height_ft):
        top = pl.col("altitude").first() + height_ft
        return lambda table: table.with_columns(pl.col("altitude").clip(upper_bound=top))

    (low, _), (high, _) = (with_copy(departures, kept_at(height)) for height in (2400, 4000))
    assert low["level_s"] == 0
    assert 0.7 * high["duration_s"] < high["level_s"] < 0.9 * high["duration_s"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (slowed(2.2), r"1\d\d kt slower than is usual"),
        (
            lambda t: t.with_columns(pl.col("altitude").clip(upper_bound=4000)),
            r"too low: \d,\d00 ft below DEP 07.*; flew level for \d minutes",
        ),
    ],
)
def test_what_was_changed_is_what_is_said(departures, change, words):
    changed, _ = with_copy(departures, change)
    assert re.fullmatch(words, changed["explanation"])


def test_outliers_are_ranked_and_explained_truly(study, simulation):
    listed = study.flights.filter(status="outlier").select("flight_id", "reason")
    assert set(listed.rows()) == set(
        study.measures.outliers.select("flight_id", "explanation").rows()
    )
    unusual = simulation.truth.filter(pl.sum_horizontal("holds", "go_arounds", "stray") > 0)
    outliers = with_outliers(study, unusual["flight_id"].to_list()).outliers
    assert outliers["rank"].to_list() == list(range(1, len(outliers) + 1))
    assert outliers["severity"].is_sorted(descending=True)
    told = outliers.join(simulation.truth, "flight_id")
    assert min(told[name].sum() for name in ("holds", "go_arounds", "stray")) >= 3
    for row in told.rows(named=True):
        words = row["explanation"]
        assert row["nearest_flow"].startswith(row["movement"][:3].upper())
        assert row["runway"][:2] in row["nearest_flow"]
        assert ("went around" in words) == bool(row["go_arounds"])
        minutes = re.search(r"held for (\d+) minutes", words)
        assert (int(minutes[1]) if minutes else 0) == pytest.approx(row["hold_s"] / 60, abs=1.5)
    assert (
        told.filter("stray")["explanation"].str.contains(r"left (ARR|DEP) .* by \d+ NM").mean()
        > 0.8
    )


def test_flows_sum_up_their_flights(study):
    flows, users, corridors = study.measures.flows, study.measures.users, study.measures.corridors
    assert set(flows["flow"]) == set(study.flows.names)
    assert flows["flights"].sum() + flows["nearby_outliers"].sum() == len(study.movements)
    for row in flows.rows(named=True):
        own = study.flights.filter(flow=row["flow"])
        alike = study.movements.table.filter(movement=row["movement"])
        assert row["runway"] in row["flow"]
        assert row["share"] == pytest.approx(len(own) / len(alike), abs=1e-4)
        assert row["level_s_median"] == pytest.approx(own["level_s"].median(), abs=1)
        assert row["distance_nm_p90"] == pytest.approx(
            np.quantile(own["distance_nm"].drop_nulls(), 0.9), abs=0.02
        )
        nearest = study.flights.filter(nearest_flow=row["flow"])
        assert row["held_flights"] == (nearest["holds"] > 0).sum()
        far_end = own["origin" if row["movement"] == "arrival" else "destination"]
        for attribute, values in (("airline", own["callsign"].str.head(3)), ("city", far_end)):
            counted = users.filter(flow=row["flow"], attribute=attribute).select("value", "flights")
            assert dict(counted.rows()) == dict(values.value_counts().rows())
        assert row["types"].startswith(own["typecode"].mode().min())
        widths = corridors.filter(flow=row["flow"])["width_nm"]
        assert widths[0] < 1 and widths[0] < widths[-1] <= row["width_max_nm"]


def test_hours_show_the_change_of_runway(study, simulation):
    measures = study.measures
    assert measures.period == "hour"
    for table in (measures.flow_use, measures.runway_use):
        assert table["flights"].sum() == len(study.movements)
    hours = measures.configurations
    assert (hours["start"].diff().drop_nulls() == timedelta(hours=1)).all()
    assert len(measures.flow_use) == len(hours) * (len(study.flows.names) + 2)
    change = simulation.runway_changes["timestamp"][1]
    busy = hours.filter(pl.min_horizontal("arrivals", "departures") > 0)
    before = busy.filter(pl.col("start") < change - timedelta(hours=1))
    after = busy.filter(pl.col("start").is_between(change, change + timedelta(hours=5)))
    assert set(before["configuration"]) == {"ARR 07 / DEP 07"}
    assert set(after["configuration"]) == {"ARR 25 / DEP 25"}


def test_long_spans_go_by_the_day_and_unrecorded_time_is_left_out():
    reports = simulate(200, days=10, seed=7, interval_s=20, overflight_share=0).reports
    by_day = mined(reports).measures
    assert by_day.period == "day" and len(by_day.configurations) in (10, 11)
    apart = mined(reports.filter(pl.col("timestamp").dt.day().is_in([4, 11]))).measures
    assert apart.period == "hour" and set(apart.configurations["start"].dt.day()) == {4, 11}


def test_without_altitudes_or_attributes_nothing_is_made_up(simulation):
    measures = mined(
        simulation.reports.select("flight_id", "timestamp", "latitude", "longitude")
    ).measures
    unknown = measures.flights.select("level_s", "go_arounds", "height_offset_ft", "aircraft_class")
    assert set(unknown.count().row(0)) == {0}
    assert measures.users.is_empty() and measures.flows["go_arounds"].count() == 0
    assert measures.flights["holds"].sum() == pytest.approx(simulation.truth["holds"].sum(), abs=3)
    assert measures.outliers["explanation"].str.contains("further than is usual").any()


def test_without_flows_the_tables_keep_their_columns(study):
    few = mined(simulate(2, overflight_share=0).reports).measures
    assert few.flows.is_empty() and few.flows.schema == study.measures.flows.schema
    assert few.flights["duration_s"].min() > 0 and few.flights["additional_s"].count() == 0
    for name, table in study.measures.tables().items():
        assert few.tables()[name].schema == table.schema, name
