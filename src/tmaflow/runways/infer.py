"""Strips that no chart has, found from the tracks that touch them."""

from dataclasses import replace

import numpy as np

from tmaflow.airport import Airport
from tmaflow.airport.runways import AIRFIELD_M, Runway, painted_number
from tmaflow.runways.assign import Low
from tmaflow.runways.likelihood import AIMING_POINT_M, GLIDE_GRADIENT, UNCALIBRATED_SIGMA_M
from tmaflow.runways.times import ROLL_HEIGHT_M
from tmaflow.support.arrays import Bools, Floats, Records
from tmaflow.support.compass import angle_between
from tmaflow.tracks import X, Y, Z

# A line is fitted to this much of a final, and of a take-off: departures soon turn.
_FINAL_M, _TAKE_OFF_M = 3600.0, 1400.0
# To touch a strip is to be seen this low. With no chart at all, a final from higher up counts.
_TOUCHING_M, _ON_FINAL_M = 100.0, 700.0
_STRAIGHT_M = 30.0  # a line's own scatter, where reports have no noise
_SAME_AXIS_DEG = 4.0
_ALONG_DEG = 30.0  # how far noise can turn the short line of a track that is on a runway
_CLOSEST_PARALLELS_M = 150.0
_OWN_LANE = 0.8  # of the way to the nearest possible parallel: within it, a line is no other's
_FEWEST_FLIGHTS, _LEAST_SHARE, _LEAST_BESIDE, _BESIDE_M = 3, 0.01, 0.25, 450.0
_LEAST_OF_SCATTER = 0.75
_LENGTH_M, _ROLL_M = 2500.0, 1500.0  # assumed, where tracks do not show them
_CLIMB_GRADIENT = 0.1

_LINE = np.dtype([(name, "f8") for name in ("x", "y", "course_deg", "scatter_m", "to_threshold_m")])


def with_strips(
    points: Records, airport: Airport, charted: tuple[Runway, ...]
) -> tuple[Runway, ...]:
    """Return the `charted` runways, with both directions of each other strip that low `points`
    show. One that lies right beside an unused runway is that runway, charted amiss."""
    here = points[(points["assignment"]["field"] == 0) & (points["kind"] != Low.DIP)]
    lines, landing = _lines(here, here["prior"]["pressure_m"] + airport.elevation_m, bool(charted))
    known, strips = list(charted), list[tuple[Runway, Runway]]()
    # Parallels nearer than this cannot be told from one strip and its noise.
    lane_m = max(
        _CLOSEST_PARALLELS_M, 3 * float(np.median(lines["scatter_m"])) if len(lines) else 0
    )
    free = np.ones(len(lines), bool)
    for runway in known:
        free &= ~_on(lines, runway, _OWN_LANE * lane_m)
    uncharted, fewest = free.copy(), max(_FEWEST_FLIGHTS, _LEAST_SHARE * len(lines))
    while free.any():
        members = _densest(lines, free, lane_m / 2)
        if known and members.sum() < fewest:
            break
        ends = _strip(lines[members], landing[members], airport.elevation_m)
        # Noise about a busy strip leaves a fringe on each side, which is no strip of its own.
        beside = [
            _on(lines, other, lane_m / 2).sum()
            for other in known
            if _on(lines[members], other, _BESIDE_M).mean() > 0.5
        ]
        near = min(np.hypot(end.x_m, end.y_m) for end in ends) < AIRFIELD_M
        # Nor is a part of the scatter of a source that puts each flight a little elsewhere.
        scatter = (uncharted & _on(lines, ends[0], _BESIDE_M)).sum() if charted else 0
        fringe = _LEAST_BESIDE * max(beside, default=0)
        if near and members.sum() >= max(fringe, _LEAST_OF_SCATTER * scatter):
            known += ends
            strips.append(ends)
        free &= ~members & ~_on(lines, ends[0], _OWN_LANE * lane_m)
    runways = list(charted)
    for end in _named(strips, airport, charted):
        for k, other in enumerate(runways):
            same_way = angle_between(other.course_deg, end.course_deg) < _SAME_AXIS_DEG
            unused = not other.inferred and not _on(lines, other, _OWN_LANE * lane_m).any()
            if same_way and unused and abs(other.right_m(end.x_m, end.y_m)) < _BESIDE_M:
                runways[k] = replace(end, name=other.name)
                break
        else:
            runways.append(end)
    return tuple(sorted(runways, key=lambda runway: runway.name)) if strips else charted


