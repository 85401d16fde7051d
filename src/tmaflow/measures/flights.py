"""The measures of each flight."""

import numpy as np
import polars as pl

from tmaflow.flights.tracks import VX, VY, Movements, Tracks, X, Y, Z
from tmaflow.intent.aircraft import with_aircraft_class
from tmaflow.measures.holds import find_holds
from tmaflow.measures.level_flight import level_flight
from tmaflow.measures.offsets import offsets_from_lines
from tmaflow.measures.vertical import find_go_arounds
from tmaflow.reports import from_epoch
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.kernels import kernel
from tmaflow.units import FT, NM

# A flight that lacks more is seen only in part. Final approach holds fewer surprises.
_MOST_UNSEEN_INNER_S, _MOST_UNSEEN_OUTER_S = 150.0, 75.0


def find_events(movements: Movements) -> pl.DataFrame:
    """Return each hold and go-around, placed where it began. `flight` is a row of `movements`."""
    tracks, airport = movements.tracks, movements.airport
    holds = find_holds(tracks, airport.elevation_m if has_altitudes(movements) else -np.inf)
    go_arounds = find_go_arounds(tracks, airport.elevation_m)
    flight, first, last = np.concatenate([holds, go_arounds]).T
    state = tracks.state[first].astype(float)
    latitude, longitude = airport.to_degrees(state[:, X], state[:, Y])
    start_s, end_s = (pl.lit(pl.Series(tracks.time_s[rows])) for rows in (first, last))
    return pl.select(
        flight=pl.Series(flight),
        flight_id=movements.table["flight_id"].gather(flight),
        event=pl.Series(["hold"] * len(holds) + ["go_around"] * len(go_arounds), dtype=pl.String),
        start=from_epoch(start_s),
        end=from_epoch(end_s),
        duration_s=end_s - start_s,
        latitude=pl.Series(latitude.round(5)),
        longitude=pl.Series(longitude.round(5)),
        altitude_ft=pl.Series(state[:, Z] / FT),
    ).sort("start", "flight_id")


def measure_flights(
    movements: Movements, profiles: Tracks, events: pl.DataFrame, names: list[str], lines: Floats
) -> pl.DataFrame:
    """Return the table of `movements` with every measure, given the flows' centre lines."""
    tracks = movements.tracks
    first, last = tracks.offsets[:-1], tracks.offsets[1:] - 1
    arriving = (movements.table["movement"] == "arrival").to_numpy()
    level = level_flight(movements, profiles)
    holds, go_arounds = (events.filter(event=name) for name in ("hold", "go_around"))
    table = with_aircraft_class(movements.table.hstack(level)).with_columns(
        aircraft_class=pl.concat_str(
            "wake", "approach_category", separator="/", ignore_nulls=True
        ).replace("", None),
        direction=_direction(movements),
        duration_s=tracks.time_s[last] - tracks.time_s[first],
        distance_nm=_flown_m(tracks.offsets, tracks.time_s, tracks.state) / NM,
        holds=np.bincount(holds["flight"], minlength=len(first)),
        hold_s=np.bincount(holds["flight"], holds["duration_s"], len(first)).astype(float),
        go_arounds=np.bincount(go_arounds["flight"], minlength=len(first)),
    )
    table = _with_nearest_flow(table, tracks, names, lines)
    inner, outer = np.where(arriving, last, first), np.where(arriving, first, last)
    table = _with_extent(table, tracks.state[inner], tracks.state[outer])
    if not has_altitudes(movements):
        unknown = *level.columns, "go_arounds", "height_offset_ft"
        table = table.with_columns(pl.lit(None, table[name].dtype).alias(name) for name in unknown)
    return table


def has_altitudes(movements: Movements) -> bool:
    """Return whether the input has any."""
    return not np.isnan(movements.reported.state[:, Z]).all()


def _direction(movements: Movements) -> pl.Expr:
    """Return the runway without telling parallel ones apart."""
    runways = movements.runways
    directions = dict(runways.select("runway", "direction").rows()) if len(runways) else {}
    return pl.col("runway").cast(pl.String).replace(directions)


