"""The flight that keeps its flow's ground track but not its profile of height or speed."""

from typing import NamedTuple

import numpy as np

from tmaflow.flights.features import POINTS, SPEED
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.geometry import along_m
from tmaflow.support.sampling import evenly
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


class Profiles(NamedTuple):
    """How high and how fast each flow is usually flown, or NaN if it has too few flights to say.

    Flights are compared at the same distance flown from the runway, or to it: that is what a climb
    or a descent is planned by, wherever a vector has taken the flight.
    """

    length_m: Floats  # (flows,): how far from the runway the bands go
    bands: Floats  # (flows, altitude and speed, low and high, 100)

    @classmethod
    def unknown(cls, count: int) -> "Profiles":
        """Return the profiles of `count` flows, all NaN."""
        return cls(np.full(count, np.nan), np.full((count, len(_NARROWEST), 2, POINTS), np.nan))

    @classmethod
    def of(cls, flights: Floats, flow: Ints, landing: Bools) -> "Profiles":
        """Learn from `flights`, each in a `flow` or -1. `landing` has an entry for each flow."""
        found = cls.unknown(len(landing))
        for k in np.flatnonzero(np.bincount(flow + 1)[1:] >= _FEWEST_FLIGHTS):
            rows = np.flatnonzero(flow == k)
            members = from_runway(flights[rows[evenly(len(rows), _MOST_FLIGHTS)]], landing[k])
            found.length_m[k] = np.percentile(along_m(members)[:, -1], 100 - _FLOWN_BY)
            values = _profile(members, found.length_m[k])
            found.bands[k] = np.percentile(values, _BAND, axis=1).swapaxes(0, 1)
        return found

    def scores(self, flights: Floats, flow: Ints, landing: Bools) -> Floats:
        """Return how far each of `flights` leaves the bands of its `flow`. Above 1 is unusual."""
        scores, narrowest = np.zeros(len(flow)), np.array([*_NARROWEST.values()])[:, None, None]
        for k in np.intersect1d(flow, np.flatnonzero(self.length_m > 0)):
            values = _profile(from_runway(flights[flow == k], landing[k]), self.length_m[k])
            low, high = self.bands[k, :, :1], self.bands[k, :, 1:]
            outside = (values - values.clip(low, high)) / np.maximum(high - low, narrowest)
            running = np.pad(outside.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
            worst = abs(running[:, :, _STRETCH:] - running[:, :, :-_STRETCH]).max(axis=(0, 2))
            scores[flow == k] = worst / _STRETCH / _MARGIN
        return scores


def from_runway(points: Floats, landing: bool) -> Floats:
    """Return the `points` of flights or of a line, given in flying order, from the runway out."""
    return points[..., ::-1, :] if landing else points


def _profile(outwards: Floats, length_m: float) -> Floats:
    values = at_distances(outwards, np.linspace(0, length_m, POINTS), [*_NARROWEST])
    return np.moveaxis(values, 2, 0)


def at_distances(outwards: Floats, marks_m: Floats, feature: int | list[int]) -> Floats:
    """Return a `feature` of flights, given from the runway `outwards`, at `marks_m` flown from it.

    A flight that is shorter keeps its last value.
    """
    length_m = np.maximum(along_m(outwards)[:, -1:], 1)
    at = ((marks_m / length_m).clip(0, 1) * (POINTS - 1)).round().astype(int)
    return np.asarray(outwards[:, :, feature][np.arange(len(at))[:, None], at])
