"""The user's own waypoints, runways and procedures, in the airport's plane."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.geojson import Feature
from tmaflow.airport.runways import Runway
from tmaflow.errors import InputError
from tmaflow.runways.airfields import runways_of
from tmaflow.sources.options import ReadOptions

_BEYOND_RADIUS = 1.3


class Chart(NamedTuple):
    """What the user did not give is None or empty.

    `waypoints` has `name`, `x_m` and `y_m`, and `procedures` is as `read_procedures` gives it.
    """

    waypoints: pl.DataFrame | None
    runways: tuple[Runway, ...] | None
    own_map: tuple[Feature, ...] = ()
    procedures: pl.DataFrame | None = None

    @property
    def fixes(self) -> pl.DataFrame | None:
        """The `waypoints` with those of the procedures, each name once."""
        tables = [] if self.waypoints is None else [self.waypoints["name", "x_m", "y_m"]]
        if self.procedures is not None:
            tables.append(self.procedures.select(pl.col("waypoint").alias("name"), "x_m", "y_m"))
        if not tables:
            return None
        return pl.concat(tables).drop_nulls().unique("name", keep="first", maintain_order=True)


def read_chart(
    waypoints: Any, runways: Any, airport: Airport, radius_m: float, options: ReadOptions
) -> Chart:
    """Read either file, if given, and keep what lies around this airport."""
    if waypoints is None and runways is None:
        return Chart(None, None)
    from tmaflow.sources.landmarks import read_runways, read_waypoints

    def refusal(source: Any, what: str) -> InputError:
        name = "The table" if hasattr(source, "columns") else source
        return InputError(
            f"{name} has no {what} {airport.code}. "
            "Check that it covers this airport, and that latitude and longitude are not swapped."
        )

    near = charted = None
    if waypoints is not None:
        table, within_m = read_waypoints(waypoints, options), _BEYOND_RADIUS * radius_m
        x_m, y_m = airport.to_plane(*table.select("latitude", "longitude").to_numpy().T)
        near = (
            table.with_columns(x_m=x_m, y_m=y_m)
            .filter(np.hypot(x_m, y_m) < within_m)
            .sort("name", "x_m")
        )
        if near.is_empty():
            raise refusal(waypoints, f"waypoint within {within_m / 1000:.0f} km of")
    if runways is not None and not (charted := runways_of(airport, read_runways(runways, options))):
        raise refusal(runways, "runway at")
    return Chart(near, charted)
