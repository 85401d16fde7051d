"""What a predictor keeps of each flight between batches, for those who ask after it."""

from collections import deque
from typing import NamedTuple

import numpy as np

from tmaflow.airport.runways import Runway
from tmaflow.intent.answers import Answers
from tmaflow.intent.explain import LatestReport
from tmaflow.intent.inputs import Batch, InFlight
from tmaflow.reports import ARRIVAL
from tmaflow.runways.assign import Certainty
from tmaflow.support.arrays import Records, last_rows
from tmaflow.tracking.plots import Label
from tmaflow.tracking.updates import EventKind
from tmaflow.tracks import Z

_REMEMBERED = 1000  # arrivals, and batches of their events


class Landing(NamedTuple):
    """A landing, or a go-around, as the tracker told it. The time is that of the threshold or of
    the lowest point. A landing is not `seen` if the aircraft fell silent on final."""

    kind: EventKind
    time_s: float
    flight_id: str
    callsign: str | None
    runway: str | None
    seen: bool


class FollowedFlights:
    """Each aircraft's latest report in flight, and who the `arrivals` are, by their legs."""

    def __init__(self) -> None:
        self.arrivals: dict[int, Label] = {}
        self._latest: dict[int, LatestReport] = {}  # by slot
        self._events: deque[Records] = deque(maxlen=_REMEMBERED)

    def latest(self, flight_id: str) -> LatestReport | None:
        """Return a flight's latest report, or None if it is not flying in the area."""
        reports = (each for each in self._latest.values() if each.flight_id == flight_id)
        return max(reports, key=lambda each: each.inputs.now.time_s[each.row], default=None)

    def beyond(self, radius_m: float) -> set[str]:
        """Return the ids of the flights whose latest report is further out than this."""
        places = ((f.flight_id, f.updates.rows["reported"][f.row]) for f in self._latest.values())
        return {flight_id for flight_id, place in places if np.hypot(*place[:Z]) > radius_m}

    def add_events(self, events: Records) -> None:
        """Take the tracker's next `events`."""
        self._events.append(events[events["kind"] >= EventKind.WENT_AROUND])

    def take_landings(self, runways: tuple[Runway, ...]) -> list[Landing]:
        """Return the landings and go-arounds since the last call."""
        landings = []
        while self._events:
            events = self._events.popleft()[
                ["kind", "leg", "runway", "certainty", "time_s", "seen"]
            ]
            for kind, leg, runway, certainty, time_s, seen in events.tolist():
                if flight := self.arrivals.get(leg):
                    end = runways[runway] if runway >= 0 else None
                    name = end and (end.name if certainty == Certainty.LETTER else end.direction)
                    identity = str(flight.flight_id), flight.callsign
                    landings.append(Landing(EventKind(kind), time_s, *identity, name, seen))
        return landings

    def add(self, batch: Batch) -> None:
        """Take the next `batch` that has been answered."""
        slots = batch.updates.rows["slot"]
        before = {slot: self._latest.pop(slot, None) for slot in np.unique(slots).tolist()}
        if batch.flying:
            self._add_arrivals(batch, batch.flying)
            self._add_latest(batch, batch.flying, before)
        for slot in batch.left:
            self._latest.pop(slot, None)

    def _add_arrivals(self, batch: Batch, flying: InFlight) -> None:
        rows, arrivals = batch.updates.rows, flying.rows[flying.inputs.now.movement == ARRIVAL]
        arrivals = arrivals[last_rows(rows["leg"][arrivals])]
        for leg, description in rows[["leg", "description"]][arrivals].tolist():
            self.arrivals.pop(leg, None)  # so that the longest unheard come first
            self.arrivals[leg] = batch.updates.descriptions[description]
        for leg in list(self.arrivals)[: -max(_REMEMBERED, len(rows))]:
            del self.arrivals[leg]

    def _add_latest(
        self, batch: Batch, flying: InFlight, before: dict[int, LatestReport | None]
    ) -> None:
        slots, due = batch.updates.rows["slot"], np.flatnonzero(flying.due)
        due = due[last_rows(slots[flying.rows[due]])]
        asked = flying.inputs.now.take(due)
        searched = {slot: (asked, k) for k, slot in enumerate(slots[flying.rows[due]].tolist())}

        last = np.intersect1d(last_rows(slots), flying.rows, assume_unique=True)
        updates = batch.updates._replace(rows=batch.updates.rows[last])
        inputs = flying.inputs.take(flying.rows.searchsorted(last))
        answers = Answers._make(column[last] for column in batch.answers)
        for row, (slot, description) in enumerate(updates.rows[["slot", "description"]].tolist()):
            earlier = was.searched if (was := before[slot]) else (inputs.now, row)
            flight_id = str(updates.descriptions[description].flight_id)
            self._latest[slot] = LatestReport(
                flight_id, row, updates, inputs, answers, searched.get(slot, earlier)
            )
