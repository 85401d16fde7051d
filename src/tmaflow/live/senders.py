"""Whose datagrams a feed takes. UDP has no authentication, so strangers are kept out."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv6Address, ip_address, ip_network

from tmaflow.errors import InputError
from tmaflow.support.progress import Loss, tell

# Private (RFC 1918, 4193), link-local and loopback. Python's `is_private` takes in much more.
LOCAL_NETWORKS = (
    *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16", "127.0.0.0/8"),
    *("fc00::/7", "fe80::/10", "::1"),
    "0.0.0.0",  # a sender with no address yet, which no router passes on
)
_NAMED = 5  # strangers; a flood may come from any number of false addresses


class Senders:
    """Admits local senders and the `allowed` addresses or networks. `tally` counts the others."""

    def __init__(self, allowed: Iterable[str], tally: Counter[str]) -> None:
        try:
            self._networks = [ip_network(n, strict=False) for n in (*LOCAL_NETWORKS, *allowed)]
        except ValueError as error:
            raise InputError(
                f"--allow-from: {error}. Give one such as 203.0.113.7 or 203.0.113.0/24."
            ) from None
        self._tally, self._named = tally, set[str]()
        self._is_known = lru_cache(maxsize=256)(self._in_a_network)

    def _in_a_network(self, host: str) -> bool:
        address = ip_address(host.partition("%")[0])
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        return any(address in network for network in self._networks)

    def admit(self, host: str) -> bool:
        """Tell whether to take a datagram from `host`, and count it if not."""
        if self._is_known(host):
            return True
        if host not in self._named and len(self._named) < _NAMED:
            self._named.add(host)
            tell(f"Skipping {host}, which is not a local sender. To take it: --allow-from {host}")
        who = host if host in self._named else "further senders"
        self._tally[Loss(f"datagrams skipped from {who}, which --allow-from would admit")] += 1
        return False
