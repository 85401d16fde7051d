"""Each flight as far out as it was seen, for the indicators that reach beyond the radius."""

from collections.abc import Callable

import numpy as np

from tmaflow.flights.movements import Movements
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.kernels import in_threads, kernel
from tmaflow.tracking.tracks import Tracks, X, Y, Z
from tmaflow.units import NM

FARTHEST_M = 200 * NM

_FLIGHTS_AT_ONCE = 500


def for_whole_flights(work: Callable[[Tracks, slice], Floats], movements: Movements) -> Floats:
    """Return the rows that `work(flights, rows)` gives, for some rows of `movements` at a time.

    Each flight is its track and then its profile, from the runway outwards to the first point
    beyond 200 NM, with only X, Y and Z. An arrival's times are negated, so that they too ascend
    and a descent can be measured as a climb.
    """
    arriving = movements.arriving

    def batch(start: int, stop: int) -> Floats:
        near, far = (
            (each.offsets[start : stop + 1], each.time_s, each.state)
            for each in (movements.tracks, movements.profiles)
        )
        return work(Tracks(*_outwards(*near, *far, arriving[start:stop])), slice(start, stop))

    return np.concatenate(in_threads(batch, len(movements), _FLIGHTS_AT_ONCE))


@kernel
def _outwards(
    near: Ints,
    near_s: Floats,
    near_state: Floats,
    far: Ints,
    far_s: Floats,
    far_state: Floats,
    arriving: Bools,
) -> tuple[Ints, Floats, Floats]:
    most = near[-1] - near[0] + far[-1] - far[0]
    offsets, count = np.empty(len(near), np.int64), 0
    time_s, state = np.empty(most), np.empty((most, Z + 1), np.float32)
    for flight in range(len(arriving)):
        offsets[flight], back, beyond = count, arriving[flight], False
        for rows, times, points in ((near, near_s, near_state), (far, far_s, far_state)):
            for k in range(rows[flight + 1] - rows[flight]):
                i = rows[flight + 1] - 1 - k if back else rows[flight] + k
                at_s = -times[i] if back else times[i]
                if beyond or (count > offsets[flight] and at_s <= time_s[count - 1]):
                    continue
                time_s[count] = at_s
                for axis in range(Z + 1):
                    state[count, axis] = points[i, axis]
                beyond = points[i, X] ** 2 + points[i, Y] ** 2 > FARTHEST_M**2
                count += 1
    offsets[-1] = count
    return offsets, time_s[:count], state[:count]
