"""Settings of the whole process that make it spend less time on managing memory."""

import ctypes
import gc
import os
import platform

# With Python's 700, collecting garbage takes a third of the time of Inspect's short samples.
OBJECTS_PER_COLLECTION = 20_000


def tune_allocation() -> None:
    youngest, *older = gc.get_threshold()
    # 0 means that collection has been turned off.
    gc.set_threshold(youngest and max(youngest, OBJECTS_PER_COLLECTION), *older)
    # Large tensors then take fewer page faults on Linux. Torch reads this once, at its first tensor.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def keep_freed_memory() -> None:
    """For training, where glibc would return each step's tensors to the system and fault them in again.

    Replies would need up to twice the memory with it, since their cache changes its size.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for setting in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(setting, 2**29)
