"""`tmaflow backbones`."""

from pathlib import Path

import click

from tmaflow.cli.console import working


@click.command()
@click.argument("study", type=Path)
@click.option(
    "-o", "--output", required=True, type=Path, metavar="DIR", help="The folder to write."
)
@click.option(
    "--periods",
    default="7,19,23",
    show_default=True,
    metavar="HOURS",
    help="The local hours at which day, evening and night begin.",
)
def backbones(study: Path, output: Path, periods: str) -> None:
    """Write a noise model's inputs: tracks and sub-tracks, operations, and profiles.

    STUDY is a folder that `tmaflow mine` wrote.
    """
    with working():
        from tmaflow.backbones.operations import periods_of_hours
        from tmaflow.study import Study
        from tmaflow.support.progress import step
        from tmaflow.support.writing import check_folder

        periods_of_hours(periods)
        check_folder(output)
        step("Finding backbones")
        found = Study.load(study).backbones(periods)
        found.save(output)
    counts, on_track = found.operations["movements"], found.operations["track"].is_not_null()
    click.echo(f"Tracks: {found.tracks['track'].n_unique():,}. Movements: {counts.sum():,}.")
    if unplaced := counts.filter(~on_track).sum():
        click.echo(f"On no track, as no flow from their runway is like them: {unplaced:,}.")
    click.echo(f"Wrote {output}")
