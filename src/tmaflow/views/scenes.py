"""What the first screen shows and says of each runway configuration, and of all together."""

from collections import Counter

import polars as pl

from tmaflow.airport.geojson import Json
from tmaflow.analysis import Analysis
from tmaflow.support.compass import bearing_deg, compass_point
from tmaflow.views.words import listed, percent

_WORTH_NAMING = 0.05  # of a movement's flights: a runway or a direction with fewer is left unsaid
_IN_USE = 0.12  # and a runway with fewer than this, half of a fair share of four, has "a few"
_MOST_DIRECTIONS = 3
_WORDS = {"N": "north", "E": "east", "S": "south", "W": "west"}
_VERBS = {"arrival": ("land", "on", "from"), "departure": ("take off", "from", "to")}


def scenes(study: Analysis) -> list[Json]:
    """Return a `study`'s configurations, the commonest first, and then its whole period."""
    flights, modes = study.movements.table, study.modes.configurations
    found = []
    if len(modes) > 1:
        for name, share in modes.select("configuration", "time_share").iter_rows():
            when, own = f"{percent(share)} of the time", flights.filter(configuration=name)
            found.append(_scene(study, own, name, when, f"For {when}"))
    return [*found, _scene(study, flights, "All", "the whole period", "Over the whole period")]


def _scene(study: Analysis, flights: pl.DataFrame, name: str, when: str, opening: str) -> Json:
    sides = {movement: flights.filter(movement=movement) for movement in _VERBS}
    runways = {movement: _runways(own, _IN_USE) for movement, own in sides.items()}
    doing = []
    for movement, used in runways.items():
        verb, way, _ = _VERBS[movement]
        rarer = [name for name in _runways(sides[movement], _WORTH_NAMING) if name not in used]
        if used:
            doing.append(
                f"{verb} {way} {listed(used)}" + f" (a few {way} {listed(rarer)})" * bool(rarer)
            )
    return {
        "name": name,
        "when": when,
        "story": f"{opening}, aircraft {', and '.join(doing)}." if doing else "",
        "runways": runways,
        "totals": {movement: len(own) for movement, own in sides.items()},
        "captions": {movement: _caption(study, own, movement) for movement, own in sides.items()},
        "flights": dict(flights["flow"].drop_nulls().value_counts().sort("flow").iter_rows()),
    }


def _runways(flights: pl.DataFrame, least_share: float) -> list[str]:
    """Return the runways with `least_share`. Beside 28L, `28` for an unknown side adds nothing."""
    shares = flights["runway"].drop_nulls().value_counts(normalize=True).iter_rows()
    used = sorted(name for name, share in shares if share >= least_share)
    return [name for name in used if not any(other[:-1] == name for other in used)]


def _caption(study: Analysis, flights: pl.DataFrame, movement: str) -> str:
    counts = Counter(flights["flow"].drop_nulls())
    if not counts:
        return ""
    directions: Counter[str] = Counter()
    for flow, count in counts.items():
        line = study.flows.centres[study.flows.names.index(flow)]
        east, north = line[0 if movement == "arrival" else -1, :2]
        point = compass_point(bearing_deg(east, north))
        directions["-".join(_WORDS[letter] for letter in point)] += count
    # Counts, since a share of this configuration would not be the share in the table.
    ways = [
        f"the {direction} ({count:,})"
        for rank, (direction, count) in enumerate(directions.most_common(_MOST_DIRECTIONS))
        if not rank or count >= _WORTH_NAMING * len(flights)
    ]
    ((busiest, most),) = counts.most_common(1)
    return (
        f", mostly {_VERBS[movement][-1]} {listed(ways)}. "
        f"The busiest flow, {busiest}, has {most:,} of them."
    )
