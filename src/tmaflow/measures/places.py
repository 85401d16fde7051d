"""The few places in which most of something happens."""

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.support.arrays import Floats, Ints

FEWEST_FLIGHTS = 20  # a figure of fewer is left out

_SQUARES = 3  # across a place's radius: points are counted by the square, so that many cost little


def with_place(points: pl.DataFrame, by: list[str], weight: str, radius_m: float) -> pl.DataFrame:
    """Number the `place` of each point, given as `x_m` and `y_m`, within its group.

    The first is the circle that holds most `weight`, the second holds most of the rest, and so on.
    Groups of too few points for any figure are dropped.
    """
    side_m = radius_m / _SQUARES
    points = points.filter(pl.len().over(by) >= FEWEST_FLIGHTS).with_columns(
        east=(pl.col("x_m") / side_m).round(), north=(pl.col("y_m") / side_m).round()
    )
    keys = [*by, "east", "north"]
    squares = points.group_by(keys).agg(pl.col(weight).sum()).sort(keys)
    groups = squares.select(pl.struct(by).rle_id()).to_series().to_numpy()
    weighed = squares.select("east", "north", weight).to_numpy()
    places = [_circles(group) for group in np.split(weighed, np.flatnonzero(np.diff(groups)) + 1)]
    squares = squares.select(*keys, place=pl.Series(np.concatenate(places)))
    return points.join(squares, keys, maintain_order="left")


def _circles(squares: Floats) -> Ints:
    east, north = (squares[:, k, None] - squares[:, k] for k in (0, 1))
    near = east**2 + north**2 <= _SQUARES**2
    place, weights = np.full(len(squares), -1), squares[:, 2]
    while (left := place < 0).any():
        enclosed = np.where(left, near @ (weights * left), -1)
        place[left & near[enclosed.argmax()]] = place.max() + 1
    return place


def in_degrees(table: pl.DataFrame, airport: Airport) -> pl.DataFrame:
    """Add the `latitude` and `longitude` of each row's `x_m` and `y_m`."""
    latitude, longitude = airport.to_degrees(table["x_m"].to_numpy(), table["y_m"].to_numpy())
    return table.with_columns(latitude=latitude.round(5), longitude=longitude.round(5))
