"""What each leg did at this airport: arrive, depart, fly circuits, approach, or nothing."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.flights.assemble import DESCRIPTION
from tmaflow.flights.legs import DIP, Legs
from tmaflow.flights.points import EN_ROUTE_M
from tmaflow.flights.screen import NO_POSITION, OUTSIDE, PASSES, TOO_BRIEF, VISITS
from tmaflow.flights.trimming import Parts, Trimmed, inside, trim
from tmaflow.flights.verdicts import Verdicts
from tmaflow.support.arrays import Bools, Floats, Ints, Records
from tmaflow.tracking.evidence import DIRECTION, LETTER
from tmaflow.tracking.stretches import SX, SY, SZ, TIME
from tmaflow.tracking.tracks import Tracks, X, Y, Z
from tmaflow.units import FT

GO_AROUND, LOW_APPROACH, TOUCH_AND_GO = "go_around", "low_approach", "touch_and_go"

_CIRCUIT_M = 15_000.0  # a flight that stays this near has neither arrived nor departed
_HIGHEST_FINAL_M, _HIGHEST_UNALIGNED_M = 2500 * FT, 1000 * FT  # of a dip that was an approach
_TOUCHING_M = 70 * FT  # altitudes come in steps of up to 100 ft
_COMING_ROUND_S = 90.0  # a dip that is followed sooner by a landing was a false altitude
# What a reason is worth: of an aircraft's legs the best is listed, and every visit.
_OUTSIDE, _PASSING, _NEIGHBOURS, _VISIT = range(4)


class Outcomes(NamedTuple):
    """`table` has a row for each track of `trimmed`, and then for each of `traffic`."""

    table: pl.DataFrame
    trimmed: Trimmed
    traffic: Tracks
    approaches: pl.DataFrame  # those that did not end in a landing, with the `row` of their flight
    aliases: pl.DataFrame  # each given id, as `alias`, with a flight that bore it


def sort_out(legs: Legs, verdicts: Verdicts, radius_m: float) -> Outcomes:
    """Take one batch of legs, with its own verdicts. Its altitudes are corrected in place."""
    count, (offsets, time_s, state) = legs.tracks.flight_count, legs.tracks
    found, names = verdicts.found, _runway_names(verdicts)
    origin, destination = found["field"][:count], found["field"][count : 2 * count]
    starts, lasts = offsets[:-1], offsets[1:] - 1
    range_m = np.hypot(state[:, X], state[:, Y])
    pressure_m = verdicts.pressure.at(time_s[np.where(destination == 0, lasts, starts)])[0].round()
    for tracks in legs.tracks, legs.reported:
        tracks.state[:, Z] -= np.repeat(pressure_m.astype(np.float32), tracks.lengths)

    last_out, first_back = lasts.copy(), starts.copy()
    circuit = np.zeros(count, bool)
    for i in np.flatnonzero((origin == 0) & (destination == 0)):  # parted at its farthest point
        last_out[i] = first_back[i] = starts[i] + range_m[starts[i] : lasts[i] + 1].argmax()
        circuit[i] = range_m[last_out[i]] <= min(_CIRCUIT_M, radius_m)
    out, back = (np.flatnonzero((field == 0) & ~circuit) for field in (origin, destination))
    leg, point = np.concatenate([out, back]), np.concatenate([out, count + back])
    parts = Parts(
        point >= count,
        np.concatenate([starts[out], lasts[back]]),
        np.concatenate([last_out[out], first_back[back]]),
        np.where(found["named"][point] >= DIRECTION, found["runway"][point], -1),
        verdicts.runway_time_s[point],
    )
    trimmed = trim(legs, parts, verdicts.around.runways, radius_m)
    movements = legs.table[leg].with_columns(
        *names[point],
        movement=pl.Series(["departure", "arrival"])[parts.landing.astype(int)],
        start_s=trimmed.tracks.time_s[trimmed.tracks.offsets[:-1]],
        end_s=trimmed.tracks.time_s[trimmed.tracks.offsets[1:] - 1],
        runway_time_s=parts.runway_time_s,
        leg=leg,
        **trimmed.quality,
    )
    approaches = _approaches(legs, verdicts, names, pressure_m, back)
    reasons = _why_no_movement(legs, verdicts, approaches, circuit, range_m, radius_m)
    others = _others(
        legs, reasons.with_columns(*names[count : 2 * count]), leg, circuit, approaches, radius_m
    )
    table = pl.concat([movements, others], how="diagonal_relaxed").with_row_index("row")
    # Of an aircraft's several ids, a movement keeps the one that it had at the runway.
    given = pl.when(pl.col("movement") == "arrival").then("last_id").otherwise("first_id")
    table = table.with_columns(
        flight_id=pl.coalesce(given, legs.sessions["flight_id"].gather(table["session"])),
        pressure_correction_ft=pl.Series(0 - (pressure_m / FT).round()).gather(table["leg"]),
    )
    listed = others["leg"].drop_nulls().to_numpy()
    traffic = inside(legs.tracks.take(listed.astype(np.int64)), radius_m)
    traffic = traffic._replace(
        offsets=np.pad(traffic.offsets, (0, len(others) - len(listed)), "edge")
    )
    # A leg that is both a departure and an arrival makes its approaches as the latter.
    owners = table.drop_nulls("leg").unique("leg", keep="last").select("leg", "row")
    approaches = approaches.join(owners, "leg", maintain_order="left").drop("leg")
    firsts = table.unique("session", keep="first").select(
        "session", "flight_id", *DESCRIPTION, "start_s", "end_s"
    )
    aliases = legs.aliases.join(firsts, "session", maintain_order="left").drop("session")
    table = table.drop("row", "leg", "session", "first_id", "last_id")
    return Outcomes(table, trimmed, traffic, approaches, aliases)


def _runway_names(verdicts: Verdicts) -> pl.DataFrame:
    """Return as much of each low point's runway as is sure."""
    found = verdicts.found
    named = np.where(found["field"] == 0, found["named"], 0)
    names = [None, *(name for r in verdicts.runways for name in (r.direction, r.name))]
    direction = np.where(named >= DIRECTION, 2 * found["runway"] + 1, 0)
    known = pl.Series(names, dtype=pl.String)
    return pl.DataFrame(
        {"runway": known[direction + (named == LETTER)], "direction": known[direction]}
    )


