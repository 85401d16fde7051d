"""From a user's inputs to one airport's flights, piece by piece and in bounded memory."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import polars as pl

from tmaflow.airport import Airport
from tmaflow.errors import InputError
from tmaflow.flights.assemble import assemble
from tmaflow.flights.gradients import altitude_unit_doubt
from tmaflow.flights.movements import find_flights, with_elevation
from tmaflow.flights.points import cut, join
from tmaflow.flights.survey import airports_at, glimpses, track_ends, unlisted_airport
from tmaflow.flights.tracks import Movements
from tmaflow.settings import Settings
from tmaflow.sources import check_odd_flights, merged, plan_files, read_pieces, tell_tally
from tmaflow.sources.limits import MB
from tmaflow.sources.options import ReadOptions
from tmaflow.sources.streams import made_ahead
from tmaflow.support.progress import step, tell
from tmaflow.support.workers import Workers

Reduced = TypeVar("Reduced")

Part = tuple[Any, ReadOptions]

_AIRPORTS_LISTED = 6
_BUNDLE_BYTES, _HELD_BYTES, _HELD_FILES = MB, 64 * MB, 50


class Intake(NamedTuple):
    """Every flight, the usable movements, where the reports lay, and what reading skipped."""

    flights: pl.DataFrame
    movements: Movements
    reports: Counter[str]
    notes: Counter[str]


@dataclass(frozen=True)
class Inputs:
    """Files and frames, each with the options that let it be read alone."""

    parts: list[Part]
    name: str
    workers: Workers
    read: tuple[list[pl.DataFrame], Counter[str]] | None = None  # all pieces, and their notes

    @classmethod
    def of(cls, source: Any, options: ReadOptions, workers: Workers) -> "Inputs":
        given = list(source) if isinstance(source, list | tuple) else [source]
        if not given:
            raise InputError("There is nothing to read. Give a file, a folder or a frame.")
        paths = [Path(part) for part in given if isinstance(part, str | os.PathLike)]
        files = plan_files(paths, options)
        if workers.client:  # a worker has a working folder of its own
            files = [(path.resolve(), its) for path, its in files]
        frames = [(part, options) for part in given if not isinstance(part, str | os.PathLike)]
        name = paths[0].name or str(paths[0]) if paths else "The table"
        more = f" and {len(given) - 1} more" if len(given) > 1 else ""
        return cls([*files, *frames], name + more, workers)

    def for_two_passes(self) -> "Inputs":
        """Hold a modest folder in memory, since it is opening its files that takes the time."""
        if len(self.parts) < _HELD_FILES or sum(map(_bytes, self.parts)) > _HELD_BYTES:
            return self
        notes: Counter[str] = Counter()
        return replace(self, read=(self.reduce("Reading", pl.DataFrame.clone, notes), notes))

    def reduce(
        self, doing: str, work: Callable[[pl.DataFrame], Reduced], notes: Counter[str]
    ) -> list[Reduced]:
        """Return `work` of every piece of every part."""
        step(doing)
        if self.read:
            notes.update(self.read[1])
            return list(self.workers.map(work, self.read[0]))
        reduced: list[Reduced] = []
        bundles = list(_bundles(self.parts))
        for done, (pieces, tally) in enumerate(self.workers.map(partial(_reduce, work), bundles)):
            reduced += pieces
            notes.update(tally)
            check_odd_flights(self.parts, notes)
            step(doing, (done + 1) / len(bundles))
        return reduced


def _bytes(part: Part) -> float:
    return part[0].stat().st_size if isinstance(part[0], Path) else math.inf


def _bundles(parts: list[Part]) -> Iterator[list[Part]]:
    """Yield large parts alone, and small ones together."""
    bundle, size = list[Part](), 0.0
    for part in parts:
        if (size := size + _bytes(part)) > _BUNDLE_BYTES and bundle:
            yield bundle
            bundle, size = [], _bytes(part)
        bundle.append(part)
    yield bundle


def _reduce(
    work: Callable[[pl.DataFrame], Reduced], bundle: list[Part]
) -> tuple[list[Reduced], Counter[str]]:
    tally: Counter[str] = Counter()
    pieces = merged(piece for part in bundle for piece in read_pieces(*part, tally))
    return [work(piece) for piece in made_ahead(pieces)], tally


def busiest_airport(inputs: Inputs) -> Airport:
    """Return the airport at which most tracks begin or end, and say which it is."""
    ends = track_ends(inputs.reduce("Looking for the airport", glimpses, Counter()))
    if not _swapped(ends):
        if served := airports_at(ends):
            airport = served[0][0]
            tell(f"Taking the busiest airport in the data: {airport.code}, {airport.name}")
            return airport
        if unlisted := unlisted_airport(ends):
            tell(f"Taking the unlisted airport where tracks begin and end: {unlisted.code}")
            return unlisted
    raise InputError(f"{inputs.name} has no arrival or departure at any airport. {_hint(ends)}")


def take_in(
    inputs: Inputs, airport: Airport, settings: Settings, charted: pl.DataFrame | None = None
) -> Intake:
    """Read the inputs and find the flights. `charted` holds the user's runways."""
    notes: Counter[str] = Counter()
    work = partial(cut, airport=airport, radius_m=settings.radius_m)
    points = join(inputs.reduce("Reading", work, notes))
    tell_tally(notes)
    airport, reports = with_elevation(airport, points), points.counts
    if points.rows.is_empty():
        raise InputError(
            f"{inputs.name} has no report with both a time and an identity. Name the column of "
            "flight ids, addresses or call signs with --column, as in --column flight_id=NAME."
        )
    step("Assembling flights")
    table, movements = find_flights(assemble(points), airport, settings, inputs.workers, charted)
    if (table["movement"] == "other").all():
        hint = _hint(track_ends(inputs.reduce("Looking for other airports", glimpses, Counter())))
        raise InputError(f"{inputs.name} has no arrival or departure at {airport.code}. {hint}")
    declared = any("altitude" in options.units for _, options in inputs.parts)
    if not declared and (doubt := altitude_unit_doubt(movements)):
        raise InputError(f"{inputs.name}: {doubt}")
    return Intake(table, movements, reports, notes)


def _swapped(ends: pl.DataFrame) -> bool:
    given, swapped = (sum(n for _, n in airports_at(ends, way)) for way in (False, True))
    return swapped > 3 * given


def _hint(ends: pl.DataFrame) -> str:
    if _swapped(ends):
        return (
            f"It would serve {airports_at(ends, True)[0][0].code} with latitude and longitude "
            "swapped. Say which is which with --column latitude=NAME --column longitude=NAME."
        )
    if served := airports_at(ends)[:_AIRPORTS_LISTED]:
        listed = ", ".join(f"{airport.code} (about {count:,})" for airport, count in served)
        return f"Its tracks begin or end at {listed}. Choose one with --airport."
    if unlisted := unlisted_airport(ends):
        return f"Its tracks begin or end at an unlisted airport: give --airport {unlisted.code}."
    return (
        "No track in it begins or ends low over any known airport. If yours is not a known one, "
        "give its position with --airport LAT,LON."
    )
