"""Each flight as the same number of points, so that flights can be compared."""

from typing import NamedTuple

import numpy as np

from tmaflow.flights.movements import FlightEvent, Movements, before_holes
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.geometry import along_m
from tmaflow.support.kernels import kernel
from tmaflow.support.threads import in_batches
from tmaflow.tracks import VX, VY, VZ, Tracks, X, Y, Z

POINTS = 100
# The last axis of `features`, after X, Y and Z.
SPEED, CLIMB, SIN_COURSE, COS_COURSE = range(3, 7)
FEATURE_NAMES = "x_m", "y_m", "z_m", "speed_ms", "climb_ms", "sin_course", "cos_course"


class Resampled(NamedTuple):
    """The `features` of movements, the same with holds cut out, and which of those points were
    seen. The others lie on the straight line across a hole."""

    features: Floats
    direct: Floats
    seen: Bools

    @classmethod
    def of(cls, movements: Movements) -> "Resampled":
        """Resample `movements`: a second time only if they held."""
        direct = flown = features(movements.tracks)
        seen = np.ones(flown.shape[:2], bool)
        holding = movements.events.filter(event=FlightEvent.HOLD.value)["flight_id"].implode()
        if len(rows := np.flatnonzero(movements.table["flight_id"].is_in(holding))):
            direct = flown.copy()
            direct[rows] = features(movements.take(rows).without_holds())
        rows = np.flatnonzero(with_holes(movements.tracks))
        tracks = movements.take(rows).without_holds()
        hidden = before_holes(tracks)
        for row, first, stop in zip(rows, tracks.offsets, tracks.offsets[1:], strict=False):
            flown_m = along_m(tracks.state[first:stop])
            step = np.searchsorted(flown_m, np.linspace(0, flown_m[-1], POINTS)[1:-1], "right") - 1
            seen[row, 1:-1] = ~hidden[first + step]
        return cls(flown, direct, seen)


def with_holes(tracks: Tracks) -> Bools:
    """Return which of `tracks` have a hole."""
    flights = np.searchsorted(tracks.offsets, np.flatnonzero(before_holes(tracks)), "right") - 1
    return np.bincount(flights, minlength=tracks.flight_count) > 0


def features(tracks: Tracks) -> Floats:
    """Return (flights, 100, 7): x, y, z, speed, climb rate, and sine and cosine of the course.

    Points are evenly spaced in distance flown, which no report rate or wind can change.
    """
    out = np.empty((tracks.flight_count, POINTS, 7), np.float32)

    def work(start: int, stop: int) -> None:
        _resample(tracks.offsets[start : stop + 1], tracks.state, out[start:stop])

    in_batches(work, tracks.flight_count)
    return out


@kernel
def _resample(offsets: Ints, state: Floats, out: Floats) -> None:
    flown, point = np.empty(offsets[-1] - offsets[0]), np.empty(6)
    for flight in range(len(out)):
        first, count = offsets[flight], offsets[flight + 1] - offsets[flight]
        flown[0] = 0.0
        for i in range(1, count):
            dx = state[first + i, X] - state[first + i - 1, X]
            dy = state[first + i, Y] - state[first + i - 1, Y]
            flown[i] = flown[i - 1] + np.sqrt(dx * dx + dy * dy)
        i = 1
        for k in range(POINTS):
            wanted = flown[count - 1] * k / (POINTS - 1)
            while i < count - 1 and flown[i] < wanted:
                i += 1
            share = (wanted - flown[i - 1]) / max(flown[i] - flown[i - 1], 1e-9)
            for axis in range(6):
                before = state[first + i - 1, axis]
                point[axis] = before + share * (state[first + i, axis] - before)
            # Through a turn the components shrink between two reports, and the speed does not.
            earlier = np.hypot(state[first + i - 1, VX], state[first + i - 1, VY])
            later = np.hypot(state[first + i, VX], state[first + i, VY])
            length = np.hypot(point[VX], point[VY]) + 1e-9
            row = out[flight, k]
            row[X], row[Y], row[Z] = point[X], point[Y], point[Z]
            row[SPEED], row[CLIMB] = earlier + share * (later - earlier), point[VZ]
            row[SIN_COURSE], row[COS_COURSE] = point[VX] / length, point[VY] / length
