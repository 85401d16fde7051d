"""The airport's own clock. Stamps are kept in UTC, and hours, days and nights are local.

Every zone is read from the package `tzdata`. Polars, the system and the browser each have a
database of their own, of another age, so none of them is asked.
"""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache, partial
from importlib.resources import files
from zoneinfo import ZoneInfo

import polars as pl

from tmaflow.airport import Airport, distances_to_known_m, known_zones
from tmaflow.errors import InputError

NIGHT_FROM_H, NIGHT_UNTIL_H = 22, 7  # as in the ASMA indicator and the day-night sound level

_SAME_ZONE_M = 300_000.0  # further from every known airport is at sea
_QUARTER_S = 900  # clocks change only on a quarter of an hour
_WEEK_S = 7 * 24 * 3600  # and never twice in a week


def time_zone(airport: Airport) -> str:
    """Return the IANA zone of the nearest known airport, or at sea that of the longitude."""
    apart_m = distances_to_known_m(airport.latitude, airport.longitude)
    if apart_m.min() < _SAME_ZONE_M:
        return known_zones()[int(apart_m.argmin())]
    return f"Etc/GMT{-round(airport.longitude / 15):+d}"  # these names count westwards


@cache
def zone_named(name: str) -> ZoneInfo:
    """Return the rules of the IANA zone of this `name`."""
    database = files("tzdata")
    if name not in database.joinpath("zones").read_text("utf-8").split():
        raise InputError(f"{name!r} is not a time zone. Give one such as Europe/Zurich or UTC.")
    with database.joinpath(f"zoneinfo/{name}").open("rb") as rules:
        return ZoneInfo.from_file(rules, name)


def zone_offset_s(time_s: int, zone: tzinfo, fold: int | None = None) -> int:
    """Return a `zone`'s offset at a time in UTC or, given a `fold`, at a time on its own clock."""
    at = datetime.fromtimestamp(0, UTC) + timedelta(seconds=time_s)
    local = at.astimezone(zone) if fold is None else at.replace(tzinfo=zone, fold=fold)
    return int((local.utcoffset() or timedelta()).total_seconds())


def _offsets_s(time_s: pl.Series, zone: tzinfo, fold: int | None = None) -> pl.Series:
    quarters = time_s // _QUARTER_S
    offsets_s = {
        q: zone_offset_s(q * _QUARTER_S, zone, fold) for q in quarters.drop_nulls().unique()
    }
    return quarters.replace_strict(offsets_s, default=None, return_dtype=pl.Int64)


def utc_offset(time: pl.Expr, zone: str) -> pl.Expr:
    """Return the duration by which the local clock is ahead of UTC at a `time`."""
    rules = zone_named(zone)
    offset_s = time.dt.epoch("s").map_batches(
        lambda time_s: _offsets_s(time_s, rules), pl.Int64, is_elementwise=True
    )
    return (offset_s * 10**9).cast(pl.Duration("ns"))


def local_clock(time: pl.Expr, zone: str) -> pl.Expr:
    """Return a `time` as the local clock shows it, with no zone: for its date, week or month."""
    return time.dt.replace_time_zone(None) + utc_offset(time, zone)


def from_local_ns(clock_ns: pl.Series, zone: tzinfo) -> tuple[pl.Series, pl.Series]:
    """Return the first and the last time, in UTC, at which a `zone`'s clock shows `clock_ns`.

    They differ in the hour that is repeated, and are null in the hour that is skipped.
    """
    first, last = (clock_ns - _offsets_s(clock_ns // 10**9, zone, fold) * 10**9 for fold in (0, 1))
    skipped = (first > last).fill_null(False)
    return first.set(skipped, None), last.set(skipped, None)


@cache
def offset_changes(zone: str) -> list[tuple[int, int]]:
    """Return from when each offset holds and how great it is, in seconds, for a page to use."""
    offset_s = partial(zone_offset_s, zone=zone_named(zone))
    changes = [(0, offset_s(0))]
    for week_s in range(0, 2**31, _WEEK_S):
        if (ahead_s := offset_s(week_s)) != changes[-1][1]:
            quarters_s = range(week_s - _WEEK_S, week_s + 1, _QUARTER_S)
            first = bisect_left(quarters_s, True, key=lambda s: offset_s(s) != changes[-1][1])
            changes.append((quarters_s[first], ahead_s))
    return changes


def local_hour(time: pl.Expr, zone: str) -> pl.Expr:
    """Return the hour of the day, from 0 to 23."""
    return local_clock(time, zone).dt.hour().cast(pl.Int64)


def at_night(time: pl.Expr, zone: str) -> pl.Expr:
    """Return whether a time is from 22:00 to 07:00."""
    return ~local_hour(time, zone).is_between(NIGHT_UNTIL_H, NIGHT_FROM_H, "left")


def local_text(time: pl.Expr, zone: str) -> pl.Expr:
    """Return a time as the local clock shows it, with its offset: 2021-10-07T15:02:11+02:00."""
    ahead_ns = utc_offset(time, zone).to_physical()
    sign = pl.when(ahead_ns < 0).then(pl.lit("-")).otherwise(pl.lit("+"))
    offset = sign + ahead_ns.abs().cast(pl.Time).dt.to_string("%H:%M")
    return local_clock(time, zone).dt.to_string("%Y-%m-%dT%H:%M:%S") + offset
