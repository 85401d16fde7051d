"""A study's flows as saved, so that later traffic can be given the same names and compared."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tmaflow.airport import Airport
from tmaflow.flights.features import POINTS, Resampled
from tmaflow.flights.movements import Movements
from tmaflow.flows.catalogue import UNNAMED_RUNWAY, Catalogue
from tmaflow.flows.families import in_families
from tmaflow.flows.names import Outline
from tmaflow.flows.paths import NO_RUNWAY, PATH_POINTS, Ways, paths_of, places_of, ways_of
from tmaflow.flows.profiles import Profiles, from_runway
from tmaflow.flows.shapes import SHAPE_ARRAYS, Shapes
from tmaflow.support.archive import Arrays, locate, read_archive, require, write_archive
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.geometry import interpolated

FORMAT = 3
FILE_NAME = "flows.npz"
SECTIONS = 5  # of a centre line, in each of which a flight's offset is kept


class Flown(NamedTuple):
    """How a sample of a study's flights flew, each against its flow's centre line."""

    flow: Ints  # -1 for an outlier
    landing: Bools
    time_s: Floats  # at the runway, since 1970
    aside_m: Floats  # (flights, 5): to the right, in each fifth of the line in flying order
    above_m: Floats
    distance_m: Floats
    duration_s: Floats
    direction: NDArray[np.str_]  # of each one's runway, "" if unknown

    @classmethod
    def nothing(cls) -> "Flown":
        """Return a sample of no flights."""
        none = np.empty(0)
        measured = none, np.empty((0, SECTIONS)), none, none, none
        return cls(none.astype(int), none.astype(bool), *measured, none.astype(str))

    def take(self, rows: Ints | Bools) -> "Flown":
        """Return these `rows`."""
        return Flown._make(column[rows] for column in self)


@dataclass(frozen=True, repr=False)
class KnownFlows:
    """`names`, `families`, `flights`, `shapes` and `profiles` have an entry for each flow.

    `covered_m` is how far out the flows of departures, and of arrivals, were seen, and `movements`
    counts each kind, outliers included. `period_s` is the first and last time at the runway.
    """

    airport: Airport
    radius_m: float
    covered_m: Floats
    names: list[str]
    families: list[str]
    flights: list[int]
    shapes: Shapes  # formats 1 and 2 have only centre lines, and format 1 has no heights
    profiles: Profiles
    catalogue: Catalogue
    movements: list[int]
    flown: Flown
    period_s: list[float] | None

    @classmethod
    def empty(cls, airport: Airport, radius_m: float) -> "KnownFlows":
        """Return no flows within `radius_m` of an `airport`."""
        none = np.empty(0)
        paths = paths_of(np.empty((0, PATH_POINTS, 2)))
        ways = Ways(paths, np.empty((0, PATH_POINTS), bool), none > 0, none.astype(str), none)
        flows = Shapes.unknown(0, radius_m), Profiles.unknown(0), Catalogue.of(ways, [])
        rest = [0, 0], Flown.nothing(), None
        return cls(airport, radius_m, np.full(2, radius_m), [], [], [], *flows, *rest)

    def __repr__(self) -> str:
        families = len(set(self.families))
        return f"<{len(self.names)} flows in {families} families at {self.airport.code}>"

    @property
    def landing(self) -> Bools:
        """Return whether each flow is of arrivals."""
        return self.catalogue.landing

    @property
    def centres(self) -> Floats:
        """Return (flows, 100, 3): x, y and z of each centre line, in flying order."""
        return self.shapes.centres

    def nearest(self, movements: Movements) -> tuple[Ints, Floats]:
        """Return the nearest flow of each of `movements`, as a place in `names` or -1, and its
        distance as a share of that flow's reach: up to 1, the flight belongs to it."""
        ways = ways_of(movements, Resampled.of(movements), self.covered_m)
        return self.catalogue.at_runways(movements.courses_deg).match(ways)

    def flows_of(self, movements: Movements) -> pl.Series:
        """Return the name of the flow that each of `movements` belongs to, or null."""
        flow, scaled_distance = self.nearest(movements)
        names = pl.Series("flow", [*self.names, None], pl.String)
        return names.gather(np.where(scaled_distance <= 1, flow, -1))

    def save(self, folder: Path) -> None:
        """Write flows.npz into `folder`."""
        facts = "radius_m", "names", "families", "flights", "movements", "period_s"
        about = {"airport": asdict(self.airport)} | {name: getattr(self, name) for name in facts}
        examples = self.catalogue.examples
        scale_m = self.covered_m[examples.landing.astype(int), None, None]
        arrays = {
            "covered_m": self.covered_m,
            **{f"shapes.{name}": getattr(self.shapes, name) for name in SHAPE_ARRAYS},
            **{f"profiles.{name}": values for name, values in self.profiles._asdict().items()},
            "traffic": self.catalogue.traffic,
            "reach": self.catalogue.reach,
            "examples.places_m": places_of(examples.paths) * scale_m,
            "examples.landing": examples.landing,
            "examples.direction": examples.direction,
            "examples.course_deg": examples.course_deg,
            "examples.flow": self.catalogue.flow,
            **{f"flown.{name}": column for name, column in self.flown._asdict().items()},
        }
        write_archive(folder / FILE_NAME, FORMAT, about, arrays)

    @staticmethod
    def load(folder: Path) -> "KnownFlows":
        """Read the flows of the model in `folder`, of any format so far."""
        if folder.suffix == ".npz" and folder.with_name(FILE_NAME).is_file():
            folder = folder.parent  # a model may be named by its own file
        return read_archive(locate(folder, FILE_NAME), FORMAT, _read)


