"""Which procedure each flight flew, where it left it, and whether it kept to it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.flights.movements import Movements, before_holes
from tmaflow.procedures.chart import serves
from tmaflow.procedures.legs import (
    FIT,
    ON_LINE_M,
    RUN_M,
    STEP_M,
    fit_line,
    greatest_offsets,
    legs_of,
)
from tmaflow.support.arrays import Bools, Floats, Ints, Records
from tmaflow.support.geometry import along_m, interpolated
from tmaflow.tracks import Tracks, Z, rows_of
from tmaflow.units import FT, NM, parse_altitude, parse_distance

COLUMNS = pl.Schema(
    {
        "procedure": pl.String(),
        "transition": pl.String(),
        "left_procedure_early": pl.Boolean(),
        "left_procedure_nm": pl.Float64(),
        "left_procedure_ft": pl.Float64(),
        "procedure_offset_nm": pl.Float64(),
        "kept_track": pl.Boolean(),
    }
)
_MOST_ASIDE = 0.5  # about 30°. A departure that ends further from a SID is bound elsewhere
_LEAST_SCORE_M = 100.0  # to pass one waypoint of a SID is enough, but only near the airport


@dataclass(frozen=True)
class Keeping:
    """A departure keeps track if it stays within a tolerance, up to a height above the airport."""

    tolerance_m: float = 1500.0
    ceiling_m: float = 7000 * FT

    @classmethod
    def parse(cls, within: str, up_to: str) -> Self:
        """Read a distance `within` and a height `up_to`, each with its unit."""
        keeping = cls(parse_distance(within), parse_altitude(up_to))
        if not (keeping.tolerance_m and keeping.ceiling_m):
            raise InputError(f"No flight keeps within {within} up to {up_to}. Give more than 0.")
        return keeping


class _Line(NamedTuple):
    procedure: str
    transition: str | None
    runway: str | None
    legs: Records


def is_filed(filed: pl.Expr, procedure: pl.Expr) -> pl.Expr:
    """Return whether a `filed` name is that of a `procedure`, which may lack its number."""
    charted, planned = (n.str.to_uppercase().str.replace_all(r"\W", "") for n in (procedure, filed))
    return (planned == charted) | (planned.str.replace(r"\d[A-Z]?$", "") == charted)


def filed_procedure() -> pl.Expr:
    """Return the SID of a departure's flight plan, or the STAR of an arrival's."""
    return pl.when(pl.col("movement") == "arrival").then("star").otherwise("sid")


def match_procedures(
    movements: Movements, procedures: pl.DataFrame, keeping: Keeping | None = None
) -> pl.DataFrame:
    """Return the `COLUMNS` for each of the `movements`, given the chart's `procedures`.

    A flight's procedure is that of its runway which it followed furthest and most closely. An
    arrival must fly some miles of it. A departure must fly the part that its transitions share,
    and go on in its general direction.
    """
    flights = movements.table.select("movement", "runway", filed=filed_procedure()).with_row_index()
    parts = [pl.DataFrame(schema={"index": pl.UInt32, **COLUMNS})]
    for (movement, runway), group in flights.group_by("movement", "runway"):
        departing = movement == "departure"
        if lines := _lines(procedures.filter(movement=movement), runway, departing):
            tracks = movements.tracks.take(group["index"].to_numpy())
            found = _match(
                tracks, group["filed"], lines, departing, movements, keeping or Keeping()
            )
            parts.append(group.select("index").hstack(found))
    rows = flights.select("index").join(pl.concat(parts), "index", "left", maintain_order="left")
    return rows.drop("index")


def _lines(procedures: pl.DataFrame, runway: str | None, departing: bool) -> list[_Line]:
    lines = []
    for _, points in procedures.group_by("line", maintain_order=True):
        legs = legs_of(points.select("x_m", "y_m").to_numpy(), departing)
        line = _Line(*points.select("procedure", "transition", "runway").row(0), legs)  # type: ignore[call-arg]
        if len(legs) and serves(line.runway, runway):
            lines.append(line)
    for line in lines:
        _mark_defining(line, lines)
    return lines


def _mark_defining(line: _Line, lines: list[_Line]) -> None:
    """Mark the legs that all transitions share: they are what makes it this SID."""
    count = len(line.legs)
    for other in lines:
        if (other.procedure, other.runway) == (line.procedure, line.runway):
            steps, others = (each.legs[["dx", "dy"]].tolist() for each in (line, other))
            pairs = enumerate(zip(steps[:count], others, strict=False))
            count = next((k for k, (a, b) in pairs if a != b), count)
    line.legs["defining"][: max(count, 1)] = True


def _match(
    tracks: Tracks,
    filed: pl.Series,
    lines: list[_Line],
    departing: bool,
    movements: Movements,
    keeping: Keeping,
) -> pl.DataFrame:
    """Return the `COLUMNS` of tracks that share a movement and a runway."""
    offsets, points = _resampled(tracks)
    fits = np.zeros((len(lines), len(filed)), FIT)
    for line, line_fit in zip(lines, fits, strict=True):
        fit_line(offsets, points, line.legs, departing, line_fit)
    best = _choose(fits, lines, filed, departing)
    flights = np.arange(len(best))
    fit = fits[best, flights]

    same = _alike([line.procedure for line in lines])[:, best]
    rivals = same & ~_alike([line.transition for line in lines])[:, best]
    is_plain = fit["flown_m"] - (fits["flown_m"] * rivals).max(axis=0) >= RUN_M
    left, offset_m = np.full((len(best), 3), np.nan), np.full(len(best), np.nan)
    for k in np.unique(best[best >= 0]):
        line_fit = np.flatnonzero(best == k)
        last, stops = fit["last_point"][line_fit], offsets[line_fit + 1]
        left[line_fit] = _leaving(points, last, stops, lines[k].legs, movements.radius_m)
        if departing and movements.has_altitudes:
            kin = [line for line in lines if line.procedure == lines[k].procedure]
            offset_m[line_fit] = _offsets_m(tracks.take(line_fit), kin, movements, keeping)

    early, left_m, altitude_m = left.T
    transitions = pl.Series([line.transition for line in lines], dtype=pl.String)
    columns: dict[str, Any] = {
        "procedure": pl.Series([line.procedure for line in lines]).gather(best),
        "transition": transitions.gather(best).set(pl.Series(~is_plain), None),
        "left_procedure_early": pl.Series(early, nan_to_null=True) > 0,
        "left_procedure_nm": (left_m / NM).round(1),
        "left_procedure_ft": (altitude_m / FT).round(-1) if movements.has_altitudes else None,
        "procedure_offset_nm": (offset_m / NM).round(2),
        "kept_track": pl.Series(offset_m, nan_to_null=True) <= keeping.tolerance_m,
    }
    table = pl.DataFrame(columns, COLUMNS, nan_to_null=True)
    return table.select(pl.when(pl.Series(best >= 0)).then(pl.all()))


def _alike(values: list[Any]) -> Bools:
    return np.array([[a == b for b in values] for a in values])


def _resampled(tracks: Tracks) -> tuple[Ints, Floats]:
    """Return offsets, and x, y, z and direction every `STEP_M` along tracks, but in no hole."""
    xyz = tracks.state[:, : Z + 1].astype(float)
    flown_m = along_m(xyz)
    first_m, last_m = flown_m[tracks.offsets[:-1]], flown_m[tracks.offsets[1:] - 1]
    offsets, steps = rows_of(*(np.ceil(m / STEP_M).astype(np.int64) for m in (first_m, last_m)))
    seen = ~before_holes(tracks)[np.searchsorted(flown_m, steps * STEP_M, "right") - 1]
    points = interpolated(steps * STEP_M, flown_m, xyz)
    ahead = interpolated(
        np.minimum((steps + 1) * STEP_M, last_m.repeat(np.diff(offsets))), flown_m, xyz[:, :Z]
    )
    points = np.hstack([points, ahead - points[:, :Z]])
    return np.append(0, np.cumsum(seen))[offsets], points[seen]


def _choose(fits: Records, lines: list[_Line], filed: pl.Series, departing: bool) -> Ints:
    """Return the line that each flight flew, or -1 if none did or two procedures tie."""
    flew = fits["flown_m"] >= RUN_M
    if departing:
        flew |= fits["score_m"] >= _LEAST_SCORE_M
        flew &= fits["defining"] & (fits["aside"] < _MOST_ASIDE)
    as_filed = filed.to_frame("filed").select(
        is_filed(pl.col("filed"), pl.lit(line.procedure)).fill_null(False).alias(str(k))
        for k, line in enumerate(lines)
    )
    # Between procedures that were flown about alike, the plan decides, and then where it was bound.
    bonus_m = ON_LINE_M * (as_filed.to_numpy().T - fits["aside"])
    score = np.where(flew, fits["score_m"] + bonus_m, -np.inf)
    best = score.argmax(axis=0)
    same = _alike([line.procedure for line in lines])[:, best]
    lead = score.max(axis=0) > np.where(same, -np.inf, score).max(axis=0)
    return np.where(lead, best, -1)


def _leaving(points: Floats, last: Ints, stops: Ints, legs: Records, radius_m: float) -> Floats:
    """Return whether flights left a line before its end, how far out and how high; or NaN.

    `last` is each one's last point on it, and `stops` the end of its points.
    """
    here, after = points[last], points[np.minimum(last + 1, stops - 1)]
    out_m = np.hypot(*here[:, :Z].T)
    seen = (last + 1 < stops) & (np.hypot(*(after - here)[:, :Z].T) < 2 * STEP_M)
    ends = np.column_stack([legs["x"] + legs["dx"], legs["y"] + legs["dy"]])
    at = np.linalg.norm(here[:, None, :Z] - ends, axis=2) < ON_LINE_M + STEP_M
    at_edge = ~seen & (out_m > radius_m - ON_LINE_M)
    early = np.select([at[:, -1] | at_edge, seen], [False, True], np.nan)
    # Somewhere on a leg that is not drawn, it turned away from the next waypoint.
    placed = seen & ~(at[:, :-1] & ~legs["drawn"][1:]).any(axis=1)
    return np.column_stack([early, *np.where(placed, [out_m, here[:, Z]], np.nan)])


def _offsets_m(
    tracks: Tracks, lines: list[_Line], movements: Movements, keeping: Keeping
) -> Floats:
    """Return each departure's greatest offset from the transition that it kept to best.

    It is NaN if the flight cannot be judged. One that strayed is judged however little was seen.
    """
    ceiling_m = movements.airport.elevation_m + keeping.ceiling_m
    offset_m, unseen = np.array(
        [greatest_offsets(tracks, line.legs, ceiling_m) for line in lines]
    ).swapaxes(0, 1)
    best = np.nan_to_num(offset_m, nan=np.inf).argmin(axis=0), np.arange(tracks.flight_count)
    at_edge = np.hypot(*tracks.state[tracks.offsets[1:] - 1, :Z].T) > movements.radius_m - STEP_M
    hidden = before_holes(tracks) & (tracks.state[:, Z] < ceiling_m)
    whole = ((unseen[best] == 0) | at_edge) & ~np.logical_or.reduceat(hidden, tracks.offsets[:-1])
    return np.where(whole | (offset_m[best] > keeping.tolerance_m), offset_m[best], np.nan)
