"""A text file as blocks of whole lines."""

from collections.abc import Iterator

import numpy as np

from tmaflow.errors import InputError
from tmaflow.sources import limits
from tmaflow.sources.streams import Stream

_CACHED_BYTES = 1 << 17


def whole_lines(
    stream: Stream, header: bytes = b"", skip: int = 0, quoted: bool = False
) -> Iterator[bytes]:
    """Yield blocks that end where a line does, but for the last, each after a `header`.

    The first `skip` lines are left out. In `quoted` text, a line goes on between quotation marks.
    """
    bare_returns = stream.head.count(b"\r") > stream.head.count(b"\r\n") + 1
    left = b""
    for chunk, more in stream.chunks():
        if bare_returns:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        start = 0
        for _ in range(skip):
            start = chunk.find(b"\n", start) + 1 or len(chunk)
        skip = 0
        for at in range(start, len(chunk) - limits.LINE_BYTES, limits.LINE_BYTES // 2):
            _check_length(chunk.find(b"\n", at, at + limits.LINE_BYTES + 1) >= 0)
        # Short lines take far more memory as rows than as text, so fewer bytes are given at once.
        blocks = count_of(chunk, b"\n", start, len(chunk)) // limits.PIECE_ROWS + 1
        for block in range(1, blocks + 1):
            stop = cut = max(len(chunk) * block // blocks, start)
            if more or block < blocks:
                cut = _last_line_end(chunk, start, stop, left.count(b'"') if quoted else None)
            if cut > start or (left and not more and block == blocks):
                yield b"".join([header, left, memoryview(chunk)[start:cut]])
                left = b""
            left, start = left + chunk[cut:stop], stop
            _check_length(len(left) <= limits.LINE_BYTES)


def cut_short(stream: Stream) -> str:
    """Return the words under which an unfinished last line is counted."""
    return f"lines skipped at the end of {stream.name}, which is cut short"


def count_of(chunk: bytes, mark: bytes, start: int = 0, stop: int | None = None) -> int:
    """Return how often one byte, the `mark`, stands in a `chunk`."""
    if chunk.find(mark, start, stop) < 0:
        return 0
    data = np.frombuffer(chunk, np.uint8)[start:stop]
    parts = (data[at : at + _CACHED_BYTES] for at in range(0, len(data), _CACHED_BYTES))
    return sum(int(np.count_nonzero(part == mark[0])) for part in parts)  # far quicker than `count`


def _last_line_end(chunk: bytes, start: int, stop: int, quotes_before: int | None) -> int:
    cut = max(chunk.rfind(b"\n", start, stop) + 1, start)
    quotes = 0 if quotes_before is None else quotes_before + count_of(chunk, b'"', start, cut)
    while quotes % 2 and cut > start:
        cut, after = max(chunk.rfind(b"\n", start, cut - 1) + 1, start), cut
        quotes -= chunk.count(b'"', cut, after)
        _check_length(stop - cut <= limits.LINE_BYTES)
    return cut


def _check_length(within: bool) -> None:
    if not within:
        raise InputError(
            f"it has a line longer than the limit of {limits.LINE_BYTES // limits.MB} MB, or a "
            "quotation mark that is never closed. Save it with one report to a line."
        )
