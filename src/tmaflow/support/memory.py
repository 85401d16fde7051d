"""When freed memory goes back to the system. Taking it again costs a fifth of `mine`'s time."""

import ctypes
import os
import sys
from typing import Any

_MB = 1 << 20
# glibc's numbers for M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX.
_KEPT_WHEN_FREED, _MAPPED_FROM, _ARENAS = -1, -3, -8


def _glibc(function: str) -> Any:
    return getattr(ctypes.CDLL(None), function, None) if sys.platform == "linux" else None


def reuse_memory() -> None:
    """Let threads take up what others have freed. Call it before NumPy and Polars are loaded."""
    arenas = max((os.cpu_count() or 1) // 2, 1)
    # By default Polars keeps freed memory for 1.5 s, which adds a tenth to the peak.
    os.environ.setdefault(
        "_RJEM_MALLOC_CONF", f"narenas:{arenas},dirty_decay_ms:500,muzzy_decay_ms:0"
    )
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")  # small freed pages can then be reused
    if set_option := _glibc("mallopt"):
        set_option(_ARENAS, arenas)
        set_option(_MAPPED_FROM, 32 * _MB)
        set_option(_KEPT_WHEN_FREED, 128 * _MB)


def release_memory() -> None:
    """glibc keeps what threads have freed, which after 100,000 flights is over a gigabyte."""
    if trim := _glibc("malloc_trim"):
        trim(0)
