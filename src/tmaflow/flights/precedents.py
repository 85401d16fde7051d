"""Where a track's own end does not tell: what became of the flights that flew the same way.

This names an arrival that fades out before its final, and a departure first seen after its turn.
"""

from collections.abc import Sequence

import numpy as np

from tmaflow.flights.legs import END, START, Legs
from tmaflow.support.arrays import Floats, Ints, Records
from tmaflow.support.sampling import evenly
from tmaflow.tracking.evidence import DIRECTION, HIGHEST_END_M, UNNAMED
from tmaflow.tracking.odds import TURNED_M
from tmaflow.tracking.stretches import TIME
from tmaflow.tracking.surroundings import Surroundings
from tmaflow.tracking.tracks import VX, VY, X, Y, Z

_SAME_PLACE_M, _SAME_HEIGHT_M, _SAME_COURSE = 1500.0, 350.0, 0.45  # the last is about 25°
_SAMPLE_S, _MOST_SAMPLES, _NEAREST = 10.0, 200_000, 40
_FEWEST_FLIGHTS, _AGREEMENT = 3, 0.9
_LEAST_NAMED = 0.4  # of the flights alike. Fewer may have been named by chance
_CLEAR_LEAD = 2.0  # of an end's own evidence, which precedents then do not overturn
_IN_USE_S = 2 * 3600.0  # a runway is in use for this long around a movement on it


def follow_precedents(
    batches: Sequence[Legs], points: Records, found: Records, around: Surroundings
) -> None:
    """Complete the verdicts in `found`."""
    ground_m = around.fields["elevation_m"][0]
    top_m = ground_m + HIGHEST_END_M
    directions = np.append(around.runways["direction"], -1)
    for kind in START, END:
        ends = np.flatnonzero(points["kind"] == kind)  # one for each leg
        state = np.concatenate([_end_states(legs, kind) for legs in batches])
        own, time_s = found[ends], points["stretch"][ends, 0, TIME]
        low = (state[:, Z] < top_m) & (points["points"][ends] > 1)
        open_field = low & ((own["field"] < 0) | (own["lead"] < _CLEAR_LEAD))
        ours = own["field"] == 0
        direction = np.where(ours & (own["named"] > UNNAMED), directions[own["runway"]], -1)
        by_chance = (kind == START) & (state[:, Z] > ground_m + TURNED_M)
        open_runway = low & ours & ((direction < 0) | by_chance)
        if not len(asked := np.flatnonzero(open_field | open_runway)):
            continue
        nearest = _legs_alike(batches, top_m, ~low | (own["field"] >= 0), state[asked])
        for leg, others in zip(asked.tolist(), nearest, strict=True):
            others, verdict = np.unique(others[(others >= 0) & (others != leg)]), found[ends[leg]]
            field = _agreed(own["field"][others]) if open_field[leg] else None
            if field is not None and field >= 0 and field != verdict["field"]:
                verdict["field"], verdict["named"] = field, UNNAMED
            ways = direction[others][direction[others] >= 0]
            seen_low = (~by_chance[others] & (direction[others] >= 0)).any()
            if len(ways) < (_LEAST_NAMED if seen_low else _AGREEMENT) * len(others):
                verdict["named"] *= not (by_chance[leg] and len(others) >= _FEWEST_FLIGHTS)
            elif (
                verdict["field"] == 0
                and not verdict["named"]
                and (way := _agreed(ways)) is not None
            ):
                in_use = abs(time_s[direction == way] - time_s[leg]).min() < _IN_USE_S
                verdict["runway"], verdict["named"] = way, DIRECTION * in_use


def _agreed(votes: Ints) -> int | None:
    if len(votes) < _FEWEST_FLIGHTS:
        return None
    choices, counts = np.unique(votes, return_counts=True)
    return int(choices[counts.argmax()]) if counts.max() >= _AGREEMENT * len(votes) else None


def _end_states(legs: Legs, kind: int) -> Floats:
    offsets = legs.tracks.offsets
    return legs.tracks.state[offsets[:-1] if kind == START else offsets[1:] - 1]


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
        rows = rows[np.diff(time_s[rows] // _SAMPLE_S, prepend=0) != 0]
        owner = first + offsets.searchsorted(rows, "right") - 1
        kept = np.flatnonzero(settled[owner])
        kept = kept[evenly(len(kept), _MOST_SAMPLES // len(batches))]
        states.append(state[rows[kept]])
        owners.append(owner[kept])
        first += legs.tracks.flight_count
    tree = KDTree(_scaled(np.concatenate(states)), balanced_tree=False, compact_nodes=False)
    _, nearest = tree.query(_scaled(asked), _NEAREST, distance_upper_bound=1)
    return np.asarray(np.concatenate([*owners, [-1]])[nearest])
