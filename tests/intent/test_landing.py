"""Landing times, the landing order and the way on, on simulated traffic."""

import numpy as np
import polars as pl
import pytest
from intent_traffic import RADIUS_M, answers, labelled_movements, model, split, without

import tmaflow
from tmaflow.intent import arrival_queue as queue
from tmaflow.intent.go_arounds import GoArounds
from tmaflow.intent.landing import LandingModel
from tmaflow.intent.runways import Aim, RunwayChoice
from tmaflow.intent.states import STATE, Situation
from tmaflow.runways.in_use import InUse
from tmaflow.simulation import AIRPORT
from tmaflow.tracking.updates import UPDATE, Phase
from tmaflow.tracks import VX, X

LATE = (pl.col("landing_time") - pl.col("runway_time")).dt.total_seconds()


@pytest.fixture(scope="module")
def flown():
    table = labelled_movements(split()[1]).table.filter(movement="arrival")
    return table.select("flight_id", "runway", "runway_time")


def judged(said, flown):
    return said.join(flown, "flight_id").filter(pl.col("timestamp") < pl.col("runway_time"))


def test_arrivals_alone_get_a_landing_time_inside_its_interval():
    said = answers()
    for name in "landing_time", "landing_earliest", "landing_latest":
        assert said[name].is_not_null().equals(said["movement"].eq_missing("arrival"))
    said = said.filter(movement="arrival")
    to_come = said["landing_time"] > said["timestamp"].dt.offset_by("1s")
    assert said.filter(to_come)["landing_order"].min() == 1
    assert (said["timestamp"] <= said["landing_earliest"]).filter(to_come).all()
    assert (
        said.filter(pl.col("landing_time") < pl.col("timestamp"))["landing_order"].is_null().all()
    )
    assert (said["landing_earliest"] <= said["landing_time"]).all()
    assert (said["landing_time"] <= said["landing_latest"]).all()


def test_what_was_learned_beats_geometry_alone(flown):
    said = judged(answers(), flown)
    untrained = without(model(), landing=LandingModel())
    ignorant = judged(untrained.predict(split()[1]), flown)
    errors_s = [each.select(LATE.abs().mean()).item() for each in (said, ignorant)]
    assert errors_s[0] < min(60, 0.8 * errors_s[1])
    near = said.filter(pl.col("runway_time") - pl.col("timestamp") < pl.duration(seconds=60))
    assert near["landing_runway"].eq_missing(near["runway"]).mean() > 0.9


def reports_of(flight, time_s):
    rows = np.zeros(len(flight), int)
    states = np.zeros((len(flight), STATE), np.float32)
    return Situation(
        np.array(time_s, float) + 1e9, np.array(flight), rows, states, rows, rows, rows
    )


def sequenced(now, runway, to_go_s):
    reports = np.zeros(len(runway), queue.EXPECTED)
    reports["time_s"], reports["flight"], reports["runway"] = now.time_s, now.flight, runway
    reports["due_s"] = now.time_s[:, None] + to_go_s
    return queue.ArrivalQueue().sequence(reports)


def test_one_runway_keeps_its_spacing_and_the_order_is_that_of_the_times():
    now, runway = reports_of([1, 2, 3, 4, 5], [0] * 5), np.array([0, 0, 1, 0, 0])
    to_go_s = np.array([300.0, 310, 320, 330, 100])[:, None] + [0, -20, 20]
    times_s, place = sequenced(now, runway, to_go_s)
    assert (times_s[:, 0] - 1e9).tolist() == [300, 360, 320, 420, 100]
    assert place.tolist() == [1, 2, 2, 4, 1]


@pytest.mark.parametrize(("margin_s", "least", "most"), [(20, 50, 100), (200, 100, 150)])
def test_intervals_widen_or_narrow_until_they_hold(margin_s, least, most):
    """Flights land 10 minutes apart, each up to a minute from what was said until the last."""
    count, off_s = 60, np.random.default_rng(0).uniform(-60, 60, 60)
    time_s = 600 * np.arange(count)[:, None] + [0, 290]
    to_go_s = np.column_stack([300 + off_s, np.full(count, 10)]).reshape(-1, 1)
    now = reports_of(np.repeat(np.arange(count) + 1, 2), time_s.ravel())
    asked = np.zeros(2 * count, int), to_go_s + np.array([0, -margin_s, margin_s])
    times_s, _ = sequenced(now, *asked)
    assert least <= times_s[-2, 2] - times_s[-2, 0] <= most