def _approaches(
    legs: Legs, verdicts: Verdicts, names: pl.DataFrame, pressure_m: Floats, arrivals: Ints
) -> pl.DataFrame:
    """Return the dips that were approaches to this airport."""
    rows = np.flatnonzero((legs.low_points["kind"] == DIP) & (verdicts.found["field"] == 0))
    dips, found, field = legs.low_points[rows], verdicts.found[rows], verdicts.around.fields[0]
    lowest = dips["stretch"][:, 0]
    altitude_m = lowest[:, SZ] - pressure_m[dips["leg"]]
    height_m = altitude_m - field["elevation_m"]
    lands = verdicts.found["field"][legs.tracks.flight_count + dips["leg"]] == 0
    left_s = legs.tracks.time_s[legs.tracks.offsets[dips["leg"] + 1] - 1] - lowest[:, TIME]
    low = height_m < np.where(found["named"] >= DIRECTION, _HIGHEST_FINAL_M, _HIGHEST_UNALIGNED_M)
    touches = (
        (height_m < _TOUCHING_M)
        & (dips["level"] > 0)
        & (verdicts.runway_time_s[rows] < lowest[:, TIME])
    )
    event = np.select(
        [touches, np.isin(dips["leg"], arrivals)], [TOUCH_AND_GO, GO_AROUND], LOW_APPROACH
    )
    table = names[rows].select(
        "runway",
        leg=dips["leg"],
        event=pl.Series(event.tolist(), dtype=pl.String),
        start_s=lowest[:, TIME],
        end_s=dips["top_s"],
        x_m=lowest[:, SX],
        y_m=lowest[:, SY],
        altitude_m=altitude_m,
    )
    return table.filter(low & (~lands | (left_s > _COMING_ROUND_S)))


