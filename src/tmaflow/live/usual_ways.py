"""Where a model's flights have flown. Much ordinary traffic is vectored well off every route."""

import numpy as np
from scipy.spatial import KDTree

from tmaflow.flights.tracks import VX, VY, Tracks, X, Y
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.sampling import evenly

_MOST_FLIGHTS = 3000  # more would change little, and hold up the feed while they are indexed
_STEP_M = 1000.0  # between the points kept of a track
_LEAST_POINTS = 20  # within reach: more than one flight leaves there, so a stray is no precedent
_TURN_M = 5000.0  # what a radian of track counts for: traffic going another way is no precedent
# Twice the width of a route, which grows with range, but well short of 5 NM.
_REACH_M, _REACH_PER_M, _MOST_REACH_M = 2000.0, 0.07, 8000.0
_APART_M = 1e6  # keeps arrivals and departures from each other in one index


class UsualWays:
    """The places and directions of past `tracks`, each with the code of its `movement`."""

    def __init__(self, tracks: Tracks, movement: Ints) -> None:
        flights = np.flatnonzero(tracks.lengths > 1)
        points = [np.empty((0, 5))]
        for flight in flights[evenly(len(flights), _MOST_FLIGHTS)]:
            state = tracks.state[tracks.offsets[flight] : tracks.offsets[flight + 1]]
            flown_m = np.append(0, np.hypot(*np.diff(state[:, [X, Y]], axis=0).T).cumsum())
            steps_m = np.arange(0, flown_m[-1], _STEP_M)
            x, y, vx, vy = (np.interp(steps_m, flown_m, state[:, k]) for k in (X, Y, VX, VY))
            points.append(_placed(x, y, np.arctan2(vx, vy), np.full(len(x), movement[flight])))
        self._index = KDTree(np.concatenate(points), balanced_tree=False)

    def holds(self, x_m: Floats, y_m: Floats, course: Floats, movement: Ints) -> Bools:
        """Return whether flights of a `movement` fly by `x_m`, `y_m` on a `course` in radians."""
        asked = _placed(x_m, y_m, course, movement)
        apart_m, _ = self._index.query(asked, [_LEAST_POINTS], distance_upper_bound=_MOST_REACH_M)
        return np.asarray(apart_m[:, 0] <= _REACH_M + _REACH_PER_M * np.hypot(x_m, y_m))


def _placed(x_m: Floats, y_m: Floats, course: Floats, movement: Ints) -> Floats:
    heading = _TURN_M * np.sin(course), _TURN_M * np.cos(course)
    return np.column_stack([x_m, y_m, *heading, _APART_M * movement])
