"""The frames of FINAL and RFF recordings."""

import datetime as dt
import re
from contextlib import suppress

import numpy as np

from tmaflow.sources.asterix.layout import IS_CATEGORY
from tmaflow.sources.asterix.octets import NS_PER_S, Octets, octets, ordered_u32, u8, u16, u32
from tmaflow.support.arrays import Ints
from tmaflow.support.kernels import kernel

RFF_HEADER = 128
_FINAL_TRAILER = 0xA5A5A5A5
# The spellings of the start in an RFF header. Only a leading space marks the American one.
_RFF_STARTS = ("%Y-%m-%d %H:%M:%S", "%d/%m/%y %H:%M:%S", " %m/%d/%y %H:%M:%S", "%m/%d/%y %H:%M:%S")


def rff_start_ns(header: bytes) -> int:
    """Return when an RFF recording began, by its `header`, or 0 if that does not say."""
    text = re.split(rb"[^-/: 0-9]", header[:19])[0].decode().rstrip()
    for spelling in _RFF_STARTS:
        with suppress(ValueError):
            start = dt.datetime.strptime(text, spelling).replace(tzinfo=dt.UTC)
            return int(start.timestamp()) * NS_PER_S if 1990 <= start.year < 2200 else 0
    return 0


def find_frames(chunk: bytes, at: int, final: bool, more: bool) -> tuple[Ints, int, int]:
    """Return the spans of FINAL or RFF frames, the bytes used, and how many were damaged."""
    spans = np.empty((len(chunk) // 9 + 1, 3), np.int64)
    count, used, damaged = _frames(octets(chunk), at, final, more, spans)
    return spans[:count], used, damaged


@kernel
def _frames(data: Octets, at: int, final: bool, more: bool, spans: Ints) -> tuple[int, int, int]:
    count = damaged = 0
    lost = False
    while at + 9 + 3 * final <= len(data):
        if final:
            start, end = at + 8, at + u16(data, at)
            stop, time_ms = end - 4, (u32(data, at + 4) & 0xFFFFFF) * 10
        else:
            start, end = at + 6, at + 6 + (u8(data, at + 4) | u8(data, at + 5) << 8)
            stop, time_ms = end, ordered_u32(data, at, not final)
        if end > len(data) and more:
            break
        sound = start <= stop and end <= len(data)
        if sound and final:
            sound = u32(data, stop) == _FINAL_TRAILER
        if sound and (lost or not final):  # blocks must fill it, or it may be a chance
            block = start
            while block + 3 <= stop and IS_CATEGORY[u8(data, block)] and u16(data, block + 1) > 3:
                block += u16(data, block + 1)
            sound = start < block == stop
        if sound:
            # Recorders' clocks are not UTC, and serve only to tell which blocks came together.
            spans[count, 0], spans[count, 1], spans[count, 2] = start, stop, time_ms * 1_000_000
            count, at, lost = count + 1, end, False
        else:
            at, damaged, lost = at + 1, damaged + 1, True
    return count, at, damaged
