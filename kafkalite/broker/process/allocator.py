"""Keeps the C allocator from handing a megabyte back to the system after every large request."""

import contextlib
import ctypes
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# The next request would take a page fault for each 4 KB of it, which costs more than copying it.
_KEPT_BYTES = 16 * 1024 * 1024


def keep_freed_memory() -> None:
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError):  # only glibc has these knobs
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
            mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES)
