"""Make the built-in table of runways from a copy of OurAirports' runways.csv and airports.csv.

    python scripts/runway_table.py runways.csv airports.csv

Each row is checked against its length, its number, its airport and its neighbours, and is mended
or left out. A strip that is left out is inferred from the tracks that use it. Where
`airportsdata` puts an airport away from its runways, or off their level, a correction is written.
Afterwards, state the copy's date in src/tmaflow/airport/runways.py and in the manual.
"""

import itertools
import json
import sys
from collections import Counter

import airportsdata
import polars as pl
import pyproj

from tmaflow.airport import CORRECTIONS, Airport
from tmaflow.airport.runways import TABLE, painted_number
from tmaflow.sources.landmarks import read_runways
from tmaflow.sources.options import ReadOptions
from tmaflow.support.compass import angle_between
from tmaflow.units import FT

EARTH = pyproj.Geod(ellps="WGS84")
SAME_LENGTH_M, SAME_PLACE_M, FURTHEST_M = 60, 25, 10_000
MOST_ASTRAY_DEG, MOST_ABOVE_FT, POLAR_DEG = 40, 300, 66
BESIDE_M, OFF_LEVEL_M, ANOTHER_AIRPORT_M = 2500, 15, 100_000
# Helipads, water lanes and strips named by the compass have no painted number.
NUMBERED = r"^(0?[1-9]|[12]\d|3[0-6])[LCRT]?$"


def place(row, end):
    return row[f"{end}_longitude_deg"], row[f"{end}_latitude_deg"]


def put(row, end, longitude, latitude):
    row[f"{end}_longitude_deg"], row[f"{end}_latitude_deg"] = longitude, latitude


def apart_m(a, b):
    return EARTH.inv(*a, *b)[2]


def excess_m(row):
    """By how much the ends are further apart than the stated length."""
    return apart_m(place(row, "le"), place(row, "he")) - (row["length_ft"] or 0) * FT


def astray_deg(row):
    """The angle between a strip and its number, by the true or the magnetic compass."""
    course_deg = EARTH.inv(*place(row, "le"), *place(row, "he"))[0]
    painted_deg = 10 * int(row["le_ident"].rstrip("LCRT"))
    if angle_between(course_deg, painted_deg) < MOST_ASTRAY_DEG / 2:
        return 0
    magnetic = painted_number(Airport("", "", *place(row, "le")[::-1], 0), course_deg)
    return min(angle_between(each, painted_deg) for each in (course_deg, 10 * int(magnetic)))


def mend(row, faults):
    """Return whether a row can be kept, once it has been mended in place."""
    middle = row["longitude_deg"], row["latitude_deg"]
    if max(apart_m(middle, place(row, end)) for end in ("le", "he")) > FURTHEST_M:
        faults["left out: far from its airport"] += 1
        return False
    if row["length_ft"] and excess_m(row) > max(row["length_ft"] * FT, 1000) / 2:
        faults["left out: far longer than its length"] += 1
        return False
    if abs(middle[1]) < POLAR_DEG:  # beyond, runways may be numbered by a grid
        if astray_deg(row) > 180 - MOST_ASTRAY_DEG - 20:
            low, high = place(row, "le"), place(row, "he")
            put(row, "le", *high)
            put(row, "he", *low)
            faults["ends swapped"] += 1
        if astray_deg(row) > MOST_ASTRAY_DEG:
            faults["left out: across its number"] += 1
            return False
    # Some rows give the thresholds for the ends, and also how far they are displaced.
    shifts = ([0, (row[f"{end}_displaced_threshold_ft"] or 0) * FT] for end in ("le", "he"))
    excess = excess_m(row)
    shift = min(itertools.product(*shifts), key=lambda both: abs(excess + sum(both)))
    if abs(excess + sum(shift)) < SAME_LENGTH_M < abs(excess):
        ahead, back, _ = EARTH.inv(*place(row, "le"), *place(row, "he"))
        for end, inward, shift_m in zip(("le", "he"), (ahead, back), shift, strict=True):
            put(row, end, *EARTH.fwd(*place(row, end), inward, -shift_m)[:2])
        faults["thresholds given as ends"] += 1
    for name in ("le_elevation_ft", "he_elevation_ft"):
        known = None not in (row[name], row["elevation_ft"])
        if known and abs(row[name] - row["elevation_ft"]) > MOST_ABOVE_FT:
            row[name] = None
            faults["elevations left out"] += 1
    return True


def without_copies(rows, faults):
    """Of an airport's rows with the same ends, keep the one that has its stated length."""
    kept = []
    for row in sorted(rows, key=lambda row: abs(excess_m(row))):
        if any(
            max(apart_m(place(row, end), place(other, end)) for end in ("le", "he")) < SAME_PLACE_M
            for other in kept
        ):
            faults["left out: a copy of its neighbour"] += 1
        else:
            kept.append(row)
    return kept


def correction(airport, own, busy):
    """What its `own` runway ends correct of one of `airportsdata`'s airports."""
    point, found = (airport["lon"], airport["lat"]), {}
    away_m = min(apart_m(point, end) for end in own.select("longitude", "latitude").rows())
    if away_m > BESIDE_M:
        # A code can pass to another airport, as it does when a city builds a new one.
        if away_m > ANOTHER_AIRPORT_M or any(apart_m(point, other) < BESIDE_M for other in busy):
            return found
        found = {"lat": round(own["latitude"].mean(), 4), "lon": round(own["longitude"].mean(), 4)}
    if levels_m := own["elevation_m"].drop_nulls().to_list():
        low_m, high_m = min(levels_m) - OFF_LEVEL_M, max(levels_m) + OFF_LEVEL_M
        if not low_m <= airport["elevation"] * FT <= high_m:
            found["elevation"] = round(max(levels_m) / FT)
    return found


runways, airports = (pl.read_csv(path, infer_schema_length=None) for path in sys.argv[1:3])
busy = airports.filter(pl.col("type").is_in(["large_airport", "medium_airport"]))
busy = busy.select("longitude_deg", "latitude_deg").rows()
airports = airports.select("latitude_deg", "longitude_deg", "elevation_ft", airport_ident="ident")
listed = runways.filter(pl.col("closed") == 0, pl.col("le_ident").str.contains(NUMBERED))
listed = listed.drop_nulls(pl.selectors.ends_with("itude_deg")).join(airports, "airport_ident")
faults, rows = Counter(), []
for _, own in listed.group_by("airport_ident"):
    rows += without_copies([row for row in own.to_dicts() if mend(row, faults)], faults)

ends = read_runways(pl.DataFrame(rows, listed.schema).select(runways.columns), ReadOptions())
ends = ends.filter(pl.col("name").str.contains(NUMBERED))
ends = ends.with_columns(pl.col("^.*itude$").round(5), pl.col("^.*_m$").round())
ends = ends.with_columns(pl.col(pl.Float64).cast(pl.Float32)).sort("airport", "name", "latitude")
ends.write_parquet(TABLE, compression_level=19, statistics=False)
print(f"{len(ends):,} runway ends of {ends['airport'].n_unique():,} airports", dict(faults))

known, lines = airportsdata.load(), []
for (code,), own in ends.group_by("airport", maintain_order=True):
    if code in known and (found := correction(known[code], own, busy)):
        lines.append(f'"{code}": {json.dumps(found)}')
CORRECTIONS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
print(f"{len(lines)} airports corrected")
