"""Files of reports to a file of answers, in bounded memory."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import polars as pl

from tmaflow.errors import InputError
from tmaflow.intent.training import FittedModel
from tmaflow.model import Model
from tmaflow.sources.attributes import read_attributes, with_attributes
from tmaflow.sources.inputs import merged, read_each
from tmaflow.sources.options import ReadOptions
from tmaflow.sources.time_order import SortedReports
from tmaflow.support.progress import step, tell
from tmaflow.support.tables import check_table_output, write_pieces
from tmaflow.support.threads import Task, stage
from tmaflow.window import Window


def predict_files(
    folder: Path,
    inputs: Sequence[Path],
    output: Path,
    options: ReadOptions,
    attributes: Path | None,
    learn: bool,
    method: str,
    window: Window,
) -> None:
    """Write the answers of the model in `folder`, and save it again if it is to learn."""
    check_table_output(output, [*inputs, *filter(None, [attributes])])
    named = ", ".join(map(str, inputs))
    with ExitStack() as stack:
        loading, fitting = Task(Model.load, folder), list[Task[FittedModel]]()
        try:
            pieces = during(read_each(inputs, options, Counter()), window, named)
            if attributes is not None:
                pieces = with_attributes(pieces, read_attributes(attributes, options))
            ordered = stack.enter_context(
                closing(SortedReports(_while_fitting(loading, pieces, fitting)))
            )
        finally:
            model = loading.result()  # its fault is told before any of the inputs'
        for task in fitting:
            task.result()
        stage("Predicting")
        predictor = model.predictor(learn, method=method)
        answered = stack.enter_context(closing(predictor.answer_each(merged(_spans(ordered)))))
        rows, flights = 0, set[str]()

        def counted() -> Iterator[pl.DataFrame]:
            nonlocal rows
            for answers in answered:
                rows += len(answers)
                flights.update(answers["flight_id"].unique())
                yield answers
            if not rows:
                raise InputError(
                    f"No report in {named} is within "
                    f"{model.radius_m / 1000:.0f} km of {model.airport.code}, the model's airport. "
                    "Give that airport's traffic, or run `tmaflow mine` for a model of this one."
                )

        write_pieces(counted(), output)
    tell(f"Answered {rows:,} reports of {len(flights):,} flights.")
    predictor.tell_unanswered()
    if learn:
        predictor.finish()
        model.save(folder)
        tell(f"Learned {predictor.flights_learned:,} flights, and saved the model.")


def _while_fitting(
    loading: Task[Model], pieces: Iterator[pl.DataFrame], fitting: list[Task[FittedModel]]
) -> Iterator[pl.DataFrame]:
    """Yield the pieces. Once they prove readable, begin `fitting` the model, or refuse it."""
    for piece in pieces:
        if not fitting:
            fitting.append(Task(getattr, loading.result(), "fitted"))
        yield piece


def _spans(ordered: SortedReports) -> Iterator[pl.DataFrame]:
    count = len(ordered)
    for done in range(count):
        step("Predicting", done / count)
        yield ordered.take()


def during(pieces: Iterable[pl.DataFrame], window: Window, name: str) -> Iterator[pl.DataFrame]:
    """Yield the reports in a `window` of the recording of this `name`. Refuse if it has none."""
    if not window:
        yield from pieces
        return
    spans, found = [], 0
    for piece in pieces:
        spans.append(piece.select(start=pl.col("timestamp").min(), end=pl.col("timestamp").max()))
        if len(kept := piece.filter(window.holds(pl.col("timestamp")))):
            found += len(kept)
            yield kept
    if spans and not found:
        raise window.refusal(f"report in {name}", pl.concat(spans))
