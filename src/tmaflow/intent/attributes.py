"""What a flight's attributes say about its gate: where it crosses the edge of the area.

The gate is a bearing, so what is learned on one runway holds on the others, and no flow is needed.
"""

from functools import lru_cache

import numpy as np
import polars as pl

from tmaflow.airport import Airport, airports_by_code
from tmaflow.compiled import Floats, Ints
from tmaflow.intent.aircraft import with_aircraft_class
from tmaflow.intent.states import SECTORS, sector_spread
from tmaflow.routes.tree import ARRIVAL, DEPARTURE

# From the vaguest to the most telling. Each level's counts are smoothed towards the belief from
# the levels before it, which is worth this many flights until the traffic shows otherwise.
# Airlines number their flights by region, so a call sign's first digits say something.
LEVELS = {
    "size": 40.0,
    "approach category": 40.0,
    "type": 20.0,
    "airline": 5.0,
    "first digit": 5.0,
    "first two digits": 3.0,
    "bearing": 2.0,
    "place": 1.0,
    "call sign": 0.5,
}
DEFAULT_SMOOTHING = np.array(list(LEVELS.values()))
PLACE_COLUMN = {DEPARTURE: "destination", ARRIVAL: "origin"}

_REGION_DEG = 15.0
_NEAR_GATE = sector_spread(4.0) / sector_spread(4.0)[0].sum()
_AIRLINE = r"^(?:[A-Z]{3}|..)"  # ICAO's three letters, or IATA's two characters


@lru_cache(maxsize=1 << 16)
def _region(airport: Airport, code: str) -> int | None:
    """Return the direction of the great circle to another airport, in steps of `_REGION_DEG`."""
    if (other := airports_by_code().get(code)) is None:
        return None
    here, there = np.radians(airport.latitude), np.radians(other.latitude)
    east = np.radians(other.longitude - airport.longitude)
    north = np.cos(here) * np.sin(there) - np.sin(here) * np.cos(there) * np.cos(east)
    return int(np.degrees(np.arctan2(np.sin(east) * np.cos(there), north)) // _REGION_DEG)


def level_keys(flights: pl.DataFrame, airport: Airport) -> Ints:
    """Return a number for each flight, movement and level, 0 where the attribute is missing.

    The numbers are hashes that may change with Polars, so they are never saved.
    """
    flights = with_aircraft_class(flights)
    callsign = pl.col("callsign")
    values = [pl.col("wake"), pl.col("approach_category"), pl.col("typecode")]
    values += [callsign.str.extract(_AIRLINE + "." * digits, 0) for digits in range(3)]
    columns = []
    for movement, name in sorted(PLACE_COLUMN.items()):
        place = pl.when(pl.col(name) != "ZZZZ").then(name)  # a flight plan's "has no code"
        regions = pl.Series(
            [code and _region(airport, code) for code in flights[name]], dtype=pl.Int64
        )
        for level, value in enumerate([*values, pl.lit(regions), place, callsign]):
            key = pl.when(value.is_not_null()).then(value.hash(1 + 2 * level + movement))
            columns.append(key.fill_null(0).alias(f"{movement} {level}"))
    keys = np.array(flights.select(columns).to_numpy(), np.uint64, order="C")
    return keys.reshape(len(flights), 2, len(LEVELS))


def level(name: str) -> int:
    """Return the position of a level among the keys."""
    return list(LEVELS).index(name)


def tags(keys: Ints) -> Floats:
    """Return AIRLINE, SIZE and PLACE for states, as numbers that a float32 holds exactly."""
    airline, size = keys[:, 0, level("airline")], keys[:, 0, level("size")]
    places = keys[:, 0, level("place")] ^ keys[:, 1, level("place")]
    return (np.column_stack([airline, size, places]) >> np.uint64(40)).astype(np.float32)


class GateCounts:
    """How often flights with each value of each attribute have used each gate."""

    def __init__(self, keys: Ints, movement: Ints, gate: Ints, smoothing: Floats) -> None:
        self.smoothing = smoothing
        self._own = keys[np.arange(len(keys)), movement]
        self._movement, self._gate = movement, gate
        self._keys, row = np.unique(np.append(np.uint64(0), self._own), return_inverse=True)
        cells = row[1:] * SECTORS + np.repeat(gate, len(LEVELS))
        counts = np.bincount(cells, minlength=len(self._keys) * SECTORS).reshape(-1, SECTORS)
        counts[0] = 0
        self._totals = counts.sum(axis=1).astype(np.float32)
        self._counts = counts.astype(np.float32) @ _NEAR_GATE
        overall = np.array([_NEAR_GATE[gate[movement == m]].sum(axis=0) for m in range(2)])
        overall += 1 / SECTORS
        self._overall = overall / overall.sum(axis=1, keepdims=True)

    def _rows(self, keys: Ints) -> Ints:
        rows = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        return np.asarray(rows * (self._keys[rows] == keys))

    def evidence(self, keys: Ints, leave_out: Ints | None = None) -> Floats:
        """Return, by flight, movement and gate, the log of how much likelier the gate has become.

        `leave_out` gives each flight's own row among those counted, for honest training.
        """
        rows = self._rows(keys)
        belief = np.tile(self._overall, (len(keys), 1, 1))
        for k, smoothing in enumerate(self.smoothing.astype(np.float32)):
            if not rows[:, :, k].any():
                continue
            counts, totals = self._counts[rows[:, :, k]], self._totals[rows[:, :, k]]
            if leave_out is not None:
                flights = np.flatnonzero(self._own[leave_out, k])
                own = flights, self._movement[leave_out[flights]]
                counts[own] = np.maximum(
                    counts[own] - _NEAR_GATE[self._gate[leave_out[flights]]], 0
                )
                totals[own] -= 1
            totals = totals[:, :, None]
            belief += (counts - totals * belief) / (totals + smoothing)
        return np.asarray(np.log(belief / self._overall + 1e-3), np.float32)

    def best_smoothing(self) -> Floats:
        """Return the smoothing under which each flight's gate is best foretold by the others'."""
        told = self._movement == DEPARTURE  # an arrival shows its gate as it comes in
        rows, gate = self._rows(self._own[told]), self._gate[told]
        known = rows > 0
        counts = np.maximum(self._counts[rows, gate[:, None]] - known * _NEAR_GATE[0, 0], 0)
        totals = self._totals[rows] - known

        def merit(smoothing: Floats) -> float:
            belief = self._overall[DEPARTURE, gate].astype(float)
            for k, weight in enumerate(smoothing):
                belief = (counts[:, k] + weight * belief) / (totals[:, k] + weight)
            departed = np.log(smoothing / DEFAULT_SMOOTHING)
            return float(np.log(belief + 1e-5).sum() - (departed**2).sum() / 2)

        best = DEFAULT_SMOOTHING
        for k in [*range(len(LEVELS))] * 2:
            trials = np.tile(best, (11, 1))
            trials[:, k] = DEFAULT_SMOOTHING[k] * 2.0 ** np.arange(-3, 8)
            best = max(trials, key=merit)
        return best
