"""The flight that keeps its flow's ground track but not its profile of height or speed."""

import numpy as np

from tmaflow.flights.features import POINTS, SPEED
from tmaflow.flights.tracks import Z
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.sampling import evenly
from tmaflow.units import FT, KT

_BAND = 5, 95  # percentiles
_FEWEST_FLIGHTS, _MOST_FLIGHTS = 20, 2000  # with fewer, those percentiles are single flights
_STRETCH = POINTS // 5  # a flight is judged by its worst fifth, and not by a moment
_MARGIN = 1.0  # of the band's width: how far outside it a flight is unusual
# Where all fly alike, as on the glide path, a band is no narrower than one cleared level or one
# assigned speed on each side.
_NARROWEST = {Z: 2000 * FT, SPEED: 50 * KT}


def profile_scores(flights: Floats, flow: Ints) -> Floats:
    """Return how far each of `flights` leaves the band of its `flow`. Above 1 is unusual."""
    scores = np.zeros(len(flow))
    for k in np.flatnonzero(np.bincount(flow + 1)[1:] >= _FEWEST_FLIGHTS):
        rows = np.flatnonzero(flow == k)
        for feature, narrowest in _NARROWEST.items():
            values = flights[rows, :, feature]
            low, high = np.percentile(values[evenly(len(rows), _MOST_FLIGHTS)], _BAND, axis=0)
            outside = (values - values.clip(low, high)) / np.maximum(high - low, narrowest)
            running = np.pad(outside.cumsum(axis=1), ((0, 0), (1, 0)))
            worst = abs(running[:, _STRETCH:] - running[:, :-_STRETCH]).max(axis=1) / _STRETCH
            scores[rows] = np.maximum(scores[rows], worst / _MARGIN)
    return scores
