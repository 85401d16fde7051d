"""A user's files and frames, read piece by piece and in bounded memory."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from tmaflow.sources.inputs import (
    check_odd_flights,
    merged,
    paths_and_frames,
    plan_files,
    read_pieces,
)
from tmaflow.sources.limits import MB
from tmaflow.sources.options import ReadOptions
from tmaflow.support.progress import step
from tmaflow.support.threads import prefetch
from tmaflow.support.workers import Workers

Reduced = TypeVar("Reduced")

Part = tuple[Any, ReadOptions]

_SLICE_ROWS = 200_000  # the work on so many stays in the cache, and in memory already mapped
_BUNDLE_BYTES = MB
_HELD_BYTES = 32 * MB  # on disk. In memory, a packed table can be 16 times as large
_MANY_FILES, _HELD_FOLDER_BYTES = 50, 64 * MB  # with so many, it is opening them that takes time


@dataclass(frozen=True)
class Inputs:
    """Files and frames, each with the options that let it be read alone."""

    parts: list[Part]
    name: str
    workers: Workers
    held: list[pl.DataFrame] = field(default_factory=list)  # all pieces, until they are let go
    held_notes: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, source: Any, options: ReadOptions, workers: Workers) -> "Inputs":
        paths, tables = paths_and_frames(source)
        files = plan_files(paths, options)
        if workers.client:  # a worker has a working folder of its own
            files = [(path.resolve(), its) for path, its in files]
        frames = [(table, options) for table in tables]
        name = paths[0].name or str(paths[0]) if paths else "The table"
        more = f" and {others} more" if (others := len(paths) + len(tables) - 1) else ""
        return cls([*files, *frames], name + more, workers)

    def for_two_passes(self) -> "Inputs":
        """Hold a modest input in memory, so that it is read only once."""
        most_bytes = _HELD_FOLDER_BYTES if len(self.parts) >= _MANY_FILES else _HELD_BYTES
        if sum(map(_bytes, self.parts)) > most_bytes:
            return self
        notes: Counter[str] = Counter()
        pieces = self.reduce("Reading", pl.DataFrame.clone, notes)
        return replace(self, held=pieces, held_notes=notes)

    def reduce(
        self, doing: str, work: Callable[[pl.DataFrame], Reduced], notes: Counter[str]
    ) -> list[Reduced]:
        """Return `work` of every piece of every part."""
        step(doing)
        if self.held:
            notes.update(self.held_notes)
            return list(self.workers.map(work, self.held))
        reduced: list[Reduced] = []
        bundles = list(_bundles(self.parts))
        for done, (pieces, tally) in enumerate(self.workers.map(partial(_reduce, work), bundles)):
            reduced += pieces
            notes.update(tally)
            check_odd_flights(self.parts, notes)
            step(doing, (done + 1) / len(bundles))
        return reduced


def _bytes(part: Part) -> float:
    return part[0].stat().st_size if isinstance(part[0], Path) else math.inf


def _bundles(parts: list[Part]) -> Iterator[list[Part]]:
    """Yield large parts alone, and small ones together."""
    bundle, size = list[Part](), 0.0
    for part in parts:
        if (size := size + _bytes(part)) > _BUNDLE_BYTES and bundle:
            yield bundle
            bundle, size = [], _bytes(part)
        bundle.append(part)
    yield bundle


def _reduce(
    work: Callable[[pl.DataFrame], Reduced], bundle: list[Part]
) -> tuple[list[Reduced], Counter[str]]:
    tally: Counter[str] = Counter()
    pieces = merged(piece for part in bundle for piece in read_pieces(*part, tally))
    reduced = []
    for piece in prefetch(pieces):
        reduced += [
            work(piece[k : k + _SLICE_ROWS]) for k in range(0, len(piece) or 1, _SLICE_ROWS)
        ]
    return reduced, tally
