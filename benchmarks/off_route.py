"""Print how many real flights `watch` announces as off route. TMAFLOW_DATA names the recordings."""

import json
import os
import threading
from pathlib import Path

import numpy as np
import polars as pl

import tmaflow
from tmaflow.live.replay import Replay
from tmaflow.live.watcher import Watcher
from tmaflow.units import NM

SETS = {
    "hong_kong": ("VHHH", "120km"),
    "san_francisco": ("KSFO", "40nm"),
    "barcelona": ("LEBL", "40nm"),
}
MOST_REPLAYED = 1100  # flights


def announced(model: tmaflow.Model, reports: pl.DataFrame) -> float:
    """Return the share of the flights in some reports that raise an off-route event."""
    flights = set()

    def note(lines: bytes) -> None:
        events = (line for line in lines.splitlines() if line.startswith(b'{"event": "off_route"'))
        flights.update(json.loads(event)["flight_id"] for event in events)

    feed = Replay("", [reports], 0)
    Watcher(model, model.predictor, feed, note).run(threading.Event())
    feed.close()
    return len(flights) / reports["flight_id"].n_unique()


def moved(reports: pl.DataFrame, model: tmaflow.Model) -> pl.DataFrame:
    """Move each flight 5 NM to one side, over the fourth tenth of its track, and keep it there."""
    flights = []
    for k, flight in enumerate(reports.sort("timestamp").partition_by("flight_id")):
        x, y = model.airport.to_plane(flight["latitude"].to_numpy(), flight["longitude"].to_numpy())
        inside = np.flatnonzero(np.hypot(x, y) < model.radius_m)
        flown = np.append(0, np.hypot(np.diff(x), np.diff(y)).cumsum())
        share = (flown - flown[inside[0]]) / (flown[inside[-1]] - flown[inside[0]])
        east, north = (np.diff(np.interp([0.4, 0.6], share, axis))[0] for axis in (x, y))
        aside = (-1) ** k * 5 * NM * np.clip(10 * share - 3, 0, 1) / np.hypot(east, north)
        latitude, longitude = model.airport.to_degrees(x + aside * north, y - aside * east)
        flights.append(flight.with_columns(latitude=latitude, longitude=longitude))
    return pl.concat(flights).drop("track", "groundspeed", strict=False)


def main() -> None:
    print("| Traffic | The model's own | Not seen before | Moved 5 NM |\n|---|---|---|---|")
    for name, (airport, radius) in SETS.items():
        path = Path(os.environ["TMAFLOW_DATA"], "tracks", f"{name}.parquet")
        study = tmaflow.mine(path, airport, radius=radius)
        reports, ids = tmaflow.read(path), study.movements.table["flight_id"]
        own = reports.filter(pl.col("flight_id").is_in(ids.tail(MOST_REPLAYED).implode()))
        is_held_out = pl.col("flight_id").is_in(ids.gather_every(4).implode())
        rest = tmaflow.mine(reports.filter(~is_held_out), airport, radius=radius).model
        shares = (
            announced(study.model, own),
            announced(rest, own.filter(is_held_out)),
            announced(study.model, moved(own, study.model)),
        )
        print(f"| {name} | " + " | ".join(f"{share:.1%}" for share in shares) + " |", flush=True)


if __name__ == "__main__":
    main()
