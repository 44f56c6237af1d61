"""Settings of the whole process that make it spend less time on managing memory."""

import ctypes
import gc
import platform

# With Python's 700, collecting garbage takes a third of the time of Inspect's short samples.
OBJECTS_PER_COLLECTION = 20_000


def tune_allocation() -> None:
    youngest, *older = gc.get_threshold()
    # 0 means that collection has been turned off.
    gc.set_threshold(youngest and max(youngest, OBJECTS_PER_COLLECTION), *older)
    # glibc returns each large tensor to the system and faults it in again, which slows a CPU by a tenth.
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, most_arenas = -1, -3, -8
        # The engine has a thread of its own, whose arena would hold nothing over 64 MB.
        for setting, value in {trim_threshold: 2**29, mmap_threshold: 2**29, most_arenas: 1}.items():
            ctypes.CDLL(None).mallopt(setting, value)
