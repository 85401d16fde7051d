"""Every sentence and headline figure of the report and the console, worked out again from tracks.

Of a study's folder this takes the tracks, and the labels that say whom a sentence is about: each
flight's movement, flow, configuration and so on. A sentence that no check knows fails the test.
"""

import html
import json
import re
from collections import Counter, defaultdict
from datetime import UTC, datetime
from itertools import pairwise
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pyproj
import pytest
import shapely
from pytest import approx

from tmaflow.airport import find_airport
from tmaflow.airport.geojson import feature
from tmaflow.runways.airfields import runways_of

NM, FT, HOLE_S = 1852, 0.3048, 150
EARTH = pyproj.Geod(ellps="WGS84")
PALO_ALTO = {"type": "Point", "coordinates": [-122.143, 37.442]}


class Traffic:
    """A study's flights. Each has `t` in seconds, `at` in NM as x + iy, and `ft`."""

    def __init__(self, folder, then, chart):
        self.folder, self.then, self.chart = folder, then, chart and pl.read_csv(chart)
        summary = json.loads((folder / "summary.json").read_text())
        self.airport, self.zone = SimpleNamespace(**summary["airport"]), summary["time_zone"]
        self.ground_ft = self.airport.elevation_m / FT
        self.runways = runways_of(find_airport(self.airport.code))
        self.listed = {row["flight_id"]: row for row in self.table("flights")}
        self.usable, self.others = self._read("tracks"), self._read("other_tracks")

    def table(self, name):
        names = dict.fromkeys(("flight_id", "callsign", "runway", "direction"), pl.String)
        path = self.folder / f"{name}.csv"
        return pl.read_csv(path, schema_overrides=names, infer_schema_length=None).to_dicts()

    def place(self, longitude, latitude):
        here = 0 * longitude + self.airport.longitude, 0 * latitude + self.airport.latitude
        bearing, _, range_m = EARTH.inv(*here, longitude, latitude)
        return range_m / NM * np.exp(1j * np.radians(90 - bearing))

    def _read(self, name):
        flights = []
        for rows in pl.read_parquet(self.folder / f"{name}.parquet").partition_by("flight_id"):
            flight = SimpleNamespace(**self.listed[rows["flight_id"][0]])
            flight.t = rows["timestamp"].dt.epoch("ms").to_numpy() / 1000
            flight.at = self.place(rows["longitude"].to_numpy(), rows["latitude"].to_numpy())
            flight.ft = rows["altitude"].to_numpy().astype(float)
            flight.low = -1 if flight.movement == "arrival" else 0
            flights.append(flight)
        return flights

    def where(self, **labels):
        return [f for f in self.usable if all(getattr(f, k) == v for k, v in labels.items())]

    def scene(self, name, **labels):
        return self.where(**labels, **({} if name == "All" else {"configuration": name}))

    def at_night(self, time_s):
        return not 7 <= datetime.fromtimestamp(time_s, ZoneInfo(self.zone)).hour < 22

    def runway_of(self, flight, within_m=1000):
        """Return the runway that the low end of a track is lined up with, if it is near one."""
        order = np.argsort(abs(flight.t - flight.t[flight.low]))
        at = flight.at[order] * NM
        course = (at[0] - at[np.argmax(abs(at - at[0]) > 500)]) * (1 if flight.low else -1)
        aside = {}
        for runway in self.runways:
            along = np.exp(1j * np.radians(90 - runway.course_deg))
            offset = (at[0] - complex(runway.x_m, runway.y_m)) / along
            if abs(np.angle(course / along)) < np.radians(25) and abs(offset) < 13 * NM:
                aside[runway.name] = abs(offset.imag) / max(1, abs(offset.real) / (2 * NM))
        return min(aside, key=aside.get) if aside and min(aside.values()) < within_m else None

    def time_shares(self):
        """Each flight's configuration lasts until the next flight, if that is within the hour."""
        seconds = Counter()
        for a, b in pairwise(sorted(self.usable, key=lambda f: f.t[f.low])):
            gap_s = b.t[b.low] - a.t[a.low]
            seconds[a.configuration] += gap_s * (gap_s <= 3600)
        return {name: own / seconds.total() for name, own in seconds.items()}


def count(text):
    return 0 if text in (None, "no", "none") else int(text.replace(",", ""))


