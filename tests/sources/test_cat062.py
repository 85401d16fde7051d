import datetime as dt
import random
import re
import struct
from collections import Counter

import naive_cat062 as naive
import polars as pl
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recordings import NOON, block, final, ipv4, oradis, pcap, read_bytes, record, rff, udp

import tmaflow
from tmaflow.sources.asterix.decoder import Cat062Decoder
from tmaflow.sources.options import ReadOptions

DATE = "2024-03-15"


def decode(*payloads, **options):
    return Cat062Decoder(ReadOptions(**options), Counter()).decode(payloads, [NOON] * len(payloads))


@pytest.mark.parametrize("edition", naive.EDITIONS, ids=lambda edition: edition.__name__)
@given(seed=st.integers(0, 2**32))
def test_random_records_read_as_libasterix_reads_them(edition, seed):
    rng = random.Random(seed)
    records = [naive.random_record(edition, rng) for _ in range(rng.randint(1, 4))]
    data = edition.create(records).unparse().to_bytes()
    reports = decode(data).with_columns(time_of_day=pl.col("timestamp").dt.time().cast(int) / 1e9)
    for ours, theirs in zip(reports.to_dicts(), naive.reports_of(edition, data), strict=True):
        assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=1e-9)


@pytest.mark.parametrize(
    ("sent", "read"),
    [(b"AB12\0\0\0", "AB12"), (b"AB12  x", "AB12"), (b" AB12  ", "AB12"), (b"\xff\1\2    ", None)],
)
def test_text_ends_at_its_padding(sent, read):
    assert decode(block(record(1, callsign=sent)))["callsign"].to_list() == [read]


def test_the_source_of_an_altitude_is_kept():
    def with_items(flags, items, status=0):
        return b"\x99\x0d" + bytes([flags]) + record(1)[2:-1] + bytes([status]) + items

    reports = decode(
        block(
            with_items(0x28, struct.pack(">hH", -17, 40)),
            with_items(0x08, struct.pack(">H", 0x8000 | -17 & 0x7FFF)),
            with_items(0x10, struct.pack(">h", 160), status=1 << 2),
            with_items(0x10, struct.pack(">h", 160), status=6 << 2),  # a default height
        )
    )
    assert reports.select("altitude", "altitude_source").rows() == [
        (-425, "measured"),
        (-425, "qnh"),
        (1000, "geometric"),
        (None, None),
    ]


def captured(blocks):
    return pcap([ipv4(udp(data)) for data in blocks])


CONTAINERS = [b"".join, final, oradis, rff, captured]


@pytest.mark.parametrize("container", CONTAINERS)
def test_other_categories_are_skipped_and_counted(tmp_path, container):
    blocks = [b for n in range(20) for b in (block(bytes(9), category=65), block(record(n)))]
    reports, tally = read_bytes(tmp_path, container(blocks), date=DATE)
    assert reports["track_number"].to_list() == list(range(20))
    assert set(reports["timestamp"].dt.epoch("s")) == {NOON}
    assert tally["CAT065 blocks skipped"] == 20
    assert not any("damaged" in words or "bytes" in words for words in tally)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[:3] + b"\xff" + b[4:],  # a spare flag
        lambda b: b[:1] + b"\0\x40" + b[3:],  # too long
        lambda b: b[:1] + b"\0\x09" + b[3:],  # too short
        lambda b: b"\x63" + b[1:],  # no category
        lambda b: b[:10] + b"\x70" + b[11:],  # beyond the pole
    ],
)
def test_a_damaged_block_costs_only_itself(tmp_path, container, damage):
    blocks = [block(record(n)) for n in range(20)]
    blocks[7] = damage(blocks[7])
    reports, tally = read_bytes(tmp_path, container(blocks), date=DATE)
    assert reports["track_number"].to_list() == [n for n in range(20) if n != 7]
    assert any("skipped" in words for words in tally)


@pytest.mark.parametrize("container", CONTAINERS)
def test_reading_goes_on_after_missing_bytes(tmp_path, container):
    whole = container([block(record(n)) for n in range(20)])
    at = whole.index(record(7)) + 5
    reports, _ = read_bytes(tmp_path, whole[:at] + whole[at + 3 :], date=DATE)
    assert set(range(20)) - {7, 8} <= set(reports["track_number"]) <= set(range(20))


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_file_cut_short_keeps_its_whole_blocks(tmp_path, container):
    whole = container([block(record(n)) for n in range(20)])
    reports, tally = read_bytes(tmp_path, whole[:-9], date=DATE)
    assert len(reports) == 19
    assert any("cut short" in words for words in tally)


@pytest.mark.parametrize("container", CONTAINERS)
def test_chunks_of_any_size_give_the_same_reports(tmp_path, container, monkeypatch):
    blocks = [block(record(n % 999, 86000 + n / 8 - 86400 * (n >= 3200))) for n in range(20000)]
    whole, _ = read_bytes(tmp_path, container(blocks), date=DATE)
    monkeypatch.setattr("tmaflow.sources.limits.CHUNK_BYTES", 30011)
    assert len(whole) == 20000
    assert read_bytes(tmp_path, container(blocks), date=DATE)[0].equals(whole)


def times_of(reports):
    return reports["timestamp"].dt.strftime("%d %T").to_list()


def test_a_capture_dates_each_record_by_the_nearest_day(tmp_path):
    packets = [ipv4(udp(block(record(1, 86399), record(2, 1)))) for _ in range(2)]
    reports, _ = read_bytes(tmp_path, pcap(packets, times=[NOON + 43190, NOON + 43210]))
    assert times_of(reports) == ["15 23:59:59", "16 00:00:01"] * 2


