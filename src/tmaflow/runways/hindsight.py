"""The last word on each low point of each leg: whose runway it is at, when, under what pressure."""

import numpy as np

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway
from tmaflow.runways.airfields import airfields_around
from tmaflow.runways.assign import Low, assign_runway, leads_along
from tmaflow.runways.infer import with_strips
from tmaflow.runways.likelihood import UNCALIBRATED_SIGMA_M
from tmaflow.runways.pressure import estimate_pressure, read_pressure_m
from tmaflow.runways.segments import TIME, noise_m, slope
from tmaflow.runways.times import landing_time_s, lift_off_time_s
from tmaflow.support.arrays import Floats, Records
from tmaflow.support.kernels import kernel
from tmaflow.support.threads import in_batches

_BUSY_LOG = 3.0  # of the movements at one field, 20, from which their lack at another tells in full
# The furthest that a time is carried: along a final or a climb from 4,000 ft, and round a turn.
_STRAIGHT_S, _TURNING_S = 330.0, 90.0


def assign_in_hindsight(
    points: Records, airport: Airport, radius_m: float, runways: tuple[Runway, ...], infer: bool
) -> tuple[Runway, ...]:
    """Fill in each `LOW_POINT`. Return the `runways` and, if `infer`, any that no chart has.

    A first pass reads the pressure, and which fields are in use, for a second.
    """
    prior, noises_m = points["prior"], _noise_of_each(points)
    noises_m = noises_m[np.isfinite(noises_m)]
    prior["noise_m"] = np.median(noises_m) if len(noises_m) else 0
    prior["pressure_sigma_m"] = UNCALIBRATED_SIGMA_M

    points["assignment"]["field"] = -1

    def assign() -> tuple[Floats, Floats]:
        """Return the readings of the pressure, in time order."""
        airfields = airfields_around(airport, radius_m, runways)
        found, fields = points["assignment"], airfields.fields.copy()
        used = found["field"][(found["field"] >= 0) & (found["certainty"] > 0)]
        uses = np.log1p(np.bincount(used, minlength=len(fields)))
        fields["unused"] = (uses.max() - uses) / max(uses.max(), _BUSY_LOG)
        reading_m = np.concatenate(
            in_batches(
                lambda start, stop: _assign_each(fields, airfields.runways, points[start:stop]),
                len(points),
            )
        )
        read, time_s = np.isfinite(reading_m), points["segment"][:, 0, TIME]
        order = time_s[read].argsort(kind="stable")
        return time_s[read][order], reading_m[read][order]

    _estimate_each(*assign(), points)
    if infer and (with_inferred := with_strips(points, airport, runways)) != runways:
        runways = with_inferred
        _estimate_each(*assign(), points)
    assign()
    return runways


@kernel
def _noise_of_each(points: Records) -> Floats:
    noises_m = np.empty(len(points))
    for k in range(len(points)):
        noises_m[k] = noise_m(points[k].segment[: points[k].points])
    return noises_m


@kernel
def _estimate_each(read_s: Floats, read_m: Floats, points: Records) -> None:
    for point in points:
        estimate_pressure(read_s, read_m, point.segment[0, TIME], point.prior)


@kernel
def _assign_each(fields: Records, runways: Records, points: Records) -> Floats:
    """Return each one's reading of the pressure, or NaN."""
    reading_m = np.empty(len(points))
    for k in range(len(points)):
        point, found = points[k], points[k].assignment
        segment, landing = point.segment[: point.points], point.kind != Low.START
        assign_runway(fields, runways, segment, landing, point.prior, found)
        reading_m[k] = np.nan
        if found.field == 0 and found.certainty and point.kind != Low.DIP:
            reading_m[k] = read_pressure_m(runways[found.runway], segment, landing)
    return reading_m


@kernel
def time_runway_uses(fields: Records, runways: Records, points: Records) -> None:
    """Fill in each point's `runway_time_s`, where the track comes near enough to tell it."""
    for point in points:
        segment, found = point.segment[: point.points], point.assignment
        time_s, longest_s = np.nan, _STRAIGHT_S
        if found.field == 0 and point.kind == Low.START:
            time_s = lift_off_time_s(segment, fields[0].elevation_m + point.prior.pressure_m)
            time_s = point.ground_s if point.ground_s > time_s else time_s
        elif found.field == 0:
            time_s = landing_time_s(fields[0], runways, found, segment)
            if not (found.certainty and leads_along(runways[found.runway], segment, True)):
                longest_s = _TURNING_S
                step_s = segment[0, TIME] - segment[1, TIME]
                if step_s > _TURNING_S or not slope(segment) > 0:  # it came down unseen
                    time_s = np.nan
        unseen_s = (time_s - segment[0, TIME]) * (-1 if point.kind == Low.START else 1)
        point.runway_time_s = time_s if unseen_s <= longest_s else np.nan