def test_the_figures_of_the_queue_are_those_of_the_latest_report_of_each_flight():
    random = np.random.default_rng(0)
    flight, time_s = random.integers(1, 15, 400), random.uniform(0, 20, 400).cumsum()
    to_go_s, now = random.uniform(0, 900, 400), reports_of(flight, time_s)
    figures, latest = queue.ArrivalQueue().others(now, to_go_s, RADIUS_M), {}
    for own, at_s, due_s, found in zip(flight, time_s, time_s + to_go_s, figures, strict=True):
        latest = {k: v for k, v in latest.items() if at_s - v[0] <= 240 and v[1] >= at_s - 30}
        latest[own] = at_s, due_s
        gaps_s = np.array([due_s - other_s for _, other_s in latest.values() if other_s < due_s])
        assert found["ahead"] == len(gaps_s)
        assert found["gap"] == pytest.approx(gaps_s.min(initial=400), abs=0.01)
        assert found["close_ahead"] == pytest.approx(np.exp(-gaps_s / 120).sum(), abs=1e-4)


def test_two_arrivals_that_fly_as_one_are_told_to_land_apart(flown):
    first = split()[1].filter(flight_id=flown["flight_id"][20]).drop("icao24", "track_number")
    second = first.with_columns(
        pl.col("flight_id", "callsign") + "B", pl.col("timestamp").dt.offset_by("2s")
    )
    said = model().predict(pl.concat([first, second])).drop_nulls("landing_time")
    late_s = (said["landing_time"] - flown["runway_time"][20]).dt.total_seconds()
    on_final = (flown["runway_time"][20] - said["timestamp"]).dt.total_seconds().is_between(80, 240)
    assert 0.3 < (late_s.filter(on_final) > queue.SPACING_S / 2).mean() < 0.7
    assert late_s.filter(on_final).max() < 1.5 * queue.SPACING_S


def test_two_that_keep_swapping_places_wait_only_for_each_other():
    now = reports_of([1, 2] * 10, np.arange(20))
    to_go_s = np.full((20, 3), 300.0)  # so each report puts its flight behind the other
    times_s, place = sequenced(now, np.zeros(20, int), to_go_s)
    assert (times_s[1:, 0] - now.time_s[1:]).tolist() == [299 + queue.SPACING_S] * 19
    assert place.tolist() == [1] + [2] * 19


def test_a_wait_behind_the_aircraft_ahead_is_learned():
    """All fly the same way, and land 60 s later for each that entered in the 2 minutes before."""
    count, steps = 300, np.arange(12)
    start_s = np.random.default_rng(0).exponential(100, count).cumsum()
    wait_s = 60.0 * (np.arange(count) - start_s.searchsorted(start_s - 120))
    time_s = (start_s[:, None] + 20 * steps).ravel()
    flight, step = np.divmod(order := time_s.argsort(), len(steps))
    now, to_go_s = reports_of(flight + 1, time_s[order]), 500 - 20 * step + wait_s[flight]
    now.states[:, X], now.states[:, VX] = 2000 * step - 50_000, 100
    ahead = np.tile([1.0, 0.0], (len(order), 1))
    aim = Aim(ahead, 0 * ahead, np.ones(len(order), bool), np.full(len(order), count))

    def missed_s(landing):
        fitted = landing.fit(now, aim, to_go_s, RADIUS_M)
        return abs(fitted.predict(queue.ArrivalQueue(), now, aim, RADIUS_M)[:, 0] - to_go_s).mean()

    alone_s = abs(wait_s - np.median(wait_s)).mean()
    assert missed_s(LandingModel()) < alone_s / 2 < missed_s(LandingModel(heeds_queue=False))


