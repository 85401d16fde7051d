"""The last word on each low point: whose runway it is at, when, and under what pressure."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway
from tmaflow.flights.legs import END, START, Legs
from tmaflow.flights.precedents import follow_precedents
from tmaflow.flights.strips import find_strips
from tmaflow.support.arrays import Floats, Records
from tmaflow.support.kernels import kernel
from tmaflow.tracking import evidence, runway_times, stretches
from tmaflow.tracking.evidence import VERDICT
from tmaflow.tracking.odds import ANY_DAY_M, CLUES, PRESSURE_READ_M
from tmaflow.tracking.stretches import TIME
from tmaflow.tracking.surroundings import NOT_FILED, Surroundings, surroundings

_READINGS = 9  # the nearest in time, of which the median is the pressure
_READING_LASTS_S, _SAME_WEATHER_S = 3 * 3600.0, 18 * 3600.0


class Pressure(NamedTuple):
    """Readings of how far altitudes lay above true ones, in time order."""

    time_s: Floats
    offset_m: Floats

    def at(self, time_s: Floats) -> tuple[Floats, Floats]:
        """Return the offset at these times, which is 0 where nothing tells, and its doubt."""
        if not len(self.time_s):
            return np.zeros(len(time_s)), np.full(len(time_s), ANY_DAY_M)
        count = min(_READINGS, len(self.time_s))
        first = (self.time_s.searchsorted(time_s) - count // 2).clip(0, len(self.time_s) - count)
        rows = first[:, None] + np.arange(count)
        apart_s = abs(self.time_s[rows] - time_s[:, None])
        nearest_s = apart_s.min(axis=1)
        fresh = apart_s <= nearest_s[:, None] + _READING_LASTS_S
        ordered = np.sort(np.where(fresh, self.offset_m[rows], np.inf), axis=1)
        offset_m = ordered[np.arange(len(rows)), fresh.sum(axis=1) // 2]
        sure = (nearest_s < _READING_LASTS_S) & (fresh.sum(axis=1) > 2)
        return offset_m * (nearest_s < _SAME_WEATHER_S), np.where(sure, PRESSURE_READ_M, ANY_DAY_M)


class Verdicts(NamedTuple):
    """A row for each low point of each batch of legs, end to end."""

    found: Records  # evidence.VERDICT
    runway_time_s: Floats  # NaN but at this airport
    pressure: Pressure
    runways: tuple[Runway, ...]
    around: Surroundings


def judge(
    batches: list[Legs],
    airport: Airport,
    radius_m: float,
    runways: tuple[Runway, ...],
    infer: bool,
) -> Verdicts:
    """Weigh every low point, first to read the pressure and, if `infer`, find uncharted strips."""
    points = np.concatenate([legs.low_points for legs in batches])
    stops = np.cumsum([len(legs.low_points) for legs in batches])
    for k, own in enumerate(np.split(points, stops[:-1])):  # so that they are not held twice
        batches[k] = batches[k]._replace(low_points=own)
    time_s, around = points["stretch"][:, 0, TIME], surroundings(airport, radius_m, runways)
    clues = np.zeros(len(points), CLUES)
    clues[["ground_x", "ground_y"]] = points[["ground_x", "ground_y"]]
    clues["filed"] = np.concatenate([_filed(legs, around) for legs in batches])
    noise_m = _noise_of_each(points)
    noise_m = noise_m[np.isfinite(noise_m)]
    clues["doubt_m"], clues["noise_m"] = ANY_DAY_M, np.median(noise_m) if len(noise_m) else 0

    def weigh() -> tuple[Records, Pressure]:
        found, reading_m = np.zeros(len(points), VERDICT), np.full(len(points), np.nan)
        _weigh_each(around.fields, around.runways, points, clues, found, reading_m)
        read = np.flatnonzero(np.isfinite(reading_m))
        read = read[time_s[read].argsort(kind="stable")]
        return found, Pressure(time_s[read], reading_m[read])

    found, pressure = weigh()
    if infer and (strips := find_strips(points, found, pressure.at(time_s)[0], airport, runways)):
        runways = tuple(sorted(runways + strips, key=lambda runway: runway.name))
        around = surroundings(airport, radius_m, runways)
        found, pressure = weigh()
    clues["pressure_m"], clues["doubt_m"] = pressure.at(time_s)
    found, _ = weigh()
    follow_precedents(batches, points, found, around)
    runway_time_s = np.full(len(points), np.nan)
    _time_each(around.fields, around.runways, points, clues, found, runway_time_s)
    return Verdicts(found, runway_time_s, pressure, runways, around)


def _filed(legs: Legs, around: Surroundings) -> Floats:
    """Return what the flight plan says of each low point."""
    ends = pl.concat([legs.table["origin"], legs.table["destination"]])
    fields = {code: around.filed(code) for code in ends.drop_nulls().unique()}
    filed = np.full(len(legs.low_points), NOT_FILED)
    filed[: len(ends)] = [fields.get(code, NOT_FILED) for code in ends]
    return filed


@kernel
def _noise_of_each(points: Records) -> Floats:
    noise_m = np.empty(len(points))
    for k in range(len(points)):
        noise_m[k] = stretches.noise_m(points[k].stretch[: points[k].points])
    return noise_m


@kernel
def _weigh_each(
    fields: Records,
    runways: Records,
    points: Records,
    clues: Records,
    found: Records,
    reading_m: Floats,
) -> None:
    for k in range(len(points)):
        stretch, landing = points[k].stretch[: points[k].points], points[k].kind != START
        evidence.weigh(fields, runways, stretch, landing, clues[k], found[k])
        if found[k].field == 0 and found[k].named and points[k].kind <= END:
            reading_m[k] = runway_times.read_pressure_m(runways[found[k].runway], stretch, landing)


@kernel
def _time_each(
    fields: Records,
    runways: Records,
    points: Records,
    clues: Records,
    found: Records,
    time_s: Floats,
) -> None:
    for k in range(len(points)):
        stretch = points[k].stretch[: points[k].points]
        if found[k].field == 0 and points[k].kind == START:
            ground_m = fields[0].elevation_m + clues[k].pressure_m
            time_s[k] = runway_times.lift_off_time_s(stretch, ground_m)
        elif found[k].field == 0:
            time_s[k] = runway_times.landing_time_s(fields[0], runways, found[k], stretch)
