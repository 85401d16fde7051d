"""Dates for input that has only times of day."""

import datetime as dt
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tmaflow.errors import InputError
from tmaflow.sources.archives import File
from tmaflow.support.arrays import Ints
from tmaflow.support.progress import tell

MINUTE_NS = 60 * 1_000_000_000
HOUR_NS = 60 * MINUTE_NS
DAY_NS = 24 * HOUR_NS
_OVERLAP_NS = 5 * MINUTE_NS  # by which a table may begin before the last one ends


class NoDateError(InputError):
    """The input has only times of day, and no date was given."""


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
            raise NoDateError(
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


class Span(NamedTuple):
    """The times in a file that has no date, if it is read as beginning on the first day."""

    file: File
    start_ns: int
    end_ns: int
    is_table: bool
    is_one_flight: bool


def days_later(spans: Sequence[Span]) -> list[int]:
    """Return, for files in order of name, the days from the first day to that on which each begins.

    Recordings follow one another. Tables may also be cut by flight, by sensor or by movement, so
    they pass midnight only where their times leave no doubt.
    """
    days = [0] * len(spans)
    for at, (last, span) in enumerate(pairwise(spans), 1):
        end_ns = last.end_ns + days[at - 1] * DAY_NS
        earliest_ns = end_ns - (_OVERLAP_NS if span.is_table else HOUR_NS)
        days[at] = -((span.start_ns - earliest_ns) // DAY_NS)
        start_ns = span.start_ns + days[at] * DAY_NS
        if start_ns // DAY_NS <= end_ns // DAY_NS:
            continue
        gap_ns = start_ns - end_ns
        both_ns = last.end_ns - last.start_ns + gap_ns + span.end_ns - span.start_ns
        if not span.is_table:
            days[at] -= gap_ns >= 12 * HOUR_NS
        elif gap_ns > HOUR_NS or both_ns > DAY_NS:
            if all(one.is_one_flight for one in spans):
                tell(f"{len(spans):,} tables of one flight each are all taken to begin on --date")
                return [0] * len(spans)
            raise InputError(
                f"{span.file}: it has only times of day, which do not run on from those of "
                f"{last.file}, so it may be of the same day or the next. Add a column of dates, "
                "or `tmaflow convert` each table with its own --date and give the results."
            )
    return days
