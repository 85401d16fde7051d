"""A model's facts as an archive of plain arrays.

docs/reference/model.md describes the format.
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway
from tmaflow.flows import baseline
from tmaflow.flows.baseline import KnownFlows
from tmaflow.intent import format_1
from tmaflow.intent.facts import Facts
from tmaflow.intent.neighbours import OtherTraffic
from tmaflow.intent.past import FLIGHTS, MOTION_NAMES, PastFlights
from tmaflow.reports import MOVEMENTS
from tmaflow.routes.tree import RouteTree
from tmaflow.support.archive import (
    Arrays,
    read_archive,
    require,
    write_archive,
)
from tmaflow.tracks import VZ, Z

FORMAT = 2
FILE_NAME = "model.npz"
MOTION_ARRAYS = [f"points.{name}" for name in MOTION_NAMES]


class About(NamedTuple):
    """What a saved model is of, and how many flights it has learned since `mine` made it.

    That is None if the model may have learned, in format 1, which kept no count.
    """

    airport: Airport
    radius_m: float
    learned_since_mine: int | None


def contents(facts: Facts) -> tuple[dict[str, Any], Arrays]:
    """Return the `about` and the arrays of the facts' file. The flows have a file of their own."""
    about = {
        "airport": asdict(facts.airport),
        "radius_m": facts.radius_m,
        "runways": [asdict(runway) for runway in facts.runways],
        "learned_since_mine": facts.learned_since_mine,
    }
    columns = facts.past.flights.select(pl.all().implode()).write_ndjson()
    return about, {
        "flights": np.frombuffer(columns.encode(), np.uint8),
        "points.time_s": facts.past.time_s,
        **dict(zip(MOTION_ARRAYS, facts.past.motion.T, strict=True)),
        "others.time_s": facts.others.time_s,
        "others.motion": facts.others.motion,
        "others.airline": facts.others.airline,
        **{f"tree.{name}": array for name, array in facts.tree.to_arrays().items()},
    }


def save(facts: Facts, path: Path) -> None:
    """Write the facts, so that a kill at any moment leaves each file old or new."""
    write_archive(path, FORMAT, *contents(facts))
    facts.flows.save(path.parent)


def describe(path: Path) -> About:
    """Read only what the model in this file is of."""

    def build(about: dict[str, Any], arrays: Arrays) -> About:
        airport, radius_m, learned = _about(about)
        # Only flights that came through format 1 have no times.
        uncounted = about["format"] == 1 or _columns(arrays, "start_s")[0].has_nulls()
        return About(airport, radius_m, None if uncounted and not learned else learned)

    return read_archive(path, FORMAT, build)


def load(path: Path) -> Facts:
    """Read a model's facts.

    Raises:
        InputError: If it is damaged, or of a later format.
    """
    facts = read_archive(path, FORMAT, _read)
    if path.with_name(baseline.FILE_NAME).is_file():
        facts.flows = KnownFlows.load(path.parent)
    return facts


def _about(about: dict[str, Any]) -> tuple[Airport, float, int]:
    airport, radius_m = Airport(**about["airport"]), float(about["radius_m"])
    require(abs(airport.latitude) <= 90 and abs(airport.longitude) <= 180, "airport")
    require(np.isfinite(airport.elevation_m) and 0 < radius_m < np.inf, "area")
    return airport, radius_m, int(about.get("learned_since_mine", 0))


def _read(about: dict[str, Any], arrays: Arrays) -> Facts:
    """Check everything that compiled code will trust."""
    airport, radius_m, learned = _about(about)
    if about["format"] == 1:
        about, arrays = format_1.migrate(airport, about, arrays)
    runways = tuple(Runway(**runway) for runway in about["runways"])
    require(all(r.name.strip() and 0 < r.length_m < np.inf for r in runways), "runways")
    tree = RouteTree.from_arrays({n[5:]: a for n, a in arrays.items() if n.startswith("tree.")})
    flows = KnownFlows.empty(airport, radius_m)
    return Facts(airport, radius_m, flows, runways, tree, _past(arrays), _others(arrays), learned)


def _others(arrays: Arrays) -> OtherTraffic:
    if "others.airline" not in arrays:  # the first models did not remember it
        return OtherTraffic()
    time_s, motion = arrays["others.time_s"].astype(float), arrays["others.motion"].astype("f4")
    airline = arrays["others.airline"].astype(np.int64)
    require(time_s.shape == airline.shape and time_s.ndim == 1, "other traffic")
    require(motion.shape == (len(time_s), VZ + 1), "other traffic")
    require(np.isfinite(time_s).all() and np.isfinite(motion).all(), "other traffic")
    return OtherTraffic(time_s, motion, airline)


def _columns(arrays: Arrays, *names: str) -> list[pl.Series]:
    lists = pl.read_json(
        arrays["flights"].tobytes(), schema={n: pl.List(FLIGHTS[n]) for n in names}
    )
    return [pl.Series(name, lists[name][0], FLIGHTS[name]) for name in names]


def _past(arrays: Arrays) -> PastFlights:
    flights = pl.DataFrame(_columns(arrays, *FLIGHTS))
    sound = (
        pl.col("gate_deg", "runway_course_deg").is_between(0, 360),
        pl.col("movement").is_in(MOVEMENTS),
        pl.col("points", "duration_s") >= 0,
        pl.col("routes").list.drop_nulls().list.len() == pl.col("routes").list.len(),
    )
    require(len(flights.filter(pl.all_horizontal(sound))) == len(flights), "flights")
    time_s = arrays["points.time_s"].astype(float)
    motion = np.column_stack([arrays[name] for name in MOTION_ARRAYS]).astype(np.float32)
    require(time_s.shape == motion.shape[:1] == (flights["points"].sum(),), "number of points")
    past = PastFlights(flights, time_s, motion)
    rising = np.append(True, np.diff(time_s) > 0)[: len(time_s)]
    rising[past.tracks.offsets[:-1][past.tracks.lengths > 0]] = True
    require(rising.all() and np.isfinite(time_s).all(), "times")
    require(not np.isinf(motion).any() and not np.isnan(np.delete(motion, Z, 1)).any(), "points")
    return past
