"""Names that an analyst can say aloud: `ARR NW 07`, `DEP 24L SW`, `ARR SIERA 07L`."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np
import polars as pl
import shapely

from tmaflow.flights.tracks import Y
from tmaflow.support.arrays import Bools, Floats

_COMPASS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split()  # noqa: SIM905
_LETTER = re.compile(r"(?<=\b\d\d)[LCR]\b")
_ONE_RUNWAY_SHARE = 0.8
_BESIDE_M = 4000.0
_BEYOND_GATE_M = 20_000.0


def runway_of(runways: pl.Series) -> str:
    """Return the runway that most of a flow's flights use, or else their direction."""
    known = runways.drop_nulls()
    if known.is_empty():
        return ""
    commonest = known.mode().sort()[0]
    if (known == commonest).sum() >= _ONE_RUNWAY_SHARE * len(known):
        return str(commonest)
    return str(known.str.strip_chars_end("LCR").mode().sort()[0])


def name_flows(
    centres: Floats,
    landing: Bools,
    runways: list[str],
    waypoints: pl.DataFrame | None,
    taken: Collection[str],
) -> list[str]:
    """Name flows, given busiest first, after a waypoint on the way or else the gate's bearing."""
    outwards = [
        c[::-1, : Y + 1] if back else c[:, : Y + 1]
        for c, back in zip(centres, landing, strict=True)
    ]

    def spoken(k: int, place: str) -> str:
        words = ("ARR", place, runways[k]) if landing[k] else ("DEP", runways[k], place)
        return " ".join(filter(None, words))

    sixteenths = [float(np.degrees(np.arctan2(*line[-1]))) / 22.5 for line in outwards]

    def compass(k: int, point: float) -> str:
        return spoken(k, _COMPASS[round(point) % 16])

    def choices(k: int) -> list[str]:
        named = [spoken(k, name) for name in _waypoints_on(outwards[k], waypoints)]
        return [*named, compass(k, 2 * round(sixteenths[k] / 2)), compass(k, sixteenths[k])]

    # Flows that want one name all take their next choice, so that neither seems the main one.
    options = [choices(k) for k in range(len(centres))]
    while True:
        wanted = Counter([*taken, *(names[0] for names in options)])
        # "DEP 07 SW" beside "DEP 07R SW" would sound like a family and one of its members.
        family = Counter(_LETTER.sub("", name) for name in wanted.elements())
        shared = {name for name, count in wanted.items() if count > 1}
        shared |= {n for n in wanted if (bare := _LETTER.sub("", n)) in wanted and family[bare] > 1}
        clashing = [names for names in options if names[0] in shared and len(names) > 1]
        if not clashing:
            break
        for names in clashing:
            del names[0]
    chosen = list(taken)
    for k, (name, *_) in enumerate(options):
        next_point = compass(k, sixteenths[k] + np.sign(sixteenths[k] - round(sixteenths[k])))
        spare = [] if next_point in wanted else [next_point]
        numbered = [f"{name} {n}" for n in range(2, len(chosen) + 3)]
        chosen.append(next(n for n in (name, *spare, *numbered) if n not in chosen))
    return chosen[len(taken) :]


def _waypoints_on(outwards: Floats, waypoints: pl.DataFrame | None) -> list[str]:
    """Return the waypoints along the outer half of a line or just beyond it, the best first."""
    if waypoints is None:
        return []
    gate, onward = outwards[-1], outwards[-1] - outwards[-4]
    beyond = gate + _BEYOND_GATE_M * onward / (np.linalg.norm(onward) + 1e-9)
    way = shapely.LineString([*outwards[len(outwards) // 2 :], beyond])
    places = waypoints.select("x_m", "y_m").to_numpy()
    aside = shapely.distance(way, shapely.points(places))
    order = np.argsort(aside + 0.1 * np.linalg.norm(places - gate, axis=1), kind="stable")
    return waypoints["name"].gather(order[aside[order] < _BESIDE_M]).to_list()
