"""Simulated reports as ASTERIX CAT062: UDP payloads, and the packets of a pcap file."""

import struct
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tmaflow.support.arrays import Ints
from tmaflow.units import KT

PORT = 8600  # the one that Wireshark takes for ASTERIX
PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)  # Ethernet, microseconds

Bytes = NDArray[np.uint8]

# Every record has the same items, so a record is a row of one NumPy table.
_RECORD = np.dtype(
    [
        ("fspec", "S3"),
        ("source", ">u2"),  # 010
        ("time_high", "u1"),  # 070
        ("time_low", ">u2"),
        ("latitude", ">i4"),  # 105
        ("longitude", ">i4"),
        ("vx", ">i2"),  # 185
        ("vy", ">i2"),
        ("aircraft", "S10"),  # 380
        ("track_number", ">u2"),  # 040
        ("status", ">u4"),  # 080
        ("level", ">i2"),  # 136
        ("climb", ">i2"),  # 220
        ("plan", "S22"),  # 390
    ]
)
_FSPEC = bytes([0b1001_1011, 0b0001_1101, 0b0010_0110])
_STATUS = 0x01_91_01_00  # four bytes; simulated, and correlated with a flight plan
_BEGIN, _END, _COASTED = 0x20_0000, 0x40_0000, 0x80

_BLOCK_HEADER = np.dtype([("category", "u1"), ("length", ">u2")])
_PACKET_HEADER = np.dtype(
    [
        *((name, "<u4") for name in ("seconds", "microseconds", "captured", "sent")),
        ("ethernet", "u1", 14),
        ("ip", ">u2", 10),
        ("udp", ">u2", 4),
        ("block", _BLOCK_HEADER),
    ]
)
# From 192.0.2.1 to the group 233.252.0.1: both are reserved for documentation.
_ETHERNET = list(bytes.fromhex("01005e7c0001 020000000001 0800"))
_IP = (0x4500, 0, 0, 0x4000, 0x4011, 0, 0xC000, 0x0201, 0xE9FC, 0x0001)
_RECORDS_PER_BLOCK = (1472 - _BLOCK_HEADER.itemsize) // _RECORD.itemsize  # fills one frame
_LATENCY_US = 40_000


def datagrams(reports: pl.DataFrame) -> list[bytes]:
    """Return simulated reports, given in time order, as UDP payloads of one block each."""
    starts, counts = _blocks(reports)
    records = _records(reports)
    return [
        header.tobytes() + records[start : start + count].tobytes()
        for header, start, count in zip(_block_headers(counts), starts, counts, strict=True)
    ]


def packets(reports: pl.DataFrame) -> Bytes:
    """Return the same blocks as they follow `PCAP_HEADER` in a capture."""
    starts, counts = _blocks(reports)
    headers = np.zeros(len(starts), _PACKET_HEADER)
    headers["block"] = _block_headers(counts)
    payload = headers["block"]["length"]
    sent_us = reports["timestamp"].dt.epoch("us").to_numpy()[starts + counts - 1] + _LATENCY_US
    headers["seconds"], headers["microseconds"] = np.divmod(sent_us, 1_000_000)
    headers["captured"] = headers["sent"] = payload + 14 + 20 + 8
    headers["ethernet"], headers["ip"], headers["udp"] = _ETHERNET, _IP, (PORT, PORT, 0, 0)
    headers["ip"][:, 1], headers["udp"][:, 2] = payload + 20 + 8, payload + 8
    headers["ip"][:, 5] = -headers["ip"].sum(axis=1, dtype=np.int64) % 0xFFFF  # the checksum

    output = np.empty(headers.nbytes + len(reports) * _RECORD.itemsize, np.uint8)
    block = np.arange(len(starts))
    _place(headers, block * headers.itemsize + starts * _RECORD.itemsize, output)
    after_headers = np.repeat(block + 1, counts) * headers.itemsize
    _place(_records(reports), after_headers + np.arange(len(reports)) * _RECORD.itemsize, output)
    return output


def _place(rows: NDArray[Any], positions: Ints, output: Bytes) -> None:
    """Copy each row to its position, through a view with a row starting at every byte."""
    if len(rows):
        row = np.dtype((np.void, rows.itemsize))
        view = np.ndarray(len(output) - rows.itemsize + 1, row, output, strides=(1,))
        view[positions] = rows.view(row)


def _blocks(reports: pl.DataFrame) -> tuple[Ints, Ints]:
    """Return the first row and the size of each block: a second's reports, as many as fit."""
    second = reports["timestamp"].dt.epoch("s").to_numpy()
    rank = np.arange(len(second))
    rank -= np.maximum.accumulate(np.where(np.diff(second, prepend=0) != 0, rank, 0))
    starts = np.flatnonzero(rank % _RECORDS_PER_BLOCK == 0)
    return starts, np.diff(starts, append=len(second))


def _block_headers(counts: Ints) -> NDArray[Any]:
    headers = np.zeros(len(counts), _BLOCK_HEADER)
    headers["category"], headers["length"] = 62, headers.itemsize + counts * _RECORD.itemsize
    return headers


def _records(reports: pl.DataFrame) -> NDArray[Any]:
    ticks = (pl.col("timestamp").dt.epoch("ms") * 128 + 500) // 1000 % (86_400 * 128)
    speed, course = pl.col("groundspeed") * (KT / 0.25), pl.col("track").radians()
    flags = (
        pl.col("track_begin") * _BEGIN + pl.col("track_end") * _END + pl.col("coasted") * _COASTED
    )
    numbers = reports.select(
        (pl.col("latitude", "longitude") * (2**25 / 180)).round(),
        "track_number",
        source=pl.col("tracker") // 256,
        time_high=ticks // 65536,
        time_low=ticks % 65536,
        vx=(speed * course.sin()).round(),
        vy=(speed * course.cos()).round(),
        status=flags + _STATUS,
        level=(pl.col("altitude") / 25).round(),
        climb=(pl.col("vertical_rate") / 6.25).round(),
    )
    # Text is encoded once for each flight.
    flights = reports.filter(pl.col("flight_id").is_first_distinct())
    rows = flights.select("icao24", "callsign", "typecode", "wake", "origin", "destination").rows()
    templates = np.zeros(len(rows), _RECORD)
    templates["fspec"] = _FSPEC
    templates["aircraft"] = [_aircraft_data(*row[:2]) for row in rows]
    templates["plan"] = [_plan_data(*row[1:]) for row in rows]
    flight = reports["flight_id"].cast(pl.Enum(flights["flight_id"])).to_physical().to_numpy()
    records = templates.take(flight)
    for column in numbers:
        records[column.name] = column.to_numpy()
    return records


def _aircraft_data(icao24: str, callsign: str) -> bytes:
    """Return I062/380 with the address, and the call sign in six-bit characters."""
    packed = 0
    for character in callsign.ljust(8).encode():
        packed = packed << 6 | character & 0x3F
    return b"\xc0" + bytes.fromhex(icao24) + packed.to_bytes(6)


def _plan_data(
    callsign: str, typecode: str, wake: str, origin: str | None, destination: str | None
) -> bytes:
    """Return I062/390. ZZZZ is what a flight plan says for an airport without a code."""
    text = f"{callsign:7}{typecode:4}{wake}{origin or 'ZZZZ'}{destination or 'ZZZZ'}"
    return bytes([0b0100_1111, 0b1000_0000]) + text.encode()
