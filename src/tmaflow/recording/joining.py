"""Inputs joined to a recording, a stretch of time at a time. The first starts from nothing."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway
from tmaflow.errors import InputError
from tmaflow.flights.finalise import Flights
from tmaflow.flights.inputs import Inputs
from tmaflow.flights.loading import track_flights, uses_runways
from tmaflow.flights.points import Points, join, with_elevation
from tmaflow.recording.parts import NewPart
from tmaflow.recording.recording import Recording
from tmaflow.recording.seams import Coverage, in_seam, spans_of
from tmaflow.recording.stretches import read_stretches
from tmaflow.runways.airfields import runways_of
from tmaflow.settings import Settings
from tmaflow.support.arrays import Floats
from tmaflow.support.shelf import Shelf
from tmaflow.window import Window

HAD_ALREADY = "reports left out, as of times that the study had already"


class Joined(NamedTuple):
    """`fresh` lists the flights that have new reports, and `notes` is of these inputs alone."""

    recording: Recording
    fresh: pl.DataFrame
    notes: Counter[str]


def record(
    inputs: Inputs,
    airport: Airport,
    settings: Settings,
    charted: tuple[Runway, ...] | None,
    describe: Callable[[Flights], Flights],
    window: Window,
    recording: Recording | None = None,
) -> Joined:
    """Track the inputs, and join what is new in them to any `recording`.

    `charted` runways replace the built-in ones. `describe` adds what other files say of flights.
    Only the `window` counts as recorded, so the rest of the inputs can be added later.
    """
    notes, shelf, fresh = Counter[str](), Shelf(), []
    coverage = recording.coverage if recording else Coverage.closed()
    reports = Counter[str]()
    for read, is_one_of_several in read_stretches(inputs, airport, settings.radius_m, notes):
        reports.update(read.counts)
        points = coverage.unseen(read)
        notes += Counter({HAD_ALREADY: len(read.rows) - len(points.rows)})
        if points.rows.is_empty():
            continue
        new = spans_of(points.rows["time_s"].to_numpy())
        beside, before = coverage.beside(new), coverage
        coverage = _with_spans(coverage, _clipped(new, window), points)
        points = join([*beside, points]) if beside else points
        del read
        airport = with_elevation(airport, points)
        runways = recording.runways if recording else _runways(airport, charted)
        found = track_flights(points, airport, settings, inputs.workers, runways)
        found = describe(replace(found, notes=notes))
        found = replace(found, notes=Counter())
        fresh.append(found.table.filter(in_seam(found.table, new, 0.0)))
        if recording:
            _check_alike(inputs, recording, found)
            recording = _sewn(recording, found, before, coverage, new)
        else:
            recording = Recording.of(found, coverage)
        if is_one_of_several and recording.parts:
            last = max(recording.parts)
            tracks = recording.parts[last].read(recording.ids_of(last))._replace(reported=None)
            recording.parts[last] = NewPart(shelf.put(tracks))
            del tracks
        del found
    assert recording, "an input has plots, and all are news to an empty study"
    if fresh:
        reports.update(recording.reports)
        recording = replace(recording, reports=reports, notes=recording.notes + notes)
    listed = pl.concat(fresh, how="diagonal_relaxed") if fresh else recording.table.clear()
    return Joined(recording, listed, notes)


def _clipped(spans: Floats, window: Window) -> Floats:
    first_s = window.start.timestamp() if window.start else -np.inf
    last_s = window.end.timestamp() if window.end else np.inf
    return spans[(spans[:, 1] >= first_s) & (spans[:, 0] < last_s)].clip(first_s, last_s)


def _with_spans(coverage: Coverage, new: Floats, points: Points) -> Coverage:
    if not len(new):
        return coverage
    extended = coverage.extended(new)
    kept = [extended.to_keep(each) for each in (coverage.plots, points) if each]
    return replace(extended, plots=join(kept))


def _runways(airport: Airport, charted: tuple[Runway, ...] | None) -> tuple[Runway, ...]:
    """A user's runway may have no elevation, at an airport whose own is only now known."""
    return tuple(
        replace(end, elevation_m=airport.elevation_m) if math.isnan(end.elevation_m) else end
        for end in charted or runways_of(airport)
    )


def _check_alike(inputs: Inputs, recording: Recording, found: Flights) -> None:
    differ = found.movements.has_altitudes != recording.has_altitudes
    if differ and len(found.movements) and len(recording.usable):
        raise InputError(
            f"{inputs.name} and the study's earlier traffic differ: one has altitudes, and the "
            "other none. Name their column with --column altitude=NAME, or mine them apart."
        )


def _sewn(
    recording: Recording, found: Flights, before: Coverage, after: Coverage, new: Floats
) -> Recording:
    """Replace the flights of the seams with those that were `found` again, and add the rest."""
    old = recording.table
    stale = in_seam(old, new) & before.are_open(old)
    kept, number = recording.only(old["flight_id"].filter(~stale)), max(recording.parts) + 1
    # As within one input, an id is listed again only for a further use of the runways.
    listed = pl.col("flight_id").is_in(kept.table["flight_id"].implode())
    table = found.table.filter(in_seam(found.table, new)).filter(uses_runways() | ~listed)
    names = _free_ids(table.filter(listed)["flight_id"], kept.table, found.table)
    later = Recording.of(_renamed(found, names), after, number)
    later = later.only(table["flight_id"].replace(names))
    return kept + replace(later, has_altitudes=recording.has_altitudes or later.has_altitudes)


def _free_ids(clashing: pl.Series, *tables: pl.DataFrame) -> dict[str, str]:
    """Give each of these ids the first suffix that is in none of `tables`."""
    taken = {name for table in tables for name in table["flight_id"]} if len(clashing) else set()
    return {
        name: next(free for k in count(2) if (free := f"{name}_{k}") not in taken)
        for name in clashing
    }


def _renamed(flights: Flights, names: dict[str, str]) -> Flights:
    renamed, movements = pl.col("flight_id").replace(names), flights.movements
    table, events = (each.with_columns(renamed) for each in (movements.table, movements.events))
    return replace(
        flights,
        table=flights.table.with_columns(renamed),
        movements=replace(movements, table=table, events=events),
        traffic=flights.traffic._replace(flight_id=flights.traffic.flight_id.replace(names)),
    )
