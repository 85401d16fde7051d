"""Making the next piece of a stream while the one in hand is used."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Piece = TypeVar("Piece")


def ahead(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Yield the pieces, each made on another thread. An error is raised when its turn comes."""
    boxed = ([piece] for piece in pieces)
    with ThreadPoolExecutor(1) as pool:
        coming: Future[list[Piece]] = pool.submit(next, boxed, [])
        while box := coming.result():
            coming = pool.submit(next, boxed, [])
            yield box.pop()
