"""`tmaflow predict`."""

from collections import Counter
from pathlib import Path

import click

from tmaflow.cli.console import working
from tmaflow.cli.reading import reading_options
from tmaflow.sources.options import ReadOptions

_PIECE = 500_000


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
@reading_options
def predict(
    model: Path,
    inputs: tuple[Path, ...],
    output: Path,
    attributes: Path | None,
    learn: bool,
    method: str,
    reading: ReadOptions,
) -> None:
    """Tell, at every report, where the aircraft is going, from what was known by then."""
    with working():
        import polars as pl

        from tmaflow.errors import InputError
        from tmaflow.intent.roster import in_order
        from tmaflow.model import Model
        from tmaflow.output import check_suffix, write_table
        from tmaflow.progress import step, tell
        from tmaflow.sources import read_all
        from tmaflow.sources.attributes import apply_attributes, read_attributes

        check_suffix(output)
        loaded = Model.load(model)
        predictor = loaded.predictor(learn, method=method)
        reports = in_order(read_all(inputs, reading, Counter()))
        if attributes is not None:
            table = read_attributes(attributes, reading)
            reports = apply_attributes(reports, table, tally=Counter())
        pieces = []
        for start in range(0, max(len(reports), 1), _PIECE):
            step("Predicting", start / max(len(reports), 1))
            pieces.append(predictor.answer(reports.slice(start, _PIECE)))
        answers = pl.concat(pieces)
        if answers.is_empty():
            raise InputError(
                f"No report in {', '.join(map(str, inputs))} is within "
                f"{loaded.radius_m / 1000:.0f} km of {loaded.airport.code}, the model's airport. "
                "Give that airport's traffic, or run `tmaflow mine` for a model of this one."
            )
        write_table(answers, output)
        tell(f"Answered {len(answers):,} reports of {answers['flight_id'].n_unique():,} flights.")
        skipped = predictor.skipped
        skipped["outside the radius"] = len(reports) - len(answers) - skipped.total()
        if +skipped:
            tell(f"Not answered: {', '.join(f'{n:,} {why}' for why, n in (+skipped).items())}.")
        if learn:
            predictor.finish()
            loaded.save(model)
            tell(f"Learned {predictor.flights_learned:,} flights, and saved the model.")
