"""Names that say where a route leads: `01 to NE`, `SW-N to 07`, `24 to E via 12 NM S`."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import shortest_path

from tmaflow.airport.runways import Runway
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.compass import (
    angle_between,
    bearing_deg,
    compass_point,
    compass_span,
    span_deg,
)
from tmaflow.units import NM

_AT_RUNWAY_M = 15_000.0  # a route may begin or end this far out, where coverage does
_ALIGNED_DEG = 35.0  # a departure may have begun its turn by the first centroid
_LEAST_SHARE = 0.02  # of a fork: what so few flights do does not say where a route leads


def name_routes(
    ids: Ints, lines: list[Floats], landing: Bools, turns: Floats, runways: Sequence[Runway]
) -> list[str]:
    """Return a different name for each route, given their `ids`, their centre `lines`, which are
    of arrivals (`landing`), the flights of their `turns`, and the airport's `runways`."""
    if not lines:
        return []
    leads = turns > _LEAST_SHARE * turns.sum(axis=1, keepdims=True)
    outward = np.where(landing[:, None], leads.T, leads)
    reaches = np.isfinite(shortest_path(outward.astype(float), unweighted=True))
    outwards = [line[::-1] if lands else line for line, lands in zip(lines, landing, strict=True)]
    gates = np.array([bearing_deg(*line[-1, :2]) for line in outwards])
    used = np.array([_runway(*pair, runways) for pair in zip(outwards, landing, strict=True)])
    outermost, innermost = ~outward.any(axis=1), ~outward.any(axis=0)

    def choices(k: int) -> list[str]:
        ends = span_deg(gates[reaches[k] & outermost])
        runway = "+".join(sorted(set(used[reaches[:, k] & innermost]) - {""}))
        east, north = lines[k][len(lines[k]) // 2, :2]
        via, bearing = f" via {np.hypot(east, north) / NM:.0f} NM", bearing_deg(east, north)

        def spoken(points: int) -> str:
            gate = compass_span(ends, points)
            if landing[k]:
                return f"{gate} to {runway}" if runway else f"from {gate}"
            return f"{runway} to {gate}".strip()

        exact = f"{spoken(8)}{via} at {round(bearing) % 360:03}"
        by_way = f"{spoken(8)}{via} {compass_point(bearing)}"
        return [spoken(8), spoken(16), by_way, exact, f"{exact} (route {ids[k]})"]

    options = [choices(k) for k in range(len(lines))]
    while max((wanted := Counter(names[0] for names in options)).values()) > 1:
        options = [names[wanted[names[0]] > 1 and len(names) > 1 :] for names in options]
    return [names[0] for names in options]


def _runway(outwards: Floats, landing: bool, runways: Sequence[Runway]) -> str:
    """Return the direction of the runway at the inner end of a line, if there is one."""
    inner, step = outwards[0, :2], outwards[1, :2] - outwards[0, :2]
    course = bearing_deg(*(-step if landing else step))
    aligned = [end for end in runways if angle_between(end.course_deg, course) < _ALIGNED_DEG]
    if not aligned or np.hypot(*inner) > _AT_RUNWAY_M:
        return ""

    def misfit_m(end: Runway) -> float:
        """Parallel runways may have different numbers, so the place counts as well."""
        east, north = inner - (end.x_m, end.y_m)
        angle = np.radians(end.course_deg)
        turn = np.radians(angle_between(end.course_deg, course))
        return float(abs(east * np.cos(angle) - north * np.sin(angle)) + turn * _AT_RUNWAY_M)

    return min(aligned, key=misfit_m).direction
