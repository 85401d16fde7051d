"""Every block of code in the manual, run page by page in a copy of one small folder.

What is not run exactly as it is written:

- `git clone` and `pip install` are left out. Made-up records take the place of the clone.
- `make` installs packages and starts these very tests, so it is run with `--dry-run`.
- `watch` gets a short replay in place of a live or paced feed, and ends with it.
- Ports are any that are free, and `simulate` and `demo` make fewer flights.
"""

import runpy
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import manual
import polars as pl
import pytest

import tmaflow.simulation
from tmaflow.live import session
from tmaflow.live.addresses import Address
from tmaflow.live.replay import Replay

FEW_FLIGHTS = 45
LEFT_OUT = ["git", "clone"], ["pip", "install"]
DASK_PORT = "8786"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@pytest.fixture
def stand_ins(monkeypatch, patient_client):
    """Shorten the demo's day, and give every watch a feed that ends."""
    simulation, watch = tmaflow.simulation, session.watch

    def watch_briefly(model, _, output, http=None, **options):
        capture = "tuesday.pcap" if model.airport.code == "KSFO" else "tmaflow-demo/simulated.pcap"
        reports = tmaflow.read(capture)
        feed = partial(Replay, "a stand-in", [reports.head(300)], 0)
        http = http and Address.parse("0", "--http", "127.0.0.1")
        watch(model, feed, output, http=http, **options | {"past_the_end": False})

    monkeypatch.setattr(session, "watch", watch_briefly)
    monkeypatch.setattr(simulation, "Scenario", partial(simulation.Scenario, flights=20))


class Shell:
    """Runs the lines of a page. What it starts in the background ends with `stack`."""

    def __init__(self, run, stack, monkeypatch):
        self.run, self.stack, self.monkeypatch, self.port = run, stack, monkeypatch, free_port()

    def __call__(self, script):
        for line in script.replace("\\\n", " ").splitlines():
            words = shlex.split(line.replace(DASK_PORT, self.port), comments=True)
            words = [word for word in words if not word.startswith("TMAFLOW_DATA=")]
            if words and words[:2] not in LEFT_OUT:
                getattr(self, words[0])(*words[1:])

    def tmaflow(self, *words):
        words = list(words)
        if "--flights" in words:
            words[words.index("--flights") + 1] = FEW_FLIGHTS
        self.run(*words)
        if "-o" in words:
            check_written(Path(words[words.index("-o") + 1]))

    def python(self, script, *words):
        self.monkeypatch.setattr(sys, "argv", [script, *words])
        runpy.run_path(manual.ROOT / script, run_name="__main__")

    def make(self, *words):
        subprocess.run(["make", "--dry-run", *words], cwd=manual.ROOT, check=True)

    def dask(self, *words):
        assert words[-1] == "&"
        program = Path(sys.executable).with_name("dask")
        command = [program, *words[:-1], "--dashboard-address", "127.0.0.1:0"]
        process = self.stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        self.stack.callback(process.kill)


def check_written(output):
    """A table has rows, and the manual names every file of a folder."""
    if output.suffix == ".parquet":
        assert len(pl.read_parquet(output)), f"{output} is empty"
    elif output.suffix in (".csv", ".jsonl"):
        assert len(output.read_bytes().splitlines()) > 1, f"{output} is empty"
    elif output.is_dir():
        files = {path.name for path in output.rglob("[!.]*")}
        assert files and not manual.unnamed(files, manual.text(*manual.PAGES))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("page", [*filter(manual.examples, manual.PAGES)], ids=manual.title)
def test_the_examples_run(page, desk, run, stand_ins, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(desk, tmp_path / "desk"))
    names = {}
    with ExitStack() as stack:
        shell = Shell(run, stack, monkeypatch)
        for language, code in manual.examples(page):
            capsys.readouterr()
            {"sh": shell, "python": lambda code: exec(code, names)}[language](code)
            if "print(" in code:
                printed = capsys.readouterr().out
                assert printed and "shape: (0," not in printed, f"nothing to see from {code}"