def share(text):
    return float(text.strip("<>%")) / 100


def seconds(text):
    units = {"hour": 3600, "min": 60, "s": 1}
    parts = re.findall(r"([\d,]+) (hour|min|s)", text)
    return sum(count(n) * units[unit] for n, unit in parts) * (-1 if "−" in text else 1)


def level_seconds(flight):
    """Return the place and altitude of each second in the middle of 20 with 100 ft at most."""
    t = np.arange(flight.t[0] + 10, flight.t[-1] - 10)
    ft = [np.interp(t + shift, flight.t, flight.ft) for shift in (-10, 0, 10)]
    step_s = np.diff(flight.t)[flight.t.searchsorted(t) - 1]
    level = (abs(ft[2] - ft[0]) <= 101) & (step_s <= HOLE_S)
    return np.interp(t, flight.t, flight.at)[level], ft[1][level]


def dips(flight, under_ft, by_ft, until_s=np.inf):
    """Return how often a flight came down by so much to under an altitude, and climbed again."""
    found, top, bottom = 0, flight.ft[0], None
    for ft in flight.ft[flight.t < until_s]:
        if bottom is None:
            top = max(top, ft)
            bottom = ft if ft < min(under_ft, top - by_ft) else None
        elif ft > bottom + by_ft:
            found, top, bottom = found + 1, ft, None
        else:
            bottom = min(bottom, ft)
    return found


