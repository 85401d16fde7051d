"""What a flight's attributes say about its gate: where it crosses the edge of the area.

The gate is a bearing, so what is learned on one runway holds on the others, and no flow is needed.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import Airport, airports_by_code
from tmaflow.reports import ARRIVAL, DEPARTURE
from tmaflow.sources.aircraft_types import AIRCRAFT
from tmaflow.sources.airlines import call_sign_key
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.compass import SECTORS, mean_direction, sector_spread
from tmaflow.tracking.plots import Label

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
    "region": 5.0,
    "bearing": 2.0,
    "place": 1.0,
    "call sign": 0.5,
}

_BEARING_DEG, _REGION_DEG = 15.0, 45.0
_NEAR_GATE = sector_spread(4.0) / sector_spread(4.0)[0].sum()
_AIRLINE = re.compile("[A-Z]{3}|..")  # ICAO's three letters, or IATA's two characters
_MOST_SPELLINGS = 50_000
_SMOOTHING_TRIALS = 2.0 ** np.arange(-3, 8)  # times the default


class Attributes(NamedTuple):
    """What a flight is, as against where it is."""

    callsign: str | None = None
    typecode: str | None = None
    origin: str | None = None
    destination: str | None = None
    wake: str | None = None
    approach_category: str | None = None

    def levels(self, airport: Airport, movement: int) -> dict[str, str | None]:
        """Return the value at each of `LEVELS`, for a flight that makes this movement here."""
        size, category = AIRCRAFT.get((self.typecode or "").upper(), (None, None))
        airline = _AIRLINE.match(self.callsign or "")
        starts = [airline and airline.string[: airline.end() + digits] for digits in range(3)]
        place = self.origin if movement == ARRIVAL else self.destination
        place = None if place == "ZZZZ" else place  # a flight plan's "has no code"
        region, bearing = place, None  # a place that is not known is a region by itself
        if place and (other := airports_by_code().get(place)):
            place, course_deg = other.code, _course_deg(airport, other)
            region, bearing = str(course_deg // _REGION_DEG), str(course_deg // _BEARING_DEG)
        values = self.wake or size, self.approach_category or category, self.typecode, *starts
        return dict(zip(LEVELS, (*values, region, bearing, place, self.callsign), strict=True))


@lru_cache(maxsize=1 << 12)
def _course_deg(airport: Airport, other: Airport) -> float:
    """Return the direction of the great circle to another airport."""
    here, there = np.radians(airport.latitude), np.radians(other.latitude)
    east = np.radians(other.longitude - airport.longitude)
    north = np.cos(here) * np.sin(there) - np.sin(here) * np.cos(there) * np.cos(east)
    return float(np.degrees(np.arctan2(np.sin(east) * np.cos(there), north)))


@lru_cache(maxsize=1 << 14)
def _keys(airport: Airport, flight: Attributes, movement: int) -> bytes:
    return b"".join(
        blake2b(f"{movement} {name} {value}".encode(), digest_size=8).digest()
        if value
        else bytes(8)
        for name, value in flight.levels(airport, movement).items()
    )


def level_keys(flights: Iterable[Attributes], movement: Ints, airport: Airport) -> Ints:
    """Return a number for each flight and level, 0 where the attribute is missing."""
    pairs = zip(flights, movement.tolist(), strict=True)
    keys = b"".join(_keys(airport, *pair) for pair in pairs)
    return np.frombuffer(keys, np.uint64).reshape(-1, len(LEVELS))


_SPELLINGS: dict[str | None, str | None] = {}


def spelled(callsigns: list[str | None]) -> list[str | None]:
    """Return `call_sign_key` of each. Those of late are remembered, to spare a live feed Polars."""
    found = {name: _SPELLINGS.get(name) for name in callsigns}
    if new := [name for name, spelling in found.items() if name and not spelling]:
        if len(_SPELLINGS) > _MOST_SPELLINGS:
            _SPELLINGS.clear()
        found.update(zip(new, call_sign_key(pl.Series(new)), strict=True))
        _SPELLINGS.update(found)
    return [found[name] for name in callsigns]


def attributes_of(flights: pl.DataFrame | Sequence[Label]) -> list[Attributes]:
    """Return the attributes of each of a table's rows, or of the tracker's descriptions."""
    if isinstance(flights, pl.DataFrame):
        rows = flights.select(Attributes._fields).rows()
    else:
        rows = [*map(attrgetter(*Attributes._fields), flights)]
    callsigns = spelled([row[0] for row in rows])
    return [Attributes(name, *row[1:]) for name, row in zip(callsigns, rows, strict=True)]


def level(name: str) -> int:
    """Return the position of a level among the keys."""
    return list(LEVELS).index(name)


def tags(keys: Ints) -> Floats:
    """Return AIRLINE, SIZE and PLACE for states, as numbers that a float32 holds exactly."""
    tagged = keys[:, [level("airline"), level("size"), level("place")]]
    return (tagged >> np.uint64(40)).astype(np.float32)


class Gates(NamedTuple):
    """What the attributes of some flights say, with a row for each."""

    evidence: Floats  # by sector, the log of how much likelier it has become
    expected: Floats  # east and north of the mean of the gate's unit vector
    is_informed: Bools  # whether any attribute has been seen before


class GateModel:
    """How often flights with each value of each attribute have used each gate.

    Args:
        keys: From `level_keys`, for each flight.
        movement: Each flight's.
        gate: The sector of each flight's gate.
    """

    def __init__(self, keys: Ints, movement: Ints, gate: Ints) -> None:
        self._flight_keys, self._movement, self._gate = keys, movement, gate
        self._keys, row = np.unique(np.append(np.uint64(0), keys), return_inverse=True)
        cells = row[1:] * SECTORS + np.repeat(gate, len(LEVELS))
        counts = np.bincount(cells, minlength=len(self._keys) * SECTORS).reshape(-1, SECTORS)
        counts[0] = 0
        self._totals = counts.sum(axis=1).astype(np.float32)
        # Not BLAS, whose last digit depends on its threads: a loaded model must answer alike.
        self._counts = np.einsum("ks,sg->kg", counts.astype(np.float32), _NEAR_GATE)
        overall = np.array([_NEAR_GATE[gate[movement == m]].sum(axis=0) for m in range(2)])
        overall += 1 / SECTORS
        self._overall = overall / overall.sum(axis=1, keepdims=True)
        self._smoothing = self._best_smoothing().astype(np.float32)

    def predict(self, keys: Ints, movement: Ints) -> Gates:
        """Return what is to be expected of new flights with these keys and movements."""
        return self._gates(self._rows(keys), movement, None)

    def predict_left_out(self) -> Gates:
        """Return what the others say of each flight that was counted."""
        return self._gates(self._rows(self._flight_keys), self._movement, _NEAR_GATE[self._gate])

    def _rows(self, keys: Ints) -> Ints:
        rows = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        return np.asarray(rows * (self._keys[rows] == keys))

    def _gates(self, rows: Ints, movement: Ints, left_out: Floats | None) -> Gates:
        totals = self._totals[rows] - (0 if left_out is None else rows > 0)
        belief = self._overall[movement]
        for k, smoothing in enumerate(self._smoothing):
            counts, total = self._counts[rows[:, k]], totals[:, k, None]
            if left_out is not None:
                counts = np.maximum(counts - left_out, 0)
            belief += (counts - total * belief) / (total + smoothing)
        evidence = np.log(belief / self._overall[movement] + 1e-3)
        return Gates(evidence, mean_direction(belief), totals.any(axis=1))

    def _best_smoothing(self) -> Floats:
        """Return the smoothing under which each flight's gate is best predicted by the others'."""
        departing = self._movement == DEPARTURE  # an arrival shows its gate as it comes in
        rows, gate = self._rows(self._flight_keys[departing]).T, self._gate[departing]
        known = rows > 0
        counts = np.maximum(self._counts[rows, gate] - known * _NEAR_GATE[0, 0], 0)
        totals = self._totals[rows] - known
        usual = np.array(list(LEVELS.values()))

        def merit(smoothing: Floats) -> float:
            belief = self._overall[DEPARTURE, gate].astype(float)
            for count, total, weight in zip(counts, totals, smoothing, strict=True):
                belief = (count + weight * belief) / (total + weight)
            return float(np.log(belief + 1e-5).sum() - (np.log(smoothing / usual) ** 2).sum() / 2)

        best = usual
        for k in [*range(len(LEVELS))] * 2:
            trials = np.tile(best, (len(_SMOOTHING_TRIALS), 1))
            trials[:, k] = usual[k] * _SMOOTHING_TRIALS
            best = max(trials, key=merit)
        return best
