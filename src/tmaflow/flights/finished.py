"""Hindsight on a stream: the flights that have ended, judged as `mine` would judge them."""

from collections import Counter

import numpy as np
import polars as pl

from tmaflow.flights.assemble import assemble
from tmaflow.flights.finding import find_flights
from tmaflow.flights.movements import Movements
from tmaflow.flights.points import MARGIN_M, Points
from tmaflow.settings import Settings
from tmaflow.support.workers import Workers
from tmaflow.tracking.association import GAP_S
from tmaflow.tracking.phases import GROUND
from tmaflow.tracking.plots import LABELS
from tmaflow.tracking.tracker import Tracked, Tracker
from tmaflow.tracking.tracks import X, Y

_LONGEST_FLIGHT_S = 4 * 3600.0  # in the area. No more of one is held


class Recorder:
    """Holds the plots of a tracker's flights until they have ended."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._parts: list[pl.DataFrame] = []
        self._descriptions: list[list[object]] = []

    def note(self, tracked: Tracked) -> None:
        """Take each batch that the tracker gives."""
        near = (
            np.hypot(tracked.states[:, X], tracked.states[:, Y]) < self._tracker.radius_m + MARGIN_M
        )
        rows = tracked.plots.with_columns(
            label=(tracked.description + len(self._descriptions)).astype(np.uint32),
            flight=tracked.steps["flight"],
            clock_s=tracked.steps["clock_s"],
            flying=tracked.doing["phase"] != GROUND,
        )
        self._parts.append(rows.filter(near))
        self._descriptions += map(list, tracked.descriptions)

    def take(self, clock_s: float) -> Movements | None:
        """Return the usable movements that had ended by a time of the tracker's clock, if any.

        At infinity, that is every flight still held. What has been noted since plays no part.
        """
        if not self._parts:
            return None
        rows, at_s = pl.concat(self._parts), pl.col("clock_s")
        past = at_s < clock_s
        flown_s = at_s.filter(past & pl.col("flying")).max().over("flight")
        ended = past & (flown_s < clock_s - GAP_S)
        wanted = at_s > pl.when(flown_s.is_null()).then(clock_s - GAP_S).otherwise(
            clock_s - _LONGEST_FLIGHT_S
        )
        done, rest = rows.filter(ended), rows.filter(~ended.fill_null(False), wanted)
        labels = pl.DataFrame(self._descriptions, LABELS, orient="row")
        kept = rest["label"].unique().sort()
        self._parts = [rest.with_columns(label=kept.search_sorted(rest["label"]))]
        self._descriptions = [self._descriptions[k] for k in kept]
        if done.is_empty():
            return None
        plots = done.drop("flight", "clock_s", "flying").with_columns(zone=0)
        airport, radius_m, runways = (
            self._tracker.airport,
            self._tracker.radius_m,
            self._tracker.runways,
        )
        sessions = assemble(Points(plots, labels, Counter()), airport.elevation_m)
        movements = find_flights(
            sessions, airport, Settings(radius_m), Workers(), runways, infer=False
        ).movements
        return movements if len(movements) else None
