"""Addresses as users give them, and sockets bound to them."""

import errno
import re
import socket
import sys
from typing import NamedTuple, Self

from tmaflow.errors import InputError

ON_WINDOWS = sys.platform == "win32"


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, option: str, default_host: str | None = None) -> Self:
        """Read `HOST:PORT`, `[IPV6]:PORT` or, where there is a default host, `PORT`."""
        label = r"[A-Za-z0-9_-]{1,63}"
        host = rf"(?:({label}(?:\.{label})*\.?)|\[([0-9A-Fa-f:.]+)\])"
        match = re.fullmatch(rf"(?:{host}:)?([0-9]{{1,5}})", text.strip())
        if match and (name := match[1] or match[2] or default_host) and int(match[3]) < 1 << 16:
            return cls(name, int(match[3]))
        form = "PORT or ADDRESS:PORT" if default_host else "HOST:PORT"
        raise InputError(f"{option} {text}: give {form}, with a port up to 65535.")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def bound(address: Address, kind: socket.SocketKind, option: str, reuse: bool) -> socket.socket:
    """Return a socket bound to an address of this machine."""
    server = socket.socket(socket.AF_INET6 if ":" in address.host else socket.AF_INET, kind)
    # Windows frees a closed server's port anyway, and takes reuse to mean sharing it with another.
    reuse &= not (ON_WINDOWS and kind == socket.SOCK_STREAM)
    try:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reuse)
        server.bind(address)
    except OSError as error:
        server.close()
        if error.errno == errno.EADDRINUSE:
            advice = f"port {address.port} is in use. Stop the program that has it, or give another"
        elif error.errno == errno.EACCES:
            advice = (
                f"port {address.port} needs special rights, or is reserved. Give another above 1023"
            )
        else:
            advice = f"{error.strerror}. Give an address of this machine"
        raise InputError(f"{option} {address}: {advice}.") from None
    return server
