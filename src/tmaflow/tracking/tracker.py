"""The one tracker. `mine`, `predict`, `watch` and learning all read what it makes of reports."""

from collections import Counter

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway
from tmaflow.reports import MOVEMENTS
from tmaflow.runways.airfields import airfields_around
from tmaflow.runways.in_use import RunwaysInUse
from tmaflow.tracking.associate import Associator
from tmaflow.tracking.descriptions import Descriptions, ReusedIds
from tmaflow.tracking.phase import PhaseTracker
from tmaflow.tracking.plots import STATE_COLUMNS, Label, in_plane, labelled
from tmaflow.tracking.updates import EVENT, UPDATE, EventKind, Fix, TrackUpdates

_SKIPPED = {
    Fix.UNPLACED: "without a position",
    Fix.LATE: "late",
    Fix.REPEATED: "repeated",
    Fix.GARBLED: "with a false date, or from a receiver whose clock is wrong",
}


class Tracker:
    """Takes reports in time order, with the same result however they are cut into batches.

    Args:
        airport: The origin of the plane.
        radius_m: Of the area in which neighbours are told apart.
        runways: The airport's own, as `runways_of` gives them. There may be none.
    """

    def __init__(self, airport: Airport, radius_m: float, runways: tuple[Runway, ...]) -> None:
        self.airport, self.radius_m, self.runways = airport, radius_m, runways
        self.skipped: Counter[str] = Counter()
        self.in_use = [RunwaysInUse(movement, airport, runways) for movement in MOVEMENTS]
        self._associator, self._descriptions = Associator(airport.elevation_m), Descriptions()
        self._reused_ids = ReusedIds(airport.elevation_m)
        self._phases = PhaseTracker(airfields_around(airport, radius_m, runways))

    @property
    def latest_s(self) -> float | None:
        """The latest time that a second report has vouched for."""
        return None if np.isnan(latest_s := self._associator.latest_s) else latest_s

    def update(self, reports: pl.DataFrame) -> TrackUpdates:
        """Take the next reports, in the order in which they came, and tell the runways in use."""
        numbers, labels = labelled(reports)
        rows, descriptions, *_ = self.update_plots(in_plane(numbers, self.airport), labels)
        events = self._phases.update(rows, descriptions)
        descriptions = self._reused_ids.suffixed(rows, descriptions)
        rows["row"], fixes = numbers["row"].to_numpy(), np.bincount(rows["fix"], None, len(Fix))
        self.skipped["without a time or an identity"] += len(reports) - len(rows)
        self.skipped.update({why: int(fixes[fix]) for fix, why in _SKIPPED.items()})
        beliefs = []
        for k, kind in enumerate((EventKind.TOOK_OFF, EventKind.LINED_UP)):
            shown = (
                events[name][events["kind"] == kind] for name in ("row", "runway", "course_deg")
            )
            believed, rows["in_use"][:, k] = self.in_use[k].follow(rows["time_s"], *shown)
            beliefs.append(believed)
        return TrackUpdates(rows, descriptions, events, tuple(beliefs))

    def update_plots(self, plots: pl.DataFrame, labels: pl.DataFrame) -> TrackUpdates:
        """Take reports that are `in_plane` already, each with its `label`: a row of `labels`.

        They get their flight, state and leg, but no phase and no events: hindsight needs none.
        """
        rows, label = np.zeros(len(plots), UPDATE), plots["label"].to_numpy().astype(np.int64)
        rows["time_s"], rows["marks"] = plots["time_s"].to_numpy(), plots["marks"].to_numpy()
        rows["reported"] = plots.select(STATE_COLUMNS).to_numpy(order="c")
        names = [Label(*row) for row in labels.rows()]
        self._associator.update(rows, names, label)
        descriptions = self._descriptions.update(rows, names, label)
        return TrackUpdates(rows, descriptions, np.zeros(0, EVENT))
