"""Each kernel is compiled by one of pytest's workers, and read from Numba's cache by the others."""

from filelock import FileLock
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher


def share_compiling(folder):
    """Make this process wait for a kernel that another is compiling. The locks are in `folder`."""
    compile_or_load = Dispatcher.compile

    def in_turn(kernel, signature):
        name = f"{kernel.py_func.__module__}.{kernel.py_func.__name__}"
        # Under Numba's own lock, files are locked only from caller to callee, so none deadlocks.
        with global_compiler_lock, FileLock(folder / name, is_singleton=True):
            return compile_or_load(kernel, signature)

    Dispatcher.compile = in_turn
