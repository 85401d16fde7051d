"""What a command says last of a study, in the sentences of its report."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from tmaflow.cli.console import show_table

if TYPE_CHECKING:
    from tmaflow.study import Study

_ROWS = 12  # of a table; the report has them all


def show_study(study: "Study", output: Path) -> None:
    """End with what limits the result, what was found, and where it is."""
    from tmaflow.views import headlines

    place = f"{study.airport.code}, {study.airport.name}"
    lines = [
        f"{'Simulated traffic' if study.simulated else place}. {headlines.account(study)}",
        *headlines.cautions(study),
        headlines.headline(study),
        headlines.configurations(study),
        *(f"{each.heading}: {each.text}" for each in headlines.findings(study) if each.leads),
    ]
    click.echo("\n".join(filter(None, lines)).replace("\N{NO-BREAK SPACE}", " "))
    if not study.verdict:
        _show_families(study)
        _show_changes(study)
    click.echo(f"Report: {output / 'report.html'}")


def _show_families(study: "Study") -> None:
    from tmaflow.views.tables import group_table
    from tmaflow.views.words import counted, minutes, number, percent

    families = group_table(study, "family")
    busiest = families.filter(families["flights"].rank("ordinal", descending=True) <= _ROWS)
    rows = [
        [
            *(row["family"], number(row["flows"]), number(row["flights"])),
            *(percent(row["share"], 1), minutes(row["duration_s_median"])),
            number(row["distance_nm_median"]),
        ]
        for row in busiest.iter_rows(named=True)
    ]
    show_table(["Family", "Flows", "Flights", "Share", "Time", "NM"], rows)
    if rest := len(families) - len(rows):
        click.echo(f"The report has {counted(rest, 'smaller family', 'smaller families')} too.")


def _show_changes(study: "Study") -> None:
    from tmaflow.views.words import percent, signed

    if study.comparison is None or study.comparison.is_empty():
        return
    periods = study.comparison.row(0, named=True)
    for when in "then", "now":
        start, end = periods[f"{when}_start"], periods[f"{when}_end"]
        period = f"{start:%F %H:%M} to {end:%F %H:%M} UTC" if start else "not recorded"
        click.echo(f"{when.capitalize()}: {period}.")
    rows = [
        [
            *(row["flow"], percent(row["share_then"], 1), percent(row["share_now"], 1)),
            signed(100 * row["share_change"], 1),
            "new" if row["new"] else row["changed"] or "",
        ]
        for row in study.comparison.head(_ROWS).iter_rows(named=True)
    ]
    show_table(["Flow", "Then", "Now", "Points moved", "Beyond chance"], rows)
