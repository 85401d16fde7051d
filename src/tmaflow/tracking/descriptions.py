"""What each flight has said of itself so far. What was said once lasts."""

import numpy as np
import polars as pl

from tmaflow.reports import from_epoch
from tmaflow.support.arrays import Ints, Records, with_room
from tmaflow.support.kernels import kernel
from tmaflow.tracking.plots import LABELS, Label, flight_name


class Descriptions:
    """`by_slot` has each flight's latest description, with its name as `flight_id`."""

    def __init__(self) -> None:
        self.by_slot: dict[int, Label] = {}
        self._hashes = np.zeros((0, len(Label._fields)), np.int64)

    def update(
        self, plots: pl.DataFrame, labels: list[Label], steps: Records
    ) -> tuple[Ints, list[Label]]:
        """Return each plot's position in a list of the descriptions that held in this batch."""
        self._hashes = with_room(self._hashes, steps["slot"])
        label = plots["label"].to_numpy().astype(np.int64)
        # A number tells tracks apart, and says nothing of their flight.
        said = [each._replace(tracker=None, track_number=None) for each in labels]
        hashes = [[hash(value) if value else 0 for value in values] for values in said]
        told = np.array(hashes, np.int64).reshape(len(labels), self._hashes.shape[1])
        changes, description = _changes(steps, label, told, self._hashes)
        new, names = changes[steps["new"][changes]], iter(list[str]())
        if len(new):
            opening = pl.DataFrame([labels[k] for k in label[new]], LABELS, orient="row")
            began = from_epoch(pl.lit(plots["time_s"][new]))
            names = iter(opening.select(flight_name(began)).to_series())
        descriptions = []
        for k, (slot, first) in zip(
            label[changes], steps[["slot", "new"]][changes].tolist(), strict=True
        ):
            before = Label(next(names)) if first else self.by_slot[slot]
            self.by_slot[slot] = Label._make(
                now or was for now, was in zip(said[k], before, strict=True)
            )
            descriptions.append(self.by_slot[slot])
        return description, descriptions


@kernel
def _changes(steps: Records, label: Ints, told: Ints, held: Ints) -> tuple[Ints, Ints]:
    """Return the rows that first show a flight or bring news of it, and each row's latest such."""
    changes, latest = np.empty(len(label), np.int64), np.full(len(held), -1)
    which, count = np.zeros(len(label), np.int64), 0
    for i in range(len(label)):
        if steps[i].flight == 0:
            continue
        slot, news = steps[i].slot, steps[i].new
        for k in range(held.shape[1]):
            value = told[label[i], k]
            if steps[i].new or (value != 0 and value != held[slot, k]):
                held[slot, k], news = value, True
        if news or latest[slot] < 0:
            changes[count], latest[slot], count = i, count, count + 1
        which[i] = latest[slot]
    return changes[:count], which
