"""Finding the points that an aircraft cannot have flown, and putting them back on its track."""

import numpy as np

from tmaflow.settings import Repair
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.kernels import inner, kernel
from tmaflow.tracking.gate import HOLE_S, climbable_m, reachable_m
from tmaflow.tracks import VX, VY, VZ, Tracks, X, Y, Z

_SEARCHED_IN_FULL = 32  # points back; further back the search strides, to stay near linear

# What an airliner can do between two reports, and the noise of a report, along its track,
# across it and in height.
_ALONG_MS2, _ACROSS_MS2, _UP_MS2 = 1.5, 7.0, 2.0
_NOISE_M, _HEIGHT_NOISE_M = 80.0, 40.0
_PASSES = 4
_UNDISTURBED = 0.2  # of a residual. A spike gives each of its neighbours about half of its own

_VELOCITY_SPAN_S = 6.0  # on each side: long enough to average noise, short beside a turn
_SPEED_ERROR_MS = 50.0


def credible_positions(tracks: Tracks, measured: Bools) -> Bools:
    """Return the most measured points that one aircraft could have flown through."""
    return _longest_chains(*tracks, measured, False)


def credible_altitudes(tracks: Tracks, placed: Bools) -> Bools:
    """Return the same for altitude."""
    known = placed & (abs(tracks.state[:, Z]) > 0)  # sources write 0 for the ground, and for less
    return _longest_chains(*tracks, known, True)


def repair(tracks: Tracks, placed: Bools, has_altitude: Bools, settings: Repair) -> Tracks:
    """Return tracks with every doubtful point replaced, or NaN where nothing near is known.

    A point is replaced if it is outside the paper's bounds and also further from the line
    between its neighbours than manoeuvre and noise explain: on a clean track the bounds alone
    would take every point of a turn. It becomes the previous good point plus the mean velocity
    to the next good one times the time step, so replacements never build on one another.
    """
    state, placed, has_altitude = tracks.state.copy(), placed.copy(), has_altitude.copy()
    repaired = Tracks(tracks.offsets, tracks.time_s, state)
    _bridge(*repaired, has_altitude, Z, Z + 1)
    _mark_spikes(repaired, placed, has_altitude, settings.tolerance, settings.window)
    _bridge(*repaired, placed, X, Y + 1)
    _bridge(*repaired, has_altitude, Z, Z + 1)
    return repaired


@inner
def _in_gate(time_s: Floats, state: Floats, a: int, b: int, vertical: bool) -> bool:
    if vertical:
        return bool(abs(state[b, Z] - state[a, Z]) <= climbable_m(time_s[b] - time_s[a]))
    squared = (state[b, X] - state[a, X]) ** 2 + (state[b, Y] - state[a, Y]) ** 2
    return bool(squared <= reachable_m(time_s[b] - time_s[a]) ** 2)


@kernel
def _longest_chains(
    offsets: Ints, time_s: Floats, state: Floats, usable: Bools, vertical: bool
) -> Bools:
    """Find the longest chain of points in which each can be reached from the one before."""
    kept = np.zeros(len(time_s), np.bool_)
    # For each usable point: its row, the best chain that ends at it, that chain's previous
    # point, and the best chain so far, beyond which no search need go.
    table = np.empty((4, len(time_s)), np.int64)
    rows, length, previous, record = table[0], table[1], table[2], table[3]
    for flight in range(len(offsets) - 1):
        count, best = 0, -1
        for i in range(offsets[flight], offsets[flight + 1]):
            if not usable[i]:
                continue
            rows[count], length[count], previous[count] = i, 1, -1
            j = count - 1
            while j >= 0 and record[j] >= length[count]:
                if length[j] >= length[count] and _in_gate(time_s, state, rows[j], i, vertical):
                    length[count], previous[count] = length[j] + 1, j
                j -= 1 + (count - j) // _SEARCHED_IN_FULL
            if best < 0 or length[count] >= length[best]:
                best = count
            record[count] = length[best]
            count += 1
        while best >= 0:
            kept[rows[best]] = True
            best = previous[best]
    return kept


@inner
def _residuals(time_s: Floats, state: Floats, a: int, i: int, b: int) -> tuple[float, float]:
    """Return how far point i is from the line a to b, in plan and in height; 1 is the limit."""
    before, after = time_s[i] - time_s[a], time_s[b] - time_s[i]
    share, room = before / (before + after), before * after / 2
    dx, dy = state[b, X] - state[a, X], state[b, Y] - state[a, Y]
    ex, ey = state[i, X] - state[a, X] - share * dx, state[i, Y] - state[a, Y] - share * dy
    ez = state[i, Z] - state[a, Z] - share * (state[b, Z] - state[a, Z])
    length = np.sqrt(dx * dx + dy * dy) + 1e-9
    along, across = abs(ex * dx + ey * dy) / length, abs(ex * dy - ey * dx) / length
    plan = max(
        along / (_NOISE_M + _ALONG_MS2 * room + across), across / (_NOISE_M + _ACROSS_MS2 * room)
    )
    return plan, abs(ez) / (_HEIGHT_NOISE_M + _UP_MS2 * room)


@inner
def _motion(time_s: Floats, state: Floats, a: int, b: int, quantity: int, ahead: float) -> float:
    """Return the speed (0), the course relative to `ahead` (1) or the climb angle (2)."""
    dx, dy = float(state[b, X] - state[a, X]), float(state[b, Y] - state[a, Y])
    length = np.sqrt(dx * dx + dy * dy)
    if quantity == 0:
        return float(length / (time_s[b] - time_s[a]))
    if quantity == 1:
        return float((np.arctan2(dx, dy) - ahead + np.pi) % (2 * np.pi) - np.pi)
    return float(np.arctan2(float(state[b, Z] - state[a, Z]), length))


