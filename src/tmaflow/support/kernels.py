"""How hot loops are compiled, and kept on disk until the source that they use changes."""

import hashlib
import inspect
import re
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from tmaflow.support.progress import tell

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from tmaflow([\w.]*) import (\([^)]*|.*)", re.MULTILINE)
DEBUGGING = bool(vars(numba.config)["DISABLE_JIT"])  # kernels then run as plain Python
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_REORDERING = {"nnan", "nsz", "arcp", "contract", "reassoc"}


class _Announcer(event.Listener):
    """Explains the wait of a first run."""

    told, can_keep = False, True

    def on_start(self, _: event.Event) -> None:
        if not self.told:
            self.told = True
            again = "is needed only once"
            if not self.can_keep:
                again = "is needed in every run, unless NUMBA_CACHE_DIR names a folder to write to"
            tell(f"Compiling for this machine. This takes up to a minute, and {again}.")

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
def _digest(path: Path) -> str:
    """Return the digest of a file and of all that it imports, directly or not."""
    reached, waiting = {path}, [path]
    while waiting:
        further = _source(waiting.pop())[1] - reached
        reached |= further
        waiting += further
    return hashlib.sha256(b"".join(sorted(_source(each)[0] for each in reached))).hexdigest()[:16]


def _with_attributes(argument: Any) -> Any:
    """Let Python read the fields of a structured array as Numba does."""
    if isinstance(argument, tuple):
        return getattr(argument, "_make", tuple)(map(_with_attributes, argument))
    has_fields = isinstance(argument, np.ndarray) and argument.dtype.names
    return argument.view(np.recarray) if has_fields else argument


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first use and keep the result on disk. It runs without the GIL.

    Only Python calls a kernel. What kernels call is `inner`.
    """

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if DEBUGGING:
            return function(*map(_with_attributes, arguments))
        try:
            return compiled(*arguments)
        except OSError:  # it was compiled, but the disk is too full to keep it
            return compiled(*arguments)

    # Numba watches only a kernel's own file, yet compiles in what it uses from others. It files
    # compiled code under the function's name, so a name that follows all the source is never stale.
    function.__qualname__ += f"_{_digest(Path(inspect.getfile(function)))}"
    try:
        compiled = numba.njit(function, cache=True, nogil=True, **_OPTIONS, **options)
    except RuntimeError:  # Numba found no folder, beside the package or at home, to cache in
        _Announcer.can_keep = False
        compiled = numba.njit(function, nogil=True, **_OPTIONS, **options)
    return cast(Function, call)


def vector_kernel(function: Function) -> Function:
    """A kernel whose arithmetic may be reordered to vectorise. It must not meet a NaN."""
    return kernel(function, fastmath=_REORDERING)


def inner(function: Function) -> Function:
    """A function that only kernels call, with their rules of arithmetic. It compiles sooner."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(function, **options))
