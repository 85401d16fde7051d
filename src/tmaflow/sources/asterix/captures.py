"""The packets of pcap and pcapng files."""

import struct
from collections import Counter

import numpy as np

from tmaflow.errors import InputError
from tmaflow.sources import limits
from tmaflow.sources.asterix.octets import NS_PER_S, Octets, octets, ordered_u32
from tmaflow.sources.kinds import PCAP_MAGIC, PCAPNG_MAGIC
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.kernels import kernel

# A packet is a span, and then its type of link.
LINK = 3

DAMAGED_BYTES = "bytes skipped where the framing of a file is damaged"

_FILE_HEADER, _PACKET_HEADER = 24, 16
_SECTION, _INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_RESOLUTION_OPTION, _OFFSET_OPTION = 9, 14
_LATEST_S = 2**32
_ADDED_BYTES = 64  # some recorders keep a header of their own, and count it only as kept


class Pcap:
    def __init__(self, head: bytes, tally: Counter[str]) -> None:
        if len(head) < _FILE_HEADER:
            raise InputError("it is a capture cut short inside its header. Copy it again.")
        self.tally = tally
        self._little_endian, self._unit_ns = PCAP_MAGIC[head[:4]]
        self._link = (
            int.from_bytes(head[20:24], "little" if self._little_endian else "big") & 0xFFFF
        )
        self._skip = _FILE_HEADER
        self._lost = False

    def packets(self, chunk: bytes, more: bool) -> tuple[Ints, int]:
        """Return the whole packets at the start of a chunk, and how many bytes they take."""
        packets = np.empty((len(chunk) // _PACKET_HEADER + 1, 4), np.int64)
        count, used, damaged, self._lost = _pcap_packets(
            octets(chunk), self._skip, self._little_endian, self._unit_ns, more, self._lost, packets
        )
        self._skip = 0
        self.tally[DAMAGED_BYTES] += damaged
        packets[:count, LINK] = self._link
        return packets[:count], used


@kernel
def _pcap_packets(
    data: Octets, at: int, little: bool, unit_ns: int, more: bool, lost: bool, packets: Ints
) -> tuple[int, int, int, bool]:
    count = damaged = 0
    while at + _PACKET_HEADER <= len(data):
        time_s, part = ordered_u32(data, at, little), ordered_u32(data, at + 4, little)
        kept, sent = ordered_u32(data, at + 8, little), ordered_u32(data, at + 12, little)
        start = at + _PACKET_HEADER
        stop = start + kept
        most = min(sent + _ADDED_BYTES, limits.PACKET_BYTES) if lost else limits.PACKET_BYTES
        sound = 0 < kept <= most and part * unit_ns <= NS_PER_S
        # After damage, or if its lengths differ, a header needs another of the same day to follow.
        doubted = lost or kept != sent
        waits = stop + 4 > len(data) if more else stop > len(data) and not doubted
        if sound and waits:
            break
        if sound and doubted and stop + 4 <= len(data):
            sound = abs(ordered_u32(data, stop, little) - time_s) < 86400 and sent <= limits.MB
        if sound and stop <= len(data):
            packets[count, 0], packets[count, 1] = start, stop
            packets[count, 2] = time_s * NS_PER_S + part * unit_ns
            count, at, lost = count + 1, stop, False
        else:
            at, damaged, lost = at + 1, damaged + 1, True
    return count, at, damaged, lost


class Pcapng:
    def __init__(self, tally: Counter[str]) -> None:
        self.tally = tally
        self._order = "<"
        # For each interface of the section: its link, its unit of time and its offset, in seconds.
        self._interfaces = np.empty((limits.INTERFACES, 3))
        self._count = 0

    def packets(self, chunk: bytes, more: bool) -> tuple[Ints, int]:
        """Return the whole packets at the start of a chunk, and how many bytes they take."""
        packets = np.empty((len(chunk) // 16 + 1, 4), np.int64)
        count = at = 0
        while True:
            interfaces = self._interfaces[: self._count]
            count, at, damaged, size = _pcapng_packets(
                octets(chunk), at, self._order == "<", more, interfaces, packets, count
            )
            self.tally[DAMAGED_BYTES] += damaged
            if not size:
                return packets[:count], at
            self._describe(chunk[at : at + size])
            at += size

    def _describe(self, block: bytes) -> None:
        """Take in the header of a section or of an interface."""
        if block.startswith(PCAPNG_MAGIC):
            self._order, self._count = "<" if block[8] == 0x4D else ">", 0
            return
        if self._count == limits.INTERFACES:
            raise InputError(
                f"it has more than the limit of {limits.INTERFACES:,} interfaces. "
                "Save the one that carries CAT062 as a capture of its own."
            )
        unit_s, offset_s, at = 1e-6, 0, 16
        while at + 8 < len(block):
            option, size = struct.unpack_from(self._order + "HH", block, at)
            value = block[at + 4 : at + 4 + size]
            if option == _RESOLUTION_OPTION and value:
                unit_s = (2.0 if value[0] & 0x80 else 10.0) ** -(value[0] & 0x7F)
            elif option == _OFFSET_OPTION and len(value) == 8:
                (offset_s,) = struct.unpack(self._order + "q", value)
            at += 4 + (size + 3) // 4 * 4
        (link,) = struct.unpack_from(self._order + "H", block, 8)
        self._interfaces[self._count] = link, unit_s, offset_s
        self._count += 1


@kernel
def _pcapng_packets(
    data: Octets, at: int, little: bool, more: bool, interfaces: Floats, packets: Ints, count: int
) -> tuple[int, int, int, int]:
    """Go on until the data ends, or up to a block that describes packets, whose size comes last."""
    damaged, lost = 0, False
    while at + 12 <= len(data):
        kind = ordered_u32(data, at, little)
        order = data[at + 8] == 0x4D if kind == _SECTION else little
        size = ordered_u32(data, at + 4, order)
        sound = 12 <= size <= limits.PCAPNG_BLOCK_BYTES and size % 4 == 0
        sound &= not lost or kind in (_PACKET, _SECTION)
        if sound and at + size > len(data) and more:
            break
        if not sound or at + size > len(data) or ordered_u32(data, at + size - 4, order) != size:
            at, damaged, lost = at + 1, damaged + 1, True
            continue
        if kind in (_SECTION, _INTERFACE):
            return count, at, damaged, size
        if kind in (_PACKET, _OLD_PACKET, _SIMPLE_PACKET):
            start, kept, interface, ticks = at + 12, size - 16, 0, 0.0
            if kind != _SIMPLE_PACKET and size >= 32:
                start, kept = at + 28, ordered_u32(data, at + 20, little)
                interface = ordered_u32(data, at + 8, little)
                if kind == _OLD_PACKET:
                    interface = interface & 0xFFFF if little else interface >> 16
                ticks = ordered_u32(data, at + 12, little) * 2.0**32
                ticks += ordered_u32(data, at + 16, little)
            if interface < len(interfaces) and start <= start + kept <= at + size - 4:
                time_s = ticks * interfaces[interface, 1] + interfaces[interface, 2]
                packets[count, 0], packets[count, 1] = start, start + kept
                packets[count, 2] = time_s * NS_PER_S if 0 < time_s < _LATEST_S else 0.0
                packets[count, LINK] = interfaces[interface, 0]
                count += 1
            else:
                damaged += size
        at, lost = at + size, False
    return count, at, damaged, 0
