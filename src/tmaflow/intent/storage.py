"""What has been learned, as an archive of plain arrays. docs/model.md describes the format."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.intent.attributes import DEFAULT_SMOOTHING
from tmaflow.intent.belief import Knowledge, Skill
from tmaflow.intent.forecast import Network
from tmaflow.intent.library import FLIGHTS, Library
from tmaflow.intent.runway_use import DIRECTIONS
from tmaflow.intent.states import MOTION, SECTORS
from tmaflow.routes.tree import RouteTree
from tmaflow.support.archive import (
    Arrays,
    as_array,
    from_array,
    locate,
    read_archive,
    require,
    write_archive,
)

FORMAT = 1
FILE_NAME = "model.npz"


def save(known: Knowledge, path: Path) -> None:
    """Write the model, so that a kill at any moment leaves the old one or the new one."""
    about = {
        "airport": asdict(known.airport),
        "radius_m": known.radius_m,
        "directions": known.directions.to_dict(as_series=False),
    }
    arrays = {
        "flights": as_array(known.library.flights.to_dict(as_series=False)),
        "states": known.library.states,
        "smoothing": known.library.smoothing,
        "terms": known.skill.terms,
        "wander": known.skill.wander,
        **{f"network.{name}": array for name, array in known.skill.network._asdict().items()},
        **{f"tree.{name}": array for name, array in known.tree.to_arrays().items()},
    }
    write_archive(path, FORMAT, about, arrays)


def load(folder: Path) -> Knowledge:
    """Read a model, and refuse one that is damaged or from a later version."""
    return read_archive(locate(folder, FILE_NAME), FORMAT, _knowledge)


def _knowledge(about: dict[str, Any], arrays: Arrays) -> Knowledge:
    """Check everything that compiled code will trust."""

    def like(name: str, dtype: Any, shape: tuple[int, ...]) -> Any:
        array = arrays[name]
        require(array.shape == shape and np.isfinite(array).all(), name)
        return np.array(array, dtype, order="C")

    airport, radius_m = Airport(**about["airport"]), float(about["radius_m"])
    require(abs(airport.latitude) <= 90 and abs(airport.longitude) <= 180, "airport")
    require(np.isfinite(airport.elevation_m) and 0 < radius_m < np.inf, "area")
    flights = pl.DataFrame(from_array(arrays["flights"]), FLIGHTS)
    sound = (
        pl.col("gate", "runway").is_between(0, SECTORS - 1),
        pl.col("movement").is_in([0, 1]),
        pl.col("points") >= 0,
        pl.col("routes").list.drop_nulls().list.len() == pl.col("routes").list.len(),
    )
    require(len(flights.filter(pl.all_horizontal(sound))) == len(flights), "flights")
    states = like("states", np.float32, (int(flights["points"].sum()), MOTION))
    smoothing = like("smoothing", float, DEFAULT_SMOOTHING.shape)
    require((smoothing > 0).all(), "smoothing")

    directions = pl.DataFrame(about["directions"], DIRECTIONS)
    named = pl.col("direction").str.contains("^[0-9]{2}"), pl.col("course_deg").is_finite()
    require(len(directions.filter(named)) == len(directions), "runways")

    plain = Skill()
    layers = (like(f"network.{n}", np.float32, a.shape) for n, a in plain.network._asdict().items())
    terms, wander = (like(n, np.float32, getattr(plain, n).shape) for n in ("terms", "wander"))
    tree = RouteTree.from_arrays({n[5:]: a for n, a in arrays.items() if n.startswith("tree.")})
    return Knowledge(
        *(airport, radius_m, directions, tree),
        Library(airport, flights, states, smoothing),
        Skill(terms, Network(*layers), wander),
    )
