"""Aviation units in metres and seconds. Tables use the former, and all computing the latter."""

import re

from tmaflow.errors import InputError

FT = 0.3048
NM = 1852.0
KT = NM / 3600
FT_PER_MIN = FT / 60

_METRES = {"m": 1.0, "km": 1000.0, "nm": NM}


def parse_altitude(text: str) -> float:
    """Return the metres in an altitude that carries its unit, such as `5000ft` or `1500m`."""
    match = re.fullmatch(r"\s*(\d+(?:\.\d*)?)\s*(ft|m)\s*", str(text).lower())
    if match is None:
        raise InputError(
            f"{text!r} is not an altitude. Give it with its unit, as in 5000ft or 1500m."
        )
    return float(match[1]) * (FT if match[2] == "ft" else 1.0)


def parse_distance(text: str) -> float:
    """Return the metres in a distance that carries its unit, such as `60km` or `40nm`."""
    match = re.fullmatch(r"\s*(\d+(?:\.\d*)?)\s*(m|km|nm)\s*", str(text).lower())
    if match is None:
        raise InputError(f"{text!r} is not a distance. Give it with its unit, as in 60km or 40nm.")
    return float(match[1]) * _METRES[match[2]]


def check_on_earth(latitude: float, longitude: float) -> None:
    """Refuse a `latitude` and `longitude`, as a user gave them, that no place has."""
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise InputError(f"{latitude},{longitude} is not on Earth. Give the latitude first.")
