"""Feeds from the network. A thread only receives, so nothing is missed during other work."""

import ipaddress
import queue
import socket
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import polars as pl

from tmaflow.errors import InputError
from tmaflow.live.addresses import ON_WINDOWS, Address, bound
from tmaflow.live.senders import Senders
from tmaflow.sources.asterix.decoder import Cat062Decoder
from tmaflow.sources.limits import LINE_BYTES, MB
from tmaflow.sources.options import ReadOptions
from tmaflow.sources.sbs import SbsDecoder
from tmaflow.support.progress import Loss, tell

POLL_S = 0.2  # the longest that anything waits without looking whether it should stop

_LARGEST_READ = 1 << 16
_BACKLOG_BYTES, _BATCH_BYTES = 64 * MB, MB
_OVERHEAD_BYTES = 150  # of holding one read
_CONNECT_S, _FIRST_RETRY_S, _LAST_RETRY_S = 5.0, 0.5, 30.0
_DEAD_S = 150.0  # receivers send a heartbeat each minute
_OVERRUN = Loss("bytes skipped because they came faster than they were answered")


class Feed(ABC):
    """A source of reports. `tally` counts what it has skipped or assumed."""

    name: str
    tally: Counter[str]
    ended = False
    reconnecting = False
    speed = 1.0  # of its traffic's time against the clock

    @abstractmethod
    def take(self) -> pl.DataFrame | None:
        """Return the reports that have come, waiting up to `POLL_S` for some."""

    @abstractmethod
    def close(self) -> None:
        """Let go of sockets and files."""


class _NetworkFeed(Feed):
    def __init__(self, name: str, tally: Counter[str]) -> None:
        self.name, self.tally = name, tally
        self._closing = threading.Event()
        self._backlog: queue.SimpleQueue[tuple[bytes, float]] = queue.SimpleQueue()
        self._put_bytes = self._taken_bytes = 0  # each is written by one thread only
        self._thread = threading.Thread(target=self._receive, name="feed", daemon=True)
        self._thread.start()

    @abstractmethod
    def _receive(self) -> None: ...

    @abstractmethod
    def _decode(self, reads: list[bytes], received_s: list[float]) -> pl.DataFrame: ...

    def _put(self, data: bytes) -> None:
        if self._put_bytes - self._taken_bytes > _BACKLOG_BYTES:
            self.tally[_OVERRUN] += len(data)
            return
        self._put_bytes += len(data) + _OVERHEAD_BYTES
        self._backlog.put((data, time.time()))

    def take(self) -> pl.DataFrame | None:
        reads: list[bytes] = []
        received_s, limit = [], self._taken_bytes + _BATCH_BYTES
        with suppress(queue.Empty):
            while self._taken_bytes < limit:
                data, at_s = self._backlog.get(block=not reads, timeout=POLL_S)
                self._taken_bytes += len(data) + _OVERHEAD_BYTES
                reads.append(data)
                received_s.append(at_s)
        return self._decode(reads, received_s) if reads else None

    def close(self) -> None:
        self._closing.set()
        self._thread.join(2 * POLL_S)  # it may be stuck in a look-up, and holds nothing to save


class UdpFeed(_NetworkFeed):
    """CAT062 datagrams, to this machine or a multicast group, from local or `allowed` senders."""

    def __init__(
        self,
        address: Address,
        options: ReadOptions,
        interface: str | None,
        allowed: Iterable[str] = (),
    ) -> None:
        group, tally = _is_group(address.host), Counter[str]()
        self._senders = Senders(allowed, tally)
        if interface and not group:
            raise InputError(
                "--interface is for multicast. Give --udp GROUP:PORT, or leave it out."
            )
        # Binding to the group keeps out other groups on the port. Windows refuses to, and keeps
        # them out by itself.
        local = address._replace(host="0.0.0.0") if group and ON_WINDOWS else address
        # Several programs may hear one group, but a second one on a unicast port steals reports.
        self._socket = bound(local, socket.SOCK_DGRAM, "--udp", reuse=group)
        self._socket.settimeout(POLL_S)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 * MB)
        if group:
            self._join(address, interface or "0.0.0.0")
        self.address = address._replace(port=self._socket.getsockname()[1])
        super().__init__(f"UDP {self.address}", tally)
        self._decoder, self._warned = Cat062Decoder(options, self.tally), False

    def _join(self, group: Address, interface: str) -> None:
        try:
            membership = socket.inet_aton(group.host) + socket.inet_aton(interface)
            self._socket.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
        except OSError as error:
            self._socket.close()
            raise InputError(
                f"--udp {group}: the group cannot be joined ({error.strerror or error}). Give an "
                "IPv4 group, and with --interface this machine's IPv4 address on that network."
            ) from None

    def _receive(self) -> None:
        with self._socket:
            while not self._closing.is_set():
                with suppress(TimeoutError):
                    data, (host, *_) = self._socket.recvfrom(_LARGEST_READ)
                    if self._senders.admit(host):
                        self._put(data)

    def _decode(self, reads: list[bytes], received_s: list[float]) -> pl.DataFrame:
        reports = self._decoder.decode(reads, received_s)
        try:
            self._decoder.check_feed()
        except InputError as error:  # a burst of garbage looks the same, and must not end the watch
            if not self._warned:
                tell(f"{self.name}: {error}")
            self._warned = True
        return reports


def _is_group(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_multicast
    except ValueError:
        return False


class SbsFeed(_NetworkFeed):
    """SBS-1 lines from a receiver, to which it connects again for as long as it takes."""

    def __init__(self, address: Address, options: ReadOptions) -> None:
        self._address = address
        super().__init__(f"SBS-1 {address}", Counter())
        self._decoder = SbsDecoder(options, self.tally)

    def _receive(self) -> None:
        retry_s = _FIRST_RETRY_S
        while True:
            began_s = time.monotonic()
            try:
                with socket.create_connection(self._address, _CONNECT_S) as connection:
                    began_s, self.reconnecting = time.monotonic(), False
                    cause = self._read_lines(connection)
            except OSError as error:
                cause = error.strerror or str(error)
            if self._closing.is_set():
                return
            if time.monotonic() - began_s > _LAST_RETRY_S:  # it was sound for a good while
                retry_s = _FIRST_RETRY_S
            self.reconnecting = True
            tell(f"{self.name}: {cause}. Trying again in {retry_s:g} s.")
            if self._closing.wait(retry_s):
                return
            retry_s = min(2 * retry_s, _LAST_RETRY_S)

    def _read_lines(self, connection: socket.socket) -> str:
        """Pass on whole lines until the connection ends, and return why it did."""
        connection.settimeout(POLL_S)
        rest, heard_s = b"", time.monotonic()
        try:
            while not self._closing.is_set() and time.monotonic() - heard_s < _DEAD_S:
                try:
                    data = connection.recv(_LARGEST_READ)
                except TimeoutError:
                    continue
                if not data:
                    return "the receiver closed the connection"
                lines, end, rest = (rest + data).rpartition(b"\n")
                heard_s = time.monotonic()
                if end:
                    self._put(lines + end)
                if len(rest) > LINE_BYTES:
                    return "it sends no lines, so it is not SBS-1 (usually port 30003)"
            return f"nothing came for {_DEAD_S:g} s"
        finally:
            self.tally[Loss("SBS-1 lines skipped that were cut short")] += bool(rest)

    def _decode(self, reads: list[bytes], received_s: list[float]) -> pl.DataFrame:
        return self._decoder.decode(reads, received_s)
