"""The runways in use, found from the tracks that touch them."""

from typing import NamedTuple

import numpy as np
import polars as pl
from pygeomag import GeoMag

from tmaflow.airport import Airport
from tmaflow.flights.tracks import VX, VY, Tracks, X, Y, Z
from tmaflow.support.arrays import Bools, Floats, Ints

_FINAL_M, _CLIMB_OUT_M, _FIT_POINTS = 3000.0, 1200.0, 40  # departures soon turn
_ON_FINAL_M = 15_000.0
_SAME_AXIS_DEG = 4.0
_ALIGNED_DEG = 25.0
_SLOWEST_MS = 25.0
_BESIDE_M = 700.0
_CLOSEST_PARALLELS_M = 150.0
_RUNWAY_HEIGHT_M = 500.0  # a departure above this may be turning; one below shows the runway
_MAGNETIC_EPOCH = 2025.0  # fixed, so that names do not change with the day of the run


class _Ends(NamedTuple):
    x_m: Floats
    y_m: Floats
    course_deg: Floats
    aligned: Bools  # near, low and straight enough to lie on a runway's extended centre line
    doubt_deg: float  # courses closer than this may be of one runway


def find_runways(
    tracks: Tracks, landing: Bools, airport: Airport, charted: pl.DataFrame | None = None
) -> tuple[pl.Series, pl.DataFrame]:
    """Return each flight's runway, null if unknown, and a table of the runway ends in use.

    The letter of a parallel runway is given only where the track leaves no doubt. Without
    `charted` runways, the letters count only the strips that are seen in use.
    """
    ends = _ends(tracks, landing, airport)
    declination = declination_deg(airport)
    names = np.full(len(landing), None, object)
    strips = []
    taken: set[int] = set()
    for axis, flights in _axes(ends):
        across = _across_m(ends, axis)[flights]
        centres, strip, sure = _strips(across, ends.aligned[flights])
        groups = _groups(centres)
        forward = angle_between(ends.course_deg[flights], axis) < 90
        number = round((axis - declination) / 10)
        while number % 18 in taken:
            number += 1
        for way, course in ((forward, axis), (~forward, axis + 180)):
            turned = course != axis
            exact, vague = _names(number, groups, turned)
            if charted is not None:
                for k in np.unique(strip[way & (strip >= 0)]):
                    place = _touchdown(ends, flights[way & (strip == k)], axis, centres[k])
                    exact[k] = _charted_name(charted, place, course) or exact[k]
                    vague = exact[k].rstrip("LCR")
            on = way & (strip >= 0)
            names[flights[on]] = np.where(sure[on], exact[strip[on]], vague)
            for k in np.unique(strip[on]):
                used = flights[on & (strip == k)]
                x_m, y_m = _touchdown(ends, used, axis, centres[k])
                strips.append((exact[k], vague, course % 360, x_m, y_m, len(used)))
        taken.update((number + extra) % 18 for extra in range(len(groups)))
    columns = {"runway": pl.String, "direction": pl.String, "course_deg": pl.Float64}
    schema = {**columns, "x_m": pl.Float64, "y_m": pl.Float64, "flights": pl.Int64}
    return pl.Series("runway", names.tolist(), pl.String), pl.DataFrame(
        strips, schema, orient="row"
    )


def declination_deg(airport: Airport) -> float:
    """Return how far east of true north a compass points. Runway numbers are magnetic."""
    model = GeoMag(coefficients_file="wmm/WMM_2025.COF")
    return float(model.calculate(airport.latitude, airport.longitude, 0, _MAGNETIC_EPOCH).d)


def _ends(tracks: Tracks, landing: Bools, airport: Airport) -> _Ends:
    steps = np.minimum(np.arange(_FIT_POINTS), tracks.lengths[:, None] - 1)
    rows = np.where(
        landing[:, None], tracks.offsets[1:, None] - 1 - steps, tracks.offsets[:-1, None] + steps
    )
    state = tracks.state[rows].astype(float)
    fit_m = np.where(landing, _FINAL_M, _CLIMB_OUT_M)[:, None]
    used = np.linalg.norm(state[:, :, :2] - state[:, :1, :2], axis=2) <= fit_m
    mean = (state * used[:, :, None]).sum(axis=1) / used.sum(axis=1)[:, None]
    low = ~(state[:, 0, Z] - airport.elevation_m > _RUNWAY_HEIGHT_M)
    near = np.hypot(mean[:, X], mean[:, Y]) < _ON_FINAL_M
    course = np.degrees(np.arctan2(mean[:, VX], mean[:, VY])) % 360
    courses = np.degrees(np.arctan2(state[:, :, VX], state[:, :, VY]))
    wobble_deg = (angle_between(courses, course[:, None]) * used).max(axis=1)
    noise_deg = float(np.quantile(wobble_deg, 0.25)) if len(course) else 0.0
    straight = wobble_deg < max(_SAME_AXIS_DEG, 3 * noise_deg)
    flying = np.hypot(mean[:, VX], mean[:, VY]) > _SLOWEST_MS
    aligned = near & straight & flying & (landing | low)
    return _Ends(mean[:, X], mean[:, Y], course, aligned, max(_SAME_AXIS_DEG, noise_deg))


def angle_between(a: Floats, b: Floats | float, period: float = 360) -> Floats:
    return np.abs((a - b + period / 2) % period - period / 2)


def _across_m(ends: _Ends, axis_deg: float) -> Floats:
    """Return the distance to the right of the line through the airport along this axis."""
    angle = np.radians(axis_deg)
    return np.asarray(ends.x_m * np.cos(angle) - ends.y_m * np.sin(angle))


