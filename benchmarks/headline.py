"""Every command on San Francisco's real month, beside an earlier version if one is named."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from inputs import real
from measuring import TMAFLOW, Figure, command


def headline(scratch: Path) -> Iterator[Figure]:
    """13,000 real flights. Set TMAFLOW_BEFORE to an earlier version's command to compare."""
    month, leaving, day = (
        real("tracks/san_francisco.parquet"),
        scratch / "departures.parquet",
        scratch / "day.parquet",
    )
    reports = pl.read_parquet(month)
    reports.filter(origin="KSFO").write_parquet(leaving)
    reports.filter(pl.col("timestamp").dt.day() == 15).write_parquet(day)
    programs = [TMAFLOW, *filter(None, [os.environ.get("TMAFLOW_BEFORE")])]
    jobs = {  # the words, where STUDY and OUT stand for each version's own; runs; the speed wanted
        "mine": (["mine", month, "-o", "STUDY"], 3, 1.7),
        "predict": (["predict", "STUDY", month, "-o", "OUT.parquet"], 3, 1),
        "evaluate, departures": (["evaluate", leaving, "-o", "OUT"], 1, None),
        "convert": (["convert", month, "-o", "OUT-all.parquet"], 3, None),
        "watch, replaying a day": (["watch", "STUDY", "--replay", day, "--speed", 0], 1, None),
    }
    for name, (words, runs, wanted) in jobs.items():
        costs = []
        for k, program in enumerate(programs):
            own = [
                scratch / f"{k}-{w}" if str(w).startswith(("STUDY", "OUT")) else w for w in words
            ]
            command(
                program, *[day if w in (month, leaving) and name != "mine" else w for w in own]
            )  # compiles
            costs.append(command(program, *own, runs=runs))
        yield Figure(name, costs[0].wall_s, "s", f"{costs[0]}, {costs[0].peak_gb:.2f} GB")
        for before in costs[1:]:
            detail = f"{before}, {before.peak_gb:.2f} GB"
            yield Figure(
                "  beside the earlier version",
                before.wall_s / costs[0].wall_s,
                "×",
                detail,
                least=wanted,
            )
