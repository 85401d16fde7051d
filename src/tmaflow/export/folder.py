"""A study as the files of an output folder. docs/reference/outputs.md describes them."""

import json
from pathlib import Path

import polars as pl

from tmaflow.analysis import Analysis
from tmaflow.errors import InputError
from tmaflow.export.keeping import replacing_model
from tmaflow.export.lines import profiles, write_lines
from tmaflow.export.record import write_record
from tmaflow.export.restoring import record_of
from tmaflow.export.tracks import write_tracks
from tmaflow.support.progress import step
from tmaflow.support.threads import parallel_map, stage
from tmaflow.support.writing import holds_result, replacing_files, write_table

_COMPARISON, _PASSES = "comparison.csv", "place_passes.csv"


def save(study: Analysis, folder: Path) -> None:
    """Write everything beside the folder's files, and then put it in their place."""
    earlier = holds_result(folder)
    outdated = (_COMPARISON, _PASSES) if earlier else ()  # unless they are written again
    with replacing_model(folder, study.model), replacing_files(folder, outdated) as draft:
        stage("Writing tables")
        parallel_map(lambda write: write(study, draft), [_write_the_rest, write_tracks])
        taken = sorted(f.name for f in draft.iterdir() if (folder / f.name).is_file())
        if taken and not earlier:
            raise InputError(
                f"{folder / taken[0]} is not from an earlier result, and would be lost. "
                "Move it, or choose another folder with -o."
            )


def _tables(study: Analysis) -> dict[str, pl.DataFrame]:
    """Return each table by the name of its file."""
    tables = {"flights": study.flights, "flows": study.measures.flows, **study.measures.tables()}
    routes = study.model.tree.routes
    tables["routes"] = routes.table(study.movements.runways).with_columns(
        pl.col(pl.List).list.eval(pl.element().cast(pl.String)).list.join(" ")
    )
    tables |= study.modes.tables()
    tables |= {"profiles": profiles(study), "decision": _decision(study)}
    asked = {_COMPARISON: study.comparison, _PASSES: study.place_passes}
    always = {f"{stem}.csv": table for stem, table in tables.items()}
    return always | {name: table for name, table in asked.items() if table is not None}


def _write_the_rest(study: Analysis, folder: Path) -> None:
    from tmaflow.views import report_page

    for name, table in _tables(study).items():
        write_table(table, folder / name)
    write_record(record_of(study), folder)
    write_lines(study, folder)
    summary = json.dumps(study.summary, indent=2, allow_nan=False, default=lambda t: t.isoformat())
    (folder / "summary.json").write_text(summary + "\n", encoding="utf-8")
    study.model.save(folder / "model")
    step("Drawing the report")
    (folder / "report.html").write_text(report_page(study), encoding="utf-8")


def _decision(study: Analysis) -> pl.DataFrame:
    graph = study.flows.decision
    flights = study.movements.table.select("flight_id", "flow", "family")[graph["flight"]]
    return flights.hstack(graph.drop("flight").with_columns(pl.col(pl.Float64).round(5)))
