"""How much the route tree depends on the order of the flights: a table of docs/accuracy.md.

Run as `TMAFLOW_DATA=FOLDER python benchmarks/route_order.py`. Without the folder, only the
simulated rows are measured.
"""

import os
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl
from scipy.spatial import KDTree
from sklearn.metrics import adjusted_rand_score

import tmaflow
from tmaflow.airport import find_airport
from tmaflow.flights.loading import find_movements
from tmaflow.flights.movements import Movements
from tmaflow.routes.table import Routes
from tmaflow.routes.tree import RouteTree
from tmaflow.simulation import simulate
from tmaflow.tracks import Tracks
from tmaflow.units import NM


def traffic() -> Iterator[tuple[str, Movements]]:
    simulated = {
        "Simulated, 9,000 departures": simulate(9000, 34, departure_share=1, overflight_share=0),
        "Simulated, 2,000 mixed flights": simulate(2000, 3),
    }
    for name, simulation in simulated.items():
        yield name, find_movements(simulation.reports, simulation.airport, 40 * NM).movements
    if folder := os.environ.get("TMAFLOW_DATA"):
        real = [
            ("barcelona", "LEBL", 42e3),
            ("hong_kong", "VHHH", 120e3),
            ("paris", "LFPG", 40 * NM),
        ]
        for name, airport, radius_m in real:
            reports = tmaflow.read(Path(folder) / "tracks" / f"{name}.parquet")
            yield name, find_movements(reports, find_airport(airport), radius_m).movements
            if name == "hong_kong":
                backwards = reports.with_columns(
                    timestamp=pl.col("timestamp").max()
                    - (pl.col("timestamp") - pl.col("timestamp").min()),
                    track=(pl.col("track") + 180) % 360,
                    vertical_rate=-pl.col("vertical_rate"),
                    origin="destination",
                    destination="origin",
                )
                yield (
                    f"{name} reversed",
                    find_movements(backwards, find_airport(airport), radius_m).movements,
                )


def share_within(one: Routes, other: Routes, distance_m: float) -> float:
    """Return the share of one tree's centre lines, by flights, that are near the other's."""
    apart_m, _ = KDTree(other.points[:, :2]).query(one.points[:, :2])
    flights = np.repeat(one.flights, np.diff(one.offsets))
    return float(np.average(apart_m < distance_m, weights=flights))


def share_linked(routes: Routes, ids: np.ndarray, tracks: Tracks) -> float:
    """Return the share of flights' changes of route that are from a route to its child."""
    flights = np.repeat(np.arange(tracks.flight_count), tracks.lengths)[ids > 0]
    rows = routes.rows(ids[ids > 0])
    changes = np.flatnonzero((np.diff(rows) != 0) & (np.diff(flights) == 0))
    return float(np.mean(routes.transitions[rows[changes], rows[changes + 1]] > 0))


def main() -> None:
    for name, movements in traffic():
        tracks, arrival = movements.tracks, (movements.table["movement"] == "arrival").to_numpy()
        orders = [np.arange(len(arrival))]
        orders += [np.random.default_rng(seed).permutation(len(arrival)) for seed in range(1, 5)]
        trees = [RouteTree().fit(tracks.take(order), arrival[order]) for order in orders]
        ids = [tree.follow_tracks(tracks, arrival) for tree in trees]
        pairs = list(permutations(range(len(trees)), 2))
        near = [
            np.mean([share_within(trees[a].routes, trees[b].routes, nm * NM) for a, b in pairs])
            for nm in (1, 3)
        ]
        rand = np.mean([adjusted_rand_score(ids[a], ids[b]) for a, b in pairs if a < b])
        counts = [len(tree.routes) for tree in trees]
        print(
            f"| {name} | {len(movements):,} | {counts[0]} | {min(counts)} to {max(counts)} "
            f"| {np.mean(ids[0] > 0):.0%} | {share_linked(trees[0].routes, ids[0], tracks):.0%} "
            f"| {near[0]:.1%} | {near[1]:.1%} | {rand:.2f} |"
        )


if __name__ == "__main__":
    main()
