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
            if append and file.seekable() and file.tell():
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # an earlier watch was killed in the middle of a line
                    write(b"\n")
        yield write
    if path and not append and path.is_file():
        leave_note(path, _OF_A_REPLAY)


def _check_replaceable(path: Path) -> None:
    if path.is_file() and path.stat().st_size and read_note(path) != _OF_A_REPLAY:
        raise InputError(
            f"{path} is not as a replay left it. It may be the log of a live feed, and would be "
            "lost. Delete it, or choose another place with -o."
        )
