"""Latency and memory of `tmaflow watch`, each measured on a real process with simulated traffic.

`python benchmarks/live.py` prints both. Memory is read from /proc, so that part needs Linux.
"""

import json
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import polars as pl

import tmaflow
from tmaflow.simulation import AIRPORT, Scenario, datagrams, simulate, write

_WARM_UP_S = 5


@contextmanager
def _watching(*arguments: object) -> Iterator[tuple["subprocess.Popen[bytes]", str]]:
    """Yield a watch of a model of one simulated day, and what it said on starting."""
    with tempfile.TemporaryDirectory() as model:
        tmaflow.mine(simulate().reports, airport=AIRPORT.code).model.save(model)
        command = [Path(sys.executable).with_name("tmaflow"), "watch", model, *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            try:
                said = ""
                while "Ctrl-C" not in said:
                    if not (line := process.stderr.readline().decode()):
                        raise RuntimeError(said)
                    said += line
                yield process, said
            finally:
                process.kill()


def _crowd(aircraft: int, seconds: int) -> pl.DataFrame:
    """Return reports, a second apart, of this many aircraft that stay inside the radius."""
    reports = simulate(8 * aircraft, hours=0.5, interval_s=1.0, faults=False).reports
    start = reports["timestamp"].median().replace(microsecond=0)
    reports = reports.filter(
        pl.col("timestamp").is_between(start, start + timedelta(seconds=seconds), "left")
    )
    x, y = AIRPORT.to_plane(reports["latitude"].to_numpy(), reports["longitude"].to_numpy())
    flying = reports.filter(np.hypot(x, y) < 74_000, pl.col("altitude") > 1000)
    staying = flying.filter(pl.len().over("flight_id") == seconds)["flight_id"].unique().sort()
    if len(staying) < aircraft:
        raise ValueError(f"only {len(staying)} aircraft stay for {seconds} s")
    crowd = flying.filter(pl.col("flight_id").is_in(staying.head(aircraft).implode()))
    shift = datetime.now(UTC).replace(microsecond=0) - start
    return crowd.with_columns(pl.col("timestamp") + shift)


def latency(aircraft: int = 500, seconds: int = 60, burst: bool = False) -> dict[str, float]:
    """Time each report from its UDP datagram to its line of JSON, while a browser polls the page.

    Reports come spread over each second, in datagrams of ten or, with `burst`, all at once.
    """
    reports = _crowd(aircraft, seconds + _WARM_UP_S)
    size = aircraft if burst else 10
    payloads = [datagrams(part) for part in reports.iter_slices(size)]
    answered_s: list[float] = []
    done = threading.Event()

    with _watching("--udp", "127.0.0.1:0", "--http", 0) as (process, said):
        port, url = int(re.search(r"UDP \S+:(\d+)", said)[1]), re.search(r"http://\S+", said)[0]

        def read() -> None:  # answers come in the order of their reports
            for line in process.stdout:
                if not line.startswith(b'{"event"'):
                    answered_s.append(time.monotonic())

        def browse() -> None:
            get = build_opener(ProxyHandler({})).open
            while not done.wait(1.0):
                if flying := json.load(get(f"{url}state"))["aircraft"]:
                    get(f"{url}flight?id={flying[0]['id']}").read()

        threads = [threading.Thread(target=work, daemon=True) for work in (read, browse)]
        threads[0].start()
        sent_s: list[float] = []
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            due_s = time.monotonic()
            for parts in payloads:
                time.sleep(max(due_s - time.monotonic(), 0))
                sent_s += [time.monotonic()] * size
                for payload in parts:
                    sender.sendto(payload, ("127.0.0.1", port))
                due_s += size / aircraft
                if len(sent_s) == size:  # compiled code is loaded at the first report
                    while not answered_s and process.poll() is None:
                        time.sleep(0.01)
                    due_s = time.monotonic()
                    threads[1].start()
        done.set()
        threads[1].join()
        time.sleep(1)
    if len(answered_s) != len(reports):
        raise RuntimeError(f"{len(answered_s)} of {len(reports)} reports were answered")
    waits_ms = 1000 * np.subtract(answered_s, sent_s[: len(reports)])[_WARM_UP_S * aircraft :]
    return {
        "reports": len(waits_ms),
        "median_ms": float(np.median(waits_ms)),
        "p99_ms": float(np.percentile(waits_ms, 99)),
        "worst_ms": float(waits_ms.max()),
        "within_50_ms": float(np.mean(waits_ms <= 50)),
    }


def memory(days: int = 30, flights_a_day: int = 1000, learn: bool = False) -> list[float]:
    """Return the resident megabytes at the end of each day of a replayed CAT062 capture."""
    with tempfile.TemporaryDirectory() as folder:
        capture = Path(folder, "traffic.pcap")
        write(Scenario(flights=days * flights_a_day, days=days), capture)
        with _watching("--replay", capture, "--speed", 0, *["--learn"] * learn) as (process, _):
            megabytes: dict[bytes, float] = {}
            while lines := process.stdout.read(1 << 20):
                status = Path(f"/proc/{process.pid}/status").read_text()
                day = re.search(rb'"timestamp":"(.{10})', lines)
                if day and (resident := re.search(r"VmRSS:\s*(\d+)", status)):
                    megabytes[day[1]] = round(int(resident[1]) / 1024)
    return list(megabytes.values())[:days]


if __name__ == "__main__":
    print("latency", latency())
    print("latency in bursts", latency(burst=True))
    print("megabytes by day", memory())
    print("megabytes by day, learning", memory(learn=True))
