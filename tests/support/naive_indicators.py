"""The indicators from their definitions, slowly, a flight at a time, on the reports as they came.

Of the study they take only what is no indicator: each flight's movement, runway and runway time,
and the edges of the entry sectors.
"""

from collections import Counter, defaultdict
from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pyproj
import shapely
from naive_measures import level_seconds

from tmaflow.units import FT, NM

EARTH = pyproj.Geod(ellps="WGS84")


def timed(flight, zone):
    at = flight["runway_time"]
    return flight | {
        "runway_s": at and at.timestamp(),
        "local": at and at.astimezone(ZoneInfo(zone)),
    }


def flights_of(study, reports, zone):
    """Return each usable movement that has reports under its own id, with those reports."""
    reports = reports.drop_nulls(["latitude", "longitude", "altitude"])
    reports = reports.unique(["flight_id", "timestamp"], keep="first").sort("timestamp")
    own, airport, found = reports.partition_by("flight_id", as_dict=True), study.airport, []
    for flight in study.flights.filter(pl.col("status").is_in(["in_flow", "outlier"])).to_dicts():
        if (rows := own.get((flight["flight_id"],))) is None:
            continue
        # One id may hold two flights, with a long silence between them.
        stretch = (pl.col("timestamp").diff() > timedelta(minutes=30)).fill_null(False).cum_sum()
        rows = rows.filter(stretch == stretch.filter(pl.col("timestamp") <= flight["end"]).max())
        east, north = rows["longitude"].to_numpy(), rows["latitude"].to_numpy()
        here = 0 * east + airport.longitude, 0 * north + airport.latitude
        bearing, _, range_m = EARTH.inv(*here, east, north)
        flight |= {
            "time_s": rows["timestamp"].dt.epoch("ms").to_numpy() / 1000,
            "place": range_m * np.exp(1j * np.radians(90 - bearing)),
            "altitude_m": rows["altitude"].to_numpy() * FT,
        }
        found.append(timed(flight, zone))
    return found


def additional_times(flights, sectors, fewest):
    """Return each arrival's additional time, where its group has at least `fewest` flights."""
    groups = defaultdict(dict)
    for flight in flights:
        if flight["movement"] != "arrival" or not flight["local"] or not flight["runway"]:
            continue
        seconds = np.arange(flight["time_s"][0], flight["runway_s"])
        place = np.interp(seconds, flight["time_s"], flight["place"])
        entries = np.flatnonzero((abs(place[:-1]) > 40 * NM) & (abs(place[1:]) <= 40 * NM))
        if not len(entries) or not 7 <= flight["local"].hour < 22:
            continue
        after = flight["time_s"].searchsorted(seconds[entries[0]] + 0.5)
        if flight["time_s"][after] - flight["time_s"][after - 1] > 150:
            continue  # it entered unseen
        transit_s = flight["runway_s"] - seconds[entries[0]] - 0.5
        bearing = (90 - np.degrees(np.angle(place[entries[0]]))) % 360
        for first, last in sectors:
            if (bearing - first) % 360 < (last - first) % 360 and transit_s <= 7200:
                groups[first, flight["runway"]][flight["flight_id"]] = transit_s
    found = {}
    for group in groups.values():
        if len(group) >= fewest:
            reference_s = np.percentile(list(group.values()), 5)
            found |= {name: transit_s - reference_s for name, transit_s in group.items()}
    return found


