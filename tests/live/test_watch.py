import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote, urlsplit

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from watching import COMMAND, Watch, eventually

import tmaflow
from tmaflow.live import watcher
from tmaflow.live.addresses import Address
from tmaflow.live.feeds import UdpFeed
from tmaflow.live.logs import lines_to
from tmaflow.live.replay import Replay
from tmaflow.simulation import AIRPORT, datagrams, sbs_lines, simulate
from tmaflow.sources.options import ReadOptions

LOCAL = "127.0.0.1"


@pytest.fixture(scope="module")
def simulation():
    return simulate(900, 3, interval_s=12.0, stray_share=0.04)


@pytest.fixture(scope="module")
def model(simulation, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tmaflow.mine(simulation.reports, airport=AIRPORT.code).model.save(folder)
    return folder


@pytest.fixture(scope="module")
def minutes():
    """Four busy minutes."""
    reports = simulate(60, hours=1, seed=1).reports
    start = reports["timestamp"].median()
    return reports.filter(pl.col("timestamp").is_between(start, start + timedelta(minutes=4)))


@pytest.fixture(scope="module")
def recording(simulation, tmp_path_factory):
    path = tmp_path_factory.mktemp("recording") / "traffic.parquet"
    simulation.reports.sample(fraction=1, shuffle=True, seed=0).write_parquet(path)
    return path


def read_lines(path):
    """Return the answers as a table, and the events as a list."""
    lines = path.read_text().splitlines()
    records = list(map(json.loads, lines))
    events = [record for record in records if "event" in record]
    return as_table([record for record in records if "event" not in record]), events


def as_table(answers):
    landing = pl.col("^landing_(time|earliest|latest)$").cast(pl.String)
    return pl.DataFrame(answers, infer_schema_length=None).with_columns(
        pl.col("timestamp").str.to_datetime("%+", time_unit="ns", time_zone="UTC"),
        landing.str.to_datetime("%+", time_unit="us", time_zone="UTC"),
    )


@pytest.fixture(scope="module")
def replayed(run, model, recording):
    output = recording.with_suffix(".jsonl")
    run("watch", model, "--replay", recording, "--speed", 0, "-o", output)
    return read_lines(output)


def of_kind(events, *kinds):
    return [event for event in events if event["event"] in kinds]


def when(event):
    return datetime.fromisoformat(event["timestamp"])


def test_a_replay_gives_the_answers_of_predict(run, model, recording, replayed, tmp_path):
    run("predict", model, recording, "-o", tmp_path / "said.parquet")
    assert_frame_equal(replayed[0], pl.read_parquet(tmp_path / "said.parquet"), check_exact=True)


def test_a_replay_learns_what_predict_does(run, model, tmp_path):
    path = tmp_path / "new.parquet"
    simulate(60, hours=3, seed=4, interval_s=12.0).reports.write_parquet(path)
    one, other = (shutil.copytree(model, tmp_path / name) for name in "ab")
    run("watch", one, "--replay", path, "--speed", 0, "--learn", "-o", tmp_path / "said.jsonl")
    run("predict", other, path, "--learn", "-o", tmp_path / "said.parquet")
    said = pl.read_parquet(tmp_path / "said.parquet")
    assert_frame_equal(read_lines(tmp_path / "said.jsonl")[0], said, check_exact=True)
    before, *trees = (tmaflow.Model.load(folder).tree for folder in (model, one, other))
    np.testing.assert_equal(*(tree.to_arrays() for tree in trees))
    assert trees[0].routes.flights.sum() > before.routes.flights.sum()


def test_each_change_of_runway_is_announced_once(simulation, replayed):
    true = simulation.runway_changes[1:]
    assert len(true) >= 2
    for movement in ("arrival", "departure"):
        said = [e for e in of_kind(replayed[1], "runway_changed") if e["movement"] == movement]
        assert [event["after"] for event in said] == true["direction"].to_list()
        assert all(when(e) > at for e, at in zip(said, true["timestamp"], strict=True))


def test_routes_open_and_close_with_the_runway(simulation, model, replayed):
    changes = of_kind(replayed[1], "route_opened", "route_closed")
    routes = tmaflow.Model.load(model).tree.routes.table()
    for route in routes["route"]:
        own = [event["event"] for event in changes if event["route"] == route]
        assert all(a != b for a, b in pairwise(["route_closed", *own]))
    roots = routes.filter(pl.col("parent").is_null(), movement="departure").top_k(2, by="flights")
    of_roots = [event for event in changes if event["route"] in roots["route"]]
    assert len(of_roots) == 2 * len(simulation.runway_changes) - 1


def test_no_route_opens_for_a_runway_that_is_not_in_use(model, replayed):
    labels, in_use = tmaflow.Model.load(model).tree.routes.labels, replayed[0].sort("timestamp")
    for event in of_kind(replayed[1], "route_opened"):
        lately = pl.col("timestamp").is_between(when(event) - timedelta(hours=1), when(event))
        used = in_use.filter(lately, movement=event["movement"])["runway_in_use"]
        assert labels[event["route"]].runway in {"", *used} or used.has_nulls()


def test_each_landing_is_announced_once_with_its_runway(simulation, replayed):
    said = pl.DataFrame(of_kind(replayed[1], "landed"))
    arrivals = simulation.truth.filter(movement="arrival").join(said, "flight_id", "left")
    assert arrivals["flight_id"].is_unique().mean() > 0.99
    assert arrivals["runway"].eq_missing(arrivals["runway_right"]).mean() > 0.95
    assert of_kind(replayed[1], "went_around")


def test_a_replay_that_was_killed_can_be_run_again_but_replaces_no_live_log(tmp_path):
    path = tmp_path / "said.jsonl"

    def killed(append):
        with suppress(KeyboardInterrupt), lines_to(path, append) as write:
            write(b"{}\n")
            raise KeyboardInterrupt

    killed(append=False)
    killed(append=False)
    killed(append=True)
    with pytest.raises(tmaflow.InputError, match="log of a live feed"):
        killed(append=False)
    assert path.read_bytes() == b"{}\n" * 2


def test_strays_are_announced_once_and_ordinary_departures_hardly_ever(simulation, replayed):
    left = pl.DataFrame(of_kind(replayed[1], "off_route"))["flight_id"].value_counts()
    departures = simulation.truth.filter(movement="departure").join(left, "flight_id", "left")
    departures = departures.filter(pl.col("runway").str.starts_with("07"))  # 25 has too few
    announced = dict(departures.group_by("stray").agg(pl.col("count").is_not_null().mean()).rows())
    assert announced[True] > 0.8
    assert announced[False] < 0.1
    assert departures["count"].max() <= 2


def test_it_learns_from_nothing(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    day = simulate(80, hours=2, seed=3, runway="07", interval_s=12.0, departure_share=0.8).reports
    day.write_parquet("day.parquet")
    start = "watch", "--airport", AIRPORT.code, "--replay", "day.parquet", "--speed", 0
    run(*start, "-o", "said.jsonl")
    answers, events = read_lines(Path("said.jsonl"))
    assert answers.head(100)["route"].is_null().all()
    assert answers.tail(1000).filter(movement="departure")["route"].is_not_null().mean() > 0.6
    assert of_kind(events, "route_opened")
    assert not Path("tmaflow-model").exists()

    flights = []
    for days in 0, 1:  # the second goes on from the first, and does not overwrite it
        day.with_columns(pl.col("timestamp") + timedelta(days)).write_parquet("day.parquet")
        run(*start, "--learn", "-o", "said.jsonl")
        flights.append(tmaflow.Model.load("tmaflow-model").tree.routes.flights.max())
    assert flights[1] > 1.5 * flights[0]


def test_a_kill_at_any_moment_leaves_a_model_that_loads(recording, tmp_path):
    folder, random = tmp_path / "model", np.random.default_rng(0)
    learning = "--airport", AIRPORT.code, "--learn", "--checkpoint", 0, "--speed", 20_000
    with Watch(folder, *learning, "--replay", recording) as watch:
        eventually(lambda: len(tmaflow.Model.load(folder).tree.routes))
        for _ in range(20):  # a stopped process leaves on disk just what a killed one would
            time.sleep(random.uniform(0, 0.05))
            watch.process.send_signal(signal.SIGSTOP)
            tmaflow.Model.load(folder)
            watch.process.send_signal(signal.SIGCONT)
        assert watch.stop(signal.SIGKILL) == -signal.SIGKILL
    assert len(tmaflow.Model.load(folder).tree.routes)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_ends_cleanly(recording, tmp_path, number):
    folder = tmp_path / "model"
    learning = "--airport", AIRPORT.code, "--learn", "--speed", 30_000
    with Watch(folder, *learning, "--replay", recording) as watch:
        eventually(lambda: watch.state()["routes"])
        assert not len(tmaflow.Model.load(folder).tree.routes)  # no checkpoint is due yet
        assert watch.stop(number) == 0
        assert "saved the model" in watch.stderr
        assert "Traceback" not in watch.stderr
    assert len(tmaflow.Model.load(folder).tree.routes)


def send(payloads, address):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for payload in payloads:
            sender.sendto(payload, address)
            time.sleep(0.0005)


def now(reports):
    """Move reports to the present, since CAT062 has only the time of day."""
    shift = datetime.now(UTC).replace(microsecond=0) - reports["timestamp"][0].replace(
        microsecond=0
    )
    return reports.with_columns(pl.col("timestamp") + shift)


def answers_in(lines):
    return [line for line in lines if "event" not in line]


def test_udp_with_late_repeated_and_garbled_reports(model, minutes, tmp_path):
    payloads = datagrams(reports := now(minutes))
    (tmp_path / "clean.ast").write_bytes(b"".join(payloads))
    clean = tmaflow.read(tmp_path / "clean.ast", date=f"{reports['timestamp'][0]:%F}")
    expected = tmaflow.Model.load(model).predictor().answer(clean)
    middle = len(payloads) // 2
    late = datagrams(reports.head(3).with_columns(pl.col("timestamp") + timedelta(seconds=1)))
    faults = [payloads[middle - 1], payloads[middle][:-5], b"", bytes(range(256)), *late]
    with Watch(model, "--udp", f"{LOCAL}:0") as watch:
        assert watch.state()["feed"]["state"] == "waiting"
        address = Address.parse(watch.feed.removeprefix("UDP "), "")
        send([*payloads[:middle], *faults, *payloads[middle:]], address)
        eventually(lambda: len(answers_in(watch.lines())) >= len(expected))
        assert watch.stop() == 0
        said = as_table(answers_in(watch.lines()))
        assert_frame_equal(said.drop("timestamp"), expected.drop("timestamp"), check_dtypes=False)
        for words in ("3 late", "1 CAT062 blocks received twice", "damaged or cut short"):
            assert words in watch.stderr


def test_multicast_in_a_network_namespace(minutes, tmp_path):
    isolated = ["unshare", "--map-root-user", "--net"]
    if not (shutil.which("unshare") and shutil.which("ip")):
        pytest.skip("needs unshare and ip")
    if subprocess.run([*isolated, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this machine does not allow network namespaces")
    payloads = datagrams(now(minutes.head(200)))
    script = f"""
import socket, subprocess, sys
sys.path.insert(0, {str(Path(__file__).parents[1] / "support")!r})
from watching import Watch, eventually
assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
subprocess.run("ip link set lo up multicast on".split(), check=True)
subprocess.run("ip route add 224.0.0.0/4 dev lo".split(), check=True)
def watch(*feed):
    return Watch("--airport", {AIRPORT.code!r}, "--udp", *feed)
group = "239.1.2.3:8600"
with watch(group) as one, watch(group, "--interface", "127.0.0.1") as two, watch(8601) as bare:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for payload in {payloads!r}:
            sender.sendto(payload, ("239.1.2.3", 8600))
            sender.sendto(payload, ("127.0.0.1", 8601))
    for each in (one, two, bare):
        print(eventually(lambda: (n := each.state()["feed"]["reports"]) >= 200 and n))
"""
    (tmp_path / "inside.py").write_text(script)
    command = [*isolated, sys.executable, tmp_path / "inside.py"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["200"] * 3, done.stderr


def test_sbs_reconnects_with_back_off_and_loses_nothing(model, minutes, tmp_path):
    lines = [f"{line}\r\n".encode() for line in sbs_lines(minutes)]
    (tmp_path / "clean.sbs").write_bytes(b"".join(lines))
    expected = tmaflow.Model.load(model).predictor().answer(tmaflow.read(tmp_path / "clean.sbs"))
    first, second = b"".join(lines[:500]), b"".join(lines[500:])
    output = tmp_path / "said.jsonl"
    output.write_text('{"from an earlier watch, killed in the mid')
    with socket.socket() as receiver:
        receiver.bind((LOCAL, 0))
        receiver.settimeout(60)
        with Watch(model, "--sbs", Address(*receiver.getsockname()), "-o", output) as watch:
            watch.said(r"refused. Trying again in 0.5 s(.|\n)*Trying again in 1 s")
            assert watch.state()["feed"]["state"] == "reconnecting"
            receiver.listen()
            with receiver.accept()[0] as connection:
                connection.sendall(first + b"MSG,3,\xff\xfe\n" + second[:40])
            with receiver.accept()[0] as connection:
                for part in (second[:1001], second[1001:]):
                    connection.sendall(part)
                    time.sleep(0.1)
                eventually(lambda: output.read_text().count("flow_probability") >= len(expected))
                assert watch.stop() == 0
            assert "1 garbled SBS-1 lines" in watch.stderr
            assert "1 SBS-1 lines skipped that were cut short" in watch.stderr
    earlier, _, rest = output.read_text().partition("\n")
    assert earlier.endswith("killed in the mid")
    output.write_text(rest)
    assert_frame_equal(read_lines(output)[0], expected, check_dtypes=False)


@pytest.fixture(scope="module")
def served(model, minutes, tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "minutes.parquet"
    minutes.write_parquet(path)
    with Watch(model, "--replay", path, "--speed", 1000) as watch:
        eventually(lambda: watch.state()["feed"]["state"] == "ended")
        yield watch


def test_the_server_offers_routes_aircraft_and_their_ways_on(served):
    assert urlsplit(served.url).hostname == LOCAL
    assert served.request("/")[1].lower().startswith(b"<!doctype html>")
    state = served.state()
    assert state["simulated"]
    assert all(route["recent"] >= 2 for route in state["routes"] if route["in_use"])
    assert 0 < sum(route["in_use"] for route in state["routes"]) < len(state["routes"])
    aircraft = next(a for a in state["aircraft"] if a["next_route"] and len(a["trail"]) > 5)
    ways = json.loads(served.request(f"/flight?id={quote(aircraft['id'])}")[1])
    assert ways["next_routes"][0]["route"] == aircraft["next_route"]
    assert ways["flows"][0]["probability"] == pytest.approx(aircraft["flow_probability"], abs=1e-3)
    assert [point["seconds"] for point in ways["path"]] == [60, 120, 180]
    assert {"track so far", "call sign"} <= {row["clue"] for row in ways["why"]}
    assert served.request("/flight?id=nobody")[0] == 404


def test_the_server_is_read_only_and_answers_only_to_its_own_names(served):
    assert served.request("/state", "POST")[0] == 405
    assert served.request("/model.npz")[0] == 404
    hosts = {"localhost:9": 200, "[::1]:9": 200, "example.org": 400, f"{LOCAL}.example.org": 400}
    for path in ("/", "/state"):
        assert {host: served.request(path, Host=host)[0] for host in hosts} == hosts


def test_browsers_that_never_read_do_not_hold_up_the_feed(model, minutes):
    with Watch(model, "--udp", f"{LOCAL}:0") as watch, ExitStack() as stack:
        for path in ("/", "/state") * 3:
            browser = stack.enter_context(socket.socket())
            browser.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            browser.connect((LOCAL, urlsplit(watch.url).port))
            browser.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode() * 400)
        send(datagrams(now(minutes)), Address.parse(watch.feed.removeprefix("UDP "), ""))
        eventually(lambda: watch.state()["feed"]["reports"] == len(minutes))
        assert watch.stop() == 0
        assert "Traceback" not in watch.stderr


def test_a_silent_feed_is_called_quiet(model, minutes, monkeypatch):
    loaded, feed = tmaflow.Model.load(model), UdpFeed(Address(LOCAL, 0), ReadOptions(), None)
    watching = watcher.Watcher(loaded, loaded.predictor, feed, lambda _: stop.set())
    stop = threading.Event()
    send(datagrams(now(minutes.head(10))), feed.address)
    watching.run(stop)
    feed.close()
    assert watching.state()["feed"]["state"] == "live"
    monkeypatch.setattr(watcher, "QUIET_S", 0)
    assert watching.state()["feed"]["state"] == "quiet"


def test_a_replay_keeps_to_its_speed(minutes):
    replay, taken = Replay("", [minutes], speed=480), []
    began_s = time.monotonic()
    while not replay.ended:
        if (reports := replay.take()) is not None:
            played = reports["timestamp"].max() - minutes["timestamp"][0]
            assert played.total_seconds() <= 480 * (time.monotonic() - began_s)
            taken.append(len(reports))
    replay.close()
    assert sum(taken) == len(minutes)


def test_a_reader_that_stops_ends_it_quietly(model, recording):
    command = [*COMMAND, "watch", model, "--replay", recording, "--speed", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert "flight_id" in json.loads(process.stdout.readline())
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
        assert process.wait() == 0


@pytest.mark.parametrize("option", ["--udp", "--http"])
def test_a_port_in_use_is_named(run, model, recording, tmp_path, option):
    is_udp, output = option == "--udp", tmp_path / "earlier.jsonl"
    output.write_text("kept\n")
    with socket.socket(type=socket.SOCK_DGRAM if is_udp else socket.SOCK_STREAM) as other:
        other.bind((LOCAL, 0))
        port, feed = other.getsockname()[1], [] if is_udp else ["--replay", recording]
        said = run("watch", model, *feed, option, f"{LOCAL}:{port}", "-o", output, status=2)
    assert f"port {port} is in use" in said.stderr
    assert output.read_text() == "kept\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("MODEL", "Give one feed"),
        ("MODEL --replay FILE --sbs 127.0.0.1:1", "Give one feed"),
        ("--replay FILE", "--airport"),
        ("MODEL --replay FILE --to 2001-01-01", "The traffic runs from"),
        ("nowhere --replay FILE", "does not exist"),
        ("MODEL --replay nothing.pcap", "no such file"),
        ("MODEL --replay FILE --speed -1", "0 or more"),
        ("MODEL --replay FILE --airport LSZH", "is a model of"),
        ("MODEL --replay FILE --radius 10km", "is a model of"),
        ("MODEL --replay FILE -o said.csv", ".jsonl"),
        ("MODEL --replay FILE -o FILE/said.jsonl", "cannot be written"),
        ("MODEL --sbs 30003", "HOST:PORT"),
        ("MODEL --udp 127.0.0.1:70000", "up to 65535"),
        ("MODEL --udp 127.0.0.1:0 --interface 127.0.0.1", "for multicast"),
    ],
)
def test_bad_input_gets_one_message(run, model, recording, arguments, words):
    words_given = (word.replace("MODEL", str(model)) for word in arguments.split())
    said = run("watch", *(word.replace("FILE", str(recording)) for word in words_given), status=2)
    assert words in said.stderr


def test_hong_kong_s_changes_of_runway_are_announced_in_time(
    run, real_data, tmp_path, rare_lessons
):
    tracks, output = real_data / "tracks", tmp_path / "said.jsonl"
    start = "--airport", "VHHH", "--radius", "120km"
    run("watch", *start, "--replay", tracks / "hong_kong.parquet", "--speed", 0, "-o", output)
    said = of_kind(read_lines(output)[1], "runway_changed")

    reports = pl.read_parquet(tracks / "hong_kong.parquet").filter(pl.col("altitude") > 0)
    landings = (
        pl.read_csv(tracks / "hong_kong.labels.csv")
        .select("flight_id", runway=pl.col("label").str.extract("(07|25)"))
        .drop_nulls()
        .join(reports.group_by("flight_id").agg(pl.col("timestamp").max()), "flight_id")
        .sort("timestamp")
    )
    same_day = pl.col("timestamp").diff() < timedelta(hours=12)
    runway = pl.col("runway")
    landings = landings.filter(
        (runway == runway.shift(-1)) | (runway == runway.shift())
    )  # not lone
    changes = landings.filter(runway != runway.shift(), same_day)
    assert len(changes) == 3
    for after, at in changes["runway", "timestamp"].rows():
        delays = [abs(when(event) - at) for event in said if event["after"] == after]
        assert min(delays) <= timedelta(minutes=15)
    assert len(said) <= 4
