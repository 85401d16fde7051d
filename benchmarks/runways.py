"""Each flight's runway on San Francisco's real month: how right, and how fast, beside traffic."""

import json
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from inputs import real
from measuring import Figure, call, peer

import tmaflow
from tmaflow.airport import find_airport
from tmaflow.airport.runways import charted_ends
from tmaflow.flights.loading import find_movements
from tmaflow.units import FT, NM

_SAMPLE = 400  # flights for traffic, which takes too long on all


def _scores(who: str, labels: pl.DataFrame, found: pl.DataFrame) -> Iterator[Figure]:
    """A direction without its letter, or no runway at all, is neither right nor wrong."""
    both = labels.join(found.select("flight_id", said="runway"), "flight_id", "left")
    for (movement,), own in both.sort("movement").group_by("movement", maintain_order=True):
        right = (own["said"] == own["runway"]).sum() / len(own)
        wrong = (~own["runway"].str.starts_with(own["said"])).sum() / len(own)
        yield Figure(
            f"{who}, {len(own):,} {movement}s: right", 100 * right, "%", f"{wrong:.2%} wrong"
        )


def runways(scratch: Path) -> Iterator[Figure]:
    """Real flights' runways, beside traffic's landing() and takeoff(method="track_based")."""
    airport, reports = find_airport("KSFO"), tmaflow.read(real("tracks/san_francisco.parquet"))
    labels = pl.read_csv(real("tracks/san_francisco.labels.csv"), infer_schema=False)
    labels = labels.drop_nulls("runway")
    ours = call(lambda: find_movements(reports, airport, 40 * NM))
    found = find_movements(reports, airport, 40 * NM).table
    yield from _scores("tmaflow", labels, found)

    sample = labels.sample(_SAMPLE, seed=0)
    flights = reports.join(sample["flight_id", "movement"], "flight_id")
    flights = flights.unique(["flight_id", "timestamp"], keep="first").sort(
        "flight_id", "timestamp"
    )
    kept = "flight_id", "movement", "callsign", "timestamp", "latitude", "longitude", "altitude"
    flights.select(kept).write_parquet(scratch / "sample.parquet")
    ends = charted_ends().filter(airport=airport.code).to_dicts()
    place = airport.latitude, airport.longitude, airport.elevation_m / FT
    (scratch / "airport.json").write_text(json.dumps({"place": place, "ends": ends}))
    theirs = peer(
        "runways", scratch / "sample.parquet", scratch / "airport.json", scratch / "said.csv"
    )
    yield from _scores("traffic", sample, pl.read_csv(scratch / "said.csv", infer_schema=False))
    yield from _scores("tmaflow on the same", sample, found)
    each_ms = 1000 * theirs.cpu_s / _SAMPLE, 1000 * ours.cpu_s / reports["flight_id"].n_unique()
    detail = "traffic {:.1f} CPU ms a flight; tmaflow {:.3f}, with assembly and repair".format(
        *each_ms
    )
    yield Figure("speed by CPU time", each_ms[0] / each_ms[1], "× traffic", detail, least=100)
    wall = theirs.wall_s / _SAMPLE / (ours.wall_s / reports["flight_id"].n_unique())
    yield Figure("speed by the clock, traffic on one core", wall, "× traffic", ours)
