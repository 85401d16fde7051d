"""A model as one zip of plain arrays. docs/model.md describes the format."""

import json
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tmaflow import __version__
from tmaflow.airport import Airport
from tmaflow.errors import InputError
from tmaflow.intent.attributes import DEFAULT_SMOOTHING
from tmaflow.intent.belief import Knowledge, Skill
from tmaflow.intent.forecast import Network
from tmaflow.intent.library import FLIGHTS, Library
from tmaflow.intent.runway_use import DIRECTIONS
from tmaflow.intent.states import MOTION, SECTORS
from tmaflow.output import replacing
from tmaflow.routes.tree import RouteTree

FORMAT = 1
FILE_NAME = "model.npz"

_LARGEST_BYTES = 1 << 30  # unpacked; the largest real model is a twentieth of this
_REMEDY = "Make a model with `tmaflow mine`, which writes it to model/ in its output folder."
_DAMAGE = (ValueError, KeyError, TypeError, IndexError, OverflowError, EOFError, RuntimeError)
_UNREADABLE = (OSError, MemoryError, zipfile.BadZipFile, zlib.error, pl.exceptions.PolarsError)

Arrays = dict[str, Any]


def _text(value: object) -> Any:
    return np.frombuffer(json.dumps(value, allow_nan=False).encode(), np.uint8)


def save(known: Knowledge, folder: Path) -> None:
    """Write the model, so that a kill at any moment leaves the old one or the new one."""
    about = {
        "format": FORMAT,
        "version": __version__,
        "airport": asdict(known.airport),
        "radius_m": known.radius_m,
        "directions": known.directions.to_dict(as_series=False),
    }
    arrays = {
        "about": _text(about),
        "flights": _text(known.library.flights.to_dict(as_series=False)),
        "states": known.library.states,
        "smoothing": known.library.smoothing,
        "terms": known.skill.terms,
        "wander": known.skill.wander,
        **{f"network.{name}": array for name, array in known.skill.network._asdict().items()},
        **{f"tree.{name}": array for name, array in known.tree.to_arrays().items()},
    }
    with replacing(folder / FILE_NAME) as draft:
        np.savez(draft, allow_pickle=False, **arrays)


def locate(folder: Path) -> Path:
    """Return the model's file, given it, its folder, or the output folder of `mine`."""
    for path in folder, folder / FILE_NAME, folder / "model" / FILE_NAME:
        if path.is_file():
            return path
    cause = f"holds no {FILE_NAME}" if folder.is_dir() else "does not exist"
    raise InputError(f"{folder} is not a model: it {cause}. {_REMEDY}")


def load(folder: Path) -> Knowledge:
    """Read a model, and refuse one that is damaged or from a later version."""
    path = locate(folder)
    try:
        with zipfile.ZipFile(path) as archive:
            _require(sum(e.file_size for e in archive.infolist()) < _LARGEST_BYTES, "size")
            _require(archive.testzip() is None, "checksum")
        with np.load(path, allow_pickle=False) as arrays:
            about = json.loads(arrays["about"].tobytes())
            if about["format"] <= FORMAT:
                return _knowledge(about, dict(arrays))
    except (*_DAMAGE, *_UNREADABLE) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error).partition("\n")[0]
        raise InputError(f"{path} is damaged, or is not a model ({cause}). {_REMEDY}") from error
    raise InputError(
        f"{path} has model format {about['format']}, from tmaflow {about.get('version')}, and this "
        f"is {__version__}, which reads up to format {FORMAT}. Upgrade tmaflow, or `mine` again."
    )


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"wrong {what}")


def _knowledge(about: dict[str, Any], arrays: Arrays) -> Knowledge:
    """Check everything that compiled code will trust."""

    def like(name: str, dtype: Any, shape: tuple[int, ...]) -> Any:
        array = arrays[name]
        _require(array.shape == shape and np.isfinite(array).all(), name)
        return np.array(array, dtype, order="C")

    airport, radius_m = Airport(**about["airport"]), float(about["radius_m"])
    _require(abs(airport.latitude) <= 90 and abs(airport.longitude) <= 180, "airport")
    _require(np.isfinite(airport.elevation_m) and 0 < radius_m < np.inf, "area")
    flights = pl.DataFrame(json.loads(arrays["flights"].tobytes()), FLIGHTS)
    sound = (
        pl.col("gate", "runway").is_between(0, SECTORS - 1),
        pl.col("movement").is_in([0, 1]),
        pl.col("points") >= 0,
        pl.col("routes").list.drop_nulls().list.len() == pl.col("routes").list.len(),
    )
    _require(len(flights.filter(pl.all_horizontal(sound))) == len(flights), "flights")
    states = like("states", np.float32, (int(flights["points"].sum()), MOTION))
    smoothing = like("smoothing", float, DEFAULT_SMOOTHING.shape)
    _require((smoothing > 0).all(), "smoothing")

    plain = Skill()
    layers = (like(f"network.{n}", np.float32, a.shape) for n, a in plain.network._asdict().items())
    terms, wander = (like(n, np.float32, getattr(plain, n).shape) for n in ("terms", "wander"))
    tree = RouteTree.from_arrays({n[5:]: a for n, a in arrays.items() if n.startswith("tree.")})
    return Knowledge(
        *(airport, radius_m, pl.DataFrame(about["directions"], DIRECTIONS), tree),
        Library(airport, flights, states, smoothing),
        Skill(terms, Network(*layers), wander),
    )
