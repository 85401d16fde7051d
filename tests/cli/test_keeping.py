"""No command loses a user's file, a result or what a model has learned."""

import errno
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from studies import contents
from watching import COMMAND, Watch

import tmaflow
from tmaflow.airport import find_airport
from tmaflow.cli import main
from tmaflow.simulation import AIRPORT, simulate
from tmaflow.support.writing import _put as PUT


@pytest.fixture(scope="module")
def made(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    (folder / "data").mkdir()
    for seed, name in enumerate(["monday.parquet", "tuesday.parquet"]):
        day = simulate(12, hours=1, seed=seed, interval_s=12.0).reports
        day = day.with_columns(pl.col("timestamp").dt.offset_by(f"{seed}d"))
        day.write_parquet(folder / "data" / name)
    run("mine", folder / "data/monday.parquet", "--airport", AIRPORT.code, "-o", folder / "study")
    return folder


@pytest.fixture(autouse=True)
def here(made, tmp_path, monkeypatch):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


DATA = Path(__file__).parents[1] / "data"
MINE = ("mine", "data", "--airport", AIRPORT.code, "-o", "study")
REPLAY = ("watch", "study", "--replay", "data/monday.parquet", "--speed", 0, "-o", "said.jsonl")


@pytest.mark.parametrize("command", [("convert",), ("predict", "study/model")])
def test_a_file_in_an_input_folder_is_not_replaced(run, command):
    before = contents("data")
    for output in ("data/monday.parquet", "study/../data/tuesday.parquet"):
        assert "also an input" in run(*command, "data", "-o", output, status=2).stderr
    assert contents("data") == before


@pytest.mark.parametrize("output", ["data/ours.parquet", "data/ours.csv"])
@pytest.mark.parametrize("command", [("convert",), ("predict", "study/model")])
def test_our_own_output_is_not_more_traffic(run, command, output):
    before = tmaflow.read("data")
    for _ in range(2):
        run(*command, "data", "-o", output)
        assert tmaflow.read("data").equals(before)


@pytest.mark.parametrize("output", ["data/all.parquet", "data/all.csv"])
def test_a_converted_file_is_the_traffic_once_an_original_has_gone(run, output):
    count = len(tmaflow.read("data"))
    run("convert", "data", "-o", output)
    Path("data/monday.parquet").unlink()
    assert len(tmaflow.read("data")) == count
    assert "would be lost" in run("convert", "data", "-o", output, status=2).stderr


def test_a_zip_of_a_folder_with_a_result_and_a_copy_is_the_same_traffic(run):
    before = tmaflow.read("data")
    run("convert", "data", "-o", "data/all.parquet")
    run("passes", "study", "--near", f"{AIRPORT.latitude},{AIRPORT.longitude}", "-o", "data/p.csv")
    shutil.move("study", "data")
    assert tmaflow.read("data").equals(before)
    assert tmaflow.read(shutil.make_archive("packed", "zip", "data")).equals(before)


def test_of_two_copies_of_a_growing_log_the_later_is_read(run):
    reports = pl.read_parquet("data/monday.parquet")
    for name, rows in (("a", 200), ("b", 900)):
        reports.head(rows).write_csv("log.csv")
        run("convert", "log.csv", "-o", f"converted/{name}.csv")
    assert len(tmaflow.read("converted")) == 900


def test_files_converted_one_by_one_are_all_read(run):
    for name in ("monday.parquet", "tuesday.parquet"):
        run("convert", f"data/{name}", "-o", f"converted/{name}")
    assert len(tmaflow.read("converted")) == len(tmaflow.read("data"))


@pytest.mark.parametrize(
    "learner",
    [
        ("predict", "study", "data/tuesday.parquet", "--learn", "-o", "a.csv"),
        ("watch", "study/model", "--replay", "data/tuesday.parquet", "--speed", 0, "--learn"),
    ],
)
def test_mine_keeps_what_a_model_has_learned(run, learner):
    study = tmaflow.mine("data", AIRPORT.code)
    run(*learner)
    before = contents("study")
    assert "flights that would be lost" in run(*MINE, status=2).stderr
    with pytest.raises(tmaflow.InputError, match="would be lost"):
        study.save("study")
    assert contents("study") == before


@pytest.mark.parametrize(("north_deg", "status"), [(0.01, 0), (0.1, 2), (-60, 2)])
def test_mine_keeps_the_model_of_another_airport(run, north_deg, status):
    shutil.rmtree("study/model")
    other = find_airport(f"{AIRPORT.latitude + north_deg},{AIRPORT.longitude}")
    tmaflow.Model.empty(other, 70_000).save("study/model")
    assert ("is a model of" in run(*MINE, status=status).stderr) == bool(status)


@pytest.mark.parametrize("model", ["format 1", "later", "own"])
def test_mine_keeps_a_model_that_it_cannot_show_to_be_unlearned(run, model):
    if model == "format 1":
        shutil.copytree(DATA / "model_format_1", "study/model", dirs_exist_ok=True)
    else:
        about = np.frombuffer(b'{"format": 99}' if model == "later" else b"mine", np.uint8)
        np.savez("study/model/model.npz", about=about)
    before = contents("study")
    assert "would be lost" in run(*MINE, status=2).stderr
    assert contents("study") == before


@pytest.mark.parametrize("listed", [True, False])
def test_a_study_replaces_and_deletes_only_what_it_wrote(run, listed):
    if not listed:
        shutil.rmtree("study")
        shutil.copytree(DATA / "study_format_1", "study")
    own = Path("study/comparison.csv"), Path("study/place_passes.csv")
    own[0].write_text("my own")
    run("passes", "study", "--near", AIRPORT.code, "-o", own[1])
    before = [path.read_bytes() for path in own]
    run(*MINE)
    Path("home.geojson").write_text('{"type": "Point", "coordinates": [-20, 46]}')
    assert "not from an earlier" in run(*MINE, "--places", "home.geojson", status=2).stderr
    assert [path.read_bytes() for path in own] == before
    own[1].unlink()
    run(*MINE, "--places", "home.geojson")
    run(*MINE)
    assert not own[1].exists()


@pytest.mark.parametrize(
    "command",
    [
        "mine study/tracks.parquet -o study",
        "mine data --map study/flows.geojson -o study",
        "predict study data -o study/tracks.parquet",
        "convert data -o study/flights.csv",
        "simulate --flights 2 -o study/other_tracks.parquet",
    ],
)
def test_no_command_writes_over_a_studys_file_or_its_own_input(run, command):
    before = contents("study")
    assert "-o" in run(*command.split(), status=2).stderr
    assert contents("study") == before


def test_a_changed_byte_of_the_tracks_is_noticed(run):
    whole = bytearray(Path("study/tracks.parquet").read_bytes())
    whole[len(whole) // 3] ^= 1
    Path("study/tracks.parquet").write_bytes(whole)
    said = run("add", "study", "data/tuesday.parquet", status=2).stderr
    assert "tracks.parquet is damaged" in said


class Killed(BaseException):
    pass


@pytest.mark.parametrize("moves", [1, 3, 20, -1])
def test_a_kill_at_any_move_leaves_the_old_study_and_add_can_be_run_again(run, monkeypatch, moves):
    before, done = contents("study"), []

    def put_until(last):
        def put(draft, target):
            if ".tmaflow-" not in str(target):
                if len(done) == last:
                    shutil.copytree("study", "killed")  # as a kill would leave it
                    done.append(target)
                    raise Killed
                done.append(target)
            PUT(draft, target)

        monkeypatch.setattr("tmaflow.support.writing._put", put)

    if moves < 0:
        put_until(None)
        run("add", shutil.copytree("study", "whole"), "data/tuesday.parquet")
        moves += len(done)
        done.clear()
    put_until(moves)
    with pytest.raises(Killed):
        run("add", "study", "data/tuesday.parquet")
    monkeypatch.setattr("tmaflow.support.writing._put", PUT)
    shutil.rmtree("study")
    shutil.move("killed", "study")
    tmaflow.Study.load("study")
    assert contents("study") == before
    run("add", "study", "data/tuesday.parquet")
    assert len(tmaflow.Study.load("study").flights) > 20


def test_running_out_of_memory_gets_one_message(run, monkeypatch):
    monkeypatch.setattr("tmaflow.study.discover", lambda *_: np.empty(1 << 60, np.uint8))
    assert "not enough memory" in run(*MINE, status=2).stderr


def test_learning_a_file_twice_learns_each_flight_once(run):
    learned = []
    for _ in range(2):
        run("predict", "study", "data/tuesday.parquet", "--learn", "-o", "a.csv")
        learned.append(len(tmaflow.Model.load("study").past))
    assert learned[0] == learned[1] > 12


def test_a_model_has_one_writer_at_a_time(run):
    learners = [
        ("predict", "study/model", "data", "--learn", "-o", "a.csv"),
        ("watch", "study/model/model.npz", "--replay", "data", "--speed", 0, "--learn"),
    ]
    with Watch("study", "--udp", "127.0.0.1:0", "--learn"):
        for command in (MINE, *learners):
            assert "another tmaflow" in run(*command, status=2).stderr
        run("predict", "study", "data", "-o", "a.csv")
    run(*MINE)  # though the watch was killed


def test_a_replay_replaces_only_what_a_replay_wrote(run):
    log = Path("said.jsonl")
    run(*REPLAY)
    first = log.read_bytes()
    run(*REPLAY)
    assert log.read_bytes() == first
    for live in (first + b'{"flight_id": "A"}\n', b'{"flight_id": "A"}\n'):
        log.write_bytes(live)
        assert "would be lost" in run(*REPLAY, status=2).stderr
        assert log.read_bytes() == live


@pytest.mark.parametrize("links", [True, False])
@pytest.mark.parametrize("held", ["flights.csv", "summary.json"])
def test_a_result_that_cannot_be_replaced_stays_all_old(run, monkeypatch, held, links):
    def refusing(act, name):
        def call(*paths, **options):
            if Path(paths[-1]).match(name):
                raise PermissionError(errno.EACCES, "Permission denied")
            return act(*paths, **options)

        return call

    before = contents("study")
    monkeypatch.setattr("tmaflow.support.writing._PAUSES_S", (0,))
    for act in ("replace", "unlink"):
        monkeypatch.setattr(os, act, refusing(getattr(os, act), f"study/{held}"))
    if not links:
        monkeypatch.setattr(os, "link", refusing(os.link, "*"))
    assert f"{held} cannot be replaced" in run(*MINE, status=2).stderr
    assert contents("study") == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize(
    "command",
    [
        "convert data -o a.parquet",
        "convert data -o a.csv",
        "predict study data -o a.parquet",
        "add study data/tuesday.parquet",
    ],
)
def test_a_full_disk_gets_one_message(run, command):
    import resource

    run(*command.replace("tuesday", "monday").split())
    before, limits = contents("."), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        said = run(*command.split(), status=2).stderr
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert re.search("cannot be written: (File too large|the disk may be full)", said)
    assert contents(".") == before


@pytest.mark.parametrize(
    "twice", ["--airport LFPG --airport=LFPO", "-o b", "--unit altitude=m --unit altitude=ft"]
)
def test_an_option_given_twice_is_refused(run, twice):
    assert "more than once" in run("mine", "data", "-o", "a", *twice.split(), status=2).stderr


def test_every_help_is_in_the_encoding_of_windows(run):
    for command in main.commands:
        assert "Usage" in run(command, "--help").stdout.encode("cp1252").decode("cp1252")


def test_a_name_that_the_console_cannot_show_is_no_crash():
    command = [*COMMAND, "convert", "data", "-o", "广州.csv"]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True
    )
    assert done.returncode == 0 and b"??.csv" in done.stdout


def test_a_reader_that_closes_the_pipe_loses_no_result(run):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as closed:
        subprocess.run([*COMMAND, *MINE[:-1], "piped"], stdout=closed, stderr=closed)
    run(*MINE)
    assert Path("piped/flights.csv").read_bytes() == Path("study/flights.csv").read_bytes()
