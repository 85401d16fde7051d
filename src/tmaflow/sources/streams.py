"""The bytes of a file, unpacked, in chunks of bounded size."""

import bz2
import codecs
import gzip
import lzma
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO, Any, TypeVar

from tmaflow.errors import InputError
from tmaflow.sources import limits
from tmaflow.sources.archives import ZIP_ERRORS, File, Member, damaged, too_expansive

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

    def ahead(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        """Return `made_ahead` of the pieces, unless the file is too small to give several."""
        return made_ahead(pieces) if len(self.head) == limits.HEAD_BYTES else pieces

    def whole(self, limit: int, remedy: str) -> bytes:
        """Return all the content, for a format that cannot be read in pieces."""
        parts = []
        for chunk, _ in self.chunks():
            if self._given > limit:
                raise InputError(f"it is over the limit of {limit // limits.MB:,} MB. {remedy}")
            parts.append(chunk)
        return b"".join(parts)


def _unpacked(read: Callable[[], bytes]) -> bytes:
    try:
        return read()
    except (*ZIP_ERRORS, OSError, lzma.LZMAError) as error:
        raise damaged(error) from None


def made_ahead(pieces: Iterator[Piece]) -> Iterator[Piece]:
    """Yield the pieces, each made on another thread while the last is used."""
    boxed = ([piece] for piece in pieces)
    with ThreadPoolExecutor(1) as pool:
        coming: Future[list[Piece]] = pool.submit(next, boxed, [])
        while box := coming.result():
            coming = pool.submit(next, boxed, [])
            yield box.pop()


@contextmanager
def opened(path: File) -> Iterator[Stream]:
    with path.open("rb") as file:
        yield Stream(path, file)
