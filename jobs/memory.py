"""What becomes of freed memory. Both functions speak to glibc, and do no harm elsewhere.

It is quicker to reuse than to ask the system for, but it counts towards the process's size.
"""

import ctypes
import os
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa

_LARGE_BYTES = 650 * 2**20


def keep_for_reuse() -> None:
    """Stop each tile's arrays from being handed back to the system, only to be asked for again.

    glibc keeps twice the largest block that was ever freed, if that was under 32 MB: see
    M_MMAP_THRESHOLD in mallopt(3).
    """
    np.empty(31 * 2**20, np.uint8)


def give_back_if_large() -> None:
    """Call it between the steps of a run, so that one step's leavings do not add to the next's."""
    if sys.platform != "linux":
        return
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    if pages * os.sysconf("SC_PAGE_SIZE") > _LARGE_BYTES:
        pa.default_memory_pool().release_unused()
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)
