"""Where a track's own end does not tell: what became of the flights that flew the same way.

This names an arrival that fades out before its final, and a departure first seen after its turn.
"""

from collections.abc import Sequence

import numpy as np

from tmaflow.flights.legs import Legs
from tmaflow.runways.airfields import Airfields
from tmaflow.runways.assign import HIGHEST_END_M, Certainty, Low
from tmaflow.runways.likelihood import TURNED_M
from tmaflow.support.arrays import Floats, Ints, Records
from tmaflow.support.sampling import evenly
from tmaflow.tracks import VX, VY, X, Y, Z, first_of_each_step

_SAME_PLACE_M, _SAME_HEIGHT_M, _SAME_COURSE = 1500.0, 350.0, 0.45  # the last is about 25°
_SAMPLE_S, _MOST_SAMPLES, _NEAREST = 10.0, 200_000, 40  # enough for the votes of several flights
_FEWEST_FLIGHTS, _AGREEMENT = 3, 0.9
_LEAST_NAMED = 0.4  # of the flights alike. Fewer may have been named by chance
_CLEAR_LEAD = 2.0  # of an end's own evidence, which precedents then do not overturn
_SUNK_M = 120.0  # a track that begins by sinking so far has not just taken off, whoever else had


def follow_precedents(batches: Sequence[Legs], points: Records, airfields: Airfields) -> None:
    """Complete the assignments of the `points`, which are those of all the batches."""
    ground_m, found = airfields.fields["elevation_m"][0], points["assignment"]
    top_m, directions = ground_m + HIGHEST_END_M, np.append(airfields.runways["direction"], -1)
    for kind in Low.START, Low.END:
        ends = np.flatnonzero(points["kind"] == kind)  # one for each leg
        state, assigned = np.concatenate([_end_states(legs, kind) for legs in batches]), found[ends]
        low, here = (state[:, Z] < top_m) & (points["points"][ends] > 1), assigned["field"] == 0
        heights_m = points["segment"][ends, :, Z]
        heights_m[np.arange(heights_m.shape[1]) >= points["points"][ends, None]] = np.nan
        sinks = (kind == Low.START) & (state[:, Z] - np.fmin.reduce(heights_m, axis=1) > _SUNK_M)
        open_field = low & ~sinks & ((assigned["field"] < 0) | (assigned["lead"] < _CLEAR_LEAD))
        direction = np.where(here & (assigned["certainty"] > 0), directions[assigned["runway"]], -1)
        by_chance = (kind == Low.START) & (state[:, Z] > ground_m + TURNED_M)
        if not len(
            asked := np.flatnonzero(open_field | low & here & ((direction < 0) | by_chance))
        ):
            continue
        nearest = _legs_alike(batches, top_m, ~low | (assigned["field"] >= 0), state[asked])
        for leg, others in zip(asked.tolist(), nearest, strict=True):
            others, result = np.unique(others[(others >= 0) & (others != leg)]), found[ends[leg]]
            field = _agreed(assigned["field"][others]) if open_field[leg] else -1
            if 0 <= field != result["field"]:
                result["field"], result["certainty"] = field, Certainty.NONE
            ways = direction[others][direction[others] >= 0]
            seen_low = (~by_chance[others] & (direction[others] >= 0)).any()
            if len(ways) < (_LEAST_NAMED if seen_low else _AGREEMENT) * len(others):
                result["certainty"] *= not (by_chance[leg] and len(others) >= _FEWEST_FLIGHTS)
            elif result["field"] == 0 and not result["certainty"] and _agreed(ways) >= 0:
                result["runway"], result["certainty"] = _agreed(ways), Certainty.DIRECTION


def _agreed(votes: Ints) -> int:
    """Return what enough votes agree on, or -1."""
    if len(votes) < _FEWEST_FLIGHTS:
        return -1
    choices, counts = np.unique(votes, return_counts=True)
    return int(choices[counts.argmax()]) if counts.max() >= _AGREEMENT * len(votes) else -1


def _end_states(legs: Legs, kind: int) -> Floats:
    offsets = legs.tracks.offsets
    return legs.tracks.state[offsets[:-1] if kind == Low.START else offsets[1:] - 1]


def _scaled(state: Floats) -> Floats:
    speed = (np.hypot(state[:, VX], state[:, VY]) + 1e-3) * _SAME_COURSE
    place = state[:, X] / _SAME_PLACE_M, state[:, Y] / _SAME_PLACE_M, state[:, Z] / _SAME_HEIGHT_M
    return np.column_stack([*place, state[:, VX] / speed, state[:, VY] / speed])


def _legs_alike(batches: Sequence[Legs], top_m: float, settled: Records, asked: Floats) -> Ints:
    """Return, for each state asked about, the settled legs that passed nearest to it; or -1."""
    from scipy.spatial import KDTree

    states, owners, first = [], [], 0
    for legs in batches:
        offsets, time_s, state = legs.tracks
        rows = np.flatnonzero(state[:, Z] < top_m + _SAME_HEIGHT_M)
        rows = rows[first_of_each_step(time_s[rows], _SAMPLE_S)]
        owner = first + offsets.searchsorted(rows, "right") - 1
        kept = np.flatnonzero(settled[owner])
        kept = kept[evenly(len(kept), _MOST_SAMPLES // len(batches))]
        states.append(state[rows[kept]])
        owners.append(owner[kept])
        first += legs.tracks.flight_count
    tree = KDTree(_scaled(np.concatenate(states)), balanced_tree=False, compact_nodes=False)
    _, nearest = tree.query(_scaled(asked), _NEAREST, distance_upper_bound=1)
    return np.asarray(np.concatenate([*owners, [-1]])[nearest])
