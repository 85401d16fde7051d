"""Where traffic is held level, and what it passes over or under there."""

import polars as pl

from tmaflow.airport import Airport
from tmaflow.measures.crossings import PLACE_M
from tmaflow.measures.places import FEWEST_FLIGHTS, in_degrees, with_place
from tmaflow.units import NM

_PLACE_M = 2 * PLACE_M  # a level stretch is some miles long itself
_LEVELS_APART_FT = 1000
_MOST_PLACES = 20  # for each movement


def level_places(segments: pl.DataFrame, crossings: pl.DataFrame, airport: Airport) -> pl.DataFrame:
    """Return the places and heights at which each family spends most level time, the most first."""
    duration_s, by = pl.col("duration_s"), ["movement", "family", "level"]
    segments = segments.with_columns(
        level=(pl.col("altitude_ft") / _LEVELS_APART_FT).round(),
        movement_s=duration_s.sum().over("movement"),
    )
    places = (
        with_place(segments.drop_nulls("family"), by, "duration_s", _PLACE_M)
        .group_by(*by, "place")
        .agg(
            (pl.col("x_m", "y_m") * duration_s).sum() / duration_s.sum(),
            # A flight level is some way from its altitude, by the day's pressure.
            altitude_ft=pl.col("level").first() * _LEVELS_APART_FT,
            flights=pl.col("flight_id").n_unique(),
            level_total_s=duration_s.sum(),
            share=duration_s.sum() / pl.col("movement_s").first(),
        )
        .filter(pl.col("flights") >= FEWEST_FLIGHTS)
        .sort(-pl.col("level_total_s"), *by, "place")
        .filter(pl.int_range(pl.len()).over("movement") < _MOST_PLACES)
        .with_row_index()
    )
    places = places.join(_beside(places, crossings), "index", "left", maintain_order="left")
    return in_degrees(places, airport).select(
        *("movement", "family", "latitude", "longitude", "altitude_ft"),
        (_length_m(pl.col("x_m"), pl.col("y_m")) / NM).alias("distance_nm"),
        *("flights", "level_total_s", "share", "crosses", "passes", "gap_ft_median"),
    )


def _beside(places: pl.DataFrame, crossings: pl.DataFrame) -> pl.DataFrame:
    """Return, for each place, the busiest crossing that its family makes there at that height."""
    sides = pl.concat(
        crossings.with_row_index("rank").select(
            *("rank", "gap_ft_median"),
            pl.col("x_m", "y_m").name.prefix("crossing_"),
            family=side,
            crosses=other,
            passes=pl.lit(passes),
            crossing_ft=f"{side}_ft_median",
        )
        for side, other, passes in (("upper", "lower", "over"), ("lower", "upper", "under"))
    )
    apart = (pl.col(axis) - pl.col(f"crossing_{axis}") for axis in ("x_m", "y_m"))
    level = (pl.col("altitude_ft") - pl.col("crossing_ft")).abs() <= _LEVELS_APART_FT / 2
    near = places.join(sides, "family").filter(level, _length_m(*apart) <= _PLACE_M)
    busiest = near.sort("rank").unique("index", keep="first")
    return busiest.select("index", "crosses", "passes", "gap_ft_median")


def _length_m(east_m: pl.Expr, north_m: pl.Expr) -> pl.Expr:
    return (east_m**2 + north_m**2).sqrt()
