"""What has changed most since an earlier study, of whatever sort, in sentences."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tmaflow.flights.movements import Movements
from tmaflow.flows.baseline import KnownFlows
from tmaflow.flows.modes import LEAST_SHARE_KNOWN, modes_of
from tmaflow.flows.paths import NO_RUNWAY
from tmaflow.reports import MOVEMENTS, from_epoch

_CHANGES = pl.Schema(
    {"kind": pl.String(), "name": pl.String(), "size": pl.Float64(), "text": pl.String()}
)
_Change = tuple[str, str | None, float, str]

# Runways follow the wind, so a change of them is told whether or not it might be the weather's.
# It must only be too large to come from counting few flights.
_LEAST_CHANGE, _STANDARD_ERRORS = 0.05, 3
_USES = {"arrival": "Landings on", "departure": "Take-offs from"}


def largest_changes(
    then: KnownFlows, flights: pl.DataFrame, comparison: pl.DataFrame, movements: Movements
) -> pl.DataFrame:
    """Return the changes of runways, configurations and flows, and the new flows, largest first.

    `flights` are the later study's usable ones, and `movements` any of them. A change's `size` is
    the share of its movement's flights that it affects.
    """
    courses = movements.courses_deg
    before, after = (_with_configuration(table, courses) for table in (_sample(then), flights))
    changes = list(_shifted(before, after, "configuration", "Configuration", "flights"))
    for movement, uses in _USES.items():
        sides = (table.filter(movement=movement) for table in (before, after))
        changes += _shifted(next(sides), next(sides), "runway", uses, f"{movement}s")
        changes += _new_flows(comparison.filter("new", movement=movement), movement)
    moved = comparison.filter(~pl.col("new")).drop_nulls("changed")
    changes += [
        ("flow", flow, size, f"{flow}: {changed}.")
        for flow, size, changed in moved.select("flow", "size", "changed").iter_rows()
    ]
    table = pl.DataFrame(changes, _CHANGES, orient="row").with_columns(pl.col("size").round(3))
    return table.sort("size", descending=True, maintain_order=True)


def _sample(then: KnownFlows) -> pl.DataFrame:
    """Return the flights that an earlier study keeps, with what their configurations need."""
    flown, unnamed = then.flown, pl.lit(None, pl.String)
    columns = {"landing": flown.landing, "direction": flown.direction, "time_s": flown.time_s}
    return pl.DataFrame(columns).select(
        pl.col("direction").replace(NO_RUNWAY, None),
        movement=pl.col("landing").replace_strict(dict(zip((False, True), MOVEMENTS, strict=True))),
        **dict.fromkeys(("runway_time", "start", "end"), from_epoch(pl.col("time_s"))),
        **dict.fromkeys(("flow", "family"), unnamed),
    )


def _with_configuration(flights: pl.DataFrame, courses: dict[str, float]) -> pl.DataFrame:
    return flights.select("movement", modes_of(flights, courses).of_flight, runway="direction")


def _shifted(
    before: pl.DataFrame, after: pl.DataFrame, kind: str, words: str, whole: str
) -> Iterator[_Change]:
    """Yield the names in the column `kind` whose share has changed, those that gained first."""
    then, now = before[kind].drop_nulls(), after[kind].drop_nulls()
    if len(then) <= LEAST_SHARE_KNOWN * len(before) or len(now) <= LEAST_SHARE_KNOWN * len(after):
        return
    counts = {name: (int((then == name).sum()), int((now == name).sum())) for name in {*then, *now}}
    shares = [(a / len(then), b / len(now), name) for name, (a, b) in sorted(counts.items())]
    for was, has, name in sorted(shares, key=lambda each: each[0] - each[1]):
        pooled = sum(counts[name]) / (len(then) + len(now))
        error = np.sqrt(pooled * (1 - pooled) * (1 / len(then) + 1 / len(now)))
        if abs(has - was) >= max(_LEAST_CHANGE, _STANDARD_ERRORS * error):
            text = f"{words} {name} went from {was:.0%} to {has:.0%} of {whole}."
            yield kind, name, abs(has - was), text


def _new_flows(new: pl.DataFrame, movement: str) -> Iterator[_Change]:
    if len(new):
        busiest = new.sort("flights_now", "flow", descending=[True, False])["flow"][0]
        flows = f"{len(new)} new flows, the busiest" if len(new) > 1 else "a new flow,"
        share = float(new["share_now"].sum())
        text = f"{new['flights_now'].sum():,} {movement}s ({share:.0%}) are in {flows} {busiest}."
        yield "new flows", busiest, share, text
