"""`tmaflow mine`, and the options and closing table that `demo` and `evaluate` share."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tmaflow.cli.console import show_table, working
from tmaflow.cli.reading import reading_options
from tmaflow.settings import DEFAULT_RADIUS, DEFAULT_WITHIN, METHODS, REPAIRS, SCALINGS, Repair
from tmaflow.sources.options import ReadOptions

if TYPE_CHECKING:
    from tmaflow.study import Study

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


def show_study(study: "Study", output: Path) -> None:
    """End with what was found and where it is."""
    counts = study.summary["flights"]
    place = (
        "Simulated traffic" if study.simulated else f"{study.airport.code}, {study.airport.name}"
    )
    click.echo(
        f"{place}. Flows: {len(study.flows.names)}. Flights: {counts['total']:,} "
        f"(in a flow {counts['in_flow']:,}, outliers {counts['outlier']:,}, "
        f"rejected {counts['rejected']:,}, other {counts['other']:,})."
    )
    click.echo(f"Report: {output / 'report.html'}")
    if study.flows.names and (unjudged := int((~study.flows.judged).sum())):
        click.echo(f"{unjudged:,} of the outliers may be ordinary: the study is too small to tell.")
    if study.flows.coverage_note:
        click.echo(study.flows.coverage_note)
    if study.verdict:
        click.echo(study.verdict)
        return
    if commonest := study.modes.commonest():
        click.echo(f"Runways, by share of the time: {commonest}.")
    changes = [] if study.comparison is None else study.comparison.to_dicts()
    moved = {change["flow"]: change for change in changes}
    rows = []
    for flow in study.measures.flows.iter_rows(named=True):
        minutes, miles = flow["duration_s_median"] / 60, flow["distance_nm_median"]
        row = [
            flow["flow"],
            f"{flow['flights']:,}",
            f"{flow['share']:.1%}",
            f"{minutes:.1f}",
            f"{miles:.0f}",
        ]
        if change := moved.get(flow["flow"]):
            row.append("new" if change["new"] else f"{100 * change['share_change']:+.1f}")
        rows.append(row)
    headings = ["Flow", "Flights", "Share", "Minutes", "NM"] + ["Points moved"] * bool(moved)
    show_table(headings, rows)
    if changes:
        _show_changes(changes)


def _show_changes(changes: list[dict[str, Any]]) -> None:
    """Name both periods, and say what changed between them by more than chance."""
    ends = {when: [changes[0][f"{when}_{e}"] for e in ("start", "end")] for when in ("then", "now")}
    for when, (start, end) in ends.items():
        period = f"{start:%F %H:%M} to {end:%F %H:%M} UTC" if start else "not recorded"
        click.echo(f"{when.capitalize()}: {period}.")
    said = [f"{change['flow']}: {change['changed']}." for change in changes if change["changed"]]
    click.echo("\n".join(said) or "No flow changed by more than chance.")
