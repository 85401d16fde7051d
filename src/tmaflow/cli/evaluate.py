"""`tmaflow evaluate`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tmaflow.cli.console import show_table, working
from tmaflow.cli.mine import study_options
from tmaflow.cli.reading import reading_options
from tmaflow.sources.options import ReadOptions

if TYPE_CHECKING:
    import polars as pl

_SHOWN = {
    "flow_methods": "Methods of finding flows",
    "intent_methods": "Next route, on the latest flights held out",
    "intent_position": "Position ahead",
    "intent_landing": "Landing time, by distance to go",
    "intent_summary": "The default intent model",
}


@click.command()
@study_options
@click.option("--labels", type=Path, metavar="FILE", help="Each flight's true class, for ARI.")
@click.option("--answers", type=Path, metavar="FILE", help="Another predictor's, to score.")
@reading_options
def evaluate(
    inputs: tuple[Path, ...],
    output: Path,
    labels: Path | None,
    answers: Path | None,
    scaling: str,
    reading: ReadOptions,
    **choices: Any,
) -> None:
    """Measure every method of both papers, and the defaults, on your own data."""
    with working():
        from threadpoolctl import threadpool_limits

        from tmaflow.evaluation.flows import try_methods
        from tmaflow.evaluation.intent import Trial
        from tmaflow.evaluation.questions import read_answers
        from tmaflow.sources.attributes import read_labels
        from tmaflow.study import mine
        from tmaflow.support.tables import write_table
        from tmaflow.support.threads import Task
        from tmaflow.support.writing import check_folder, replacing_files

        check_folder(output)
        truth = read_labels(labels, reading) if labels else None
        others = read_answers(answers, reading) if answers else None
        study = mine(inputs, **choices, **asdict(reading))
        trial = try_methods(study, truth, scaling)
        # Scoring fills the core that intent often leaves idle, so BLAS has none to spare.
        with threadpool_limits(1, "blas"):
            methods, forecasts = Task(trial.table), Trial.of(study.movements)
            exercise = Task(forecasts.exercise)
            tables = {"flow_methods": methods.result(), **forecasts.tables(others)}
        files = {f"{name}.csv": table for name, table in tables.items()}
        files |= {f"{name}.parquet": table for name, table in exercise.result().items()}
        with replacing_files(output) as draft:
            for name, table in files.items():
                marked = table.with_columns(simulated=True) if study.simulated else table
                write_table(marked, draft / name)
    for name, title in _SHOWN.items():
        click.echo(f"\n{title}{' (simulated traffic)' if study.simulated else ''}")
        _show(tables[name])
    click.echo(f"\nThese and {len(files) - len(_SHOWN)} more tables are in {output}")


def _show(table: "pl.DataFrame") -> None:
    def cell(value: object) -> str:
        return (
            "" if value is None else f"{round(value, 3):g}" if type(value) is float else str(value)
        )

    headings = [name.replace("_", " ") for name in table.columns]
    show_table(headings, [list(map(cell, row)) for row in table.iter_rows()])
