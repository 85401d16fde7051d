"""Who flies when, and in what weather."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from tmaflow.simulation.airspace import ENTRIES, EXITS, Gate
from tmaflow.simulation.scenario import DAY_S, START_S, Scenario
from tmaflow.support.arrays import Floats, Ints


class Aircraft(NamedTuple):
    share: float
    wake: str
    approach_kt: float
    fastest_kt: float  # indicated
    climb_ft_per_nm: float


AIRCRAFT = {
    "A320": Aircraft(0.27, "M", 136, 300, 520),
    "B738": Aircraft(0.24, "M", 146, 295, 540),
    "A321": Aircraft(0.12, "M", 142, 305, 460),
    "E190": Aircraft(0.09, "M", 128, 285, 560),
    "AT76": Aircraft(0.06, "M", 113, 200, 370),
    "C25A": Aircraft(0.02, "L", 112, 260, 680),
    "A333": Aircraft(0.08, "H", 138, 305, 390),
    "B789": Aircraft(0.06, "H", 148, 315, 420),
    "B77W": Aircraft(0.06, "H", 151, 315, 400),
}
_AIRLINES = np.array(["ZAL", "ZBR", "ZCO", "ZDU", "ZEX", "ZFY", "ZGO", "ZHI", "ZJT", "ZKA"])
_HOURLY = np.array([2, 1, 1, 1, 2, 4, 8, 10, 10, 9, 7, 7, 8, 9, 8, 7, 8, 10, 10, 9, 7, 6, 4.0])
_CALLSIGNS_PER_DAILY_FLIGHT = 552 / (8995 / 34)  # as at Chengdu, in Yang et al. (2015)
_LATEST_S = 3500.0  # with no departure planned after 23:00, a delay stays within the day


def runway_changes(scenario: Scenario, rng: Generator) -> pl.DataFrame:
    """Return each `direction` and the `time_s` from which it is used. 07 has two thirds."""
    hours, directions = [0.0], [scenario.runway or "07"]
    spell = rng.uniform(15, 17) * scenario.hours / 24
    while scenario.runway is None and hours[-1] + spell < 24 * scenario.days:
        hours.append(hours[-1] + spell)
        directions.append("25" if directions[-1] == "07" else "07")
        spell = rng.uniform(6, 18) if directions[-1] == "25" else rng.uniform(8, 40)
    return pl.DataFrame(
        {"time_s": START_S + np.round(np.array(hours) * 60) * 60, "direction": directions}
    )


def schedule(scenario: Scenario, changes: pl.DataFrame, rng: Generator) -> pl.DataFrame:
    """Return a row for each flight, in order of `time_s`: when it takes off, lands or appears."""
    overflights = round(scenario.flights * scenario.overflight_share)
    departures = round((scenario.flights - overflights) * scenario.departure_share)
    arrivals = scenario.flights - overflights - departures
    kinds = (
        ("departure", departures, EXITS),
        ("arrival", arrivals, ENTRIES),
        ("other", overflights, EXITS),
    )
    flights = pl.concat(
        _flights_of(movement, count, gates, scenario, rng)
        for movement, count, gates in kinds
        if count
    ).sort("time_s", maintain_order=True)
    service = flights.select(pl.struct("movement", "service").rank("dense")).to_series().to_numpy()
    callsigns, addresses = _identities(int(service.max()) + 1, rng)
    flights = flights.with_columns(
        flight_id=pl.format("SIM{}", (pl.int_range(pl.len()) + 1).cast(pl.String).str.zfill(6)),
        callsign=callsigns.gather(service),
        icao24=addresses.gather(service),
        wake=pl.col("typecode").replace({name: kind.wake for name, kind in AIRCRAFT.items()}),
    ).join_asof(changes, on="time_s")
    return flights.with_columns(**_conditions(flights["time_s"].to_numpy(), rng))


def _flights_of(
    movement: str, count: int, gates: dict[str, Gate], scenario: Scenario, rng: Generator
) -> pl.DataFrame:
    """Draw a timetable of services, then each day's flights from it."""
    services = int(np.ceil(np.ceil(count / scenario.days) * _CALLSIGNS_PER_DAILY_FLIGHT))
    shares = np.array([gate.share for gate in gates.values()])
    usual_gate = _in_proportion(shares, services, rng)
    cities = [gate.cities for gate in gates.values()]
    city = pl.Series(
        [cities[g][rng.integers(len(cities[g]))] for g in _nearby(usual_gate, shares, 0.3, rng)]
    )
    fleet = np.array([kind.share for kind in AIRCRAFT.values()])
    usual_type = _in_proportion(fleet, services, rng)
    planned_s = (_in_proportion(_HOURLY, services, rng) + rng.random(services)) * 3600
    frequency = rng.uniform(0.15, 1, services) ** 2  # from weekly to daily
    frequency /= frequency.sum()

    day = np.arange(count) * scenario.days // count
    service = np.concatenate(
        [rng.choice(services, n, replace=False, p=frequency) for n in np.bincount(day)]
    )
    clock_s = planned_s[service] + np.minimum(rng.exponential(600, count), _LATEST_S)
    swapped = rng.random(count) < 0.1
    kind = np.where(swapped, _in_proportion(fleet, count, rng), usual_type[service])
    far_end = city.gather(service)
    # The airport has no code, so its own end of each flight is left empty.
    nowhere = pl.Series([None] * count, dtype=pl.String)
    elsewhere = pl.Series(rng.choice(ENTRIES["CALDO"].cities, services)).gather(service)
    return pl.select(
        movement=pl.lit(movement),
        service=pl.Series(service),
        time_s=pl.Series(START_S + day * DAY_S + clock_s * scenario.hours / 24),
        gate=pl.Series(list(gates)).gather(_nearby(usual_gate[service], shares, 0.12, rng)),
        typecode=pl.Series(list(AIRCRAFT)).gather(kind),
        origin={"arrival": far_end, "departure": nowhere, "other": elsewhere}[movement],
        destination=nowhere if movement == "arrival" else far_end,
    )


