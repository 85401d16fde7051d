"""Progress on standard error, and bad input as one message with status 2."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from tmaflow.errors import InputError
from tmaflow.support.progress import log

if TYPE_CHECKING:
    from rich.progress import Progress


class _Refusal(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    """Refuses an option that is given twice, of which click would silently take the last."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            inner = click.Context(command, ctx, name, resilient_parsing=True)
            given = command.make_parser(inner).parse_args(list(rest))[2]
            for option in given:
                takes_one = isinstance(option, click.Option) and not option.is_flag
                if takes_one and not option.multiple and given.count(option) > 1:
                    raise _Refusal(
                        f"{option.opts[-1]} is given more than once, and takes one value. "
                        f"Run {name} once for each."
                    )
        return name, command, rest


class _Display(logging.Handler):
    """Shows the step in hand as a bar on a terminal, and as one line for each step elsewhere."""

    def __init__(self, bar: "Progress") -> None:
        super().__init__()
        self.bar = bar
        self.task = bar.add_task("Starting", total=None)
        self.doing = ""
        self.told: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if not hasattr(record, "step"):
            if message not in self.told:  # an input may be read twice
                self.told.add(message)
                self.bar.console.out(message, highlight=False)
            return
        done = getattr(record, "done", None)
        if message != self.doing:
            self.doing = message
            self.bar.remove_task(self.task)
            self.task = self.bar.add_task(message, total=None)
            if self.bar.disable:
                self.bar.console.out(f"{message}...", highlight=False)
        if done is not None:
            self.bar.update(self.task, total=1, completed=done)


@contextmanager
def working(animated: bool = True) -> Iterator[None]:
    """Wrap the body of a command. One that writes to the terminal itself is not `animated`."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    class Messages(Console):
        def on_broken_pipe(self) -> None:
            """Go on unheard, as after `2>&1 | head`. Rich would exit, and the work be lost."""
            self.quiet = True
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())

    console = Messages(stderr=True)
    label = TextColumn("{task.description}", markup=False)
    bar = Progress(
        *(SpinnerColumn(), label, BarColumn(), TimeElapsedColumn()),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (animated and console.is_terminal),
    )
    display = _Display(bar)
    log.addHandler(display)
    log.setLevel(logging.DEBUG)
    try:
        with bar:
            yield
    except InputError as error:
        raise _Refusal(str(error)) from None
    except MemoryError:
        raise _Refusal(
            "There is not enough memory for this input. Give fewer files or a smaller --radius."
        ) from None
    finally:
        log.removeHandler(display)


def show_table(headings: list[str], rows: list[list[str]]) -> None:
    """Print a table on standard output, its first column to the left and the rest to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (
        Column(h, justify="right" if k else "left", overflow="fold") for k, h in enumerate(headings)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))  # as Text, so that a user's brackets are not markup
    Console(width=None if sys.stdout.isatty() else 160).print(table)
