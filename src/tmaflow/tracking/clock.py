"""The tracker's clock: the time that most reports agree on.

A receiver whose own clock is wrong is outvoted. When all reports leap together, as after a quiet
night or a restart, the clock follows them.
"""

import math

import numpy as np

from tmaflow.support.arrays import Records, record
from tmaflow.support.kernels import inner
from tmaflow.tracking.legs import GAP_S

_LEAP_S = 300.0  # a report is off the clock by more than any feed is late
_UNOPPOSED_S = 30.0  # for so long, reports that are off it are believed: receivers send in bursts
_MOST_VOTES = 500  # the lead that the clock can build up, in reports

_CLOCK = record(
    now_s=float,  # only runs forward, whatever a report says
    latest_s=float,  # the time that it means
    votes=int,  # reports on the clock, less those off it
    rival_s=float,  # the first of those off it that none has opposed yet, or NaN
    opposed_s=float,  # `now_s` when the last one was
    flights=int,  # these three count for the tracker
    legs=int,
    next_slot=int,
)


def new_clock() -> Records:
    """Return an array of one clock, which is not set yet."""
    return np.array([(0, np.nan, 0, np.nan, -np.inf, 0, 0, 0)], _CLOCK)


@inner
def _set(clock: Records, time_s: float) -> None:
    if time_s > clock.latest_s:
        clock.now_s += time_s - clock.latest_s
    clock.latest_s = time_s


@inner
def is_mistimed(clock: Records, time_s: float) -> bool:
    """Count a report's vote. Is it off the clock, while others keep to that?"""
    if not abs(time_s - clock.latest_s) > _LEAP_S:
        if not math.isnan(clock.rival_s):
            clock.rival_s, clock.opposed_s = np.nan, clock.now_s
        clock.votes = min(clock.votes + 1, _MOST_VOTES)
        return False
    clock.votes -= 1
    if not abs(time_s - clock.rival_s) <= GAP_S:
        clock.rival_s = time_s
    elif clock.votes < 0 or time_s - clock.rival_s >= _UNOPPOSED_S:
        _set(clock, time_s)
        clock.votes, clock.rival_s, clock.opposed_s = 0, np.nan, -np.inf
    return bool(clock.now_s - clock.opposed_s < _LEAP_S)


@inner
def advance(clock: Records, time_s: float, silence_s: float) -> None:
    """Move the clock on to a report's time, if an earlier one of its track vouches for that."""
    ahead_s = time_s - clock.latest_s
    if 0 < silence_s <= GAP_S and (0 < ahead_s <= _LEAP_S or math.isnan(ahead_s)):
        _set(clock, time_s)
