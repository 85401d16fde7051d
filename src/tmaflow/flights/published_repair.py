"""The first paper's repair with nothing added (Tang, Liu and Chen 2022, section 2.2)."""

import numpy as np

from tmaflow.flights.repair import settle_velocities
from tmaflow.settings import Repair
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.kernels import kernel
from tmaflow.tracks import VX, Tracks, X, Y, Z


def repaired_as_published(tracks: Tracks, reported: Tracks, settings: Repair) -> Tracks:
    """Return `tracks` repaired afresh from what was `reported`, with λ and T from `settings`.

    A point whose step is outside the bounds, or that is missing, becomes the previous point plus
    the window's mean velocity times the time step. Turns are cut, and replacements drift.
    A first point is tested by its step to the second, and is replaced backwards from that.
    """
    state = tracks.state.copy()
    state[:, VX:] = np.nan
    _replace(*reported, state, settings.tolerance, settings.window)
    settle_velocities(tracks.offsets, tracks.time_s, state)
    return tracks._replace(state=state)


@kernel
def _replace(
    offsets: Ints, time_s: Floats, reported: Floats, state: Floats, tolerance: float, window: int
) -> None:
    for flight in range(len(offsets) - 1):
        first, count = offsets[flight], offsets[flight + 1] - offsets[flight]
        # Speed, course and climb angle of the step to each point. Courses run on through north.
        steps, course = np.full((count, 3), np.nan), 0.0
        for k in range(1, count):
            a, b = reported[first + k - 1], reported[first + k]
            dx, dy, dz = float(b[X] - a[X]), float(b[Y] - a[Y]), float(b[Z] - a[Z])
            if np.isfinite(dx + dy + dz):
                course += (np.arctan2(dx, dy) - course + np.pi) % (2 * np.pi) - np.pi
                elapsed_s = time_s[first + k] - time_s[first + k - 1]
                steps[k, 0] = np.sqrt(dx * dx + dy * dy + dz * dz) / max(elapsed_s, 1e-3)
                steps[k, 1], steps[k, 2] = course, np.arctan2(dz, np.hypot(dx, dy))

        mean = np.empty(3)
        for k in range(count):
            i, outside, used = first + k, False, 0
            for what in range(3):
                total, used, least, greatest = 0.0, 0, np.inf, -np.inf
                for value in steps[max(k - window + 1, 0) : k + window + 1, what]:
                    if np.isfinite(value):
                        total, used = total + value, used + 1
                        least, greatest = min(least, value), max(greatest, value)
                mean[what] = middle = total / max(used, 1)
                low = middle - tolerance * (middle - least)
                high = middle + tolerance * (greatest - middle)
                step = steps[min(max(k, 1), count - 1), what]
                outside |= step < low - 1e-9 or step > high + 1e-9
            if not outside and np.isfinite(reported[i, X] + reported[i, Y] + reported[i, Z]):
                for axis in range(Z + 1):
                    state[i, axis] = reported[i, axis]
            elif used:
                origin, at_s = (state[i - 1], time_s[i - 1]) if k else (state[i + 1], time_s[i + 1])
                flown = mean[0] * (time_s[i] - at_s)
                state[i, X] = origin[X] + flown * np.cos(mean[2]) * np.sin(mean[1])
                state[i, Y] = origin[Y] + flown * np.cos(mean[2]) * np.cos(mean[1])
                state[i, Z] = origin[Z] + flown * np.sin(mean[2])
