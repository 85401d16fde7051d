"""Cases of the route tree and intent: learning, `predict` and `watch`."""

from collections.abc import Iterator
from pathlib import Path

import live
import polars as pl
from inputs import first_10000, simulated
from measuring import TMAFLOW, Figure, call, command

import tmaflow
from tmaflow.reports import DEPARTURE
from tmaflow.routes.tree import RouteTree
from tmaflow.simulation import AIRPORT


def learn(_: Path) -> Iterator[Figure]:
    """Learning 9,000 departures of 34 days."""
    study = tmaflow.mine(simulated("departures.parquet"), AIRPORT)
    movements = study.movements
    tree = call(lambda: RouteTree().fit(movements.tracks, DEPARTURE), runs=1)
    yield Figure("RouteTree.fit", tree.wall_s, "s", tree, most=10)
    model = call(lambda: tmaflow.Model.fit(movements, study.flows.known), runs=1)
    yield Figure("Model.fit: the tree and intent", model.wall_s, "s", model, most=10)


def predict(scratch: Path) -> Iterator[Figure]:
    """Answers for flights never seen, from a model of 9,000 others."""
    model = tmaflow.mine(simulated("9000.parquet"), AIRPORT).model
    model.save(scratch)
    reports = tmaflow.read(simulated("4000.pcap"))
    answers, cost = len(model.predict(reports)), call(lambda: model.predict(reports), runs=1)
    yield Figure("Model.predict, 4,000 flights", answers / cost.wall_s, "answers/s", cost, 150_000)
    for name, options in (("1000.pcap", ()), ("4000.pcap", ()), ("4000.pcap", ("--learn",))):
        output = scratch / "answers.parquet"
        cost = command(TMAFLOW, "predict", scratch, simulated(name), "-o", output, *options)
        rate = pl.scan_parquet(output).select(pl.len()).collect().item() / cost.wall_s
        least = None if options else 100_000
        yield Figure(" ".join(["predict", name, *options]), rate, "answers/s", cost, least)
    for source in first_10000(), simulated("100000.parquet"):
        cost = command(TMAFLOW, "predict", scratch, source, "-o", output)
        yield Figure(f"predict {source.name}: peak memory", cost.peak_gb, "GB", cost)


def latency(_: Path) -> Iterator[Figure]:
    """`watch`, with 500 aircraft reporting each second over UDP and the page open."""
    for name, burst in (("spread over each second", False), ("all at once", True)):
        waits = live.latency(seconds=30, burst=burst)
        detail = f"median {waits['median_ms']:.1f} ms, worst {waits['worst_ms']:.1f} ms"
        yield Figure(f"99% of reports, {name}", waits["p99_ms"], "ms", detail, most=50)


def month(_: Path) -> Iterator[Figure]:
    """`watch`, replaying 30 days of 1,000 flights. Flat is taken to mean within a tenth."""
    megabytes = live.memory()
    detail = f"MiB by day: {' '.join(map(str, megabytes))}"
    yield Figure(
        "most memory over the first day's", max(megabytes) / megabytes[0], "×", detail, most=1.1
    )
