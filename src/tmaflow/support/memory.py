"""Giving freed memory back to the system."""

import ctypes
import sys


def release_freed() -> None:
    """glibc keeps what threads have freed, which after 100,000 flights is over a gigabyte."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
