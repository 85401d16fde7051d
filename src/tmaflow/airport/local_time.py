"""The airport's own clock. Stamps are kept in UTC, and hours, days and nights are local."""

import polars as pl

from tmaflow.airport import Airport, distances_to_known_m, known_zones

NIGHT_FROM_H, NIGHT_UNTIL_H = 22, 7  # as in the ASMA indicator and the day-night sound level

_SAME_ZONE_M = 300_000.0  # further from every known airport is at sea


def time_zone(airport: Airport) -> str:
    """Return the IANA zone of the nearest known airport, or at sea that of the longitude."""
    apart_m = distances_to_known_m(airport.latitude, airport.longitude)
    if apart_m.min() < _SAME_ZONE_M:
        return known_zones()[int(apart_m.argmin())]
    return f"Etc/GMT{-round(airport.longitude / 15):+d}"  # these names count westwards


def local_hour(time: pl.Expr, zone: str) -> pl.Expr:
    """Return the hour of the day, from 0 to 23."""
    return time.dt.convert_time_zone(zone).dt.hour().cast(pl.Int64)


def at_night(time: pl.Expr, zone: str) -> pl.Expr:
    """Return whether a time is from 22:00 to 07:00."""
    return ~local_hour(time, zone).is_between(NIGHT_UNTIL_H, NIGHT_FROM_H, "left")


def local_text(time: pl.Expr, zone: str) -> pl.Expr:
    """Return a time as the local clock shows it, with its offset: 2021-10-07T15:02:11+02:00."""
    return time.dt.convert_time_zone(zone).dt.to_string("%Y-%m-%dT%H:%M:%S%:z")
