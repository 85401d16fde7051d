"""Slow, obvious versions of the compiled measures, for one flight at a time."""

import numpy as np
import shapely

from tmaflow.units import FT_PER_MIN


def distance_m(state):
    return shapely.LineString(state[:, :2]).length


def level_seconds(time_s, altitude_m):
    """Return the altitude at each second, and whether that is in 20 s of level flight."""
    at = np.interp(np.arange(time_s[0], time_s[-1]), time_s, altitude_m)
    level = np.zeros(len(at), bool)
    for second in np.flatnonzero(abs(at[20:] - at[:-20]) <= 20 * 300 * FT_PER_MIN):
        level[second : second + 20] = True
    # Reports further apart than that need no span to even out their rounding.
    for k in np.flatnonzero(np.diff(time_s) > 20):
        rate = (altitude_m[k + 1] - altitude_m[k]) / (time_s[k + 1] - time_s[k])
        first, stop = np.ceil(time_s[k : k + 2] - time_s[0]).astype(int)
        level[first:stop] = abs(rate) <= 300.001 * FT_PER_MIN
    return at, level


def level_s(time_s, altitude_m, floor_m):
    at, level = level_seconds(time_s, altitude_m)
    return np.sum(level & (at > floor_m))


def offsets_m(state, line):
    """Return the mean and the greatest distance from the line."""
    flight = shapely.LineString(state[:, :2])
    points = shapely.line_interpolate_point(flight, np.linspace(0, 1, 500), normalized=True)
    distances = shapely.distance(points, shapely.LineString(line[:, :2]))
    return distances.mean(), distances.max()