def _why_no_movement(
    legs: Legs,
    verdicts: Verdicts,
    approaches: pl.DataFrame,
    circuit: Bools,
    range_m: Floats,
    radius_m: float,
) -> pl.DataFrame:
    """Return each leg's `reason`, should it be no movement, and how much that is worth telling."""
    count, (offsets, _, state) = legs.tracks.flight_count, legs.tracks
    origin, destination = verdicts.found["field"][: 2 * count].reshape(2, count)
    served = np.where(destination > 0, destination, origin)
    lowest_m = np.fmin.reduceat(np.where(range_m <= radius_m, state[:, Z], np.nan), offsets[:-1])
    codes = np.array([f"serves {airport.code}" for airport in verdicts.around.airports], object)
    touched = approaches.filter(event=TOUCH_AND_GO)["leg"]
    cases: list[tuple[Records, object]] = [
        (circuit, VISITS[0]),
        (np.isin(np.arange(count), touched), VISITS[1]),
        (np.isin(np.arange(count), approaches["leg"]), VISITS[2]),
        (served > 0, codes[served]),
        (np.minimum.reduceat(range_m, offsets[:-1]) > radius_m, OUTSIDE),
        (
            lowest_m > verdicts.around.fields[0]["elevation_m"] + EN_ROUTE_M,
            "stays above the terminal area",
        ),
        (np.ones(count, bool), PASSES),
    ]
    holds = [case for case, _ in cases]
    reasons = np.select(holds, [np.array(reason, object) for _, reason in cases], "")
    worth = np.select(holds, [_VISIT, _VISIT, _VISIT, _NEIGHBOURS, _OUTSIDE, _PASSING, _PASSING])
    return legs.table.with_columns(
        reason=pl.Series(reasons.tolist(), dtype=pl.String),
        worth=worth,
        start_s=legs.tracks.time_s[offsets[:-1]],
        end_s=legs.tracks.time_s[offsets[1:] - 1],
    )


def _others(
    legs: Legs,
    reasons: pl.DataFrame,
    moving: Ints,
    circuit: Bools,
    approaches: pl.DataFrame,
    radius_m: float,
) -> pl.DataFrame:
    """Return a row for each leg that used this airport, or is the best of a session that did not.

    Sessions with no leg come last.
    """
    last = approaches.unique("leg", keep="last").select("leg", approached="runway")
    table = reasons.with_columns(leg=pl.int_range(pl.len()), circuit=circuit)
    table = table.join(last, "leg", "left", maintain_order="left")
    moves = pl.col("leg").is_in(moving.tolist())
    best = pl.col("leg") == pl.col("leg").get(pl.col("worth").arg_max()).over("session")
    table = table.filter(
        ~moves & ((pl.col("worth") == _VISIT) | (best & ~moves.any().over("session")))
    )
    runway = pl.when("circuit").then("runway").otherwise("approached")
    table = table.with_columns(runway=runway).drop("worth", "circuit", "approached", "direction")

    idle = legs.sessions.with_columns(session=pl.int_range(pl.len()))
    idle = idle.join(legs.table, "session", "anti", maintain_order="left").drop("flight_id")
    nearest_m = pl.col("nearest_m")
    unplaced = pl.when(nearest_m.is_infinite()).then(pl.lit(NO_POSITION))
    reason = unplaced.when(nearest_m > radius_m).then(pl.lit(OUTSIDE))
    idle = idle.with_columns(reason=reason.otherwise(pl.lit(TOO_BRIEF))).drop("nearest_m")
    return pl.concat([table, idle], how="diagonal_relaxed").with_columns(movement=pl.lit("other"))
