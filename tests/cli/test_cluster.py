"""`--scheduler`, on a real scheduler and real workers at 127.0.0.1."""

import json
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
from distributed import Client
from watching import eventually

import tmaflow
from tmaflow.simulation import AIRPORT, simulate

DASK = Path(sys.executable).with_name("dask")
LOCAL = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@contextmanager
def started(*arguments):
    process = subprocess.Popen([DASK, *map(str, arguments), *LOCAL], stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Two hours in 16 files, so that most flights cross from one into the next."""
    folder = tmp_path_factory.mktemp("archive")
    reports = simulate(80, hours=2, seed=3, interval_s=8).reports.drop("flight_id")
    for k, piece in enumerate(reports.iter_slices(len(reports) // 16 + 1)):
        piece.write_csv(folder / f"{k}.csv")
    return folder


@pytest.mark.usefixtures("patient_client")
def test_two_workers_give_the_same_files_even_if_one_is_killed(run, archive, tmp_path, monkeypatch):
    for size in (
        "inputs._BUNDLE_BYTES",
        "loading._TRACKED_AT_ONCE",
    ):  # many tasks from little traffic
        monkeypatch.setattr(f"tmaflow.flights.{size}", 2000)

    def results(name):
        files = (path for path in (tmp_path / name).iterdir() if path.is_file())
        return {
            p.name: pl.read_parquet(p).rows() if p.suffix == ".parquet" else p.read_bytes()
            for p in files
        }

    run("mine", archive, "--airport", AIRPORT.code, "-o", tmp_path / "alone")
    card = tmp_path / "scheduler.json"
    with started("scheduler", "--port", 0, "--scheduler-file", card):
        address = json.loads(eventually(lambda: card.exists() and card.read_text()))["address"]
        worker = "worker", address, "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path
        with (
            started(*worker, "--name", "doomed") as doomed,
            started(*worker),
            Client(address) as client,
        ):
            client.wait_for_workers(2, timeout=120)
            run(
                "mine",
                archive,
                "--airport",
                AIRPORT.code,
                "--scheduler",
                address,
                "-o",
                tmp_path / "two",
            )
            assert results("two") == results("alone")

            workers = client.scheduler_info()["workers"]
            (its,) = (key for key, about in workers.items() if about["name"] == "doomed")
            doomed.send_signal(signal.SIGSTOP)  # so that it dies with work in hand
            with ThreadPoolExecutor(1) as pool:
                study = pool.submit(tmaflow.mine, archive, AIRPORT.code, scheduler=address)
                eventually(lambda: client.processing().get(its))
                assert not study.done()
                doomed.kill()
                study.result().save(tmp_path / "killed")
            assert results("killed") == results("alone")

            (archive / "cut.parquet").write_bytes(b"PAR1 and no more")
            bad = archive / "cut.parquet", "--airport", AIRPORT.code, "--scheduler", address
            assert "cut.parquet" in run("mine", *bad, "-o", tmp_path / "bad", status=2).stderr
            (archive / "cut.parquet").unlink()


def test_no_scheduler_gets_a_clear_message(run, archive, tmp_path, monkeypatch):
    monkeypatch.setattr("tmaflow.support.workers._CONNECT_S", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        result = run("mine", archive, "--scheduler", address, "-o", tmp_path, status=2)
    assert "No Dask scheduler answers" in result.stderr
