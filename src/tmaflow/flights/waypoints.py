"""The user's own waypoints and runways, in the airport's plane."""

from typing import Any, NamedTuple

import polars as pl

from tmaflow.airport import Airport
from tmaflow.errors import InputError
from tmaflow.sources.options import ReadOptions

_AIRFIELD_M = 8000.0
_BEYOND_RADIUS = 1.3


class Chart(NamedTuple):
    """Both have `name`, `x_m` and `y_m`; a runway end also has `far_x_m` and `far_y_m`."""

    waypoints: pl.DataFrame | None
    runways: pl.DataFrame | None


def read_chart(
    waypoints: Any, runways: Any, airport: Airport, radius_m: float, options: ReadOptions
) -> Chart:
    """Read either file, if given, and keep what lies around this airport."""
    if waypoints is None and runways is None:
        return Chart(None, None)
    from tmaflow.sources.landmarks import read_runways, read_waypoints

    def placed(source: Any, table: pl.DataFrame, within_m: float, what: str) -> pl.DataFrame:
        for end in ("", "far_") if "far_latitude" in table else ("",):
            degrees = table.select(f"{end}latitude", f"{end}longitude").to_numpy().T
            x_m, y_m = airport.to_plane(*degrees)
            table = table.with_columns(pl.Series(f"{end}x_m", x_m), pl.Series(f"{end}y_m", y_m))
        near = table.filter(pl.col("x_m") ** 2 + pl.col("y_m") ** 2 < within_m**2)
        if near.is_empty():
            name = "The table" if hasattr(source, "columns") else source
            raise InputError(
                f"{name} has no {what} within {within_m / 1000:.0f} km of {airport.code}. Check "
                "that it covers this airport, and that latitude and longitude are not swapped."
            )
        return near.sort("name", "x_m")

    if waypoints is not None:
        within_m = _BEYOND_RADIUS * radius_m
        waypoints = placed(waypoints, read_waypoints(waypoints, options), within_m, "waypoint")
    if runways is not None:
        runways = placed(runways, read_runways(runways, options), _AIRFIELD_M, "runway")
    return Chart(waypoints, runways)
