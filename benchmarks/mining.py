"""Cases of the main job: start-up, DTW, and `mine` from a day to an archive."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl
from inputs import first_10000, simulated
from llvmlite.binding import get_host_cpu_features
from measuring import TMAFLOW, Cost, Figure, MissingError, call, command, peer
from playwright.sync_api import sync_playwright
from sklearn.metrics import adjusted_rand_score

import tmaflow
from tmaflow.reports import SCHEMA
from tmaflow.simulation import AIRPORT
from tmaflow.support.manifest import MANIFEST


def _mine(source: Path, output: Path, *options: object, runs: int = 1) -> Cost:
    words = "mine", source, "--airport", AIRPORT.code, "-o", output, *options
    return command(TMAFLOW, *words, runs=runs)


def _compile(scratch: Path) -> None:
    _mine(simulated("1000.pcap"), scratch / "warm")


def start(scratch: Path) -> Iterator[Figure]:
    """Starting, with and without compiled code."""
    yield Figure("--help", command(TMAFLOW, "--help", runs=9).wall_s, "s", most=0.3)
    demo = "env", f"NUMBA_CACHE_DIR={scratch / 'cache'}", TMAFLOW, "demo", "-o", scratch / "demo"
    first, later = command(*demo), command(*demo, runs=3)
    yield Figure("first demo", first.wall_s, "s", first, most=60)
    yield Figure("first demo says that it compiles", first.said.count("Compiling"), "", least=1)
    yield Figure("later demo", later.wall_s, "s", later, most=10)


def dtw(scratch: Path) -> Iterator[Figure]:
    """The DTW matrix of tracks of 100 points × 3, beside dtaidistance and aeon."""

    def rate(count: int, cost: Cost) -> float:
        return count * (count - 1) / 2 * 100**2 / cost.cpu_s / 1e9

    tracks = np.random.default_rng(9106).normal(size=(2000, 100, 3)).cumsum(axis=1)
    few = tracks[:200]
    np.save(scratch / "tracks.npy", few)
    rates = {}
    for some in (few, tracks):
        cost = call(lambda some=some: tmaflow.dtw_matrix(some))
        rates[len(some)] = rate(len(some), cost)
        yield Figure(f"dtw_matrix, {len(some):,} tracks", rates[len(some)], "G/CPU s", cost)
    for name in ("dtaidistance", "aeon"):
        theirs = rate(len(few), peer(name, scratch / "tracks.npy", scratch / "distances.npy"))
        detail = f"{name} on 200 tracks: {theirs:.3g} G cells/CPU s"
        for count, ours in rates.items():
            yield Figure(f"{count:,} tracks beside {name}", ours / theirs, "×", detail, least=30)
        right = np.load(scratch / "distances.npy")
        error = abs(tmaflow.dtw_matrix(few) - right) / np.maximum(right, 1e-30)
        yield Figure(f"greatest relative difference from {name}", error.max(), "", most=1e-5)
    # A cell takes 9 operations: 3 differences, 3 products, 2 minima and a sum.
    clock_ghz = _clock_ghz()
    lanes = 16 if get_host_cpu_features().get("avx512f") else 8
    detail = f"at {clock_ghz:.2f} GHz; four units of {lanes} lanes allow {4 * lanes / 9:.2f}"
    yield Figure("cells per clock cycle", rates[len(tracks)] / clock_ghz, "", detail)


def _clock_ghz() -> float:
    """Time a chain of dependent integer steps, which take a cycle each."""
    import numba

    @numba.njit
    def chain(value: int, steps: int) -> int:
        for step in range(steps):
            value = (value ^ step) + steps
        return value

    return 2 * 0.5 / call(lambda: chain(1, 500_000_000)).cpu_s


def day(scratch: Path) -> Iterator[Figure]:
    """1,000 flights from a CAT062 capture, and from a file for each."""
    capture = simulated("1000.pcap")
    _compile(scratch)
    ours = call(lambda: tmaflow.mine(capture, AIRPORT))
    yield Figure("tmaflow.mine: read, repair, resample, cluster", ours.wall_s, "s", ours)
    whole = _mine(capture, scratch, runs=3)
    yield Figure("mine", whole.wall_s, "s", whole, most=10)
    (folder := scratch / "flights").mkdir()
    reports = tmaflow.read(capture).select(*SCHEMA).drop("flight_id")
    for number, flight in enumerate(reports.partition_by("icao24", "callsign")):
        flight.write_csv(folder / f"{number}.csv")
    whole = command(TMAFLOW, "mine", folder, "-o", scratch / "out", runs=3)
    yield Figure(f"mine, {number + 1:,} CSV files, no --airport", whole.wall_s, "s", whole, most=10)


def traffic(scratch: Path) -> Iterator[Figure]:
    """10,000 flights from Parquet, beside traffic's filter() and clustering() with DBSCAN."""
    # Both read the same file, of the columns that traffic needs: more would slow it down.
    names = "flight_id", "timestamp", "icao24", "callsign", "latitude", "longitude", "altitude"
    kept = [*names, "groundspeed", "track", "vertical_rate"]
    pl.read_parquet(first_10000(), columns=kept).write_parquet(path := scratch / "a.parquet")
    _compile(scratch)
    theirs = peer("traffic", path, AIRPORT.latitude, AIRPORT.longitude, os.cpu_count())
    yield Figure("traffic on every core, without its imports", theirs.wall_s, "s", theirs)
    ours = call(lambda: tmaflow.mine(path, AIRPORT))
    name = "tmaflow.mine: read, repair, resample, cluster"
    yield Figure(name, theirs.wall_s / ours.wall_s, "× traffic", ours, least=10)
    whole = _mine(path, scratch / "out")
    yield Figure("mine", theirs.wall_s / whole.wall_s, "× traffic", whole, least=4)


