"""`tmaflow convert`."""

from pathlib import Path

import click

from tmaflow.cli.console import working
from tmaflow.cli.reading import reading_options
from tmaflow.sources.options import ReadOptions


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=Path)
@click.option("-o", "--output", required=True, type=Path, metavar="FILE", help=".parquet or .csv")
@reading_options
def convert(inputs: tuple[Path, ...], output: Path, reading: ReadOptions) -> None:
    """Write the reports of any input as one table, with nothing repaired."""
    with working():
        from tmaflow.sources.converting import convert_files

        count = convert_files(inputs, output, reading)
    click.echo(f"Wrote {count:,} reports to {output}")
