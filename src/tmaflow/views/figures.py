"""The data of a report's figures. Its size is bounded, whatever the number of flights."""

import base64
import gzip
from collections.abc import Sequence

import numpy as np
import polars as pl
import shapely

from tmaflow.airport.geojson import Json
from tmaflow.airport.local_time import local_clock
from tmaflow.analysis import Analysis
from tmaflow.flights.movements import Traffic
from tmaflow.flights.screen import VISITS, Cause
from tmaflow.support.arrays import Ints
from tmaflow.support.sampling import evenly
from tmaflow.tracks import Tracks, X, Y
from tmaflow.units import FT, KT, NM
from tmaflow.views import geometry, overhead
from tmaflow.views.backdrop import backdrop
from tmaflow.views.colours import looks
from tmaflow.views.conflicts import conflicts
from tmaflow.views.diagnostics import diagnostics, labels
from tmaflow.views.geometry import in_nm
from tmaflow.views.procedures import chart_lines
from tmaflow.views.scenes import scenes
from tmaflow.views.tables import HANDFUL, group_table
from tmaflow.views.trends import trends
from tmaflow.views.words import percent

MOST_TRACKS = 4000
MOST_UNUSUAL = {"outliers": 500, "holds": 100, "go_arounds": 100}
MOST_SEARCHED = 75_000
_TRACK_POINTS, _ONE_TRACK_POINTS = 120, 2000
# Of flights that are no movement: their causes, and how many are drawn, with how many points.
_OTHERS = {"circuits": (VISITS, 400, 400), "neighbours": ((Cause.SERVES,), 1500, 60)}
_FRAMED = 98  # percent of the tracks; where they stop short of the radius, so does the map
_MINOR = 0.01  # of its movement: a family with less is listed only when it is asked for
_USERS = 5
_FLIGHT_COLUMNS = (
    *("flight_id", "callsign", "typecode", "origin", "destination", "movement", "runway"),
    *("status", "reason", "nearest_flow", "duration_s", "distance_nm", "additional_s", "level_s"),
    *("hold_s", "go_arounds", "touch_and_goes", "low_approaches"),
)


def figures(study: Analysis) -> Json:
    """Return everything that the report's scripts draw of a `study`."""
    table = study.movements.table.select("flight_id").with_row_index("row")
    unusual, sample = _unusual(study), evenly(len(table), MOST_TRACKS)
    listed = {kind: group.head(MOST_UNUSUAL[kind]) for kind, group in unusual.items()}
    rows = pl.concat(group.select("flight_id") for group in listed.values()).join(
        table, "flight_id"
    )
    # The sample comes first, and the maps draw only it, or outliers would be overdrawn.
    carried = np.append(sample, np.setdiff1d(rows["row"], sample)).astype(np.int64)
    others = {kind: _others(study, causes, most) for kind, (causes, most, _) in _OTHERS.items()}
    ids = table["flight_id"].gather(carried), *(group.flight_id for group in others.values())
    tracked = pl.concat(ids)
    every = study.flights.select("flight_id", "nearest_flow")
    near = {kind: group.join(every, "flight_id")["nearest_flow"] for kind, group in unusual.items()}
    return {
        **_drawn(study, sample, study.movements.tracks.take(carried)),
        "others": {
            kind: geometry.packed(group.tracks, _OTHERS[kind][-1]) for kind, group in others.items()
        },
        "unusual": {
            kind: {
                "total": len(unusual[kind]),
                "byFlow": near[kind].value_counts().sort("nearest_flow").rows(),
                "listed": _cards(
                    study, group.join(study.flights, "flight_id", maintain_order="left"), tracked
                ).to_dicts(),
            }
            for kind, group in listed.items()
        },
        "flights": _compressed(_cards(study, study.flights.tail(MOST_SEARCHED), tracked)),
        "use": _use(study),
        "changes": _then_and_now(study),
        "trends": trends(study),
        "conflicts": conflicts(study),
        "places": overhead.places(study),
        "routes": geometry.route_lines(study.model.tree.routes),
        **diagnostics(study, sample),
    }


def map_figures(study: Analysis) -> Json:
    """Return what the maps of a `study`'s flows need, and no more."""
    sample = evenly(len(study.movements), MOST_TRACKS)
    return _drawn(study, sample, study.movements.tracks.take(sample))


def one_flight(study: Analysis, flight_id: str) -> Json:
    """Return what the card of the flight with this `flight_id` in a `study` needs."""
    found = study.tracks_of(pl.Series("flight_id", [flight_id]))
    ids, tracks = next((part for part in found if flight_id in part[0]), found[0])
    row = np.flatnonzero(ids == flight_id)[:1]
    (card,) = _cards(study, study.flights.filter(flight_id=flight_id), ids.gather(row)).to_dicts()
    return _drawn(study, row[:0], tracks.take(row), _ONE_TRACK_POINTS) | {"flight": card}


def _drawn(study: Analysis, sample: Ints, tracks: Tracks, points: int = _TRACK_POINTS) -> Json:
    movements, chart, radius_m = study.movements, study.chart, study.settings.radius_m
    served = study.recorded.table["serves"].drop_nulls().value_counts()
    ground = backdrop(
        *(study.airport, radius_m, movements.runways, chart.waypoints, chart.own_map),
        set(served.filter(pl.col("count") >= HANDFUL)["serves"]),
    )
    return {
        "handful": HANDFUL,
        "minorShare": _MINOR,
        "isAllHeld": study.is_all_in_memory,
        "hasAltitudes": study.has_altitudes,
        "chart": ground | {"simulated": study.simulated, "reach": _reach_m(tracks, radius_m) / NM},
        "families": _families_or_flows(study, "family"),
        "flows": _families_or_flows(study, "flow"),
        "procedures": chart_lines(study),
        "scenes": scenes(study),
        "tracks": geometry.packed(tracks, points),
        "sample": {
            **labels(study, sample),
            "configuration": movements.table["configuration"].gather(sample).to_list(),
        },
        "low": overhead.low_flights(study),
    }


