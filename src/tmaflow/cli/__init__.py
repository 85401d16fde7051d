"""The command line: arguments, progress and messages. Each command imports its work when run."""

import click

from tmaflow import __version__
from tmaflow.cli.convert import convert
from tmaflow.cli.demo import demo
from tmaflow.cli.evaluate import evaluate
from tmaflow.cli.mine import mine
from tmaflow.cli.predict import predict
from tmaflow.cli.simulate import simulate
from tmaflow.cli.watch import watch


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="tmaflow")
def main() -> None:
    """Learn how aircraft really fly around an airport, and tell where each is going."""


main.add_command(demo)
main.add_command(mine)
main.add_command(evaluate)
main.add_command(convert)
main.add_command(predict)
main.add_command(watch)
main.add_command(simulate)
