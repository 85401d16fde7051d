"""How work is timed, and how a figure is judged."""

import json
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

TMAFLOW = Path(sys.executable).with_name("tmaflow")


class MissingError(Exception):
    """A case cannot run here, for the reason given."""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_gb: float = float("nan")
    said: str = ""

    def __str__(self) -> str:
        return f"{self.wall_s:.3g} s, {self.cpu_s:.3g} CPU s"


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    detail: object = ""
    least: float | None = None
    most: float | None = None

    @property
    def missed(self) -> bool:
        too_little = self.least is not None and not self.value >= self.least
        return too_little or (self.most is not None and not self.value <= self.most)

    def __str__(self) -> str:
        limits = ("≥", self.least), ("≤", self.most)
        target = " ".join(f"{sign} {limit:,g}" for sign, limit in limits if limit is not None)
        verdict = "MISSED" if self.missed else "met" if target else ""
        value = f"{self.value:,.0f}" if self.value >= 1000 else f"{self.value:.3g}"
        return f"{self.name:<52}{value:>10} {self.unit:<10}{target:<11}{verdict:<8}{self.detail}"


def call(work: Callable[[], object], runs: int = 3) -> Cost:
    """Return the median cost of a call, after one that compiles and fills the caches."""
    costs = []
    for _ in range(runs + 1):
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        work()
        costs.append(Cost(time.perf_counter() - wall_s, time.process_time() - cpu_s))
    return median(costs[1:])


def command(*words: object, runs: int = 1) -> Cost:
    """Return the median cost of a whole process. What it prints is thrown away."""
    costs = []
    for _ in range(runs):
        # A child's peak memory counts its parent's, so a small process stands between.
        launch = [sys.executable, __file__, *map(str, words)]
        done = subprocess.run(launch, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        costs.append(Cost(*json.loads(done.stdout), done.stderr))
    return median(costs)


def peer(job: str, *arguments: object) -> Cost:
    """Return what a job of peers.py cost, without its imports."""
    script = Path(__file__).with_name("peers.py")
    python = script.parents[1] / ".venv-peers/bin/python"
    if not python.exists():
        raise MissingError("run `make bench`, which installs the peers")
    done = subprocess.run([python, script, job, *map(str, arguments)], capture_output=True)
    if done.returncode:
        raise RuntimeError(done.stderr.decode())
    return Cost(*json.loads(done.stdout.splitlines()[-1]))


def median(costs: Sequence[Cost]) -> Cost:
    numbers = zip(*(cost[:3] for cost in costs), strict=True)
    return Cost(*map(statistics.median, numbers), costs[0].said)


if __name__ == "__main__":
    began_s = time.perf_counter()
    subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak_gb = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(json.dumps([time.perf_counter() - began_s, used.ru_utime + used.ru_stime, peak_gb]))
