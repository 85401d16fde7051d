"""`tmaflow report`."""

from pathlib import Path

import click

from tmaflow.cli.console import working
from tmaflow.cli.mine import window_options


@click.command()
@click.argument("study", type=Path)
@click.option("-o", "--output", required=True, type=Path, metavar="FILE", help=".html")
@window_options
@click.option("--time-zone", metavar="ZONE", help="Of times without an offset.  [default: UTC]")
def report(
    study: Path, output: Path, start: str | None, end: str | None, time_zone: str | None
) -> None:
    """Write the report of any period of a study, without mining again.

    STUDY is a folder that `tmaflow mine` wrote.
    """
    with working():
        from tmaflow.study import Study
        from tmaflow.support.manifest import check_unlisted
        from tmaflow.support.tables import check_suffix
        from tmaflow.support.writing import replacing
        from tmaflow.views import report_page

        check_suffix(output, (".html",))
        check_unlisted(output)
        page = report_page(Study.load(study).period(start, end, time_zone))
        with replacing(output) as draft:
            draft.write_text(page, encoding="utf-8")
    click.echo(f"Report: {output}")
