"""A watch from start to end: its model, its output, its page, and the signals that stop it."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path

import polars as pl

from tmaflow.airport import find_airport
from tmaflow.errors import InputError
from tmaflow.intent.predictor import Predictor
from tmaflow.live.addresses import Address
from tmaflow.live.feeds import Feed
from tmaflow.live.logs import Write
from tmaflow.live.watcher import Checkpoints, Watcher
from tmaflow.model import Model
from tmaflow.settings import DEFAULT_RADIUS, Settings
from tmaflow.sources.inputs import tell_tally
from tmaflow.support.progress import step, tell
from tmaflow.units import parse_distance

# Ctrl-Break is how one program asks another to stop on Windows.
_STOPS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, n)]


def starting_model(
    folder: Path | None, airport: str | None, radius: str | None, create: bool
) -> Model:
    """Return the model in a folder or, given an airport and nothing there yet, an empty one."""
    radius_m = Settings(parse_distance(radius or DEFAULT_RADIUS)).radius_m
    place = None if airport is None else find_airport(airport)
    unused = folder is None or (create and not folder.is_file() and not any(folder.glob("[!.]*")))
    if place is not None and unused:
        return Model.empty(place, radius_m)
    if folder is None or unused:
        raise InputError("Give a MODEL from `tmaflow mine`, or --airport to start from nothing.")
    model = Model.load(folder)
    if (place and place.code != model.airport.code) or (radius and radius_m != model.radius_m):
        raise InputError(
            f"{folder} is a model of {model.airport.code} to {model.radius_m / 1000:g} km. "
            "Leave out --airport and --radius, or give a new folder for another model."
        )
    return model


@contextmanager
def _stopped_by_signals() -> Iterator[threading.Event]:
    """Let the batch in hand be finished. A second signal ends the process at once."""
    stop = threading.Event()

    def ask_to_stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    before = {n: signal.signal(n, ask_to_stop) for n in _STOPS}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def watch(
    model: Model,
    open_feed: Callable[[], Feed],
    open_output: Callable[[], AbstractContextManager[Write]],
    *,
    learn: bool = False,
    checkpoints: Checkpoints | None = None,
    attributes: pl.DataFrame | None = None,
    http: Address | None = None,
    own_map: Path | None = None,
    past_the_end: bool = False,
) -> None:
    """Follow a feed until it ends or a signal comes. What can be refused is, before any output."""
    with ExitStack() as stack:
        if http:
            from tmaflow.airport.basemap import read_own_map
            from tmaflow.live import server  # slow to import

            features = read_own_map(own_map, model.airport, model.radius_m)
            listener = stack.enter_context(server.listen(http))
        feed = stack.enter_context(closing(open_feed()))
        write = stack.enter_context(open_output())
        stop = stack.enter_context(_stopped_by_signals())
        watcher = Watcher(
            model,
            lambda: Predictor(model.fitted, learn, attributes),
            feed,
            write,
            learn,
            checkpoints,
        )
        if checkpoints:
            model.save(checkpoints.folder)
        if http:
            url = stack.enter_context(server.serving(watcher, listener, http.host, features))
            tell(f"The page is at {url}")
        tell(f"Watching {feed.name}. Ctrl-C stops. Not for separating aircraft.")
        step("Watching")
        try:
            watcher.run(stop, past_the_end)
        except BrokenPipeError:  # the reader has had enough, as with `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        _sum_up(watcher, checkpoints)


def _sum_up(watcher: Watcher, checkpoints: Checkpoints | None) -> None:
    tell(f"Answered {watcher.answered:,} of {watcher.reports:,} reports.")
    watcher.predictor.tell_unanswered()
    tell_tally(watcher.feed.tally.copy())
    if checkpoints:
        learned = watcher.predictor.flights_learned
        tell(f"Learned {learned:,} flights, and saved the model in {checkpoints.folder}.")
