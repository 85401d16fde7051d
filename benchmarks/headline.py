"""Every command on San Francisco's real month, beside an earlier version if one is named."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from inputs import real
from measuring import TMAFLOW, Cost, Figure, command, median

_RUNS = 3


def headline(scratch: Path) -> Iterator[Figure]:
    """13,000 real flights. Set TMAFLOW_BEFORE to an earlier version's command to compare."""
    month = real("tracks/san_francisco.parquet")
    programs = [TMAFLOW, *filter(None, [os.environ.get("TMAFLOW_BEFORE")])]
    is_earlier = pl.col("timestamp").min().over("flight_id").dt.day() < 22
    pl.read_parquet(month).filter(is_earlier).write_parquet(earlier := scratch / "earlier.parquet")
    pl.read_parquet(month).filter(~is_earlier).write_parquet(later := scratch / "later.parquet")
    study, cache, answers = scratch / "study", scratch / "cache", scratch / "answers.parquet"

    def mined(program: object, source: Path) -> Cost:
        for folder in study, cache:
            shutil.rmtree(folder, ignore_errors=True)
        return command(program, "mine", source, "-o", study)

    def predicted(program: object, source: Path, *options: str) -> Cost:
        words = program, "predict", study, source, "-o", answers, *options
        return command("env", f"XDG_CACHE_HOME={cache}", *words)

    # The versions take turns, since the machine's speed drifts.
    turns = [[(mined(p, month), predicted(p, month)) for p in programs] for _ in range(_RUNS)]
    costs = [[median(job) for job in zip(*runs, strict=True)] for runs in zip(*turns, strict=True)]
    for version, jobs in zip(("", ", the earlier version"), costs, strict=False):
        for name, cost in zip(("mine", "the first predict"), jobs, strict=True):
            yield Figure(name + version, cost.wall_s, "s", f"{cost}, {cost.peak_gb:.2f} GB")
    for before in costs[1:]:
        yield Figure("mine, beside that", before[0].wall_s / costs[0][0].wall_s, "×", least=1.7)
        now_s, before_s = (sum(cost.wall_s for cost in jobs) for jobs in (costs[0], before))
        yield Figure("both together, beside that", before_s / now_s, "×", least=1.7)

    mined(TMAFLOW, earlier)
    _, plain, learning = (predicted(TMAFLOW, later, *more) for more in ((), (), ("--learn",)))
    yield Figure("a later predict, of the last ten days", plain.wall_s, "s", plain)
    yield Figure("with --learn, over that", learning.wall_s / plain.wall_s, "×", learning, most=2)
