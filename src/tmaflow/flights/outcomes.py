"""What each leg did at this airport: arrive, depart, fly circuits, approach, or nothing."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport.runways import Runway
from tmaflow.flights.holds import find_holds
from tmaflow.flights.legs import Legs
from tmaflow.flights.movements import FlightEvent
from tmaflow.flights.points import EN_ROUTE_M
from tmaflow.flights.screen import Cause, first_cause
from tmaflow.flights.trimming import Parts, Trimmed, inside, trim
from tmaflow.reports import MOVEMENTS
from tmaflow.runways.airfields import Airfields
from tmaflow.runways.assign import Certainty, Low
from tmaflow.settings import Settings
from tmaflow.support.arrays import Bools, Floats, Ints, Records
from tmaflow.tracking.gate import HOLE_S
from tmaflow.tracks import Tracks, X, Y, Z
from tmaflow.units import FT

_CIRCUIT_M = 15_000.0  # a flight that stays this near has neither arrived nor departed
_HIGHEST_FINAL_M, _HIGHEST_UNALIGNED_M = 2500 * FT, 1000 * FT  # of a dip that was an approach
_TOUCHING_M = 110 * FT  # altitudes come in steps of up to 100 ft, and may be one out
_WELL_INSIDE, _TERMINAL_M = 0.75, 12_000 * FT  # where a track ends for want of low coverage
_COMING_ROUND_S = 90.0  # a dip that is followed sooner by a landing was a false altitude


class Outcomes(NamedTuple):
    """`table` has a row for each movement, then each other leg, then each flight with no leg."""

    table: pl.DataFrame
    movements: Trimmed
    others: Tracks  # inside the radius
    events: pl.DataFrame  # each with the row of its `track`


def outcomes_of(
    legs: Legs, airfields: Airfields, runways: tuple[Runway, ...], settings: Settings
) -> Outcomes:
    """Take legs whose low points have been assigned. Their altitudes are corrected in place."""
    points, count, (offsets, time_s, state) = legs.low_points, len(legs.table), legs.tracks
    found, names = points["assignment"], _runway_names(points["assignment"], runways)
    origin, destination = found["field"][: 2 * count].reshape(2, count)
    starts, lasts, range_m = offsets[:-1], offsets[1:] - 1, np.hypot(state[:, X], state[:, Y])
    # One that has been in view ever since it landed here can only have left from here.
    same = (legs.table["name"] == legs.table["name"].shift()).fill_null(False).to_numpy()
    in_view = time_s[starts] - points["ground_s"][:count] < HOLE_S
    origin = np.where((origin < 0) & same & in_view & (np.roll(destination, 1) == 0), 0, origin)
    pressure_m = points["prior"]["pressure_m"][
        np.arange(count) + count * (destination == 0)
    ].round()
    for tracks in legs.tracks, legs.reported:
        tracks.state[:, Z] -= np.repeat(pressure_m.astype(np.float32), tracks.lengths)

    last_out, first_back, circuit = lasts.copy(), starts.copy(), np.zeros(count, bool)
    for i in np.flatnonzero((origin == 0) & (destination == 0)):  # parted at its farthest point
        last_out[i] = first_back[i] = starts[i] + range_m[starts[i] : lasts[i] + 1].argmax()
        circuit[i] = range_m[last_out[i]] <= min(_CIRCUIT_M, settings.radius_m)
    out, back = (np.flatnonzero((field == 0) & ~circuit) for field in (origin, destination))
    leg, point = np.concatenate([out, back]), np.concatenate([out, count + back])
    parts = Parts(
        landing=point >= count,
        near=np.concatenate([starts[out], lasts[back]]),
        far=np.concatenate([last_out[out], first_back[back]]),
        runway=np.where(found["certainty"][point], found["runway"][point], -1),
        runway_time_s=points["runway_time_s"][point],
        pressure_m=pressure_m[leg],
    )
    trimmed = trim(legs, range_m, parts, airfields, settings)
    elevation_m = airfields.fields["elevation_m"][0]
    table = legs.table.with_columns(pressure_correction_ft=0 - (pressure_m / FT).round())
    movements = table[leg].with_columns(
        *names[point],
        *trimmed.facts,
        movement=pl.Series(MOVEMENTS)[parts.landing.astype(int)],
        start_s=trimmed.tracks.time_s[trimmed.tracks.offsets[:-1]],
        end_s=trimmed.tracks.time_s[trimmed.tracks.offsets[1:] - 1],
        runway_time_s=parts.runway_time_s,
    )

    approaches = _approaches(legs, names, pressure_m, elevation_m, back)
    within = range_m <= settings.radius_m
    lowest_m = np.fmin.reduceat(np.where(within, state[:, Z], np.nan), starts)
    served = np.where(destination > 0, destination, origin).clip(0)
    codes = pl.Series([None, *(each.code for each in airfields.airports[1:])], dtype=pl.String)
    last = approaches.unique("leg", keep="last").select("leg", "runway")
    touched = approaches.filter(event=FlightEvent.TOUCH_AND_GO.value)["leg"]
    cases = {
        Cause.CIRCUIT: circuit,
        Cause.TOUCH_AND_GO: np.isin(np.arange(count), touched),
        Cause.LOW_APPROACH: np.isin(np.arange(count), last["leg"]),
        Cause.SERVES: served > 0,
        Cause.LOST: _lost(points, settings.radius_m, elevation_m)[: 2 * count]
        .reshape(2, count)
        .any(axis=0),
        Cause.OUTSIDE: ~np.logical_or.reduceat(within, starts),
        Cause.ABOVE: lowest_m > elevation_m + EN_ROUTE_M,
        Cause.PASSES: np.ones(count, bool),
    }
    rest = np.setdiff1d(np.arange(count), leg)
    table = table.with_columns(leg=np.arange(count)).join(
        last, "leg", "left", maintain_order="left"
    )
    others = table.with_columns(
        cause=first_cause({why: pl.lit(pl.Series(holds)) for why, holds in cases.items()}),
        serves=codes.gather(served),
        runway=names["runway"][count : 2 * count].zip_with(pl.Series(circuit), table["runway"]),
        start_s=time_s[starts],
        end_s=time_s[lasts],
    )[rest]

    # A leg that is both a departure and an arrival makes its approaches as the latter.
    track = np.empty(count, np.int64)
    track[np.append(leg, rest)] = np.arange(len(leg) + len(rest))
    approaches = approaches.with_columns(track=track[approaches["leg"].to_numpy()]).drop("leg")
    events = pl.concat([approaches, find_holds(trimmed.tracks, elevation_m)], how="diagonal")
    table = pl.concat([movements, others, _idle(legs, settings.radius_m)], how="diagonal_relaxed")
    return Outcomes(table, trimmed, inside(legs.tracks.take(rest), settings.radius_m), events)


def _lost(points: Records, radius_m: float, elevation_m: float) -> Bools:
    """Return which low points lie well inside the circle, on a way to or from the ground."""
    x_m, y_m, z_m, _ = points["segment"][:, 0].T
    inside = np.hypot(x_m, y_m) < _WELL_INSIDE * radius_m
    return np.asarray(inside & points["prior"]["descended"] & (z_m < elevation_m + _TERMINAL_M))


def _runway_names(found: Records, runways: tuple[Runway, ...]) -> pl.DataFrame:
    """Return as much of each assignment's runway as is sure."""
    certainty = np.where(found["field"] == 0, found["certainty"], Certainty.NONE)
    names = pl.Series([None, *(n for r in runways for n in (r.direction, r.name))], dtype=pl.String)
    direction = np.where(certainty, 2 * found["runway"] + 1, 0)
    runway = direction + (certainty == Certainty.LETTER)
    return pl.DataFrame({"runway": names[runway], "direction": names[direction]})


