"""How hot loops are compiled and spread over threads."""

import hashlib
import inspect
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from tmaflow.support.progress import tell

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from tmaflow([\w.]*) import (\([^)]*|.*)", re.MULTILINE)


class _Announcer(event.Listener):
    """Explains the wait of a first run."""

    told = False

    def on_start(self, _: event.Event) -> None:
        if not self.told:
            self.told = True
            tell("Compiling for this machine. This takes up to a minute, and is needed only once.")

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


@cache
def _source(path: Path) -> tuple[bytes, set[Path]]:
    """Return a file's digest, and the files of this package that it imports."""
    text, imported = path.read_bytes(), set()
    for module, names in _IMPORT.findall(text):
        home = _PACKAGE.joinpath(*module.decode().split("."))
        imported |= {home.with_suffix(".py"), home / "__init__.py"}
        imported |= {home / f"{name}.py" for name in re.findall(r"\w+", names.decode())}
    return hashlib.sha256(text).digest(), set(filter(Path.is_file, imported))


@cache
def _stamp(path: Path) -> list[bytes]:
    """Return the digests of a file and of all that it imports, directly or not."""
    reached, waiting = {path}, [path]
    while waiting:
        further = _source(waiting.pop())[1] - reached
        reached |= further
        waiting += further
    return sorted(_source(each)[0] for each in reached)


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        compiled: Any = numba.njit(function, cache=True, **options)
    except RuntimeError:  # Numba found no folder, beside the package or at home, to cache in
        return cast(Function, numba.njit(function, **options))
    # Numba watches only a kernel's own file, yet compiles in what it uses from others.
    index, stamp = compiled._cache._cache_file, _stamp(Path(inspect.getfile(function)))
    # It checks the version before it unpickles an index, which may name a type that has moved.
    index._version, index._source_stamp = (index._version, stamp), stamp
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile on first use and keep the result on disk. A kernel runs without the GIL."""
    return _compile(function)


def vector_kernel(function: Function) -> Function:
    """A kernel whose arithmetic may be reordered to vectorise. It must not meet a NaN."""
    return _compile(function, fastmath={"nnan", "nsz", "arcp", "contract", "reassoc"})


def inner(function: Function) -> Function:
    """A function that only kernels call. With no Python wrapper it compiles much sooner."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(function, error_model="numpy", **options))


def thread_count() -> int:
    """Return the cores that this process may use, or `NUMBA_NUM_THREADS` if that is set."""
    return int(vars(numba.config)["NUMBA_NUM_THREADS"])


def in_threads(work: Callable[[int, int], Result], count: int, batch: int) -> list[Result]:
    """Call `work(start, stop)` on each batch of `range(count)`, and return results in order.

    Plain threads over kernels compile several times faster than Numba's parallel loops.
    """
    starts = range(0, count, batch)
    if len(starts) <= 1:
        return [work(0, count)]
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(lambda start: work(start, min(start + batch, count)), starts))
