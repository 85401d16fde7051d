from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from intent_traffic import (
    RADIUS_M,
    answers,
    copy_of,
    in_pieces,
    misses_km,
    model,
    simulation,
    split,
    without,
)
from polars.testing import assert_frame_equal

import tmaflow
from tmaflow import InputError, Model
from tmaflow.airport import find_airport
from tmaflow.flights.loading import find_movements
from tmaflow.intent import past
from tmaflow.intent.library import Library
from tmaflow.intent.neighbours import OtherTraffic
from tmaflow.intent.schedule import Schedule
from tmaflow.intent.training import FittedParameters
from tmaflow.model import describe
from tmaflow.reports import in_order
from tmaflow.simulation import AIRPORT, simulate

KEY = ["flight_id", "timestamp"]


def assert_same(left, right):
    assert len(left) > 0
    assert_frame_equal(left, right, check_exact=True)


@pytest.fixture(scope="module")
def reports():
    return split()[1]


@pytest.fixture(scope="module")
def judged():
    truth = simulation().truth.select("flight_id", "label", "stray", true_movement="movement")
    return answers().drop_nulls("movement").join(truth, "flight_id")


def a_departure(judged):
    usual = judged.filter(~pl.col("stray"), true_movement="departure")
    return usual["flight_id"].unique().sort()[20]


def test_flows_and_movements_are_right_and_overflights_are_off_every_route(judged):
    own = judged.filter(pl.col("true_movement") != "other", ~pl.col("stray"))
    assert own["flow"].eq_missing(own["label"]).mean() > 0.9
    assert (own["movement"] == own["true_movement"]).mean() > 0.98
    assert own["off_route"].mean() < 0.2
    passing = judged.filter(true_movement="other")
    assert passing["flight_id"].n_unique() > 5
    unclaimed = passing["off_route"] & passing["flow"].is_null() & passing["route"].is_null()
    assert unclaimed.mean() > 0.8  # one that crosses low does look like an arrival for a while
    assert unclaimed.filter(passing["altitude"] > 30_000).all()


def miss_km(said):
    """Return the mean distance from each forecast to where its flight was two minutes later."""
    later = said.select(
        "flight_id",
        timestamp=pl.col("timestamp").dt.offset_by("-120s"),
        **{f"{name}_120s": name for name in ("latitude", "longitude")},
    )
    asked = said.filter(pl.col("movement") != "other")
    came = asked.select(KEY).join_asof(
        later, on="timestamp", by="flight_id", strategy="nearest", tolerance="2s",
        check_sortedness=False,
    )  # fmt: skip
    return np.nanmean(misses_km(asked, came))


@pytest.mark.parametrize("part", ["weights", "position"])
def test_each_part_of_training_brings_the_forecast_nearer(reports, part):
    unfitted = without(model(), **{part: getattr(FittedParameters(), part)})
    assert miss_km(answers()) < 0.99 * miss_km(unfitted.predict(reports))


def test_the_traffic_of_the_last_hours_brings_the_forecast_nearer():
    """The model has seen only one runway, and the day's traffic uses the other."""
    east, west = (simulate(200, seed=5, interval_s=8.0, hours=5, runway=r) for r in ("07", "25"))
    reports = west.reports.with_columns(pl.col("timestamp").dt.offset_by("1d"))
    fitted = tmaflow.mine(east.reports, AIRPORT, radius="60km").model
    alone = without(fitted, recent_s=0.0)
    assert miss_km(fitted.predict(reports)) < 0.95 * miss_km(alone.predict(reports))


def test_the_days_pressure_moves_the_altitudes_ahead_and_nothing_else(reports):
    first = reports.head(12_000)
    said = model().predict(first.with_columns(pl.col("altitude") + 500)).tail(4000)
    usual = model().predict(first).tail(4000)
    assert (said["altitude_120s"] - usual["altitude_120s"]).median() == pytest.approx(500, abs=10)
    assert np.median(misses_km(said, usual)) < 0.02


