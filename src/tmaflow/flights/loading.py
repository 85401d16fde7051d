"""From plots to one airport's flights, by way of the tracker; and whether it is the right one."""

from collections import Counter
from functools import partial

import numpy as np
import polars as pl

from tmaflow.airport import Airport, airports_by_code, find_airport
from tmaflow.airport.runways import Runway
from tmaflow.errors import InputError
from tmaflow.flights.finalise import Flights, finalise
from tmaflow.flights.inputs import Inputs
from tmaflow.flights.legs import GROUND_GAP_S, repair_legs
from tmaflow.flights.points import Points, cut, join
from tmaflow.flights.recorder import Recorder
from tmaflow.flights.screen import VISITS, Cause
from tmaflow.flights.survey import airports_at, endpoints, lowest_ends, track_ends, unlisted_airport
from tmaflow.runways.airfields import runways_of
from tmaflow.settings import Settings
from tmaflow.support.progress import tell
from tmaflow.support.threads import prefetch, stage
from tmaflow.support.workers import Workers
from tmaflow.tracking.tracker import Tracker

_AIRPORTS_LISTED = 6
# By chance, some ends lie at airports with the axes swapped. It is believed if they are so many
# times those as given, and no fewer than that part of the lowest ends.
_SWAPPED_TIMES = 3
_TRACKED_AT_ONCE = 150_000


def likeliest_airport(inputs: Inputs) -> Airport:
    """Return the airport at which most tracks seem to begin or end."""
    ends = track_ends(inputs.reduce("Looking for the airport", endpoints, Counter()))
    if not _swapped(ends):
        if served := airports_at(ends):
            return served[0][0]
        if unlisted := unlisted_airport(ends):
            return unlisted
    raise InputError(f"{inputs.name} has no arrival or departure at any airport. {_hint(ends)}")


def find_movements(reports: pl.DataFrame, airport: Airport, radius_m: float) -> Flights:
    """Return the flights in a table of reports."""
    points = join([cut(reports, airport, radius_m)])
    return track_flights(points, airport, Settings(radius_m), Workers(), runways_of(airport))


def track_flights(
    points: Points,
    airport: Airport,
    settings: Settings,
    workers: Workers,
    runways: tuple[Runway, ...],
) -> Flights:
    """Track the points, repair each flight as it ends, and finalise them all."""
    stage("Following flights")
    tracker, recorder = Tracker(airport, settings.radius_m, runways), Recorder(GROUND_GAP_S)
    repair = partial(repair_legs, elevation_m=airport.elevation_m, settings=settings.repair)
    batches, repairs = prefetch(points.in_time_order(_TRACKED_AT_ONCE)), []
    for updates in prefetch(tracker.update_plots(*batch) for batch in batches):
        updates.rows["clock_s"] = time_s = updates.rows["time_s"]  # sorted, it only runs forward
        recorder.add(updates)
        repairs.append(workers.submit(repair, recorder.take(time_s.max(initial=-np.inf))))
    repairs.append(workers.submit(repair, recorder.take(np.inf)))
    legs = [repairs.pop(0).result() for _ in range(len(repairs))]
    stage("Finding runways")
    return finalise(legs, airport, settings, runways, infer=True)


def busier_neighbour(flights: pl.DataFrame) -> Airport | None:
    """Return the airport, if any, that more of the flights turned out to use than this one."""
    served, users = _neighbours_served(flights), len(flights.filter(uses_runways()))
    return find_airport(served[0][0]) if served and served[0][1] > users else None


def confirm(inputs: Inputs, flights: pl.DataFrame, airport: Airport, guessed: bool) -> None:
    """Say which airport was `guessed`, or refuse one that none of the `flights` uses."""
    if flights.filter(uses_runways()).is_empty():
        where, why = "any airport" if guessed else airport.code, _why(inputs, flights, airport)
        raise InputError(f"{inputs.name} has no arrival or departure at {where}. {why}")
    if guessed and airport.code in airports_by_code():
        tell(f"Taking the busiest airport in the data: {airport.code}, {airport.name}")
    elif guessed:
        tell(f"Taking the unlisted airport where tracks begin and end: {airport.code}")


def uses_runways() -> pl.Expr:
    """Return whether a flight uses the airport's runways, for circuits and low approaches too."""
    return (pl.col("movement") != "other") | pl.col("cause").is_in(VISITS).fill_null(False)


def _neighbours_served(flights: pl.DataFrame) -> list[tuple[str, int]]:
    counts = flights.filter(cause=Cause.SERVES)["serves"].value_counts()
    return counts.sort("count", "serves", descending=[True, False]).rows()


def _why(inputs: Inputs, flights: pl.DataFrame, airport: Airport) -> str:
    if served := _neighbours_served(flights)[:_AIRPORTS_LISTED]:
        listed = ", ".join(f"{code} ({count:,})" for code, count in served)
        return f"Its flights use {listed}. Choose one with --airport."
    causes, code = set(flights["cause"]), airport.code
    if Cause.LOST in causes:
        return f"Its tracks end too high over {code} to tell where they land or take off."
    if Cause.PASSES in causes:
        return f"No flight lands or takes off: those near {code} pass by, or are lost while high."
    if Cause.TOO_BRIEF in causes:
        return f"What is near {code} {Cause.TOO_BRIEF}: a flight must be seen for 3 km."
    return _hint(track_ends(inputs.reduce("Looking for other airports", endpoints, Counter())))


def _swapped(ends: pl.DataFrame) -> bool:
    given, swapped = (sum(n for _, n in airports_at(ends, way)) for way in (False, True))
    return swapped > max(_SWAPPED_TIMES * given, len(lowest_ends(ends)) / _SWAPPED_TIMES)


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