def test_a_recording_passes_midnight_once_despite_late_and_garbled_times(tmp_path):
    times = [86390, 86391, 20000, 86399, 86398, 1, 86399, 2, 3]
    reports, _ = read_bytes(tmp_path, b"".join(block(record(1, t)) for t in times), date=DATE)
    assert reports["timestamp"].dt.day().to_list() == [15, 15, 16, 15, 15, 16, 15, 16, 16]


def test_consecutive_recordings_share_one_date(tmp_path):
    for name, times in {"r9": (86000, 86300), "r10": (100, 400), "r11": (50000, 86399)}.items():
        (tmp_path / name).write_bytes(final([block(record(1, t), record(2, t)) for t in times]))
    reports = tmaflow.read(tmp_path, date=DATE)
    assert reports["timestamp"].is_sorted()
    assert reports["timestamp"].dt.day().to_list() == [15] * 4 + [16] * 8


def planar_block():
    xy = (-40000).to_bytes(3, signed=True) + (20000).to_bytes(3, signed=True)
    return block(b"\x95\x0c\1\2" + (43200 * 128).to_bytes(3) + xy + b"\0\1\0")


def test_x_and_y_are_placed_from_an_origin(tmp_path):
    reports, _ = read_bytes(tmp_path, planar_block(), date=DATE, xy_origin=(47, 8))
    east, north = reports.select("longitude", "latitude").row(0)
    bearing, _, distance = pyproj.Geod(ellps="WGS84").inv(8, 47, east, north)
    assert (bearing, distance) == pytest.approx((-63.435, 22360.7), abs=0.1)


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (block(record(1)), [], "--date YYYY-MM-DD"),
        (planar_block(), ["--date", DATE], "--xy-origin"),
        (block(record(1))[:-4], ["--date", DATE], "cut short"),
        (captured([block(record(1))])[:50], [], "cut short"),
        (captured([block(record(1))])[:10], [], "cut short"),
        (captured([block(bytes(9), category=48)]), [], "only CAT048"),
        (block(bytes(9), category=21) * 5, [], "only CAT021"),
        (captured([b"hello"]), [], "no ASTERIX"),
        (captured([block(record(n)[:-2]) for n in range(9)]), [], "edition 0.17"),
        (captured([block(record(1))]), ["--port", 1], "datagrams to 8600"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_gets_one_message(run, tmp_path, content, options, words):
    (tmp_path / "feed").write_bytes(content)
    said = run("convert", tmp_path / "feed", *options, "-o", tmp_path / "out.csv", status=2).stderr
    assert words in said and "feed" in said
    assert not (tmp_path / "out.csv").exists()


def test_a_live_feed_survives_garbage_and_drops_doubles():
    tally = Counter()
    decoder = Cat062Decoder(ReadOptions(), tally)
    first = decoder.decode([b"", b"\x3e\xff", block(record(1))], [NOON] * 3)
    second = decoder.decode([block(record(1)), block(record(2))], [NOON + 0.01] * 2)
    assert pl.concat([first, second, decoder.decode([], [])])["track_number"].to_list() == [1, 2]
    assert tally["CAT062 blocks received twice and read once"] == 1


def test_real_recordings_agree_with_other_decoders(real_data):
    answers = sorted((real_data / "asterix").glob("*.expected.parquet"))
    assert answers
    for answer in answers:
        expected = pl.read_parquet(answer)
        reports = tmaflow.read(answer.with_suffix("").with_suffix(""), date=dt.date(2020, 1, 1))
        assert reports["track_number"].to_list() == expected["track_number"].to_list()
        assert (reports["latitude"] - expected["lat_deg"]).abs().max() < 1e-5


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cat062_ed0.17_9s.pcap", "edition 0.17"),
        ("cat034_048_dual_lan.pcap", "only CAT034, CAT048"),
        ("cat062_xy_only.ff", "--xy-origin"),
    ],
)
def test_real_recordings_that_cannot_be_read_say_why(real_data, name, words):
    with pytest.raises(tmaflow.InputError, match=words):
        tmaflow.read(real_data / "asterix" / name, date=DATE)


@given(
    sent=st.binary(min_size=7, max_size=7)
    | st.text(" !A~\x7f", min_size=7, max_size=7).map(str.encode)
)
def test_any_bytes_give_their_first_printable_word(sent):
    word = re.match(rb" *([!-~]*)", sent)[1].decode()
    assert decode(block(record(1, callsign=sent)))["callsign"].to_list() == [word or None]


@pytest.mark.parametrize(
    "start", [b"2024-03-04 11:59:00", b"04/03/24 11:59:00", b" 03/04/24 11:59:00"]
)
def test_rff_is_dated_by_its_header(tmp_path, start):
    reports, _ = read_bytes(tmp_path, rff([block(record(n)) for n in range(20)], start))
    assert set(reports["timestamp"]) == {dt.datetime(2024, 3, 4, 12, tzinfo=dt.UTC)}


def test_a_packet_may_be_longer_than_its_original(tmp_path):
    packets = [ipv4(udp(block(record(n)))) for n in range(5)]
    size = len(packets[0])
    whole = pcap(packets).replace(
        struct.pack("<II", size, size), struct.pack("<II", size, size - 4)
    )
    assert read_bytes(tmp_path, whole)[0]["track_number"].to_list() == list(range(5))
