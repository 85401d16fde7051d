"""Slow, obvious versions of the compiled measures, for one flight at a time."""

import numpy as np
import shapely

from tmaflow.units import FT_PER_MIN


def distance_m(state):
    return shapely.LineString(state[:, :2]).length


def level_s(time_s, state, floor_m):
    seconds = np.arange(time_s[0], time_s[-1])
    before, now, after = (np.interp(seconds + s, time_s, state[:, 2]) for s in (-14, 0, 14))
    span_s = np.minimum(seconds + 14, time_s[-1]) - np.maximum(seconds - 14, time_s[0])
    return np.sum((abs(after - before) / span_s <= 300 * FT_PER_MIN) & (now > floor_m))


def offsets_m(state, line):
    """Return the mean and the greatest distance from the line."""
    flight = shapely.LineString(state[:, :2])
    points = shapely.line_interpolate_point(flight, np.linspace(0, 1, 500), normalized=True)
    distances = shapely.distance(points, shapely.LineString(line[:, :2]))
    return distances.mean(), distances.max()