def _read(about: dict[str, Any], arrays: Arrays) -> KnownFlows:
    if about["format"] == 1:
        about, arrays = _from_format_1(about, arrays)
        return _with_families(_known(about, _from_format_2(about, arrays)))
    return _known(about, _from_format_2(about, arrays) if about["format"] == 2 else arrays)


def _known(about: dict[str, Any], arrays: Arrays) -> KnownFlows:
    names, families = (list(map(str, about[key])) for key in ("names", "families"))
    flow, sampled = arrays["examples.flow"], len(arrays["flown.flow"])
    shapes = {
        "covered_m": (2,),
        **dict.fromkeys(("reach", "traffic"), (len(names),)),
        "examples.places_m": (len(flow), PATH_POINTS, 2),
        **dict.fromkeys(("examples.landing", "examples.flow"), (len(flow),)),
        **{f"flown.{name}": (sampled,) for name in Flown._fields[:-1]},
        "flown.aside_m": (sampled, SECTIONS),
    }
    for name, shape in shapes.items():
        require(arrays[name].shape == shape and np.isfinite(arrays[name]).all(), name)
    direction, course_deg = arrays["examples.direction"], arrays["examples.course_deg"]
    require(direction.shape == course_deg.shape == flow.shape, "runways")
    require(arrays["flown.direction"].shape == (sampled,), "runways")
    for name, unknown in _unknown_shapes(len(names)).items():
        require(arrays[name].shape == unknown.shape, name)
    require(set(flow.tolist()) == set(range(len(names))), "flow")
    require(len(names) == len(families) == len(about["flights"]), "names")
    require((arrays["covered_m"] > 0).all() and len(about["movements"]) == 2, "movements")

    landing = arrays["examples.landing"].astype(bool)
    places = arrays["examples.places_m"] / arrays["covered_m"][landing.astype(int), None, None]
    seen, runway = (
        np.ones(places.shape[:2], bool),
        (direction.astype(str), course_deg.astype(float)),
    )
    examples = Ways(paths_of(places), seen, landing, *runway)
    radius_m = float(about["radius_m"])
    return KnownFlows(
        Airport(**about["airport"]),
        radius_m,
        arrays["covered_m"],
        names,
        families,
        list(map(int, about["flights"])),
        Shapes(**{name: arrays[f"shapes.{name}"] for name in SHAPE_ARRAYS}, radius_m=radius_m),
        Profiles._make(arrays[f"profiles.{name}"] for name in Profiles._fields),
        Catalogue(examples, flow.astype(np.int64), arrays["reach"], arrays["traffic"]),
        list(map(int, about["movements"])),
        Flown._make(arrays[f"flown.{name}"] for name in Flown._fields),
        about["period_s"] and list(map(float, about["period_s"])),
    )


def _unknown_shapes(count: int) -> Arrays:
    shapes = {f"shapes.{name}": np.full((count, *n), np.nan) for name, n in SHAPE_ARRAYS.items()}
    return shapes | {f"profiles.{name}": v for name, v in Profiles.unknown(count)._asdict().items()}


def _from_format_2(about: dict[str, Any], arrays: Arrays) -> Arrays:
    """Format 2 has no corridors or profiles. Its flights are taken to use their flow's runway."""
    runways = dict(zip(arrays["examples.flow"], arrays["examples.direction"], strict=True))
    return {
        **arrays,
        **_unknown_shapes(len(about["names"])),
        "shapes.centres": arrays["centres_m"],
        "traffic": np.array(about["flights"], int),
        "flown.direction": np.array([runways.get(k, NO_RUNWAY) for k in arrays["flown.flow"]], str),
    }


def _from_format_1(about: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Format 1 has no heights, times or outliers. Its runways were guessed, so only their courses
    are trusted. Its autoencoder judges no flight any more."""
    radius_m, count = float(about["radius_m"]), len(about["names"])
    places_m = places_of(arrays["paths"]).astype(float) * radius_m
    flow, landing, course_deg = (arrays[name] for name in ("flow", "landing", "course_deg"))
    centres, movements = np.full((count, POINTS, 3), np.nan), [0, 0]
    at, known = np.linspace(0, PATH_POINTS - 1, POINTS), np.arange(PATH_POINTS, dtype=float)
    for k in range(count):
        line, lands = np.median(places_m[flow == k], axis=0), bool(landing[flow == k][0])
        centres[k, :, :2] = interpolated(at, known, line[::-1] if lands else line)
        movements[lands] += about["flights"][k]
    return about | {"families": about["names"], "movements": movements, "period_s": None}, {
        "covered_m": np.full(2, radius_m),
        "centres_m": centres,
        "reach": arrays["reach"],
        "examples.places_m": places_m,
        "examples.landing": landing,
        "examples.direction": np.where(np.isnan(course_deg), NO_RUNWAY, UNNAMED_RUNWAY),
        "examples.course_deg": course_deg,
        "examples.flow": flow,
        **{f"flown.{name}": column for name, column in Flown.nothing()._asdict().items()},
    }


def _with_families(known: KnownFlows) -> KnownFlows:
    """Group flows that were saved without families, by the runways in their names."""
    runways = [next((w for w in name.split() if w[:2].isdigit()), "") for name in known.names]
    facts = zip(
        known.centres, known.landing.tolist(), runways, known.names, known.flights, strict=True
    )
    outlines = [
        Outline(from_runway(np.nan_to_num(line), landing), landing, runway, name, flights)
        for line, landing, runway, name, flights in facts
    ]
    return replace(known, families=in_families(outlines, known.names, []))
