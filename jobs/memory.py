"""What becomes of freed memory. It is quick to reuse, but counts towards the process's size.

These functions speak to glibc, as mallopt(3) describes, and do nothing on other systems.
"""

import ctypes
import mmap
import sys
from pathlib import Path

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_MB = 2**20
_LARGE_MB = 650


def keep_for_reuse() -> None:
    """Keep a tile's arrays for the next tile, in one pool for all threads.

    This holds for the whole process, so it is only for those that phytocast starts itself.
    """
    for option, value in (
        (_TRIM_THRESHOLD, 64 * _MB),
        (_MMAP_THRESHOLD, 32 * _MB),
        (_ARENA_MAX, 1),
    ):
        _call("mallopt", option, value)


def give_back_if_large() -> None:
    """Call it between the steps of a run, so that one step's leavings do not add to the next's."""
    import pyarrow as pa

    sizes = Path("/proc/self/statm")
    if sizes.exists() and int(sizes.read_text().split()[1]) * mmap.PAGESIZE > _LARGE_MB * _MB:
        pa.default_memory_pool().release_unused()
        _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
