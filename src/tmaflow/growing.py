"""More traffic joined to a study."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from tmaflow.airport.runways import Runway
from tmaflow.analysis import Analysis, Searched
from tmaflow.errors import InputError
from tmaflow.findings import extended
from tmaflow.flights.finalise import Flights
from tmaflow.flights.inputs import Inputs
from tmaflow.flights.loading import uses_runways
from tmaflow.flights.waypoints import Chart
from tmaflow.intent.past import MOST_FLIGHTS
from tmaflow.model import Model
from tmaflow.procedures.matching import Keeping, match_procedures
from tmaflow.recording.joining import record
from tmaflow.reports import ATTRIBUTES
from tmaflow.sources.attributes import apply_attributes, read_attributes
from tmaflow.sources.inputs import tell_tally
from tmaflow.sources.options import ReadOptions
from tmaflow.support.progress import tell
from tmaflow.support.workers import Workers
from tmaflow.window import Window

Kind = TypeVar("Kind", bound=Analysis)


def grown(study: Kind, reports: Any, attributes: Any, asked: ReadOptions) -> Kind:
    """Return a `study` with more `reports` in it, or itself if it has them all already."""
    options, old = _reading(study.reading, asked), study.recording
    known = None if attributes is None else read_attributes(attributes, options)
    inputs = Inputs.of(reports, options, Workers())
    describe = partial(described, attributes=known, chart=study.chart, keeping=study.keeping)
    recording, fresh, notes = record(
        inputs, old.airport, study.settings, None, describe, Window(), old
    )
    tell_tally(notes)
    if recording is old:
        return study
    _check_same_traffic(study, inputs.name, fresh)
    tell_of_runways(end for end in recording.runways if end not in old.runways)
    first_part, searched = max(old.parts) + 1, study.searched
    if searched is None and study.place_passes is not None:
        searched = Searched(study.place_passes, first_part)
    findings = extended(
        study.findings, recording, first_part, study.settings, study.chart.waypoints
    )
    model, fresh_part = study.model, recording.table.filter(pl.col("part") >= first_part)
    learned = recording.only(fresh_part["flight_id"])
    learned_flights = learned.with_tracks(learned.latest(MOST_FLIGHTS))
    movements = findings.labelled(learned_flights.movements, "flow")
    labels = findings.rows.flights.select("flight_id", "flow")
    model.add(movements, findings.known, labels, learned_flights)

    def make_model(now: Analysis) -> Model:
        model.reference = now.measures.reference
        return model

    return replace(
        study,
        window=Window(),
        given_files=files_of(inputs, attributes, *study.given_files),
        recording=recording,
        findings=findings,
        make_model=make_model,
        reference=None,
        comparison=None,
        changes=None,
        additions=(*study.additions, f"{len(fresh)} flights {Window.around(fresh)}"),
        searched=searched,
        stated={},
    )


def _reading(earlier: ReadOptions, asked: ReadOptions) -> ReadOptions:
    """A night's file is read as the study's were, but for its date."""
    usual, earlier = asdict(ReadOptions()), replace(earlier, date=None)
    given = {name: value for name, value in asdict(asked).items() if value != usual[name]}
    if kept := [n for n, value in asdict(earlier).items() if value != usual[n] and n not in given]:
        tell(f"Reading as for the study's earlier files: {', '.join(kept).replace('_', ' ')}.")
    return replace(earlier, **given)


def _check_same_traffic(study: Analysis, name: str, fresh: pl.DataFrame) -> None:
    users, code = fresh.filter(uses_runways()), study.airport.code
    if users.is_empty():
        raise InputError(
            f"{name} has no new arrival or departure at {code}, the study's airport. "
            "Give that airport's traffic, or run `tmaflow mine` for a study of this one."
        )
    if users["simulated"].fill_null(False).all() != study.simulated:
        raise InputError(
            f"Of {name} and the study, one is simulated and the other real. Mine them apart."
        )


def described(
    flights: Flights, attributes: pl.DataFrame | None, chart: Chart, keeping: Keeping
) -> Flights:
    """Return `flights` with any `attributes` that the user has, and their places on a `chart`."""
    table, movements = flights.table, flights.movements
    if attributes is not None:
        table = apply_attributes(table, attributes, "start", flights.notes)
        given = table.filter(pl.col("status").is_null()).select(ATTRIBUTES)
        movements = replace(movements, table=movements.table.with_columns(given))
    if chart.procedures is not None:
        flown = match_procedures(movements, chart.procedures, keeping)
        movements = replace(movements, table=movements.table.hstack(flown))
    return replace(flights, table=table, movements=movements)


def files_of(inputs: Inputs, *others: Any) -> tuple[Path, ...]:
    """Return the files among `inputs` and `others`."""
    given = (*(source for source, _ in inputs.parts), *others)
    return tuple(Path(each).resolve() for each in given if isinstance(each, str | PathLike))


def tell_of_runways(runways: Iterable[Runway]) -> None:
    """Name those that were inferred."""
    if inferred := [runway.name for runway in runways if runway.inferred]:
        tell(f"Found runways that no chart has, and named them by course: {', '.join(inferred)}.")
