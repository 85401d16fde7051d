"""Feed mutated files to the readers, with Numba checking every index.

Anything but reports or an InputError is a finding, and so is any error at all from a live decoder.
"""

import argparse
import os
import random
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

# Before Numba is imported; and its cache does not tell checked code from unchecked.
SCRATCH = tempfile.TemporaryDirectory()
os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": SCRATCH.name}

import naive_cat062  # noqa: E402
import polars as pl  # noqa: E402
import recordings as r  # noqa: E402

import tmaflow  # noqa: E402
from tmaflow.reports import SCHEMA  # noqa: E402
from tmaflow.sources.asterix.decoder import Cat062Decoder  # noqa: E402
from tmaflow.sources.asterix.octets import octets, u16  # noqa: E402
from tmaflow.sources.options import ReadOptions  # noqa: E402
from tmaflow.sources.sbs import SbsDecoder  # noqa: E402
from tmaflow.sources.tables.documents import JSON_START  # noqa: E402
from tmaflow.sources.tables.table import POLARS_ERRORS  # noqa: E402

OPTIONS = {"date": "2024-03-15", "xy_origin": (47, 8)}
AWKWARD = [b"\0", b"\xff", b"\1", b"\x3e", b"\xff" * 4, bytes(4), b'"', b",", b"\n", b"\r", b"-"]
AWKWARD += [b"9" * 20, b"e99", b"[", b"{}", b"null", b"NaN", b"true", b"\\ud800", b":", b"[]"]
LIVE_BATCH = 20


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4, 12])):
        at, size = rng.randrange(len(data) + 1), rng.choice([1, 1, 2, 4, 40])
        awkward, source = rng.choice(AWKWARD), rng.randrange(len(data) + 1)
        match rng.randrange(7):
            case 0:
                data[at : at + 1] = [byte ^ 1 << rng.randrange(8) for byte in data[at : at + 1]]
            case 1:
                data[at : at + size] = rng.randbytes(size)
            case 2:
                data[at : at + len(awkward)] = awkward
            case 3:
                data[at:at] = awkward
            case 4:
                del data[at : at + size]
            case 5:
                data[at:at] = data[source : source + size]
            case _:
                del data[max(at, source) :]
    return bytes(data)


def containers(blocks):
    datagrams = [r.udp(block) for block in blocks]
    packets = [r.ipv4(datagrams[0]), r.ipv6(datagrams[1]), *r.fragments(datagrams[2], 1)]
    packets += r.fragments(datagrams[3], 2, version=6)
    tagged = [r.ethernet(packet, b"\x81\0\0\1") for packet in packets]
    framed = [container(blocks) for container in (b"".join, r.final, r.oradis, r.rff)]
    framed.append(r.rff(blocks, b"2024-03-15 12:00:00"))
    return [r.pcap(packets), r.pcap(tagged, 1, ">"), r.pcapng(packets), *framed]


def texts():
    reports = r.arrivals(1, 14, 20)
    table, time = r.filled(reports), pl.col("timestamp").dt
    files = [write(reports) for write in (r.opensky, r.flightradar, r.granular, r.trace, r.sbs)]
    makers = (r.readsb_lines, r.playback, r.flightradar_api, r.variflight, r.flightaware_kml)
    files += [write(reports) for write in (*makers, r.flightradar_kml)]
    files += ["".join(write(reports[:4])) for write in (r.snapshots, r.states)]
    files += [table.drop("callsign").rename({"icao24": "Größe"}).write_csv()]
    files += [table.write_csv(), table.write_json(), table.write_ndjson()]
    files += [table.with_columns(time.epoch("ms")).to_pandas().to_json()]
    for spelling in ("%d.%m.%Y %T%.3f%:z", "%T"):
        spelled = table.with_columns(time.strftime(spelling))
        files.append("Title\n" + spelled.write_csv(separator=";", decimal_comma=True))
    two = {"a/1.csv": files[0], "a/2.json": files[3]}
    return [*(file.encode() for file in files), r.zipped(two), r.zipped(two, method=0)]


def read_file(data):
    path = Path(SCRATCH.name, "input")
    path.write_bytes(data)
    try:
        return tmaflow.read(path, **OPTIONS)
    except tmaflow.InputError as error:
        # Only JSON is left for Polars to judge. Any other error of its making is our mistake.
        if isinstance(error.__cause__, POLARS_ERRORS) and not JSON_START.match(data):
            raise
        return None


def fuzz(count, seed, folder):
    rng, outcomes = random.Random(seed), Counter()
    blocks = [
        edition.create([naive_cat062.random_record(edition, rng)]).unparse().to_bytes()
        for edition in naive_cat062.EDITIONS * 10
    ]
    blocks += [r.block(bytes(9), category=65), r.block(r.record(1), r.record(2))] * 5
    binary = [file for _ in range(20) for file in containers(rng.sample(blocks, 4))]
    text, lines = texts(), r.sbs(r.arrivals(2, 9)).encode().splitlines(keepends=True)
    cat062 = Cat062Decoder(ReadOptions(**OPTIONS), Counter())
    sbs = SbsDecoder(ReadOptions(time_zone="Europe/Zurich"), Counter())
    readers = {
        "binary files": (binary, 1, lambda batch: read_file(*batch)),
        "text files": (text, 1, lambda batch: read_file(*batch)),
        "datagrams": (
            blocks,
            LIVE_BATCH,
            lambda batch: cat062.decode(batch, [r.NOON] * len(batch)),
        ),
        "SBS-1 lines": (
            lines,
            LIVE_BATCH,
            lambda batch: sbs.decode(
                whole := [line + b"\n" for line in batch], [r.NOON] * len(whole)
            ),
        ),
    }
    done = findings = 0
    while done < count:
        (kind,) = rng.choices(list(readers), [20, 3, 4, 1])
        seeds, size, read = readers[kind]
        batch = [mutated(rng.choice(seeds), rng) for _ in range(size)]
        try:
            if (reports := read(batch)) is not None:
                check(reports)
            outcomes[f"{kind} {'refused' if reports is None else 'read'}"] += size
        except (Exception, pl.exceptions.PanicException):
            findings += 1
            traceback.print_exc(-3)
            if folder:
                Path(folder, f"{seed}-{done}").write_bytes(b"".join(batch))
        done += size
    print(f"{done:,} inputs, {findings} findings:", dict(sorted(outcomes.items())))
    return findings


def check(reports):
    assert list(reports.schema.items())[: len(SCHEMA)] == list(SCHEMA.items())
    assert not reports["timestamp"].has_nulls()
    assert not (abs(reports["latitude"].to_numpy()) > 90).any()


def bounds_are_checked():
    try:
        tmaflow.support.kernels.kernel(lambda data: u16(data, len(data) - 1))(octets(b"ab"))
    except IndexError:
        return True
    return False


if __name__ == "__main__":
    assert bounds_are_checked()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", help="where to save the input of each finding")
    sys.exit(fuzz(**vars(parser.parse_args())) > 0)
