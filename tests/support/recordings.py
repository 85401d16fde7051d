"""Small files of our own making, in every container and kind of table that tmaflow reads."""

import datetime as dt
import io
import json
import struct
import zipfile
from collections import Counter

import numpy as np
import polars as pl

from tmaflow.reports import TIME, complete
from tmaflow.sources.inputs import read_all
from tmaflow.sources.options import ReadOptions

NOON = dt.datetime(2024, 3, 15, 12, tzinfo=dt.UTC).timestamp()


def read_bytes(folder, content, name="input", **options):
    """Return the reports of a file with this content, and what was skipped or assumed."""
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    tally = Counter()
    return read_all(path, ReadOptions(**options), tally), tally


def record(track, time_s=43200, callsign=None):
    position = struct.pack(">ii", round(47 / 180 * 2**25), round(8 / 180 * 2**25))
    body = b"\1\2" + round(time_s * 128).to_bytes(3) + position + track.to_bytes(2) + b"\0"
    if callsign is None:
        return b"\x99\x0c" + body
    return b"\x99\x0d\x02" + body + b"\x40" + callsign


def block(*records, category=62):
    body = b"".join(records)
    return bytes([category]) + (len(body) + 3).to_bytes(2) + body


def udp(payload, port=8600):
    return struct.pack(">HHHH", 5000, port, len(payload) + 8, 0) + payload


def ipv4(body, number=1, fragment=0, options=b"", protocol=17):
    size = 20 + len(options)
    head = struct.pack(
        ">BBHHHBBH", 0x40 | size // 4, 0, size + len(body), number, fragment, 9, protocol, 0
    )
    return head + bytes([10, 0, 0, 1, 10, 0, 0, 2]) + options + body


def ipv6(body, following=17):
    return struct.pack(">IHBB", 6 << 28, len(body), following, 9) + bytes(32) + body


def fragments(datagram, number, size=64, version=4):
    for at in range(0, len(datagram), size):
        part, more = datagram[at : at + size], at + size < len(datagram)
        if version == 4:
            yield ipv4(part, number, at // 8 | more << 13)
        else:
            yield ipv6(struct.pack(">BBHI", 17, 0, at | more, number) + part, 44)


def ethernet(packet, tags=b""):
    protocol = b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00"
    return bytes(12) + tags + protocol + packet + b"\x3e\0\5\0\0"  # padded with a false block


def pcap(packets, link=101, order="<", nanoseconds=False, times=None):
    magic, unit = (0xA1B23C4D, 1e9) if nanoseconds else (0xA1B2C3D4, 1e6)
    parts = [struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, 65535, link)]
    for packet, time in zip(packets, times or [NOON] * len(packets), strict=True):
        sizes = len(packet), len(packet)
        parts += [struct.pack(order + "IIII", int(time), int(time % 1 * unit), *sizes), packet]
    return b"".join(parts)


def pcapng_block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    size = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + size + body + size


def pcapng(packets, order="<", resolution=6):
    """Raw IP on a second interface, with a block of another kind between the packets."""
    per_s = 2 ** (resolution & 0x7F) if resolution & 0x80 else 10**resolution
    option = struct.pack(order + "HHB3xI", 9, 1, resolution, 0)
    blocks = [
        (0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1)),
        (1, struct.pack(order + "HHI", 1, 0, 0)),
        (1, struct.pack(order + "HHI", 101, 0, 0) + option),
    ]
    for packet in packets:
        time = divmod(int(NOON) * per_s, 2**32)
        head = struct.pack(order + "5I", 1, *time, len(packet), len(packet))
        blocks += [(6, head + packet), (4, bytes(4))]
    return b"".join(pcapng_block(kind, body, order) for kind, body in blocks)


def final(blocks):
    return b"".join((len(b) + 12).to_bytes(2) + b"\0\0\0\x40\0\0" + b + b"\xa5" * 4 for b in blocks)


def oradis(blocks):
    return b"".join((len(b) + 6).to_bytes(2) + b"\0\1\2\3" + b for b in blocks)


def rff(blocks, start=b""):
    return start.ljust(128, b"\0") + b"".join(struct.pack("<IH", 1000, len(b)) + b for b in blocks)


