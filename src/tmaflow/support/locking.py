"""One writer at a time for a model, so that the last to stop does not undo the other's work."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from tmaflow.errors import InputError
from tmaflow.support.writing import undo_interrupted, was_interrupted

MODEL_FOLDER = "model"  # of a study, whose own lock is that of its model
_LOCK_NAME = ".lock"


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Hold the model in `folder` against other writers. A kill lets go of it too."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = FileLock(folder / _LOCK_NAME, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{folder} is being written by another tmaflow, such as `watch --learn`. "
            "Stop that first, or use another folder."
        ) from None
    except OSError as error:
        raise InputError(
            f"{folder} cannot be written: {error.strerror or error}. Use another folder."
        ) from None
    try:
        if folder.name == MODEL_FOLDER:
            undo_interrupted(folder.parent)
        yield
    finally:
        lock.release()
        if made and not any(folder.glob("[!.]*")):  # nothing came of it
            with suppress(OSError):
                (folder / _LOCK_NAME).unlink(missing_ok=True)
                for path in made:
                    path.rmdir()


def make_whole(study: Path) -> None:
    """Before a study is read, put it back as it was if the last run on it was killed."""
    if was_interrupted(study):
        with sole_writer(study / MODEL_FOLDER):
            pass