def turned_deg(flight):
    """Return the most that a flight turned one way."""
    steps = np.diff(flight.at[np.unique(flight.t // 10, return_index=True)[1]])
    course = np.degrees(np.unwrap(np.angle(steps)))
    return np.ptp(course)


def outside_s(flight):
    """Return the time that a flight spent on a loop beyond the circle, where no track is saved."""
    step_s = np.diff(flight.t)
    return 0 if flight.unseen_s else step_s[step_s > HOLE_S].sum()


def flown_nm(flight):
    seen = np.diff(flight.t) <= HOLE_S
    return abs(np.diff(flight.at))[seen].sum() + outside_s(flight) * 250 / 3600


def line(points):
    return shapely.LineString(np.column_stack([points.real, points.imag]))


CHECKS = {}
N, P, NAME = r"([\d,]+|no|none)", r"([<>]?[\d.]+%)", r"(.+?)"


def says(pattern):
    return lambda check: CHECKS.setdefault(pattern, check)


@says(rf"Flights: {N} \(in a flow {N}, outliers {N}, rejected {N}, other {N}\)\.")
def account(traffic, *numbers):
    total, in_flow, outliers, *rest = map(count, numbers)
    assert outliers == len(traffic.where(flow=None))
    assert in_flow == len(traffic.usable) - outliers
    assert total == len(traffic.listed) == len(traffic.usable) + sum(rest)


@says(rf"{P} of the tracks \({N} of {N}\) (have a hole|end too high|are too sparse).*\.")
def poor_tracks(traffic, part, some, of, fault):
    lost = [f for f in traffic.others if f.status == "rejected" or "too high" in f.reason]
    plain = {
        "have a hole": lambda f: np.diff(f.t).max() > HOLE_S and not outside_s(f),
        "end too high": lambda f: (
            f.runway is None
            and not (
                abs(f.at[f.low]) < 1
                and f.ft[f.low] < traffic.ground_ft + 300
                and traffic.runway_of(f, 100)
            )
        ),
        "are too sparse": lambda f: (
            len(f.t) < 5 or np.diff(f.t)[np.diff(f.t) > HOLE_S].sum() > np.ptp(f.t) / 2
        ),
    }[fault]
    assert share(part) == approx(count(some) / count(of), abs=0.006)
    assert len(traffic.usable) <= count(of) <= len(traffic.listed)
    assert count(some) <= 1.1 * sum(map(plain, traffic.usable + lost)) + 1
    assert fault != "have a hole" or count(some) >= 0.8 * sum(map(plain, traffic.usable))


@says(r"Figures that need what it hides are left empty\.")
def holes_hide_figures(traffic):
    holed = [f for f in traffic.usable if np.diff(f.t).max() > HOLE_S and not outside_s(f)]
    assert holed and all(f.distance_nm is f.level_s is None for f in holed)


@says(r"The tracks stop short of the (\d+) NM radius, so flows are found from .*?: (.*)\.")
def short_tracks(traffic, radius, reaches):
    for movement, said in re.findall(r"(\w+)s to (\d+) NM", reaches):
        reach = [abs(f.at).max() for f in traffic.where(movement=movement)]
        assert np.percentile(reach, 1) - 1 <= int(said) <= np.percentile(reach, 75) + 1
        assert np.percentile(reach, 10) < int(radius)


@says(rf"{N} of {N} (.+) within (\d+) NM follow {N} flows?(?:, in {N} famil\w+)?\.")
def headline(traffic, in_flow, usable, kinds, radius, flows, families):
    grouped = [f for f in traffic.usable if f.flow]
    assert (count(in_flow), count(usable)) == (len(grouped), len(traffic.usable))
    assert set(re.findall(r"(arrival|departure)s", kinds)) == {f.movement for f in traffic.usable}
    assert count(flows) == len({f.flow for f in grouped})
    assert count(families or flows) == len({f.family for f in grouped})
    assert all(abs(f.at).min() < int(radius) for f in grouped)


@says(rf"Too few flights for any flow: {N} usable at \w+, and a flow needs at least \d+ .*\.")
def no_flows(traffic, usable):
    assert count(usable) == len(traffic.usable) == len(traffic.where(flow=None))


@says(r"Runways, by share of the time: (.*)\.")
def configurations(traffic, listed):
    for name, part in re.findall(rf"(?:^|; ){NAME} {P}", listed):
        configuration(traffic, name, part)


@says(rf"\[{NAME}\] {P} of the time")
def configuration(traffic, name, part):
    assert share(part) == approx(traffic.time_shares()[name], abs=0.02)
    for kind, named in re.findall(r"(ARR|DEP) (\S+)", name):
        flights = traffic.scene(name, movement={"ARR": "arrival", "DEP": "departure"}[kind])
        flown = [runway[:2] for runway in map(traffic.runway_of, flights) if runway]
        assert flights and sum(each in named for each in flown) >= 0.6 * len(flown)


@says(rf"\[{NAME}\] (?:For {P} of the time|Over the whole period), aircraft (.*)\.")
def story(traffic, name, part, doing):
    assert part is None or share(part) == approx(traffic.time_shares()[name], abs=0.02)
    for clause in doing.split(", and "):
        flights = traffic.scene(name, movement="arrival" if "land" in clause else "departure")
        flown = [runway for runway in map(traffic.runway_of, flights) if runway]
        main, named = (re.findall(r"\d\d[LCR]?", each) for each in (clause.split("(")[0], clause))
        assert len(flown) >= len(flights) / 3
        assert np.mean([any(n[:2] == runway[:2] for n in named) for runway in flown]) >= 0.8
        for each in main:
            assert np.mean([runway.startswith(each) for runway in flown]) >= 0.05


@says(rf"\[{NAME}\] The runway is not seen for (.*)\.")
def unseen_runways(traffic, name, listed):
    for some, of, movement in re.findall(rf"{N} of {N} (arrival|departure)", listed):
        assert count(of) == len(traffic.scene(name, movement=movement))
        assert count(some) == len(traffic.scene(name, movement=movement, runway=None))


@says(rf"\[{NAME}\] {N} (arrival|departure)s?(?:\. The busiest family, {NAME}, has {N}\.)?")
def caption(traffic, name, total, movement, busiest, most):
    flights = traffic.scene(name, movement=movement)
    families = Counter(f.family for f in flights if f.family)
    assert count(total) == len(flights)
    assert count(most) == families[busiest] == max(families.values(), default=0)


@says(
    rf"{NAME} flies level at {N} ft, around (\d+) NM out, for (.+): {P} of all (\w+)s' level time\."
)
def held_level(traffic, family, altitude, range_nm, total, part, movement):
    place = traffic.table("level_places")[0]
    traffic.held = family, traffic.place(place["longitude"], place["latitude"]), count(altitude)
    floor_ft = traffic.ground_ft + (1800 if movement == "arrival" else 3000)
    there, everywhere, outside = [], 0, 0
    for flight in traffic.where(movement=movement):
        if not flight.unseen_s:
            outside += outside_s(flight)
            at, ft = level_seconds(flight)
            everywhere += (ft > floor_ft).sum()
            at = at[(abs(ft - count(altitude)) <= 500) & (flight.family == family)]
            for stretch in np.split(at, np.flatnonzero(abs(np.diff(at)) > 1) + 1):
                if len(stretch) and abs(stretch[len(stretch) // 2] - traffic.held[1]) < 12:
                    there += list(stretch)
    assert seconds(total) == approx(len(there), rel=0.25)
    assert 0.75 / (everywhere + outside) < share(part) / len(there) < 1.25 / everywhere
    assert int(range_nm) == approx(abs(np.mean(there)), abs=2.5)


@says(rf"There it passes (over|under) {NAME}, a median {N} ft apart; that is no proof of cause\.")
def crossing(traffic, side, other, gap):
    family, place, _ = traffic.held
    theirs, gaps = traffic.where(family=other), []
    for a in traffic.where(family=family):
        for b in (b for b in theirs if abs(b.t[b.low] - a.t[a.low]) < 1200):
            for x, y in shapely.get_coordinates(line(a.at) & line(b.at)):
                if abs(complex(x, y) - place) < 13:
                    own, its = (f.ft[abs(f.at - complex(x, y)).argmin()] for f in (a, b))
                    gaps.append((own - its) * (1 if side == "over" else -1))
    assert count(gap) == approx(np.median(gaps), rel=0.15, abs=300)


@says(
    rf"Additional time averages (.+?) over {N} arrivals(?:, on provisional references"
    rf"|; the strict ASMA figure, for {N} of them, is (.+))?\."
)
def additional_time(traffic, mean, flights, strict_flights, strict_mean):
    def transits(study):
        groups = defaultdict(list)
        for f in study.where(movement="arrival"):
            if f.entry_sector and f.runway_time and not study.at_night(f.t[-1]):
                landed_s = datetime.fromisoformat(f.runway_time).timestamp()
                groups[f.entry_sector, f.runway].append(landed_s - f.t[0])
        return groups

    def additional(fewest):
        groups, earlier = transits(traffic), transits(traffic.then or traffic)
        for name, own in groups.items():
            usual = earlier[name] if len(earlier[name]) >= 20 else own
            yield from np.subtract(own, np.percentile(usual, 5)) if len(usual) >= fewest else ()

    for said, of, fewest in (mean, flights, 20), (strict_mean, strict_flights, 400):
        if said:
            plain = list(additional(fewest))
            assert count(of) == approx(len(plain), rel=0.1)
            assert seconds(said) == approx(np.mean(plain), rel=0.1, abs=10)


@says(rf"The tracks show {N} flights? holding after entry at \d+ NM(?:, and {N} going around)?\.")
def holds_and_go_arounds(traffic, held, around):
    holding = [f for f in traffic.usable if f.holds]
    assert count(held) == len(holding) and all(
        turned_deg(f) > 270 or np.diff(f.t).max() > HOLE_S for f in holding
    )
    arrivals = traffic.where(movement="arrival")
    high = [f for f in arrivals if np.median(f.ft) > traffic.ground_ft + 3000]
    assert count(held) >= 0.5 * sum(turned_deg(f) > 720 for f in high) - 2
    if around:
        # Coming round again takes time, so a rise in the last minute is a false altitude.
        sure = sum(dips(f, traffic.ground_ft + 600, 700, f.t[-1] - 60) > 0 for f in arrivals)
        perhaps = sum(dips(f, traffic.ground_ft + 2600, 150) > 0 for f in arrivals)
        touching = sum(f.touch_and_goes > 0 for f in arrivals)
        assert sure - touching - 1 <= count(around) <= perhaps


@says(r"Without altitudes, go-arounds cannot be told\.")
def no_altitudes(traffic):
    assert all(np.isnan(f.ft).all() for f in traffic.usable)


@says(r"(.+) flew from 22:00 to 07:00, local time\.")
def night(traffic, listed):
    said = {movement: count(n) for n, movement in re.findall(rf"{N} (arrival|departure)", listed)}
    plain = Counter(f.movement for f in traffic.usable if traffic.at_night(f.t[f.low]))
    assert said == approx(dict(plain), rel=0.02, abs=2) and 0 not in said.values()


@says(rf"{NAME} is a night route: {P} of its {N} flights flew then\.")
def night_route(traffic, family, part, flights):
    nightly = [traffic.at_night(f.t[f.low]) for f in traffic.where(family=family)]
    assert count(flights) == len(nightly)
    assert 0.5 < share(part) == approx(np.mean(nightly), abs=0.03)


@says(r"(.+) have no level stretch\.")
def continuous(traffic, listed):
    for part, of, kind, level in re.findall(rf"{P} of {N} (descent|climb)s below FL(\d+)", listed):
        movement, floor_ft = ("arrival", 1800) if kind == "descent" else ("departure", 3000)
        judged = [f for f in traffic.where(movement=movement) if f.continuous_low is not None]
        smooth = []
        for flight in judged:
            ft, top_ft = level_seconds(flight)[1], 100 * int(level) + flight.pressure_correction_ft
            smooth.append(not ((ft > traffic.ground_ft + floor_ft) & (ft < top_ft)).any())
        assert count(of) == len(judged) >= 10
        assert share(part) == approx(np.mean(smooth), abs=0.06 + 1 / len(judged))


@says(rf"{N} flights? \({P}\) fits? no flow\.")
def outliers(traffic, flights, part):
    judged = [f for f in traffic.where(flow=None) if f.outlier_score is not None]
    assert count(flights) == len(judged)
    assert share(part) == approx(len(judged) / len(traffic.usable), abs=0.01)


@says(rf"For {N} flights? in no flow, the traffic is too thin to say what is usual\.")
def unjudged(traffic, flights):
    assert count(flights) == len(traffic.where(flow=None, outlier_score=None))


@says(r"Every usable flight fits a flow\.")
def no_outliers(traffic):
    assert not traffic.where(flow=None)


@says(r"The most unusual is (\S+): (.*)\.")
def most_unusual(traffic, name, words):
    (flight,) = traffic.where(flight_id=traffic.table("outliers")[0]["flight_id"])
    assert name in (flight.callsign, flight.flight_id) and flight.flow is None
    assert flight.reason.startswith(words)
    if left := re.fullmatch(r"left (.+) by ([\d.]+) NM", words):
        usual = shapely.MultiLineString([line(f.at) for f in traffic.where(flow=left[1])])
        points = shapely.points(flight.at.real, flight.at.imag)
        apart = [shapely.distance(points, each).max() for each in usual.geoms]
        assert 0.7 * shapely.distance(points, usual).max() <= float(left[2]) <= 1.3 * max(apart)
    if words.startswith("went around"):
        assert dips(flight, traffic.ground_ft + 2600, 150)


@says(
    rf"{NAME} has ([\d,.]+) passes a day(?:, ([\d,.]+) of them at night)?"
    rf"(?:, and half are at {N} ft or lower)?\."
)
def overhead(traffic, _, a_day, a_night, altitude):
    place, passes = traffic.place(*PALO_ALTO["coordinates"]), []
    for flight in traffic.usable + traffic.others:
        t = np.arange(flight.t[0], flight.t[-1])
        near = t[abs(np.interp(t, flight.t, flight.at) - place) < 2000 / NM]
        for each in np.split(near, np.flatnonzero(np.diff(near) > 1) + 1) if len(near) else ():
            passes.append((traffic.at_night(each[0]), np.interp(each, flight.t, flight.ft).min()))
    days = np.ptp([f.t[0] for f in traffic.usable]) / 86_400
    nightly, lowest_ft = np.transpose(passes)
    assert float(a_day) == approx(len(passes) / days, rel=0.1)
    assert float(a_night) == approx(nightly.sum() / days, rel=0.15)
    assert count(altitude) == approx(np.median(lowest_ft), abs=50)


def chart_of(traffic, procedure):
    points = traffic.chart.filter(procedure=procedure)
    ways = points.partition_by("transition", "runway")
    places = (traffic.place(w["longitude"].to_numpy(), w["latitude"].to_numpy()) for w in ways)
    return shapely.MultiLineString([line(each) for each in places if len(each) > 1])


def near_nm(flight, chart):
    """Return how far a flight flew within a mile of a chart's lines."""
    near = shapely.dwithin(shapely.points(flight.at.real, flight.at.imag), chart, 1)
    return abs(np.diff(flight.at))[near[1:] & near[:-1]].sum()


@says(rf"{P} of flights follow a charted procedure\.")
def procedures(traffic, part):
    flown = [f for f in traffic.usable if f.procedure]
    assert share(part) == approx(len(flown) / len(traffic.usable), abs=0.006)
    charts = {name: chart_of(traffic, name) for name in {f.procedure for f in flown}}
    assert np.mean([near_nm(f, charts[f.procedure]) > 1 for f in flown]) > 0.9


@says(rf"Of {N} departures judged, {P} stay within ([\d.]+) km of it up to {N} ft\.")
def track_keeping(traffic, flights, part, within_km, ceiling):
    judged, kept = [f for f in traffic.usable if f.kept_track is not None], []
    charts = {name: chart_of(traffic, name) for name in {f.procedure for f in judged}}
    for f in judged:
        low = np.maximum.accumulate(f.ft) < traffic.ground_ft + count(ceiling)
        points = shapely.points(f.at.real, f.at.imag)[low]
        apart_km = shapely.distance(points, charts[f.procedure]) * NM / 1000
        # The chart draws nothing before its first waypoint.
        kept.append(apart_km[np.argmax(apart_km < float(within_km)) :].max() <= float(within_km))
    assert count(flights) == len(judged)
    assert share(part) == approx(np.mean(kept), abs=0.05)


@says(r"Nobody flies (.+)\.")
def unflown(traffic, listed):
    unflown = set(traffic.chart["procedure"]) - {f.procedure for f in traffic.usable}
    assert set(re.split(", | or ", listed)) in (
        unflown,
        {f"{len(unflown)} procedures of the chart"},
    )


@says(rf"{N} flights? stayed in the circuit\.")
def circuits(traffic, flights):
    def is_down(flight, end):
        return abs(flight.at[end]) < 1.2 and flight.ft[end] < traffic.ground_ft + 500

    said = [f for f in traffic.others if f.reason.startswith("circuit")]
    plain = [f for f in traffic.others if is_down(f, 0) and is_down(f, -1) and np.ptp(f.ft) > 400]
    assert count(flights) == len(said) >= 0.9 * len(plain)
    assert all(abs(f.at).max() < 8.2 for f in said)


@says(rf"Aircraft made (?:{N} touch-and-go(?:es)?)?(?: and )?(?:{N} low approach\w*)? in all\.")
def approaches(traffic, touch_and_goes, low_approaches):
    flights = traffic.usable + traffic.others
    assert count(touch_and_goes) == sum(f.touch_and_goes for f in flights)
    assert count(low_approaches) == sum(f.low_approaches for f in flights)
    visits = [f for f in flights if f.touch_and_goes or f.low_approaches]
    plain = sum(dips(f, traffic.ground_ft + 2600, 200) - (f.go_arounds or 0) for f in visits)
    if len(visits) > 10:
        assert count(touch_and_goes) + count(low_approaches) == approx(plain, rel=0.25)


@says(rf"\| {NAME} \| {N} \| {N} \| {P} \| (\d+:\d\d|–) \| (\d+|–)")
def family_row(traffic, family, flows, flights, part, time, distance):
    own = traffic.where(family=family)
    assert (count(flows), count(flights)) == (len({f.flow for f in own}), len(own))
    assert share(part) == approx(len(own) / len(traffic.where(movement=own[0].movement)), abs=6e-4)
    whole = [f for f in own if not f.unseen_s]
    if time != "–":
        said_s = seconds(time.replace(":", " min ") + " s")
        assert len(own) >= 10 and said_s == approx(np.median([np.ptp(f.t) for f in own]), rel=0.03)
    if distance != "–":
        plain = np.median([flown_nm(f) for f in whole])
        assert len(whole) >= 10 and int(distance) == approx(plain, rel=0.05, abs=0.7)


@says(rf"The report has {N} smaller famil\w+ too\.")
def more_families(traffic, rest):
    assert 12 + count(rest) == len({f.family for f in traffic.usable if f.family})


@says(r"(Then|Now): (.+) to (.+) UTC\.")
def period(traffic, when, *ends):
    times = [f.t[f.low] for f in (traffic.then if when == "Then" else traffic).usable]
    said = [datetime.fromisoformat(end).replace(tzinfo=UTC).timestamp() for end in ends]
    assert said == approx([min(times), max(times)], abs=180)


@says(rf"(Landings on|Take-offs from) (\d\d) went from {P} to {P} of (\w+)s\.")
def runway_change(traffic, _, direction, before, after, movement):
    for study, said in (traffic.then, before), (traffic, after):
        flown = filter(None, map(study.runway_of, study.where(movement=movement)))
        assert share(said) == approx(np.mean([each[:2] == direction for each in flown]), abs=0.04)


@says(rf"Configuration {NAME} went from {P} to {P} of flights\.")
def configuration_change(traffic, name, before, after):
    for study, said in (traffic.then, before), (traffic, after):
        assert share(said) == approx(len(study.scene(name)) / len(study.usable), abs=0.02)


@says(rf"{N} (\w+)s \({P}\) are in (?:{N} new flows, the busiest|a new flow,) {NAME}\.")
def new_flows(traffic, flights, movement, part, flows, busiest):
    old, own = {f.flow for f in traffic.then.usable} | {None}, traffic.where(movement=movement)
    new = Counter(f.flow for f in own if f.flow not in old)
    assert (count(flights), count(flows or "1")) == (new.total(), len(new))
    assert share(part) == approx(new.total() / len(own), abs=0.01)
    assert new[busiest] == max(new.values())


@says(rf"\| {NAME} \| {P} \| {P} \| [+−]?[\d.]+(?: \| (.*))?")
def flow_row(traffic, flow, before, after, changed):
    for said, plain in zip((before, after), flow_shares(traffic, flow), strict=True):
        assert share(said) == approx(plain, abs=1e-3)
    if changed == "new":
        assert not traffic.then.where(flow=flow)
    elif changed:
        flow_change(traffic, flow, changed)


def flow_shares(traffic, flow):
    movement = (traffic.where(flow=flow) or traffic.then.where(flow=flow))[0].movement
    studies = traffic.then, traffic
    return [len(each.where(flow=flow)) / len(each.where(movement=movement)) for each in studies]


@says(rf"{NAME}: ((?:share (?:up|down)|[\d.,]+ (?:NM|ft|s) \w+(?:er|ight|eft)).*)\.")
def flow_change(traffic, flow, changed):
    before, after = flow_shares(traffic, flow)
    for way, points in re.findall(r"share (up|down) ([\d.]+) points", changed):
        assert float(points) * (1 if way == "up" else -1) == approx(100 * (after - before), abs=0.1)
    measures = {
        ("slower", "quicker"): lambda f: np.ptp(f.t),
        ("longer", "shorter"): flown_nm,
        ("higher", "lower"): lambda f: f.ft.mean(),
    }
    for (more, less), measure in measures.items():
        for size, way in re.findall(rf"([\d.,]+) \w+ ({more}|{less})", changed):
            then, now = ([*map(measure, each.where(flow=flow))] for each in (traffic.then, traffic))
            said = float(size.replace(",", "")) * (1 if way == more else -1)
            assert 0.4 < (np.median(now) - np.median(then)) / said < 2.5


def sentences(text):
    text = html.unescape(re.sub(r"<[^>]+>", "", text)).replace("\N{NO-BREAK SPACE}", " ")
    return re.split(r"(?<=\.) +(?=\S)", text.strip())


def said_in_report(folder):
    page = re.sub(r"<(script|style).*?</\1>", "", (folder / "report.html").read_text(), flags=re.S)
    plain = r'<dd>|<\w+ class="(?:caution|finding)">|<span id="headline">'
    for text in re.findall(rf"(?:{plain})(.*?)</(?:dd|p|li|span)>", page):
        yield from sentences(text)
    for name, text in re.findall(r'class="story" data-scene="(.*?)".*?>(.*?)</p>', page):
        yield from (f"[{name}] {each}" for each in sentences(text))
    for name, text in re.findall(r'<span data-scene="(.*?)"[^>]*>(<b>.*?)</span>', page):
        yield f"[{name}] {' '.join(sentences(text))}"
    for name, text in re.findall(r"<span><b>(.*?)</b>(.*? of the time)</span>", page):
        yield f"[{name}] {html.unescape(text)}"


def said_on_console(printed, traffic):
    printed = printed.removeprefix(f"{traffic.airport.code}, {traffic.airport.name}. ")
    for text in printed.splitlines():
        if re.match(r" (Family|Flow)  |─|Report: ", text):
            continue
        if text.startswith(" "):
            yield "| " + " | ".join(re.split(r"  +", text.strip()))
        else:
            heading = r"^(?!Flights|Then:|Now|Runways|Too few)[A-Z][a-z ]+: "
            yield from sentences(re.sub(heading, "", text).replace("<", "&lt;"))


def check_all(printed, traffic):
    """Return all that was said of the traffic, having checked it."""
    faults = []
    said = dict.fromkeys([*said_in_report(traffic.folder), *said_on_console(printed, traffic)])
    for sentence in said:
        found = ((check, re.fullmatch(pattern, sentence)) for pattern, check in CHECKS.items())
        check, match = next((pair for pair in found if pair[1]), (None, None))
        try:
            assert check, "nothing checks this"
            check(traffic, *match.groups())
        except AssertionError as fault:
            faults.append(f"{sentence}\n    {str(fault)[:300]}")
    assert not faults, "\n".join(faults)
    return "\n".join(said)


def between(reports, first_day, last_day):
    """Return the flights that begin in these days, each taken from 03:00 in California."""
    day = pl.col("timestamp").min().over("flight_id").dt.offset_by("-10h").dt.day()
    return reports.filter(day.is_between(first_day, last_day))


@pytest.fixture
def mined(run, tmp_path):
    def mine(reports, airport, *options, then=None, chart=None):
        folder = tmp_path / ("now" if then else "then")
        reports.write_parquet(tmp_path / "reports.parquet")
        options += ("--model", then.folder) if then else ()
        options += ("--procedures", chart) if chart else ()
        done = run(
            "mine", tmp_path / "reports.parquet", "--airport", airport, *options, "-o", folder
        )
        traffic = Traffic(folder, then, chart)
        return traffic, check_all(done.stdout, traffic)

    return mine


@pytest.fixture(scope="module")
def san_francisco(real_data):
    return between(pl.read_parquet(real_data / "tracks" / "san_francisco.parquet"), 12, 24)


@pytest.mark.parametrize(
    ("name", "airport", "first_days", "must", "must_not"),
    [
        ("barcelona", "LEBL", None, "The tracks stop short", "arrivals"),
        ("hong_kong", "VHHH", None, "Additional time averages", "departures"),
        ("paris", "LFPG", None, "have no level stretch", "22:00"),
        ("butler", "KBTP", None, r"made 2\d\d touch-and-goes", "Additional time"),
        ("atlanta", "KATL", 1, "Without altitudes", "level"),
        ("heathrow", "EGLL", None, r"\A[^\n]*have a hole", "departures"),
        ("heathrow_fused", "EGLL", None, "holding", "departures"),
        ("monterey", "KMRY", None, r"\A[^\n]*(too high|sparse|hole)", "Additional time"),
    ],
)
def test_all_that_is_said_is_so(mined, real_data, name, airport, first_days, must, must_not):
    reports, time = pl.read_parquet(real_data / "tracks" / f"{name}.parquet"), pl.col("timestamp")
    if first_days:
        reports = reports.filter(time < time.min() + pl.duration(days=first_days))
    _, said = mined(reports, airport)
    assert re.search(must, said) and must_not not in said


def test_san_francisco_is_held_level_and_then_turns_round(
    mined, san_francisco, real_data, tmp_path
):
    (places := tmp_path / "places.geojson").write_text(
        json.dumps(feature(PALO_ALTO, {"name": "Palo Alto"}))
    )
    chart = real_data / "tracks" / "san_francisco.procedures.csv"
    then, said = mined(between(san_francisco, 12, 14), "KSFO", "--places", places, chart=chart)
    assert "Palo Alto has" in said and "departures judged" in said
    assert re.search(r"flies level at 11,000 ft.*\nThere it passes over DEP", said)
    _, said = mined(between(san_francisco, 19, 19), "KSFO", then=then)
    assert re.match(r"(Landings on|Take-offs from|Configuration) .* went from", said)


def test_a_day_of_storm_has_no_configuration_that_was_never_flown(mined, san_francisco):
    assert "ARR 19 / DEP 28" not in mined(between(san_francisco, 24, 24), "KSFO")[1]


def test_the_few_runways_seen_from_high_tracks_are_not_taken_for_all(mined, san_francisco):
    _, said = mined(between(san_francisco, 14, 14).filter(pl.col("altitude") > 1500), "KSFO")
    assert "take off from 28" not in said
    assert "take off from 01" in said or re.match(r".*end too high", said)