def _in_proportion(shares: Floats, count: int, rng: Generator) -> Ints:
    """Return indices in random order, each as often as its share says."""
    evenly = (np.arange(count) + rng.random()) / count * shares.sum()
    return rng.permutation(np.searchsorted(np.cumsum(shares)[:-1], evenly))


def _nearby(gate: Ints, shares: Floats, chance: float, rng: Generator) -> Ints:
    """Move some to the next gate round. Metropolis' rule keeps the share of each as it was."""
    other = (gate + rng.choice([-1, 1], len(gate))) % len(shares)
    moves = rng.random(len(gate)) < chance * np.minimum(1, shares[other] / shares[gate])
    return np.where(moves, other, gate)


def _identities(count: int, rng: Generator) -> tuple[pl.Series, pl.Series]:
    """Return distinct call signs and addresses."""
    popularity = 1 / np.arange(1, len(_AIRLINES) + 1)
    airlines = _AIRLINES[_in_proportion(popularity, count, rng)]
    numbers = rng.permutation(max(count, 9900))[:count].tolist()
    # Once the numbers of up to four digits run out, four letters and digits follow.
    suffixes = (n + 100 if n < 9900 else np.base_repr(n + 10 * 36**3, 36) for n in numbers)
    callsigns = [f"{airline}{suffix}" for airline, suffix in zip(airlines, suffixes, strict=True)]
    return pl.Series(callsigns), pl.Series([f"{0xD00000 + n:06x}" for n in numbers])


def _conditions(time_s: Floats, rng: Generator) -> dict[str, Floats]:
    """Return what flights close in time have in common."""

    def drifting(hours: float) -> Floats:
        periods_s = hours * 3600 * rng.uniform(0.6, 1.6, (3, 1))
        phases = 2 * np.pi * ((time_s - START_S) / periods_s + rng.random((3, 1)))
        return np.asarray(np.sin(phases).mean(axis=0))

    return {
        "headwind_kt": 10 + 8 * drifting(9),
        "crosswind_kt": 12 * drifting(14),
        "westerly_kt_per_1000ft": 1.5 + 1.5 * drifting(40),
        "pressure_offset_ft": 500 * drifting(70),
        "congestion": np.clip(0.5 + 0.8 * drifting(2.5), 0, 1),
    }
