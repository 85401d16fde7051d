"""Flights along straight legs, for the route tree."""

import numpy as np

from tmaflow.reports import DEPARTURE
from tmaflow.tracks import Tracks

# Waypoints in km.
EAST = [(0, 0), (70, 0)]
NORTH = [(0, 0), (25, 0), (32, 3), (35, 10), (35, 60)]
SOUTH = [(0, 0), (45, 0), (52, -3), (55, -10), (55, -45)]
WEST = [(0, 0), (-70, 0)]
SPEED_M_S = 125.0


def fly(ways, every_s=120.0, start_s=1.7e9, interval_s=4.0, spread_m=150.0, seed=0):
    """Return a flight along each list of waypoints; several are in the air at once."""
    random, times, states = np.random.default_rng(seed), [], []
    for i, way in enumerate(ways):
        corners = np.array(way, float) * 1000 + random.normal(0, spread_m, 2)
        along = np.concatenate([[0], np.hypot(*np.diff(corners, axis=0).T).cumsum()])
        flown = np.arange(random.uniform(0, 400), along[-1], SPEED_M_S * interval_s)
        state = np.full((len(flown), 6), np.nan, np.float32)
        state[:, :2] = np.column_stack([np.interp(flown, along, axis) for axis in corners.T])
        state[:, 2] = flown / 12
        times.append(start_s + i * every_s + flown / SPEED_M_S)
        states.append(state)
    offsets = np.cumsum([0, *map(len, times)])
    return Tracks(offsets, np.concatenate(times), np.concatenate(states))


def routes_flown(tree, way, movement=DEPARTURE, **options):
    """Return the routes that one flight is on in turn, from its third kilometre."""
    ids = tree.follow_tracks(fly([way], spread_m=0, **options), movement)
    ids = ids[int(np.ceil(20 / options.get("interval_s", 4))) :]
    return ids[np.diff(ids, prepend=-1) != 0].tolist()