def level_times(flight, elevation_m):
    """Return the level time between the floor and the top, and that of the low part."""
    arrival = flight["movement"] == "arrival"
    floor_m = elevation_m + (1800 if arrival else 3000) * FT
    low_m = (7500 if arrival else 10_500) * FT
    outwards = slice(None, None, -1 if arrival else 1)
    time_s = abs(flight["time_s"][outwards] - flight["time_s"][outwards][0])
    beyond = np.flatnonzero(abs(flight["place"][outwards]) > 200 * NM)
    altitude_m = flight["altitude_m"][outwards][: beyond[0] + 1 if len(beyond) else None]
    top = np.flatnonzero(altitude_m >= altitude_m.max() - 50.5 * FT)[0]
    at, level = level_seconds(time_s[: top + 1], altitude_m[: top + 1])
    edges = np.flatnonzero(np.diff(level, prepend=False, append=False))
    for first, stop in edges.reshape(-1, 2):
        if stop - first > 300 and at[first:stop].mean() > 0.9 * altitude_m.max():
            level[first:] = False
    level &= at > floor_m
    return level.sum(), (level & (at <= low_m)).sum()


def spacings(flights, thresholds):
    """Return the seconds and NM by which each arrival followed the last on its runway."""
    found = {}
    for runway, threshold in thresholds.items():
        landed = [f for f in flights if (f["movement"], f["runway"]) == ("arrival", runway)]
        landed = sorted((f for f in landed if f["runway_s"]), key=lambda f: f["runway_s"])
        for leader, follower in pairwise(landed):
            if "place" not in follower:
                continue
            place = np.interp(leader["runway_s"], follower["time_s"], follower["place"])
            apart = follower["runway_s"] - leader["runway_s"], abs(place - threshold) / NM
            found[follower["flight_id"]] = apart
    return found


def peaks(flights, runways):
    """Return the 95th percentile of each runway's landings in the hours in which it had any."""
    hours = defaultdict(Counter)
    for flight in flights:
        if flight["runway"] in runways and flight["local"] and flight["movement"] == "arrival":
            hours[flight["runway"]][flight["local"].strftime("%F %H %z")] += 1
    return {runway: np.percentile(list(counts.values()), 95) for runway, counts in hours.items()}


def level_inside_s(flights, place, radius_m, floor_m):
    """Return the time that the flights of a row of `level_places` flew level at its height."""
    total_s = 0
    for flight in flights:
        if flight["family"] == place["family"]:
            altitude_m = flight["altitude_m"] + (flight["pressure_correction_ft"] or 0) * FT
            at, level = level_seconds(flight["time_s"], altitude_m)
            where = np.interp(
                flight["time_s"][0] + np.arange(len(at)), flight["time_s"], flight["place"]
            )
            near = (abs(where - place["at"]) < 15 * NM) & (abs(where) < radius_m)
            total_s += (
                level & near & (at > floor_m) & (abs(at / FT - place["altitude_ft"]) < 500)
            ).sum()
    return total_s


def meetings(flights, crossing):
    """Return each upper flight's gaps in feet and seconds, to all lower ones of its time."""
    lines = defaultdict(list)
    for flight in flights:
        aloft = flight["altitude_m"] > flight["altitude_m"].min() + 500 * FT  # runways cross too
        near = aloft & (abs(flight["place"] - crossing["at"]) < 5 * NM)
        if flight["family"] in (crossing["upper"], crossing["lower"]) and near.sum() > 1:
            place = flight["place"][near]
            line = shapely.linestrings(place.real, place.imag)
            along = np.append(0, abs(np.diff(place)).cumsum())
            feet = flight["altitude_m"][near] / FT + (flight["pressure_correction_ft"] or 0)
            lines[flight["family"]].append((line, along, feet, flight["time_s"][near]))

    def at(point, line, along, *columns):
        return np.array([np.interp(line.project(point), along, column) for column in columns])

    found = defaultdict(list)
    for k, upper in enumerate(lines[crossing["upper"]]):
        for lower in lines[crossing["lower"]]:
            if abs(upper[-1][0] - lower[-1][0]) < 1200:
                for point in shapely.points(shapely.get_coordinates(upper[0] & lower[0])):
                    found[k].append(at(point, *upper) - at(point, *lower))
    return [np.array(gaps) for gaps in found.values()]


class Figure(NamedTuple):
    """A mean by tmaflow and by the definition, and the share of cases that agree to `slack`."""

    name: str
    cases: int
    ours: float
    plain: float
    slack: float
    agreeing: float


