"""Holds: laps in which an aircraft turns right round and comes back to where it was."""

import math

import numpy as np
import polars as pl

from tmaflow.flights.movements import FlightEvent
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.geometry import nearest_on_step
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracking.gate import HOLE_S
from tmaflow.tracks import VX, VY, Tracks, X, Y, Z
from tmaflow.units import FT, NM

_SPACING_S = 10.0  # closer reports add noise and nothing else
_CLOSED_M = 2500.0  # about the radius of a turn
_SHORTEST_LAP_S = 80.0  # an orbit at rate one takes 120 s
_LOWEST_M = 1500 * FT  # over the airport; lower loops are circuits and go-arounds
_CLIMB_M = 1500 * FT  # a loop that gains more is flown to gain height
_SAME_HOLD_S = 240.0  # one lap: loops no further apart than this are one hold

# Further out, any loop is flown to lose time. Controllers stretch laps, and take aircraft out of
# them across the way that they came in.
_FAR_TURN, _FAR_LAP_S = math.radians(250), 900.0
# Near the airport, tear-drops and circuits cross themselves after 270 degrees or so.
_NEAR_M = 20 * NM
_NEAR_TURN, _NEAR_LAP_S = math.radians(315), 540.0
_SPARSE_S = 30.0  # a quarter of a circle at rate one; in longer, the turn may be either way


def find_holds(tracks: Tracks, elevation_m: float) -> pl.DataFrame:
    """Return each hold as in `Movements.events`, with its `track` in place of a flight's id."""
    track, first, last = _holds(*tracks, float(elevation_m + _LOWEST_M)).T
    x_m, y_m, altitude_m = tracks.state[first, :VX].T.astype(float)
    times = {"start_s": tracks.time_s[first], "end_s": tracks.time_s[last]}
    holds = pl.DataFrame(
        {"track": track, **times, "x_m": x_m, "y_m": y_m, "altitude_m": altitude_m}
    )
    return holds.with_columns(event=pl.lit(FlightEvent.HOLD.value), runway=pl.lit(None, pl.String))


@inner
def _turn(ax: float, ay: float, bx: float, by: float) -> float:
    return math.atan2(ax * by - ay * bx, ax * bx + ay * by)


@inner
def _turned(time_s: Floats, state: Floats, a: int, b: int) -> float:
    """Return the turn from row a to row b, to the left."""
    ax, ay, bx, by = state[a, VX], state[a, VY], state[b, VX], state[b, VY]
    if time_s[b] - time_s[a] < _SPARSE_S:
        return _turn(ax, ay, bx, by)
    # Half a circle fits between sparse reports; the chord tells which way round it went.
    dx, dy = state[b, X] - state[a, X], state[b, Y] - state[a, Y]
    return _turn(ax, ay, dx, dy) + _turn(dx, dy, bx, by)


@inner
def _lap_end(
    time_s: Floats, state: Floats, rows: Ints, turned: Floats, first: int, floor_m: float
) -> int:
    """Return where in `rows` a lap that starts at `first` closes, or -1."""
    start, after, end = rows[first], rows[first + 1], -1
    step_m = math.hypot(state[after, X] - state[start, X], state[after, Y] - state[start, Y])
    nearest_m = _CLOSED_M + step_m / 2  # the loop may close anywhere between sparse reports
    near = state[start, X] ** 2 + state[start, Y] ** 2 < _NEAR_M**2
    least_turn, longest_s = (_NEAR_TURN, _NEAR_LAP_S) if near else (_FAR_TURN, _FAR_LAP_S)
    for k in range(first + 1, len(rows)):
        if state[rows[k - 1], Z] < floor_m or time_s[rows[k - 1]] - time_s[start] > longest_s:
            break
        if time_s[rows[k]] - time_s[rows[k - 1]] > HOLE_S:
            break
        if abs(turned[k] - turned[first]) < least_turn:
            continue
        a, b = rows[k - 1], rows[k]
        dx, dy = state[b, X] - state[a, X], state[b, Y] - state[a, Y]
        px, py = state[start, X] - state[a, X], state[start, Y] - state[a, Y]
        squared, share = nearest_on_step(px, py, dx, dy)
        apart_m = math.sqrt(squared)
        turn = abs(turned[k - 1] + share * (turned[k] - turned[k - 1]) - turned[first])
        if apart_m < nearest_m and turn >= least_turn:
            end, nearest_m = k if share > 0.5 else k - 1, apart_m
        elif end >= 0:
            break
    if end < 0 or time_s[rows[end]] - time_s[start] < _SHORTEST_LAP_S:
        return -1
    return -1 if state[rows[end], Z] - state[start, Z] > _CLIMB_M else end


@kernel
def _holds(offsets: Ints, time_s: Floats, state: Floats, floor_m: float) -> Ints:
    rows, turned = np.empty(len(time_s), np.int64), np.empty(len(time_s))
    holds, found = np.empty((len(time_s), 3), np.int64), 0
    for flight in range(len(offsets) - 1):
        rows[0], turned[0], count = offsets[flight], 0.0, 1
        leftmost = rightmost = 0.0
        for i in range(offsets[flight] + 1, offsets[flight + 1]):
            if time_s[i] - time_s[rows[count - 1]] >= _SPACING_S:
                turn = turned[count - 1] + _turned(time_s, state, rows[count - 1], i)
                leftmost, rightmost = max(leftmost, turn), min(rightmost, turn)
                rows[count], turned[count] = i, turn
                count += 1
        k = 0
        while k < count - 1 and leftmost - rightmost >= _FAR_TURN:
            end = _lap_end(time_s, state, rows[:count], turned, k, floor_m)
            if end < 0:
                k += 1
                continue
            has_held = found > 0 and holds[found - 1, 0] == flight
            if not (has_held and time_s[rows[k]] - time_s[holds[found - 1, 2]] <= _SAME_HOLD_S):
                holds[found, 0], holds[found, 1] = flight, rows[k]
                found += 1
            holds[found - 1, 2], k = rows[end], end
    return holds[:found]