def _axes(ends: _Ends) -> list[tuple[float, Ints]]:
    """Return each runway axis, from 0 to 180°, with the flights along it, busiest first."""
    axes: list[float] = []
    free = ends.aligned.copy()
    grid = np.arange(180.0)
    window = angle_between(grid[:, None], grid, 180) <= _SAME_AXIS_DEG / 2
    while free.any():
        votes = window @ np.bincount(ends.course_deg[free].round().astype(int) % 180, None, 180)
        peak = float(votes.argmax())
        # Early turns scatter in all directions; a runway gathers a share of the traffic.
        scattered = free.sum() * window[0].mean()
        if axes and votes.max() < max(2, 0.005 * len(free), 4 * scattered):
            break
        offset = (ends.course_deg - peak + 90) % 180 - 90
        axis = (peak + float(np.median(offset[free & (abs(offset) <= ends.doubt_deg)]))) % 180
        apart = angle_between(ends.course_deg, axis, 180)
        close = free & (apart <= ends.doubt_deg)
        # A turn that all departures make leaves a straight leg, but not one over the airfield.
        if not axes or np.median(abs(_across_m(ends, axis)[close])) < 3000:
            axes.append(axis)
        free &= apart > 1.5 * ends.doubt_deg
    if not axes:
        return []
    apart = angle_between(ends.course_deg[:, None], np.array(axes), 180)
    along = apart.min(axis=1) <= _ALIGNED_DEG
    return [(a, np.flatnonzero(along & (apart.argmin(axis=1) == k))) for k, a in enumerate(axes)]


def _strips(across_m: Floats, aligned: Bools) -> tuple[Floats, Ints, Bools]:
    """Return the parallel strips from left to right, each flight's (or -1), and if it is sure."""
    known = np.sort(across_m[aligned])
    third = _CLOSEST_PARALLELS_M / 3

    def crowd(at: Floats) -> Ints:
        return known.searchsorted(at + third) - known.searchsorted(at - third)

    places = np.unique(known.round(-1))
    crowds = crowd(places)
    centres: list[float] = []
    for k in np.argsort(-crowds, kind="stable"):
        if centres and crowds[k] < max(2, 0.02 * len(known)):
            break
        between = (crowd(np.linspace(places[k], other, 9)).min() for other in centres)
        # Two strips need a nearly empty lane between them, beyond what chance would leave.
        if all(lane <= 0.25 * crowds[k] - np.sqrt(crowds[k]) / 4 + 0.01 for lane in between):
            centres.append(float(np.median(known[abs(known - places[k]) <= third + 10])))
    if not centres:
        return np.zeros(1), np.full(len(across_m), -1), np.zeros(len(across_m), bool)
    strips = np.sort(centres)
    apart = abs(across_m[:, None] - strips)
    strip, nearest = apart.argmin(axis=1), apart.min(axis=1)
    if len(strips) == 1:
        return strips, np.where(aligned | (nearest < _BESIDE_M), 0, -1), aligned
    noise = max(1.48 * float(np.median(nearest[aligned])), 10.0)
    second = np.partition(apart, 1, axis=1)[:, 1]
    sure = aligned & (second**2 - nearest**2 > 14 * noise**2) & (second > 2 * nearest)
    return strips, np.where(aligned | (nearest < _BESIDE_M), strip, -1), sure


def _groups(centres_m: Floats) -> list[int]:
    """Return how many strips share each number: four take two, as do a pair and a far third."""
    gaps = np.diff(centres_m)
    if len(gaps) < 2 or (len(gaps) == 2 and gaps.max() < 4 * gaps.min()):
        return [len(centres_m)]
    return [int(gaps.argmax()) + 1, len(gaps) - int(gaps.argmax())]


def _names(number: int, groups: list[int], turned: bool) -> tuple[Floats, str]:
    """Return each strip's name from left to right along the axis, and the direction's."""

    def designator(value: int) -> str:
        return f"{(value + 18 * turned - 1) % 36 + 1:02d}"

    names = []
    for k, size in enumerate(groups):
        letters = {1: [""], 2: ["L", "R"], 3: ["L", "C", "R"]}.get(size, [""] * size)
        names += [designator(number + len(groups) - 1 - k) + c for c in letters[:: 1 - 2 * turned]]
    return np.array(names, object), designator(number)


def _charted_name(charted: pl.DataFrame, place: tuple[float, float], course_deg: float) -> str:
    """Return the runway that a strip lies on; its digits if between two; nothing if on none."""
    x, y, far_x, far_y = charted.select("x_m", "y_m", "far_x_m", "far_y_m").to_numpy().T
    course = np.arctan2(far_x - x, far_y - y)
    aside = abs((place[0] - x) * np.cos(course) - (place[1] - y) * np.sin(course))
    aside[angle_between(np.degrees(course), course_deg) > _SAME_AXIS_DEG] = np.inf
    nearest, second = np.sort(np.append(aside, np.inf))[:2]
    name = str(charted["name"][int(aside.argmin())]) if nearest < _BESIDE_M else ""
    return name if second > 4 * nearest else name.rstrip("LCR")


def _touchdown(ends: _Ends, flights: Ints, axis_deg: float, across_m: float) -> tuple[float, float]:
    """Return the point of a strip's centre line at which its tracks typically end."""
    sin, cos = np.sin(np.radians(axis_deg)), np.cos(np.radians(axis_deg))
    along_m = float(np.median(ends.x_m[flights] * sin + ends.y_m[flights] * cos))
    return along_m * sin + across_m * cos, along_m * cos - across_m * sin
