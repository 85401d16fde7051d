"""Past flights laid out for searching: which of their points are most like a state."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from tmaflow.airport import Airport
from tmaflow.intent import states as st
from tmaflow.intent.attributes import GateModel, Gates, attributes_of, level_keys, tags
from tmaflow.intent.hours import TimeOfDay
from tmaflow.intent.past import PastFlights, futures
from tmaflow.reports import ARRIVAL
from tmaflow.runways.in_use import SAME_RUNWAY
from tmaflow.support.arrays import Bools, Floats, Ints, record
from tmaflow.support.compass import mean_direction, sector
from tmaflow.support.threads import Task, in_batches
from tmaflow.tracks import VZ, Z

# Neighbouring points are stored and found eight at a time, which is one vector of the processor.
LEAF, LEAVES = 8, 8
FROM_LIBRARY = LEAF * LEAVES

_LEAF = record(
    state=("f4", (st.STATE, LEAF)),
    ahead=("f4", (st.HORIZONS, 3, LEAF)),
    flight=("i4", LEAF),  # -1 is none
)
_FLIGHT = record(gate="u1", runway="u1", flow="u2", log_weight="f4")

# The coordinates in which points are searched, and the metres that a unit of each is worth.
# A height counts twice. Gate and runway only break ties among points some km apart.
_MOTION_KEYS = np.outer([1, st.METRES_PER_MS], [1, 1, 2]).astype("f4").ravel()  # X to VZ
_GATE_KEYS, _GATE_PER_RADIUS = [6, 7], 0.05
_RUNWAY_KEYS, _RUNWAY_M = [8, 9], 2000.0
_KEYS = 10
_BUCKET = 24  # leaves that the search compares one by one, at which it is quickest
_SLACK = 1.0  # a leaf will do unless another is over twice as near, which shortens the search


class Choices(NamedTuple):
    """A column of the flights, as positions in `names`: one more than the last if it is null."""

    names: list[str]
    numbers: Ints


class Library:
    """All that is derived from past flights without training.

    Args:
        past: The flights.
        airport: Theirs.
        radius_m: Of the area.
    """

    def __init__(self, past: PastFlights, airport: Airport, radius_m: float) -> None:
        self.past, self.radius_m = past, radius_m
        table, movement = past.flights, past.movement
        self.flows, self.runways = _choices(table["flow"]), _choices(table["runway"])
        self.flights = np.zeros(len(past) + 1, _FLIGHT)  # the last stands for none
        gate, runway = (sector(table[c].to_numpy()) for c in ("gate_deg", "runway_course_deg"))
        self.flights["gate"][:-1], self.flights["runway"][:-1] = gate, runway
        self.flights["flow"][:-1] = self.flows.numbers
        self.time_of_day = TimeOfDay(table, self.flows.numbers, len(self.flows.names) + 1, airport)
        # A track also stands for the flights of its flow whose tracks are not kept.
        weight = (pl.len() / (pl.col("points") > 0).sum().clip(1)).over("flow", "movement").log()
        self.flights["log_weight"][:-1] = table.select(weight).to_series().to_numpy()
        self.runway_flights = np.array([SAME_RUNWAY[runway[movement == m]].sum(0) for m in (0, 1)])
        self.flight = past.tracks.flight
        points = Task(_points, past, self.flight, airport.elevation_m)
        self.keys = level_keys(attributes_of(table), movement, airport)
        self.gate_model = GateModel(self.keys, movement, gate)
        self.gates = self.gate_model.predict_left_out()
        self.states, self.kept, self.ahead = points.result()
        self.states[:, st.AIRLINE :] = tags(self.keys).take(self.flight, 0)
        self._lay_out(mean_direction(SAME_RUNWAY)[runway])

    def _lay_out(self, runway: Floats) -> None:
        """Group each movement's points into leaves. The last leaf of all is blank."""

        def group(movement: int, _: int) -> tuple[Ints, Floats]:
            rows = np.flatnonzero(self.past.movement[self.flight] == movement)
            flight = self.flight[rows]
            expected = self.gates.expected.take(flight, 0), runway.take(flight, 0)
            keys = self._keys(self.states.take(rows, 0), movement, *expected)
            order = KDTree(keys, LEAF, compact_nodes=False).indices
            starts = np.arange(0, len(rows), LEAF)
            sizes = np.diff(starts, append=len(rows))[:, None]
            centres = np.add.reduceat(keys.take(order, 0), starts) / sizes
            return np.append(rows[order], np.full(-len(rows) % LEAF, -1)), centres

        orders, self._centres = zip(*in_batches(group, 2, 1), strict=True)
        order = np.concatenate([*orders, np.full(LEAF, -1)]).reshape(-1, LEAF)
        self.leaves = np.zeros(len(order), _LEAF)
        self.leaves["flight"] = np.append(self.flight, -1)[order]

        def fill(start: int, stop: int) -> None:
            for name, points in ("state", self.states), ("ahead", self.ahead):
                self.leaves[name][start:stop] = np.moveaxis(
                    points.take(order[start:stop], 0), 1, -1
                )

        in_batches(fill, len(order) - 1)
        self._trees: dict[tuple[int, bytes], KDTree] = {}

    def _keys(self, states: Floats, movement: int, gate: Floats, runway: Floats) -> Floats:
        """An arrival has shown its gate. A departure's is the one that its attributes point to."""
        keys = np.empty((len(states), _KEYS))
        keys[:, : len(_MOTION_KEYS)] = states[:, : VZ + 1] * _MOTION_KEYS
        gate_m = (
            states[:, [st.ENTRY_X, st.ENTRY_Y]] if movement == ARRIVAL else gate * self.radius_m
        )
        keys[:, _GATE_KEYS], keys[:, _RUNWAY_KEYS] = gate_m * _GATE_PER_RADIUS, runway * _RUNWAY_M
        return keys

    def search(self, states: Floats, movement: Ints, gates: Gates, runway: Floats) -> Ints:
        """Return the nearest leaves of the same movement, and the blank one if there are too few.

        `gates` and `runway`, the mean direction believed in, have a row for each state.
        """
        found = np.full((len(states), LEAVES), len(self.leaves) - 1)
        known = np.ones((len(states), _KEYS), bool)
        known[:, [Z, VZ]] = states[:, st.HAS_ALTITUDE, None]
        known[:, _GATE_KEYS] = ((movement == ARRIVAL) | gates.is_informed)[:, None]
        known[:, _RUNWAY_KEYS] = runway.any(axis=1, keepdims=True)
        case = movement + 2 * known[:, Z] + 4 * known[:, _GATE_KEYS[0]] + 8 * known[:, -1]
        for each in np.unique(case):
            rows = np.flatnonzero(case == each)
            kind, columns = int(movement[rows[0]]), known[rows[0]]
            if count := len(self._centres[kind]):
                keys = self._keys(states.take(rows, 0), kind, gates.expected[rows], runway[rows])
                leaves = self._tree(kind, columns).query(keys[:, columns], LEAVES, _SLACK)[1]
                first = kind * len(self._centres[0])
                found[rows] = np.where(leaves < count, first + leaves, len(self.leaves) - 1)
        return found

    def _tree(self, movement: int, columns: Bools) -> KDTree:
        if (name := (movement, columns.tobytes())) not in self._trees:
            self._trees[name] = KDTree(
                self._centres[movement][:, columns], _BUCKET, balanced_tree=False
            )
        return self._trees[name]


def _points(past: PastFlights, flight: Ints, elevation_m: float) -> tuple[Floats, Bools, Floats]:
    """Return each point's state, whether a stream would keep it, and how it moved on."""
    histories = st.Histories(elevation_m)
    states, kept = histories.extend(np.zeros_like(flight), flight + 1, past.time_s, past.motion)
    tracks = past.tracks._replace(state=states)
    ahead = futures(tracks, past.movement == ARRIVAL, np.array(st.HORIZONS_S, float))
    ahead[:, :, Z] *= states[:, st.HAS_ALTITUDE, None]
    return states, kept, ahead


def _choices(column: pl.Series) -> Choices:
    names: list[str] = column.drop_nulls().unique().sort().to_list()
    numbers = column.cast(pl.Enum(names)).to_physical().cast(pl.Int16).fill_null(len(names))
    return Choices(names, numbers.to_numpy())
