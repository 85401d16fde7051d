"""The options of every command that reads reports."""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from tmaflow.errors import InputError
from tmaflow.sources.options import PROJECTIONS, ReadOptions


def _pairs(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if wrong := [text for text in given if "=" not in text]:
        raise click.BadParameter(f"give it as {option.metavar}, not {wrong[0]!r}.")
    pairs: dict[str, str] = {}
    for name, value in (map(str.strip, text.split("=", 1)) for text in given):
        if pairs.setdefault(name.lower(), value) != value:
            raise click.BadParameter(f"{name} is given more than once. Give one.")
    return pairs


def _position(_: click.Context, __: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        latitude, longitude = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter(f"give it as LAT,LON in degrees, not {text!r}.") from None
    return latitude, longitude


_OPTIONS = [
    click.option(
        "--date", metavar="YYYY-MM-DD", help="The first day, where input has only times of day."
    ),
    click.option(
        "--time-zone", metavar="ZONE", help="The zone of times without an offset.  [default: UTC]"
    ),
    click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 01/02/2024."),
    click.option(
        "--column",
        "columns",
        metavar="NAME=YOURS",
        multiple=True,
        callback=_pairs,
        help="Name a column, as in latitude=Breite. Repeatable.",
    ),
    click.option(
        "--unit",
        "units",
        metavar="NAME=UNIT",
        multiple=True,
        callback=_pairs,
        help="Give a column's unit, as in altitude=m or groundspeed=km/h. Repeatable.",
    ),
    click.option(
        "--xy-origin",
        metavar="LAT,LON",
        callback=_position,
        help="The origin of CAT062 positions that are only x and y.",
    ),
    click.option(
        "--xy-projection",
        type=click.Choice(list(PROJECTIONS)),
        metavar="NAME",
        default=ReadOptions.xy_projection,
        show_default=True,
        help=f"Their projection: {', '.join(PROJECTIONS)}.",
    ),
    click.option(
        "--port",
        "ports",
        type=click.IntRange(1, 65535),
        metavar="PORT",
        multiple=True,
        help="Read only this UDP destination port of a capture. Repeatable.",
    ),
]


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, which receives them together as `reading: ReadOptions`."""

    @functools.wraps(command)
    def with_reading(**arguments: Any) -> None:
        given = {f.name: arguments.pop(f.name) for f in fields(ReadOptions) if f.name in arguments}
        try:
            reading = ReadOptions(**given)
        except InputError as error:
            raise click.UsageError(str(error)) from None
        command(reading=reading, **arguments)

    for option in reversed(_OPTIONS):
        option(with_reading)
    return with_reading
