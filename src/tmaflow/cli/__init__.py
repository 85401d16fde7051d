"""The command line: arguments, progress and messages. Each command imports its work when run."""

import gc
import io
import os
import sys

import click

from tmaflow import __version__
from tmaflow.cli.add import add
from tmaflow.cli.backbones import backbones
from tmaflow.cli.console import Commands
from tmaflow.cli.convert import convert
from tmaflow.cli.demo import demo
from tmaflow.cli.evaluate import evaluate
from tmaflow.cli.mine import mine
from tmaflow.cli.passes import passes
from tmaflow.cli.predict import predict
from tmaflow.cli.report import report
from tmaflow.cli.simulate import simulate
from tmaflow.cli.watch import watch
from tmaflow.support.memory import reuse_memory


@click.group(
    cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="tmaflow")
def main() -> None:
    """Learn how aircraft really fly around an airport, and tell where each is going."""


main.add_command(demo)
main.add_command(mine)
main.add_command(add)
main.add_command(report)
main.add_command(passes)
main.add_command(backbones)
main.add_command(evaluate)
main.add_command(convert)
main.add_command(predict)
main.add_command(watch)
main.add_command(simulate)


def run() -> None:
    """Run `main` as a process of its own, with settings that a library should not impose."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # more are never used, and spin at first
    reuse_memory()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows writes to pipes and files in cp1252
            stream.reconfigure(errors="replace")
    gc.set_threshold(50_000)  # Numba and Polars load many objects, none of them garbage
    try:
        main()
    finally:
        gc.freeze()
