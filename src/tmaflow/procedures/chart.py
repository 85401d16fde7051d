"""A chart of SIDs and STARs, from a table of waypoints or from GeoJSON lines."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import shapely

from tmaflow.airport import Airport, geojson
from tmaflow.airport.runways import Runway
from tmaflow.errors import InputError
from tmaflow.runways.airfields import runways_of
from tmaflow.sources.inputs import tell_tally
from tmaflow.sources.kinds import naming
from tmaflow.sources.landmarks import named_points
from tmaflow.sources.options import ReadOptions
from tmaflow.sources.side_tables import side_table
from tmaflow.sources.streams import opened
from tmaflow.sources.tables.cells import texts
from tmaflow.sources.tables.columns import find_layout

_KEYS = {
    "procedure": "procedurename procedureidentifier",
    "transition": "transitionname transitionidentifier",
    "movement": "proceduretype",
    "runway": "rwy runways",
    "airport": "airportident airporticao icao",
}
_NAMES = _KEYS | {"waypoint": "fix ident name", "latitude": "lat", "longitude": "lon lng long"}
_MOVEMENTS = {
    **dict.fromkeys(["arrival", "arrivals", "arr", "a", "star"], "arrival"),
    **dict.fromkeys(["departure", "departures", "dep", "d", "sid"], "departure"),
}
_GEOJSON = re.compile(rb'"(?:coordinates|features)"\s*:\s*\[')
_MOST_LINES = 2000  # every flight is set against each line of its runway


class _Line(NamedTuple):
    procedure: str
    transition: str | None
    movement: str | None
    runway: str | None
    points: list[tuple[str | None, float, float]]  # each waypoint's name, x and y

    def leads_to(self, other: "_Line") -> bool:
        """Whether `other` is the next part of this procedure, as a transition is of a SID."""
        pairs = zip(self[:-1], other[:-1], strict=True)
        agree = all(None in pair or pair[0] == pair[1] for pair in pairs)
        meet = self.points[-1][1:] == other.points[0][1:]
        return agree and meet and other.points[-1] not in self.points


def read_procedures(
    source: Any,
    airport: Airport,
    radius_m: float,
    options: ReadOptions,
    runways: Sequence[Runway] | None = None,
) -> pl.DataFrame:
    """Return the lines of a chart that come within `radius_m` of an `airport`.

    A line is a whole procedure, for one runway and transition. The table has a row for each of its
    waypoints in the order flown: `line`, `procedure`, `transition`, `movement`, `runway` (null for
    any), `waypoint`, `latitude`, `longitude`, `x_m` and `y_m`.

    Args:
        source: A file, a frame or a GeoJSON dictionary.
        airport: Whose procedures are wanted.
        radius_m: Of the study.
        options: How files are read.
        runways: The airport's, if not the built-in ones.
    """
    is_file = isinstance(source, str | os.PathLike)
    name = source if is_file else "The chart"
    with naming(name):
        is_geojson = _is_geojson(Path(source)) if is_file else isinstance(source, dict)
    rows = _from_geojson(source, airport) if is_geojson else _from_table(source, airport, options)
    with naming(name):
        _check_waypoints(rows)
        pieces = _pieces(rows, airport)
        lines = _around(_joined(pieces), airport, radius_m, runways or runways_of(airport))
    table = pl.DataFrame(
        [(k, *line[:-1], *point) for k, line in enumerate(lines) for point in line.points],
        {"line": pl.Int64}
        | dict.fromkeys([*_Line._fields[:-1], "waypoint"], pl.String)
        | dict.fromkeys(["x_m", "y_m"], pl.Float64),
        orient="row",
    )
    latitude, longitude = airport.to_degrees(*table.select("x_m", "y_m").to_numpy().T)
    return table.with_columns(latitude=latitude, longitude=longitude)


def serves(charted: str | None, runway: str | None) -> bool:
    """Whether a procedure for the `charted` runway may be flown from a `runway`.

    One without its letter stands for each parallel, and None for any.
    """
    return not charted or not runway or charted.startswith(runway) or runway.startswith(charted)


def _is_geojson(path: Path) -> bool:
    with opened(path) as stream:
        return bool(_GEOJSON.search(stream.head))


def _from_table(source: Any, airport: Airport, options: ReadOptions) -> pl.DataFrame:
    with side_table(source, _NAMES, [["procedure"], ["latitude"], ["longitude"]], options) as table:
        points = named_points(table, "procedure", "")
        blank = pl.repeat(None, len(points), dtype=pl.String, eager=True)
        words = {
            name: texts(table.cells.get(name, blank), name, table.protected)
            for name in [*_KEYS, "waypoint"]
        }
    x_m, y_m = airport.to_plane(*points.select("latitude", "longitude").to_numpy().T)
    rows = pl.DataFrame(words | {"x_m": x_m, "y_m": y_m}, nan_to_null=True)
    return rows.filter(pl.any_horizontal(pl.all().is_not_null())).with_columns(part=0)


def _from_geojson(source: Any, airport: Airport) -> pl.DataFrame:
    """Points are waypoints in the order flown, or beside lines only their labels."""
    features = geojson.read_described(source, airport)
    lines = [(known, shape) for known, shape in features if shapely.get_dimensions(shape) == 1]
    parts = [
        (known, part) for known, shape in lines or features for part in shapely.get_parts(shape)
    ]
    rows = []
    for number, (known, part) in enumerate(parts):
        names = _KEYS | {"procedure": f"{_KEYS['procedure']} name"} if lines else _NAMES
        columns = find_layout(list(known), names, ReadOptions()).columns
        cells = {column: known[header] for column, header in columns.items()}
        said = {column: str(cell) for column, cell in cells.items() if cell is not None}
        said_of_part = said | {"part": number if lines else 0}
        corners = shapely.get_coordinates(part)
        rows += [said_of_part | {"x_m": x, "y_m": y} for x, y in corners]
    words = dict.fromkeys([*_KEYS, "waypoint"], pl.String)
    table = pl.DataFrame(rows, words | {"x_m": pl.Float64, "y_m": pl.Float64, "part": pl.Int64})
    return table.with_columns(texts(table[name], name, False).alias(name) for name in words)


def _check_waypoints(rows: pl.DataFrame) -> None:
    if nameless := rows["procedure"].null_count():
        raise InputError(
            f"{nameless:,} of its {len(rows):,} waypoints have no `procedure`. "
            "Give every row or line the name of its SID or STAR."
        )
    numbered = rows.with_columns(number=pl.int_range(1, pl.len() + 1).over(list(_KEYS)))
    lost = numbered.filter(~(pl.col("x_m") + pl.col("y_m")).is_finite().fill_null(False))
    for procedure, waypoint, number in lost.select("procedure", "waypoint", "number").rows():
        raise InputError(
            f"waypoint {waypoint or number} of {procedure} has no position. Give its latitude and "
            "longitude in decimal degrees, or leave out a leg that is flown on a heading."
        )


def _pieces(rows: pl.DataFrame, airport: Airport) -> list[_Line]:
    """Return the `airport`'s waypoints under each procedure, transition and runway."""
    here = rows.filter(pl.col("airport").is_in([airport.code, airport.iata]).fill_null(True))
    if here.is_empty():
        raise InputError(
            f"it is a chart of {rows['airport'].first()!s}, not of {airport.code}. "
            "Give this airport's, or choose that one with --airport."
        )
    pieces = []
    for key, points in here.group_by(*_Line._fields[:-1], "part", maintain_order=True):
        procedure, transition, movement, runways, _ = key
        if movement and movement.lower() not in _MOVEMENTS:
            raise InputError(
                f"the movement of {procedure} is {movement!r}. Write arrival or departure."
            )
        known = procedure, transition, movement and _MOVEMENTS[movement.lower()]
        flown = points.select("waypoint", "x_m", "y_m").rows()
        pieces += [_Line(*known, runway, flown) for runway in _runways(runways, procedure)]
    return pieces


