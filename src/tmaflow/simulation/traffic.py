"""From a scenario to its reports and its truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import Unpack

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.errors import InputError
from tmaflow.reports import TIME
from tmaflow.simulation import airspace
from tmaflow.simulation.flying import LONGEST_FLIGHT_S, fly
from tmaflow.simulation.plans import Plan, plan
from tmaflow.simulation.scenario import Scenario, Settings
from tmaflow.simulation.schedule import runway_changes, schedule
from tmaflow.simulation.sensor import observe
from tmaflow.support.progress import step
from tmaflow.tracks import Tracks

_PIECE_FLIGHTS_PER_S = 500  # times the interval: about half a million reports
_TRACK_NUMBERS = 65_535


@dataclass(frozen=True)
class Simulation:
    """Simulated reports in time order, and what really happened."""

    reports: pl.DataFrame
    truth: pl.DataFrame  # a row for each flight
    runway_changes: pl.DataFrame  # `direction` is in use from `timestamp`; the first is the start

    @property
    def airport(self) -> Airport:
        return airspace.AIRPORT

    @property
    def forks(self) -> pl.DataFrame:
        return airspace.forks()

    @property
    def waypoints(self) -> pl.DataFrame:
        return airspace.waypoints()

    @property
    def runways(self) -> pl.DataFrame:
        return airspace.runways()


def simulate(
    flights: int = Scenario.flights,
    days: int = Scenario.days,
    seed: int = Scenario.seed,
    **settings: Unpack[Settings],
) -> Simulation:
    """Simulate a terminal area, in memory.

    Args:
        flights: Over all the days, overflights included.
        days: From 3 March 2025 on.
        seed: The same seed gives the same traffic.
        **settings: The other fields of `Scenario`.
    """
    pieces = list(simulate_pieces(Scenario(flights, days, seed, **settings)))
    reports = pl.concat((piece.reports for piece in pieces), rechunk=True)
    return Simulation(reports, pl.concat(p.truth for p in pieces), pieces[0].runway_changes)


def simulate_pieces(scenario: Scenario) -> Iterator[Simulation]:
    """Yield the same traffic piece by piece, holding only a few hours of reports at a time.

    Each piece's reports follow the last one's. A flight's truth comes no later than its reports.
    """
    rng, dice = np.random.default_rng(scenario.seed), Random(scenario.seed)
    changes = runway_changes(scenario, rng)
    flights = _with_track_numbers(schedule(scenario, changes, rng))
    changes = changes.select(_timestamp(pl.col("time_s")).alias("timestamp"), "direction")
    size = round(_PIECE_FLIGHTS_PER_S * min(scenario.interval_s, 10))
    waiting: list[pl.DataFrame] = []
    for start in range(0, len(flights), size):
        step("Simulating traffic", start / len(flights))
        batch = flights.slice(start, size)
        plans = [plan(flight, scenario, dice) for flight in batch.iter_rows(named=True)]
        tracks, hold_s = _true_tracks(plans, batch, scenario.interval_s)
        reports = observe(tracks, batch, scenario, rng)
        truth = _truth(batch, plans, reports).with_columns(hold_s=hold_s)
        waiting.append(reports.sort("timestamp", maintain_order=True))

        # Flights still to come land after this batch's last, so they cannot appear before this.
        safe_s = batch["time_s"][-1] - LONGEST_FLIGHT_S - 1
        last = start + size >= len(flights)
        cuts = [
            len(r) if last else r["timestamp"].to_physical().search_sorted(int(safe_s * 1e9))
            for r in waiting
        ]
        ready = pl.concat(r.head(cut) for r, cut in zip(waiting, cuts, strict=True))
        waiting = [r.slice(cut) for r, cut in zip(waiting, cuts, strict=True) if cut < len(r)]
        yield Simulation(ready.sort("timestamp", maintain_order=True), truth, changes)


def _timestamp(seconds: pl.Expr) -> pl.Expr:
    return (seconds.cast(pl.Int64) * 1_000_000_000).cast(TIME)


def _with_track_numbers(flights: pl.DataFrame) -> pl.DataFrame:
    """Give out as few numbers as is safe, in turn, so that each is used again and again."""
    time_s = flights["time_s"].to_numpy()
    later = np.searchsorted(time_s, time_s + LONGEST_FLIGHT_S + 1800)
    pool = int((later - np.arange(len(time_s))).max())
    if pool > _TRACK_NUMBERS:
        raise InputError(
            f"{pool:,} flights within two hours are more than a tracker can number. "
            "Give fewer flights, or more days."
        )
    return flights.with_columns(track_number=(pl.int_range(pl.len()) % pool + 1).cast(pl.Int32))


def _true_tracks(
    plans: list[Plan], flights: pl.DataFrame, interval_s: float
) -> tuple[Tracks, pl.Series]:
    offsets, state, hold_s = fly(plans, flights, interval_s)
    lengths = np.diff(offsets)
    lands = (flights["movement"] == "arrival").to_numpy()
    start_s = flights["time_s"].to_numpy() - lands * (lengths - 1) * interval_s
    start_s = np.ceil(start_s * 8) / 8  # exact both in milliseconds and in CAT062's 1/128 s
    elapsed_s = (np.arange(len(state)) - np.repeat(offsets[:-1], lengths)) * interval_s
    return Tracks(offsets, np.repeat(start_s, lengths) + elapsed_s, state), pl.Series(hold_s)


def _truth(flights: pl.DataFrame, plans: list[Plan], reports: pl.DataFrame) -> pl.DataFrame:
    start, end = (reports["timestamp"].filter(reports[f]) for f in ("track_begin", "track_end"))
    return flights.select(
        *("flight_id", "callsign", "icao24"),
        (start + (end - start) / 2).alias("timestamp"),  # what labels are matched by
        start.alias("start"),
        end.alias("end"),
        "movement",
        pl.Series("runway", [plan.runway for plan in plans], pl.String),
        pl.Series("label", [plan.label for plan in plans], pl.String),
        pl.Series("branches", [plan.branches for plan in plans], pl.String),
        *("typecode", "origin", "destination"),
        pl.Series("stray", [plan.stray for plan in plans]),
        pl.Series("go_arounds", [plan.go_arounds for plan in plans]),
        pl.Series("holds", [int(plan.laps > 0) for plan in plans]),
    )
