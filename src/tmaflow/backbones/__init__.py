"""What a noise model is given: tracks with their sub-tracks, operations, and profiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from tmaflow.airport import Airport, geojson
from tmaflow.airport.runways import AIRFIELD_M, Runway
from tmaflow.backbones.operations import count_operations, periods_of_hours
from tmaflow.backbones.spread import spread_of
from tmaflow.flights.features import features, with_holes
from tmaflow.flights.movements import Movements, before_holes
from tmaflow.support.arrays import Floats
from tmaflow.support.geometry import along_m
from tmaflow.support.sampling import evenly
from tmaflow.support.tables import write_table
from tmaflow.support.writing import replacing_files
from tmaflow.tracks import X, Y, Z
from tmaflow.units import FT, KT, NM

_MOST_FLIGHTS = 1500  # that shape one track
_FEWEST_FLIGHTS = 10  # for a type's profile, or to do without the flights that were seen in part
_SEEN_AS_FAR_M = 3000.0  # a whole flight's ends are within this of where the best-seen ones' are
_LINED_UP = np.cos(np.radians(10))
_HOOK_M = 200.0  # a line may begin this far from its runway, and a little to one side

_TRACKS = pl.Schema(
    dict.fromkeys(["track", "movement", "runway", "flow"], pl.String())
    | {"subtrack": pl.Int64(), "share": pl.Float64(), "flights": pl.Int64()}
    | dict.fromkeys(["latitude", "longitude"], pl.List(pl.Float64))
)
_PROFILES = pl.Schema(
    {"track": pl.String(), "typecode": pl.String(), "distance_nm": pl.Float64()}
    | dict.fromkeys(["altitude_ft", "height_ft", "groundspeed_kt", "flights"], pl.Int64())
)


@dataclass(frozen=True, eq=False)
class Backbones:
    """A noise model's inputs. Get them from `Study.backbones`.

    Attributes:
        airport: Whose they are.
        tracks: A row for each sub-track, with its `share` and its points in flying order.
        operations: The movements by track, type and period, in all and on the average day.
        profiles: Median height and speed along each backbone, of all types and of each common one.
    """

    airport: Airport
    tracks: pl.DataFrame
    operations: pl.DataFrame
    profiles: pl.DataFrame

    def save(self, folder: str | PathLike[str]) -> None:
        """Write tracks.geojson, tracks.csv, operations.csv and profiles.csv into a `folder`."""
        lines = []
        for row in self.tracks.to_dicts():
            xy_m = self.airport.to_plane(row.pop("latitude"), row.pop("longitude"))
            lines.append(geojson.feature(geojson.line(self.airport, np.column_stack(xy_m)), row))
        point = pl.int_ranges(1, pl.col("latitude").list.len() + 1)
        points = self.tracks.with_columns(point=point).explode("latitude", "longitude", "point")
        with replacing_files(Path(folder)) as drafts:
            geojson.write(lines, drafts / "tracks.geojson")
            write_table(points, drafts / "tracks.csv")
            write_table(self.operations, drafts / "operations.csv")
            write_table(self.profiles, drafts / "profiles.csv")


def find_backbones(
    movements: Movements,
    flights: pl.DataFrame,
    periods: str | Sequence[int],
    zone: str,
    hours_recorded: Sequence[int],
) -> Backbones:
    """Shape tracks from `movements`, which may be a sample, and count all the `flights` on them."""
    hours, airport = periods_of_hours(periods), movements.airport
    rows, profiles = [], [_PROFILES.to_frame()]
    grouped = movements.table.with_row_index().drop_nulls("flow").sort("flow", "runway", "index")
    for keys, group in grouped.group_by("movement", "runway", "flow", maintain_order=True):
        (movement, runway, flow), landing = keys, keys[0] == "arrival"
        name = flow if not runway or runway in flow.split() else f"{flow} on {runway}"
        name += " on no known runway" * (not runway)
        chosen = group["index"].to_numpy().astype(int)[evenly(len(group), _MOST_FLIGHTS)]
        shaping, types = _whole_flights(movements.take(chosen))
        lines, shares, abeam = spread_of(shaping)

        # From here on, everything runs outwards from the runway.
        way = -1 if landing else 1
        lines, abeam, middle = lines[:, ::way], abeam[:, ::way], len(lines) // 2
        end = _nearest(movements.runways, runway, lines[middle, 0])
        joined = [_from_runway(line, end, landing) for line in lines]
        for k, line in enumerate(joined):
            degrees = (axis.round(6).tolist() for axis in airport.to_degrees(*line[::way].T))
            rows.append((name, movement, runway, flow, k - middle, shares[k], len(types), *degrees))
        if end is None or np.hypot(*(joined[middle][0] - (end.x_m, end.y_m))) > AIRFIELD_M:
            continue  # a profile is by the distance from the runway
        distance_m = along_m(joined[middle])[-abeam.shape[1] :]
        abeam = abeam[:, -len(distance_m) :]
        profiles += _profiles(name, abeam, types, distance_m, end.elevation_m)
    tracks = pl.DataFrame(rows, _TRACKS, orient="row")
    operations = count_operations(flights, tracks.filter(subtrack=0), hours, zone, hours_recorded)
    return Backbones(airport, tracks, operations, pl.concat(profiles))


def _whole_flights(movements: Movements) -> tuple[Floats, pl.Series]:
    """Return the features and types of those seen best. Height and speed are NaN where unknown."""
    tracks = movements.without_holds()
    state = tracks.state.copy()
    state[before_holes(tracks), Z:] = np.nan
    if not movements.has_altitudes:
        state[:, Z] = np.nan
    flights = features(tracks._replace(state=state))
    near_m, far_m = np.sort(np.hypot(flights[:, [0, -1], X], flights[:, [0, -1], Y]), axis=1).T
    whole = near_m < np.quantile(near_m, 0.25) + _SEEN_AS_FAR_M
    whole &= far_m > np.quantile(far_m, 0.75) - _SEEN_AS_FAR_M
    whole &= ~with_holes(movements.tracks)
    whole |= whole.sum() < min(_FEWEST_FLIGHTS, len(whole) / 2)
    return flights[whole], movements.table["typecode"].filter(whole)


def _nearest(runways: Sequence[Runway], name: str | None, place_m: Floats) -> Runway | None:
    """Return the runway of this `name` or, if that has no letter, the parallel nearest a place."""
    ends = (end for end in runways if name in (end.name, end.direction))
    return min(ends, key=lambda end: abs(end.right_m(*place_m)), default=None)


def _from_runway(line: Floats, end: Runway | None, landing: bool) -> Floats:
    """Begin an outward `line` at the threshold of a runway's `end`, or at its start of roll."""
    if end is None:
        return line
    threshold = np.array([end.x_m, end.y_m])
    ahead = (np.array([end.far_x_m, end.far_y_m]) - threshold) / end.length_m
    start = threshold if landing else threshold - end.displaced_m * ahead
    outwards_m = (line - start) @ ahead * (-1 if landing else 1)
    range_m = np.hypot(*(line - start).T)
    if range_m[0] > AIRFIELD_M and outwards_m[0] < _LINED_UP * range_m[0]:
        return line  # it ends far off, and how it reached the runway is unknown
    # Points that are still on the runway's side of the start would make a hook.
    on_runway = (outwards_m < _HOOK_M) & (range_m < end.length_m)
    return np.vstack([start, line[np.argmin(on_runway) :]])


