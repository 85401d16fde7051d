"""A window of time, as a user gives it with --from and --to."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Self

import polars as pl

from tmaflow.airport.local_time import zone_named
from tmaflow.errors import InputError

Moment = str | date | None


@dataclass(frozen=True)
class Window:
    """From `start` up to `end`, in UTC. Either may be open."""

    start: datetime | None = None
    end: datetime | None = None

    @classmethod
    def of(cls, start: Moment, end: Moment, zone: str | None = None) -> Self:
        """Read ISO times or dates. Those with no offset are in `zone`; an `end` day is included."""
        clock = zone_named(zone or "UTC")
        window = cls(_moment(start, clock, days_on=0), _moment(end, clock, days_on=1))
        if window.start and window.end and window.start >= window.end:
            raise InputError(f"The period {window} is empty. Give a --to that is after --from.")
        return window

    @classmethod
    def around(cls, flights: pl.DataFrame) -> Self:
        """Return the time from the first flight's start to the last one's end."""
        return cls(*flights.select(pl.col("start").min(), pl.col("end").max()).row(0))

    def __bool__(self) -> bool:
        return bool(self.start or self.end)

    def __str__(self) -> str:
        ends = ("from", self.start), ("to", self.end)
        return " ".join(f"{word} {end:%Y-%m-%d %H:%M:%S}" for word, end in ends if end) + " UTC"

    def overlaps(self, first: pl.Expr, last: pl.Expr) -> pl.Expr:
        """Return whether any of the time from `first` to `last` is in the window."""
        # In microseconds, which unlike nanoseconds reach any year that can be typed.
        first, last = first.dt.cast_time_unit("us"), last.dt.cast_time_unit("us")
        after = last >= self.start if self.start else last.is_not_null()
        return after & (first < self.end) if self.end else after

    def holds(self, moment: pl.Expr) -> pl.Expr:
        """Return whether a time is in the window."""
        return self.overlaps(moment, moment)

    def refusal(self, what: str, flights: pl.DataFrame) -> InputError:
        """Return the error for a window that has nothing in it, of these flights."""
        recorded = self.around(flights)
        return InputError(
            f"There is no {what} {self}. The traffic runs {recorded}: choose --from and --to "
            "within it. A time without an offset is in UTC, unless --time-zone is given."
        )


def _moment(given: Moment, zone: tzinfo, days_on: int) -> datetime | None:
    if given is None:
        return None
    try:
        moment = _parsed(given.strip()) if isinstance(given, str) else given
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment + timedelta(days_on), time())
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=zone)
        return moment.astimezone(UTC)
    except (ValueError, TypeError, OverflowError):
        raise InputError(
            f"{given!r} is not a time. Give one such as 2021-10-07, 2021-10-07T14:30 "
            "or 2021-10-07T14:30+02:00."
        ) from None


def _parsed(text: str) -> date:
    is_day = len(text) <= len("YYYY-MM-DD")
    return date.fromisoformat(text) if is_day else datetime.fromisoformat(text)
