"""A model's facts as an archive of plain arrays, with its fitted parameters cached beside them.

docs/reference/model.md describes the format.
"""

from contextlib import suppress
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
from tmaflow.intent.past import FLIGHTS, MOTION_NAMES, PastFlights
from tmaflow.intent.training import PARAMETERS_VERSION, FittedModel, FittedParameters
from tmaflow.reports import MOVEMENTS
from tmaflow.routes.tree import RouteTree
from tmaflow.support.archive import (
    Arrays,
    as_array,
    read_archive,
    require,
    write_archive,
)
from tmaflow.tracks import Z

FORMAT = 2
FILE_NAME = "model.npz"
MOTION_ARRAYS = [f"points.{name}" for name in MOTION_NAMES]


class About(NamedTuple):
    """What a saved model is of, and how many flights it has learned since `mine` made it."""

    airport: Airport
    radius_m: float
    learned_since_mine: int


def save(model: FittedModel, path: Path) -> None:
    """Write the model, so that a kill at any moment leaves each file old or new."""
    facts = model.facts
    about = {
        "airport": asdict(facts.airport),
        "radius_m": facts.radius_m,
        "runways": [asdict(runway) for runway in facts.runways],
        "learned_since_mine": facts.learned_since_mine,
        "skill_version": PARAMETERS_VERSION,
    }
    arrays = {
        "flights": as_array(facts.past.flights.to_dict(as_series=False)),
        "points.time_s": facts.past.time_s,
        **dict(zip(MOTION_ARRAYS, facts.past.motion.T, strict=True)),
        **{f"tree.{name}": array for name, array in facts.tree.to_arrays().items()},
        **_flattened("skill", model.parameters),
    }
    write_archive(path, FORMAT, about, arrays)
    facts.flows.save(path.parent)


def describe(path: Path) -> About:
    """Read only what the model in this file is of."""
    return read_archive(path, FORMAT, lambda about, _: _about(about))


def load(path: Path) -> tuple[Facts, FittedParameters | None]:
    """Read a model's facts, and its parameters unless they must be fitted again.

    Raises:
        InputError: If it is damaged, or of a later format.
    """
    facts, parameters = read_archive(path, FORMAT, _read)
    if path.with_name(baseline.FILE_NAME).is_file():
        facts.flows = KnownFlows.load(path.parent)
    return facts, parameters


def _about(about: dict[str, Any]) -> About:
    airport, radius_m = Airport(**about["airport"]), float(about["radius_m"])
    require(abs(airport.latitude) <= 90 and abs(airport.longitude) <= 180, "airport")
    require(np.isfinite(airport.elevation_m) and 0 < radius_m < np.inf, "area")
    return About(airport, radius_m, int(about.get("learned_since_mine", 0)))


def _read(about: dict[str, Any], arrays: Arrays) -> tuple[Facts, FittedParameters | None]:
    """Check everything that compiled code will trust."""
    airport, radius_m, learned = _about(about)
    if about["format"] == 1:
        about, arrays = format_1.migrate(airport, about, arrays)
    runways = tuple(Runway(**runway) for runway in about["runways"])
    require(all(r.name.strip() and 0 < r.length_m < np.inf for r in runways), "runways")
    tree = RouteTree.from_arrays({n[5:]: a for n, a in arrays.items() if n.startswith("tree.")})
    flows = KnownFlows.empty(airport, radius_m)
    facts = Facts(airport, radius_m, flows, runways, tree, _past(arrays), learned)
    if about.get("skill_version") == PARAMETERS_VERSION:
        with suppress(KeyError, ValueError):  # it is only a cache
            return facts, _like("skill", FittedParameters(), arrays)
    return facts, None


def _past(arrays: Arrays) -> PastFlights:
    by_column = {name: pl.List(kind) for name, kind in FLIGHTS.items()}
    columns = pl.read_json(arrays["flights"].tobytes(), schema=by_column)
    flights = pl.DataFrame({name: columns[name][0] for name in FLIGHTS}, FLIGHTS)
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


def _flattened(name: str, part: Any) -> Arrays:
    """Return the arrays of nested named tuples, under dotted names."""
    if not hasattr(part, "_asdict"):
        return {name: part}
    inner = (_flattened(f"{name}.{field}", each) for field, each in part._asdict().items())
    return {key: array for arrays in inner for key, array in arrays.items()}


def _like(name: str, plain: Any, arrays: Arrays) -> Any:
    """Undo `_flattened`, given an example."""
    if not hasattr(plain, "_asdict"):
        # Only a network's layers have three axes, and the first of those counts its members.
        array = arrays[name]
        require(array.ndim == np.ndim(plain) and array.shape[-2:] == np.shape(plain)[-2:], name)
        require(np.isfinite(array).all(), name)
        return np.array(array, plain.dtype, order="C") if array.ndim else type(plain)(array)
    part = plain._make(_like(f"{name}.{k}", each, arrays) for k, each in plain._asdict().items())
    require(len({len(each) for each in part if getattr(each, "ndim", 0) == 3}) <= 1, name)
    return part
