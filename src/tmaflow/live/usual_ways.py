"""Where a model's flights have flown. Much ordinary traffic is vectored well off every route."""

import numpy as np
from scipy.spatial import KDTree

from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.geometry import along_m, interpolated
from tmaflow.support.sampling import evenly
from tmaflow.tracking.tracks import VX, VY, Tracks, X, Y

_MOST_FLIGHTS = 1500  # more would change little, and hold up the feed while they are indexed
_STEP_M = 1000.0  # between the points kept of a track
# Points within reach that make a way usual. One stray leaves too few to be a precedent, except
# in a small model, where one flight is a fair share of all that is known.
_ENOUGH_POINTS, _FLIGHTS_A_POINT = 20, 25
_TURN_M = 5000.0  # what a radian of track counts for: traffic going another way is no precedent
# A little over the width of a route, which grows with range, and well short of 5 NM.
_REACH_M, _REACH_PER_M, _MOST_REACH_M = 1400.0, 0.045, 6000.0


class UsualWays:
    """The places and directions of some `flights` of past `tracks`: arrivals, or departures."""

    def __init__(self, tracks: Tracks, flights: Ints) -> None:
        flights = flights[tracks.lengths[flights] > 1]
        points: list[Floats] = [np.empty((0, 4))]
        for flight in flights[evenly(len(flights), _MOST_FLIGHTS)]:
            state = tracks.state[tracks.offsets[flight] : tracks.offsets[flight + 1]]
            flown_m = along_m(state)
            steps_m = np.arange(0, flown_m[-1], _STEP_M)
            x, y, vx, vy = interpolated(steps_m, flown_m, state[:, [X, Y, VX, VY]]).T
            points.append(_placed(x, y, np.arctan2(vx, vy)))
        self._index = KDTree(np.concatenate(points), balanced_tree=False)
        self._enough = min(1 + len(flights) // _FLIGHTS_A_POINT, _ENOUGH_POINTS)

    def holds(self, x_m: Floats, y_m: Floats, course: Floats) -> Bools:
        """Return whether flights go by each `x_m` and `y_m` on its `course`, in radians."""
        asked = _placed(x_m, y_m, course)
        apart_m, _ = self._index.query(asked, [self._enough], distance_upper_bound=_MOST_REACH_M)
        return np.asarray(apart_m[:, 0] <= _REACH_M + _REACH_PER_M * np.hypot(x_m, y_m))


def _placed(x_m: Floats, y_m: Floats, course: Floats) -> Floats:
    return np.column_stack([x_m, y_m, _TURN_M * np.sin(course), _TURN_M * np.cos(course)])
