"""`tmaflow watch`, and the same on simulated traffic for `tmaflow demo --live`."""

from collections import Counter
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tmaflow.cli.console import working
from tmaflow.cli.mine import window_options
from tmaflow.cli.reading import reading_options
from tmaflow.errors import InputError
from tmaflow.settings import DEFAULT_RADIUS
from tmaflow.sources.options import ReadOptions

if TYPE_CHECKING:
    from tmaflow.live.feeds import Feed
    from tmaflow.window import Window

_LOCAL = "127.0.0.1"
_DEFAULT_MODEL = Path("tmaflow-model")
_DEMO_SPEED = 10.0


@click.command()
@click.argument("model", type=Path, required=False)
@click.option(
    "--udp", metavar="[ADDRESS:]PORT", help="CAT062, to this machine or a multicast group."
)
@click.option(
    "--allow-from",
    metavar="ADDRESS[/BITS]",
    multiple=True,
    help="Take UDP from here too, beside private and local senders. Repeatable.",
)
@click.option("--sbs", metavar="HOST:PORT", help="SBS-1 from a receiver, usually on port 30003.")
@click.option("--replay", type=Path, metavar="FILE", help="Any file or folder that mine reads.")
@click.option(
    "--speed", type=float, metavar="N", help="Times real time; 0 is flat out.  [default: 1]"
)
@click.option("--interface", metavar="ADDRESS", help="This machine's, on the multicast's network.")
@click.option("--airport", help="Start from nothing here: ICAO code, IATA code or LAT,LON.")
@click.option("--radius", help=f"With --airport, in km or nm.  [default: {DEFAULT_RADIUS}]")
@click.option("--attributes", type=Path, metavar="FILE", help="Call signs, types and destinations.")
@click.option("--learn", is_flag=True, help=f"Learn, and save to MODEL or else {_DEFAULT_MODEL}.")
@click.option(
    "--checkpoint",
    type=click.FloatRange(min=0),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="The least time from one save to the next.",
)
@click.option("--http", metavar="[ADDRESS:]PORT", help=f"Serve the live page, on {_LOCAL}.")
@click.option("--map", "own_map", type=Path, metavar="FILE.geojson", help="Draw these on the page.")
@click.option("-o", "--output", type=Path, metavar="FILE.jsonl", help="[default: standard output]")
@window_options
@reading_options
def watch(
    model: Path | None,
    udp: str | None,
    allow_from: tuple[str, ...],
    sbs: str | None,
    replay: Path | None,
    speed: float | None,
    interface: str | None,
    airport: str | None,
    radius: str | None,
    attributes: Path | None,
    learn: bool,
    checkpoint: float,
    http: str | None,
    own_map: Path | None,
    output: Path | None,
    start: str | None,
    end: str | None,
    reading: ReadOptions,
) -> None:
    """Follow live traffic: a line of JSON for each report and event, and a page to look at.

    For analysis and research. It is not for separating aircraft.
    """
    with working(animated=output is not None), ExitStack() as stack:
        _check_choices(udp, sbs, replay, speed, interface, output)
        if allow_from and udp is None:
            raise InputError("--allow-from goes with --udp.")
        if (start or end) and replay is None:
            raise InputError("--from and --to go with --replay. A live feed is taken as it comes.")
        if own_map and http is None:
            raise InputError("--map goes with --http.")
        from tmaflow.export.keeping import learning_into
        from tmaflow.live import session
        from tmaflow.live.addresses import Address
        from tmaflow.live.logs import lines_to
        from tmaflow.live.watcher import Checkpoints
        from tmaflow.sources.attributes import read_attributes
        from tmaflow.window import Window

        window = Window.of(start, end, reading.time_zone)
        speed = 1.0 if speed is None else speed
        folder = (model or _DEFAULT_MODEL) if learn else model
        if learn and folder:
            stack.enter_context(learning_into(folder))
        session.watch(
            session.starting_model(folder, airport, radius, create=learn),
            partial(_open_feed, udp, sbs, replay, speed, interface, allow_from, reading, window),
            partial(lines_to, output, append=replay is None),
            learn=learn or folder is None,
            checkpoints=Checkpoints(folder, checkpoint) if learn and folder else None,
            attributes=None if attributes is None else read_attributes(attributes, reading),
            http=None if http is None else Address.parse(http, "--http", _LOCAL),
            own_map=own_map,
            past_the_end=http is not None and speed > 0,
        )


def _check_choices(
    udp: str | None,
    sbs: str | None,
    replay: Path | None,
    speed: float | None,
    interface: str | None,
    output: Path | None,
) -> None:
    if sum(feed is not None for feed in (udp, sbs, replay)) != 1:
        raise InputError("Give one feed: --udp [ADDRESS:]PORT, --sbs HOST:PORT or --replay FILE.")
    if speed is not None and (replay is None or not speed >= 0):
        raise InputError("--speed goes with --replay, and takes 0 or more.")
    if interface is not None and udp is None:
        raise InputError("--interface goes with --udp GROUP:PORT.")
    if output is not None and output.suffix.lower() not in (".jsonl", ".ndjson"):
        raise InputError(f"{output}: end the output's name in .jsonl.")
    if output is not None and replay is not None and output.resolve() == replay.resolve():
        raise InputError(f"{output} is the file to replay. Choose another place with -o.")


def _open_feed(
    udp: str | None,
    sbs: str | None,
    replay: Path | None,
    speed: float,
    interface: str | None,
    allow_from: tuple[str, ...],
    reading: ReadOptions,
    window: "Window",
) -> "Feed":
    from tmaflow.export.answers import during
    from tmaflow.live.addresses import Address
    from tmaflow.live.feeds import SbsFeed, UdpFeed
    from tmaflow.live.replay import Replay
    from tmaflow.sources.inputs import read_each

    if udp is not None:
        return UdpFeed(Address.parse(udp, "--udp", "0.0.0.0"), reading, interface, allow_from)
    if sbs is not None:
        return SbsFeed(Address.parse(sbs, "--sbs"), reading)
    pieces = during(read_each(replay, reading, Counter()), window, str(replay))
    return Replay(f"a replay of {replay}", pieces, speed)


def watch_simulation(model: Path, http: str) -> None:
    """Serve the page on a simulated day that the demo's model has not seen, until Ctrl-C."""
    with working():
        import polars as pl

        from tmaflow.live import session
        from tmaflow.live.addresses import Address
        from tmaflow.live.replay import Replay
        from tmaflow.model import Model
        from tmaflow.simulation import Scenario, simulate
        from tmaflow.simulation.scenario import DAY_S, START_S

        def next_morning() -> Replay:
            reports = simulate(2 * Scenario.flights, days=2).reports
            reports = reports.filter(pl.col("timestamp").dt.epoch("s") >= START_S + DAY_S * 4 / 3)
            return Replay(f"simulated traffic at {_DEMO_SPEED:g}×", [reports], _DEMO_SPEED)

        session.watch(
            Model.load(model),
            next_morning,
            lambda: nullcontext(lambda _: None),
            http=Address.parse(http, "--http", _LOCAL),
            past_the_end=True,
        )
