"""A study as the files of an output folder. docs/reference/outputs.md describes them."""

import json
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import polars as pl

from tmaflow.analysis import Analysis
from tmaflow.export.keeping import check_replaceable, outdated_files
from tmaflow.export.lines import profiles, write_lines
from tmaflow.export.record import RECORD, write_record
from tmaflow.export.restoring import record_of
from tmaflow.export.saved_tracks import SavedPart
from tmaflow.export.tracks import WrittenPart, write_tracks
from tmaflow.support.locking import MODEL_FOLDER, sole_writer
from tmaflow.support.manifest import MANIFEST, Manifest, digest
from tmaflow.support.progress import step
from tmaflow.support.tables import write_table
from tmaflow.support.threads import Task, stage
from tmaflow.support.writing import drafted, drafting, put_in_place


def save(study: Analysis, folder: Path) -> None:
    """Write a study into a `folder`, in place of any that is there and has nothing more."""
    with sole_writer(folder / MODEL_FOLDER):
        save_while_held(study, folder)


def save_while_held(study: Analysis, folder: Path) -> None:
    """Write everything beside the folder's files, and then put it in their place."""
    check_replaceable(folder, study)
    with drafting(folder) as drafts:
        stage("Writing tables")
        parts = _write_all(study, drafts, folder)
        facts = {RECORD: None} | {n: d for part in parts.values() for n, d in part.files.items()}
        digests = {name: known or digest(drafts / name) for name, known in facts.items()}
        listed = Manifest(dict.fromkeys(drafted(drafts)) | digests, list(study.additions))
        listed.write(drafts)
        put_in_place(drafts, outdated_files(folder, [*listed.files, MANIFEST], study.given_files))
    for number, written in parts.items():
        if isinstance(part := study.recording.parts[number], SavedPart):
            files = {folder.absolute() / name: listed.files[name] for name in written.files}
            study.recording.parts[number] = replace(part, files=files, labels=written.labels)


def _write_all(study: Analysis, drafts: Path, folder: Path) -> dict[int, WrittenPart]:
    """Write tracks, tables and the report side by side."""
    with ExitStack() as stack:
        stack.callback((tracks := Task(write_tracks, study, drafts, folder)).abandon)
        study.summary  # noqa: B018  the tables and the report both need what this is made of
        stack.callback((tables := Task(_write_results, study, drafts)).abandon)
        from tmaflow.views import report_page

        step("Drawing the report")
        (drafts / "report.html").write_text(report_page(study), encoding="utf-8")
        write_record(record_of(study, tracks.result()), drafts)
        tables.result()
    return tracks.result()


def _tables(study: Analysis) -> dict[str, pl.DataFrame]:
    """Return each table by the name of its file."""
    tables = {"flights": study.flights, "flows": study.measures.flows, **study.measures.tables()}
    routes = study.model.tree.routes
    tables["routes"] = routes.table().with_columns(
        pl.col(pl.List).list.eval(pl.element().cast(pl.String)).list.join(" ")
    )
    tables |= study.modes.tables() | study.procedures
    tables |= {"profiles": profiles(study), "decision": _decision(study)}
    asked = {
        "comparison.csv": study.comparison,
        "changes.csv": study.changes,
        "place_passes.csv": study.place_passes,
        "place_summary.csv": study.place_summary,
    }
    always = {f"{stem}.csv": table for stem, table in tables.items()}
    return always | {name: table for name, table in asked.items() if table is not None}


def _write_results(study: Analysis, folder: Path) -> None:
    for name, table in _tables(study).items():
        write_table(table, folder / name)
    write_lines(study, folder)
    summary = json.dumps(study.summary, indent=2, allow_nan=False, default=lambda t: t.isoformat())
    (folder / "summary.json").write_text(summary + "\n", encoding="utf-8")
    study.model.save(folder / MODEL_FOLDER)


def _decision(study: Analysis) -> pl.DataFrame:
    graph = study.findings.decision.with_columns(pl.col(pl.Float64).round(5))
    flights = study.flights.select("flight_id", "flow", "family")
    return flights.join(graph, "flight_id", maintain_order="right")