def scale(scratch: Path) -> Iterator[Figure]:
    """`mine` on 100,000 flights of about 250 reports, and on the first 10,000 of them."""
    _compile(scratch)
    small = _mine(first_10000(), scratch / "small")
    yield Figure("10,000 flights", small.wall_s, "s", f"{small}, {small.peak_gb:.2f} GB")
    large = _mine(simulated("100000.parquet"), scratch / "large")
    yield Figure("100,000 flights", large.wall_s, "s", large, most=60)
    yield Figure("time over that of 10,000", large.wall_s / small.wall_s, "×", most=12)
    yield Figure("peak memory", large.peak_gb, "GB", most=4)
    few, many = (
        pl.read_csv(scratch / name / "flights.csv", infer_schema=False)
        .filter(pl.col("status").is_in(["in_flow", "outlier"]))
        .select("flight_id", pl.col("flow").fill_null("outlier"))
        for name in ("small", "large")
    )
    both = few.join(many, "flight_id")
    detail = f"{len(both):,} movements; outliers count as one class"
    agreement = adjusted_rand_score(both["flow"], both["flow_right"])
    yield Figure("same flows", agreement, "ARI", detail, least=0.97)
    yield from _opening(scratch / "large/report.html")


def _opening(report: Path) -> Iterator[Figure]:
    yield Figure("report.html", report.stat().st_size / 1e6, "MB", most=15)
    if not (chromium := shutil.which("chromium")):
        raise MissingError("chromium is not on the PATH")
    requests, errors = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda said: errors.append(said.text))
        page.on("pageerror", lambda error: errors.append(error.message))
        began_s = time.perf_counter()
        page.goto(report.as_uri())
        page.evaluate("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))")
        yield Figure("open and drawn in Chromium", time.perf_counter() - began_s, "s", most=3)
    yield Figure("console messages and errors", len(errors), "", " ".join(errors), most=0)
    yield Figure("requests but for the file", len(set(requests) - {report.as_uri()}), "", most=0)


def archive(scratch: Path) -> Iterator[Figure]:
    """`mine` on a capture of 302,000 flights in 15 days, 95% of them overflights."""
    capture = simulated("5gb.pcap")
    _compile(scratch)
    cost = _mine(capture, scratch)
    yield Figure(f"time for {capture.stat().st_size / 1e9:.2f} GB", cost.wall_s, "s", cost)
    yield Figure("peak memory", cost.peak_gb, "GB", most=2)


def cluster(scratch: Path) -> Iterator[Figure]:
    """`mine` on 10,000 flights in 40 files: two Dask workers on this machine, and one process."""
    (files := scratch / "files").mkdir()
    reports = pl.read_parquet(first_10000())
    for k, piece in enumerate(reports.iter_slices(len(reports) // 40 + 1)):
        piece.write_parquet(files / f"{k}.parquet")
    _compile(scratch)
    alone = _mine(files, scratch / "alone")
    yield Figure("one process", alone.wall_s, "s")
    with ExitStack() as running:

        def dask(*words: object) -> None:
            local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
            words = TMAFLOW.with_name("dask"), *words, "--scheduler-file", card, *local
            process = subprocess.Popen(list(map(str, words)), stderr=subprocess.DEVNULL)
            running.enter_context(process)
            running.callback(process.kill)

        from distributed import Client

        card = scratch / "scheduler.json"
        dask("scheduler", "--port", 0)
        for _ in range(2):
            dask("worker", "--no-nanny", "--nthreads", 1, "--local-directory", scratch)
        with Client(scheduler_file=str(card), timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        address = json.loads(card.read_text())["address"]
        shared = _mine(files, scratch / "shared", "--scheduler", address)
    yield Figure("two workers", shared.wall_s, "s")
    written = [
        path for path in (scratch / "alone").iterdir() if path.is_file() and path.name != MANIFEST
    ]
    differing = [p.name for p in written if not _same(p, scratch / "shared" / p.name)]
    yield Figure(
        f"files that differ, of {len(written)}", len(differing), "", " ".join(differing), most=0
    )


def _same(one: Path, other: Path) -> bool:
    if one.suffix == ".parquet":
        return pl.read_parquet(one).equals(pl.read_parquet(other))
    return one.read_bytes() == other.read_bytes()
