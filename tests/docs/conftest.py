"""The files that the manual's examples name: simulated traffic, moved to San Francisco."""

import json
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import tmaflow
from tmaflow.airport import find_airport
from tmaflow.simulation import AIRPORT, datagrams, simulate
from tmaflow.simulation.capture import PCAP_HEADER, packets
from tmaflow.units import FT

PALO_ALTO = [-122.14, 37.44]
_TURN_DEG = 54  # from the simulator's runway 25 to San Francisco's 28


def traffic(flights, day, hour, seed):
    """Return two hours on runway 28, from this hour UTC of a day in October 2021."""
    reports = simulate(flights, seed=seed, hours=2, runway="25", interval_s=8).reports
    x, y = AIRPORT.to_plane(reports["latitude"].to_numpy(), reports["longitude"].to_numpy())
    place = (x + 1j * y) * np.exp(-1j * np.radians(_TURN_DEG))
    latitude, longitude = find_airport("KSFO").to_degrees(place.real, place.imag)
    later = datetime(2021, 10, day, hour, tzinfo=UTC) - reports["timestamp"][0]
    return reports.with_columns(
        pl.col("timestamp") + later,
        pl.col("altitude") - round(AIRPORT.elevation_m / FT),
        (pl.col("track") + _TURN_DEG) % 360,
        latitude=latitude,
        longitude=longitude,
    )


def write_museum(reports, archive):
    """File the reports as the museum does: a record and a track for each flight, by local time."""
    archive.mkdir()
    clock = pl.col("timestamp").dt.convert_time_zone("America/Los_Angeles")
    reports = reports.with_columns(clock.dt.replace_time_zone(None).dt.epoch("s"))
    for number, (_, own) in enumerate(reports.group_by("flight_id", maintain_order=True)):
        first = own.row(0, named=True)
        record = {
            "sfomuseum:flight_id": f"20211026-A-{first['callsign'][:3]}-{first['callsign'][3:]}",
            "flysfo:journey": f"{first['origin'] or 'SFO'}-{first['destination'] or 'SFO'}",
        }
        track = {
            "properties": {
                "swim:timestamps": own["timestamp"].to_list(),
                "swim:elevations": (own["altitude"] * FT).to_list(),
            },
            "geometry": {"coordinates": own.select("longitude", "latitude").rows()},
        }
        kind = "approach" if first["origin"] else "takeoff"
        (archive / f"{number}.geojson").write_text(json.dumps({"properties": record}))
        (archive / f"{number}-alt-swim-{kind}.geojson").write_text(json.dumps(track))


@pytest.fixture(scope="session")
def desk(tmp_path_factory):
    """A folder with every input of the examples, and a study of Monday evening."""
    folder = tmp_path_factory.mktemp("desk")
    monday, tuesday = traffic(36, 26, 4, seed=1), traffic(12, 27, 4, seed=2)
    for name, reports in {"monday": monday, "tuesday": tuesday}.items():
        (folder / f"{name}.pcap").write_bytes(PCAP_HEADER + packets(reports).tobytes())
    write_museum(
        pl.concat([monday, traffic(20, 29, 17, seed=3)]), folder / "sfomuseum-data-flights-2021-10"
    )
    for name in "archive", "recordings":
        (folder / name).mkdir()
    tuesday.write_csv(folder / "archive" / "tuesday.csv")
    (folder / "recordings" / "tuesday.ast").write_bytes(b"".join(datagrams(tuesday)))
    tuesday.write_csv(folder / "tracks.csv")
    tuesday.select(
        "callsign",
        time=pl.col("timestamp").dt.convert_time_zone("Europe/Zurich").dt.strftime("%F %T"),
        Breite="latitude",
        Länge="longitude",
        Höhe=pl.col("altitude") * FT,
    ).write_csv(folder / "export.csv")
    bay = {"type": "LineString", "coordinates": [PALO_ALTO, [-122.0, 37.7]]}
    feature = {"type": "Feature", "properties": {"name": "Across the bay"}, "geometry": bay}
    (folder / "places.geojson").write_text(json.dumps(feature))
    charted = monday.filter(
        pl.col("flight_id")
        == pl.col("flight_id").filter(pl.col("destination").is_not_null()).first()
    )
    charted.gather_every(8).select("latitude", "longitude", procedure=pl.lit("BAY1")).write_csv(
        folder / "chart.csv"
    )
    given = {"places": folder / "places.geojson", "procedures": folder / "chart.csv"}
    tmaflow.mine(folder / "monday.pcap", **given).save(folder / "study")
    return folder
