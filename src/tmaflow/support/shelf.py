"""A temporary folder for what a large run cannot hold in memory."""

import pickle
import tempfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from tmaflow.errors import InputError

Thing = TypeVar("Thing")


class Shelf:
    """The folder is private to this process, and lasts as long as anything can be fetched."""

    @cached_property
    def _folder(self) -> "tempfile.TemporaryDirectory[str]":
        return tempfile.TemporaryDirectory(prefix="tmaflow-")

    def put(self, thing: Thing) -> Callable[[], Thing]:
        """Write a `thing` away, and return what fetches it."""
        try:
            with (path := Path(self._folder.name, uuid4().hex)).open("wb") as file:
                pickle.dump(thing, file, pickle.HIGHEST_PROTOCOL)
        except OSError as error:
            raise InputError(
                f"So large an input needs room in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder that has more."
            ) from error
        return partial(self._fetch, path)

    def _fetch(self, path: Path) -> Any:
        with path.open("rb") as file:
            return pickle.load(file)
