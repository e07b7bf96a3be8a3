"""Keeps the memory of one step's request for the next.

glibc returns it to the kernel after each request. Faulting it in again is a quarter of the API's work on a
batch with long thinking, and no slot has a job until that is done.
"""

import ctypes
import platform

KEPT_BYTES = 64 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_MMAP_THRESHOLD = 32 << 20  # glibc raises it to this by itself, but not once the other is set


def keep_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_MMAP_THRESHOLD)
        mallopt(_M_TRIM_THRESHOLD, KEPT_BYTES)
