import gzip
import random

import pytest
from recordings import (
    NOON,
    block,
    ethernet,
    fragments,
    ipv4,
    ipv6,
    oradis,
    pcap,
    pcapng,
    read_bytes,
    record,
    udp,
)

DATAGRAMS = [udp(block(record(n))) for n in range(5)]
PACKETS = [ipv4(datagram) for datagram in DATAGRAMS]
CAPTURES = {
    "raw IP": pcap(PACKETS),
    "raw IPv4": pcap(PACKETS, 228),
    "big-endian": pcap(PACKETS, order=">"),
    "nanoseconds": pcap(PACKETS, nanoseconds=True, times=[NOON + 0.9] * 5),
    "padded Ethernet": pcap([ethernet(p) for p in PACKETS], 1),
    "two VLAN tags": pcap([ethernet(p, b"\x88\xa8\0\1\x81\0\0\2") for p in PACKETS], 1),
    "Linux cooked": pcap([bytes(14) + b"\x08\0" + p for p in PACKETS], 113),
    "Linux cooked 2": pcap([b"\x08\0" + bytes(18) + p for p in PACKETS], 276),
    "loopback": pcap([b"\2\0\0\0" + p for p in PACKETS], 0),
    "IP options": pcap([ipv4(d, options=bytes(8)) for d in DATAGRAMS]),
    "IPv6": pcap([ethernet(ipv6(d)) for d in DATAGRAMS], 1),
    "ORADIS in UDP": pcap([ipv4(udp(oradis([d[8:]]))) for d in DATAGRAMS]),
    "pcapng": pcapng(PACKETS),
    "pcapng of two sections": pcapng(PACKETS[:2], "<", 9) + pcapng(PACKETS[2:], ">", 0x8A),
    "gzip": gzip.compress(pcap(PACKETS)),
}


@pytest.mark.parametrize("name", CAPTURES)
def test_every_kind_of_capture_gives_the_same_reports(tmp_path, name):
    reports, tally = read_bytes(tmp_path, CAPTURES[name])
    assert reports["track_number"].to_list() == list(range(5))
    assert set(reports["timestamp"].dt.epoch("s")) == {NOON}
    assert not tally


@pytest.mark.parametrize("version", [4, 6])
def test_fragments_are_joined_in_any_order(tmp_path, version):
    datagrams = [udp(block(*(record(10 * n + i) for i in range(10)))) for n in range(4)]
    packets = [p for n, d in enumerate(datagrams) for p in fragments(d, n, version=version)][:-1]
    random.Random(0).shuffle(packets)
    reports, tally = read_bytes(tmp_path, pcap(packets))
    assert sorted(reports["track_number"]) == list(range(30))
    assert tally == {"datagrams skipped because a fragment is missing": 1}


def test_a_stale_fragment_does_not_join_a_later_datagram_of_its_number(tmp_path):
    old, new = (list(fragments(udp(block(*[record(n)] * 5)), 7)) for n in (1, 2))
    reports, _ = read_bytes(tmp_path, pcap([old[0], *new], times=[NOON, NOON + 60, NOON + 60]))
    assert reports["track_number"].to_list() == [2] * 5


def test_a_feed_on_two_networks_is_read_once(tmp_path):
    packets = [ipv4(udp(block(record(n)), port)) for n in range(5000) for port in (1, 2)]
    times = [NOON + n / 1000 for n in range(len(packets))]
    reports, tally = read_bytes(tmp_path, pcap(packets, times=times))
    assert reports["track_number"].to_list() == list(range(5000))
    assert tally == {"CAT062 blocks received twice and read once": 5000}


def test_other_traffic_and_vendor_bytes_are_counted(tmp_path):
    packets = [ipv4(udp(block(record(1)) + bytes(8))), ipv4(udp(block(record(2))), protocol=6)]
    reports, tally = read_bytes(tmp_path, pcap(packets))
    assert reports["track_number"].to_list() == [1]
    assert sorted(tally.values()) == [1, 8]


def test_a_port_can_be_chosen(tmp_path):
    packets = [ipv4(udp(block(record(port)), port)) for port in (1, 2, 3)]
    assert read_bytes(tmp_path, pcap(packets), ports=(1, 3))[0]["track_number"].to_list() == [1, 3]


def test_a_packet_cut_by_the_snap_length_keeps_its_whole_blocks(tmp_path):
    packet = ipv4(udp(block(record(1)) + block(record(2))))
    assert read_bytes(tmp_path, pcap([packet[:-5]]))[0]["track_number"].to_list() == [1]


def test_pcapng_goes_on_after_a_damaged_length(tmp_path):
    whole = pcapng(PACKETS)
    at = whole.index(PACKETS[2]) - 24
    reports, _ = read_bytes(tmp_path, whole[:at] + b"\xf0\x0f" + whole[at + 2 :])
    assert reports["track_number"].to_list() == [0, 1, 3, 4]


def test_a_capture_whose_clock_was_never_set_takes_the_date(tmp_path):
    reports, _ = read_bytes(tmp_path, pcap(PACKETS, times=[5] * 5), date="2024-03-15")
    assert set(reports["timestamp"].dt.epoch("s")) == {NOON}
