"""`tmaflow predict`."""

from contextlib import ExitStack
from pathlib import Path

import click

from tmaflow.cli.console import working
from tmaflow.cli.mine import window_options
from tmaflow.cli.reading import reading_options
from tmaflow.sources.options import ReadOptions


@click.command()
@click.argument("model", type=Path)
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=Path)
@click.option("-o", "--output", required=True, type=Path, metavar="FILE", help=".parquet or .csv")
@click.option("--attributes", type=Path, metavar="FILE", help="Call signs, types and destinations.")
@click.option("--learn", is_flag=True, help="Learn each flight once answered, and save the model.")
@click.option(
    "--method",
    type=click.Choice(["auto", "dynamic", "static", "both"]),
    default="auto",
    show_default=True,
    help="How to infer the next route. All but auto are as published.",
)
@window_options
@reading_options
def predict(
    model: Path,
    inputs: tuple[Path, ...],
    output: Path,
    attributes: Path | None,
    learn: bool,
    method: str,
    start: str | None,
    end: str | None,
    reading: ReadOptions,
) -> None:
    """Tell, at every report, where the aircraft is going, from what was known by then."""
    with working(), ExitStack() as stack:
        from tmaflow.export.answers import predict_files
        from tmaflow.export.keeping import learning_into
        from tmaflow.sources.folders import check_output
        from tmaflow.window import Window

        window = Window.of(start, end, reading.time_zone)
        check_output(output, inputs)
        if learn:
            stack.enter_context(learning_into(model))
        predict_files(model, inputs, output, reading, attributes, learn, method, window)