def arrivals(count=3, points=60, step_s=10):
    """Aircraft that descend at 3° and 240 kt in straight lines, with addresses like numbers."""
    flights, elapsed = [], np.arange(points) * step_s
    for n in range(count):
        track = (100 + 97 * n) % 360
        flown = (elapsed - elapsed[-1]) * 240 / 3600 / 60
        flight = {
            "timestamp": ((NOON + 120 * n + elapsed) * 1e9).astype(np.int64),
            "latitude": (47.4 + flown * np.cos(np.radians(track))).round(5),
            "longitude": (8.5 + flown * np.sin(np.radians(track)) / np.cos(np.radians(47.4))).round(
                5
            ),
            "altitude": (2000 + (elapsed[-1] - elapsed) * 1280 / 60) // 25 * 25,
            "groundspeed": 240.0,
            "track": float(track),
            "vertical_rate": -1280.0,
            "icao24": ["0d001d", "4001e5", "400123"][n] if n < 3 else f"a{n:05x}",
            "callsign": f"TST{n + 1}",
        }
        flights.append(pl.DataFrame(flight))
    return complete(pl.concat(flights).cast({"timestamp": TIME})).sort("timestamp", "callsign")


def filled(reports):
    return reports.select(column.name for column in reports if column.count())


def opensky(reports):
    time, metres = pl.col("timestamp").dt.epoch("s"), pl.col("altitude") * 0.3048
    return reports.select(
        time=time + 1,
        icao24="icao24",
        lat="latitude",
        lon="longitude",
        velocity=pl.col("groundspeed") * 1852 / 3600,
        heading="track",
        vertrate=pl.col("vertical_rate") * 0.3048 / 60,
        callsign=pl.col("callsign").str.pad_end(8),
        onground=pl.lit("False"),
        baroaltitude=metres,
        geoaltitude=metres + 50,
        lastposupdate=time.cast(float),
        lastcontact=time + 0.5,
    ).write_csv()


def flightradar(reports):
    return reports.select(
        Timestamp=pl.col("timestamp").dt.epoch("s"),
        UTC=pl.col("timestamp").dt.strftime("%FT%TZ"),
        Callsign="callsign",
        Position=pl.format("{},{}", "latitude", "longitude"),
        Altitude="altitude",
        Speed="groundspeed",
        Direction="track",
    ).write_csv()


def granular(reports):
    header = "network_time,receiver_time,hex,callsign,latitude,longitude,no_position,altitude,"
    lines = [header + "squawk,speed,track,vspeed,on_ground,flags,position_class,,"]
    for r in reports.iter_rows(named=True):
        time = f"{r['timestamp']:%F %T}Z"
        lines.append(
            f"{time}.750,{time}.000,0x{r['icao24']},{r['callsign']},{r['latitude']},{r['longitude']},"
            f"P,{r['altitude']},0,{r['groundspeed']},{r['track']},{r['vertical_rate']},A,0,ADS-B,a,b,c"
        )
    return "\n".join(lines) + "\n"


def trace(reports):
    names = "latitude", "longitude", "altitude", "groundspeed", "track"
    rows = [
        [r["timestamp"].timestamp() - NOON, *map(r.get, names), 0, r["vertical_rate"], None]
        for r in reports.iter_rows(named=True)
    ]
    rows[0][8] = {"flight": reports["callsign"][0].ljust(8)}
    return json.dumps({"icao": reports["icao24"][0], "timestamp": NOON, "trace": rows})


def _readsb(reports):
    names = {"icao24": "hex", "callsign": "flight", "altitude": "alt_baro", "groundspeed": "gs"}
    names |= {"vertical_rate": "baro_rate", "latitude": "lat", "longitude": "lon"}
    now = pl.col("timestamp").dt.epoch("ms") / 1000 + 1.5
    table = filled(reports).rename(names).with_columns(now=now, seen_pos=1.5, type=pl.lit("adsb"))
    return table.drop("timestamp")


def readsb_lines(reports):
    return _readsb(reports).write_ndjson()


def snapshots(reports):
    """An aircraft.json for each time, which also lists an aircraft that has no position."""
    for (now,), heard in _readsb(reports).group_by("now", maintain_order=True):
        lines = ",\n".join(map(json.dumps, [{"hex": "abcdef"}, *heard.drop("now").to_dicts()]))
        yield f'{{ "now" : {now},\n  "messages" : 1,\n  "aircraft" : [\n{lines}\n  ]\n}}\n'


def states(reports):
    table = pl.read_csv(opensky(reports).encode(), schema_overrides={"icao24": pl.String})
    names = "icao24 callsign country lastposupdate time lon lat baroaltitude onground velocity"
    table = table.with_columns(country=pl.lit("Nowhere"))
    for (time,), heard in table.group_by("time", maintain_order=True):
        rows = heard.select(*names.split(), "heading", "vertrate").rows()
        yield json.dumps({"time": time, "states": [[*row, None, 0, "1000"] for row in rows]})


