"""From an input's points to its usable movements, with every flight accounted for."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway
from tmaflow.flights.assemble import DESCRIPTION, Sessions, assemble
from tmaflow.flights.legs import Legs, repair_legs
from tmaflow.flights.movements import Movements
from tmaflow.flights.outcomes import GO_AROUND, LOW_APPROACH, TOUCH_AND_GO, Outcomes, sort_out
from tmaflow.flights.points import cut, join
from tmaflow.flights.screen import with_status
from tmaflow.flights.verdicts import Verdicts, judge
from tmaflow.reports import from_epoch
from tmaflow.settings import Settings
from tmaflow.support.memory import release_freed
from tmaflow.support.progress import step
from tmaflow.support.workers import Workers
from tmaflow.tracking.surroundings import runways_of
from tmaflow.tracking.tracks import VZ, Tracks, Z, concatenate

_COUNTED = {"go_arounds": GO_AROUND, "low_approaches": LOW_APPROACH, "touch_and_goes": TOUCH_AND_GO}
_COLUMNS = (
    *("flight_id", *DESCRIPTION, "movement", "runway", "direction", "runway_time", "start", "end"),
    *(*_COUNTED, "pressure_correction_ft"),
)


class Traffic(NamedTuple):
    """The tracks inside the radius of the flights that flew there and are not usable movements."""

    flight_id: pl.Series
    tracks: Tracks


class Flights(NamedTuple):
    """`table` lists every flight, with a `status` and `reason` for those not in `movements`."""

    table: pl.DataFrame
    movements: Movements
    traffic: Traffic


def find_movements(reports: pl.DataFrame, airport: Airport, radius_m: float) -> Flights:
    """Return the flights in a table of reports."""
    sessions = assemble(join([cut(reports, airport, radius_m)]), airport.elevation_m)
    return find_flights(sessions, airport, Settings(radius_m), Workers(), runways_of(airport))


def find_flights(
    sessions: Sessions,
    airport: Airport,
    settings: Settings,
    workers: Workers,
    runways: tuple[Runway, ...],
    infer: bool = True,
) -> Flights:
    """Repair, judge and screen. With `infer`, strips that are not among `runways` are found."""
    release_freed()
    step("Repairing flights")
    work = partial(repair_legs, elevation_m=airport.elevation_m, settings=settings.repair)
    batches = list(workers.map(work, list(sessions.batches())))
    del sessions  # the largest thing held, if the caller has let go of it
    release_freed()
    step("Finding runways")
    verdicts = judge(batches, airport, settings.radius_m, runways, infer)
    outcomes = _sorted_out(batches, verdicts, settings.radius_m)
    table, approaches = _listed(outcomes)

    usable = table.filter(pl.col("status").is_null())
    rest = table.filter(pl.col("status").is_not_null(), "flew")
    traffic = concatenate(
        [t for o in outcomes for t in (o.trimmed.tracks, o.traffic)], rest["row"].to_numpy()
    )
    parts = [list(kind) for kind in zip(*(o.trimmed[:3] for o in outcomes), strict=True)]
    del outcomes
    tracks, reported, profiles = (concatenate(part, usable["track"].to_numpy()) for part in parts)
    flat = np.isnan(tracks.state[:, Z])  # only where the whole input has no altitudes
    tracks.state[flat, Z], tracks.state[flat, VZ] = airport.elevation_m, 0
    found = usable.select(_COLUMNS), tracks, reported._replace(time_s=tracks.time_s)
    movements = Movements(
        airport, settings.radius_m, *found, verdicts.runways, profiles, approaches
    )
    return Flights(
        table.select(*_COLUMNS, "status", "reason"), movements, Traffic(rest["flight_id"], traffic)
    )


def _sorted_out(batches: list[Legs], verdicts: Verdicts, radius_m: float) -> list[Outcomes]:
    """Empty `batches` as it goes, so that no track is held twice."""
    firsts = np.cumsum([0] + [len(legs.low_points) for legs in batches])
    waiting = dict(enumerate(batches))
    batches.clear()

    def work(k: int) -> Outcomes:
        rows = slice(firsts[k], firsts[k + 1])
        own = verdicts._replace(
            found=verdicts.found[rows], runway_time_s=verdicts.runway_time_s[rows]
        )
        return sort_out(waiting.pop(k), own, radius_m)

    return list(Workers().map(work, range(len(waiting))))


def _listed(outcomes: list[Outcomes]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return every flight in time order, with its `row` and `track`; and its approaches."""
    tables, approaches, first = [], [], 0
    for each in outcomes:
        points = np.append(each.trimmed.tracks.lengths, each.traffic.lengths)
        tables.append(each.table.with_columns(flew=points > 1))
        approaches.append(each.approaches.with_columns(pl.col("row") + first))
        first += len(points)
    table, missed = pl.concat(tables, how="diagonal_relaxed"), pl.concat(approaches)
    aliases = pl.concat(each.aliases for each in outcomes).unique(
        "alias", keep="first", maintain_order=True
    )
    aliases = aliases.join(
        table, left_on="alias", right_on="flight_id", how="anti", maintain_order="left"
    )
    aliases = aliases.with_columns(
        flight_id="alias",
        movement=pl.lit("other"),
        reason=pl.format("same aircraft as another flight: {}", "flight_id"),
        flew=False,
    )
    table = pl.concat([table, aliases.drop("alias")], how="diagonal_relaxed").with_row_index("row")
    for name, event in _COUNTED.items():
        counts = np.bincount(missed.filter(event=event)["row"], minlength=len(table))
        table = table.with_columns(pl.Series(name, counts))
    other = pl.col("movement") == "other"
    table = with_status(table).with_columns(
        start=from_epoch(pl.col("start_s")),
        end=from_epoch(pl.col("end_s")),
        runway_time=from_epoch(pl.col("runway_time_s").fill_nan(None).round(1)),
        track=(~other).cum_sum().cast(pl.Int64) - 1,
    )
    # An id that is also a movement's stays with that.
    table = _with_distinct_ids(table.sort(other, "start", "flight_id", "movement"))
    missed = missed.join(table["row", "flight_id"], "row").drop("row").sort("start_s", "flight_id")
    return table.sort("start", "flight_id"), missed


def _with_distinct_ids(table: pl.DataFrame) -> pl.DataFrame:
    """Suffix the further movements of one id, avoiding any id that the input already uses."""
    while table["flight_id"].is_duplicated().any():
        given = pl.col("given") if "given" in table else pl.lit(True)
        table = table.with_columns(given=given)
        place = (~pl.col("given")).rank("ordinal").over("flight_id")
        suffixed = pl.when(place > 1).then(pl.format("{}_{}", "flight_id", place))
        table = table.with_columns(
            flight_id=suffixed.otherwise("flight_id"), given=pl.col("given") & (place == 1)
        )
    return table
