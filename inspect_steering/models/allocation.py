"""Settings of the whole process that make it spend less time on managing memory."""

import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# With Python's 700, collecting garbage takes a third of the time of Inspect's short samples.
OBJECTS_PER_COLLECTION = 20_000


def tune_allocation() -> None:
    youngest, *older = gc.get_threshold()
    # 0 means that collection has been turned off.
    gc.set_threshold(youngest and max(youngest, OBJECTS_PER_COLLECTION), *older)
    # Large tensors then take fewer page faults on Linux. Torch reads this once, at its first tensor.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """For training, where glibc would return each step's tensors to the system and fault them in again.

    Replies would need up to twice the memory with it, since their cache changes its size.
    """
    _keep_blocks_up_to(2**29)
    try:
        yield
    finally:
        # The most that glibc chooses by itself.
        _keep_blocks_up_to(2**25)


def _keep_blocks_up_to(size: int) -> None:
    """It first gives back what earlier work has left."""
    if platform.libc_ver()[0] == "glibc":
        libc, trim_threshold, mmap_threshold = ctypes.CDLL(None), -1, -3
        libc.malloc_trim(0)
        libc.mallopt(trim_threshold, max(size, 2**26))
        libc.mallopt(mmap_threshold, size)
