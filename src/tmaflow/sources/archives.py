"""The files inside a zip, which is read as a folder is."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from tmaflow.errors import InputError
from tmaflow.sources import limits

ZIP_ERRORS = (zipfile.BadZipFile, NotImplementedError, EOFError, zlib.error)

_ENCRYPTED = 1
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # the others unpack all at once


@dataclass(frozen=True)
class Member:
    """A file in an open zip. It may unpack to `most_bytes`, its share of the zip's limit."""

    archive: zipfile.ZipFile
    entry: zipfile.ZipInfo
    most_bytes: int

    @property
    def name(self) -> str:
        """Its name without its folders."""
        return PurePosixPath(str(self)).name

    def __str__(self) -> str:
        return self.entry.filename.replace("\\", "/")

    def open(self, _: str = "rb") -> IO[bytes]:
        """Open it for reading bytes."""
        if self.entry.flag_bits & _ENCRYPTED or self.entry.compress_type not in _BOUNDED_METHODS:
            raise InputError("it has a password, or is packed in an unusual way. Unpack it first.")
        try:
            return self.archive.open(self.entry)
        except (*ZIP_ERRORS, ValueError, OSError) as error:
            raise damaged(error) from None


File = Path | Member


def damaged(error: Exception) -> InputError:
    """Return the refusal of a file whose unpacking ended in `error`."""
    return InputError(f"it is cut short or damaged ({str(error)[:200]}). Copy it again.")


def too_expansive() -> InputError:
    """Return the refusal of a file that unpacks to too much."""
    return InputError(
        f"it unpacks to more than the limit of {limits.EXPANSION} times its size, which "
        "no record of traffic does. If it is one, unpack it first."
    )


@contextmanager
def members_of(file: File) -> Iterator[list[Member]]:
    """Yield the files of the zip in `file` that are not hidden. Nothing is written to disk."""
    if isinstance(file, Member):
        raise InputError("it is a zip inside a zip. Unpack the outer one first.")
    try:
        archive = zipfile.ZipFile(file)
    except (*ZIP_ERRORS, ValueError, OSError) as error:
        raise damaged(error) from None
    with archive:
        entries, size = archive.infolist(), file.stat().st_size
        if len(entries) > limits.ZIP_MEMBERS:
            raise InputError(
                f"it holds more than the limit of {limits.ZIP_MEMBERS:,} files. Unpack it first."
            )
        unpacked = sum(entry.file_size for entry in entries)
        overlapping = sum(entry.compress_size for entry in entries) > size
        if overlapping or unpacked > max(limits.CHUNK_BYTES, limits.EXPANSION * size):
            raise too_expansive()
        spare = limits.CHUNK_BYTES // max(len(entries), 1)
        members = (
            Member(archive, e, max(e.file_size, spare + limits.EXPANSION * e.compress_size))
            for e in entries
        )
        yield [m for m in members if not (str(m).endswith("/") or _is_hidden(m))]


def _is_hidden(member: Member) -> bool:
    return any(part.startswith(".") and part != ".." for part in PurePosixPath(str(member)).parts)
