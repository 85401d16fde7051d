"""`tmaflow add`."""

from pathlib import Path

import click

from tmaflow.cli.console import working
from tmaflow.cli.reading import reading_options
from tmaflow.sources.options import ReadOptions

_DRAWN = 5000  # movements whose tracks are read again, for the maps and the flows' shapes


@click.command()
@click.argument("study", type=Path)
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=Path)
@click.option("--attributes", type=Path, metavar="FILE", help="Each flight's type and airports.")
@reading_options
def add(
    study: Path, inputs: tuple[Path, ...], attributes: Path | None, reading: ReadOptions
) -> None:
    """Add more days to a study, and say what was new in them.

    STUDY is a folder that `tmaflow mine` wrote.
    """
    with working():
        from tmaflow.export.folder import save_while_held
        from tmaflow.export.restoring import restore
        from tmaflow.growing import grown
        from tmaflow.study import Study
        from tmaflow.support.locking import MODEL_FOLDER, sole_writer
        from tmaflow.views.news import news

        with sole_writer(study / MODEL_FOLDER):
            before = restore(Study, study, _DRAWN)
            after = grown(before, inputs, attributes, reading)
            if after is not before:
                save_while_held(after, study)
    if after is before:
        click.echo(f"{study} has all this traffic already, and is left as it was.")
        return
    click.echo("\n".join(news(before, after)))
    click.echo(f"Report: {study / 'report.html'}")
