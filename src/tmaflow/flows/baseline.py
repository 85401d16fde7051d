"""A study's flows as saved, so that later traffic can be given the same names."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tmaflow.airport import Airport
from tmaflow.flights.features import POINTS
from tmaflow.flows.catalogue import Catalogue
from tmaflow.flows.ofae import Autoencoder
from tmaflow.flows.paths import PATH_SHAPE, Ways
from tmaflow.support.archive import Arrays, locate, read_archive, require, write_archive
from tmaflow.support.arrays import Floats

FORMAT = 1
FILE_NAME = "flows.npz"


@dataclass(frozen=True)
class FlowBook:
    """`names`, `flights` and `usual_scores` have an entry for each flow of the catalogue."""

    airport: Airport
    radius_m: float
    names: list[str]
    flights: list[int]
    usual_scores: Floats  # the median of the autoencoder's scores in each flow
    catalogue: Catalogue
    network: Autoencoder

    def save(self, folder: Path) -> None:
        about = {"airport": asdict(self.airport), "radius_m": self.radius_m}
        about |= {"names": self.names, "flights": self.flights}
        arrays = {
            **self.catalogue.examples._asdict(),
            "flow": self.catalogue.flow,
            "reach": self.catalogue.reach,
            "usual_scores": self.usual_scores,
            **{name: getattr(self.network, name) for name in Autoencoder.ARRAYS},
        }
        write_archive(folder / FILE_NAME, FORMAT, about, arrays)

    @staticmethod
    def load(folder: Path) -> "FlowBook":
        return read_archive(locate(folder, FILE_NAME), FORMAT, _book)


def _book(about: dict[str, Any], arrays: Arrays) -> FlowBook:
    names, flow, size = list(map(str, about["names"])), arrays["flow"], len(arrays["code_bias"])
    shapes = {
        "paths": (len(flow), *PATH_SHAPE),
        **dict.fromkeys(("landing", "course_deg", "flow"), (len(flow),)),
        **dict.fromkeys(("reach", "usual_scores"), (len(about["flights"]),)),
        **dict.fromkeys(("low", "span"), (7,)),
        **dict.fromkeys(("middle", "output_bias"), (7 * POINTS,)),
        "weights": (7 * POINTS, size),
        "threshold": (),
    }
    for name, shape in shapes.items():
        array = arrays[name]
        require(array.shape == shape and (name == "course_deg" or np.isfinite(array).all()), name)
    require(
        set(flow.tolist()) == set(range(len(names))) == set(range(len(arrays["reach"]))), "flow"
    )
    examples = Ways(arrays["paths"], arrays["landing"].astype(bool), arrays["course_deg"])
    return FlowBook(
        Airport(**about["airport"]),
        float(about["radius_m"]),
        names,
        list(map(int, about["flights"])),
        arrays["usual_scores"],
        Catalogue(examples, flow.astype(np.int64), arrays["reach"]),
        Autoencoder.from_arrays(arrays),
    )
