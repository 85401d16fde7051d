"""Each movement from its runway outwards, as far as it was seen, and where it crossed 40 NM."""

import math

import numpy as np

from tmaflow.flights.points import PROFILE_M
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.kernels import kernel
from tmaflow.tracking.gate import HOLE_S
from tmaflow.tracks import Tracks, X, Y, Z
from tmaflow.units import NM

_ENTRY_M = 40 * NM - 10  # a track cut at that radius ends just inside it, and has still entered
_CARRIED_S = 15.0  # an extract cut at the circle begins a report or two inside it


def from_runway(tracks: Tracks, beyond: Tracks, landing: Bools) -> Tracks:
    """Join each track to its way `beyond` the circle, up to the first point past `PROFILE_M`.

    Only X, Y and Z are kept. An arrival's times are negated, so that they too ascend and a descent
    can be measured as a climb.
    """
    return Tracks(*_outwards(tracks, beyond, landing))


def find_entries(outwards: Tracks, landing: Bools) -> dict[str, Floats]:
    """Return `entry_s` and `entry_deg` of each arrival's first entry; NaN if it was not seen."""
    entry_s, entry_deg = _entries(*outwards, landing).T
    return {"entry_s": entry_s, "entry_deg": entry_deg}


@kernel
def _outwards(near: Tracks, far: Tracks, arriving: Bools) -> tuple[Ints, Floats, Floats]:
    most = len(near.time_s) + len(far.time_s)
    offsets, count = np.empty(len(near.offsets), np.int64), 0
    time_s, state = np.empty(most), np.empty((most, Z + 1), np.float32)
    for flight in range(len(arriving)):
        offsets[flight], back, beyond = count, arriving[flight], False
        for rows, times, points in (near, far):
            for k in range(rows[flight + 1] - rows[flight]):
                i = rows[flight + 1] - 1 - k if back else rows[flight] + k
                at_s = -times[i] if back else times[i]
                if beyond or (count > offsets[flight] and at_s <= time_s[count - 1]):
                    continue
                time_s[count] = at_s
                for axis in range(Z + 1):
                    state[count, axis] = points[i, axis]
                beyond = points[i, X] ** 2 + points[i, Y] ** 2 > PROFILE_M**2
                count += 1
    offsets[-1] = count
    return offsets, time_s[:count], state[:count]


@kernel
def _entries(offsets: Ints, time_s: Floats, state: Floats, arriving: Bools) -> Floats:
    found = np.empty((len(arriving), 2))
    for flight in range(len(arriving)):
        found[flight, 0] = found[flight, 1] = np.nan
        last = offsets[flight + 1] - 1
        for i in range(offsets[flight], last if arriving[flight] else 0):
            x, y, step_s = float(state[i, X]), float(state[i, Y]), time_s[i + 1] - time_s[i]
            dx, dy = state[i + 1, X] - x, state[i + 1, Y] - y
            room, most = _ENTRY_M**2 - x * x - y * y, 1 + (i + 1 == last) * _CARRIED_S / step_s
            if room > 0 and (x + most * dx) ** 2 + (y + most * dy) ** 2 >= _ENTRY_M**2:
                length, along = dx * dx + dy * dy, x * dx + y * dy
                share = (math.sqrt(along * along + length * room) - along) / length
                share = share if step_s <= HOLE_S else np.nan
                found[flight, 0] = -(time_s[i] + share * step_s)
                found[flight, 1] = math.degrees(math.atan2(x + share * dx, y + share * dy)) % 360
    return found
