"""A text file as blocks of whole lines."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from tmaflow.errors import InputError
from tmaflow.sources import limits
from tmaflow.sources.streams import Stream

_NEWLINE, _QUOTE = ord("\n"), ord('"')


def whole_lines(stream: Stream, skip: int = 0, quoted: bool = False) -> Iterator[memoryview]:
    """Yield blocks that end where a line does, but for the last, after skipping some lines.

    In `quoted` text, a line break between quotation marks does not end a line.
    """
    bare_returns = stream.head.count(b"\r") > stream.head.count(b"\r\n") + 1
    left = b""
    for chunk, more in stream.chunks():
        chunk = left + chunk
        if bare_returns:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        start = 0
        for _ in range(skip):
            start = chunk.find(b"\n", start) + 1 or len(chunk)
        skip = 0
        data = np.frombuffer(chunk, np.uint8)[start:]
        ends = np.flatnonzero(data == _NEWLINE) + 1
        if quoted and chunk.find(b'"', start) >= 0:
            ends = ends[np.flatnonzero(data == _QUOTE).searchsorted(ends) % 2 == 0]
        if np.diff(ends, prepend=0, append=len(data)).max() > limits.LINE_BYTES:
            raise InputError(
                f"it has a line longer than the limit of {limits.LINE_BYTES // limits.MB} MB, or a "
                "quotation mark that is never closed. Save it with one report to a line."
            )
        cuts = [0, *ends[limits.PIECE_ROWS :: limits.PIECE_ROWS], ends[-1] if len(ends) else 0]
        if not more:
            cuts[-1] = len(data)
        yield from (data[a:b].data for a, b in pairwise(cuts) if b > a)
        left = data[cuts[-1] :].tobytes()