def compared(study, reports, zone):
    """Yield each indicator that the traffic shows."""
    flights = flights_of(study, reports, zone)

    def figure(name, pairs, slack):
        ours, plain = np.array(pairs, float).T  # None is NaN, and agrees with nothing
        agreeing = np.mean(abs(ours - plain) <= slack)
        return Figure(name, len(pairs), np.nanmean(ours), np.nanmean(plain), slack, agreeing)

    sectors = study.measures.asma.select("from_deg", "to_deg").drop_nulls().unique().rows()
    plain = additional_times(flights, sectors, 20)
    pairs = [(f["additional_s"], plain.get(f["flight_id"])) for f in flights]
    yield figure("Additional ASMA time, s", [pair for pair in pairs if pair != (None, None)], 5)

    for movement, way in (("arrival", "descent"), ("departure", "climb")):
        own = [f for f in flights if f["movement"] == movement]
        plain = [level_times(flight, study.airport.elevation_m) for flight in own]
        for k, (column, part) in enumerate((("level_from_top_s", "whole"), ("level_low_s", "low"))):
            pairs = [
                (f[column], p[k]) for f, p in zip(own, plain, strict=True) if f[column] is not None
            ]
            if len(pairs) >= 20:
                yield figure(f"Continuous {way}, {part}, share", np.array(pairs) == 0, 0.04)
                yield figure(f"Level time in {way}, {part}, s", pairs, 30)

    thresholds = {end.name: complex(end.x_m, end.y_m) for end in study.movements.runways}
    # Flights that are rejected, or whose id is not the input's, took their turn on the runway too.
    tracked = {flight["flight_id"]: flight for flight in flights}
    users = study.flights.filter(pl.col("movement") != "other").drop_nulls("runway_time").to_dicts()
    users = [tracked.get(flight["flight_id"]) or timed(flight, zone) for flight in users]
    plain = spacings(users, thresholds)
    for k, (column, slack) in enumerate((("spacing_s", 1), ("spacing_nm", 0.1))):
        own = [f for f in flights if f["movement"] == "arrival" and f[column] is not None]
        pairs = [(f[column], plain.get(f["flight_id"], (None, None))[k]) for f in own]
        yield figure(f"Spacing of arrivals, {column[8:].replace('nm', 'NM')}", pairs, slack)

    def placed(table):
        for row in table.head(1).to_dicts():
            here = study.airport.longitude, study.airport.latitude
            bearing, _, range_m = EARTH.inv(*here, row["longitude"], row["latitude"])
            yield row | {"at": range_m * np.exp(1j * np.radians(90 - bearing))}

    for crossing in placed(study.measures.crossings.filter(pl.col("gap_ft_p10") > 0)):
        gaps = meetings(flights, crossing)
        plain = np.percentile(np.vstack(gaps)[:, 0], (10, 50, 90))
        ours = [crossing[f"gap_ft_{name}"] for name in ("p10", "median", "p90")]
        yield figure("Gap at the busiest crossing, ft", list(zip(ours, plain, strict=True)), 300)
        together = np.mean([abs(each[:, 1]).min() <= 120 for each in gaps])
        yield figure("Both there within 2 minutes", [(crossing["together_share"], together)], 0.1)
        for place in placed(study.measures.level_places):
            floor_m = study.airport.elevation_m + 1800 * FT
            level_s = level_inside_s(flights, place, study.settings.radius_m, floor_m)
            hours = place["level_total_s"] / 3600, level_s / 3600
            yield figure("Level time at its chief place, h", [hours], round(0.1 * hours[1], 1))

    ours = dict(study.measures.throughput.select("runway", "peak_arrivals_per_hour").rows())
    yield figure(
        "Peak landings on a runway",
        [(ours[r], peak) for r, peak in peaks(users, thresholds).items()],
        0.1,
    )
