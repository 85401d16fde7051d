"""Following one feed: answer each report, announce what changes, and keep the model saved."""

import gc
import json
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from tmaflow.intent.predictor import Predictor
from tmaflow.live import events
from tmaflow.live.events import Event
from tmaflow.live.feeds import Feed
from tmaflow.live.logs import Write
from tmaflow.live.picture import Picture
from tmaflow.model import Model
from tmaflow.support.progress import Loss, tell

QUIET_S = 15.0  # longer than a turn of any terminal radar
_BATCH_S = 0.015  # a batch costs about the same however small, so reports gather for this long
_EVENTS_SHOWN, _CHANGES_SHOWN = 30, 2  # the latter of runway: one for arrivals, one for departures
_BUSY_S = 3.0  # longer than any batch takes, once all is compiled
_MANY, _MANY_SHARE = 100, 0.02
_LULL_S = 1.0  # without a report, after which the page's clock runs by itself


@dataclass(frozen=True)
class Checkpoints:
    """Where the model is saved, and how often at most."""

    folder: Path
    every_s: float


class Watcher:
    """`write` gets whole lines of JSON. Other threads may call `state` and `flight`."""

    def __init__(
        self,
        model: Model,
        make_predictor: Callable[[], Predictor],
        feed: Feed,
        write: Write,
        learning: bool = False,
        checkpoints: Checkpoints | None = None,
    ) -> None:
        self.model, self.feed, self._make_predictor = model, feed, make_predictor
        self._ready = False
        self.reports = self.answered = 0
        self._write, self._learning, self._checkpoints = write, learning, checkpoints
        self._events: deque[Event] = deque(maxlen=_EVENTS_SHOWN)
        self._runway_changes: deque[Event] = deque(maxlen=_CHANGES_SHOWN)
        self._started = events.iso(time.time())
        self._lock = threading.Lock()
        self._simulated = False
        self._heard_s = self._saved_s = time.monotonic()
        self._saved_flights, self._told = 0, set[str]()

    def run(self, stop: threading.Event, past_the_end: bool = False) -> None:
        """Answer until stopped, or until the feed ends. What was learned is saved in any case."""
        self.predictor = self._make_predictor()  # which may take a while: the page says so
        self._picture, self._ready = Picture(self.predictor.model), True
        try:
            while not stop.is_set() and (past_the_end or not self.feed.ended):
                reports = self.feed.take()
                began_s = time.monotonic()
                if reports is not None and len(reports):
                    is_first = not self.answered
                    self._write(self._answer(reports))
                    if is_first and self.answered:
                        # Numba has now loaded, and each search of its objects would take 50 ms.
                        gc.freeze()
                if self._checkpoints and began_s - self._saved_s >= self._checkpoints.every_s:
                    self._save()
                time.sleep(max(began_s + _BATCH_S - time.monotonic(), 0))
        finally:
            gc.unfreeze()
            with self._lock:
                self.predictor.finish()
            self._save(always=True)

    def _answer(self, reports: pl.DataFrame) -> bytes:
        with self._lock:
            answers = self.predictor.answer(reports)
            changes = self.predictor.take_runway_changes()
            runway_news = [events.runway_changed(change) for change in changes if change.before]
            landings, now_s = self.predictor.take_landings(), self.predictor.clock_s or 0.0
            news = self._picture.take(answers, landings, now_s) + runway_news
            self._runway_changes.extendleft(runway_news)
            news.sort(key=lambda event: event["timestamp"])
            self._events.extendleft(event for event in news if event["event"] != "landed")
            self.reports += len(reports)
            self.answered += len(answers)
            self._tell_losses()
            self._heard_s = time.monotonic()
            if "simulated" in reports:  # a test target among real traffic does not make it so
                everything = reports["simulated"].sum() == len(reports)
                self._simulated = everything and (self._simulated or self.reports == len(reports))
        return (answers.write_ndjson() + "".join(f"{json.dumps(e)}\n" for e in news)).encode()

    def _tell_losses(self) -> None:
        """Say once of each reason that it costs many reports, as a wrong clock does."""
        for why, count in self.predictor.skipped.items():
            if why not in self._told and count > max(_MANY, _MANY_SHARE * self.reports):
                self._told.add(why)
                tell(f"Not answered so far: {count:,} of {self.reports:,} reports {why}.")

    def _save(self, always: bool = False) -> None:
        learned = self.predictor.flights_learned
        if self._checkpoints and (always or learned != self._saved_flights):
            self.model.save(self._checkpoints.folder)
            self._saved_s, self._saved_flights = time.monotonic(), learned

    def state(self) -> dict[str, Any]:
        """Return all that the page shows or, while it fits or compiles, only that it is `busy`."""
        if not (self._ready and self._lock.acquire(timeout=_BUSY_S)):
            return {"started": self._started, "busy": True}
        try:
            airport, now_s = self.model.airport, self._now_s()
            return {
                "started": self._started,
                "airport": {"code": airport.code, "name": airport.name},
                "radius_m": self.model.radius_m,
                "simulated": self._simulated,
                "learning": self._learning,
                "time": None if now_s is None else events.iso(now_s),
                "feed": self._feed_state(),
                "runways": self.predictor.runways_in_use(),
                "routes": self._picture.routes(now_s or 0.0),
                **self._picture.traffic(
                    now_s or 0.0, self.predictor.landing_order(), self.predictor.looping_outside()
                ),
                "events": list(self._events),
                "runway_changes": list(self._runway_changes),
            }
        finally:
            self._lock.release()

    def _now_s(self) -> float | None:
        """Return the time of the traffic, which goes on while no report comes."""
        clock_s, lull_s = self.predictor.clock_s, time.monotonic() - self._heard_s
        if clock_s is None or self.feed.ended or lull_s < _LULL_S:
            return clock_s
        return clock_s + lull_s * self.feed.speed

    def _feed_state(self) -> dict[str, Any]:
        feed, silent_s = self.feed, time.monotonic() - self._heard_s
        states = {
            "ended": feed.ended,
            "reconnecting": feed.reconnecting,
            "waiting": not self.reports,
            "quiet": silent_s > QUIET_S,
        }
        faults = {why: count for why, count in feed.tally.copy().items() if isinstance(why, Loss)}
        return {
            "name": feed.name,
            "state": next((state for state, holds in states.items() if holds), "live"),
            "silent_s": round(silent_s, 1),
            "reports": self.reports,
            "skipped": self.predictor.skipped + Counter(faults),
        }

    def flight(self, flight_id: str) -> dict[str, Any] | None:
        """Return a flight's likely ways on and why, or None if it is not in the air."""
        with self._lock:
            ways = self.predictor.ways_on(flight_id) if self._ready else None
        if ways is None:
            return None
        tables = {
            "next_routes": ways.next_routes,
            "flows": ways.flows,
            "path": self._placed(ways.path, "seconds", "radius_m"),
            "way": self._placed(
                ways.way, "seconds", pl.col("timestamp").dt.to_string("iso:strict")
            ),
            "why": ways.why,
        }
        rows = {name: table.fill_nan(None).to_dicts() for name, table in tables.items()}
        return {"id": ways.flight_id, "movement": ways.movement, "route": ways.route, **rows}

    def _placed(self, points: pl.DataFrame, *kept: str | pl.Expr) -> pl.DataFrame:
        degrees = (points[name].to_numpy() for name in ("latitude", "longitude"))
        x, y = self.model.airport.to_plane(*degrees)
        return points.select(*kept, altitude_ft="altitude").with_columns(x=x.round(), y=y.round())
