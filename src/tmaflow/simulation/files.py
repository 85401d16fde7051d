"""Simulated traffic on disk, with its truth beside it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from tmaflow.simulation.capture import PCAP_HEADER, packets
from tmaflow.simulation.scenario import Scenario
from tmaflow.simulation.traffic import simulate_pieces
from tmaflow.support.tables import check_suffix, spilled, write_table
from tmaflow.support.writing import replacing_files

SUFFIXES = (".pcap", ".parquet", ".csv", ".sbs")
_ROWS_AT_ONCE = 500_000


def truth_path(path: Path) -> Path:
    """Return where the truth of the traffic in `path` is kept."""
    return path.with_suffix(".truth.csv")


def write(scenario: Scenario, path: str | Path) -> pl.DataFrame:
    """Simulate into a file whose suffix gives its format, in bounded memory. Return the truth."""
    path = Path(path)
    check_suffix(path, SUFFIXES)
    truths = []

    def pieces() -> Iterator[pl.DataFrame]:
        for piece in simulate_pieces(scenario):
            truths.append(piece.truth)
            yield from piece.reports.iter_slices(_ROWS_AT_ONCE)

    writer = {".pcap": _write_pcap, ".sbs": _write_sbs}.get(path.suffix.lower(), _write_table)
    with replacing_files(path.parent) as scratch:
        writer(pieces(), scratch / path.name)
        truth = pl.concat(truths)
        write_table(truth, truth_path(scratch / path.name))
    return truth


def _write_pcap(pieces: Iterable[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        file.write(PCAP_HEADER)
        for reports in pieces:
            file.write(packets(reports).data)


def _write_sbs(pieces: Iterable[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for reports in pieces:
            lines = sbs_lines(reports).to_frame()
            lines.write_csv(file, include_header=False, quote_style="never", line_terminator="\r\n")


def _write_table(pieces: Iterable[pl.DataFrame], path: Path) -> None:
    with spilled(pieces, path) as reports:
        write_table(reports, path)


def sbs_lines(reports: pl.DataFrame) -> pl.Series:
    """Return simulated reports as a receiver serves them on port 30003, without line ends.

    Identity, velocity and position are separate messages. A receiver does not coast.
    """
    when = pl.col("timestamp").dt.strftime("%Y/%m/%d,%H:%M:%S%.3f")
    heard = reports.filter(~pl.col("coasted")).with_columns(
        pl.col("altitude", "vertical_rate").cast(pl.Int32),
        head=pl.format("1,1,{},1,{},{}", pl.col("icao24").str.to_uppercase(), when, when),
    )
    named = pl.col("track_begin") | (pl.col("timestamp").dt.epoch("s") % 5 == 0)
    messages = pl.concat_list(
        pl.when(named).then(pl.format("MSG,1,{},{},,,,,,,,,,,0", "head", "callsign")),
        pl.format("MSG,4,{},,,{},{},,,{},,,,,0", "head", "groundspeed", "track", "vertical_rate"),
        pl.format("MSG,3,{},,{},,,{},{},,,0,0,0,0", "head", "altitude", "latitude", "longitude"),
    )
    return heard.select(line=messages.explode().drop_nulls()).to_series()
