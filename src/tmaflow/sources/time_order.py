"""Reports of any number and in any order, sorted by time on disk."""

import io
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import polars as pl

from tmaflow.errors import InputError
from tmaflow.reports import in_order

_SPAN_S = 6 * 3600  # of traffic, held in memory at once
_UNSPOOLED_BYTES = 1 << 25


class SortedReports:
    """Takes all the pieces, then gives them back a span at a time. Its length is the spans left."""

    def __init__(self, pieces: Iterable[pl.DataFrame]) -> None:
        self._spool = tempfile.SpooledTemporaryFile(_UNSPOOLED_BYTES)  # noqa: SIM115 (see `close`)
        parts: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        span = (pl.col("timestamp").dt.epoch("s") // _SPAN_S).fill_null(0)
        try:
            for piece in pieces:
                known = (c for c in piece if c.name == "timestamp" or c.null_count() < len(c))
                for (key,), part in pl.DataFrame([*known]).group_by(span):
                    written = io.BytesIO()
                    part.write_ipc(written, compression="lz4")
                    parts[key].append((self._spool.tell(), self._spool.write(written.getvalue())))
            self._spool.flush()
        except OSError as error:
            self.close()
            raise InputError(
                f"The reports cannot be sorted in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from None
        except BaseException:
            self.close()
            raise
        self._left = [parts[key] for key in sorted(parts, reverse=True)]

    def __len__(self) -> int:
        return len(self._left)

    def take(self) -> pl.DataFrame:
        """Return the earliest span that is left, in order."""
        tables = []
        for start, size in self._left.pop():
            self._spool.seek(start)
            tables.append(pl.read_ipc(self._spool.read(size)))
        return in_order(pl.concat(tables, how="diagonal"))

    def close(self) -> None:
        with suppress(OSError):  # what a full disk could not take is not wanted any more
            self._spool.close()
