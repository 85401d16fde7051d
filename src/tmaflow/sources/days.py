"""Dates for input that has only times of day."""

import datetime as dt

import numpy as np

from tmaflow.compiled import Ints
from tmaflow.errors import InputError

MINUTE_NS = 60 * 1_000_000_000
HOUR_NS = 60 * MINUTE_NS
DAY_NS = 24 * HOUR_NS


def midnight_ns(date: dt.date) -> int:
    return (date - dt.date(1970, 1, 1)).days * DAY_NS


def days_passed(before_ns: Ints, after_ns: Ints) -> Ints:
    """Return 1 where a step between times of day passes midnight, and -1 for a late report."""
    step_ns = after_ns - before_ns
    return (step_ns < -12 * HOUR_NS).astype(np.int64) - (step_ns > 23 * HOUR_NS)


class Calendar:
    """Follows the times of a recording, which are nearly in order, from its first date on."""

    def __init__(self, date: dt.date | None) -> None:
        self.date = date
        self._now_ns: int | None = None

    @property
    def first_midnight_ns(self) -> int:
        if self.date is None:
            raise InputError(
                "it holds times of day but no date. Give its first day with --date YYYY-MM-DD."
            )
        return midnight_ns(self.date)

    def follow(self, of_day_ns: Ints) -> Ints:
        """Return the next times of day as nanoseconds since 1970."""
        # Only a time that the next one bears out moves the clock, so a garbled one does no harm.
        steady = np.append(np.abs(np.diff(of_day_ns)) < HOUR_NS, False)
        if self._now_ns is None:
            self._now_ns = self.first_midnight_ns + int(of_day_ns[steady.argmax()])
        day, now_ns = divmod(self._now_ns, DAY_NS)
        clock_ns = np.append(now_ns, of_day_ns[steady])
        days = day + np.append(0, days_passed(clock_ns[:-1], clock_ns[1:]).cumsum())
        self._now_ns = int(days[-1] * DAY_NS + clock_ns[-1])
        latest = steady.cumsum()
        day_of_each: Ints = days[latest] + days_passed(clock_ns[latest], of_day_ns)
        return day_of_each * DAY_NS + of_day_ns