def test_cutting_off_the_future_changes_nothing(reports):
    past = pl.col("timestamp") <= reports["timestamp"].median()
    assert_same(model().predict(reports.filter(past)), answers().filter(past))


def test_the_order_of_rows_changes_nothing(reports):
    assert_same(model().predict(reports.sample(fraction=1, shuffle=True, seed=0)), answers())


def test_batches_of_any_size_give_the_same_answers(reports):
    sizes = [*[1] * 25, 7, 64, 65, 500, 9000]
    assert_same(in_pieces(model().predictor(), reports, sizes), answers())


def test_working_ahead_gives_the_same_answers(reports):
    pieces = [reports.head(0), *reports.iter_slices(1500)]
    assert_same(pl.concat(model().predictor().answer_each(pieces)), answers())


def test_predicting_leaves_the_model_as_it_was(reports, tmp_path):
    model().save(tmp_path / "before")
    model().predict(reports.head(20_000))
    model().save(tmp_path / "after")
    before, after = (dict(np.load(tmp_path / name / "model.npz")) for name in ("before", "after"))
    np.testing.assert_equal(after, before)


@pytest.mark.parametrize("from_nothing", [False, True])
def test_learning_is_causal_and_the_same_in_any_batches(
    reports, tmp_path, from_nothing, monkeypatch
):
    monkeypatch.setattr("tmaflow.intent.learning._NEW_SHARE", 1 / 32)
    reports = reports.head(12_000)  # enough flights for a model from nothing to be fitted
    start = Model.empty(AIRPORT, RADIUS_M) if from_nothing else model()
    whole, cut = copy_of(start, tmp_path / "a"), copy_of(start, tmp_path / "b")
    said = whole.predict(reports, learn=True)
    part = reports.head(len(reports) * 2 // 3)
    predictor = cut.predictor(learn=True)
    streamed = in_pieces(predictor, part, [1, 1, 333, 2000])
    assert_same(streamed, said.head(len(streamed)))
    assert not said.equals(start.predict(reports))
    assert predictor.model.parameters.flights > 0


def test_a_model_learns_routes_and_forecasts_from_nothing(reports, rare_lessons):
    learner = Model.empty(AIRPORT, RADIUS_M)
    ignorant = learner.predict(reports)
    assert ignorant["route"].is_null().all()
    said = learner.predict(in_order(simulation().reports).tail(2 * len(reports)), learn=True)
    assert len(learner.tree.routes) > 10
    assert said["flow"].is_null().all()
    said = ignorant.select(KEY).join(said, KEY, maintain_order="left")
    assert said.filter(movement="departure")["off_route"].mean() < 0.25
    assert misses_km(said, answers()).mean() < misses_km(ignorant, answers()).mean() / 3


def test_learned_flights_join_the_nearest_flow_and_memory_is_bounded(
    reports, tmp_path, monkeypatch
):
    monkeypatch.setattr(past, "MOST_FLIGHTS", 400)
    learner = copy_of(model(), tmp_path)
    learner.predict(reports, learn=True)
    flights = learner.past.flights
    assert len(flights) == 400
    truth = simulation().truth.sort("start").unique("callsign", keep="last")
    latest = flights.tail(100).join(truth.filter(~pl.col("stray")), "callsign")
    assert latest["flow"].eq_missing(latest["label"]).mean() > 0.85


def test_late_and_repeated_reports_are_counted_and_do_no_harm(reports):
    first = reports.head(6000).with_row_index("place")
    again = first.gather_every(50)
    late = again.with_columns(pl.col("timestamp").dt.offset_by("-1s"))
    mixed = pl.concat([first, again, late]).sort("place", maintain_order=True).drop("place")
    predictor = model().predictor()
    said = predictor.answer(mixed)
    assert predictor.skipped == {"repeated": len(again), "late": len(late)}
    assert_same(said, answers().head(len(said)))


def test_a_garbled_time_holds_nothing_up(reports):
    first = reports.head(6000)
    garbled = first[3000].with_columns(pl.col("timestamp").dt.offset_by("400d"))
    predictor = model().predictor()
    said = predictor.answer(pl.concat([first[:3000], garbled, first[3000:]]))
    assert predictor.skipped == {"with a false date, or from a receiver whose clock is wrong": 1}
    assert len(said) >= len(model().predict(first))


def test_absurd_values_give_no_error_and_no_absurd_answer(reports):
    first = reports.head(8000).with_row_index()
    absurd = {"altitude": 1e30, "groundspeed": -1e300, "track": np.inf, "vertical_rate": np.nan}
    absurd |= {"latitude": -46.0, "longitude": 160.0}
    spoiled = first.with_columns(
        pl.when(pl.col("index") % 41 == k).then(value).otherwise(name).alias(name)
        for k, (name, value) in enumerate(absurd.items())
    )
    said = model().predictor().answer(spoiled).drop_nulls("movement")
    clean = said.select(KEY).join(answers(), KEY, maintain_order="left")
    assert np.quantile(misses_km(said, clean), 0.9) < 1
    assert said["altitude_120s"].drop_nulls().is_between(-5000, 70_000).all()


def test_a_spike_is_set_aside(reports, judged):
    flight = judged.filter(flight_id=a_departure(judged))
    at = (pl.col("flight_id") == flight["flight_id"][0]) & (
        pl.col("timestamp") == flight["timestamp"][25]
    )
    spiked = reports.with_columns(
        latitude=pl.col("latitude") + at * 0.1, altitude=pl.col("altitude") + at * 9000
    )
    said, clean = model().predictor().answer(spiked).filter(at), answers().filter(at)
    assert misses_km(said, clean)[0] < 2
    assert abs(said["altitude_120s"][0] - clean["altitude_120s"][0]) < 1000
    assert said["flow"].equals(clean["flow"])


def test_a_turn_between_sparse_reports_is_no_spike():
    """A minute apart: 15 km east three times, then back west with the old velocity still told."""
    x_m = np.array([-60, -45, -30, -15, -24, -39]) * 1000.0
    y_m = np.array([30, 30, 30, 30, 38, 38]) * 1000.0
    latitude, longitude = AIRPORT.to_degrees(x_m, y_m)
    turning = pl.DataFrame({"latitude": latitude, "longitude": longitude}).with_columns(
        timestamp=1_700_000_000 + 60 * pl.int_range(6),
        flight_id=pl.lit("turning"),
        altitude=20_000,
        groundspeed=486,
        track=pl.Series([90, 90, 90, 90, 90, 270]),
    )
    last = Model.empty(AIRPORT, RADIUS_M).predict(turning)[-1]
    ahead_m = AIRPORT.to_plane(last["latitude_60s"].to_numpy(), last["longitude_60s"].to_numpy())
    assert np.ravel(ahead_m) == pytest.approx([-54_000, 38_000], abs=1000)


@pytest.mark.parametrize(
    "missing",
    [
        ["groundspeed", "track", "vertical_rate"],
        ["altitude", "vertical_rate"],
        ["callsign", "typecode", "origin", "destination", "wake"],
    ],
)
def test_columns_may_be_missing(reports, judged, missing):
    said = judged.select(*KEY, "label").join(model().predict(reports.drop(missing)), KEY)
    assert said["flow"].eq_missing(said["label"]).mean() > 0.7
    assert said["altitude_60s"].is_null().all() == ("altitude" in missing)


def test_flights_without_an_id_are_named_as_in_a_study(reports):
    unnamed = in_order(tmaflow.read(reports.head(15_000).drop("flight_id")))
    said = in_pieces(model().predictor(), unnamed, [3, 700])
    assert_same(said, model().predict(unnamed))
    names = find_movements(unnamed, AIRPORT, RADIUS_M).movements.table["flight_id"]
    assert len(names) > 30
    assert set(names) <= set(said["flight_id"])


def test_an_attribute_counts_from_its_report_on_and_is_then_remembered(reports, judged):
    flight = reports.filter(flight_id=a_departure(judged))
    names = "callsign", "destination", "typecode", "wake"
    told_once = flight.with_columns(pl.when(pl.int_range(pl.len()) == 12).then(pl.col(names)))
    never, once, always = (model().predict(r) for r in (flight.drop(names), told_once, flight))
    before = pl.col("timestamp") < flight["timestamp"][12]
    assert_same(once.filter(before), never.filter(before))
    assert_same(once.filter(~before), always.filter(~before))
    assert not once.equals(never)


def test_attributes_may_come_from_a_table(reports):
    first, names = reports.head(10_000), ["typecode", "origin", "destination", "wake"]
    table = first.group_by("flight_id").agg(pl.col(names).drop_nulls().first())
    joined = first.drop(names).join(table, "flight_id")
    assert_same(model().predict(first.drop(names), attributes=table), model().predict(joined))


def test_the_explanation_adds_up_to_the_answer(reports, judged):
    gains = []
    flying = judged.filter(true_movement="departure").drop_nulls(["next_route", "flow"])
    for said in flying.unique("flight_id", keep="first", maintain_order=True).rows(named=True)[:6]:
        ways = model().explain(reports, said["flight_id"], at=said["timestamp"])
        assert ways.route == said["route"]
        assert ways.flows.row(0) == (said["flow"], said["flow_probability"])
        assert ways.next_routes.row(0) == (said["next_route"], said["next_probability"])
        assert ways.why["flow_gain"].sum() == pytest.approx(said["flow_probability"])
        assert ways.path["latitude"][1] == pytest.approx(said["latitude_120s"], abs=1e-4)
        assert ways.why.filter(clue="call sign")["value"][0] == said["callsign"]
        gains.append(ways.why["flow_gain"][2:].sum())
    assert np.mean(gains) > 0.3  # just after take-off, only the attributes tell the way
    with pytest.raises(InputError, match="No flight 'nobody'"):
        model().explain(reports.head(500), "nobody")


def test_changes_of_runway_are_announced_soon_and_once():
    predictor = Model.empty(AIRPORT, RADIUS_M).predictor()
    traffic = simulate(flights=1000, days=3, seed=1, interval_s=12.0)
    predictor.answer(in_order(traffic.reports))
    changes = [c for c in predictor.take_runway_changes() if c.movement == "arrival"]
    landings = traffic.truth.filter(movement="arrival").sort("end")
    direction = pl.col("runway").str.head(2)
    firsts = landings.filter(direction.ne_missing(direction.shift())).select(direction, "end")
    assert len(firsts) > 2
    assert [c.after for c in changes if c.before] == firsts["runway"][1:].to_list()
    assert predictor.runways_in_use()["arrival"] == firsts["runway"][-1]
    assert not predictor.take_runway_changes()


@pytest.mark.parametrize("seen", [0, 2])
def test_nothing_is_sure_on_a_runway_that_the_model_has_hardly_seen(seen):
    movements = split()[0]
    eastwards = movements.table["runway"].str.starts_with("07").fill_null(False).to_numpy().copy()
    landed = (movements.table["movement"] == "arrival").to_numpy()
    eastwards[np.flatnonzero(~eastwards & landed)[:seen]] = True
    one_way = Model.fit(movements.take(np.flatnonzero(eastwards)), model().flows)
    day = simulate(flights=80, hours=4, seed=9, runway="25", interval_s=12.0).reports
    day = day.with_columns(pl.col("timestamp").dt.offset_by("30d"))
    said = one_way.predict(day).filter(movement="arrival")
    wrong = said.filter(pl.col("flow").str.contains("07"))
    assert (wrong["flow_probability"] < 0.9).all()
    said = said.filter(runway_in_use="25")
    assert len(said) > 500
    assert wrong.filter(runway_in_use="25")["flow_probability"].sum() < 0.05 * len(said)
    assert said["landing_runway"].str.starts_with("25").mean() > 0.95


def test_hong_kong_changes_runway_three_times(real_data):
    reports = in_order(tmaflow.read(real_data / "tracks" / "hong_kong.parquet"))
    predictor = Model.empty(find_airport("VHHH"), 120_000).predictor()
    said = predictor.answer(reports).drop_nulls("movement")
    labels = pl.read_csv(real_data / "tracks" / "hong_kong.labels.csv").drop_nulls("label")
    ends = said.group_by("flight_id").agg(pl.col("timestamp").max().dt.epoch("s"))
    landings = labels.join(ends, "flight_id").sort("timestamp")
    changes = [c for c in predictor.take_runway_changes() if c.before]
    assert [c.after for c in changes] == ["25", "07", "07"]
    for change in changes:
        around = landings.filter((pl.col("timestamp") - change.time_s).abs() < 3600)
        assert change.time_s - around.filter(runway=int(change.after))["timestamp"][0] < 900


def test_the_command_answers_and_learns(run, reports, tmp_path):
    model().save(tmp_path / "out" / "model")
    reports.write_parquet(tmp_path / "day.parquet")
    arguments = "predict", tmp_path / "out", tmp_path / "day.parquet", "-o"
    told = run(*arguments, tmp_path / "said.parquet").stderr
    assert_same(pl.read_parquet(tmp_path / "said.parquet"), answers())
    assert f"{len(reports) - len(answers()):,} outside the radius" in told

    assert "Learned" in run(*arguments, tmp_path / "said.csv", "--learn", "--method", "both").stderr
    assert pl.read_csv(tmp_path / "said.csv", n_rows=0).columns == answers().columns
    counts = [len(m.past) for m in (model(), Model.load(tmp_path / "out" / "model"))]
    movements = find_movements(reports, AIRPORT, RADIUS_M).movements
    assert counts[1] - counts[0] == pytest.approx(len(movements), rel=0.05)


def test_a_file_learned_twice_is_learned_once_and_the_second_answers_come_with_a_warning(
    run, reports, tmp_path
):
    model().save(tmp_path)
    reports.head(15_000).write_parquet(tmp_path / "day.parquet")
    arguments = "predict", tmp_path, tmp_path / "day.parquet", "--learn", "-o"
    assert describe(tmp_path).learned_since_mine == 0
    assert "already learned" not in run(*arguments, tmp_path / "first.csv").stderr
    learned = describe(tmp_path).learned_since_mine
    assert learned > 30
    told = run(*arguments, tmp_path / "second.csv").stderr
    assert "Learned 0 flights" in told
    assert "already learned" in told
    again = Model.load(tmp_path)
    assert len(again.past) - len(model().past) == again.learned_since_mine == learned
    with pytest.warns(UserWarning, match="already learned"):
        again.predict(reports.head(3000).drop("flight_id"))


def test_a_flight_number_is_the_same_flight_as_its_call_sign(reports):
    movements, first = split()[0], reports.head(8000)
    busiest = movements.table["callsign"].str.head(3).mode()[0]

    def flown_by(table, airline):
        return table.with_columns(pl.col("callsign").str.replace(f"^{busiest}", airline))

    fitted = Model.fit(replace(movements, table=flown_by(movements.table, "CPA")), model().flows)
    by_call_sign, by_number, unknown = (
        fitted.predict(flown_by(first, airline)).drop("callsign") for airline in ("CPA", "CX", "QQ")
    )
    assert_same(by_number, by_call_sign)
    assert not unknown.equals(by_call_sign)


def test_the_command_answers_the_same_through_its_files_on_disk(
    run, reports, tmp_path, monkeypatch
):
    for name in (
        "sources.limits.PIECE_ROWS",
        "sources.inputs._SMALL_ROWS",
    ):
        monkeypatch.setattr(f"tmaflow.{name}", 5000)
    monkeypatch.setattr("tmaflow.sources.time_order._UNSPOOLED_BYTES", 5000)
    model().save(tmp_path)
    told = reports.group_by("flight_id").agg(pl.col("destination").drop_nulls().first())
    told.write_csv(side := tmp_path / "attributes.csv")
    shuffled = reports.drop("destination").sample(fraction=1, shuffle=True, seed=0)
    shuffled.write_parquet(day := tmp_path / "day.parquet")
    said = run("predict", tmp_path, day, "--attributes", side, "-o", tmp_path / "a.parquet").stderr
    assert f"{len(told):,} of {len(told):,} rows of attributes matched" in said
    assert_same(pl.read_parquet(tmp_path / "a.parquet"), model().predict(day, attributes=side))
    for taken in day, side:
        refused = run("predict", tmp_path, day, "--attributes", side, "-o", taken, status=2)
        assert "also an input" in refused.stderr


def test_the_command_refuses_another_airports_traffic(run, reports, tmp_path):
    model().save(tmp_path)
    reports.head(500).with_columns(pl.col("longitude") + 30).write_parquet(tmp_path / "far.parquet")
    refused = run("predict", tmp_path, tmp_path / "far.parquet", "-o", tmp_path / "a.csv", status=2)
    assert "far.parquet is within 60 km of" in refused.stderr
    assert not (tmp_path / "a.csv").exists()


def test_no_reports_give_no_rows_with_the_same_columns(reports):
    assert model().predictor().answer(reports.clear()).schema == answers().schema


def test_an_unknown_method_is_refused():
    with pytest.raises(InputError, match="Choose from auto"):
        model().predictor(method="best")


def test_few_reports_are_searched_for_and_the_rest_are_answered_nearly_as_well(monkeypatch):
    reports = in_order(simulate(40, hours=1, seed=6, interval_s=2.0).reports)
    reports = reports.with_columns(pl.col("timestamp").dt.offset_by("30d"))
    searched, search = [], Library.search
    monkeypatch.setattr(Library, "search", lambda *a: searched.append(len(a[1])) or search(*a))
    fitted = model()
    searched.clear()
    carried, count = fitted.predict(reports), sum(searched)
    monkeypatch.setattr(Schedule, "due", lambda _, updates, *__: np.ones(len(updates), bool))
    assert count < len(carried) / 2
    assert miss_km(carried) < 1.1 * miss_km(fitted.predict(reports))


def test_the_command_answers_a_period(run, reports, tmp_path):
    model().save(tmp_path)
    reports.head(3000).write_parquet(day := tmp_path / "day.parquet")
    start, end = reports["timestamp"][1000], reports["timestamp"][2000]
    period = "--from", start.isoformat(), "--to", end.isoformat()
    run("predict", tmp_path, day, *period, "-o", tmp_path / "said.parquet")
    during = reports.filter(pl.col("timestamp").is_between(start, end, "left"))
    assert_same(pl.read_parquet(tmp_path / "said.parquet"), model().predict(during))
    run("watch", tmp_path, "--replay", day, "--speed", 0, *period, "-o", tmp_path / "said.jsonl")
    assert (tmp_path / "said.jsonl").read_text().count('"off_route":') == len(
        model().predict(during)
    )
    refused = run(
        "predict", tmp_path, day, "--to", "2001-01-01", "-o", tmp_path / "a.csv", status=2
    )
    assert "The traffic runs from" in refused.stderr


def test_a_neighbours_arrivals_are_remembered_and_kept_out_of_the_order(real_data, tmp_path):
    reports = tmaflow.read(real_data / "tracks" / "paris.parquet")
    reports = reports.drop("origin", "destination", strict=False)
    earlier = pl.col("timestamp") < reports["timestamp"].quantile(0.6)
    aware = copy_of(tmaflow.mine(reports.filter(earlier), "LFPO").model, tmp_path)
    unaware = Model(replace(aware.facts, others=OtherTraffic()))
    own = tmaflow.mine(reports.filter(~earlier), "LFPO").flights.filter(movement="arrival")

    def foreign_share(fitted):
        queued = fitted.predictor().answer(in_order(reports.filter(~earlier)))
        queued = queued.drop_nulls("landing_order")["flight_id"]
        assert set(own["flight_id"]) <= set(queued)
        return 1 - queued.is_in(own["flight_id"].implode()).mean()

    assert foreign_share(aware) < foreign_share(unaware) / 2