def _lines(points: Records, ground_m: Floats, charted: bool) -> tuple[Records, Bools]:
    """Return the line of each track that runs straight at the ground, and whether it lands."""
    segment, leaving = points["segment"], points["kind"] == Low.START
    place = segment[:, :, X] + 1j * segment[:, :, Y]
    order = np.arange(place.shape[1])
    within = abs(place - place[:, :1]) <= np.where(leaving, _TAKE_OFF_M, _FINAL_M)[:, None]
    used = (within | (order < 2)) & (order < points["points"][:, None])
    middle = (place * used).sum(axis=1) / used.sum(axis=1)
    offsets = (place - middle[:, None]) * used
    inward = (offsets * order).sum(axis=1)
    inward /= abs(inward) + 1e-9
    scatter_m = np.sqrt(
        ((offsets / (inward[:, None] + 1e-9)).imag ** 2).sum(axis=1) / used.sum(axis=1)
    )
    straight = scatter_m <= max(_STRAIGHT_M, 2 * np.median(scatter_m) if len(points) else 0)

    height_m = np.nan_to_num(segment[:, 0, Z] - ground_m)
    climbs_m = segment[:, 1, Z] - segment[:, 0, Z]
    level = ~(abs(climbs_m) > ROLL_HEIGHT_M)
    height_m = np.where(
        level & (abs(height_m) < UNCALIBRATED_SIGMA_M), 0, height_m.clip(0)
    )  # it is rolling
    highest_m = np.where(leaving | charted, _TOUCHING_M, _ON_FINAL_M)
    # A turn after take-off is never a strip, nor is the chord of one between sparse reports.
    is_dense = ~leaving | (abs(place[:, 1] - place[:, 0]) < _TAKE_OFF_M) | (not charted)
    kept = straight & (height_m < highest_m) & is_dense

    # The threshold is measured from the outermost point that is clear of the ground.
    lowest_m = np.where(
        height_m > 0, ground_m, np.fmin.reduce(np.where(used, segment[:, :, Z], np.nan), axis=1)
    )
    heights_m = segment[:, :, Z] - lowest_m[:, None]
    aloft = ((heights_m > ROLL_HEIGHT_M) & (order < points["points"][:, None])).argmax(axis=1)
    rows = np.arange(len(points))
    forward = np.where(leaving, inward, -inward)
    aloft_m = np.nan_to_num(heights_m[rows, aloft]).clip(0)
    to_go_m = np.where(
        leaving, -aloft_m / _CLIMB_GRADIENT - _ROLL_M, aloft_m / GLIDE_GRADIENT - AIMING_POINT_M
    )
    lines = np.zeros(len(points), _LINE)
    lines["x"], lines["y"], lines["scatter_m"] = middle.real, middle.imag, scatter_m
    lines["course_deg"] = np.degrees(np.arctan2(forward.real, forward.imag))
    lines["to_threshold_m"] = ((place[rows, aloft] - middle) * forward.conj()).real + to_go_m
    return lines[kept], ~leaving[kept]


def _aside_m(lines: Records, course_deg: float, x_m: float = 0, y_m: float = 0) -> Floats:
    """Return how far each line's middle lies to the right of a line through a point."""
    angle = np.radians(course_deg)
    return np.asarray((lines["x"] - x_m) * np.cos(angle) - (lines["y"] - y_m) * np.sin(angle))


def _on(lines: Records, runway: Runway, within_m: float) -> Bools:
    aside_m = _aside_m(lines, runway.course_deg, runway.x_m, runway.y_m)
    along = angle_between(lines["course_deg"], runway.course_deg, 180) < _ALONG_DEG
    return np.asarray(along & (abs(aside_m) < within_m))


