"""Where a watch writes its lines: standard output, a live feed's log, or a replay's."""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tmaflow.errors import InputError
from tmaflow.support.writing import leave_note, read_note

Write = Callable[[bytes], object]

_OF_A_REPLAY = {"written by": "replay"}
_MARK_BYTES = 4096


@contextmanager
def lines_to(path: Path | None, append: bool) -> Iterator[Write]:
    """Yield a function that writes to `path`, or to standard output, without delay.

    A live feed will `append`. A replay replaces only what a replay wrote, which can be made again.
    """

    @contextmanager
    def naming() -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            if path is None and error.errno == errno.EINVAL:  # a closed pipe, on Windows
                raise BrokenPipeError from None
            raise InputError(
                f"{path or 'Standard output'} cannot be written: {error.strerror}. "
                "Choose another place with -o."
            ) from None

    def write(lines: bytes) -> None:
        with naming():
            if path and not append and file.seekable() and not file.tell():
                _mark_of(path).write_bytes(lines[:_MARK_BYTES])
            file.write(lines)
            file.flush()

    with naming(), ExitStack() as stack:
        if path is None:
            file = sys.stdout.buffer
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not append:
                _check_replaceable(path)
            file = stack.enter_context(path.open("ab+" if append else "wb"))
            _mark_of(path).unlink(missing_ok=True)
            if append and file.seekable() and file.tell():
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # an earlier watch was killed in the middle of a line
                    write(b"\n")
        yield write
    if path and not append and path.is_file():
        leave_note(path, _OF_A_REPLAY)
        _mark_of(path).unlink(missing_ok=True)


def _mark_of(path: Path) -> Path:
    """Return where a replay keeps its first bytes until it ends, to show the file to be its own."""
    return path.with_name(f".{path.name}.replaying")


def _check_replaceable(path: Path) -> None:
    if not path.is_file() or not path.stat().st_size or read_note(path) == _OF_A_REPLAY:
        return
    mark = _mark_of(path).read_bytes() if _mark_of(path).is_file() else b""
    with path.open("rb") as file:
        start = file.read(len(mark))
    if not (start and mark.startswith(start)):
        raise InputError(
            f"{path} is not as a replay left it. It may be the log of a live feed, and would be "
            "lost. Delete it, or choose another place with -o."
        )
