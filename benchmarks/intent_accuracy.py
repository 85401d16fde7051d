"""Print the tables of `evaluate` that docs/intent.md shows. TMAFLOW_DATA adds the real sets."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

import tmaflow
from tmaflow.evaluation.intent import evaluate_intent
from tmaflow.simulation import AIRPORT, simulate


def backwards(arrivals: pl.DataFrame) -> pl.DataFrame:
    """Mirror each day in time about its noon. Flight ids begin with their day."""
    noon = (pl.col("flight_id").str.slice(0, 10) + " 12:00").str.to_datetime(time_zone="UTC")
    mirrored = arrivals.rename({"origin": "destination", "destination": "origin"})
    return mirrored.with_columns(
        -pl.col("vertical_rate"),
        (pl.col("track") - 180) % 360,
        timestamp=noon + (noon - pl.col("timestamp")),
    )


def traffic() -> Iterator[tuple[str, pl.DataFrame, str, str]]:
    departures = simulate(flights=9000, days=34, seed=1, departure_share=1, overflight_share=0)
    yield "Simulated", departures.reports, AIRPORT.code, "60km"
    if folder := os.environ.get("TMAFLOW_DATA"):
        tracks = Path(folder) / "tracks"
        yield "Barcelona", pl.read_parquet(tracks / "barcelona.parquet"), "LEBL", "42km"
        hong_kong = pl.read_parquet(tracks / "hong_kong.parquet")
        yield "Hong Kong", hong_kong, "VHHH", "120km"
        yield "Hong Kong reversed", backwards(hong_kong), "VHHH", "120km"


def methods(tables: dict[str, pl.DataFrame]) -> dict[str, str]:
    rows = tables["intent_methods"].rows()
    return {method: f"{overall:.1%} ({turning:.1%})" for method, overall, _, turning in rows}


def figures(tables: dict[str, pl.DataFrame]) -> dict[str, str]:
    summary = dict(tables["intent_summary"].rows())
    cells = {
        name.capitalize(): f"{value:.3f}" if "calibration" in name else f"{value:.1%}"
        for name, value in summary.items()
        if not name.startswith("flights")
    }
    for row in tables["intent_position"].rows(named=True):
        error = f"{row['mean_km']:.2f} ({row['dead_reckoning_mean_km']:.2f})"
        cells[f"Mean km off {row['seconds']} s ahead (dead reckoning)"] = error
    for name, column, style in (
        ("Within the 90% radius", "within_radius", ".0%"),
        ("Mean ft off in altitude", "altitude_mean_ft", ".0f"),
    ):
        values = tables["intent_position"][column]
        cells[f"{name} at 60, 120, 180 s"] = ", ".join(format(value, style) for value in values)
    return cells


def main() -> None:
    results = {
        name: evaluate_intent(tmaflow.mine(reports, airport=airport, radius=radius).movements)
        for name, reports, airport, radius in traffic()
    }
    for cells_of in methods, figures:
        columns = [cells_of(tables) for tables in results.values()]
        print("| |", " | ".join(results), "|\n|" + "---|" * (len(results) + 1))
        for row in columns[0]:
            print("|", row, "|", " | ".join(column[row] for column in columns), "|")
        print()


if __name__ == "__main__":
    main()
