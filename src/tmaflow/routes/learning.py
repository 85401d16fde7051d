"""The route tree of an airport's movements, named after its waypoints and towns."""

import numpy as np
import polars as pl

from tmaflow.flights.movements import Movements
from tmaflow.routes.names import Place
from tmaflow.routes.tree import RouteTree
from tmaflow.units import NM

_WAYPOINT_REACH_M = 1 * NM
_SPEAKABLE = r"^\D{2,20}$"  # the districts of some cities have numbers, which read as runways


def learn_routes(movements: Movements, waypoints: pl.DataFrame | None = None) -> RouteTree:
    """Return the route tree of some `movements`. `waypoints` has `name`, `x_m` and `y_m`."""
    tree = RouteTree()
    if len(movements):
        tree.names.places = _places(movements, waypoints)
        runways = movements.table["direction"].to_list()
        tree.fit(movements.without_holds(), movements.arriving.astype(int), runways)
    return tree


def learn_more(tree: RouteTree, movements: Movements) -> None:
    """Let a `tree` learn from later `movements`."""
    tree.names.places = tree.names.places or _places(movements, None)
    runways = movements.table["direction"].to_list()
    tree.learn(movements.without_holds(), movements.arriving.astype(int), runways)


def _places(movements: Movements, waypoints: pl.DataFrame | None) -> list[Place]:
    """Return the waypoints, the outermost first, and then the towns, the largest first."""
    from tmaflow.airport.basemap import towns_around  # Shapely is slow to import

    towns = towns_around(movements.airport, movements.radius_m)
    speakable = towns.filter(pl.col("name").str.contains(_SPEAKABLE))
    fixes = [] if waypoints is None else waypoints["name", "x_m", "y_m"].rows()
    fixes.sort(key=lambda fix: -np.hypot(*fix[1:]))
    places = [Place(name, x_m, y_m, _WAYPOINT_REACH_M) for name, x_m, y_m in fixes]
    return places + [Place(*town) for town in speakable["name", "x_m", "y_m"].rows()]