def _runways(text: str | None, procedure: str) -> Sequence[str | None]:
    """Read `1`, `RW28L`, `28L/R`, `10L, 10R`, or ARINC 424's `28B` and `ALL`."""
    if text is None or text.upper() == "ALL":
        return [None]
    found = re.findall(r"(?<!\d)(\d\d?)(?!\d)\s*((?:/?[LCR](?!W))*)", text.upper())
    if not found:
        raise InputError(f"the runway of {procedure} is {text!r}. Write it as 28L, or 28 for both.")
    return [f"{n:0>2}{side}" for n, sides in found for side in sides.replace("/", "") or [""]]


def _joined(pieces: list[_Line]) -> list[_Line]:
    """Join runway, common and en-route parts that are listed apart, as in a navigation database."""

    def onward(line: _Line, parts: list[_Line]) -> Iterator[_Line]:
        following = [part for part in parts if line.leads_to(part)]
        if not following:
            yield line
        for part in following:
            known = (a or b for a, b in zip(line[1:-1], part[1:-1], strict=True))
            longer = _Line._make([line.procedure, *known, line.points + part.points[1:]])
            yield from onward(longer, parts)

    by_name: dict[str, list[_Line]] = {}
    for piece in pieces:
        by_name.setdefault(piece.procedure, []).append(piece)
    lines = []
    for parts in by_name.values():
        heads = [part for part in parts if not any(other.leads_to(part) for other in parts)]
        for line in (line for head in heads or parts for line in onward(head, parts)):
            lines.append(line)
            if len(lines) > _MOST_LINES:
                raise InputError(f"it has over {_MOST_LINES:,} lines. Cut it down to one airport.")
    return lines


def _around(
    lines: list[_Line], airport: Airport, radius_m: float, runways: Sequence[Runway]
) -> list[_Line]:
    """Return the `lines` that can be flown inside the radius, each with its movement."""
    near = [line for line in lines if _nearest_m(line) < radius_m]
    if not near:
        raise InputError(
            f"it has no procedure within {radius_m / 1000:.0f} km of {airport.code}. "
            "Check that it is this airport's, and that latitude and longitude are not swapped."
        )
    names = [runway.name for runway in runways]
    lacking = {
        line.runway for line in near if names and not any(serves(line.runway, n) for n in names)
    }
    if lacking and lacking == {line.runway for line in near} - {None}:
        raise InputError(
            f"it is for runway {', '.join(sorted(map(str, lacking)))}, and {airport.code} has "
            f"{', '.join(names)}. Check that it is this airport's, or give --runways."
        )
    kept = [line for line in near if line.runway not in lacking]
    why = "lines of the chart left out that are outside the radius, or for another runway"
    tell_tally(Counter({why: len(lines) - len(kept)}))
    return [line._replace(movement=line.movement or _movement(line)) for line in kept]


def _nearest_m(line: _Line) -> float:
    xy = [point[1:] for point in line.points]
    return float(shapely.LineString([*xy, xy[-1]]).distance(shapely.Point(0, 0)))


def _movement(line: _Line) -> str:
    first_m, last_m = (np.hypot(*line.points[end][1:]) for end in (0, -1))
    return "arrival" if last_m < first_m else "departure"
