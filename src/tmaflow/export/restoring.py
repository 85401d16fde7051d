"""What a study puts in its record, and how it is put together again from its folder."""

from collections import Counter
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
import shapely

from tmaflow.airport import Airport
from tmaflow.airport.geojson import Feature
from tmaflow.airport.runways import Runway
from tmaflow.analysis import Analysis, Searched
from tmaflow.export import format_1
from tmaflow.export.record import Record, damaged, read_record
from tmaflow.export.saved_tracks import saved_parts
from tmaflow.export.tracks import WrittenPart
from tmaflow.findings import Findings, Tally
from tmaflow.flights.points import Points
from tmaflow.flights.waypoints import Chart
from tmaflow.flows.baseline import KnownFlows
from tmaflow.measures import Rows
from tmaflow.measures.asma import Reference
from tmaflow.model import Model
from tmaflow.places.shapes import Place
from tmaflow.procedures.matching import Keeping
from tmaflow.recording.parts import NewPart, Part, PartTracks
from tmaflow.recording.recording import Recording
from tmaflow.recording.seams import Coverage
from tmaflow.settings import Repair, Settings
from tmaflow.sources.options import ReadOptions
from tmaflow.support.locking import MODEL_FOLDER
from tmaflow.support.manifest import TRACKS
from tmaflow.window import Window

Kind = TypeVar("Kind", bound=Analysis)

_ROWS = "rows."  # before the name of each of their tables


def record_of(study: Analysis, parts: dict[int, WrittenPart]) -> Record:
    """Return what neither the tracks nor the model's folder hold."""
    recording, findings, coverage = study.recording, study.findings, study.recording.coverage
    about = {
        **{key: study.summary[key] for key in ("airport", "settings", "source", "time_zone")},
        "has_altitudes": study.has_altitudes,
        "summary": study.summary,
        "reading": asdict(replace(study.reading, date=None)),
        "reports": recording.reports,
        "runways": [asdict(runway) for runway in recording.runways],
        "places": [place._replace(shape=place.shape.wkb_hex) for place in study.places],
        "own_map": [(name, shape.wkb_hex) for name, shape in study.chart.own_map],
        "keeping": asdict(study.keeping),
        "movement_columns": recording.usable.columns,
        "parts": [(number, part.labels) for number, part in parts.items()],
        "spans": coverage.spans.tolist(),
        "open_ends_s": coverage.open_ends_s.tolist(),
        "discovered": findings.discovered,
        "additions": study.additions,
        "fixed_reference": study.reference is not None,
    }
    tables = {
        "flights": study.flights,
        "intake": recording.table,
        "events": recording.events,
        "excursions": pl.concat(part.outside.with_columns(part=k) for k, part in parts.items()),
        "open_plots": coverage.plots and coverage.plots.rows,
        "open_labels": coverage.plots and coverage.plots.labels,
        "decision": findings.decision,
        "comparison": study.comparison,
        "changes": study.changes,
        "place_passes": study.place_passes,
        "procedures": study.chart.procedures,
        "waypoints": study.chart.waypoints,
        **{_ROWS + name: table for name, table in findings.rows._asdict().items()},
    }
    return Record(about, {name: t for name, t in tables.items() if t is not None})


def restore(kind: type[Kind], folder: Path, most_in_memory: int) -> Kind:
    """Return the study of an output folder, as this `kind` of analysis.

    One of up to `most_in_memory` movements is read whole. A larger one goes on reading its folder.
    """
    about, tables = record = read_record(folder)
    summary, load_model = about["summary"], cache(lambda: Model.load(folder))
    known, reference = KnownFlows.load(folder / MODEL_FOLDER), Reference.load(folder)
    if reference is None or not set(tables["flights"]["flow"].drop_nulls()) <= set(known.names):
        raise damaged(folder / MODEL_FOLDER)
    is_format_1 = "parts" not in about
    recording = _recording(folder, format_1.as_format_2(record) if is_format_1 else record)
    if len(recording.usable) <= most_in_memory:
        recording = _in_memory(recording, load_model(), folder)
    if is_format_1:
        recording = format_1.with_holds(recording)
        findings = format_1.findings(record, recording, known)
    else:
        rows = Rows(*(tables[_ROWS + name] for name in Rows._fields))
        findings = Findings(known, rows, tables["decision"], Tally(*about["discovered"]))
    own_map = tuple(Feature(name, shapely.from_wkb(s)) for name, s in about.get("own_map", ()))
    passes = tables.get("place_passes")
    return kind(
        source=about["source"],
        settings=Settings(**about["settings"] | {"repair": Repair(**about["settings"]["repair"])}),
        reading=ReadOptions(**_with_tuples(about.get("reading", {}))),
        window=Window(**summary["window"]),
        chart=Chart(tables.get("waypoints"), None, own_map, tables.get("procedures")),
        keeping=Keeping(**about.get("keeping", {})),
        places=tuple(Place(n, k, shapely.from_wkb(s), m) for n, k, s, m in about["places"]),
        given_files=(),
        recording=recording,
        findings=findings,
        make_model=lambda _: load_model(),
        reference=reference if about.get("fixed_reference", True) else None,
        comparison=tables.get("comparison"),
        changes=tables.get("changes"),
        additions=tuple(about.get("additions", ())),
        most_in_memory=most_in_memory,
        searched=None if passes is None else Searched(passes, max(recording.parts) + 1),
        stated={key: summary[key] for key in ("version", "quality")},
    )


def _with_tuples(options: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(each) if type(each) is list else each for name, each in options.items()}


def _recording(folder: Path, record: Record) -> Recording:
    about, tables = record
    plots = tables.get("open_plots")
    coverage = Coverage(
        np.reshape(about["spans"], (-1, 2)),
        np.array(about["open_ends_s"], float),
        None if plots is None else Points(plots, tables["open_labels"], Counter()),
    )
    return Recording(
        Airport(**about["airport"]),
        about["settings"]["radius_m"],
        tuple(Runway(**runway) for runway in about["runways"]),
        about["has_altitudes"],
        tables["intake"],
        tables[_ROWS + "flights"].select(about["movement_columns"]),
        tables["events"],
        dict[int, Part](saved_parts(folder, record)),
        coverage,
        Counter(about["reports"]),
        Counter(about["summary"]["reading"]),
    )


def _in_memory(recording: Recording, model: Model, folder: Path) -> Recording:
    """Return a recording of one part, with the tracker's states as far as the model has them."""
    tracks = PartTracks.of(recording.with_tracks())
    if tracks.usable.tracks.flight_count != len(recording.usable):
        raise damaged(folder / TRACKS)
    tracks = tracks._replace(states=model.past.states_of(tracks.usable.flight_id))
    table = recording.table.with_columns(part=0)
    return replace(recording, table=table, parts={0: NewPart(lambda: tracks)})
