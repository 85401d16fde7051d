"""Turn a month of the SFO Museum's flight archive into one table that tmaflow reads.

    git clone --depth 1 https://github.com/sfomuseum-data/sfomuseum-data-flights-2021-10
    python examples/sfo_museum.py sfomuseum-data-flights-2021-10 san_francisco.parquet

The archive is SFO Museum's, from FAA SWIM, under the Community Data License Agreement,
Permissive 1.0. Keep that credit with whatever you publish from it.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import polars as pl

FOOT_M = 0.3048
ZONE = "America/Los_Angeles"


def flights(archive: Path) -> Iterator[pl.DataFrame]:
    """Yield the reports of each approach and each take-off. Many records have neither."""
    seen = set()
    for path in sorted(archive.rglob("*-alt-swim-*.geojson")):
        flight_id, _, kind = path.stem.partition("-alt-swim-")
        if kind not in ("approach", "takeoff"):
            continue
        track = json.loads(path.read_bytes())
        times_s, heights_m = (
            track["properties"][f"swim:{k}"] for k in ("timestamps", "elevations")
        )
        places = track["geometry"]["coordinates"]
        if len(times_s) < 2 or (opening := (times_s[0], *places[0])) in seen:
            continue  # a lone report, or a track that is filed under two flights
        seen.add(opening)

        record = json.loads(path.with_stem(flight_id).read_bytes())["properties"]
        stops = record["flysfo:journey"].split("-")
        origin, destination = stops[-2:] if kind == "approach" else stops[:2]
        reports = {
            "timestamp": times_s,
            "latitude": [place[1] for place in places],
            "longitude": [place[0] for place in places],
            "altitude": heights_m,
        }
        yield pl.DataFrame(reports, dict.fromkeys(reports, pl.Float64)).with_columns(
            flight_id=pl.lit(flight_id),
            callsign=pl.lit("".join(record["sfomuseum:flight_id"].split("-")[2:4])),
            typecode=pl.lit(record.get("icao:aircraft") or None, pl.String),
            origin=pl.lit(origin),
            destination=pl.lit(destination),
        )


def main(archive: Path, output: Path) -> None:
    """Write the table as Parquet, in UTC and feet."""
    if not (found := list(flights(archive))):
        sys.exit(f"{archive} has no tracks. Give a clone of one month of the archive.")
    # The stamps count San Francisco's clock time as if it were UTC. That shows in October 2021:
    # taken as UTC, take-offs come 7 hours before their schedule, and the evening is empty.
    clock = pl.from_epoch(pl.col("timestamp").cast(pl.Int64))
    local = clock.dt.replace_time_zone(ZONE, ambiguous="earliest", non_existent="null")
    table = pl.concat(found, rechunk=True).with_columns(
        local.dt.convert_time_zone("UTC"),
        (pl.col("altitude") / FOOT_M).round(),
    )
    table.write_parquet(output)
    print(f"Wrote {len(table):,} reports of {len(found):,} flights to {output}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
