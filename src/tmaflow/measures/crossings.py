"""Where families that are in use at the same time cross, measured on real pairs of tracks."""

import math

import numpy as np
import polars as pl

from tmaflow.flights.level_flight import LEVEL_MS
from tmaflow.flights.movements import Movements
from tmaflow.measures.lookup import looked_up
from tmaflow.measures.places import FEWEST_FLIGHTS, in_degrees, with_place
from tmaflow.measures.spread import spread
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.kernels import inner, kernel
from tmaflow.support.sampling import GOLDEN_STEP
from tmaflow.tracking.gate import HOLE_S
from tmaflow.tracks import Tracks, X, Y, Z, first_of_each_step, rows_of
from tmaflow.units import FT, NM

PLACE_M = 5 * NM  # vectors spread a crossing this far from its middle

_MOST_PAIRS = 2000  # of two families: enough to tell a share to about 2 points
_SAME_TIME_S = 1200.0  # between the middles of two flights
_TOGETHER_S = 120.0
_STEP_S = 20.0
_SQUARES = 62  # across the circle: a row of them fits the bits of an integer
# Arrivals that merge weave across each other, as do departures. Those that cross keep an angle.
_LEAST_SINE, _COURSE_STEPS = math.sin(math.radians(30)), 3
_LOWEST_M = 1000 * FT  # over the airport: under it, it is the runways that cross
_LEAST_SHARE = 0.25  # of two families' pairs. Fewer are strays


_OF_EACH = "family", "movement", "direction"
_FIRST = ("upper", "lower", "latitude", "longitude", "gap_ft_p10", "gap_ft_median", "gap_ft_p90")


def find_crossings(flights: pl.DataFrame, movements: Movements) -> pl.DataFrame:
    """Return a row for each place where two families of `flights` cross, the busiest first.

    `movements` has the tracks of some of them. Only hours in which it has all are looked at.
    """
    tracked = movements.table.select("flight_id", track=pl.int_range(pl.len()))
    middle = pl.col("start") + (pl.col("end") - pl.col("start")) / 2
    flights = flights.select("flight_id", *_OF_EACH, "hour_start", time=middle)
    flights = looked_up(flights, tracked, "flight_id")
    whole = pl.col("track").is_not_null().all().over("hour_start")
    flights = flights.filter(whole, pl.col("family").is_not_null())
    pairs = _pairs(flights.sort("time", "flight_id"))
    tracks = movements.tracks
    tracks = tracks.only(first_of_each_step(tracks.time_s, _STEP_S))
    met = _meetings(
        tracks,
        _boxes(tracks, movements.radius_m),
        *pairs["track", "track_other"].to_numpy().T.copy(),
    )
    columns = "x_m", "y_m", "apart_s", "sine", "z_m", "level", "z_m_other", "level_other"
    points = pairs[met[:, 0].astype(int)].hstack(pl.DataFrame(met[:, 1:], columns, orient="row"))
    high = pl.max_horizontal("z_m", "z_m_other") > movements.airport.elevation_m + _LOWEST_M
    across = (pl.col("sine") >= _LEAST_SINE) | (pl.col("movement") != pl.col("movement_other"))
    table = in_degrees(_summed_up(points.filter(high, across)), movements.airport)
    return table.select(*_FIRST, pl.exclude(_FIRST))


def _pairs(flights: pl.DataFrame) -> pl.DataFrame:
    """Pair each flight with every `_other` of its time, of a family later in the alphabet.

    Of two busy families only some days are taken: each of their `pairs` has the `weight` of more.
    """
    time_s = flights["time"].dt.epoch("s").to_numpy()
    offsets, other = rows_of(*(time_s.searchsorted(time_s + k * _SAME_TIME_S) for k in (-1, 1)))
    one, family = np.arange(len(flights)).repeat(np.diff(offsets)), flights["family"].rank("dense")
    day = flights["time"].dt.epoch("d") * GOLDEN_STEP % 1  # mixes the weeks and their days
    pairs = pl.DataFrame(
        {"own": one, "other": other, "a": family[one], "b": family[other], "day": day[one]}
    )
    count = pl.len().over("a", "b")
    pairs = (
        pairs.filter(pl.col("a") < pl.col("b"))
        .sort("day", "own", "other")
        .with_columns(pairs=count.clip(0, _MOST_PAIRS), weight=(count / _MOST_PAIRS).clip(1))
        .filter(pl.int_range(pl.len()).over("a", "b") < _MOST_PAIRS)
    )
    flights = flights.select("track", *_OF_EACH)
    others = flights[pairs["other"]].select(pl.all().name.suffix("_other"))
    return flights[pairs["own"]].hstack(others).hstack(pairs.select("a", "b", "pairs", "weight"))


