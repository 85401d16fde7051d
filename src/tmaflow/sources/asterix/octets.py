"""Numbers out of bytes, for kernels. The caller has checked that the bytes are there."""

import numpy as np
from numpy.typing import NDArray

from tmaflow.support.kernels import inner

Octets = NDArray[np.uint8]
NS_PER_S = 1_000_000_000

# Columns of a table of spans: where a payload lies in a chunk, and when it was received.
START, STOP, RECEIVED_NS = range(3)


def octets(data: bytes) -> Octets:
    return np.frombuffer(data, np.uint8)


@inner
def u8(data: Octets, at: int) -> int:
    # An unsigned index spares Numba's test for a negative one, and a signed result mixes freely.
    return np.int64(data[np.uint64(at)])  # type: ignore[return-value]


@inner
def u16(data: Octets, at: int) -> int:
    return u8(data, at) << 8 | u8(data, at + 1)


@inner
def u32(data: Octets, at: int) -> int:
    return u16(data, at) << 16 | u16(data, at + 2)


@inner
def ordered_u32(data: Octets, at: int, little_endian: bool) -> int:
    big = u32(data, at)
    little = big >> 24 | big >> 8 & 0xFF00 | (big & 0xFF00) << 8 | (big & 0xFF) << 24
    return little if little_endian else big


@inner
def signed(value: int, bits: int) -> int:
    """Return the lowest bits of a value, read as two's complement."""
    return value << 64 - bits >> 64 - bits