def playback(reports):
    track = [
        {key: r[key] for key in ("latitude", "longitude")}
        | {"timestamp": r["timestamp"].timestamp(), "heading": r["track"]}
        | {"altitude": {"feet": r["altitude"]}, "speed": {"kmh": 1, "kts": r["groundspeed"]}}
        | {"verticalSpeed": {"fpm": r["vertical_rate"]}}
        for r in reports.iter_rows(named=True)
    ]
    flight = {
        "identification": {"id": "35f2", "callsign": reports["callsign"][0]},
        "aircraft": {"identification": {"modes": reports["icao24"][0]}, "model": {"code": "A333"}},
        "airport": {"origin": None, "destination": {"code": {"icao": "LSZH"}}},
    }
    return json.dumps({"result": {"response": {"data": {"flight": flight | {"track": track}}}}})


def flightradar_api(reports):
    names = {"latitude": "lat", "longitude": "lon", "altitude": "alt", "groundspeed": "gspeed"}
    table = filled(reports).drop("icao24").rename(names | {"vertical_rate": "vspeed"})
    return json.dumps([{"fr24_id": "35f2", "tracks": json.loads(table.write_json())}])


def variflight(reports):
    return reports.select(
        pl.col("timestamp").dt.strftime("%F %T").alias("UTC TIME"),
        Time=pl.col("timestamp").dt.epoch("s"),
        Anum=pl.lit("B0000"),
        Fnum="callsign",
        Height=pl.col("altitude") * 0.3048,
        Speed=pl.col("groundspeed") * 1.852,
        Angle="track",
        Longitude="longitude",
        Latitude="latitude",
    ).write_csv()


def kml(body):
    spaces = 'xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="http://www.google.com/kml/ext/2.2"'
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<kml {spaces}>\n{body}\n</kml>\n'


def _kml_points(reports):
    time, metres = pl.col("timestamp").dt.strftime("%FT%TZ"), pl.col("altitude") * 0.3048
    return reports.select(time, "longitude", "latitude", metres).rows()


def kml_track(reports, name, about="", mode="<altitudeMode>absolute</altitudeMode>"):
    times = "".join(f"<when>{time}</when>\n" for time, *_ in _kml_points(reports))
    places = "".join(f"<gx:coord>{x} {y} {z}</gx:coord>\n" for _, x, y, z in _kml_points(reports))
    head = f"<name>{name}</name><description>{about}</description>"
    return f"<Placemark>{head}<gx:Track>{mode}{times}{places}</gx:Track></Placemark>"


def flightaware_kml(reports):
    airport = "<Placemark><name>LSZH</name><Point><coordinates>8,47,0</coordinates></Point>"
    track = kml_track(reports, reports["callsign"][0], "LFPG - LSZH")
    return kml(f"<Document><name>A flight</name>{airport}</Placemark>{track}</Document>")


def flightradar_kml(reports):
    points = "".join(
        f"<Placemark><name>{time}</name><TimeStamp><when>{time}</when></TimeStamp><Point>"
        f"<altitudeMode>absolute</altitudeMode><coordinates>{x},{y},{z}</coordinates></Point>"
        "</Placemark>\n"
        for time, x, y, z in _kml_points(reports)
    )
    about = '<![CDATA[<a href="/airport/zrh/arrivals"/>Aircraft<span style="">(A333)</span>]]>'
    head = f"<name>XX1/{reports['callsign'][0]}</name><description>{about}</description>"
    return kml(f"<Document>{head}<Folder><name>Route</name>{points}</Folder></Document>")


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return content.getvalue()


def sbs(reports):
    lines = []
    for r in reports.iter_rows(named=True):
        time = f"{r['timestamp']:%Y/%m/%d,%T.%f}"[:-3]
        start = f"1,1,{r['icao24'].upper()},1,{time},{time}"
        lines += [
            f"MSG,1,{start},{r['callsign']:8},,,,,,,,,,,0",
            f"MSG,4,{start},,,{r['groundspeed']},{r['track']},,,{r['vertical_rate']},,,,,0",
            f"MSG,3,{start},,{r['altitude']:.0f}H,,,{r['latitude']},{r['longitude']},,,0,,0,0",
        ]
    return "\r\n".join(lines) + "\r\n"