def _summed_up(points: pl.DataFrame) -> pl.DataFrame:
    """Gather the points at which pairs crossed into places, and describe each."""
    points, place = with_place(points, ["a", "b"], "weight", PLACE_M), ["a", "b", "place"]
    is_upper = (pl.col("z_m") - pl.col("z_m_other")).median().over(place) >= 0
    points = points.with_columns(is_upper=is_upper)
    points = points.with_columns(
        pl.when(pl.col("is_upper") == above)
        .then(name)
        .otherwise(f"{name}_other")
        .alias(f"{side}_{name}")
        for side, above in (("upper", True), ("lower", False))
        for name in ("family", "movement", "track", "z_m", "level")
    ).with_columns(gap_ft=(pl.col("upper_z_m") - pl.col("lower_z_m")) / FT)
    upper = pl.col("upper_track")
    together = upper.filter(pl.col("apart_s") <= _TOGETHER_S)
    flights = pl.min_horizontal(pl.col("upper_track", "lower_track").n_unique())
    # Streams of one runway, of which neither keeps above the other, are joining or parting.
    merging = pl.col("same_runway") & (pl.col("gap_ft_p10") <= 0)
    return (
        points.group_by(place)
        .agg(
            pl.col("x_m", "y_m").median(),
            *spread("gap_ft"),
            pl.col("upper_movement", "lower_movement").first(),
            upper=pl.col("upper_family").first(),
            lower=pl.col("lower_family").first(),
            upper_ft_median=pl.col("upper_z_m").median() / FT,
            lower_ft_median=pl.col("lower_z_m").median() / FT,
            pairs=pl.struct("upper_track", "lower_track").n_unique(),
            together_share=together.n_unique() / upper.n_unique(),
            upper_level_share=pl.col("upper_level").mean(),
            lower_level_share=pl.col("lower_level").mean(),
            flights=flights,
            same_runway=pl.all_horizontal(
                pl.col(name).eq_missing(pl.col(f"{name}_other")) for name in _OF_EACH[1:]
            ).mean()
            > 0.5,
            crossed=pl.len() / pl.col("pairs").first(),
            weight=pl.col("weight").sum().round(),
        )
        .filter(pl.col("flights") >= FEWEST_FLIGHTS, pl.col("crossed") >= _LEAST_SHARE, ~merging)
        .sort("weight", *place, descending=[True, False, False, False])
        .drop(*place, "flights", "same_runway", "crossed", "weight")
    )


def _boxes(tracks: Tracks, radius_m: float) -> tuple[Ints, Ints, Ints, Ints]:
    """Return the first and last column, and row, of squares that the step from each point spans."""
    scale = _SQUARES / 2 / radius_m
    x, y = (
        ((tracks.state[:, k] + radius_m) * scale).clip(0, _SQUARES - 1).astype(int) for k in (X, Y)
    )
    next_x, next_y = np.roll(x, -1), np.roll(y, -1)
    return (
        np.minimum(x, next_x),
        np.maximum(x, next_x),
        np.minimum(y, next_y),
        np.maximum(y, next_y),
    )


@inner
def _course(state: Floats, i: int, first: int, last: int) -> tuple[float, float]:
    """Return the direction of flight over the minute on either side of the step from row i."""
    before, after = max(i - _COURSE_STEPS, first), min(i + 1 + _COURSE_STEPS, last)
    dx, dy = state[after, X] - state[before, X], state[after, Y] - state[before, Y]
    length = math.sqrt(dx * dx + dy * dy) + 1e-9
    return dx / length, dy / length


@kernel
def _meetings(
    tracks: Tracks, boxes: tuple[Ints, Ints, Ints, Ints], ones: Ints, others: Ints
) -> Floats:
    """Return a row for each point at which two tracks cross in plan: the number of the pair, x, y,
    the seconds and the sine between them, and the altitude of each with whether it was level."""
    (offsets, time_s, state), count = tracks, 0
    found, (west, east, south, north) = np.empty((len(ones) + 1, 9)), boxes
    # Each track's squares, a row of them to a number: most steps come near none of the other's.
    squares = np.zeros((len(offsets), _SQUARES), np.int64)
    columns = (2 << east) - (1 << west)
    for track in range(len(offsets) - 1):
        for i in range(offsets[track], offsets[track + 1] - 1):
            for y in range(south[i], north[i] + 1):
                squares[track, y] |= columns[i]
    for pair in range(len(ones)):
        first, last = offsets[ones[pair]], offsets[ones[pair] + 1] - 1
        begin, end = offsets[others[pair]], offsets[others[pair] + 1] - 1
        while count + (last - first) * (end - begin) > len(found):
            found = np.concatenate((found, found))
        for i in range(first, last):
            shared = 0
            for y in range(south[i], north[i] + 1):
                shared |= squares[others[pair], y] & columns[i]
            ax, ay = state[i + 1, X] - state[i, X], state[i + 1, Y] - state[i, Y]
            for j in range(begin, end if shared else begin):
                if not columns[i] & columns[j] or south[j] > north[i] or north[j] < south[i]:
                    continue
                px, py = state[j, X] - state[i, X], state[j, Y] - state[i, Y]
                bx, by = state[j + 1, X] - state[j, X], state[j + 1, Y] - state[j, Y]
                a_s, b_s = time_s[i + 1] - time_s[i], time_s[j + 1] - time_s[j]
                across = ax * by - ay * bx
                if across == 0 or max(a_s, b_s) > HOLE_S:
                    continue
                a, b = (px * by - py * bx) / across, (px * ay - py * ax) / across
                if not (0 <= a < 1 and 0 <= b < 1):
                    continue
                (ux, uy), (vx, vy) = _course(state, i, first, last), _course(state, j, begin, end)
                a_m, b_m = state[i + 1, Z] - state[i, Z], state[j + 1, Z] - state[j, Z]
                row, count = found[count], count + 1
                row[0], row[1], row[2] = pair, state[i, X] + a * ax, state[i, Y] + a * ay
                row[3], row[4] = (
                    abs(time_s[i] + a * a_s - time_s[j] - b * b_s),
                    abs(ux * vy - uy * vx),
                )
                row[5], row[6] = state[i, Z] + a * a_m, abs(a_m) <= LEVEL_MS * a_s
                row[7], row[8] = state[j, Z] + b * b_m, abs(b_m) <= LEVEL_MS * b_s
    return found[:count]
