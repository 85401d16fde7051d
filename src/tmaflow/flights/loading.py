"""From a user's inputs to one airport's flights, piece by piece and in bounded memory."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import polars as pl

from tmaflow.airport import Airport, airports_by_code, find_airport
from tmaflow.airport.runways import Runway
from tmaflow.errors import InputError
from tmaflow.flights.assemble import assemble
from tmaflow.flights.finding import Traffic, find_flights
from tmaflow.flights.movements import Movements
from tmaflow.flights.points import cut, join, with_elevation
from tmaflow.flights.screen import PASSES, TOO_BRIEF, VISITS
from tmaflow.flights.survey import airports_at, glimpses, track_ends, unlisted_airport
from tmaflow.settings import Settings
from tmaflow.sources import check_odd_flights, merged, plan_files, read_pieces, tell_tally
from tmaflow.sources.inputs import paths_and_frames
from tmaflow.sources.limits import MB
from tmaflow.sources.options import ReadOptions
from tmaflow.sources.streams import made_ahead
from tmaflow.support.memory import release_freed
from tmaflow.support.progress import step, tell
from tmaflow.support.workers import Workers
from tmaflow.tracking.surroundings import runways_of

Reduced = TypeVar("Reduced")

Part = tuple[Any, ReadOptions]

_AIRPORTS_LISTED = 6
_SLICE_ROWS = 200_000  # the work on so many stays in the cache, and in memory already mapped
_BUNDLE_BYTES = MB
_HELD_BYTES = 32 * MB  # on disk. In memory, a packed table can be 16 times as large
_MANY_FILES, _HELD_FOLDER_BYTES = 50, 64 * MB  # with so many, it is opening them that takes time
_SWAPPED_TIMES = 3  # as many ends at airports with the axes swapped: by chance there are some


class Intake(NamedTuple):
    """Every flight, the usable movements, where the reports lay, and what reading skipped."""

    flights: pl.DataFrame
    movements: Movements
    reports: Counter[str]
    notes: Counter[str]
    traffic: Traffic


@dataclass(frozen=True)
class Inputs:
    """Files and frames, each with the options that let it be read alone."""

    parts: list[Part]
    name: str
    workers: Workers
    held: list[pl.DataFrame] = field(default_factory=list)  # all pieces, until they are let go
    held_notes: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, source: Any, options: ReadOptions, workers: Workers) -> "Inputs":
        paths, tables = paths_and_frames(source)
        files = plan_files(paths, options)
        if workers.client:  # a worker has a working folder of its own
            files = [(path.resolve(), its) for path, its in files]
        frames = [(table, options) for table in tables]
        name = paths[0].name or str(paths[0]) if paths else "The table"
        more = f" and {others} more" if (others := len(paths) + len(tables) - 1) else ""
        return cls([*files, *frames], name + more, workers)

    def for_two_passes(self) -> "Inputs":
        """Hold a modest input in memory, so that it is read only once."""
        most_bytes = _HELD_FOLDER_BYTES if len(self.parts) >= _MANY_FILES else _HELD_BYTES
        if sum(map(_bytes, self.parts)) > most_bytes:
            return self
        notes: Counter[str] = Counter()
        held = self.reduce("Reading", pl.DataFrame.clone, notes)
        return replace(self, held=held, held_notes=notes)

    def reduce(
        self, doing: str, work: Callable[[pl.DataFrame], Reduced], notes: Counter[str]
    ) -> list[Reduced]:
        """Return `work` of every piece of every part."""
        step(doing)
        if self.held:
            notes.update(self.held_notes)
            return list(self.workers.map(work, self.held))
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
    reduced = []
    for piece in made_ahead(pieces):
        reduced += [
            work(piece[k : k + _SLICE_ROWS]) for k in range(0, len(piece) or 1, _SLICE_ROWS)
        ]
    return reduced, tally


def likeliest_airport(inputs: Inputs) -> Airport:
    """Return the airport at which most tracks seem to begin or end."""
    ends = track_ends(inputs.reduce("Looking for the airport", glimpses, Counter()))
    if not _swapped(ends):
        if served := airports_at(ends):
            return served[0][0]
        if unlisted := unlisted_airport(ends):
            return unlisted
    raise InputError(f"{inputs.name} has no arrival or departure at any airport. {_hint(ends)}")


def take_in(
    inputs: Inputs, airport: Airport, settings: Settings, charted: tuple[Runway, ...] | None = None
) -> Intake:
    """Read the inputs and find the flights. `charted` runways replace the built-in ones."""
    notes: Counter[str] = Counter()
    work = partial(cut, airport=airport, radius_m=settings.radius_m)
    pieces = inputs.reduce("Reading", work, notes)
    inputs.held.clear()
    points = join(pieces)
    del pieces
    release_freed()
    airport, reports = with_elevation(airport, points), points.counts
    if points.rows.is_empty():
        tell_tally(notes)
        raise InputError(
            f"{inputs.name} has no report with both a time and an identity. Name the column of "
            "flight ids, addresses or call signs with --column, as in --column flight_id=NAME."
        )
    step("Following flights")
    # A user's runway may have no elevation, at an airport whose own is only now known.
    runways = tuple(
        replace(runway, elevation_m=airport.elevation_m)
        if math.isnan(runway.elevation_m)
        else runway
        for runway in charted or runways_of(airport)
    )
    table, movements, traffic = find_flights(
        assemble(points, airport.elevation_m), airport, settings, inputs.workers, runways
    )
    return Intake(table, movements, reports, notes, traffic)


def busier_neighbour(intake: Intake) -> Airport | None:
    """Return the airport, if any, that more of the flights turned out to use than this one."""
    served = _neighbours_served(intake)
    return find_airport(served[0][0]) if served and served[0][1] > _users(intake) else None


def confirm(inputs: Inputs, intake: Intake, guessed: bool) -> None:
    """Say what was read and which airport was `guessed`, or refuse one that no flight uses."""
    airport = intake.movements.airport
    tell_tally(intake.notes)
    if not _users(intake):
        where = "any airport" if guessed else airport.code
        raise InputError(
            f"{inputs.name} has no arrival or departure at {where}. {_why(inputs, intake)}"
        )
    if guessed and airport.code in airports_by_code():
        tell(f"Taking the busiest airport in the data: {airport.code}, {airport.name}")
    elif guessed:
        tell(f"Taking the unlisted airport where tracks begin and end: {airport.code}")
    if inferred := [runway.name for runway in intake.movements.runways if runway.inferred]:
        tell(f"Found runways that no chart has, and named them by course: {', '.join(inferred)}.")


def _users(intake: Intake) -> int:
    """Count the flights that use the airport's runways, for circuits and low approaches too."""
    return len(
        intake.flights.filter((pl.col("movement") != "other") | pl.col("reason").is_in(VISITS))
    )


def _neighbours_served(intake: Intake) -> list[tuple[str, int]]:
    codes = intake.flights["reason"].str.extract("^serves (.+)").drop_nulls().alias("code")
    return codes.value_counts().sort("count", "code", descending=[True, False]).rows()


def _why(inputs: Inputs, intake: Intake) -> str:
    if served := _neighbours_served(intake)[:_AIRPORTS_LISTED]:
        listed = ", ".join(f"{code} ({count:,})" for code, count in served)
        return f"Its flights use {listed}. Choose one with --airport."
    reasons, code = set(intake.flights["reason"]), intake.movements.airport.code
    if PASSES in reasons:
        return f"No flight lands or takes off: those near {code} pass by, or are lost while high."
    if TOO_BRIEF in reasons:
        return f"What is near {code} {TOO_BRIEF}: a flight must be seen for 3 km."
    return _hint(track_ends(inputs.reduce("Looking for other airports", glimpses, Counter())))


def _swapped(ends: pl.DataFrame) -> bool:
    given, swapped = (sum(n for _, n in airports_at(ends, way)) for way in (False, True))
    return swapped > _SWAPPED_TIMES * given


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