@kernel
def _flown_m(offsets: Ints, time_s: Floats, state: Floats) -> Floats:
    """Sum steps of at least a few seconds: over shorter ones, noise would add distance."""
    flown_m = np.empty(len(offsets) - 1)
    for flight in range(len(flown_m)):
        flown_m[flight], a, stop = 0.0, offsets[flight], offsets[flight + 1]
        for b in range(a + 1, stop):
            if time_s[b] - time_s[a] >= 8 or b == stop - 1:
                dx, dy = state[b, X] - state[a, X], state[b, Y] - state[a, Y]
                flown_m[flight] += np.sqrt(dx * dx + dy * dy)
                a = b
    return flown_m


def _with_nearest_flow(
    table: pl.DataFrame, tracks: Tracks, names: list[str], lines: Floats
) -> pl.DataFrame:
    """A flight's own flow; for an outlier the nearest, on its runway if that has any flow."""
    flights = table.select("flow", "movement", "direction").with_row_index("flight")
    flows = (
        flights.drop_nulls("flow")
        .group_by(nearest_flow="flow")
        .agg(
            pl.col("movement").first(), flow_direction=pl.col("direction").drop_nulls().mode().min()
        )
        .join(
            pl.Series("nearest_flow", names, pl.String).to_frame().with_row_index("line"),
            "nearest_flow",
        )
    )
    own = flights.join(
        flows.drop("movement"), left_on="flow", right_on="nearest_flow", coalesce=False
    )
    same_runway = (pl.col("direction") == pl.col("flow_direction")).fill_null(False)
    others = flights.filter(pl.col("flow").is_null()).join(flows, "movement")
    others = others.filter(same_runway | ~same_runway.any().over("flight"))
    pairs = pl.concat([own, others]).select("flight", "line", "nearest_flow", "flow_direction")
    offsets = offsets_from_lines(
        tracks, lines, pairs["flight"].to_numpy(), pairs["line"].to_numpy()
    )
    nearest = (
        pairs.hstack(offsets).sort("mean_offset_nm", "nearest_flow").unique("flight", keep="first")
    )
    table = table.with_row_index("flight").join(nearest, "flight", "left", maintain_order="left")
    return table.drop("flight", "line")


def _with_extent(table: pl.DataFrame, inner: Floats, outer: Floats) -> pl.DataFrame:
    """Add how near and how far each flight was seen, and whether its flow is seen much further.

    What it lacks is the time to go from its ends to its flow's usual ones, at the speed last seen.
    """
    ends = pl.DataFrame(
        {
            "inner_nm": np.hypot(inner[:, X], inner[:, Y]) / NM,
            "outer_nm": np.hypot(outer[:, X], outer[:, Y]) / NM,
            "inner_speed": np.hypot(inner[:, VX], inner[:, VY]),
            "outer_speed": np.hypot(outer[:, VX], outer[:, VY]),
            "past_airport": (inner[:, :Z] * inner[:, VX : VY + 1]).sum(axis=1),
        }
    ).cast(pl.Float64)

    def usual(value: pl.Expr) -> pl.Expr:
        return value.filter(pl.col("flow").is_not_null()).median().over("nearest_flow")

    outwards = pl.when(pl.col("movement") == "arrival").then(-1).otherwise(1)
    start_m = (outwards * pl.col("past_airport") / pl.col("inner_speed")).fill_nan(0)
    outer_m = pl.col("outer_nm") * NM
    # The rest of a roll is short, and would seem long at the speed of taxiing.
    inner_speed = pl.max_horizontal("inner_speed", usual(pl.col("inner_speed")))
    lacks = (
        (start_m - usual(start_m)) / inner_speed > _MOST_UNSEEN_INNER_S,
        (usual(outer_m) - outer_m) / pl.col("outer_speed") > _MOST_UNSEEN_OUTER_S,
    )
    return table.hstack(ends).with_columns(partial=pl.any_horizontal(lacks).fill_null(False))