def _axis_deg(lines: Records) -> float:
    return float(np.angle(np.exp(2j * np.radians(lines["course_deg"])).sum(), deg=True) / 2)


def _densest(lines: Records, free: Bools, half_m: float) -> Bools:
    """Return the free lines of the commonest axis, and on it of the busiest lane."""
    grid = np.arange(180.0)
    counts = np.bincount(lines["course_deg"][free].round().astype(int) % 180, None, 180)
    votes = (_SAME_AXIS_DEG - angle_between(grid[:, None], grid, 180)).clip(0) @ counts
    along = free & (
        angle_between(lines["course_deg"], float(votes.argmax()), 180) <= _SAME_AXIS_DEG
    )
    aside_m = _aside_m(lines, _axis_deg(lines[along]))
    lanes = np.sort(aside_m[along])
    crowds = lanes.searchsorted(lanes + half_m) - lanes.searchsorted(lanes - half_m)
    return np.asarray(along & (abs(aside_m - lanes[crowds.argmax()]) <= half_m))


def _strip(lines: Records, landing: Bools, elevation_m: float) -> tuple[Runway, Runway]:
    """Return the two directions of the strip that these lines lie on."""
    axis_deg = _axis_deg(lines)
    east, north = np.sin(np.radians(axis_deg)), np.cos(np.radians(axis_deg))
    aside_m = float(np.median(_aside_m(lines, axis_deg)))
    way = np.where(angle_between(lines["course_deg"], axis_deg) < 90, 1, -1)
    along_m = lines["x"] * east + lines["y"] * north + way * lines["to_threshold_m"]
    thresholds = {}
    for sign in set(way.tolist()):
        witnesses = (way == sign) & landing if ((way == sign) & landing).any() else way == sign
        thresholds[sign] = float(np.median(along_m[witnesses]))
    if len(thresholds) == 1 or thresholds[-1] - thresholds[1] < _LENGTH_M / 5:
        sign = 1 if way.sum() >= 0 else -1
        thresholds[-sign] = thresholds[sign] + sign * _LENGTH_M
    a, b = (
        (float(m * east + aside_m * north), float(m * north - aside_m * east))
        for m in (thresholds[1], thresholds[-1])
    )
    return Runway("", *a, *b, elevation_m, 0, True), Runway("", *b, *a, elevation_m, 0, True)


def _name_beside(end: Runway, parallels: list[Runway]) -> str:
    """Name a strip after the nearest parallel. It has a letter only if the chart lacks that one:
    otherwise it may have changed theirs."""
    right_m = {other.name: other.right_m(end.x_m, end.y_m) for other in parallels}
    number = min(parallels, key=lambda o: abs(right_m[o.name])).direction
    sides = {"R" if m > 0 else "L" for name, m in right_m.items() if name.startswith(number)}
    name = number + sides.pop()
    return number if sides or {name, number} & right_m.keys() else name


def _named(
    strips: list[tuple[Runway, Runway]], airport: Airport, charted: tuple[Runway, ...]
) -> tuple[Runway, ...]:
    """Number each by a charted parallel, or by the compass. Letters count only what is seen."""
    ends, named = [end for strip in strips for end in strip], []

    def parallel(end: Runway, others: list[Runway]) -> list[Runway]:
        return [o for o in others if angle_between(o.course_deg, end.course_deg) < _SAME_AXIS_DEG]

    for end in ends:
        if beside := parallel(end, list(charted)):
            named.append(replace(end, name=_name_beside(end, beside)))
            continue
        group = parallel(end, ends)
        number = painted_number(airport, group[0].course_deg)
        first = group[0]
        group.sort(key=lambda each: first.right_m(each.x_m, each.y_m))
        # More than two may be painted with two numbers, and there is no telling how.
        named.append(
            replace(end, name=number + ("LR"[group.index(end)] if len(group) == 2 else ""))
        )
    return tuple(named)
