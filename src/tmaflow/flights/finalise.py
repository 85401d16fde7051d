"""Hindsight, for `mine` and for learning alike: from repaired legs to every flight, listed once."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway
from tmaflow.flights.legs import Legs
from tmaflow.flights.movements import LEG_FACTS, FlightEvent, Movements, Traffic
from tmaflow.flights.outcomes import Outcomes, outcomes_of
from tmaflow.flights.precedents import follow_precedents
from tmaflow.flights.recorder import DESCRIPTION
from tmaflow.flights.screen import CAUSE, VISITS, Cause, with_status
from tmaflow.reports import from_epoch
from tmaflow.runways.airfields import NOT_FILED, Airfields, airfields_around
from tmaflow.runways.hindsight import assign_in_hindsight, time_runway_uses
from tmaflow.settings import Settings
from tmaflow.support.arrays import Records
from tmaflow.support.threads import parallel_map
from tmaflow.tracks import VZ, Z, concatenate

_COUNTED = {
    "go_arounds": FlightEvent.GO_AROUND,
    "low_approaches": FlightEvent.LOW_APPROACH,
    "touch_and_goes": FlightEvent.TOUCH_AND_GO,
}
_COLUMNS = (
    *("flight_id", *DESCRIPTION, "movement", "runway", "direction", "runway_time", "start", "end"),
    *(*_COUNTED, "pressure_correction_ft", "unseen_s"),
)


@dataclass(frozen=True)
class Flights:
    """All the flights of an input.

    Attributes:
        table: A row for each. Those not in `movements` have a `status`, and a `cause`, perhaps
            with the airport that it `serves`. `reason` has that in words.
        movements: The usable arrivals and departures.
        traffic: The rest, inside the radius, if they flew there.
        reports: How many lay where.
        notes: What reading skipped or assumed.
    """

    table: pl.DataFrame
    movements: Movements
    traffic: Traffic
    reports: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)


def finalise(
    batches: list[Legs],
    airport: Airport,
    settings: Settings,
    runways: tuple[Runway, ...],
    infer: bool,
) -> Flights:
    """Assign, trim and screen. With `infer`, strips that are not among `runways` are found.

    This empties `batches` as it goes, so that no track is held twice.
    """
    points = _pooled(batches, airfields_around(airport, settings.radius_m, runways))
    runways = assign_in_hindsight(points, airport, settings.radius_m, runways, infer)
    airfields = airfields_around(airport, settings.radius_m, runways)
    follow_precedents(batches, points, airfields)
    time_runway_uses(airfields.fields, airfields.runways, points)
    aliases, waiting = pl.concat(legs.aliases for legs in batches), dict(enumerate(batches))
    batches.clear()
    outcomes = parallel_map(
        lambda k: outcomes_of(waiting.pop(k), airfields, runways, settings), list(waiting)
    )
    table, events = _listed(outcomes, aliases)
    usable = table.filter(pl.col("status").is_null())
    rest = table.filter(
        pl.col("status").is_not_null(), "flew", pl.col("cause") != Cause.TEST_TARGET
    )
    every = [tracks for each in outcomes for tracks in (each.movements.tracks, each.others)]
    traffic = Traffic(rest["flight_id"], concatenate(every, rest["track"].to_numpy()))
    parts = [list(kind) for kind in zip(*(each.movements[:3] for each in outcomes), strict=True)]
    del outcomes
    tracks, reported, states = (concatenate(part, usable["moving"].to_numpy()) for part in parts)
    has_altitudes = not np.isnan(reported.state[:, Z]).all()
    if not has_altitudes:
        tracks.state[:, Z], tracks.state[:, VZ] = airport.elevation_m, 0
    found = usable.select(*_COLUMNS, *LEG_FACTS), tracks, reported._replace(time_s=tracks.time_s)
    movements = Movements(
        airport, settings.radius_m, runways, *found, states, events, has_altitudes
    )
    return Flights(
        table.select(*_COLUMNS, "status", "reason", "cause", "serves"), movements, traffic
    )


def _pooled(batches: list[Legs], airfields: Airfields) -> Records:
    """Return all the low points with their flight plans. Each batch keeps a view of its own."""
    points, first = np.concatenate([legs.low_points for legs in batches]), 0
    for k, legs in enumerate(batches):
        view = points[first : (first := first + len(legs.low_points))]
        codes = [*legs.table["origin"], *legs.table["destination"]]
        view["prior"]["filed"] = [
            *map(airfields.filed, codes),
            *[NOT_FILED] * (len(view) - len(codes)),
        ]
        batches[k] = legs._replace(low_points=view)
    return points


def _listed(outcomes: list[Outcomes], aliases: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the flights in time order, and their events. A flight has the number of its `track`
    among all, and if it is a movement, that among those as `moving`."""
    tables, events, first = [], [], 0
    for each in outcomes:
        points = np.append(each.movements.tracks.lengths, each.others.lengths)
        tracked = pl.DataFrame({"track": first + np.arange(len(points)), "flew": points > 1})
        tables.append(pl.concat([each.table, tracked], how="horizontal_extend"))
        events.append(each.events.with_columns(pl.col("track") + first))
        first += len(points)
    table, happened = pl.concat(tables, how="diagonal_relaxed"), pl.concat(events)

    moves, has_leg = pl.col("movement").is_not_null(), pl.col("track").is_not_null()
    # Of an aircraft's several ids, a movement keeps the one that it had at the runway.
    given = pl.when(pl.col("movement") == "arrival").then("last_id").otherwise("first_id")
    table = table.with_columns(
        pl.when(has_leg).then("start_s").otherwise(pl.col("start_s").min().over("name")),
        pl.when(has_leg).then("end_s").otherwise(pl.col("end_s").max().over("name")),
        moving=moves.cum_sum().cast(pl.Int64) - 1,
        flight_id=pl.coalesce(given, "name"),
    )
    # Each use of the runways is listed, and for a flight with none, what is most worth telling.
    table = table.sort(moves, has_leg, "cause", -pl.col("start_s"), descending=True)
    table = table.filter(moves | pl.col("cause").is_in(VISITS) | pl.col("name").is_first_distinct())
    firsts = table.unique("name", keep="first").select(
        "name", *DESCRIPTION, "start_s", "end_s", same_as="flight_id"
    )
    aliases = aliases.sort("name").unique("alias", keep="first").rename({"alias": "flight_id"})
    aliases = aliases.join(table, "flight_id", "anti").join(firsts, "name")
    aliases = aliases.with_columns(cause=pl.lit(Cause.ALIAS, CAUSE), name="same_as").drop("same_as")
    table = pl.concat([table, aliases], how="diagonal_relaxed")

    counts = {name: (pl.col("event") == kind).sum().cast(int) for name, kind in _COUNTED.items()}
    table = table.join(happened.group_by("track").agg(**counts), "track", "left").with_columns(
        pl.col(*_COUNTED).fill_null(0),
        pl.col("movement").fill_null("other"),
        pl.col("unseen_s").round(),
        start=from_epoch(pl.col("start_s")),
        end=from_epoch(pl.col("end_s")),
        runway_time=from_epoch(pl.col("runway_time_s").fill_nan(None).round(1)),
    )
    # An id that is also a movement's stays with that.
    order = pl.col("movement") == "other", "start", "flight_id", "movement"
    table = _with_distinct_ids(with_status(table).sort(order))
    happened = happened.join(table["track", "flight_id", "status"], "track")
    happened = happened.filter(pl.col("status").is_null() | (pl.col("event") != FlightEvent.HOLD))
    events_in_order = happened.drop("track", "status").sort("start_s", "flight_id")
    return table.sort("start", "flight_id"), events_in_order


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
