"""The UDP payloads of captured packets, with fragments put together again."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from tmaflow.sources import limits
from tmaflow.sources.asterix.captures import LINK
from tmaflow.sources.asterix.octets import (
    NS_PER_S,
    RECEIVED_NS,
    START,
    STOP,
    Octets,
    octets,
    u8,
    u16,
)
from tmaflow.support.arrays import Ints
from tmaflow.support.kernels import kernel
from tmaflow.support.progress import Loss

# For each type of link: the size of its header, and where that names the protocol, if it does.
_LINKS = {0: (4, -1), 108: (4, -1), 1: (14, 12), 113: (16, 14), 276: (20, 0)}
_LINKS |= dict.fromkeys([12, 14, 101, 228, 229], (0, -1))
_HEADERS = np.array([_LINKS.get(link, (-1, -1)) for link in range(max(_LINKS) + 2)])
_IPV4, _IPV6, _UDP, _IPV6_FRAGMENT, _UDP_HEADER = 0x0800, 0x86DD, 17, 44, 8

# A datagram is a span, then its port or why it has none, then where its IP header starts.
_PORT, _IP = 3, 4
_FRAGMENT, _NOT_UDP, _UNKNOWN_LINK = -1, -2, -3
_SKIPPED = {
    _NOT_UDP: "packets skipped that are not UDP",
    _UNKNOWN_LINK: "packets skipped whose type of link is not Ethernet, Linux, loopback or raw IP",
}
_INCOMPLETE = "datagrams skipped because a fragment is missing"
_COST_BYTES = 256  # of holding a fragment, however small


@dataclass
class _Waiting:
    since_ns: int
    parts: dict[int, bytes] = field(default_factory=dict)
    held: int = 0
    size: int | None = None  # known once the last fragment has come


class Datagrams:
    """Holds the fragments that wait from one chunk to the next."""

    def __init__(self, ports: tuple[int, ...], tally: Counter[str]) -> None:
        self.ports, self.tally = ports, tally
        self.other_ports: set[int] = set()
        self._waiting: dict[bytes, _Waiting] = {}
        self._held_bytes = 0

    def payloads(self, chunk: bytes, packets: Ints) -> tuple[bytes, Ints]:
        """Return the chunk with reassembled datagrams after it, and the spans of all payloads."""
        found = np.empty((len(packets), 5), np.int64)
        _find_udp(octets(chunk), packets, found)
        ports = found[:, _PORT]
        if (ports == _FRAGMENT).any():
            chunk = self._reassemble(chunk, found)
        for why, words in _SKIPPED.items():
            self.tally[words] += int(np.count_nonzero(ports == why))
        wanted = np.isin(ports, self.ports) if self.ports else ports >= 0
        if wanted.all():
            return chunk, np.ascontiguousarray(found[:, :_PORT])
        others = ports[~wanted & (ports >= 0)]
        self.other_ports.update(np.unique(others).tolist())
        self.tally[Loss("datagrams skipped that went to another port")] += len(others)
        return chunk, np.ascontiguousarray(found[wanted, :_PORT])

    def finish(self) -> None:
        self.tally[_INCOMPLETE] += len(self._waiting)

    def _reassemble(self, chunk: bytes, found: Ints) -> bytes:
        """Make the row of each fragment that completes a datagram stand for all of it."""
        wholes, end = [chunk], len(chunk)
        rows = np.flatnonzero(found[:, _PORT] == _FRAGMENT)
        for row, (start, stop, now_ns, _, ip) in zip(rows, found[rows].tolist(), strict=True):
            if chunk[ip] >> 4 == 4:
                key = chunk[ip + 4 : ip + 6] + chunk[ip + 12 : ip + 20]
                flags = int.from_bytes(chunk[ip + 6 : ip + 8])
                offset, last = (flags & 0x1FFF) * 8, not flags & 0x2000
            else:
                key = chunk[start - 4 : start] + chunk[ip + 8 : ip + 40]
                flags = int.from_bytes(chunk[start - 6 : start - 4])
                offset, last = flags & 0xFFF8, not flags & 1
            whole = self._add(key, offset, chunk[start:stop], last, now_ns)
            if whole is not None:
                size = max(min(len(whole), int.from_bytes(whole[4:6])), _UDP_HEADER)
                found[row, :_IP] = end + _UDP_HEADER, end + size, now_ns, int.from_bytes(whole[2:4])
                wholes.append(whole.ljust(_UDP_HEADER, b"\0"))
                end += len(wholes[-1])
        return b"".join(wholes)

    def _add(self, key: bytes, offset: int, part: bytes, last: bool, now_ns: int) -> bytes | None:
        while self._waiting:  # the oldest give way, before their number can be used again
            oldest, waiting = next(iter(self._waiting.items()))
            recent = abs(now_ns - waiting.since_ns) < limits.FRAGMENT_WAIT_S * NS_PER_S
            if recent and self._held_bytes < limits.FRAGMENT_BYTES:
                break
            self._release(oldest)
            self.tally[_INCOMPLETE] += 1
        waiting = self._waiting.setdefault(key, _Waiting(now_ns))
        if offset not in waiting.parts:
            waiting.parts[offset] = part
            waiting.held += len(part)
            self._held_bytes += len(part) + _COST_BYTES
        if last:
            waiting.size = offset + len(part)
        if waiting.held != waiting.size:
            return None
        self._release(key)
        return b"".join(waiting.parts[offset] for offset in sorted(waiting.parts))

    def _release(self, key: bytes) -> None:
        waiting = self._waiting.pop(key)
        self._held_bytes -= waiting.held + _COST_BYTES * len(waiting.parts)


@kernel
def _find_udp(data: Octets, packets: Ints, found: Ints) -> None:
    for row in range(len(packets)):
        at, stop = packets[row, START], packets[row, STOP]
        link = min(packets[row, LINK], len(_HEADERS) - 1)
        header, named_at = _HEADERS[link, 0], _HEADERS[link, 1]
        found[row, RECEIVED_NS] = packets[row, RECEIVED_NS]
        found[row, _PORT] = _NOT_UDP if header >= 0 else _UNKNOWN_LINK
        if header < 0 or at + header > stop:
            continue
        protocol = u16(data, at + named_at) if named_at >= 0 else _IPV4
        at += header
        while protocol in (0x8100, 0x88A8, 0x9100) and at + 4 <= stop:  # VLAN tags
            protocol, at = u16(data, at + 2), at + 4
        if protocol not in (_IPV4, _IPV6) or at + 20 > stop:
            continue

        found[row, _IP] = at
        if u8(data, at) >> 4 == 4:
            carried, fragment = u8(data, at + 9), u16(data, at + 6) & 0x3FFF != 0
            size = u16(data, at + 2)  # 0 if left for the network card to fill in
            at, stop = at + max(u8(data, at) & 15, 5) * 4, min(stop, at + size) if size else stop
        elif u8(data, at) >> 4 == 6:
            carried, fragment = u8(data, at + 6), False
            at, stop = at + 40, min(stop, at + 40 + u16(data, at + 4))
            while carried in (0, 43, 60, _IPV6_FRAGMENT) and not fragment and at + 8 <= stop:
                fragment = carried == _IPV6_FRAGMENT
                carried, at = u8(data, at), at + (8 if fragment else 8 + 8 * u8(data, at + 1))
        else:
            continue
        if carried == _UDP and fragment and at < stop:
            found[row, START], found[row, STOP], found[row, _PORT] = at, stop, _FRAGMENT
        elif carried == _UDP and at + _UDP_HEADER <= stop:
            found[row, START] = at + _UDP_HEADER
            found[row, STOP] = min(stop, at + max(u16(data, at + 4), _UDP_HEADER))
            found[row, _PORT] = u16(data, at + 2)
