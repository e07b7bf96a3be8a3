"""Fills the gaps in the fork server's heap, so that a child's allocations lie together on new pages.

Starting Python leaves small free blocks all over its memory, and the allocators hand those out first. In a
child each one copies the whole page around it.
"""

import ctypes

from gradebox_runner.confine.kernel import libc

_POOL_SIZES = range(16, 513, 16)  # Python's own allocator; larger blocks come from malloc
_MALLOC_SIZES = (8192, 2048, 1024, 520)
_UNBROKEN_BYTES = 12_000  # most of a pool: a run this long means that the gaps are used up
_MAX_BLOCKS = 20_000  # of one size, in case another allocator never gives such a run


def fill_gaps() -> None:
    for allocate, sizes in (
        (libc["malloc"], _MALLOC_SIZES),
        (ctypes.pythonapi["PyObject_Malloc"], _POOL_SIZES),
    ):
        allocate.restype, allocate.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
        for size in sizes:
            start = last = 0
            for _ in range(_MAX_BLOCKS):
                address = allocate(size) or 0
                start, last = start if 0 < address - last <= size + 16 else address, address
                if last - start > max(_UNBROKEN_BYTES, 4 * size):
                    break
