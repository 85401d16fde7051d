"""Cases that read: CAT062 beside tshark, and each text source beside Polars."""

import json
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl
from inputs import real, simulated
from measuring import TMAFLOW, Figure, MissingError, call, command

import tmaflow
from tmaflow.simulation import sbs_lines
from tmaflow.units import FT, FT_PER_MIN, KT

_ROWS = 1_000_000
_FIELDS = (
    *("070_VALUE", "105_LAT", "105_LON", "136_VALUE", "185_VX", "185_VY", "220_VALUE"),
    *("040_VALUE", "390_CS_VALUE", "390_TAC_VALUE", "390_DEP_VALUE", "390_DST_VALUE"),
)
_FIRST_PORT = slice(76, 78)  # in a pcap of UDP over IPv4 over Ethernet


def cat062(scratch: Path) -> Iterator[Figure]:
    """A CAT062 capture of 4,000 flights to a table, beside tshark."""
    return _beside_tshark(simulated("4000.pcap"), scratch, runs=3, tshark_runs=1)


def argentina(scratch: Path) -> Iterator[Figure]:
    """A real, small CAT062 capture to a table, beside tshark."""
    capture = real("asterix/cat062_argentina_54min.pcap")
    return _beside_tshark(capture, scratch, runs=15, tshark_runs=3)


def _beside_tshark(capture: Path, scratch: Path, runs: int, tshark_runs: int) -> Iterator[Figure]:
    if not shutil.which("tshark"):
        raise MissingError("tshark is not on the PATH")
    port = int.from_bytes(capture.read_bytes()[_FIRST_PORT])
    fields = [f"-easterix.062_{field}" for field in _FIELDS]
    words = "-r", capture, "-d", f"udp.port=={port},asterix", "-T", "fields", *fields
    theirs = command("tshark", *words, runs=tshark_runs)
    yield Figure(f"tshark, {len(tmaflow.read(capture)):,} reports", theirs.cpu_s, "CPU s")
    for name, ours in (
        ("tmaflow.read", call(lambda: tmaflow.read(capture), runs)),
        ("convert", command(TMAFLOW, "convert", capture, "-o", scratch / "a.parquet", runs=3)),
    ):
        yield Figure(f"{name}, per CPU second", theirs.cpu_s / ours.cpu_s, "× tshark", ours, 50)


def text(scratch: Path) -> Iterator[Figure]:
    """A million rows of each text source: tmaflow.read's time over Polars' parsing alone."""
    reports = tmaflow.read(simulated("4000.pcap")).head(_ROWS)
    reports = reports.with_columns(pl.col("latitude", "longitude").round(6))
    reports = reports.with_columns(pl.col("groundspeed", "track", "vertical_rate").round(1))
    for name, write, parse in _sources(reports):
        write(path := scratch / name)
        ours = call(partial(tmaflow.read, path, date_order="dmy"), runs=9)
        theirs = call(partial(parse, path), runs=9)
        detail = f"{ours}; Polars {theirs}"
        if path.suffix == ".csv":
            detail += f"; Polars with times {call(partial(parse, path, try_parse_dates=True))}"
        yield Figure(name, ours.wall_s / theirs.wall_s, "× Polars", detail, most=2)
    converted = command(TMAFLOW, "convert", scratch / "traffic.csv", "-o", scratch / "a.parquet")
    yield Figure("convert traffic.csv", converted.wall_s, "s", converted)


def _sources(reports: pl.DataFrame) -> Iterator[tuple[str, Callable, Callable]]:
    """Yield each source's name, how to write it, and how Polars parses it. Times stay as text."""
    time, seconds = pl.col("timestamp").dt, pl.col("timestamp").dt.epoch("s")
    feet, knots = pl.col("altitude").cast(int), pl.col("groundspeed").cast(int)
    degrees = pl.col("track").cast(int)
    csv = partial(pl.read_csv, schema_overrides={"icao24": pl.String})
    plain = reports.select(
        *("timestamp", "icao24", "callsign", "latitude", "longitude", "altitude"),
        *("groundspeed", "track", "vertical_rate"),
    )
    written = partial(plain.write_csv, datetime_format="%Y-%m-%d %H:%M:%S%.6f+00:00")
    yield "traffic.csv", written, csv
    european = {"separator": ";", "decimal_comma": True}
    written = partial(plain.write_csv, datetime_format="%d.%m.%Y %H:%M:%S", **european)
    yield "semicolons.csv", written, partial(csv, **european)
    yield "traffic.json", plain.with_columns(time.epoch("ms")).write_json, pl.read_json
    opensky = reports.select(
        time=seconds,
        icao24="icao24",
        lat="latitude",
        lon="longitude",
        velocity=pl.col("groundspeed") * KT,
        heading="track",
        vertrate=pl.col("vertical_rate") * FT_PER_MIN,
        callsign=pl.col("callsign").str.pad_end(8),
        onground=False,
        alert=False,
        spi=False,
        squawk=1000,
        baroaltitude=feet * FT,
        geoaltitude=feet * FT,
        lastposupdate=seconds - 0.123,
        lastcontact=seconds - 0.1,
    )
    yield "opensky.csv", opensky.write_csv, csv
    download = reports.select(
        Timestamp=seconds,
        UTC=time.strftime("%FT%TZ"),
        Callsign="callsign",
        Position=pl.format("{},{}", "latitude", "longitude"),
        Altitude=feet,
        Speed=knots,
        Direction=degrees,
    )
    yield "flightradar24_download.csv", download.write_csv, pl.read_csv
    granular = reports.select(
        network_time=time.strftime("%F %TZ%.3f"),
        receiver_time=time.strftime("%F %TZ%.3f"),
        hex="0x" + pl.col("icao24"),
        callsign="callsign",
        latitude="latitude",
        longitude="longitude",
        no_position=pl.lit("P"),
        altitude=feet,
        squawk=1000,
        speed=knots,
        track=degrees,
        vspeed=pl.col("vertical_rate").cast(int),
        on_ground=pl.lit("A"),
        flags=4,
        position_class=pl.lit("ADS-B"),
    )
    yield "flightradar24_granular.csv", granular.write_csv, pl.read_csv
    lines = sbs_lines(reports.head(_ROWS // 2)).head(_ROWS).to_frame()
    written = partial(lines.write_csv, include_header=False, quote_style="never")
    yield "sbs.log", written, partial(pl.read_csv, has_header=False, infer_schema_length=2000)
    yield "readsb", partial(_write_traces, reports), _parse_traces


def _write_traces(reports: pl.DataFrame, folder: Path) -> None:
    """Write a file for each of 200 aircraft, as long as a busy one's day."""
    folder.mkdir()
    for k, part in enumerate(reports.sort("icao24", "timestamp").iter_slices(_ROWS // 200)):
        rows = part.select("callsign", "latitude", "longitude", "altitude", "groundspeed", "track")
        trace = [
            [4.0 * at, *place, 0, 0, None if at % 4 else {"flight": callsign}, "adsb_icao"]
            for at, (callsign, *place) in enumerate(rows.iter_rows())
        ]
        document = {"icao": f"{k:06x}", "timestamp": 1740960000.0, "trace": trace}
        (folder / f"trace_full_{k:06x}.json").write_text(json.dumps(document))


def _parse_traces(folder: Path) -> list[pl.DataFrame]:
    """Polars has no type for rows of mixed values, so it parses the file and keeps no rows."""
    schema = {"icao": pl.String, "timestamp": pl.Float64}
    return [pl.read_json(path, schema=schema) for path in folder.iterdir()]
