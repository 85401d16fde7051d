"""The flight that keeps its flow's ground track but not its profile of height or speed."""

import numpy as np

from tmaflow.flights.features import POINTS, SPEED
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.geometry import along_m
from tmaflow.support.sampling import evenly
from tmaflow.support.threads import parallel_map
from tmaflow.tracks import Z
from tmaflow.units import FT, KT

_BAND = 5, 95  # percentiles
_FEWEST_FLIGHTS, _MOST_FLIGHTS = 20, 2000  # with fewer, those percentiles are single flights
_STRETCH = POINTS // 5  # a flight is judged by its worst fifth, and not by a moment
_FLOWN_BY = 90  # per cent of a flow: it is judged as far from the runway as so many fly
_MARGIN = 0.9  # of the band's width: how far outside it a flight is unusual
# Where all fly alike, as on the glide path, a band is no narrower than one cleared level or one
# assigned speed on each side.
_NARROWEST = {Z: 2000 * FT, SPEED: 50 * KT}


def profile_scores(flights: Floats, flow: Ints, landing: Bools) -> Floats:
    """Return how far each of `flights` leaves the band of its `flow`. Above 1 is unusual.

    Flights are compared at the same distance flown from the runway, or to it if `landing`: that is
    what a climb or a descent is planned by, wherever a vector has taken the flight.
    """
    scores = np.zeros(len(flow))

    def score(k: int) -> None:
        rows = np.flatnonzero(flow == k)
        outwards = flights[rows, :: -1 if landing[rows[0]] else 1, : SPEED + 1]
        reached_m = np.percentile(along_m(outwards)[:, -1], 100 - _FLOWN_BY)
        marks_m = np.linspace(0, reached_m, POINTS)
        for feature, narrowest in _NARROWEST.items():
            values = at_distances(outwards, marks_m, feature)
            low, high = np.percentile(values[evenly(len(rows), _MOST_FLIGHTS)], _BAND, axis=0)
            outside = (values - values.clip(low, high)) / np.maximum(high - low, narrowest)
            running = np.pad(outside.cumsum(axis=1), ((0, 0), (1, 0)))
            worst = abs(running[:, _STRETCH:] - running[:, :-_STRETCH]).max(axis=1) / _STRETCH
            scores[rows] = np.maximum(scores[rows], worst / _MARGIN)

    busy = np.flatnonzero(np.bincount(flow + 1)[1:] >= _FEWEST_FLIGHTS)
    parallel_map(score, busy.tolist())
    return scores


def at_distances(outwards: Floats, marks_m: Floats, feature: int) -> Floats:
    """Return a `feature` of flights, given from the runway `outwards`, at `marks_m` flown from it.

    A flight that is shorter keeps its last value.
    """
    length_m = np.maximum(along_m(outwards)[:, -1:], 1)
    at = (marks_m / length_m).clip(max=1) * (POINTS - 1)
    return np.take_along_axis(outwards[:, :, feature], at.round().astype(int), axis=1)