@inner
def _outside_bounds(
    tracks: Tracks,
    rows: Ints,
    residual: Floats,
    k: int,
    quantity: int,
    tolerance: float,
    window: int,
) -> bool:
    """The paper's test of the steps to and from `rows[k]`. Suspect steps set no bounds."""
    (_, time_s, state), a, b = tracks, rows[k - 1], rows[k + 1]
    ahead = np.arctan2(float(state[b, X] - state[a, X]), float(state[b, Y] - state[a, Y]))
    total, steps, least, greatest = 0.0, 0, np.inf, -np.inf
    for j in range(max(k - window, 0), min(k + window, len(rows) - 1)):
        if max(residual[j, quantity // 2], residual[j + 1, quantity // 2]) <= 1:
            value = _motion(time_s, state, rows[j], rows[j + 1], quantity, ahead)
            total, steps = total + value, steps + 1
            least, greatest = min(least, value), max(greatest, value)
    if steps == 0:
        return True
    mean = total / steps
    low, high = mean - tolerance * (mean - least), mean + tolerance * (greatest - mean)
    for j in range(k - 1, k + 1):
        if not low <= _motion(time_s, state, rows[j], rows[j + 1], quantity, ahead) <= high:
            return True
    return False


@inner
def _culprit(residual: Floats, k: int) -> int:
    """Return the false point, given the one with the worst residual.

    A track's end has no residual. If it is false, that shows at the next point and at no other.
    """
    last = len(residual) - 1
    if k == 1 and last > 2 and residual[2] < _UNDISTURBED * residual[1]:
        return 0
    if k == last - 1 and last > 2 and residual[k - 1] < _UNDISTURBED * residual[k]:
        return last
    return k


@kernel
def _mark_spikes(
    tracks: Tracks, placed: Bools, has_altitude: Bools, tolerance: float, window: int
) -> None:
    offsets, time_s, state = tracks
    rows, residual = np.empty(len(time_s), np.int64), np.empty((len(time_s), 2))
    for flight in range(len(offsets) - 1):
        for _ in range(_PASSES):
            count = 0
            for i in range(offsets[flight], offsets[flight + 1]):
                if placed[i]:
                    rows[count], residual[count, 0], residual[count, 1] = i, 0.0, 0.0
                    count += 1
            for k in range(1, count - 1):
                residual[k, 0], residual[k, 1] = _residuals(
                    time_s, state, rows[k - 1], rows[k], rows[k + 1]
                )
            found = False
            for k in range(1, count - 1):
                for quantity in range(3):
                    # A spike displaces its neighbours too, so only the worst goes in each pass.
                    kind, good = quantity // 2, placed if quantity < 2 else has_altitude
                    worst = residual[k, kind] >= max(
                        residual[k - 1, kind], residual[k + 1, kind], 1.0
                    )
                    if (worst and good[rows[k]]) and _outside_bounds(
                        tracks, rows[:count], residual, k, quantity, tolerance, window
                    ):
                        good[rows[_culprit(residual[:count, kind], k)]], found = False, True
            if not found:
                break


@kernel
def _bridge(offsets: Ints, time_s: Floats, state: Floats, good: Bools, low: int, high: int) -> None:
    """Put bad points on the line between good ones. At a track's end or in a hole they are NaN."""
    for flight in range(len(offsets) - 1):
        start, stop = offsets[flight], offsets[flight + 1]
        a = start - 1
        for b in range(start, stop + 1):
            if b < stop and not good[b]:
                continue
            bridged = start <= a and b < stop and time_s[b] - time_s[a] <= HOLE_S
            for i in range(a + 1, b):
                for axis in range(low, high):
                    state[i, axis] = np.nan
                    if bridged:
                        share = (time_s[i] - time_s[a]) / (time_s[b] - time_s[a])
                        state[i, axis] = state[a, axis] + share * (state[b, axis] - state[a, axis])
            a = b


@kernel
def settle_velocities(offsets: Ints, time_s: Floats, state: Floats) -> None:
    """Take velocity from positions, unless one was reported that the positions bear out."""
    for flight in range(len(offsets) - 1):
        first, last = offsets[flight], offsets[flight + 1] - 1
        a = b = first
        for i in range(first, last + 1):
            while time_s[i] - time_s[min(a + 1, i)] >= _VELOCITY_SPAN_S:
                a += 1
            while b < last and time_s[b] - time_s[i] < _VELOCITY_SPAN_S:
                b += 1
            # A chord across a hole serves only a point that has no other.
            p = a + (a < i and time_s[a + 1] - time_s[a] > HOLE_S)
            q = b - (b > i and time_s[b] - time_s[b - 1] > HOLE_S)
            p, q = (p, q) if p < q else (a, b)
            span_s = max(time_s[q] - time_s[p], 1e-3)
            vx, vy = (state[q, X] - state[p, X]) / span_s, (state[q, Y] - state[p, Y]) / span_s
            while p < i and np.isnan(state[p, Z]):
                p += 1
            while q > i and np.isnan(state[q, Z]):
                q -= 1
            vz = (state[q, Z] - state[p, Z]) / max(time_s[q] - time_s[p], 1e-3)
            tolerance_ms = _SPEED_ERROR_MS + span_s  # a chord says less the longer it is
            if not (state[i, VX] - vx) ** 2 + (state[i, VY] - vy) ** 2 < tolerance_ms**2:
                state[i, VX], state[i, VY] = vx, vy
            if not abs(state[i, VZ] - vz) < tolerance_ms / 10:
                state[i, VZ] = vz
