"""`tmaflow mine`, and the options that other commands share."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from tmaflow.cli.closing import show_study
from tmaflow.cli.console import working
from tmaflow.cli.reading import reading_options
from tmaflow.settings import (
    DEFAULT_KEEP_UP_TO,
    DEFAULT_KEEP_WITHIN,
    DEFAULT_RADIUS,
    DEFAULT_WITHIN,
    METHODS,
    REPAIRS,
    SCALINGS,
    Repair,
)
from tmaflow.sources.options import ReadOptions

_OPTIONS = [
    click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=Path),
    click.option("-o", "--output", required=True, type=Path, metavar="DIR", help="Where to write."),
    click.option("--airport", help="ICAO code, IATA code or LAT,LON.  [default: the busiest]"),
    click.option("--radius", help=f"With its unit, km or nm.  [default: {DEFAULT_RADIUS}]"),
    click.option(
        "--attributes", type=Path, metavar="FILE", help="Each flight's type and airports."
    ),
    click.option("--flows", type=int, metavar="K", help="Find this many flows.  [default: found]"),
    click.option(
        "--repair",
        type=click.Choice(REPAIRS),
        default="auto",
        show_default=True,
        help="`published` is the first paper's rule alone.",
    ),
    click.option(
        "--scaling",
        type=click.Choice(SCALINGS),
        default="feature",
        show_default=True,
        help="For the published methods. The first paper scales by column.",
    ),
    click.option(
        "--repair-lambda", default=Repair.tolerance, show_default=True, help="Repair's lambda."
    ),
    click.option("--repair-window", default=Repair.window, show_default=True, help="Repair's T."),
    click.option("--scheduler", metavar="ADDRESS", help="Read and repair on this Dask cluster."),
]


def study_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the inputs, the output folder and the options that define a study."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def window_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --from and --to, which the command receives as `start` and `end`."""
    since = "From this time or day, as in 2021-10-07T14:30+02:00. UTC if no zone is given."
    until = "Up to this time, or to the end of this day."
    command = click.option("--to", "end", metavar="TIME", help=until)(command)
    return click.option("--from", "start", metavar="TIME", help=since)(command)


def place_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --places and --within."""
    within, places = "How near to a point is a pass.", "Points, lines and areas to count passes of."
    command = click.option(
        "--within", default=DEFAULT_WITHIN, metavar="DISTANCE", show_default=True, help=within
    )(command)
    return click.option("--places", type=Path, metavar="FILE.geojson", help=places)(command)


@click.command()
@study_options
@click.option("--method", type=click.Choice(METHODS), default="auto", show_default=True)
@click.option("--cutoff", type=float, help="A published method's d_c, or DBSCAN's scan radius.")
@click.option("--model", type=Path, metavar="DIR", help="An earlier study whose flows to keep.")
@click.option("--procedures", type=Path, metavar="FILE", help="A chart of SIDs and STARs.")
@click.option(
    "--keep-within",
    default=DEFAULT_KEEP_WITHIN,
    metavar="DISTANCE",
    show_default=True,
    help="How near to its procedure a departure must stay.",
)
@click.option(
    "--keep-up-to",
    default=DEFAULT_KEEP_UP_TO,
    metavar="HEIGHT",
    show_default=True,
    help="Up to this height above the airport.",
)
@click.option("--waypoints", type=Path, metavar="FILE", help="Name flows after these points.")
@click.option("--runways", type=Path, metavar="FILE", help="Name and draw these runways.")
@click.option("--map", type=Path, metavar="FILE.geojson", help="Draw these on the maps too.")
@place_options
@window_options
@reading_options
def mine(inputs: tuple[Path, ...], output: Path, reading: ReadOptions, **choices: Any) -> None:
    """Find an airport's flows, outliers and routes, and write a report."""
    with working():
        from tmaflow.export.keeping import check_study_folder
        from tmaflow.study import mine

        check_study_folder(output)
        study = mine(inputs, eager=True, **choices, **asdict(reading))
        study.save(output)
    show_study(study, output)
