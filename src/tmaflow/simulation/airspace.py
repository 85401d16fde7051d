"""The made-up airport, its waypoints and its routes.

A place is a complex number in nautical miles: real along runway 07, imaginary to its left.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.units import FT, NM

# In the Atlantic, over 900 km from any real airport.
AIRPORT = Airport("46,-20", "Simulated airport", 46.0, -20.0, 420 * FT)
COVERAGE_NM = 52.0
_RUNWAY_TRUE_DEG = 64  # 070 magnetic
TO_PLANE = cmath.rect(NM, math.radians(90 - _RUNWAY_TRUE_DEG))  # times a place: x + iy in metres

DIRECTIONS = {"07": 1, "25": -1}  # the sign of travel along the real axis
RUNWAYS = {"07L": 0.4, "07R": -0.4, "25R": 0.4, "25L": -0.4}  # each one's imaginary part
HALF_RUNWAY_NM = 0.95


class Gate(NamedTuple):
    """Where traffic enters or leaves, its share of it, and the real airports that lie beyond."""

    share: float
    cities: tuple[str, ...]


# Both go round the compass, so that neighbours in the table are neighbours in the sky.
EXITS = {
    "ESTOR": Gate(0.45, ("EGLL", "LFPG", "EHAM", "EDDF", "EBBR", "LSZH", "EDDM")),
    "NORVA": Gate(0.13, ("EGPF", "ENBR", "EKVG", "BIKF")),
    "NIMBA": Gate(0.08, ("BGGH", "CYYR", "CYWG")),
    "WESKA": Gate(0.03, ("KMIA", "TXKF")),
    "SOLTI": Gate(0.10, ("LPPD", "LPLA", "TBPB")),
    "SUDAK": Gate(0.21, ("LPPT", "GMMN", "GCLP", "LEMG")),
}
ENTRIES = {
    "ARKEL": Gate(0.45, ("EGLL", "EHAM", "EIDW", "EGPF", "EKCH", "EDDF", "EBBR")),
    "BORUN": Gate(0.09, ("BIKF", "BGGH", "EKVG")),
    "CALDO": Gate(0.16, ("KJFK", "CYUL", "KBOS", "CYYR")),
    "DUMEX": Gate(0.04, ("LPPD", "LPLA")),
    "ELVIN": Gate(0.26, ("LEMD", "LPPT", "LEBL", "LIRF", "GMMN")),
}

WAYPOINTS = {
    # exits
    "ESTOR": 52 + 0j,
    "NORVA": 31 + 42j,
    "NIMBA": -30 + 42.5j,
    "WESKA": -52 + 3j,
    "SOLTI": -43 - 29j,
    "SUDAK": 12 - 50.5j,
    # departures from 07
    "KOPAL": 7 - 0.4j,
    "LIMBU": 16 - 0.3j,
    "MAVIK": 20.5 + 12.5j,
    "OBRAN": 6 + 24j,
    "PELUX": 8.5 - 12j,
    "RASKO": -10 - 18j,
    "TIVOL": -25 - 7j,
    # departures from 25
    "GANDU": -6.5 - 0.4j,
    "HOLMA": -17 + 0.5j,
    "IRBIS": -21 + 13j,
    "JUNEK": -3 + 23j,
    "UPTAL": -4.5 - 11j,
    "VEDRA": -1.5 - 21j,
    "YOLAN": 12 - 15j,
    "ZEMBO": 28 - 2j,
    # entries, each with a holding pattern; ARKEL's reaches beyond 40 NM
    "ARKEL": 32 + 17j,
    "BORUN": -1 + 28j,
    "CALDO": -26 + 14j,
    "DUMEX": -12 - 27j,
    "ELVIN": 22 - 18j,
}
LEFT_HAND_HOLDS = ("CALDO", "ELVIN")

# By runway direction, each route's waypoints up to its exit. Together they form a binary tree.
DEPARTURES = {
    "07": (
        ("KOPAL", "LIMBU", "ESTOR"),
        ("KOPAL", "LIMBU", "MAVIK", "NORVA"),
        ("KOPAL", "LIMBU", "MAVIK", "OBRAN", "NIMBA"),
        ("KOPAL", "PELUX", "RASKO", "TIVOL", "WESKA"),
        ("KOPAL", "PELUX", "RASKO", "SOLTI"),
        ("KOPAL", "PELUX", "SUDAK"),
    ),
    "25": (
        ("GANDU", "UPTAL", "YOLAN", "ZEMBO", "ESTOR"),
        ("GANDU", "HOLMA", "IRBIS", "JUNEK", "NORVA"),
        ("GANDU", "HOLMA", "IRBIS", "NIMBA"),
        ("GANDU", "HOLMA", "WESKA"),
        ("GANDU", "UPTAL", "VEDRA", "SOLTI"),
        ("GANDU", "UPTAL", "VEDRA", "SUDAK"),
    ),
}


def _degrees(places: list[complex]) -> tuple[list[float], list[float]]:
    plane = np.array(places) * TO_PLANE
    latitude, longitude = AIRPORT.to_degrees(plane.real, plane.imag)
    return latitude.round(6).tolist(), longitude.round(6).tolist()


def forks() -> pl.DataFrame:
    """Return each fork of the departure tree, with the next waypoint on either branch."""
    rows = []
    for direction, routes in DEPARTURES.items():
        onward: dict[tuple[str, ...], set[str]] = {}
        for route in routes:
            for count in range(1, len(route)):
                onward.setdefault(route[:count], set()).add(route[count])
        for path, branches in onward.items():
            if len(branches) == 1:
                continue
            here = WAYPOINTS[path[-1]]
            inbound = here - WAYPOINTS[path[-2]] if len(path) > 1 else DIRECTIONS[direction]
            turns = {
                name: abs(cmath.phase((WAYPOINTS[name] - here) / inbound)) for name in branches
            }
            (latitude,), (longitude,) = _degrees([here])
            rows.append(
                (direction, path[-1], latitude, longitude, *sorted(turns, key=turns.__getitem__))
            )
    columns = ["direction", "fork", "latitude", "longitude", "straight", "turning"]
    return pl.DataFrame(rows, schema=columns, orient="row")


def waypoints() -> pl.DataFrame:
    """Return the waypoints in the columns of OurAirports' navaids.csv."""
    latitude, longitude = _degrees(list(WAYPOINTS.values()))
    return pl.DataFrame(
        {"ident": list(WAYPOINTS), "latitude_deg": latitude, "longitude_deg": longitude}
    )


def runways() -> pl.DataFrame:
    """Return the runways in the columns of OurAirports' runways.csv."""
    table = pl.DataFrame(
        {"airport_ident": [AIRPORT.code] * 2, "length_ft": round(2 * HALF_RUNWAY_NM * NM / FT)}
    )
    for end, names, turned in (("le", ["07L", "07R"], 0), ("he", ["25R", "25L"], 180)):
        along = -DIRECTIONS[names[0][:2]] * HALF_RUNWAY_NM
        latitude, longitude = _degrees([complex(along, RUNWAYS[name]) for name in names])
        table = table.with_columns(
            pl.Series(f"{end}_ident", names),
            pl.Series(f"{end}_latitude_deg", latitude),
            pl.Series(f"{end}_longitude_deg", longitude),
            pl.lit(round(AIRPORT.elevation_m / FT)).alias(f"{end}_elevation_ft"),
            pl.lit(_RUNWAY_TRUE_DEG + turned).alias(f"{end}_heading_degT"),
        )
    return table
