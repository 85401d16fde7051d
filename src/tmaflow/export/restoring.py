"""What a study puts in its record, and how it is put together again from its folder."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
import shapely

from tmaflow.airport import Airport
from tmaflow.airport.geojson import Feature
from tmaflow.airport.runways import Runway
from tmaflow.analysis import Analysis
from tmaflow.export.record import TRACKS, Record, damaged, read_record
from tmaflow.export.saved_tracks import read_tracks
from tmaflow.export.tracks import excursions
from tmaflow.flights.finalise import Flights
from tmaflow.flights.holds import find_holds
from tmaflow.flights.movements import Movements
from tmaflow.flights.screen import CAUSE
from tmaflow.flights.waypoints import Chart
from tmaflow.flows.mining import restore_flows
from tmaflow.flows.modes import find_modes
from tmaflow.measures import Measures
from tmaflow.model import Model
from tmaflow.places.shapes import Place
from tmaflow.reports import to_epoch
from tmaflow.settings import Repair, Settings
from tmaflow.tracks import VZ, Tracks, Z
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
        "reports": study.recorded.reports,
        "points": [len(tracks.time_s) for _, tracks in study.traffic],
        "runways": [asdict(runway) for runway in study.movements.runways],
        "places": [place._replace(shape=place.shape.wkb_hex) for place in study.places],
        "own_map": [(name, shape.wkb_hex) for name, shape in study.chart.own_map],
        "period": measures.period,
        "days": measures.days,
    }
    tables = {
        "flights": study.flights,
        "intake": study.recorded.table,
        "movements": study.recorded.movements.table,
        "events": study.movements.events,
        "excursions": excursions(study),
        "decision": study.flows.decision,
        "comparison": study.comparison,
        "waypoints": study.chart.waypoints,
        **{_MEASURED + name: value for name, value in vars(measures).items()},
    }
    return Record(about, {name: t for name, t in tables.items() if isinstance(t, pl.DataFrame)})


def restore(kind: type[Kind], folder: Path) -> Kind:
    """Return the study of an output folder, as this `kind` of analysis."""
    about, tables = record = read_record(folder)
    summary, model = about["summary"], Model.load(folder)
    recorded = _recorded(record, folder, model)
    labels = tables["flights"].select("flight_id", "flow", "family", "outlier_score")
    labelled = recorded.movements.table.join(labels, "flight_id", "left", maintain_order="left")
    if model.reference is None or not set(labels["flow"].drop_nulls()) <= set(model.flows.names):
        raise damaged(folder / "model")
    movements = replace(recorded.movements, table=labelled)
    own_map = tuple(Feature(name, shapely.from_wkb(s)) for name, s in about.get("own_map", ()))
    measured: dict[str, Any] = {
        n.removeprefix(_MEASURED): t for n, t in tables.items() if n.startswith(_MEASURED)
    }
    measured |= {"period": about["period"], "days": about["days"], "asma_summary": summary["asma"]}
    return kind(
        source=about["source"],
        settings=Settings(**about["settings"] | {"repair": Repair(**about["settings"]["repair"])}),
        window=Window(**summary["window"]),
        chart=Chart(tables.get("waypoints"), None, own_map),
        places=tuple(Place(n, k, shapely.from_wkb(s), m) for n, k, s, m in about["places"]),
        recorded=recorded,
        flows=restore_flows(movements, model.flows, tables["decision"]),
        modes=find_modes(movements),
        measures=Measures(**measured, reference=model.reference),
        comparison=tables.get("comparison"),
        make_model=lambda: model,
        saved_summary=summary,
    )


def _recorded(record: Record, folder: Path, model: Model) -> Flights:
    about, tables = record
    airport, radius_m = Airport(**about["airport"]), about["settings"]["radius_m"]
    (flight_ids, tracks), others = read_tracks(folder, record, airport)
    if not flight_ids.equals(tables["movements"]["flight_id"]):
        raise damaged(folder / TRACKS)
    if "approaches" in tables:
        tables = tables | _from_format_1(tables, tracks, airport)
    if not about["has_altitudes"]:
        tracks.state[:, Z], tracks.state[:, VZ] = airport.elevation_m, 0
    runways = tuple(Runway(**runway) for runway in about["runways"])
    table, states = tables["movements"], model.past.states_of(flight_ids)
    rest = tables["events"], about["has_altitudes"]
    movements = Movements(airport, radius_m, runways, table, tracks, None, states, *rest)
    counts = Counter(about["reports"]), Counter(about["summary"]["reading"])
    return Flights(tables["intake"], movements, others, *counts)


def _from_format_1(
    tables: dict[str, pl.DataFrame], tracks: Tracks, airport: Airport
) -> dict[str, pl.DataFrame]:
    """Format 1 keeps holds and `LEG_FACTS` only among its measures, and causes only as words."""
    holds, measured = find_holds(tracks, airport.elevation_m), tables[_MEASURED + "flights"]
    holds = holds.with_columns(tables["movements"]["flight_id"][holds["track"]]).drop("track")
    movements = tables["movements"].with_columns(
        *measured.select(pl.col("level_s", "level_from_top_s", "level_low_s").cast(float)),
        entry_s=to_epoch(pl.col("runway_time")) - measured["transit_s"],
        entry_deg=pl.lit(None, pl.Float64),
    )
    unknown = {"cause": pl.lit(None, CAUSE), "serves": pl.lit(None, pl.String)}
    return {
        "events": pl.concat([tables["approaches"], holds], how="diagonal"),
        "movements": movements,
        "intake": tables["intake"].with_columns(**unknown),
    }
