"""Past each limit comes a quick, clear refusal, in a process with caps on memory and time."""

import gzip
import json
import random
import struct
import subprocess
import sys

import pytest
import recordings as r

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are those of Linux")

MB = 1 << 20
HEADER = b"time,lat,lon,callsign\n1710504000,47,8,A\n"
REPORT = b'{"time":1710504000,"lat":47,"lon":8,"callsign":"A"'
CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
import tmaflow
from tmaflow.sources import limits
limits.WHOLE_BYTES, limits.ZIP_MEMBERS = 50 * limits.MB, 100
said = {}
for path in sys.argv[1:]:
    try:
        said[path] = f"{len(tmaflow.read(path, date='2024-03-15'))} reports"
    except tmaflow.InputError as error:
        said[path] = str(error)
print(json.dumps(said))
"""


def repeated_gzip(start, filler, megabytes):
    return gzip.compress(start) + gzip.compress(filler * (MB // len(filler))) * megabytes


def swollen(start, filler, megabytes):
    """Return gzip that unpacks to 160 times its size, which is within the limit."""
    noise = b'"%s",' % random.Random(1).randbytes(5000).hex().encode()
    return gzip.compress(start) + gzip.compress(filler * (MB // len(filler)) + noise) * megabytes


def new_keys(around):
    return [around % (b'{"k%d":1}' % n) for n in range(50_000)]


def long_name():
    path = [[1710504000 + n, 47, 8] for n in range(50_000)]
    return json.dumps({"path": path, "icao24": "4b0001", "callsign": "A" * MB}).encode()


def endless_fragments():
    never_whole = [r.ipv4(bytes(1400), number, fragment=1 << 13) for number in range(30000)]
    return r.pcap([*never_whole, *r.fragments(r.udp(r.block(*[r.record(1)] * 9)), 40000)])


def huge_packet():
    whole = r.pcap([r.ipv4(r.udp(r.block(r.record(n)))) for n in range(3)])
    return whole[:32] + b"\xff" * 8 + whole[40:]


def with_entity(value):
    declared = f"<!DOCTYPE kml [<!ENTITY x {value}>]>\n<kml"
    return r.kml("<name>&x;</name>").replace("<kml", declared).encode()


CASES = {
    "long line": (lambda: HEADER + b"x" * 40 * MB, "line longer than the limit"),
    "long line among others": (lambda: HEADER + b"x" * 2 * MB + HEADER, "line longer than"),
    "open quote": (lambda: HEADER + b'"' + HEADER * 600_000, "never closed"),
    "long SBS-1 line": (lambda: r.sbs(r.arrivals()).encode() + b"x" * 3 * MB, "line longer than"),
    "many columns": (lambda: b"time,lat,lon" + b",x" * 5000 + b"\n", "2,000 columns"),
    "many empty lines": (lambda: HEADER + b"\n" * 16 * MB, "1 reports"),
    "packed table": (lambda: repeated_gzip(HEADER, HEADER[22:], 10_000), "250 times its size"),
    "packed capture": (lambda: repeated_gzip(r.pcap([]), b"\0", 10_000), "250 times its size"),
    "large JSON": (lambda: b'[{"a":1}' + b" " * 51 * MB + b"]", "limit of 50 MB"),
    "deep JSON": (lambda: b"[" * MB, "nested deeper"),
    "deep JSON lines": (lambda: b'{"a":1}\n' + b'{"a":' * 100_000, "nested deeper"),
    "empty JSON lists": (lambda: swollen(b"[", b"[],", 400), "40,000,000 values"),
    "empty JSON records": (lambda: swollen(b"[", b"{},", 400), "40,000,000 values"),
    "empty rows of a trace": (lambda: swollen(b'{"trace":[', b"[],", 400), "40,000,000 values"),
    "lines of empty lists": (lambda: swollen(b"{}\n", b'{"a":[[],[],[]]}\n', 400), "mostly empty"),
    "JSON lines of new keys": (lambda: b"\n".join(new_keys(b"%s")), "2,000 different keys"),
    "JSON list of new keys": (lambda: b"[%s]" % b",".join(new_keys(b"%s")), "2,000 different"),
    "new keys further in": (lambda: b"\n".join(new_keys(REPORT + b',"x":%s}')), "50000 reports"),
    "a trace of empty rows": (
        lambda: b'{"timestamp":1e9,"trace":[%s[]]}' % (b"[]," * MB),
        "length <= 1000000",
    ),
    "one long name for all": (long_name, "50000 reports"),
    "deep KML": (lambda: r.kml("<Folder>" * MB).encode(), "nested deeper"),
    "large KML": (lambda: r.kml(" " * 65 * MB).encode(), "limit of 64 MB"),
    "KML of entities": (lambda: with_entity('"' + "&x;" * 9 + '"'), "entities"),
    "KML of another file": (lambda: with_entity('SYSTEM "deep JSON"'), "entities"),
    "packed zip": (lambda: r.zipped({"a": HEADER + bytes(40 * MB)}), "250 times its size"),
    "zip of packed files": (
        lambda: r.zipped(dict.fromkeys(map(str, range(99)), repeated_gzip(HEADER, b"\n", 15))),
        "250 times its size",
    ),
    "zip in a zip": (lambda: r.zipped({"a": r.zipped({"b": HEADER})}), "zip inside a zip"),
    "zip of many files": (lambda: r.zipped(dict.fromkeys(map(str, range(101)), b"")), "100 files"),
    "many interfaces": (
        lambda: r.pcapng([]) + r.pcapng_block(1, struct.pack("<HHI", 1, 0, 0)) * 100_000,
        "1,024 interfaces",
    ),
    "endless fragments": (endless_fragments, "9 reports"),
    "packet of 4 GB": (huge_packet, "2 reports"),
    "false blocks": (lambda: b"\x3e\xff\xf0\x01\x01" * 4 * MB, "CAT062"),
}


@pytest.fixture(scope="module")
def said(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (content, _) in CASES.items():
        (folder / name).write_bytes(content())
    done = subprocess.run([sys.executable, "-c", CAPPED, *CASES], cwd=folder, capture_output=True)
    for name in CASES:
        (folder / name).unlink()
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", CASES)
def test_input_at_or_past_a_limit(said, name):
    assert CASES[name][1] in said[name]
