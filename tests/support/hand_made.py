"""Small, exact tracks around any airport, as tables of reports."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

import tmaflow
from tmaflow.airport import Airport, find_airport
from tmaflow.flights.loading import find_movements
from tmaflow.runways.airfields import runways_of
from tmaflow.units import FT, KT, NM

START_S = datetime(2024, 3, 31, 0, 30, tzinfo=UTC).timestamp()
ZURICH = find_airport("LSZH")
UNCHARTED = Airport("46,-20", "At sea", 46.0, -20.0, 100.0)
SPEED_MS = 90.0


def towards(bearing_deg, distance_m):
    return distance_m * np.array([np.sin(np.radians(bearing_deg)), np.cos(np.radians(bearing_deg))])


def along(corners, interval_s):
    """Return points and distance flown along a line whose corners are rounded."""
    corners = np.array(corners, float)
    marks = np.append(0, np.cumsum(np.linalg.norm(np.diff(corners, axis=0), axis=1)))
    fine = np.arange(-3000, marks[-1] + 3000, 50.0)
    ends = np.vstack([2 * corners[0] - corners[1], corners, 2 * corners[-1] - corners[-2]])
    marks_on = np.concatenate([[-marks[1]], marks, [2 * marks[-1] - marks[-2]]])
    line = [np.convolve(np.interp(fine, marks_on, c), np.ones(121) / 121, "valid") for c in ends.T]
    flown = np.append(0, np.cumsum(np.hypot(*np.diff(line))))
    wanted = np.arange(0, flown[-1], SPEED_MS * interval_s)
    return np.column_stack([np.interp(wanted, flown, axis) for axis in line]), wanted


def as_reports(name, xy, height_m, time_s, airport=ZURICH, velocities=False):
    latitude, longitude = airport.to_degrees(xy[:, 0], xy[:, 1])
    table = pl.DataFrame(
        {
            "timestamp": pl.Series(np.round(time_s * 1e3).astype(int)).cast(
                pl.Datetime("ms", "UTC")
            ),
            "latitude": latitude,
            "longitude": longitude,
            "altitude": (height_m + airport.elevation_m) / FT,
        }
    )
    if velocities:
        east, north = np.gradient(xy, time_s, axis=0).T
        true = np.degrees(np.arctan2(east, north)) + airport.convergence_deg(longitude)
        table = table.with_columns(groundspeed=np.hypot(east, north) / KT, track=true % 360)
    return table.with_columns(flight_id=pl.lit(name), callsign=pl.lit(name))


def arrival(name, gate=60, runway=140, *, at=0, aside=0, interval_s=4, noise=0, **more):
    """From bearing `gate` to a landing on course `runway`, `aside` metres right of the middle."""
    shift = towards(runway + 90, aside)
    corners = [towards(gate, 90e3), towards(runway, -20e3) + shift, towards(runway, -1e3) + shift]
    xy, flown = along(corners, interval_s)
    xy += np.random.default_rng(int(at)).normal(0, noise, xy.shape)
    height_m = (flown[-1] - flown) * 0.052
    return as_reports(name, xy, height_m, START_S + at + flown / SPEED_MS, **more)


def departure(name, gate=200, runway=140, *, at=0, interval_s=4, **more):
    xy, flown = along([[0, 0], towards(runway, 9e3), towards(gate, 90e3)], interval_s)
    height_m = np.minimum(flown * 0.1, 7000)
    return as_reports(name, xy, height_m, START_S + at + flown / SPEED_MS, **more)


def stream(make, prefix, count, gate, *, at=0, spread_deg=1.5, **more):
    """Several flights through one gate, five minutes apart."""
    gates = gate + spread_deg * np.linspace(-1, 1, count)
    return pl.concat(make(f"{prefix}{k}", g, at=at + 300 * k, **more) for k, g in enumerate(gates))


def taxiing(name, at, seconds, start=(0, 0), altitude_ft=None, airport=ZURICH):
    time_s = np.arange(0, seconds, 4.0)
    xy = np.array(start) + np.column_stack(
        [300 * np.sin(time_s / 60), 300 * (1 - np.cos(time_s / 60))]
    )
    table = as_reports(name, xy, 0 * time_s, START_S + at + time_s, airport)
    return table if altitude_ft is None else table.with_columns(altitude=pl.lit(float(altitude_ft)))


def end_s(reports):
    return reports["timestamp"].dt.epoch("ms").max() / 1e3 - START_S


def runway_named(name, airport=ZURICH):
    return next(runway for runway in runways_of(airport) if runway.name == name)


def flight(name, corners, heights, *, at=0, interval_s=4, airport=ZURICH, **more):
    """Along these corners, with `heights(flown, to_go)` in metres."""
    xy, flown = along(corners, interval_s)
    height_m = heights(flown, flown[-1] - flown)
    return as_reports(name, xy, height_m, START_S + at + flown / SPEED_MS, airport, **more)


def on_line(runway, along_m, aside_m=0):
    """A place so far past a runway's threshold, and to the right of its centre line."""
    course = runway.course_deg
    return (
        towards(course, along_m)
        + towards(course + 90, aside_m)
        + np.array([runway.x_m, runway.y_m])
    )


def landing(name, runway, gate=60, *, aside=0, final_m=20e3, airport=ZURICH, **more):
    """Down a 3° path to a charted runway, and 1 km along it."""
    end = runway_named(runway, airport)
    corners = [towards(gate, 90e3), on_line(end, -final_m, aside), on_line(end, 1000, aside)]
    ground_m = end.elevation_m - airport.elevation_m

    def heights(_, to_go):
        return ground_m + 0.0524 * np.maximum(to_go - 650, 0)

    return flight(name, corners, heights, airport=airport, **more)


def take_off(name, runway, gate=200, *, turn_m=9e3, airport=ZURICH, **more):
    """From a charted runway, with a roll of 1.5 km and a climb of 10%."""
    end = runway_named(runway, airport)
    corners = [on_line(end, 0), on_line(end, turn_m), towards(gate, 90e3)]
    ground_m = end.elevation_m - airport.elevation_m

    def heights(flown, _):
        return ground_m + np.clip((flown - 1500) * 0.1, 0, 7000)

    return flight(name, corners, heights, airport=airport, **more)


def anonymous(reports, **identity):
    return reports.drop("flight_id").with_columns(**{k: pl.lit(v) for k, v in identity.items()})


def together(*tables):
    return tmaflow.read(pl.concat(tables, how="diagonal_relaxed"))


def flights_of(*tables, airport=ZURICH):
    """Return the table of all flights, and the usable movements."""
    found = find_movements(together(*tables), airport, 40 * NM)
    return found.table, found.movements
