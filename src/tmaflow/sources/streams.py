"""The bytes of a file, unpacked, in chunks of bounded size."""

import bz2
import codecs
import gzip
import lzma
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, TypeVar

from tmaflow.errors import InputError
from tmaflow.sources import limits
from tmaflow.sources.archives import ZIP_ERRORS, File, Member, damaged, too_expansive
from tmaflow.support.threads import prefetch

Piece = TypeVar("Piece")

_PACKINGS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    **dict.fromkeys(
        (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
        lambda file: codecs.EncodedFile(file, "utf-8", "utf-16", "replace"),
    ),
}
# A table has few letters to go by, and each further candidate is mistaken for one of these.
_ENCODINGS = ("utf-8", "cp1252", "gb18030")
_OTHER_KIND = (
    "it is not of a kind that tmaflow reads. Give CAT062 (pcap, pcapng, FINAL or bare blocks), "
    "Parquet, CSV, JSON, KML, an SBS-1 log, or a zip of these."
)


class UnknownKindError(InputError):
    """A file that holds no traffic, as against traffic that cannot be read."""

    def __init__(self, why: str = _OTHER_KIND) -> None:
        super().__init__(why)


class Stream:
    """An open file. `head` is its first bytes, which `chunks` gives again."""

    def __init__(self, path: File, file: Any) -> None:
        self.path, self._file = path, file
        first = _unpacked(lambda: file.peek(8))
        unpack = next((f for magic, f in _PACKINGS.items() if first.startswith(magic)), None)
        self.packed = unpack is not None
        self._content: IO[bytes] = unpack(file) if unpack else file
        self._given = 0
        self._encoding: str | None = None
        self.head = self._read(limits.HEAD_BYTES)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def stem(self) -> str:
        return self.name.split(".")[0]

    def _read(self, size: int) -> bytes:
        data = _unpacked(lambda: self._content.read(size))
        self._given += len(data)
        if isinstance(self.path, Member):
            if self._given > self.path.most_bytes:
                raise too_expansive()
        elif (
            self._given > limits.CHUNK_BYTES and self._given > limits.EXPANSION * self._file.tell()
        ):
            raise too_expansive()
        return data

    def chunks(self) -> Iterator[tuple[bytes, bool]]:
        """Yield each chunk, and whether more may follow."""
        chunk = self.head + self._read(limits.CHUNK_BYTES)
        while following := self._read(limits.CHUNK_BYTES):
            yield chunk, True
            chunk = following
        yield chunk, False

    def as_utf8(self, lines: bytes) -> bytes:
        """Return some of its `lines` in UTF-8. The first beyond ASCII decide the encoding."""
        if lines.isascii():
            return lines
        if self._encoding is None:
            import chardet  # slow to import

            found = chardet.detect(lines, include_encodings=_ENCODINGS, max_bytes=len(lines))
            self._encoding = found["encoding"] or "utf-8"
        return lines.decode(self._encoding, "replace").encode()

    def ahead(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        """Return `prefetch` of the pieces, unless the file is too small to give several."""
        return prefetch(pieces) if len(self.head) == limits.HEAD_BYTES else pieces

    def up_to(self, limit: int, remedy: str) -> Iterator[bytes]:
        """Yield all the content, for a format that is held whole and so has a `limit`."""
        for chunk, _ in self.chunks():
            if self._given > limit:
                raise InputError(f"it is over the limit of {limit // limits.MB:,} MB. {remedy}")
            yield chunk


def _unpacked(read: Callable[[], bytes]) -> bytes:
    try:
        return read()
    except (*ZIP_ERRORS, OSError, lzma.LZMAError) as error:
        raise damaged(error) from None


@contextmanager
def opened(path: File) -> Iterator[Stream]:
    with path.open("rb") as file:
        yield Stream(path, file)
