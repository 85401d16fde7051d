"""What the first screen shows and says of each runway configuration, and of all together."""

import polars as pl

from tmaflow.airport.geojson import Json
from tmaflow.analysis import Analysis
from tmaflow.flows.modes import LEAST_SHARE_KNOWN
from tmaflow.views.tables import HANDFUL, usable
from tmaflow.views.words import counted, listed, percent

_WORTH_NAMING = 0.05  # of a movement's flights: a runway with fewer is left unsaid
_IN_USE = 0.12  # and one with fewer than this, half of a fair share of four, has "a few"
_VERBS = {"arrival": ("land", "on"), "departure": ("take off", "from")}


def scenes(study: Analysis) -> list[Json]:
    """Return a `study`'s configurations, the commonest first, and then its whole period."""
    flights = usable(study).select("configuration", "movement", "runway", "family", "flow")
    modes, found = study.modes.configurations, []
    if len(modes) > 1:
        telling = modes.filter(pl.col("arrivals") + pl.col("departures") >= HANDFUL)
        for name, share in telling.select("configuration", "time_share").iter_rows():
            when, members = f"{percent(share)} of the time", flights.filter(configuration=name)
            found.append(_scene(members, name, when, f"For {when}"))
    return [*found, _scene(flights, "All", "the whole period", "Over the whole period")]


def _scene(flights: pl.DataFrame, name: str, when: str, opening: str) -> Json:
    sides = {movement: flights.filter(movement=movement) for movement in _VERBS}
    runways = {movement: _runways(side, _IN_USE) for movement, side in sides.items()}
    doing, unseen = [], []
    for movement, side in sides.items():
        (verb, way), used, unknown = (
            _VERBS[movement],
            runways[movement],
            side["runway"].null_count(),
        )
        rarer = [name for name in _runways(side, _WORTH_NAMING) if name not in used]
        if used:
            doing.append(
                f"{verb} {way} {listed(used)}" + f" (a few {way} {listed(rarer)})" * bool(rarer)
            )
        if unknown > _IN_USE * len(side):
            unseen.append(f"{unknown:,} of {counted(len(side), movement)}")
    story = [
        f"{opening}, aircraft {', and '.join(doing)}." * bool(doing),
        f"The runway is not seen for {listed(unseen)}." * bool(unseen),
    ]
    return {
        "name": name,
        "when": when,
        "story": " ".join(story).strip(),
        "runways": runways,
        "totals": {movement: len(side) for movement, side in sides.items()},
        "captions": {movement: _caption(side) for movement, side in sides.items()},
        "flights": dict(flights["flow"].drop_nulls().value_counts().sort("flow").iter_rows()),
    }


def _runways(flights: pl.DataFrame, least_share: float) -> list[str]:
    """Return the runways with `least_share`, or their direction where most sides are unknown.

    Where most runways are unknown there are none: a recording that sees few sees certain ones.
    """
    known = flights["runway"].drop_nulls()
    if len(known) < LEAST_SHARE_KNOWN * len(flights):
        return []
    runway = pl.col("runway")
    direction = runway.str.strip_chars_end("LCR")
    has_sides = (runway != direction).mean().over(direction) >= LEAST_SHARE_KNOWN
    known = known.to_frame().select(pl.when(has_sides).then(runway).otherwise(direction))["runway"]
    shares = known.value_counts(normalize=True).iter_rows()
    used = sorted(name for name, share in shares if share >= least_share)
    return [name for name in used if not any(other[:-1] == name for other in used)]


def _caption(flights: pl.DataFrame) -> str:
    counts = flights["family"].drop_nulls().value_counts()
    busiest = counts.sort("count", "family", descending=[True, False]).head(1)
    return "".join(f". The busiest family, {name}, has {most:,}." for name, most in busiest.rows())