def _others(study: Analysis, causes: Sequence[Cause], most: int) -> Traffic:
    """Return a sample of the flights that are no movement for one of these `causes`."""
    ids, tracks = study.recorded.traffic
    wanted = study.recorded.table.filter(pl.col("cause").is_in(causes))["flight_id"]
    rows = np.flatnonzero(ids.is_in(wanted.implode()))
    rows = rows[evenly(len(rows), most)]
    return Traffic(ids.gather(rows), tracks.take(rows))


def _reach_m(tracks: Tracks, radius_m: float) -> float:
    if not tracks.flight_count:
        return radius_m
    ranges_m = np.hypot(tracks.state[:, X], tracks.state[:, Y])
    furthest_m = np.maximum.reduceat(ranges_m, tracks.offsets[:-1])
    return min(float(np.percentile(furthest_m, _FRAMED)), radius_m)


def _cards(study: Analysis, flights: pl.DataFrame, carried: pl.Series) -> pl.DataFrame:
    """Return what a card says of these `flights`, and where its track is among those carried."""
    track = carried.to_frame("flight_id").with_row_index("track")
    day = local_clock(pl.col("start"), study.time_zone).dt.date().cast(int)
    flights = flights.select(*_FLIGHT_COLUMNS, "^rank$", pl.col("start").dt.epoch("s"), day=day)
    return flights.join(track, "flight_id", "left", maintain_order="left")


def _unusual(study: Analysis) -> dict[str, pl.DataFrame]:
    """Return the ids of the flights that are shown one by one, in their order."""
    flights = study.measures.flights
    holding = flights.filter(pl.col("holds") > 0).sort(
        "hold_s", descending=True, maintain_order=True
    )
    return {
        "outliers": study.measures.outliers.select("flight_id", "rank"),
        "holds": holding.select("flight_id"),
        "go_arounds": flights.filter(pl.col("go_arounds") > 0).select("flight_id"),
    }


def _families_or_flows(study: Analysis, level: str) -> list[Json]:
    """Return each one's row of its table, with its look, its shape and its users."""
    measures, is_flow = study.measures, level == "flow"
    found = study.flows if is_flow else study.flows.families
    shapes, widths_m, look = found.shapes, found.widths_m, looks(study.flows.known)
    rows = {row[level]: row for row in group_table(study, level).to_dicts()}
    users = (
        measures.users.group_by(level, "attribute", "value")
        .agg(pl.col("flights").sum())
        .with_columns(known=pl.col("flights").sum().over(level, "attribute"))
        .filter(pl.col("known") >= HANDFUL)
        .sort("flights", "value", descending=[True, False])
        .group_by(level, "attribute", maintain_order=True)
        .head(_USERS)
        .select(level, "attribute", "value", share=pl.col("flights") / pl.col("known"))
        .rows_by_key(level, named=True)
    )
    return [
        {
            **rows[name],
            **look[rows[name]["family"]]._asdict(),
            "name": name,
            "key": f"{level}:{name}",
            "percent": percent(rows[name]["share"], 1),
            "line": in_nm(shapes.centres[k]),
            "corridor": geometry.outlines(shapes.corridor(k))["rings"] if is_flow else [],
            "altitudes": (shapes.altitudes_m[k] / FT).round().astype(int).T.tolist(),
            "speeds": (shapes.speeds_ms[k] / KT).round().astype(int).T.tolist(),
            "widths": (widths_m[k].astype(float) / NM).round(2).tolist(),
            "users": users.get(name, []),
        }
        for k, name in enumerate(found.names)
    ]


def _then_and_now(study: Analysis) -> list[Json]:
    """Return each compared flow's shares and its earlier line, the most changed first."""
    if study.comparison is None:
        return []
    columns = "flow", "movement", "share_then", "share_now", "changed", "new"
    rows = study.comparison.select(columns).to_dicts()
    for row, line in zip(
        rows, shapely.from_wkt(study.comparison["line_then"].to_numpy()), strict=True
    ):
        longitude, latitude = shapely.get_coordinates(line).T
        row["then"] = in_nm(np.column_stack(study.airport.to_plane(latitude, longitude)))
    return rows


def _compressed(flights: pl.DataFrame) -> str:
    """Return a table as JSON columns, which the page unpacks only when someone searches."""
    columns = flights.select(pl.all().implode()).write_ndjson().encode()
    return base64.b64encode(gzip.compress(columns, compresslevel=1, mtime=0)).decode()


def _use(study: Analysis) -> Json:
    def rows(table: pl.DataFrame, name: str) -> list[Json]:
        counts = table.group_by("movement", name=name).agg(pl.col("flights").sort_by("start"))
        return counts.sort("movement", "name", nulls_last=True).to_dicts()

    measures = study.measures
    periods = study.modes.periods.select("configuration", pl.col("start", "end").dt.epoch("s"))
    hours = measures.hours.group_by("movement", "flow", "hour").agg(pl.col("flights").sum())
    return {
        "period": measures.period,
        "starts": measures.configurations["start"].dt.epoch("s").to_list(),
        "configurations": periods.to_dicts(),
        "runways": rows(measures.runway_use, "runway"),
        "flows": rows(measures.flow_use, "flow"),
        "hours": hours.sort(pl.all()).rows(),
        "recorded": measures.hours_recorded,
    }
