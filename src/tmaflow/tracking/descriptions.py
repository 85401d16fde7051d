"""What each flight has said of itself so far. What was said once lasts."""

import numpy as np
import polars as pl

from tmaflow.reports import from_epoch
from tmaflow.runways.assign import HIGHEST_END_M
from tmaflow.support.arrays import Ints, Records, with_room
from tmaflow.support.kernels import kernel
from tmaflow.tracking.plots import HAS_ID, LABELS, Label, flight_name
from tmaflow.tracking.updates import Phase
from tmaflow.tracks import Z


class Descriptions:
    """Keeps each flight's latest description, with its name as `flight_id`."""

    def __init__(self) -> None:
        self._by_slot: dict[int, Label] = {}
        self._hashes = np.zeros((0, len(Label._fields)), np.int64)

    def update(self, updates: Records, labels: list[Label], label: Ints) -> list[Label]:
        """Return the descriptions that held in this batch, and point the `updates` to them."""
        self._hashes = with_room(self._hashes, updates["slot"])
        # A number tells tracks apart, and says nothing of their flight.
        described = [each._replace(tracker=None, track_number=None) for each in labels]
        hashes = [[hash(value) if value else 0 for value in values] for values in described]
        hashed = np.array(hashes, np.int64).reshape(len(labels), self._hashes.shape[1])
        changes = _changes(updates, label, hashed, self._hashes)
        new, names = changes[updates["new"][changes]], iter(list[str]())
        if len(new):
            opening = pl.DataFrame([labels[k] for k in label[new]], LABELS, orient="row")
            began = from_epoch(pl.lit(pl.Series(updates["time_s"][new])))
            names = iter(opening.select(flight_name(began)).to_series())
        descriptions = []
        changed = updates[["slot", "new"]][changes].tolist()
        for k, (slot, first) in zip(label[changes], changed, strict=True):
            before = Label(next(names)) if first else self._by_slot[slot]
            self._by_slot[slot] = Label._make(
                now or was for now, was in zip(described[k], before, strict=True)
            )
            descriptions.append(self._by_slot[slot])
        return descriptions


class ReusedIds:
    """Gives the further movements of one given id the suffixes that hindsight will: `_2`, `_3`."""

    def __init__(self, elevation_m: float) -> None:
        self._low_m = elevation_m + HIGHEST_END_M
        self._uses: dict[str, tuple[int, int]] = {}  # an id's movements, and the last one's flight

    def suffixed(self, updates: Records, descriptions: list[Label]) -> list[Label]:
        """Return the `descriptions` of a batch whose `updates` have their phases."""
        rows = np.flatnonzero((updates["marks"] & HAS_ID > 0) & (updates["flight"] > 0))
        description, phase = updates["description"][rows], updates["phase"][rows]
        # A flight plan alone makes no movement: a long flight may be lost, and found again.
        arrives = (phase == Phase.ARRIVING) & (updates["state"][rows, Z] < self._low_m)
        moves = arrives | (phase == Phase.FINAL) | (phase == Phase.DEPARTING)
        firsts, named = (
            np.sort(np.unique(2 * description + moves, return_index=True)[1]),
            descriptions[:],
        )
        flights = updates["flight"][rows[firsts]].tolist()
        for k, flight, moved in zip(
            description[firsts].tolist(), flights, moves[firsts], strict=True
        ):
            name = descriptions[k].flight_id or ""
            count, last = self._uses.get(name, (0, 0))
            place = count + (flight != last)
            if moved:
                self._uses[name] = place, flight
            if place > 1:
                named[k] = descriptions[k]._replace(flight_id=f"{name}_{place}")
        return named


@kernel
def _changes(updates: Records, label: Ints, hashed: Ints, known: Ints) -> Ints:
    """Return the rows that first show a flight or bring news of it. Point each to its latest."""
    changes, latest, count = np.empty(len(label), np.int64), np.full(len(known), -1), 0
    for i in range(len(label)):
        if updates[i].flight == 0:
            continue
        slot, news = updates[i].slot, updates[i].new
        for k in range(known.shape[1]):
            value = hashed[label[i], k]
            if updates[i].new or (value != 0 and value != known[slot, k]):
                known[slot, k], news = value, True
        if news or latest[slot] < 0:
            changes[count], latest[slot], count = i, count, count + 1
        updates[i].description = latest[slot]
    return changes[:count]
