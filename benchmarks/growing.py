"""A study that grows: a simulated year of a hub, and a day added to it and to a month."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
from inputs import simulated
from measuring import TMAFLOW, Figure, command

from tmaflow.simulation import AIRPORT


def year(scratch: Path) -> Iterator[Figure]:
    """450,000 flights: a simulated month over and over, with new ids."""
    month, added = pl.read_parquet(simulated("hub_month.parquet")), {}
    time = pl.col("timestamp")
    first_day = month.filter(time.min().over("flight_id") < time.min() + pl.duration(days=1))

    def write(reports: pl.DataFrame, days: int, name: str) -> Path:
        (path := scratch / name).parent.mkdir(exist_ok=True)
        later = pl.col("timestamp") + pl.duration(days=days), pl.col("flight_id") + f"-{days}"
        reports.with_columns(later).write_parquet(path)
        return path

    for months, name in {1: "a month", 12: "a year"}.items():
        for k in range(months):
            write(month, 30 * k, f"{months}/{k}.parquet")
        words = scratch / str(months), "--airport", AIRPORT.code, "-o", scratch / name
        cost = command(TMAFLOW, "mine", *words)
        yield Figure(f"mine {name}", cost.wall_s, "s", cost)
        yield Figure("  peak memory", cost.peak_gb, "GB", most=4)
        for day in range(2):  # the first also rewrites the part that it is joined to
            path = write(first_day, 30 * months + day, "day.parquet")
            added[months] = cost = command(TMAFLOW, "add", scratch / name, path)
            yield Figure(f"  add day {day + 1}", cost.wall_s, "s", f"{cost}, {cost.peak_gb:.2f} GB")
    slower = added[12].wall_s / added[1].wall_s
    yield Figure("a day added to the year, over one added to the month", slower, "×", most=3)
    yield Figure(
        "report.html", (scratch / name / "report.html").stat().st_size / 1e6, "MB", most=15
    )
