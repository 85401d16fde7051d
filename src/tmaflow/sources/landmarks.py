"""The user's waypoints and runways, in the columns of OurAirports or in plainer ones."""

from typing import Any

import polars as pl

from tmaflow.errors import InputError
from tmaflow.sources.options import ReadOptions
from tmaflow.sources.side_tables import SideTable, side_table
from tmaflow.sources.tables.cells import HEMISPHERES, account_for, flags, numbers, texts
from tmaflow.units import FT

_WAYPOINT_NAMES = {
    "ident": "name waypoint fix designator",
    "latitude": "lat",
    "longitude": "lon lng long",
}
_RUNWAY_NAMES = {
    "le_ident": "",
    "latitude": "lelatitude lelat",
    "longitude": "lelongitude lelon",
    "he_ident": "",
    "he_latitude": "helat",
    "he_longitude": "helon",
}
_RUNWAY_EXTRAS = {"closed": "", "airport_ident": ""} | {
    f"{end}_{name}": "" for end in ("le", "he") for name in ("elevation", "displaced_threshold")
}


def read_waypoints(source: Any, options: ReadOptions) -> pl.DataFrame:
    """Return `name`, `latitude` and `longitude`."""
    needed = [[name] for name in _WAYPOINT_NAMES]
    with side_table(source, _WAYPOINT_NAMES, needed, options) as table:
        points = named_points(table, "ident", "")
        whole, filled = points.drop_nulls(), pl.any_horizontal(pl.all().is_not_null())
        lost = len(points.filter(filled)) - len(whole)
        table.tally["waypoints skipped that have no name or no position"] += lost
    return whole


def read_runways(source: Any, options: ReadOptions) -> pl.DataFrame:
    """Return a row for each end of the open runways whose two ends have positions.

    It has `name`, `latitude`, `longitude`, the other end's `far_latitude` and `far_longitude`, and
    where the file says, `airport`, `elevation_m` and `displaced_m`.
    """
    names, needed = _RUNWAY_NAMES | _RUNWAY_EXTRAS, [[name] for name in _RUNWAY_NAMES]
    with side_table(source, names, needed, options) as table:
        low, high = named_points(table, "le_ident", ""), named_points(table, "he_ident", "he_")
        blank = pl.repeat(None, len(low), dtype=pl.String, eager=True)
        cells = {name: table.cells.get(name, blank) for name in _RUNWAY_EXTRAS}
    is_open = ~flags(cells["closed"]).fill_null(False)
    ends = [
        near.with_columns(
            far_latitude=far["latitude"],
            far_longitude=far["longitude"],
            airport=texts(cells["airport_ident"], "ident", table.protected),
            elevation_m=numbers(cells[f"{end}_elevation"], table.decimal_comma, {}) * FT,
            displaced_m=numbers(cells[f"{end}_displaced_threshold"], table.decimal_comma, {}) * FT,
        )
        for end, near, far in (("le", low, high), ("he", high, low))
    ]
    # A spreadsheet turns runway 07 into 7.
    named = pl.col("name").str.replace("^([1-9][LCR]?)$", "0$1")
    whole = pl.concat(end.filter(is_open) for end in ends).drop_nulls(ends[0].columns[:5])
    return whole.with_columns(named)


def named_points(table: SideTable, ident: str, prefix: str) -> pl.DataFrame:
    """Return `name` from the column `ident`, and the degrees in those that begin with `prefix`."""
    points = {"name": texts(table.cells[ident], "ident", table.protected)}
    for axis, most in (("latitude", 90), ("longitude", 180)):
        cells = table.cells[prefix + axis]
        points[axis] = degrees = numbers(cells, table.decimal_comma, HEMISPHERES[axis])
        account_for(cells, degrees, "numbers", "Save decimal degrees.", table.tally)
        if (off_earth := (degrees.abs() > most).fill_null(False)).sum() > degrees.count() / 20:
            raise InputError(
                f"{degrees.filter(off_earth)[0]:g} in column {cells.name!r} is not a {axis}. "
                "Save decimal degrees, and check that the columns are not swapped."
            )
        table.tally["positions skipped that are not on Earth"] += int(off_earth.sum())
        points[axis] = degrees.set(off_earth, None)
    return pl.DataFrame(points)
