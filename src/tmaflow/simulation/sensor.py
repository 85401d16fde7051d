"""True tracks to reports, with the faults of a real tracker."""

import numpy as np
import polars as pl
from numpy.random import Generator

from tmaflow.reports import TIME
from tmaflow.simulation.airspace import AIRPORT
from tmaflow.simulation.scenario import Scenario
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.tracks import VX, VY, VZ, Tracks, X, Y, Z, rows_of
from tmaflow.units import FT, FT_PER_MIN, KT

TRACKER = 0xFF << 16 | 1 << 8  # SAC 255, SIC 1

_NOISE = np.array([18, 18, 3, 0.8, 0.8, 0.3], np.float32)  # for each column of the state
_SPIKES_PER_REPORT = 0.001


def observe(
    tracks: Tracks, flights: pl.DataFrame, scenario: Scenario, rng: Generator
) -> pl.DataFrame:
    """Return what a tracker reports of true tracks, flight by flight. The tracks are used up."""
    flight = np.repeat(np.arange(len(flights)), tracks.lengths)
    state = tracks.state
    seen, coasted = np.ones(len(flight), bool), np.zeros(len(flight), bool)
    if scenario.faults:
        seen = _covered(tracks, flight, scenario.interval_s, rng)
        _add_noise(tracks, flight, rng)
        coasted = _coast(tracks, scenario.interval_s, rng)
        _add_spikes(state, rng)
    flight, state = flight[seen], state[seen].astype(np.float64)

    latitude, longitude = AIRPORT.to_degrees(state[:, X], state[:, Y])
    course = np.degrees(np.arctan2(state[:, VX], state[:, VY])) + AIRPORT.convergence_deg(longitude)
    offset_ft = flights["pressure_offset_ft"].to_numpy()[flight]
    milliseconds = np.round(tracks.time_s[seen] * 1000).astype(np.int64)
    identity = (
        "flight_id",
        "icao24",
        "callsign",
        "track_number",
        "typecode",
        "origin",
        "destination",
        "wake",
    )
    measured = pl.DataFrame(
        {
            "timestamp": pl.Series(milliseconds * 1_000_000).cast(TIME),
            "latitude": latitude.round(6),
            "longitude": longitude.round(6),
            "altitude": np.round(((state[:, Z] + AIRPORT.elevation_m) / FT + offset_ft) / 25) * 25,
            "groundspeed": (np.hypot(state[:, VX], state[:, VY]) / KT).round(1),
            "track": (course.round(1) % 360).round(1),
            "vertical_rate": np.round(state[:, VZ] / FT_PER_MIN / 25) * 25,
        }
    )
    return measured.hstack(flights.select(identity)[flight]).with_columns(
        tracker=pl.lit(TRACKER, pl.Int32),
        track_begin=np.diff(flight, prepend=-1) > 0,
        track_end=np.diff(flight, append=len(flights)) > 0,
        coasted=coasted[seen],
        simulated=True,
    )


def _runs(
    tracks: Tracks, chance: float, lasting_s: tuple[float, float], interval_s: float, rng: Generator
) -> tuple[Ints, Ints]:
    """Return the starts and stops of a run of rows in some flights, short of either end."""
    lengths = np.round(rng.uniform(*lasting_s, tracks.flight_count) / interval_s).astype(np.int64)
    room = tracks.lengths - lengths - 2
    chosen = (rng.random(tracks.flight_count) < chance) & (room > 0)
    starts = tracks.offsets[:-1] + 1 + (rng.random(tracks.flight_count) * room).astype(np.int64)
    return starts[chosen], (starts + lengths)[chosen]


def _covered(tracks: Tracks, flight: Ints, interval_s: float, rng: Generator) -> Bools:
    """Lose half of the flights near the ground, single reports, and whole stretches."""
    floor_m = np.maximum(rng.uniform(-150, 150, tracks.flight_count), 0)
    seen = (tracks.state[:, Z] >= floor_m[flight]) & (rng.random(len(flight)) > 0.005)
    for chance, lasting_s in ((0.12, (15, 70)), (0.005, (180, 330))):
        seen[rows_of(*_runs(tracks, chance, lasting_s, interval_s, rng))[1]] = False
    return seen


def _add_noise(tracks: Tracks, flight: Ints, rng: Generator) -> None:
    """Add white noise, and the slow sideways wander that a tracker's filter leaves."""
    state = tracks.state
    state += rng.standard_normal(state.shape, np.float32) * _NOISE
    elapsed_s = (tracks.time_s - tracks.time_s[tracks.offsets[:-1]][flight]).astype(np.float32)
    error_m = 20 + np.hypot(state[:, X], state[:, Y]) / 1500  # radar errs more far away
    for axis in (X, Y):
        rate, phase = rng.uniform((0.02, 0), (0.07, 7), (tracks.flight_count, 2)).T.astype(
            np.float32
        )
        state[:, axis] += error_m * np.sin(elapsed_s * rate[flight] + phase[flight])


def _coast(tracks: Tracks, interval_s: float, rng: Generator) -> Bools:
    """Carry some tracks straight on, as a tracker does while it has no plot."""
    starts, stops = _runs(tracks, 0.5, (8, 32), interval_s, rng)
    rows, last = rows_of(starts, stops)[1], np.repeat(starts - 1, stops - starts)
    tracks.state[rows] = tracks.state[last]
    tracks.state[rows, :Z] += tracks.state[last, VX:VZ] * ((rows - last) * interval_s)[:, None]
    coasted = np.zeros(len(tracks.state), bool)
    coasted[rows] = True
    return coasted


def _add_spikes(state: Floats, rng: Generator) -> None:
    count = rng.binomial(len(state), _SPIKES_PER_REPORT)
    size_m = 10 ** rng.uniform(2.7, 4.2, (count, 1))
    state[rng.integers(len(state), size=count), :Z] += size_m * rng.standard_normal((count, 2))
    state[rng.integers(len(state), size=count), Z] = rng.uniform(0, 12_000, count)
