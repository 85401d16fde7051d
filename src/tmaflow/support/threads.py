"""The one pool of threads. Kernels and Polars release the GIL, so threads use every core."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any, Generic, TypeVar

import numba

from tmaflow.support.memory import release_memory
from tmaflow.support.progress import step

Item = TypeVar("Item")
Result = TypeVar("Result")

# Those that this process may use, or NUMBA_NUM_THREADS if that is set.
CORES = int(vars(numba.config)["NUMBA_NUM_THREADS"])
# The spare threads are for the stages of a pipeline, which mostly wait for one another.
_POOL = ThreadPoolExecutor(CORES + 4, "tmaflow")


class Task(Generic[Result]):
    """Work begun in the background. Whoever needs it before a thread is free does it themselves,
    so tasks may wait for tasks without deadlock."""

    def __init__(self, work: Callable[..., Result], *arguments: Any) -> None:
        self._work = [partial(work, *arguments)]  # popped, which frees the arguments once done
        self._future = _POOL.submit(self._run)

    def _run(self) -> Result:
        return self._work.pop()()

    def done(self) -> bool:
        """Return whether `result` would come at once."""
        return self._future.done()

    def result(self) -> Result:
        """Return what the work returns, or raise what it raises."""
        if self._future.cancel():
            result, self._future = self._run(), Future()
            self._future.set_result(result)
        return self._future.result()

    def abandon(self) -> None:
        """Return once the work is not running and never will be, whatever came of it."""
        if not self._future.cancel():
            wait([self._future])


def parallel_map(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return the `work` of each item, done on all cores. The first item to fail stops the rest."""
    waiting, results, errors = enumerate(items), {}, dict[int, BaseException]()

    def drain() -> None:
        while not errors and (job := next(waiting, None)):
            try:
                results[job[0]] = work(job[1])
            except BaseException as error:
                errors[job[0]] = error

    others = [Task(drain) for _ in range(min(CORES, len(items)) - 1)]
    drain()
    for task in others:
        task.result()
    if errors:
        raise errors[min(errors)]
    return [results.pop(k) for k in range(len(items))]


def in_batches(work: Callable[[int, int], Result], count: int, size: int = 512) -> list[Result]:
    """Return `work(start, stop)` of each batch of `range(count)`, done on all cores.

    Plain threads over kernels compile several times faster than Numba's parallel loops.
    """
    starts = range(0, max(count, 1), size)
    return parallel_map(lambda start: work(start, min(start + size, count)), starts)


def prefetch(items: Iterator[Item]) -> Iterator[Item]:
    """Yield the items, each made in the background while the last is used."""
    boxed = ([item] for item in items)
    coming: Task[list[Item]] = Task(next, boxed, [])
    try:
        while box := coming.result():
            coming = Task(next, boxed, [])
            yield box.pop()
    finally:
        coming.abandon()


def stage(name: str) -> None:
    """Announce the next stage of the work, and give back the memory that the last one freed."""
    step(name)
    release_memory()
