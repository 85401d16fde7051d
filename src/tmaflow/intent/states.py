"""What is compared between an aircraft now and one in the past, and how flights went on."""

import numpy as np

from tmaflow.flights.tracks import VX, VY, VZ, Tracks, X, Y, Z
from tmaflow.support.arrays import Bools, Floats, Ints

HORIZONS_S = (60, 120, 180)
STEP_S = 20.0  # between the points that are kept of a flight

# Columns of a state, after X to VZ. Turns are in radians to the right, and speeds in m/s.
TURN_RATE, ENTRY_X, ENTRY_Y, TURN_60, TURN_240, SPEED_GAIN, FLOWN_X, FLOWN_Y = range(6, 14)
LEVELLED = 14  # 0 if no altitude is known, and Z is the airport's
MOTION = 15
AIRLINE, SIZE, PLACE = range(15, 18)  # numbers that stand for these attributes; 0 if unknown
STATE = 18

# Further columns of a past point: its displacement in x, y and z at each horizon, and its flight's
# row in the library, movement, sectors of the gate and the runway, and log of its weight.
AHEAD = 18
FLIGHT, MOVEMENT, GATE, RUNWAY, WEIGHT = range(27, 32)
POINT = 32

SECTORS = 72


def sector(east: Floats, north: Floats) -> Ints:
    """Return the sector of the compass in which each direction lies."""
    turns = np.arctan2(east, north, dtype=float) / (2 * np.pi)
    return np.asarray(np.rint(turns * SECTORS).astype(np.int64) % SECTORS)


def sector_spread(width_deg: float) -> Floats:
    """Return how much a direction in one sector says of each other: 1 for its own, heavy-tailed."""
    apart = np.arange(SECTORS)[:, None] - np.arange(SECTORS)
    angle_deg = (apart * 360 / SECTORS + 180) % 360 - 180
    return np.asarray((1 + (angle_deg / width_deg) ** 2 / 3) ** -2, np.float32)


def rows_at(tracks: Tracks, flight: Ints, time_s: Floats) -> Ints:
    """Return each flight's last point up to a time, or its first if there is none."""
    starts, lasts = tracks.offsets[:-1], tracks.offsets[1:] - 1
    span_s = tracks.time_s[lasts] - tracks.time_s[starts] + 1
    shift_s = np.cumsum(span_s) - span_s - tracks.time_s[starts]  # lays the flights end to end
    axis_s = tracks.time_s + np.repeat(shift_s, tracks.lengths)
    rows = axis_s.searchsorted(time_s + shift_s[flight], "right") - 1
    return np.asarray(np.clip(rows, starts[flight], lasts[flight]))


def positions_at(tracks: Tracks, flight: Ints, time_s: Floats, landing: Bools) -> Floats:
    """Return x, y and z of these flights at these times.

    Past its end a departure flies straight on. An arrival goes on until it is abeam the airport.
    """
    last = tracks.offsets[1:][flight] - 1
    before = rows_at(tracks, flight, time_s)
    after = np.minimum(before + 1, last)
    beyond_s = np.maximum(time_s - tracks.time_s[last], 0)
    span_s = np.maximum(tracks.time_s[after] - tracks.time_s[before], 1e-3)
    share = (time_s - beyond_s - tracks.time_s[before]) / span_s
    here, there, end = (tracks.state[rows, : VZ + 1] for rows in (before, after, last))
    position = here[:, :3] + share[:, None] * (there[:, :3] - here[:, :3])

    closing = -(end[:, X] * end[:, VX] + end[:, Y] * end[:, VY])
    abeam_s = np.maximum(closing, 0) / (end[:, VX] ** 2 + end[:, VY] ** 2 + 1)
    beyond_s = np.where(landing, np.minimum(beyond_s, abeam_s), beyond_s)
    position[:, :Z] += beyond_s[:, None] * end[:, VX:VZ]
    position[:, Z] += beyond_s * end[:, VZ] * np.where(landing, 0.5, 1)
    return np.asarray(position)