def _approaches(
    legs: Legs, names: pl.DataFrame, pressure_m: Floats, elevation_m: float, arrivals: Ints
) -> pl.DataFrame:
    """Return the dips that were approaches to this airport."""
    here = legs.low_points["assignment"]["field"] == 0
    rows = np.flatnonzero((legs.low_points["kind"] == Low.DIP) & here)
    dips = legs.low_points[rows]
    leg, (x_m, y_m, z_m, time_s) = dips["leg"], dips["segment"][:, 0].T
    altitude_m, aligned = z_m - pressure_m[leg], dips["assignment"]["certainty"]
    low = altitude_m < elevation_m + np.where(aligned, _HIGHEST_FINAL_M, _HIGHEST_UNALIGNED_M)
    left_s = legs.tracks.time_s[legs.tracks.offsets[leg + 1] - 1] - time_s
    touches = (altitude_m < elevation_m + _TOUCHING_M) & dips["rolling"]
    cases = [touches & (dips["runway_time_s"] < time_s), np.isin(leg, arrivals)]
    event = np.select(
        cases, [FlightEvent.TOUCH_AND_GO, FlightEvent.GO_AROUND], FlightEvent.LOW_APPROACH
    )
    where = {"x_m": x_m, "y_m": y_m, "altitude_m": altitude_m}
    table = pl.DataFrame({"leg": leg, "start_s": time_s, "end_s": dips["top_s"], **where})
    table = table.with_columns(names["runway"][rows], event=pl.Series(event, dtype=pl.String))
    return table.filter(low & (~here[len(legs.table) + leg] | (left_s > _COMING_ROUND_S)))


def _idle(legs: Legs, radius_m: float) -> pl.DataFrame:
    """Return the flights with no leg."""
    nearest_m = pl.col("nearest_m")
    cases = {
        Cause.NO_POSITION: nearest_m.is_infinite(),
        Cause.OUTSIDE: nearest_m > radius_m,
        Cause.TOO_BRIEF: nearest_m <= radius_m,
    }
    idle = legs.flights.join(legs.table, "name", "anti", maintain_order="left")
    return idle.with_columns(cause=first_cause(cases))
