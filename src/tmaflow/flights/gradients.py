"""A check on the unit of altitude: aircraft descend and climb at gradients that physics fixes."""

import numpy as np

from tmaflow.flights.tracks import Movements, X, Y, Z

_FROM_RUNWAY_M = 8000.0
_MOST_FLIGHTS = 200
_JET_SPEED_MS = 60.0  # helicopters and light aircraft fly any gradient they like
# Glide paths run from 2.5° to 6.7°, and jets climb at 5 to 25%. A wrong unit is 3.3 times off.
_USUAL = {"arrival": (0.025, 0.13), "departure": (0.045, 0.28)}


def altitude_unit_doubt(movements: Movements) -> str | None:
    """Return a message if the gradients near the runway betray altitudes in the wrong unit."""
    kinds, tracks = movements.table["movement"].to_numpy(), movements.tracks
    for kind, (least, most) in _USUAL.items():
        gradients = []
        for i in np.flatnonzero(kinds == kind)[:_MOST_FLIGHTS]:
            rows = slice(tracks.offsets[i], tracks.offsets[i + 1])
            way = -1 if kind == "arrival" else 1
            state, time_s = tracks.state[rows][::way], tracks.time_s[rows][::way]
            flown_m = np.cumsum(np.hypot(*np.diff(state[:, X : Y + 1], axis=0).T))
            k = min(int(flown_m.searchsorted(_FROM_RUNWAY_M)), len(flown_m) - 1)
            if flown_m[k] > _JET_SPEED_MS * abs(time_s[k + 1] - time_s[0]):
                gradients.append((state[k + 1, Z] - state[0, Z]) / flown_m[k])
        if len(gradients) < 3 or not any(gradients):
            continue
        gradient = float(np.median(gradients))
        if least <= gradient <= most:
            return None  # arrivals come first, as the better witnesses
        unit, other = ("m", "ft") if gradient < least else ("ft", "m")
        return (
            f"near the runway its {kind}s have a gradient of {gradient:.1%}, which aircraft do not "
            f"fly, so its altitudes seem to be in {unit} and were read as {other}. Give their unit "
            f"with --unit altitude={unit} or --unit altitude={other}."
        )
    return None
