"""What a study puts in its record, and how it is put together again from its folder."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
import shapely

from tmaflow.airport import Airport
from tmaflow.airport.geojson import Feature
from tmaflow.airport.runways import Runway
from tmaflow.analysis import Analysis
from tmaflow.export.record import TRACKS, Record, damaged, read_record
from tmaflow.export.saved_tracks import read_tracks
from tmaflow.export.tracks import excursions
from tmaflow.flights.finding import Traffic
from tmaflow.flights.loading import Intake
from tmaflow.flights.movements import Movements
from tmaflow.flights.waypoints import Chart
from tmaflow.flows.mining import restore_flows
from tmaflow.measures import Measures
from tmaflow.places.shapes import Place
from tmaflow.settings import Repair, Settings
from tmaflow.tracking.tracks import VZ, Tracks, Z
from tmaflow.window import Window

Kind = TypeVar("Kind", bound=Analysis)

_MEASURED = "measures."  # before the name of each of their tables


def record_of(study: Analysis) -> Record:
    """Return what neither the tracks nor the model's folder hold."""
    measures = study.measures
    about = {
        **{key: study.summary[key] for key in ("airport", "settings", "source", "time_zone")},
        "has_altitudes": study.has_altitudes,
        "summary": study.summary,
        "reports": study.intake.reports,
        "points": [len(tracks.time_s) for _, tracks in study.traffic],
        "runways": [asdict(runway) for runway in study.movements.runways],
        "places": [place._replace(shape=place.shape.wkb_hex) for place in study.places],
        "own_map": [(name, shape.wkb_hex) for name, shape in study.chart.own_map],
        "period": measures.period,
        "days": measures.days,
    }
    tables = {
        "flights": study.flights,
        "intake": study.intake.flights,
        "movements": study.intake.movements.table,
        "approaches": study.movements.approaches,
        "excursions": excursions(study),
        "decision": study.flows.decision,
        "comparison": study.comparison,
        "place_passes": study.place_passes,
        "waypoints": study.chart.waypoints,
        **{_MEASURED + name: value for name, value in vars(measures).items()},
    }
    return Record(about, {name: t for name, t in tables.items() if isinstance(t, pl.DataFrame)})


def restore(kind: type[Kind], folder: Path) -> Kind:
    """Return the study of an output folder, as this `kind` of analysis."""
    from tmaflow.model import Model

    about, tables = record = read_record(folder)
    summary = about["summary"]
    settings = Settings(**about["settings"] | {"repair": Repair(**about["settings"]["repair"])})
    intake = _intake(record, folder)
    labels = tables["flights"].select("flight_id", "flow", "family", "outlier_score")
    labelled = intake.movements.table.join(labels, "flight_id", "left", maintain_order="left")
    model = Model.load(folder)
    known, reference = model.flows, model.reference
    if reference is None or not set(labels["flow"].drop_nulls()) <= set(known.names):
        raise damaged(folder / "model")
    flows = restore_flows(replace(intake.movements, table=labelled), known, tables["decision"])
    own_map = tuple(Feature(name, shapely.from_wkb(s)) for name, s in about.get("own_map", ()))
    study = kind(
        source=about["source"],
        settings=settings,
        intake=intake,
        flows=flows,
        chart=Chart(tables.get("waypoints"), None, own_map),
        earlier=None,
        places=tuple(Place(n, k, shapely.from_wkb(s), m) for n, k, s, m in about["places"]),
        window=Window(**summary["window"]),
    )
    measured: dict[str, Any] = {
        n.removeprefix(_MEASURED): t for n, t in tables.items() if n.startswith(_MEASURED)
    }
    facts = {"period": about["period"], "days": about["days"], "asma_summary": summary["asma"]}
    # These are given as they were saved, in place of being worked out when first asked for.
    vars(study).update(
        {name: tables.get(name) for name in ("flights", "comparison", "place_passes")},
        measures=Measures(**measured, **facts, reference=reference),
        summary=summary,
        time_zone=about["time_zone"],
        has_altitudes=about["has_altitudes"],
        model=model,
    )
    return study


def _intake(record: Record, folder: Path) -> Intake:
    about, tables = record
    airport, usable = Airport(**about["airport"]), tables["movements"]
    (flight_ids, tracks), others = read_tracks(folder, record, airport)
    if not flight_ids.equals(usable["flight_id"]):
        raise damaged(folder / TRACKS)
    reported = tracks
    if not about["has_altitudes"]:
        tracks = tracks._replace(state=tracks.state.copy())
        tracks.state[:, Z], tracks.state[:, VZ] = airport.elevation_m, 0
    movements = Movements(
        *(airport, about["settings"]["radius_m"], usable, tracks, reported),
        runways=tuple(Runway(**runway) for runway in about["runways"]),
        # What was measured outside the circle is in the record, and the points are not kept.
        profiles=Tracks(np.zeros_like(tracks.offsets), tracks.time_s[:0], tracks.state[:0]),
        approaches=tables["approaches"],
    )
    counts = Counter(about["reports"]), Counter(about["summary"]["reading"])
    return Intake(tables["intake"], movements, *counts, Traffic(*others))