def _profiles(
    track: str, abeam: Floats, types: pl.Series, distance_m: Floats, ground_m: float
) -> Iterator[pl.DataFrame]:
    """Yield the medians, at each `distance_m`, of all the flights and of each common type."""
    flight = np.arange(len(abeam)).repeat(len(distance_m))
    altitude_m, speed_ms = abeam.reshape(-1, 2).T
    columns = {
        "typecode": types[flight],
        "distance_nm": np.tile((distance_m / NM).round(2), len(abeam)),
        "altitude_ft": altitude_m / FT,
        "height_ft": (altitude_m - ground_m) / FT,
        "groundspeed_kt": speed_ms / KT,
    }
    points = pl.DataFrame(columns, nan_to_null=True).drop_nulls("groundspeed_kt")
    medians = pl.exclude("typecode", "distance_nm").median().round()
    for own, fewest in (
        (points.with_columns(typecode=None), 1),
        (points.drop_nulls("typecode"), _FEWEST_FLIGHTS),
    ):
        table = own.group_by("typecode", "distance_nm").agg(medians, flights=pl.len())
        table = table.filter(pl.col("flights") >= fewest).with_columns(track=pl.lit(track))
        yield table.select(*_PROFILES).cast(_PROFILES).sort("typecode", "distance_nm")