def test_the_aircraft_ahead_count(real_data):
    reports = tmaflow.read(real_data / "tracks" / "hong_kong.parquet")
    first_day = pl.col("flight_id").str.starts_with("2018-05")
    fitted = tmaflow.mine(reports.filter(first_day), "VHHH", radius="120km").model
    labels = pl.read_csv(real_data / "tracks" / "hong_kong.labels.csv", try_parse_dates=True)
    landed = labels.select("flight_id", runway_time="threshold_time")
    said = judged(fitted.predict(reports.filter(~first_day)), landed)
    assert said.select(LATE.abs().mean()).item() < 88  # from its own state alone, 97 s


@pytest.mark.parametrize("movement", ["arrival", "departure"])
def test_the_way_on_passes_through_the_forecast_and_ends_where_the_flight_does(movement):
    reports, movements = split()[1].head(9000), labelled_movements(split()[1])
    predictor = model().predictor()
    misses_m = []
    for batch in reports.iter_slices(600):
        said = predictor.answer(batch).unique("flight_id", keep="last", maintain_order=True)
        latest = said.filter(pl.col("flow_probability") > 0.8, movement=movement)
        for row in latest.rows(named=True)[-2:]:
            ways = predictor.ways_on(row["flight_id"])
            own = np.flatnonzero(movements.table["flight_id"] == row["flight_id"])
            if ways is None or not len(own) or ways.way["seconds"][-1] < 150:
                continue
            way, track = ways.way, movements.tracks.take(own).state[:, :2]
            assert way["seconds"].diff().drop_nulls().is_between(1, 30).all()
            assert way.filter(seconds=120)["latitude"][0] == pytest.approx(
                row["latitude_120s"], abs=1e-5
            )
            xy = np.column_stack(
                AIRPORT.to_plane(*way.select("latitude", "longitude").to_numpy().T)
            )
            misses_m.append(np.linalg.norm(xy[:, None] - track, axis=2).min(axis=1).mean())
            if movement == "arrival":
                assert way["timestamp"][-1] == ways.landing_time == row["landing_time"]
                assert np.hypot(*xy[-1]) < 3500
                assert way["altitude"][-1] < AIRPORT.elevation_m / 0.3048 + 400
            else:
                assert np.hypot(*xy[-1]) == pytest.approx(RADIUS_M, rel=0.03)
    assert len(misses_m) > 5
    assert np.median(misses_m) < 1500


def test_an_arrival_keeps_its_place_and_its_runway_gets_its_letter_once(flown):
    said = judged(answers(), flown).sort("timestamp")
    queued, named = pl.col("landing_order").is_not_null(), pl.col("landing_runway").drop_nulls()
    each = said.group_by("flight_id").agg(
        dropped=(queued.cum_max() & ~queued).sum() > 1, changes=named.rle_id().max()
    )
    assert each["dropped"].mean() < 0.03
    assert (each["changes"] > 2).mean() < 0.03


def test_a_runway_is_named_by_its_direction_until_a_letter_is_likely():
    choice, updates = RunwayChoice(model().runways), np.zeros(6, UPDATE)
    updates["leg"], updates["runway"], updates["time_s"] = 1, -1, 600 * np.arange(6)
    left = np.array([0.6, 0.4, 0.95, 0.45, 0.2, 0.05])
    named, _ = choice.name(updates, np.column_stack([left, 1 - left]), ["07L", "07R"], [InUse()])
    assert [choice.names[k] for k in named] == ["07", "07", "07L", "07L", "07", "07R"]


def test_a_go_around_is_expected_to_take_as_long_as_the_last_ones_did():
    updates = np.zeros(5, UPDATE)
    updates["went_around"], updates["leg"] = True, [1, 1, 2, 2, 3]
    updates["phase"] = [Phase.ARRIVING, Phase.FINAL] * 2 + [Phase.ARRIVING]
    updates["time_s"] = [0, 1170, 2000, 3170, 4000]
    to_go_s = np.array([200.0, 30, 200, 30, 200])[:, None] + [0, -10, 10]
    assert GoArounds().delayed(updates, to_go_s, 600.0)[:, 0].tolist() == [600, 30, 900, 30, 1200]
