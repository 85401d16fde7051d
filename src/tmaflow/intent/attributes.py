"""What a flight's attributes say about its gate: where it crosses the edge of the area.

The gate is a bearing, so what is learned on one runway holds on the others, and no flow is needed.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import Airport, airports_by_code
from tmaflow.intent.aircraft import AIRCRAFT
from tmaflow.intent.states import SECTORS, sector_spread
from tmaflow.routes.tree import ARRIVAL, DEPARTURE
from tmaflow.support.arrays import Floats, Ints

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

_REGION_DEG = 15.0
_MOST_REMEMBERED = 2048
_NEAR_GATE = sector_spread(4.0) / sector_spread(4.0)[0].sum()
_AIRLINE = re.compile("[A-Z]{3}|..")  # ICAO's three letters, or IATA's two characters


class Attributes(NamedTuple):
    """What a flight is, as against where it is."""

    callsign: str | None = None
    typecode: str | None = None
    origin: str | None = None
    destination: str | None = None
    wake: str | None = None
    approach_category: str | None = None

    def levels(self, airport: Airport, movement: int) -> dict[str, str | None]:
        """Return the value at each of `LEVELS`."""
        size, category = AIRCRAFT.get((self.typecode or "").upper(), (None, None))
        airline = _AIRLINE.match(self.callsign or "")
        starts = [airline and airline.string[: airline.end() + digits] for digits in range(3)]
        place = self.origin if movement == ARRIVAL else self.destination
        place = None if place == "ZZZZ" else place  # a flight plan's "has no code"
        values = self.wake or size, self.approach_category or category, self.typecode, *starts
        region = place and _region(airport, place)
        return dict(zip(LEVELS, (*values, region, place, self.callsign), strict=True))


def _region(airport: Airport, code: str) -> str | None:
    """Return the direction of the great circle to another airport, in steps of `_REGION_DEG`."""
    if (other := airports_by_code().get(code)) is None:
        return None
    here, there = np.radians(airport.latitude), np.radians(other.latitude)
    east = np.radians(other.longitude - airport.longitude)
    north = np.cos(here) * np.sin(there) - np.sin(here) * np.cos(there) * np.cos(east)
    return str(np.degrees(np.arctan2(np.sin(east) * np.cos(there), north)) // _REGION_DEG)


@lru_cache(maxsize=1 << 14)
def _keys(airport: Airport, flight: Attributes) -> bytes:
    keys = []
    for movement in DEPARTURE, ARRIVAL:
        for name, value in flight.levels(airport, movement).items():
            text = f"{movement} {name} {value}".encode()
            keys.append(bytes(8) if value is None else blake2b(text, digest_size=8).digest())
    return b"".join(keys)


def level_keys(flights: Iterable[Attributes], airport: Airport) -> Ints:
    """Return a number for each flight, movement and level, 0 where the attribute is missing."""
    keys = b"".join(_keys(airport, flight) for flight in flights)
    return np.frombuffer(keys, np.uint64).reshape(-1, 2, len(LEVELS))


def attributes_of(table: pl.DataFrame) -> list[Attributes]:
    """Return the attributes in each row."""
    return list(map(Attributes._make, table.select(Attributes._fields).rows()))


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
        self._remembered: dict[bytes, Floats] = {}
        self._own = keys[np.arange(len(keys)), movement]
        self._movement, self._gate = movement, gate
        self._keys, row = np.unique(np.append(np.uint64(0), self._own), return_inverse=True)
        cells = row[1:] * SECTORS + np.repeat(gate, len(LEVELS))
        counts = np.bincount(cells, minlength=len(self._keys) * SECTORS).reshape(-1, SECTORS)
        counts[0] = 0
        self._totals = counts.sum(axis=1).astype(np.float32)
        # Not BLAS, whose last digit depends on its threads: a loaded model must answer alike.
        self._counts = np.einsum("ks,sg->kg", counts.astype(np.float32), _NEAR_GATE)
        overall = np.array([_NEAR_GATE[gate[movement == m]].sum(axis=0) for m in range(2)])
        overall += 1 / SECTORS
        self._overall = overall / overall.sum(axis=1, keepdims=True)

    def _rows(self, keys: Ints) -> Ints:
        rows = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        return np.asarray(rows * (self._keys[rows] == keys))

    def remembered_evidence(self, keys: Ints) -> Floats:
        """Return `evidence`, working it out only for flights not asked about lately."""
        kept = self._remembered = (
            self._remembered if len(self._remembered) < _MOST_REMEMBERED else {}
        )
        names = [flight.tobytes() for flight in keys]
        if new := [k for k, name in enumerate(names) if name not in kept]:
            kept.update(zip((names[k] for k in new), self.evidence(keys[new]), strict=True))
        return np.array([kept[name] for name in names])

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
